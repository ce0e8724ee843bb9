"""The keywords of the public functions, for editors and type checkers.

Generated from `settings.py` by `UPDATE_GOLD=1 pytest tests/product/test_keywords.py`.
"""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

# fmt: off
# ruff: noqa: E501


class RedactionOptions(TypedDict, total=False):
    """For `Report.redacted`."""

    redact: str | int | Sequence[str | int]
    """Hide this column's values and rules. Repeatable."""
    redact_values: bool
    """Hide all raw values, and keep the rules of ranges."""


class AnalysisOptions(TypedDict, total=False):
    """For `analyze`."""

    train: Any
    """Source of bins, frequencies and the reference rows. Default: DATA."""
    compare: Any
    """Your own SHAP values, to compare LIME with."""
    explanations: Any
    """Audit these in place of our own LIME: a log of what was served, or a function that explains one row."""
    dictionary: Any
    """Labels for the documents: a table of column, label, value, unit and reason."""
    encoding: str | None
    """The text encoding. Default: Unicode or Windows-1252."""
    separator: str | None
    """The character between cells, or 'tab'. Default: detected."""
    decimal: Literal["point", "comma"] | None
    """The decimal mark. Default: detected."""
    date_format: str | None
    """How dates are written, such as %d/%m/%Y. Default: detected."""
    min_jaccard: float
    """A stable row's runs share this much of their top features."""
    min_sign_consistency: float
    """Share of runs that must agree on a sign."""
    min_fidelity: float
    """A faithful row's surrogate reaches this R²."""
    max_gap: float
    """Largest gap at the row, in standard deviations of the output."""
    max_relative_gap: float
    """Largest gap at the row, as a share of its output's distance from 0 (or 1)."""
    max_reversal: float
    """Largest gap that may reverse the decision."""
    max_cv: float
    """Largest std / |mean| of a weight whose size is stable."""
    min_top_k_share: float
    """A main feature in fewer top-k sets is borderline."""
    min_selected: float
    """Share of runs that must select a stable feature."""
    negligible: float
    """A weight under this share of the row's largest is negligible."""
    top_k: int
    """Size of the feature sets compared; at most --top."""
    redact: str | int | Sequence[str | int]
    """Hide this column's values and rules. Repeatable."""
    redact_values: bool
    """Hide all raw values, and keep the rules of ranges."""
    target: str | int | None
    """The label column. Never a feature."""
    id: str | int | None
    """A column that names the rows."""
    group: str | int | Sequence[str | int]
    """A column of groups of people, to compare. Repeatable."""
    categorical: str | int | Sequence[str | int]
    """Treat this column as categories, passed as written. Repeatable."""
    text: str | int | None
    """Explain the words of this column."""
    image: str | int | None
    """Explain the pictures whose paths this column holds."""
    class_: str | int | None
    """The class to explain. Default: the second of two, else each row's predicted class."""
    output: str | int | None
    """Which to explain, of a model with several outputs."""
    missing: float | None
    """The value that an XGBoost model was told is missing."""
    trust: str | int | Sequence[str | int]
    """A type that a skops file may load. Repeatable."""
    threshold: float | None
    """The decision's cut-off. Default: the model's own, else 0.5 for two classes."""
    adverse: Literal["above", "below"] | None
    """The side of the cut-off that goes against the person."""
    reasons: int
    """The most tested reasons for a row."""
    together: str | int | Sequence[str | int]
    """Test these columns as one reason. One column alone stays out of any group. Repeatable."""
    reference: Literal["all", "near-threshold", "best"]
    """What a row is compared with: the training rows, those only just favoured, or each feature's most favourable value."""
    scale: Literal["probability", "log-odds"]
    """The scale of a classifier's weights, effects and SHAP values."""
    partial_log: bool
    """The --explanations log is a sample or one period, so absent rows do not count."""
    rows: int | Literal["all"]
    """Rows to analyse: a seeded sample when the data has more."""
    row: int | Sequence[int]
    """Always analyse and show this row, counted from 0. Repeatable."""
    row_id: str | int | Sequence[str | int]
    """Like --row, by the value in the --id column. Repeatable."""
    runs: int
    """Times that LIME is repeated for each row."""
    samples: int
    """Perturbations in each run."""
    top: int
    """Features that a surrogate keeps."""
    kernel_width: float | None
    """Width of LIME's kernel. Default: lime's, 0.75·√features for a table."""
    discretize: bool
    """Explain by rules, or by slopes per standard deviation."""
    around_row: bool
    """Slopes sampled around each row. Calls the model per row."""
    bins: Literal["quartile", "decile", "entropy"]
    """How numbers become rules."""
    selection: Literal["auto", "forward_selection", "highest_weights", "lasso_path", "none"]
    """How a surrogate chooses its features."""
    engine: Literal["batched", "lime"]
    """'lime' runs the stock package row by row."""
    picks: int
    """Rows that the submodular pick may choose."""
    shap_rows: int | Literal["all"]
    """Rows to compute SHAP for. 0 turns it off."""
    quick: bool
    """Leave out the causes, the tested remedies and most findings."""
    seed: int
    """Seed of all sampling."""
    jobs: int | None
    """Threads to use. Default: all cores."""
    scheduler: str | None
    """Run on the Dask cluster at this address."""


class WritingOptions(TypedDict, total=False):
    """For `Report.write`."""

    format: str | Sequence[Literal["html", "pdf", "rows", "md", "fragment"]]
    """Any of html, pdf, rows, md and fragment."""
    sections: str | Sequence[Literal["summary", "drivers", "reasons", "stability", "pick", "shap", "diagnosis", "method", "evidence"]]
    """Any of summary, drivers, reasons, stability, pick, shap, diagnosis, method, evidence."""
    title: str
    """The report's title."""
    model_name: str | int | None
    """The model's name. Default: its file's."""
    model_version: str | int | None
    """The model's version."""
    owner: str | int | None
    """Who answers for the model."""
    logo: str | PathLike[str] | None
    """A PNG, JPEG or SVG for the first page."""
    confidentiality: str | int | None
    """A mark on every page, such as 'Internal'."""
    sign_off: str | int | Sequence[str | int]
    """Add a blank sign-off line for this role. Repeatable."""
    paper: Literal["a4", "letter"]
    """The PDF's page size."""
    pdf_standard: Literal["pdf/a-3a", "pdf/ua-1"]
    """The PDF's standard."""
    attach_results: bool
    """Attach results.json, with every row, to the PDF."""
    templates: str | PathLike[str] | None
    """A folder of partials that override ours."""
    card: str | PathLike[str] | None
    """A model card to put the Markdown section in."""
    redact: str | int | Sequence[str | int]
    """Hide this column's values and rules. Repeatable."""
    redact_values: bool
    """Hide all raw values, and keep the rules of ranges."""
