"""From what a user types to a model."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Union

from numpy.typing import ArrayLike

from .._util.errors import InputError
from .._util.names import build_from_spec
from .._util.progress import Progress
from ..mdp import checks
from ..mdp.builtin import BUILTIN_MODELS
from ..mdp.model import MDP, with_fields
from .drn import SUFFIX, read_drn
from .files import blaming, read_archive
from .gym import from_environment, gym, is_environment
from .listing import Listing
from .model_table import read_table

if TYPE_CHECKING:
    import gymnasium

ModelLike: TypeAlias = Union[str, os.PathLike[str], MDP, "gymnasium.Env[Any, Any]"]

NAMED_MODELS: dict[str, Callable[..., MDP]] = BUILTIN_MODELS | {"gym": gym}

_INSTEAD = {
    "TransitionLog": ". A log only bounds a gain: use gain_interval(log, policy=...)",
    "PlausibleMDP": ". For a set of models, use evi",
}


def load(
    model: ModelLike,
    *,
    start: ArrayLike | None = None,
    reward_range: tuple[float, float] | None = None,
    reward_distribution: str | None = None,
) -> MDP:
    """A built-in model (``"riverswim:6"``), a Gymnasium one (``"gym:Taxi-v4"``), or a file.

    An `MDP` comes back as it is. Each option that is given replaces the model's own setting, in a copy.

    Args:
        model: A name with its options; the path of a table, an ``.npz`` archive or Storm's ``.drn``; a
            Gymnasium environment that has a table; or a model.
        start: A state's label, as the file has it, or a distribution over states.
        reward_range: As for `MDP`.
        reward_distribution: As for `MDP`.
    """
    mdp = model if isinstance(model, MDP) else _find(model)
    changes: dict[str, Any] = {}
    if start is not None:
        state = checks.indexed_start(start, mdp.states)
        changes["start"] = checks.start_distribution(state, mdp.states)
    if reward_range is not None:
        changes["reward_range"] = checks.range_of(mdp.transition_rewards, reward_range)
    if reward_distribution is not None:
        changes["reward_distribution"] = checks.distribution_name(reward_distribution)
    return with_fields(mdp, **changes) if changes else mdp


def _find(model: Any) -> MDP:
    if is_environment(model):
        return from_environment(model)
    if not isinstance(model, str | os.PathLike):
        kind = type(model).__name__
        raise InputError(f"a model is a name, a path or an MDP, not {kind}{_INSTEAD.get(kind, '')}")
    if _is_name(model):
        return with_fields(build_from_spec(str(model), NAMED_MODELS, "model"), name=model)
    if file := text_file(model):
        with blaming(file.path):
            return read_listing(file, intervals=False).as_mdp()
    with blaming(path := Path(model).expanduser()):
        return read_archive(path)


def _is_name(model: str | os.PathLike[str]) -> bool:
    if not isinstance(model, str):
        return False
    name = model.partition(":")[0].strip()
    looks_like_path = set(name) & set("./\\") or Path(model).drive or os.path.isfile(model)  # noqa: PTH113
    return name in NAMED_MODELS or not looks_like_path


class TextFile(NamedTuple):
    """A table or a DRN file, and what follows the colon in ``FILE.drn:NAME``."""

    path: Path
    options: str | None = None


def text_file(model: Any) -> TextFile | None:
    """The table or DRN file that ``model`` stands for, if it does."""
    if not isinstance(model, str | os.PathLike) or _is_name(model):
        return None
    path = Path(model).expanduser()
    chosen = re.fullmatch(f"(.*{SUFFIX}):(.+)", os.fspath(model), re.IGNORECASE)
    if chosen and not os.path.isfile(path):  # noqa: PTH113
        return TextFile(Path(chosen[1]).expanduser(), chosen[2])
    return None if path.suffix.lower() == ".npz" else TextFile(path)


def read_listing(file: TextFile, *, intervals: bool) -> Listing:
    """What a file lists. If a table has both probabilities and their bounds, ``intervals`` chooses."""
    with Progress(f"Reading {file.path.name}"):
        if re.search(f"{SUFFIX}$", file.path.name, re.IGNORECASE):
            return read_drn(file.path, file.options)
        return read_table(file.path, intervals=intervals)
