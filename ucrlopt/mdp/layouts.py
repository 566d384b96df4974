"""The layouts in which users give transitions, converted to a pair matrix.

Users may give a pair matrix, a dense (S, A, S) array, or the layouts of pymdptoolbox and QuantEcon. Each
function here that takes a user's array returns a float64 copy, so that a later change to the array does not
change a model. A *checked* array has real entries and valid indices. Its values are not yet checked.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._util.arrays import Floats, Ints
from .._util.errors import InputError
from .._util.validation import as_floats
from .checks import check_size

MatrixLike: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix
"""A dense array, nested lists, or a SciPy sparse matrix in any format."""

_CheckedArray: TypeAlias = Floats | sparse.coo_array

_COMPRESSED_FORMATS = ("csr", "csc", "bsr")
_MDPTOOLBOX_HINT = "For pymdptoolbox's layout, (A, S, S), use MDP.from_mdptoolbox."


def as_pair_matrix(values: MatrixLike, name: str) -> sparse.coo_array:
    """Return a dense (S, A, S) array or a sparse (S·A, S) one as a pair matrix. Repeated entries are kept."""
    if isinstance(values, sparse.sparray | sparse.spmatrix):
        shape = values.shape
        if len(shape) != 2 or 0 in shape or shape[0] % shape[1]:
            raise InputError(f"sparse {name} must have shape (S·A, S), not {shape}")
        n_pairs, n_states = shape
        check_size(n_states, n_pairs // n_states, values.nnz)
        return _checked_coo(values, name)
    if isinstance(values, list | tuple) and any(map(sparse.issparse, values)):
        raise InputError(f"{name} is a list of sparse matrices. {_MDPTOOLBOX_HINT}")

    dense = as_floats(values, name)
    if dense.ndim != 3 or dense.shape[0] != dense.shape[2] or not dense.size:
        message = f"{name} must have shape (S, A, S), not {dense.shape}."
        if dense.ndim == 3 and dense.shape[1] == dense.shape[2]:
            message += f" {_MDPTOOLBOX_HINT}"
        raise InputError(message)
    return sparse.coo_array(dense.reshape(-1, len(dense)))


def checked_csr(values: MatrixLike, name: str) -> sparse.csr_array:
    """Return a dense or sparse matrix in CSR form, with sorted indices, no repeats and no stored zeros."""
    array = checked_copy(values, name)
    if array.ndim != 2:
        raise InputError(f"{name} must be a matrix, but has shape {array.shape}")
    matrix = sparse.csr_array(array)
    matrix.eliminate_zeros()
    return matrix


def checked_copy(values: MatrixLike, name: str) -> _CheckedArray:
    """Return a float64 copy of an array: in COO form if it is sparse, and dense if it is not."""
    return _checked_coo(values, name) if sparse.issparse(values) else as_floats(values, name)


def _checked_coo(matrix: sparse.sparray, name: str) -> sparse.coo_array:
    """Return a COO copy of a sparse matrix whose indices have been checked. Repeated entries are kept.

    All sparse input passes through here. SciPy's constructors take indices on trust, and its compiled
    conversions then write to wherever those indices point.
    """
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"sparse {name} must be a matrix of real numbers, not {matrix!r}")
    try:
        copy = matrix.copy()
        if copy.format in _COMPRESSED_FORMATS:
            copy.check_format(full_check=True)
            if (np.diff(copy.indptr) < 0).any():  # SciPy skips this check if the last offset is 0.
                raise ValueError("indptr must be a non-decreasing sequence")
        entries = copy.tocoo()
        return sparse.coo_array((entries.data.astype(np.float64), entries.coords), shape=matrix.shape)
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise InputError(f"sparse {name} is malformed: {error}") from None


def entry_rows(matrix: sparse.csr_array) -> Ints:
    """Return the row of each stored entry of a CSR array. In a pair matrix, that is the entry's pair."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def join_ranges(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Return the ``indptr`` of rows with these lengths, and their entries, which count up from ``starts``."""
    indptr = np.concatenate([[0], lengths.cumsum()])
    return indptr, np.arange(indptr[-1]) + (starts - indptr[:-1]).repeat(lengths)


# The layouts of other libraries.


def mdptoolbox_transitions(transitions: MatrixLike) -> sparse.csr_array:
    """Return pymdptoolbox's ``P``, which `MDP.from_mdptoolbox` describes, as a pair matrix."""
    return _interleave_actions(_matrices_by_action(transitions, "transitions"))


def mdptoolbox_rewards(rewards: MatrixLike, n_actions: int) -> MatrixLike:
    """Return pymdptoolbox's ``R`` in a layout that `MDP` takes."""
    if sparse.issparse(rewards):
        return rewards
    if _is_sequence_of_matrices(rewards):
        matrices = _matrices_by_action(rewards, "rewards")
        if any(map(sparse.issparse, matrices)):
            return _interleave_actions(matrices)
        # Dense rewards stay dense. In a sparse array, a reward of 0 would count as not given.
        return np.stack(matrices, axis=1)
    means = as_floats(rewards, "rewards")
    return np.repeat(means[:, None], n_actions, axis=1) if means.ndim == 1 else means


def _is_sequence_of_matrices(values: MatrixLike) -> bool:
    # The rows of a `numpy.matrix` have two axes, so the test below would take them for matrices.
    if isinstance(values, np.matrix) or not np.iterable(values):
        return False
    first = next(iter(values), 0)
    return np.ndim(first) == 2


def _matrices_by_action(matrices: MatrixLike, name: str) -> list[_CheckedArray]:
    """Return a copy of each action's S × S matrix."""
    copies = [checked_copy(matrix, name) for matrix in matrices] if np.iterable(matrices) else []
    shapes = sorted({copy.shape for copy in copies})
    if len(shapes) != 1 or len(shapes[0]) != 2 or shapes[0][0] != shapes[0][1]:
        raise InputError(f"{name} must be one S × S matrix for each action, but the shapes are {shapes}")
    return copies


def _interleave_actions(matrices: Sequence[_CheckedArray]) -> sparse.csr_array:
    """Return the pair matrix whose row s·A + a is row s of action a's matrix."""
    stacked = sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")
    row_by_action_and_state = np.arange(stacked.shape[0]).reshape(len(matrices), -1)
    return stacked[row_by_action_and_state.T.ravel()]


def convert_quantecon(
    rewards: ArrayLike, transitions: MatrixLike, s_indices: ArrayLike | None, a_indices: ArrayLike | None
) -> tuple[Floats, _CheckedArray]:
    """Return QuantEcon's ``R`` and ``Q``, which `MDP.from_quantecon` describes, in layouts that `MDP` takes.

    The rewards then have shape (S, A), and are −∞ for the unavailable pairs.
    """
    given_rewards = as_floats(rewards, "rewards")
    rows = checked_copy(transitions, "transitions")
    if s_indices is None and a_indices is None and given_rewards.ndim == 2:
        return given_rewards, rows

    state, action = np.asarray(s_indices), np.asarray(a_indices)
    lengths_agree = given_rewards.shape == state.shape == action.shape == rows.shape[:1]
    if rows.ndim != 2 or not given_rewards.size or not lengths_agree:
        raise InputError(
            "give rewards of shape (S, A), and then transitions of shape (S, A, S). For a list of L pairs, "
            "give rewards (L,), transitions (L, S), s_indices (L,) and a_indices (L,). The shapes given are "
            f"{given_rewards.shape}, {rows.shape}, {state.shape} and {action.shape}"
        )
    n_states = rows.shape[1]
    are_indices = all(index.dtype.kind in "iu" and index.min() >= 0 for index in (state, action))
    if not are_indices or state.max() >= n_states:
        raise InputError(
            f"s_indices and a_indices must be integers of at least 0, and s_indices must be below {n_states}"
        )
    n_actions = int(action.max()) + 1
    check_size(n_states, n_actions)

    pair = state.astype(np.int64) * n_actions + action.astype(np.int64)
    is_repeated = np.bincount(pair)[pair] > 1
    if is_repeated.any():
        raise InputError(f"state {state[is_repeated][0]}, action {action[is_repeated][0]} is listed twice")

    means = np.full((n_states, n_actions), -np.inf)
    means[state, action] = given_rewards
    entries = sparse.coo_array(rows)
    matrix = sparse.coo_array((entries.data, (pair[entries.row], entries.col)), shape=(means.size, n_states))
    return means, matrix
