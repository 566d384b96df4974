"""`Claim`: a function stored with its ranges, its side condition and the way in which it is to be checked."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias, overload

import ucrlopt as uo

ClaimFunction: TypeAlias = Callable[..., object]
"""A user's function of some variables. A claim returns its sides, and a side condition a truth value."""

Over: TypeAlias = Mapping[str, object]
"""What variables range over, by name, in any of the forms that `check_claim` lists."""

Sizes: TypeAlias = int | Iterable[int] | None
"""The alphabet sizes to try, or None for the default."""

Steps: TypeAlias = tuple[float, float]
"""The bounds (low, high) on each step of a martingale."""


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A claim together with the ranges of its variables, such as an entry of `CLAIMS`.

    Calling a claim calls its function.

    Args:
        name: The name that reports print.
        function: A function of the variables. It returns (lhs, rhs) to mean lhs ≤ rhs, or a longer tuple for
            a chain of inequalities.
        statement: The formula, as text.
        over: What each variable ranges over, as for `check_claim`.
        assume: The side condition, or None.
        sizes: The alphabet sizes to try, or None for the default.
        law: For a tail bound, ``"multinomial"`` or ``"dirichlet"``.
        uniform: For a martingale bound, whether it is claimed at all n simultaneously.
        steps: For a martingale bound, the bounds (low, high) on each step. The default is (-1, 1).
        prove: Whether ``ucrlopt verify`` should only try to `prove` it, with no search for a
            counterexample first. It then fails unless it is proved.
        slack: The slack of that proof, or None for no slack.
        known_false: Whether a counterexample is known. This does not affect the search.
        source: Where it is published.
        twin: A slightly false version of the claim, in which a constant is changed, or None. It tests
            whether the search is strong enough to find a counterexample.

    Examples:
        >>> import verification as vf
        >>> square = vf.Claim(name="square", function=lambda x: (x, x * x), over={"x": (0, 1)})
        >>> square(0.5)
        (0.5, 0.25)
        >>> vf.check_claim(square).verdict
        'refuted'
    """

    name: str
    function: ClaimFunction = field(repr=False)
    statement: str = ""
    over: Over = field(repr=False, default_factory=dict)
    assume: ClaimFunction | None = field(repr=False, default=None)
    sizes: Sizes = field(repr=False, default=None)
    law: str | None = field(repr=False, default=None)
    uniform: bool | None = field(repr=False, default=None)
    steps: Steps | None = field(repr=False, default=None)
    prove: bool = field(repr=False, default=False)
    slack: float | None = field(repr=False, default=None)
    known_false: bool = False
    source: str = field(repr=False, default="")
    twin: "Claim | None" = field(repr=False, default=None)
    # The catalogue lowers the default number of evaluations for its slow claims.
    _evaluations: int | None = field(repr=False, default=None)

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise uo.InputError(
                f"a claim must be a function, not {self.function!r}. Pass any options as keyword arguments"
            )
        check_over(self.over)

    def __call__(self, *values: object, **named: object) -> object:
        """Return what the function returns for these arguments."""
        return self.function(*values, **named)


@overload
def claim(function: ClaimFunction, /, **fields: object) -> Claim: ...
@overload
def claim(**fields: object) -> Callable[[ClaimFunction], Claim]: ...
def claim(
    function: ClaimFunction | None = None, /, **fields: Any
) -> Claim | Callable[[ClaimFunction], Claim]:
    """Turn a function into a `Claim`. Use it as a decorator, with or without options.

    Args:
        function: A function that returns (lhs, rhs).
        **fields: The other fields of `Claim`. By default the name is the function's, and the statement is
            the first line of its docstring.

    Returns:
        The claim, or a decorator if no function is given.

    Examples:
        >>> import verification as vf
        >>> @vf.claim(over={"x": (0, 1)})
        ... def parabola(x):
        ...     '''x(1 - x) <= 1/4'''
        ...     return x * (1 - x), 1 / 4
        >>> parabola
        Claim(name='parabola', statement='x(1 - x) <= 1/4', known_false=False)
    """
    if function is None:
        return lambda decorated: claim(decorated, **fields)
    # Other callables, such as a partial, have the docstring of their class.
    docstring = function.__doc__ if inspect.isroutine(function) else None
    fields.setdefault("name", function_name(function, "claim"))
    fields.setdefault("statement", (docstring or "").strip().partition("\n")[0])
    return Claim(function=function, **fields)


def function_name(function: object, default: str) -> str:
    """Return what a report calls a function. A lambda, or an object with no name, is called ``default``."""
    if isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__name__", default).replace("<lambda>", default)


def check_over(over: object) -> Over:
    """Return the argument ``over`` as a mapping. None stands for an empty one."""
    if over is None:
        return {}
    if not isinstance(over, Mapping):
        raise uo.InputError(f"over must be a dict from names to ranges, not {over!r}")
    return over
