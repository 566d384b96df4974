"""Users' functions as parts of an agent: each is given the keyword arguments that it declares."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

from ._errors import InputError


class Part:
    """A function, called with its positional arguments and with whatever it declares of those ``offered``."""

    def __init__(self, function: Callable[..., Any], kind: str, form: str, offered: Collection[str]) -> None:
        self.function = function
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self._positional = len(form.split(",")) if form else 0
        if not callable(function):
            raise InputError(f"a {kind} is a name or a function of ({form}), not {function!r}")
        signature = inspect.signature(function)
        parameters = list(signature.parameters.values())
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        positional = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        declared = offered if takes_any else signature.parameters
        self.needs = [key for key in offered if key in declared and key not in positional[: self._positional]]
        try:
            signature.bind(*range(self._positional), **dict.fromkeys(self.needs))
        except TypeError as error:
            raise InputError(
                f"the {kind} {self.name} cannot be called: {error}. It is given ({form}), "
                f"and whichever it declares of {', '.join(offered)}"
            ) from None

    def __call__(self, context: dict[str, Any], *arguments: Any) -> Any:
        if not self.needs:
            return self.function(*arguments)
        return self.function(*arguments, **{key: context[key] for key in self.needs})
