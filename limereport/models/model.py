"""What the rest of the package sees of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from limereport.arrays import Floats, Ints
from limereport.sources import Source


@dataclass(frozen=True)
class Model:
    """A fitted model behind one calling convention.

    `call` takes a frame of the model's own columns and dtypes, and returns finite float64 outputs
    of shape (inputs, len(outputs)). It raises LimeReportError when the model fails.
    """

    source: Source
    description: str  # such as "Pipeline ending in GradientBoostingClassifier"
    task: Literal["binary", "multiclass", "regression"]
    scale: Literal["probability", "margin", "value"]
    outputs: tuple[str, ...]  # every class's label (two for a binary model), or one output's name
    call: Callable[[Any], Floats]
    estimator: object  # as loaded
    thread_safe: bool
    # Of a binary model: it chooses its second class above this output for that class.
    threshold: float | None = None
    # The position in `outputs` of the model's own choice. None where that is the largest output.
    decide: Callable[[Any], Ints] | None = None
    # What the output is, where it is neither a class's score nor a plain prediction.
    meaning: Literal["anomaly_score", "label"] | None = None
