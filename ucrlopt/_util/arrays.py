"""The array types that annotations use."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

Label: TypeAlias = int | str
"""What a user calls a state or an action."""

Policy: TypeAlias = Ints | Floats
"""A stationary policy: (S,) indices of actions, or (S, A) probabilities."""
