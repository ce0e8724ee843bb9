"""Runs made elsewhere against a user's SHAP values. Without the data, only signs compare."""

from typing import Any

import numpy as np

from limereport.checks.disagreement import compare_with_shap
from limereport.checks.stability import Stability
from limereport.errors import LimeReportError
from limereport.external.printed_rules import match_rule
from limereport.external.runs_file import RowRuns
from limereport.external.shap_table import ShapTable
from limereport.names import listed
from limereport.settings import Thresholds


def shap_of_rows(table: ShapTable, labels: list[str | None]) -> list[dict[str, float] | None]:
    """Each row's values by name, or None for a row that the table lacks."""
    name = table.source.name
    lines = [
        {feature: v for feature, v in zip(table.names, line, strict=True) if not np.isnan(v)}
        for line in table.values
    ]
    if table.rows is None or labels == [None]:
        if len(lines) > 1 or len(labels) > 1:
            raise LimeReportError(
                f"{name} has values for {len(lines):,} row(s), and the runs are of "
                f"{len(labels):,}. Give both files a 'row' column, so that they can be matched."
            )
        return [lines[0]]
    by_row: dict[str | None, dict[str, float]] = dict(zip(table.rows, lines, strict=True))
    if by_row.keys().isdisjoint(labels):
        raise LimeReportError(
            f"{name} has the row {listed(table.rows)}, and the runs have {listed(labels)}. "
            "Name the rows alike in both files."
        )
    return [by_row.get(label) for label in labels]


def compare_signs(
    row: RowRuns, stability: Stability, shap: dict[str, float], limits: Thresholds, words: bool
) -> tuple[list[dict[str, Any]], list[str]]:
    """For each rule its feature, SHAP value and agreement, and what the reader should know."""
    names = list(shap)
    matches = [match_rule(rule, names) for rule in row.rules]
    # SHAP's other features count too, since they decide which of its values are negligible.
    values = np.array([[0 if at is None else shap[names[at]] for at, _ in matches]])
    values = np.append(values, [list(shap.values())], axis=1)
    found = compare_with_shap(
        np.pad(row.runs.weights, ((0, 0), (0, 0), (0, len(names)))),
        np.pad(stability.settled, ((0, 0), (0, len(names)))),
        values,
        np.zeros_like(values),
        limits.model_copy(update={"top_k": values.shape[1]}),
        present=np.ones(values.shape, bool),
    )

    signs: list[dict[str, Any]] = []
    slopes, unmatched = {}, []
    for rule, (at, is_bare), agreement in zip(row.rules, matches, found.agreement[0], strict=False):
        if at is None:
            unmatched.append(rule)
            signs.append({"agreement": "not_checked"})
            continue
        if is_bare and not words:
            slopes[rule], agreement = agreement, "not_checked"
        elif agreement not in ("agrees", "opposite"):
            agreement = "undecided"
        signs.append({"feature": names[at], "shap": shap[names[at]], "agreement": agreement})

    notes = []
    if unmatched:
        notes.append(f"No SHAP value matches {listed(unmatched, len(unmatched))}.")
    if slopes:
        differing = [rule for rule, agreement in slopes.items() if agreement == "opposite"]
        notes.append(
            (f"The signs differ for {listed(differing, len(differing))}. " if differing else "")
            + "A feature without a rule is not checked: a slope and its SHAP value rightly differ "
            "in sign where the row is below average. If these are words, add --words."
        )
    decided = [sign["agreement"] for sign in signs if sign["agreement"] in ("agrees", "opposite")]
    if len(decided) > 1 and "agrees" not in decided:
        notes.append(
            "Every sign is opposite. Check that both files explain the same class. For a "
            "regression, lime's `as_map()[0]` has every sign reversed: use `as_list()`."
        )
    return signs, notes
