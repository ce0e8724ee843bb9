"""Compiles the loops of this package. Their indices are unsigned, to spare a test of the sign."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Any:
    """It runs beside other threads, and is compiled only once wherever the result can be kept."""
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # numba found no folder that it may write to
        return numba.njit(function, nogil=True)
