"""A study's summary as LaTeX tables, for the booktabs package."""

from collections.abc import Sequence

from .._util.text import latex_text
from . import tables
from .tables import Summary


def rows(summary: Sequence[Summary], caveats: Sequence[str], math: bool) -> str:
    """A row for each model and agent."""
    table = [("model", *tables.HEADINGS), *((row.model, *tables.cells(row)) for row in summary)]
    lines = [[latex_text(cell, math=math) for cell in line] for line in table]
    notes = [latex_text(note, math=math) for note in (*tables.notes(summary), *caveats)]
    return _tabular("llrrrrr", lines, notes)


def grid(summary: Sequence[Summary], caveats: Sequence[str], gap: bool, math: bool) -> str:
    """Agents by models, with a numbered note for each caveat and each lack of runs.

    The least mean of each column is bold. A mean that lacks runs may be biased, so it does not compete.
    """
    models = list(dict.fromkeys(row.model for row in summary))
    agents = list(dict.fromkeys(row.agent for row in summary))
    remarks = list(dict.fromkeys(row.remarks for row in summary if row.remarks))

    def figures(row: Summary) -> tuple[float | None, float | None]:
        return (row.gap_regret, row.gap_regret_margin) if gap else (row.regret, row.regret_margin)

    cells = {}
    for row in summary:
        text = latex_text(tables.estimate(*figures(row)).replace("-", "−")) if row.runs else "--"
        rivals = [figures(other)[0] for other in summary if other.model == row.model and not other.shortfall]
        if not row.shortfall and figures(row)[0] == min(mean for mean in rivals if mean is not None):
            text = rf"\textbf{{\boldmath {text}}}"
        cells[row.agent, row.model] = text + (_mark(remarks.index(row.remarks)) if row.remarks else "")
    lines = [["gap regret" if gap else "regret", *(latex_text(model, math=math) for model in models)]]
    for agent in agents:
        lines.append([latex_text(agent, math=math), *(cells.get((agent, model), "--") for model in models)])
    notes = [f"{_mark(place)} {latex_text(remark)}" for place, remark in enumerate(remarks)]
    notes += map(latex_text, caveats)
    return _tabular("l" + "r" * len(models), lines, notes)


def _mark(place: int) -> str:
    return rf"\textsuperscript{{({place + 1})}}"


def _tabular(columns: str, lines: Sequence[Sequence[str]], notes: Sequence[str]) -> str:
    head, *body = [" & ".join(line) + r" \\" for line in lines]
    # A note wraps, and takes no width, so that a long one does not stretch the last column.
    boxes = [rf"\rlap{{\parbox[t]{{0.8\linewidth}}{{\footnotesize {note}\strut}}}}" for note in notes]
    footer = [rf"\multicolumn{{{len(columns)}}}{{l}}{{{box}}} \\" for box in boxes]
    table = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        head,
        r"\midrule",
        *body,
        r"\bottomrule",
        *footer,
    ]
    return "\n".join([f"% {tables.LEGEND}", *table, r"\end{tabular}", ""])
