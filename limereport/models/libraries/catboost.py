"""Reads CatBoost's models."""

from contextlib import suppress
from functools import partial
from typing import Any

from limereport.models.schema import Expectation, Schema
from limereport.models.scoring import Scoring
from limereport.options.settings import Settings

# CatBoostRegressor predicts on these scales. A model loaded from a file gives the raw sum.
_PREDICTION_TYPES = {
    "Poisson": "Exponent",
    "Tweedie": "Exponent",
    "RMSEWithUncertainty": "RMSEWithUncertainty",
}
# A column with more than this share of the importance must move the output, or else its levels are
# misspelled. One with less may by chance have no effect on the rows that are tried.
_INFLUENTIAL_PERCENT = 2


def read_schema(model: Any) -> Schema:
    """Read which columns are categories. CatBoost keeps only hashes of their levels."""
    from catboost import CatBoostError

    schema = Schema.of_numbers(model.feature_names_, len(model.feature_names_))
    for position in [*model.get_cat_feature_indices(), *model.get_text_feature_indices()]:
        schema.by_position[position] = Expectation(categorical=True)
    for position in model.get_cat_feature_indices():
        schema.at(position).prefers_category = True

    with suppress(CatBoostError):  # some losses give importances only with the training data
        percentages = model.get_feature_importance(type="PredictionValuesChange")
        for position in model.get_cat_feature_indices():
            schema.at(position).influential = percentages[position] > _INFLUENTIAL_PERCENT
    return schema


def read_scoring(model: Any, settings: Settings) -> Scoring | None:
    """Read a model of the general class, which is what a file gives, or one with a threshold."""
    threshold = model.get_metadata().get("binclass_probability_threshold")
    kind = type(model).__name__
    if kind != "CatBoost" and not (kind == "CatBoostClassifier" and threshold):
        return None
    loss = model.get_all_params().get("loss_function", "").partition(":")[0]
    classes = [] if model.classes_ is None else list(model.classes_)
    if not classes:
        if loss not in _PREDICTION_TYPES:
            return Scoring(model.predict, "value")
        return Scoring(partial(model.predict, prediction_type=_PREDICTION_TYPES[loss]), "value")
    return Scoring(
        partial(model.predict, prediction_type="Probability"),
        "probability",
        classes,
        threshold=None if threshold is None else float(threshold),
        is_multilabel=loss in ("MultiLogloss", "MultiCrossEntropy"),
    )
