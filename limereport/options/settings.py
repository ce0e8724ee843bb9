"""Every option and threshold, declared once for Python, the command line and the config file."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from limereport.errors import LimeReportError

# The limit of runs × samples, since every run's perturbations are held in memory.
MAX_PERTURBATIONS = 5_000_000

# These spaces call the model for every row, so they start smaller.
_SMALLER_DEFAULTS: dict[str, dict[str, int]] = {
    "text": {"rows": 50, "runs": 5, "samples": 1000},
    "image": {"rows": 8, "runs": 5, "samples": 500},
}

Format = Literal["html", "pdf", "rows", "md", "fragment"]
Section = Literal[
    "summary", "drivers", "reasons", "stability", "pick", "shap", "diagnosis", "method", "evidence"
]


def _as_list(value: Any) -> Any:
    if value is None:
        return []
    return [value] if isinstance(value, str | int) else value


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _as_text(value: Any) -> Any:
    return None if value is None else str(value)


# Column names and class labels are often numbers or booleans in Python.
Name = Annotated[str | None, BeforeValidator(_as_text)]
Names = Annotated[tuple[Annotated[str, BeforeValidator(_as_text)], ...], BeforeValidator(_as_list)]
Share = Annotated[float, Field(ge=0, le=1)]


def option(default: Any, description: str, metavar: str = "", **rules: Any) -> Any:
    """Declare a field, with the placeholder that `--help` shows for its value."""
    extra: dict[str, Any] = {"metavar": metavar} if metavar else {}
    return Field(default, description=description, json_schema_extra=extra, **rules)


def flag(name: str) -> str:
    """Return the command-line spelling of a field."""
    return "--" + name.rstrip("_").replace("_", "-")


def refuse_unknown(names: Iterable[str], known: Collection[str]) -> None:
    """Refuse a name that is no setting, and suggest the nearest one."""
    for name in sorted(set(names).difference(known)):
        nearest = get_close_matches(name.lower(), known, n=1, cutoff=0)[0]
        raise LimeReportError(f"There is no setting {name!r}. Did you mean {nearest!r}?")


class Options(BaseModel):
    """A group of options that refuses a bad value with one plain message."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        refuse_unknown(values, cls.model_fields)
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            problems = error.errors()
            location = problems[0]["loc"]
            if not location:
                raise LimeReportError(str(problems[0]["ctx"]["error"])) from None
            allowed = [p["msg"] for p in problems if p["loc"][0] == location[0]]
            wanted = " or ".join(dict.fromkeys(m.removeprefix("Input should ") for m in allowed))
            raise LimeReportError(
                f"{flag(str(location[0]))} got {problems[0]['input']!r}, but should {wanted}."
            ) from None

    @classmethod
    def take(cls, values: dict[str, Any]) -> Self:
        """Parse this group's options, and remove them from `values`."""
        return cls.parse({name: values.pop(name) for name in cls.model_fields if name in values})


class Thresholds(Options):
    """Where a check passes. These are conventions, and the report says so."""

    min_jaccard: Share = option(0.7, "A stable row's runs share this much of their top features.")
    min_sign_consistency: Share = option(0.9, "Share of runs that must agree on a sign.")
    min_fidelity: Share = option(0.5, "A faithful row's surrogate reaches this R².")
    max_gap: float = option(
        0.5, "Largest gap at the row, in standard deviations of the output.", gt=0
    )
    max_relative_gap: float = option(
        0.25, "Largest gap at the row, as a share of its output's distance from 0 (or 1).", gt=0
    )
    max_reversal: float = option(0.05, "Largest gap that may reverse the decision.", ge=0)
    max_cv: float = option(0.5, "Largest std / |mean| of a weight whose size is stable.", gt=0)
    min_top_k_share: Share = option(0.8, "A main feature in fewer top-k sets is borderline.")
    min_selected: Share = option(0.8, "Share of runs that must select a stable feature.")
    negligible: float = option(
        0.1, "A weight under this share of the row's largest is negligible.", ge=0, lt=1
    )
    top_k: int = option(5, "Size of the feature sets compared; at most --top.", ge=1)


class Reading(Options):
    """How DATA and --train are written. Needed only when a message asks for one."""

    encoding: str | None = option(
        None, "The text encoding. Default: Unicode or Windows-1252.", "NAME"
    )
    separator: str | None = option(
        None, "The character between cells, or 'tab'. Default: detected.", "CHAR", min_length=1
    )
    decimal: Literal["point", "comma"] | None = option(None, "The decimal mark. Default: detected.")
    date_format: str | None = option(
        None, "How dates are written, such as %d/%m/%Y. Default: detected.", "FORMAT"
    )


DETECT = Reading()


class Redaction(Options):
    """What stays out of the documents and the results."""

    redact: Names = option((), "Hide this column's values and rules. Repeatable.", "COL")
    redact_values: bool = option(False, "Hide all raw values, and keep the rules of ranges.")

    @property
    def hides_any(self) -> bool:
        return bool(self.redact or self.redact_values)

    def hides(self, column: str | None) -> bool:
        """Tell whether this column's values must stay out of documents and messages."""
        return self.redact_values or column in self.redact


class Settings(Redaction, Thresholds, Reading):
    """All that decides the numbers. Stored with the results."""

    target: Name = option(None, "The label column. Never a feature.", "COL")
    id: Name = option(None, "A column that names the rows.", "COL")
    group: Names = option((), "A column of groups of people, to compare. Repeatable.", "COL")
    categorical: Names = option(
        (), "Treat this column as categories, passed as written. Repeatable.", "COL"
    )
    text: Name = option(None, "Explain the words of this column.", "COL")
    image: Name = option(None, "Explain the pictures whose paths this column holds.", "COL")
    class_: Name = option(
        None,
        "The class to explain. Default: the second of two, else each row's predicted class.",
        "LABEL",
    )
    output: Name = option(None, "Which to explain, of a model with several outputs.", "NAME")
    missing: float | None = option(None, "The value that an XGBoost model was told is missing.")
    trust: Names = option((), "A type that a skops file may load. Repeatable.", "TYPE")

    threshold: float | None = option(
        None, "The decision's cut-off. Default: the model's own, else 0.5 for two classes."
    )
    adverse: Literal["above", "below"] | None = option(
        None, "The side of the cut-off that goes against the person."
    )
    reasons: int = option(4, "The most tested reasons for a row.", ge=1, le=20)
    together: Names = option(
        (),
        "Test these columns as one reason. One column alone stays out of any group. Repeatable.",
        "A,B",
    )
    reference: Literal["all", "near-threshold", "best"] = option(
        "all",
        "What a row is compared with: the training rows, those only just favoured, or each "
        "feature's most favourable value.",
    )
    scale: Literal["probability", "log-odds"] = option(
        "probability", "The scale of a classifier's weights, effects and SHAP values."
    )

    partial_log: bool = option(
        False, "The --explanations log is a sample or one period, so absent rows do not count."
    )

    rows: Annotated[int, Field(ge=0)] | Literal["all"] = option(
        1000, "Rows to analyse: a seeded sample when the data has more.", "N|all"
    )
    row: Annotated[tuple[Annotated[int, Field(ge=0)], ...], BeforeValidator(_as_list)] = option(
        (), "Always analyse and show this row, counted from 0. Repeatable.", "N"
    )
    row_id: Names = option((), "Like --row, by the value in the --id column. Repeatable.", "ID")
    runs: int = option(10, "Times that LIME is repeated for each row.", ge=3, le=200)
    samples: int = option(5000, "Perturbations in each run.", ge=20)
    top: int = option(10, "Features that a surrogate keeps.", ge=1)
    kernel_width: float | None = option(
        None, "Width of LIME's kernel. Default: lime's, 0.75·√features for a table.", ge=1e-3
    )
    discretize: bool = option(True, "Explain by rules, or by slopes per standard deviation.")
    around_row: bool = option(False, "Slopes sampled around each row. Calls the model per row.")
    bins: Literal["quartile", "decile", "entropy"] = option("quartile", "How numbers become rules.")
    selection: Literal["auto", "forward_selection", "highest_weights", "lasso_path", "none"] = (
        option("auto", "How a surrogate chooses its features.")
    )
    engine: Literal["batched", "lime"] = option(
        "batched", "'lime' runs the stock package row by row."
    )
    picks: int = option(5, "Rows that the submodular pick may choose.", ge=1, le=50)
    shap_rows: Annotated[int, Field(ge=0)] | Literal["all"] = option(
        "all", "Rows to compute SHAP for. 0 turns it off.", "N|all"
    )
    quick: bool = option(False, "Leave out the causes, the tested remedies and most findings.")
    seed: int = option(0, "Seed of all sampling.", ge=0)

    @model_validator(mode="before")
    @classmethod
    def _fill_dependent_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        defaults: dict[str, Any] = {}
        for space, smaller in _SMALLER_DEFAULTS.items():
            if given.get(space) is not None:
                defaults |= smaller
        if given.get("around_row"):
            defaults["discretize"] = False
        if str(given.get("top")).isdecimal():
            defaults["top_k"] = max(1, min(int(given["top"]), cls.model_fields["top_k"].default))
        return defaults | given

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        """Refuse options that contradict each other, or that need another option."""
        if self.top_k > self.top:
            raise ValueError(f"--top-k {self.top_k} is above --top {self.top}. Lower --top-k.")
        if self.rows == 0 and not (self.row or self.row_id):
            raise ValueError("--rows 0 leaves nothing to analyse. Raise it, or add --row N.")
        if self.row_id and self.id is None:
            raise ValueError("--row-id needs the column that names the rows. Give it with --id.")
        if self.around_row and self.discretize:
            raise ValueError(
                "--around-row gives slopes, and --discretize asks for rules. Give one of them."
            )
        if self.reference != "all" and self.adverse is None:
            raise ValueError(
                f"--reference {self.reference} needs to know the favourable side. Give --adverse."
            )
        if self.text is not None and self.image is not None:
            raise ValueError("--text and --image cannot be combined. Give one of them.")
        for name in ("around_row", "discretize", "bins", "reference", "together"):
            value = getattr(self, name)
            if value != Settings.model_fields[name].default and (self.text or self.image):
                words = " ".join(self.words_for(name, value))
                raise ValueError(f"{words} applies only to tables. Leave it out.")
        if self.runs * self.samples > MAX_PERTURBATIONS:
            raise ValueError(
                f"--runs × --samples is {self.runs * self.samples:,}, above the limit of "
                f"{MAX_PERTURBATIONS:,}. Lower one of them."
            )
        return self

    def as_flags(self) -> list[str]:
        """Return the command-line words that give these settings."""
        decisive = {name: getattr(self, name) for name in ("text", "image", "top", "around_row")}
        defaults = dict(Settings.parse(decisive)) | {
            name: Settings.model_fields[name].default for name in decisive
        }
        changed = [(name, value) for name, value in self if value != defaults[name]]
        return [word for name, value in changed for word in self.words_for(name, value)]

    @staticmethod
    def words_for(name: str, value: Any) -> list[str]:
        if isinstance(value, bool):
            return [flag(name if value else f"no_{name}")]
        items = value if isinstance(value, tuple) else [value]
        return [word for item in items for word in (flag(name), str(item))]

    @property
    def slopes(self) -> bool:
        return self.around_row or not self.discretize


# The settings that decide a row's reasons. The others are for LIME, SHAP and the report.
REASON_SETTINGS = (
    *Reading.model_fields,
    *Redaction.model_fields,
    *("target", "id", "group", "categorical", "text", "image", "class_", "output", "missing"),
    *("trust", "threshold", "adverse", "reasons", "together", "reference", "scale", "negligible"),
    "seed",
)


class Files(Options):
    """Inputs beside the model and the data. Results keep their names, never their paths."""

    train: Path | None = option(
        None, "Source of bins, frequencies and the reference rows. Default: DATA.", "FILE"
    )
    compare: Path | None = option(None, "Your own SHAP values, to compare LIME with.", "FILE")
    explanations: Path | None = option(
        None,
        "Audit these in place of our own LIME: a log of what was served, or a function that "
        "explains one row.",
        "FILE|FILE.py:NAME",
    )
    dictionary: Path | None = option(
        None, "Labels for the documents: a table of column, label, value, unit and reason.", "FILE"
    )


class Execution(Options):
    """Where the work runs. Never changes a number, so it is not stored."""

    jobs: int | None = option(None, "Threads to use. Default: all cores.", ge=1)
    scheduler: str | None = option(None, "Run on the Dask cluster at this address.", "ADDRESS")


class Document(Options):
    """How results are set as documents."""

    format: Annotated[tuple[Format, ...], BeforeValidator(_split_commas)] = option(
        ("html", "pdf", "rows"), "Any of html, pdf, rows, md and fragment.", "LIST"
    )
    sections: Annotated[tuple[Section, ...], BeforeValidator(_split_commas)] = option(
        get_args(Section),
        f"Any of {', '.join(get_args(Section))}.",
        "LIST",
        min_length=1,
    )
    title: str = option("Can this model’s LIME explanations be trusted?", "The report's title.")
    model_name: Name = option(None, "The model's name. Default: its file's.")
    model_version: Name = option(None, "The model's version.")
    owner: Name = option(None, "Who answers for the model.")
    logo: Path | None = option(None, "A PNG, JPEG or SVG for the first page.", "FILE")
    confidentiality: Name = option(None, "A mark on every page, such as 'Internal'.")
    sign_off: Names = option((), "Add a blank sign-off line for this role. Repeatable.", "ROLE")
    paper: Literal["a4", "letter"] = option("a4", "The PDF's page size.")
    pdf_standard: Literal["pdf/a-3a", "pdf/ua-1"] = option("pdf/a-3a", "The PDF's standard.")
    attach_results: bool = option(False, "Attach results.json, with every row, to the PDF.")
    templates: Path | None = option(None, "A folder of partials that override ours.", "DIR")
    card: Path | None = option(None, "A model card to put the Markdown section in.", "FILE")


class Gates(Options):
    """What `limereport check` demands."""

    min_stable: Share | None = option(None, "Least share of rows that are stable.")
    min_reliable: Share | None = option(None, "Least share of rows that pass all three checks.")
    min_with_reasons: Share | None = option(None, "Least share of rows that have a tested reason.")
    min_adverse_with_reasons: Share | None = option(
        None, "Least share of adverse rows that have a tested reason."
    )
    min_upheld: Share | None = option(
        None, "Least share of rows whose reasons are real, complete and in order."
    )
    min_adverse_upheld: Share | None = option(None, "The same, of the adverse rows.")
    min_coverage: Share | None = option(None, "Least coverage of the picked rows.")
    max_disagreement: Share | None = option(
        None, "Largest share of top features on which LIME and SHAP disagree."
    )
    fail_on: Names = option((), "Fail when this finding is raised. Repeatable.", "CODE")


class ModelFacts(Options):
    """Facts about the model whose runs were made elsewhere."""

    output_spread: float | None = option(
        None, "Standard deviation of the model's outputs, which the gap is judged against.", gt=0
    )
    binary: bool = option(False, "The output is a probability whose decision turns at 0.5.")
    words: bool = option(False, "A feature without a rule is a word, not a slope.")
