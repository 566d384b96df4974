"""`compare_widths` and `compare_reward_widths`: which of several rules is the tighter."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import ucrlopt as uo
from ucrlopt._util.validation import check_integer

from ..core.search import seeded_generator
from .inputs import MOST_RUNS, Clock, check_room, distribution, probability, time_at
from .laws import Law
from .rewards import any_reward_rule
from .sizer import Sizer, transition_rule
from .streams import StreamRule
from .widths_report import Widths

_Rules = Iterable[Callable[..., Any] | str] | Mapping[str, Callable[..., Any] | str]
_LONGEST_STREAM = 10**6


def compare_widths(
    rules: _Rules,
    p: ArrayLike,
    *,
    u: ArrayLike | None = None,
    delta: float = 0.05,
    horizon: int = 10_000,
    runs: int = 30,
    seed: int = 0,
    support: ArrayLike | bool | None = None,
    t: Clock = None,
    pair: tuple[int, int] = (0, 0),
    n_actions: int = 1,
    n_pairs: int = 1,
    n_reached: int | None = None,
) -> Widths:
    """Each rule's mean of (max q·u − min q·u)/sp(u) over its sets, on the same counts drawn from ``p``.

    The whole simplex has width 1. A narrow set is worth nothing unless it passes `check_coverage`, whose
    other arguments these are.

    Args:
        rules: A list of rules, or a dict from labels to rules.
        u: The objective, such as a model's bias. By default each run draws one, uniformly from a cube.
    """
    truth = distribution(p, "p")
    delta = probability(delta, "delta")
    sizes = _sample_sizes(horizon, 10**15)
    runs = check_integer(runs, "runs", most=MOST_RUNS)
    check_room(runs, len(truth))
    rng = seeded_generator(seed)
    samples = rng.multinomial(np.diff(sizes, prepend=0)[:, None], truth, (len(sizes), runs)).cumsum(axis=0)
    objectives: Any = rng.random((runs, len(truth))) if u is None else u
    whole = _spread(uo.L1Ball.batch(np.tile(truth, (runs, 1)), np.inf), objectives)
    if not whole.all():
        raise uo.InputError("every set has width 0 along a constant u, or on one state")
    labelled = _labelled(rules, transition_rule)
    widths = {name: np.zeros(len(sizes)) for name in labelled}
    with uo.Progress("comparing widths", len(labelled) * len(sizes)) as bar:
        for name, rule in labelled.items():
            sizer = Sizer(
                rule, t, support, pair=pair, n_actions=n_actions, n_pairs=n_pairs, n_reached=n_reached
            )
            for place, counts in enumerate(samples):
                widths[name][place] = np.mean(_spread(sizer(counts, delta, truth), objectives) / whole)
                bar.advance()
    return Widths(sizes, widths, _caveats(labelled))


def compare_reward_widths(
    rules: _Rules,
    law: Any,
    *,
    delta: float = 0.05,
    horizon: int = 10_000,
    runs: int = 30,
    seed: int = 0,
    t: Clock = None,
    pair: tuple[int, int] = (0, 0),
    n_states: int = 1,
    n_actions: int = 1,
    n_pairs: int = 1,
) -> Widths:
    """Each reward rule's mean of upper − lower, within [0, 1], on the same rewards drawn from ``law``.

    The arguments are those of `check_reward_coverage`, and rules of both its kinds can be mixed.

    Args:
        rules: A list of reward rules, or a dict from labels to them.
    """
    truth = Law(law)
    delta = probability(delta, "delta")
    sizes = _sample_sizes(horizon, _LONGEST_STREAM)
    runs = check_integer(runs, "runs", most=MOST_RUNS)
    rng = seeded_generator(seed)
    told: dict[str, Any] = {"pair": pair, "n_states": n_states, "n_actions": n_actions, "n_pairs": n_pairs}
    labelled = _labelled(rules, any_reward_rule)

    def bounds(rule: uo.RewardRule | StreamRule, rewards: np.ndarray) -> np.ndarray:
        if isinstance(rule, StreamRule):
            return rule.bounds(rewards, sizes, delta)
        samples = {int(n): rewards[:n] for n in sizes}
        return np.transpose(
            [rule(x.mean(), x.var(), n, delta, t=time_at(t, n), **told) for n, x in samples.items()]
        )

    for rule in labelled.values():
        if isinstance(rule, StreamRule):
            rule.check_causal(sizes[-1], delta, seeded_generator(seed))
    widths = {name: np.zeros(len(sizes)) for name in labelled}
    with uo.Progress("comparing widths", runs) as bar:
        for _ in range(runs):
            rewards = truth.draw(sizes[-1], rng)
            for name, rule in labelled.items():
                lower, upper = bounds(rule, rewards)
                widths[name] += np.maximum(upper - lower, 0) / runs
            bar.advance()
    return Widths(sizes, widths, _caveats(labelled), "upper − lower")


def _sample_sizes(horizon: int, longest: int) -> np.ndarray:
    steps = check_integer(horizon, "horizon", most=longest)
    return np.unique(np.geomspace(1, steps, 1 + int(np.ceil(2 * np.log10(steps)))).round().astype(np.int64))


def _spread(sets: uo.SetBatch, u: Any) -> np.ndarray:
    try:
        return sets.maximize(u).value + sets.maximize(np.negative(u, dtype=float)).value
    except uo.OracleError:
        return np.full(len(sets), np.nan)


def _labelled(rules: Any, build: Callable[[Any], Any]) -> dict[str, Any]:
    if isinstance(rules, Mapping):
        labelled = {str(label): build(rule) for label, rule in rules.items()}
    else:
        labelled = {}
        for rule in map(
            build, rules if isinstance(rules, Iterable) and not isinstance(rules, str) else [rules]
        ):
            labelled[f"{rule.name} ({len(labelled) + 1})" if rule.name in labelled else rule.name] = rule
    if not labelled:
        raise uo.InputError("rules holds no rule to compare")
    return labelled


def _caveats(labelled: Mapping[str, Any]) -> dict[str, str]:
    return {name: rule.caveat for name, rule in labelled.items() if rule.caveat}
