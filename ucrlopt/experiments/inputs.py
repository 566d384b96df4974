"""A study's models and agents by name, from the arguments of `compare` or from a TOML file.

To *resolve* an input is to turn what the user gave, such as ``"riverswim:6"`` or ``"mine.py:rule"``, into the
model or agent that it stands for. The *parts* of an `OptimisticAgent` are its confidence rules for
transitions and for rewards, its planner and its episode rule.
"""

import os
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from .._util.errors import InputError
from .._util.names import look_up
from ..agents.optimistic import OptimisticAgent
from ..io.files import name_file_in_errors
from ..io.load import ModelLike, load
from ..mdp.model import MDP
from ..simulation.external_agents import SupportsSteps
from ..simulation.run import agent_name, as_agent
from .user_code import build_object, is_file_spec, load_object

AgentLike: TypeAlias = str | SupportsSteps
"""An agent, the name of a built-in one, or ``FILE.py:NAME``."""

_Item = TypeVar("_Item")


def resolve_all(given: object, resolve: Callable[..., _Item], kind: str) -> dict[str, _Item]:
    """Return the models or the agents by name, given one, several, or a mapping from names to them.

    ``resolve`` is `resolve_model` or `resolve_agent`, and ``kind`` is "model" or "agent".
    """
    if isinstance(given, Mapping):
        named = [(str(name), item) for name, item in given.items()]
    elif isinstance(given, Iterable) and not isinstance(given, str):
        named = [(_default_name(item), item) for item in given]
    else:
        named = [(_default_name(given), given)]
    if not named:
        raise InputError(f"a study needs at least one {kind}")
    return {name: resolve(item) for name, item in _with_unique_names(named).items()}


def resolve_model(
    model: ModelLike,
    *,
    start: str | int | None = None,
    reward_range: tuple[float, float] | None = None,
    reward_distribution: str | None = None,
) -> MDP:
    """Return a model as `load` does, but accept ``FILE.py:NAME`` too."""
    if is_file_spec(model):
        model = build_object(model)
    return load(model, start=start, reward_range=reward_range, reward_distribution=reward_distribution)


def resolve_agent(agent: AgentLike) -> SupportsSteps:
    """Return the agent that a name or ``FILE.py:NAME`` stands for, or check that an object is an agent.

    ``FILE.py:NAME`` may also be a confidence rule. It then becomes an `OptimisticAgent` with default parts.
    """
    if not is_file_spec(agent):
        return as_agent(agent)
    built = build_object(agent)
    is_rule = callable(built) and not hasattr(built, "act")
    return OptimisticAgent(built) if is_rule else as_agent(built)


def resolve_part(spec: str) -> Any:
    """Return the user's function if ``spec`` is ``FILE.py:NAME``. Return a built-in part's name as it is."""
    return load_object(spec) if is_file_spec(spec) else spec


def _default_name(item: object) -> str:
    """Return the name of a model or agent: its text or path, its ``name``, or the name of its class."""
    return os.fspath(item) if isinstance(item, os.PathLike) else agent_name(item)


def _with_unique_names(named: Iterable[tuple[str, _Item]]) -> dict[str, _Item]:
    """Return the items by name. A name that is taken gets a number, as in "rule (2)".

    The same text given twice, as in ``["ucrl2", "ucrl2"]``, counts once.
    """
    items: dict[str, _Item] = {}
    for name, item in named:
        if isinstance(item, str) and items.get(name) == item:
            continue
        unique_name = name
        number = 1
        while unique_name in items:
            number += 1
            unique_name = f"{name} ({number})"
        items[unique_name] = item
    return items


# Study files

_TomlTable: TypeAlias = dict[str, Any]

_STUDY_KEYS = (
    "models",
    "agents",
    "horizon",
    "runs",
    "seed",
    "delta",
    "simulation",
    "jobs",
    "scheduler",
    "out",
)
_MODEL_KEYS = ("model", "name", "start", "reward_range", "reward_distribution")
_AGENT_KEYS = ("agent", "name", "rule", "rewards", "planner", "episodes")


def read_study_file(path: Path) -> dict[str, Any]:
    """Return the keyword arguments for `compare` that a TOML file gives, with its models and agents resolved.

    Paths in the file are relative to the file. `compare` checks the values of the other settings.
    """
    with name_file_in_errors(path):
        try:
            arguments = tomllib.loads(path.read_text("utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError("this file is not UTF-8 text. Save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(str(error)) from None
        _check_keys(arguments, _STUDY_KEYS, "setting")
        if "out" in arguments:
            arguments["out"] = path.parent / Path(_check_text(arguments["out"], "out")).expanduser()
        with chdir(path.parent):
            models = _tables_by_name(arguments.pop("models", []), "model", _MODEL_KEYS)
            arguments["mdp"] = {name: resolve_model(**table) for name, table in models.items()}
            if "agents" in arguments:
                agents = _tables_by_name(arguments["agents"], "agent", _AGENT_KEYS)
                arguments["agents"] = {name: _agent_from_table(table) for name, table in agents.items()}
    return arguments


def _tables_by_name(entries: object, kind: str, known_keys: Sequence[str]) -> dict[str, _TomlTable]:
    """Return each entry of ``models`` or ``agents`` as a table, under its name.

    An entry is a table, or else text, which is short for ``{ model = TEXT }`` or ``{ agent = TEXT }``. A
    table that has no ``name`` is named after its model, its agent or its rule.
    """
    description = "each agent or rule" if kind == "agent" else "each model"
    named = []
    for entry in entries if isinstance(entries, list) else [entries]:
        table = dict(entry) if isinstance(entry, dict) else {kind: entry}
        _check_keys(table, known_keys, f"key for an entry of {kind}s:")
        default_name = _check_text(table.get(kind, table.get("rule")), description)
        name = _check_text(table.pop("name", default_name), "name")
        named.append((name, table))
    if not named:
        raise InputError(f'a study file must list at least one {kind}, as in {kind}s = ["..."]')
    return _with_unique_names(named)


def _agent_from_table(table: _TomlTable) -> SupportsSteps:
    """Return the agent that a table names, or the `OptimisticAgent` whose parts it names."""
    parts = {key: spec for key, spec in table.items() if key != "agent"}
    if "agent" not in table:
        return OptimisticAgent(**{key: resolve_part(_check_text(spec, key)) for key, spec in parts.items()})
    if parts:
        raise InputError(
            f"give an agent or its parts, not both. The entry for {table['agent']!r} also has "
            f"{' and '.join(parts)}"
        )
    return resolve_agent(table["agent"])


def _check_keys(table: _TomlTable, known_keys: Sequence[str], description: str) -> None:
    """Refuse an unknown key, with an error that reads "unknown {description} {key}" and suggests another."""
    for key in table:
        look_up(key, dict.fromkeys(known_keys), description)


def _check_text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be text in quotes, not {value!r}")
    return value
