"""What the three objectives share: their arguments as an operator, and their reports of a shortfall."""

import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._util.arrays import Bools
from .._util.errors import InputError
from ..mdp.model import MDP
from .files import load_any
from .loop import Findings
from .model import PlausibleMDP
from .operator import Operator

Model = PlausibleMDP | MDP | Operator | str | os.PathLike[str]
EXACT_GAP = 1e-12
"""A duality gap up to this share of u's span is rounding."""


def loaded(model: Model) -> PlausibleMDP | MDP | Operator:
    """The model that a name, a path or an environment stands for."""
    return model if isinstance(model, PlausibleMDP | Operator) else load_any(model)


def operator_for(model: Model, pessimistic: bool, policy: ArrayLike | None) -> Operator:
    """The operator of a model. Each row of a plain `MDP` is a set of one point."""
    found = loaded(model)
    if isinstance(found, Operator):
        if pessimistic or policy is not None:
            raise InputError(
                "an operator has its own `pessimistic` and `policy`: give them to model.operator"
            )
        return found
    plausible = PlausibleMDP._exactly(found) if isinstance(found, MDP) else found
    return plausible.operator(pessimistic=pessimistic, policy=policy)


class SumProblem(NamedTuple):
    """The problem over which rewards are summed.

    Attributes:
        operator: Its operator. Where the given model restarts an episodic task, this one does not.
        n_given: How many states the given model has. End states that had to be added come after them.
        ended: The mask of the states in which the episode has ended.
    """

    operator: Operator
    n_given: int
    ended: Bools

    def extend(self, policy: NDArray[Any], axis: int = 0) -> NDArray[Any]:
        """A policy of the given model, with states along ``axis``. Added states play as the first does."""
        states = np.arange(len(self.ended))
        return policy.take(np.where(states < self.n_given, states, 0), axis)


def until_episode_ends(operator: Operator) -> SumProblem:
    """The problem of a discounted or finite-horizon sum, which ends with the episode."""
    if operator.span is not None or operator.selects_support:
        raise InputError("a span limit and support selection are for the average reward: use evi")
    size = operator.given.n_states
    if operator.model._episodic is None:
        return SumProblem(operator, size, np.zeros(size, bool))
    model, ended = operator.model._episodic()
    found = SumProblem(model.operator(pessimistic=operator.pessimistic), size, ended)
    if operator.policy is None:
        return found
    return found._replace(operator=found.operator._but(policy=found.extend(operator.policy)))


def shortfall(method: str, found: Findings) -> str:
    """Why an iteration stopped short of its tolerance."""
    reason = f"{method} did not converge in {found.sweeps:,} sweeps"
    if 2 * found.blur < found.high - found.low:
        return reason
    cause = "the sets' duality gap" if found.duality_gap > EXACT_GAP else "rounding"
    return f"{reason}, since {cause} allows no narrower bounds"
