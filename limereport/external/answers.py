"""Reads what a team's own explainer returns for one row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from limereport.common.arrays import Floats
from limereport.models.model import Model

# shap's values add up to the output this closely, even for a model in single precision.
_SAME_OUTPUT = 1e-4


class OtherClassError(Exception):
    """The answer explains another of several classes, whose position is the argument."""


@dataclass(frozen=True)
class Answer:
    """One explanation of one row, in terms of the audited output."""

    features: Sequence[Any]
    weights: Sequence[Any]  # None for a reason that has only its rank
    # For each feature, the contribution per unit of its weight if that is a slope, and else NaN.
    # It is None where the answer does not say whether it has slopes.
    slope_scales: Sequence[float] | None = None
    facts: dict[str, float] = field(default_factory=dict)  # any of `reader.RUN_FACTS`


def read_answer(
    answer: Any, model: Model, output: int, outputs: Floats, columns: Sequence[Any]
) -> Answer:
    """Read lime's or shap's Explanation, pairs of a feature and its weight, or a ranked list.

    `outputs` are the model's for the row, and `output` is the position of the audited one.
    Anything else raises a TypeError, a ValueError or an IndexError.
    """
    if hasattr(answer, "local_exp"):
        read = _read_lime(answer, output)
        is_converted = answer.mode == "regression" and model.scale == "probability"
        return _from_log_odds(read, outputs[output]) if is_converted else read
    if hasattr(answer, "base_values"):
        return _read_shap(answer, model, output, outputs, columns)
    if isinstance(answer, str | pd.DataFrame):
        raise TypeError
    items = answer.items() if isinstance(answer, Mapping | pd.Series) else answer
    pairs: list[Any] = [(item, None) if isinstance(item, str) else item for item in items]
    return Answer([feature for feature, _ in pairs], [weight for _, weight in pairs])


def _read_lime(explanation: Any, output: int) -> Answer:
    """Read a lime `Explanation`. If it is of the other of two classes, reverse every sign."""
    labels, is_regression = list(explanation.local_exp), explanation.mode == "regression"
    # lime keeps a regression's weights under the label 1.
    wanted = 1 if is_regression else output
    label = wanted if wanted in labels else labels[0]
    if label != wanted and len(explanation.predict_proba) != 2:
        raise OtherClassError(int(label))
    sign = 1 if label == wanted else -1
    facts = {
        "model_pred": explanation.predicted_value
        if is_regression
        else explanation.predict_proba[output]
    }
    # lime keeps only the fit of the class that it explained last.
    if is_regression or label == labels[-1]:
        local = explanation.local_pred[0]
        facts |= {"score": explanation.score, "local_pred": local if sign > 0 else 1 - local}

    mapper, scales = explanation.domain_mapper, None
    if isinstance(getattr(mapper, "scaled_row", None), np.ndarray):
        # A table's binned numbers count among the categorical features.
        scales = [
            np.nan if feature in mapper.categorical_features else mapper.scaled_row[feature]
            for feature, _ in explanation.local_exp[label]
        ]
    pairs = explanation.as_list(label)
    return Answer([name for name, _ in pairs], [sign * w for _, w in pairs], scales, facts)


def _from_log_odds(answer: Answer, probability: float) -> Answer:
    """Turn the predictions back into probabilities, if lime was given their log-odds."""
    given = answer.facts["model_pred"]
    if abs(expit(given) - probability) >= abs(given - probability):
        return answer
    predictions = {name: expit(answer.facts[name]) for name in ("model_pred", "local_pred")}
    return replace(answer, facts=answer.facts | predictions)


def _read_shap(
    explanation: Any, model: Model, output: int, outputs: Floats, columns: Sequence[Any]
) -> Answer:
    """Read the values of one row, which may have a column for each class."""
    given_names = explanation.feature_names
    names = list(columns if given_names is None else np.ravel(given_names))
    values = np.reshape(explanation.values, (len(names), -1))
    if values.shape[1] > 1:
        classes = [str(name) for name in np.ravel(explanation.output_names)]
        is_named = sorted(classes) == sorted(model.outputs)
        weights = values[:, classes.index(model.outputs[output]) if is_named else output]
    elif model.task == "binary":
        total = values.sum() + np.asarray(explanation.base_values, float).sum()
        weights = values[:, 0] * (1 if _class_of_total(total, outputs) == output else -1)
    else:
        weights = values[:, 0]
    return Answer(names, list(weights), [np.nan] * len(names))


def _class_of_total(total: float, outputs: Floats) -> int:
    """Return which of two classes has this output or log-odds. By convention it is the second."""
    first, second = np.nanmin(np.abs(np.array([outputs, logit(outputs)]) - total), axis=0)
    return 0 if first < min(second, _SAME_OUTPUT) else 1
