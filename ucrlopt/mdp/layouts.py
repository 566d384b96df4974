"""Other libraries' array layouts, turned into ours."""

from typing import Any

import numpy as np
from scipy import sparse

from .._util.arrays import Floats
from .._util.errors import InputError
from .._util.validation import as_floats
from .checks import check_size, sparse_entries


def _matrix(values: Any, name: str) -> Any:
    return sparse_entries(values, name) if sparse.issparse(values) else as_floats(values, name)


def _blocks(matrices: Any, name: str) -> list[Any]:
    """One S × S matrix for each action, dense or sparse."""
    blocks = [_matrix(matrix, name) for matrix in matrices] if np.iterable(matrices) else []
    shapes = {block.shape for block in blocks}
    if len(shapes) != 1 or blocks[0].ndim != 2 or blocks[0].shape[0] != blocks[0].shape[1]:
        raise InputError(f"{name} must be one S × S matrix for each action, not of shapes {sorted(shapes)}")
    return blocks


def _interleave(blocks: list[Any]) -> Any:
    """Those matrices as one sparse array with (s, a) in row s·A + a."""
    stacked = sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    return stacked[np.arange(stacked.shape[0]).reshape(len(blocks), -1).T.ravel()]


def mdptoolbox(transitions: Any, rewards: Any) -> tuple[Any, Any]:
    """`MDP`'s first two arguments from pymdptoolbox's ``P`` and ``R``."""
    rows = _interleave(_blocks(transitions, "transitions"))
    if sparse.issparse(rewards):
        return rows, rewards
    if not isinstance(rewards, np.matrix) and np.iterable(rewards) and np.ndim(next(iter(rewards), 0)) == 2:
        blocks = _blocks(rewards, "rewards")
        if any(map(sparse.issparse, blocks)):
            return rows, _interleave(blocks)
        return rows, np.stack(blocks, axis=1)  # A sparse array would forget that each 0 was given.
    means = as_floats(rewards, "rewards")
    n_actions = rows.shape[0] // rows.shape[1]
    return rows, np.repeat(means[:, None], n_actions, axis=1) if means.ndim == 1 else means


def quantecon(rewards: Any, transitions: Any, s_indices: Any, a_indices: Any) -> tuple[Any, Floats]:
    """`MDP`'s first two arguments from QuantEcon's, with the reward −∞ for unavailable pairs."""
    listed, rows = as_floats(rewards, "rewards"), _matrix(transitions, "transitions")
    if s_indices is None and a_indices is None and listed.ndim == 2:
        return rows, listed
    state, action = np.asarray(s_indices), np.asarray(a_indices)
    if rows.ndim != 2 or not listed.size or not listed.shape == state.shape == action.shape == rows.shape[:1]:
        raise InputError(
            "give rewards (S, A) then transitions (S, A, S), or for L pairs rewards (L,), "
            "transitions (L, S), s_indices (L,) and a_indices (L,); "
            f"not {listed.shape}, {rows.shape}, {state.shape}, {action.shape}"
        )
    n_states = rows.shape[1]
    if (
        any(index.dtype.kind not in "iu" or index.min() < 0 for index in (state, action))
        or state.max() >= n_states
    ):
        raise InputError(f"s_indices and a_indices must be integers from 0, with states below {n_states}")
    n_actions = int(action.max()) + 1
    check_size(n_states, n_actions)
    pair = state.astype(np.int64) * n_actions + action.astype(np.int64)
    if (twice := np.bincount(pair)[pair] > 1).any():
        raise InputError(f"state {state[twice][0]}, action {action[twice][0]} is listed twice")
    means = np.full((n_states, n_actions), -np.inf)
    means[state, action] = listed
    entries = sparse.coo_array(rows)
    return sparse.coo_array(
        (entries.data, (pair[entries.row], entries.col)), shape=(means.size, n_states)
    ), means
