"""Published regret bounds, evaluated on a model."""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from .._arrays import failure_probability, whole
from ..mdp._model import MDP
from ..mdp._solve import solve
from ..mdp._structure import structure


@dataclass(frozen=True)
class RegretBound:
    """The leading term of a regret bound, in the model's reward units.

    Attributes:
        value: The leading term.
        formula: That term in symbols.
        order_only: No constant or logarithm is included, so the value shows growth and bounds nothing.
        remainder: The order of the next term where one is stated, or 0. At short horizons it can dominate.
    """

    value: float
    formula: str
    order_only: bool
    remainder: float


def regret_bounds(mdp: MDP, horizon: float, *, delta: float = 0.05) -> dict[str, RegretBound]:
    """The leading term of each regret bound whose assumptions the model meets, by the agent's name.

    ``ucrl2`` and ``ucrl3`` need a communicating model, and ``kl-ucrl`` an ergodic one. ``tucrl`` needs the
    states that the start reaches to be weakly communicating. ``scal`` and ``regal-c`` need the whole model to
    be, and are given its true bias span H. ``minimax`` is a lower bound: what any agent suffers on the worst
    model of this size and diameter. UCRL3's bound holds with probability 1 − 2δ.

    T is the horizon, SA the number of available pairs, D the diameter, Γ the most successors of a pair, and
    ΣV the total variance of the bias. This computes the diameter, which is costly on a large model.
    """
    t, delta, shape = whole(horizon, "horizon"), failure_probability(delta), structure(mdp)
    if shape.kind_from_start == "multichain":
        return {}
    states, pairs, d, gamma = mdp.n_states, mdp.n_pairs, shape.diameter, shape.max_successors
    # The theorems take rewards in [0, 1].
    unit = mdp.reward_range[1] - mdp.reward_range[0]
    bounds = {}

    def add(name: str, formula: str, value: float, *, order_only: bool = False, remainder: float = 0) -> None:
        bounds[name] = RegretBound(unit * value, formula, order_only, unit * remainder)

    if shape.kind == "communicating":
        add("ucrl2", "34 D S √(AT log(T/δ))", 34 * d * sqrt(states * pairs * t * log(t / delta)))
        value = 24 * d * sqrt(gamma * pairs * t * log(sqrt(t + 1) / delta))
        add("ucrl3", "24 D √(ΓSAT log(√(T+1)/δ))", value, remainder=d * (pairs**2 * t) ** (1 / 3))
    if shape.ergodic and log(t) > delta:
        variance = float(solve(mdp).variances.sum()) / unit**2
        factor = 31 * sqrt(states * variance) + 35 * sqrt(states * pairs) + 2 * d
        add(
            "kl-ucrl",
            "(31 √(S ΣV) + 35 S √A + 2D) √(T log(log(T)/δ))",
            factor * sqrt(t * log(log(t) / delta)),
        )
    value = d * sqrt(gamma * int(mdp.available[shape.communicating].sum()) * t)
    add(
        "tucrl",
        "D √(ΓSAT) on the communicating part",
        value,
        order_only=True,
        remainder=(d * states) ** 2 * pairs,
    )
    if shape.kind != "multichain":
        value = solve(mdp).bias_span / unit * sqrt(int(np.diff(mdp.transitions.indptr).max()) * pairs * t)
        for name in ("scal", "regal-c"):
            add(name, "H √(ΓSAT)", value, order_only=True)
    if shape.kind == "communicating":
        add("minimax", "√(DSAT)", sqrt(d * pairs * t), order_only=True)
    return bounds
