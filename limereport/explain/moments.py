"""The only pass over a run's samples: one weighted moment matrix for each row."""

from dataclasses import dataclass

import numpy as np

from limereport.arrays import Floats, Ints, blocks, concatenate
from limereport.explain.products import weighted_products
from limereport.spaces.base import Design, Neighbourhood, Space
from limereport.spaces.tabular import TabularNeighbourhood

# At worst a design has a series for each slot of each row.
_CELLS_PER_DESIGN = 16_000_000
# A root weight of e^-30 beside the largest adds nothing, and smaller ones are slow subnormals.
_LOWEST_EXPONENT = -30


@dataclass(frozen=True)
class Moments:
    """Moments of [slots..., output] over the perturbations, of which the heaviest weighs 1."""

    total: Floats  # (rows,): sum of the weights
    mean: Floats  # (rows, slots + 1)
    scatter: Floats  # (rows, slots + 1, slots + 1): weighted sums of centred products
    scale: Floats  # (rows,): the heaviest perturbation's real weight
    effective_samples: Floats  # (rows,)
    origin: Floats  # (rows, slots)
    ridge: float


def weighted_moments(
    space: Space, neighbourhood: Neighbourhood, rows: Ints, targets: Floats, target_of_row: Ints
) -> Moments:
    """`targets` is (outputs, samples), centred and scaled so that single precision suffices."""
    cells, width = space.slots * targets.shape[1], space.kernel_width
    if (
        isinstance(neighbourhood, TabularNeighbourhood)
        and not neighbourhood.space.is_slope[rows].any()
        and neighbourhood.space.background.is_large
    ):
        from limereport.explain.counting import count_moments

        own = neighbourhood.space.codes[rows]
        counted = count_moments(neighbourhood.codes, own, targets, target_of_row, width)
        return _moments(*counted, width, np.ones(own.shape), Design.ridge)
    parts = [
        _measure(neighbourhood.design(rows[block]), targets, target_of_row[block], width)
        for block in blocks(np.arange(len(rows)), _CELLS_PER_DESIGN // cells)
    ]
    return parts[0] if len(parts) == 1 else concatenate(parts)


def _measure(design: Design, targets: Floats, target_of_row: Ints, width: float) -> Moments:
    closest = design.squared_distance.min(axis=1)
    root_weight = closest[:, None] - design.squared_distance
    root_weight *= 1 / (4 * width**2)
    if root_weight.min() < _LOWEST_EXPONENT:
        np.maximum(root_weight, _LOWEST_EXPONENT, out=root_weight)
    np.exp(root_weight, out=root_weight)
    weight = np.square(root_weight)

    series = np.vstack([design.series, targets, np.ones_like(targets[0])], dtype=weight.dtype)
    target = len(design.series) + target_of_row
    choice = np.column_stack([design.choice, target, np.full_like(target, len(series) - 1)])
    product = weighted_products(series, choice, weight, root_weight)
    total, sums = product[:, -1, -1], product[:, :-1, -1]
    mean = sums / total[:, None]
    scatter = product[:, :-1, :-1] - sums[:, :, None] * mean[:, None, :]
    squares = np.vecdot(weight, weight)
    return _moments(total, mean, scatter, squares, closest, width, design.origin, design.ridge)


def _moments(
    total: Floats,
    mean: Floats,
    scatter: Floats,
    squared_weights: Floats,
    closest: Floats,
    width: float,
    origin: Floats,
    ridge: float,
) -> Moments:
    return Moments(
        total=total,
        mean=mean,
        scatter=scatter,
        scale=np.exp(closest.astype(np.float64) / (-2 * width**2)),
        effective_samples=total**2 / squared_weights,
        origin=origin,
        ridge=ridge,
    )
