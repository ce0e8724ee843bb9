"""What the text of a served reason cites: a column, a rule, a label or a reason code."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from limereport.arrays import Bools, Floats, Ints
from limereport.encoding.prepared import Feature, Prepared
from limereport.external.printed_rules import Comparison, match_rule, satisfies
from limereport.names import NameIndex, find_name
from limereport.results.subject import Label
from limereport.spaces.base import Space
from limereport.spaces.tabular import TabularSpace

# Enough to measure the share of the reference rows that a rule leaves out.
_REFERENCES = 5000
_FLAG = Feature("", "whole")


@dataclass(frozen=True)
class Cited:
    """One text, as it was served for some rows. Arrays have a cell for each of those rows."""

    reason: str
    feature: str
    text: str  # that may be stored
    kind: str
    unit: Ints
    untrue: Bools
    leverage: Floats  # what turns its weight into a contribution
    is_slope: Bools


@dataclass(frozen=True)
class _Meaning:
    columns: tuple[str, ...]
    code: str = ""
    levels: tuple[str, ...] = ()  # of the one column: a row must have one of them
    is_flag: bool = False  # whether it is the one-hot column of that level, which may be 0 or 1


class WordVocabulary:
    """The reasons for a text are its words."""

    codes: tuple[str, ...] = ()

    def __init__(self, space: Space) -> None:
        self._components = space.components
        self._words = NameIndex(space.components.feature_names)
        self.code_of: dict[str, str] = {}
        self.members = np.zeros((0, space.slots), bool)

    def cite(self, text: str, rows: Ints) -> Cited | None:
        held = np.isin(self._components.feature[rows], self._words.positions(text))
        unit, found = np.where(held.any(axis=1), held.argmax(axis=1), -1), held.sum(axis=1) > 0
        ones = np.ones(len(rows))
        return Cited(text, text, text, "name", unit, ~found, ones, ones == 0)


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

    def cite(self, text: str, rows: Ints) -> Cited | None:
        """What the text cites in these rows, or None if it matches nothing."""
        meaning, comparisons = self._look_up(text)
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
        if comparisons or (meaning.levels and not meaning.is_flag):
            return self._as_rule(cited, meaning, comparisons, rows)
        if meaning.is_flag:
            return replace(cited, kind="value")
        if slot < 0:
            return cited
        is_slope = space.is_slope[rows, slot]
        leverage = np.where(is_slope, space.leverage[rows, slot], 1)
        return replace(cited, is_slope=is_slope, leverage=leverage)

    def _as_rule(
        self, cited: Cited, meaning: _Meaning, comparisons: list[Comparison], rows: Ints
    ) -> Cited:
        space, at, slot = self._space, self._inputs[cited.feature], int(cited.unit[0])
        feature = self._prepared.features[at]
        of_label = {own.label: own.value for own in self._labels if own.column == feature.name}

        def met(values: Floats) -> Bools:
            if not meaning.levels:
                spelt = [(sign, of_label.get(own) or own) for sign, own in comparisons]
                return satisfies(feature, values, spelt)
            has = np.any([satisfies(feature, values, [("=", own)]) for own in meaning.levels], 0)
            return satisfies(_FLAG, has * 1.0, comparisons) if meaning.is_flag else np.asarray(has)

        references = space.reference.values[:: -(-len(space.reference.values) // _REFERENCES), slot]
        unmet = 1 - met(references).mean() if slot >= 0 else 1
        is_range = feature.kind != "category" and any(s[0] in "<>" for s, _ in comparisons)
        return replace(
            cited,
            kind="range" if is_range else "value",
            untrue=~met(self._prepared.data[space.rows.numbers[rows], at]),
            # A rule that was rounded until every row meets it still has a weight and a sign.
            leverage=cited.leverage * (unmet or 1),
        )

    def _look_up(self, text: str) -> tuple[_Meaning | None, list[Comparison]]:
        meanings, (names, columns, flags) = self._meanings, self._spellings
        if text in meanings:
            return meanings[text], []
        # Loosely, `job=vet` is spelt like the one-hot column `job_vet`, so those come last.
        if (position := find_name(text, names)) is not None:
            return meanings[names[position]], []
        # A ColumnTransformer puts its step's name before each column's.
        for spelling, subjects in product((text, re.sub(r"\w+?__", "", text)), (columns, flags)):
            position, comparisons = match_rule(spelling, subjects)
            if position is not None:
                return meanings[subjects[position]], comparisons
        return None, []

    @cached_property
    def _spellings(self) -> tuple[list[str], list[str], list[str]]:
        """What may stand alone, what a rule may be about, and the one-hot columns."""
        meanings = self._meanings.items()
        return (
            [name for name, own in meanings if not own.is_flag],
            [name for name, own in meanings if not (own.code or own.levels)],
            [name for name, own in meanings if own.is_flag],
        )

    def _names(self) -> list[tuple[str, _Meaning]]:
        """Of two that are spelt alike, the earlier counts."""
        prepared, settings = self._prepared, self._space.settings
        unused = filter(None, [*prepared.ignored, settings.id, settings.target, *settings.group])
        names = [(name, _Meaning((name,))) for name in (*self._inputs, *unused)]
        names += self._of_codes.items()
        by_label = defaultdict(list)
        for line in self._labels:
            levels = () if line.value is None else (line.value,)
            by_label[line.label].append(_Meaning((line.column,), levels=levels))
        names += [(label, own[0]) for label, own in by_label.items() if label and len(own) == 1]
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
        for code, own in lines.items():
            columns = tuple(dict.fromkeys(line.column for line in own))
            levels = tuple(line.value for line in own if line.value is not None)
            is_bound = len(columns) == 1 and len(levels) == len(own)
            meanings[code] = _Meaning(columns, code, levels if is_bound else ())
        meanings.pop("", None)
        return meanings
