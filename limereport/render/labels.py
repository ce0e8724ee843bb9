"""Columns, values and rules under the names and units of the user's dictionary."""

import re
from functools import cache

from limereport.names import fold
from limereport.render.text import clip, with_unit
from limereport.results.results import Results
from limereport.results.rules import PHRASES, SIGNS, RuleIndex

_NUMBER = re.compile(r"(-?)(\d+)(\.\d+)?(e[-+]\d+)?")


class Labels:
    """Without a dictionary, or a line in it, a name stays as the data has it."""

    def __init__(self, results: Results) -> None:
        lines, subject = results.dictionary, results.subject
        self._target = results.settings.target or ""
        self._is_table = subject.kind == "table"
        self._numeric = {f.name for f in subject.features if f.kind in ("number", "whole")}
        self._columns = {line.column: line for line in lines if line.value is None}
        levels = [(line, line.value) for line in lines if line.value is not None and line.label]
        # A spreadsheet may have saved 1 as 1.0, or True as TRUE. An exact match comes first.
        self._levels = {(line.column, _loosely(value)): line.label for line, value in levels}
        self._levels |= {(line.column, value): line.label for line, value in levels}
        # rows.html asks for the same few thousands of times.
        self.feature = cache(self._feature)
        self.value = cache(self._value)
        self.condition = cache(self._condition)
        self.find_rule = cache(RuleIndex(results.rules).find)

    def column(self, name: str) -> str:
        line = self._columns.get(name)
        return clip(line.label if line and line.label else name, 60)

    def unit(self, column: str) -> str:
        return clip(self._columns[column].unit, 20) if column in self._columns else ""

    def reason_code(self, feature: str) -> str:
        return self._columns[feature].reason if self._is_table and feature in self._columns else ""

    @property
    def output(self) -> str:
        """The name of what a regression predicts, if the dictionary gives one."""
        return clip(self._columns[self._target].label) if self._target in self._columns else ""

    @property
    def output_unit(self) -> str:
        return self.unit(self._target)

    def class_name(self, name: str) -> str:
        return clip(self._level(self._target, name) or name)

    def quoted_value(self, column: str, value: str) -> str:
        """For a sentence, where only a number can stand without quotes."""
        is_number = column in self._numeric and _NUMBER.fullmatch(value)
        text = self.value(column, value)
        return text if is_number and not self._level(column, value) else f"“{clip(text, 32)}”"

    def rule(self, feature: str, rule: str) -> str:
        """A whole rule, such as `Term > 12, ≤ 24 months`."""
        return f"{self.feature(feature)} {self.condition(feature, rule)}".rstrip()

    def _feature(self, name: str) -> str:
        """A word is not a column, even where a column has its name."""
        return self.column(name) if self._is_table else clip(name, 36)

    def _level(self, column: str, value: str) -> str | None:
        if not self._levels:
            return None
        return self._levels.get((column, value)) or self._levels.get((column, _loosely(value)))

    def _value(self, column: str, value: str) -> str:
        return clip(self._level(column, value) or self._measure(column, value), 40)

    def _measure(self, column: str, value: str, unit: bool = True) -> str:
        number = _NUMBER.fullmatch(value) if column in self._numeric else None
        if not number:
            return value
        sign, whole, *rest = number.groups("")
        # Four digits with no unit may well be a year.
        if len(whole) > 4 or self.unit(column):
            whole = f"{int(whole):,}"
        digits = "".join([sign, whole, *rest]).replace("-", "−")
        return with_unit(digits, self.unit(column) if unit else "")

    def _condition(self, feature: str, text: str) -> str:
        """Return what a rule says after the feature's name."""
        rule = self.find_rule(feature, text)
        if not rule.conditions:
            return PHRASES.get(rule.kind, clip(text, 40))
        *lower, last = rule.conditions
        show = self.value if rule.kind == "value" else self._measure
        # A symbol such as $ is repeated at both ends of a range, and a word is not.
        is_symbol = len(self.unit(feature)) == 1
        ends = [(end, self._measure(feature, end.operand, is_symbol)) for end in lower]
        ends.append((last, show(feature, last.operand)))
        return ", ".join(f"{SIGNS[end.operator]}\xa0{shown}" for end, shown in ends)


def _loosely(value: str) -> str:
    try:
        return f"\0{float(value)}"
    except ValueError:
        return f"\0{fold(value)}"
