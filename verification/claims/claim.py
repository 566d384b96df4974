"""A claim together with its ranges, and with how it is to be checked."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import ucrlopt as uo

from ..core.kinds import Kind, is_tail


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A claim with its ranges: an entry of `CLAIMS`, or your own. Calling it calls its function.

    Args:
        name: What reports call it.
        function: From the variables to (lhs, rhs), to mean lhs ≤ rhs, or to a longer chain.
        statement: The formula, as text.
        over: What each variable ranges over, as for `check_claim`.
        assume: The side condition, or None.
        sizes: The alphabet sizes to try, or None for the default.
        law: For a tail bound, ``"multinomial"`` or ``"dirichlet"``.
        prove: Whether ``ucrlopt verify`` is to `prove` it, rather than search for a counterexample.
        slack: The slack of that proof, or None for no slack.
        known_false: Whether a counterexample is known. The search is never told of it.
        source: Where it is published.
        twin: The same claim with a constant about 2% too bold, which a search should refute. Or None.
    """

    name: str
    function: Callable[..., Any] = field(repr=False)
    statement: str = ""
    over: Mapping[str, Any] = field(repr=False, default_factory=dict)
    assume: Callable[..., Any] | None = field(repr=False, default=None)
    sizes: int | Iterable[int] | None = field(repr=False, default=None)
    law: str | None = field(repr=False, default=None)
    prove: bool = field(repr=False, default=False)
    slack: float | None = field(repr=False, default=None)
    known_false: bool = False
    source: str = field(repr=False, default="")
    twin: "Claim | None" = field(repr=False, default=None)
    _evaluations: int | None = field(repr=False, default=None)

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise uo.InputError(f"a claim must be a function, and options go by name, not {self.function!r}")
        if not isinstance(self.over, Mapping):
            raise uo.InputError(f"over must be a dict from names to ranges, not {self.over!r}")

    def __call__(self, *values: Any, **named: Any) -> Any:
        return self.function(*values, **named)

    @property
    def _checked_as(self) -> Kind:
        return "tail" if self.law or is_tail(self.function, self.over) else "claim"


def claim(function: Callable[..., Any] | None = None, /, **fields: Any) -> Any:
    """Make a function a `Claim`, as in ``@vf.claim(over={"p": (0, 1)}, prove=True)`` or a bare ``@vf.claim``.

    The options are the fields of `Claim`. By default its name is the function's, and its statement is the
    first line of the docstring.
    """
    if function is None:
        return lambda function: claim(function, **fields)
    name = getattr(function, "__name__", "claim").replace("<lambda>", "claim")
    documented = function.__doc__ if hasattr(function, "__code__") else None
    statement = (documented or "").strip().partition("\n")[0]
    defaults: dict[str, Any] = {"name": name, "statement": statement}
    return Claim(function=function, **defaults | fields)
