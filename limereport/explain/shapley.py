"""Interventional Shapley values of the output that LIME explains.

Each reference gets its own random order of the slots, and that order's reverse. Walking from the
reference to the row in that order credits each slot with the step that it makes. The steps of a
walk add up to prediction − reference, so the values are additive whatever the sampling error.
"""

from dataclasses import dataclass

import numpy as np

from limereport.arrays import Bools, Floats, Ints, blocks, concatenate, seeded
from limereport.spaces.base import Space
from limereport.spaces.scorer import CELLS_PER_CALL
from limereport.workers import Workers

_COALITIONS_PER_TASK = 40_000


@dataclass(frozen=True)
class Shapley:
    """For some of the analysed rows."""

    rows: Ints
    values: Floats  # (rows, slots); NaN where a user's file gave none
    error: Floats  # (rows, slots): standard error; NaN where it is not known
    baseline: Floats  # (rows,)
    method: str = "sampled"


def shapley_values(space: Space, rows: Ints, workers: Workers, stage: str | None = None) -> Shapley:
    size = _COALITIONS_PER_TASK // (2 * space.orders * space.slots) if space.shared else 1
    return concatenate(workers.map(_walk_rows, space, blocks(rows, size), stage))


def _walk_rows(space: Space, rows: Ints) -> Shapley:
    game, output = space.game(rows), space.rows.explained[rows]
    differs = game.differs
    _, references, slots = differs.shape
    # Every reference gets the same number of orders, or the baseline would shift.
    reference = np.repeat(np.arange(references), -(-space.orders // references))
    step = np.array(
        [
            _steps(own[reference], seeded(space.settings.seed, "shap", number))
            for own, number in zip(differs, space.rows.numbers[rows], strict=True)
        ]
    )  # (rows, 2, orders, slots)

    # path[..., n] is the output once n slots have the row's value. Both ends are known.
    each = np.arange(len(rows))
    start = game.reference_outputs[each, :, output][:, reference]
    path = np.empty((*step.shape[:3], slots + 1))
    path[...] = space.rows.prediction[rows, None, None, None]
    path[..., 0] = start[:, None]
    row, way, order, last = np.nonzero(np.arange(slots) < step.max(axis=3, initial=0)[..., None])
    for call in blocks(np.arange(len(row)), CELLS_PER_CALL // max(slots, 1)):
        r, w, o, taken = row[call], way[call], order[call], last[call]
        outputs = game.play(r, reference[o], step[r, w, o] <= taken[:, None].astype(step.dtype))
        path[r, w, o, taken + 1] = outputs[np.arange(len(call)), output[r]]

    credit = np.take_along_axis(np.diff(path), np.maximum(step, 0), axis=3) * (step >= 0)
    credit = np.pad(credit.mean(axis=1), ((0, 0), (0, 0), (0, space.slots - slots)))
    error = credit.std(axis=1, ddof=1) / np.sqrt(len(reference))
    return Shapley(rows, credit.mean(axis=1), error, start.mean(axis=1))


def _steps(differs: Bools, rng: np.random.Generator) -> Ints:
    """When each slot takes the row's value, forwards and backwards; -1 if it has it already."""
    forward = np.where(differs, rng.random(differs.shape), 2).argsort(axis=1).argsort(axis=1)
    backward = differs.sum(axis=1, keepdims=True) - 1 - forward
    return np.where(differs, np.array([forward, backward]), -1).astype(np.int16)
