"""Everything that has a name."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from .._util.names import look_up, spec_usage
from ..confidence.table import REWARD_RULES, RULES
from ..io.load import NAMED_MODELS
from .episodes import EPISODE_RULES
from .planners import PLANNERS
from .table import AGENTS

TABLES: dict[str, Mapping[str, Callable[..., Any]]] = {
    "agents": AGENTS,
    "rules": RULES,
    "reward-rules": REWARD_RULES,
    "planners": PLANNERS,
    "episode-rules": EPISODE_RULES,
    "models": NAMED_MODELS,
}


def names(kind: str) -> dict[str, tuple[str, str]]:
    """Each built-in name of one kind, with how to type its options and what it is.

    Args:
        kind: ``"agents"``, ``"rules"``, ``"reward-rules"``, ``"planners"``, ``"episode-rules"`` or
            ``"models"``.
    """
    table = look_up(kind, TABLES, "kind")
    return {
        name: (spec_usage(name, make), (inspect.getdoc(make) or "").partition("\n")[0])
        for name, make in table.items()
    }
