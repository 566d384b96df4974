"""``ucrlopt interval``."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import ucrlopt as uo

from .._util.errors import InputError
from . import options as _options
from .output import aside, print_json, print_table, say

_FIELDS = ("low", "high", "certified", "delta", "reward_range", "caveats")
_PAIRS_SHOWN = 10
_STATES_SHOWN = 100


def interval(
    path: Annotated[
        Path, Argument(metavar="LOG", help="A table with the columns state, action, reward and next_state.")
    ],
    *,
    rule: Annotated[
        str, Option(metavar="NAME", help="The confidence rule for transitions: a name, or FILE.py:NAME.")
    ] = "mix-ucrl",
    rewards: Annotated[
        str | None, Option(metavar="NAME", help="The rule for rewards. By default that of the same name.")
    ] = None,
    delta: _options.Delta = 0.05,
    reward_range: _options.RewardRange = None,
    states: Annotated[
        str | None,
        Option(metavar="A,B,...", help="Every state's label, or their number, or seen if the log shows all."),
    ] = None,
    actions: Annotated[str | None, Option(metavar="A,B,...", help="The same for actions.")] = None,
    logged_pairs_only: Annotated[
        bool, Option("--logged-pairs-only", help="A visited state has no action but those logged in it.")
    ] = False,
    restart: Annotated[
        str | None, Option(metavar="STATE", help="Where a terminated step leads: a state, or next-row.")
    ] = None,
    autoreset_mode: Annotated[
        str | None,
        Option(
            metavar="MODE", help="Who reset the environment: next-step, same-step, or disabled for the loop."
        ),
    ] = None,
    max_episode_steps: Annotated[
        str | None, Option(metavar="N", help="The time limit, or inf if there is none.")
    ] = None,
    num_envs: Annotated[
        int | None, Option(metavar="N", help="How many environments take turns in the rows.")
    ] = None,
    done: Annotated[
        str | None,
        Option(
            metavar="KIND", help="What a done column marks: terminated, truncated or either, maybe -late."
        ),
    ] = None,
    policy: Annotated[
        Path | None, Option(metavar="PATH", help="Bound this policy's gain: a table of state and action.")
    ] = None,
    baseline: Annotated[
        Path | None, Option(metavar="PATH", help="Find a policy that is no worse than this one.")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="List the pairs whose further visits would halve the interval.")
    ] = False,
    as_json: _options.Json = False,
) -> None:
    """Bound the optimal gain, or a policy's, from a log of transitions."""
    from ..experiments.members import find_part
    from ..io.log_files import read_policy

    if policy and baseline:
        raise InputError("give --policy or --baseline, not both")
    limit = None if max_episode_steps is None else _options.count(max_episode_steps, "--max-episode-steps")
    unneeded = {"reward_range": reward_range is not None, "actions": bool(policy) or logged_pairs_only}
    with _naming_flags(unneeded), aside():
        log = uo.load_log(
            path,
            states=_labels(states),
            actions=_labels(actions),
            restart=restart,
            autoreset_mode=autoreset_mode,
            max_episode_steps=limit,
            num_envs=num_envs,
            done=done,
        )
        tried = log.visits > 0
        available = tried | ~tried.any(axis=1, keepdims=True) if logged_pairs_only else None
        options: dict[str, Any] = {"rule": find_part(rule), "rewards": find_part(rewards), "delta": delta}
        options |= {"reward_range": reward_range, "available": available}
        found = uo.gain_interval(log, policy=policy and read_policy(policy), **options)
        safe = uo.safe_policy(log, read_policy(baseline), **options) if baseline else None
        pairs = found.bottlenecks() if explain else ()
    chosen = {"optimistic": found.optimistic_policy, "pessimistic": found.pessimistic_policy}
    chosen |= {"safe": safe.policy} if safe else {}
    policies = {name: _labelled(log, indices) for name, indices in chosen.items()}
    untried = int((~tried if available is None else available & ~tried).sum())
    caveats = found.caveats
    if logged_pairs_only:
        caveats += ("a visited state is taken to have only its logged actions",)
    if as_json:
        facts: dict[str, Any] = {"log": str(path), "rule": rule, "untried_pairs": untried}
        facts |= {"transitions": log.n_transitions, "states": log.n_states, "actions": log.n_actions}
        facts |= {name: getattr(found, name) for name in _FIELDS} | {"caveats": caveats}
        facts |= {f"{name}_policy": labelled for name, labelled in policies.items()}
        facts |= {"improved": safe.improved, "improvement": safe.improvement} if safe else {}
        print_json(facts | ({"bottlenecks": [pair._asdict() for pair in pairs]} if explain else {}))
        return

    sizes = f"{log.n_transitions:,} transitions, {log.n_states:,} states, {log.n_actions:,} actions"
    say(f"{path}: {sizes}", style="bold")
    whose = "policy's" if policy else "optimal"
    say(f"The {whose} gain is {_between(found)}, except with probability {found.delta:g}.")
    proof = "certified by dual bounds" if found.certified else "not certified: its sets give no dual bound"
    say(f"Rule {rule}; planning is {proof}.")
    if safe:
        outcome = f"earns {_between(safe.candidate)}" if safe.improved else "is the baseline itself"
        say(f"The baseline earns {_between(safe.baseline)}. The safe policy {outcome}.")
    for caveat in caveats:
        say(f"Caveat: {caveat}")
    if untried:
        hint = "" if logged_pairs_only else " If they cannot be played, add --logged-pairs-only."
        say(f"Pairs never tried, which may pay anything and lead anywhere: {untried:,}.{hint}")
    _print_policies(log, {"policy": policies["optimistic"]} if policy else policies)
    if pairs:
        say(f"\nAbout {sum(pair.more_visits for pair in pairs):,} more visits would halve the interval:")
        rows = [
            (*pair[:2], f"{pair.visits:,}", f"{pair.share:.0%}", f"{pair.more_visits:,}") for pair in pairs
        ]
        print_table(rows[:_PAIRS_SHOWN], ("state", "action", "visits", "share", "more visits"), left=2)
        if len(pairs) > _PAIRS_SHOWN:
            say(f"--json has the other {len(pairs) - _PAIRS_SHOWN:,} pairs.")


@contextmanager
def _naming_flags(unneeded: Mapping[str, bool]) -> Iterator[None]:
    """Reword the library's errors so that they name flags, and list only the options that this run needs."""
    from ..io.log_options import NEEDS, Unstated

    try:
        yield
    except Unstated as error:
        needs = {name: NEEDS.get(name, why) for name, why in error.needs.items() if not unneeded.get(name)}
        raise Unstated({_flag(name): _with_flags(why) for name, why in needs.items()}) from None
    except InputError as error:
        error.args = (_with_flags(str(error)),)
        raise


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _with_flags(message: str) -> str:
    options = r"(?<!\S)(?:reward_range|autoreset_mode|max_episode_steps|num_envs)(?=[,.]?(?: |$))"
    return re.sub(options, lambda match: _flag(match[0]), message)


def _labels(text: str | None) -> list[str] | str | int | None:
    """A list of labels, unless it is the word seen or a count. A comma after one label makes it a list."""
    if text is None or text == "seen":
        return text
    if text.isdecimal() and int(text) > 0:
        return int(text)
    return [label.strip() for label in text.removesuffix(",").split(",")]


def _labelled(log: "uo.TransitionLog", policy: Any) -> dict[Any, Any]:
    return {state: log.actions[action] for state, action in zip(log.states, policy.tolist(), strict=True)}


def _between(found: "uo.GainInterval") -> str:
    """Rounded outwards, so that the printed ends still hold, and with digits enough to tell them apart."""
    offset = max(abs(found.low), abs(found.high)) / (found.high - found.low or 1)
    digits = min(max(6, len(f"{offset:.0f}") + 2), 17)
    low = Context(digits, ROUND_FLOOR).create_decimal(found.low)
    high = Context(digits, ROUND_CEILING).create_decimal(found.high)
    return f"between {low:g} and {high:g}"


def _print_policies(log: "uo.TransitionLog", policies: Mapping[str, Mapping[Any, Any]]) -> None:
    shown = zip(log.states[:_STATES_SHOWN], log.visits.sum(axis=1), strict=False)
    rows = (
        (state, *(policy[state] for policy in policies.values()), f"{visits:,}") for state, visits in shown
    )
    say()
    print_table(rows, ("state", *policies, "visits"), left=1 + len(policies))
    if log.n_states > _STATES_SHOWN:
        say(f"--json has the other {log.n_states - _STATES_SHOWN:,} states.")
