"""Size limits, and the checks on each argument of a model."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._util.arrays import Floats, Label
from .._util.errors import InputError
from .._util.names import look_up
from .._util.validation import as_floats, check_integer, check_reward_range, row_divisors

MAX_STATES = 5_000_000
MAX_ENTRIES = 100_000_000
"""The most transitions, and the most state-action pairs, available or not."""


def check_size(n_states: int, n_actions: int, n_transitions: int = 0) -> None:
    """Refuse an oversized model before anything is allocated for it."""
    for count, limit, what in [
        (n_states, MAX_STATES, "states"),
        (n_states * n_actions, MAX_ENTRIES, "state-action pairs"),
        (n_transitions, MAX_ENTRIES, "transitions"),
    ]:
        if count > limit:
            raise InputError(f"a model may have at most {limit:,} {what}, and this one has {count:,}")


def labels(given: Iterable[Any] | None, count: int, name: str) -> Sequence[Label]:
    """``count`` distinct labels, as a range where they are 0, 1, 2, ..."""
    if given is None or (isinstance(given, range) and given == range(count)):
        return range(count)
    found = tuple(int(label) if isinstance(label, int | np.integer) else str(label) for label in given)
    if len(found) != count or len(set(found)) != count:
        raise InputError(f"{name} must be {count} distinct labels, not {len(set(found))} among {len(found)}")
    return range(count) if found == tuple(range(count)) else found


def position(label: Any, states: Sequence[Label]) -> int:
    """The index of the state with this label, which may be a number typed as text."""
    candidates = [label]
    if isinstance(label, str) and label.strip().removeprefix("-").isdecimal():
        candidates.append(int(label))
    for candidate in [*candidates, str(label)]:
        if candidate in states:
            return states.index(candidate)
    some = ", ".join(map(repr, states[:5])) + (", ..." if len(states) > 5 else "")
    raise InputError(f"start {label!r} is not a state of the model, whose states are {some}")


def indexed_start(start: Any, states: Sequence[Label]) -> Any:
    """The index of the state that a label names. A distribution stays as it is."""
    return position(start, states) if np.ndim(start) == 0 else start


def start_distribution(start: Any, states: Sequence[Label]) -> Floats:
    """The distribution that an index, a name or a distribution stands for."""
    if isinstance(start, str | numbers.Real):
        last = len(states) - 1
        index = (
            position(start, states)
            if isinstance(start, str)
            else check_integer(start, "start", least=0, most=last)
        )
        distribution = np.zeros(len(states))
        distribution[index] = 1
        return distribution
    distribution = as_floats(start, "start")
    if distribution.shape != (len(states),):
        raise InputError(
            f"start must be a state or {len(states)} probabilities, not shape {distribution.shape}"
        )
    total = row_divisors(distribution.sum(), len(states))
    if np.isnan(total) or distribution.min() < 0:
        raise InputError("start must be a distribution: no negative or NaN entry, and a sum of 1")
    return distribution / total


def range_of(rewards: Floats, given: Any = None) -> tuple[float, float]:
    """The reward range that an agent is told: it holds every reward and is never a single point."""
    least, most = float(rewards.min()), float(rewards.max())
    if given is None:
        if least >= 0 and most <= 1:
            return 0.0, 1.0
        return (least, most) if least < most else (min(least, 0.0), max(most, 0.0))
    return check_reward_range(given, (least, most))


def distribution_name(name: Any) -> str:
    """The name of a reward distribution, checked."""
    return look_up(str(name), {known: known for known in ("fixed", "bernoulli")}, "reward distribution")


def sparse_entries(values: Any, name: str) -> Any:
    """A private float64 COO copy of a SciPy sparse matrix in any format. Repeated entries stay apart.

    All sparse input enters here. SciPy's constructors take indices on trust, and its compiled conversions
    then write wherever those point.
    """
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(f"sparse {name} must be a matrix of real numbers, not {values!r}")
    try:
        copy = values.copy()
        if hasattr(copy, "check_format"):
            copy.check_format(full_check=True)
            if (np.diff(copy.indptr) < 0).any():  # SciPy skips this where the last offset is 0.
                raise ValueError("indptr must be a non-decreasing sequence")
        entries = copy.tocoo()
        return sparse.coo_array((entries.data.astype(np.float64), entries.coords), shape=values.shape)
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise InputError(f"sparse {name} is malformed: {error}") from None


def checked_csr(values: Any, name: str) -> Any:
    """A private float64 CSR copy of a dense or sparse matrix: sorted, with no repeats and no stored zeros."""
    table = sparse_entries(values, name) if sparse.issparse(values) else as_floats(values, name)
    if table.ndim != 2:
        raise InputError(f"{name} must be a matrix, not of shape {table.shape}")
    matrix = sparse.csr_array(table)
    matrix.eliminate_zeros()
    return matrix


def pair_rows(values: Any, name: str) -> Any:
    """A private COO copy, with the pair (s, a) in row s·A + a, of an (S, A, S) or sparse (S·A, S) array."""
    if sparse.issparse(values):
        shape = values.shape
        if len(shape) != 2 or 0 in shape or shape[0] % shape[1]:
            raise InputError(f"sparse {name} must have shape (S·A, S), not {shape}")
        check_size(shape[1], shape[0] // shape[1], values.nnz)
        return sparse_entries(values, name)
    hint = "For pymdptoolbox's layout, (A, S, S), use MDP.from_mdptoolbox."
    if isinstance(values, list | tuple) and any(map(sparse.issparse, values)):
        raise InputError(f"{name} is a list of sparse matrices. {hint}")
    dense = as_floats(values, name)
    if dense.ndim != 3 or dense.shape[0] != dense.shape[2] or not dense.size:
        by_action = dense.ndim == 3 and dense.shape[1] == dense.shape[2]
        raise InputError(f"{name} must have shape (S, A, S), not {dense.shape}. {hint * by_action}".strip())
    return sparse.coo_array(dense.reshape(-1, len(dense)))
