"""``ucrlopt verify``: every check on what ships, or the fitting one on a user's own object."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any, NamedTuple

import typer

import ucrlopt as uo

from .._errors import InputError, OracleError
from .._names import look_up
from ._output import aside, print_json, say

_ROWS = ([0.5, 0.5], [0.99, 0.01], [0.6, 0.3, 0.1, 0.0, 0.0])
_LAWS = (0.5, 0.02, {0.3: 1.0}, {0.0: 0.1, 0.6: 0.8, 1.0: 0.1})
_SHIPPED_HORIZON = 300
_AUDITED = {"riverswim:6": 15, "three-state:0": 2}
"""Models, each with a span bound for the agents that need one."""


class _Check(NamedTuple):
    name: str
    run: Callable[..., Any]  # Takes a seed, and gives a report.
    known_false: bool = False


def verify(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="lemmas | coverage | sets | audit | FILE.py:NAME",
            help="One group of the checks on what ships, or something of your own. By default, every group.",
        ),
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            "--as",
            metavar="KIND",
            help="What NAME is, if its type and parameters do not show it: "
            "claim, rule, reward-rule, interval, set or agent.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same reports.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Try to refute lemmas, confidence rules, sets and runs.

    Exits with 1 if anything is refuted or inconclusive. What is known to be false passes by being refuted.
    """
    import verification as vf

    from ..experiments._user_code import is_user_code

    own = is_user_code(target)
    if own:
        groups = _own_checks(vf, str(target), kind)
    elif kind is not None:
        raise InputError("--as says what FILE.py:NAME is, and none was given")
    else:
        chosen = _SHIPPED.values() if target is None else [look_up(target, _SHIPPED, "group of checks")]
        groups = {key: checks(vf) for key, checks in chosen}

    results: dict[str, dict[str, Any]] = {key: {} for key in groups}
    for key, checks in groups.items():
        for check in checks:
            with aside():
                report = _blaming(str(target), check.run, seed) if own else check.run(seed=seed)
            passed = report.refuted if check.known_false else _stands(vf, report)
            results[key][check.name] = report.to_dict() | {"known_false": check.known_false, "passed": passed}
            if not as_json:
                _show(key, check, report, passed, in_full=own or not passed)
    outcomes = [result["passed"] for group in results.values() for result in group.values()]
    if as_json:
        print_json({**results, "passed": all(outcomes)})
    else:
        say(f"{sum(outcomes)} of {len(outcomes)} checks passed.", style="bold")
    if not all(outcomes):
        raise typer.Exit(1)


def _stands(vf: Any, report: Any) -> bool:
    """A set that leaves maximising to the oracle has no maximiser to be in doubt about."""
    if isinstance(report, vf.SetReport) and report.verdict == "inconclusive":
        return not report.passed["optimality"] and report.unanswered < report.trials
    return bool(report.verdict == "not refuted")


def _show(group: str, check: _Check, report: Any, passed: bool, *, in_full: bool) -> None:
    known = ", and known to be false" if check.known_false else ""
    miss = f" (miss {report.miss:.3g}, δ = {report.delta:g})" if hasattr(report, "miss") else ""
    line = f"{'ok' if passed else 'FAIL':<4}  {group:<8}  {check.name}: {report.verdict}{known}"
    say(line if in_full else line + miss, style=None if passed else "red")
    if in_full:
        say(repr(report).partition("\n")[2])


def _lemmas(vf: Any) -> Iterator[_Check]:
    for name, claim in vf.CLAIMS.items():
        yield _Check(name, partial(vf.check_claim, claim), claim.known_false)


def _coverage(vf: Any) -> Iterator[_Check]:
    for name, interval in vf.INTERVALS.items():
        yield _Check(f"interval {name}", _exact(vf, interval), interval.known_false)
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
        yield _agent_coverage(vf, name, name)


def _sets(vf: Any) -> Iterator[_Check]:
    for name, make in vf.SHAPES.items():
        yield _Check(name, partial(vf.check_set, make))


def _audits(vf: Any) -> Iterator[_Check]:
    for name, (usage, _) in uo.names("agents").items():
        for model, span in _AUDITED.items():
            agent = f"{name}:span={span}" if "span=" in usage else name
            yield _audit(vf, agent, agent, model)


_SHIPPED = {
    "lemmas": ("claims", _lemmas),
    "coverage": ("coverage", _coverage),
    "sets": ("sets", _sets),
    "audit": ("audits", _audits),
}
"""For each group, its key in JSON and its checks."""


def _exact(vf: Any, interval: Any) -> Callable[..., Any]:
    return lambda seed: vf.check_interval(interval)


def _on_each(name: str, check: Any, rule: Any, truths: Any, **options: Any) -> Iterator[_Check]:
    for truth in truths:
        yield _Check(f"{name} on {truth}", partial(_decided, partial(check, rule, truth, **options)))


def _decided(check: Callable[..., Any], *, seed: int) -> Any:
    """A simulation, repeated with ten times the runs if it cannot tell."""
    report = check(seed=seed)
    return check(seed=seed, runs=10 * report.runs) if report.verdict == "inconclusive" else report


def _agent_coverage(vf: Any, name: str, agent: Any) -> _Check:
    check = partial(vf.check_agent_coverage, "riverswim:6", agent, horizon=2000)
    return _Check(f"agent {name} on riverswim:6", partial(_decided, check))


def _audit(vf: Any, name: str, agent: Any, model: str) -> _Check:
    def run(*, seed: int) -> Any:
        # With so small a δ, a run that loses the truth is a finding and not bad luck.
        played = uo.run(model, agent, horizon=20_000, seed=seed, delta=1e-4, record=True)
        return vf.audit(played, samples=30, seed=seed)

    return _Check(f"{name} on {model}", run)


def _own_checks(vf: Any, spec: str, kind: str | None) -> dict[str, Any]:
    from ..experiments._user_code import load_object

    with aside():
        subject, name = load_object(spec), spec.rpartition(":")[2]
    known_false = getattr(subject, "known_false", False)
    agent_checks = {"audits": [_audit(vf, name, subject, "riverswim:6")]}
    if isinstance(subject, uo.OptimisticAgent):
        agent_checks["coverage"] = [_agent_coverage(vf, name, subject)]
    by_kind: dict[str, dict[str, Any]] = {
        "claim": {"claims": [_Check(name, partial(vf.check_claim, subject), known_false)]},
        "rule": {"coverage": _on_each(name, vf.check_coverage, subject, _ROWS)},
        "reward-rule": {"coverage": _on_each(name, vf.check_reward_coverage, subject, _LAWS)},
        "interval": {"coverage": [_Check(name, _exact(vf, subject), known_false)]},
        "set": {"sets": [_Check(name, partial(vf.check_set, subject))]},
        "agent": agent_checks,
    }
    if (kind := kind or _kind_of(vf, subject)) is None:
        raise InputError(f"cannot tell what {name} is. Say so with --as, and one of: {', '.join(by_kind)}")
    return look_up(kind, by_kind, "kind")


def _kind_of(vf: Any, subject: Any) -> str | None:
    """By its type, or else by the parameters that it needs."""
    first = subject[0] if isinstance(subject, list | tuple) and subject else subject
    classes = {uo.Rule: "rule", uo.RewardRule: "reward-rule", uo.Agent: "agent", vf.Claim: "claim"}
    for cls, kind in classes.items():
        if isinstance(subject, cls):
            return kind
    if isinstance(first, uo.ConvexSet) or (isinstance(subject, type) and issubclass(subject, uo.ConvexSet)):
        return "set"
    try:
        parameters = inspect.signature(subject).parameters.values()
    except (TypeError, ValueError):
        return None
    match [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]:
        case ["counts", *_] | [_, "delta"]:
            return "rule"
        case [_, _, _, "delta", *_]:
            return "reward-rule"
        case ["successes", *_] | [_, "n"] | [_, "n", "delta"]:
            return "interval"
        case ["center" | "centre", *_] | [_, "radius" | "eps" | "epsilon"]:
            return "set"
        case [_, _, _] | ["P", *_]:
            return "claim"
    return None


def _blaming(spec: str, run: Callable[..., Any], seed: int) -> Any:
    """A check in which an exception is the user's, and is told by its line in their file."""
    from ..experiments._user_code import describe

    try:
        return run(seed=seed)
    except OracleError:
        raise
    except Exception as error:
        cause = describe(error).removeprefix("InputError: ")
        raise InputError(f"{spec} could not be checked: {cause}") from error
