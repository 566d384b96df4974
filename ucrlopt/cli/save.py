"""``ucrlopt save``: writing a model to a file, which also converts a file from one format to another."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import ucrlopt as uo

from .._util.errors import InputError
from .._util.text import counted
from . import options
from .output import print_line, stdout_to_stderr


def save(
    model: options.Model,
    path: Annotated[Path, Argument(metavar="PATH", help="The .csv, .npz or .drn file to write.")],
    *,
    start: options.Start = None,
    reward_range: options.RewardRange = None,
    table_only: Annotated[
        bool,
        Option(
            "--table-only",
            help="Write a .csv file that lists only the transitions, without any outcomes or state labels, "
            "even if it cannot record the model's start, reward range or reward distribution.",
        ),
    ] = False,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a model to a file."""
    from ..experiments.inputs import resolve_model
    from ..experiments.user_code import is_file_spec
    from ..planning.files import load_any

    if path.expanduser().exists() and not force:
        raise InputError(f"{path} already exists. Add --force to replace it")
    loaded: uo.MDP | uo.PlausibleMDP
    with stdout_to_stderr():
        if is_file_spec(model) or reward_range is not None:
            loaded = resolve_model(model, start=start, reward_range=reward_range)
        else:
            loaded = load_any(model, start)  # A file may hold intervals in place of probabilities.
    try:
        uo.save(loaded, path, table_only=table_only)
    except InputError as error:
        raise InputError(str(error).replace("table_only=True", "--table-only")) from None

    if isinstance(loaded, uo.MDP):
        transitions = loaded.transitions
    else:
        _, transitions = loaded.intervals()  # A transition counts if its upper end is positive.
    sizes = f"{counted(loaded.n_states, 'state')}, {counted(transitions.nnz, 'transition')}"
    print_line(f"Saved {model} as {path}: {sizes}.")
