"""Lines a user's SHAP values up with the analysed rows, and checks them against the model."""

import re
from collections.abc import Collection
from typing import Any, Literal

import numpy as np
import pandas as pd

from limereport.common.arrays import Floats, Ints
from limereport.common.names import find_name, listed
from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError, warn
from limereport.explain.shapley import Shapley
from limereport.external.reader import ExplanationTable, read_explanations
from limereport.options.settings import Reading
from limereport.spaces.base import Space

Relation = Literal["adds up", "same order", "reversed", "unrelated", "incomplete"]

# As a share of the output's spread. Allows for values that were rounded to a few decimals.
_TOLERANCE = 0.05
# Sums on another scale, such as log-odds, still put the rows in the order of their predictions.
_SAME_ORDER = 0.9


def read_shap_table(
    given: Any, reading: Reading, features: Collection[str], id_column: str | None = None
) -> ExplanationTable:
    """Read --compare, which needs one weight for each row and feature."""
    shap = read_explanations(given, reading, features, id_column)
    if shap.lines["weight"].isna().all() or shap.lines["run"].nunique() > 1:
        raise LimeReportError(
            f"{shap.name} does not hold one SHAP value for each row and feature. Give it a column "
            "for each feature, or the columns row, feature and shap."
        )
    return shap


def read_shapley(given: Any, space: Space, prepared: Prepared) -> Shapley:
    """Read a path or frame, for those analysed rows that it has values for."""
    components = space.components
    if not components.comparable:
        raise LimeReportError(
            "--compare cannot match values to each row's own regions. "
            "Leave it out, and SHAP is computed."
        )
    shap = read_shap_table(given, space.settings, components.feature_names, space.settings.id)
    name, numbers = shap.name, space.rows.numbers
    is_unnamed = (shap.lines["row"] == "").all() and shap.lines["feature"].is_unique
    # The values of one row need not name it, if only one row is analysed.
    of_lines = numbers[0] if is_unnamed and len(numbers) == 1 else shap.data_rows(prepared)
    lines = shap.lines.assign(row=of_lines).dropna(subset="weight")
    by_name = lines[lines["row"].isin(numbers)].pivot(
        index="row", columns="feature", values="weight"
    )
    rows = np.searchsorted(numbers, by_name.index)
    by_feature = _by_feature(name, by_name, components.feature_names)
    feature = components.feature[rows]
    values = np.where(feature >= 0, np.take_along_axis(by_feature, feature, axis=1), 0)

    has_values = (~np.isnan(values) & (feature >= 0)).any(axis=1)
    if not has_values.any():
        raise LimeReportError(
            f"{name} has values for none of the analysed rows. Add --rows all, or --row N."
        )
    rows, values = rows[has_values], values[has_values]
    _check_against_model(name, space, rows, values)
    unknown = np.full(values.shape, np.nan)
    return Shapley(rows, values, unknown, unknown[:, 0], "file")


def _by_feature(source: str, by_name: pd.DataFrame, features: tuple[str, ...]) -> Floats:
    """Return (rows, features) values in the model's order, with NaN where none is given."""
    exact = {feature: position for position, feature in enumerate(features)}
    values = np.full((len(by_name), len(features)), np.nan)
    matched: dict[int, str] = {}
    unknown = []
    for name, column in zip(by_name.columns, by_name.to_numpy().T, strict=True):
        position = exact[name] if name in exact else find_name(name, features)
        if position is None:
            # A constant is not among the features, and its values are all zero.
            unknown += [name] if np.nan_to_num(column).any() else []
        elif position in matched:
            raise LimeReportError(
                f"{listed([matched[position], name])} in {source} both stand for "
                f"{features[position]!r}. Keep one."
            )
        else:
            matched[position], values[:, position] = name, column
    if unknown:
        raise LimeReportError(_why_unmatched(source, unknown, features))
    return values


def _why_unmatched(name: str, unknown: list[str], features: tuple[str, ...]) -> str:
    cause = f"{name} has values for {listed(unknown)}, which the model's features do not include"
    if any(re.match(rf"(\w+__)?{re.escape(f)}[_=]", s) for s in unknown for f in features):
        return (
            f"{cause}. Values of one-hot columns do not add up to the original column's. "
            "Compute SHAP on the original columns, or leave out --compare."
        )
    return f"{cause}. Remove them, or name them as in the data: {listed(features)}."


def _check_against_model(name: str, space: Space, rows: Ints, values: Floats) -> None:
    """Refuse values that do not add up to each row's prediction, less a baseline for its class."""
    explained, prediction = space.rows.explained[rows], space.rows.prediction[rows]
    classes = [explained == output for output in np.unique(explained)]
    kinds = {
        relation_to_outputs(values[alike], prediction[alike], space.rows.spread[rows[alike][0]])
        for alike in classes
        if alike.sum() > 1
    }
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
        warn(f"{name} {lacks}, so its rows and class could not be checked against the model.")
    elif "same order" in kinds:
        warn(
            f"The values in {name} follow the model's outputs but do not add up to them. If they "
            "are log-odds, their signs and ranks can be compared with LIME's, but not their sizes."
        )


def relation_to_outputs(values: Floats, prediction: Floats, spread: float) -> Relation:
    """Say how each row's sum of (rows, features) values relates to its prediction."""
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
