"""The command ``ucrlopt solve``, which answers one of two kinds of question.

For a known model with no further options, `solve_exact` gives the exact gain, the structure and the regret
bounds. Otherwise `solve_plan` runs a planner and gives its bounds. That is for a goal, a discount, a finite
horizon, a given policy, or an uncertain model, whose transition probabilities lie in intervals or in balls
around those of a known model. Both write to a `SolveReport`, which prints text or collects JSON.
"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

import ucrlopt as uo

from .._util.errors import InputError
from .options import Delta, Json, Model, RewardRange, Start, parse_count
from .output import print_json, stdout_to_stderr
from .solve_exact import ExactOptions, describe_known_model
from .solve_plan import PlanOptions, report_plan
from .solve_report import AnyModel, SolveReport

# Up to these sizes the diameter takes seconds at most, so it is computed without being asked for.
_MAX_STATES_FOR_DIAMETER = 1000
_MAX_TRANSITIONS_FOR_DIAMETER = 100_000

_BALL_CLASSES = {"l1": "L1Ball", "kl": "KLBall", "reverse-kl": "ReverseKLBall", "chi-square": "ChiSquareBall"}
_PER_STATE_HELP = "Give one for each state, separated by commas, or give the path of a file that lists them."
_STATES_HELP = (
    "Give a label of the model, or states separated by commas, or the path of a file that lists them."
)


def solve(
    model: Model,
    *,
    start: Start = None,
    reward_range: RewardRange = None,
    reach: Annotated[
        str | None,
        Option(metavar="GOAL", help=f"Bound the probability of reaching these states. {_STATES_HELP}"),
    ] = None,
    avoid: Annotated[
        str | None,
        Option(
            metavar="STATES", help="With --reach, count only the paths that do not enter these states first."
        ),
    ] = None,
    total: Annotated[
        str | None,
        Option(
            metavar="GOAL",
            help=f"Bound the expected sum of the rewards or costs until these states are reached. "
            f"{_STATES_HELP}",
        ),
    ] = None,
    minimize: Annotated[
        bool,
        Option(
            "--minimize",
            help="Treat the rewards as costs, and minimise them. A model with costs implies this. "
            "With --reach, minimise the probability, which is never implied.",
        ),
    ] = False,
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
        str | None,
        Option(
            metavar="N",
            help="Bound the sum of the rewards of this many steps. "
            "With --reach, allow at most this many steps.",
        ),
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
            "the path of a file that lists them or that --save-policy wrote.",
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
        float,
        Option(
            metavar="WIDTH",
            help="Stop when the lower and upper bounds are this close. "
            "With --reach or --total, it is relative to their size.",
        ),
    ] = 1e-6,
    save_model: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="Save the best-case model in this file, or with --pessimistic the worst-case model.",
        ),
    ] = None,
    save_policy: Annotated[
        Path | None,
        Option(metavar="PATH", help="Save the best policy in this file, as a table of states and actions."),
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
    With --reach or --total, it bounds the probability or the expected cost of reaching a goal.
    """
    from .._util.validation import check_delta, check_integer

    delta = check_delta(delta)
    _check_new_files(save_model, save_policy)
    uses_rewards = reach is None
    loaded = _load_model(model, start, reward_range, pessimistic=pessimistic, needs_rewards=uses_rewards)
    minimize = minimize or (loaded.has_costs and uses_rewards)
    if radius is not None:
        loaded = _put_balls_around(loaded, ball or "l1", radius, keep_support)
    elif ball is not None or keep_support:
        raise InputError("--ball and --keep-support need a --radius")

    report = SolveReport(prints_text=not as_json)
    only_for_plans = reach, avoid, total, discount, steps, terminal, follow, save_model
    asks_for_plan = any(option is not None for option in only_for_plans)
    if isinstance(loaded, uo.MDP) and not asks_for_plan:
        regret_horizon = check_integer(parse_count(horizon or "1e5", "horizon"), "horizon")
        is_small = (
            loaded.n_states <= _MAX_STATES_FOR_DIAMETER
            and loaded.transitions.nnz <= _MAX_TRANSITIONS_FOR_DIAMETER
        )
        exact_options = ExactOptions(
            minimize=minimize,
            horizon=regret_horizon,
            delta=delta,
            with_diameter=diameter or is_small,
            save_policy=save_policy,
        )
        report.add_heading(model, loaded)
        describe_known_model(report, loaded, exact_options, by_state=by_state)
    else:
        if diameter:
            raise InputError(
                "--diameter applies only to the optimal gain of a known model. It cannot be used with "
                "intervals, --radius, --reach, --total, --discount, --steps, --follow or --save-model"
            )
        if steps is not None and horizon is not None:
            raise InputError("--horizon means the same as --steps here, so give only one of them")
        plan_options = PlanOptions(
            reach=reach,
            avoid=avoid,
            total=total,
            discount=discount,
            steps=horizon if steps is None else steps,
            terminal=terminal,
            minimize=minimize,
            pessimistic=pessimistic,
            follow=follow,
            tol=tol,
            save_model=save_model,
            save_policy=save_policy,
        )
        report_plan(report, model, loaded, plan_options, by_state=by_state)
    if as_json:
        print_json(report.json)


def _check_new_files(save_model: Path | None, save_policy: Path | None) -> None:
    """Refuse to replace a file, before any time is spent on planning."""
    for path, content in (save_model, "model"), (save_policy, "policy"):
        if path is not None and os.path.lexists(path.expanduser()):
            raise InputError(f"{path} already exists. Save the {content} under another name")
    if save_policy is not None and save_policy.suffix.lower() != ".csv":
        raise InputError(f"--save-policy writes a table, so its path must end in .csv, not {save_policy}")
    if save_policy is not None and save_policy == save_model:
        raise InputError("--save-model and --save-policy need different paths")


def _load_model(
    name: str,
    start: str | None,
    reward_range: tuple[float, float] | None,
    *,
    pessimistic: bool,
    needs_rewards: bool,
) -> AnyModel:
    """Return the plain or interval model that a name, a path or a user's ``FILE.py:NAME`` stands for."""
    from ..experiments.user_code import build_object, is_file_spec
    from ..planning.files import load_any

    with stdout_to_stderr():
        given = build_object(name) if is_file_spec(name) else name
        model = load_any(given, start=start, refuse_ambiguous=pessimistic, needs_rewards=needs_rewards)
    if reward_range is None:
        return model
    if not isinstance(model, uo.MDP):
        raise InputError("--reward-range applies only to a model without intervals")
    return uo.load(model, reward_range=reward_range)


def _put_balls_around(model: AnyModel, ball: str, radius: float, keep_support: bool) -> "uo.PlausibleMDP":
    from .._util.names import look_up
    from ..experiments.user_code import is_file_spec, load_object

    if not isinstance(model, uo.MDP):
        raise InputError("--radius needs a known model, but this model already has intervals or other sets")
    with stdout_to_stderr():
        shape = load_object(ball) if is_file_spec(ball) else getattr(uo, look_up(ball, _BALL_CLASSES, "ball"))
        return uo.PlausibleMDP.around(model, shape, radius, keep_support=keep_support)
