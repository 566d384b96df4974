"""`compare_widths`: which of several rules gives the tighter sets."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

import ucrlopt as uo

from .._inputs import Array, count, generator
from ._inputs import MOST_RUNS, Clock, check_room, distribution, probability, time_at

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Rule = Callable[..., Any] | str


@dataclass(frozen=True, repr=False, eq=False)
class Widths:
    """The outcome of `compare_widths`. It prints as a table.

    Attributes:
        n: The sample sizes, two a decade.
        widths: For each rule's name, its mean width at each. NaN where the oracle gave no answer.
    """

    n: Array
    widths: Mapping[str, Array]

    def plot(self) -> "Figure":
        """Each rule's width against n, and its ratio to the first rule's."""
        from ._plot import widths_figure

        return widths_figure(self)

    def __repr__(self) -> str:
        shown, margin = slice((len(self.n) - 1) % 2, None, 2), max(map(len, [*self.widths, "width at n"]))
        lines = [f"{'width at n':<{margin}}" + "".join(f" {n:>10,}" for n in self.n[shown])]
        for name, widths in self.widths.items():
            lines.append(f"{name:<{margin}}" + "".join(f" {width:>10.4g}" for width in widths[shown]))
        return "\n".join(lines)


def compare_widths(
    rules: Iterable[_Rule] | Mapping[str, _Rule],
    p: ArrayLike,
    *,
    u: ArrayLike | None = None,
    delta: float = 0.05,
    horizon: int = 10_000,
    runs: int = 30,
    seed: int = 0,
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
    truth, rng, delta = distribution(p, "p"), generator(seed), probability(delta, "delta")
    steps, runs = count(horizon, "horizon", 1, 10**15), count(runs, "runs", 1, MOST_RUNS)
    check_room(runs, len(truth))
    sizes = np.unique(np.geomspace(1, steps, 1 + int(np.ceil(2 * np.log10(steps)))).round().astype(np.int64))
    samples = rng.multinomial(np.diff(sizes, prepend=0)[:, None], truth, (len(sizes), runs)).cumsum(axis=0)
    objectives: Any = rng.random((runs, len(truth))) if u is None else u
    whole = _spread(uo.L1Ball.batch(np.tile(truth, (runs, 1)), np.inf), objectives)
    if not whole.all():
        raise uo.InputError("every set has width 0 along a constant u, or on one state")
    widths = {}
    for name, rule in _labelled(rules).items():
        told = functools.partial(rule, pair=pair, n_actions=n_actions, n_pairs=n_pairs, n_reached=n_reached)
        batches = (told(counts, delta, t=time_at(t, int(counts[0].sum()))) for counts in samples)
        widths[name] = np.array([np.mean(_spread(sets, objectives) / whole) for sets in batches])
    return Widths(sizes, widths)


def _spread(sets: uo.SetBatch, u: Any) -> Array:
    try:
        return sets.maximize(u).value + sets.maximize(np.negative(u, dtype=float)).value
    except uo.OracleError:
        return np.full(len(sets), np.nan)


def _labelled(rules: Any) -> dict[str, uo.Rule]:
    if isinstance(rules, Mapping):
        labelled = {str(label): uo.rule(rule) for label, rule in rules.items()}
    else:
        labelled = {}
        for rule in map(uo.rule, [rules] if isinstance(rules, str) or callable(rules) else rules):
            labelled[f"{rule.name} ({len(labelled) + 1})" if rule.name in labelled else rule.name] = rule
    if not labelled:
        raise uo.InputError("rules holds no rule to compare")
    return labelled
