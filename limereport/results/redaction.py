"""The one step that keeps a user's values out of results, and so out of every document.

It visits every record. A field survives if it is declared `Safe`, or as far as `_FILTERS`
allows. Any other is blanked, so a new field stays hidden until someone has thought about it.
"""

import re
import shlex
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from limereport.common.arrays import Texts
from limereport.common.names import find_name, listed
from limereport.errors import LimeReportError, LimeReportWarning
from limereport.results.groups import Group
from limereport.results.profile import Profile
from limereport.results.reasons import NoticeTable, ReasonRedaction, ReasonTable
from limereport.results.record import HIDDEN, SAFE, Record
from limereport.results.remedies import Diagnosis
from limereport.results.results import AnyResults, Results
from limereport.results.rules import Rule, RuleIndex
from limereport.results.served import Citation
from limereport.results.subject import Provenance, StoredSettings
from limereport.results.summaries import (
    Cohort,
    Component,
    Driver,
    Fact,
    Finding,
    Mistake,
)
from limereport.results.tables import (
    GroupTable,
    RowTable,
    ServedReasonTable,
    Table,
    WeightTable,
)

# With up to this many values, rows fall into visible clusters of effects, one for each value.
FEW_VALUES = 12


def redact(results: AnyResults, columns: Iterable[str] = (), values: bool = False) -> AnyResults:
    """Hide these columns, or all raw values, beside whatever the results hide already."""
    settings, subject = results.settings, results.subject
    roles = [settings.id, *settings.group, settings.target, settings.text, settings.image]
    features = [*(feature.name for feature in subject.features), *subject.constants]
    hidden = dict.fromkeys([*settings.redact, *spellings_in_use(columns, features, roles)])
    # A group such as race_black is one of a feature's one-hot columns, and tells its value.
    for name in filter(features.__contains__, list(hidden)):
        is_member = re.compile(rf"{re.escape(name)}[\W_]", re.IGNORECASE).match
        hidden |= dict.fromkeys(g for g in settings.group if is_member(g) and g not in features)
    policy = _Policy(results, tuple(hidden), values or settings.redact_values)
    if (policy.columns, policy.values) == (settings.redact, settings.redact_values):
        return results
    redacted: AnyResults = _filtered(results, policy)
    if redacted.row_table.id is not None:
        warn_of_few_values(_with_few_values(results, hidden), str(settings.id))
    return redacted


def warn_of_few_values(exposed: Sequence[str], id_column: str) -> None:
    """Say that these hidden columns can be worked out for each id, if there are any."""
    if exposed:
        warnings.warn(
            f"--redact cannot keep {listed(exposed)} secret. The effects and groups of a column "
            "with few values give those values away, beside each row's id. To hide the ids too, "
            f"add --redact {shlex.quote(id_column)}.",
            LimeReportWarning,
            stacklevel=3,
        )


def _with_few_values(results: Results, columns: Iterable[str]) -> list[str]:
    """Return those of the columns, not hidden yet, that are groups or features with few values."""
    table, settings = results.weight_table, results.settings
    kinds = {feature.name: feature.kind for feature in results.subject.features}

    def has_few(name: str) -> bool:
        values = table.value[table.feature == name]
        # A number's values must repeat, or every column of a small sample would count.
        most = len(values) if kinds.get(name) == "category" else len(values) // 2
        return 0 < len(set(values)) <= min(most, FEW_VALUES)

    new = [name for name in columns if name not in settings.redact]
    return [name for name in new if name in settings.group or has_few(name)]


def spellings_in_use(
    names: Iterable[str], features: Sequence[str], roles: Sequence[str | None]
) -> tuple[str, ...]:
    """Return each name in every spelling under which a feature or an option uses its column."""
    found: list[str] = []
    for name in names:
        spellings = [
            used
            for used in (*features, *filter(None, roles))
            if find_name(name, [used]) is not None or find_name(used, [name]) is not None
        ]
        if not spellings:
            raise LimeReportError(
                f"--redact {name!r} is not a feature, so nothing would be hidden. "
                f"Choose from: {listed(features, 12)}."
            )
        found += spellings
    return tuple(dict.fromkeys(found))


@dataclass(frozen=True)
class _Policy:
    """What is hidden. Each method returns what may be stored of one kind of field."""

    results: Results  # as they were before
    columns: tuple[str, ...]
    values: bool

    @cached_property
    def settings(self) -> StoredSettings:
        """The settings as they will be."""
        hidden = {"redact": self.columns, "redact_values": self.values}
        return self.results.settings.model_copy(update=hidden)

    def hides(self, column: str | None) -> bool:
        return self.values or column in self.columns

    @cached_property
    def _word_numbers(self) -> dict[str, str]:
        """Words are numbered as the results list them, which says nothing of their spelling."""
        settings = self.results.settings
        if settings.text not in self.columns or settings.text in settings.redact:
            return {}
        served = self.results.served_reason_table
        words = dict.fromkeys(
            [*self.results.weight_table.feature, *(served.reason if served else ())]
        )
        return {word: f"word {number}" for number, word in enumerate(words, 1)}

    @cached_property
    def reasons(self) -> ReasonRedaction:
        results = self.results
        rename = self.feature if self._word_numbers else str
        return ReasonRedaction(self.settings, results.reason_groups, results.dictionary, rename)

    def feature(self, name: str) -> str:
        return self._word_numbers.get(name, HIDDEN) if self._word_numbers else name

    @cached_property
    def _rules(self) -> RuleIndex:
        return RuleIndex(self.results.rules)

    def rule(self, rule: Rule) -> Rule:
        """Hide every rule of a hidden column. With values hidden, ranges stay."""
        if rule.kind == "name":
            return Rule.plain(self.feature(rule.feature), "name")
        is_a_value = rule.kind in ("value", "missing")
        hidden = rule.feature in self.columns or (self.values and is_a_value)
        return Rule.plain(rule.feature, "hidden") if hidden else rule

    def rule_text(self, feature: str, text: str) -> str:
        return self.rule(self._rules.find(feature, text)).text

    def served(self, feature: str, text: str, kind: str) -> str:
        """Redact a served reason. A reason code is kept, unless it stands for a hidden level."""
        if self.results.subject.kind != "table":
            return text and self.feature(text)
        hidden = {"range": feature in self.columns, "value": self.hides(feature)}.get(kind)
        return f"{feature} {HIDDEN}" if hidden else text

    def value(self, feature: str, value: str) -> str:
        if self.results.subject.kind == "table":
            return HIDDEN if value and self.hides(feature) else value
        return "" if self.hides_media else value

    @property
    def hides_media(self) -> bool:
        return self.hides(self.results.settings.text or self.results.settings.image)

    def cohort(self, column: str, name: str) -> str:
        if not self.hides(column):
            return name
        known: list[Cohort | Group] = [*self.results.cohorts, *self.results.groups]
        names = list(dict.fromkeys(group.name for group in known if group.column == column))
        return f"cohort {names.index(name) + 1}" if name in names else HIDDEN

    def command(self, command: str | None) -> str | None:
        """Add the redaction's flags to a command. They go first, so a cut-off copy has them."""
        if command is None:
            return None
        before, words = self.results.settings, shlex.split(command)
        added = [
            w for name in self.columns if name not in before.redact for w in ("--redact", name)
        ]
        added += ["--redact-values"] * (self.values and not before.redact_values)
        return shlex.join(words[:2] + added + words[2:])

    def message(self, finding: Finding) -> str:
        """Return a finding's message, or "" if it must be worded again from the redacted facts."""
        groups = self.results.settings.group
        if finding.code == "cohort-gap" and not finding.facts and self.hides(groups[0]):
            return f"Some values of {groups[0]} get worse explanations than the rest."
        return "" if any(fact.values for fact in finding.facts) else finding.message

    def cells(self, fact: Fact) -> list[str]:
        column = fact.columns[0] if fact.columns else None
        if column in self.results.settings.group:
            return [self.cohort(column, value) for value in fact.values]
        return [] if column is None or self.hides(column) else fact.values


def _each(keep: Callable[..., str], *columns: Texts) -> Texts:
    """Apply `keep` to each line of these columns, calling it once for each distinct line."""
    lines = list(zip(*columns, strict=True))
    answers = {line: keep(*line) for line in set(lines)}
    return np.array([answers[line] for line in lines], object)


# By a record's type and a field's name: what is kept, given the record and the policy.
_FILTERS: dict[tuple[type[Record], str], Callable[[Any, _Policy], Any]] = {
    (Results, "settings"): lambda r, p: p.settings,
    (Results, "dictionary"): lambda r, p: list(filter(p.settings.shows, r.dictionary)),
    (Results, "rules"): lambda r, p: list(dict.fromkeys(map(p.rule, r.rules))),
    (Results, "pictures"): lambda r, p: {} if p.hides_media else r.pictures,
    (Profile, "inputs"): lambda r, p: {k: v for k, v in r.inputs.items() if not p.hides(k)},
    (Provenance, "command"): lambda r, p: p.command(r.command),
    (Diagnosis, "recommended_command"): lambda r, p: p.command(r.recommended_command),
    (Finding, "message"): lambda r, p: p.message(r),
    (Fact, "values"): lambda r, p: p.cells(r),
    (Cohort, "name"): lambda r, p: p.cohort(r.column, r.name),
    (Group, "name"): lambda r, p: p.cohort(r.column, r.name),
    (Component, "feature"): lambda r, p: p.feature(r.feature),
    (Component, "label"): lambda r, p: p.rule_text(r.feature, r.label),
    (Driver, "feature"): lambda r, p: p.feature(r.feature),
    (Driver, "curve"): lambda r, p: [] if p.hides(r.feature) else r.curve,
    (Table, "id"): lambda r, p: None if p.hides(p.results.settings.id) else r.id,
    (Table, "actual"): lambda r, p: None if p.hides(p.results.settings.target) else r.actual,
    (RowTable, "group"): lambda r, p: (
        None if any(map(p.hides, p.results.settings.group[:1])) else r.group
    ),
    (WeightTable, "feature"): lambda r, p: _each(p.feature, r.feature),
    (WeightTable, "rule"): lambda r, p: _each(p.rule_text, r.feature, r.rule),
    (WeightTable, "value"): lambda r, p: _each(p.value, r.feature, r.value),
    **{
        (table, name): lambda r, p, name=name: p.reasons.columns(r)[name]
        for table in (ReasonTable, NoticeTable)
        for name in ("id", "feature", "value", "code", "example", "example_value")
    },
    (Mistake, "feature"): lambda r, p: p.feature(r.feature),
    (Citation, "reason"): lambda r, p: p.feature(r.reason),
    (ServedReasonTable, "reason"): lambda r, p: _each(p.feature, r.reason),
    (ServedReasonTable, "feature"): lambda r, p: _each(p.feature, r.feature),
    (ServedReasonTable, "served"): lambda r, p: _each(p.served, r.feature, r.served, r.kind),
    (ServedReasonTable, "value"): lambda r, p: _each(p.value, r.feature, r.value),
    (GroupTable, "cohort"): lambda r, p: _each(p.cohort, r.column, r.cohort),
}


def _filtered(value: Any, policy: _Policy) -> Any:
    """Return a copy of a record, or of a list of records. Blank anything else."""
    if isinstance(value, list) and all(isinstance(item, Record) for item in value):
        return [_filtered(item, policy) for item in value]
    if not isinstance(value, Record):
        return _blank(value)
    fields = {}
    for name, declared in type(value).model_fields.items():
        field, filters = (
            getattr(value, name),
            (_FILTERS.get((k, name)) for k in type(value).__mro__),
        )
        if keep := next(filter(None, filters), None):
            fields[name] = keep(value, policy)
        else:
            fields[name] = field if SAFE in declared.metadata else _filtered(field, policy)
    return type(value).model_construct(**fields)


def _blank(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.full_like(value, {"f": np.nan, "O": HIDDEN}.get(value.dtype.kind, 0))
    if isinstance(value, str):
        return HIDDEN
    return None if value is None else type(value)()
