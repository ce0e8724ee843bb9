"""Reduces a run's perturbations to their weighted moments, which are all that LIME's fit needs."""

from dataclasses import dataclass

import numpy as np

from limereport.common.arrays import Floats, Ints, blocks, concatenate, slices
from limereport.spaces.base import Design, Neighbourhood, Space
from limereport.spaces.tabular import TabularNeighbourhood, TabularSpace

# This keeps a design to 64 MB, even if it has a series for each slot of each row.
_CELLS_PER_DESIGN = 16_000_000
# A root weight of e^-30 beside the largest adds nothing, and smaller ones are slow subnormals.
_LOWEST_EXPONENT = -30
# Operands of this size stay in the processor's cache.
_CELLS_PER_PRODUCT = 500_000


@dataclass(frozen=True)
class Moments:
    """Moments of [slots..., output] over the perturbations, of which the heaviest weighs 1."""

    total: Floats  # (rows,): sum of the weights
    mean: Floats  # (rows, slots + 1)
    scatter: Floats  # (rows, slots + 1, slots + 1): weighted sums of centred products
    scale: Floats  # (rows,): the heaviest perturbation's real weight
    effective_samples: Floats  # (rows,): as many equal weights would be as informative
    origin: Floats  # (rows, slots): the row itself, in the design's terms
    ridge: float  # the surrogate's penalty


def weighted_moments(
    space: Space, neighbourhood: Neighbourhood, rows: Ints, targets: Floats, target_of_row: Ints
) -> Moments:
    """Return the moments of one run's perturbations, under the kernel of each of these rows.

    `targets` is (outputs, samples), centred and scaled so that single precision suffices.
    """
    cells, width = space.slots * targets.shape[1], space.kernel_width
    if isinstance(neighbourhood, TabularNeighbourhood) and _can_count(neighbourhood.space, rows):
        from limereport.explain.counting import count_moments

        codes = neighbourhood.space.codes[rows]
        counted = count_moments(neighbourhood.codes, codes, targets, target_of_row, width)
        return _moments(*counted, width, np.ones(codes.shape), Design.ridge)
    parts = [
        _measure(neighbourhood.design(rows[block]), targets, target_of_row[block], width)
        for block in blocks(np.arange(len(rows)), _CELLS_PER_DESIGN // cells)
    ]
    return parts[0] if len(parts) == 1 else concatenate(parts)


def _can_count(space: TabularSpace, rows: Ints) -> bool:
    """Tell whether the rows have only rules, in an analysis that repays loading numba."""
    if space.is_slope[rows].any() or not space.background.is_large:
        return False
    from limereport.common.compiling import can_compile

    return can_compile()


def _measure(design: Design, targets: Floats, target_of_row: Ints, width: float) -> Moments:
    """Return the moments of any design, by matrix products."""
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
    product = _weighted_products(series, choice, root_weight)
    total, sums = product[:, -1, -1], product[:, :-1, -1]
    mean = sums / total[:, None]
    scatter = product[:, :-1, :-1] - sums[:, :, None] * mean[:, None, :]
    squares = np.vecdot(weight, weight)
    return _moments(total, mean, scatter, squares, closest, width, design.origin, design.ridge)


def _weighted_products(series: Floats, choice: Ints, root_weight: Floats) -> Floats:
    """Return (rows, chosen, chosen) sums of weight × a × b, for the series that each row chooses.

    `series` is (series, samples), `choice` is (rows, chosen) and `root_weight` is (rows, samples).
    """
    rows, chosen = choice.shape
    # BLAS is a third faster when the side of the product is a multiple of 8.
    choice = np.pad(choice, ((0, 0), (0, -chosen % 8)), "edge")
    side, samples = choice.shape[1], series.shape[1]
    products = np.empty((rows, side, side), series.dtype)
    for block in slices(rows, _CELLS_PER_PRODUCT // (side * samples)):
        scaled = series[choice[block]]
        scaled[:, :chosen] *= root_weight[block, None]
        np.matmul(scaled, scaled.transpose(0, 2, 1), out=products[block])
    return products[:, :chosen, :chosen].astype(np.float64)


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
    """Complete the moments. `closest` is the squared distance to each row's nearest sample."""
    return Moments(
        total=total,
        mean=mean,
        scatter=scatter,
        scale=np.exp(closest.astype(np.float64) / (-2 * width**2)),
        effective_samples=total**2 / squared_weights,
        origin=origin,
        ridge=ridge,
    )
