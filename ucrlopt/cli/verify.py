"""``ucrlopt verify``: every check on what ships, or the fitting ones on a user's own file."""

from typing import Annotated, Any, NamedTuple

import typer

import ucrlopt as uo

from .._util.errors import InputError
from .output import print_json, print_line, print_to_stderr, stdout_to_stderr


class _Outcome(NamedTuple):
    group: str
    name: str
    report: Any
    known_false: bool
    passed: bool


def verify(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="lemmas | tails | coverage | sets | audit | FILE.py | FILE.py:NAME",
            help="One group of the checks on what ships, every claim in a file, or one thing of your own. "
            "By default, every group.",
        ),
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            "--as",
            metavar="KIND",
            help="What NAME is, if its type and parameters do not show it: "
            "claim, tail, proof, rule, reward-rule, interval, set or agent.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same reports.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    as_latex: Annotated[
        bool, typer.Option("--latex", help="Print the reports as LaTeX, for a paper.")
    ] = False,
) -> None:
    """Try to refute lemmas, tail bounds, confidence rules, sets and runs.

    Exits with 1 if anything is refuted or inconclusive. What is known to be false passes by being refuted.
    """
    from ..experiments.user_code import is_file_spec
    from . import verify_checks as checks

    own = is_file_spec(target)
    is_file = own and str(target).endswith(".py")
    if as_json and as_latex:
        raise InputError("give --json or --latex, not both")
    if kind is not None and (is_file or not own):
        raise InputError("--as says what FILE.py:NAME is, and none was given")
    skipped: dict[str, str] = {}
    with stdout_to_stderr():
        if is_file:
            groups, skipped = checks.whole_file(str(target))
        else:
            groups = checks.own_object(str(target), kind) if own else checks.shipped(target)

    outcomes: list[_Outcome] = []
    for group, members in groups.items():
        for check in members:
            with stdout_to_stderr(), uo.Progress(f"check {len(outcomes) + 1}, {check.name}"):
                report = check.run(seed=seed)
            passed = report.refuted if check.known_false else report.verdict in ("not refuted", "proved")
            outcomes.append(outcome := _Outcome(group, check.name, report, check.known_false, passed))
            if as_latex:
                print(f"{report.to_latex()}\\par\\medskip\n")
            elif not as_json:
                _show(outcome, in_full=own or not passed)
    if as_json:
        print_json(_as_json(outcomes, skipped if is_file else None))
    else:
        tell = print_to_stderr if as_latex else print_line
        for name, reason in skipped.items():
            tell(f"skipped {name}: {reason}")
        tell(f"{sum(outcome.passed for outcome in outcomes)} of {len(outcomes)} checks passed.")
    if not all(outcome.passed for outcome in outcomes):
        raise typer.Exit(1)


def _as_json(outcomes: list[_Outcome], skipped: dict[str, str] | None) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for outcome in outcomes:
        entry = outcome.report.to_dict() | {"known_false": outcome.known_false, "passed": outcome.passed}
        result.setdefault(outcome.group, {})[outcome.name] = entry
    if skipped is not None:
        result["skipped"] = skipped
    return result | {"passed": all(outcome.passed for outcome in outcomes)}


def _show(outcome: _Outcome, *, in_full: bool) -> None:
    report = outcome.report
    known = ", and known to be false" if outcome.known_false else ""
    miss = f" (miss {report.miss:.3g}, δ = {report.delta:g})" if hasattr(report, "miss") else ""
    mark = "ok" if outcome.passed else "FAIL"
    line = f"{mark:<4}  {outcome.group:<8}  {outcome.name}: {report.verdict}{known}"
    print_line(line if in_full else line + miss, style=None if outcome.passed else "red")
    if in_full:
        print_line(repr(report).partition("\n")[2])
