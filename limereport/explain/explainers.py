"""Where an analysis gets its runs. Another source of explanations is one more class."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from limereport.common.arrays import Floats, Ints, blocks, seeded
from limereport.execution.workers import Workers
from limereport.explain.batched import draw_run, explain_block, rows_per_task
from limereport.explain.claims import Claims
from limereport.explain.effects import Effects, expected_weights
from limereport.explain.runs import Runs
from limereport.results.subject import Parity
from limereport.spaces.base import Components, Neighbourhood, Space

# lime's forward selection refits once for every slot and step, so wide rows get one refit.
_PARITY_ROWS, _WIDE = 3, 50


class Explainer(ABC):
    """Explains the rows of a space, once or several times each."""

    # Whether our own LIME settings decide the runs, so that causes and remedies can be sought.
    tunable = False

    def __init__(self, space: Space) -> None:
        self.space = space
        # After `explain`: each run's scored perturbations, where all rows share them.
        self.neighbourhoods: Sequence[Neighbourhood] | None = None
        # After `explain`: what was served, where that is audited reason by reason.
        self.claims: Claims | None = None

    @abstractmethod
    def explain(self, workers: Workers) -> Runs: ...

    @property
    def shared_inputs(self) -> int:
        """About how many inputs `explain` has the model score for all the rows together."""
        return 0

    def inputs_of(self, row: int) -> float:
        """Return about how many inputs `explain` has the model score for this row alone."""
        return 0

    @property
    def components(self) -> Components:
        """What the weights of the runs stand for."""
        return self.space.components

    @property
    def sized(self) -> bool:
        """Whether the weights have sizes, and do not merely keep an order."""
        return self.claims is None or self.claims.sized

    def time_calls(self) -> tuple[int, float] | None:
        """Return how often `explain` calls a user's explainer, and the seconds that will take."""
        return None

    def expected_weights(self, effects: Effects) -> tuple[Floats, Floats]:
        """(rows, slots): what the direct test says that each weight should be, and its error."""
        return expected_weights(self.space, effects.curves)

    def parity(self, runs: Runs) -> Parity | None:
        """Measure how far the runs are from stock lime's. None unless they should be equal."""
        return None


class BatchedLime(Explainer):
    """Our own LIME, which fits many rows on one set of perturbations."""

    tunable = True

    def explain(self, workers: Workers) -> Runs:
        space = self.space
        if space.shared:
            runs = range(space.settings.runs)
            self.neighbourhoods = workers.map(draw_run, space, runs, "Scoring perturbations")
        tasks = blocks(np.arange(len(space.rows)), self._rows_per_task)
        return workers.gather(type(self)._explain_rows, self, tasks, "Repeating LIME")

    @property
    def _rows_per_task(self) -> int:
        return rows_per_task(self.space, self.space.settings.runs)

    def _explain_rows(self, rows: Ints) -> Runs:
        return explain_block(self.space, self.neighbourhoods, rows)

    @property
    def shared_inputs(self) -> int:
        return self._samples if self.space.shared else 0

    def inputs_of(self, row: int) -> float:
        return 0 if self.space.shared else self.space.distinct_perturbations(row, self._samples)

    @property
    def _samples(self) -> int:
        return self.space.settings.runs * self.space.settings.samples

    def parity(self, runs: Runs) -> Parity | None:
        return _refit_with_lime(self.space, self.neighbourhoods, runs)


class StockLime(BatchedLime):
    """The lime package, row by row. Our engine adds only where a weight rests on the row alone."""

    _rows_per_task = 1

    def _explain_rows(self, rows: Ints) -> Runs:
        space, settings, row = self.space, self.space.settings, int(rows[0])
        # Only a table's causes are sought, which takes every run. Other data is costly to score.
        is_costly = not space.has_columns and space.slots_of(row)
        drawn = [draw_run(space, 0, row)] if is_costly else self.neighbourhoods
        ours = explain_block(space, drawn, rows)
        weights = np.zeros((1, settings.runs, space.slots))
        score, local = np.full((2, 1, settings.runs), np.nan)
        for run in range(settings.runs if ours.signal is not None and ours.signal[0] else 0):
            rng = seeded(settings.seed, "stock", run, space.rows.numbers[row])
            result = space.stock_run(row, rng)
            weights[0, run, list(result.weights)] = list(result.weights.values())
            score[0, run], local[0, run] = result.score, result.local_prediction
        local = space.rows.scale.invert(local)
        return replace(
            ours, weights=weights, score=score, local_prediction=local, heldout_score=None
        )

    def inputs_of(self, row: int) -> float:
        """lime scores its perturbations whether or not they repeat."""
        return self._samples

    def parity(self, runs: Runs) -> None:
        return None


ENGINES: dict[str, type[Explainer]] = {"batched": BatchedLime, "lime": StockLime}


def _refit_with_lime(
    space: Space, shared: Sequence[Neighbourhood] | None, runs: Runs
) -> Parity | None:
    """Refit the first run of a few rows with lime's `LimeBase`, on the same perturbations."""
    from lime.lime_base import LimeBase
    from sklearn.linear_model import Ridge

    settings = space.settings
    assert runs.signal is not None
    rows = np.flatnonzero(runs.signal)[: 1 if space.slots > _WIDE else _PARITY_ROWS]
    if not len(rows) or runs.score is None or runs.local_prediction is None:
        return None
    base = LimeBase(lambda distance: np.sqrt(np.exp(-(distance**2) / space.kernel_width**2)))
    deviations = []
    for row in map(int, rows):
        neighbourhood = shared[0] if shared else draw_run(space, 0, row)
        design, output = neighbourhood.design(np.array([row])), space.rows.explained[row]
        # With the row moved to all ones, lime ranks slopes by their size, as we do.
        data = np.vstack([design.origin, design.series[design.choice[0]].T]) - design.origin + 1
        labels = np.append(space.rows.scaled[row], neighbourhood.outputs[:, output])
        unit = labels.std() or 1.0  # lime's lasso stops early on tiny outputs
        # A hard row makes scikit-learn warn. What matters is the deviation, which is reported.
        with warnings.catch_warnings(action="ignore"):
            _, pairs, score, local = base.explain_instance_with_data(
                data,
                labels[:, None] / unit,
                np.sqrt(np.append(0, design.squared_distance[0].astype(float))),
                0,
                settings.top,
                settings.selection,
                Ridge(alpha=design.ridge),
            )
        weights = np.zeros(space.slots)
        for slot, weight in pairs:
            weights[slot] = weight * unit
        deviations.append(
            [
                np.abs(weights - runs.weights[row, 0]).max(),
                abs(score - runs.score[row, 0]),
                abs(space.rows.scale.invert(local * unit)[0] - runs.local_prediction[row, 0]),
            ]
        )
    weight, score, local_prediction = np.max(deviations, axis=0)
    return Parity(rows=len(rows), weight=weight, score=score, local_prediction=local_prediction)
