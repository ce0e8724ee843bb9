"""Brings a `results.json` of a released format up to the present one, a format at a time.

A step edits the decoded JSON in place. A table is a mapping of columns that are still raw JSON,
since most steps need few of them. A field that has a default needs no step. `with_rules` needs
whole columns, which may be packed, so it runs once the results have been read.
"""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from limereport.results.results import FORMAT_VERSION, AnyResults
from limereport.results.rules import Condition, Rule

Stored = dict[str, Any]


def migrate(stored: Stored) -> None:
    """Edit decoded JSON of any released format into the present one."""
    for version in range(stored["format_version"], FORMAT_VERSION):
        _STEPS[version](stored)
        stored["format_version"] = version + 1


def with_rules(results: AnyResults) -> AnyResults:
    """Return migrated results with their rules as data. Formats 1 and 2 only printed them."""
    printed = zip(results.weight_table.feature, results.weight_table.rule, strict=True)
    rules = [_read_rule(name, text) for name, text in dict.fromkeys(printed) if text != name]
    return results.model_copy(update={"rules": rules})


def _read_rule(feature: str, text: str) -> Rule:
    """Read a rule as formats 1 and 2 printed it. A served one may be spelt in any other way."""
    for kind in ("missing", "present", "hidden"):
        if text == (rule := Rule.plain(feature, kind)).text:
            return rule
    if text.startswith(start := f"{feature} = "):
        return Rule.where(feature, Condition("=", text.removeprefix(start)))
    if bounds := re.fullmatch(rf"(?:(.+) < )?{re.escape(feature)} (<=?|≤|>=?) (.+)", text):
        ends = [(">", bounds[1]), (bounds[2].replace("≤", "<="), bounds[3])]
        conditions = [{"operator": sign, "operand": end} for sign, end in ends if end]
        fields = {"feature": feature, "text": text, "kind": "range", "conditions": conditions}
        return Rule.model_validate(fields)
    return Rule(feature=feature, text=text, kind="code")


def _from_format_1(stored: Stored) -> None:
    """Format 1 stored sentences, which the templates now make from the facts."""
    subject, settings = stored["subject"], stored["settings"]
    subject["kind"] = subject.pop("wording")["kind"]
    stored["provenance"]["first_format"] = 1
    group = settings["group"]
    settings["group"] = [] if group is None else [group]
    for cohort in stored["cohorts"]:
        cohort["column"] = group
    for finding in stored["findings"]:
        finding["discredits"] = finding["code"] == "off-manifold"
    if pick := stored["pick"]:
        weights = stored["weight_table"]
        rules, features = (msgspec.json.decode(weights[name]) for name in ("rule", "feature"))
        feature_of = dict(zip(rules, features, strict=True))
        for component in pick["covered"] + pick["uncovered"]:
            component["feature"] = feature_of[component["label"]]
    for picture in stored["pictures"].values():
        del picture["caption"]
        for thumbnail in picture["thumbnails"]:
            del thumbnail["title"]
    if diagnosis := stored["diagnosis"]:
        for remedy in filter(None, [*diagnosis["remedies"], diagnosis["recommended"]]):
            del remedy["name"]
    rows = stored["row_table"]
    limits = msgspec.json.decode(rows["gap_limit"])
    spreads = [limit and limit / settings["max_gap"] for limit in limits]
    rows["output_spread"] = msgspec.Raw(msgspec.json.encode(spreads))


def _from_format_2(stored: Stored) -> None:
    stored["provenance"].setdefault("first_format", 2)
    stored.pop("other_ids", None)
    if stored.get("decision") and stored["decision"]["source"] == "given":
        stored["decision"]["tie_side"] = "above"


_STEPS: dict[int, Callable[[Stored], None]] = {1: _from_format_1, 2: _from_format_2}
