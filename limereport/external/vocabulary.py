"""What the text of a served reason cites: a column, a rule, a label or a reason code."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from limereport.common.arrays import Bools, Floats, Ints, Texts
from limereport.common.names import NameIndex, find_name, fold, loose_id
from limereport.encoding.dictionary import TERMS
from limereport.encoding.prepared import Feature, Prepared
from limereport.explain.effects import effects_of_rows, row_blocks
from limereport.external.printed_rules import match_rule, satisfies
from limereport.reasons.finder import TableReasonFinder, sizes_towards
from limereport.results.rules import Condition, Rule
from limereport.results.subject import Label
from limereport.spaces.base import Space
from limereport.spaces.tabular import TabularSpace

# Enough to measure the share of the reference rows that a rule leaves out.
_REFERENCES = 5000
_FLAG = Feature("", "whole")


@dataclass(frozen=True)
class Cited:
    """One text, as it was served for some rows. Arrays have a cell for each of those rows."""

    reason: str | Texts
    feature: str | Texts
    text: str  # that may be stored
    kind: str
    slot: Ints
    whole_group: bool
    untrue: Bools
    contribution_per_weight: Floats  # what turns its weight into a contribution
    is_slope: Bools
    rule: Rule | None = None  # for a range


@dataclass(frozen=True)
class _Meaning:
    """What a name, a label or a reason code stands for."""

    column: str
    code: str = ""  # a reason code, which may stand for several columns
    level: str | None = None  # that a row must have
    is_flag: bool = False  # whether it is the one-hot column of that level, which may be 0 or 1


class WordVocabulary:
    """The reasons for a text are its words."""

    def __init__(self, space: Space) -> None:
        self._components = space.components
        words = space.components.feature_names
        self._words = NameIndex(words)
        # Stock lime splits "didn't" into "didn" and "t".
        self._words_with_piece = defaultdict(list)
        for position, word in enumerate(words):
            for piece in re.findall(r"\w+", word):
                self._words_with_piece[fold(piece)].append(position)
        self._is_cited = np.zeros(space.components.feature.shape, bool)
        self.code_of: dict[str, str] = {}
        self.covered = np.zeros(self._is_cited.shape, bool)

    def cite(self, text: str, rows: Ints, mark: str | None) -> Cited | None:
        """Match the text to a word of each row, or else to the word that it is a piece of.

        Several words may hold a piece such as "t". One that was cited already is preferred.
        """
        words = self._components.feature[rows]
        is_word = np.isin(words, self._words.positions(text))
        has_piece = np.isin(words, self._words_with_piece.get(fold(text), []))
        matches = np.where(is_word.any(axis=1, keepdims=True), is_word, has_piece)
        slot = (matches * (1 + self._is_cited[rows])).argmax(axis=1)
        found = np.asarray(matches.any(axis=1))
        self._is_cited[rows[found], slot[found]] = True
        names = np.array([*self._components.feature_names, text], object)
        name = names[np.where(found, words[np.arange(len(rows)), slot], -1)]
        ones = np.ones(len(rows))
        slot = np.where(found, slot, -1)
        return Cited(name, name, text, "name", slot, False, ~found, ones, ones == 0)


class TableVocabulary:
    """A column's own name comes first, then the dictionary's reasons, and then its labels."""

    def __init__(
        self,
        space: TabularSpace,
        prepared: Prepared,
        labels: Sequence[Label],
        finder: TableReasonFinder,
    ) -> None:
        self._space, self._prepared, self._labels, self._finder = space, prepared, labels, finder
        self._slots = {name: slot for slot, name in enumerate(space.components.feature_names)}
        self._inputs = {feature.name: at for at, feature in enumerate(prepared.features)}
        self._lines_of_code = defaultdict(list)
        for line in labels:
            if line.reason:
                self._lines_of_code[line.reason].append(line)
        self._meanings = dict(reversed(self._names()))
        self.code_of = {line.column: line.reason for line in labels if line.value is None}
        self.covered = np.zeros(space.values.shape, bool)  # filled in as codes are cited

    def cite(self, text: str, rows: Ints, mark: str | None) -> Cited | None:
        """Return what the text cites in these rows, or None if it matches nothing.

        `mark` is the decimal mark of the log's rules, if it is known.
        """
        meaning, conditions = self._look_up(text)
        if meaning is None:
            return None
        space, ones, column = self._space, np.ones(len(rows)), meaning.column
        slot, no = self._slots.get(column, -1), ones == 0
        cited = Cited(column, column, text, "name", np.full(len(rows), slot), False, no, ones, no)
        if meaning.code:
            return self._as_code(replace(cited, reason=meaning.code, kind="code"), rows)
        if column not in self._inputs:
            # No option can hide the cells of a column that the analysis does not use.
            return replace(cited, text=column)
        if conditions or (meaning.level is not None and not meaning.is_flag):
            return self._as_rule(cited, meaning, conditions, rows, mark)
        if meaning.is_flag:
            return replace(cited, kind="value")
        if slot < 0:
            return cited
        is_slope = space.is_slope[rows, slot]
        contribution_per_weight = np.where(is_slope, space.contribution_per_weight[rows, slot], 1)
        return replace(cited, is_slope=is_slope, contribution_per_weight=contribution_per_weight)

    def _as_code(self, cited: Cited, rows: Ints) -> Cited:
        """Cite, in each row, the column with the largest effect among those that the code fits."""
        lines = self._lines_of_code[str(cited.reason)]
        lines = [line for line in lines if line.column in self._slots]
        if not lines:
            is_input = cited.feature in self._inputs
            return replace(cited, feature=cited.feature if is_input else cited.reason)
        slots = np.array([self._slots[line.column] for line in lines])
        fits = np.column_stack([self._fits(line, rows) for line in lines])
        np.logical_or.at(self.covered, (rows[:, None], slots), fits)
        leaders = self._finder.baselines.leaders(self._space.slots)[slots]
        preference = fits * (1.0 + (slots == leaders))
        if len(set(leaders)) > 1:
            sizes = sizes_towards(self._effects[rows][:, leaders], self._space.rows.adverse[rows])
            preference = np.where(fits, sizes, -1)
        slot = slots[preference.argmax(axis=1)]
        feature = np.array(list(self._slots), object)[slot]
        # A code that stands only for some values of a column tells that the row has one.
        is_general = any(line.value is None for line in lines)
        return replace(
            cited,
            reason=cited.reason if is_general else feature,
            feature=feature,
            kind="code" if is_general else "value",
            slot=slot,
            whole_group=len(set(slots)) > 1,
            untrue=fits.sum(axis=1) == 0,
        )

    def _fits(self, line: Label, rows: Ints) -> Bools:
        """Tell which rows have the value that a line of the dictionary names, if it names one."""
        slot = self._slots[line.column]
        values = self._space.values[rows, slot]
        if line.value is None:
            return np.ones(len(rows), bool)
        return self._finder.codes.could_have(slot, values, line.value)

    @cached_property
    def _effects(self) -> Floats:
        """(rows, slots). They are measured only where a code stands for several reasons."""
        space, baselines = self._space, self._finder.baselines
        parts = [
            baselines.compare(effects_of_rows(space, rows), baselines.further_curves(space, rows))
            for rows in row_blocks(space)
        ]
        return np.vstack([part.effect for part in parts])

    def _as_rule(
        self,
        cited: Cited,
        meaning: _Meaning,
        conditions: Sequence[Condition],
        rows: Ints,
        mark: str | None,
    ) -> Cited:
        """Test a rule on each row, and scale its weight by the share of references outside it."""
        space, at, slot = self._space, self._inputs[str(cited.feature)], int(cited.slot[0])
        feature = self._prepared.features[at]
        level_of = {line.label: line.value for line in self._labels if line.column == feature.name}
        conditions = [
            replace(condition, operand=level_of.get(condition.operand) or condition.operand)
            for condition in conditions
        ]

        def met(values: Floats) -> Bools:
            if meaning.level is None:
                return satisfies(feature, values, conditions, mark)
            has = satisfies(feature, values, [Condition("=", meaning.level)], mark)
            return satisfies(_FLAG, has * 1.0, conditions, mark) if meaning.is_flag else has

        references = space.reference.values[:: -(-len(space.reference.values) // _REFERENCES), slot]
        unmet = 1 - met(references).mean() if slot >= 0 else 1
        is_range = feature.kind != "category" and any(part.is_bound for part in conditions)
        return replace(
            cited,
            kind="range" if is_range else "value",
            rule=Rule(
                feature=feature.name, text=cited.text, kind="range", conditions=tuple(conditions)
            )
            if is_range
            else None,
            untrue=~met(self._prepared.data[space.rows.numbers[rows], at]),
            # A rule that was rounded until every row meets it still has a weight and a sign.
            contribution_per_weight=cited.contribution_per_weight * (unmet or 1),
        )

    def _look_up(self, text: str) -> tuple[_Meaning | None, Sequence[Condition]]:
        """Return what a text is about, and any conditions that it puts on the value."""
        meanings, (names, columns, flags) = self._meanings, self._spellings
        if text in meanings:
            return meanings[text], ()
        # Loosely, `job=vet` is spelt like the one-hot column `job_vet`, so those come last.
        if (position := find_name(text, names)) is not None:
            return meanings[names[position]], ()
        # A spreadsheet may have saved the code 02 as 2.
        codes = [code for code in self._lines_of_code if loose_id(code) == loose_id(text)]
        if len(codes) == 1:
            return meanings[codes[0]], ()
        # A ColumnTransformer puts its step's name before each column's.
        for spelling, subjects in product((text, re.sub(r"\w+?__", "", text)), (columns, flags)):
            if rule := match_rule(spelling, subjects):
                return meanings[rule.name], rule.conditions
        return None, ()

    @cached_property
    def _spellings(self) -> tuple[list[str], list[str], list[str]]:
        """The names that may stand alone, those that a rule may be about, and one-hot columns."""
        # The column "age" and its label "Age" count once, so that "AGE" is not ambiguous.
        distinct = {
            (fold(name), meaning.column, meaning.level, meaning.is_flag): (name, meaning)
            for name, meaning in self._meanings.items()
        }.values()
        return (
            [name for name, meaning in distinct if not meaning.is_flag],
            [name for name, meaning in distinct if not (meaning.code or meaning.level)],
            [name for name, meaning in distinct if meaning.is_flag],
        )

    def _names(self) -> list[tuple[str, _Meaning]]:
        """Return every name with its meaning. Of two that are spelt alike, the earlier counts."""
        prepared, settings = self._prepared, self._space.settings
        unused = filter(None, [*prepared.ignored, settings.id, settings.target, *settings.group])
        names = [(name, _Meaning(name)) for name in (*self._inputs, *unused)]
        names += [
            (code, _Meaning(lines[0].column, code)) for code, lines in self._lines_of_code.items()
        ]
        by_label = defaultdict(list)
        for line in (line for line in self._labels if line.column not in TERMS):
            by_label[line.label].append(_Meaning(line.column, level=line.value))
        for label, meanings in by_label.items():
            # A column's label comes before a level's. One that is still ambiguous means nothing.
            meanings = [meaning for meaning in meanings if meaning.level is None] or meanings
            names += [(label, meanings[0])] if label and len(meanings) == 1 else []
        return names + [
            (f"{feature.name}_{level}", _Meaning(feature.name, level=level, is_flag=True))
            for feature in prepared.features
            for level in feature.levels
        ]
