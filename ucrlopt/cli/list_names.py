"""``ucrlopt list``: the names of the built-in agents, rules and models, with their options."""

from typing import Annotated

from typer import Argument

import ucrlopt as uo

from . import options
from .output import print_json, print_line, print_table

_SYMBOLS = (
    "In the formulas, S and A are the numbers of states and actions, t is the time step, and δ is the "
    "failure probability. A state-action pair has n visits, the empirical probabilities p, and the reward "
    "variance v."
)


def list_names(
    kind: Annotated[
        str | None,
        Argument(
            metavar="KIND",
            help="List only one kind: agents, rules, reward-rules, planners, episode-rules or models.",
        ),
    ] = None,
    *,
    as_json: options.Json = False,
) -> None:
    """List the built-in agents, rules and models, with their options."""
    from ..agents.catalogue import BUILTIN_TABLES

    kinds = list(BUILTIN_TABLES) if kind is None else [kind]
    entries_by_kind = {heading: uo.names(heading) for heading in kinds}
    if as_json:
        content = {}
        for heading, entries in entries_by_kind.items():
            content[heading] = {
                name: {"usage": usage, "summary": summary} for name, (usage, summary) in entries.items()
            }
        print_json(content)
        return
    for heading, entries in entries_by_kind.items():
        print_line(heading, style="bold")
        print_table(_table_row(name, usage, summary) for name, (usage, summary) in entries.items())
        print_line()
    if {"rules", "reward-rules", "episode-rules"}.intersection(kinds):
        print_line(_SYMBOLS)
    print_line("Write options after a colon, as in scal:span=2.")
    print_line("You must supply the values that are shown in capitals. The other values are the defaults.")


def _table_row(name: str, usage: str, summary: str) -> tuple[str, str]:
    description = summary.replace("``", "")
    has_options = usage != name
    return f"  {name}", f"{description}\n  {usage}" if has_options else description
