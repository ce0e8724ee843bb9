"""Asks the model what replacing each unit of a served reason does. `claims` defines a unit."""

from dataclasses import dataclass

import numpy as np

from limereport.arrays import Bools, Floats
from limereport.explain.effects import Effects
from limereport.explain.shapley import joint_effects
from limereport.spaces.base import Space

_REPEATS, _DRAWS = 8, 32
# Under this share of the row's largest move, a reason has no part in the outcome.
INERT = 0.01


@dataclass(frozen=True)
class Moves:
    """What replacing each unit does to each row. Arrays are (rows, units)."""

    effect: Floats
    error: Floats
    reach: Floats  # the mean |change|, which is 0 only where no value moves the output
    inert: Bools  # where that is next to nothing, both in this row and among all outputs


def measure_moves(space: Space, effects: Effects, members: Bools) -> Moves:
    """The slots of a code are replaced together, from the same reference row."""
    count, codes = len(space.rows), len(members)
    rows, replaced = np.arange(count).repeat(codes), np.tile(members, (count, 1))
    shifts = (np.arange(_REPEATS) + 0.5) / _REPEATS
    joint = np.array([joint_effects(space, rows, replaced, _DRAWS, shift) for shift in shifts])
    joint = joint.reshape(_REPEATS, count, codes)
    mean, error = joint.mean(axis=0), joint.std(axis=0, ddof=1) / np.sqrt(_REPEATS)
    reach = space.grid.by_slot(np.abs(effects.curves) * space.grid.share)
    nothing = np.zeros((count, 1))
    reach = np.hstack([reach, np.maximum(reach @ members.T, np.abs(mean)), nothing])
    return Moves(
        np.hstack([effects.effect, mean, nothing]),
        np.hstack([effects.error, error, nothing]),
        reach,
        reach <= INERT * np.minimum(reach.max(axis=1), space.rows.spread)[:, None],
    )
