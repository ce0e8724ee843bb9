"""Reads a user's SHAP values in any of their usual layouts."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Floats
from limereport.errors import LimeReportError
from limereport.external.user_table import UserTable
from limereport.names import listed
from limereport.settings import DETECT, Reading
from limereport.sources import Source

# Beside a SHAP column, "value" is the feature's own value.
_VALUE_COLUMNS = ("shap", "shap_value", "shap_values", "value")
_PANDAS_INDEX = "Unnamed: 0"


@dataclass(frozen=True)
class ShapTable:
    source: Source
    names: list[str]
    values: Floats  # (lines, names); NaN where none was given
    rows: list[str] | None  # each line's `row`, if the file has that column


def read_shap_table(
    given: Any, features: Collection[str] = (), reading: Reading = DETECT
) -> ShapTable:
    """A column named like one of the model's `features` is never taken for `row` or `feature`."""
    table = UserTable.read(given, reading)
    frame, row, feature = table.frame, table.column("row"), table.column("feature")
    if feature is not None and (feature not in features or _is_text(frame[feature])):
        return _from_long(table, row, feature, _value_column(table, row, feature))
    if len(table.names) == 2 and row is None and _is_text(frame.iloc[:, 0]):
        # A saved Series starts with a line that names no feature.
        pairs = frame[1:] if frame.iloc[:1, 0].isna().all() else frame
        return _from_long(UserTable(table.source, pairs), None, *table.names)
    index = frame.get(_PANDAS_INDEX, given.index if isinstance(given, pd.DataFrame) else ())
    return _from_wide(table, None if row in features else row, list(index))


def _is_text(cells: "pd.Series[Any]") -> bool:
    return bool(cells.notna().any() and pd.to_numeric(cells, errors="coerce").isna().all())


def _value_column(table: UserTable, row: str | None, feature: str) -> str:
    others = [name for name in table.names if name not in (row, feature, _PANDAS_INDEX)]
    value = others[0] if len(others) == 1 else table.column(*_VALUE_COLUMNS)
    if value is None:
        raise LimeReportError(
            f"{table.source.name} has the columns {listed(table.names)}. "
            "Name the one that holds the SHAP values 'shap'."
        )
    return value


def _from_long(table: UserTable, row: str | None, feature: str, value: str) -> ShapTable:
    slot, names = pd.factorize(table.labels(feature))
    line, rows = pd.factorize(np.full(len(slot), "") if row is None else table.labels(row))
    table.refuse(
        feature,
        pd.Series(line * len(names) + slot).duplicated(),
        "It has a value already. Keep one class, and tell rows apart with a 'row' column.",
    )
    values = np.full((len(rows), len(names)), np.nan)
    values[line, slot] = table.numbers(value)
    return ShapTable(table.source, list(names), values, None if row is None else list(rows))


def _from_wide(table: UserTable, row: str | None, index: list[Any]) -> ShapTable:
    positions = list(range(len(index)))
    if row is None and index != positions and set(index) == set(positions):
        raise LimeReportError(
            f"The index of {table.source.name} is shuffled, so a line could belong to either of "
            "two rows. Name the index 'row' if it counts the data's rows, or else drop it."
        )
    names = [name for name in table.names if name not in (row, _PANDAS_INDEX)]
    if not names:
        raise LimeReportError(f"{table.source.name} has no values. Add a column for each feature.")
    rows = None
    if row is not None:
        rows = list(table.labels(row))
        table.refuse(row, pd.Series(rows).duplicated(), "That row has a line already. Keep one.")
    return ShapTable(table.source, names, np.column_stack([table.numbers(n) for n in names]), rows)
