"""Reads LightGBM's boosters and estimators."""

import re
from functools import partial
from typing import Any

from limereport.models.model import Scale
from limereport.models.schema import CodedColumn, Expectation, Schema
from limereport.models.scoring import Scoring
from limereport.models.structure import booster_of, is_a
from limereport.options.settings import Settings


def read_schema(model: Any) -> Schema:
    """Read the names of the columns, the lists of levels, and which columns those may belong to."""
    booster = booster_of(model)
    names, text = booster.feature_name(), booster.model_to_string(num_iteration=1)
    invented = names == [f"Column_{i}" for i in range(len(names))]
    schema = Schema.of_numbers(None if invented else names, len(names))
    stated = re.search(r"\[categorical_feature: (.*)\]", text)
    categorical = {int(i) for i in stated[1].split(",") if i.isdecimal()} if stated else set()
    for position in categorical:
        schema.at(position).categorical = True

    lists = schema.unplaced_levels = [list(known) for known in booster.pandas_categorical or ()]
    schema.takes_arrays = invented and not lists
    ranges = text.partition("\nfeature_infos=")[2].partition("\n")[0].split()
    for position, seen in enumerate(ranges if lists else ()):
        codes = _codes(seen)
        if codes is not None and codes.stop <= max(map(len, lists)):
            schema.coded_columns.append(CodedColumn(position, codes, position in categorical))
            schema.at(position).numeric = False
    # By default the two are the same columns. That holds until the data has been looked at.
    coded = {column.position for column in schema.coded_columns}
    if len(lists) == len(categorical) and categorical <= coded:
        for position, levels in zip(sorted(categorical), lists, strict=True):
            schema.by_position[position] = Expectation(categorical=True, levels=levels, native=True)
    return schema


def _codes(seen: str) -> range | None:
    """Return the range of codes that a column held in training, or None if they were no codes.

    LightGBM writes `[low:high]`, a list of codes with −1 for a missing value, or `none`.
    """
    if seen == "none":
        return range(0)
    values = [float(value) for value in seen.strip("[]").split(":")]
    if not seen.startswith("["):
        values = [value for value in values if value >= 0] or [0]
    if min(values) < 0 or not all(value.is_integer() for value in values):
        return None
    return range(int(min(values)), int(max(values)) + 1)


def read_scoring(model: Any, settings: Settings) -> Scoring | None:
    """Read a Booster, or a classifier whose `predict_proba` gives no probabilities."""
    if is_a(model, "LGBMClassifier") and callable(model.objective):
        # With a user's objective, every method returns the margin.
        margin = partial(model.predict, raw_score=True)
        return Scoring(margin, "margin", list(model.classes_), is_multilabel=False)
    if not is_a(model, "Booster"):
        return None
    objective = model.dump_model(num_iteration=1).get("objective", "custom").split()[0]
    if (count := model.num_model_per_iteration()) > 1:
        scale: Scale = "margin" if objective == "custom" else "probability"
        return Scoring(model.predict, scale, list(range(count)), is_multilabel=False)
    if objective == "binary":
        return Scoring(model.predict, "probability")
    if objective == "cross_entropy":
        return Scoring(model.predict, "probability", if_two_labels="probability")
    if objective == "custom":
        return Scoring(model.predict, "value", [0, 1], if_two_labels="margin")
    return Scoring(model.predict, "value")
