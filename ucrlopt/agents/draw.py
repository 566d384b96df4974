"""Drawing from a random policy."""

from .._util.arrays import Floats
from .._util.jit import inline


@inline
def draw_action(cumulative: Floats, state: int, coin: float) -> int:
    """The action that a uniform number picks."""
    action = 0
    while cumulative[state, action] <= coin:
        action += 1
    return action
