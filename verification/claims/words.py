"""What the words of claims share: reading their arguments, and yielding to other kinds of number."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec

import mpmath
import numpy as np
from numpy.typing import ArrayLike, NDArray

import ucrlopt as uo

from ..arithmetic.high_precision.scalars import MPReal, to_reals

_Arguments = ParamSpec("_Arguments")
_FLOAT = np.dtype(float)
_PLAIN = frozenset({float, int, np.float64})
_SUM_TOLERANCE = 1e-6  # Enough for float32.


def _taker(value: Any) -> Any:
    """``value`` or an element of it that has a ``_claim_function_``, or None."""
    if hasattr(value, "_claim_function_"):
        return value
    if isinstance(value, np.ndarray):
        value = value.ravel().tolist() if value.dtype == object else ()
    takers = map(_taker, value) if isinstance(value, list | tuple) else ()
    return next((taker for taker in takers if taker is not None), None)


def word(function: Callable[_Arguments, Any]) -> Callable[_Arguments, Any]:
    """Let other kinds of number, such as intervals, take a function over.

    If an argument, or an element of one, has a method ``_claim_function_(name, args)``, its answer is the
    function's, unless that is NotImplemented. ``args`` holds all but the keyword-only arguments.
    """
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: _Arguments.args, **named: _Arguments.kwargs) -> Any:
        given = signature.bind(*args, **named).args if named else args
        for value in given:
            if (type(value) is np.ndarray and value.dtype is _FLOAT) or type(value) in _PLAIN:
                continue
            if (taker := _taker(value)) is not None:
                answer = taker._claim_function_(function.__name__, given)
                if answer is not NotImplemented:
                    return answer
        return function(*args, **named)

    return call


def numbers(values: ArrayLike) -> NDArray[Any]:
    """An array of float64, or else of high-precision numbers."""
    if (array := np.asarray(values)).dtype is _FLOAT:
        return array
    if array.dtype.kind in "SU":
        raise uo.InputError(f"expected numbers, not {values!r}")
    if array.dtype == object and any(isinstance(x, MPReal | mpmath.mpf) for x in array.flat):
        return np.asarray(to_reals(array))
    return array.astype(float)


def _alike(a: NDArray[Any], b: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    return (a, b) if a.dtype == b.dtype else (np.asarray(to_reals(a)), np.asarray(to_reals(b)))


def pair(first: ArrayLike, second: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    """Two arrays of one type, with one length along their last axis, and batch axes that broadcast."""
    a, b = numbers(first), numbers(second)
    if a.shape != b.shape:
        batches = zip(a.shape[-2::-1], b.shape[-2::-1], strict=False)
        if a.shape[-1:] != b.shape[-1:] or any(m != n and 1 not in (m, n) for m, n in batches):
            raise uo.InputError(f"expected two vectors of one length, not the shapes {a.shape} and {b.shape}")
    return _alike(a, b)


def check_laws(rows: NDArray[Any], name: str) -> None:
    """Refuse rows that are no distributions. NaN passes, and so gives NaN."""
    if rows.size == 0:
        return
    if rows.ndim == 1:
        entries = rows.tolist()
        least, total = min(entries), sum(entries)
    else:
        totals = rows.sum(axis=-1).ravel()
        least, total = rows.min(), totals[abs(totals - 1).argmax()]
    if least < 0:
        raise uo.InputError(f"{name} takes probabilities, which cannot be negative or above 1")
    if abs(total - 1) > _SUM_TOLERANCE:
        raise uo.InputError(f"{name} takes distributions, which sum to 1")


def bernoulli(means: NDArray[Any]) -> NDArray[Any]:
    """Each mean p as the distribution (p, 1 − p)."""
    if means.ndim == 0:
        return np.array([means[()], 1 - means[()]])
    return np.stack([means, 1 - means], axis=-1)


def two_laws(P: ArrayLike, Q: ArrayLike, name: str) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """P, Q and Q − P. If either is one number, both are Bernoulli means, and the difference is exact."""
    p, q = numbers(P), numbers(Q)
    if p.ndim and q.ndim:
        p, q = pair(p, q)
        excess = q - p
    else:
        p, q = _alike(p, q)
        excess = np.multiply.outer(q - p, (1, -1))
        p, q = bernoulli(p), bernoulli(q)
    check_laws(p, name)
    check_laws(q, name)
    return p, q, excess
