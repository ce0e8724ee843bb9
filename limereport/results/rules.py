"""A weight's rule as data, so that nothing has to read its printed form."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

from limereport.results.record import HIDDEN, Record

Operator = Literal["<", "<=", ">", ">=", "=", "!="]
SIGNS: dict[Operator, str] = {"<": "<", "<=": "≤", ">": ">", ">=": "≥", "=": "=", "!=": "≠"}
# What follows the feature's name in the kinds of rule that have no conditions.
PHRASES = {"name": "", "missing": "is missing", "present": "is not missing", "hidden": HIDDEN}


@dataclass(frozen=True)
class Condition:
    """One thing that a rule says of a value, such as `<= 5.00`."""

    operator: Operator
    operand: str

    @property
    def is_bound(self) -> bool:
        """Whether it gives an end of a range, and not one value."""
        return self.operator not in ("=", "!=")


class Rule(Record):
    """What a weight is for.

    Its kind is `name` for a slope, a word or a region, and `code` for a served reason code. Only a
    `value` and a `range` have conditions. Redaction keeps a rule whole, or replaces it.
    """

    feature: str
    text: str  # as the `rule` column of weights.csv prints it
    kind: Literal["name", "value", "range", "missing", "present", "code", "hidden"]
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def plain(cls, feature: str, kind: Literal["name", "missing", "present", "hidden"]) -> Self:
        """Return a rule that has no conditions."""
        text = feature if kind == "name" else f"{feature} {PHRASES[kind]}"
        return cls(feature=feature, text=text, kind=kind)

    @classmethod
    def where(cls, feature: str, *conditions: Condition) -> Self:
        """Return the rule for one value, one bound, or a `>` bound followed by an upper one."""
        *lower, last = conditions
        start = "".join(f"{bound.operand} < " for bound in lower)
        text = f"{start}{feature} {SIGNS[last.operator]} {last.operand}"
        kind: Literal["range", "value"] = "range" if last.is_bound else "value"
        return cls(feature=feature, text=text, kind=kind, conditions=conditions)

    def states(self, value: str) -> bool:
        """Tell whether the rule says no more than that its row has this printed value."""
        return self.kind == "missing" or self.conditions == (Condition("=", value),)


class RuleIndex:
    """Finds the stored rule for a feature and a printed rule of a table's line."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = {(rule.feature, rule.text): rule for rule in rules}

    def find(self, feature: str, text: str) -> Rule:
        """Return the rule. Bare names are not stored, so one that is absent is a name."""
        return self._rules.get((feature, text)) or Rule.plain(feature, "name")
