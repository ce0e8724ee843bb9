"""Finds the header and the first row of data among the top rows of a sheet or text file."""

from collections.abc import Sequence
from dataclasses import dataclass

from limereport.names import NameIndex, are_positions, fold
from limereport.tables.numerals import is_missing, is_number

Rows = Sequence[Sequence[str]]

HEAD_ROWS = 200
_MOST_TITLE_ROWS = 50
_FEW_ROWS = 10


@dataclass(frozen=True)
class Top:
    """Where a table starts, among rows that are not blank."""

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


def find_named_header(rows: Rows, names: Sequence[str]) -> int | None:
    """The row that holds most of the names."""
    # A name that is a number proves nothing alone, since it may equal a value.
    words = [name for name in names if not is_number(name)]
    candidates = rows[:_MOST_TITLE_ROWS]
    counts = [names_in(row, words or names) for row in candidates]
    if not names or max(counts) < (1 if words else max(len(names), 2)):
        return None
    return counts.index(max(counts))


def find_top(rows: Rows, names: Sequence[str]) -> Top:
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


def _numbers_the_columns(row: Sequence[str], below: Rows) -> bool:
    """Whether a row is the 0, 1, 2 that pandas writes for no names, and cannot well be data."""
    named = [cell for cell in row if cell.strip()]
    all_counts = all(cell.isdecimal() for other in below for cell in other)
    return are_positions(named) and len(named) > (5 if all_counts else 2)


def _resembles(row: Sequence[str], below: Rows) -> bool:
    """Whether a row is data like those below it."""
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
