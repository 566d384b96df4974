"""``ucrlopt interval``."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import ucrlopt as uo

from . import _options
from ._output import aside, print_json, print_table, say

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
        str | None, Option(metavar="A,B,...", help="Every state's label, if the log may have missed some.")
    ] = None,
    actions: Annotated[str | None, Option(metavar="A,B,...", help="The same for actions.")] = None,
    logged_pairs_only: Annotated[
        bool, Option("--logged-pairs-only", help="A visited state has no action but those logged in it.")
    ] = False,
    as_json: _options.Json = False,
) -> None:
    """Bound the optimal gain from a log of transitions."""
    from ..experiments._members import find_part

    log = uo.load_log(path, states=_labels(states), actions=_labels(actions))
    tried = log.visits > 0
    available = tried | ~tried.any(axis=1, keepdims=True) if logged_pairs_only else None
    with aside():
        options: dict[str, Any] = {"delta": delta, "reward_range": reward_range, "available": available}
        found = uo.gain_interval(log, find_part(rule), rewards=find_part(rewards), **options)
    policies = {
        name: {state: log.actions[action] for state, action in zip(log.states, policy.tolist(), strict=True)}
        for name, policy in [
            ("optimistic", found.optimistic_policy),
            ("pessimistic", found.pessimistic_policy),
        ]
    }
    untried = int((~tried if available is None else available & ~tried).sum())
    if as_json:
        sizes = {"transitions": log.n_transitions, "states": log.n_states, "actions": log.n_actions}
        facts = {"log": str(path), "rule": rule, **sizes, "untried_pairs": untried}
        print_json(facts | vars(found) | {f"{name}_policy": policy for name, policy in policies.items()})
        return
    say(
        f"{path}: {log.n_transitions:,} transitions, {log.n_states:,} states, {log.n_actions:,} actions",
        style="bold",
    )
    # Rounded outwards, the printed ends still hold.
    low, high = (
        Context(6, ROUND_FLOOR).create_decimal(found.low),
        Context(6, ROUND_CEILING).create_decimal(found.high),
    )
    say(f"The optimal gain is between {low:g} and {high:g}, except with probability {found.delta:g}.")
    proof = "certified by dual bounds" if found.certified else "not certified: its sets give no dual bound"
    say(f"Rule {rule}; planning is {proof}.")
    for caveat in found.caveats:
        say(f"Caveat: {caveat}")
    if untried:
        hint = "" if logged_pairs_only else " If they cannot be played, add --logged-pairs-only."
        say(f"Pairs never tried, which may pay anything and lead anywhere: {untried:,}.{hint}")
    say()
    shown = zip(log.states[:_STATES_SHOWN], log.visits.sum(axis=1), strict=False)
    rows = (
        (state, *(policy[state] for policy in policies.values()), f"{visits:,}") for state, visits in shown
    )
    print_table(rows, ("state", *policies, "visits"), left=3)
    if log.n_states > _STATES_SHOWN:
        say(f"--json has the other {log.n_states - _STATES_SHOWN:,} states.")


def _labels(text: str | None) -> list[Any] | None:
    return None if text is None else [label.strip() for label in text.split(",")]
