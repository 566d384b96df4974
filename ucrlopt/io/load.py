"""`load`, which turns a spec, a path or a Gymnasium environment into an `MDP`.

Every public function that takes a model calls `load` on it. This module only decides what the argument stands
for, and leaves the reading to the module of that format. To add a text format, return a `TransitionListing`
for it from `read_listing`.
"""

import os
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeGuard, Union

from numpy.typing import ArrayLike

from .._util.errors import InputError
from .._util.names import build_from_spec
from .._util.progress import Progress
from ..mdp.builtin import BUILTIN_MODELS
from ..mdp.checks import resolve_start_label
from ..mdp.model import MDP, ModelSettings, with_settings
from ..mdp.outcomes import Outcomes
from .drn import DRN_SUFFIX, read_drn
from .files import name_file_in_errors
from .listing import TransitionListing
from .npz import read_archive
from .tables import read_table

if TYPE_CHECKING:
    import gymnasium

GymnasiumEnvironment: TypeAlias = "gymnasium.Env[Any, Any]"
ModelLike: TypeAlias = Union[str, os.PathLike[str], MDP, GymnasiumEnvironment]  # noqa: UP007
"""Whatever `load` takes."""

_ADVICE_BY_TYPE = {
    "TransitionLog": ". To bound a gain from a log, use gain_interval(log, policy=...)",
    "PlausibleMDP": ". For a set of models, use evi",
}
"""What to tell a user who passes an object that is easily mistaken for a model."""


def load(
    model: ModelLike,
    *,
    start: ArrayLike | None = None,
    reward_range: tuple[float, float] | None = None,
    reward_distribution: str | None = None,
) -> MDP:
    """Return a built-in model, the model in a file, or the model of a Gymnasium environment.

    Each option that is given replaces the model's own setting, in a copy.

    Args:
        model: One of the following.

            - The name of a built-in model, with any options after a colon: ``"riverswim:6,right=0.3"``.
            - A Gymnasium environment that has a transition table, as an object or as ``"gym:Taxi-v4"``.
            - The path of an ``.npz`` archive, of one of Storm's ``.drn`` files, or of a table with the
              columns state, action, next_state, probability and reward or cost. The further columns
              outcome and group give the model its `Outcomes`, and state_labels gives it its ``labels``.
              ``"FILE.drn:NAME"`` chooses among the rewards of a DRN file.
            - An `MDP`. If no option is given, the same object is returned.

        start: The label of the first state, or (S,) probabilities. A number is a label here, whereas `MDP`
            reads it as an index.
        reward_range: The interval (low, high) that contains all rewards, and that agents know in advance.
        reward_distribution: ``"fixed"`` or ``"bernoulli"``, as for `MDP`.

    Returns:
        The model. If it was given by name, its ``name`` is that text.

    Raises:
        InputError: If the name is unknown, or if a file is malformed or ambiguous. The message gives the
            cause and, for a text file, the line.

    Warns:
        UserWarning: If a table has the column outcome, but its rows do not describe outcomes. The message
            gives the cause and the line, and the model has the table's transitions without outcomes.
            Also if a table has both a reward and a cost column, since the costs are then ignored, or if
            two of its state labels are spelt almost alike.

    Examples:
        >>> import ucrlopt as uo
        >>> river = uo.load("riverswim:4")
        >>> river
        <MDP 'riverswim:4': 4 states, 2 actions, 8 pairs>
        >>> uo.load(river, start=2).start.tolist()
        [0.0, 0.0, 1.0, 0.0]

        A table has one transition in each row.

        >>> import pathlib, tempfile
        >>> rows = ["state,action,next_state,probability,reward", "on,flip,off,1,1", "off,flip,on,1,0"]
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "switch.csv")
        ...     _ = path.write_text("\\n".join(rows))
        ...     switch = uo.load(path)
        >>> switch.states, switch.actions
        (('on', 'off'), ('flip',))
    """
    mdp = model if isinstance(model, MDP) else _read_model(model)
    settings: ModelSettings = {}
    if start is not None:
        settings["start"] = resolve_start_label(start, mdp.states)
    if reward_range is not None:
        settings["reward_range"] = reward_range
    if reward_distribution is not None:
        settings["reward_distribution"] = reward_distribution
    return with_settings(mdp, **settings) if settings else mdp


def _read_model(model: object) -> MDP:
    if _is_environment(model):
        from .gymnasium import read_environment

        return read_environment(model)
    if not isinstance(model, str | os.PathLike):
        kind = type(model).__name__
        raise InputError(
            f"a model must be a name, a path or an MDP, not {kind}{_ADVICE_BY_TYPE.get(kind, '')}"
        )
    if isinstance(model, str) and _is_spec(model):
        return with_settings(build_from_spec(model, NAMED_MODELS, "model"), name=model)

    text_file = as_text_file(model)
    if text_file is not None:
        with name_file_in_errors(text_file.path):
            return read_listing(text_file, intervals=False).as_mdp()
    path = Path(model).expanduser()
    with name_file_in_errors(path):
        return read_archive(path)


def _is_environment(model: object) -> TypeGuard[GymnasiumEnvironment]:
    # Gymnasium is optional and slow to import. If nobody has imported it, no environment exists.
    module = sys.modules.get("gymnasium")
    return module is not None and isinstance(model, module.Env)


# Specs. As for a built-in model, the docstring of `_gym` is what ``ucrlopt list`` shows.


def _gym(id: str, **options: object) -> MDP:
    """A Gymnasium environment with a transition table, restarted on termination. Options go to Gymnasium."""
    from .gymnasium import read_registered_environment

    return read_registered_environment(str(id), options)


NAMED_MODELS: dict[str, Callable[..., MDP]] = BUILTIN_MODELS | {"gym": _gym}
"""The models that a spec can name."""


def _is_spec(text: str) -> bool:
    """Return whether some text is a spec and not a path.

    An unknown name counts as a spec unless it looks like a path, so that its error suggests a known name.
    """
    name = text.partition(":")[0].strip()
    if name in NAMED_MODELS:
        return True
    has_path_syntax = any(character in name for character in "./\\") or Path(text).drive
    return not (has_path_syntax or _is_file(text))


def _is_file(path: str | Path) -> bool:
    # `Path.is_file` would raise an error for text that cannot be a file's name, such as a very long spec.
    return os.path.isfile(path)  # noqa: PTH113


# Text files.


class TextFile(NamedTuple):
    """A table or a DRN file, with whatever follows the colon in ``FILE.drn:OPTIONS``."""

    path: Path
    options: str | None = None


def as_text_file(model: object) -> TextFile | None:
    """Return the table or DRN file that an argument of `load` stands for, or None if it is anything else."""
    if not isinstance(model, str | os.PathLike) or (isinstance(model, str) and _is_spec(model)):
        return None
    path = Path(model).expanduser()
    with_options = re.fullmatch(f"(?P<path>.*{DRN_SUFFIX}):(?P<options>.+)", os.fspath(model), re.IGNORECASE)
    if with_options and not _is_file(path):
        return TextFile(path=Path(with_options["path"]).expanduser(), options=with_options["options"])
    return None if path.suffix.lower() == ".npz" else TextFile(path)


def load_outcomes(source: Outcomes | ModelLike) -> Outcomes:
    """Return the outcomes that were given, or those of a model or of anything else that `load` takes."""
    if isinstance(source, Outcomes):
        return source
    advice = (
        "A model has outcomes if it comes from MDP.from_outcomes, or from a table with the column outcome"
    )
    if source is None:  # This is the `outcomes` of a model that has none.
        raise InputError(f"outcomes is None. {advice}")
    mdp = load(source)
    if mdp.outcomes is None:
        raise InputError(f"the model {mdp.name} has no outcomes. {advice}")
    return mdp.outcomes


def read_listing(file: TextFile, *, intervals: bool, needs_rewards: bool = True) -> TransitionListing:
    """Return the transitions that a text file lists.

    If a table has both probabilities and bounds on them, ``intervals`` says to read the bounds. Without
    ``needs_rewards``, a DRN file with several reward models is accepted even if none is chosen.
    """
    with Progress(f"Reading {file.path.name}"):
        if re.search(f"{DRN_SUFFIX}$", file.path.name, re.IGNORECASE):
            return read_drn(file.path, file.options, needs_rewards=needs_rewards)
        listing = read_table(file.path, intervals=intervals)
    if listing.why_no_outcomes is not None:
        warnings.warn(
            f"{file.path}: {listing.why_no_outcomes}. The model is therefore read without outcomes. If the "
            "column outcome holds only remarks, rename it",
            stacklevel=4,  # The caller of `load`.
        )
    for message in listing.warnings:
        warnings.warn(f"{file.path}: {message}", stacklevel=4)
    return listing
