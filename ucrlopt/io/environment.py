"""A model as a Gymnasium environment."""

from typing import TYPE_CHECKING

from .gym import import_gymnasium
from .load import ModelLike, load

if TYPE_CHECKING:
    import gymnasium


def to_gymnasium(mdp: ModelLike) -> "gymnasium.Env[int, int]":
    """A Gymnasium environment that plays the model for ever. States and actions are indices.

    ``info["action_mask"]`` marks the available actions, in the form that ``action_space.sample`` takes. An
    unavailable one stays put and pays the low end of the reward range, which never raises the optimal gain.
    """
    import_gymnasium()
    from .environment_class import Environment

    return Environment(load(mdp))
