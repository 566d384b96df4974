import numpy as np
import pytest

import verification as vf

KNOWN_FALSE = {"transport-1-reverse-printed", "semivariance-2-printed"}


@pytest.mark.parametrize("name", vf.CLAIMS)
def test_the_search_reaches_the_known_verdict(name):
    report = vf.check_claim(name)
    assert vf.CLAIMS[name].known_false == (name in KNOWN_FALSE)
    assert report.verdict == ("refuted" if name in KNOWN_FALSE else "not refuted")
    assert report.precision == ("mpmath" if name in KNOWN_FALSE else None)
    assert report.counts["raised"] == report.counts["nan"] == 0


@pytest.mark.parametrize(
    ("name", "point", "sides"),
    [
        ("transport-1-reverse-printed", [(0.1, 0.9), (0.5, 0.5), (0, 1)], (0.4, 0.3032)),
        ("semivariance-2-printed", [(0.5, 0.5), (0.99, 0.01), (0, 1000)], (353.6, 152.3)),
    ],
)
def test_known_counterexamples(name, point, sides):
    assert vf.CLAIMS[name](*np.array(point)) == pytest.approx(sides, rel=4e-4)


@pytest.mark.parametrize("rate", [1e-4, 0.3, 4, -1e-4, -0.3, -4])
def test_the_transportation_lemma_is_tight_at_an_exponential_tilt(rate):
    P, f = np.array([0.2, 0.5, 0.3]), np.array([1.0, -2.0, 0.5])
    Q = P * np.exp(rate * f) / (P @ np.exp(rate * f))
    lhs, rhs = vf.CLAIMS["transport-lemma" if rate > 0 else "transport-lemma-reverse"](P, Q, f)
    assert lhs == pytest.approx(rhs, rel=1e-10)
