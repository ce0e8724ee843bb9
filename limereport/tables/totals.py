"""Keeps a spreadsheet's row of totals from being explained as a case."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from limereport.arrays import Floats
from limereport.errors import LimeReportError
from limereport.names import fold
from limereport.tables.table import as_text

_TITLE = re.compile(r"(grand )?(totals?|sum):?")


def refuse_totals(name: str, cells: pd.DataFrame, numbers: Sequence[Floats]) -> None:
    """Stop at a last row that alone is titled as totals, or that sums most columns of numbers."""
    titled = any(
        _TITLE.fullmatch(fold(as_text(column.iloc[-1]))) and (column == column.iloc[-1]).sum() == 1
        for _, column in cells.items()
    )
    if titled or sum(map(_ends_in_sum, numbers)) >= max(2, len(numbers) / 2):
        raise LimeReportError(f"The last row of {name} holds totals. Remove that row.")


def _ends_in_sum(values: Floats) -> bool:
    above, last = values[:-1], values[-1]
    with np.errstate(all="ignore"):
        total = above.sum()
        total = np.nansum(above) if np.isnan(total) else total
        return bool(abs(total - last) < 1e-6 * abs(last) and np.count_nonzero(above) > 2)
