"""`limereport stability`: the report's checks, as far as runs without their model allow.

Without the data, only the signs of a user's SHAP values can be compared with the runs'.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from limereport.checks.disagreement import compare_with_shap
from limereport.checks.stability import Stability
from limereport.checks.verdicts import Judgement, judge
from limereport.errors import LimeReportError
from limereport.external.printed_rules import match_rule, readings
from limereport.external.runs_file import RowRuns
from limereport.external.shap_file import ShapTable
from limereport.names import listed
from limereport.render.environment import Templates, Words
from limereport.render.text import Amounts
from limereport.results.record import Record
from limereport.results.tables import VERDICTS, as_outcomes
from limereport.settings import ModelFacts, Thresholds

_ROWS_FOR_SPREAD = 30
_WIDEST_PROBABILITY_SPREAD = 0.5
_FIGURES = ("mean", "std", "cv", "sign_consistency", "top_k_share", "selected_share")


class CheckedWeight(Record):
    """Named as in `weights.csv`."""

    rule: str
    mean: float
    std: float
    cv: float | None
    sign_consistency: float | None
    top_k_share: float
    selected_share: float
    main: bool
    negligible: bool
    status: str
    feature: str | None = None  # the SHAP file's name that the rule matches
    shap: float | None = None
    agreement: str | None = None  # agrees, opposite, undecided or not_checked


class CheckedRow(Record):
    """Named as in `rows.csv`."""

    row: str | None
    runs: int
    verdict: str
    stable: str
    close: str
    faithful: str
    jaccard: float | None
    fidelity: float | None
    local_gap: float | None
    gap_limit: float | None
    reverses_decision: bool
    weights: list[CheckedWeight]  # the largest first
    notes: list[str]

    @property
    def amounts(self) -> tuple[Amounts, Amounts]:
        """How to print its weights, and its SHAP values."""
        return (
            Amounts(max(abs(weight.mean) + weight.std for weight in self.weights)),
            Amounts(max(abs(weight.shap or 0) for weight in self.weights)),
        )

    def flips(self, least_consistency: float) -> list[str]:
        """The main rules whose sign changes between runs."""
        main = (weight for weight in self.weights if weight.main)
        return [own.rule for own in main if (own.sign_consistency or 0) < least_consistency]


class CheckedRuns(Record):
    """Throughout, None stands for "not known"."""

    rows: list[CheckedRow]
    notes: list[str]

    @property
    def worst_first(self) -> list[CheckedRow]:
        return sorted(
            self.rows, key=lambda r: (r.verdict != "unstable", -VERDICTS.index(r.verdict))
        )

    @property
    def verdicts(self) -> dict[str, int]:
        """The number of rows with each, the worst first."""
        return dict(Counter(row.verdict for row in self.worst_first))

    @property
    def opposed(self) -> list[tuple[str | None, int]]:
        """The features whose SHAP value has the other sign, and in how many rows."""
        weights = (weight for row in self.rows for weight in row.weights)
        return Counter(w.feature for w in weights if w.agreement == "opposite").most_common()


@cache
def words() -> Words:
    return Templates(Amounts=Amounts).words("runs")


def check_runs(
    rows: list[RowRuns], shap: ShapTable | None, limits: Thresholds, facts: ModelFacts
) -> CheckedRuns:
    notes = []
    spread = facts.output_spread
    outputs = np.array([row.runs.prediction[0] for row in rows if row.runs.prediction is not None])
    if spread is None and len(outputs) >= _ROWS_FOR_SPREAD and np.ptp(outputs):
        spread = float(outputs.std())
        notes.append(words().say("spread_from_file", spread))
    are_probabilities = bool(((outputs >= 0) & (outputs <= 1)).all())
    values = _shap_of_rows(shap, [row.label for row in rows]) if shap else [None] * len(rows)
    if lacking := [r.label for r, own in zip(rows, values, strict=True) if shap and own is None]:
        notes.append(words().say("rows_without_shap", lacking))
    checked = [
        _check_row(row, own, spread, are_probabilities, limits, facts)
        for row, own in zip(rows, values, strict=True)
    ]
    return CheckedRuns(rows=checked, notes=notes)


def _check_row(
    row: RowRuns,
    shap: dict[str, float] | None,
    spread: float | None,
    are_probabilities: bool,
    limits: Thresholds,
    facts: ModelFacts,
) -> CheckedRow:
    def judge_against(spread: float | None) -> Judgement:
        spreads = None if spread is None else np.array([spread])
        runs = replace(row.runs, output_spread=spreads)
        return judge(replace(runs, boundary=0.5, bounds=(0, 1)) if facts.binary else runs, limits)

    notes = _doubts(row)
    judgement = judge_against(spread)
    widest_gap = limits.max_gap * _WIDEST_PROBABILITY_SPREAD
    if spread is None and are_probabilities and judgement.local_gap[0] > widest_gap:
        judgement = judge_against(_WIDEST_PROBABILITY_SPREAD)
        notes.append(words().say("impossible_gap"))
    if _are_copies(row) and judgement.stable[0] == 1:
        notes.append(words().say("shared_seed"))

    stability = judgement.stability
    signs: list[dict[str, Any]] = [{}] * len(row.rules)
    if shap is not None:
        signs, remarks = _compare_signs(row, stability, shap, limits, facts.words)
        notes += remarks
    weights = [
        CheckedWeight(
            rule=row.rules[slot],
            **{name: _known(getattr(stability, name)[0, slot]) for name in _FIGURES},
            main=stability.main[0, slot],
            negligible=not stability.matters[0, slot],
            status=judgement.status[0, slot],
            **signs[slot],
        )
        for slot in np.argsort(-stability.magnitude[0], kind="stable")
    ]
    return CheckedRow(
        row=row.label,
        runs=row.runs.weights.shape[1],
        verdict=judgement.verdict[0],
        stable=as_outcomes(judgement.stable)[0],
        close=as_outcomes(judgement.close)[0],
        faithful=as_outcomes(judgement.faithful)[0],
        jaccard=None if np.isnan(judgement.stable[0]) else stability.jaccard[0],
        fidelity=_known(judgement.fidelity[0]),
        local_gap=_known(judgement.local_gap[0]),
        gap_limit=_known(judgement.gap_limit[0]),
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
        slots[readings(rule)[-1][0]].append(slot)
    selected = row.runs.weights[0] != 0
    shifting = [
        name for name, own in slots.items() if len(own) > 1 and selected[:, own].sum(1).max() < 2
    ]
    return [words().say("shifting_rules", shifting)] if shifting else []


def _shap_of_rows(table: ShapTable, labels: list[str | None]) -> list[dict[str, float] | None]:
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


def _compare_signs(
    row: RowRuns, stability: Stability, shap: dict[str, float], limits: Thresholds, are_words: bool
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
    for rule, (at, comparisons), agreement in zip(
        row.rules, matches, found.agreement[0], strict=False
    ):
        if at is None:
            unmatched.append(rule)
            signs.append({"agreement": "not_checked"})
            continue
        if not (comparisons or are_words):
            slopes[rule], agreement = agreement, "not_checked"
        elif agreement not in ("agrees", "opposite"):
            agreement = "undecided"
        signs.append({"feature": names[at], "shap": shap[names[at]], "agreement": agreement})

    notes = []
    if unmatched:
        notes.append(words().say("unmatched", unmatched))
    if slopes:
        differing = [rule for rule, agreement in slopes.items() if agreement == "opposite"]
        notes.append(words().say("slopes", differing))
    decided = [sign["agreement"] for sign in signs if sign["agreement"] in ("agrees", "opposite")]
    if len(decided) > 1 and "agrees" not in decided:
        notes.append(words().say("all_opposite"))
    return signs, notes
