"""``ucrlopt list``."""

from typing import Annotated

from typer import Argument

import ucrlopt as uo

from . import options
from .output import print_json, print_table, say


def list_names(
    kind: Annotated[
        str | None,
        Argument(
            metavar="[KIND]", help="Only agents, rules, reward-rules, planners, episode-rules or models."
        ),
    ] = None,
    *,
    as_json: options.Json = False,
) -> None:
    """Show the built-in agents, rules and models, with their options."""
    from ..agents.catalogue import BUILTIN_TABLES

    found = {name: uo.names(name) for name in (BUILTIN_TABLES if kind is None else [kind])}
    if as_json:
        print_json(
            {
                heading: {
                    name: {"usage": usage, "summary": summary} for name, (usage, summary) in entries.items()
                }
                for heading, entries in found.items()
            }
        )
        return
    for heading, entries in found.items():
        say(heading, style="bold")
        print_table(
            (f"  {name}", summary.replace("``", "") + (f"\n  {usage}" if usage != name else ""))
            for name, (usage, summary) in entries.items()
        )
        say()
    say("Options follow a colon, as in scal:span=2. Capitals are required; the rest are defaults.")
