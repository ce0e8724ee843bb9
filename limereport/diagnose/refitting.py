"""Fits a table's rows again, on perturbations that the model has scored already."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from limereport.common.arrays import blocks, concatenate
from limereport.explain.batched import BlockMoments, explain_block, measure_block, rows_per_task
from limereport.explain.runs import Runs
from limereport.spaces.tabular import TabularNeighbourhood, TabularSpace


def remeasure(space: TabularSpace, runs: Sequence[TabularNeighbourhood]) -> BlockMoments:
    """Return the moments of a few rows, from which any selection of features can be fitted."""
    return measure_block(space, _seen_from(space, runs), np.arange(len(space.rows)))


def refit(space: TabularSpace, runs: Sequence[TabularNeighbourhood]) -> Runs:
    """Fit all the rows of a space, under its settings."""
    parts = blocks(np.arange(len(space.rows)), rows_per_task(space, len(runs)))
    return concatenate([explain_block(space, _seen_from(space, runs), rows) for rows in parts])


def _seen_from(
    space: TabularSpace, runs: Sequence[TabularNeighbourhood]
) -> list[TabularNeighbourhood]:
    return [replace(run, space=space) for run in runs]
