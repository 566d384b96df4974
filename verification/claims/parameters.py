"""From a claim's parameters to its variables, and back to a call."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

import ucrlopt as uo

from .arrays import Distribution, ListedLaws, Vector
from .models import SmallMDP
from .variables import Choice, Variable, variable

Call: TypeAlias = Callable[[Any, dict[str, Any]], Any]
"""``call(function, values)`` gives the function, or a copy of it, the values that it takes."""

USUAL: dict[str, Variable] = {"P": Distribution(), "Q": Distribution(), "f": Vector()}
_BY_NAME = {**USUAL, "p": Distribution(), "q": Distribution()}


def _parameters(function: Any, role: str) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        raise uo.InputError(f"{role} must be a function, not {function!r}") from None


def _required(parameters: Mapping[str, inspect.Parameter]) -> list[str]:
    starred = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
    return [name for name, p in parameters.items() if p.default is p.empty and p.kind not in starred]


def _of_one_shape(kinds: dict[str, Variable]) -> dict[str, Variable]:
    models = {name: kind for name, kind in kinds.items() if isinstance(kind, SmallMDP)}
    if not models:
        return kinds
    states = min(model.states for model in models.values())
    actions = min(model.actions for model in models.values())
    return kinds | dict.fromkeys(models, SmallMDP(states=states, actions=actions))


def _kind(name: str, given: Any) -> Variable:
    """A list means its items. Only a name that says so makes a list of numbers one distribution."""
    kind = variable(f"over[{name!r}]", given)
    is_listed = isinstance(kind, Choice) and isinstance(given, list | tuple | np.ndarray)
    if is_listed and isinstance(USUAL.get(name), Distribution) and np.ndim(given[0]) < 2:
        return ListedLaws(name, given)
    return kind


def variables(claim: Any, over: Mapping[str, Any], constant: str | None) -> dict[str, Variable]:
    """The claim's variables, in the order of its parameters."""
    parameters = _parameters(claim, "claim")
    if constant in over:
        raise uo.InputError(f"{constant!r} is the constant, so it cannot be in over; use between=")
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        for name in [*over, *filter(None, [constant])]:
            if name not in parameters:
                raise uo.InputError(f"the claim has no parameter {name!r}; it takes {', '.join(parameters)}")
    kinds = _of_one_shape({name: _kind(name, given) for name, given in over.items()})
    rest = [name for name in _required(parameters) if name not in kinds and name != constant]
    if unknown := [name for name in rest if name not in _BY_NAME]:
        if kinds or len(rest) != len(USUAL):
            raise uo.InputError(
                f"say what {unknown[0]!r} ranges over: give over={{{unknown[0]!r}: (0, 1)}} or the like, "
                "to check_claim or to @verification.claim"
            )
        return dict(zip(rest, USUAL.values(), strict=True))
    kinds |= {name: _BY_NAME[name] for name in rest}
    if not kinds and not any(p.kind is p.VAR_POSITIONAL for p in parameters.values()):
        raise uo.InputError("the claim has no variable to search over")
    return {name: kinds[name] for name in [*parameters, *kinds] if name in kinds} or USUAL


def caller(function: Any, names: Sequence[str], role: str) -> Call:
    """How to call ``function``: with the variables that it names, or else with all of them in order."""
    parameters = _parameters(function, role)
    styles = {p.kind for p in parameters.values()}
    has_all_it_needs = set(_required(parameters)) <= set(names)
    by_position = styles & {inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.VAR_POSITIONAL}
    named = [name for name in parameters if name in names]
    takes_all = inspect.Parameter.VAR_KEYWORD in styles or (len(named) == len(names) and not by_position)
    if has_all_it_needs and takes_all:
        return lambda function, values: function(**values)
    if has_all_it_needs and not by_position:
        return lambda function, values: function(**{name: values[name] for name in named})
    try:
        inspect.signature(function).bind(*names)
    except TypeError:
        raise uo.InputError(f"{role} must take its arguments from {', '.join(names)}") from None
    return lambda function, values: function(*values.values())
