"""Tables as CSV that a spreadsheet reads as data."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from limereport.results.tables import Table

# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"(?![-+]?\d+\.?\d*(e[-+]?\d+)?\Z)\s*[=+\-@\t\r]")
_CHUNK_LINES = 10_000


def render_csv(table: Table) -> Iterator[bytes]:
    """In chunks, so that a big table is never held as text."""
    columns = {name: column for name, column in table if column is not None}
    yield _lines([[name] for name in columns])
    for start in range(0, len(table.row), _CHUNK_LINES):
        yield _lines(_cells(name, own[start:][:_CHUNK_LINES]) for name, own in columns.items())


def _lines(columns: Iterable[list[str]]) -> bytes:
    return "\n".join([*map(",".join, zip(*columns, strict=True)), ""]).encode()


def _cells(name: str, column: Any) -> list[str]:
    values = column.tolist()
    if column.dtype.kind in "fi":
        # The digits of results.json, which are also written ten times as fast as by `repr`.
        text = msgspec.json.encode(values).decode()[1:-1].replace("null", "")
        is_whole = name == "pick_rank"  # floats only because most rows have none
        return (text.replace(".0", "") if is_whole else text).split(",")
    cells = {value: _text_cell(str(value)) for value in set(values)}
    return list(map(cells.__getitem__, values))


def _text_cell(text: str) -> str:
    guarded = f"'{text}" if _FORMULA.match(text) else text
    line = io.StringIO()
    # Some Python versions leave a lone carriage return unquoted, which would split the line.
    csv.writer(line, lineterminator="\n").writerow([re.sub("\r\n?", "\n", guarded), ""])
    return line.getvalue().removesuffix(",\n")
