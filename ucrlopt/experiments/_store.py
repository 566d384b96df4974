"""A study on disk, as docs/studies.md specifies. Files are only ever added, each whole or not at all."""

import functools
import hashlib
import json
import os
import platform
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import InputError
from ..mdp._files import blaming
from ..mdp._model import MDP
from ..mdp._save import save
from ..simulation._run import Run
from ._fingerprint import fingerprint
from ._study import Study
from ._tasks import Key

FORMAT_VERSION = 1
_SCALARS = ("horizon", "seed", "delta", "regret", "gap_regret", "episodes", "covered", "max_duality_gap")
_CURVES = {"times": np.int64, "regret_curve": float, "gap_regret_curve": float}
_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=lambda array: array.tolist())


@functools.cache
def _versions() -> dict[str, str]:
    libraries = ("ucrlopt", "numpy", "scipy", "numba", "cvxpy")
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in libraries}


def _file_name(name: str) -> str:
    """Readable, safe on every file system, and distinct for names that differ only in case or signs."""
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()
    return f"{re.sub('[^a-z0-9]+', '-', name.lower())[-40:].strip('-') or 'x'}-{digest[:8]}"


def _write(path: Path, content: Mapping[str, Any]) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    with blaming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8") as file:
                file.write(_ENCODER.encode(content) + "\n")
                file.flush()
                os.fsync(file.fileno())
            if not path.exists():
                draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    with blaming(path):
        try:
            yield json.loads(path.read_bytes())
        except InputError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"damaged ({error!r}). Restore it, or delete it and run the study again"
            ) from None


class Store:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()

    def settings(self) -> dict[str, Any]:
        with _reading(self.folder / "study.json") as stored:
            if not isinstance(stored, dict) or stored.get("format") != "ucrlopt-study":
                raise InputError("this is not a ucrlopt study")
            if stored["version"] > FORMAT_VERSION:
                raise InputError(f"format {stored['version']} needs a later release of ucrlopt")
            return {key: stored[key] for key in ("horizon", "seed", "delta", "ucrlopt")}

    def members(self, kind: str) -> dict[str, str]:
        """The fingerprint of each of the ``"models"`` or ``"agents"``, in the order they were added."""
        found = []
        for path in self.folder.glob(f"{kind}/[!.]*.json"):
            with _reading(path) as member:
                found.append((member["position"], member["name"], member["fingerprint"]))
        return {name: digest for _, name, digest in sorted(found)}

    def enrol(self, settings: dict[str, Any], models: Mapping[str, MDP], agents: Mapping[str, Any]) -> None:
        """Start or extend the study. Every conflict is looked for before anything is written."""
        settings = settings | {"ucrlopt": _versions()["ucrlopt"]}
        with blaming(self.folder):
            started = (self.folder / "study.json").exists()
            if not started and any((self.folder / part).exists() for part in ("models", "agents", "runs")):
                raise InputError("it has a models, agents or runs folder but no study.json. Choose another")
        stored = self.settings() if started else settings
        conflicts = [
            f"{key} is {stored[key]}, not {new}" for key, new in settings.items() if stored[key] != new
        ]
        additions = []
        for kind, given, what in ("models", models, "numbers"), ("agents", agents, "code or options"):
            known = self.members(kind)
            for name, member in given.items():
                digest = fingerprint(member)
                if name not in known:
                    additions.append((kind, {"name": name, "position": len(known), "fingerprint": digest}))
                if known.setdefault(name, digest) != digest:
                    conflicts.append(f"{kind[:-1]} {name!r} had other {what}")
        if conflicts:
            raise InputError(
                f"{self.folder} holds a study whose {' and whose '.join(conflicts)}. Nothing was changed. "
                "Use the stored settings, give a changed model or agent a new name, or choose another folder"
            )
        if not started:
            _write(
                self.folder / "study.json", {"format": "ucrlopt-study", "version": FORMAT_VERSION} | settings
            )
        for kind, entry in additions:
            name = str(entry["name"])
            if kind == "models":
                with blaming(self.folder):
                    (self.folder / kind).mkdir(exist_ok=True)
                save(models[name], self.model_path(name))
            _write(self.folder / kind / f"{_file_name(name)}.json", entry)

    def model_path(self, name: str) -> Path:
        return self.folder / "models" / f"{_file_name(name)}.npz"

    def _runs_of(self, model: str, agent: str) -> Path:
        return self.folder / "runs" / _file_name(model) / _file_name(agent)

    def add(self, key: Key, run: Run) -> None:
        content = key._asdict() | {name: getattr(run, name) for name in (*_SCALARS, "caveats")}
        content |= {"versions": _versions()} | {name: getattr(run, name) for name in _CURVES}
        _write(self._runs_of(key.model, key.agent) / f"{key.run:06}.json", content)

    def runs(self, models: Iterable[str], agents: Iterable[str]) -> dict[Key, Run]:
        found = {}
        for folder in (self._runs_of(model, agent) for model in models for agent in agents):
            for path in folder.glob("[0-9]*.json"):
                with _reading(path) as stored:
                    fields = {name: stored[name] for name in ("agent", *_SCALARS)}
                    fields |= {name: np.array(stored[name], kind) for name, kind in _CURVES.items()}
                    key = Key(*(stored[name] for name in Key._fields))
                    found[key] = Run(**fields, caveats=tuple(stored["caveats"]))
        return found


def load_study(folder: str | os.PathLike[str]) -> Study:
    """Every run stored in a folder that `compare` was given as ``out``, finished study or not."""
    store = Store(folder)
    if not (store.folder / "study.json").is_file():
        raise InputError(f"{store.folder} holds no study: it has no study.json")
    settings, models, agents = (
        store.settings(),
        tuple(store.members("models")),
        tuple(store.members("agents")),
    )
    return Study(
        models=models,
        agents=agents,
        horizon=settings["horizon"],
        seed=settings["seed"],
        delta=settings["delta"],
        failures=(),
        _runs=store.runs(models, agents),
        _sources={name: store.model_path(name) for name in models},
    )
