"""Random words in compiled code, from the state of NumPy's SFC64 generator."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, overload

from .._util.arrays import Ints
from .._util.jit import inline, signed, unsigned


def state_of(generator: np.random.Generator) -> Ints:
    """A copy of the generator's four words, for `next_word` to carry on from."""
    return generator.bit_generator.state["state"]["state"]


@inline
def next_word(state: Ints) -> Any:
    """Advance the generator. A call to NumPy would add a third to a step."""
    a, b, c, counter = state[0], state[1], state[2], state[3]
    word = a + b + counter
    state[0], state[1] = b ^ (b >> unsigned(11)), c + (c << unsigned(3))
    state[2], state[3] = ((c << unsigned(24)) | (c >> unsigned(40))) + word, counter + unsigned(1)
    return word


@inline
def uniform(state: Ints) -> float:
    """A number in [0, 1)."""
    return signed(next_word(state) >> unsigned(11)) * 2.0**-53


def upper_word(first: Any, second: Any) -> Any:
    """The upper 64 bits of a product. For a random word and n, that is a uniform choice among n."""
    return unsigned(int(first) * int(second) >> 64)


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_wide(typing_context: Any, first: Any, second: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(word, wide) for word in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return first(first, second), lower


@overload(upper_word, strict=False, jit_options={"forceinline": True})  # type: ignore[untyped-decorator]
def _compiled_upper_word(first: Any, second: Any) -> Any:
    return lambda first, second: _multiply_wide(unsigned(first), unsigned(second))
