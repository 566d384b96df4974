"""The output of ``ucrlopt solve``, which is printed as text or collected for JSON."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import ucrlopt as uo

from .._util.display import format_lower, format_upper
from .._util.text import counted
from .output import print_line, print_table

if TYPE_CHECKING:
    from .._util.arrays import Floats, Policy

AnyModel: TypeAlias = "uo.MDP | uo.PlausibleMDP"

_STATE_DIGITS = 8


class SolveReport:
    """The output of the command, as text or as JSON.

    The ``print_`` methods print at once, so that the gain is seen before the diameter is computed. They do
    nothing unless the report ``prints_text``. `record` adds to ``json``. The ``add_`` methods do both.
    """

    def __init__(self, *, prints_text: bool) -> None:
        self.json: dict[str, object] = {}
        self._prints_text = prints_text

    def record(self, **items: object) -> None:
        self.json |= items

    def print_text(self, text: str = "", style: str | None = None) -> None:
        if self._prints_text:
            print_line(text, style=style)

    def print_field(self, label: str, text: str) -> None:
        self.print_text(f"{label:<20}  {text}")

    def print_table(self, rows: Iterable[Sequence[object]]) -> None:
        if self._prints_text:
            print_table(rows)

    def add_heading(self, name: str, model: AnyModel) -> None:
        pairs = int(model.available.sum())
        self.record(model=name, states=model.n_states, actions=model.n_actions, pairs=pairs)
        sizes = counted(model.n_states, "state"), counted(model.n_actions, "action")
        self.print_text(f"{name}: {', '.join(sizes)}, {counted(pairs, 'state-action pair')}", "bold")

    def add_note(self, note: str) -> None:
        """Record and print why something was left out."""
        self.record(note=note)
        self.print_text(note)

    def add_caveats(self, caveats: Sequence[str]) -> None:
        self.record(caveats=caveats)
        for caveat in caveats:
            self.print_field("caveat", caveat)

    def save_policy(self, model: AnyModel, policy: "Policy", path: Path) -> None:
        """Write (S,) indices of actions as a table, and record and print its path."""
        from ..io.tables import write_policy

        write_policy(dict(zip(model.states, [model.actions[a] for a in policy.tolist()], strict=True)), path)
        self.record(saved_policy=str(path))
        self.print_field("saved policy", str(path))

    def add_state_table(self, model: AnyModel, policy: "Policy", **quantities: "Floats") -> dict[str, object]:
        """Record and print each state's action and (S,) ``quantities``, and return the recorded columns."""
        actions = action_labels(policy, model)
        columns: dict[str, object] = {"state": list(model.states), "action": actions, **quantities}
        self.record(policy=columns)
        if self._prints_text:
            print_line()
            formatted = [_format_column(heading, column) for heading, column in quantities.items()]
            print_table(zip(model.states, actions, *formatted, strict=True), list(columns), n_left_aligned=2)
        return columns


def _format_column(heading: str, column: "Floats") -> list[str]:
    """Return a column of numbers as text. The bounds under "low" and "high" are rounded outwards."""
    format_bound = {"low": format_lower, "high": format_upper}.get(heading)
    if format_bound is None:
        return [f"{number:.{_STATE_DIGITS}g}" for number in column]
    return [format_bound(bound, _STATE_DIGITS) for bound in column]


def action_labels(policy: "Policy", model: AnyModel) -> list[object]:
    """Return the label of each state's action, or its list of probabilities if the policy is randomised."""
    if policy.ndim == 2:
        return list(policy.tolist())
    return [model.actions[action] for action in policy.tolist()]
