"""Reads a printed rule, such as `0.00 < age <= 5.00` or `job=skilled`, and tests it on values."""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from limereport.common.arrays import Bools, Floats
from limereport.common.names import NameIndex, find_name, fold
from limereport.encoding.prepared import Feature
from limereport.results.rules import Condition, Operator
from limereport.tables.literals import proven_marks, to_number

_INTERVAL = re.compile(r"([-+−]?[\d.]\S*) *(<=?|≤) *(.+?) *(<=?|≤) *([-+−]?[\d.]\S*)")
_OPERATOR = re.compile(r"[<>=!]=|[<>=≤≥≠]| is (?:not )?(?=missing$)")
_SPELLINGS: dict[str, Operator] = {
    **{"<": "<", "<=": "<=", "≤": "<=", ">": ">", ">=": ">=", "≥": ">="},
    **{"=": "=", "==": "=", " is ": "=", "!=": "!=", "≠": "!=", " is not ": "!="},
}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MISSING = ("missing", "nan", "none", "<na>", "")
_NUMBER_WORDS = {"true": "1", "false": "0", "∞": "inf", "-∞": "-inf"}


class UnreadableRuleError(ValueError):
    """The rule speaks of other values than the column holds, such as codes for its levels."""


@dataclass(frozen=True)
class ParsedRule:
    """A feature's name, and the conditions on its value. A bare name has none."""

    name: str
    conditions: tuple[Condition, ...] = ()


def parse_rule(text: str) -> list[ParsedRule]:
    """Return each way to read a printed rule, from the longest name to the shortest.

    There can be several, since names and levels may hold operators, as in `savings=100<=X<500`.
    """
    if interval := _INTERVAL.fullmatch(text):
        low, first, name, second, high = interval.groups()
        above = Condition(">" if first == "<" else ">=", low)
        return [ParsedRule(text), ParsedRule(name, (above, Condition(_SPELLINGS[second], high)))]
    rules = [
        ParsedRule(name, (Condition(_SPELLINGS[sign[0]], text[sign.end() :].strip()),))
        for sign in _OPERATOR.finditer(text)
        if (name := text[: sign.start()].strip())
    ]
    return [ParsedRule(text), *reversed(rules)]


def match_rule(text: str, names: Sequence[str]) -> ParsedRule | None:
    """Return the reading of a rule that is about the longest of these names, spelt as it is."""
    for rule in parse_rule(text):
        position = names.index(rule.name) if rule.name in names else find_name(rule.name, names)
        if position is not None:
            return ParsedRule(names[position], rule.conditions)
    return None


def decimal_mark(texts: Iterable[str]) -> str | None:
    """Return the decimal mark of some printed rules, if their numbers prove one."""
    conditions = (condition for text in texts for condition in parse_rule(text)[-1].conditions)
    marks = proven_marks(condition.operand for condition in conditions)
    return next(iter(marks)) if len(marks) == 1 else None


def satisfies(
    feature: Feature, values: Floats, conditions: Iterable[Condition], mark: str | None = None
) -> Bools:
    """Tell which coded values meet all the conditions, allowing for rounded digits.

    The decimal `mark` is needed only for a number that can be read in two ways, such as 1,500.
    """
    met = np.ones(len(values), bool)
    for condition in conditions:
        if feature.kind == "category":
            met &= _levels_meeting(feature, condition, mark)[values.astype(int)]
        else:
            met &= _numbers_meeting(feature, values, condition, mark)
    return met


def _levels_meeting(feature: Feature, condition: Condition, mark: str | None) -> Bools:
    named = NameIndex(feature.levels).positions(condition.operand)
    if not named and fold(condition.operand) in _MISSING and feature.missing_level is not None:
        named = [feature.missing_level]
    if not condition.is_bound and (named or _parse_number(condition.operand, mark) is None):
        is_named = np.isin(np.arange(len(feature.levels)), named)
        return np.asarray(is_named == (condition.operator == "="))
    numbers = [_parse_number(level, ".") for level in feature.levels]
    if all(number is None for number in numbers):
        raise UnreadableRuleError
    levels = np.array([np.nan if number is None else float(number) for number in numbers])
    return _numbers_meeting(Feature(feature.name, "whole"), levels, condition, mark)


def _numbers_meeting(
    feature: Feature, values: Floats, condition: Condition, mark: str | None
) -> Bools:
    is_equality = condition.operator == "="
    if not condition.is_bound and fold(condition.operand) in _MISSING:
        return np.asarray(np.isnan(values) == is_equality)
    number, rounding = _number_and_rounding(feature, condition.operand, mark)
    with np.errstate(invalid="ignore"):
        nearly = np.abs(values - number) <= rounding
    if condition.is_bound:
        compare = _ORDERS[condition.operator]
        return np.asarray(compare(values, number) | (nearly & (values != number)))
    return np.asarray((nearly | (values == number)) == is_equality)


def _number_and_rounding(feature: Feature, operand: str, mark: str | None) -> tuple[float, float]:
    """Return a printed number, and how far it may be from the one that it was rounded from."""
    number = _parse_number(operand, mark)
    if feature.kind == "date" and number is None:
        moment = pd.to_datetime(operand, format="ISO8601", errors="coerce", utc=True)
        if not pd.isna(moment):
            return moment.timestamp() / feature.seconds_per_unit, 0.0
    if number is None or feature.kind == "date":
        raise UnreadableRuleError
    digit = number.as_tuple().exponent
    is_rounded = feature.kind == "number" and isinstance(digit, int) and digit != 0
    return float(number), 0.5 * 10.0 ** min(int(digit), 300) if is_rounded else 0.0


def _parse_number(text: str, mark: str | None) -> Decimal | None:
    """Return the number that a text spells, with its printed digits, or None if it spells none."""
    spelt = fold(text).replace("−", "-")
    spelt = _NUMBER_WORDS.get(spelt, spelt)
    fitting = [option for option in ".," if to_number(spelt, option) is not None]
    if not fitting:
        return None
    if len(fitting) > 1 and "," in spelt and mark is None:
        raise UnreadableRuleError
    mark = mark if mark is not None and mark in fitting else fitting[0]
    return Decimal(re.sub(rf"[^\w{mark}+-]", "", spelt).replace(",", "."))
