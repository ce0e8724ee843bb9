"""Tables as CSV that a spreadsheet reads as data."""

import re
from collections.abc import Iterator

import pandas as pd

from limereport.arrays import Texts
from limereport.results.tables import Table

# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"(?![-+]?\d+\.?\d*(e[-+]?\d+)?\Z)\s*[=+\-@\t\r]")
_CHUNK_LINES = 50_000


def render_csv(table: Table) -> Iterator[bytes]:
    """In chunks, so that a big table is never held as text."""
    for start in range(0, max(len(table.row), 1), _CHUNK_LINES):
        lines = slice(start, start + _CHUNK_LINES)
        frame = pd.DataFrame(
            {
                name: _guarded(column[lines]) if column.dtype == object else column[lines]
                for name, column in table
                if column is not None
            }
        )
        if "pick_rank" in frame:
            frame = frame.astype({"pick_rank": "Int64"})
        yield frame.to_csv(index=False, header=not start, lineterminator="\n").encode()


def _guarded(column: Texts) -> "pd.api.extensions.ExtensionArray":
    codes, texts = pd.factorize(column)
    guarded = [f"'{text}" if _FORMULA.match(text) else text for text in texts]
    # Some Python versions leave a lone carriage return unquoted, which would split the line.
    return pd.array([re.sub("\r\n?", "\n", text) for text in guarded], dtype=object).take(codes)
