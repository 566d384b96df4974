import numpy as np
import pytest

import ucrlopt as uo


@pytest.mark.slow
def test_auto_steps_through_the_first_ten_million_and_then_leaps():
    short, stepped = (
        uo.run("riverswim:6", "ucrl2", horizon=1e7, simulation=way) for way in ("auto", "steps")
    )
    assert short.simulation == "steps" and (short.regret_curve == stepped.regret_curve).all()
    long, again = (uo.run("riverswim:6", "ucrl2", horizon=1e13, record=True) for _ in range(2))
    assert long.simulation == "leaps" and (long.regret_curve == again.regret_curve).all()
    assert long.covered and long.max_duality_gap < 1e-9
    assert sum(record.played.sum() for record in long.records) == 1e13
    for record in long.records:
        assert (record.played.ravel() <= np.maximum(record.counts.sum(axis=1), 1)).all()
