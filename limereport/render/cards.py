"""The facts on a row's card. Its sentences are in templates/words/card.html.j2."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from limereport.arrays import Bools
from limereport.render.environment import Words
from limereport.render.labels import Labels
from limereport.render.text import Amounts, is_known, width_in_em
from limereport.results.pictures import Picture
from limereport.results.record import HIDDEN
from limereport.results.results import Results
from limereport.results.tables import KERNEL_CHANGE, STANDARD_ERRORS, Table

Values = dict[str, Any]
_MOST_LINES = 20
_WEIGHT_COLUMNS = [
    *("row", "feature", "rule", "value", "mean", "mean_abs", "status", "main", "borderline"),
    *("supported", "slope", "shap", "shap_error", "agreement", "effect", "direct_test", "joint"),
]


@dataclass(slots=True)
class Line:
    """A feature on a card. A number that was not measured is NaN."""

    feature: str
    label: str
    value: str
    raw_value: str  # without its label or unit
    condition: str | None  # of LIME's rule; None where the value says it all
    rank: int  # among the row's reasons, or 0
    effect: float
    shap: float
    shap_is_settled: bool
    lime: str  # for a tested reason: found, missed or opposite
    weight: float
    slope: bool
    joint: bool
    status: str  # as in weights.csv, or "disputed" where results of format 1 contradict it
    borderline: bool
    doubt: str  # unsupported, refuted or opposed, for a main weight
    bar: int = 0  # in hundredths of its cell's width, from −50 to 50

    @property
    def has_value(self) -> bool:
        return self.value not in ("", HIDDEN)

    @property
    def rule(self) -> str:
        """LIME's rule, in full."""
        condition = self.condition or (f"= {self.value}" if self.condition is None else "")
        return self.label if self.slope else f"{self.label} {condition}".rstrip()


@dataclass(slots=True)
class Card:
    row: int
    facts: Values  # its line of rows.csv
    lines: list[Line]  # the reasons first
    joint: list[Line]  # SHAP's, where no feature moves the output much alone
    served: list[Values]  # its lines of served_reasons.csv
    amount: Amounts  # with the decimals that this row's reasons need
    reason_codes: list[str]
    picture: Picture | None
    words: Words

    @property
    def verdict(self) -> str:
        return str(self.facts["verdict"])

    @property
    def grade(self) -> str:
        """What became of its served reasons or, where the runs are our own, LIME's verdict."""
        return str(self.facts["served"] or self.verdict)

    @property
    def quotable(self) -> list[Line]:
        lines = [line for line in self.lines if line.status in ("size", "direction")]
        return sorted(lines, key=lambda line: -abs(line.weight))

    @property
    def settled_shap(self) -> list[Line]:
        lines = [line for line in self.lines if line.shap_is_settled and abs(line.shap) > 0]
        return sorted(lines, key=lambda line: -abs(line.shap))

    @property
    def figures(self) -> list[tuple[Line, str, str, str]]:
        """Each line, with its effect, its SHAP value and its weight as they are printed."""
        signed = self.amount.signed
        return [(o, signed(o.effect), signed(o.shap), signed(o.weight)) for o in self.lines]

    @property
    def number_width(self) -> float:
        """The width, in em, of a column of this card's changes."""
        return 1.1 + 0.62 * max(5.5, *(len(own) for _, *texts in self.figures for own in texts))

    @property
    def rule_width(self) -> float:
        """The width, in em, of its rules. A long rule wraps before a name does."""
        rules = max(width_in_em(line.condition or "") for line in self.lines)
        names = max(width_in_em(f"{line.label}: {line.value}") for line in self.lines)
        return max(5.8, min(1.2 + 0.9 * rules, max(9.6, 26 - 0.9 * names), 14))

    @property
    def has_effects(self) -> bool:
        return any(is_known(line.effect) for line in self.lines)

    @property
    def has_shap(self) -> bool:
        return any(is_known(line.shap) for line in self.lines)

    @property
    def marks(self) -> set[str]:
        """Those that its passage or its thumbnails use."""
        picture = self.picture or Picture()
        pins = {pin.mark for thumbnail in picture.thumbnails for pin in thumbnail.pins}
        return {*pins, *(span.mark for span in picture.passage)}

    @property
    def is_wordless(self) -> bool:
        """Whether it is of a text that has only punctuation, or nothing."""
        if not self.picture or self.picture.thumbnails:
            return False
        return not any(re.search(r"\w", span.text) for span in self.picture.passage)

    @property
    def depends_on_kernel(self) -> bool:
        return bool((self.facts["kernel_change"] or 0) >= KERNEL_CHANGE)

    @property
    def doubts(self) -> dict[str, list[str]]:
        """The labels of the lines with each doubt, so that one sentence can name them all."""
        labels = defaultdict(list)
        for line in self.lines:
            if line.doubt:
                labels[line.doubt].append(line.label)
        return dict(labels)

    @property
    def name(self) -> str:
        return self.words.say("name", self)

    @property
    def prediction(self) -> str:
        return self.words.say("prediction", self)

    @property
    def sentence(self) -> str:
        return self.words.say("sentence", self)

    @property
    def notes(self) -> list[str]:
        return self.words.say_each("notes", self)


def records(table: Table, lines: Bools, names: Sequence[str] | None = None) -> list[Values]:
    """Some lines of a stored table. A column that does not apply is None."""
    names, count = names or list(type(table).model_fields), int(lines.sum())
    columns = (getattr(table, name) for name in names)
    cells = [[None] * count if own is None else own[lines].tolist() for own in columns]
    return [dict(zip(names, line, strict=True)) for line in zip(*cells, strict=True)]


def build_cards(
    results: Results, numbers: Sequence[int], labels: Labels, amount: Amounts, words: Words
) -> dict[int, Card]:
    """They are built all at once, since rows.html has thousands."""
    rows = records(results.row_table, np.isin(results.row_table.row, numbers))
    reasons: defaultdict[int, dict[str, Values]] = defaultdict(dict)
    if table := results.reason_table:
        for reason in records(table, np.isin(table.row, numbers)):
            reasons[reason["row"]][reason["feature"]] = reason
    served = defaultdict(list)
    if (audited := results.served_reason_table) and not results.discredited:
        for reason in records(audited, np.isin(audited.row, numbers)):
            served[reason["row"]].append(reason)
    weights = defaultdict(list)
    listed = _listed(results, rows, reasons)
    for weight in records(results.weight_table, listed, _WEIGHT_COLUMNS):
        weights[weight["row"]].append(weight)

    cards = {}
    for row in rows:
        number = row["row"]
        lines = [_line(own, reasons[number].get(own["feature"]), labels) for own in weights[number]]
        joint = sorted((own for own in lines if own.joint), key=lambda own: -abs(own.shap))
        for rank, line in enumerate(joint if row["basis"] == "joint" else [], 1):
            line.rank = rank
        lines.sort(key=lambda line: line.rank or math.inf)
        sizes = _bar_sizes(row, lines)
        reach = max(map(abs, sizes), default=0)
        for line, size in zip(lines, sizes, strict=True):
            line.bar = round(50 * size / (reach or 1))
        ranked = [abs(size) for line, size in zip(lines, sizes, strict=True) if line.rank]
        if joint:
            ranked = [abs(line.shap) for line in joint]
        # A code says why a row was refused, so it is false of a reason that counts in its favour.
        against = [own for own in lines if own.lime and row["adverse"]]
        codes = [labels.reason_code(own.feature) or own.label for own in against]
        has_codes = any(labels.reason_code(own.feature) for own in against)
        cards[number] = Card(
            row=number,
            facts=row,
            lines=lines,
            joint=joint,
            served=served[number],
            amount=amount.resolving(min(ranked, default=reach / 3), reach),
            reason_codes=list(dict.fromkeys(codes)) if has_codes else [],
            picture=None if results.discredited else results.pictures.get(number),
            words=words,
        )
    return cards


def _listed(results: Results, rows: list[Values], reasons: dict[int, dict[str, Values]]) -> Bools:
    """The lines of the weight table that these rows' cards may show."""
    table = results.weight_table
    listed = np.zeros(len(table.row), bool)
    if results.discredited:
        # They describe what the model shows to LIME, which may be a decoy.
        return listed
    numbers = [row["row"] for row in rows]
    starts, ends = (
        np.searchsorted(table.row, numbers, side).tolist() for side in ("left", "right")
    )
    for row, start, end in zip(rows, starts, ends, strict=True):
        own = slice(start, end)
        listed[own] = table.main[own] | (table.joint is not None and table.joint[own])
        if named := reasons[row["row"]]:
            listed[own] |= [feature in named for feature in table.feature[own]]
        elif row["basis"] in (None, "untested"):
            listed[own] |= table.agreement[own] != ""
        # A pick is read for its weights, so its card has all that may be quoted.
        if is_known(row["pick_rank"]):
            kept = slice(start, min(end, start + min(results.settings.top, _MOST_LINES)))
            listed[kept] |= table.status[kept] != "none"
    return listed


def _line(weight: Values, reason: Values | None, labels: Labels) -> Line:
    feature, status, doubt = weight["feature"], weight["status"], ""
    opposed = "opposite" in (weight["agreement"], weight["direct_test"])
    if weight["main"] and not weight["supported"]:
        doubt = "unsupported"
    elif weight["main"] and opposed:
        doubt = "refuted" if weight["direct_test"] == "opposite" else "opposed"
    effect = (reason or weight)["effect"]
    stated = labels.find_rule(feature, weight["rule"]).states(weight["value"])
    return Line(
        feature=feature,
        label=labels.feature(feature),
        value=labels.value(feature, weight["value"]),
        raw_value=weight["value"],
        condition=None if stated else labels.condition(feature, weight["rule"]),
        rank=reason["rank"] if reason else 0,
        effect=math.nan if effect is None else effect,
        shap=weight["shap"],
        shap_is_settled=not abs(weight["shap"]) <= STANDARD_ERRORS * weight["shap_error"],
        lime=reason["lime"] if reason else "",
        weight=weight["mean"] if weight["mean_abs"] else math.nan,
        slope=weight["slope"],
        joint=bool(weight["joint"]),
        status="disputed" if opposed and status != "none" else status,
        borderline=weight["borderline"] and status != "none",
        doubt=doubt,
    )


def _bar_sizes(row: Values, lines: list[Line]) -> list[float]:
    """The bars draw what the card's first sentence speaks of."""
    name = {"tested": "effect", "none": "effect", "joint": "shap"}.get(row["basis"], "weight")
    return [size if is_known(size := getattr(line, name)) else 0 for line in lines]
