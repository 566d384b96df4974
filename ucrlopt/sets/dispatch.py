"""The rule that decides how a class of sets carries out ``maximize`` and ``contains``.

Each of the two methods can be implemented in three ways: from the cvxpy constraints, by compiled code, or by
a Python method that the class's author wrote. The last two are right only for the constraints that they were
written for. If a subclass of `L1Ball` adds a constraint, the inherited maximiser would certify a wrong
answer. So the rule is:

    Take the first class in the method resolution order that defines the method, its compiled code, or
    ``constraints``. Use that class's method if it has one, or else its compiled code, or else the
    constraints.

`abilities_of` applies the rule, and the rest of the package asks it. `CompiledMethod` and `SetType` make
Python's own attribute lookup agree with it.
"""

import functools
import inspect
from abc import ABCMeta
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from .._util.arrays import Bools
from .sweep.kernel import SweepCode
from .sweep.rows import SetRows

_Method = TypeVar("_Method", bound=Callable[..., object])

_COMPILED_CODE = {"maximize": ("maximizer", "_kernel_spec"), "contains": ("violation",)}
"""For each method, the attributes through which a `CompiledSet` can give compiled code for it."""
_NAMES_IN_RULE = {"constraints", *_COMPILED_CODE}.union(*_COMPILED_CODE.values())
"""Every attribute that the rule reads. Assigning one of them to a class can change its outcome."""


class Implementation(Enum):
    """How a class carries out ``maximize`` or ``contains``."""

    STATEMENT = auto()  # From the cvxpy constraints alone.
    COMPILED = auto()  # By a kernel, or by a static method that numba compiles.
    PYTHON = auto()  # By a method that overrides the one in the base classes.


@dataclass(frozen=True)
class KernelSpec:
    """What a built-in shape declares, as ``_kernel_spec``, if it has a kernel in place of a ``maximizer``.

    Attributes:
        code: ``code(rows)`` returns the code that sweeps those rows.
        closed_rows: ``closed_rows(rows)`` tells, for each row, whether it gives unlisted states no mass. If
            this is None, any row might give them some.
        apply_supports: For a kernel that does not read the rows' supports. ``apply_supports(size, rows)``
            returns rows whose own numbers keep all mass inside the supports.
    """

    code: Callable[[SetRows], SweepCode]
    closed_rows: Callable[[SetRows], Bools] | None = None
    apply_supports: Callable[[int, SetRows], SetRows] | None = None


@dataclass(frozen=True)
class SetAbilities:
    """The outcome of the rule for one class.

    Attributes:
        maximize: How it carries out ``maximize``.
        contains: How it carries out ``contains``.
        kernel_spec: The kernel that it declares or inherits, or None if a ``maximizer`` takes precedence.
        compiled_methods: The names of the methods whose compiled code it may run, either directly or when its
            own Python method calls ``super()``.
    """

    maximize: Implementation
    contains: Implementation
    kernel_spec: KernelSpec | None
    compiled_methods: frozenset[str]


@functools.cache
def abilities_of(cls: type) -> SetAbilities:
    """Return how the sets of a class are maximised and tested."""
    return SetAbilities(
        maximize=_implementation(cls, "maximize"),
        contains=_implementation(cls, "contains"),
        kernel_spec=_find_kernel_spec(cls),
        compiled_methods=frozenset(name for name in _COMPILED_CODE if _may_run_compiled_code(cls, name)),
    )


def _implementation(cls: type, method: str) -> Implementation:
    """Apply the rule to one method of a class."""
    for base in cls.__mro__:
        if _defines(base, method):
            return Implementation.PYTHON
        if _defines(base, *_compiled_code_names(cls, method)):
            return Implementation.COMPILED
        if _defines(base, "constraints"):
            break
    return Implementation.STATEMENT


def _may_run_compiled_code(cls: type, method: str) -> bool:
    """Return whether the compiled code that a class inherits for a method fits the set that it is asked for.

    The code does not fit if a class between this one and the code's own class states other constraints. There
    is one exception. Suppose that a subclass of `L1Ball` adds a constraint, and writes a ``maximize`` that
    calls ``super().maximize``. That call asks about the plain ball, which the code does fit. So the walk
    forgets the constraints that it has met whenever it passes a class with such a Python method.
    """
    uses_python_method = _implementation(cls, method) is Implementation.PYTHON
    constraints_differ = False
    for base in cls.__mro__:
        if _defines(base, *_compiled_code_names(cls, method)):
            return not constraints_differ
        if uses_python_method and _defines(base, method):
            constraints_differ = False
        elif _defines(base, "constraints"):
            constraints_differ = True
    return False


def _find_kernel_spec(cls: type) -> KernelSpec | None:
    for base in cls.__mro__:
        if _defines(base, "maximizer"):
            return None
        if _defines(base, "_kernel_spec"):
            return vars(base)["_kernel_spec"]
    return None


def _compiled_code_names(cls: type, method: str) -> tuple[str, ...]:
    """Return the attributes that give compiled code. Outside `CompiledSet` those names mean nothing."""
    can_compile = any(isinstance(vars(base).get(method), CompiledMethod) for base in cls.__mro__)
    return _COMPILED_CODE[method] if can_compile else ()


def _defines(cls: type, *names: str) -> bool:
    """Return whether the class's own body has one of these attributes, other than as a default."""
    return any(name in vars(cls) and not _is_default(vars(cls)[name]) for name in names)


_default_methods: list[object] = []


def default_method(method: _Method) -> _Method:
    """Mark a general method or a placeholder in a base class, which the rule does not count as defined."""
    _default_methods.append(method)
    return method


def _is_default(attribute: object) -> bool:
    function = attribute.__func__ if isinstance(attribute, staticmethod) else attribute
    return isinstance(attribute, CompiledMethod) or any(function is method for method in _default_methods)


class CompiledMethod:
    """A decorator for the methods of `CompiledSet` that run compiled code.

    On a class that may not run that code, the attribute gives the method of `ConvexSet` instead. So
    ``cls.maximize is ConvexSet.maximize`` tells whether a class is solved from its statement.
    """

    def __init__(self, method: Callable[..., object]) -> None:
        self._method = method

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner = owner
        self._name = name

    def __get__(self, instance: object, cls: type) -> Callable[..., Any]:
        if self._name in abilities_of(cls).compiled_methods:
            return self._method.__get__(instance, cls)
        return getattr(self._owner.__base__, self._name).__get__(instance, cls)

    def __reduce__(self) -> tuple[object, ...]:
        return inspect.getattr_static, (self._owner, self._name)


class SetType(ABCMeta):
    """The metaclass of sets, which applies the rule when a class is made and whenever it is changed.

    ``__init_subclass__`` would not be enough, because it sees only the class's original body. A user may
    assign ``constraints`` to a class later, and `ucrlopt.experiments` copies a class by making an empty one
    and assigning its attributes. Only a metaclass is told of those assignments. Without it, such a class
    would keep a maximiser that was written for other constraints.
    """

    def __init__(cls, name: str, bases: tuple[type, ...], body: dict[str, object], **options: object) -> None:
        super().__init__(name, bases, body, **options)
        _override_rejected_methods(cls)

    def __setattr__(cls, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name in _NAMES_IN_RULE:
            _apply_rule_again(cls, name)

    def __delattr__(cls, name: str) -> None:
        super().__delattr__(name)
        if name in _NAMES_IN_RULE:
            _apply_rule_again(cls, name)


_overrides: WeakKeyDictionary[type, set[str]] = WeakKeyDictionary()
"""For each class, the names under which `_override_rejected_methods` has put a default method."""


def _override_rejected_methods(cls: type) -> None:
    """Put a default method in the class wherever it would inherit a Python method that the rule rejects."""
    for method in _COMPILED_CODE:
        implementation = _implementation(cls, method)
        inherited = [vars(base)[method] for base in cls.__mro__ if method in vars(base)]
        if implementation is Implementation.PYTHON or _is_default(inherited[0]):
            continue
        # The last default is that of `ConvexSet`, and the one before it that of `CompiledSet`. The list is
        # empty only if a program has replaced the method of `ConvexSet` itself.
        defaults = [candidate for candidate in inherited if _is_default(candidate)]
        if defaults:
            replacement = defaults[-1] if implementation is Implementation.STATEMENT else defaults[-2]
            type.__setattr__(cls, method, replacement)
            _overrides.setdefault(cls, set()).add(method)


def _apply_rule_again(cls: type, changed_name: str) -> None:
    """Discard what was decided for a class and all its subclasses, and decide it afresh."""
    abilities_of.cache_clear()
    _overrides.get(cls, set()).discard(changed_name)  # The change has removed that default already.
    family = [cls]
    for member in family:  # The list grows until it holds every descendant.
        family.extend(member.__subclasses__())
        for method in _overrides.pop(member, ()):
            type.__delattr__(member, method)
    parents_first = sorted(family, key=lambda member: len(member.__mro__))
    for member in parents_first:
        _override_rejected_methods(member)
