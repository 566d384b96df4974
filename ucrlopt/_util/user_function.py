"""Calling a user's function with the optional arguments that it declares.

A confidence rule, a planner or an episode rule has a few fixed positional arguments. It may also ask for
more, such as the time ``t``, by having a parameter of that name.
"""

import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Generic, TypeVar

from .errors import InputError

_Result = TypeVar("_Result")


class UserFunction(Generic[_Result]):
    """A user's function, whose signature has been checked against the arguments that it will be given.

    Args:
        function: The function.
        role: What messages call it, such as "confidence rule".
        positional: The names of the arguments that every call gives by position.
        optional: The names of the arguments that it is given only if it declares them.

    Attributes:
        name: What messages call this function.
        declared: The optional arguments that it declares. With ``**kwargs`` it declares all of them.
    """

    def __init__(
        self,
        function: Callable[..., _Result],
        role: str,
        positional: Sequence[str],
        optional: Collection[str],
    ) -> None:
        arguments = f"({', '.join(positional)})"
        if not callable(function):
            raise InputError(f"a {role} is a name or a function of {arguments}, not {function!r}")
        self.function = function
        self.name: str = getattr(function, "__name__", type(function).__name__)

        signature = inspect.signature(function)
        parameters = signature.parameters.values()
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        accepted = optional if takes_any else signature.parameters
        by_position = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        filled_by_position = by_position[: len(positional)]
        self.declared = [name for name in optional if name in accepted and name not in filled_by_position]
        try:
            signature.bind(*positional, **dict.fromkeys(self.declared))
        except TypeError as error:
            raise InputError(
                f"the {role} {self.name} cannot be called: {error}. It must accept {arguments}, "
                f"and it may also declare any of these parameters: {', '.join(optional)}"
            ) from None

    def __call__(self, context: object, *arguments: object) -> _Result:
        """Call it with ``arguments``, and with each attribute of ``context`` that it declares."""
        if not self.declared:
            return self.function(*arguments)
        return self.function(*arguments, **{name: getattr(context, name) for name in self.declared})
