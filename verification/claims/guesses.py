"""Whether a claim bears out the guess made of its variables' kinds. If not, a failure may be the guess's."""

from typing import Any

import numpy as np

from .arrays import Distribution
from .problem import Point, Problem
from .sides import links

_LAW_NAMES = {"p", "q", "mu", "nu", "P", "Q"}
_FUNCTION_NAMES = {"f", "g", "h", "u", "v", "V", "phi", "value", "values"}
_DIVERGENCES = ("kl", "total_variation", "hellinger", "chi_square")
_ROLES = {
    **dict.fromkeys(_DIVERGENCES, ("law", "law")),
    **dict.fromkeys(("mean", "variance", "transport_bound"), ("law", "function")),
    "entropy": ("law",),
    "span": ("function",),
}


class _Watched(np.ndarray[Any, Any]):
    """An argument that notes the roles in which the claim hands it to one of the words."""

    roles: set[str] | None = None

    def _claim_function_(self, name: str, args: tuple[Any, ...]) -> Any:
        for value, role in zip(args, _ROLES.get(name, ()), strict=False):
            if isinstance(value, _Watched) and value.roles is not None:
                value.roles.add(role)
        return NotImplemented


def _roles(problem: Problem, point: Point) -> dict[str, set[str]]:
    values = problem.values(point)
    roles: dict[str, set[str]] = {name: set() for name in problem.guessed}
    for name in roles:
        values[name] = values[name].view(_Watched)
        values[name].roles = roles[name]
    problem.sides_at(values)
    return roles


def _may_mean_numbers(problem: Problem, point: Point) -> bool:
    """Whether the claim gives arrays for arrays, and also runs on single numbers."""
    values = problem.values(point)
    if not any(np.ndim(side) for pair in links(problem.call(values)) for side in pair):
        return False
    numbers = {name: np.float64(0.3 + 0.1 * place) for place, name in enumerate(problem.guessed)}
    return problem.sides_at(problem.values(point) | numbers).error is None


def _unfounded(problem: Problem, point: Point) -> list[str]:
    """The guessed variables that neither their names nor their use at ``point`` show to be rightly read."""
    if not problem.guessed or _may_mean_numbers(problem, point):
        return problem.guessed
    kinds = dict(zip(problem.names, problem.kinds, strict=True))
    doubtful = []
    for name, roles in _roles(problem, point).items():
        if isinstance(kinds[name], Distribution):
            is_founded = "law" in roles or name in _LAW_NAMES
        else:
            is_founded = "law" not in roles and (bool(roles) or name in _FUNCTION_NAMES)
        if not is_founded:
            doubtful.append(name)
    return doubtful


def guess_note(names: list[str]) -> str:
    return f"what {', '.join(names)} range{'s' * (len(names) == 1)} over was guessed: say it in over="


def wrongly_read(problem: Problem, point: Point) -> str | None:
    """Why a failure at ``point`` may be the guess's, or None."""
    doubtful = _unfounded(problem, point)
    return f"it fails as it was read, but {guess_note(doubtful)}" if doubtful else None
