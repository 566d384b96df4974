import json
import shlex
import shutil
import subprocess

import pytest
from typer.testing import CliRunner

import ucrlopt as uo
import verification as vf
from ucrlopt.cli import verify_checks
from ucrlopt.cli.app import app

OWN = """
import numpy as np
import ucrlopt as uo
import verification as vf

print("loading")

def true_claim(P, Q, f):
    return vf.mean(Q, f) - vf.mean(P, f), vf.span(f)

def false_claim(P, Q, f):
    return vf.mean(Q, f) - vf.mean(P, f), vf.span(f) / 2

def broken_claim(P, Q, f):
    raise KeyError("[bold]")

def narrow(counts, delta):
    return uo.L1Ball(counts / counts.sum(), 1 / counts.sum())

def oddly_named(a, b):
    return narrow(a, b)

def crashing(counts, delta):
    return 1 / 0

wide = uo.batch_rule(lambda counts, delta: counts.balls(uo.L1Ball, 2))

def exact_rewards(mean, variance, n, delta):
    return mean - 1 / n, mean + 1 / n

def wald(successes, n):
    return successes / n - 1 / np.sqrt(n), successes / n + 1 / np.sqrt(n)

class Short(uo.L1Ball):
    def maximize(self, u):
        return uo.L1Ball(self.center, self.radius / 2).maximize(u)

class Stated(uo.ConvexSet):
    size = 3

    def constraints(self, q):
        return [q[0] <= 0.5]

examples = [Stated()]
agent = uo.OptimisticAgent("ucrl-l")
"""

APPENDIX = """
from functools import partial

import numpy as np
import verification as vf

def save(P, Q, f):
    open("touched", "w").close()

def narrow(counts, delta):
    return None

def scaled(P, Q, c=0.9):
    sides = vf.total_variation(P, Q), c * vf.hellinger(P, Q)
    return sides

bolder = partial(scaled, c=0.5)

def forwarded(P, Q):
    return scaled(P, Q, 0.1)

def no_range(x, n):
    return x, n

def _private(P, Q):
    return 1, 0

@vf.claim(over={"x": (0, 1)}, prove=True, slack=1e-9)
def parabola(x):
    "x(1 − x) ≤ ¼ & 100% of #1_{"
    return x * (1 - x), 0.25

@vf.claim(known_false=True, sizes=[5])
def free_of_m(P_hat, P, n, delta):
    return abs(P_hat - P).sum(axis=-1), np.sqrt(np.log(1 / delta) / n)

listed = [
    vf.Claim(name="ε-step", function=lambda eps, K: (K[0, 0], eps), over={"eps": (0, 1), "K": vf.Kernel()})
]
"""


@pytest.fixture(autouse=True)
def _beside_a_users_file(tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "appendix.py").write_text(APPENDIX, encoding="utf-8")
    (tmp_path / "empty.py").write_text("def main():\n    print(1)\n")
    monkeypatch.chdir(tmp_path)


def verify(arguments, status):
    result = CliRunner().invoke(app, ["verify", *shlex.split(arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(arguments, status):
    return json.loads(verify(f"{arguments} --json", status).stdout, parse_constant=pytest.fail)


def with_catalogue(monkeypatch, *names):
    monkeypatch.setattr(vf, "CLAIMS", {name: vf.CLAIMS[name] for name in names})


def test_a_claim_known_to_be_false_passes_by_being_refuted(monkeypatch):
    with_catalogue(monkeypatch, "pinsker", "semivariance-2-printed")
    claims = as_json("lemmas", 0)["claims"]
    assert {name: claim["refuted"] for name, claim in claims.items()} == {
        "pinsker": False,
        "semivariance-2-printed": True,
    }


def test_a_search_that_misses_a_known_counterexample_fails(monkeypatch):
    with_catalogue(monkeypatch, "semivariance-2-printed")
    monkeypatch.setattr(vf, "check_claim", lambda claim, **_: vf.Report(subject="", verdict="not refuted"))
    assert "0 of 1 check passed" in verify("lemmas", 1).stdout


@pytest.mark.slow
def test_with_no_argument_every_group_runs(monkeypatch):
    monkeypatch.setattr(vf, "TAILS", dict([next(item for item in vf.TAILS.items() if item[1].known_false)]))
    with_catalogue(monkeypatch, "l1-transport")
    monkeypatch.setattr(vf, "MARTINGALES", {"stitched": vf.MARTINGALES["stitched"]})
    monkeypatch.setattr(vf, "SHAPES", {"l1": vf.SHAPES["l1"]})
    monkeypatch.setattr(verify_checks, "_SHIPPED_HORIZON", 20)
    monkeypatch.setattr(verify_checks, "_SHIPPED_EVERY_N_UP_TO", 10)
    monkeypatch.setattr(verify_checks, "_AUDITED", {"three-state:0": 2})
    result = as_json("", 0)
    assert list(result) == ["claims", "twins", "tails", "martingales", "coverage", "sets", "audits", "passed"]
    for group, kind, label in [("coverage", "rules", "rule "), ("coverage", "reward-rules", "reward rule ")]:
        assert all(
            any(key.startswith(f"{label}{name} on") for key in result[group]) for name in uo.names(kind)
        )
    audited = {name.split()[0].partition(":")[0] for name in result["audits"]}
    assert set(uo.names("agents")) - audited == {"imed-rl", "optimistic-q"}
    assert result["coverage"]["rule ucrl3-printed on [0.5, 0.5]"]["refuted"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "group", "verdict", "status"),
    [
        ("true_claim", "claims", "not refuted", 0),
        ("false_claim", "claims", "refuted", 1),
        ("broken_claim", "claims", "inconclusive", 1),
        ("wide", "coverage", "not refuted", 0),
        ("narrow", "coverage", "refuted", 1),
        ("oddly_named --as rule", "coverage", "refuted", 1),
        ("exact_rewards", "coverage", "refuted", 1),
        ("wald", "coverage", "refuted", 1),
        ("Short", "sets", "refuted", 1),
        ("examples", "sets", "not refuted", 0),
        ("agent", "audits", "not refuted", 0),
    ],
)
def test_a_users_object_gets_the_check_of_its_kind(name, group, verdict, status, monkeypatch):
    monkeypatch.setattr("verification.coverage.evidence.LONGEST_HORIZON", 100)
    result = as_json(f"own.py:{name}", status)
    assert next(iter(result[group].values()))["verdict"] == verdict
    assert result["passed"] is (status == 0)


def test_a_users_rule_is_checked_up_to_1e12():
    reports = as_json("own.py:exact_rewards", 1)["coverage"].values()
    assert {(report["horizon"], report["every_n_up_to"]) for report in reports} == {(10**12, 1000)}


def test_a_failure_is_shown_in_full_and_as_plain_text():
    assert "counterexample" in verify("own.py:false_claim", 1).stdout
    assert "[bold]" in verify("own.py:broken_claim", 1).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("lemma", "Did you mean 'lemmas'"),
        ("sets --as rule", "only with a target of the form FILE.py:NAME"),
        ("own.py --as claim", "only with a target of the form FILE.py:NAME"),
        ("empty.py", "contains no claim"),
        ("lemmas --json --latex", "not both"),
        ("absent.py:rule", "absent.py"),
        ("own.py:narow", "Did you mean 'narrow'"),
        ("own.py:oddly_named", "--as"),
        ("own.py:narrow --as lemma", "Choose from: claim"),
        ("own.py:true_claim --as rule", "cannot be called"),
        ("own.py:crashing", "ZeroDivisionError: division by zero (own.py, line 24)"),
    ],
)
def test_bad_input_exits_with_2_and_names_its_cause(arguments, cause):
    result = verify(arguments, 2)
    assert cause in result.stderr
    assert not result.stdout


@pytest.mark.slow
def test_a_whole_file_has_its_claims_checked_and_its_helpers_left_alone(tmp_path):
    result = as_json("appendix.py", 1)
    verdicts = {
        (key, name): entry["verdict"]
        for key in ("claims", "proofs", "tails")
        for name, entry in result[key].items()
    }
    assert verdicts == {
        ("claims", "scaled"): "refuted",
        ("claims", "bolder"): "refuted",
        ("claims", "forwarded"): "refuted",
        ("claims", "no_range"): "inconclusive",
        ("claims", "ε-step"): "refuted",
        ("proofs", "parabola"): "proved",
        ("tails", "free_of_m"): "refuted",
    }
    assert "over=" in result["claims"]["no_range"]["reason"]
    assert result["tails"]["free_of_m"]["passed"] and result["proofs"]["parabola"]["passed"]
    assert list(result["skipped"]) == ["save", "narrow"]
    assert not (tmp_path / "touched").exists()


MARTINGALES = """
import numpy as np
import verification as vf

def random_variance(S, V, delta):
    return S, np.sqrt(2 * V * np.log(1 / delta))

@vf.claim(uniform=True, steps=(-np.inf, 1), over={"n": 5})
def at_most_n(S, n, delta):
    return S, n

def unknown_name(S, T, delta):
    return S, T

@vf.claim(over={"x": (1, 0)})
def bad_range(S, n, x, delta):
    return S, x * n

def oddly_ordered(delta, S):
    return np.exp(S), 0.5

def states_without_a_range(S, n, delta):
    return np.sqrt(2 * (S * np.log(2) + np.log(1 / delta)) / n), np.sqrt(14 * S * np.log(2 / delta) / n)

@vf.claim(over={"S": (1, 9), "delta": (0.1, 1)})
def about_states(S, delta):
    return S * delta, S
"""


@pytest.mark.slow
def test_a_files_martingale_bounds_are_told_from_its_other_claims(tmp_path):
    (tmp_path / "steps.py").write_text(MARTINGALES)
    result = as_json("steps.py", 1)
    verdicts = {name: entry["verdict"] for name, entry in result["martingales"].items()}
    assert verdicts == {
        "random_variance": "refuted",
        "at_most_n": "not refuted",
        "unknown_name": "inconclusive",
    }
    assert "unknown parameter 'T'" in result["martingales"]["unknown_name"]["reason"]
    assert result["claims"]["about_states"]["passed"] and not result["claims"]["oddly_ordered"]["refuted"]
    assert "'S' has no range" in result["claims"]["states_without_a_range"]["reason"]
    assert "low <= high" in result["claims"]["bad_range"]["reason"]
    assert "Each step is" in verify("steps.py:oddly_ordered --as martingale", 1).stdout


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_whole_files_latex_compiles(tmp_path):
    body = verify("appendix.py --latex", 1).stdout
    assert body.isascii() and body.count(r"\textbf") >= 7
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)


LEMMAS = """
import verification as vf

def pinsker(P, Q):
    return 2 * vf.total_variation(P, Q) ** 2, vf.kl(P, Q)

def small_mass(P, eps=0.5):
    return P.min(), eps / 2

def no_range(x, n):
    return x, n

listed = [vf.Claim(name="square", function=lambda x: (x, x * x), over={"x": (0, 1)})]
"""


@pytest.mark.slow
def test_a_claim_gets_the_same_report_by_name_as_in_its_file(tmp_path):
    (tmp_path / "lemmas.py").write_text(LEMMAS)
    whole = as_json("lemmas.py", 1)["claims"]
    assert [entry["verdict"] for entry in whole.values()] == [
        "not refuted",
        "refuted",
        "inconclusive",
        "refuted",
    ]
    for name, label in zip(["pinsker", "small_mass", "no_range", "listed"], whole, strict=True):
        assert as_json(f"lemmas.py:{name}", int(name != "pinsker"))["claims"] == {label: whole[label]}
    assert "--as interval" in whole["no_range"]["reason"]


SCALARS = """
import numpy as np
import verification as vf

@vf.claim(over={"x": (0, np.inf)})
def provable(x):
    return np.log1p(x), x

@vf.claim(over={"x": (0, 1)})
def beyond_the_prover(x):
    return x, np.tan(x)

@vf.claim(over={"n": vf.Integer(1, np.inf)})
def false_at_one_point(n):
    return (5 if n == 123457 else 0), 1

def not_scalar(P, Q):
    return 0, vf.kl(P, Q)
"""


@pytest.mark.slow
def test_each_scalar_claim_that_is_not_refuted_gets_an_attempt_at_a_proof(tmp_path):
    (tmp_path / "scalars.py").write_text(SCALARS)
    claims = as_json("scalars.py", 1)["claims"]
    assert {name: (entry["verdict"], entry["passed"]) for name, entry in claims.items()} == {
        "provable": ("proved", True),
        "beyond_the_prover": ("not refuted", True),
        "false_at_one_point": ("refuted", False),
        "not_scalar": ("not refuted", True),
    }
    assert claims["provable"]["proof"]["steps"] and "ratio" in claims["provable"]
    assert "calls tan" in claims["beyond_the_prover"]["proof"]["reason"]
    assert claims["false_at_one_point"]["witness"] == {"n": 123457}
    assert "proof" not in claims["not_scalar"]
