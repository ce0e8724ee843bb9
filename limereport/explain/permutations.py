"""Measures each feature's marginal contribution as a reference row is turned into a table's row.

The *forward* path gives the reference the row's values one at a time, in the order of a
permutation. The *backward* path gives the row the reference's values in the same order, and so
visits the inputs of the reversed permutation.
"""

from dataclasses import dataclass

import numpy as np

from limereport.common.arrays import Floats, Ints, blocks
from limereport.encoding.prepared import CELLS_PER_CALL
from limereport.spaces.population import differs
from limereport.spaces.tabular import TabularSpace

_FORWARD, _BACKWARD = 0, 1


@dataclass(frozen=True)
class Permutations:
    """A line for each permutation, which also stands for its reverse."""

    rows: Ints  # among those analysed
    references: Ints
    place: Ints  # (permutations, slots): each slot's place in the order
    # A forest's replica may use only this part of its trees, modulo the number of parts.
    # The contributions are then right on average.
    part: Ints | None = None


def marginal_contributions(
    space: TabularSpace, permutations: Permutations, curves: Floats | None = None
) -> Floats:
    """(permutations, slots): the mean of each slot's steps on the two paths.

    `curves`, of all the analysed rows, spare the model the inputs that it scored for them.
    """
    if replica := space.background.replica:
        rows, position = np.unique(permutations.rows, return_inverse=True)
        starts = space.background.reference_codes.take(permutations.references, axis=0)
        ends = replica.value.codes(space.values[rows]).take(position, axis=0)
        output = space.rows.explained[permutations.rows]
        paths = replica.value.paths(starts, ends, permutations.place, output, permutations.part)
    else:
        paths = _paths_by_model(space, permutations, curves)
    return take_by_line(np.diff(paths[:, _FORWARD] - paths[:, _BACKWARD]), permutations.place) / 2


def take_by_line(values: Floats, positions: Ints) -> Floats:
    """Return what `take_along_axis` does on the last of two axes, in a third of its time."""
    starts = values.shape[1] * np.arange(len(values))
    return np.asarray(values.take(positions + starts[:, None]))


def _paths_by_model(
    space: TabularSpace, permutations: Permutations, curves: Floats | None
) -> Floats:
    """(permutations, 2, slots + 1): the output after each step of each path, less the row's.

    A slot whose value the reference shares changes nothing, so only the other steps are scored.
    """
    rows, references, place = permutations.rows, permutations.references, permutations.place
    changes = differs(space.reference.values[references], space.values[rows])
    is_change = np.zeros((len(rows), space.slots + 1), np.int16)
    np.put_along_axis(is_change, place + 1, changes, axis=1)
    changed = is_change.cumsum(axis=1, dtype=np.int16)  # how many slots, after each step
    turn, total = np.take_along_axis(changed, place, axis=1), changed[:, -1]

    # These go by the number of slots that have changed. They have the curves' precision, so that
    # equal outputs stay equal wherever they come from.
    outputs = np.zeros((len(rows), 2, space.slots + 1), space.precision)
    of_reference = space.reference.outputs[references, space.rows.explained[rows]]
    of_reference = np.where(total > 0, of_reference - space.rows.scaled[rows], 0)
    outputs[:, _FORWARD, 0] = outputs[np.arange(len(rows)), _BACKWARD, total] = of_reference
    count = np.arange(space.slots + 1)
    unknown = np.repeat(((count > 0) & (count < total[:, None]))[:, None], 2, axis=1)

    if curves is not None:
        # An input that is one slot away from the row is on that slot's curve.
        point = space.reference.points[references]
        on_curve = changes & space.grid.exact[point] & (total > 1)[:, None]
        for path, is_next_to_row in (_FORWARD, turn == total[:, None] - 1), (_BACKWARD, turn == 0):
            line, slot = np.nonzero(on_curve & is_next_to_row)
            step = total[line] - 1 if path == _FORWARD else 1
            outputs[line, path, step] = curves[rows[line], point[line, slot]]
            unknown[line, path, step] = False

    for call in blocks(np.argwhere(unknown), CELLS_PER_CALL // space.slots):
        line, path, count = call.T
        kept = (turn[line] < count[:, None].astype(turn.dtype)) ^ (path[:, None] == _BACKWARD)
        mixed = space.mixed_outputs(rows[line], references[line], kept)
        outputs[line, path, count] = mixed - space.rows.scaled[rows[line]]
    return np.take_along_axis(outputs, changed[:, None], axis=2).astype(float)
