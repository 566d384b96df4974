"""What a set must do on one input. Each of `CHECKS` raises a `Fault`, or returns whether it could judge."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

import ucrlopt as uo

from .blame import Fault, users_code
from .inputs import ExampleInput, reordered
from .trial import ACCURACY, REACH, Trial, normalised, text, tolerance_for


def answer(trial: Trial) -> bool:
    """The answer is finite and consistent."""
    return trial.best is not None


def inputs(trial: Trial) -> bool:
    """A call changes neither its arguments, nor the set, nor an earlier answer."""
    first, case = trial.best, trial.case
    kept = first.argmax.copy()
    if abs((again := trial.ask(trial.u).value) - first.value) > trial.slack:
        raise Fault("inputs", f"the same call gave {first.value:.12g}, and then {again:.12g}")
    trial.ask(-trial.u, "for −u, ")
    if not np.array_equal(first.argmax, kept):
        raise Fault("inputs", "a second call of maximize overwrote the first one's argmax")
    if not isinstance(case, ExampleInput) and not np.array_equal(trial.arguments[0], case[0]):
        raise Fault("inputs", f"the caller's {case._fields[0]} became {text(trial.arguments[0])}")
    return True


def feasibility(trial: Trial) -> bool:
    """The point meets the cvxpy statement."""
    statement, point = trial.statement, text(trial.best.argmax)
    if statement.explicit and not statement.nearly_holds(trial.point, REACH):
        raise Fault(
            "feasibility",
            f"argmax {point} violates the constraints by {statement.violation(trial.point):.3g}",
        )
    if trial.certified and trial.best.value > (bound := trial.certified.upper_bound) + trial.slack:
        raise Fault(
            "feasibility", f"argmax {point} is worth more than any point of the set can be, {bound:.12g}"
        )
    if statement.explicit or statement.nearly_holds(trial.point, REACH):
        return True
    if trial.oracle is None:  # Where the oracle fails, a solver's word on membership is worth little too.
        return False
    raise Fault("feasibility", f"argmax {point} violates the constraints")


def optimality(trial: Trial) -> bool:
    """No point of the set is better: neither a solver's, nor any on some lines from the centre."""
    value, certified = trial.best.value, trial.certified
    if certified:
        sure = trial.statement.surely_holds(certified.argmax)
        if certified.value > value + (trial.tolerance if sure else trial.slack):
            raise _beaten(trial, "the statement's solver", certified.argmax)
    proved = certified is not None and certified.upper_bound <= value + trial.slack
    # The general maximiser cannot vouch for itself, so a set with only a statement always meets the oracle.
    oracle = None if proved and trial.fast else trial.oracle
    if oracle and oracle.value > value + trial.slack and not _merely_wide(trial, oracle):
        raise _beaten(trial, "the oracle", oracle.argmax)
    if trial.fast or proved:
        _search_lines(trial, [rival.argmax for rival in (certified, oracle) if rival])
    return proved or (oracle is not None and abs(oracle.value - value) <= trial.slack)


def _merely_wide(trial: Trial, rival: uo.Maximum) -> bool:
    """Whether the general maximiser has only left a gap, which it may, and the rival lies within it."""
    bound = trial.best.upper_bound
    return not trial.fast and (bound is None or rival.value <= bound + trial.slack)


def _search_lines(trial: Trial, ends: list[np.ndarray]) -> None:
    center, u = trial.statement.anchor, trial.u
    if center is None or np.ptp(u) == 0:
        return
    shortfall = (trial.best.value if trial.fast else trial.best.upper_bound) - center @ u
    if shortfall < -trial.slack:
        raise _beaten(trial, "the centre", center)
    for direction in _directions(trial, center, ends):
        if (slope := direction @ u) > ACCURACY * trial.tolerance:
            # The set is convex, so on each line the nearest point that is better enough decides.
            rival, gain = None, trial.tolerance
            while trial.statement.surely_holds(
                point := center + (max(shortfall, 0) + gain) / slope * direction
            ):
                rival, gain = point, 1.5 * gain
            if rival is not None:
                raise _beaten(trial, "a line search", rival)


def _directions(trial: Trial, center: np.ndarray, ends: list[np.ndarray]) -> Iterator[np.ndarray]:
    u, states = trial.u, np.eye(len(trial.u))
    ends = [trial.point, states[u.argmax()], *ends, *([trial.wider.point] if trial.wider else [])]
    directions = [end - center for end in ends]
    directions.append(center * (u - center @ u))  # Best for every smooth divergence as the radius falls.
    directions.append(states[u.argmax()] - states[np.where(center > 0, u, np.inf).argmin()])
    # A long step along a short direction would magnify the rounding in its sum.
    return (direction - direction.sum() * center for direction in directions)


def _beaten(trial: Trial, finder: str, rival: np.ndarray) -> Fault:
    value, better = trial.best.value, rival @ trial.u
    return Fault(
        "optimality",
        f"value {value:.12g} is short by at least {better - value:.3g}: {finder} gives {better:.12g} "
        f"at q = {text(rival)}",
    )


def invariance(trial: Trial) -> bool:
    """The answer follows a shift or a scaling of u."""
    if not trial.fast:
        return False
    for scale, shift in ((1, 1000), (1, -1000), (1e4, 0), (1e-4, 0)):
        when = f"for u {shift:+}, " if shift else f"for {scale:g} u, "
        moved, expected = scale * trial.u + shift, scale * trial.best.value + shift
        found = trial.ask(moved, when)
        if abs(found.value - expected) > tolerance_for(moved) + scale * trial.slack:
            raise Fault("invariance", f"{when}the value is {found.value:.12g}, and not {expected:.12g}")
        # The shift hides a small loss in the value, but not in the point.
        loss = (trial.point - normalised(found.argmax)) @ trial.u
        if shift and loss > 2 * trial.slack:
            raise Fault(
                "invariance", f"{when}argmax {text(found.argmax)} is worse by {loss:.3g} than that for u"
            )
    return True


def permutation(trial: Trial) -> bool:
    """The value ignores the order of the states, unless the statement itself does not."""
    if not trial.fast or isinstance(trial.case, ExampleInput):
        return False
    other = Trial(trial.family, reordered(trial.case, np.roll(np.arange(len(trial.u)), 1)))
    try:
        if abs(other.best.value - trial.best.value) <= 2 * trial.slack:
            return True
        feasibility(other)
        optimality(other)
    except Fault as fault:
        raise Fault("permutation", f"with the last state moved first, {fault.detail}") from None
    return False


def growth(trial: Trial) -> bool:
    """The value does not fall as the radius grows."""
    if trial.wider is None:
        return False
    wider = trial.wider.best
    if not trial.fast and None in (wider.upper_bound, trial.best.upper_bound):
        return False
    if (wider.value if trial.fast else wider.upper_bound) < trial.best.value - 2 * trial.slack:
        raise Fault(
            "growth",
            f"the value falls from {trial.best.value:.12g} to {wider.value:.12g} "
            f"at the larger radius {trial.wider.case.radius:.12g}",
        )
    return True


def membership(trial: Trial) -> bool:
    """A set's own ``contains`` agrees with the statement, away from the boundary."""
    if getattr(trial.set.contains, "__func__", None) is uo.ConvexSet.contains:
        return False

    def accepts(q: np.ndarray, *tol: float) -> bool:
        with users_code("contains"):
            return bool(trial.set.contains(q.copy(), *tol))

    statement, size = trial.statement, len(trial.u)
    center = trial.point if statement.anchor is None else statement.anchor
    ends = trial.point, np.full(size, 1 / size), *np.eye(size)[[trial.u.argmax(), trial.u.argmin()]]
    points = [center + t * (trial.point - center) for t in (0.999, 1.01)]
    for q in [*points, *((center + end) / 2 for end in ends)]:
        if q.min() < 0:
            continue
        if statement.explicit:
            wrongly_out = statement.surely_holds(q) and not accepts(q)
            wrongly_in = accepts(q, 1e-12) and statement.violation(q) > 1e-4
        else:
            wrongly_in = accepts(q, 1e-12) and not statement.nearly_holds(q, 1e-4)
            wrongly_out = not accepts(q, 1e-3) and statement.nearly_holds(q, 0) and trial.oracle is not None
        if wrongly_in or wrongly_out:
            said, truth = ("accepts", "violates") if wrongly_in else ("rejects", "meets")
            raise Fault("membership", f"contains {said} q = {text(q)}, which {truth} the constraints")
    return True


CHECKS: tuple[Callable[[Trial], bool], ...] = (
    answer,
    inputs,
    feasibility,
    optimality,
    invariance,
    permutation,
    growth,
    membership,
)
SOLVERS_OWN = {"answer", "feasibility", "optimality", "bound"}
"""The faults that are the toolkit's, and not the user's, where the set has only a statement."""
