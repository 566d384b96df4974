"""Which checks ``ucrlopt verify`` runs: on what ships, on one object of a user's, or on a whole file.

*What ships* is the package's own claims, rules, sets and agents. Checks come in groups, whose names are the
keys of the JSON output. This module imports `verification`, which is slow to load, so `verify` imports it
late.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import ucrlopt as uo
import verification as vf
from verification.claims.check import usual_evaluations
from verification.core.appendix import claims_named, read_appendix
from verification.core.resolver import kind_of

from .._util.errors import InputError, OracleError
from .._util.names import look_up
from ..experiments.user_code import describe_error, load_namespace, load_object

_KINDS = "claim", "tail", "martingale", "proof", "rule", "reward-rule", "interval", "set", "agent"

# The truths on which rules are tried: rows of transition probabilities, and laws of rewards. A law is a
# Bernoulli mean, or maps each reward to its probability.
_FAIR_ROW = [0.5, 0.5]
_SPARSE_ROW = [0.6, 0.3, 0.1, 0.0, 0.0]
_ROWS = (_FAIR_ROW, [0.99, 0.01], _SPARSE_ROW)
_REWARD_LAWS = (0.5, 0.02, {0.3: 1.0}, {0.0: 0.1, 0.6: 0.8, 1.0: 0.1})

# What ships is checked with less than the default effort, so that all of it takes a few minutes.
_SHIPPED_HORIZON = 1e12
_SHIPPED_EVERY_N_UP_TO = 300
_SHIPPED_TAIL_SETTINGS = 500
_SHIPPED_MARTINGALE_SETTINGS = 100
_SHIPPED_CLAIM_DIVISOR = 8

_AUDITED = {"riverswim:6": 15, "three-state:0": 2}
"""The models on which agents are audited, each with a span bound for the agents that need one."""


class SeededCheck(Protocol):
    """A check whose arguments are all given, but for the seed."""

    def __call__(self, *, seed: int) -> vf.Report:
        """Run the check."""


class PlannedCheck(NamedTuple):
    """A check that has not run yet.

    Attributes:
        name: What the output calls it.
        run: Runs it.
        known_false: Whether its subject is known to be false, so that it passes by being refuted.
        claim: A claim of the user's that is worth trying to prove if it is not refuted, or None.
    """

    name: str
    run: SeededCheck
    known_false: bool = False
    claim: Callable[..., object] | None = None


CheckGroups: TypeAlias = Mapping[str, Iterable[PlannedCheck]]


# What ships.


def shipped_checks(target: str | None) -> CheckGroups:
    """Return the checks that an argument such as ``lemmas`` names, or all of them for None."""
    planners: dict[str, dict[str, Callable[[], Iterator[PlannedCheck]]]] = {
        "lemmas": {"claims": _shipped_claims, "twins": _shipped_twins},
        "tails": {"tails": _shipped_tails},
        "martingales": {"martingales": _shipped_martingales},
        "coverage": {"coverage": _shipped_coverage},
        "sets": {"sets": _shipped_sets},
        "audit": {"audits": _shipped_audits},
    }
    chosen = planners.values() if target is None else [look_up(target, planners, "group of checks")]
    return {group: plan() for by_group in chosen for group, plan in by_group.items()}


def _shipped_claims() -> Iterator[PlannedCheck]:
    for name, claim in vf.CLAIMS.items():
        effort = None if claim.known_false else max(100, usual_evaluations(claim) // _SHIPPED_CLAIM_DIVISOR)
        yield PlannedCheck(name, partial(vf.check_claim, claim, evaluations=effort), claim.known_false)


def _shipped_twins() -> Iterator[PlannedCheck]:
    for claim in vf.CLAIMS.values():
        if claim.twin:
            yield PlannedCheck(claim.twin.name, partial(vf.check_claim, claim.twin), known_false=True)


def _shipped_tails() -> Iterator[PlannedCheck]:
    for name, bound in vf.TAILS.items():
        effort = None if bound.known_false else _SHIPPED_TAIL_SETTINGS
        yield PlannedCheck(name, partial(vf.check_tail, bound, evaluations=effort), bound.known_false)


def _shipped_martingales() -> Iterator[PlannedCheck]:
    for entry in vf.MARTINGALES.values():
        for bound in filter(None, (entry, entry.twin)):
            effort = None if bound.known_false else _SHIPPED_MARTINGALE_SETTINGS
            yield PlannedCheck(
                bound.name, partial(vf.check_martingale, bound, evaluations=effort), bound.known_false
            )


def _shipped_coverage() -> Iterator[PlannedCheck]:
    for name, interval in vf.INTERVALS.items():
        yield PlannedCheck(
            f"interval {name}", _unseeded(partial(vf.check_interval, interval)), interval.known_false
        )

    check_rule = partial(vf.check_coverage, horizon=_SHIPPED_HORIZON, every_n_up_to=_SHIPPED_EVERY_N_UP_TO)
    for name in uo.names("rules"):
        yield from _on_each_truth(f"rule {name}", partial(check_rule, name), _ROWS)
    yield from _on_each_truth(
        "rule tucrl, truncating,", partial(check_rule, "tucrl", n_reached=3), [_SPARSE_ROW]
    )
    for check in _on_each_truth("rule ucrl3-printed", partial(check_rule, vf.ucrl3_printed), [_FAIR_ROW]):
        yield check._replace(known_false=True)

    for name in uo.names("reward-rules"):
        check_reward_rule = partial(
            vf.check_reward_coverage, name, horizon=_SHIPPED_HORIZON, every_n_up_to=_SHIPPED_EVERY_N_UP_TO
        )
        yield from _on_each_truth(f"reward rule {name}", check_reward_rule, _REWARD_LAWS)
    for name in ("ucrl3", "mix-ucrl"):
        yield _agent_coverage(name, name)


def _shipped_sets() -> Iterator[PlannedCheck]:
    for name, make_set in vf.SHAPES.items():
        yield PlannedCheck(name, partial(vf.check_set, make_set))


def _shipped_audits() -> Iterator[PlannedCheck]:
    for name, (usage, _) in uo.names("agents").items():
        for model, span in _AUDITED.items():
            agent = f"{name}:span={span}" if "span=" in usage else name
            if not isinstance(uo.agent(agent), uo.StepwiseAgent):  # Such an agent makes no plans to audit.
                yield _audit(agent, agent, model)


# What a user wrote.


def checks_of_file(file: str) -> tuple[CheckGroups, dict[str, str]]:
    """Return the checks on every claim in a file, and why each other function is skipped."""
    appendix = read_appendix(load_namespace(file))
    if not appendix.claims:
        raise InputError(
            f"{file} contains no claim. A claim is a function that returns (lhs, rhs). "
            "To check a confidence rule, a set or an agent, name it as FILE.py:NAME"
        )
    return _checks_of_claims(appendix.claims), appendix.skipped


def checks_of_object(spec: str, kind: str | None) -> CheckGroups:
    """Return the checks on ``FILE.py:NAME``. Its ``kind`` is the option ``--as``, or None to work it out."""
    subject = load_object(spec)
    file, _, name = spec.rpartition(":")
    file_globals = load_namespace(file)
    if kind is None and name in file_globals:
        claims = claims_named(file_globals, name)
        if claims:
            return _checks_of_claims(claims)
    kind = kind or kind_of(subject)
    if kind is None:
        raise InputError(
            f"cannot tell what kind of object {name} is. Add --as KIND, where KIND is one of: "
            f"{', '.join(_KINDS)}"
        )
    look_up(kind, dict.fromkeys(_KINDS), "kind")

    groups = {}
    for group, checks in _checks_of_kind(name, subject, kind).items():
        groups[group] = [
            check._replace(run=partial(_run_on_user_object, spec, check.run)) for check in checks
        ]
    return groups


def _checks_of_kind(name: str, subject: Any, kind: str) -> CheckGroups:
    """Return the checks that fit a kind of subject. Each of them validates the subject itself."""
    match kind:
        case "rule":
            return {"coverage": _on_usual_and_worst_truths(name, partial(vf.check_coverage, subject), _ROWS)}
        case "reward-rule":
            check_rule = partial(vf.check_reward_coverage, subject)
            return {"coverage": _on_usual_and_worst_truths(name, check_rule, _REWARD_LAWS)}
        case "interval":
            known_false = isinstance(subject, vf.BernoulliInterval) and subject.known_false
            return {
                "coverage": [PlannedCheck(name, _unseeded(partial(vf.check_interval, subject)), known_false)]
            }
        case "set":
            return {"sets": [PlannedCheck(name, partial(vf.check_set, subject))]}
        case "agent":
            groups = {"audits": [_audit(name, subject, "riverswim:6")]}
            if isinstance(subject, uo.OptimisticAgent):
                groups["coverage"] = [_agent_coverage(name, subject)]
            return groups
    group, check = _check_of_claim(name, subject, kind)
    return {group: [check]}


def _checks_of_claims(claims: dict[str, vf.Claim]) -> CheckGroups:
    groups: dict[str, list[PlannedCheck]] = {}
    for name, claim in claims.items():
        group, check = _check_of_claim(name, claim, kind_of(claim))
        groups.setdefault(group, []).append(check._replace(run=partial(_run_on_user_claim, check, claim)))
    return groups


def _check_of_claim(name: str, claim: Callable[..., object], kind: str | None) -> tuple[str, PlannedCheck]:
    """Return a claim's group and its check: a proof if it asks for one, and else the search of its kind."""
    known_false = isinstance(claim, vf.Claim) and claim.known_false
    if kind == "tail":
        return "tails", PlannedCheck(name, partial(vf.check_tail, claim), known_false)
    if kind == "martingale":
        return "martingales", PlannedCheck(name, partial(vf.check_martingale, claim), known_false)
    if kind == "proof" or (isinstance(claim, vf.Claim) and claim.prove):
        return "proofs", PlannedCheck(name, _unseeded(partial(vf.prove, claim)), known_false)
    return "claims", PlannedCheck(name, partial(vf.check_claim, claim), known_false, claim)


def try_to_prove(claim: Callable[..., object]) -> vf.ProofReport | None:
    """Return the result of a proof with no slack, or None if the claim is not about a few numbers."""
    try:
        return vf.prove(claim, slack=0)
    except InputError:
        return None


def _run_on_user_claim(check: PlannedCheck, claim: vf.Claim, *, seed: int) -> vf.Report:
    """Run the check of a claim. If that is badly stated it is inconclusive, so the rest are still checked."""
    try:
        return check.run(seed=seed)
    except InputError as error:
        reason = _describe_fault(error)
    is_claim_only_by_its_pair = kind_of(claim) == "claim" and kind_of(claim.function) is None
    if is_claim_only_by_its_pair and not claim.over:
        reason += (
            f". If it is not a claim, check it as FILE.py:{check.name} with --as interval or --as reward-rule"
        )
    return vf.Report(subject=check.name, verdict="inconclusive", reason=reason)


def _run_on_user_object(spec: str, run: SeededCheck, *, seed: int) -> vf.Report:
    """Run the check of a user's object. An exception becomes bad input, with its line in the user's file."""
    try:
        return run(seed=seed)
    except OracleError:
        raise
    except Exception as error:
        raise InputError(f"{spec} could not be checked: {_describe_fault(error)}") from error


def _describe_fault(error: Exception) -> str:
    return describe_error(error).removeprefix("InputError: ")


# The checks that both of those use.

_CoverageCheck: TypeAlias = Callable[..., vf.CoverageReport]


def _unseeded(check: Callable[[], vf.Report]) -> SeededCheck:
    """Return an exact check in the form of one that takes a seed."""
    return lambda seed: check()


def _on_usual_and_worst_truths(
    name: str, check: _CoverageCheck, truths: Iterable[object]
) -> list[PlannedCheck]:
    return [*_on_each_truth(name, check, truths), PlannedCheck(f"{name} on the worst found", check)]


def _on_each_truth(name: str, check: _CoverageCheck, truths: Iterable[object]) -> Iterator[PlannedCheck]:
    for truth in truths:
        yield PlannedCheck(f"{name} on {truth}", partial(_simulate_until_decided, partial(check, truth)))


def _simulate_until_decided(check: _CoverageCheck, *, seed: int) -> vf.Report:
    """Run a simulation, and once more with ten times the runs if it cannot tell."""
    report = check(seed=seed)
    return check(seed=seed, runs=10 * report.runs) if report.verdict == "inconclusive" else report


def _agent_coverage(name: str, agent: "uo.OptimisticAgent | str") -> PlannedCheck:
    check = partial(vf.check_agent_coverage, "riverswim:6", agent, horizon=2000)
    return PlannedCheck(f"agent {name} on riverswim:6", partial(_simulate_until_decided, check))


def _audit(name: str, agent: "uo.Agent | str", model: str) -> PlannedCheck:
    def run(*, seed: int) -> vf.Report:
        # With so small a δ, a run that loses the truth shows a fault, and not bad luck.
        recorded = uo.run(model, agent, horizon=20_000, seed=seed, delta=1e-4, record=True)
        return vf.audit(recorded, samples=30, seed=seed)

    return PlannedCheck(f"{name} on {model}", run)
