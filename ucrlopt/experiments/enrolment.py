"""Starting or resuming a stored study, which must never mix the runs of different code or settings."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from .._util.errors import InputError
from ..io.load import load
from ..simulation.run import Run
from .files_read import file_digest
from .identity import model_digest, source_digest
from .jobs import Failure, Key, Outcome, Settings
from .members import Cast
from .store import FORMAT_VERSION, KINDS, Store, versions

_Digests = Mapping[str, Mapping[str, str]]
_Player = Callable[[Sequence[Key], Cast], Iterable[Outcome]]


def enrol(store: Store, settings: Settings, cast: Cast, runs: int, play: _Player) -> dict[Key, Run]:
    """Start or extend the study, and return the runs that it holds. A conflict changes nothing.

    Args:
        runs: How many runs are asked of each agent on each model.
        play: Plays runs where the study's new runs will be played.
    """
    given = {
        "model": {name: model_digest(mdp) for name, mdp in cast.models.items()},
        "agent": {name: identity.digest for name, identity in cast.identities.items()},
    }
    if not store.is_started():
        store.start(settings)
    paths, known = store.run_paths(), store.members()
    # An agent that has only ever failed has no runs to mix, so it may be corrected under the same name.
    failed = {key.agent for key in store.failures(known)}
    replaceable = {name for name in failed if not store.has_runs(name)}
    binding = known | {"agent": {name: d for name, d in known["agent"].items() if name not in replaceable}}
    _refuse(store, [*_other_settings(store, settings), *_other_members(binding, given)])
    everyone = {kind: known[kind] | given[kind] for kind in KINDS}
    stored = store.runs(paths, settings, everyone)
    _refuse(store, list(_other_behaviour(store, stored, cast, play)))

    for kind in KINDS:
        for position, (name, digest) in enumerate(everyone[kind].items()):
            if known[kind].get(name) != digest:
                store.add_member(kind, name, digest, position, replace=name in known[kind])
    _refuse(store, list(_other_members(store.members(), given)))  # Another process may have been quicker.
    store.add_request(list(cast.models), list(cast.parcels), runs)
    for name, mdp in cast.models.items():
        store.keep_model(name, mdp)
    return {key: _run_of(outcome) for key, outcome in stored.items()}


def _refuse(store: Store, conflicts: list[str]) -> None:
    if conflicts:
        raise InputError(
            f"{store.folder} holds a study whose {' and whose '.join(conflicts)}. Nothing was changed. "
            "Use the stored settings, give a changed model or agent a new name, or choose another folder"
        )


def _other_settings(store: Store, settings: Settings) -> Iterator[str]:
    stored, release, version = store.heading()
    if release != versions()["ucrlopt"]:
        yield f"ucrlopt is {release}, not {versions()['ucrlopt']}"
        return
    if version != FORMAT_VERSION:
        yield f"format is {version}, not {FORMAT_VERSION}"
        return
    for name, old, new in zip(Settings._fields, stored, settings, strict=True):
        if old != new:
            yield f"{name} is {old}, not {new}"


def _other_members(known: _Digests, given: _Digests) -> Iterator[str]:
    for kind, what in ("model", "numbers"), ("agent", "code or options"):
        for name, digest in given[kind].items():
            if known[kind].get(name, digest) != digest:
                yield f"{kind} {name!r} had other {what}"


def _other_behaviour(store: Store, stored: Mapping[Key, Outcome], cast: Cast, play: _Player) -> Iterator[str]:
    """A digest cannot see all that an agent depends on, so stored runs are played again, to their ends.

    One run is replayed for each model. If a file that an agent read has changed, all of its runs are.
    """
    suspects = {agent: _suspect_runs(stored, agent, cast) for agent in cast.parcels}
    names = {key.model for keys in suspects.values() for key in keys}
    cast = cast.with_models({name: cast.models.get(name) or load(store.model_path(name)) for name in names})

    def replay(keys: Iterable[Key]) -> dict[Key, Outcome]:
        return {outcome.key: outcome for outcome in play(list(keys), cast)}

    first_runs = [
        min(key for key in keys if key.model == model)
        for keys in suspects.values()
        for model in sorted({key.model for key in keys})
    ]
    replayed = replay(first_runs)
    for agent, keys in suspects.items():
        again = {key: outcome for key, outcome in replayed.items() if key.agent == agent}
        changed = _changed_file([stored[key] for key in keys], again.values())
        if changed and _first_difference(stored, again) is None:
            again |= replay(key for key in keys if key not in again)
        key = _first_difference(stored, again)
        if key is None:
            continue
        if _first_difference(again, replay([key])) is None:
            yield (
                f"agent {agent!r} had other code, data or libraries: "
                f"it now plays run {key.run} differently on {key.model}"
            )
        elif changed:
            yield f"agent {agent!r} read {changed}, which has changed, and cannot repeat a run from its seed"
        else:
            checked = "only its code and the files that it read were checked to be the same"
            warnings.warn(f"{agent} does not repeat a run from its seed, so {checked}", stacklevel=4)


def _suspect_runs(stored: Mapping[Key, Outcome], agent: str, cast: Cast) -> list[Key]:
    """An agent's stored runs that it might not repeat: on the given models, or else on one other."""
    keys = sorted(key for key in stored if key.agent == agent)
    if cast.identities[agent].is_builtin:
        keys = [key for key in keys if stored[key].source != source_digest()]
    return [key for key in keys if key.model in cast.models] or [
        key for key in keys if key.model == keys[0].model
    ]


def _changed_file(stored: Iterable[Outcome], replayed: Iterable[Outcome]) -> str | None:
    """A file that a stored run read, and whose content the agent may not get any more.

    A replay shows only some of the files, so the others are looked for at their paths. That is not enough if
    the replay read something new, which may have taken a file's place.
    """
    before = {entry for outcome in stored for entry in outcome.files}
    current = {digest for outcome in replayed for _, digest in outcome.files}
    has_new_content = not current <= {digest for _, digest in before}
    for path, digest in sorted(before):
        if digest not in current and (has_new_content or digest != file_digest(path)):
            return path
    return None


def _first_difference(before: Mapping[Key, Outcome], after: Mapping[Key, Outcome]) -> Key | None:
    return next((key for key in sorted(after) if not _agree(_run_of(before[key]), _run_of(after[key]))), None)


def _run_of(outcome: Outcome) -> Run:
    if isinstance(outcome.result, Failure):
        model, agent, number = outcome.key
        raise InputError(f"{agent} now fails in its stored run {number} on {model}: {outcome.result.error}")
    return outcome.result


def _agree(first: Run, second: Run) -> bool:
    """Whether two runs are the same, but for rounding."""
    if (first.episodes, first.covered) != (second.episodes, second.covered):
        return False
    if not np.array_equal(first.times, second.times):
        return False
    one, other = (np.array([run.regret_curve, run.gap_regret_curve]) for run in (first, second))
    return bool(np.abs(one - other).max() <= 1e-9 * np.abs(other).max())
