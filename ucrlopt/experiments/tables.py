"""A study's summary, and its forms as text and CSV. Users' names stay text in each."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._util.arrays import Floats
from ..simulation.run import Run

Columns = Mapping[str, Sequence[Any]]
HEADINGS = ("agent", "runs", "regret", "gap regret", "covered", "duality gap")
LEGEND = "Means ± the half-width of a 95% interval. The duality gap is the worst of any plan."


class Summary(NamedTuple):
    model: str
    agent: str
    runs: int
    regret: float | None
    regret_margin: float | None
    gap_regret: float | None
    gap_regret_margin: float | None
    episodes: float | None
    covered: int | None
    max_duality_gap: float | None
    caveats: str
    failed: int
    missing: int
    release: str

    @property
    def requested(self) -> int:
        return self.runs + self.failed + self.missing

    @property
    def shortfall(self) -> str:
        """What is lacking, in words. Empty if every run has finished."""
        parts = [f"{self.failed:,} failed"] if self.failed else []
        parts += [f"{self.missing:,} missing"] if self.missing else []
        return f"{self.runs:,} of {self.requested:,} runs finished, {', '.join(parts)}" if parts else ""

    @property
    def remarks(self) -> str:
        return "; ".join(filter(None, [self.shortfall, self.caveats]))


def margin(samples: Floats) -> Floats | None:
    """The half-width of Student's 95% interval for the mean along the first axis. None for one sample."""
    n = len(samples)
    return special.stdtrit(n - 1, 0.975) * samples.std(axis=0, ddof=1) / math.sqrt(n) if n > 1 else None


def summarise(
    model: str, agent: str, runs: Sequence[Run], failed: int, missing: int, release: str
) -> Summary:
    def over_runs(name: str, combine: Any) -> Any:
        values = [getattr(run, name) for run in runs]
        result = None if None in values or not values else combine(np.array(values))
        return None if result is None else result.item()

    return Summary(
        model,
        agent,
        len(runs),
        over_runs("regret", np.mean),
        over_runs("regret", margin),
        over_runs("gap_regret", np.mean),
        over_runs("gap_regret", margin),
        over_runs("episodes", np.mean),
        over_runs("covered", np.sum),
        over_runs("max_duality_gap", np.max),
        "; ".join(dict.fromkeys(caveat for run in runs for caveat in run.caveats)),
        failed,
        missing,
        release,
    )


def rows(summary: Columns) -> list[Summary]:
    return [Summary(*row) for row in zip(*summary.values(), strict=True)]


def estimate(mean: float | None, half_width: float | None) -> str:
    """To two digits of the margin, or else four of the mean, and never coarser than whole numbers."""
    if mean is None:
        return "-"
    resolution = max((half_width or 0) / 10, abs(mean) / 1e6) if half_width else abs(mean) / 1000
    places = max(0, -math.floor(math.log10(resolution or 1)))
    return f"{mean:,.{places}f}" + ("" if half_width is None else f" ± {half_width:,.{places}f}")


def cells(row: Summary) -> tuple[str, ...]:
    """What goes under `HEADINGS`."""
    uncertified = "uncertified" if row.runs else "-"
    return (
        row.agent,
        f"{row.runs:,} of {row.requested:,}" if row.shortfall else f"{row.runs:,}",
        estimate(row.regret, row.regret_margin),
        estimate(row.gap_regret, row.gap_regret_margin),
        "-" if row.covered is None else f"{row.covered}/{row.runs}",
        uncertified if row.max_duality_gap is None else f"{row.max_duality_gap:.1e}",
    )


def notes(summary: Sequence[Summary]) -> list[str]:
    return [f"{row.agent} on {row.model}: {row.remarks}" for row in summary if row.remarks]


def as_text(summary: Columns) -> str:
    grid = [("model", *HEADINGS), *((row.model, *cells(row)) for row in rows(summary))]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = [
        "  ".join(f"{cell:{'<' if place < 2 else '>'}{widths[place]}}" for place, cell in enumerate(line))
        for line in grid
    ]
    return "\n".join(lines + notes(rows(summary)))


def as_csv(columns: Columns) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell

    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(inert, row) for row in zip(*columns.values(), strict=True))
    return text.getvalue()
