"""Compiles the few loops that NumPy cannot express. Import it late, since numba is slow to load.

Those loops use unsigned indices, which spares numba's test for a negative one.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core.cgutils import unpack_tuple
from numba.extending import intrinsic


def compiled(function: Callable[..., Any]) -> Any:
    """It runs beside other threads, and is compiled only once wherever the result can be kept."""
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # numba found no folder that it may write to
        return numba.njit(function, nogil=True)


def _count_ones(typing: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, given: builder.ctpop(*given)


def _lowest_one(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.cttz(*given, context.get_constant(numba.boolean, False))

    return word(word), generate


# Single instructions, for compiled code. The lowest one of 0 is the width of the word.
count_ones, lowest_one = intrinsic(_count_ones), intrinsic(_lowest_one)


def on_lines(words: int, operation: Callable[..., Any]) -> Any:
    """For compiled code: `f(memory, (result, *operands))`, on so many words at those places.

    `operation` takes LLVM's builder and the operands. numba would go through so short a loop one
    word at a time, while this uses the widest registers that the processor has.
    """

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        memory = context.make_array(signature.args[0])(context, builder, given[0]).data
        line = ir.VectorType(ir.IntType(64), words)
        result, *operands = (
            builder.bitcast(
                builder.gep(memory, [builder.zext(at, line.element)]), line.as_pointer()
            )
            for at in unpack_tuple(builder, given[1])
        )
        loaded = [builder.load(operand, align=8) for operand in operands]
        builder.store(operation(builder, *loaded), result, align=8)
        return context.get_dummy_value()

    return intrinsic(lambda typing, memory, places: (numba.void(memory, places), generate))
