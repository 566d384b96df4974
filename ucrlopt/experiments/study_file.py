"""A study described in a TOML file. Its paths are relative to the file."""

import tomllib
from contextlib import chdir
from pathlib import Path
from typing import Any

from .._util.errors import InputError
from .._util.names import look_up
from ..agents.optimistic import OptimisticAgent
from ..io.files import blaming
from .members import find_agent, find_model, find_part, unique

_SETTINGS = ("models", "agents", "horizon", "runs", "seed", "delta", "simulation", "jobs", "scheduler", "out")
_MODEL_KEYS = ("model", "name", "start", "reward_range", "reward_distribution")
_AGENT_KEYS = ("agent", "name", "rule", "rewards", "planner", "episodes")


def read_study_file(path: Path) -> dict[str, Any]:
    """The arguments for `compare` that the file gives."""
    with blaming(path):
        try:
            settings = tomllib.loads(path.read_text("utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError("save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(str(error)) from None
        _check_keys(settings, _SETTINGS, "setting")
        if "out" in settings:
            settings["out"] = path.parent / Path(_text(settings["out"], "out")).expanduser()
        with chdir(path.parent):
            models = _entries(settings.pop("models", []), "model", _MODEL_KEYS)
            settings["mdp"] = {name: _model(**entry) for name, entry in models.items()}
            if "agents" in settings:
                agents = _entries(settings["agents"], "agent", _AGENT_KEYS)
                settings["agents"] = {name: _agent(**entry) for name, entry in agents.items()}
    return settings


def _check_keys(table: dict[str, Any], known: tuple[str, ...], kind: str) -> None:
    for key in table:
        look_up(key, dict.fromkeys(known), kind)


def _text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be text in quotes, not {value!r}")
    return value


def _entries(listed: Any, kind: str, keys: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    """Each entry as a table, under its name."""
    named = []
    for item in listed if isinstance(listed, list) else [listed]:
        entry = dict(item) if isinstance(item, dict) else {kind: item}
        _check_keys(entry, keys, f"key of an entry in {kind}s,")
        source = _text(entry.get(kind, entry.get("rule")), f"each {kind}" + " or rule" * ("rule" in keys))
        named.append((_text(entry.pop("name", source), "name"), entry))
    if not named:
        raise InputError(f'list at least one {kind}, as in {kind}s = ["..."]')
    return unique(named)


def _model(model: str, **options: Any) -> Any:
    return find_model(model, **options)


def _agent(agent: str | None = None, **parts: Any) -> Any:
    if agent is not None and parts:
        raise InputError(f"give an agent or its parts, not {agent!r} with {' and '.join(parts)}")
    if agent is not None:
        return find_agent(agent)
    return OptimisticAgent(**{key: find_part(_text(part, key)) for key, part in parts.items()})
