"""The command ``ucrlopt solve``, which answers one of two kinds of question.

For a known model with no further options, `_describe_known_model` gives the exact gain, the structure and the
regret bounds. Otherwise `_report_plan` runs a planner and gives its bounds. That is for a discount, a finite
horizon, a given policy, or an uncertain model, whose transition probabilities lie in intervals or in balls
around those of a known model. Both write to a `_SolveReport`, which prints text or collects JSON.
"""

import dataclasses
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, TypeAlias

from typer import Option

import ucrlopt as uo

from .._util.display import format_bounds, format_interval, format_lower, format_upper
from .._util.errors import InputError
from .._util.text import counted
from .options import Delta, Json, Model, RewardRange, Start, parse_count
from .output import abbreviate, print_json, print_line, print_table, stdout_to_stderr

if TYPE_CHECKING:
    from .._util.arrays import Floats, Policy
    from .._util.validation import PolicyLike

_AnyModel: TypeAlias = "uo.MDP | uo.PlausibleMDP"

# Up to these sizes the diameter takes seconds at most, so it is computed without being asked for.
_MAX_STATES_FOR_DIAMETER = 1000
_MAX_TRANSITIONS_FOR_DIAMETER = 100_000

_BOUND_DIGITS = 12
_STATE_DIGITS = 8

_BALL_CLASSES = {"l1": "L1Ball", "kl": "KLBall", "reverse-kl": "ReverseKLBall", "chi-square": "ChiSquareBall"}
_PER_STATE_HELP = "Give one for each state, separated by commas, or give the path of a file that lists them."
_DIAMETER_SKIPPED_NOTE = (
    "The diameter and the regret bounds are slow to compute at this size. Add --diameter to get them."
)
_DIAMETER_IMPRECISE_NOTE = "The diameter cannot be confirmed to six digits, so no regret bounds are given."


class _PlanOptions(NamedTuple):
    """The options of `solve` that describe a planning problem. ``steps`` is --steps or else --horizon."""

    pessimistic: bool
    discount: float | None
    steps: str | None
    terminal: str | None
    follow: str | None
    tol: float
    save_model: Path | None


def solve(
    model: Model,
    *,
    start: Start = None,
    reward_range: RewardRange = None,
    pessimistic: Annotated[
        bool,
        Option(
            "--pessimistic",
            help="Bound the worst case over the intervals or balls, instead of the best case.",
        ),
    ] = False,
    discount: Annotated[
        float | None,
        Option(metavar="GAMMA", help="Bound the discounted sum of rewards, with this discount factor."),
    ] = None,
    steps: Annotated[
        str | None, Option(metavar="N", help="Bound the sum of the rewards of this many steps.")
    ] = None,
    terminal: Annotated[
        str | None,
        Option(
            metavar="VALUES",
            help=f"The values of the states after the last of the --steps. {_PER_STATE_HELP}",
        ),
    ] = None,
    follow: Annotated[
        str | None,
        Option(
            metavar="ACTIONS",
            help="Evaluate this policy instead of finding the best one. For each state, give an action, "
            "STATE=ACTION, or the probabilities of all the actions. Separate the items by commas, or give "
            "the path of a file that lists them.",
        ),
    ] = None,
    radius: Annotated[
        float | None,
        Option(metavar="R", help="Let each transition distribution vary within a ball of this radius."),
    ] = None,
    ball: Annotated[
        str | None,
        Option(
            metavar="SHAPE",
            help="The kind of ball: l1 (the default), kl, reverse-kl, chi-square or FILE.py:NAME.",
        ),
    ] = None,
    keep_support: Annotated[
        bool,
        Option("--keep-support", help="Allow in the balls only the transitions that the model already has."),
    ] = False,
    tol: Annotated[
        float, Option(metavar="WIDTH", help="Stop when the lower and upper bounds are this close.")
    ] = 1e-6,
    save_model: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="Save the best-case model in this file, or with --pessimistic the worst-case model.",
        ),
    ] = None,
    diameter: Annotated[
        bool, Option("--diameter", help="Compute the diameter and the regret bounds even for a large model.")
    ] = False,
    by_state: Annotated[
        bool, Option("--policy", help="Print a table with the action and the values of every state.")
    ] = False,
    horizon: Annotated[
        str | None,
        Option(
            metavar="STEPS",
            help="The horizon of the regret bounds, 1e5 by default. If the model has intervals or "
            "balls, this option means the same as --steps.",
        ),
    ] = None,
    delta: Delta = 0.05,
    as_json: Json = False,
) -> None:
    """Solve a known model, or bound the value of an uncertain one.

    For a known model, this prints the optimal gain, the bias span, the diameter and published regret bounds.
    A model is uncertain if its file gives intervals for the probabilities, or if you add --radius. For such a
    model, this prints a lower and an upper bound on the best-case gain, or on the worst-case gain.
    """
    from .._util.validation import check_delta, check_integer

    delta = check_delta(delta)
    loaded = _load_model(model, start, reward_range, pessimistic=pessimistic)
    if radius is not None:
        loaded = _put_balls_around(loaded, ball or "l1", radius, keep_support)
    elif ball is not None or keep_support:
        raise InputError("--ball and --keep-support need a --radius")

    report = _SolveReport(prints_text=not as_json)
    asks_for_plan = any(option is not None for option in (discount, steps, terminal, follow, save_model))
    if isinstance(loaded, uo.MDP) and not asks_for_plan:
        regret_horizon = check_integer(parse_count(horizon or "1e5", "horizon"), "horizon")
        is_small = (
            loaded.n_states <= _MAX_STATES_FOR_DIAMETER
            and loaded.transitions.nnz <= _MAX_TRANSITIONS_FOR_DIAMETER
        )
        report.add_heading(model, loaded)
        _describe_known_model(
            report, loaded, regret_horizon, delta, with_diameter=diameter or is_small, by_state=by_state
        )
    else:
        if diameter:
            raise InputError(
                "--diameter applies only to the optimal gain of a known model. It cannot be used with "
                "intervals, "
                "--radius, --discount, --steps, --follow or --save-model"
            )
        if steps is not None and horizon is not None:
            raise InputError("--horizon means the same as --steps here, so give only one of them")
        plan_options = _PlanOptions(
            pessimistic=pessimistic,
            discount=discount,
            steps=horizon if steps is None else steps,
            terminal=terminal,
            follow=follow,
            tol=tol,
            save_model=save_model,
        )
        _report_plan(report, model, loaded, plan_options, by_state=by_state)
    if as_json:
        print_json(report.json)


def _load_model(
    name: str, start: str | None, reward_range: tuple[float, float] | None, *, pessimistic: bool
) -> _AnyModel:
    """Return the plain or interval model that a name, a path or a user's ``FILE.py:NAME`` stands for."""
    from ..experiments.user_code import build_object, is_file_spec
    from ..planning.files import load_any

    with stdout_to_stderr():
        given = build_object(name) if is_file_spec(name) else name
        model = load_any(given, start=start, refuse_ambiguous=pessimistic)
    if reward_range is None:
        return model
    if not isinstance(model, uo.MDP):
        raise InputError("--reward-range applies only to a model without intervals")
    return uo.load(model, reward_range=reward_range)


def _put_balls_around(model: _AnyModel, ball: str, radius: float, keep_support: bool) -> "uo.PlausibleMDP":
    from .._util.names import look_up
    from ..experiments.user_code import is_file_spec, load_object

    if not isinstance(model, uo.MDP):
        raise InputError("--radius needs a known model, but this model already has intervals or other sets")
    with stdout_to_stderr():
        shape = load_object(ball) if is_file_spec(ball) else getattr(uo, look_up(ball, _BALL_CLASSES, "ball"))
        return uo.PlausibleMDP.around(model, shape, radius, keep_support=keep_support)


class _SolveReport:
    """The output of the command, as text or as JSON.

    The ``print_`` methods print at once, so that the gain is seen before the diameter is computed. They do
    nothing unless the report ``prints_text``. `record` adds to ``json``. The ``add_`` methods do both.
    """

    def __init__(self, *, prints_text: bool) -> None:
        self.json: dict[str, object] = {}
        self._prints_text = prints_text

    def record(self, **items: object) -> None:
        self.json |= items

    def print_text(self, text: str = "", style: str | None = None) -> None:
        if self._prints_text:
            print_line(text, style=style)

    def print_field(self, label: str, text: str) -> None:
        self.print_text(f"{label:<20}  {text}")

    def print_table(self, rows: Iterable[Sequence[object]]) -> None:
        if self._prints_text:
            print_table(rows)

    def add_heading(self, name: str, model: _AnyModel) -> None:
        pairs = int(model.available.sum())
        self.record(model=name, states=model.n_states, actions=model.n_actions, pairs=pairs)
        sizes = counted(model.n_states, "state"), counted(model.n_actions, "action")
        self.print_text(f"{name}: {', '.join(sizes)}, {counted(pairs, 'state-action pair')}", "bold")

    def add_note(self, note: str) -> None:
        """Record and print why something was left out."""
        self.record(note=note)
        self.print_text(note)

    def add_caveats(self, caveats: Sequence[str]) -> None:
        self.record(caveats=caveats)
        for caveat in caveats:
            self.print_field("caveat", caveat)

    def add_state_table(
        self, model: _AnyModel, policy: "Policy", **quantities: "Floats"
    ) -> dict[str, object]:
        """Record and print each state's action and (S,) ``quantities``, and return the recorded columns."""
        actions = _action_labels(policy, model)
        columns: dict[str, object] = {"state": list(model.states), "action": actions, **quantities}
        self.record(policy=columns)
        if self._prints_text:
            print_line()
            formatted = [_format_column(heading, column) for heading, column in quantities.items()]
            print_table(zip(model.states, actions, *formatted, strict=True), list(columns), n_left_aligned=2)
        return columns


def _format_column(heading: str, column: "Floats") -> list[str]:
    """Return a column of numbers as text. The bounds under "low" and "high" are rounded outwards."""
    format_bound = {"low": format_lower, "high": format_upper}.get(heading)
    if format_bound is None:
        return [f"{number:.{_STATE_DIGITS}g}" for number in column]
    return [format_bound(bound, _STATE_DIGITS) for bound in column]


def _action_labels(policy: "Policy", model: _AnyModel) -> list[object]:
    """Return the label of each state's action, or its list of probabilities if the policy is randomised."""
    if policy.ndim == 2:
        return list(policy.tolist())
    return [model.actions[action] for action in policy.tolist()]


# The exact description of a known model


def _describe_known_model(
    report: _SolveReport, mdp: "uo.MDP", horizon: int, delta: float, *, with_diameter: bool, by_state: bool
) -> None:
    """Report the gain first, then the structure, and last what is costly to compute."""
    solution = uo.solve(mdp)
    _report_solution(report, mdp, solution)
    _report_structure(report, mdp, with_ergodicity=with_diameter)
    if with_diameter:
        is_confirmed = _report_diameter(report, mdp)
        _report_lower_bound(report, mdp)
        report.print_text()
        if is_confirmed:
            _report_regret_bounds(report, mdp, horizon, delta)
        else:
            report.add_note(_DIAMETER_IMPRECISE_NOTE)
    else:
        report.print_text()
        report.add_note(_DIAMETER_SKIPPED_NOTE)
    if by_state:
        report.add_state_table(
            mdp, solution.policy, gain=solution.gains, bias=solution.bias, occupancy=solution.occupancy
        )


def _report_solution(report: _SolveReport, mdp: "uo.MDP", solution: "uo.Solution") -> None:
    max_variance = solution.variances.max()
    root_total_variance = math.sqrt(solution.variances.sum())
    report.record(
        reward_range=mdp.reward_range,
        gain=solution.gain,
        residual=solution.residual,
        bias_span=solution.bias_span,
        max_variance=max_variance,
        root_total_variance=root_total_variance,
    )
    report.print_field(
        "gain", f"{solution.gain:.12g}  (Bellman residual {format_upper(solution.residual, 1)})"
    )
    report.add_caveats(solution.caveats)
    report.print_field("reward range", "{:g} to {:g}".format(*mdp.reward_range))
    report.print_field("bias span H", f"{solution.bias_span:.8g}")
    variances = f"at most {format_upper(max_variance, 5)}, and √(sum over pairs) = {root_total_variance:.5g}"
    report.print_field("bias variance", variances)


def _report_structure(report: _SolveReport, mdp: "uo.MDP", *, with_ergodicity: bool) -> None:
    structure = uo.structure(mdp)
    report.record(
        structure=structure.kind,
        structure_from_start=structure.kind_from_start,
        closed_classes=structure.n_classes,
    )
    description: str = structure.kind
    if with_ergodicity and structure.ergodic:
        description += ", ergodic"
    if structure.kind_from_start != structure.kind:
        description += f"; the states that the start can reach are {structure.kind_from_start}"
    report.print_field("structure", description)

    communicates = structure.kind == "communicating"
    if not communicates:
        report.print_field("closed classes", f"{structure.n_classes:,}")
    for group, states in (
        ("communicating", structure.communicating),
        ("transient", structure.transient),
        ("unreachable", structure.unreachable),
    ):
        labels = [mdp.states[state] for state in states.tolist()]
        report.json[f"{group}_states"] = labels
        if labels and not communicates:
            report.print_field(f"{group} states", abbreviate(labels))

    report.record(max_successors=structure.max_successors)
    scope = "" if communicates else " on the communicating part"
    report.print_field("next states Γ", f"at most {structure.max_successors:,} for each pair{scope}")
    if with_ergodicity:
        report.record(ergodic=structure.ergodic)


def _report_diameter(report: _SolveReport, mdp: "uo.MDP") -> bool:
    """Report the diameter, or bounds on it, and return whether it was confirmed to six digits."""
    structure = uo.structure(mdp)
    try:
        report.record(diameter=uo.diameter(mdp), communicating_diameter=structure.diameter)
    except uo.PrecisionError as error:
        report.record(diameter_bounds=error.bounds)
        text, is_confirmed = format_interval(*error.bounds), False
    else:
        text, is_confirmed = f"{structure.diameter:.8g}", True
    if structure.kind != "communicating":
        text = f"infinite; {text} on the communicating part"
    report.print_field("diameter D", text)
    return is_confirmed


def _report_lower_bound(report: _SolveReport, mdp: "uo.MDP") -> None:
    constant = uo.burnetas_katehakis(mdp) if uo.structure(mdp).ergodic else None
    report.record(burnetas_katehakis=constant)
    if constant is not None:
        report.print_field(
            "Burnetas-Katehakis C", f"{format_lower(constant)}  (regret ≥ C log T in the limit)"
        )


def _report_regret_bounds(report: _SolveReport, mdp: "uo.MDP", horizon: int, delta: float) -> None:
    bounds = uo.regret_bounds(mdp, horizon, delta=delta)
    as_dicts = {name: dataclasses.asdict(bound) for name, bound in bounds.items()}
    report.record(horizon=horizon, delta=delta, regret_bounds=as_dicts)
    if not bounds:
        report.print_text("No regret bound applies, because the model is multichain from its start.")
        return

    rows = []
    names_by_caveat: dict[str, list[str]] = {}
    for name, bound in bounds.items():
        formula = f"{bound.formula}, order only" if bound.order_only else bound.formula
        format_bound = format_lower if name == "minimax" else format_upper  # The others are upper bounds.
        rows.append((name, f"{float(format_bound(bound.value, 3)):.2e}", formula))
        for caveat in bound.caveats:
            names_by_caveat.setdefault(caveat, []).append(name)
    report.print_text(f"Leading terms of regret bounds at T = {horizon:,}, δ = {delta:g}", "bold")
    report.print_table(rows)
    for caveat, names in names_by_caveat.items():
        subject = "All" if len(names) == len(bounds) else ", ".join(names)
        report.print_text(f"{subject}: {caveat}")


# A planner's bounds


class _PlannerOutput(NamedTuple):
    """A planner's result and its (S, 2) bounds.

    ``objective`` names the bounded quantity in the JSON, and ``label`` names it in the text.
    """

    result: "uo.Plan | uo.Values"
    state_bounds: "Floats"
    objective: str
    label: str


def _report_plan(
    report: _SolveReport, name: str, model: _AnyModel, options: _PlanOptions, *, by_state: bool
) -> None:
    """Bound the gain, or a sum of rewards, from the model's start."""
    from ..planning.values import bounds_from_start

    _check_plan_options(options)
    policy = None if options.follow is None else _parse_policy(options.follow, model)
    report.add_heading(name, model)
    with stdout_to_stderr():
        result, state_bounds, objective, label = _run_planner(model, options, policy)
    low, high = bounds_from_start(state_bounds, model.start)
    is_finite_horizon = options.steps is not None

    report.record(
        objective=objective,
        discount=options.discount,
        steps=result.sweeps if is_finite_horizon else None,
        pessimistic=options.pessimistic,
        bounds=(low, high),
        certified=result.certified,
        converged=result.converged,
        sweeps=result.sweeps,
    )
    low_text, high_text = format_bounds(low, high, _BOUND_DIGITS)
    report.print_field(label, f"{low_text} to {high_text} from the start")
    if not isinstance(model, uo.MDP):
        report.print_field(
            "case",
            "worst case" if options.pessimistic else "best case (add --pessimistic for the worst case)",
        )
    report.print_field("policy", "optimised" if policy is None else "given by --follow")
    status = "certified" if result.certified else "not certified"
    report.print_field("bounds", f"{status}, after {counted(result.sweeps, 'sweep')}")
    report.add_caveats(result.caveats)

    if options.save_model is not None:
        uo.save(result.extreme_model(), options.save_model)
        saved = str(options.save_model)
        report.record(saved=saved)
        report.print_field("saved", f"{saved}, the model of the first step" if is_finite_horizon else saved)
    if by_state:
        changes_with_step = is_finite_horizon and policy is None
        first_policy = result.policy[0] if changes_with_step else result.policy
        columns = report.add_state_table(model, first_policy, low=state_bounds[:, 0], high=state_bounds[:, 1])
        if changes_with_step:
            columns["by_step"] = [_action_labels(step_policy, model) for step_policy in result.policy]
            report.print_text(
                "These are the actions of the first step. Add --json to get those of every step."
            )


def _check_plan_options(options: _PlanOptions) -> None:
    if options.discount is not None and options.steps is not None:
        raise InputError("give --discount or a number of steps, not both")
    if options.terminal is not None and options.steps is None:
        raise InputError("--terminal needs --steps")
    if options.save_model is not None and os.path.lexists(options.save_model):
        raise InputError(f"{options.save_model} already exists. Save the model under another name")


def _run_planner(model: _AnyModel, options: _PlanOptions, policy: "PolicyLike | None") -> _PlannerOutput:
    """Run the planner for the objective that the options ask for."""
    from .._util.validation import check_integer

    operator = uo.Operator(model, pessimistic=options.pessimistic, policy=policy)
    if options.discount is not None:
        values = uo.discounted(operator, options.discount, tol=options.tol)
        label = f"value at γ = {options.discount}"
        return _PlannerOutput(values, values.bounds, objective="discounted", label=label)
    if options.steps is not None:
        steps = check_integer(parse_count(options.steps, "steps"), "steps")
        terminal = None if options.terminal is None else _read_list(options.terminal, "--terminal")
        values = uo.finite_horizon(operator, steps, terminal=terminal)
        label = f"total of {counted(steps, 'step')}"
        return _PlannerOutput(values, values.bounds, objective="finite horizon", label=label)
    plan = uo.evi(operator, tol=options.tol)
    return _PlannerOutput(plan, plan.state_bounds, objective="gain", label="gain")


# Reading --follow and --terminal


def _parse_policy(text: str, model: _AnyModel) -> "PolicyLike":
    """Read ``--follow``: STATE=ACTION pairs, an action for each state, or a probability for each pair."""
    from .._util.validation import as_floats

    items = _read_list(text, "--follow")
    index_of_label = {str(label): index for index, label in enumerate(model.actions)}
    if items and all("=" in item and item not in index_of_label for item in items):
        return _parse_state_action_pairs(items, model.n_states)

    n_pairs = model.n_states * model.n_actions
    if len(items) == model.n_states:
        return [_parse_action(item, index_of_label) for item in items]
    if len(items) == n_pairs:
        return as_floats(items, "--follow").reshape(model.n_states, -1)
    raise InputError(
        f"--follow needs {counted(model.n_states, 'action')} or "
        f"{counted(n_pairs, 'probability', 'probabilities')}, or the path of a file that lists them, "
        f"but it was given {counted(len(items), 'item')}"
    )


def _parse_state_action_pairs(items: list[str], n_states: int) -> "PolicyLike":
    """Return the mapping of labels that some STATE=ACTION items give."""
    action_of_state: dict[int | str, int | str] = {}
    for item in items:
        state, _, action = (part.strip() for part in item.rpartition("="))
        if state in action_of_state:
            raise InputError(f"--follow names the state {state} twice")
        action_of_state[state] = action
    # A planner refuses a mapping that lacks a state, but it ignores a state that the model lacks.
    if len(action_of_state) > n_states:
        raise InputError(f"--follow names {len(action_of_state):,} states, but the model has {n_states:,}")
    return action_of_state


def _parse_action(item: str, index_of_label: dict[str, int]) -> int:
    """Return the index of an action that is given by its label, or by its index if no label is a number."""
    if item in index_of_label:
        return index_of_label[item]
    labels_are_words = not any(label.lstrip("+-").isdecimal() for label in index_of_label)
    if labels_are_words and item.isdecimal() and int(item) < len(index_of_label):
        return int(item)
    raise InputError(
        f"--follow: {item!r} is not one of the actions, which are {abbreviate(list(index_of_label))}"
    )


def _read_list(text: str, option: str) -> list[str]:
    """Return the items of a list that was typed, or that a file holds, with commas or lines between them."""
    if os.path.isfile(text):  # noqa: PTH113 (A long list is no valid path, for which pathlib raises.)
        try:
            text = Path(text).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise InputError(f"{option}: cannot read {text} as UTF-8 text: {error}") from None
    items = []
    for line in text.splitlines():
        if line.strip():
            items += [item.strip() for item in line.split(",")]
    return items
