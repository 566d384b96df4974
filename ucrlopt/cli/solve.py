"""``ucrlopt solve``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from .._util.errors import InputError
from . import options
from .output import print_json, stdout_to_stderr
from .solve_exact import describe
from .solve_robust import Question, bound, with_balls
from .solve_sheet import Sheet

_QUICK_STATES, _QUICK_TRANSITIONS = 1000, 100_000
"""Up to here the diameter takes seconds at most."""

_PER_STATE = "One for each state, with commas between, or a file of them."


def solve(
    model: options.Model,
    *,
    start: options.Start = None,
    reward_range: options.RewardRange = None,
    pessimistic: Annotated[
        bool, Option("--pessimistic", help="Take the worst case over intervals or balls, not the best.")
    ] = False,
    discount: Annotated[float | None, Option(metavar="GAMMA", help="Sum discounted rewards.")] = None,
    steps: Annotated[str | None, Option(metavar="N", help="Sum the rewards of this many steps.")] = None,
    terminal: Annotated[
        str | None, Option(metavar="VALUES", help=f"What states are worth after the last step. {_PER_STATE}")
    ] = None,
    follow: Annotated[
        str | None,
        Option(metavar="ACTIONS", help=f"Play these actions, or rows of probabilities. {_PER_STATE}"),
    ] = None,
    radius: Annotated[float | None, Option(metavar="R", help="Put a ball around each row.")] = None,
    ball: Annotated[
        str | None,
        Option(metavar="SHAPE", help="l1 (the default), kl, reverse-kl, chi-square or FILE.py:NAME."),
    ] = None,
    keep_support: Annotated[bool, Option("--keep-support", help="The balls add no transition.")] = False,
    tol: Annotated[float, Option(metavar="WIDTH", help="How close the bounds must be.")] = 1e-6,
    save_model: Annotated[
        Path | None, Option(metavar="PATH", help="Save the worst-case, or best-case, model here.")
    ] = None,
    diameter: Annotated[
        bool, Option("--diameter", help="Compute the diameter and the bounds even on a large model.")
    ] = False,
    policy: Annotated[bool, Option("--policy", help="Show each state's action and its figures.")] = False,
    horizon: Annotated[
        str | None,
        Option(
            metavar="STEPS", help="Where regret bounds are evaluated: 1e5. With intervals or balls, --steps."
        ),
    ] = None,
    delta: options.Delta = 0.05,
    as_json: options.Json = False,
) -> None:
    """Solve a model exactly and describe it, or bound the best or worst case of an uncertain one."""
    from .._util.validation import check_delta, check_integer
    from ..mdp.model import MDP

    delta = check_delta(delta)
    found = with_balls(_find(model, start, reward_range), ball, radius, keep_support)
    sheet = Sheet(prints=not as_json)
    planning = [value for value in (discount, steps, terminal, follow, save_model) if value is not None]
    if isinstance(found, MDP) and not planning:
        regret_horizon = check_integer(options.count(horizon or "1e5", "horizon"), "horizon")
        is_small = found.n_states <= _QUICK_STATES and found.transitions.nnz <= _QUICK_TRANSITIONS
        sheet.open(model, found)
        describe(sheet, found, regret_horizon if diameter or is_small else None, delta, by_state=policy)
    else:
        if diameter:
            raise InputError("--diameter is for a known model, solved for its best gain")
        if steps is not None and horizon is not None:
            raise InputError("--horizon means --steps here: give one of them")
        question = Question(pessimistic, discount, steps or horizon, terminal, follow, tol)
        bound(sheet, model, found, question, save_model, by_state=policy)
    if as_json:
        print_json(sheet.facts)


def _find(name: str, start: str | None, reward_range: tuple[float, float] | None) -> Any:
    """An `MDP` or a `PlausibleMDP`."""
    from ..experiments.user_code import build_object, is_file_spec
    from ..io.load import load
    from ..mdp.model import MDP
    from ..planning.files import load_any

    with stdout_to_stderr():
        found = load_any(build_object(name) if is_file_spec(name) else name, start=start)
    if reward_range is None:
        return found
    if not isinstance(found, MDP):
        raise InputError("--reward-range is for a model without intervals")
    return load(found, reward_range=reward_range)
