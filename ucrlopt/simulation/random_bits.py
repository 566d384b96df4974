"""Random bits for compiled code: NumPy's SFC64 generator, written out so that it can be inlined.

Calling NumPy's own generator would add a third to the cost of a step. `next_word` continues from the state
of a NumPy generator, and returns the same 64-bit *words* that it would have returned.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.typing import Signature
from numba.extending import intrinsic, overload
from numpy.typing import NDArray

from .._util.jit import inline, signed, unsigned

GeneratorState: TypeAlias = NDArray[np.uint64]
"""The four words of an SFC64 generator. Each draw changes them in place."""


def generator_state(generator: np.random.Generator) -> GeneratorState:
    """Return a copy of the state of a NumPy generator whose algorithm is SFC64."""
    return generator.bit_generator.state["state"]["state"]


@inline
def next_word(rng: GeneratorState) -> int:
    """Return 64 random bits as an unsigned integer."""
    a, b, c, counter = rng[0], rng[1], rng[2], rng[3]
    word = a + b + counter
    rng[0] = b ^ (b >> unsigned(11))
    rng[1] = c + (c << unsigned(3))
    rng[2] = ((c << unsigned(24)) | (c >> unsigned(40))) + word
    rng[3] = counter + unsigned(1)
    return word


@inline
def next_uniform(rng: GeneratorState) -> float:
    """Return a uniform number in [0, 1), made of the upper 53 bits of a word."""
    return signed(next_word(rng) >> unsigned(11)) * 2.0**-53


def multiply_high(first: int, second: int) -> int:
    """Return the upper 64 bits of the 128-bit product of two unsigned integers.

    For a random word and an integer n, that is a uniform choice among 0, ..., n − 1. This body is used only
    when compilation is turned off. Compiled code gets the single instruction that is defined below.
    """
    return unsigned(int(first) * int(second) >> 64)


@overload(multiply_high, strict=False, jit_options={"forceinline": True})  # type: ignore[untyped-decorator]
def _compile_multiply_high(first: types.Integer, second: types.Integer) -> Callable[[int, int], int]:
    return lambda first, second: _multiply_high_intrinsic(unsigned(first), unsigned(second))


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_high_intrinsic(
    typing_context: object, first: types.Integer, second: types.Integer
) -> tuple[Signature, Callable[..., ir.Value]]:
    def generate_code(
        context: object, builder: ir.IRBuilder, signature: Signature, arguments: tuple[ir.Value, ...]
    ) -> ir.Value:
        int128 = ir.IntType(128)
        product = builder.mul(builder.zext(arguments[0], int128), builder.zext(arguments[1], int128))
        return builder.trunc(builder.lshr(product, int128(64)), ir.IntType(64))

    result_type = first
    return result_type(first, second), generate_code
