"""Extended value iteration: its interface and its result."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Floats, flag, floats, positive, whole
from .._errors import ConvergenceWarning, InputError
from ._loop import iterate
from ._model import PlausibleMDP


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    """The result of `evi`.

    Attributes:
        gain_bounds: (low, high) on the optimistic gain: proved when ``certified``, and estimates otherwise.
        policy: An action for each state. An agent's planner may give (S, A) probabilities instead.
        values: The last u, with its minimum at 0. It approaches the optimistic bias.
        sweeps: How many times every inner problem was solved.
        converged: Whether the bounds are within the tolerance.
        certified: Whether every inner problem of the last sweep had a dual bound.
        duality_gap: The worst of the last sweep, divided by the span of u. None if not certified.
        slack: What support selection may have left out. The gain over the whole sets is at most high + slack.
        span: The bound on the bias span, if there was one.
    """

    gain_bounds: tuple[float, float]
    policy: Any = field(repr=False)
    values: Floats = field(repr=False)
    sweeps: int
    converged: bool
    certified: bool
    duality_gap: float | None = None
    slack: float = 0.0
    span: float | None = None


def evi(
    model: PlausibleMDP,
    *,
    tol: float = 1e-6,
    max_sweeps: int = 100_000,
    span: float | None = None,
    initial: ArrayLike | None = None,
    accelerate: bool = True,
) -> Plan:
    """The best gain of any plausible model, between bounds, and a policy that attains the lower one.

    With L u(s) = max over a of [reward + max over the pair's set of q·u], it repeats u ← u + 0.9 (Lu − u).
    At every sweep min(Lu − u) ≤ gain ≤ max(Lu − u): the lower end comes from feasible points, and the upper
    from dual bounds.

    Args:
        tol: Stop when the bounds are this close, in the rewards' units.
        max_sweeps: Then warn, and return the bounds so far. Where the best gain differs between states, they
            never meet.
        span: H. Replace Lu by min(Lu, min Lu + H), which finds the best gain among models whose bias spans at
            most H, once rewards may be lowered.
        initial: The first u, such as an earlier plan's values.
        accelerate: Replace long runs of sweeps by linear solves. The bounds come from sweeps either way.
    """
    if not isinstance(model, PlausibleMDP):
        raise InputError(f"evi takes a PlausibleMDP, not {type(model).__name__}. For an MDP, use solve")
    u = np.zeros(model.n_states) if initial is None else floats(initial, "initial")
    if u.shape != (model.n_states,) or not np.isfinite(u).all():
        raise InputError(f"initial must hold {model.n_states} finite numbers, one for each state")
    limit = np.inf if span is None else positive(span, "span", or_zero=True)
    tol, max_sweeps = positive(tol, "tol", or_zero=True), whole(max_sweeps, "max_sweeps")
    return make_plan(
        model, np.minimum(u - u.min(), limit), tol, limit, 1.0, max_sweeps, flag(accelerate, "accelerate")
    )


def make_plan(
    model: PlausibleMDP,
    u: Floats,
    tol: float,
    span: float = np.inf,
    sign: float = 1.0,
    max_sweeps: int = 100_000,
    accelerate: bool = True,
) -> Plan:
    """`evi` on checked arguments, taking over ``u``. With ``sign`` −1, each set plays its worst row."""
    sweeps, low, high, gap, scale, policy, _, slack = iterate(
        model, u, tol, span, sign, max_sweeps, accelerate
    )
    if low != low:
        raise InputError("a set's maximiser failed, or gave a point that is not a distribution")
    if not (converged := high - low <= tol):
        message = f"EVI did not converge in {sweeps:,} sweeps: the gain is between {low:.6g} and {high:.6g}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    certified, bound = gap == gap, span if span < np.inf else None
    return Plan(
        (low, high), policy, u, sweeps, converged, certified, gap if certified else None, slack * scale, bound
    )


def expectations(model: PlausibleMDP, u: Floats, sign: float) -> Floats:
    """The greatest q·u over each pair's set, or with ``sign`` −1 the least, as (S, A)."""
    found = iterate(model, u, np.inf, np.inf, sign, 1, False)
    return sign * ((sign * u).max() + found.scale * found.values).reshape(model.n_states, -1)
