"""How much does a picture's explanation depend on the way that it was cut into regions?"""

from dataclasses import dataclass

import numpy as np

from limereport.common.arrays import Floats, attribution_moved
from limereport.execution.workers import Workers
from limereport.explain.explainers import BatchedLime
from limereport.explain.runs import Runs
from limereport.spaces.image import ImageSpace


@dataclass(frozen=True)
class Recut:
    """How much weight moves with other regions. Arrays are columns of `rows.csv`."""

    segmentation_change: Floats
    segmentation_noise: Floats


def try_other_regions(space: ImageSpace, runs: Runs, workers: Workers) -> Recut:
    """Compare one run with a run on other regions, and with a second run to show the noise."""
    other = space.recut()
    recut = BatchedLime(other).explain(workers).weights
    change, noise = np.full((2, len(recut)), np.nan)
    for row in np.flatnonzero(runs.weights.any(axis=(1, 2))).tolist():
        first, second = map(space.items[row].by_pixel, runs.weights[row, :2])
        change[row] = attribution_moved(first, other.items[row].by_pixel(recut[row, 0]))
        noise[row] = attribution_moved(first, second)
    return Recut(change, noise)
