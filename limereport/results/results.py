"""Everything that an analysis found: enough to render any report, with no model at hand."""

from functools import cached_property
from typing import TYPE_CHECKING, Literal

from limereport.results.pictures import Picture
from limereport.results.subject import Provenance, Record, Subject
from limereport.results.summaries import Cohort, Comparison, Diagnosis, Finding, Pick, Rates
from limereport.results.tables import RowTable, WeightTable
from limereport.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1


class Results(Record):
    format_version: Literal[1] = 1
    findings: list[Finding]
    findings_checked: list[str]  # the codes that were looked for
    subject: Subject
    settings: Settings
    provenance: Provenance
    rates: Rates
    rule_share: float | None  # of the variation in weights, explained by the rule alone
    pick: Pick | None
    comparison: Comparison | None
    diagnosis: Diagnosis | None
    cohorts: list[Cohort]
    featured_rows: list[int]  # the picks, or a spread of rows where there is no pick
    least_reliable_rows: list[int]
    pictures: dict[int, Picture]
    row_table: RowTable
    weight_table: WeightTable

    @property
    def discredited(self) -> bool:
        """Whether a finding rules out quoting any weight, whatever its row's verdict."""
        return any(finding.severity == "error" for finding in self.findings)

    @cached_property
    def rows(self) -> "pd.DataFrame":
        """As `rows.csv`."""
        return self.row_table.frame()

    @cached_property
    def weights(self) -> "pd.DataFrame":
        """As `weights.csv`."""
        return self.weight_table.frame()
