"""One set's conic problem, handed straight to Clarabel."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import clarabel
import numpy as np
from scipy import sparse

from ..._util.arrays import Floats, Ints
from ..._util.errors import InputError, OracleError
from ..._util.jit import jit
from .checks import Conic
from .form import instance_of
from .layout import UNBOUNDED, layout_of, pattern_of
from .scaling import Scaling, equilibration, matrix_of, plain_scaling, scaling_at
from .tape import Tape

_Answer = TypeVar("_Answer")


class EmptySet(InputError, OracleError):
    """A set that holds no distribution."""

    def __init__(self, name: str) -> None:
        super().__init__(name)

    def __str__(self) -> str:
        return f"this {self.args[0]} is empty: its constraints are infeasible for every distribution"


def without_panic(solve: Callable[[], _Answer]) -> _Answer:
    """``solve()``, with an `OracleError` in place of a panic in Clarabel.

    A panic is no `Exception`, and its class cannot be imported.
    """
    try:
        return solve()
    except BaseException as error:
        if type(error).__name__ == "PanicException":
            raise OracleError(f"Clarabel failed: {error}") from None
        raise


class Attempt(NamedTuple):
    """One way of calling the solver."""

    tolerance: float
    primal_room: float = 0.0  # Ask for M x this far inside K, so that the solver's errors leave it inside.
    dual_room: float = 0.0  # The same for z.
    step: float = 0.99  # Shorter steps rescue most stalls in the exponential cone.
    refined: bool = True  # Iterative refinement, which adds half to the time.
    equilibrated: bool = True
    balanced: bool = False  # In coordinates that suit the last attempt's answer.
    rescaled: bool = False  # In coordinates that bring the entries of M near 1.
    kept: bool = False  # Keep the solver for the next objective.


class _Columns(NamedTuple):
    """A sparse matrix as Clarabel reads one. It reads lists twice as fast as SciPy's arrays."""

    data: list[float]
    indices: list[int]
    indptr: list[int]
    shape: tuple[int, int]
    has_canonical_format: bool = True


@functools.cache
def _settings(attempt: Attempt) -> Any:
    settings = clarabel.DefaultSettings()
    settings.verbose = settings.presolve_enable = settings.chordal_decomposition_enable = False
    settings.direct_solve_method = "qdldl"
    settings.tol_feas = settings.tol_gap_abs = settings.tol_gap_rel = attempt.tolerance
    settings.max_step_fraction = attempt.step
    settings.iterative_refinement_enable = attempt.refined
    settings.equilibrate_enable = attempt.equilibrated
    return settings


@jit
def _signs(values: Floats) -> Any:
    signs = np.empty(len(values), np.int8)
    for entry, value in enumerate(values):
        finite = int(value > 0) - int(value < 0)
        signs[entry] = finite if abs(value) < np.inf else UNBOUNDED if value > 0 else -UNBOUNDED
    return signs


@jit
def _balance(arrays: Any) -> None:
    """Scale each linear row by the power of 2 that brings its largest entry near 1.

    In a linear program a constant is then met to the rounding of the smallest coefficient, so a mass of
    1e-100 need not be moved.
    """
    conic = Conic(*arrays)
    largest, smallest = np.zeros(conic.starts[-1]), 1.0
    for entry, row in enumerate(conic.rows):
        largest[row] = max(largest[row], abs(conic.values[entry]))
    for entry, row in enumerate(conic.rows):
        if conic.columns[entry] < conic.n_columns - 1 and conic.values[entry] != 0:
            smallest = min(smallest, abs(conic.values[entry]) / largest[row])
    for entry, row in enumerate(conic.rows):
        if row < conic.starts[0] and largest[row] > 1e-300:
            factor = 2.0 ** -np.rint(np.log2(largest[row]))
            conic.values[entry] *= factor
            conic.sizes[entry] *= factor
        if len(conic.kinds) == 0 and conic.columns[entry] == conic.n_columns - 1:
            conic.sizes[entry] = max(conic.sizes[entry], smallest / 4)


class _Posed(NamedTuple):
    """A solver that lacks only the objective, and what turns its answer into x and z."""

    solver: Any
    cost: Floats
    shift: Floats
    scaling: Scaling | None


class Program:
    """The numbers of one set, in its layout.

    Attributes:
        arrays: The fields of its `Conic`, as the plain tuple that compiled code takes fastest.
        states: The state of each of its first columns.
        pooled: The states that share the one column after them.
    """

    def __init__(self, tape: Tape) -> None:
        statement = tape.statement
        form, constants, picks = instance_of(tape)
        labels: dict[int, int] = {}
        pattern = pattern_of(form, tuple([labels.setdefault(state, len(labels)) for state in picks.tolist()]))
        values = pattern.tensor @ constants
        layout = layout_of(pattern, _signs(values).tobytes(), len(labels) < statement.size)
        if layout is None:
            raise InputError(f"the constraints of this {statement.name} hold NaN, or a misplaced infinity")
        sizes = pattern.magnitudes @ np.abs(constants)
        self.arrays = (*layout.structure, values[layout.sources] * layout.factors, sizes[layout.sources])
        self.conic = Conic(*self.arrays)
        if self.conic.n_states == 0:
            raise EmptySet(statement.name)
        _balance(self.arrays)

        picked, pooled = np.array(list(labels), np.int64), np.ones(statement.size, bool)
        self.states: Ints = picked[layout.kept]
        pooled[self.states] = pooled[picked[layout.barred]] = False
        self.pooled: Ints = pooled.nonzero()[0]

        self._form = form
        self._layout = layout
        self._idle: dict[Attempt, _Posed] = {}  # A thread takes a solver out to use it.

    def solve(self, u: Floats, attempt: Attempt, near: Floats | None = None) -> tuple[Floats, Floats]:
        """The solver's x and z for an objective on the columns of q, whatever it says of them.

        Args:
            near: An earlier x, at which to balance the cones.
        """
        posed = self._idle.pop(attempt, None) or self._pose(attempt, near)
        cost = posed.cost.copy()
        cost[: len(u)] -= u
        posed.solver.update(q=cost.tolist())
        try:
            found = without_panic(posed.solver.solve)
        except OracleError:  # NaN passes no check, so the next attempt follows.
            return np.full(len(cost) + 1, np.nan), np.full(len(posed.shift), np.nan)
        if attempt.kept:
            self._idle[attempt] = posed
        x, z = np.array([*found.x, 1.0]), posed.shift + found.z
        return (x, z) if posed.scaling is None else (x * posed.scaling.columns, z @ posed.scaling.rows)

    def variable_values(self, x: Floats) -> dict[int, Floats]:
        """The statement's own variables at ``x``, by place, but for those that the presolve has dropped."""
        if not self._form.variables:
            return {}
        return self._form.variable_values(np.append(x, [0.0, np.nan])[self._layout.places])

    def _pose(self, attempt: Attempt, near: Floats | None) -> _Posed:
        """The problem with M x − room in K, and z − room in K*."""
        conic, layout = self.conic, self._layout
        shift = attempt.dual_room * layout.central
        scaling = self._scaling(attempt, near)
        if scaling is None:
            count = len(layout.indices)
            data = (-conic.values[:count]).tolist()
            matrix = _Columns(data, layout.indices, layout.indptr, (len(shift), conic.n_columns - 1))
            offset: Any = np.bincount(conic.rows[count:], conic.values[count:], len(shift))
            cost: Any = -np.bincount(conic.columns, conic.values * shift[conic.rows])[:-1]
        else:
            matrix, offset = self._scaled(scaling)
            cost = shift @ matrix
        offset -= attempt.primal_room * layout.inward
        # Clarabel scales itself by its first objective. With this one, no answer depends on an earlier.
        solver = _clarabel(np.ones(len(cost)), matrix, offset, layout.cones, attempt)
        return _Posed(solver, cost, shift, scaling)

    def _scaling(self, attempt: Attempt, near: Floats | None) -> Scaling | None:
        """The coordinates of an attempt. None means that M itself will do, which spares SciPy's cost."""
        if attempt.rescaled:
            return self._equilibration
        if near is not None:
            return scaling_at(self.conic, near)
        return plain_scaling(self.conic) if self._layout.rotated else None

    @functools.cached_property
    def _equilibration(self) -> Scaling:
        return equilibration(self.conic)

    @property
    def is_badly_scaled(self) -> bool:
        """Whether the entries of M differ by more than Clarabel's own scaling can make up for."""
        magnitudes = abs(self.conic.values[self.conic.values != 0])
        return bool(magnitudes.max() > 1e4 * magnitudes.min())

    def _scaled(self, scaling: Scaling) -> tuple[Any, Any]:
        """Clarabel's A and b."""
        whole = sparse.csc_array(scaling.rows @ matrix_of(self.conic))
        whole.sort_indices()
        end = whole.indptr[-2]
        data = -whole.data[:end] * np.repeat(scaling.columns[:-1], np.diff(whole.indptr[:-1]))
        height, width = whole.shape
        matrix = sparse.csc_array((data, whole.indices[:end], whole.indptr[:-1]), (height, width - 1))
        return matrix, np.bincount(whole.indices[end:], whole.data[end:], height)

    def distance(self, point: Floats) -> float:
        """How far a distribution is from the set, in the largest coordinate, to a solver's accuracy."""
        own, offset = self._scaled(plain_scaling(self.conic))
        own, count, (height, width) = own.tocoo(), self.conic.n_states, own.shape
        target = np.append(point[self.states], point[self.pooled].sum())[:count]
        # A new last variable t, and the rows t ≥ ±(q − target).
        states, added = np.tile(np.arange(count), 2), height + np.arange(2 * count)
        rows = np.concatenate([own.row, added, added])
        columns = np.concatenate([own.col, states, np.full(2 * count, width)])
        data = np.concatenate([own.data, np.repeat([1.0, -1.0, -1.0, -1.0], count)])
        matrix = sparse.csc_array((data, (rows, columns)))
        offset = np.concatenate([offset, target, -target])
        cost = np.append(np.zeros(width), 1.0)
        cones = [*self._layout.cones, clarabel.NonnegativeConeT(2 * count)]
        for attempt in (Attempt(1e-9), Attempt(1e-9, step=0.8), Attempt(1e-8, step=0.5)):
            found = without_panic(_clarabel(cost, matrix, offset, cones, attempt).solve)
            if found.status == clarabel.SolverStatus.PrimalInfeasible:
                return np.inf
            if found.status == clarabel.SolverStatus.Solved:
                break
        else:
            if found.status != clarabel.SolverStatus.AlmostSolved:
                raise OracleError(f"cannot tell whether the set holds q: Clarabel reports {found.status}")
        return max(found.x[-1], 1 - target.sum())


def _clarabel(cost: Floats, matrix: Any, offset: Floats, cones: list[Any], attempt: Attempt) -> Any:
    """A solver of min cost·x, with offset − matrix x in the cones."""
    no_quadratic = _Columns([], [], [0] * (len(cost) + 1), (len(cost), len(cost)))
    return clarabel.DefaultSolver(
        no_quadratic, cost.tolist(), matrix, offset.tolist(), cones, _settings(attempt)
    )
