"""Tables as CSV that a spreadsheet reads as data."""

import re

import pandas as pd

from limereport.results.tables import Table

# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"(?![-+]?\d+\.?\d*(e[-+]?\d+)?\Z)[=+\-@\t\r]")


def render_csv(table: Table) -> bytes:
    columns = {}
    for name, column in table:
        if column is not None and column.dtype == object:
            codes, texts = pd.factorize(column)
            guarded = [f"'{text}" if _FORMULA.match(text) else text for text in texts]
            columns[name] = pd.array(guarded, dtype=object)[codes]
        elif column is not None:
            columns[name] = column
    frame = pd.DataFrame(columns)
    if "pick_rank" in frame:
        frame = frame.astype({"pick_rank": "Int64"})
    return frame.to_csv(index=False, lineterminator="\n").encode()
