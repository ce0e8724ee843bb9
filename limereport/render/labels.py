"""The reader's words: columns, values, rows, outputs and decisions, as the dictionary has them."""

import re
from functools import cache, cached_property

import numpy as np

from limereport.common.names import fold
from limereport.render.text import Amounts, capital, clip, with_unit
from limereport.results.results import Results
from limereport.results.rules import PHRASES, SIGNS, RuleIndex

_NUMBER = re.compile(r"(-?)(\d+)(\.\d+)?(e[-+]\d+)?")
# A label such as "Customer ID" names a customer.
_ID_ENDING = re.compile(
    r"(^|\s+)(id|identifier|number|no\.?|ref\.?|reference|code|key|name|#)$", re.I
)
# Two decimals of log-odds show a change of 1% in the odds.
_LOG_ODDS = Amounts(1, "log-odds")


class Labels:
    """Gives the words and units that documents print.

    Without a dictionary, or a line in it, a name stays as the data has it.
    """

    def __init__(self, results: Results) -> None:
        lines, subject = results.dictionary, results.subject
        self._results, self._target = results, results.settings.target or ""
        self._is_table = subject.kind == "table"
        self._numeric = {f.name for f in subject.features if f.kind in ("number", "whole")}
        self._columns = {line.column: line for line in lines if line.value is None}
        self._groups = {group.columns[0]: group.columns for group in results.reason_groups}
        levels = [(line, line.value) for line in lines if line.value is not None and line.label]
        # A spreadsheet may have saved 1 as 1.0, or True as TRUE. An exact match comes first.
        self._levels = {(line.column, _loosely(value)): line.label for line, value in levels}
        self._levels |= {(line.column, value): line.label for line, value in levels}
        # rows.html asks for the same few thousands of times.
        self.feature = cache(self._feature)
        self.value = cache(self._value)
        self.condition = cache(self._condition)
        self._rules = RuleIndex(results.rules)

    @cached_property
    def row(self) -> str:
        """What one row is, for the middle of a sentence: "applicant", or else "row"."""
        named = self._label("(row)") or _ID_ENDING.sub("", self._label(self._results.settings.id))
        return _uncapitalised(named) or "row"

    @cached_property
    def rows(self) -> str:
        """The plural of `row`."""
        return _uncapitalised(self._label("(rows)")) or _plural(self.row)

    def count(self, number: int, adjective: str = "") -> str:
        """Count rows, as in "272 declined applicants"."""
        words = f"{number:,}", adjective, self.row if number == 1 else self.rows
        return " ".join(filter(None, words))

    def row_name(self, row: int) -> str:
        """Name a row of the data as a heading would: "Applicant A-1279", or with no id "Row 12"."""
        if not (given := self._id_of(row)):
            return f"Row {row}"
        column = self._results.settings.id or ""
        return f"{capital(self._label('(row)') or self.column(column))} {clip(given, 40)}"

    def row_mention(self, row: int) -> str:
        """Return `row_name` for the middle of a sentence."""
        return _uncapitalised(self.row_name(row))

    @cached_property
    def adverse(self) -> str:
        """The word for a decision that goes against the person, such as "declined"."""
        return _uncapitalised(self._label("(adverse)")) or "adverse"

    @cached_property
    def favourable(self) -> str:
        """The word for the other decision, such as "approved"."""
        return _uncapitalised(self._label("(favourable)")) or "favourable"

    @property
    def output(self) -> str:
        """The dictionary's name for the model's output, such as "risk of default", or ""."""
        return _uncapitalised(self._label("(output)"))

    @property
    def target(self) -> str:
        """The label or name of the --target column, or "" if there is none."""
        return self.column(self._target)

    @cached_property
    def amount(self) -> Amounts:
        """Prints outputs, and the gap between two outputs."""
        subject = self._results.subject
        spread = float(np.median(self._results.row_table.output_spread))
        unit = self.unit("(output)") or self.unit(self._target) * (subject.task == "regression")
        return Amounts(spread, unit, is_probability=subject.scale == "probability")

    @property
    def effect_amount(self) -> Amounts:
        """Prints weights, effects and SHAP values, which are on the scale that --scale names."""
        return _LOG_ODDS if self._results.settings.scale == "log-odds" else self.amount

    def column(self, name: str) -> str:
        return self._label(name) or clip(name, 60)

    def unit(self, column: str) -> str:
        return clip(self._columns[column].unit, 20) if column in self._columns else ""

    def reason_columns(self, feature: str) -> list[str]:
        """Return the columns of the reason that a feature leads, with that feature first."""
        return self._groups.get(feature, [feature])

    def class_label(self, name: str) -> str:
        """Return the dictionary's label for one of the model's classes, or ""."""
        return clip(self._level(self._target, name) or "")

    def class_name(self, name: str) -> str:
        return self.class_label(name) or clip(name)

    def quoted_value(self, column: str, value: str) -> str:
        """Spell a value for a sentence, where only a number can stand without quotes."""
        is_number = column in self._numeric and _NUMBER.fullmatch(value)
        text = self.value(column, value)
        return text if is_number and not self._level(column, value) else f"“{clip(text, 32)}”"

    def rule(self, feature: str, rule: str) -> str:
        """Spell a whole rule, such as `Term > 12, ≤ 24 months`."""
        return f"{self.feature(feature)} {self.condition(feature, rule)}".rstrip()

    def _label(self, column: str | None) -> str:
        return clip(self._columns[column].label, 60) if column in self._columns else ""

    def _id_of(self, row: int) -> str:
        """Return a row's id, or "" if the results hold none."""
        results = self._results
        for table in (results.row_table, results.prediction_table, results.missing_notice_table):
            if table and table.id is not None:
                at = int(np.searchsorted(table.row, row))
                if at < len(table.row) and table.row[at] == row:
                    return str(table.id[at])
        return ""

    def _feature(self, name: str) -> str:
        """Label a feature. A word is not a column, even where a column has its name."""
        return self.column(name) if self._is_table else clip(name, 36)

    def _level(self, column: str, value: str) -> str | None:
        """Return the dictionary's label for one value of a column, if it has one."""
        if not self._levels:
            return None
        return self._levels.get((column, value)) or self._levels.get((column, _loosely(value)))

    def _value(self, column: str, value: str) -> str:
        return clip(self._level(column, value) or self._measure(column, value), 40)

    def _measure(self, column: str, value: str, unit: bool = True) -> str:
        """Give a number its separators and its unit. Any other value is returned as it is."""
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
        rule = self._rules.find(feature, text)
        if not rule.conditions:
            return PHRASES.get(rule.kind, clip(text, 40))
        *lower, last = rule.conditions
        show = self.value if rule.kind == "value" else self._measure
        # A symbol such as $ is repeated at both ends of a range, and a word is not.
        is_symbol = len(self.unit(feature)) == 1
        ends = [(end, self._measure(feature, end.operand, is_symbol)) for end in lower]
        ends.append((last, show(feature, last.operand)))
        return ", ".join(f"{SIGNS[end.operator]}\xa0{shown}" for end, shown in ends)


def _uncapitalised(label: str) -> str:
    """Put a label's first letter in lower case, unless its first word has other capitals."""
    rest = label.partition(" ")[0][1:]
    return label[0].lower() + label[1:] if rest.islower() else label


def _plural(noun: str) -> str:
    """Return the regular English plural. A dictionary's `(rows)` line gives any other."""
    if re.search("[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "x", "z", "ch", "sh")) else "s")


def _loosely(value: str) -> str:
    """Return a key that the spellings of one number, or of one word, share."""
    try:
        return f"\0{float(value)}"
    except ValueError:
        return f"\0{fold(value)}"
