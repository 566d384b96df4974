"""What `check_set` returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ..core.report import Report


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SetReport(Report):
    """The outcome of `check_set`.

    The ``witness`` is a named tuple: ``(center, radius, u)`` for a shape, ``(counts, delta, u)`` for a rule,
    and ``(set, u)`` for examples.

    Attributes:
        failed: What fails on the witness, or None: ``"answer"``, ``"inputs"``, ``"feasibility"``,
            ``"optimality"``, ``"bound"``, ``"invariance"``, ``"permutation"``, ``"growth"``,
            ``"membership"`` or ``"exception"``.
        detail: How it fails, or why the check is inconclusive, or None.
        trials: How many inputs were tried.
        passed: On how many of them each property could be judged, and held. Optimality counts only where
            a certified bound or the oracle confirmed it.
        unanswered: On how many neither did, which is no fault of the set.
        empty: On how many of those the set holds no distribution.
        unbounded: On how many ``upper_bound`` was None.
        max_gap: The largest ``upper_bound − value`` as a share of u's span, or None if no bound was given.
    """

    failed: str | None
    detail: str | None
    trials: int
    passed: Mapping[str, int]
    unanswered: int
    unbounded: int
    max_gap: float | None
    empty: int = 0

    def _rows(self) -> Iterator[tuple[str, str]]:
        if self.detail:
            yield self.failed or "why", self.detail
        if self.refuted:
            fields = self.witness._asdict().items()
            shown = ((name, item.tolist() if isinstance(item, np.ndarray) else item) for name, item in fields)
            yield "witness", "\n".join(f"{name} = {item!r}" for name, item in shown)
        yield "tried", f"{self.trials:,} input{'s' * (self.trials != 1)}"
        if self.refuted:
            return
        yield "passed", ", ".join(f"{name} {n:,}" for name, n in self.passed.items() if n)
        if unsolved := self.unanswered - self.empty:
            yield "solvers", f"had no answer on {unsolved:,}, which is no fault of the set"
        if self.empty:
            yield "empty", f"the set holds no distribution on {self.empty:,}, where a plan would be refused"
        if self.max_gap is not None:
            yield "dual bound", f"at most {self.max_gap:.1e} of u's span above the value"
        if self.unbounded:
            yield "no bound", f"upper_bound is None on {self.unbounded:,}, so plans will not be certified"
