"""A few rows with their scored perturbations, ready to be refitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from limereport.arrays import Ints
from limereport.checks.verdicts import Judgement
from limereport.diagnose.bench import remeasure
from limereport.explain.batched import Measured, fit_runs
from limereport.explain.runs import Runs
from limereport.spaces.perturbations import TabularNeighbourhood
from limereport.spaces.tabular import TabularSpace

# Fits on the same samples share most of their noise, so a few suffice to compare them.
_PAIRED_RUNS, _PAIRED_SAMPLES = 2, 2500
_KEEP_ALL = {"selection": "none"}


def shortened(run: TabularNeighbourhood) -> TabularNeighbourhood:
    return run.split(1, _PAIRED_SAMPLES)[0]


@dataclass(frozen=True)
class Vicinity:
    space: TabularSpace
    judgement: Judgement
    runs: Sequence[TabularNeighbourhood]

    @property
    def everyone(self) -> Ints:
        return np.arange(len(self.space.rows))

    @cached_property
    def paired(self) -> list[TabularNeighbourhood]:
        return [shortened(run) for run in self.runs[:_PAIRED_RUNS]]

    def with_all_features(self, rows: Ints, **changes: object) -> TabularSpace:
        """With no selection, so that the cut hides no weight."""
        return self.space.subset(rows, **_KEEP_ALL, **changes)

    @cached_property
    def measured(self) -> Measured:
        return remeasure(self.space, self.paired)

    @cached_property
    def unselected(self) -> Runs:
        return fit_runs(self.measured, self.space.settings.model_copy(update=_KEEP_ALL))
