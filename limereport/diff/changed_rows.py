"""Lists every row whose decision or reasons changed."""

from typing import Any

import numpy as np
import pandas as pd

from limereport.diff.changes import Changes
from limereport.diff.decisions import Decisions
from limereport.diff.matching import compare_inputs
from limereport.diff.reasons import Reasons, can_name_reasons, list_reasons, most_reasons
from limereport.results.tables import Counts, Numbers, Strings, Table

_WAYS = {1: " (raises)", -1: " (lowers)", 0: ""}
# The columns of `Reasons.rows`, for a row that is not among them.
_NOT_ANALYSED = {"moved_most": "", "effect_change": np.nan, "reason_change": ""}


class ChangedRowTable(Table):
    """The lines of changed_rows.csv, which docs/revalidation.md describes."""

    id: Strings | None = None
    old_row: Counts
    old_prediction: Numbers
    new_prediction: Numbers
    old_decision: Strings | None = None
    new_decision: Strings | None = None
    changed_inputs: Strings
    moved_most: Strings
    effect_change: Numbers
    reason_change: Strings
    old_reasons: Strings
    new_reasons: Strings
    old_served: Strings | None = None
    new_served: Strings | None = None


def list_changed_rows(changes: Changes) -> pd.DataFrame:
    """Return the columns of `ChangedRowTable`, with tuples for its lists of inputs and reasons.

    Changed decisions come first. Among them, rows that were analysed lead, and then large moves.
    """
    sides, scored = changes.sides, changes.scored
    decisions, reasons = changes.topics.get("decisions"), changes.topics["reasons"]
    old_row, new_row = scored.paired([table.row for table in scored.tables])
    old, new = scored.paired([table.prediction for table in scored.tables])
    columns = {"row": new_row, "old_row": old_row, "old_prediction": old, "new_prediction": new}
    if (ids := scored.tables[1].id) is not None:
        columns["id"] = ids[scored.lines[1]]

    decided_otherwise = np.zeros(len(scored), bool)
    if isinstance(decisions, Decisions):
        columns["old_decision"], columns["new_decision"] = decisions.of_pairs
        decided_otherwise = np.not_equal(*decisions.of_pairs)
    listed, by_row = decided_otherwise, pd.DataFrame(columns=list(_NOT_ANALYSED))
    has_logs = isinstance(reasons, Reasons) and reasons.served_changed is not None
    if isinstance(reasons, Reasons):
        by_row = reasons.rows
        listed = listed | np.isin(new_row, reasons.changed_rows)

    analysed = 1 * np.isin(old_row, sides[0].row_table.row) + np.isin(
        new_row, sides[1].row_table.row
    )
    order = np.flatnonzero(listed)
    keys = np.abs(scored.output_change), analysed, decided_otherwise
    order = order[np.lexsort([-1.0 * key[order] for key in keys])]
    rows = pd.DataFrame({name: column[order] for name, column in columns.items()})
    rows = rows.join(by_row, on="row").fillna(_NOT_ANALYSED)

    inputs = compare_inputs(sides, changes.pairs).query("changed")
    names = inputs.groupby("row")["feature"].agg(tuple).to_dict()
    rows["changed_inputs"] = [names.get(row, ()) for row in rows["row"].tolist()]
    for side, name, numbers in zip(sides, ("old", "new"), (old_row, new_row), strict=True):
        most = most_reasons(sides) if can_name_reasons(side) else 0
        rows[f"{name}_reasons"] = list_reasons(side, numbers[order], most)
        if has_logs:
            rows[f"{name}_served"] = list_reasons(side, numbers[order], most, served=True)
    return rows


def as_table(rows: pd.DataFrame) -> ChangedRowTable:
    """Spell the lists as text. Like the other CSV files, it keeps the columns' own names."""
    columns: dict[str, Any] = {str(name): rows[name].to_numpy() for name in rows}
    columns["changed_inputs"] = ["; ".join(names) for names in columns["changed_inputs"]]
    for column in columns.keys() & {"old_reasons", "new_reasons", "old_served", "new_served"}:
        columns[column] = [
            "; ".join(name + _WAYS[sign] for name, sign in reasons) for reasons in columns[column]
        ]
    return ChangedRowTable(**columns)
