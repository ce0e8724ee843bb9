"""Reads a printed rule, such as `0.00 < age <= 5.00` or `job=skilled`, and tests it on values."""

import operator
import re
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation

import numpy as np
import pandas as pd

from limereport.arrays import Bools, Floats
from limereport.encoding.prepared import Feature
from limereport.names import NameIndex, find_name, fold

# An operator, and what stands to its right.
Comparison = tuple[str, str]

_INTERVAL = re.compile(r"([-+−]?[\d.]\S*) *(<=?|≤) *(.+?) *(<=?|≤) *([-+−]?[\d.]\S*)")
_OPERATOR = re.compile(r"[<>=!]=|[<>=≤≥≠]| is (?:not )?(?=missing$)")
_SPELLINGS = {"≤": "<=", "≥": ">=", "≠": "!=", "==": "=", " is ": "=", " is not ": "!="}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_GAPS = ("missing", "nan", "none", "<na>", "")
_NUMBER_WORDS = {"true": "1", "false": "0", "∞": "inf", "-∞": "-inf"}


class UnreadableRuleError(ValueError):
    """The rule speaks of other values than the column holds, such as codes for its levels."""


def readings(rule: str) -> list[tuple[str, list[Comparison]]]:
    """Each name that a rule may be about, the longest first, with what it then says of it.

    Names and levels may hold operators, as in `savings=100<=X<500`.
    """
    if interval := _INTERVAL.fullmatch(rule):
        low, first, name, second, high = (_SPELLINGS.get(own, own) for own in interval.groups())
        return [(rule, []), (name, [(first.replace("<", ">"), low), (second, high)])]
    found = [
        (name, [(_SPELLINGS.get(sign[0], sign[0]), rule[sign.end() :].strip())])
        for sign in _OPERATOR.finditer(rule)
        if (name := rule[: sign.start()].strip())
    ]
    return [(rule, []), *reversed(found)]


def match_rule(rule: str, names: Sequence[str]) -> tuple[int | None, list[Comparison]]:
    """The position of the longest whole name in a rule, and what the rule says of it."""
    for name, comparisons in readings(rule):
        position = names.index(name) if name in names else find_name(name, names)
        if position is not None:
            return position, comparisons
    return None, []


def satisfies(feature: Feature, values: Floats, comparisons: Sequence[Comparison]) -> Bools:
    """Which coded values meet all the comparisons, allowing for the rounding of printed numbers."""
    met = np.ones(len(values), bool)
    for sign, operand in comparisons:
        if feature.kind == "category":
            met &= _of_levels(feature, sign, operand)[values.astype(int)]
        else:
            met &= _of_numbers(feature, values, sign, operand)
    return met


def _of_levels(feature: Feature, sign: str, operand: str) -> Bools:
    named = NameIndex(feature.levels).positions(operand)
    if not named and fold(operand) in _GAPS and feature.missing_level is not None:
        named = [feature.missing_level]
    if sign not in _ORDERS and (named or _number(operand) is None):
        return np.asarray(np.isin(np.arange(len(feature.levels)), named) == (sign == "="))
    numbers = [_number(level) for level in feature.levels]
    if all(number is None for number in numbers):
        raise UnreadableRuleError
    levels = np.array([np.nan if number is None else float(number) for number in numbers])
    return _of_numbers(Feature(feature.name, "whole"), levels, sign, operand)


def _of_numbers(feature: Feature, values: Floats, sign: str, operand: str) -> Bools:
    if sign not in _ORDERS and fold(operand) in _GAPS:
        return np.asarray(np.isnan(values) == (sign == "="))
    bound, rounding = _bound(feature, operand)
    with np.errstate(invalid="ignore"):
        nearly = np.abs(values - bound) <= rounding
    if sign in _ORDERS:
        return np.asarray(_ORDERS[sign](values, bound) | (nearly & (values != bound)))
    return np.asarray((nearly | (values == bound)) == (sign == "="))


def _bound(feature: Feature, operand: str) -> tuple[float, float]:
    """A printed number, and how far it may be from the one that it was rounded from."""
    number = _number(operand)
    if feature.kind == "date" and number is None:
        moment = pd.to_datetime(operand, format="ISO8601", errors="coerce", utc=True)
        if not pd.isna(moment):
            return moment.timestamp() / feature.seconds_per_unit, 0.0
    if number is None or feature.kind == "date":
        raise UnreadableRuleError
    digit = number.as_tuple().exponent
    is_rounded = feature.kind == "number" and isinstance(digit, int) and digit != 0
    return float(number), 0.5 * 10.0 ** min(int(digit), 300) if is_rounded else 0.0


def _number(text: str) -> Decimal | None:
    spelt = fold(text).replace("−", "-")
    try:
        number = Decimal(_NUMBER_WORDS.get(spelt, spelt))
    except InvalidOperation:
        return None
    return None if number.is_nan() else number
