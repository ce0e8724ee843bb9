"""Compiles the few loops that NumPy cannot express. Import it late, since numba is slow to load.

Those loops use unsigned indices, which spares numba's test for a negative one.
"""

import pickle
from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
from numba import uint64


def can_compile() -> bool:
    """Tell whether numba is on. With NUMBA_DISABLE_JIT, the loops would be too slow to use."""
    return not numba.config.DISABLE_JIT


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function to run beside other threads, and keep the result on disk if possible."""
    try:
        dispatcher: Any = numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # numba found no folder that it may write to
        return numba.njit(function, nogil=True)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return dispatcher(*arguments)
        except (EOFError, pickle.UnpicklingError):  # A file in the cache is empty or cut short.
            dispatcher.recompile()
            return dispatcher(*arguments)

    return call


def compiled_helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls. It is cached with its callers."""
    return numba.njit(function)


@compiled_helper
def count_ones(word: Any) -> Any:
    """Count the set bits of a 64-bit word. The compiler turns this idiom into one instruction."""
    word -= word >> uint64(1) & uint64(0x5555555555555555)
    word = (word & uint64(0x3333333333333333)) + (word >> uint64(2) & uint64(0x3333333333333333))
    word = (word + (word >> uint64(4))) & uint64(0x0F0F0F0F0F0F0F0F)
    return word * uint64(0x0101010101010101) >> uint64(56)


@compiled_helper
def lowest_one(word: Any) -> Any:
    """Return the position of the lowest set bit of a 64-bit word, or 64 if it has none."""
    return count_ones(~word & (word - uint64(1)))
