"""What was analysed, and how the analysis can be traced."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Stored results are data only: no field is ever run, or opened as a path."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Wording(Record):
    """How the report speaks of one kind of data."""

    kind: str  # "table"
    component: str  # "feature"
    perturbation: str  # follows a count
    weight: str  # a sentence on what a weight means
    baseline: str  # what SHAP values are measured from
    closer_fit: str = "a narrower --kernel-width"  # what to try when fidelity is low
    no_pick: str = ""  # why there is no submodular pick


class FeatureInfo(Record):
    name: str
    kind: str


class Subject(Record):
    model_name: str
    model_description: str
    data_name: str
    train_name: str | None
    task: Literal["binary", "multiclass", "regression"]
    scale: Literal["probability", "margin", "value"]
    explained: str | None  # the class or output; None where each row has its predicted class
    data_rows: int
    train_rows: int
    features: list[FeatureInfo]  # the model's inputs that vary
    kernel_width: float
    wording: Wording

    @property
    def output_phrase(self) -> str:
        return self.phrase_for(self.explained)

    def phrase_for(self, output: str | None) -> str:
        """Such as: the probability of “bad”."""
        if self.task == "regression":
            return "the model’s prediction"
        name = "each row’s predicted class" if output is None else f"“{output}”"
        return f"the {'probability of' if self.scale == 'probability' else 'margin for'} {name}"


class Parity(Record):
    """The largest deviations from lime's `LimeBase` on the same perturbations."""

    rows: int
    weight: float
    score: float
    local_prediction: float


class Provenance(Record):
    date: str
    command: str
    sha256: dict[str, str]  # by role: model, data, train, compare
    versions: dict[str, str]
    parity: Parity | None
