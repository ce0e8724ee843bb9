"""What a row's card says: the decision and its reasons, and then how LIME did.

Its sentences are in templates/words/card.html.j2.
"""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from limereport.common.arrays import Bools
from limereport.common.names import as_text
from limereport.render.environment import Words
from limereport.render.labels import Labels
from limereport.render.text import Amounts, clip, is_known
from limereport.results.pictures import Picture
from limereport.results.record import HIDDEN
from limereport.results.results import Results
from limereport.results.tables import FALSE_REASONS, STANDARD_ERRORS, Table

Values = dict[str, Any]
# With at most this many weights, and this many columns for each reason, a card fits on a page.
_MOST_WEIGHTS, _MOST_COLUMNS = 12, 8


@dataclass(slots=True)
class Change:
    """One column of a reason, with the row's value and the example's, as they are printed."""

    label: str
    value: str
    example: str  # "" if the reason has no example


@dataclass(slots=True)
class Reason:
    """A tested reason, with its example."""

    stored: Values  # its line of reasons.csv
    columns: list[str]  # the leading one first
    label: str  # of the leading column
    code: str  # "" where the label is all that the person is told
    changes: list[Change]
    is_against: bool  # whether it pushes away from the row's decision or class
    output: str  # the model's, for the example, as it is printed; "" if there is none
    side: str | None  # of the cut-off, for the example

    @property
    def name(self) -> str:
        """What a note calls it. A group goes by its code, since any of its columns may matter."""
        return (self.code if len(self.columns) > 1 else "") or self.label

    @property
    def is_opposed_by_shap(self) -> bool:
        effect, shap, error = (self.stored[name] for name in ("effect", "shap", "shap_error"))
        return is_known(shap) and bool(shap * math.copysign(1, effect) < -STANDARD_ERRORS * error)


@dataclass(slots=True)
class Weight:
    """One of LIME's weights, with its mean and its range over the runs."""

    feature: str
    label: str
    rule: str
    is_slope: bool
    mean: float
    low: float
    high: float
    test: str  # one of `tables.WEIGHT_TESTS`, or "" in results that tested no weights
    is_opposed_by_shap: bool


@dataclass(slots=True)
class Card:
    """One row's card."""

    row: int
    facts: Values  # its line of rows.csv
    output: str  # as it is printed
    reasons: list[Reason]  # those for the decision first
    joint: list[str]  # labels of what SHAP credits, where no single reason accounts for the output
    weights: list[Weight]
    served: list[Values]  # its lines of served_reasons.csv
    effect_amount: Amounts  # with the decimals that this row's weights need
    picture: Picture | None
    words: Words

    @property
    def has_codes(self) -> bool:
        return any(reason.code for reason in self.reasons)

    @property
    def has_groups(self) -> bool:
        return any(len(reason.columns) > 1 for reason in self.reasons)

    @property
    def has_examples_out_of_order(self) -> bool:
        """Whether a later reason's example moves the output further than an earlier one's."""
        shown = [reason for reason in self.reasons if reason.output and not reason.is_against]
        moves = [abs(r.stored["example_output"] - self.facts["prediction"]) for r in shown]
        return any(later > earlier for earlier, later in pairwise(moves))

    @property
    def has_uncounted_fault(self) -> bool:
        """Whether a faulty weight is in an adverse row's favour, and so none of LIME's reasons."""
        towards = {"above": 1, "below": -1}[self.facts["side"]] if self.facts["adverse"] else 0
        return any(w.mean * towards < 0 and w.test in FALSE_REASONS for w in self.weights)

    @property
    def is_wordless(self) -> bool:
        """Whether it is of a text that has only punctuation, or nothing."""
        picture = self.picture
        if picture is None or picture.thumbnails:
            return False
        return not any(letter.isalnum() for span in picture.passage for letter in span.text)

    @property
    def is_tested(self) -> bool:
        """Whether its weights were tested against the model."""
        return any(weight.test for weight in self.weights)

    @property
    def bars(self) -> list[list[int]]:
        """For each weight, the start and width of its bar and of its range, in % of a cell."""
        start = min(0, *(weight.low for weight in self.weights))
        span = max(0, *(weight.high for weight in self.weights)) - start or 1
        lengths = [
            (min(0, w.mean) - start, abs(w.mean), w.low - start, w.high - w.low)
            for w in self.weights
        ]
        return [[round(100 * length / span) for length in bar] for bar in lengths]

    @property
    def objections(self) -> dict[str, list[str]]:
        """The labels of the reasons or weights that each of the card's notes is about."""
        reasons, tests = self.reasons, {weight.feature: weight.test for weight in self.weights}

        def missed(reason: Reason) -> bool:
            return reason.stored["lime"] == "missed" and not tests.keys() & reason.columns

        found = {
            "missed": [r.name for r in reasons if missed(r) and self.weights],
            "shap_on_reason": [reason.name for reason in reasons if reason.is_opposed_by_shap],
            "shap_on_weight": [
                w.label for w in self.weights if w.is_opposed_by_shap and w.test != "opposite"
            ],
            "unexpected": [reason.label for reason in reasons if reason.stored["unexpected"]],
        }
        return {note: labels for note, labels in found.items() if labels}

    def number_of(self, feature: str) -> int | None:
        """Return the number that the card gives to the reason with this column, if any."""
        numbered = enumerate((reason for reason in self.reasons if not reason.is_against), 1)
        return next((number for number, reason in numbered if feature in reason.columns), None)

    @property
    def name(self) -> str:
        """The row's name and its decision."""
        return self.words.say("heading", self)

    @property
    def prediction(self) -> str:
        return self.words.say("prediction", self)

    @property
    def sentence(self) -> str:
        """The first reason and its example, or why there is none."""
        return self.words.say("sentence", self)


def records(table: Table, lines: Bools) -> list[Values]:
    """Return some lines of a stored table. A column that does not apply is None."""
    count = int(lines.sum())
    columns = {name: [None] * count if c is None else c[lines].tolist() for name, c in table}
    return [dict(zip(columns, line, strict=True)) for line in zip(*columns.values(), strict=True)]


def decision_direction(side: str | None, predicted: str | None, explained: str) -> int:
    """Return the way in which a reason for a row's decision or class pushes its output, or 0."""
    if side or predicted is None:
        return {"above": 1, "below": -1}.get(side or "", 0)
    return 1 if predicted == explained else -1


def build_cards(
    results: Results, numbers: Sequence[int], labels: Labels, words: Words
) -> dict[int, Card]:
    """Return the cards of these rows. They are built together, since rows.html has thousands."""

    def by_row(table: Table | None) -> dict[int, list[Values]]:
        lines = defaultdict(list)
        if table and not results.discredited:
            for line in records(table, np.isin(table.row, numbers)):
                lines[line["row"]].append(line)
        return lines

    reasons, served = by_row(results.reason_table), by_row(results.served_reason_table)
    return {
        row["row"]: _Builder(results, labels, row).card(
            reasons[row["row"]], served[row["row"]], words
        )
        for row in records(results.row_table, np.isin(results.row_table.row, numbers))
    }


class _Builder:
    """Gathers one row's card from the stored tables."""

    def __init__(self, results: Results, labels: Labels, row: Values) -> None:
        self._results, self._labels, self._row = results, labels, row
        self._table = table = results.weight_table
        start, end = table.row.searchsorted(np.array([0, 1], table.row.dtype) + row["row"])
        # The weights of a model that hides from LIME describe only its decoy.
        self._lines = lines = slice(start, start if results.discredited else end)
        self._line_of = dict(zip(table.feature[lines], range(start, end), strict=False))
        self._cut_off = [results.decision.threshold] if results.decision else []
        self._direction = decision_direction(row["side"], row["predicted"], row["explained"])

    def card(self, stored: list[Values], served: list[Values], words: Words) -> Card:
        """Build the row's card from its lines of tested reasons and of served reasons."""
        results, row = self._results, self._row
        reasons = sorted(map(self._reason, stored), key=lambda reason: reason.is_against)
        weights = [] if results.served else self._weights(reasons)
        sizes = [abs(w.mean) for w in weights] or [abs(line["effect"]) for line in served + stored]
        largest = max(filter(is_known, sizes), default=0)
        examples = [reason.stored["example_output"] for reason in reasons if reason.output]
        return Card(
            row=row["row"],
            facts=row,
            output=self._labels.amount.apart(row["prediction"], [*self._cut_off, *examples]),
            reasons=reasons,
            joint=self._joint_causes(reasons),
            weights=weights,
            served=served,
            effect_amount=self._labels.effect_amount.resolving(largest / 3, largest),
            picture=None if results.discredited else results.pictures.get(row["row"]),
            words=words,
        )

    def _reason(self, stored: Values) -> Reason:
        """Build a card's reason, with its columns' values beside those of its example."""
        labels, feature, output = self._labels, stored["feature"], stored["example_output"]
        columns, label = labels.reason_columns(feature), labels.feature(feature)
        changes = [Change(label, *self._shown(feature, stored["value"], stored["example_value"]))]
        for column in columns[1:_MOST_COLUMNS]:
            value = self._table.value[self._line_of[column]] if column in self._line_of else ""
            example = _example_value(stored["example"], column)
            changes.append(Change(labels.feature(column), *self._shown(column, value, example)))
        code, others = stored["code"] or feature, [self._row["prediction"], *self._cut_off]
        return Reason(
            stored=stored,
            columns=columns,
            label=label,
            code="" if code == feature or clip(code, 60) == label else clip(code, 120),
            changes=changes,
            is_against=stored["effect"] * self._direction < 0,
            output=labels.amount.apart(output, others) if is_known(output) else "",
            side=self._side_of(output),
        )

    def _shown(self, column: str, *values: str | None) -> list[str]:
        return [self._labels.value(column, value) if value else "" for value in values]

    def _side_of(self, output: float | None) -> str | None:
        """Return an output's side of the cut-off, where that can be told."""
        decision = self._results.decision
        if decision is None or output is None or math.isnan(output):
            return None
        if output == decision.threshold:
            return decision.tie_side
        return "above" if output > decision.threshold else "below"

    def _joint_causes(self, reasons: list[Reason]) -> list[str]:
        """Return the labels of what acts together for the decision, the largest SHAP value first.

        Where every tested reason is against the decision, SHAP says what is for it.
        """
        table, lines = self._table, self._lines
        shap = table.shap[lines]
        if table.joint is not None and table.joint[lines].any():
            chosen = table.joint[lines]
            if self._row["joint_effect"] * shap[chosen].sum() <= 0:
                return []  # Changing them together did not bear SHAP out.
        elif reasons and reasons[0].is_against:
            chosen = shap * self._direction > STANDARD_ERRORS * table.shap_error[lines]
        else:
            return []
        order = np.argsort(-np.abs(shap[chosen]), kind="stable")[: self._results.settings.reasons]
        return list(map(self._labels.feature, table.feature[lines][chosen][order]))

    def _weights(self, reasons: list[Reason]) -> list[Weight]:
        """Return LIME's main weights, and any other that counts for a reason or for the pick."""
        table, lines = self._table, self._lines
        cited = {self._line_of.get(column) for reason in reasons for column in reason.columns}
        settings = self._results.settings
        if is_known(self._row["pick_rank"]) and self._row["row"] not in settings.row:
            cited.update(range(lines.start, lines.start + settings.top))
        counting = (lines.start + np.flatnonzero(~table.negligible[lines])).tolist()
        shown = [line for line in counting if table.main[line] or line in cited]
        return list(map(self._weight, shown[:_MOST_WEIGHTS]))

    def _weight(self, line: int) -> Weight:
        """Build a card's line for one of LIME's weights."""
        table, labels = self._table, self._labels
        feature, test = table.feature[line], ""
        if table.test is not None:
            test = table.test[line]
        elif table.direct_test is not None:  # Format 2 tested only a weight's direction.
            test = table.direct_test[line].replace("agrees", "real")
        return Weight(
            feature=feature,
            label=labels.feature(feature),
            rule=labels.rule(feature, table.rule[line]),
            is_slope=table.slope[line],
            mean=float(table.mean[line]),
            low=float(table.low[line]),
            high=float(table.high[line]),
            test=test,
            is_opposed_by_shap=table.agreement[line] == "opposite",
        )


def _example_value(example: str | None, column: str) -> str:
    """Return a column's value in a stored example, spelt as the tables spell a row's value."""
    if not example or example == HIDDEN:
        return example or ""
    cells = json.loads(example)
    if column not in cells:  # It stands for one-hot columns, whose names end in their levels.
        chosen = (name for name, cell in cells.items() if cell and name.startswith(column))
        return next((name.removeprefix(column).lstrip("_=:. ") for name in chosen), "none of these")
    cell = cells[column]
    if isinstance(cell, float) and abs(cell) < 1e7:
        return f"{cell:.7g}"
    return "missing" if cell is None else as_text(cell).strip() or "blank"
