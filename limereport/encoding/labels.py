"""Reads the true labels."""

from dataclasses import replace

import numpy as np

from limereport.arrays import Floats, Texts
from limereport.errors import LimeReportError
from limereport.models.model import Model
from limereport.models.schema import Expectation
from limereport.names import are_positions, fold, listed
from limereport.tables.levels import UNKNOWN, LevelIndex
from limereport.tables.table import as_text
from limereport.tables.values import RawColumn, interpret

_ANSWERS = {"no": "0", "yes": "1"}


def read_labels(column: RawColumn, model: Model) -> Texts | Floats:
    """Labels spelled as the model's classes, or numbers for a regression."""
    if model.task == "regression":
        return _read_numbers(column, model)
    codes, values = column.distinct()
    index = LevelIndex(model.outputs, column.decimal)
    labels = [index.find(value) for value in values]
    counted = are_positions(model.outputs)
    if counted and model.task == "binary" and {fold(as_text(v)) for v in values} & _ANSWERS.keys():
        labels = [_ANSWERS.get(fold(as_text(value)), UNKNOWN) for value in values]
        column.notes.append(f"{column.where}: took yes as the model's class 1, and no as 0.")

    is_strange = [
        a is UNKNOWN and not column.is_gap(b) for a, b in zip(labels, values, strict=True)
    ]
    if any(is_strange):
        strange = listed(as_text(v) for v, odd in zip(values, is_strange, strict=True) if odd)
        problem = f"{column.where} holds {strange}, but the classes are {listed(model.outputs)}."
        if counted:
            # The labels were recoded for training, so even those that match may mean another class.
            column.notes.append(f"{problem} Recode it to have wrong predictions marked.")
            return np.full(len(codes), None, object)
        if np.array([*is_strange, False])[codes].mean() > 0.5:
            raise LimeReportError(f"{problem} Check --target, or spell the labels as in training.")
        column.notes.append(f"{problem} Those rows count as unlabelled.")
    spelled = [None if label is UNKNOWN else label for label in labels]
    return np.array([*spelled, None], object)[codes]


def _read_numbers(column: RawColumn, model: Model) -> Floats:
    series = interpret(replace(column, typed=False), Expectation()).series
    if series.dtype.kind not in "iufb":
        column.notes.append(
            f"{column.where} is not numeric, as the output of {model.source.name} is, "
            "so the two are not compared."
        )
        return np.full(len(series), np.nan)
    return series.to_numpy(np.float64, na_value=np.nan)
