"""Which rows are analysed, and which of the model's outputs each one explains."""

from dataclasses import dataclass

import numpy as np

from limereport.arrays import Floats, Ints, sample_positions, seeded
from limereport.errors import LimeReportError
from limereport.models.model import Model
from limereport.settings import Settings


@dataclass(frozen=True)
class Rows:
    numbers: Ints  # positions in the data
    explained: Ints  # which output
    prediction: Floats  # that output, at the row
    predicted: Ints  # the largest output
    spread: Floats  # of the explained output on training rows
    boundary: float | None  # where a binary classifier's decision turns

    def __len__(self) -> int:
        return len(self.numbers)


def choose_rows(count: int, settings: Settings) -> Ints:
    """A seeded sample, and the rows that the user asked for."""
    for row in settings.row:
        if row >= count:
            raise LimeReportError(
                f"--row {row} is past the end of the data, whose rows are 0 to {count - 1}."
            )
    size = count if settings.rows == "all" else settings.rows
    sample = sample_positions(count, size, seeded(settings.seed, "rows"))
    return np.union1d(sample, settings.row).astype(int)


def fixed_output(model: Model, settings: Settings) -> int | None:
    """The output that every row explains, or None where each explains its predicted class."""
    if settings.class_ is None:
        return {"regression": 0, "binary": 1}.get(model.task)
    if model.task == "regression":
        raise LimeReportError("--class was given, but the model is a regression. Leave it out.")
    if settings.class_ not in model.outputs:
        more = ", …" if len(model.outputs) > 20 else ""
        raise LimeReportError(
            f"--class {settings.class_!r} is not one of the model's classes. "
            f"Choose from: {', '.join(model.outputs[:20])}{more}."
        )
    return model.outputs.index(settings.class_)


def describe_rows(
    model: Model, settings: Settings, numbers: Ints, outputs: Floats, training_outputs: Floats
) -> Rows:
    predicted, fixed = outputs.argmax(axis=1), fixed_output(model, settings)
    explained = predicted if fixed is None else np.full(len(numbers), fixed)
    boundary = 0.5 if model.scale == "probability" else 0.0
    return Rows(
        numbers=numbers,
        explained=explained,
        prediction=outputs[np.arange(len(numbers)), explained],
        predicted=predicted,
        spread=training_outputs.std(axis=0)[explained],
        boundary=boundary if model.task == "binary" else None,
    )
