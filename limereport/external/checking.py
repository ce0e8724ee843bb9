"""The report's three checks, on runs made elsewhere and as far as their file allows."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from limereport.checks.verdicts import Judgement, judge
from limereport.external.printed_rules import possible_names
from limereport.external.runs_file import RowRuns
from limereport.external.shap_table import ShapTable
from limereport.external.signs import compare_signs, shap_of_rows
from limereport.external.verdicts import OutsideResults, OutsideRow, OutsideWeight
from limereport.names import listed
from limereport.settings import Outside, Thresholds

_ROWS_FOR_SPREAD = 30
_WIDEST_PROBABILITY_SPREAD = 0.5
_FIGURES = ("mean", "std", "cv", "sign_consistency", "top_k_share", "selected_share")


def check_outside_runs(
    rows: list[RowRuns], shap: ShapTable | None, limits: Thresholds, facts: Outside
) -> OutsideResults:
    notes = []
    spread = facts.output_spread
    outputs = np.array([row.runs.prediction[0] for row in rows if row.runs.prediction is not None])
    if spread is None and len(outputs) >= _ROWS_FOR_SPREAD and np.ptp(outputs):
        spread = float(outputs.std())
        notes.append(
            f"Gaps are judged against the spread of model_pred in this file, {spread:.3g}. "
            "If its rows are not typical, give --output-spread."
        )
    are_probabilities = bool(((outputs >= 0) & (outputs <= 1)).all())
    values = shap_of_rows(shap, [row.label for row in rows]) if shap else [None] * len(rows)
    if lacking := [r.label for r, own in zip(rows, values, strict=True) if shap and own is None]:
        notes.append(f"There are no SHAP values for row {listed(lacking)}.")
    checked = [
        _check_row(row, own, spread, are_probabilities, limits, facts)
        for row, own in zip(rows, values, strict=True)
    ]
    return OutsideResults(rows=checked, notes=notes)


def _check_row(
    row: RowRuns,
    shap: dict[str, float] | None,
    spread: float | None,
    are_probabilities: bool,
    limits: Thresholds,
    facts: Outside,
) -> OutsideRow:
    def judge_against(spread: float | None) -> Judgement:
        spreads = None if spread is None else np.array([spread])
        boundary = 0.5 if facts.binary else None
        return judge(replace(row.runs, output_spread=spreads, boundary=boundary), limits)

    notes = _doubts(row)
    judgement = judge_against(spread)
    widest_gap = limits.max_gap * _WIDEST_PROBABILITY_SPREAD
    if spread is None and are_probabilities and judgement.local_gap[0] > widest_gap:
        spread = _WIDEST_PROBABILITY_SPREAD
        judgement = judge_against(spread)
        notes.append(
            "This gap is too large for any probability. If model_pred is not one, "
            "give --output-spread."
        )
    if _are_copies(row) and judgement.stable[0] == 1:
        notes.append("Every run has the same weights, as if they shared a seed. Vary random_state.")

    stability = judgement.stability
    signs: list[dict[str, Any]] = [{}] * len(row.rules)
    if shap is not None:
        signs, remarks = compare_signs(row, stability, shap, limits, facts.words)
        notes += remarks
    weights = [
        OutsideWeight(
            rule=row.rules[slot],
            **{name: _known(getattr(stability, name)[0, slot]) for name in _FIGURES},
            main=stability.main[0, slot],
            negligible=not stability.matters[0, slot],
            status=judgement.status[0, slot],
            **signs[slot],
        )
        for slot in np.argsort(-stability.magnitude[0], kind="stable")
    ]
    outcomes = {1: "passed", 0: "failed"}
    return OutsideRow(
        row=row.label,
        runs=row.runs.weights.shape[1],
        verdict=judgement.verdict[0],
        stable=outcomes.get(judgement.stable[0], "not_checked"),
        close=outcomes.get(judgement.close[0], "not_checked"),
        faithful=outcomes.get(judgement.faithful[0], "not_checked"),
        jaccard=None if np.isnan(judgement.stable[0]) else stability.jaccard[0],
        fidelity=_known(judgement.fidelity[0]),
        local_gap=_known(judgement.local_gap[0]),
        gap_limit=None if spread is None else limits.max_gap * spread,
        reverses_decision=judgement.reverses_decision[0],
        weights=weights,
        notes=notes,
    )


def _known(value: float) -> Any:
    return None if np.isnan(value) else float(value)


def _are_copies(row: RowRuns) -> bool:
    return bool((row.runs.weights[0] == row.runs.weights[0, 0]).all())


def _doubts(row: RowRuns) -> list[str]:
    """A row has one rule for a feature, unless its runs were binned on different data."""
    slots = defaultdict(list)
    for slot, rule in enumerate(row.rules):
        slots[possible_names(rule)[-1]].append(slot)
    selected = row.runs.weights[0] != 0
    shifting = [
        name for name, own in slots.items() if len(own) > 1 and selected[:, own].sum(1).max() < 2
    ]
    if not shifting:
        return []
    return [
        f"The rule for {listed(shifting)} differs between runs, and counts as another feature "
        "each time. Check that the runs share their row and training data."
    ]
