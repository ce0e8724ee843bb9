"""The untouched texts or pictures, and the model's outputs on them."""

from dataclasses import dataclass

import numpy as np

from limereport.arrays import Floats, Ints, sample_positions, seeded
from limereport.encoding.media import PreparedMedia
from limereport.errors import LimeReportError
from limereport.settings import Settings
from limereport.spaces.rows import Rows, describe_rows
from limereport.spaces.scorer import Scorer
from limereport.workers import Resident

# Enough to give the local gap its scale, and few enough for a costly model.
_REFERENCE_ROWS = 100


@dataclass(frozen=True)
class Originals:
    column: str
    rows: Rows
    values: Floats  # (rows, features): the coded rows, which go to the model with their copies
    outputs: int  # how many the model has
    scorer: Resident[Scorer]


def score_originals(
    prepared: PreparedMedia, numbers: Ints, settings: Settings, scorer: Resident[Scorer]
) -> Originals:
    rng = seeded(settings.seed, "reference")
    sample = prepared.train[sample_positions(len(prepared.train), _REFERENCE_ROWS, rng)]
    values = prepared.data[numbers]
    both = np.concatenate([values, sample])
    _, first, place = np.unique(both[:, -1], return_index=True, return_inverse=True)
    # One at a time, since pictures may differ in size.
    scored = [scorer.value((row, [prepared.original(row)]))[0] for row in both[first]]
    outputs = np.array(scored)[place]

    reference = outputs[len(values) :]
    if not np.ptp(reference, axis=0).any():
        reference = outputs
    if not np.ptp(reference, axis=0).any():
        raise LimeReportError(
            f"{prepared.model.source.name} gives the same output for all {len(first):,} row(s) "
            "that were tried, so the local gap has no scale. Give more varied rows, in the data "
            "or with --train."
        )
    rows = describe_rows(prepared.model, settings, numbers, outputs[: len(values)], reference)
    return Originals(prepared.features[-1].name, rows, values, outputs.shape[1], scorer)
