"""``ucrlopt save``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import ucrlopt as uo

from .._util.errors import InputError
from . import options
from .output import say


def save(
    model: options.Model,
    path: Annotated[Path, Argument(metavar="PATH", help="A .csv, .npz or .drn file.")],
    *,
    start: options.Start = None,
    reward_range: options.RewardRange = None,
    table_only: Annotated[
        bool, Option("--table-only", help="Write a .csv even if it loses the start or the rewards' settings.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a model to a file."""
    from ..experiments.members import find_model
    from ..experiments.user_code import is_user_code
    from ..planning.files import load_any

    if path.expanduser().exists() and not force:
        raise InputError(f"{path} exists: add --force to replace it")
    if is_user_code(model) or reward_range is not None:
        found: Any = find_model(model, start=start, reward_range=reward_range)
    else:
        found = load_any(model, start)
    try:
        uo.save(found, path, table_only=table_only)
    except InputError as error:
        raise InputError(str(error).replace("table_only=True", "--table-only")) from None
    rows = found.transitions if isinstance(found, uo.MDP) else found.intervals()[1]
    say(f"Saved {model} as {path}: {found.n_states:,} states, {rows.nnz:,} transitions.")
