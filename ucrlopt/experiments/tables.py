"""The summary statistics of a study, and their tables as text, CSV and LaTeX.

A mean is given with its *margin*, the half-width of Student's 95% confidence interval. The names of models
and agents come from the user, so each format escapes them: no name becomes a formula or a LaTeX command.
"""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from .._util.arrays import Floats
from .._util.display import Table, format_upper
from .._util.text import counted, latex_text
from ..simulation.run import Run

Columns: TypeAlias = dict[str, list[Any]]
"""A table as a list of values under each heading, which is a form that ``pandas.DataFrame`` takes."""

HEADINGS = ("agent", "runs", "regret", "gap regret", "covered", "duality gap")
"""The headings of one model's table. A table of several models puts "model" in front of them."""
TABLE_CAPTION = (
    "Regrets are means ± the half-width of a 95% confidence interval.\n"
    '"Covered" counts the runs in which the confidence sets always contained the true model.\n'
    "The duality gap is the largest of any plan."
)
_LATEX_COMMENT = "% Means ± the half-width of a 95% interval."
"""The command line recognises an earlier LaTeX table by this first line, so it must not change."""


class SummaryRow(NamedTuple):
    """The statistics of one agent on one model. `Study.summary` describes the fields."""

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
        """The number of runs that were asked for."""
        return self.runs + self.failed + self.missing

    @property
    def is_complete(self) -> bool:
        """Whether every run that was asked for has finished."""
        return self.runs == self.requested

    @property
    def incomplete_note(self) -> str:
        """Text such as "6 of 10 runs finished, 4 failed", or "" if the row is complete."""
        if self.is_complete:
            return ""
        parts = [f"{self.runs:,} of {counted(self.requested, 'run')} finished"]
        if self.failed:
            parts.append(f"{self.failed:,} failed")
        if self.missing:
            parts.append(f"{self.missing:,} missing")
        return ", ".join(parts)

    @property
    def footnote(self) -> str:
        """What a table says under this row: its `incomplete_note` and its caveats, or ""."""
        return "; ".join(filter(None, [self.incomplete_note, self.caveats]))


def summarize(
    model: str, agent: str, runs: Sequence[Run], *, failed: int, missing: int, release: str
) -> SummaryRow:
    """Return the statistics of one agent's finished ``runs`` on one model."""
    regret, regret_margin = _mean_and_margin([run.regret for run in runs])
    gap_regret, gap_regret_margin = _mean_and_margin([run.gap_regret for run in runs])
    episodes = _array_if_all_known([run.episodes for run in runs])
    covered = _array_if_all_known([run.covered for run in runs])
    duality_gaps = _array_if_all_known([run.max_duality_gap for run in runs])
    caveats = dict.fromkeys(caveat for run in runs for caveat in run.caveats)
    return SummaryRow(
        model=model,
        agent=agent,
        runs=len(runs),
        regret=regret,
        regret_margin=regret_margin,
        gap_regret=gap_regret,
        gap_regret_margin=gap_regret_margin,
        episodes=None if episodes is None else float(episodes.mean()),
        covered=None if covered is None else int(covered.sum()),
        max_duality_gap=None if duality_gaps is None else float(duality_gaps.max()),
        caveats="; ".join(caveats),
        failed=failed,
        missing=missing,
        release=release,
    )


def _array_if_all_known(values: Sequence[float | None]) -> Floats | None:
    return None if not values or None in values else np.array(values, float)


def _mean_and_margin(values: Sequence[float]) -> tuple[float | None, float | None]:
    samples = _array_if_all_known(values)
    if samples is None:
        return None, None
    margin = margin_of_mean(samples)
    return float(samples.mean()), None if margin is None else float(margin)


def margin_of_mean(samples: Floats) -> Floats | None:
    """Return the margin of the mean along the first axis, or None if there is only one sample."""
    n = len(samples)
    if n < 2:
        return None
    quantile = special.stdtrit(n - 1, 0.975)  # Of Student's t distribution, for a two-sided 95% interval.
    return quantile * samples.std(axis=0, ddof=1) / math.sqrt(n)


def to_columns(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> Columns:
    """Return rows as columns. Every heading is present, even if there is no row."""
    return {heading: [row[index] for row in rows] for index, heading in enumerate(headings)}


# Text and CSV


def format_cells(row: SummaryRow) -> tuple[str, ...]:
    """Return the text that goes under each of `HEADINGS`."""
    if row.max_duality_gap is not None:
        duality_gap = format_upper(row.max_duality_gap, 2)
    else:
        duality_gap = "uncertified" if row.runs else "-"
    return (
        row.agent,
        f"{row.runs:,}" if row.is_complete else f"{row.runs:,} of {row.requested:,}",
        _format_mean(row.regret, row.regret_margin),
        _format_mean(row.gap_regret, row.gap_regret_margin),
        "-" if row.covered is None else f"{row.covered}/{row.runs}",
        duality_gap,
    )


def _format_mean(mean: float | None, margin: float | None) -> str:
    """Return "mean ± margin", with two significant digits of the margin, but at most seven of the mean.

    With no margin, or a margin of 0, the mean has four significant digits. Digits before the decimal point
    are never dropped.
    """
    if mean is None:
        return "-"
    # The last digit that is printed is the leading digit of ``resolution``.
    resolution = max(margin / 10, abs(mean) / 1e6) if margin else abs(mean) / 1000
    decimals = max(0, -math.floor(math.log10(resolution))) if resolution else 0
    if margin is None:
        return f"{mean:,.{decimals}f}"
    return f"{mean:,.{decimals}f} ± {margin:,.{decimals}f}"


def _lines_of_cells(rows: Iterable[SummaryRow]) -> list[tuple[str, ...]]:
    """Return the headings and then each row's cells, all with the model in front."""
    return [("model", *HEADINGS), *((row.model, *format_cells(row)) for row in rows)]


def footnotes(rows: Iterable[SummaryRow]) -> list[str]:
    """Return a line for each row that is incomplete or has caveats."""
    return [f"{row.agent} on {row.model}: {row.footnote}" for row in rows if row.footnote]


def summary_table(rows: Sequence[SummaryRow]) -> Table:
    """Return the table that a study shows in a terminal or a notebook."""
    headings, *lines = _lines_of_cells(rows)
    return Table(headings, lines, n_left_aligned=2)


def format_csv(columns: Columns) -> str:
    """Return the columns as CSV text, at full precision."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    for row in zip(*columns.values(), strict=True):
        writer.writerow(map(_escape_formula, row))
    return text.getvalue()


def _escape_formula(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


# LaTeX, for the booktabs package


def format_latex_rows(rows: Sequence[SummaryRow], caveats: Sequence[str], *, parse_math: bool) -> str:
    """Return a ``tabular`` with a line for each model and agent.

    The study's ``caveats`` go under the table. With ``parse_math``, the parts of names that are between
    dollar signs are typeset as mathematics.
    """
    lines = [[latex_text(cell, math=parse_math) for cell in line] for line in _lines_of_cells(rows)]
    notes = [latex_text(note, math=parse_math) for note in (*footnotes(rows), *caveats)]
    return _tabular("llrrrrr", lines, notes)


def format_latex_grid(
    rows: Sequence[SummaryRow], caveats: Sequence[str], *, gap: bool, parse_math: bool
) -> str:
    """Return a ``tabular`` of mean regrets, with a line for each agent and a column for each model.

    The least mean of each column is bold. The mean of an incomplete row may be biased, so it is never bold.
    With ``gap`` the means are of gap regret. The other arguments are those of `format_latex_rows`.
    """
    models = list(dict.fromkeys(row.model for row in rows))
    agents = list(dict.fromkeys(row.agent for row in rows))
    distinct_notes = dict.fromkeys(row.footnote for row in rows if row.footnote)
    marks = {note: rf"\textsuperscript{{({number})}}" for number, note in enumerate(distinct_notes, start=1)}

    def mean_and_margin(row: SummaryRow) -> tuple[float | None, float | None]:
        return (row.gap_regret, row.gap_regret_margin) if gap else (row.regret, row.regret_margin)

    least_means = dict.fromkeys(models, math.inf)
    for row in rows:
        mean, _ = mean_and_margin(row)
        if row.is_complete and mean is not None:
            least_means[row.model] = min(least_means[row.model], mean)

    cells = {}
    for row in rows:
        mean, margin = mean_and_margin(row)
        # Use a true minus sign, since LaTeX prints "-" in text as a hyphen.
        cell = latex_text(_format_mean(mean, margin).replace("-", "−")) if row.runs else "--"
        if row.is_complete and mean == least_means[row.model]:
            cell = rf"\textbf{{\boldmath {cell}}}"
        cells[row.agent, row.model] = cell + marks.get(row.footnote, "")

    lines = [["gap regret" if gap else "regret", *(latex_text(model, math=parse_math) for model in models)]]
    for agent in agents:
        means = [cells.get((agent, model), "--") for model in models]
        lines.append([latex_text(agent, math=parse_math), *means])
    notes = [f"{mark} {latex_text(note)}" for note, mark in marks.items()]
    notes += map(latex_text, caveats)
    return _tabular("l" + "r" * len(models), lines, notes)


def _tabular(alignment: str, lines: Sequence[Sequence[str]], notes: Sequence[str]) -> str:
    """Return a ``tabular`` whose first line is its heading. The cells and the notes are already LaTeX."""
    heading, *body = [" & ".join(line) + r" \\" for line in lines]
    source = [_LATEX_COMMENT, rf"\begin{{tabular}}{{{alignment}}}"]
    source += [r"\toprule", heading, r"\midrule", *body, r"\bottomrule"]
    for note in notes:
        # The box wraps its text and takes no width, so that a long note does not stretch the last column.
        box = rf"\rlap{{\parbox[t]{{0.8\linewidth}}{{\footnotesize {note}\strut}}}}"
        source.append(rf"\multicolumn{{{len(alignment)}}}{{l}}{{{box}}} \\")
    source.append(r"\end{tabular}")
    return "\n".join(source) + "\n"
