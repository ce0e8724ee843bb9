"""A user's own SHAP values, lined up with the analysed rows and checked against the model."""

import re
import warnings
from typing import Any

import numpy as np

from limereport.arrays import Floats, Ints
from limereport.errors import LimeReportError, LimeReportWarning
from limereport.explain.shapley import Shapley
from limereport.external.shap_table import ShapTable, read_shap_table
from limereport.names import find_name, listed
from limereport.sources import Source
from limereport.spaces.base import Space

# Of the output's spread. Allows for values that were rounded to a few decimals.
_TOLERANCE = 0.05
# Sums on another scale, such as log-odds, still put the rows in the order of their predictions.
_SAME_ORDER = 0.9


def read_shapley(source: Any, space: Space, data_rows: int) -> tuple[Shapley, Source]:
    """From a path or frame, for those analysed rows that it has values for."""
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
    return Shapley(rows, values, unknown, unknown[:, 0], "file"), table.source


def _row_numbers(table: ShapTable, space: Space, data_rows: int) -> Ints:
    name, lines = table.source.name, len(table.values)
    if table.rows is not None:
        wrong = [row for row in table.rows if not (row.isdecimal() and int(row) < data_rows)]
        if wrong:
            raise LimeReportError(
                f"{name} has the row {listed(wrong)}. 'row' should be a position in the data, "
                f"from 0 to {data_rows - 1}."
            )
        return np.array([int(row) for row in table.rows])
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
            kinds.add(_relation(values[alike], own.prediction[members], own.spread[members[0]]))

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


def _relation(values: Floats, prediction: Floats, spread: float) -> str:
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
