"""Tells the rows of data from what people put around them: titles, a header, notes, totals."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from limereport.arrays import Floats
from limereport.errors import LimeReportError
from limereport.names import NameIndex, are_positions, fold
from limereport.tables.literals import is_missing, is_number

CellRows = Sequence[Sequence[str]]

HEAD_ROWS = 200
_MOST_TITLE_ROWS = 50
_FEW_ROWS = 10
FOOT_ROWS = 6

_FOOTNOTE = re.compile(r"((data )?sources?|(foot)?notes?( \d+)?|quelle|fuente) ?:|[*†©]+ ?[^\W_]")
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt):?")
_STATISTICS: dict[re.Pattern[str], Callable[[Floats], Any]] = {
    re.compile(r"(average|avg\.?|mean|mittelwert|moyenne):?"): np.mean,
    re.compile(r"median:?"): np.median,
    re.compile(r"count:?"): np.size,
    re.compile(r"min(imum)?:?"): np.min,
    re.compile(r"max(imum)?:?"): np.max,
}


@dataclass(frozen=True)
class Top:
    """Says where a table starts, among rows that are not blank."""

    header: tuple[str, ...] | None
    first_row: int

    def notes(self, name: str) -> list[str]:
        skipped = self.first_row - (self.header is not None)
        return [f"Skipped {skipped} row(s) above the table in {name}."] if skipped else []


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def names_in(row: Sequence[str], names: Sequence[str]) -> int:
    index = NameIndex(row)
    return sum(bool(index.positions(name)) for name in names)


def find_named_header(rows: CellRows, names: Sequence[str]) -> int | None:
    """Return the row that holds most of the names."""
    # A name that is a number proves nothing alone, since it may equal a value.
    words = [name for name in names if not is_number(name)]
    candidates = rows[:_MOST_TITLE_ROWS]
    counts = [names_in(row, words or names) for row in candidates]
    if not names or max(counts) < (1 if words else max(len(names), 2)):
        return None
    best = counts.index(max(counts))
    # Of a header that is two rows tall, the lower row names every column.
    if counts[best + 1 : best + 2] == [counts[best]] and _filled(rows[best + 1]) > _filled(
        rows[best]
    ):
        return best + 1
    return best


def find_top(rows: CellRows, names: Sequence[str]) -> Top:
    """Locate the table by names that its header should hold, or else by its shape."""
    position = find_named_header(rows, names)
    if position is not None:
        return Top(tuple(rows[position]), position + 1)

    fullest = max(map(_filled, rows))
    position = next(i for i, row in enumerate(rows) if not _is_title(row, fullest))
    row, below = rows[position], rows[position + 1 :]
    if _numbers_the_columns(row, below) or not _resembles(row, below):
        return Top(tuple(row), position + 1)
    while (
        position and len(rows[position - 1]) == len(row) and _resembles(rows[position - 1], below)
    ):
        position -= 1
    return Top(None, position)


def _is_title(row: Sequence[str], fullest: int) -> bool:
    """A title fills few cells. A header fills all but an index column's."""
    filled = _filled(row)
    return filled < fullest - 1 or (filled == 1 < fullest and bool(row[0].strip()))


def _numbers_the_columns(row: Sequence[str], below: CellRows) -> bool:
    """Tell whether a row is the 0, 1, 2 that pandas writes for no names, and is not data."""
    named = [cell for cell in row if cell.strip()]
    all_counts = all(cell.isdecimal() for other in below for cell in other)
    return are_positions(named) and len(named) > (5 if all_counts else 2)


def _resembles(row: Sequence[str], below: CellRows) -> bool:
    """Tell whether a row is data like those below it."""
    numeric, recurring = [], []
    for position, cell in enumerate(row):
        column = [other[position] for other in below[:100] if position < len(other)]
        values = [value for value in column if not is_missing(value)]
        if 2 * sum(map(is_number, values)) > len(values):
            numeric.append(cell)
        elif values and not is_missing(cell):
            known = set(map(fold, values))
            # Sentences and names seldom recur, so a new one says nothing.
            if fold(cell) in known or 2 * len(known) <= len(values) or len(values) < _FEW_ROWS:
                recurring.append(fold(cell) in known)
    if numeric:
        return all(is_missing(cell) or is_number(cell) for cell in numeric) and (
            any(map(is_number, numeric)) or any(recurring)
        )
    return 2 * sum(recurring) > len(recurring) or all(map(is_number, row))


def count_footnotes(rows: CellRows) -> int:
    """Count the last rows that are notes such as "Source: the ledger", each alone in its row."""
    count = 0
    for above, row in enumerate(reversed(rows)):
        if _filled(row) > 1:
            return count
        if _FOOTNOTE.match(fold("".join(row))):
            count = above + 1  # with the lines that continue it
    return 0  # in a single column, a note cannot be told from a value


def refuse_summary_rows(
    name: str, foot: CellRows, words_above: set[str], numbers: Sequence[Floats]
) -> None:
    """Stop where one of the last rows sums up the table or remarks on it, and is not a case.

    `foot` holds those rows, `words_above` those of their words that also occur higher up, and
    `numbers` the whole of each numeric column.
    """
    for back, row in enumerate(reversed(foot), 1):
        titles = [fold(cell) for cell in row if cell.strip() and cell not in words_above]
        columns = [values[: len(values) - back + 1] for values in numbers]
        where = "The last row" if back == 1 else f"Row {back} from the end"
        if _sums_up(titles, columns):
            raise LimeReportError(
                f"{where} of {name} holds totals, averages or the like. Remove it, and any "
                "row below it."
            )
        is_phrase = len(titles) == 1 and " " in titles[0] and not is_number(titles[0])
        if (
            back == 1
            and is_phrase
            and _filled(row) == 1
            and min(map(_filled, foot[:-1]), default=0) > 2
        ):
            raise LimeReportError(f"{where} of {name} holds a remark and no data. Remove that row.")


def _sums_up(titles: Sequence[str], columns: Sequence[Floats]) -> bool:
    if any(map(_TOTAL.fullmatch, titles)):
        return True
    # With no title, two columns must bear it out. Most rows are cleared here, with no copying.
    is_titled = any(pattern.fullmatch(title) for pattern in _STATISTICS for title in titles)
    if not is_titled and sum(map(_ends_near_sum_or_mean, columns)) < 2:
        return False
    split = [(c[:-1][np.isfinite(c[:-1])], c[-1]) for c in columns if np.isfinite(c[-1])]
    split = [(above, last) for above, last in split if np.count_nonzero(above) > 2]
    varied = [(above, last) for above, last in split if above.min() < above.max()]
    with np.errstate(all="ignore"):
        # "Average" may be a rating and "Max" a name, so the numbers must bear the title out.
        for pattern, statistic in _STATISTICS.items():
            if any(map(pattern.fullmatch, titles)):
                fits = [_rounds_to(float(statistic(above)), last) for above, last in varied]
                return 2 * sum(fits) > len(fits)
        sums = sum(abs(above.sum() - last) < 1e-6 * abs(last) for above, last in split)
        # A gap that was filled with the mean equals it too, but seldom in every column.
        means = [abs(a.mean() - last) < 1e-6 * abs(last) and last not in a for a, last in varied]
    return bool(sums >= max(2, len(columns) / 2) or (len(means) > 1 and all(means)))


def _ends_near_sum_or_mean(column: Floats) -> bool:
    above, last = column[:-1], column[-1]
    known = np.isfinite(above)
    with np.errstate(all="ignore"):
        figures = above.sum(where=known) / np.array([1, np.count_nonzero(known)])
        return bool((np.abs(figures - last) < 1e-5 * abs(last)).any())


def _rounds_to(exact: float, shown: float) -> bool:
    decimals = len(np.format_float_positional(shown, trim="-").partition(".")[2])
    return abs(exact - shown) <= 0.5 * 10.0**-decimals + 1e-9 * abs(shown)
