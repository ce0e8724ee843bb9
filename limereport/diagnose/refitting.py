"""Fits a table's rows again, on perturbations that the model has scored already."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from limereport.arrays import Ints, blocks
from limereport.explain.batched import Measured, fit_runs, measure_block
from limereport.explain.runs import Runs
from limereport.spaces.tabular import TabularNeighbourhood, TabularSpace

_MOST_ROWS_PER_TASK, _CELLS_PER_TASK = 100, 250_000


def row_blocks(space: TabularSpace) -> list[Ints]:
    """Tasks for refitting: two or more, and of one row where each has its own perturbations."""
    size = min(-(-len(space.rows) // 2), _MOST_ROWS_PER_TASK, _CELLS_PER_TASK // space.slots**2)
    return blocks(np.arange(len(space.rows)), size if space.shared else 1)


def remeasure(space: TabularSpace, runs: Sequence[TabularNeighbourhood]) -> Measured:
    own = [replace(run, space=space) for run in runs]
    return measure_block(space, own, np.arange(len(space.rows)))


def refit(space: TabularSpace, runs: Sequence[TabularNeighbourhood]) -> Runs:
    return fit_runs(remeasure(space, runs), space.settings)
