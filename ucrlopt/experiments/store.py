"""A study on disk, as docs/studies.md specifies. Each file is written whole or not at all."""

import dataclasses
import functools
import hashlib
import json
import os
import platform
import re
import uuid
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import metadata
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._util.errors import InputError
from ..io.files import blaming
from ..io.save import save
from ..mdp.model import MDP
from ..simulation.run import Run
from .jobs import Failure, Key, Outcome, Settings
from .study import Study

FORMAT_VERSION = 3
MAX_RUNS = 1_000_000
"""In a whole study. Each run's curves take 7 kB of memory."""
KINDS = ("model", "agent")
_SCALARS = ("horizon", "seed", "delta", "regret", "gap_regret", "episodes", "covered", "max_duality_gap")
_CURVES = {"times": np.int64, "regret_curve": float, "gap_regret_curve": float}
_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=lambda array: array.tolist())


@functools.cache
def versions() -> dict[str, str]:
    libraries = ("ucrlopt", "numpy", "scipy", "numba", "cvxpy")
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in libraries}


def _file_name(name: str) -> str:
    """Readable, safe on every file system, and distinct for names that differ only in case or signs."""
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()
    return f"{re.sub('[^a-z0-9]+', '-', name.lower())[-40:].strip('-') or 'x'}-{digest[:8]}"


def _write(path: Path, content: Mapping[str, Any], *, replace: bool = False) -> None:
    """Unless ``replace``, a file is never changed: of processes that write it at once, the first wins."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    with blaming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8") as file:
                file.write(_ENCODER.encode(content) + "\n")
                file.flush()
                os.fsync(file.fileno())
            if not replace:
                with suppress(OSError):  # Some file systems have no links. There, loading finds a lost race.
                    path.hardlink_to(draft)
            if replace or not path.exists():
                draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _reading(path: Path, remedy: str) -> Iterator[Any]:
    with blaming(path):
        try:
            yield json.loads(path.read_bytes())
        except InputError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"damaged ({error!r}). Restore it, or {remedy}") from None


class Heading(NamedTuple):
    """A study's settings, the release that started it, and the version of its format."""

    settings: Settings
    release: str
    version: int


class Store:
    """Members are ``digests[kind][name]``, for the kinds "model" and "agent"."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        self._digests: dict[str, dict[str, str]] = {}

    def is_started(self) -> bool:
        with blaming(self.folder):
            has_parts = any((self.folder / part).exists() for part in ("models", "agents", "runs"))
            started = (self.folder / "study.json").exists()
            if has_parts and not started:
                raise InputError("it has a models, agents or runs folder but no study.json. Choose another")
        return started

    def start(self, settings: Settings) -> None:
        heading = {"format": "ucrlopt-study", "version": FORMAT_VERSION}
        _write(self.folder / "study.json", heading | settings._asdict() | {"ucrlopt": versions()["ucrlopt"]})

    def heading(self) -> Heading:
        with _reading(self.folder / "study.json", "start again in another folder") as stored:
            if not isinstance(stored, dict) or stored.get("format") != "ucrlopt-study":
                raise InputError("this is not a ucrlopt study")
            if stored["version"] > FORMAT_VERSION:
                raise InputError(f"format {stored['version']} needs a later release of ucrlopt")
            stored.setdefault("simulation", "steps")
            settings = Settings(*(stored[key] for key in Settings._fields))
            return Heading(settings, stored["ucrlopt"], stored["version"])

    def members(self) -> dict[str, dict[str, str]]:
        """The stored digests, in the order in which the members were added."""
        self._digests = {kind: self._members(kind) for kind in KINDS}
        return self._digests

    def _members(self, kind: str) -> dict[str, str]:
        found = []
        for path in self.folder.glob(f"{kind}s/[!.]*.json"):
            with _reading(path, f"delete it and repeat the study with the same {kind}") as member:
                found.append((member["position"], member["name"], member["fingerprint"]))
        return {name: digest for _, name, digest in sorted(found)}

    def add_member(self, kind: str, name: str, digest: str, position: int, *, replace: bool) -> None:
        entry = {"name": name, "position": position, "fingerprint": digest}
        _write(self.folder / f"{kind}s" / f"{_file_name(name)}.json", entry, replace=replace)

    def model_path(self, name: str) -> Path:
        return self.folder / "models" / f"{_file_name(name)}.npz"

    def keep_model(self, name: str, mdp: MDP) -> None:
        if not self.model_path(name).exists():
            save(mdp, self.model_path(name))

    def add_request(self, models: Sequence[str], agents: Sequence[str], runs: int) -> None:
        """Record how many runs these agents are to have on these models, unless that is known already."""
        requested = self.requested()
        if any(requested.get(pair) != runs for pair in product(models, agents)):
            number = max((int(path.name[:6]) for path in self._request_paths()), default=-1) + 1
            request = {"models": models, "agents": agents, "runs": runs}
            digest = hashlib.sha256(_ENCODER.encode(request).encode()).hexdigest()
            _write(self.folder / "requests" / f"{number:06}-{digest[:8]}.json", request)

    def _request_paths(self) -> list[Path]:
        return sorted(self.folder.glob(f"requests/{'[0-9]' * 6}-*.json"))

    def requested(self) -> dict[tuple[str, str], int]:
        """How many runs were last asked of each (model, agent)."""
        counts: dict[tuple[str, str], int] = {}
        for path in self._request_paths():
            with _reading(path, "delete it and repeat the study") as request:
                if request["runs"] not in range(1, MAX_RUNS + 1):
                    raise ValueError(request["runs"])
                counts |= dict.fromkeys(product(request["models"], request["agents"]), int(request["runs"]))
        return counts

    def _path(self, part: str, key: Key) -> Path:
        return self.folder / part / _file_name(key.model) / _file_name(key.agent) / f"{key.run:06}.json"

    def add(self, outcome: Outcome) -> None:
        """Store a run, or a failure, which replaces that of an earlier attempt."""
        key, result = outcome.key, outcome.result
        fingerprints = {kind: self._digests[kind][getattr(key, kind)] for kind in KINDS}
        origin = {"fingerprints": fingerprints, "versions": versions(), "source": outcome.source}
        if isinstance(result, Failure):
            _write(self._path("failures", key), dataclasses.asdict(result) | origin, replace=True)
            return
        content = key._asdict() | {
            name: getattr(result, name) for name in (*_SCALARS, "simulation", "caveats")
        }
        content |= origin | {"files": {self._relative(path): digest for path, digest in outcome.files}}
        _write(self._path("runs", key), content | {name: getattr(result, name) for name in _CURVES})

    def _relative(self, path: str) -> str:
        """A path from the study's folder. It moves with the project, and does not say where that is."""
        with suppress(ValueError):  # On Windows, no relative path leads to another drive.
            return Path(os.path.relpath(path, self.folder.resolve())).as_posix()
        return path

    def failures(self, digests: Mapping[str, Mapping[str, str]]) -> dict[Key, Failure]:
        """The failures of these members. Those of a member that was removed or replaced are left out."""
        found = {}
        for path in self.folder.glob("failures/*/*/[0-9]*.json"):
            with _reading(path, "delete it, and the run will count as missing") as stored:
                key = Key(*(stored[name] for name in Key._fields))
                members = {kind: digests[kind].get(stored[kind]) for kind in KINDS}
                if path == self._path("failures", key) and stored["fingerprints"] == members:
                    found[key] = Failure(*key, stored["seed"], stored["error"], stored["traceback"])
        return found

    def has_runs(self, agent: str) -> bool:
        return any(self.folder.glob(f"runs/*/{_file_name(agent)}/[0-9]*.json"))

    def run_paths(self) -> list[Path]:
        return sorted(self.folder.glob("runs/*/*/[0-9]*.json"))

    def runs(
        self, paths: list[Path], settings: Settings, digests: Mapping[str, Mapping[str, str]]
    ) -> dict[Key, Outcome]:
        """Each run is checked to have been made with these settings and members."""
        found, folder = {}, self.folder.resolve()
        for path in paths:
            with _reading(path, "delete it, and the study will play that run again") as stored:
                key = Key(*(stored[name] for name in Key._fields))
                if path == self._path("runs", key):  # Any other is a stray copy, from a file-syncing tool.
                    _check_run(stored, settings, digests)
                    fields = {name: stored[name] for name in ("agent", *_SCALARS)}
                    fields |= {name: np.array(stored[name], kind) for name, kind in _CURVES.items()}
                    fields["simulation"] = stored.get("simulation", "steps")
                    run = Run(**fields, caveats=tuple(stored["caveats"]))
                    files = dict(stored.get("files", {})).items()
                    read = [(os.path.normpath(folder / name), digest) for name, digest in files]
                    found[key] = Outcome(key, run, stored.get("source", ""), read)
        return found


def _check_run(stored: Any, settings: Settings, digests: Mapping[str, Mapping[str, str]]) -> None:
    expected = settings.of_run(stored["run"])
    for name in ("horizon", "seed", "delta"):
        if stored[name] != expected[name]:
            raise InputError(
                f"this run's {name} is {stored[name]}, but the study's would be {expected[name]}. "
                "Move it out of the folder"
            )
    for kind in KINDS:
        name = stored[kind]
        if name not in digests[kind]:
            raise InputError(
                f"its {kind} {name!r} has lost its file {kind}s/{_file_name(name)}.json. Restore that, "
                f"repeat the study with the same {kind}, or move its runs out of the folder"
            )
        # Format 1 has no fingerprints in its runs.
        if stored.get("fingerprints", {}).get(kind, digests[kind][name]) != digests[kind][name]:
            raise InputError(
                f"this run was made with another {kind} named {name!r}. Give the new {kind} a new name, or "
                "move the old one's runs out of the folder"
            )


def load_study(folder: str | os.PathLike[str]) -> Study:
    """The study in a folder that `compare` was given as ``out``, finished or not.

    Runs that raised are in `Study.failures`, and those that were never played in `Study.missing`. If there
    are any, this warns.
    """
    study = read_study(folder)
    if study.failures or study.missing:
        counts = f"{len(study.failures):,} of its runs failed, and {len(study.missing):,} are missing"
        warnings.warn(f"the study in {folder} is incomplete: {counts}", stacklevel=2)
    return study


def read_study(folder: str | os.PathLike[str]) -> Study:
    """`load_study`, without its warning."""
    store = Store(folder)
    if not (store.folder / "study.json").is_file():
        raise InputError(f"{store.folder} holds no study: it has no study.json")
    heading = store.heading()
    paths = store.run_paths()  # Before the members, to which a study that is under way may still add.
    digests = store.members()
    models, agents = tuple(digests["model"]), tuple(digests["agent"])
    outcomes = store.runs(paths, heading.settings, digests)
    runs = {key: outcome.result for key, outcome in outcomes.items() if isinstance(outcome.result, Run)}
    failures = {key: failure for key, failure in sorted(store.failures(digests).items()) if key not in runs}
    ended = runs.keys() | failures.keys()
    pairs = list(product(models, agents))
    requested = store.requested() if heading.version >= 3 else _inferred_requests(pairs, ended)
    return Study(
        models=models,
        agents=agents,
        **heading.settings._asdict(),
        failures=tuple(failures.values()),
        missing=tuple(_missing(pairs, requested, ended)),
        release=heading.release,
        caveats=tuple(_caveats(heading)),
        _runs=runs,
        _sources={name: store.model_path(name) for name in models},
    )


def _missing(
    pairs: Sequence[tuple[str, str]], requested: Mapping[tuple[str, str], int], ended: Collection[Key]
) -> Iterator[Key]:
    """The runs that neither finished nor failed, though they were asked for or a later run has ended."""
    counts = Counter(requested)
    for model, agent, number in ended:
        counts[model, agent] = max(counts[model, agent], number + 1)
    for pair in pairs:
        keys = (Key(*pair, number) for number in range(counts[pair]))
        yield from (key for key in keys if key not in ended)


def _inferred_requests(
    pairs: Sequence[tuple[str, str]], ended: Collection[Key]
) -> dict[tuple[str, str], int]:
    """Formats 1 and 2 record no request.

    There, an agent is known to lack runs if their numbers have a gap, or if it or a model has none at all.
    Its runs are then counted up to the highest number in the study.
    """
    most = max((key.run for key in ended), default=0) + 1
    played_models = {key.model for key in ended}
    played_agents = {key.agent for key in ended}
    agents_with_gaps = {key.agent for key in _missing(pairs, {}, ended)}
    return {
        (model, agent): most
        for model, agent in pairs
        if agent in agents_with_gaps or model not in played_models or agent not in played_agents
    }


def _caveats(heading: Heading) -> Iterator[str]:
    if heading.release != versions()["ucrlopt"] or heading.version != FORMAT_VERSION:
        yield f"The agents are those of ucrlopt {heading.release}, with its defaults."
    if heading.version < 3:
        yield "That release stored no record of failed or interrupted runs, so only gaps can be reported."
