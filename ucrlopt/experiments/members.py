"""A study's models and agents, from what the user gave, each under a name of its own."""

import copy
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from .._util.errors import InputError
from ..agents.optimistic import OptimisticAgent
from ..io.load import load
from ..mdp.model import MDP
from ..sets.base import ConvexSet
from ..simulation.run import agent_name, as_agent
from .copies import Parcel, pack, pack_for_workers
from .identity import identify
from .user_code import describe, is_user_code, load_object

_Member = TypeVar("_Member")


def made(spec: str) -> Any:
    """What ``FILE.py:NAME`` names, or its result if it is a class or function that needs nothing."""
    found = load_object(spec)
    if not callable(found):
        return found
    try:
        inspect.signature(found).bind()
    except TypeError as error:
        if isinstance(found, type) and not issubclass(found, ConvexSet):
            raise InputError(f"{spec} cannot be built ({error}): name an instance of it instead") from None
        return found
    try:
        return found()
    except Exception as error:
        raise InputError(f"calling {spec} failed: {describe(error)}") from error


def find_model(given: Any, **options: Any) -> MDP:
    """`load`, which also takes ``FILE.py:NAME``."""
    return load(made(given) if is_user_code(given) else given, **options)


def find_part(given: Any) -> Any:
    """A rule, planner or episode rule: the user's function, or a built-in's name as it is."""
    return load_object(given) if is_user_code(given) else given


def find_agent(given: Any) -> Any:
    """An agent. ``FILE.py:NAME`` may also be a confidence rule, which gets the default parts."""
    if is_user_code(given):
        given = made(given)
        if callable(given) and not hasattr(given, "act"):
            return OptimisticAgent(given)
    return as_agent(given)


def name_of(given: Any) -> str:
    return os.fspath(given) if isinstance(given, os.PathLike) else agent_name(given)


def unique(named: Iterable[tuple[str, _Member]]) -> dict[str, _Member]:
    """A name that is taken gets a number, as in "rule (2)". The same text given twice counts once."""
    members: dict[str, _Member] = {}
    for name, member in named:
        if isinstance(member, str) and members.get(name) == member:
            continue
        label, copies = name, 1
        while label in members:
            copies += 1
            label = f"{name} ({copies})"
        members[label] = member
    return members


def _members(given: Any, find: Callable[[Any], _Member], kind: str) -> dict[str, _Member]:
    """From one member, several, or a mapping from names to members."""
    if isinstance(given, Mapping):
        named = [(str(name), member) for name, member in given.items()]
    else:
        several = isinstance(given, Iterable) and not isinstance(given, str)
        named = [(name_of(member), member) for member in (given if several else [given])]
    if not named:
        raise InputError(f"a study needs at least one {kind}")
    return {name: find(member) for name, member in unique(named).items()}


class Cast:
    """A study's models and agents by name, with each agent's identity and its parcel for this process."""

    def __init__(self, models: Any, agents: Any) -> None:
        self._agents = _members(agents, find_agent, "agent")
        self.models = _members(models, find_model, "model")
        self.identities = {name: identify(agent) for name, agent in self._agents.items()}
        self.parcels = self._packed(pack)

    def with_models(self, models: Mapping[str, MDP]) -> "Cast":
        """The same agents, with other models."""
        other = copy.copy(self)
        other.models = dict(models)
        return other

    def for_workers(self) -> dict[str, Parcel]:
        return self._packed(pack_for_workers)

    def _packed(self, how: Callable[..., Parcel]) -> dict[str, Parcel]:
        return {name: how(name, agent, self.identities[name]) for name, agent in self._agents.items()}
