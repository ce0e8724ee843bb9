"""Refuses a table whose last rows hold totals, averages or a remark in place of data."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.arrays import Floats
from limereport.common.names import as_text, fold
from limereport.errors import LimeReportError
from limereport.tables.literals import is_number
from limereport.tables.margins import count_filled

# The rows that are examined: enough for a total and a few statistics below it.
_LAST_ROWS = 6
# The relative error within which an untitled row equals a sum or a mean. It allows for rounding to
# seven digits, and a row of data seldom comes so close.
_TOLERANCE = 1e-6
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt):?")
_STATISTICS: dict[re.Pattern[str], Callable[[Floats], Any]] = {
    re.compile(r"(average|avg\.?|mean|mittelwert|moyenne):?"): np.mean,
    re.compile(r"median:?"): np.median,
    re.compile(r"count:?"): np.size,
    re.compile(r"min(imum)?:?"): np.min,
    re.compile(r"max(imum)?:?"): np.max,
}


def refuse_totals(name: str, cells: pd.DataFrame, numbers: Sequence[Floats]) -> None:
    """Raise if one of the last rows of `cells` is not data. `numbers` are its numeric columns."""
    tail = cells.tail(_LAST_ROWS)
    # A word that other rows have too is no title.
    recurring = {
        cell
        for position, column in tail.items()
        for cell in column
        if isinstance(cell, str) and (cells[position] == cell).sum() > 1
    }
    rows = [list(map(as_text, row)) for row in tail.to_numpy(object)]
    for back, row in enumerate(reversed(rows), 1):
        titles = [fold(cell) for cell in row if cell.strip() and cell not in recurring]
        where = "The last row" if back == 1 else f"Row {back} from the end"
        columns = [(c[:-back], c[-back]) for c in numbers if np.isfinite(c[-back])]
        if any(map(_TOTAL.fullmatch, titles)) or _is_summary_row(titles, columns, len(numbers)):
            raise LimeReportError(
                f"{where} of {name} holds totals, averages or the like. Remove it, and any "
                "row below it."
            )
        is_phrase = len(titles) == count_filled(row) == 1 and " " in titles[0]
        others_are_full = min(map(count_filled, rows[:-1]), default=0) > 2
        if back == 1 and is_phrase and others_are_full and not is_number(titles[0]):
            raise LimeReportError(f"{where} of {name} holds a remark and no data. Remove that row.")


@np.errstate(all="ignore")
def _is_summary_row(
    titles: Sequence[str], columns: Sequence[tuple[Floats, float]], width: int
) -> bool:
    """Tell whether a row's numbers are a statistic of the numbers above them, in most columns."""
    # Long columns are copied only if they have missing values.
    known = [(a if np.isfinite(a.sum()) else a[np.isfinite(a)], shown) for a, shown in columns]
    # With fewer than three numbers that are not 0, a row may equal their sum by chance.
    known = [(a, shown) for a, shown in known if np.count_nonzero(a != 0) > 2]
    varied = [(above, shown) for above, shown in known if above.min() < above.max()]
    # "Average" may be a rating and "Max" a name, so the numbers must confirm the title.
    for pattern, statistic in _STATISTICS.items():
        if any(map(pattern.fullmatch, titles)):
            return 2 * sum(_rounds_to(statistic(a), shown) for a, shown in varied) > len(varied)
    sums = sum(abs(above.sum() - shown) < _TOLERANCE * abs(shown) for above, shown in known)
    # A missing value that was filled with the mean equals it too, but seldom in every column.
    means = (
        abs(a.mean() - shown) < _TOLERANCE * abs(shown) and shown not in a for a, shown in varied
    )
    return bool(sums >= max(2, width / 2) or (len(varied) > 1 and all(means)))


def _rounds_to(exact: float, shown: float) -> bool:
    """Tell whether a number rounds to `shown`, at the number of decimals that `shown` has."""
    decimals = len(np.format_float_positional(shown, trim="-").partition(".")[2])
    return abs(exact - shown) <= 0.5 * 10.0**-decimals + 1e-9 * abs(shown)
