"""All that is known of an analysis once LIME and SHAP have run."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from limereport.arrays import Floats, Ints
from limereport.checks.disagreement import Disagreement, compare_with_shap
from limereport.checks.verdicts import Judgement
from limereport.encoding.prepared import Prepared
from limereport.explain.runs import Runs
from limereport.explain.shapley import Shapley
from limereport.results.summaries import FINDING_CODES, Finding
from limereport.settings import Settings
from limereport.sources import Source
from limereport.spaces.base import Space

AnySpace = TypeVar("AnySpace", bound=Space, covariant=True)


@dataclass(frozen=True)
class Case(Generic[AnySpace]):
    prepared: Prepared
    sources: dict[str, Source]  # the files, by role
    space: AnySpace
    runs: Runs
    judgement: Judgement
    shapley: Shapley | None
    shap_sample: Ints  # the rows among its own that were drawn by chance, not for being shown

    @property
    def settings(self) -> Settings:
        return self.space.settings

    @cached_property
    def contribution(self) -> Floats:
        return self.judgement.stability.mean * self.space.components.leverage

    @cached_property
    def disagreement(self) -> Disagreement | None:
        if self.shapley is None:
            return None
        rows, components = self.shapley.rows, self.space.components
        return compare_with_shap(
            self.runs.weights[rows] * components.leverage[rows, None],
            self.judgement.stability.settled[rows],
            self.shapley.values,
            self.shapley.error,
            self.settings,
            present=(components.feature[rows] >= 0) & ~np.isnan(self.shapley.values),
        )

    def over_all_rows(self, values: Any, blank: Any, rows: Ints | None = None) -> Any:
        """Values of some rows, by default those with SHAP values, with `blank` for the others."""
        if rows is None:
            rows = self.shapley.rows if self.shapley else np.empty(0, int)
        spread = np.full((len(self.space.rows), *values.shape[1:]), blank, values.dtype)
        spread[rows] = values
        return spread


@dataclass(frozen=True)
class Evidence:
    """What a further check adds to the results. Columns are named as in the stored tables."""

    row_columns: dict[str, Any] = field(default_factory=dict)  # (rows,)
    weight_columns: dict[str, Any] = field(default_factory=dict)  # (rows, slots)
    diagnosis: dict[str, Any] = field(default_factory=dict)
    findings: dict[str, Finding | None] = field(default_factory=dict)  # None: looked for, not found

    @property
    def raised(self) -> list[Finding]:
        """The gravest first."""
        found = [finding for finding in self.findings.values() if finding]
        return sorted(found, key=lambda finding: list(FINDING_CODES).index(finding.code))

    @property
    def ruled_out(self) -> Any:
        """Weights that may not be quoted, however steady: all, or a (rows, slots) mask."""
        discredited = any(finding.severity == "error" for finding in self.raised)
        return discredited or self.weight_columns.get("refuted", False)

    @classmethod
    def of_finding(cls, code: str, message: str | None = None, **about: Any) -> "Evidence":
        """With no message, the code was looked for and not found."""
        if message is None:
            return cls(findings={code: None})
        finding = Finding(code=code, severity=FINDING_CODES[code], message=message, **about)
        return cls(findings={code: finding})

    def __or__(self, other: "Evidence") -> "Evidence":
        return Evidence(**{name: own | vars(other)[name] for name, own in vars(self).items()})
