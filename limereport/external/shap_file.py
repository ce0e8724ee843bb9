"""Reads a user's SHAP values in any usual layout, and lines them up with the model's rows."""

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Floats, Ints
from limereport.errors import LimeReportError, LimeReportWarning
from limereport.explain.shapley import Shapley
from limereport.external.user_table import UserTable, row_positions
from limereport.names import find_name, listed
from limereport.settings import DETECT, Reading
from limereport.sources import Source
from limereport.spaces.base import Space

# Beside a SHAP column, "value" is the feature's own value.
VALUE_COLUMNS = ("shap", "shap_value", "shap_values", "value")
_PANDAS_INDEX = "Unnamed: 0"
# Of the output's spread. Allows for values that were rounded to a few decimals.
_TOLERANCE = 0.05
# Sums on another scale, such as log-odds, still put the rows in the order of their predictions.
_SAME_ORDER = 0.9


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
    return read_wide(table, None if row in features else row)


def _is_text(cells: "pd.Series[Any]") -> bool:
    return bool(cells.notna().any() and pd.to_numeric(cells, errors="coerce").isna().all())


def _value_column(table: UserTable, row: str | None, feature: str) -> str:
    others = [name for name in table.names if name not in (row, feature, _PANDAS_INDEX)]
    value = others[0] if len(others) == 1 else table.column(*VALUE_COLUMNS)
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


def read_wide(table: UserTable, row: str | None) -> ShapTable:
    """Read a table that has a column for each feature, beside any that names the `row`."""
    index = list(table.frame.get(_PANDAS_INDEX, table.index))
    positions = list(range(len(index)))
    if row is None and index != positions and set(index) == set(positions):
        raise LimeReportError(
            f"The index of {table.source.name} is shuffled, so a line could belong to either of "
            "two rows. Name the index 'row' if it counts the data's rows, or else drop it."
        )
    names = [name for name in table.names if name not in (row, _PANDAS_INDEX)]
    if not names:
        raise LimeReportError(f"{table.source.name} has no values. Add a column for each feature.")
    rows = None if row is None else list(table.row_labels(row))
    return ShapTable(table.source, names, np.column_stack([table.numbers(n) for n in names]), rows)


def read_shapley(source: Any, space: Space, data_rows: int) -> Shapley:
    """Read a path or frame, for those analysed rows that it has values for."""
    components = space.components
    if not components.comparable:
        raise LimeReportError(
            "--compare cannot match values to each row's own regions. "
            "Leave it out, and SHAP is computed."
        )
    table = read_shap_table(source, components.feature_names)
    name = table.source.name
    _, rows, lines = np.intersect1d(
        space.rows.numbers, _row_numbers(table, space, data_rows), return_indices=True
    )
    by_feature = _by_feature(table, lines, components.feature_names)
    feature = components.feature[rows]
    values = np.where(feature >= 0, np.take_along_axis(by_feature, feature, axis=1), 0)

    given = (~np.isnan(values) & (feature >= 0)).any(axis=1)
    if not given.any():
        raise LimeReportError(
            f"{name} has values for none of the analysed rows. Add --rows all, or --row N."
        )
    rows, values = rows[given], values[given]
    _check_against_model(name, space, rows, values)
    unknown = np.full(values.shape, np.nan)
    return Shapley(rows, values, unknown, unknown[:, 0], "file")


def _row_numbers(table: ShapTable, space: Space, data_rows: int) -> Ints:
    name, lines = table.source.name, len(table.values)
    if table.rows is not None:
        return row_positions(table.rows, data_rows, name)
    if lines == data_rows:
        return np.arange(lines)
    if lines == len(space.rows) == 1:
        return space.rows.numbers
    raise LimeReportError(
        f"{name} has values for {lines:,} row(s), and the data has {data_rows:,}. "
        "Add a 'row' column with each one's position in the data, counted from 0."
    )


def _by_feature(table: ShapTable, lines: Ints, features: tuple[str, ...]) -> Floats:
    exact = {feature: position for position, feature in enumerate(features)}
    values = np.full((len(lines), len(features)), np.nan)
    matched: dict[int, str] = {}
    strangers = []
    for name, column in zip(table.names, table.values[lines].T, strict=True):
        position = exact[name] if name in exact else find_name(name, features)
        if position is None:
            # A constant is not among the features, and its values are all zero.
            strangers += [name] if np.nan_to_num(column).any() else []
        elif position in matched:
            raise LimeReportError(
                f"{listed([matched[position], name])} in {table.source.name} both stand for "
                f"{features[position]!r}. Keep one."
            )
        else:
            matched[position], values[:, position] = name, column
    if strangers:
        raise LimeReportError(_why_unmatched(table.source.name, strangers, features))
    return values


def _why_unmatched(name: str, strangers: list[str], features: tuple[str, ...]) -> str:
    cause = f"{name} has values for {listed(strangers)}, which the model's features do not include"
    if any(re.match(rf"(\w+__)?{re.escape(f)}[_=]", s) for s in strangers for f in features):
        return (
            f"{cause}. Values of one-hot columns do not add up to the original column's. "
            "Compute SHAP on the original columns, or leave out --compare."
        )
    return f"{cause}. Remove them, or name them as in the data: {listed(features)}."


def _check_against_model(name: str, space: Space, rows: Ints, values: Floats) -> None:
    """A row's values add up to its prediction less a baseline, which is one for each class."""
    own = space.rows
    kinds = set()
    for output in np.unique(own.explained[rows]):
        alike = own.explained[rows] == output
        if alike.sum() > 1:
            members = rows[alike]
            kinds.add(
                relation_to_outputs(values[alike], own.prediction[members], own.spread[members[0]])
            )

    if kinds == {"reversed"}:
        raise LimeReportError(
            f"The values in {name} fall as the explained output rises, as the other class's would. "
            "Give the values of the class explained, or choose theirs with --class."
        )
    if kinds & {"reversed", "unrelated"}:
        raise LimeReportError(
            f"The values in {name} do not add up to the model's outputs, so they belong to other "
            "rows, another class or another model. Check the order of the rows, explain the "
            "probability rather than a margin, and name the class with --class."
        )
    if "incomplete" in kinds or not kinds:
        lacks = "lacks values for some features" if kinds else "covers too few rows"
        _warn(f"{name} {lacks}, so its rows and class could not be checked against the model.")
    elif "same order" in kinds:
        _warn(
            f"The values in {name} follow the model's outputs but do not add up to them. If they "
            "are log-odds, their signs and ranks can be compared with LIME's, but not their sizes."
        )


def relation_to_outputs(values: Floats, prediction: Floats, spread: float) -> str:
    """How the sums of (rows, features) values stand to outputs that share a baseline."""
    from scipy.stats import spearmanr

    total = np.nansum(values, axis=1)
    if np.ptp(prediction - total) <= _TOLERANCE * spread:
        return "adds up"
    if np.ptp(prediction + total) <= _TOLERANCE * spread:
        return "reversed"
    if np.isnan(values).any():
        return "incomplete"
    order = spearmanr(total, prediction)[0] if np.ptp(total) and np.ptp(prediction) else 0
    if abs(order) < _SAME_ORDER:
        return "unrelated"
    return "same order" if order > 0 else "reversed"


def _warn(message: str) -> None:
    warnings.warn(message, LimeReportWarning, stacklevel=2)
