"""Matches a log of served reasons to the data, and finds the adverse rows that got no reason."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.arrays import Ints
from limereport.common.names import find_name
from limereport.common.sources import Source
from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError, warn
from limereport.explain.claims import Notices
from limereport.external.reader import read_explanations
from limereport.options.settings import Settings
from limereport.results.served import PartialLog
from limereport.results.subject import Label
from limereport.spaces.predictions import predict_every_row
from limereport.tables.literals import MISSING_WORDS

# A file is the data when this share of its weights equal the row's value to within 1%. A real
# weight equals its feature's value only by accident.
_SAME_AS_DATA, _SAME_VALUE = 0.9, 0.01


@dataclass(frozen=True)
class Log:
    """A log whose lines are matched to rows of the data."""

    source: Source
    notes: list[str]  # what was inferred about the file, such as a title that was skipped
    # As the reader gives them, but `row` is a position in the data, and `run` counts from 0.
    lines: pd.DataFrame
    rows: Ints  # that can be audited: those with a reason, and those whose notice is missing
    notices: Notices | None  # None without --adverse


def read_log(given: Any, prepared: Prepared, settings: Settings, labels: Sequence[Label]) -> Log:
    """Read the path or frame that --explanations names."""
    features = [feature.name for feature in prepared.features]
    table = read_explanations(given, settings, features, settings.id, prepared.ignored)
    lines = table.lines.assign(row=table.data_rows(prepared)).reset_index(drop=True)
    lines["run"] = _number_runs(lines)
    if not settings.text:
        # R and SQL write a blank cell as NA or NULL, but a reason code may be spelt like that too.
        names = [*features, *(name for line in labels for name in (line.label, line.reason))]
        is_blank = lines["feature"].isin(MISSING_WORDS.difference(names)) & lines["weight"].isna()
        lines.loc[is_blank, "feature"] = ""
        _refuse_the_data(table.name, lines, prepared)

    opened, cited = table.table.opened, lines[lines["feature"] != ""]
    logged, explained = np.unique(lines["row"]), np.unique(cited["row"])
    if not settings.adverse:
        if not len(explained):
            raise LimeReportError(f"{table.name} gives no reason. Check what it was made from.")
        if blank := len(logged) - len(explained):
            warn(
                f"{table.name} gives no reason for {blank:,} of its rows, which are left out. "
                "With --adverse, an adverse row among them counts as a missing notice."
            )
        return Log(opened.source, opened.notes, lines, explained, None)

    told = np.unique(cited["row"][(cited["run"] == 0) & (cited["weight"] != 0)])
    notices = _find_missing_notices(logged, told, prepared, settings)
    if not len(rows := np.union1d(explained, notices.missing)):
        raise LimeReportError(
            f"{table.name} gives no reason, and no row needs one. Check --adverse and the log."
        )
    return Log(opened.source, opened.notes, lines, rows, notices)


def _number_runs(lines: pd.DataFrame) -> "pd.Series[int]":
    """Count each row's runs from 0, in an order that sorting the file does not change."""
    numbers = pd.to_numeric(lines["run"], errors="coerce")
    if numbers.isna().any():
        numbers = pd.Series(pd.factorize(lines["run"], sort=True)[0])
    return numbers.groupby(lines["row"]).rank(method="dense").astype(int) - 1


def _refuse_the_data(name: str, lines: pd.DataFrame, prepared: Prepared) -> None:
    """Refuse a log whose weights are the rows' own values."""
    numeric = {f.name: at for at, f in enumerate(prepared.features) if f.kind != "category"}
    names, lines = list(numeric), lines[lines["weight"].abs() > 0]
    found = {text: find_name(text, names) for text in lines["feature"].unique()}
    column_of = {text: numeric[names[at]] for text, at in found.items() if at is not None}
    lines = lines[lines["feature"].isin(column_of)]
    if lines["weight"].nunique() < 2:
        return
    values = prepared.data[lines["row"], lines["feature"].map(column_of)]
    if np.isclose(lines["weight"], values, _SAME_VALUE, 0).mean() >= _SAME_AS_DATA:
        raise LimeReportError(
            f"{name} holds the rows' own values, and not weights. Give --explanations the log of "
            "the reasons that were served."
        )


def _find_missing_notices(
    logged: Ints, told: Ints, prepared: Prepared, settings: Settings
) -> Notices:
    """Find the adverse rows of the whole data that are not among those `told` a reason."""
    above = predict_every_row(prepared, settings).above
    adverse = np.flatnonzero(above == (settings.adverse == "above"))
    due, partial = adverse, None
    if settings.partial_log:
        due = np.intersect1d(adverse, logged)
        partial = PartialLog(
            rows=len(logged),
            first_row=logged[0],
            last_row=logged[-1],
            uncovered_rows=len(adverse) - len(due),
        )
    missing = np.setdiff1d(due, told)
    return Notices(len(due), missing, np.isin(missing, logged), partial)
