"""Fits a table's rows again, on perturbations that the model has scored already."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from limereport.arrays import Ints, blocks, concatenate
from limereport.explain.batched import BlockMoments, explain_block, measure_block, rows_per_task
from limereport.explain.runs import Runs
from limereport.spaces.tabular import TabularNeighbourhood, TabularSpace


def row_blocks(space: TabularSpace, runs: int) -> list[Ints]:
    """Two or more tasks for refitting, each of which keeps the moments of this many runs."""
    size = min(-(-len(space.rows) // 2), rows_per_task(space, runs))
    return blocks(np.arange(len(space.rows)), size)


def remeasure(space: TabularSpace, runs: Sequence[TabularNeighbourhood]) -> BlockMoments:
    own = [replace(run, space=space) for run in runs]
    return measure_block(space, own, np.arange(len(space.rows)))


def refit(space: TabularSpace, runs: Sequence[TabularNeighbourhood]) -> Runs:
    own = [replace(run, space=space) for run in runs]
    parts = blocks(np.arange(len(space.rows)), rows_per_task(space, len(runs)))
    return concatenate([explain_block(space, own, rows) for rows in parts])
