"""The only pass over a run's samples: one weighted moment matrix for each row."""

from dataclasses import dataclass

import numpy as np

from limereport.arrays import Floats, Ints, blocks
from limereport.spaces.base import Neighbourhood

# Rows are multiplied a few at a time, so that their samples stay in the processor's cache.
_CELLS_PER_PRODUCT = 500_000
# A root weight of e^-30 beside the largest adds nothing, and smaller ones are slow subnormals.
_LOWEST_EXPONENT = -30
# Sums about zero lose digits when the mean is large beside the spread. Only those are centred.
_FAR_FROM_ZERO = 0.8
# A wild outlier's squared distances overflow, and infinity less infinity is no weight at all.
_FARTHEST = 1e30


@dataclass(frozen=True)
class Moments:
    """Of [slots..., output] over the perturbations, with the heaviest one weighing 1."""

    total: Floats  # (rows,): sum of the weights
    mean: Floats  # (rows, slots + 1)
    scatter: Floats  # (rows, slots + 1, slots + 1): weighted sums of centred products
    scale: Floats  # (rows,): the heaviest perturbation's real weight
    effective_samples: Floats  # (rows,)
    origin: Floats  # (rows, slots)
    ridge: float


def weighted_moments(
    neighbourhood: Neighbourhood, rows: Ints, targets: Floats, target_of_row: Ints, width: float
) -> Moments:
    """`targets` is (outputs, samples), centred and scaled so that single precision suffices."""
    products, nearest, squares, origins, centres = [], [], [], [], []
    first = neighbourhood.design(rows[:1])
    _, slots, samples = first.values.shape
    dtype = first.squared_distance.dtype
    step = max(1, _CELLS_PER_PRODUCT // (slots * samples))
    targets = targets.astype(dtype)
    # BLAS is a third faster when the side of the product is a multiple of 8.
    buffer = np.zeros((min(step, len(rows)), -(-(slots + 2) // 8) * 8, samples), dtype)

    for block in blocks(np.arange(len(rows)), step):
        design = first if len(rows) == 1 else neighbourhood.design(rows[block])
        distance = np.minimum(design.squared_distance, _FARTHEST)
        closest = distance.min(axis=1, keepdims=True)
        exponent = (closest - distance) / dtype.type(4 * width**2)
        root_weight = np.exp(np.maximum(exponent, _LOWEST_EXPONENT))
        far = np.abs(design.centre) > _FAR_FROM_ZERO
        centre = (design.centre * far).astype(dtype)

        scaled = buffer[: len(block)]
        values = design.values
        if values.dtype == bool or far.any():
            scaled[:, :slots] = values.view(np.uint8) if values.dtype == bool else values
            values = scaled[:, :slots]
            values[far] -= centre[far][:, None]
        np.multiply(values, root_weight[:, None], out=scaled[:, :slots])
        np.multiply(targets[target_of_row[block]], root_weight, out=scaled[:, slots])
        scaled[:, slots + 1] = root_weight
        products.append(scaled @ scaled.transpose(0, 2, 1))

        weight = root_weight * root_weight
        squares.append(np.vecdot(weight, weight))
        nearest.append(closest[:, 0])
        origins.append(design.origin)
        centres.append(centre)

    product = np.concatenate(products).astype(np.float64)
    total, sums = product[:, slots + 1, slots + 1], product[:, : slots + 1, slots + 1]
    mean = sums / total[:, None]
    scatter = product[:, : slots + 1, : slots + 1] - sums[:, :, None] * mean[:, None, :]
    mean[:, :slots] += np.concatenate(centres)
    return Moments(
        total=total,
        mean=mean,
        scatter=scatter,
        scale=np.exp(np.concatenate(nearest).astype(np.float64) / (-2 * width**2)),
        effective_samples=total**2 / np.concatenate(squares),
        origin=np.concatenate(origins),
        ridge=first.ridge,
    )
