"""Write api.md from the docstrings of the public names: ``python docs/make_api.py``."""

import inspect
import re
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import ucrlopt
import verification
from verification import strategies

PAGE = Path(__file__).with_name("api.md")
MODULES = {"uo": ucrlopt, "uo.oracle": ucrlopt.oracle, "vf": verification, "vf.strategies": strategies}
PUBLIC = [getattr(module, name) for module in MODULES.values() for name in module.__all__]
HEADING = """# API reference

Written from the docstrings by `python docs/make_api.py`. `uo` is `ucrlopt`, and `vf` is `verification`.
Import the strategies as `verification.strategies`. Bad input raises `uo.InputError`, a `ValueError`."""


def markdown(docstring: str) -> str:
    """A docstring, with each ``Args:`` section and the like as a list."""
    blocks = []
    for block in docstring.replace("``", "`").split("\n\n"):
        if block.startswith("Examples:\n") or block.lstrip().startswith(">>>"):
            example = textwrap.dedent(block.removeprefix("Examples:\n"))
            block = f"```pycon\n{example}\n```"
        elif section := re.match(r"(\w+):\n(.*)", block, re.DOTALL):
            body = re.sub(r"\n {8}", "\n  ", section[2])
            body = re.sub(r"(?m)^ {4}(\w+): ", r"- `\1`: ", body)
            block = f"{section[1]}:\n\n" + re.sub(r"(?m)^ {4}", "", body)
        blocks.append(block)
    return "\n\n".join(blocks)


def call(name: str, function: Any) -> str:
    """How to call it, without types and private parameters."""
    parameters = inspect.signature(function).parameters.values()
    shown = [p.replace(annotation=p.empty) for p in parameters if p.name != "self" and p.name[0] != "_"]
    return f"{name}{inspect.Signature(shown)}"


def members(cls: type) -> Iterator[str]:
    """The documented members that a class defines, or has from a private base."""
    owners = [base for base in cls.__mro__ if base.__module__.startswith(("ucrlopt", "verification"))]
    owners = [base for base in owners if base is cls or base not in PUBLIC]
    for name, member in {k: v for base in reversed(owners) for k, v in vars(base).items()}.items():
        if name[0] != "_" and hasattr(member, "__get__") and member.__doc__:
            bound = getattr(cls, name)
            yield f"#### `{call(name, bound) if callable(bound) else name}`"
            yield markdown(inspect.cleandoc(member.__doc__))


def title(name: str, value: Any) -> str:
    return f"class {name}" if inspect.isclass(value) else name


def entry(name: str, value: Any) -> Iterator[str]:
    yield f"### {title(name, value)}"
    if inspect.isfunction(value):
        yield f"`{call(name, value)}`"
        yield markdown(inspect.cleandoc(value.__doc__))
    elif inspect.isclass(value):
        # A result is never built by its user, and its fields are listed under its attributes.
        built = "Args:" in value.__doc__ or "Attributes:" not in value.__doc__
        if built and inspect.isfunction(value.__init__):
            yield f"`{call(name, value.__init__)}`"
        if (base := value.__base__) in PUBLIC:
            yield f"Extends `{base.__name__}`."
        yield markdown(inspect.cleandoc(value.__doc__))
        yield from members(value)
    elif isinstance(value, Mapping):
        yield f"A read-only mapping with the keys {', '.join(f'`{key}`' for key in value)}."
    else:
        yield f"A `{type(value).__name__}`."


def page() -> str:
    blocks = [HEADING]
    for alias, module in MODULES.items():
        values = {f"{alias}.{name}": getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
        values = {name: value for name, value in values.items() if not isinstance(value, ModuleType)}
        anchors = {
            name: title(name, values[name]).lower().replace(".", "").replace(" ", "-") for name in values
        }
        blocks.append(f"## {module.__name__}")
        blocks.append(", ".join(f"[{name.rpartition('.')[2]}](#{anchors[name]})" for name in values))
        for name, value in values.items():
            blocks += entry(name, value)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
