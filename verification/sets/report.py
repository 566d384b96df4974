"""`SetReport`, the result of `check_set`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ucrlopt._util.text import counted

from ..core.report import Report
from .inputs import SetInput

_PROPERTIES = {
    "answer": "the answer is well formed",
    "inputs": "the call leaves its arguments unchanged",
    "feasibility": "the point is in the set",
    "optimality": "the value is the maximum",
    "invariance": "the answer follows a shift or scaling of u",
    "permutation": "the answer is right with the states reordered",
    "growth": "the value grows with the radius",
    "membership": "the test of membership agrees with the constraints",
}
"""What each key of `SetReport.passed` means, as the report prints it."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SetReport(Report):
    """The result of `check_set`.

    Attributes:
        witness: An input on which the set fails, or None. It is a `BallInput` for a family of sets, a
            `RuleInput` for a confidence rule, and an `ExampleInput` for example sets.
        failed: The property that fails on the counterexample, or None. It is ``"answer"``, ``"inputs"``,
            ``"feasibility"``, ``"optimality"``, ``"bound"``, ``"invariance"``, ``"permutation"``,
            ``"growth"``, ``"membership"`` or ``"exception"``.
        trials: How many inputs were tried.
        passed: For each property, the number of inputs on which it could be tested, and held. Optimality
            counts only where a certified bound or the oracle confirmed it.
        unanswered: The number of inputs on which optimality was not confirmed. This does not mean that the
            set is wrong.
        empty: The number of those inputs on which the set is empty.
        unbounded: The number of inputs on which ``upper_bound`` was None.
        max_gap: The largest ``upper_bound − value`` as a fraction of the span of u, or None if no bound was
            given.

    Examples:
        >>> import ucrlopt as uo
        >>> import verification as vf
        >>> report = vf.check_set(uo.L1Ball, trials=3)
        >>> report.failed, report.trials, report.passed["feasibility"]
        (None, 3, 3)
    """

    witness: SetInput | None = None
    failed: str | None
    trials: int
    passed: Mapping[str, int]
    unanswered: int
    unbounded: int
    max_gap: float | None
    empty: int
    _description: str | None  # How the set fails on the witness.

    @property
    def detail(self) -> str | None:
        """How the set fails on the counterexample, or else why the check is inconclusive, or None."""
        return self._description or self.reason

    def to_dict(self) -> dict[str, object]:
        """Return the report's fields, ``refuted`` and ``detail``, for strict JSON."""
        return {**super().to_dict(), "detail": self.detail}

    def _rows(self) -> Iterator[tuple[str, str]]:
        if self.failed:
            yield "failed check", self.failed
        if self.detail:
            yield "reason", self.detail
        if self.witness is not None:
            yield "counterexample", _describe_input(self.witness)
        yield "tested", counted(self.trials, "input")
        if self.refuted:
            return
        passed = [
            f"{_PROPERTIES[name]}, on {counted(count, 'input')}"
            for name, count in self.passed.items()
            if count
        ]
        yield "confirmed", "\n".join(passed) or "nothing"
        if self.max_gap is not None:
            yield "duality gap", f"at most {self.max_gap:.1e} times the span of u" if self.max_gap else "0"
        for caveat in self.caveats:
            yield "caveat", caveat


def _describe_input(witness: SetInput) -> str:
    """Return a line for each field, with all its digits."""
    lines = []
    for name, value in witness._asdict().items():
        shown = value.tolist() if isinstance(value, np.ndarray) else value
        lines.append(f"{name} = {shown!r}")
    return "\n".join(lines)
