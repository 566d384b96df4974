"""A constant in a traced function means what was written, and not its rounded value."""

import math
import types
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest

import verification as vf
from tests.verification.arithmetic.symbolic.helpers import (
    define,
    enclose,
    expression_of,
    function_of_x,
    trace,
)
from verification.arithmetic import sourceless
from verification.arithmetic.symbolic import expressions as ex
from verification.arithmetic.symbolic.paths import TracingError

with_and_without_source = pytest.mark.parametrize("has_source", [True, False])
X, E, PI = ex.variable(0), ex.exp(ex.ONE), ex.scale(ex.call("arctan", ex.ONE), 4)

RATIONAL = {
    "1/3": "1/3",
    "2 / 3": "2/3",
    "-1/3": "-1/3",
    "0.1": "1/10",
    "1e-9": "1e-9",
    "3/2": "3/2",
    "0.999999": "0.999999",
    "(x > -1) / 3": "1/3",
    "np.greater(x, -1) / 49 * 49": "1",
    "np.greater(x, -1).astype(float) / 3": "1/3",
    "(np.array([1, 2]) / 3)[1]": "2/3",
    "(1 / np.arange(1, 4)).sum()": "11/6",
    "np.array([1, 1, 2]).mean()": "4/3",
    "np.array([0, 0, 1]).var()": "2/9",
    "(np.array([1, 2]).astype(float) / 3)[0]": "1/3",
    "np.array([1, 2]).clip(0.1, 1.1)[1]": "11/10",
    "(np.array([0, 1]).nonzero()[0] / 3)[0]": "1/3",
    "np.where(x + 1, 1, 2) / 3": "1/3",
    "np.mean([0, 0, 1])": "1/3",
    "pow(3, -1) + operator.truediv(1, 3) + operator.pow(3, -1)": "1",
    "sum(1 / k for k in range(1, 5))": "25/12",
    "math.fsum([0.1] * 3)": "3/10",
    "math.factorial(5) / math.comb(7, 2)": "40/7",
    "Fraction(8, 27) ** Fraction(1, 3)": "2/3",
    "Fraction(0.1)": "1/10",
    "float(1) / 3 + float('0.1')": "13/30",
    "np.linspace(0, 1.0, 4)[1]": "1/3",
    "np.linspace(0, 1, 3, endpoint=False)[1]": "1/3",
    "np.arange(0, 1, 0.1)[3] + len(np.arange(0, 1, 0.1))": "103/10",
    "np.r_[0:1:0.1, 5][3]": "3/10",
    "(np.ones(3) / 3 + np.zeros(3) + np.eye(3)[0])[0]": "4/3",
    "int(1e3) + len(range(int(math.sqrt(16))))": "1004",
    "round(2.5) + round(math.pi, 2)": "5.14",
    "math.ceil(math.log2(8)) + math.floor(math.log(1000, 10)) + math.ceil(math.log(100))": "11",
    "{0.5: 1}[1 / 2] + {2: 5}[2.0]": "6",
    "len(f'{0.25:.3f}') + (0.5 == 'auto') + (2.0).is_integer()": "6",
    "math.log(math.e) + math.exp(0) + math.log(1)": "2",
    "np.argsort([0.1 * 3, 0.2])[0] + np.count_nonzero([0.5, 0]) + np.array([0.5]).all()": "3",
    "np.isclose(0.1, 0.1) + np.array([2.5]).astype(int)[0] + math.isfinite(0.1)": "4",
    "min(np.inf, 0.1) + 1 / np.inf": "1/10",
    "np.eye(2, dtype=np.ones(1).dtype).diagonal().real.sum() / 3": "2/3",
    "np.finfo(float).eps": Fraction(1, 2**52),
    "vf.total_variation(1 / 3, 0) + vf.sqrt(4)": "7/3",
    "np.divide([1, 1], [3, 0], out=np.zeros(2), where=[True, False]).sum()": "1/3",
}


@with_and_without_source
@pytest.mark.parametrize("text", RATIONAL)
def test_rational_constants_are_exact(text, has_source):
    assert ex.constant_value(expression_of(text, has_source=has_source)) == Fraction(RATIONAL[text])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1/49*49", ex.ONE),
        ("1 - 0.999999", ex.constant(Fraction(1, 10**6))),
        ("1 + 1e-20", ex.constant(1 + Fraction(1, 10**20))),
        ("0.3 // 0.1", ex.constant(3)),
        ("2.0**-2000", ex.constant(Fraction(1, 2**2000))),
        ("math.log(2)", ex.call("log", ex.constant(2))),
        ("np.sqrt(2)", ex.raw_power(ex.constant(2), Fraction(1, 2))),
        ("2**0.5", ex.raw_power(ex.constant(2), Fraction(1, 2))),
        ("math.e - 2", ex.subtract(E, ex.constant(2))),
        ("np.pi", PI),
        ("math.e**x", ex.exp(X)),
        ("x**(1/3)", ex.raw_power(X, Fraction(1, 3))),
        ("np.exp(-800)", ex.call("exp", ex.constant(-800))),
    ],
)
def test_the_exact_trace(text, expected):
    assert expression_of(text) is expected


@with_and_without_source
def test_in_place_operators_on_integers_and_arrays(has_source):
    source = """
def f(x):
    a, items, array = 1, [3], np.zeros(2)
    a /= 3
    items[0] **= -1
    array[0] = x
    array += 0.1
    return a + items[0] + array.sum()
"""
    found = trace(define(source, has_source=has_source)).inequalities[0].lhs
    assert found is ex.add(X, ex.constant(Fraction(2, 3) + Fraction(1, 5)))


def test_a_float_means_the_same_however_it_enters():
    tenth = 0.1
    settings = types.SimpleNamespace(a=0.1, table={0.5: [np.float64(0.1)]}, array=np.array([[0.1, np.inf]]))

    def f(x, default=0.1, *, keyword=0.1):
        return tenth + default + keyword + settings.a + settings.table[0.5][0] + settings.array[0, 0]

    assert trace(f).inequalities[0].lhs is ex.constant(Fraction(3, 5))


INEXACT = {
    "C": lambda: mp.sqrt(2),
    "special.gamma(2.5)": lambda: mp.gamma(2.5),
    "special.gamma(C)": lambda: mp.gamma(mp.sqrt(2)),
    "special.gamma([0.5, 1 / 3])[1]": lambda: mp.gamma(mp.mpf(1) / 3),
    "special.y0(1)": lambda: mp.bessely(0, 1),
    "special.sici(0.1)[1]": lambda: mp.ci(mp.mpf("0.1")),
    "math.tan(0.1)": lambda: mp.tan(mp.mpf("0.1")),
    "stats.norm.cdf(10)": lambda: mp.ncdf(10),
    "stats.norm.ppf(0.9)": lambda: mp.sqrt(2) * mp.erfinv(mp.mpf("0.8")),
    "stats.norm.ppf(1 - Fraction(1, 10**15) * 1.0)": lambda: mp.sqrt(2) * mp.erfinv(1 - mp.mpf("2e-15")),
    "np.std([0.1, 0.2], ddof=1)": lambda: mp.sqrt(mp.mpf("0.005")),
    "np.logspace(0, 1, 3)[1]": lambda: mp.sqrt(10),
    "vf.kl(0.1, 0.5)": lambda: (mp.log(mp.mpf("0.2")) + 9 * mp.log(mp.mpf("1.8"))) / 10,
    "2**0.5": lambda: mp.sqrt(2),
}


@with_and_without_source
@pytest.mark.parametrize("text", INEXACT)
def test_any_other_constant_is_enclosed_closely(text, has_source):
    expression = expression_of(text, has_source=has_source, C=math.sqrt(2))
    found = enclose(expression, 0)
    with mp.workdps(60):
        assert float(found.low) < INEXACT[text]() < float(found.high)
    assert ex.constant_value(expression) is None and found.high - found.low < 1e-8


def test_an_approximate_constant_is_a_term_and_not_an_offset():
    unknown = expression_of("stats.norm.cdf(10)")
    assert unknown.op == "approximate" and ex.linear_terms(unknown) == (0, {unknown: 1})


@pytest.mark.parametrize(
    "text", ["C - helper()", "owner.c - owner.c", "special.y0(0.1) - special.y0(1 / 10)"]
)
def test_one_unknown_cancels_against_itself(text):
    source = f"C = 2**0.5\ndef helper(): return C\nf = lambda x: {text}\n"
    found = trace(define(source, owner=types.SimpleNamespace(c=math.sqrt(3)))).inequalities[0].lhs
    assert ex.drop_cancelled_terms(found) is ex.ZERO


SLIGHTLY_FALSE = [
    "1 + 1e-20, 1",
    "1+1e-20, 1.0",
    "x + (1+1e-20), x + 1.0",
    "x + (1+2e-20), x + (1+1e-20)",
    "x + (1/3+1e-20), x + 1/3",
    "x + (1/3 + 1e-20), x + 1/3",
    "x + (.5+1e-20), x + .5",
    "x + (1e6+1e-20), x + 1e6",
    "x + (1e16+1), x + 1e16",
    "x + (1e-20-1), x - 1",
    "1/3+1e-20, 1/3",
    "x + (2**0.5+1e-20), x + 2**0.5",
    "x + 1 + 1e-20, x + 1",
    "(x > -1) / 3 + 1e-20, (x > -1) / 3",
    "math.log(2) + 1e-20, math.log(2)",
    "np.sqrt(2) * np.sqrt(2), 2 - 1e-20",
    "np.exp(-800), 0",
    "math.pi + 1e-20, math.pi",
    "1, stats.norm.cdf(10)",
    "stats.norm.cdf(11), stats.norm.cdf(10)",
    "special.y0(1 + Fraction(1, 10**20) * 1.0), special.y0(1)",
    "(np.array([1, 2]) / 3 + 1e-20).sum(), 1",
    "1, int(1 - Fraction(1, 10**20) * 1.0)",
    "np.array([np.sin(np.pi)]).astype(bool)[0] == 0, 0",
    "2.9, (1+1e-15)**1e15",
    "LARGER, SMALLER",
]


@with_and_without_source
@pytest.mark.parametrize("sides", SLIGHTLY_FALSE)
def test_a_slightly_false_claim_is_never_proved(sides, has_source):
    source = f"SMALLER = 2**0.5\nLARGER = 2**0.5 + 1e-20\nf = lambda x: ({sides})\n"
    assert vf.prove(define(source, has_source=has_source), over={"x": (0, 1)}, boxes=20).verdict != "proved"


@with_and_without_source
@pytest.mark.parametrize("sides", ["x, 3 * (x * (1 / 3))", "0.1 * x + 0.2 * x, 0.3 * x", "C + x, x + C"])
def test_an_exact_tie_is_proved(sides, has_source):
    claim = function_of_x(sides, has_source=has_source, C=math.sqrt(2))
    assert vf.prove(claim, over={"x": (0, 1)}, boxes=20).verdict == "proved"


@with_and_without_source
@pytest.mark.parametrize(
    "text",
    [
        "10**10**6",
        "2.0**1e9",
        "pow(10, 10**9)",
        "np.power(2.0, 1e9)",
        "Fraction(1, 3) ** 10**9",
        "math.prod([float(10**300)] * 10**4)",
        "np.zeros(10**6).sum()",
    ],
)
def test_a_huge_constant_is_refused(text, has_source):
    with pytest.raises(TracingError):
        expression_of(text, has_source=has_source)


@pytest.mark.parametrize("text", ["0.5**1e9", "(1 + 1e-9) ** 1e9", "((1e300 * x) ** 1000) ** 1000"])
def test_a_long_power_is_not_multiplied_out(text):
    assert expression_of(text).op == "power"


@pytest.mark.parametrize(
    "text",
    [
        "1 / 0.0",
        "range(3.0)[0]",
        "{C: 1}[C]",
        "special.i0(1000)",
        "abs(1j)",
        "np.ravel(np.ones(2), order='F')[0]",
    ],
)
def test_a_step_on_constants_that_raises_or_has_no_known_meaning_is_refused(text):
    with pytest.raises(TracingError):
        expression_of(text, C=math.sqrt(2))


def test_a_global_array_of_floats_keeps_no_state():
    with pytest.raises(TracingError, match="keeps state"):
        trace(define("def f(x):\n table[0] = x\n return x\n", table=np.zeros(2)))


def test_an_unchecked_version_of_python_refuses_only_functions_without_source(monkeypatch):
    monkeypatch.setattr(sourceless, "_CHECKED_VERSIONS", set())
    assert expression_of("x") is X
    with pytest.raises(TracingError, match="this version of Python"):
        expression_of("x", has_source=False)
