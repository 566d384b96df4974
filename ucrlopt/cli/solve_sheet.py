"""The facts that ``ucrlopt solve`` finds: printed as they come, and kept for JSON."""

from collections.abc import Iterable, Sequence
from typing import Any

from .output import print_line, print_table


class Sheet:
    """Collects facts. If it ``prints``, each line appears as soon as it is known."""

    def __init__(self, *, prints: bool) -> None:
        self.facts: dict[str, Any] = {}
        self._prints = prints

    def open(self, name: str, model: Any) -> None:
        """Start with the model's size."""
        pairs = int(model.available.sum())
        self.add(model=name, states=model.n_states, actions=model.n_actions, pairs=pairs)
        self.text(f"{name}: {model.n_states:,} states, {model.n_actions:,} actions, {pairs:,} pairs", "bold")

    def add(self, **facts: Any) -> None:
        self.facts |= facts

    def line(self, label: str, text: str) -> None:
        self.text(f"{label:<20}  {text}")

    def text(self, text: str = "", style: str | None = None) -> None:
        if self._prints:
            print_line(text, style=style)

    def caveats(self, caveats: Sequence[str]) -> None:
        self.add(caveats=caveats)
        for caveat in caveats:
            self.line("caveat", caveat)

    def table(self, rows: Iterable[Sequence[object]]) -> None:
        if self._prints:
            print_table(rows)

    def by_state(self, states: Sequence[Any], actions: Sequence[Any], **figures: Any) -> None:
        """Each state's action, and a column for each array of ``figures``."""
        self.add(policy={"state": list(states), "action": actions, **figures})
        if self._prints:
            print_line()
            columns = [[f"{figure:.8g}" for figure in column] for column in figures.values()]
            print_table(zip(states, actions, *columns, strict=True), ["state", "action", *figures], left=2)
