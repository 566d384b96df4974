"""Looking up a built-in model, agent or rule by its name, and parsing the options that follow the name.

A *spec* is a name, then optionally a colon and arguments separated by commas: ``scal:span=2`` or
``garnet:20,4,3,0``.
"""

import difflib
import inspect
from collections.abc import Callable, Mapping
from typing import TypeAlias, TypeVar

from .errors import InputError

_Entry = TypeVar("_Entry")
_Option: TypeAlias = int | float | bool | str


def look_up(name: str, table: Mapping[str, _Entry], kind: str) -> _Entry:
    """Return ``table[name]``, or raise an error that suggests the nearest name of this ``kind`` of thing."""
    if name in table:
        return table[name]
    nearest = difflib.get_close_matches(str(name).lower(), table, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise InputError(f"unknown {kind} {name!r}.{hint} Choose from: {', '.join(table) or 'none'}")


def build_from_spec(spec: str, table: Mapping[str, Callable[..., _Entry]], kind: str) -> _Entry:
    """Call the function of ``table`` that a spec names, with the spec's arguments.

    This checks the names and the number of the arguments. The function checks their values.
    """
    name, _, arguments = spec.partition(":")
    factory = look_up(name.strip(), table, kind)
    signature = inspect.signature(factory)
    takes_any = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())

    positional: list[_Option] = []
    keywords: dict[str, _Option] = {}
    for argument in filter(None, map(str.strip, arguments.split(","))):
        if "=" not in argument:
            positional.append(_parse_option(argument))
            continue
        key, value = map(str.strip, argument.split("=", 1))
        if not takes_any:
            look_up(key, signature.parameters, f"{name} option")
        if key in keywords:
            raise InputError(f"{kind} {spec!r} gives the option {key} twice")
        keywords[key] = _parse_option(value)

    try:
        signature.bind(*positional, **keywords)
    except TypeError as error:
        raise InputError(f"{kind} {spec!r}: {error}. Write it as {spec_usage(name, factory)}") from None
    return factory(*positional, **keywords)


def _parse_option(text: str) -> _Option:
    for number_type in (int, float):
        try:
            return number_type(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)


def spec_usage(name: str, factory: Callable[..., object]) -> str:
    """Return the form of a spec, with the default of each option, as in ``scal:span=SPAN,shrink=1``."""
    options = [_option_usage(parameter) for parameter in inspect.signature(factory).parameters.values()]
    return f"{name}:{','.join(options)}" if options else name


def _option_usage(parameter: inspect.Parameter) -> str:
    name, default = parameter.name, parameter.default
    if parameter.kind is parameter.VAR_KEYWORD:
        return "option=value"
    if default is parameter.empty:
        return f"{name}={name.upper()}" if parameter.kind is parameter.KEYWORD_ONLY else name.upper()
    if default is None:
        return f"{name}=..."
    if isinstance(default, bool):
        return f"{name}={str(default).lower()}"
    return f"{name}={default}"
