"""Reads LIME runs that were made elsewhere: a line for each run and feature."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Floats
from limereport.errors import LimeReportError
from limereport.explain.runs import Runs
from limereport.external.user_table import UserTable
from limereport.names import listed
from limereport.settings import DETECT, Reading

_NEEDED = ("run", "feature", "weight")
_OF_A_RUN = ("score", "local_pred", "model_pred")
# A model in single precision gives the same row slightly different outputs in different batches.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class RowRuns:
    """Rows may differ in their runs and rules, so each has `Runs` of its own."""

    label: str | None
    rules: list[str]
    runs: Runs


def read_runs(given: Any, reading: Reading = DETECT) -> list[RowRuns]:
    table = UserTable.read(given, reading)
    name = table.source.name
    found = {role: own for role in (*_NEEDED, *_OF_A_RUN, "row") if (own := table.column(role))}
    if missing := [role for role in _NEEDED if role not in found]:
        raise LimeReportError(
            f"{name} has no column {listed(missing)}, only {listed(table.names)}. "
            "Give it the columns run, feature and weight, with a line for each run and feature."
        )
    lines = pd.DataFrame(
        {role: table.labels(found[role]) for role in ("run", "feature", "row") if role in found}
    )
    repeated = lines.duplicated()
    for role in found.keys() & {"weight", *_OF_A_RUN}:
        lines[role] = table.numbers(found[role], gaps=role != "weight")
    table.refuse(found["feature"], repeated, _why_repeated(lines))
    if "score" in found:
        table.refuse(found["score"], lines["score"] > 1 + _ROUNDING, "An R² is at most 1.")
    if "row" not in found:
        return [_row_runs(None, lines, name)]
    by_row = lines.groupby("row", sort=False)
    return [_row_runs(str(row), own, f"Row {row!r} of {name}") for row, own in by_row]


def _why_repeated(lines: pd.DataFrame) -> str:
    keys = [role for role in ("row", "run", "feature") if role in lines]
    if (lines.groupby(keys)["weight"].sum().abs() <= _ROUNDING * lines["weight"].abs().max()).all():
        return (
            "Each weight comes twice, with opposite signs. Keep one class. For a regression keep "
            "lime's label 1, or `as_list()`: its label 0 has every sign reversed."
        )
    return "That run has it already. Keep one class, and tell rows apart with a 'row' column."


def _row_runs(label: str | None, lines: pd.DataFrame, subject: str) -> RowRuns:
    (run, runs), (slot, rules) = pd.factorize(lines["run"]), pd.factorize(lines["feature"])
    if len(runs) < 2:
        raise LimeReportError(
            f"{subject} has one run, so there is nothing to compare. "
            "Repeat LIME about 10 times, each with another random_state."
        )
    weights = np.zeros((1, len(runs), len(rules)))
    weights[0, run, slot] = lines["weight"]

    def one_for_each(role: str, group: Any, unit: str) -> Floats | None:
        """None unless every group has a value: a check is not made on some of the runs."""
        if role not in lines:
            return None
        low, high = np.full((2, group.max() + 1), np.nan)
        np.fmin.at(low, group, lines[role].to_numpy())
        np.fmax.at(high, group, lines[role].to_numpy())
        if (high - low > _ROUNDING * np.abs(high)).any():
            raise LimeReportError(
                f"{subject} has several values of {role!r} for one {unit}. "
                "Keep one class, and tell rows apart with a 'row' column."
            )
        return None if np.isnan(low).any() else np.asarray(low)

    score, local = (one_for_each(role, run, "run") for role in ("score", "local_pred"))
    return RowRuns(
        label,
        list(rules),
        Runs(
            weights,
            score=None if score is None else score[None],
            local_prediction=None if local is None else local[None],
            prediction=one_for_each("model_pred", np.zeros_like(run), "row"),
        ),
    )
