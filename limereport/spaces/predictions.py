"""The model's output and decision for every row of a table."""

from dataclasses import dataclass

import numpy as np

from limereport.common.arrays import Bools, Floats, Ints, blocks
from limereport.encoding.prepared import CELLS_PER_CALL, Prepared
from limereport.options.settings import Settings
from limereport.results.summaries import Side
from limereport.spaces.rows import find_cutoff, fixed_output


@dataclass(frozen=True)
class Predictions:
    """What the model says of each row of the data. Arrays are (rows,)."""

    output: Floats  # the explained output: that of --class, or else of the row's predicted class
    predicted: Ints  # the model's choice of class
    above: Bools | None  # whether the row is above the cut-off, if there is one


def predict_every_row(prepared: Prepared, settings: Settings) -> Predictions:
    """Score every row of the data."""
    fixed, cutoff = fixed_output(prepared.model, settings), find_cutoff(prepared.model, settings)
    rows = np.arange(len(prepared.data))
    # A block at a time, so that the model's own form of the whole table is never in memory.
    size = CELLS_PER_CALL // len(prepared.features)
    predicted = np.concatenate([prepared.decisions_of(block) for block in blocks(rows, size)])
    outputs = prepared.outputs_of(rows)
    return Predictions(
        output=outputs[rows, predicted if fixed is None else fixed].astype(float),
        predicted=predicted,
        above=cutoff.above(outputs, lambda: predicted) if cutoff else None,
    )


def leading_side(adverse: Side | None, share_above: float) -> Side:
    """Return the side of the cut-off that documents count: the adverse one, or else the rarer."""
    return adverse or ("above" if share_above < 0.5 else "below")
