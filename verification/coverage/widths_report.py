"""`Widths`: a table of rules against sample sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

import ucrlopt as uo
from ucrlopt._util.text import encodable

from ..core.latex import latex_decimal, latex_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Widths:
    """The outcome of `compare_widths` or `compare_reward_widths`. It prints as a table.

    Attributes:
        n: The sample sizes, two a decade.
        widths: For each rule's name, its mean width at each. NaN where the set's solver gave no answer.
        caveats: For each rule that is known not to cover at all n at once, why.
    """

    n: np.ndarray
    widths: Mapping[str, np.ndarray]
    caveats: Mapping[str, str] = field(default_factory=dict)
    _unit: str = "as a share of sp(u)"

    def plot(self, *, ax: "Axes | Sequence[Axes] | None" = None) -> "Figure":
        """Each rule's width against n, and its ratio to the first's. ``ax`` is the first panel, or both."""
        from .plot import widths_figure

        return widths_figure(
            self.n, {self._marked(name): w for name, w in self.widths.items()}, self._unit, ax
        )

    def to_latex(self) -> str:
        """The table as LaTeX that needs no package. Of the rules with no caveat, the narrowest is in bold."""
        shown = self._shown()
        cells = {name: [float(f"{width:.3g}") for width in w[shown]] for name, w in self.widths.items()}
        rivals = [row for name, row in cells.items() if name not in self.caveats]
        best = np.fmin.reduce(rivals, initial=np.inf) if len(rivals) > 1 else np.zeros(len(self.n[shown]))
        lines = []
        for name, row in cells.items():
            leads = (row == best) & (best > 0) & (best < 1) & (name not in self.caveats)
            figures = [
                rf"{{\boldmath${latex_decimal(w)}$}}" if bold else f"${latex_decimal(w)}$"
                for w, bold in zip(row, leads, strict=True)
            ]
            lines.append([uo.latex_text(self._marked(name)), *figures])
        headings = ["width at $n$", *(f"${n}$" for n in self.n[shown])]
        notes = [rf"\par\noindent{{\footnotesize {uo.latex_text(note)}}}" for note in self._footnotes()]
        return "\n".join([latex_table(lines, "l" + "r" * len(best), headings), *notes, ""])

    def _shown(self) -> slice:
        return slice((len(self.n) - 1) % 2, None, 2)

    def _marked(self, name: str) -> str:
        return f"{name} (no guarantee)" if name in self.caveats else name

    def _footnotes(self) -> list[str]:
        return [f"{name}: {caveat}" for name, caveat in self.caveats.items()]

    def __repr__(self) -> str:
        shown = self._shown()
        margin = max(map(len, [*map(self._marked, self.widths), "width at n"]))
        lines = [f"{'width at n':<{margin}}" + "".join(f" {n:>10,}" for n in self.n[shown])]
        for name, widths in self.widths.items():
            lines.append(f"{self._marked(name):<{margin}}" + "".join(f" {w:>10.4g}" for w in widths[shown]))
        return encodable("\n".join([*lines, *self._footnotes()]))
