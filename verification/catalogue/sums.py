"""Sums over episodes, and their matrix forms. Zₖ = max(1, z₁ + … + zₖ), and Aₖ = a₁ + … + aₖ."""

import math

import numpy as np

from ucrlopt._util.arrays import Floats

from ..core.matrix_variables import Matrix
from ..core.vector_variables import Sequence
from .entry import Chain, entry

_NONNEGATIVE_SEQUENCES = {"z": Sequence(0), "a": Sequence(0)}
_FEATURES = {"X": Matrix(None, 2, -100, 100)}
_GRAM = Matrix(low=-1000, high=1000, psd=True)
_ABBASI = "Abbasi-Yadkori, Pál and Szepesvári, 2011"


def _earlier_totals(z: Floats) -> Floats:
    """Return Z₀, …, Zₙ₋₁."""
    return np.maximum(1, np.concatenate([[0], z[:-1].cumsum()]))


def _at_most_doubles(z: Floats) -> np.bool_:
    """Return whether each term is at most the total before it, as under the doubling rule of UCRL2."""
    return (z <= _earlier_totals(z)).all()


@entry(
    "Σ zₖ/√Zₖ₋₁ ≤ (1 + √2) √Zₙ, if 0 ≤ zₖ ≤ Zₖ₋₁",
    false_constant=0.98 * (1 + math.sqrt(2)),
    over=_NONNEGATIVE_SEQUENCES,
    assume=_at_most_doubles,
    source="Jaksch, Ortner and Auer, 2010",
)
def sum_lemma(z: Floats, *, c: float = 1 + math.sqrt(2)) -> Chain:
    return (z / np.sqrt(_earlier_totals(z))).sum(), c * math.sqrt(max(1, z.sum()))


@entry(
    "Σ zₖ/Zₖ₋₁ ≤ 1 + log₂ Zₙ, if 0 ≤ zₖ ≤ Zₖ₋₁",
    false_constant=0.98,
    over=_NONNEGATIVE_SEQUENCES,
    assume=_at_most_doubles,
)
def logarithmic_sum_lemma(z: Floats, *, c: float = 1) -> Chain:
    return (z / _earlier_totals(z)).sum(), 1 + c * math.log2(max(1, z.sum()))


@entry(
    "Σ aₖ/√Aₖ ≤ 2 √Aₙ, for a ≥ 0", false_constant=1.96, over=_NONNEGATIVE_SEQUENCES, assume=lambda a: a[0] > 0
)
def self_normalised_sum(a: Floats, *, c: float = 2) -> Chain:
    return (a / np.sqrt(a.cumsum())).sum(), c * math.sqrt(a.sum())


@entry("Σ aₖ/(1 + Aₖ) ≤ log(1 + Aₙ), for a ≥ 0", false_constant=0.98, over=_NONNEGATIVE_SEQUENCES)
def harmonic_sum(a: Floats, *, c: float = 1) -> Chain:
    return (a / (1 + a.cumsum())).sum(), c * math.log1p(a.sum())


def _potentials(X: Floats) -> Floats:
    """Return xₖᵀ Vₖ₋₁⁻¹ xₖ, for the rows xₖ of X in the plane, and Vₖ = I + x₁x₁ᵀ + … + xₖxₖᵀ."""
    a, b, d, potentials = 1, 0, 1, []  # V is [[a, b], [b, d]].
    for x, y in X.tolist():
        potentials.append((d * x * x - 2 * b * x * y + a * y * y) / (a * d - b * b))
        a, b, d = a + x * x, b + x * y, d + y * y
    return np.array(potentials)


def _log_volume(A: Floats) -> float:
    """Return log det(I + A)."""
    return np.linalg.slogdet(np.eye(len(A)) + A)[1]


@entry(
    "Σ min(1, xₖᵀVₖ₋₁⁻¹xₖ) ≤ 2 log det Vₙ, for Vₖ = I + Σ xᵢxᵢᵀ in the plane", over=_FEATURES, source=_ABBASI
)
def elliptical_potential(X: Floats) -> Chain:
    return np.minimum(1, _potentials(X)).sum(), 2 * _log_volume(X.T.dot(X))


@entry(
    "Σ min(1, xₖᵀVₖ₋₁⁻¹xₖ) ≤ log₂ det Vₙ, for Vₖ = I + Σ xᵢxᵢᵀ in the plane",
    false_constant=0.98,
    over=_FEATURES,
)
def elliptical_potential_sharp(X: Floats, *, c: float = 1) -> Chain:
    return np.minimum(1, _potentials(X)).sum(), c * _log_volume(X.T.dot(X)) / math.log(2)


@entry(
    "log det(I + A) ≤ d log(1 + tr A/d), for a positive semidefinite d × d matrix A",
    false_constant=0.98,
    over={"A": _GRAM},
    source=_ABBASI,
)
def determinant_trace(A: Floats, *, c: float = 1) -> Chain:
    return _log_volume(A), c * len(A) * math.log1p(A.trace() / len(A))


@entry(
    "log(fᵀ(I + A + B)f / fᵀ(I + A)f) ≤ log det(I + A + B) − log det(I + A), for positive semidefinite A "
    "and B",
    false_constant=0.98,
    over={"A": _GRAM, "B": _GRAM},
    assume=lambda f: np.count_nonzero(f) > 0,
    source=_ABBASI,
)
def determinant_ratio(A: Floats, B: Floats, f: Floats, *, c: float = 1) -> Chain:
    growth = B.dot(f).dot(f) / (A.dot(f) + f).dot(f)
    return math.log1p(growth), c * (_log_volume(A + B) - _log_volume(A))
