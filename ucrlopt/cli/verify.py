"""``ucrlopt verify``: every check on what ships, or the fitting ones on a user's own file.

This module runs the checks and prints their reports. `verify_checks` decides which they are.
"""

from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

import ucrlopt as uo

from .._util.errors import InputError
from .._util.text import counted
from .output import print_json, print_line, print_to_stderr, stdout_to_stderr

if TYPE_CHECKING:
    from verification import Report


class _FinishedCheck(NamedTuple):
    group: str
    name: str
    report: "Report"
    known_false: bool
    proof: "Report | None"  # The attempt to prove a claim that the search did not refute.

    @property
    def deciding_report(self) -> "Report":
        """The report whose verdict counts. An attempt at a proof counts unless it is inconclusive."""
        return self.proof if self.proof and self.proof.verdict != "inconclusive" else self.report

    @property
    def passed(self) -> bool:
        """Whether the verdict is the one expected."""
        verdict = self.deciding_report.verdict
        return verdict == "refuted" if self.known_false else verdict in ("not refuted", "proved")


def verify(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="TARGET",
            help="What to check. FILE.py checks every claim in your file, and FILE.py:NAME checks one object "
            "in it. The words lemmas, tails, martingales, coverage, sets and audit each select one group of "
            "the built-in checks. By default all the built-in checks are run.",
        ),
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            "--as",
            metavar="KIND",
            help="The kind of object that NAME is, if this cannot be inferred from its type and parameters: "
            "claim, tail, martingale, proof, rule, reward-rule, interval, set or agent.",
        ),
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, metavar="K", help="The random seed. The same seed gives the same reports.")
    ] = 0,
    no_proofs: Annotated[
        bool, typer.Option("--no-proofs", help="Do not try to prove the claims that are not refuted.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the reports as one JSON object.")] = False,
    as_latex: Annotated[
        bool, typer.Option("--latex", help="Print the reports as LaTeX, for a paper.")
    ] = False,
) -> None:
    """Try to refute lemmas, bounds, confidence rules and sets.

    If one of your own claims is about a few numbers and is not refuted, this then tries to prove it. It can
    also audit the runs of an agent. The exit status is 1 if any check fails. A check fails if its verdict is
    "refuted" or "inconclusive", except that a claim which is marked as known to be false passes only if it is
    refuted.
    """
    from ..experiments.user_code import is_file_spec
    from . import verify_checks

    is_user_code = is_file_spec(target)
    is_whole_file = is_user_code and str(target).endswith(".py")
    if as_json and as_latex:
        raise InputError("give --json or --latex, not both")
    if kind is not None and (is_whole_file or not is_user_code):
        raise InputError("--as can be used only with a target of the form FILE.py:NAME")
    skipped: dict[str, str] = {}
    with stdout_to_stderr():
        if is_whole_file:
            groups, skipped = verify_checks.checks_of_file(str(target))
        elif is_user_code:
            groups = verify_checks.checks_of_object(str(target), kind)
        else:
            groups = verify_checks.shipped_checks(target)

    finished: list[_FinishedCheck] = []
    for group, checks in groups.items():
        for check in checks:
            with stdout_to_stderr(), uo.Progress(f"check {len(finished) + 1}, {check.name}"):
                report = check.run(seed=seed)
                proof = None
                if check.claim is not None and not (report.refuted or no_proofs):
                    proof = verify_checks.try_to_prove(check.claim)
            result = _FinishedCheck(
                group=group, name=check.name, report=report, known_false=check.known_false, proof=proof
            )
            finished.append(result)
            if as_latex:
                print(f"{result.deciding_report.to_latex()}\\par\\medskip\n")
            elif not as_json:
                _print_result(result, in_full=is_user_code or not result.passed)

    if as_json:
        print_json(_json_summary(finished, skipped if is_whole_file else None))
    else:
        # With --latex, standard output holds nothing but LaTeX.
        print_summary = print_to_stderr if as_latex else print_line
        for name, reason in skipped.items():
            print_summary(f"skipped {name}: {reason}")
        n_passed = sum(result.passed for result in finished)
        print_summary(f"{n_passed:,} of {counted(len(finished), 'check')} passed.")
    if not all(result.passed for result in finished):
        raise typer.Exit(1)


def _json_summary(finished: list[_FinishedCheck], skipped: dict[str, str] | None) -> dict[str, object]:
    groups: dict[str, dict[str, object]] = {}
    for result in finished:
        entry = result.report.to_dict() | {"known_false": result.known_false, "passed": result.passed}
        if result.proof is not None:
            proof = result.proof.to_dict()
            entry["proof"] = proof
            if result.deciding_report is result.proof:
                entry |= {key: proof[key] for key in ("verdict", "refuted", "witness", "reason", "caveats")}
        groups.setdefault(result.group, {})[result.name] = entry
    skipped_entry = {} if skipped is None else {"skipped": skipped}
    return {**groups, **skipped_entry, "passed": all(result.passed for result in finished)}


def _print_result(result: _FinishedCheck, *, in_full: bool) -> None:
    """Print one line, and with ``in_full`` the body of the report below it."""
    from verification import CoverageReport, IntervalReport

    report = result.deciding_report
    line = f"{'ok' if result.passed else 'FAIL':<4}  {result.group:<8}  {result.name}: {report.verdict}"
    if result.known_false:
        line += ", and known to be false"
    if not in_full and isinstance(report, CoverageReport | IntervalReport):
        line += f" (miscoverage {report.miss:.3g}, horizon {report.horizon:g}, δ = {report.delta:g})"
    print_line(line, style=None if result.passed else "red")
    if in_full:
        _, _, body = repr(report).partition("\n")
        print_line(body)
        if result.proof is not None and report is not result.proof:
            print_line(f"  It was not proved: {result.proof.reason}.")
