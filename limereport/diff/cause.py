"""Tells whether the model, the data or the settings differ, as far as the results show it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from limereport.common.arrays import Bools
from limereport.common.names import find_name
from limereport.diff.matching import (
    FEWEST_ROWS,
    MatchedTables,
    Pairs,
    compare_inputs,
    input_names,
    same_file,
)
from limereport.diff.outputs import outputs_differ
from limereport.diff.shifts import Sides, differing_option

Sameness = Literal["same", "changed", "unknown"]


@dataclass(frozen=True)
class Cause:
    """What is known of the model and of the data."""

    # "alike": no file proves it the same, but rows with the same inputs get the same outputs.
    model: Sameness | Literal["alike"]
    data: Sameness
    same_model_file: bool | None  # None where either model was not a file
    other_training_rows: bool
    removed: list[str]  # inputs
    added: list[str]


def find_cause(sides: Sides, pairs: Pairs, scored: MatchedTables, comparable: bool) -> Cause:
    """Tell what differs. `comparable` says whether both have the same kind of output."""
    old, new = map(input_names, sides)
    removed, added = _missing_from(old, new), _missing_from(new, old)
    same_inputs = _have_same_inputs(sides, pairs, scored) & comparable
    differ = outputs_differ(sides, scored) & comparable
    data = _compare_data(sides, pairs)

    model: Sameness | Literal["alike"] = "unknown"
    enough = same_inputs.sum() >= min(FEWEST_ROWS, sides[1].subject.data_rows)
    if removed or added or (same_inputs & differ).any():
        model = "changed"
    elif _is_one_whole_model(sides):
        model = "same"
    elif enough and not (data == "same" and differ.any()):
        model = "alike"
    if model != "changed" and data == "same" and differ.any():
        # Summaries of the data can miss a few altered cells.
        data = "changed" if model == "same" else "unknown"
    return Cause(
        model, data, same_file(sides, "model"), _other_training_rows(sides), removed, added
    )


def _missing_from(names: list[str], others: list[str]) -> list[str]:
    """List the names that `others` lacks in any spelling, such as "debt__k_" for "debt (k)"."""
    unmatched = sorted(set(others) - set(names))
    respelt = {find_name(other, names) for other in unmatched}
    return [
        name
        for position, name in enumerate(names)
        if name not in others and position not in respelt and find_name(name, unmatched) is None
    ]


def _is_one_whole_model(sides: Sides) -> bool:
    """Tell whether both came from one file that holds the whole model.

    FILE.py:NAME does not, since its code may load other files. Nor does a pickle of a user's class.
    """
    is_whole = (s.provenance.self_contained and ":" not in s.subject.model_name for s in sides)
    same_options = not differing_option(sides, ["missing"])
    return bool(same_file(sides, "model") and all(is_whole) and same_options)


def _have_same_inputs(sides: Sides, pairs: Pairs, scored: MatchedTables) -> Bools:
    """(pairs,): where every input is known to be unchanged."""
    if same_file(sides, "data"):
        return np.ones(len(scored), bool)
    equal = compare_inputs(sides, pairs).groupby("row")["equal"].all()
    # Rows do not list a column that has one value throughout, but the data's profile does.
    old, new = (side.profile.inputs if side.profile else {} for side in sides)
    constants = {*sides[0].subject.constants, *sides[1].subject.constants}
    shared = constants.intersection(*map(input_names, sides))
    same_constants = all(name in old and old[name] == new.get(name) for name in shared)
    return np.isin(scored.tables[1].row[scored.lines[1]], equal.index[equal]) & same_constants


def _compare_data(sides: Sides, pairs: Pairs) -> Sameness:
    """Tell whether the data is the same, apart from any column that neither model reads."""
    if same_file(sides, "data"):
        return "same"
    old, new = (side.profile.inputs if side.profile else {} for side in sides)
    if (
        sides[0].subject.data_rows != sides[1].subject.data_rows
        or any(profile != new.get(name, profile) for name, profile in old.items())
        or compare_inputs(sides, pairs)["changed"].any()
    ):
        return "changed"
    if set(input_names(sides[0])) & set(input_names(sides[1])) <= old.keys() & new.keys():
        return "same"
    return "unknown" if same_file(sides, "data") is None else "changed"


def _other_training_rows(sides: Sides) -> bool:
    """Tell whether --train differs. A row's effects are measured against those rows."""
    if not any(side.subject.train_name for side in sides):
        return False
    old, new = (s.provenance.sha256.get("train" if s.subject.train_name else "data") for s in sides)
    other_size = sides[0].subject.train_rows != sides[1].subject.train_rows
    return other_size or bool(old and new and old != new)
