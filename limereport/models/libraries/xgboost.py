"""Reads XGBoost's boosters and estimators."""

import copy
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from limereport.errors import LimeReportError
from limereport.models.schema import Expectation, Schema
from limereport.models.scoring import Scoring
from limereport.models.structure import fitted_parts, is_a, library_of, owner_of
from limereport.options.settings import Settings

# With these objectives, `predict_proba` returns something else than probabilities.
_MARGINS = ("binary:logitraw", "binary:hinge")
# With fewer splits than this, a model that saw zeros may by chance never split them from ones.
_CONCLUSIVE_SPLITS = 30


def read_schema(model: Any) -> Schema:
    """Read the names of the columns, and the levels of those that are native categories."""
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    schema = Schema.of_numbers(booster.feature_names, booster.num_features())
    schema.takes_arrays = not booster.feature_names
    columns = [i for i, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    if not columns or schema.takes_arrays:
        for position in columns:
            schema.at(position).categorical = True
        return schema
    if sys.modules["xgboost"].__version__ == "3.1.0":
        raise LimeReportError(
            "This model has native categories, for which XGBoost 3.1.0 can give wrong predictions. "
            "Upgrade it: pip install --upgrade xgboost"
        )
    stored = _dump(booster).get("cats", {}).get("enc")
    for position in columns:
        expected = schema.by_position[position] = Expectation(categorical=True, native=True)
        if stored and "offsets" not in stored[position]:
            expected.levels = stored[position]["values"]
        elif stored:
            offsets = stored[position]["offsets"]
            text = bytes(byte % 256 for byte in stored[position]["values"])
            if text.isascii():
                expected.levels = [text[a:b].decode() for a, b in pairwise(offsets)]
            else:
                expected.confirms = partial(_stores_as, offsets, text)
    return schema


def _dump(booster: Any) -> Any:
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    return trees.get("gbtree", trees)["model"]


def _stores_as(offsets: list[int], text: bytes, levels: Sequence[Any]) -> bool:
    """Tell whether XGBoost would store these levels as this text and these offsets.

    It counts characters but keeps bytes, so names beyond ASCII can be checked, but not read.
    """
    names = list(map(str, levels))
    by_characters = [0, *accumulate(map(len, names))]
    by_bytes = [0, *accumulate(len(name.encode()) for name in names)]
    return offsets in (by_characters, by_bytes) and "".join(names).encode().startswith(text)


def read_scoring(model: Any, settings: Settings) -> Scoring | None:
    """Read a Booster, or a classifier whose `predict_proba` gives no probabilities."""
    if is_a(model, "Booster"):
        return _booster_scoring(model, settings.missing)
    if is_a(model, "XGBClassifier") and model.objective in _MARGINS:
        margin = partial(model.predict, output_margin=True)
        threshold = _margin_threshold(model.objective, "classifier")
        return Scoring(margin, "margin", [0, 1], threshold=threshold, is_multilabel=True)
    return None


def _booster_scoring(booster: Any, missing: float | None) -> Scoring:
    """Read a Booster's outputs. If an estimator saved it, predict as that estimator would."""
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    saved_by = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    best, rounds = booster.attr("best_iteration"), booster.num_boosted_rounds()
    notes: tuple[str, ...] = ()
    if best is not None and int(best) + 1 < rounds:
        # The estimators stop at the best round, and a Booster does not.
        used = int(best) + 1 if booster.attr("scikit_learn") else rounds
        notes = (f"Used {used} of the booster's {rounds} rounds. Its best was {int(best) + 1}.",)
        rounds = used

    predict = partial(_predict, booster, rounds, missing)
    scoring = Scoring(predict, "value", notes=notes)
    if saved_by == "regressor":
        return scoring
    if objective == "multi:softmax":
        return replace(scoring, score=partial(_softmax, predict), scale="probability")
    scoring = replace(scoring, is_multilabel=not objective.startswith("multi:"))
    if objective in _MARGINS:
        margin, threshold = partial(predict, margin=True), _margin_threshold(objective, saved_by)
        return replace(scoring, score=margin, scale="margin", classes=[0, 1], threshold=threshold)
    if saved_by == "classifier" or objective.startswith(("binary:", "multi:")):
        return replace(scoring, scale="probability")
    if objective == "reg:logistic":
        return replace(scoring, scale="probability", if_two_labels="probability")
    return scoring


def _margin_threshold(objective: str, saved_by: str | None) -> float:
    """Return the decision threshold, which XGBClassifier keeps at 0.5 even for a margin."""
    return 0.5 if (objective, saved_by) == ("binary:logitraw", "classifier") else 0.0


def _predict(
    booster: Any, rounds: int, missing: float | None, inputs: Any, margin: bool = False
) -> Any:
    import xgboost

    types = None if isinstance(inputs, pd.DataFrame) else booster.feature_types
    matrix = xgboost.DMatrix(inputs, missing=missing, feature_types=types, enable_categorical=True)
    return booster.predict(matrix, output_margin=margin, iteration_range=(0, rounds))


def _softmax(predict: Any, inputs: Any) -> Any:
    from scipy.special import softmax

    return softmax(predict(inputs, margin=True), axis=1)


def with_missing(model: Any, name: str, missing: float) -> Any:
    """Return the model, or a copy in which each XGBoost estimator takes this value as missing."""
    if not _boosters_in(model):
        raise LimeReportError(
            f"--missing is for XGBoost, and no XGBoost model was found in {name}. Leave it out."
        )
    if is_a(owner_of(model), "Booster"):
        return model
    model = copy.deepcopy(model)
    for estimator in _boosters_in(model):
        if not pd.isna(estimator.missing) and estimator.missing != missing:
            raise LimeReportError(
                f"--missing got {missing:g}, but {name} was trained with "
                f"missing={estimator.missing:g}. Leave it out."
            )
        estimator.missing = missing
    return model


def could_be_sparse(model: Any) -> bool:
    """Tell whether a model holds XGBoost trees, none of which states a marker of missing values."""
    boosters = _boosters_in(model)
    return bool(boosters) and all(pd.isna(getattr(part, "missing", None)) for part in boosters)


def was_trained_sparse(model: Any, inputs: pd.DataFrame) -> bool:
    """Tell whether a model that will get zeros as numbers has only seen them as missing values.

    A sparse matrix leaves its zeros out. The trees then split a column of counts, or of 0 and 1,
    into present and absent, and have no threshold between 0 and 1.
    """
    if getattr(model, "missing", None) == 0:
        return False
    columns = enumerate(column for _, column in inputs.items())
    counts = [i for i, cells in columns if cells.dtype.kind in "iufb" and _are_counts(cells)]
    if not counts:
        return False
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    cuts = np.concatenate(
        [[]]
        + [
            np.array(tree["split_conditions"])[
                np.isin(tree["split_indices"], counts) & (np.array(tree["left_children"]) >= 0)
            ]
            for tree in _dump(booster).get("trees", ())
        ]
    )
    # XGBoost splits present from absent just beyond v ± v, for the largest or smallest value v.
    beyond = np.abs(cuts - np.rint(cuts))
    is_presence = (beyond > 0) & (beyond < 1e-4)
    is_conclusive = is_presence.any() and (is_presence.all() or len(cuts) >= _CONCLUSIVE_SPLITS)
    return bool(is_conclusive and not np.any((cuts > 0) & (cuts <= 1)))


def _are_counts(cells: "pd.Series[Any]") -> bool:
    """Tell whether a column has whole numbers from 0 up, with both 0 and 1, and none missing."""
    values = cells.to_numpy(float, na_value=np.nan)
    return bool(values.min() == 0 and 1 in values and np.all(np.rint(values) == values))


def _boosters_in(model: Any) -> list[Any]:
    """List a model's fitted XGBoost parts. An unfitted one is only an ensemble's template."""
    parts = [part for part in fitted_parts(owner_of(model)) if library_of(part) == "xgboost"]
    return [part for part in parts if is_a(part, "Booster") or part.__sklearn_is_fitted__()]
