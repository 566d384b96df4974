"""`Context`: the keywords that a rule may declare."""

from dataclasses import dataclass, fields
from typing import Any


@dataclass(slots=True)
class Context:
    """What a rule is told beside its sample. A rule for one pair gets that pair's own numbers."""

    t: float  # The step at which the episode starts, or a log's length.
    n_states: int
    n_actions: int
    n_pairs: int  # The available ones.
    n_reached: int  # The states that have been visited, and the current one.
    pair: Any = None  # The states and the actions of the pairs in hand, as two arrays.
    n_successors: Any = None  # How many successors each of them may have: S, or its support's size.


OFFERED = tuple(field.name for field in fields(Context))
