"""`limereport stability`: the report's checks, as far as runs without their model allow.

Without the data, only the signs of a user's SHAP values can be compared with the runs'.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from limereport.checks.disagreement import agreement_of
from limereport.checks.stability import Stability
from limereport.checks.verdicts import Judgement, judge
from limereport.common.names import listed, loose_id
from limereport.errors import LimeReportError
from limereport.explain.runs import Runs
from limereport.external.printed_rules import match_rule, parse_rule
from limereport.external.reader import RUN_FACTS, ExplanationTable, by_run, read_explanations
from limereport.external.shap_file import read_shap_table
from limereport.options.settings import ModelFacts, Reading, Thresholds
from limereport.render.environment import Templates, Words
from limereport.render.text import Amounts
from limereport.results.record import Record
from limereport.results.tables import VERDICTS, as_outcomes

# From this many rows on, the spread of the file's own outputs stands in for --output-spread.
_ROWS_FOR_SPREAD = 30
# The terminal and the document show this many rows, the worst first. The JSON has them all.
_SHOWN_ROWS = 10
# No numbers between 0 and 1 have a larger standard deviation.
_WIDEST_PROBABILITY_SPREAD = 0.5
_FIGURES = ("mean", "std", "cv", "sign_consistency", "top_k_share", "selected_share")


@dataclass(frozen=True)
class RowRuns:
    """One row's runs. Without the data, rows share no features, so each has its own `Runs`."""

    label: str | None
    rules: list[str]
    runs: Runs


class CheckedWeight(Record):
    """The checks of one rule. The fields are named as in `weights.csv`."""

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
    """The checks of one row. The fields are named as in `rows.csv`."""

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

    def flips(self, least: float) -> list[str]:
        """Return the main rules whose sign is the same in under the `least` share of runs."""
        main = (weight for weight in self.weights if weight.main)
        return [weight.rule for weight in main if (weight.sign_consistency or 0) < least]


class CheckedRuns(Record):
    """The checks of a file of runs. Throughout, None stands for "not known"."""

    rows: list[CheckedRow]
    notes: list[str]

    @property
    def verdicts(self) -> dict[str, int]:
        """The number of rows with each verdict, the worst first."""
        return dict(Counter(sorted((row.verdict for row in self.rows), key=_badness, reverse=True)))

    @property
    def shown(self) -> list[CheckedRow]:
        """The worst rows, the worst first."""
        return sorted(self.rows, key=lambda row: _badness(row.verdict), reverse=True)[:_SHOWN_ROWS]

    @property
    def opposed(self) -> list[tuple[str | None, int]]:
        """The features whose SHAP value has the other sign, and in how many rows."""
        weights = (weight for row in self.rows for weight in row.weights)
        return Counter(w.feature for w in weights if w.agreement == "opposite").most_common()


def _badness(verdict: str) -> int:
    return len(VERDICTS) if verdict == "unstable" else VERDICTS.index(verdict)


@cache
def words() -> Words:
    """Return the sentences of templates/words/runs.html.j2."""
    return Templates(Amounts=Amounts).words("runs")


def check_runs(
    runs: Any, compare: Any, reading: Reading, limits: Thresholds, facts: ModelFacts
) -> CheckedRuns:
    """Check a table of runs, and compare their signs with any table of SHAP values."""
    rows = _read_runs(runs, reading)
    names = {parse_rule(rule)[-1].name for row in rows for rule in row.rules}
    shap = read_shap_table(compare, reading, names) if compare else None
    notes = []
    spread = facts.output_spread
    outputs = np.array([row.runs.prediction[0] for row in rows if row.runs.prediction is not None])
    if spread is None and len(outputs) >= _ROWS_FOR_SPREAD and np.ptp(outputs):
        spread = float(outputs.std())
        notes.append(words().say("spread_from_file", spread))
    are_probabilities = bool(((outputs >= 0) & (outputs <= 1)).all())
    values = _shap_of_rows(shap, [row.label for row in rows]) if shap else {}
    if lacking := [label for label, found in values.items() if found is None]:
        notes.append(words().say("rows_without_shap", lacking))
    checked = [
        _check_row(row, values.get(row.label), spread, are_probabilities, limits, facts)
        for row in rows
    ]
    return CheckedRuns(rows=checked, notes=notes)


def _read_runs(given: Any, reading: Reading) -> list[RowRuns]:
    table = read_explanations(given, reading)
    if missing := [role for role in ("run", "feature", "weight") if role not in table.columns]:
        raise LimeReportError(
            f"{table.name} has no column {listed(missing)}, only {listed(table.table.headings)}. "
            "Give it the columns run, feature and weight, with a line for each run and feature."
        )
    by_row = table.lines.groupby("row", sort=False)
    return [_row_runs(str(label) or None, lines, table.name) for label, lines in by_row]


def _row_runs(label: str | None, lines: pd.DataFrame, source: str) -> RowRuns:
    """Gather one row's runs from its lines, and refuse a row with nothing to compare."""
    run, runs = pd.factorize(lines["run"])
    lines = lines.assign(row=0, run=run)
    cited = lines[lines["weight"].notna() & (lines["feature"] != "")]
    subject = source if label is None else f"Row {label!r} of {source}"
    if cited.empty:
        raise LimeReportError(f"{subject} has no weights. Add them, or remove its lines.")
    if len(runs) < 2:
        raise LimeReportError(
            f"{subject} has one run, so there is nothing to compare. Repeat LIME about 10 times, "
            "each with another random_state, or test this one with `report --explanations`."
        )
    slot, rules = pd.factorize(cited["feature"])
    weights = np.zeros((1, len(runs), len(rules)))
    weights[0, cited["run"], slot] = cited["weight"]
    score, local, output = (by_run(lines, fact, (1, len(runs))) for fact in RUN_FACTS)
    prediction = None if output is None else output[:, 0]
    runs_of_row = Runs(weights, score=score, local_prediction=local, prediction=prediction)
    return RowRuns(label, list(rules), runs_of_row)


def _check_row(
    row: RowRuns,
    shap: dict[str, float] | None,
    spread: float | None,
    are_probabilities: bool,
    limits: Thresholds,
    facts: ModelFacts,
) -> CheckedRow:
    """Check one row. `spread` is the standard deviation of the model's outputs, if known."""

    def judge_against(spread: float | None) -> Judgement:
        spreads = None if spread is None else np.array([spread])
        runs = replace(row.runs, output_spread=spreads)
        return judge(replace(runs, boundary=0.5, bounds=(0, 1)) if facts.binary else runs, limits)

    notes = _shifting_rules(row)
    judgement = judge_against(spread)
    widest_gap = limits.max_gap * _WIDEST_PROBABILITY_SPREAD
    if spread is None and are_probabilities and judgement.local_gap[0] > widest_gap:
        judgement = judge_against(_WIDEST_PROBABILITY_SPREAD)
        notes.append(words().say("impossible_gap"))
    if judgement.stable[0] == 1 and not np.ptp(row.runs.weights, axis=1).any():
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


def _shifting_rules(row: RowRuns) -> list[str]:
    """Return a note if a feature's rule differs between runs, as when their bins differ."""
    slots_of = defaultdict(list)
    for slot, rule in enumerate(row.rules):
        slots_of[parse_rule(rule)[-1].name].append(slot)
    selected = row.runs.weights[0] != 0
    shifting = [
        name
        for name, slots in slots_of.items()
        if len(slots) > 1 and selected[:, slots].sum(axis=1).max() < 2
    ]
    return [words().say("shifting_rules", shifting)] if shifting else []


def _shap_of_rows(
    shap: ExplanationTable, labels: list[str | None]
) -> dict[str | None, dict[str, float] | None]:
    """Return each row's SHAP values by name, or None for a row that the table lacks."""
    lines = shap.lines.dropna(subset="weight")
    by_row = {
        str(label): dict(zip(values["feature"], values["weight"], strict=True))
        for label, values in lines.groupby("row", sort=False)
    }
    if "row" not in shap.columns or labels == [None]:
        count = len(shap.table.cells) if shap.layout == "wide" else len(by_row)
        if count > 1 or len(labels) > 1:
            raise LimeReportError(
                f"{shap.name} has values for {count:,} row(s), and the runs are of "
                f"{len(labels):,}. Give both files a 'row' column, so that they can be matched."
            )
        return dict(zip(labels, by_row.values(), strict=True))
    # A label is matched loosely only if that takes no other row's values.
    loosely = {loose_id(label): values for label, values in by_row.items() if label not in labels}
    found = [by_row.get(str(label)) or loosely.get(loose_id(str(label))) for label in labels]
    if not any(found):
        raise LimeReportError(
            f"{shap.name} has the row {listed(by_row)}, and the runs have {listed(labels)}. "
            "Name the rows alike in both files."
        )
    return dict(zip(labels, found, strict=True))


def _compare_signs(
    row: RowRuns, stability: Stability, shap: dict[str, float], limits: Thresholds, are_words: bool
) -> tuple[list[dict[str, Any]], list[str]]:
    """Return each rule's `feature`, `shap` and `agreement`, and notes for the reader."""
    matches = [match_rule(rule, list(shap)) for rule in row.rules]
    # All the SHAP values are appended, since the largest decides which of them are negligible.
    values = np.array([shap[match.name] if match else 0 for match in matches] + [*shap.values()])
    lime, settled = (np.pad(x[0], (0, len(shap))) for x in (stability.mean, stability.settled))
    every_slot = limits.model_copy(update={"top_k": len(values)})
    agreements = agreement_of(lime, settled, values, np.zeros_like(values), every_slot)

    signs: list[dict[str, Any]] = []
    slopes, unmatched = {}, []
    for rule, match, agreement in zip(row.rules, matches, agreements, strict=False):
        if match is None:
            unmatched.append(rule)
            signs.append({"agreement": "not_checked"})
            continue
        if not (match.conditions or are_words):
            slopes[rule], agreement = agreement, "not_checked"
        elif agreement not in ("agrees", "opposite"):
            agreement = "undecided"
        signs.append({"feature": match.name, "shap": shap[match.name], "agreement": agreement})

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
