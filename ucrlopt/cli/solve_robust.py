"""``ucrlopt solve`` where the answer is a pair of bounds: intervals, balls, discounting, a finite horizon."""

import decimal
import os
from pathlib import Path
from typing import Any, NamedTuple

import ucrlopt as uo

from .._util.errors import InputError
from . import options
from .output import stdout_to_stderr
from .solve_sheet import Sheet

_BALLS = {"l1": "L1Ball", "kl": "KLBall", "reverse-kl": "ReverseKLBall", "chi-square": "ChiSquareBall"}


class Question(NamedTuple):
    """What was asked, as it was typed."""

    pessimistic: bool
    discount: float | None
    steps: str | None
    terminal: str | None
    follow: str | None
    tol: float


def with_balls(model: Any, ball: str | None, radius: float | None, keep_support: bool) -> Any:
    """The model, or if there is a radius, the balls around it."""
    from .._util.names import look_up
    from ..experiments.user_code import is_file_spec, load_object

    if radius is None:
        if ball is not None or keep_support:
            raise InputError("--ball and --keep-support need a --radius")
        return model
    if not isinstance(model, uo.MDP):
        raise InputError("--radius puts balls around a known model, and this one has sets already")
    with stdout_to_stderr():
        shape = (
            load_object(ball)
            if ball and is_file_spec(ball)
            else getattr(uo, look_up(ball or "l1", _BALLS, "ball"))
        )
        return uo.PlausibleMDP.around(model, shape, radius, keep_support=keep_support)


def bound(
    sheet: Sheet, name: str, model: Any, question: Question, save_to: Path | None, *, by_state: bool
) -> None:
    """Bound the gain, or a sum of rewards, from the model's start."""
    _check(question, save_to)
    policy = None if question.follow is None else _policy(question.follow, model)
    sheet.open(name, model)
    with stdout_to_stderr():
        objective, found = _answer(model, question, policy)
    is_gain = isinstance(found, uo.Plan)
    bounds = found.state_bounds if is_gain else found.bounds
    low, high = _from_start(bounds, model.start)
    converged = found.settled if is_gain else found.converged

    sheet.add(objective="gain" if is_gain else "discounted" if question.steps is None else "finite horizon")
    sheet.add(discount=question.discount, steps=None if question.steps is None else found.sweeps)
    sheet.add(pessimistic=question.pessimistic, bounds=(low, high))
    sheet.add(certified=found.certified, converged=converged, sweeps=found.sweeps)
    ends = _outwards(low, decimal.ROUND_FLOOR), _outwards(high, decimal.ROUND_CEILING)
    sheet.line(objective, "{} to {} from the start".format(*ends))
    if not isinstance(model, uo.MDP):
        sheet.line("case", "the worst" if question.pessimistic else "the best; --pessimistic gives the worst")
    sheet.line("policy", "the best" if policy is None else "as given")
    sheet.line(
        "bounds", f"{'certified' if found.certified else 'not certified'}, after {found.sweeps:,} sweeps"
    )
    sheet.caveats(found.caveats)
    if save_to is not None:
        uo.save(found.extreme_model(), save_to)
        sheet.add(saved=str(save_to))
        sheet.line("saved", f"{save_to}" + ", the model of the first step" * (question.steps is not None))
    if by_state:
        changes = policy is None and question.steps is not None
        actions = _named(found.policy[0] if changes else found.policy, model)
        sheet.by_state(model.states, actions, low=bounds[:, 0], high=bounds[:, 1])
        if changes:
            sheet.facts["policy"]["by_step"] = [_named(row, model) for row in found.policy]
            sheet.text("These are the first step's actions. --json has every step's.")


def _check(question: Question, save_to: Path | None) -> None:
    if question.discount is not None and question.steps is not None:
        raise InputError("give a discount or a number of steps, not both")
    if question.terminal is not None and question.steps is None:
        raise InputError("--terminal needs --steps")
    if save_to is not None and os.path.lexists(save_to):
        raise InputError(f"{save_to} exists: save the model under another name")


def _answer(model: Any, question: Question, policy: Any) -> tuple[str, Any]:
    """What is bounded, in words, and the result."""
    from .._util.validation import check_integer
    from ..planning.question import operator_for

    operator = operator_for(model, question.pessimistic, policy)
    if question.discount is not None:
        return f"value at γ = {question.discount}", uo.discounted(
            operator, question.discount, tol=question.tol
        )
    if question.steps is None:
        return "gain", uo.evi(operator, tol=question.tol)
    steps = check_integer(options.count(question.steps, "steps"), "steps")
    terminal = None if question.terminal is None else _items(question.terminal, "--terminal")
    return f"total of {steps:,} steps", uo.finite_horizon(operator, steps, terminal=terminal)


def _items(text: str, option: str) -> list[str]:
    """A list that was typed, or that a file holds, with commas or lines between its items."""
    if os.path.isfile(text):  # noqa: PTH113 (A long list is no valid path, for which pathlib raises.)
        try:
            text = Path(text).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise InputError(f"{option}: cannot read {text} as UTF-8 text: {error}") from None
    return [item.strip() for line in text.splitlines() if line.strip() for item in line.split(",")]


def _policy(text: str, model: Any) -> Any:
    """An action's label for each state, or a probability for each pair."""
    from .._util.validation import as_floats

    items, size = _items(text, "--follow"), model.n_states
    if len(items) == size:
        indices = {str(label): index for index, label in enumerate(model.actions)}
        for item in (item for item in items if item not in indices):
            raise InputError(f"--follow: {item!r} is not one of the actions, {', '.join(list(indices)[:12])}")
        return [indices[item] for item in items]
    if len(items) == size * model.n_actions:
        return as_floats(items, "--follow").reshape(size, -1)
    expected = f"{size:,} actions or {size * model.n_actions:,} probabilities"
    raise InputError(f"--follow needs {expected}, or the path of a file of them, but has {len(items):,}")


def _named(policy: Any, model: Any) -> list[Any]:
    return policy.tolist() if policy.ndim == 2 else [model.actions[action] for action in policy.tolist()]


def _from_start(bounds: Any, start: Any) -> tuple[float, float]:
    """The mean of each end under the start's distribution, rounded outwards."""
    possible = bounds[start > 0]
    low, high = start[start > 0] @ possible
    rounding = 2.3e-16 * (len(possible) - 1) * 2 * abs(possible).max()
    return float(low - rounding), float(high + rounding)


def _outwards(end: float, direction: str) -> str:
    return f"{decimal.Context(12, direction).create_decimal(end):g}"
