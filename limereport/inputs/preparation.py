"""Reads a model and its data, and checks them against each other."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limereport.errors import LimeReportError
from limereport.inputs.prepared import Feature, Model, Prepared, Source
from limereport.settings import Settings


def _source(given: Any, name: str) -> Source:
    if not isinstance(given, str | Path):
        return Source(name)
    if not Path(given).is_file():
        raise LimeReportError(f"There is no file {given}. Check the path.")
    return Source(Path(given).name, hashlib.sha256(Path(given).read_bytes()).hexdigest())


def _frame(given: Any) -> Any:
    frame = pd.read_csv(given) if isinstance(given, str | Path) else pd.DataFrame(given)
    return frame.rename(columns=str)


def prepare(model: Any, data: Any, settings: Settings, train: Any = None) -> Prepared:
    """Read a model and its data."""
    import joblib

    source, data_source = _source(model, type(model).__name__), _source(data, "table")
    estimator = joblib.load(model) if isinstance(model, str | Path) else model
    table = _frame(data)
    both = table if train is None else pd.concat([table, _frame(train)])
    roles = (settings.target, settings.id)
    names = list(getattr(estimator, "feature_names_in_", [c for c in table if c not in roles]))
    features, coded, levels = [], [], {}
    for name in names:
        column = both[name]
        if column.dtype.kind in "if" and name not in settings.categorical:
            features.append(Feature(name, "whole" if column.dtype.kind == "i" else "number"))
            coded.append(column.to_numpy(float))
        else:
            codes, levels[name] = pd.factorize(column, sort=True, use_na_sentinel=False)
            features.append(Feature(name, "category", tuple(map(str, levels[name]))))
            coded.append(codes.astype(float))
    values = np.column_stack(coded)

    def decode(inputs: Any) -> pd.DataFrame:
        return pd.DataFrame(
            {
                n: levels[n].take(v.astype(int)) if n in levels else v
                for n, v in zip(names, inputs.T, strict=True)
            }
        )

    method = getattr(estimator, "predict_proba", getattr(estimator, "predict", estimator))

    def call(frame: Any) -> Any:
        return np.asarray(method(frame), float).reshape(len(frame), -1)

    classes = tuple(map(str, getattr(estimator, "classes_", ())))
    task: Any = {0: "regression", 2: "binary"}.get(len(classes), "multiclass")
    scale: Any = "probability" if classes else "value"
    outputs = classes or ("prediction",)
    adapted = Model(source, type(estimator).__name__, task, scale, outputs, call, estimator, True)

    def texts(name: str | None) -> Any:
        return None if name is None else table[name].astype(str).to_numpy(object)

    target = texts(settings.target)
    rows = values[: len(table)]
    return Prepared(
        adapted,
        tuple(features),
        decode,
        rows,
        rows if train is None else values[len(table) :],
        data_source,
        target=target if classes or target is None else target.astype(float),
        ids=texts(settings.id),
        groups=texts(settings.group),
    )
