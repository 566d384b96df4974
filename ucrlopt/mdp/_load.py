"""From what a user types to a model."""

import os
from typing import Any

from .._names import build
from ._builtin import MODELS
from ._model import MDP


def load(model: "str | os.PathLike[str] | MDP", *, start: Any = None) -> MDP:
    """A built-in model such as ``riverswim:6``."""
    if isinstance(model, MDP):
        return model
    return build(str(model), MODELS, "model")._with(name=str(model))
