"""What was analysed, under which settings, and how the analysis can be traced."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from limereport.results.record import Record, Safe


class FeatureInfo(Record):
    """One input of the model."""

    name: Safe[str]
    kind: Safe[str]


class Label(Record):
    """A line of the user's dictionary. It names a column or, with a `value`, one of its levels."""

    column: Safe[str]
    value: Safe[str | None] = None  # redaction drops the whole line
    label: Safe[str] = ""
    unit: Safe[str] = ""
    reason: Safe[str] = ""  # columns that share one make one reason code


class Subject(Record):
    """The model and the data that were analysed."""

    model_name: Safe[str]
    model_description: Safe[str]
    data_name: Safe[str]
    train_name: Safe[str | None]
    kind: Safe[Literal["table", "text", "image"]]
    task: Safe[Literal["binary", "multiclass", "regression"]]
    scale: Safe[Literal["probability", "margin", "value"]]
    meaning: Safe[Literal["anomaly_score", "label"] | None] = None
    explained: Safe[str | None]  # the class or output; None where each row has its predicted class
    data_rows: Safe[int]
    train_rows: Safe[int]
    reference_rows: Safe[int | None] = None  # that effects and SHAP compare a table's row with
    features: list[FeatureInfo]  # the model's inputs that vary
    constants: Safe[list[str]] = Field(default=[])  # its other inputs, which were held fixed
    kernel_width: Safe[float]


class StoredSettings(Record):
    """The settings of a finished analysis.

    Only those that a reader of results needs are declared. Any other is kept as it was written,
    so a new option changes nothing in the format.
    """

    model_config = ConfigDict(extra="allow")

    target: str | None
    id: str | None
    group: tuple[str, ...]
    text: str | None
    image: str | None
    trust: tuple[str, ...]
    row: tuple[int, ...]
    runs: int
    samples: int
    top: int
    top_k: int
    discretize: bool
    around_row: bool
    engine: str
    quick: bool
    redact: tuple[str, ...]
    redact_values: bool
    seed: int
    adverse: str | None = None
    reasons: int = 4
    reference: str = "all"
    together: tuple[str, ...] = ()
    scale: str = "probability"
    min_jaccard: float
    min_sign_consistency: float
    min_fidelity: float
    max_gap: float
    max_relative_gap: float | None = None
    max_reversal: float
    max_cv: float
    min_top_k_share: float
    min_selected: float
    negligible: float

    @property
    def slopes(self) -> bool:
        return self.around_row or not self.discretize

    def hides(self, column: str | None) -> bool:
        """Tell whether this column's values must stay out of the results."""
        return self.redact_values or column in self.redact

    def shows(self, label: Label) -> bool:
        """Tell whether a dictionary line may be stored. Hidden levels may not, but classes may."""
        is_hidden = self.redact_values or label.column in self.redact
        return label.value is None or label.column == self.target or not is_hidden

    def options(self) -> dict[str, Any]:
        """Return what was recorded, by the names that `analyze` takes."""
        return self.model_dump()


class Parity(Record):
    """The largest deviations from lime's `LimeBase` on the same perturbations."""

    rows: Safe[int]
    weight: Safe[float]
    score: Safe[float]
    local_prediction: Safe[float]


# Why the model itself was called for altered rows. `templates/sections/method.html.j2` words each.
NoReplica = Literal[
    "unknown_model",
    "unknown_step",
    "unknown_option",
    "unreadable",
    "too_large",
    "few_inputs",
    "no_compiler",
    "differs",
]


class Provenance(Record):
    """What a reader needs to repeat the analysis, and to check its inputs."""

    date: Safe[str]
    command: str
    # A role is "model", "data" or a field of `settings.Files`. `command` has these names.
    names: Safe[dict[str, str]] = Field(default={})  # by role
    sha256: Safe[dict[str, str]]  # by role
    in_memory: Safe[list[str]] = Field(default=[])  # the roles that were objects, and not files
    # Whether the model runs no code but its library's, so that saving it saves all of it.
    self_contained: Safe[bool] = False
    versions: Safe[dict[str, str]]
    parity: Parity | None
    # Whether a replica scored altered rows, or why not. None for texts, pictures and old results.
    replica: Safe[Literal["used"] | NoReplica | None] = None
    first_format: Safe[int] = 3  # lower where the results were migrated as they were opened
