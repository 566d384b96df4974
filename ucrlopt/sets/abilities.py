"""What a class of sets can do. This is decided here, and the rest ask.

A set has two jobs, ``maximize`` and ``contains``, and three routes for each. One rule picks the route: a
shortcut serves only the constraints that it was written for. So a class that restates ``constraints`` has no
use of the shortcuts that it inherits.
"""

import functools
import inspect
from abc import ABCMeta
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Route(Enum):
    STATEMENT = auto()  # From the cvxpy constraints alone.
    COMPILED = auto()  # A kernel, or a static method that numba compiles.
    OWN = auto()  # A method that the class's author wrote in Python.


@dataclass(frozen=True)
class Kernel:
    """What a shape declares, as ``_kernel``, if it solves many rows in one call and has no ``maximizer``.

    Attributes:
        choose: ``choose(rows)`` gives the kernel for them, and whether it needs all states in order of u.
        closed: ``closed(rows)`` tells which rows give no mass to the states that they do not list.
        confine: ``confine(size, rows)`` rewrites rows to fit their supports, for a kernel that reads none.
    """

    choose: Callable[[Any], tuple[Any, bool]]
    closed: Callable[[Any], Any] | None = None
    confine: Callable[[int, Any], Any] | None = None


@dataclass(frozen=True)
class Abilities:
    """How a class does its jobs.

    Attributes:
        maximize: The route of ``maximize``.
        contains: The route of ``contains``.
        kernel: The kernel that it declares or inherits, unless a ``maximizer`` has replaced that.
        coded: The jobs for which it has compiled code, if only for its own method to call by ``super()``.
    """

    maximize: Route
    contains: Route
    kernel: Kernel | None
    coded: frozenset[str]


_COMPILED_PARTS = {"maximize": ("maximizer", "_kernel"), "contains": ("violation",)}
_METHODS = {"constraints", "maximize", "maximizer", "_kernel", "contains", "violation"}
_defaults: set[Any] = set()
_hidden: WeakKeyDictionary[type, set[str]] = WeakKeyDictionary()
"""By class, the jobs for which `_hide_stale_methods` has put a method in front of the inherited one."""


def default(method: _Method) -> _Method:
    """Mark a base class's general method, or its placeholder, which is nobody's shortcut."""
    _defaults.add(method)
    return method


class IfCompiled:
    """A method of `CompiledSet` that gives way to the general one in a class with no compiled code for it."""

    def __init__(self, method: Any) -> None:
        self._method = method

    def __set_name__(self, home: Any, job: str) -> None:
        self._home = home
        self._job = job

    def __get__(self, instance: Any, cls: type) -> Any:
        general = getattr(self._home.__base__, self._job)
        return (self._method if self._job in abilities(cls).coded else general).__get__(instance, cls)

    def __reduce__(self) -> tuple[Any, ...]:
        return inspect.getattr_static, (self._home, self._job)


def _is_default(item: Any) -> bool:
    return isinstance(item, IfCompiled) or getattr(item, "__func__", item) in _defaults


def _depth(cls: type, *names: str, start: int = 0) -> int:
    """How far up the ancestry, from ``start``, one of ``names`` is written. Past its end if nowhere."""
    for depth, base in enumerate(cls.__mro__[start:], start):
        if any(name in vars(base) and not _is_default(vars(base)[name]) for name in names):
            return depth
    return len(cls.__mro__)


def _compiled_depth(cls: type, job: str) -> int:
    """`_depth` of the job's compiled part. In a class that cannot compile, those names mean nothing."""
    can_compile = any(isinstance(vars(base).get(job), IfCompiled) for base in cls.__mro__)
    return _depth(cls, *_COMPILED_PARTS[job]) if can_compile else len(cls.__mro__)


def _route(cls: type, job: str) -> Route:
    own = _depth(cls, job)
    compiled = _compiled_depth(cls, job)
    if min(own, compiled) > _depth(cls, "constraints") or own == compiled == len(cls.__mro__):
        return Route.STATEMENT
    return Route.OWN if own <= compiled else Route.COMPILED


def _has_code(cls: type, job: str) -> bool:
    """Whether the compiled part fits the class, or else the parent that its own method builds on."""
    compiled = _compiled_depth(cls, job)
    parent = 0
    while _route(cls, job) is Route.OWN and (own := _depth(cls, job, start=parent)) < compiled:
        parent = own + 1
    return compiled < len(cls.__mro__) and compiled <= _depth(cls, "constraints", start=parent)


@functools.cache
def abilities(cls: type) -> Abilities:
    """What the sets of a class can do."""
    replaced = _depth(cls, "maximizer") <= _depth(cls, "_kernel")
    return Abilities(
        maximize=_route(cls, "maximize"),
        contains=_route(cls, "contains"),
        kernel=None if replaced else cls._kernel,  # type: ignore[attr-defined]
        coded=frozenset(job for job in _COMPILED_PARTS if _has_code(cls, job)),
    )


class SetType(ABCMeta):
    """The metaclass of sets. It picks the routes again when a method is assigned to a class, or deleted."""

    def __init__(cls, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        _hide_stale_methods(cls)

    def __setattr__(cls, name: str, value: object) -> None:
        super().__setattr__(name, value)
        _after_change(cls, name)

    def __delattr__(cls, name: str) -> None:
        super().__delattr__(name)
        _after_change(cls, name)


def _after_change(cls: type, name: str) -> None:
    if name not in _METHODS:
        return
    abilities.cache_clear()
    _hidden.get(cls, set()).discard(name)
    family = [cls]
    for member in family:
        family.extend(member.__subclasses__())
        for job in _hidden.pop(member, ()):
            type.__delattr__(member, job)
    for member in sorted(family, key=lambda member: len(member.__mro__)):  # Parents come first.
        _hide_stale_methods(member)


def _hide_stale_methods(cls: type) -> None:
    """Keep Python from calling an inherited method that was written by hand for another set.

    The base classes' methods ask `abilities` and need no such help, but a user's cannot be made to ask.
    """
    for job in _COMPILED_PARTS:
        methods = [vars(base)[job] for base in cls.__mro__ if job in vars(base)]
        route = _route(cls, job)
        defaults = list(filter(_is_default, methods))  # There is none if the base's own has been replaced.
        if defaults and not _is_default(methods[0]) and route is not Route.OWN:
            *compiled, general = defaults
            type.__setattr__(cls, job, general if route is Route.STATEMENT else compiled[-1])
            _hidden.setdefault(cls, set()).add(job)
