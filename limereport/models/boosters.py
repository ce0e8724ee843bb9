"""What XGBoost, LightGBM and CatBoost models know about their columns."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from limereport.models.schema import Expectation, Schema
from limereport.names import are_positions


def library_of(model: Any) -> str:
    """The package that a model's class comes from, or the booster that it extends."""
    packages = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    return next((name for name in packages if name in _READERS), packages[0])


def booster_schema(model: Any) -> Schema | None:
    reader = _READERS.get(library_of(model))
    return reader(model) if reader else None


def _numeric_schema(names: Sequence[str] | None, count: int) -> Schema:
    expectations = {position: Expectation(numeric=True) for position in range(count)}
    return Schema(list(names) if names and not are_positions(names) else None, count, expectations)


def _xgboost(model: Any) -> Schema:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    schema = _numeric_schema(booster.feature_names, booster.num_features())
    schema.takes_arrays = not booster.feature_names
    columns = [i for i, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    if not columns or schema.takes_arrays:
        for position in columns:
            schema.at(position).categorical = True
        return schema
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    stored = trees.get("gbtree", trees)["model"].get("cats", {}).get("enc")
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


def _stores_as(offsets: list[int], text: bytes, levels: Sequence[Any]) -> bool:
    """XGBoost counts characters but keeps bytes, so names beyond ASCII can only be checked."""
    names = list(map(str, levels))
    by_characters = [0, *accumulate(map(len, names))]
    by_bytes = [0, *accumulate(len(name.encode()) for name in names)]
    return offsets in (by_characters, by_bytes) and "".join(names).encode().startswith(text)


def _lightgbm(model: Any) -> Schema:
    booster = getattr(model, "booster_", model)
    names = booster.feature_name()
    invented = names == [f"Column_{i}" for i in range(len(names))]
    schema = _numeric_schema(None if invented else names, len(names))
    stated = re.search(r"\[categorical_feature: (.*)\]", booster.model_to_string(num_iteration=1))
    columns = [int(i) for i in stated[1].split(",") if i.isdecimal()] if stated else []
    for position in columns:
        schema.at(position).categorical = True
    levels = booster.pandas_categorical or []
    if len(levels) == len(columns):
        for position, known in zip(sorted(columns), levels, strict=True):
            schema.by_position[position] = Expectation(False, True, list(known), native=True)
    else:
        schema.unplaced_levels = levels
    schema.takes_arrays = invented and not levels
    return schema


def _catboost(model: Any) -> Schema:
    from catboost import CatBoostError

    schema = _numeric_schema(model.feature_names_, len(model.feature_names_))
    for position in [*model.get_cat_feature_indices(), *model.get_text_feature_indices()]:
        schema.by_position[position] = Expectation(categorical=True)
    for position in model.get_cat_feature_indices():
        schema.at(position).prefers_category = True

    with suppress(CatBoostError):  # some losses give importances only with the training data
        percentages = model.get_feature_importance(type="PredictionValuesChange")
        for position in model.get_cat_feature_indices():
            schema.at(position).influential = percentages[position] > 2
    return schema


_READERS = {"xgboost": _xgboost, "lightgbm": _lightgbm, "catboost": _catboost}
