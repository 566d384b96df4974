"""The interface of a kernel: the function that solves the inner problems of many sets of one shape.

A kernel reads `SetRows` and a `StateRanking`, and writes `InnerSolutions`. `KernelFunction` gives its
arguments. The *best* state is the one with the greatest u, and the *worst* the one with the least.

Compiled loops receive a kernel as the address of its machine code. So one loop, compiled once and cached on
disk, serves every shape, including those that users write. Loops that run in the interpreter also accept a
Python object as their kernel.
"""

import functools
from types import FunctionType
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numba import types

from ..._util.arrays import Floats, Ints
from ..._util.jit import function_address, function_at_address, inline, jit, select, unsigned
from .rows import INDEX, SetRows, support_entries

GAP_TOLERANCE = 2e-15
"""A kernel may keep the point of its last sweep while the duality gap for the new u is at most this."""


class StateRanking(NamedTuple):
    """The objective, and the states of one mask in order from best to worst.

    Attributes:
        u: (S,) The objective, shifted and scaled onto [−1, 0].
        order: (S,) The states of the mask, best first. For a kernel that needs no sort, only ``order[0]`` is
            set, and the next two arrays are not.
        rank: (S,) The position of each of those states in ``order``.
        prefix_sums: (S + 1,) ``prefix_sums[k]`` is the sum of u over the k best of those states.
    """

    u: Floats
    order: Ints
    rank: Ints
    prefix_sums: Floats


class InnerSolutions(NamedTuple):
    """Each row's best point and dual bound, and what a kernel keeps from one sweep for the next.

    A point can give mass to many unlisted states, so it is stored in a short form. It has ``mass`` on the
    listed states, and a further mass ``extra_mass``, which lies as follows.

    - If ``cap`` is infinite, all of it lies on the row's `best_state`, whether or not that is listed.
    - Otherwise it fills the unlisted states from the best down, with at most ``cap`` on each. If the point
      then sums to less than 1, the rest lies on the worst state.

    Attributes:
        value: (rows,) The point's q·u, or NaN if a maximiser gave something that is not a distribution.
        bound: (rows,) A dual bound on the maximum, or NaN for none.
        mass: (entries,) The mass on each listed state, apart from the extra mass.
        extra_mass: (rows,) The further mass.
        cap: (rows,) The most of it that one state takes.
        warm_start: (rows,) One number whose meaning the kernel chooses. It is 0 before the first sweep.
        sorted_entries: (entries,) Each row's entries, in the order into which the kernel last sorted them.
            That order changes little between sweeps, so sorting again is cheap.
    """

    value: Floats
    bound: Floats
    mass: Floats
    extra_mass: Floats
    cap: Floats
    warm_start: Floats
    sorted_entries: Ints


Address: TypeAlias = int
"""The address of a compiled function, from `function_address`. It is 0 where no function is needed."""


class KernelFunction(Protocol):
    """A kernel that Python can call: a numba function, or an object such as `ListKernel`."""

    def __call__(
        self,
        rows: SetRows,
        chosen: Ints,
        ranking: StateRanking,
        n_ranked: int,
        solutions: InnerSolutions,
        maximizer: Address,
        /,
    ) -> None:
        """Maximise q·u over the set of each chosen row.

        Args:
            rows: The sets.
            chosen: The rows to solve. They share one mask, and each lists at least one state.
            ranking: The objective, and the states of that mask in order. A row may put mass only on those
                states, or on its own support if it has one.
            n_ranked: How many states ``ranking.order`` holds.
            solutions: Written, at the chosen rows and their entries only.
            maximizer: The shape's ``maximizer``, for a kernel that calls it on each row. Others ignore it.
        """


Kernel: TypeAlias = Address | KernelFunction
"""A kernel in either form. Compiled loops take only an address."""


class SweepCode(NamedTuple):
    """The code that a sweep runs for one batch of sets.

    Attributes:
        kernel: The kernel.
        maximizer: What to pass as the kernel's last argument.
        needs_sort: Whether the kernel needs all the states in order, and not only the best.
    """

    kernel: Kernel
    maximizer: Address
    needs_sort: bool

    @property
    def is_compiled(self) -> bool:
        """Whether the kernel is an address. Under ``NUMBA_DISABLE_JIT`` a plain function stands for one."""
        return isinstance(self.kernel, int | FunctionType)


VECTOR_TYPE = types.float64[::1]
MATRIX_TYPE = types.float64[:, ::1]
INDICES_TYPE = types.uint32[::1]

KERNEL_SIGNATURE = types.void(
    types.NamedTuple(
        [INDICES_TYPE, INDICES_TYPE, MATRIX_TYPE, MATRIX_TYPE, INDICES_TYPE, INDICES_TYPE, MATRIX_TYPE],
        SetRows,
    ),
    INDICES_TYPE,
    types.NamedTuple([VECTOR_TYPE, INDICES_TYPE, INDICES_TYPE, VECTOR_TYPE], StateRanking),
    types.intp,
    types.NamedTuple(
        [VECTOR_TYPE, VECTOR_TYPE, VECTOR_TYPE, VECTOR_TYPE, VECTOR_TYPE, VECTOR_TYPE, INDICES_TYPE],
        InnerSolutions,
    ),
    types.intp,
)
"""`KernelFunction` in numba's types."""

kernel_at = function_at_address(KERNEL_SIGNATURE)
"""In compiled code, ``kernel_at(address)`` is the kernel at that address."""


@functools.cache
def compile_kernel(kernel: KernelFunction, *, needs_sort: bool = False) -> SweepCode:
    """Compile a numba function as a kernel, and return the code that runs it with no ``maximizer``."""
    return SweepCode(kernel=function_address(kernel, KERNEL_SIGNATURE), maximizer=0, needs_sort=needs_sort)


@inline
def best_state(rows: SetRows, row: int, ranking: StateRanking) -> int:
    """Return the best state on which a row may have mass: of its own support, or else of its mask."""
    start, end = support_entries(rows, row)
    best = rows.support_states[start] if start < end else ranking.order[0]
    for entry in range(start + unsigned(1), end):
        state = rows.support_states[entry]
        best = select(ranking.u[state] > ranking.u[best], state, best)
    return best


@jit
def new_ranking(size: int) -> StateRanking:
    """Allocate a ranking of ``size`` states."""
    prefix_sums = np.empty(size + 1)
    prefix_sums[0] = 0.0
    return StateRanking(
        u=np.empty(size), order=np.empty(size, INDEX), rank=np.empty(size, INDEX), prefix_sums=prefix_sums
    )


@jit
def new_solutions(n_rows: int, n_entries: int) -> InnerSolutions:
    """Allocate the solutions, as a kernel expects to find them before the first sweep."""
    sorted_entries = np.empty(n_entries, INDEX)
    for entry in range(n_entries):
        sorted_entries[entry] = entry
    return InnerSolutions(
        value=_constant_array(n_rows, 0.0),
        bound=_constant_array(n_rows, 0.0),
        mass=_constant_array(n_entries, 0.0),
        extra_mass=_constant_array(n_rows, 0.0),
        cap=_constant_array(n_rows, np.inf),
        warm_start=_constant_array(n_rows, 0.0),
        sorted_entries=sorted_entries,
    )


@jit
def _constant_array(length: int, value: float) -> Floats:
    """Return ``np.full(length, value)``. numba takes longer to compile NumPy's own function."""
    array = np.empty(length)
    for index in range(length):
        array[index] = value
    return array
