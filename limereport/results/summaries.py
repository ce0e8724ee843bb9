"""Dataset-level results. A `row` is a position in the data."""

from typing import Literal

from pydantic import Field

from limereport.results.subject import Record
from limereport.results.tables import DISPUTED

# Stable codes and their severity, the gravest first. docs/findings.md explains each.
FINDING_CODES: dict[str, Literal["error", "warning", "note"]] = {
    "off-manifold": "error",
    "possible-leak": "warning",
    "data-shift": "warning",
    "narrow-kernel": "warning",
    "cohort-gap": "warning",
    "correlated-features": "note",
}


class Rate(Record):
    """A share of rows, with its 95% interval."""

    passed: int
    checked: int
    low: float
    high: float

    @property
    def share(self) -> float:
        return self.passed / self.checked


class Rates(Record):
    """A check is None when it could be made on no row."""

    stable: Rate | None
    close: Rate | None
    faithful: Rate | None
    reliable: Rate
    quotable: Rate  # rows in which the direction of some weight may be quoted


class Component(Record):
    label: str
    output: str | None  # the class, where rows explain different ones
    importance: float  # as a share of all


class PickedRow(Record):
    row: int
    coverage: float  # together with the earlier picks
    adds: list[int]  # positions in `Pick.covered`
    weights: dict[int, float]  # its mean weight on each that it has
    random_mean: float  # coverage of as many random rows
    random_low: float  # its 5th percentile
    random_high: float  # its 95th


class Pick(Record):
    rows: list[PickedRow]
    quotable_coverage: float  # of the picks whose weights may be quoted
    components: int
    covered: list[Component]  # the most important first
    uncovered: list[Component]  # the most important few

    @property
    def coverage(self) -> float:
        return self.rows[-1].coverage


class Comparison(Record):
    """LIME against SHAP."""

    method: Literal["sampled", "tree", "file"]
    rows: int  # in the seeded sample, which alone gives the figures below
    counts: dict[str, int]  # by agreement, of features in either method's top k
    agrees_low: float  # 95% interval of the share that agrees
    agrees_high: float
    versus_shap: dict[str, float | None]  # mean of each ranking measure
    between_runs: dict[str, float | None]
    worst_rows: list[int]

    def share(self, *kinds: str) -> float:
        return sum(self.counts[kind] for kind in kinds) / max(1, sum(self.counts.values()))

    @property
    def disagreement(self) -> float:
        return self.share(*DISPUTED)


class Finding(Record):
    code: str
    severity: Literal["error", "warning", "note"]
    message: str
    features: list[str] = Field(default_factory=list)
    rows: list[int] = Field(default_factory=list)  # a few that show it


class Remedy(Record):
    """Other settings, tried on a sample of rows with fresh seeds."""

    name: str
    changes: dict[str, bool | int | float]  # to the settings
    rates: Rates
    jaccard: float | None  # medians over the rows
    fidelity: float | None
    heldout_fidelity: float | None
    kernel_width: float | None  # set on the trials that differ in nothing else


class Cohort(Record):
    name: str
    rates: Rates


class SimilarPair(Record):
    row: int
    neighbour: int
    distance: float
    lime_change: float  # length of the difference in contributions, in the output's units
    shap_change: float | None
    jumpy: Literal["model", "explainer"] | None


class Diagnosis(Record):
    remedies: list[Remedy]  # on a small sample; the first is the user's own settings
    recommended: Remedy | None  # the best of them, tried again on a larger sample
    recommended_command: str | None
    similar_pairs: list[SimilarPair]
