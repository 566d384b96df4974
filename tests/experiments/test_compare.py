import threading

import pytest

import ucrlopt as uo
from tests.experiments.support import Left


def test_a_failed_run_is_reported_with_its_seed_and_the_others_go_on():
    class Fussy(Left):
        def reset(self, seed):
            if seed % 2:
                raise KeyError("odd")

    with pytest.warns(UserWarning, match=r"Fussy on riverswim:4, with seed \d+, failed: KeyError: 'odd'"):
        study = uo.compare("riverswim:4", [Fussy(), "ucrl2"], horizon=10, runs=4)
    odd = [run.seed for run in study.runs("ucrl2") if run.seed % 2]
    assert [failure.seed for failure in study.failures] == odd
    assert study.summary()["runs"] == [2, 4]
    assert "test_compare.py, line" in study.failures[0].error


@pytest.mark.filterwarnings("ignore:run 0")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "runs must be"),
        ({"runs": 1e12}, "runs must be"),
        ({"runs": 1e6, "agents": ["ucrl2", "psrl"]}, "at most 1,000,000 runs"),
        ({"jobs": 0}, "jobs must be"),
        ({"jobs": 2, "scheduler": "unused"}, "not both"),
        ({"agents": []}, "at least one agent"),
        ({"agents": ["ucrl4"]}, "Did you mean"),
        ({"agents": [lambda counts, delta: 0]}, "OptimisticAgent"),
        ({"agents": uo.OptimisticAgent(lambda counts, delta: 0)}, "must return a ConvexSet"),
        ({"agents": type("Locked", (Left,), {"lock": threading.Lock()})()}, "Locked cannot be copied"),
        ({"agents": "absent.py:rule"}, "absent.py: No such file"),
        ({"agents": "absent.py"}, "FILE.py:NAME"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(uo.InputError, match=message):
        uo.compare("riverswim:4", **{"agents": "ucrl2", "horizon": 100} | options)
