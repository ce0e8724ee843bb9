"""What changed between two analyses, and whether the model or the data changed it.

This module gives facts alone, and `templates/words/diff.html.j2` words them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

from limereport.arrays import Bools, Floats, Texts, first_true
from limereport.checks.rates import JACKKNIFE_GROUPS, Z_95, Noise, rate
from limereport.diff.pairs import (
    FEWEST_ROWS,
    Account,
    Answer,
    Evidence,
    Told,
    best_evidence,
    compare_reasons,
    inputs_of,
    pair_rows,
    parts_match,
    respelled,
    same_data,
    same_file,
    served_reasons,
)
from limereport.diff.shifts import (
    SMALLEST,
    Drift,
    Shift,
    measure_drift,
    read_chances,
    read_shifts,
)
from limereport.errors import LimeReportError
from limereport.results.redaction import redact
from limereport.results.results import Results
from limereport.results.summaries import Decision
from limereport.results.tables import CHECKS, as_passes
from limereport.settings import Redaction, Thresholds, flag

_MOST_WORDS = 500
_PERCENTILES = (10, 50, 90)

_DECIDE_WEIGHTS = (
    "samples",
    "top",
    "kernel_width",
    "discretize",
    "around_row",
    "bins",
    "selection",
)
_DECIDE_RATES = (*_DECIDE_WEIGHTS, "runs", "engine", "reference", *Thresholds.model_fields)
_DECIDE_REASONS = {
    "tested": ("reference", "negligible", "adverse"),
    "effects": ("reference", "negligible"),
    "weights": (*_DECIDE_WEIGHTS, "negligible"),
}


@dataclass(frozen=True)
class Obstacle:
    """Why something cannot be compared. `kind` is an option's flag where that differs."""

    kind: str
    old: object = None
    new: object = None


@dataclass(frozen=True)
class ChangedRow:
    """A row whose decision or reasons changed. Each pair is the old and the new."""

    row: tuple[int, int]
    id: str | None
    inputs: str  # as in `Pairs`
    prediction: tuple[float, float]
    decision: tuple[str, str]  # a side or a class, or empty where there is no decision
    reason_change: str  # as from `compare_reasons`
    reasons: tuple[list[tuple[str, float]], list[tuple[str, float]]]
    served: tuple[Told, Told]  # empty unless two logs are compared


class Changes:
    """Two analyses side by side. Whatever either hides, or `redaction` does, is hidden in both."""

    def __init__(self, old: Results, new: Results, redaction: Redaction | None = None) -> None:
        old, new = respelled(old, new), respelled(new, old)
        self.obstacle = _against_all(old, new)
        # These come first so that hiding loses no rows. They hold no value of the data.
        self.pairs = pair_rows(old, new)
        self.data = same_data(old, new, self.pairs)
        self.old, self.new = self.sides = _hide_alike(old, new, redaction or Redaction())
        self.evidence: Evidence = best_evidence(old, new)
        before, after = inputs_of(old), inputs_of(new)
        self.removed = [name for name in before if name not in after]
        self.added = [name for name in after if name not in before]
        self.now_constant = [
            f.name for f in old.subject.features if f.name in new.subject.constants
        ]
        self.profiles = (
            (self.old.profile, self.new.profile) if old.profile and new.profile else None
        )

    @cached_property
    def answers(self) -> dict[str, Answer]:
        """By topic. A model that makes no decisions has no such topic."""
        topics = ["population", "outputs", "decisions", "reasons", "checks"]
        if self.obstacle:
            return dict.fromkeys(topics, "unknown")
        answers = {
            "population": _answer(self.drifts, self.data == "same"),
            "outputs": _answer(self.outputs, len(self.pairs) > 0, self.moved_rows),
            "decisions": _answer(self.decisions, len(self.pairs) > 0, self.flipped.any()),
            "reasons": _answer(
                [*self.importance, *self.main_reasons],
                self.reason_counts["compared"] > 0,
                self.reason_counts["main"]
                + self.reason_counts["other"]
                + self.told_otherwise.sum(),
            ),
            "checks": _answer(self.rates, False),
        }
        return {topic: answers[topic] for topic in topics if topic != "decisions" or self.decisions}

    def passes(self, topic: str) -> bool:
        """Whether a gate on a topic, or on "any", passes. Nothing vouches for what is unknown."""
        if topic == "any":
            return set(self.answers.values()) - {"unknown"} == {"same"}
        return self.answers.get(topic) == "same"

    # The cause.

    @cached_property
    def model(self) -> Literal["same", "erratic", "changed", "other_file", "unknown"]:
        """Its answers for the same inputs outrank its file, which may only wrap the real model."""
        is_one_file = same_file(*self.sides, "model")
        if self.same_inputs["differ"]:
            return "erratic" if is_one_file else "changed"
        if is_one_file:
            return "same"
        if self.removed or self.added:
            return "changed"
        if self.same_inputs["rows"] >= min(FEWEST_ROWS, self.new.subject.data_rows):
            # The rows that were not analysed can still tell two models apart.
            figures = [*self.outputs, *([] if self.other_cutoff else self.decisions)]
            return "changed" if self.data == "same" and _any_changed(figures) else "same"
        return "unknown" if is_one_file is None else "other_file"

    @cached_property
    def same_inputs(self) -> dict[str, int]:
        """The rows that have the same inputs in both, and those of them whose outputs differ."""
        same = self.pairs.inputs == "same"
        return {"rows": int(same.sum()), "differ": int((same & self.pairs.differ).sum())}

    @property
    def other_training_rows(self) -> bool:
        """Whether --train differs. A row's effects are measured against those rows."""
        if not (self.old.subject.train_name or self.new.subject.train_name):
            return False
        first, second = (
            own.provenance.sha256.get("train" if own.subject.train_name else "data")
            for own in self.sides
        )
        sizes = {own.subject.train_rows for own in self.sides}
        return len(sizes) > 1 or bool(first and second and first != second)

    @property
    def other_cutoff(self) -> bool:
        first, second = (own.decision for own in self.sides)
        return bool(first and second and first.threshold != second.threshold)

    # The population.

    @cached_property
    def drifts(self) -> list[Drift]:
        """For each input that both describe, the largest shift first."""
        if not (self.old.profile and self.new.profile):
            return []
        before, after = self.old.profile.inputs, self.new.profile.inputs
        sizes = self.old.subject.data_rows, self.new.subject.data_rows
        found = [
            measure_drift(name, before[name], after[name], sizes)
            for name in before
            if name in after
        ]
        psi = np.array([drift.psi for drift, _ in found])
        readings = read_chances([chance for _, chance in found], psi >= SMALLEST["psi"])
        drifts = [replace(own, reading=r) for (own, _), r in zip(found, readings, strict=True)]
        return sorted(drifts, key=lambda drift: (drift.reading != "changed", -drift.psi))

    @property
    def hidden_inputs(self) -> list[str]:
        known = {drift.name for drift in self.drifts}.union(self.added)
        return [name for name in inputs_of(self.new) if name not in known] if self.profiles else []

    # The outputs.

    @cached_property
    def outputs(self) -> list[Shift]:
        """The mean and, where the whole data was scored, the PSI as a shift from 0."""
        first, second = self.old.profile, self.new.profile
        if not (first and second):
            values = [own.row_table.prediction[:, None] for own in self.sides]
            means, chance = self.pairs.compare_means(values, self._sampled)
            spread = max(float(np.median(own.row_table.output_spread)) for own in self.sides)
            return read_shifts(["mean"], means, chance, SMALLEST["output"] * spread)
        drift, by_shape = measure_drift(
            "", first.output, second.output, (first.scored, second.scored)
        )
        noise = Noise.of(*((p.spread**2 / p.scored, max(1, p.scored - 1)) for p in (first, second)))
        chances = np.array([noise.chance_of(np.array(second.mean - first.mean)), by_shape])
        figures = np.array([[first.mean, 0], [second.mean, drift.psi]])
        smallest = [SMALLEST["output"] * max(first.spread, second.spread), SMALLEST["psi"]]
        return read_shifts(
            ["mean", "psi"], figures, self._unless_exact(chances), np.array(smallest)
        )

    @cached_property
    def output_percentiles(self) -> list[Shift]:
        values = [
            own.profile.output.percentiles
            if self.profiles and own.profile
            else own.row_table.prediction[sampled]
            for own, sampled in zip(self.sides, self._sampled, strict=True)
        ]
        old, new = (np.percentile(own, _PERCENTILES, method="hazen") for own in values)
        return [Shift(str(at), old[i], new[i], "untested") for i, at in enumerate(_PERCENTILES)]

    @cached_property
    def moved_rows(self) -> int:
        return int((self.pairs.move >= SMALLEST["output"]).sum())

    @property
    def described_rows(self) -> list[int]:
        """How many rows give each side's outputs and decisions."""
        scored = [own.scored for own in self.profiles or () if own]
        return scored or [int(sampled.sum()) for sampled in self._sampled]

    # The decisions.

    @cached_property
    def cutoff(self) -> Decision | None:
        """Where decisions are sides. One that only one analysis was given is applied to both."""
        known = [own.decision for own in (self.new, self.old) if own.decision]
        if {own.adverse for own in known} == {"above", "below"}:
            # Neither side can be called the adverse one of both.
            return known[0].model_copy(update={"adverse": None})
        if len(known) == 2:
            return next((own for own in known if own.adverse), known[0])
        by_class = self.new.row_table.predicted is not None
        return next((own for own in known if own.source == "given" or not by_class), None)

    @cached_property
    def _decided(self) -> list[Texts] | None:
        tables = [own.row_table for own in self.sides]
        if cutoff := self.cutoff:
            return [
                first_true([table.prediction >= cutoff.threshold], ["above"], "below")
                if table.side is None
                else table.side
                for table in tables
            ]
        return [table.predicted for table in tables if table.predicted is not None] or None

    @cached_property
    def decisions(self) -> list[Shift]:
        """The share of rows on the leading side of the cut-off, or in each class."""
        if self._decided is None:
            return []
        names = [self.cutoff.sides[0].side] if self.cutoff else sorted({*np.hstack(self._decided)})
        if (shares := self._whole_shares()) is None:
            values = [1.0 * (own[:, None] == np.array(names, object)) for own in self._decided]
            return read_shifts(names, *self.pairs.compare_means(values, self._sampled), 0)
        names = names if self.cutoff else list(shares[0] | shares[1])
        figures = np.array([[own.get(name, 0.0) for name in names] for own in shares])
        sizes = np.array(self.described_rows)
        counts = (figures.T * sizes).round().astype(int)
        chances = np.array([fisher_exact([own, sizes - own]).pvalue for own in counts])
        return read_shifts(names, figures, self._unless_exact(chances), 0)

    def _whole_shares(self) -> list[dict[str, float]] | None:
        profiles = [own for own in self.profiles or () if own]
        shares = [own.classes for own in profiles]
        if self.cutoff:
            above = [own.above for own in profiles if own.above is not None]
            shares = [{"above": own, "below": 1 - own} for own in above]
        return shares if len(shares) == 2 else None

    @cached_property
    def flipped(self) -> Bools:
        """(pairs,): where the decision differs."""
        if self._decided is None:
            return np.zeros(len(self.pairs), bool)
        return np.asarray(self._decided[0][self.pairs.old] != self._decided[1][self.pairs.new])

    # The reasons.

    @cached_property
    def against_reasons(self) -> list[Obstacle]:
        if not parts_match(*self.sides):
            return [Obstacle("regions" if self.new.subject.kind == "image" else "hidden_words")]
        if self.old.discredited or self.new.discredited:
            return [Obstacle("discredited")]
        if self.evidence == "weights" and self._other_explainer:
            return [Obstacle("explainer")]
        return self._differing(_DECIDE_REASONS[self.evidence])

    @cached_property
    def _explained(self) -> list[Account]:
        most = min(own.settings.reasons for own in self.sides)
        sides = () if self.against_reasons else self.sides
        return [Account.of(own, self.evidence, most) for own in sides]

    @cached_property
    def _features(self) -> "pd.Index[str]":
        """The most important first."""
        lines = pd.concat([own.lines for own in self._explained])
        total = lines["effect"].abs().groupby(lines["feature"]).sum()
        order = total[total > 0].sort_values(ascending=False, kind="stable").index
        return order[: None if self.new.subject.kind == "table" else _MOST_WORDS]

    def _by_row(self, own: Account, values: "pd.Series[Any]") -> Floats:
        """(rows, features), of values that are given for each of its lines."""
        table = np.zeros((len(own.ranked), len(self._features)))
        at = self._features.get_indexer(pd.Index(own.lines["feature"]))
        table[own.lines["line"][at >= 0], at[at >= 0]] = values[at >= 0]
        return table

    @cached_property
    def importance(self) -> list[Shift]:
        """Each feature's mean |effect|, as in the report. Those that changed come first."""
        if not self._explained:
            return []
        sizes = [self._by_row(own, own.lines["effect"].abs()) for own in self._explained]
        # Rows share their perturbations, so the errors of LIME's weights do not average away.
        errors = [
            (self._by_row(own, own.lines["error"])[sampled].mean(axis=0) ** 2, own.freedom)
            for own, sampled in zip(self._explained, self._sampled, strict=True)
            if self.evidence == "weights"
        ]
        means, chances = self.pairs.compare_means(sizes, self._sampled, errors)
        larger = means.max(axis=0)
        smallest = np.maximum(
            SMALLEST["importance"] * larger, SMALLEST["beside_largest"] * larger.max(initial=0)
        )
        # That an input came or went is a fact, however little it did.
        is_fact = self._features.isin([*self.removed, *self.added])
        is_fact &= self.new.subject.kind == "table"
        shifts = read_shifts(
            self._features, means, np.where(is_fact, 0, chances), np.where(is_fact, 0, smallest)
        )
        return _changed_first(shifts)

    @property
    def of_adverse_rows(self) -> bool:
        """Whether `main_reasons` describes the adverse rows, and not all rows."""
        return self.evidence == "tested" and self.new.row_table.adverse is not None

    @cached_property
    def main_reasons(self) -> list[Shift]:
        """For each feature, the share of rows in which it is the main reason."""
        if not self._explained or self.evidence == "weights":
            return []
        among = []
        for results, own, sampled in zip(self.sides, self._explained, self._sampled, strict=True):
            table, drawn = results.row_table, sampled & own.ranked
            if not own.ranked[sampled].all() and table.shap_sampled is not None:
                # Beyond SHAP's own sample, rows were tested for what LIME said of them.
                drawn &= table.shap_sampled
            if self.of_adverse_rows and table.adverse is not None:
                drawn |= ~sampled & ~np.isin(table.row, results.settings.row)
                drawn &= table.adverse
            among.append(drawn)
        if not all(own.any() for own in among):
            return []
        leads = [self._by_row(own, own.lines["rank"] == 1) for own in self._explained]
        shifts = read_shifts(
            self._features, *self.pairs.compare_means(leads, among), SMALLEST["share"]
        )
        shifts.sort(key=lambda own: -own.old - own.new)
        return _changed_first([own for own in shifts if own.old or own.new])

    @cached_property
    def _reason_changes(self) -> Texts:
        if not self._explained:
            return np.full(len(self.pairs), "", object)
        old, new = self._explained
        return compare_reasons(old, new, self.pairs, self.evidence)

    @cached_property
    def reason_counts(self) -> dict[str, int]:
        """Rows whose reasons were compared, and those in which the main one or another changed."""
        counts = {kind: int((self._reason_changes == kind).sum()) for kind in ("main", "other")}
        return counts | {"compared": int((self._reason_changes != "").sum())}

    @cached_property
    def served(self) -> list[tuple[Told, Told]]:
        """For each pair, where two logs are compared. A function's reasons vary from run to run."""
        logs = [own.served for own in self.sides if own.served and own.served.source == "log"]
        if len(logs) < 2 or not parts_match(*self.sides):
            return []
        most = min(own.settings.reasons for own in self.sides)
        directed = all(log.form != "ranks" for log in logs)
        old = served_reasons(self.old, self.pairs.old, most, directed)
        new = served_reasons(self.new, self.pairs.new, most, directed)
        return list(zip(old, new, strict=True))

    @cached_property
    def told_otherwise(self) -> Bools:
        """(pairs,): where other reasons were served, or another one first."""
        differ = [old[:1] != new[:1] or set(old) != set(new) for old, new in self.served]
        return np.array(differ or [False] * len(self.pairs), bool)

    @cached_property
    def changed_rows(self) -> list[ChangedRow]:
        """Changed decisions first, then main reasons, each by how far the output moved."""
        if self.obstacle:
            return []
        pairs, kinds = self.pairs, self._reason_changes
        order = np.lexsort((-pairs.move, kinds != "main", ~self.flipped))
        listed = self.flipped | self.told_otherwise | (kinds == "main") | (kinds == "other")
        order = order[listed[order]]
        lines, tables = (pairs.old[order], pairs.new[order]), [r.row_table for r in self.sides]

        def paired(columns: Sequence[Any]) -> Iterable[Any]:
            return zip(columns[0][lines[0]].tolist(), columns[1][lines[1]].tolist(), strict=True)

        ids = [t.id[at] for t, at in zip(tables, lines, strict=True) if t.id is not None]
        reasons = [own.reasons_of(at) for own, at in zip(self._explained, lines, strict=False)]
        fields: list[Iterable[Any]] = [
            paired([table.row for table in tables]),
            ids[-1] if ids else [None] * len(order),
            pairs.inputs[order],
            paired([table.prediction for table in tables]),
            paired(self._decided) if self._decided else [("", "")] * len(order),
            kinds[order],
            zip(*reasons, strict=True) if reasons else [([], [])] * len(order),
            [self.served[at] if self.served else ([], []) for at in order],
        ]
        return [ChangedRow(*line) for line in zip(*fields, strict=True)]

    # The checks on the explainer.

    @property
    def _other_explainer(self) -> bool:
        first, second = (own.served and (own.served.source, own.served.form) for own in self.sides)
        return first != second

    @cached_property
    def against_rates(self) -> list[Obstacle]:
        if self.old.provenance.first_format != self.new.provenance.first_format:
            return [Obstacle("format")]
        if self._other_explainer:
            return [Obstacle("explainer")]
        shap = ["shap_rows"] * (bool(self.old.rates.reasoned) != bool(self.new.rates.reasoned))
        return self._differing([*_DECIDE_RATES, *shap])

    @cached_property
    def rates(self) -> list[Shift]:
        names, figures, chances = [], [], []
        for (name, first), (_, second) in zip(self.old.rates, self.new.rates, strict=True):
            if first and second:
                names.append(name)
                figures.append((first.share, second.share))
                chances.append(self._chance_of_rate(name, rises=second.share > first.share))
        shifts = read_shifts(names, np.array(figures).T, np.array(chances), SMALLEST["share"])
        return sorted(shifts, key=lambda own: own.name != "upheld")

    def _chance_of_rate(self, name: str, rises: bool) -> float:
        if self.against_rates or (name == "reasoned" and self._differing(["adverse", "shap_rows"])):
            return np.nan
        outcomes = [_passes(own, name) for own in self.sides]
        among = [~np.isnan(own) & s for own, s in zip(outcomes, self._sampled, strict=True)]
        of_runs = []
        for side, results in enumerate(self.sides):
            stored = getattr(results.rates, name)
            rows_alone = rate(outcomes[side][among[side]]) or stored
            # The runs' part is what widened the stored interval, on the side that faces the other.
            upward = rises != bool(side)
            wide, narrow = ((r.high if upward else r.low) - r.share for r in (stored, rows_alone))
            # It came from a jackknife over groups of runs.
            runs = (results.served or results.settings).runs
            freedom = int(np.clip(runs - 1, 1, JACKKNIFE_GROUPS - 1))
            of_runs.append((max(0, wide**2 - narrow**2) / Z_95**2, freedom))
        return float(
            self.pairs.compare_means([own[:, None] for own in outcomes], among, of_runs)[1][0]
        )

    @property
    def findings(self) -> list[list[str]]:
        """The codes that only the old analysis raised, and only the new, of those both sought."""
        sought = set(self.old.findings_checked) & set(self.new.findings_checked)
        old, new = ({f.code for f in own.findings} & sought for own in self.sides)
        return [sorted(old - new), sorted(new - old)]

    # What the topics share.

    @cached_property
    def _sampled(self) -> list[Bools]:
        """The rows that describe each dataset."""
        old, new = (own.row_table.in_sample for own in self.sides)
        shared = old[self.pairs.old] & new[self.pairs.new]
        if (
            any(self.partial_logs)
            and shared.any()
            and (self.data == "same" or not all(self.partial_logs))
        ):
            # Otherwise a log's choice of rows would pass for a change.
            old = np.isin(np.arange(len(old)), self.pairs.old[shared])
            new = np.isin(np.arange(len(new)), self.pairs.new[shared])
        return [old, new]

    @property
    def partial_logs(self) -> list[bool]:
        """For each side, whether it audits a log that explains only some of the data's rows."""
        return [
            own.served is not None and own.served.available_rows < own.subject.data_rows
            for own in self.sides
        ]

    def _differing(self, names: Iterable[str]) -> list[Obstacle]:
        before, after = (own.settings.options() for own in self.sides)
        values = {name: (before.get(name), after.get(name)) for name in names}
        return [Obstacle(flag(name), *own) for name, own in values.items() if own[0] != own[1]]

    def _unless_exact(self, chances: Floats) -> Floats:
        """The same rows of one file leave nothing to chance."""
        return chances * (not same_file(*self.sides, "data"))


def _against_all(old: Results, new: Results) -> Obstacle | None:
    before, after = old.subject, new.subject
    if before.kind != after.kind:
        return Obstacle("kind", before.kind, after.kind)
    targets = old.settings.target, new.settings.target
    if before.task == after.task == "regression" and None not in targets and len({*targets}) > 1:
        return Obstacle("target", *targets)
    if (before.scale, before.explained) != (after.scale, after.explained):
        return Obstacle("output")
    return None if set(inputs_of(old)) & set(inputs_of(new)) else Obstacle("inputs")


def _hide_alike(old: Results, new: Results, redaction: Redaction) -> tuple[Results, Results]:
    """A column need be known to only one of them."""
    values = any(own.redact_values for own in (old.settings, new.settings, redaction))
    sides = [redact(own, values=values) for own in (old, new)]
    for name in dict.fromkeys([*old.settings.redact, *new.settings.redact, *redaction.redact]):
        refusals = []
        for at, own in enumerate(sides):
            try:
                sides[at] = redact(own, [name])
            except LimeReportError as error:
                refusals.append(error)
        if len(refusals) == len(sides):
            raise refusals[-1]
    return sides[0], sides[1]


def _passes(results: Results, name: str) -> Floats:
    """For each row, 1 if it passed, 0 if it failed and NaN if it was not checked."""
    table, weights = results.row_table, results.weight_table
    if name in CHECKS:
        return as_passes(getattr(table, name))
    passed = {
        "reliable": table.verdict == "reliable",
        "upheld": table.served == "holds",
        "reasoned": table.basis == "tested",
        "quotable": np.isin(table.row, weights.row[weights.status != "none"]),
        "sized": np.isin(table.row, weights.row[weights.status == "size"]),
    }
    return np.asarray(passed[name], np.float64)


def _changed_first(shifts: list[Shift]) -> list[Shift]:
    return sorted(shifts, key=lambda own: -abs(own.new - own.old) * (own.reading == "changed"))


def _any_changed(figures: Sequence[Shift | Drift]) -> bool:
    return any(own.reading == "changed" for own in figures)


def _answer(figures: Sequence[Shift | Drift], compared: bool, changed_rows: Any = 0) -> Answer:
    """`compared` says whether something other than the figures could have shown a change."""
    if changed_rows or _any_changed(figures):
        return "changed"
    return "same" if compared or any(own.reading != "untested" for own in figures) else "unknown"
