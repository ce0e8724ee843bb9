"""Reads explanations that were made elsewhere: a line for each row, run and feature."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Floats
from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError
from limereport.explain.runs import Runs
from limereport.external.shap_file import VALUE_COLUMNS, read_wide
from limereport.external.user_table import UserTable, id_positions, row_positions
from limereport.names import as_text, find_name, listed
from limereport.settings import DETECT, Reading, Settings
from limereport.sources import Source

OF_A_RUN = ("score", "local_pred", "model_pred")
_NEEDED = ("run", "feature", "weight")
_NUMBERED_REASON = re.compile(r"reason[ _]?(?:code)?[ _]?(\d+)", re.IGNORECASE)
# A model in single precision gives the same row slightly different outputs in different batches.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class RowRuns:
    """Without the data, rows share no features, so each has `Runs` of its own."""

    label: str | None
    rules: list[str]
    runs: Runs


def read_runs(given: Any, reading: Reading = DETECT) -> list[RowRuns]:
    """Read the runs for `limereport stability`, which needs several, with their weights."""
    table = UserTable.read(given, reading)
    name = table.source.name
    found = {role: own for role in (*_NEEDED, *OF_A_RUN, "row") if (own := table.column(role))}
    if missing := [role for role in _NEEDED if role not in found]:
        raise LimeReportError(
            f"{name} has no column {listed(missing)}, only {listed(table.names)}. "
            "Give it the columns run, feature and weight, with a line for each run and feature."
        )
    lines = _read_lines(table, found)
    if "row" not in found:
        return [_row_runs(None, lines, name)]
    by_row = lines.groupby("row", sort=False)
    return [_row_runs(str(row), own, f"Row {row!r} of {name}") for row, own in by_row]


def read_log(given: Any, prepared: Prepared, settings: Settings) -> tuple[Source, pd.DataFrame]:
    """Read --explanations. `row` is a position in the data; `run` counts a row's runs from 0."""
    # A log is seldom written as DATA is, so --decimal and its like only settle what is ambiguous.
    try:
        table = UserTable.read(given, settings.model_copy(update=dict(DETECT)))
    except LimeReportError:
        table = UserTable.read(given, settings)
    name, features = table.source.name, [feature.name for feature in prepared.features]
    by_id = table.column(settings.id, "id") if settings.id else None
    row = by_id or table.column("row")
    cited = table.column("feature", "reason", "reason_code", "reason code", "rule")
    if (cited is None or cited in features) and _has_values_by_feature(table, features):
        lines = _from_wide_values(table, None if row in features else row, len(prepared.data))
    elif row is None:
        raise LimeReportError(
            f"{name} does not say which rows it explains: it has only {listed(table.names)}. Add "
            "'row', each one's position in the data from 0, or name its column of ids with --id."
        )
    elif cited is None:
        lines = _from_numbered_reasons(table, row)
    else:
        lines = _read_lines(table, _roles(table) | {"row": row, "feature": cited})

    which, labels = pd.factorize(lines["row"])
    if by_id and prepared.ids is not None:
        positions = id_positions(list(labels), prepared.ids, table)
    else:
        positions = row_positions(list(labels), len(prepared.data), name)
    if len(set(positions)) < len(positions):
        raise LimeReportError(f"{name} spells one row's {row!r} in two ways. Spell it in one.")
    lines = lines.reindex(columns=["row", "run", "feature", "weight", "rank", *OF_A_RUN])
    # Numbered runs keep their order, so that sorting the file changes nothing.
    run = pd.to_numeric(lines["run"], errors="coerce")
    order = run if run.notna().all() else pd.Series(pd.factorize(lines["run"], sort=True)[0])
    runs = order.groupby(which).rank(method="dense").astype(int) - 1
    return table.source, lines.assign(row=positions[which], run=runs)


def _has_values_by_feature(table: UserTable, features: list[str]) -> bool:
    """Whether it has a column for each feature, or for each of a feature's one-hot columns."""
    one_hot = tuple(f"{feature}_" for feature in features)
    named = [find_name(own, features) is not None or own.startswith(one_hot) for own in table.names]
    return any(named) and not any(map(_NUMBERED_REASON.fullmatch, table.names))


def _roles(table: UserTable) -> dict[str, str]:
    found = {role: own for role in ("run", "rank", *OF_A_RUN) if (own := table.column(role))}
    # Beside a rank, "value" is the feature's own value.
    spellings = [own for own in VALUE_COLUMNS if own != "value" or "rank" not in found]
    if weight := table.column("weight", "contribution", *spellings):
        is_blank = "rank" in found and table.frame[weight].isna().all()
        return found if is_blank else found | {"weight": weight}
    if "rank" not in found:
        raise LimeReportError(
            f"{table.source.name} has the columns {listed(table.names)}. Name the one that holds "
            "the weights 'weight' or, if there are none, number each row's reasons under 'rank'."
        )
    return found


def _from_wide_values(table: UserTable, row: str | None, data_rows: int) -> pd.DataFrame:
    spare = [own for own in (table.column("row"), table.column("base_value")) if row != own]
    wide = read_wide(replace(table, frame=table.frame.drop(columns=list(filter(None, spare)))), row)
    if wide.rows is None and len(wide.values) != data_rows:
        raise LimeReportError(
            f"{table.source.name} has values for {len(wide.values):,} row(s), and the data has "
            f"{data_rows:,}. Add a 'row' column with each one's position in the data, from 0."
        )
    rows = np.array(wide.rows or [str(number) for number in range(data_rows)], object)
    line, column = np.nonzero(~np.isnan(wide.values))
    names, weights = np.array(wide.names, object)[column], wide.values[line, column]
    return pd.DataFrame({"row": rows[line], "feature": names, "weight": weights})


def _from_numbered_reasons(table: UserTable, row: str) -> pd.DataFrame:
    """Read a table that has a line for each row, with the columns reason_1, reason_2 and so on."""
    ranks = {
        own: int(found[1]) for own in table.names if (found := _NUMBERED_REASON.fullmatch(own))
    }
    if not ranks:
        raise LimeReportError(
            f"{table.source.name} has no column 'feature', only {listed(table.names)}. Give it a "
            "line for each row and reason, with the columns feature, and weight or rank."
        )
    rows = table.row_labels(row)
    lines = pd.concat(
        pd.DataFrame({"row": rows, "feature": list(map(as_text, table.frame[own])), "rank": rank})
        for own, rank in ranks.items()
    )
    lines = lines[lines["feature"] != ""].drop_duplicates(["row", "feature"])
    return lines.reset_index(drop=True)


def _read_lines(table: UserTable, found: dict[str, str]) -> pd.DataFrame:
    """A column for each role that was `found`. Those that name something are text."""
    lines = pd.DataFrame(
        {role: table.labels(found[role]) for role in ("run", "feature", "row") if role in found}
    )
    repeated = lines.duplicated()
    for role in ("weight", "rank", *OF_A_RUN):
        is_given = role in found
        lines[role] = table.numbers(found[role], gaps=role in OF_A_RUN) if is_given else np.nan
    if repeated.any():
        table.refuse(found["feature"], repeated, _why_repeated(lines))
    if "score" in found:
        table.refuse(
            found["score"],
            lines["score"] > 1 + _ROUNDING,
            "An R² is at most 1. If this is another kind of score, rename the column.",
        )
    for role in found.keys() & OF_A_RUN:
        unit = "row" if role == "model_pred" else "run"
        keys = [lines.get(key, pd.Series(0, lines.index)) for key in ("row", unit)]
        low, high = (lines[role].groupby(keys).transform(end) for end in ("min", "max"))
        table.refuse(
            found[role],
            high - low > _ROUNDING * high.abs(),
            f"There are several values of {role!r} for one {unit}. Keep one class, and tell rows "
            "apart with a 'row' column.",
        )
        lines[role] = low
    return lines


def _why_repeated(lines: pd.DataFrame) -> str:
    keys = [role for role in ("row", "run", "feature") if role in lines]
    weights = lines["weight"]
    if (lines.groupby(keys)["weight"].sum().abs() <= _ROUNDING * weights.abs().max()).all():
        return (
            "Each weight comes twice, with opposite signs. Keep one class. For a regression keep "
            "lime's label 1, or `as_list()`: its label 0 has every sign reversed."
        )
    if "run" not in lines:
        return "That row has it already. Keep one class, and tell runs apart with a 'run' column."
    return "That run has it already. Keep one class, and tell rows apart with a 'row' column."


def _row_runs(label: str | None, lines: pd.DataFrame, subject: str) -> RowRuns:
    (run, runs), (slot, rules) = pd.factorize(lines["run"]), pd.factorize(lines["feature"])
    if len(runs) < 2:
        raise LimeReportError(
            f"{subject} has one run, so there is nothing to compare. Repeat LIME about 10 times, "
            "each with another random_state, or test this one with `report --explanations`."
        )
    weights = np.zeros((1, len(runs), len(rules)))
    weights[0, run, slot] = lines["weight"]
    numbered = lines.assign(row=0, run=run)
    score, local, output = (by_run(numbered, role, (1, len(runs))) for role in OF_A_RUN)
    prediction = None if output is None else output[:, 0]
    runs_of_row = Runs(weights, score=score, local_prediction=local, prediction=prediction)
    return RowRuns(label, list(rules), runs_of_row)


def by_run(lines: pd.DataFrame, role: str, shape: tuple[int, int]) -> Floats | None:
    """(rows, runs). A row has none unless all its runs do: no check is made on some of them."""
    known, values = lines.dropna(subset=role), np.full(shape, np.nan)
    values[known["row"], known["run"]] = known[role]
    values[np.isnan(values).any(axis=1)] = np.nan
    return None if np.isnan(values).all() else values
