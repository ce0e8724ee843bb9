"""The feature inside a printed rule, such as `0.00 < age <= 5.00` or `job=skilled`."""

import re
from collections.abc import Sequence

from limereport.names import find_name

_INTERVAL = re.compile(r"[-+−]?[\d.]\S* *(?:<=?|≤) *(.+?) *(?:<=?|≤) *[-+−]?[\d.]\S*")
_OPERATOR = re.compile(r"[<>=≤≥]| is (?:not )?missing$")


def possible_names(rule: str) -> list[str]:
    """The longest first. Names and levels may hold operators, as in `savings=100<=X<500`."""
    if interval := _INTERVAL.fullmatch(rule):
        return [rule, interval[1]]
    before = [rule[: operator.start()].strip() for operator in _OPERATOR.finditer(rule)]
    return [rule, *filter(None, reversed(before))]


def match_rule(rule: str, names: Sequence[str]) -> tuple[int | None, bool]:
    """The position of the longest whole name in a rule, and whether the rule is only that name."""
    for candidate in possible_names(rule):
        position = names.index(candidate) if candidate in names else find_name(candidate, names)
        if position is not None:
            return position, candidate == rule
    return None, False
