"""Keeps a spreadsheet's row of totals from being explained as a case."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from limereport.arrays import Floats
from limereport.errors import LimeReportError
from limereport.inputs.names import fold
from limereport.inputs.numerals import as_text


def refuse_totals(name: str, numbers: Sequence[Floats], last_row: Sequence[Any]) -> None:
    """Stop at a last row that sums the rows above it."""
    sums = sum(
        bool(np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-6, atol=0))
        for values in numbers
        if np.isfinite(values[-1]) and values[-1] and np.count_nonzero(values[:-1][:999]) > 1
    )
    titled = any(re.fullmatch(r"(grand )?(totals?|sum):?", fold(as_text(c))) for c in last_row)
    if sums >= (1 if titled else max(2, len(numbers) / 2)):
        raise LimeReportError(f"The last row of {name} holds totals. Remove that row.")
