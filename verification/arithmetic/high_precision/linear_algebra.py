"""Linear algebra on small matrices of `MPReal` numbers.

The public functions are the overloads of those of ``numpy.linalg`` and ``scipy.linalg``.
Elimination is exact on fractions. Eigenvalues and the matrix exponential are enclosed by perturbation bounds.
"""

import math
from fractions import Fraction

import numpy as np
from mpmath import mpf

from .precision import UnsupportedStepError, context
from .scalars import ONE, ZERO, MPReal, Reals, interval_between, maximum, to_real, to_reals

# Larger matrices would take too long.
_MOST_ROWS = 64
_MOST_ROWS_FOR_EIGENVALUES = 32
_MOST_ROWS_FOR_EXPONENTIAL = 8

_EIGENSOLVER_ERROR_FACTOR = 2**30  # mpmath's eigenvalues are trusted to this times epsilon times the norm.
_BITS_PER_TERM = 10  # `expm` scales its matrix until the norm is below half of 2⁻¹⁰.

_maximum_ufunc = np.frompyfunc(maximum, 2, 1, identity=None)


def _to_square_matrix(matrix: object, most_rows: int) -> Reals:
    entries = to_reals(matrix)
    if entries.ndim != 2 or entries.shape[0] != entries.shape[1] or len(entries) > most_rows:
        raise UnsupportedStepError(f"linear algebra on an array of shape {entries.shape}")
    return entries


# Elimination.


def solve(a: object, b: object) -> Reals:
    """Return the x with ``a @ x = b``."""
    right = to_reals(b)
    determinant, solution = _eliminate(a, right.reshape(len(right), -1))
    if determinant.fraction == 0:
        raise np.linalg.LinAlgError("Singular matrix")
    return solution.reshape(right.shape)


def inv(a: Reals) -> Reals:
    """Return the inverse."""
    return solve(a, np.eye(len(a), dtype=int))


def det(a: Reals) -> MPReal:
    """Return the determinant."""
    determinant, _ = _eliminate(a, np.empty((len(a), 0), dtype=object))
    return determinant


def slogdet(a: Reals) -> tuple[MPReal, MPReal]:
    """Return the sign of the determinant, and the logarithm of its absolute value."""
    determinant = det(a)
    return determinant.sign(), abs(determinant).log()


def matrix_power(a: Reals, n: int) -> Reals:
    """Return an integer power, which may be negative."""
    base = inv(a) if n < 0 else _to_square_matrix(a, _MOST_ROWS)
    return np.linalg.matrix_power(base, abs(int(n)))


def _eliminate(matrix: object, right: Reals) -> tuple[MPReal, Reals]:
    """Return the determinant and, unless that is 0, the X with ``matrix @ X = right``.

    The method is Gaussian elimination with partial pivoting.
    """
    rows = np.hstack([_to_square_matrix(matrix, _MOST_ROWS), right])
    size = len(rows)
    determinant = ONE
    for k in range(size):
        # An entry too small for a float has the estimate 0, but is still a better pivot than an exact 0.
        pivot = max(range(k, size), key=lambda i: (abs(rows[i, k].estimate()), rows[i, k].fraction != 0))
        if pivot != k:
            rows[[k, pivot]] = rows[[pivot, k]]
            determinant = -determinant
        determinant *= rows[k, k]
        if k == size - 1 and not right.size:  # The determinant alone needs no decision on the last pivot.
            break
        if not rows[k, k]:
            return ZERO, right
        rows[k, k:] = rows[k, k:] / rows[k, k]
        rows[k + 1 :, k:] -= rows[k + 1 :, k, None] * rows[k, k:]
    solution = rows[:, size:]
    for k in reversed(range(size)):
        solution[:k] -= rows[:k, k, None] * solution[k]
    return determinant, solution


def cholesky(a: object) -> Reals:
    """Return the lower triangular L with ``L @ L.T = a``."""
    entries = _to_square_matrix(a, _MOST_ROWS)
    factor = np.full(entries.shape, ZERO)
    for k in range(len(entries)):
        column = entries[k:, k] - (factor[k:] * factor[k]).sum(axis=1)
        if not column[0] > 0:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        factor[k:, k] = column / column[0].sqrt()
    return factor


# Eigenvalues and singular values.


def eigvalsh(a: object) -> Reals:
    """Return the eigenvalues of the symmetric matrix with this lower triangle, in increasing order.

    mpmath finds those of the matrix of the entries' lower ends. By Weyl's inequality, each is within the norm
    of the entries' widths of the true one. An allowance for mpmath's own error is added to that.
    """
    entries = _to_square_matrix(a, _MOST_ROWS_FOR_EIGENVALUES)
    size = len(entries)
    entries = np.where(np.tri(size, dtype=bool), entries, entries.T)
    is_diagonal = all(x.fraction == 0 for x in entries[np.tril_indices(size, -1)])
    if is_diagonal:
        return np.sort(entries.diagonal())

    low, high = context.matrix(size), context.matrix(size)
    for index, entry in np.ndenumerate(entries):
        low[index], high[index] = map(context.make_mpf, entry.ends)
    solver_error = context.mnorm(low, 1) * context.eps * _EIGENSOLVER_ERROR_FACTOR
    error = size * (context.mnorm(high - low, 1) + solver_error)
    values = sorted(context.eigsy(low, eigvals_only=True))
    return np.array([interval_between(_from_mpf(x - error), _from_mpf(x + error)) for x in values])


def _from_mpf(x: mpf) -> MPReal:
    return to_real(Fraction(int(context.sign(x) * x.man)) * Fraction(2) ** int(x.exp))


def eigvals(a: object) -> Reals:
    """Return the real eigenvalues of a symmetric or 2 × 2 matrix. NumPy promises no order for them."""
    entries = _to_square_matrix(a, _MOST_ROWS_FOR_EIGENVALUES)
    if len(entries) == 2:
        (first, upper), (lower, last) = entries
        centre = (first + last) / 2
        radius = (((first - last) / 2) ** 2 + upper * lower).sqrt()
        if not radius.is_nan:
            return np.array([centre - radius, centre + radius])
    elif (entries == entries.T).all():
        return eigvalsh(entries)
    raise UnsupportedStepError("numpy.linalg.eigvals of a matrix that is not symmetric")


def singular_values(a: object) -> Reals:
    """Return the singular values in decreasing order, as the roots of the Gram matrix's eigenvalues."""
    entries = to_reals(a)
    gram = entries.T.dot(entries) if entries.shape[0] >= entries.shape[1] else entries.dot(entries.T)
    return np.array([maximum(value, ZERO).sqrt() for value in eigvalsh(gram)[::-1]])


def svd(a: object, full_matrices: bool = True, compute_uv: bool = True) -> Reals:
    """Return the singular values. The singular vectors are not available."""
    if compute_uv:
        raise UnsupportedStepError("the singular vectors of a matrix")
    return singular_values(a)


# The exponential and norms.


def expm(a: object) -> Reals:
    """Return the matrix exponential, by scaling and squaring: exp(A) is exp(A/2ˢ), squared s times."""
    entries = _to_square_matrix(a, _MOST_ROWS_FOR_EXPONENTIAL)
    _, norm_bound = abs(entries).sum().nearest_ends()  # It is at least the norm, but for one rounding.
    if not math.isfinite(norm_bound):
        raise UnsupportedStepError("the exponential of a matrix whose norm is too large for float64")
    _, norm_exponent = math.frexp(norm_bound)  # The norm is below 2 to this power.
    squarings = _BITS_PER_TERM + 1 + max(0, norm_exponent)
    result = _expm_by_series(entries, 2**squarings)
    for _ in range(squarings):
        result = result.dot(result)
    return result


def _expm_by_series(entries: Reals, divisor: int) -> Reals:
    """Enclose exp(A/divisor), where the norm of A/divisor is below 2⁻¹¹.

    The Taylor series after k terms then has a remainder below 2⁻¹⁰ᵏ in each entry.
    """
    n_terms = context.prec // _BITS_PER_TERM
    term = total = to_reals(np.eye(len(entries)))
    for k in range(1, n_terms):
        term = term.dot(entries) / (k * divisor)
        total = total + term
    remainder = to_real(Fraction(1, 2 ** (_BITS_PER_TERM * n_terms)))
    # Each entry gets an interval of its own, since one shared interval would denote one shared number.
    remainders = [interval_between(-remainder, remainder) for _ in range(total.size)]
    return total + np.array(remainders).reshape(total.shape)


def norm(x: Reals, ord: float | str | None = None, axis: int | None = None, keepdims: bool = False) -> object:
    """Return a vector's p-norm for p > 0, or a matrix's Frobenius, nuclear, 1-, 2- or ∞-norm."""
    magnitudes = abs(to_reals(np.atleast_1d(x)))
    name = ord if isinstance(ord, str) else None
    if ord is None or name in ("fro", "f"):
        return np.sqrt((magnitudes * magnitudes).sum(axis=axis, keepdims=keepdims))
    is_vector_norm = isinstance(axis, int) or (axis is None and magnitudes.ndim == 1)
    is_matrix_norm = axis is None and magnitudes.ndim == 2 and not keepdims
    if is_vector_norm and not isinstance(ord, str):
        if ord == math.inf:
            return _maximum_ufunc.reduce(magnitudes, axis=axis, keepdims=keepdims)
        if ord > 0:
            return (magnitudes**ord).sum(axis=axis, keepdims=keepdims) ** (ONE / ord)
    elif is_matrix_norm:
        if name == "nuc":
            return singular_values(x).sum()
        if ord == 2:
            return singular_values(x)[0]
        if ord in (1, math.inf):
            return _maximum_ufunc.reduce(magnitudes.sum(axis=0 if ord == 1 else 1))
    raise UnsupportedStepError(f"a norm of order {ord}")
