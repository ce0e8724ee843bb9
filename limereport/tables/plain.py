"""Reads a table that belongs to no model."""

from typing import Any

import pandas as pd

from limereport.errors import LimeReportError
from limereport.models.schema import Expectation
from limereport.names import listed
from limereport.settings import DETECT, Reading
from limereport.tables.formats import open_table
from limereport.tables.values import RawColumn, interpret


def read_table(source: Any, reading: Reading = DETECT) -> pd.DataFrame:
    """A path or frame as a DataFrame.

    A column of only numbers and gaps is numeric. Any other keeps its text, without padding, and
    only its empty cells are missing.
    """
    table = open_table(source, (), reading)
    names = [str(label).strip() for label in table.labels]
    repeated = sorted({name for name in names if names.count(name) > 1})
    if repeated:
        raise LimeReportError(
            f"{table.source.name} has several columns named {listed(repeated)}. Rename them."
        )
    cells = table.read(range(len(names)), ())
    if table.typed:
        return cells.frame.set_axis(names, axis=1)
    columns = {}
    for position, name in enumerate(names):
        raw = RawColumn(
            cells.frame[position], name, table.source.name, False, cells.decimal, reading
        )
        values = interpret(raw, Expectation(categorical=True))
        if not (name == f"Unnamed: {position}" and values.series.isna().all()):
            columns[name] = values.series.astype(object) if values.is_text else values.series
    return pd.DataFrame(columns).infer_objects()
