"""What the text of a served reason cites: a column, a rule, a label or a reason code."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from limereport.arrays import Bools, Floats, Ints, Texts
from limereport.encoding.prepared import Feature, Prepared
from limereport.external.printed_rules import match_rule, satisfies
from limereport.names import NameIndex, find_name, fold, loose_id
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
    unit: Ints
    untrue: Bools
    leverage: Floats  # what turns its weight into a contribution
    is_slope: Bools
    rule: Rule | None = None  # for a range


@dataclass(frozen=True)
class _Meaning:
    """What a name, a label or a reason code stands for."""

    columns: tuple[str, ...]
    code: str = ""
    levels: tuple[str, ...] = ()  # of the one column: a row must have one of them
    is_flag: bool = False  # whether it is the one-hot column of that level, which may be 0 or 1


class WordVocabulary:
    """The reasons for a text are its words."""

    codes: tuple[str, ...] = ()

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
        self.members = np.zeros((0, space.slots), bool)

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
        return Cited(name, name, text, "name", np.where(found, slot, -1), ~found, ones, ones == 0)


class TableVocabulary:
    """A column's own name comes first, then the dictionary's reasons, and then its labels."""

    def __init__(self, space: TabularSpace, prepared: Prepared, labels: Sequence[Label]) -> None:
        self._space, self._prepared, self._labels = space, prepared, labels
        self._slots = {name: slot for slot, name in enumerate(space.components.feature_names)}
        self._inputs = {feature.name: at for at, feature in enumerate(prepared.features)}
        self._meanings = dict(reversed(self._names()))
        varying = {
            meaning.code: [self._slots[name] for name in meaning.columns if name in self._slots]
            for meaning in self._of_codes.values()
        }
        shared = {code: slots for code, slots in varying.items() if len(slots) > 1}
        self.codes = tuple(shared)
        self.code_of = {
            space.components.feature_names[slots[0]]: code
            for code, slots in varying.items()
            if len(slots) == 1 and not self._of_codes[code].levels
        }
        members = [np.isin(np.arange(space.slots), slots) for slots in shared.values()]
        self.members = np.array(members, bool).reshape(len(shared), space.slots)

    def cite(self, text: str, rows: Ints, mark: str | None) -> Cited | None:
        """Return what the text cites in these rows, or None if it matches nothing.

        `mark` is the decimal mark of the log's rules, if it is known.
        """
        meaning, conditions = self._look_up(text)
        if meaning is None:
            return None
        space, ones = self._space, np.ones(len(rows))
        column = min(meaning.columns, key=lambda name: name not in self._slots)
        slot, nowhere = self._slots.get(column, -1), ones == 0
        cited = Cited(
            column, column, text, "name", np.full(len(rows), slot), nowhere, ones, nowhere
        )
        if meaning.code in self.codes:
            unit = np.full(len(rows), space.slots + self.codes.index(meaning.code))
            return replace(cited, reason=meaning.code, feature="", kind="code", unit=unit)
        if meaning.code and not meaning.levels:
            feature = column if column in self._inputs else meaning.code
            return replace(cited, reason=meaning.code, feature=feature, kind="code")
        if column not in self._inputs:
            # No option can hide the cells of a column that the analysis does not use.
            return replace(cited, text=column)
        if conditions or (meaning.levels and not meaning.is_flag):
            return self._as_rule(cited, meaning, conditions, rows, mark)
        if meaning.is_flag:
            return replace(cited, kind="value")
        if slot < 0:
            return cited
        is_slope = space.is_slope[rows, slot]
        leverage = np.where(is_slope, space.leverage[rows, slot], 1)
        return replace(cited, is_slope=is_slope, leverage=leverage)

    def _as_rule(
        self,
        cited: Cited,
        meaning: _Meaning,
        conditions: Sequence[Condition],
        rows: Ints,
        mark: str | None,
    ) -> Cited:
        """Test a rule on each row, and scale its weight by the share of references outside it."""
        space, at, slot = self._space, self._inputs[str(cited.feature)], int(cited.unit[0])
        feature = self._prepared.features[at]
        level_of = {line.label: line.value for line in self._labels if line.column == feature.name}
        conditions = [
            replace(condition, operand=level_of.get(condition.operand) or condition.operand)
            for condition in conditions
        ]

        def met(values: Floats) -> Bools:
            if not meaning.levels:
                return satisfies(feature, values, conditions, mark)
            levels = [[Condition("=", level)] for level in meaning.levels]
            has = np.any([satisfies(feature, values, level, mark) for level in levels], axis=0)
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
            leverage=cited.leverage * (unmet or 1),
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
        codes = [code for code in self._of_codes if loose_id(code) == loose_id(text)]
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
            (fold(name), meaning.columns, meaning.levels, meaning.is_flag): (name, meaning)
            for name, meaning in self._meanings.items()
        }.values()
        return (
            [name for name, meaning in distinct if not meaning.is_flag],
            [name for name, meaning in distinct if not (meaning.code or meaning.levels)],
            [name for name, meaning in distinct if meaning.is_flag],
        )

    def _names(self) -> list[tuple[str, _Meaning]]:
        """Return every name with its meaning. Of two that are spelt alike, the earlier counts."""
        prepared, settings = self._prepared, self._space.settings
        unused = filter(None, [*prepared.ignored, settings.id, settings.target, *settings.group])
        names = [(name, _Meaning((name,))) for name in (*self._inputs, *unused)]
        names += self._of_codes.items()
        by_label = defaultdict(list)
        for line in self._labels:
            levels = () if line.value is None else (line.value,)
            by_label[line.label].append(_Meaning((line.column,), levels=levels))
        for label, meanings in by_label.items():
            # A column's label comes before a level's. One that is still ambiguous means nothing.
            meanings = [meaning for meaning in meanings if not meaning.levels] or meanings
            names += [(label, meanings[0])] if label and len(meanings) == 1 else []
        return names + [
            (f"{feature.name}_{level}", _Meaning((feature.name,), levels=(level,), is_flag=True))
            for feature in prepared.features
            for level in feature.levels
        ]

    @cached_property
    def _of_codes(self) -> dict[str, _Meaning]:
        """A code that stands only for some levels of one column says that the row has one."""
        lines = defaultdict(list)
        for line in self._labels:
            lines[line.reason].append(line)
        meanings = {}
        for code, sharing in lines.items():
            columns = tuple(dict.fromkeys(line.column for line in sharing))
            levels = tuple(line.value for line in sharing if line.value is not None)
            is_bound = len(columns) == 1 and len(levels) == len(sharing)
            meanings[code] = _Meaning(columns, code, levels if is_bound else ())
        meanings.pop("", None)
        return meanings
