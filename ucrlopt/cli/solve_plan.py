"""What ``ucrlopt solve`` says when it runs a planner: bounds on one objective, and a policy for them."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import ucrlopt as uo

from .._util.display import format_bounds
from .._util.errors import InputError
from .._util.text import counted
from .options import parse_count
from .output import stdout_to_stderr
from .solve_lists import parse_policy, parse_states, read_list
from .solve_report import AnyModel, SolveReport, action_labels

if TYPE_CHECKING:
    from .._util.arrays import Floats
    from .._util.validation import PolicyLike

_BOUND_DIGITS = 12


class PlanOptions(NamedTuple):
    """The options of ``solve`` that describe a planning problem. ``steps`` is --steps or else --horizon."""

    reach: str | None
    avoid: str | None
    total: str | None
    discount: float | None
    steps: str | None
    terminal: str | None
    minimize: bool
    pessimistic: bool
    follow: str | None
    tol: float
    save_model: Path | None
    save_policy: Path | None


class _PlannerOutput(NamedTuple):
    """A planner's result and its (S, 2) bounds.

    ``objective`` names the bounded quantity in the JSON, and ``label`` names it in the text.
    """

    result: "uo.Plan | uo.Values"
    state_bounds: "Floats"
    objective: str
    label: str


def report_plan(
    report: SolveReport, name: str, model: AnyModel, options: PlanOptions, *, by_state: bool
) -> None:
    """Bound the gain, a sum of rewards or the probability of reaching a goal, from the model's start."""
    from .._util.validation import check_integer

    _check_plan_options(options)
    steps = None if options.steps is None else check_integer(parse_count(options.steps, "steps"), "steps")
    policy = None if options.follow is None else parse_policy(options.follow, model)
    report.add_heading(name, model)
    with stdout_to_stderr():
        output = _run_planner(model, options, steps, policy)
    _report_bounds(report, model, options, steps, output)

    if options.save_model is not None:
        uo.save(output.result.extreme_model(), options.save_model)
        saved = str(options.save_model)
        report.record(saved=saved)
        report.print_field("saved", saved if steps is None else f"{saved}, the model of the first step")
    if options.save_policy is not None:
        report.save_policy(model, output.result.policy, options.save_policy)
    if by_state:
        _report_states(report, model, output, changes_with_step=steps is not None and policy is None)


def _check_plan_options(options: PlanOptions) -> None:
    if options.reach is not None and options.total is not None:
        raise InputError("give --reach or --total, not both")
    if options.avoid is not None and options.reach is None:
        raise InputError("--avoid needs --reach")
    if options.reach is not None or options.total is not None:
        for option, value in ("--discount", options.discount), ("--terminal", options.terminal):
            if value is not None:
                raise InputError(f"{option} cannot be used with --reach or --total")
    if options.total is not None and options.steps is not None:
        raise InputError("--total sums the rewards until the goal is reached, so it takes no number of steps")
    if options.terminal is not None and options.steps is None:
        raise InputError("--terminal needs --steps")
    if options.save_policy is not None and options.follow is not None:
        raise InputError("--save-policy saves the best policy, so it cannot be used with --follow")
    if options.save_policy is not None and options.steps is not None:
        raise InputError(
            "--save-policy saves one action for each state, but with a number of steps the best action "
            "depends on the step. Add --policy --json to get the actions of every step"
        )


def _run_planner(
    model: AnyModel, options: PlanOptions, steps: int | None, policy: "PolicyLike | None"
) -> _PlannerOutput:
    """Run the planner for the objective that the options ask for."""
    if options.reach is not None:
        values = uo.reach(
            model,
            parse_states(options.reach, model, "--reach"),
            avoid=None if options.avoid is None else parse_states(options.avoid, model, "--avoid"),
            steps=steps,
            minimize=options.minimize,
            pessimistic=options.pessimistic,
            policy=policy,
            tol=options.tol,
        )
        return _PlannerOutput(values, values.bounds, objective="reach", label="probability")
    if options.total is not None:
        values = uo.total(
            model,
            parse_states(options.total, model, "--total"),
            minimize=options.minimize,
            pessimistic=options.pessimistic,
            policy=policy,
            tol=options.tol,
        )
        label = "total cost" if options.minimize else "total reward"
        return _PlannerOutput(values, values.bounds, objective="total", label=label)

    operator = uo.Operator(model, minimize=options.minimize, pessimistic=options.pessimistic, policy=policy)
    if steps is not None:
        terminal = None if options.terminal is None else read_list(options.terminal, "--terminal")
        discount = 1.0 if options.discount is None else options.discount
        values = uo.finite_horizon(operator, steps, discount=discount, terminal=terminal)
        label = f"{'cost' if options.minimize else 'total'} of {counted(steps, 'step')}"
        if options.discount is not None:
            label += f" at γ = {options.discount}"
        return _PlannerOutput(values, values.bounds, objective="finite horizon", label=label)
    if options.discount is not None:
        values = uo.discounted(operator, options.discount, tol=options.tol)
        label = f"{'cost' if options.minimize else 'value'} at γ = {options.discount}"
        return _PlannerOutput(values, values.bounds, objective="discounted", label=label)
    plan = uo.evi(operator, tol=options.tol)
    label = "average cost" if options.minimize else "gain"
    return _PlannerOutput(plan, plan.state_bounds, objective="gain", label=label)


def _report_bounds(
    report: SolveReport, model: AnyModel, options: PlanOptions, steps: int | None, output: _PlannerOutput
) -> None:
    """Report the problem, and the bounds from the model's start."""
    from ..planning.values import bounds_from_start

    result = output.result
    goal = options.total if options.reach is None else options.reach
    low, high = bounds_from_start(output.state_bounds, model.start)
    report.record(
        objective=output.objective,
        goal=goal,
        avoid=options.avoid,
        discount=options.discount,
        steps=steps,
        minimize=options.minimize,
        pessimistic=options.pessimistic,
        bounds=(low, high),
        certified=result.certified,
        converged=result.converged,
        sweeps=result.sweeps,
    )
    if output.objective == "total":
        report.record(infinite=_signs_of_infinities(low, high))

    low_text, high_text = format_bounds(low, high, _BOUND_DIGITS)
    is_infinite = low == high and math.isinf(low)
    interval = low_text if is_infinite else f"{low_text} to {high_text}"
    report.print_field(output.label, f"{interval} from the start")
    if goal is not None:
        report.print_field("goal", goal if steps is None else f"{goal}, within {counted(steps, 'step')}")
    if options.avoid is not None:
        report.print_field("avoid", options.avoid)
    if not isinstance(model, uo.MDP):
        report.print_field(
            "case",
            "worst case" if options.pessimistic else "best case (add --pessimistic for the worst case)",
        )
    if options.follow is not None:
        report.print_field("policy", "given by --follow")
    else:
        report.print_field("policy", "optimised, to minimise" if options.minimize else "optimised")
    status = "certified" if result.certified else "not certified"
    report.print_field("bounds", f"{status}, after {counted(result.sweeps, 'sweep')}")
    report.add_caveats(result.caveats)


def _report_states(
    report: SolveReport, model: AnyModel, output: _PlannerOutput, *, changes_with_step: bool
) -> None:
    """Report the action and the bounds of each state."""
    policy, bounds = output.result.policy, output.state_bounds
    first_policy = policy[0] if changes_with_step else policy
    columns = report.add_state_table(model, first_policy, low=bounds[:, 0], high=bounds[:, 1])
    if output.objective == "total":
        columns["infinite"] = [_signs_of_infinities(low, high) for low, high in bounds.tolist()]
    if changes_with_step:
        columns["by_step"] = [action_labels(step_policy, model) for step_policy in policy]
        report.print_text("These are the actions of the first step. Add --json to get those of every step.")


def _signs_of_infinities(*bounds: float) -> list[int]:
    """Return 1 for +∞, −1 for −∞ and 0 for a finite bound. JSON has null for either infinity."""
    return [int(math.copysign(1, bound)) if math.isinf(bound) else 0 for bound in bounds]
