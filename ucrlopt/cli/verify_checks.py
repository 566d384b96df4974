"""What ``ucrlopt verify`` runs: the checks on what ships, on one object of a user's, or on a whole file."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import ucrlopt as uo
import verification as vf
from verification.claims.check import usual_evaluations
from verification.core.appendix import Unchecked, appendix, claims_named
from verification.core.kinds import kind_of

from .._util.errors import InputError, OracleError
from .._util.names import look_up
from ..experiments.user_code import describe_error, load_namespace, load_object

_ROWS = ([0.5, 0.5], [0.99, 0.01], [0.6, 0.3, 0.1, 0.0, 0.0])
_LAWS = (0.5, 0.02, {0.3: 1.0}, {0.0: 0.1, 0.6: 0.8, 1.0: 0.1})
_KINDS = "claim", "tail", "proof", "rule", "reward-rule", "interval", "set", "agent"
_SHIPPED_HORIZON = 300
_SHIPPED_TAIL_SETTINGS = 500
_BRIEF = 8  # The catalogue's true claims get this many times fewer evaluations.
_AUDITED = {"riverswim:6": 15, "three-state:0": 2}
"""Models, each with a span bound for the agents that need one."""


class Check(NamedTuple):
    name: str
    run: Callable[..., Any]  # Takes a seed, and gives a report.
    known_false: bool = False


Groups = dict[str, Iterable[Check]]
"""Checks, under their keys in JSON."""


def _lemmas() -> Iterator[Check]:
    for name, claim in vf.CLAIMS.items():
        brief = None if claim.known_false else max(100, usual_evaluations(claim) // _BRIEF)
        yield Check(name, partial(vf.check_claim, claim, evaluations=brief), claim.known_false)


def _twins() -> Iterator[Check]:
    for claim in vf.CLAIMS.values():
        if claim.twin:
            yield Check(claim.twin.name, partial(vf.check_claim, claim.twin), known_false=True)


def _tails() -> Iterator[Check]:
    for name, bound in vf.TAILS.items():
        brief = None if bound.known_false else _SHIPPED_TAIL_SETTINGS
        yield Check(name, partial(vf.check_tail, bound, evaluations=brief), bound.known_false)


def _coverage() -> Iterator[Check]:
    for name, interval in vf.INTERVALS.items():
        yield Check(f"interval {name}", _exact(interval), interval.known_false)
    short = {"horizon": _SHIPPED_HORIZON}
    for name in uo.names("rules"):
        yield from _on_each(f"rule {name}", vf.check_coverage, name, _ROWS, **short)
    yield from _on_each(
        "rule tucrl, truncating,", vf.check_coverage, "tucrl", _ROWS[2:], n_reached=3, **short
    )
    for check in _on_each("rule ucrl3-printed", vf.check_coverage, vf.ucrl3_printed, _ROWS[:1], **short):
        yield check._replace(known_false=True)
    for name in uo.names("reward-rules"):
        yield from _on_each(f"reward rule {name}", vf.check_reward_coverage, name, _LAWS, **short)
    for name in ("ucrl3", "mix-ucrl"):
        yield _agent_coverage(name, name)


def _sets() -> Iterator[Check]:
    for name, make in vf.SHAPES.items():
        yield Check(name, partial(vf.check_set, make))


def _audits() -> Iterator[Check]:
    for name, (usage, _) in uo.names("agents").items():
        for model, span in _AUDITED.items():
            agent = f"{name}:span={span}" if "span=" in usage else name
            if not isinstance(uo.agent(agent), uo.StepwiseAgent):  # Such an agent makes no plans to audit.
                yield _audit(agent, agent, model)


_SHIPPED: dict[str, dict[str, Callable[[], Iterator[Check]]]] = {
    "lemmas": {"claims": _lemmas, "twins": _twins},
    "tails": {"tails": _tails},
    "coverage": {"coverage": _coverage},
    "sets": {"sets": _sets},
    "audit": {"audits": _audits},
}


def shipped(target: str | None) -> Groups:
    """One group of the checks on what ships, or all of them."""
    chosen = _SHIPPED.values() if target is None else [look_up(target, _SHIPPED, "group of checks")]
    return {key: checks() for group in chosen for key, checks in group.items()}


def _exact(interval: Any) -> Callable[..., Any]:
    return lambda seed: vf.check_interval(interval)


def _on_each(name: str, check: Any, rule: Any, truths: Any, **options: Any) -> Iterator[Check]:
    for truth in truths:
        yield Check(f"{name} on {truth}", partial(_decided, partial(check, rule, truth, **options)))


def _decided(check: Callable[..., Any], *, seed: int) -> Any:
    """A simulation, repeated with ten times the runs if it cannot tell."""
    report = check(seed=seed)
    return check(seed=seed, runs=10 * report.runs) if report.verdict == "inconclusive" else report


def _agent_coverage(name: str, agent: Any) -> Check:
    check = partial(vf.check_agent_coverage, "riverswim:6", agent, horizon=2000)
    return Check(f"agent {name} on riverswim:6", partial(_decided, check))


def _audit(name: str, agent: Any, model: str) -> Check:
    def run(*, seed: int) -> Any:
        # With so small a δ, a run that loses the truth is a finding and not bad luck.
        played = uo.run(model, agent, horizon=20_000, seed=seed, delta=1e-4, record=True)
        return vf.audit(played, samples=30, seed=seed)

    return Check(f"{name} on {model}", run)


def _of_claim(name: str, subject: Any, kind: str | None) -> tuple[str, Check]:
    """A claim's key in JSON and its check: a proof if it asks for one, and else the search of its kind."""
    known_false = getattr(subject, "known_false", False)
    if kind == "proof" or (isinstance(subject, vf.Claim) and subject.prove and kind != "tail"):
        return "proofs", Check(name, lambda seed: vf.prove(subject), known_false)
    if kind == "tail":
        return "tails", Check(name, partial(vf.check_tail, subject), known_false)
    return "claims", Check(name, partial(vf.check_claim, subject), known_false)


def _searched(name: str, check: Any, rule: Any, truths: Any) -> list[Check]:
    worst = Check(f"{name} on the worst found", partial(check, rule))
    return [*_on_each(name, check, rule, truths), worst]


def _of_object(name: str, subject: Any, kind: str) -> Groups:
    match kind:
        case "rule":
            return {"coverage": _searched(name, vf.check_coverage, subject, _ROWS)}
        case "reward-rule":
            return {"coverage": _searched(name, vf.check_reward_coverage, subject, _LAWS)}
        case "interval":
            return {"coverage": [Check(name, _exact(subject), getattr(subject, "known_false", False))]}
        case "set":
            return {"sets": [Check(name, partial(vf.check_set, subject))]}
        case "agent" if isinstance(subject, uo.OptimisticAgent):
            return {
                "audits": [_audit(name, subject, "riverswim:6")],
                "coverage": [_agent_coverage(name, subject)],
            }
        case "agent":
            return {"audits": [_audit(name, subject, "riverswim:6")]}
    key, check = _of_claim(name, subject, kind)
    return {key: [check]}


def own_object(spec: str, kind: str | None) -> Groups:
    """The checks on ``FILE.py:NAME``. An exception in one is told by its line in the user's file."""
    subject = load_object(spec)
    file, _, name = spec.rpartition(":")
    names = load_namespace(file)
    if kind is None and name in names and (claims := claims_named(names, name)):
        return _of_claims(claims)
    if (kind := kind or kind_of(subject)) is None:
        raise InputError(f"cannot tell what {name} is. Say so with --as, and one of: {', '.join(_KINDS)}")
    look_up(kind, dict.fromkeys(_KINDS), "kind")

    def blaming(run: Callable[..., Any], *, seed: int) -> Any:
        try:
            return run(seed=seed)
        except OracleError:
            raise
        except Exception as error:
            raise InputError(f"{spec} could not be checked: {_cause(error)}") from error

    groups = _of_object(name, subject, kind)
    return {key: [c._replace(run=partial(blaming, c.run)) for c in checks] for key, checks in groups.items()}


def _cause(error: Exception) -> str:
    return describe_error(error).removeprefix("InputError: ")


def whole_file(file: str) -> tuple[Groups, dict[str, str]]:
    """The checks on every claim in a file, and why each other function is skipped."""
    found = appendix(load_namespace(file))
    if not found.claims:
        raise InputError(
            f"{file} holds no claim, which is a function that returns (lhs, rhs). "
            "To check a rule, a set or an agent, name it as FILE.py:NAME"
        )
    return _of_claims(found.claims), found.skipped


def _of_claims(claims: dict[str, vf.Claim]) -> Groups:
    """A claim that cannot be checked as it is stated is inconclusive, so that the rest are still checked."""

    def carrying_on(check: Check, claim: vf.Claim, *, seed: int) -> Any:
        try:
            return check.run(seed=seed)
        except InputError as error:
            reason = _cause(error)
        if (kind := kind_of(claim.function)) not in ("claim", "tail", None):
            reason += f". If it is no claim, name its kind, as in FILE.py:{check.name} --as {kind}"
        return Unchecked(subject=check.name, verdict="inconclusive", reason=reason)

    groups: dict[str, list[Check]] = {}
    for name, claim in claims.items():
        key, check = _of_claim(name, claim, kind_of(claim))
        groups.setdefault(key, []).append(check._replace(run=partial(carrying_on, check, claim)))
    return dict(groups)
