"""Everything that an analysis found: enough to render any report, with no model at hand."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, Field

from limereport.results.groups import Group, GroupGapTable
from limereport.results.pictures import Picture
from limereport.results.profile import Profile
from limereport.results.reasons import NoticeTable, ReasonGroup, ReasonTable
from limereport.results.record import Record, Safe
from limereport.results.remedies import Diagnosis
from limereport.results.rules import Rule
from limereport.results.served import Served
from limereport.results.subject import Label, Provenance, StoredSettings, Subject
from limereport.results.summaries import (
    Band,
    Cohort,
    Comparison,
    Decision,
    Drivers,
    Finding,
    GroupEffect,
    MethodComparison,
    Mistake,
    Pick,
    Rate,
    Rates,
)
from limereport.results.tables import (
    CHECKS,
    QUESTIONS,
    GroupTable,
    MissingNoticeTable,
    PredictionTable,
    RowTable,
    ServedReasonTable,
    Table,
    WeightTable,
)

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 3
TABLES: dict[str, type[Table]] = {
    "row_table": RowTable,
    "weight_table": WeightTable,
    "reason_table": ReasonTable,
    "notice_table": NoticeTable,
    "served_reason_table": ServedReasonTable,
    "missing_notice_table": MissingNoticeTable,
    "group_table": GroupTable,
    "prediction_table": PredictionTable,
}


class Results(Record):
    """All that an analysis found, from which every document and CSV file is written."""

    format_version: Safe[Literal[3]] = 3
    findings: list[Finding]
    findings_checked: Safe[list[str]]  # the codes that were looked for
    subject: Subject
    settings: StoredSettings
    provenance: Provenance
    dictionary: list[Label] = Field(default_factory=list)
    profile: Profile | None = None
    rates: Rates
    mistakes: list[Mistake] = Field(default_factory=list)  # the commonest first
    reason_groups: list[ReasonGroup] = Field(default_factory=list)
    rule_share: Safe[float | None] = None  # only in formats 1 and 2
    served: Served | None = None  # None where the explanations are our own LIME's
    decision: Decision | None = None
    bands: list[Band] = Field(default_factory=list)
    drivers: Drivers | None = None
    methods: MethodComparison | None = None
    pick: Pick | None
    comparison: Comparison | None
    diagnosis: Diagnosis | None
    cohorts: list[Cohort]
    groups: list[Group] = Field(default_factory=list)
    group_effects: list[GroupEffect] = Field(default_factory=list)
    featured_rows: Safe[list[int]]  # the picks, or a spread of rows where there is no pick
    least_reliable_rows: Safe[list[int]]
    pictures: dict[int, Picture]
    rules: list[Rule] = Field(default_factory=list)  # of `weight_table`, but for bare names
    row_table: RowTable
    weight_table: WeightTable
    reason_table: ReasonTable | None = None  # None in results that tested no reasons
    notice_table: NoticeTable | None = None  # needs --adverse
    served_reason_table: ServedReasonTable | None = None
    missing_notice_table: MissingNoticeTable | None = None
    group_table: GroupTable | None = None
    prediction_table: PredictionTable | None = None  # None for texts, pictures and formats 1 and 2

    @property
    def discredited(self) -> bool:
        """Whether a finding rules out quoting any weight or reason, whatever its row's verdict."""
        return any(finding.discredits for finding in self.findings)

    @property
    def group_gap_table(self) -> GroupGapTable | None:
        """The lines of `group_gaps.csv`, or None if no group has any."""
        return GroupGapTable.of(self.groups)

    @cached_property
    def rows(self) -> "pd.DataFrame":
        """The lines of `rows.csv`."""
        return self.row_table.frame()

    @cached_property
    def weights(self) -> "pd.DataFrame":
        """The lines of `weights.csv`."""
        return self.weight_table.frame()

    @cached_property
    def reasons(self) -> "pd.DataFrame":
        """The lines of `reasons.csv`. Results of format 1 have none."""
        return _frame(self.reason_table, ReasonTable)

    @cached_property
    def notices(self) -> "pd.DataFrame":
        """The lines of `notices.csv`. There are none without --adverse."""
        import pandas as pd

        return pd.DataFrame(self.notice_columns or {"row": []})

    @property
    def notice_columns(self) -> dict[str, Any] | None:
        table, settings = self.notice_table, self.settings
        return table.by_row(settings.id, settings.reasons) if table else None

    @cached_property
    def served_reasons(self) -> "pd.DataFrame":
        """The lines of `served_reasons.csv`. Only an audit of --explanations has any."""
        return _frame(self.served_reason_table, ServedReasonTable)

    @cached_property
    def predictions(self) -> "pd.DataFrame":
        """The lines of `predictions.csv`. Texts, pictures and formats 1 and 2 have none."""
        return _frame(self.prediction_table, PredictionTable)

    def contradictions(self) -> Iterator[str]:
        """Ways in which these results cannot be what any analysis wrote."""
        rows = self.row_table
        if not len(rows.row) or (np.diff(rows.row) <= 0).any():
            yield "row_table must list at least one row, each once and in order"
            return
        if rows.row[-1] >= self.subject.data_rows:
            yield f"row {rows.row[-1]:,} is analysed, of {self.subject.data_rows:,} in the data"
        scored = self.prediction_table
        if scored and not np.array_equal(scored.row, np.arange(len(scored.row))):
            yield "prediction_table must list the rows in order, from 0"
        if scored and len(scored.row) != self.subject.data_rows:
            yield f"{len(scored.row):,} rows are scored, of {self.subject.data_rows:,} in the data"
        for rate in _rates_within(self):
            is_share = 0 <= rate.passed <= rate.checked > 0
            if not (is_share and 0 <= rate.low <= rate.share <= rate.high <= 1):
                yield f"a rate has {rate.passed:,} rows passed of {rate.checked:,}"

        counted = rows.in_sample
        asked = [name for name in (*CHECKS, *QUESTIONS) if getattr(rows, name) is not None]
        outcomes = {name: getattr(rows, name)[counted] for name in asked}
        tallies = {k: (v == "passed", v != "not_checked") for k, v in outcomes.items()}
        verdicts = rows.verdict[counted]
        every = np.ones(len(verdicts), bool)
        if self.rates.reliable or not self.served:
            tallies["reliable"] = verdicts == "reliable", every
        if rows.served is not None and rows.upheld is None:
            tallies["upheld"] = rows.served[counted] == "holds", every
        parts = self.served, self.served_reason_table, rows.served
        if len({part is None for part in parts}) > 1:
            yield "part of the audit of served reasons is missing"
        for name, (passed, checked) in tallies.items():
            stored = getattr(self.rates, name)
            stated = (stored.passed, stored.checked) if stored else (0, 0)
            if stated != (passed.sum(), checked.sum()):
                yield (
                    f"rates.{name} has {stated[0]:,} rows passed of {stated[1]:,}, and row_table "
                    f"has {passed.sum():,} of {checked.sum():,}"
                )

        named = [*self.featured_rows, *self.least_reliable_rows, *self.settings.row, *self.pictures]
        named += [pick.row for pick in self.pick.rows] if self.pick else []
        named += self.comparison.worst_rows if self.comparison else []
        named += self.decision.example_rows if self.decision else []
        named += self.served.example_rows if self.served else []
        of_any_rows = ("prediction_table", "notice_table", "missing_notice_table")
        tables = (getattr(self, name) for name in TABLES if name not in of_any_rows)
        for listed in (named, *(table.row for table in tables if table)):
            if not np.isin(listed, rows.row).all():
                yield "a row is described that row_table does not list"
        if self.rates.quotable.passed and not (self.weight_table.status != "none").any():
            yield "rows are counted as quotable, and weight_table has no weight to quote"
        if self.pick and not self.pick.rows:
            yield "the pick has no rows"


AnyResults = TypeVar("AnyResults", bound=Results)


def _frame(table: Table | None, kind: type[Table]) -> "pd.DataFrame":
    import pandas as pd

    return table.frame() if table else pd.DataFrame(columns=list(kind.model_fields))


def _rates_within(value: object) -> Iterator[Rate]:
    if isinstance(value, Rate):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _rates_within(item)
    elif isinstance(value, BaseModel):
        for _, field in value:
            yield from _rates_within(field)
