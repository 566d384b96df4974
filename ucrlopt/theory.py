"""Published bounds on regret, evaluated on a given model.

`regret_bounds` gives the leading terms of the upper bounds of several agents, and the minimax lower bound.
`burnetas_katehakis` gives the constant of the asymptotic lower bound for one particular model (Burnetas and
Katehakis, 1997).

The formulas use these symbols:

    T   the horizon.
    S   the number of states.
    SA  the number of available state-action pairs. If states differ in their actions, A is the mean number.
    D   the diameter.
    H   the span of the optimal bias h.
    Γ   the largest number of successors of a pair.
    ΣV  the sum, over the pairs, of the variance of h at the next state.

The code computes S²A as S · SA. TUCRL's leading term takes SA, D and Γ from the communicating part of the
model.

The theorems assume rewards in [0, 1]. So each bound is computed on that scale, and then multiplied by the
width of the model's reward range.
"""

import dataclasses
from dataclasses import dataclass
from math import e, inf, log, sqrt

import numpy as np

from ._util.arrays import Floats
from ._util.errors import InputError
from ._util.validation import check_delta, check_integer
from .exact.solve import solve
from .exact.structure import structure
from .io.load import ModelLike, load
from .mdp.model import MDP
from .sets.shapes.kl import KLBall

_ORDER_ONLY = "this is only an order of growth, without constants or logarithms, so the value is not a bound"
_LEADING_TERM_ONLY = "this is only the leading term, so it is not a bound at short horizons"
_KNOWN_SPAN = "the agent is assumed to know the true bias span"

_TALK = "Talebi's talk 'Efficient Regret Minimizing Strategies for Tabular Average-Reward MDPs'"
_POSTER = "Fruit et al.'s poster 'Near Optimal Exploration-Exploitation in Non-Communicating MDPs'"
_SECONDARY_SOURCES = {
    "ucrl2": f"{_TALK} and quotations in other papers, not against Jaksch et al. (2010)",
    "ucrl3": f"{_TALK} and a quotation, not against Bourel et al. (2020), whose bound has local diameters",
    "kl-ucrl": "a quotation of the theorem of Talebi and Maillard (2018), whose abstract confirms its order",
    "scal": f"{_POSTER}, not against the paper on SCAL",
    "minimax": f"{_TALK}, not against Jaksch et al. (2010)",
}
"""What each bound was checked against, if that was not its own paper."""


@dataclass(frozen=True)
class RegretBound:
    """The leading term of a regret bound, in the model's reward units.

    Attributes:
        value: The leading term.
        formula: That term in symbols, which `regret_bounds` defines.
        order_only: Whether the term lacks its constant and logarithms. If so, the value shows how regret
            grows, but it is not a bound.
        remainder: The next term without its constant, or 0 if it is not evaluated here. At short horizons it
            can exceed the leading term.
        caveats: What the value leaves out or assumes. If the formula was not checked against the original
            paper, a caveat names the source that was used.

    Examples:
        >>> import ucrlopt as uo
        >>> bound = uo.regret_bounds("riverswim:6", 1e6)["ucrl2"]
        >>> bound.formula, bound.order_only
        ('34 D S √(AT log(T/δ))', False)
    """

    value: float
    formula: str
    order_only: bool
    remainder: float
    caveats: tuple[str, ...] = ()


def regret_bounds(mdp: ModelLike, horizon: float, *, delta: float = 0.05) -> dict[str, RegretBound]:
    """Return the leading term of each published regret bound whose assumptions the model meets.

    ``ucrl2`` and ``ucrl3`` need a communicating model, and ``kl-ucrl`` needs an ergodic one. ``tucrl`` needs
    the states that can be reached from the start to be weakly communicating. ``scal`` and ``regal-c`` need
    the whole model to be weakly communicating, and their agents are assumed to know its true bias span.
    ``minimax`` is a lower bound on the regret of any agent on the worst communicating model of this size and
    diameter.

    In the formulas, T is the horizon, SA is the number of available state-action pairs, and D is the
    diameter. H is the span of the bias, and Γ is the largest number of next states of any pair. ΣV is the
    sum, over the pairs, of the variance of the bias at the next state. D and H are taken to be at least 1,
    because the rewards have to be learnt even if the states do not matter.

    This computes the diameter, which is slow on a large model.

    Args:
        mdp: A model, or anything that `load` takes.
        horizon: The number of steps, T.
        delta: The δ that the agent is given. UCRL2's bound then holds with probability 1 − δ, UCRL3's with
            1 − 4δ, and KL-UCRL's with 1 − 6δ.

    Returns:
        The bounds that apply, under the names above. The dict is empty if none does.

    Examples:
        >>> import ucrlopt as uo
        >>> bounds = uo.regret_bounds("riverswim:6", horizon=1e6)
        >>> list(bounds)
        ['ucrl2', 'ucrl3', 'tucrl', 'scal', 'regal-c', 'minimax']
        >>> round(bounds["minimax"].value)
        12905
    """
    mdp = load(mdp)
    horizon = check_integer(horizon, "horizon")
    delta = check_delta(delta)
    reward_width = mdp.reward_range[1] - mdp.reward_range[0]
    if reward_width == inf:
        raise InputError("the range of rewards is too wide for float64. Scale the rewards down")

    bounds = {}
    for name, bound in _unit_reward_bounds(mdp, horizon, delta, reward_width).items():
        source = (
            [f"the formula was checked against {_SECONDARY_SOURCES[name]}. Check it before you quote it"]
            if name in _SECONDARY_SOURCES
            else []
        )
        bounds[name] = dataclasses.replace(
            bound,
            value=reward_width * bound.value,
            remainder=reward_width * bound.remainder,
            caveats=(*bound.caveats, *source),
        )
    return bounds


def _unit_reward_bounds(mdp: MDP, horizon: int, delta: float, reward_width: float) -> dict[str, RegretBound]:
    """Return the bounds that apply to the model once its rewards are divided by ``reward_width``."""
    model_structure = structure(mdp)
    if model_structure.kind_from_start == "multichain":
        return {}
    is_communicating = model_structure.kind == "communicating"
    n_states, n_pairs = mdp.n_states, mdp.n_pairs
    diameter = max(model_structure.diameter, 1.0)
    max_successors = model_structure.max_successors
    log_delta = log(delta)  # It is subtracted, because dividing by a tiny δ could overflow.

    bounds = {}
    if is_communicating:
        bounds["ucrl2"] = RegretBound(
            value=34 * diameter * sqrt(n_states * n_pairs * horizon * (log(horizon) - log_delta)),
            formula="34 D S √(AT log(T/δ))",
            order_only=False,
            remainder=0.0,
        )
        logarithm = log(6 * n_states * n_pairs) + log(horizon + 1) / 2 - log_delta
        bounds["ucrl3"] = RegretBound(
            value=24 * diameter * sqrt(max_successors * n_pairs * horizon * logarithm),
            formula="24 D √(ΓSAT log(6S²A√(T+1)/δ))",
            order_only=False,
            remainder=diameter * (n_pairs**2 * horizon) ** (1 / 3),
            caveats=(_LEADING_TERM_ONLY, "the bound holds with probability 1 - 4 delta"),
        )

    if model_structure.ergodic and horizon > 1:  # The bound contains log log T.
        # Dividing twice avoids the square of the width, which could overflow.
        total_variance = float((solve(mdp).variances / reward_width / reward_width).sum())
        factor = 31 * sqrt(n_states * total_variance) + 35 * sqrt(n_states * n_pairs) + sqrt(2) * diameter + 1
        logarithm = log(2 * e * n_states * n_pairs * log(horizon)) - log_delta
        bounds["kl-ucrl"] = RegretBound(
            value=factor * sqrt(horizon * logarithm),
            formula="(31 √(S ΣV) + 35 S √A + √2 D + 1) √(T log(2eS²A log(T)/δ))",
            order_only=False,
            remainder=0.0,
            caveats=(
                _LEADING_TERM_ONLY,
                "the bound is for the published radii, and holds with probability 1 - 6 delta",
            ),
        )

    n_communicating_pairs = int(mdp.available[model_structure.communicating].sum())
    bounds["tucrl"] = _order_only_bound(
        diameter * sqrt(max_successors * n_communicating_pairs * horizon),
        "D √(ΓSAT) on the communicating part",
        # This is D²S³A. A product overflows to infinity, where a power would raise an error.
        remainder=(diameter * n_states) * (diameter * n_states) * n_pairs,
    )

    if model_structure.kind != "multichain":
        bias_span = max(solve(mdp).bias_span / reward_width, 1.0)
        # SCAL's Γ is over all pairs, including those of transient states.
        scal_successors = int(np.diff(mdp.transitions.indptr).max())
        bounds["scal"] = _order_only_bound(
            bias_span * sqrt(scal_successors * n_pairs * horizon), "H √(ΓSAT)", _KNOWN_SPAN
        )
        bounds["regal-c"] = _order_only_bound(
            bias_span * sqrt(n_states * n_pairs * horizon), "H S √(AT)", _KNOWN_SPAN
        )

    if is_communicating:
        bounds["minimax"] = _order_only_bound(
            sqrt(diameter * n_pairs * horizon),
            "√(DSAT)",
            "this is a lower bound for the worst model of this size and diameter, not for this model",
        )
    return bounds


def _order_only_bound(value: float, formula: str, *caveats: str, remainder: float = 0.0) -> RegretBound:
    """Return a term that is given without its constant and logarithms."""
    return RegretBound(
        value=value, formula=formula, order_only=True, remainder=remainder, caveats=(_ORDER_ONLY, *caveats)
    )


# The asymptotic lower bound

_MAX_KL_RADIUS = 100.0
"""The largest radius that `_least_divergence` tries. The ball then reaches any value, up to rounding."""


def burnetas_katehakis(mdp: ModelLike) -> float:
    """Return the constant C in the lower bound liminf E[regret] / log T ≥ C of an ergodic model.

    The bound is that of Burnetas and Katehakis (1997). It holds for any agent whose regret grows more
    slowly than every power of T, on all ergodic models with these rewards and unknown supports.

    Let g and h be the optimal gain and bias, and let gap(s, a) = g + h(s) − r(s, a) − p(s, a)·h. A
    distribution q of the next state makes the pair (s, a) look optimal if r(s, a) + q·h ≥ g + h(s). Let
    K(s, a) be the least KL(p(s, a) ‖ q) over such q. Then C = Σ gap(s, a) / K(s, a), where the sum is over
    the pairs that have a positive gap and such a q.

    Args:
        mdp: An ergodic model, or anything that `load` takes. Any other model raises an `InputError`.

    Returns:
        C, in the model's reward units.

    Examples:
        >>> import ucrlopt as uo
        >>> transitions = [[[0.5, 0.5], [0.9, 0.1]], [[0.5, 0.5], [0.5, 0.5]]]
        >>> round(uo.burnetas_katehakis(uo.MDP(transitions, [[0, 0], [1, 1]])), 4)
        1.0868
    """
    mdp = load(mdp)
    if not structure(mdp).ergodic:
        raise InputError(
            f"this bound needs an ergodic model, but in {mdp.name!r} some policy cannot reach every state "
            "from every other"
        )
    solution = solve(mdp)
    rows = mdp.transitions
    best_state = solution.bias.argmax()
    constant = 0.0
    for pair in np.flatnonzero(solution.gaps > 0):
        entries = slice(rows.indptr[pair], rows.indptr[pair + 1])
        # Mass that q puts outside the support of p does most good on the state with the highest bias. So one
        # extra entry, with probability 0 under p, stands for all the states outside the support.
        probabilities = np.append(rows.data[entries], 0)
        bias = solution.bias[np.append(rows.indices[entries], best_state)]
        gap = solution.gaps.flat[pair]
        # The pair looks optimal once (q − p)·h reaches its gap.
        constant += gap / _least_divergence(probabilities, bias - probabilities @ bias, gap)
    return float(constant)


def _least_divergence(center: Floats, values: Floats, target: float) -> float:
    """Return the least KL(center ‖ q) such that q·values ≥ target, or infinity if there is no such q.

    It is the radius at which the maximum over a KL ball reaches the target, and is found by Brent's method.

    Args:
        center: (n,) distribution.
        values: (n,) values, whose mean under ``center`` is 0.
        target: A positive number.
    """
    from scipy.optimize import brentq  # It is slow to import, and most callers never need it.

    def shortfall(log_radius: float) -> float:
        return target - KLBall(center, np.exp(log_radius)).maximize(values).value

    span = np.ptp(values)
    if target >= values.max() - 1e-12 * span:  # The allowance is for rounding in the values.
        return np.inf
    # By Pinsker's inequality the radius is at least 2 (target / span)². The search starts at half of that.
    least_log_radius = 2 * np.log(target / span)
    return np.exp(brentq(shortfall, least_log_radius, np.log(_MAX_KL_RADIUS), xtol=1e-13))
