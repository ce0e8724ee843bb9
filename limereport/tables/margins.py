"""Tells the rows of data from what people put around them: titles, a header and footnotes."""

import re
from collections.abc import Sequence

from limereport.common.names import NameIndex, are_positions, fold
from limereport.tables.literals import is_missing, is_number

CellRows = Sequence[Sequence[str]]

# The first rows of a table, from which its layout and the types of its columns are judged.
# They reach well past any titles, and are few enough to examine cell by cell.
HEAD_ROWS = 200
# A header is looked for among this many rows. Further down, a match is more likely a value.
_MOST_TITLE_ROWS = 50
# With fewer values than this, a column cannot show whether its words recur.
_FEW_ROWS = 10
# The rows below a possible header that show what its columns hold. More only cost time.
_COMPARED_ROWS = 100
_FOOTNOTE = re.compile(r"((data )?sources?|(foot)?notes?( \d+)?|quelle|fuente) ?:|[*†©]+ ?[^\W_]")


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def count_filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def count_names(row: Sequence[str], names: Sequence[str]) -> int:
    """Count the names that are among a row's cells."""
    index = NameIndex(row)
    return sum(bool(index.positions(name)) for name in names)


def find_header(
    rows: CellRows, names: Sequence[str], file_name: str, notes: list[str]
) -> tuple[Sequence[str], int]:
    """Return the header, which may be empty, and the position of the first row of data.

    The header is the row with most of the `names`. Failing that, the rows' shapes decide.
    Rows that are skipped get a line in `notes`.
    """
    position, has_header = find_named_header(rows, names), True
    if position is None:
        position, has_header = _find_start(rows) if rows else (0, False)
    if position:
        notes.append(f"Skipped {position} row(s) above the table in {file_name}.")
    return rows[position] if has_header else (), position + has_header


def find_named_header(rows: CellRows, names: Sequence[str]) -> int | None:
    """Return the position of the row that holds most of the names, if any holds some."""
    # A name that is a number proves nothing alone, since it may equal a value.
    words = [name for name in names if not is_number(name)]
    counts = [count_names(row, words or names) for row in rows[:_MOST_TITLE_ROWS]]
    if max(counts, default=0) < (1 if words else max(len(names), 2)):
        return None
    best = counts.index(max(counts))
    # Of a header that is two rows tall, the lower row names every column.
    is_repeated = counts[best + 1 : best + 2] == [counts[best]]
    return best + (is_repeated and count_filled(rows[best + 1]) > count_filled(rows[best]))


def _find_start(rows: CellRows) -> tuple[int, bool]:
    """Return the position of the first row below any titles, and whether it is a header."""
    fullest = max(map(count_filled, rows))
    start = next(i for i, row in enumerate(rows) if not _is_title(row, fullest))
    row, below = rows[start], rows[start + 1 :]
    if _is_default_header(row, below) or not _is_data(row, below):
        return start, True
    # A row of data with many empty cells looks like a title.
    while start and len(rows[start - 1]) == len(row) and _is_data(rows[start - 1], below):
        start -= 1
    return start, False


def _is_title(row: Sequence[str], fullest: int) -> bool:
    """Tell whether a row fills few cells. A header fills all but that of a saved index."""
    filled = count_filled(row)
    return filled < fullest - 1 or (filled == 1 < fullest and bool(row[0].strip()))


def _is_default_header(row: Sequence[str], below: CellRows) -> bool:
    """Tell whether a row is the 0, 1, 2 that pandas writes for no names, and is not data."""
    named = [cell for cell in row if cell.strip()]
    all_counts = all(cell.isdecimal() for other in below for cell in other)
    # Among rows of counts, a short run such as 0, 1, 2 may be chance, so it must be longer.
    return are_positions(named) and len(named) > (5 if all_counts else 2)


def _is_data(row: Sequence[str], below: CellRows) -> bool:
    """Tell whether a row has numbers where those below it do, or else the same words."""
    numeric, recurring = [], []
    for position, cell in enumerate(row):
        column = [other[position] for other in below[:_COMPARED_ROWS] if position < len(other)]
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


def count_footnotes(rows: CellRows, file_name: str, notes: list[str]) -> int:
    """Count the last rows that are notes such as "Source: the ledger", each alone in its row."""
    count = 0
    for above, row in enumerate(reversed(rows)):
        if count_filled(row) > 1:
            if count:
                notes.append(f"Skipped {count} note(s) below the table in {file_name}.")
            return count
        if _FOOTNOTE.match(fold("".join(row))):
            count = above + 1  # with the lines that continue it
    return 0  # in a single column, a note cannot be told from a value
