"""Compiles the few loops that NumPy cannot express. Import it late, since numba is slow to load.

Those loops use unsigned indices, which spares numba's test for a negative one.
"""

from collections.abc import Callable
from typing import Any

import numba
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
