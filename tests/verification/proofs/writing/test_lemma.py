"""What is printed means what was proved."""

import math
import re
import shutil
import subprocess

import mpmath as mp
import numpy as np
import pytest
from hypothesis import assume, given, settings

import verification as vf
from tests.verification.proofs.lemmas import STANDARD
from tests.verification.proofs.reference import (
    IN_MPMATH,
    TEXTS,
    domain_of,
    formula,
    value_of_formula,
    value_of_text,
)
from verification.arithmetic.symbolic.paths import TracingError
from verification.proofs.checker.formulas import StepError
from verification.proofs.checker.statement import FormalClaim
from verification.proofs.scalar_claim import ScalarClaim
from verification.proofs.writing.expression_printer import ExpressionPrinter
from verification.proofs.writing.formula_printer import FormulaPrinter
from verification.proofs.writing.notation import say
from verification.proofs.writing.remarks import write_expansion

POINT = {"x": mp.mpf(3) / 7, "y": mp.mpf(2) / 11, "n": mp.mpf(3)}
TOKEN = re.compile(r"\d+(?:\.\d+)?|[a-z]+|[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+|\S", re.ASCII)


def read(maths):
    """Return the value of printed text at POINT, with the usual precedence and implicit products."""
    tokens = TOKEN.findall(
        say("{}", maths).for_variables("xyn").plain.replace("−", "-").replace("·", " ").replace("×", " ")
    )

    def total():
        value = 0 if tokens[0] == "-" else term()
        while tokens and tokens[0] in "+-":
            value += term() if tokens.pop(0) == "+" else -term()
        return value

    def term():
        value = power()
        while tokens and tokens[0] not in "+-)/":
            value *= power()
        if tokens and tokens[0] == "/":
            tokens.pop(0)
            value /= power()
            assert not tokens or tokens[0] in "+-)", "a product after a bar is ambiguous"
        return value

    def power():
        value = operand()
        if tokens and tokens[0][0] in "⁻⁰¹²³⁴⁵⁶⁷⁸⁹":
            return value ** int(tokens.pop(0).translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")))
        if tokens and tokens[0] == "^":
            tokens.pop(0)
            return value ** operand()
        return value

    def operand():
        token = tokens.pop(0)
        if token == "(":
            value = total()
            assert tokens.pop(0) == ")"
            return value
        if token == "√" or token in IN_MPMATH:
            return (mp.sqrt if token == "√" else mp.exp if token == "exp" else IN_MPMATH[token])(operand())
        return mp.e if token == "e" else POINT[token] if token in POINT else mp.mpf(token)

    value = total()
    assert not tokens
    return value


@settings(max_examples=3 * settings.default.max_examples)
@given(TEXTS)
def test_a_printed_formula_has_the_value_of_the_formula(text):
    domain = domain_of("x > y", "y > 0", "x < 1", "n >= 1")
    with mp.workdps(100):
        expected = value_of_text(text, POINT)
        assume(expected is not None)
        try:
            f = domain.simplify(formula(text, domain))
        except StepError:
            assume(False)
        for maths in (FormulaPrinter(domain)(f), FormulaPrinter(domain).factored(f)):
            assert mp.almosteq(read(maths), expected, 1e-12, 1e-12), maths.plain


@settings(max_examples=3 * settings.default.max_examples)
@given(TEXTS)
def test_a_printed_side_has_the_value_of_the_function(text):
    names = {
        "log": np.log,
        "exp": np.exp,
        "sqrt": np.sqrt,
        "cbrt": lambda u: u ** (1 / 3),
        "q": lambda a, b: a / b,
    }
    function = eval(f"lambda x, y, n: ({text}, 0)", names)
    claim = ScalarClaim(
        function=function, over={"x": (0, 1), "y": (0, 1), "n": (1, 5)}, conditions=[], slack=0.0
    )
    with mp.workdps(100):
        expected = value_of_text(text, POINT)
        assume(expected is not None)
        try:
            statement = FormalClaim(claim.trace(), claim.variables, claim.exact_slack)
        except TracingError:
            assume(False)
        maths = ExpressionPrinter(statement.ranges, statement.names)(statement.inequalities[0][0])
        assert mp.almosteq(read(maths), expected, 1e-12, 1e-12), maths.plain


@given(TEXTS, TEXTS)
def test_a_printed_expansion_has_the_value_of_the_polynomial(first, second):
    domain = domain_of("x >= -1", "x <= q(5, 2)", "y <= 2", "y > 0", "n <= 7")
    try:
        polynomial = domain.simplify(formula(f"{first} + {second}", domain)).numerator
    except StepError:
        assume(False)
    assume(polynomial.variables)
    maths = write_expansion(domain, polynomial)
    assume(maths is not None)
    with mp.workdps(100):
        assert mp.almosteq(read(maths), value_of_formula(polynomial, POINT), 1e-12, 1e-12), maths.plain


@pytest.mark.parametrize(
    ("claim", "options", "statement"),
    [
        (
            lambda x: (x, x**0.5),
            {"over": {"x": (0, 1)}, "assume": lambda x: 0 < x < 1},
            "For all 0 < x < 1, we have x ≤ √x.",
        ),
        (
            lambda n, k: (min(n, k), math.ceil(n / 2) + k),
            {"over": {"n": range(1, 9), "k": [1, 2]}},
            "For all integers 1 ≤ n ≤ 8 and k ∈ {1, 2}, we have min(n, k) ≤ k + ⌈n/2⌉.",
        ),
        (lambda e: (e, math.e), {"over": {"e": (0, 1)}}, "For all 0 ≤ e ≤ 1, we have e ≤ exp(1)."),
        (
            lambda x: (x, 1),
            {"over": {"x": (0, 1)}, "slack": 1e-9},
            "For all 0 ≤ x ≤ 1, we have x ≤ 1.000000001.",
        ),
        (lambda x: (math.gamma(x), 1), {"over": {"x": (1, 2)}}, "For all 1 ≤ x ≤ 2, we have lhs ≤ rhs."),
    ],
)
def test_the_statement(claim, options, statement):
    assert vf.prove(claim, **options).statement == statement


def test_hoeffdings_lemma_reads_as_in_a_textbook():
    (step,) = vf.prove(next(lemma for lemma in STANDARD if lemma.name == "hoeffding")).steps
    assert "At s = 0, we have g₁ = 0 and ∂g₁/∂s = 0." in step
    assert "∂²g₁/∂s² = (p exp(s) + p − 1)²/(4(p exp(s) − p + 1)²) ≥ 0" in step


@pytest.mark.parametrize("lemma", STANDARD, ids=lambda lemma: lemma.name)
def test_the_latex_is_balanced_ascii_and_each_step_cites_a_step_that_exists(lemma):
    report = vf.prove(lemma)
    latex = report.to_latex()
    assert latex.isascii() and latex.count("$") % 2 == 0 and latex.count("{") == latex.count("}")
    assert latex.count(r"\left") == latex.count(r"\right")
    cited = {int(number) for step in report.steps for number in re.findall(r"as step (\d+) shows", step)}
    assert cited == set(range(2, len(report.steps) + 1))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_with_no_package_and_fits_the_page(tmp_path):
    def odd_names(g_1, λ, V_star, lambda_):
        return (g_1 if g_1 > λ else math.floor(λ)) - V_star**2, np.exp(abs(g_1)) + abs(λ) + lambda_

    odd = vf.prove(odd_names, over=dict.fromkeys(["g_1", "λ", "V_star", "lambda_"], (0, np.inf)), seconds=120)
    assert odd.verdict == "proved" and r"V_{\star}" in odd.to_latex()
    body = "\n".join(report.to_latex() for report in [odd, *map(vf.prove, STANDARD)])
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True, capture_output=True
    )
    assert b"Overfull" not in done.stdout
