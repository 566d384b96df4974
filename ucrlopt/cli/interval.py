"""``ucrlopt interval``: bounding a gain from a log, with `gain_interval` and `safe_policy`."""

import functools
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import ucrlopt as uo

from .._util.errors import InputError
from . import options
from .output import format_bounds, print_json, print_line, print_table, stdout_to_stderr

if TYPE_CHECKING:
    from .._util.arrays import Label, Policy

_MAX_PAIRS_SHOWN = 10
_MAX_STATES_SHOWN = 100
_MIN_DIGITS = 6
_MAX_DIGITS = 17
"""This many significant digits tell any two floats apart."""

_PYTHON_ARGUMENT = re.compile(
    r"(?<!\S)(?:reward_range|autoreset_mode|max_episode_steps|num_envs)(?=[,.]?(?: |$))"
)
"""An argument whose flag is spelt differently, as a whole word and not within a path or a quoted heading."""


def interval(
    path: Annotated[
        Path, Argument(metavar="LOG", help="A table with the columns state, action, reward and next_state.")
    ],
    *,
    rule: Annotated[
        str, Option(metavar="NAME", help="The confidence rule for transitions: a name, or FILE.py:NAME.")
    ] = "mix-ucrl",
    rewards: Annotated[
        str | None,
        Option(metavar="NAME", help="The rule for rewards. By default as --rule, or else mix-ucrl."),
    ] = None,
    delta: options.Delta = 0.05,
    reward_range: options.RewardRange = None,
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
            metavar="MODE",
            help="How the environment was reset: next-step, same-step, or disabled if your loop did it.",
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
            metavar="KIND",
            help="What a done column marks: terminated, truncated or either. Add -late, as in either-late, "
            "if it is true on the row after the last step.",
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
    as_json: options.Json = False,
) -> None:
    """Bound the optimal gain, or a policy's, from a log of transitions."""
    from ..experiments.inputs import resolve_part
    from ..io.tables import read_policy

    if policy and baseline:
        raise InputError("give --policy or --baseline, not both")
    time_limit = None
    if max_episode_steps is not None:
        time_limit = options.parse_count(max_episode_steps, "--max-episode-steps")
    # `load_log` cannot see the other flags, so its error may ask for something that they make unnecessary.
    not_needed = set()
    if reward_range is not None:
        not_needed.add("reward_range")
    if policy or logged_pairs_only:
        not_needed.add("actions")

    with _errors_naming_flags(not_needed), stdout_to_stderr():
        log = uo.load_log(
            path,
            states=_parse_labels(states),
            actions=_parse_labels(actions),
            restart=restart,
            autoreset_mode=autoreset_mode,
            max_episode_steps=time_limit,
            num_envs=num_envs,
            done=done,
        )
        is_untried = log.visits == 0
        available = None
        if logged_pairs_only:
            # A state that was never visited keeps all of its actions.
            available = ~is_untried | is_untried.all(axis=1, keepdims=True)
            is_untried &= available
        region_options = {
            "rule": resolve_part(rule),
            "rewards": None if rewards is None else resolve_part(rewards),
            "delta": delta,
            "reward_range": reward_range,
            "available": available,
        }
        gain = uo.gain_interval(log, policy=read_policy(policy) if policy else None, **region_options)
        result = _IntervalResult(
            path=path,
            log=log,
            rule=rule,
            has_given_policy=policy is not None,
            logged_pairs_only=logged_pairs_only,
            n_untried=int(is_untried.sum()),
            gain=gain,
            safe=uo.safe_policy(log, read_policy(baseline), **region_options) if baseline else None,
            bottlenecks=gain.bottlenecks() if explain else None,
        )

    if as_json:
        print_json(_result_as_json(result))
        return
    _print_summary(result)
    _print_policies(result)
    if result.bottlenecks:
        _print_bottlenecks(result.bottlenecks)


def _parse_labels(text: str | None) -> list[str] | str | int | None:
    """Parse ``--states`` or ``--actions``: the word "seen", a count, or labels separated by commas.

    A trailing comma makes one label a list, so ``3,`` is the label 3 and not a count.
    """
    if text is None or text == "seen":
        return text
    if text.isdecimal() and int(text) > 0:
        return int(text)
    return [label.strip() for label in text.removesuffix(",").split(",")]


@contextmanager
def _errors_naming_flags(not_needed: Collection[str]) -> Iterator[None]:
    """Reword the library's errors so that they name flags, such as ``--num-envs``, and not Python arguments.

    An error does not ask for the arguments in ``not_needed``.
    """
    from ..io.logs.options import INTERVAL_OPTIONS, MissingOptionsError

    try:
        yield
    except MissingOptionsError as error:
        reasons = {
            _flag(option): _replace_options_by_flags(INTERVAL_OPTIONS.get(option, reason))
            for option, reason in error.missing.items()
            if option not in not_needed
        }
        raise MissingOptionsError(reasons) from None
    except InputError as error:
        error.args = (_replace_options_by_flags(str(error)),)
        raise


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _replace_options_by_flags(message: str) -> str:
    return _PYTHON_ARGUMENT.sub(lambda match: _flag(match[0]), message)


@dataclass(frozen=True)
class _IntervalResult:
    """All that the command prints.

    Attributes:
        rule: The confidence rule, as the user typed it.
        has_given_policy: Whether ``gain`` bounds the gain of the user's policy, and not the optimal gain.
        logged_pairs_only: Whether a visited state was taken to have only its logged actions.
        n_untried: How many available pairs the log lacks.
        safe: The safe policy, if there was a baseline.
        bottlenecks: The interval's bottlenecks, if they were asked for.
    """

    path: Path
    log: "uo.TransitionLog"
    rule: str
    has_given_policy: bool
    logged_pairs_only: bool
    n_untried: int
    gain: "uo.GainInterval"
    safe: "uo.SafePolicy | None"
    bottlenecks: "Sequence[uo.Bottleneck] | None"

    @property
    def caveats(self) -> tuple[str, ...]:
        if self.logged_pairs_only:
            return (*self.gain.caveats, "a visited state is taken to have only its logged actions")
        return self.gain.caveats

    @functools.cached_property
    def policies(self) -> "dict[str, dict[Label, Label]]":
        """The optimistic, pessimistic and safe policies, each as a mapping between the log's labels."""
        policies = {"optimistic": self.gain.optimistic_policy, "pessimistic": self.gain.pessimistic_policy}
        if self.safe:
            policies["safe"] = self.safe.policy
        return {name: _policy_in_labels(self.log, policy) for name, policy in policies.items()}


def _policy_in_labels(log: "uo.TransitionLog", policy: "Policy") -> "dict[Label, Label]":
    return {state: log.actions[int(action)] for state, action in zip(log.states, policy, strict=True)}


def _result_as_json(result: _IntervalResult) -> dict[str, object]:
    content: dict[str, object] = {
        "log": str(result.path),
        "rule": result.rule,
        "untried_pairs": result.n_untried,
        "transitions": result.log.n_transitions,
        "states": result.log.n_states,
        "actions": result.log.n_actions,
        "low": result.gain.low,
        "high": result.gain.high,
        "certified": result.gain.certified,
        "delta": result.gain.delta,
        "reward_range": result.gain.reward_range,
        "caveats": result.caveats,
    }
    for name, policy in result.policies.items():
        content[f"{name}_policy"] = policy
    if result.safe:
        content["improved"] = result.safe.improved
        content["improvement"] = result.safe.improvement
    if result.bottlenecks is not None:
        content["bottlenecks"] = [bottleneck._asdict() for bottleneck in result.bottlenecks]
    return content


def _print_summary(result: _IntervalResult) -> None:
    log, gain, safe = result.log, result.gain, result.safe
    sizes = f"{log.n_transitions:,} transitions, {log.n_states:,} states, {log.n_actions:,} actions"
    print_line(f"{result.path}: {sizes}", style="bold")
    subject = "policy's gain" if result.has_given_policy else "optimal gain"
    print_line(f"The {subject} is {_format_interval(gain)}, except with probability {gain.delta:g}.")
    status = "certified by dual bounds" if gain.certified else "not certified: its sets give no dual bound"
    print_line(f"Rule {result.rule}; planning is {status}.")
    if safe:
        choice = f"earns {_format_interval(safe.candidate)}" if safe.improved else "is the baseline itself"
        print_line(f"The baseline earns {_format_interval(safe.baseline)}. The safe policy {choice}.")
    for caveat in result.caveats:
        print_line(f"Caveat: {caveat}")
    if result.n_untried:
        hint = "" if result.logged_pairs_only else " If they cannot be played, add --logged-pairs-only."
        print_line(
            f"Pairs never tried, which may pay anything and lead anywhere: {result.n_untried:,}.{hint}"
        )


def _format_interval(gain: "uo.GainInterval") -> str:
    """Return "between LOW and HIGH", rounded outwards so that the printed interval still holds."""
    # If the ends are about 10ᵏ times the width, they share about k leading digits. Print two digits more.
    size_over_width = max(abs(gain.low), abs(gain.high)) / (gain.high - gain.low or 1)
    n_shared_digits = len(f"{size_over_width:.0f}")
    digits = min(max(_MIN_DIGITS, n_shared_digits + 2), _MAX_DIGITS)
    low, high = format_bounds(gain.low, gain.high, digits)
    return f"between {low} and {high}"


def _print_policies(result: _IntervalResult) -> None:
    log = result.log
    # If the user gave a policy, then the optimistic and the pessimistic policy are both that one.
    policies = {"policy": result.policies["optimistic"]} if result.has_given_policy else result.policies
    rows = []
    for state, visits in zip(log.states[:_MAX_STATES_SHOWN], log.visits.sum(axis=1), strict=False):
        actions = [policy[state] for policy in policies.values()]
        rows.append((state, *actions, f"{visits:,}"))
    print_line()
    print_table(rows, ("state", *policies, "visits"), n_left_aligned=1 + len(policies))
    if log.n_states > _MAX_STATES_SHOWN:
        print_line(f"--json has the other {log.n_states - _MAX_STATES_SHOWN:,} states.")


def _print_bottlenecks(pairs: "Sequence[uo.Bottleneck]") -> None:
    print_line(f"\nAbout {sum(pair.more_visits for pair in pairs):,} more visits would halve the interval:")
    rows = [
        (pair.state, pair.action, f"{pair.visits:,}", f"{pair.share:.0%}", f"{pair.more_visits:,}")
        for pair in pairs[:_MAX_PAIRS_SHOWN]
    ]
    print_table(rows, ("state", "action", "visits", "share", "more visits"), n_left_aligned=2)
    if len(pairs) > _MAX_PAIRS_SHOWN:
        print_line(f"--json has the other {len(pairs) - _MAX_PAIRS_SHOWN:,} pairs.")
