"""The properties that a set must have on every input.

Each function in `PROPERTIES` raises a `PropertyViolation` if its property fails. Otherwise it returns True if
the property held, and False if it does not apply or could not be decided.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

import ucrlopt as uo
from ucrlopt._util.arrays import Floats

from .answers import DISTANCE_TOLERANCE, SetUnderTest, format_vector, normalise, value_tolerance
from .errors import PropertyViolation, calling_user_code
from .inputs import BallInput, ExampleInput, RuleInput

_SCALES_AND_SHIFTS = ((1, 1000), (1, -1000), (1e4, 0), (1e-4, 0))
_LINE_SEARCH_GROWTH = 1.5
_LONGEST_STEP = 1e8  # A longer step along a direction would be mostly rounding.

# A set's own `contains` is wrong if it accepts, at the strict tolerance, a point that is clearly outside.
_STRICT_TOLERANCE = 1e-12
_CLEARLY_OUTSIDE = 1e-4
_GENEROUS_TOLERANCE = 1e-3  # If only a solver says that a point is inside, `contains` is given this much.


def check_answer(tested: SetUnderTest) -> bool:
    """Check that the answer is finite and consistent."""
    _ = tested.answer  # `SetUnderTest.maximize` checks every answer that it computes.
    return True


def check_no_side_effects(tested: SetUnderTest) -> bool:
    """Check that a call changes neither its arguments, nor the set, nor an earlier answer."""
    first = tested.answer
    first_argmax = first.argmax.copy()
    second = tested.maximize(tested.u)
    if abs(second.value - first.value) > tested.loose_tolerance:
        raise PropertyViolation(
            "inputs", f"the same call gave {first.value:.12g}, and then {second.value:.12g}"
        )
    tested.maximize(-tested.u, "for −u, ")
    if not np.array_equal(first.argmax, first_argmax):
        raise PropertyViolation(
            "inputs", "a second call of maximize overwrote the argmax that the first call returned"
        )
    if not isinstance(tested.input, ExampleInput):
        # The first argument is the centre, or the counts.
        name, original, given = tested.input._fields[0], tested.input[0], np.asarray(tested.arguments[0])
        if not np.array_equal(given, original):
            raise PropertyViolation(
                "inputs", f"the array that was passed as {name} was modified to {format_vector(given)}"
            )
    return True


def check_feasibility(tested: SetUnderTest) -> bool:
    """Check that the answer's point meets the statement."""
    membership = tested.membership
    argmax = f"argmax {format_vector(tested.answer.argmax)}"
    if membership.is_explicit and not membership.is_near(tested.point, DISTANCE_TOLERANCE):
        excess = membership.largest_excess(tested.point)
        raise PropertyViolation("feasibility", f"{argmax} violates the constraints by {excess:.3g}")
    bound = _upper_bound(tested.certified_answer)
    if tested.answer.value > bound + tested.loose_tolerance:
        raise PropertyViolation(
            "feasibility",
            f"{argmax} has the value {tested.answer.value:.12g}, but the maximum over the set is at most "
            f"{bound:.12g}",
        )
    if membership.is_explicit or membership.is_near(tested.point, DISTANCE_TOLERANCE):
        return True
    # Only a solver says that the point is outside. Where the oracle fails, that is not to be trusted either.
    if tested.oracle_answer is None:
        return False
    raise PropertyViolation("feasibility", f"{argmax} violates the constraints")


def check_optimality(tested: SetUnderTest) -> bool:
    """Check that neither the solvers nor a line search find a better point of the set."""
    value, certified, loose_tolerance = tested.answer.value, tested.certified_answer, tested.loose_tolerance
    if certified is not None:
        is_inside = tested.membership.is_surely_inside(certified.argmax)
        if certified.value > value + (tested.tolerance if is_inside else loose_tolerance):
            raise _suboptimality(tested, "solving the cvxpy constraints", certified.argmax)
    is_proved = _upper_bound(certified) <= value + loose_tolerance

    # The general maximiser's answer always goes to the oracle, which may show that its bound is wrong.
    oracle = None if is_proved and tested.has_own_maximizer else tested.oracle_answer
    if oracle is not None and oracle.value > _claimed_maximum(tested) + loose_tolerance:
        raise _suboptimality(tested, "the oracle", oracle.argmax)

    # If the general maximiser's bound is far above its value, a line search has no hope of exceeding it.
    if tested.has_own_maximizer or is_proved:
        _search_lines(tested, [answer.argmax for answer in (certified, oracle) if answer is not None])
    return is_proved or (oracle is not None and abs(oracle.value - value) <= loose_tolerance)


def _upper_bound(answer: uo.Maximum | None) -> float:
    """Return an answer's dual bound, or infinity if there is none."""
    return np.inf if answer is None or answer.upper_bound is None else answer.upper_bound


def _claimed_maximum(tested: SetUnderTest) -> float:
    """Return the value that, by the set's answer, no point exceeds.

    A set's own maximiser must be optimal. The general one may leave a gap, and promises only its bound.
    """
    answer = tested.answer
    return answer.value if tested.has_own_maximizer else max(answer.value, _upper_bound(answer))


def _search_lines(tested: SetUnderTest, solver_points: list[Floats]) -> None:
    """Look for a better point on some lines from the centre. This works at radii too small for a solver."""
    center, u = tested.membership.center, tested.u
    if center is None or np.ptp(u) == 0:
        return
    lead_over_center = _claimed_maximum(tested) - float(center @ u)
    if lead_over_center < -tested.loose_tolerance:
        raise _suboptimality(tested, "the centre", center)

    for direction in _search_directions(tested, center, solver_points):
        slope = direction @ u
        if not slope > tested.tolerance / _LONGEST_STEP:
            continue
        # The set is convex. So if the first point of the line that beats the answer by the tolerance is
        # outside, all later ones are. If it is inside, go on, to report a better point.
        better_point, improvement = None, tested.tolerance
        while True:
            point = center + (max(lead_over_center, 0) + improvement) / slope * direction
            if not tested.membership.is_surely_inside(point):
                break
            better_point = point
            improvement *= _LINE_SEARCH_GROWTH
        if better_point is not None:
            raise _suboptimality(tested, "a line search", better_point)


def _search_directions(tested: SetUnderTest, center: Floats, solver_points: list[Floats]) -> Iterator[Floats]:
    """Yield the directions from the centre in which the optimum is likely to lie."""
    u, vertices = tested.u, np.eye(len(tested.u))
    best_vertex = vertices[u.argmax()]
    worst_vertex_with_mass = vertices[np.where(center > 0, u, np.inf).argmin()]
    targets = [tested.point, best_vertex, *solver_points]
    if tested.wider is not None:
        targets.append(tested.wider.point)

    directions = [target - center for target in targets]
    directions.append(center * (u - center @ u))  # Optimal for every smooth divergence, at a small radius.
    directions.append(best_vertex - worst_vertex_with_mass)  # Optimal for a small L1 ball.
    for direction in directions:
        # Its sum is made 0, since a long step along a short direction would magnify the rounding in that sum.
        yield direction - direction.sum() * center


def _suboptimality(tested: SetUnderTest, source: str, better_point: Floats) -> PropertyViolation:
    """Return the violation that a better point shows. ``source`` says what found the point."""
    value, better = tested.answer.value, better_point @ tested.u
    return PropertyViolation(
        "optimality",
        f"the value {value:.12g} is too low by at least {better - value:.3g}: {source} gives {better:.12g} "
        f"at q = {format_vector(better_point)}",
    )


def check_invariance(tested: SetUnderTest) -> bool:
    """Check that the answer of the set's own maximiser follows a shift or a scaling of u."""
    if not tested.has_own_maximizer:
        return False
    for scale, shift in _SCALES_AND_SHIFTS:
        prefix = f"for u {shift:+}, " if shift else f"for {scale:g} u, "
        changed_u = scale * tested.u + shift
        expected = scale * tested.answer.value + shift
        found = tested.maximize(changed_u, prefix)
        if abs(found.value - expected) > value_tolerance(changed_u) + scale * tested.loose_tolerance:
            raise PropertyViolation(
                "invariance", f"{prefix}the value is {found.value:.12g}, but it should be {expected:.12g}"
            )
        # A shift widens the tolerance, which could hide a small loss. So the points are compared at u itself.
        loss = (tested.point - normalise(found.argmax)) @ tested.u
        if shift and loss > 2 * tested.loose_tolerance:
            raise PropertyViolation(
                "invariance",
                f"{prefix}argmax {format_vector(found.argmax)} is worse by {loss:.3g} than the argmax for u",
            )
    return True


def check_permutation(tested: SetUnderTest) -> bool:
    """Check that the set's own maximiser is still right when the states are in another order."""
    if not tested.has_own_maximizer or isinstance(tested.input, ExampleInput):
        return False
    try:
        permuted = tested.with_input(_move_last_state_first(tested.input))
        if abs(permuted.answer.value - tested.answer.value) <= 2 * tested.loose_tolerance:
            return True
        # The statement itself may depend on the order, so another value is no violation by itself.
        check_feasibility(permuted)
        check_optimality(permuted)
    except PropertyViolation as violation:
        raise PropertyViolation(
            "permutation", f"with the last state moved first, {violation.description}"
        ) from None
    return False  # Neither answer was shown wrong, but they cannot be compared.


def _move_last_state_first(set_input: BallInput | RuleInput) -> BallInput | RuleInput:
    u = np.roll(set_input.u, 1)
    if isinstance(set_input, RuleInput):
        return set_input._replace(counts=np.roll(set_input.counts, 1), u=u)
    center = np.roll(set_input.center, 1)
    return set_input._replace(center=center / center.sum(), u=u)


def check_growth(tested: SetUnderTest) -> bool:
    """Check that the value does not fall as the radius grows."""
    wider = tested.wider
    if wider is None or not isinstance(wider.input, BallInput):
        return False
    if not tested.has_own_maximizer and None in (wider.answer.upper_bound, tested.answer.upper_bound):
        return False
    wider_maximum = wider.answer.value if tested.has_own_maximizer else _upper_bound(wider.answer)
    if wider_maximum < tested.answer.value - 2 * tested.loose_tolerance:
        raise PropertyViolation(
            "growth",
            f"the value falls from {tested.answer.value:.12g} to {wider.answer.value:.12g} "
            f"at the larger radius {wider.input.radius:.12g}",
        )
    return True


def check_contains(tested: SetUnderTest) -> bool:
    """Check that the set's own ``contains`` agrees with the statement, away from the boundary."""
    if not tested.has_own_contains:
        return False

    def accepts(q: Floats, *tolerance: float) -> bool:
        with calling_user_code("contains"):
            return bool(tested.set.contains(q.copy(), *tolerance))

    membership = tested.membership
    for q in _points_for_contains(tested):
        if q.min() < 0:
            continue
        if membership.is_explicit:
            wrongly_rejects = membership.is_surely_inside(q) and not accepts(q)
            wrongly_accepts = (
                accepts(q, _STRICT_TOLERANCE) and membership.largest_excess(q) > _CLEARLY_OUTSIDE
            )
        else:
            wrongly_accepts = accepts(q, _STRICT_TOLERANCE) and not membership.is_near(q, _CLEARLY_OUTSIDE)
            wrongly_rejects = (
                not accepts(q, _GENEROUS_TOLERANCE)
                and membership.is_near(q, 0)
                and tested.oracle_answer is not None
            )
        if wrongly_accepts or wrongly_rejects:
            said, truth = ("accepts", "violates") if wrongly_accepts else ("rejects", "satisfies")
            raise PropertyViolation(
                "membership", f"contains() {said} q = {format_vector(q)}, which {truth} the constraints"
            )
    return True


def _points_for_contains(tested: SetUnderTest) -> Iterator[Floats]:
    """Yield points just short of the optimum and just beyond it, and then some halfway from the centre."""
    u, optimum = tested.u, tested.point
    center = optimum if tested.membership.center is None else tested.membership.center
    for share in (0.999, 1.01):
        yield center + share * (optimum - center)
    vertices = np.eye(len(u))
    uniform = np.full(len(u), 1 / len(u))
    for target in (optimum, uniform, vertices[u.argmax()], vertices[u.argmin()]):
        yield (center + target) / 2


PROPERTIES: Mapping[str, Callable[[SetUnderTest], bool]] = {
    "answer": check_answer,
    "inputs": check_no_side_effects,
    "feasibility": check_feasibility,
    "optimality": check_optimality,
    "invariance": check_invariance,
    "permutation": check_permutation,
    "growth": check_growth,
    "membership": check_contains,
}
"""The tests in the order in which they run, by the names that `SetReport.passed` uses."""
