"""Linear algebra on matrices of `MPReal` numbers."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from ...core.inputs import Array
from .scalars import (
    ONE,
    ZERO,
    MPReal,
    UnsupportedStepError,
    context,
    interval_between,
    maximum,
    to_real,
    to_reals,
)

_MOST_ROWS = 64  # Beyond this, elimination takes too long.
_MOST_ROWS_FOR_EIGENVALUES = 32
_MOST_ROWS_FOR_EXPONENTIAL = 8

_largest: Any = np.frompyfunc(maximum, 2, 1, identity=None).reduce


def _square(matrix: Any, most_rows: int) -> Array:
    entries = to_reals(matrix)
    if entries.ndim != 2 or entries.shape[0] != entries.shape[1] or len(entries) > most_rows:
        raise UnsupportedStepError(f"linear algebra on an array of shape {entries.shape}")
    return entries


def _eliminated(matrix: Any, right: Array) -> tuple[MPReal, Array]:
    """The determinant and, unless that is 0, the X with ``matrix @ X = right``, by Gaussian elimination."""
    rows = np.hstack([_square(matrix, _MOST_ROWS), right])
    size, determinant = len(rows), ONE
    for k in range(size):
        pivot = max(range(k, size), key=lambda i: (abs(rows[i, k].estimate()), rows[i, k].fraction != 0))
        if pivot != k:
            rows[[k, pivot]] = rows[[pivot, k]]
            determinant = -determinant
        determinant *= rows[k, k]
        if k == size - 1 and not right.size:
            break
        if not rows[k, k]:
            return ZERO, right
        rows[k, k:] = rows[k, k:] / rows[k, k]
        rows[k + 1 :, k:] -= rows[k + 1 :, k, None] * rows[k, k:]
    solution = rows[:, size:]
    for k in reversed(range(size)):
        solution[:k] -= rows[:k, k, None] * solution[k]
    return determinant, solution


def solve(a: Any, b: Any) -> Array:
    right = to_reals(b)
    determinant, solution = _eliminated(a, right.reshape(len(right), -1))
    if determinant.fraction == 0:
        raise np.linalg.LinAlgError("Singular matrix")
    return solution.reshape(right.shape)


def inv(a: Any) -> Array:
    return solve(a, np.eye(len(a), dtype=int))


def det(a: Any) -> MPReal:
    return _eliminated(a, np.empty((len(a), 0), dtype=object))[0]


def slogdet(a: Any) -> tuple[MPReal, MPReal]:
    determinant = det(a)
    return determinant.sign(), abs(determinant).log()


def matrix_power(a: Any, n: int) -> Array:
    return np.linalg.matrix_power(inv(a) if n < 0 else _square(a, _MOST_ROWS), abs(int(n)))


def eigvalsh(a: Any) -> Array:
    """The eigenvalues of the symmetric matrix with this lower triangle, in increasing order.

    mpmath finds those of a nearby matrix. By Weyl's inequality, none is further from the true one than the
    sum of the entries' errors, to which mpmath's own error is added.
    """
    entries = _square(a, _MOST_ROWS_FOR_EIGENVALUES)
    entries = np.where(np.tri(len(entries), dtype=bool), entries, entries.T)
    if all(x.fraction == 0 for x in entries[np.tril_indices(len(entries), -1)]):
        return np.sort(entries.diagonal())
    low, high = (
        context.matrix([[context.make_mpf(x.ends[side]) for x in row] for row in entries]) for side in (0, 1)
    )
    error = len(entries) * (context.mnorm(high - low, 1) + context.mnorm(low, 1) * context.eps * 2**30)

    def exact(x: Any) -> MPReal:
        return to_real(Fraction(int(context.sign(x) * x.man)) * Fraction(2) ** int(x.exp))

    values = sorted(context.eigsy(low, eigvals_only=True))
    return np.array([interval_between(exact(value - error), exact(value + error)) for value in values])


def eigvals(a: Any) -> Array:
    """The real eigenvalues of a symmetric or 2 × 2 matrix. NumPy promises no order for them."""
    entries = _square(a, _MOST_ROWS_FOR_EIGENVALUES)
    if len(entries) == 2:
        (first, upper), (lower, last) = entries
        radius = (((first - last) / 2) ** 2 + upper * lower).sqrt()
        if not radius.is_nan:
            return np.array([(first + last) / 2 - radius, (first + last) / 2 + radius])
    elif (entries == entries.T).all():
        return eigvalsh(entries)
    raise UnsupportedStepError("numpy.linalg.eigvals of a matrix that is not symmetric")


def cholesky(a: Any) -> Array:
    """The lower factor."""
    entries = _square(a, _MOST_ROWS)
    factor = np.full(entries.shape, ZERO)
    for k in range(len(entries)):
        column = entries[k:, k] - (factor[k:] * factor[k]).sum(axis=1)
        if not column[0] > 0:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        factor[k:, k] = column / column[0].sqrt()
    return factor


def expm(a: Any) -> Array:
    """Taylor's series for A/2ˢ, whose norm is below 2⁻¹⁰, with a bound on the rest. Then s squarings."""
    entries = _square(a, _MOST_ROWS_FOR_EXPONENTIAL)
    squarings = 11 + max(0, math.frexp(abs(entries).sum().bounds()[1])[1])
    terms = context.prec // 10
    term = total = to_reals(np.eye(len(entries)))
    for k in range(1, terms):
        term = term.dot(entries) / (k * 2**squarings)
        total = total + term
    rest = to_real(Fraction(1, 2 ** (10 * terms)))
    total = total + interval_between(-rest, rest)
    for _ in range(squarings):
        total = total.dot(total)
    return total


def singular_values(a: Any) -> Array:
    """In decreasing order."""
    entries = to_reals(a)
    gram = entries.T.dot(entries) if entries.shape[0] >= entries.shape[1] else entries.dot(entries.T)
    return np.array([maximum(value, ZERO).sqrt() for value in eigvalsh(gram)[::-1]])


def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Array:
    if compute_uv:
        raise UnsupportedStepError("the singular vectors of a matrix")
    return singular_values(a)


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    sizes = abs(to_reals(np.atleast_1d(x)))
    if ord is None or (isinstance(ord, str) and ord == "fro"):
        return np.sqrt((sizes * sizes).sum(axis=axis, keepdims=keepdims))
    if isinstance(axis, int) or (axis is None and sizes.ndim == 1):
        if ord == math.inf:
            return _largest(sizes, axis=axis, keepdims=keepdims)
        if ord > 0:
            return (sizes**ord).sum(axis=axis, keepdims=keepdims) ** (ONE / ord)
    elif axis is None and sizes.ndim == 2 and not keepdims:
        if isinstance(ord, str):
            return singular_values(x).sum()
        if ord == 2:
            return singular_values(x)[0]
        if ord in (1, math.inf):
            return _largest(sizes.sum(axis=0 if ord == 1 else 1))
    raise UnsupportedStepError(f"a norm of order {ord}")
