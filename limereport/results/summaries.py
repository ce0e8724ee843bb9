"""Dataset-level results. A `row` is a position in the data.

Every share here is over the rows that were drawn by chance, and never over those that were added
for being named or for lying on the rarer side of the cut-off.
"""

from typing import Literal

from pydantic import Field

from limereport.results.record import FEWEST_ROWS_SHOWN, Record, Safe
from limereport.results.tables import DISPUTED

Severity = Literal["error", "warning", "note"]
Side = Literal["above", "below"]


class Rate(Record):
    """A share of rows, with its 95% interval."""

    passed: Safe[int]
    checked: Safe[int]
    low: Safe[float]
    high: Safe[float]

    @property
    def share(self) -> float:
        return self.passed / self.checked


class Rates(Record):
    """A rate is None when its check could be made on no row."""

    stable: Rate | None
    close: Rate | None
    faithful: Rate | None
    reliable: Rate | None  # None only for served explanations that cannot be given all three
    quotable: Rate  # rows in which the direction of some weight may be quoted
    sized: Rate | None = None  # rows in which the size of some weight may be quoted too
    reasoned: Rate | None = None  # rows that have a tested reason
    # Rows that pass each of `tables.QUESTIONS`. Formats 1 and 2 have only an audit's `upheld`.
    main_reason: Rate | None = None
    real_reasons: Rate | None = None
    upheld: Rate | None = None
    right_sizes: Rate | None = None


class Mistake(Record):
    """One kind of fault in the explanations: of the adverse rows if there are any, else of all."""

    kind: Safe[str]  # one of `tables.FAULTS`
    rows: Safe[int]
    feature: str  # or reason code: the one that has this fault in most rows
    feature_rows: Safe[int]


class Cohort(Record):
    """The rows that share a value of a --group column."""

    column: Safe[str]
    name: str
    rates: Rates


class Band(Record):
    """The rows whose outputs lie between two of their quantiles."""

    start: Safe[float]  # as a share of the rows: 0.9 begins the highest tenth
    end: Safe[float]
    low: Safe[float]  # the smallest and the largest output in it
    high: Safe[float]
    rates: Rates
    lagging: Safe[list[str]]  # the questions on which it is clearly below the other rows


class DecisionSide(Record):
    """The rows on one side of the cut-off. Those added for the rarer side count here."""

    side: Safe[Side]
    share: Rate  # of the data's rows; its interval has no width where all were scored
    rates: Rates | None  # None where no analysed row is on this side


class Decision(Record):
    """The cut-off, and the results on each side of it."""

    threshold: Safe[float]  # on the explained output
    source: Safe[Literal["given", "model", "default"]]
    adverse: Safe[Side | None]
    sides: list[DecisionSide]  # the adverse one first, or else the rarer one
    example_rows: Safe[list[int]]  # of the first side: its farthest, middle and nearest rows
    # The side of a row exactly at the threshold. None where the model decides, and no row is there.
    tie_side: Safe[Side | None] = None


class GroupEffect(Record):
    """What a --group column does to the output, where it is also a feature."""

    column: Safe[str]
    rows: Safe[int]
    reason_rows: Safe[int | None]  # in which it is a tested reason; None unless all were tested
    decisions_changed: Safe[int | None]  # by another of its values alone; None with no decision


class CurvePoint(Record):
    """The effect that a feature would have on the analysed rows, at one of its real values."""

    label: Safe[str]  # as `weights.csv` prints a value; redaction drops the whole curve
    value: Safe[float | None]  # None for a category or a gap
    share: Safe[float]  # of the reference rows that it stands for
    mean: Safe[float]
    low: Safe[float]  # the 10th percentile over the rows
    high: Safe[float]  # the 90th
    lime: Safe[float | None]  # LIME's mean contribution for this value; None if it has none
    # What it stands for: one value that many rows have, the values around its label, those below
    # or above its label, or the rare levels. A raw point must go through `curves.publishable`.
    kind: Safe[Literal["common", "rounded", "below", "above", "other", "raw"]] = "raw"


class Driver(Record):
    """A feature's place in the one ranking of features, which is by mean |effect|."""

    feature: str
    importance: Safe[float]
    reason_share: Safe[float | None]  # of the rows sampled for SHAP, where it is a tested reason
    curve: list[CurvePoint]  # only for a table's leading features
    output: Safe[str | None] = None  # the class that its curve is for; else `Drivers.output`
    texts: Safe[int | None] = None  # that have the word, over which its importance is the mean


class Drivers(Record):
    """The features that move the model's output most."""

    output: Safe[str]  # the class or output that most rows explain
    features: list[Driver]  # the most important first


class MethodTrial(Record):
    """One way of naming a row's top reasons, tried against the model. Only format 2 has these."""

    method: Safe[Literal["tested", "shap", "lime", "random"]]
    move: Safe[float]  # the output's mean move back when its reasons are replaced together
    move_error: Safe[float]  # one standard error
    matches: Safe[float | None]  # the share of the tested reasons that it names too
    changes: Safe[float | None]  # the share of its reasons that another seed replaces


class MethodComparison(Record):
    """How far each method's reasons moved the output. Only format 2 has this."""

    rows: Safe[int]
    adverse: Safe[bool]  # whether they are adverse rows; else reasons push away from the average
    distance: Safe[float]  # their mean distance from the baseline, which replacing all would cover
    trials: list[MethodTrial]


class Component(Record):
    """A rule, feature or word that the picked rows may cover."""

    feature: str
    label: str
    output: Safe[str | None]  # the class, where rows explain different ones
    importance: Safe[float]  # as a share of all


class PickedRow(Record):
    """One row that submodular pick chose."""

    row: Safe[int]
    coverage: Safe[float]  # together with the earlier picks
    random_mean: Safe[float]  # coverage of as many random rows
    # Only formats 1 and 2 have the rest.
    unrestricted: Safe[float | None] = None
    adds: Safe[list[int]] = Field(default_factory=list)
    weights: Safe[dict[int, float]] = Field(default_factory=dict)
    random_low: Safe[float | None] = None
    random_high: Safe[float | None] = None


class Pick(Record):
    """The few rows that cover most of what LIME finds, and what they leave out."""

    rows: list[PickedRow]
    quotable_coverage: Safe[float | None] = None  # formats 1 and 2: of the picks with a status
    components: Safe[int]
    covered: list[Component] = Field(default_factory=list)  # only in formats 1 and 2
    uncovered: list[Component]  # the most important few

    @property
    def coverage(self) -> float:
        return self.rows[-1].coverage


class Comparison(Record):
    """LIME against SHAP."""

    method: Safe[Literal["sampled", "tree", "file"]]
    rows: Safe[int]  # in the seeded sample, which alone gives the figures below
    counts: Safe[dict[str, int]]  # by agreement, of features in either method's top k
    worst_rows: Safe[list[int]]
    # Only formats 1 and 2 have the rest.
    agrees_low: Safe[float | None] = None
    agrees_high: Safe[float | None] = None
    versus_shap: Safe[dict[str, float | None]] = Field(default_factory=dict)
    between_runs: Safe[dict[str, float | None]] = Field(default_factory=dict)

    def share(self, *kinds: str) -> float:
        return sum(self.counts[kind] for kind in kinds) / max(1, sum(self.counts.values()))

    @property
    def disagreement(self) -> float:
        return self.share(*DISPUTED)


class Fact(Record):
    """One thing that a finding observed. Its template in `templates/findings/` words it."""

    kind: Safe[str] = ""
    columns: Safe[list[str]] = Field(default_factory=list)
    values: list[str] = Field(default_factory=list)  # cells of the first column
    figures: Safe[dict[str, float]] = Field(default_factory=dict)  # never a cell

    @property
    def common_values(self) -> list[str]:
        """Its `values`, if they are one cell that enough rows share for a document to quote it."""
        is_common = len(self.values) == 1 and self.figures.get("rows", 0) >= FEWEST_ROWS_SHOWN
        return self.values if is_common else []


class Finding(Record):
    """Something that the reader should know beside the verdicts."""

    code: Safe[str]
    severity: Safe[Severity]
    message: str  # worded from `facts`, which results of format 1 lack
    features: Safe[list[str]] = Field(default_factory=list)
    rows: Safe[list[int]] = Field(default_factory=list)  # a few that show it
    facts: list[Fact] = Field(default_factory=list)
    discredits: Safe[bool] = False  # whether no weight and no reason may be quoted after it


class SimilarPair(Record):
    """Two similar rows with unlike explanations. Only formats 1 and 2 have these."""

    row: Safe[int]
    neighbour: Safe[int]
    distance: Safe[float]
    lime_change: Safe[float]  # length of the difference in contributions, in the output's units
    shap_change: Safe[float | None]
    jumpy: Safe[Literal["model", "explainer"] | None]
