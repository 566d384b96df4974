"""Published regret bounds, evaluated on a model."""

from dataclasses import dataclass
from math import e, inf, log, sqrt

import numpy as np

from .._util.errors import InputError
from .._util.validation import check_delta, check_integer
from ..exact.solve import solve
from ..exact.structure import structure
from ..io.load import ModelLike, load

_TALK = "Talebi's talk 'Efficient Regret Minimizing Strategies for Tabular Average-Reward MDPs'"
_POSTER = "Fruit et al.'s poster 'Near Optimal Exploration-Exploitation in Non-Communicating MDPs'"
_CHECKED_AGAINST = {
    "ucrl2": f"{_TALK} and others' quotations, not against Jaksch et al. (2010)",
    "ucrl3": f"{_TALK} and a quotation, not against Bourel et al. (2020), whose bound has local diameters",
    "kl-ucrl": "a quotation of the theorem of Talebi and Maillard (2018), whose abstract confirms its order",
    "scal": f"{_POSTER}, not against the paper on SCAL",
    "minimax": f"{_TALK}, not against Jaksch et al. (2010)",
}
"""For the bounds that were not checked against their own papers."""


@dataclass(frozen=True)
class RegretBound:
    """The leading term of a regret bound, in the model's reward units.

    Attributes:
        value: The leading term.
        formula: That term in symbols.
        order_only: No constant or logarithm is included, so the value shows growth and bounds nothing.
        remainder: The order of the next term where one is stated, or 0. At short horizons it can dominate.
        caveats: What the value leaves out or assumes, and whether it was not checked against its paper.
    """

    value: float
    formula: str
    order_only: bool
    remainder: float
    caveats: tuple[str, ...] = ()


def regret_bounds(mdp: ModelLike, horizon: float, *, delta: float = 0.05) -> dict[str, RegretBound]:
    """The leading term of each regret bound whose assumptions the model meets, by the agent's name.

    ``ucrl2`` and ``ucrl3`` need a communicating model, and ``kl-ucrl`` an ergodic one. ``tucrl`` needs the
    states that the start reaches to be weakly communicating. ``scal`` and ``regal-c`` need the whole model to
    be, and are given its true bias span H. ``minimax`` is a lower bound: what any agent suffers on the worst
    model of this size and diameter.

    ``delta`` is the δ that the agent is given. UCRL2's bound then holds with probability 1 − δ, UCRL3's with
    1 − 4δ, and KL-UCRL's with 1 − 6δ.

    T is the horizon, SA the number of available pairs, D the diameter, Γ the most successors of a pair, and
    ΣV the total variance of the bias. D and H count as at least 1, since rewards have to be learnt even where
    states do not matter. This computes the diameter, which is costly on a large model.
    """
    mdp = load(mdp)
    t = check_integer(horizon, "horizon")
    log_delta = log(check_delta(delta))
    unit = mdp.reward_range[1] - mdp.reward_range[0]  # The theorems take rewards in [0, 1].
    if unit == inf:
        raise InputError("the range of rewards is too wide for floats: scale them down")
    shape = structure(mdp)
    if shape.kind_from_start == "multichain":
        return {}
    states, pairs = mdp.n_states, mdp.n_pairs
    d = max(shape.diameter, 1.0)
    gamma = shape.max_successors
    bounds = {}

    def add(
        name: str, formula: str, value: float, *notes: str, order_only: bool, remainder: float = 0
    ) -> None:
        if order_only:
            notes = ("an order of growth, with no constant or logarithm: it bounds nothing", *notes)
        if name in _CHECKED_AGAINST:
            notes = (*notes, f"checked against {_CHECKED_AGAINST[name]}")
        bounds[name] = RegretBound(unit * value, formula, order_only, unit * remainder, notes)

    leading = "the leading term alone, so no bound at short horizons"
    if shape.kind == "communicating":
        value = 34 * d * sqrt(states * pairs * t * (log(t) - log_delta))
        add("ucrl2", "34 D S √(AT log(T/δ))", value, order_only=False)
        logarithm = log(6 * states * pairs) + log(t + 1) / 2 - log_delta
        value = 24 * d * sqrt(gamma * pairs * t * logarithm)
        rest = d * (pairs**2 * t) ** (1 / 3)
        notes = leading, "it holds with probability 1 - 4 delta"
        add("ucrl3", "24 D √(ΓSAT log(6S²A√(T+1)/δ))", value, *notes, order_only=False, remainder=rest)
    if shape.ergodic and t > 1:
        variance = float((solve(mdp).variances / unit / unit).sum())
        factor = 31 * sqrt(states * variance) + 35 * sqrt(states * pairs) + sqrt(2) * d + 1
        logarithm = log(2 * e * states * pairs * log(t)) - log_delta
        formula = "(31 √(S ΣV) + 35 S √A + √2 D + 1) √(T log(2eS²A log(T)/δ))"
        notes = leading, "it is stated for the published radii, with probability 1 - 6 delta"
        add("kl-ucrl", formula, factor * sqrt(t * logarithm), *notes, order_only=False)
    value = d * sqrt(gamma * int(mdp.available[shape.communicating].sum()) * t)
    rest = (d * states) * (d * states) * pairs
    add("tucrl", "D √(ΓSAT) on the communicating part", value, order_only=True, remainder=rest)
    if shape.kind != "multichain":
        span = max(solve(mdp).bias_span / unit, 1.0)
        widest = int(np.diff(mdp.transitions.indptr).max())
        told = "for an agent that is told the true bias span"
        add("scal", "H √(ΓSAT)", span * sqrt(widest * pairs * t), told, order_only=True)
        add("regal-c", "H S √(AT)", span * sqrt(states * pairs * t), told, order_only=True)
    if shape.kind == "communicating":
        worst = "a lower bound on the worst model of this size and diameter, not on this one"
        add("minimax", "√(DSAT)", sqrt(d * pairs * t), worst, order_only=True)
    return bounds
