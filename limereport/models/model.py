"""Defines what the rest of the package sees of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from limereport.common.arrays import Floats, Ints
from limereport.common.sources import Source

Task = Literal["binary", "multiclass", "regression"]
Scale = Literal["probability", "margin", "value"]
Meaning = Literal["anomaly_score", "label"]


def usual_threshold(scale: Scale) -> float:
    """Return a binary model's default decision threshold on this scale."""
    return 0.5 if scale == "probability" else 0.0


@dataclass(frozen=True)
class Model:
    """Holds a fitted model behind one calling convention.

    `call` takes a frame of the model's columns and dtypes, and returns finite float64 outputs
    of shape (inputs, len(outputs)). It raises LimeReportError when the model fails.
    """

    source: Source
    description: str  # such as "Pipeline ending in GradientBoostingClassifier"
    task: Task
    scale: Scale
    outputs: tuple[str, ...]  # every class's label (two for a binary model), or one output's name
    call: Callable[[Any], Floats]
    estimator: object  # as loaded
    thread_safe: bool
    # Of a binary model: it chooses its second class above this output for that class.
    threshold: float | None = None
    # Of inputs and their outputs: the position in `outputs` of the model's choice. None where
    # that is the largest output.
    decide: Callable[[Any, Floats], Ints] | None = None
    # An anomaly score is lower for stranger rows, and below 0 for those that the model flags.
    # A label is one of several that a row can have at once; --output says which.
    meaning: Meaning | None = None
    doubts: tuple[str, ...] = ()  # kinds that the finding `input-doubt` has a sentence for
