"""`Solution`: a policy's values, rounded to float64, with what follows from them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._util.arrays import Floats
from ..mdp.layouts import entry_rows
from ..mdp.model import MDP
from .values import Values


@dataclass(frozen=True, eq=False)
class Solution:
    """A policy's long-run performance, in the model's reward units. Its arrays are read-only.

    Attributes:
        gain: The long-run mean reward from the model's start.
        gains: The same from each state, g.
        bias: The expected total of reward less gain from each state, h. Its long-run mean is 0.
        policy: An action's index for each state, or the (S, A) probabilities that `evaluate` was given.
        bias_span: max h − min h.
        variances: The (S, A) variance of h at the next state; 0 where unavailable.
        gaps: The (S, A) array g(s) + h(s) − r(s, a) − p(s, a)·h; 0 where unavailable or within rounding of 0.
        residual: The certificate: by how much g and h, before they are rounded for this result, miss their
            defining equations, which for `solve` are the optimality equations. Where g is constant, the true
            gain is within this of it.
        occupancy: The long-run share of time in each state, from the model's start.
        caveats: That the bias is too large for float64, if it is. Usually nothing.
    """

    gain: float
    gains: Floats = field(repr=False)
    bias: Floats = field(repr=False)
    policy: Any = field(repr=False)
    bias_span: float
    variances: Floats = field(repr=False)
    gaps: Floats = field(repr=False)
    residual: float
    occupancy: Floats = field(repr=False, default_factory=lambda: np.empty(0))
    caveats: tuple[str, ...] = ()


def solution_of(mdp: MDP, values: Values, unit: float, *, optimal: bool) -> Solution:
    """The result for some values, which are in multiples of ``unit``."""

    def rounded(numbers: Any) -> Floats:
        return np.asarray(numbers * unit).astype(np.float64)

    arithmetic = values.problem.arithmetic
    paid = mdp.rewards[values.weights > 0]
    gains = np.nan_to_num(rounded(values.gains + values.offset)).clip(paid.min(), paid.max())
    gaps = rounded(_gaps(values))
    occupancy = values.chain.occupancy(arithmetic.array(mdp.start)).astype(np.float64)
    bias = rounded(values.bias)
    span = float(rounded(np.ptp(values.heights)))
    variances = rounded(_variances(mdp, values) * unit)
    residual = float(rounded(_residual(values, optimal=optimal)))
    caveats = []
    if not np.isfinite(span):
        caveats.append(f"{mdp.name!r} mixes too slowly, or pays too much, for float64: its bias overflows")
    for array in (gains, bias, values.policy, variances, gaps, occupancy):
        array.flags.writeable = False
    starts = gains[mdp.start > 0]
    gain = float(np.clip(mdp.start @ gains, starts.min(), starts.max()))
    return Solution(gain, gains, bias, values.policy, span, variances, gaps, residual, occupancy, (*caveats,))


def _gaps(values: Values) -> Any:
    """What each action loses against the policy; exactly 0 within the rounding of the work or the rewards."""
    advantage, size = values.by_bias
    stakes = np.abs(values.rewards) + values.scale[:, None]
    noise = np.maximum(values.problem.arithmetic.noise * size, stakes / 10**15)
    return np.where(values.problem.available & ~(np.abs(advantage) <= noise), -advantage, 0)


def _variances(mdp: MDP, values: Values) -> Any:
    """The variance of the bias under each row, from its changes, which are small where it is large."""
    moves = values.problem.moves
    mean = moves.by_pair(moves.changes(values.heights))
    deviations = values.heights[moves.target] - values.heights[moves.source] - mean.ravel()[moves.pair]
    rows = entry_rows(mdp.transitions)
    loops = mdp.transitions.indices == rows // mdp.n_actions
    staying = np.zeros(mdp.available.shape)
    staying.flat[rows[loops]] = mdp.transitions.data[loops]
    moving = moves.by_pair(moves.probability * deviations**2)
    return moving + np.where(staying > 0, values.problem.arithmetic.array(staying) * mean**2, 0)


def _residual(values: Values, *, optimal: bool) -> Any:
    """The most by which an equation is missed, computed from the model's own rows."""
    misses = [np.abs(values.misses).max(), np.abs(values.chain.drift(values.gains)).max()]
    if optimal:
        surplus = values.by_bias.advantage + values.misses[:, None]
        misses.append(values.by_gain.advantage[values.problem.available].max())
        misses.append(surplus[values.no_worse(values.by_gain)].max(initial=0))
    return np.max(misses)
