"""The lime package itself: as an engine, and as a witness for ours."""

import warnings
from dataclasses import replace

import numpy as np

from limereport.arrays import Ints, concatenate, seeded
from limereport.explain.batched import Job, draw_run, explain_block
from limereport.explain.runs import Runs
from limereport.results.subject import Parity
from limereport.workers import Workers

# lime's forward selection refits once for every slot and step, so wide rows get one refit.
_PARITY_ROWS, _WIDE = 3, 50


def explain_with_stock(job: Job, workers: Workers, stage: str | None = None) -> Runs:
    return concatenate(workers.map(stock_runs, job, range(len(job.space.rows)), stage))


def stock_runs(job: Job, row: int) -> Runs:
    """lime's runs for one row. It does not say where a weight rests on the row alone: we do."""
    space, settings = job.space, job.space.settings
    first = job.neighbourhoods or [draw_run(space, 0, row)] if space.slots_of(row) else None
    ours = explain_block(replace(job, neighbourhoods=first and first[:1]), np.array([row]))
    weights = np.zeros((1, settings.runs, space.slots))
    score, local = np.full((2, 1, settings.runs), np.nan)
    for run in range(settings.runs if ours.signal is not None and ours.signal[0] else 0):
        rng = seeded(settings.seed, "stock", run, space.rows.numbers[row])
        result = space.stock_run(row, rng)
        weights[0, run, list(result.weights)] = list(result.weights.values())
        score[0, run], local[0, run] = result.score, result.local_prediction
    return replace(ours, weights=weights, score=score, local_prediction=local, heldout_score=None)


def measure_parity(job: Job, runs: Runs, candidates: Ints) -> Parity | None:
    """Refit the first run of a few rows with lime's `LimeBase`, on the same perturbations."""
    from lime.lime_base import LimeBase
    from sklearn.linear_model import Ridge

    space, settings = job.space, job.space.settings
    rows = candidates[: 1 if space.slots > _WIDE else _PARITY_ROWS]
    if not len(rows) or runs.score is None or runs.local_prediction is None:
        return None
    base = LimeBase(lambda distance: np.sqrt(np.exp(-(distance**2) / space.kernel_width**2)))
    deviations = []
    for row in map(int, rows):
        neighbourhood = job.neighbourhoods[0] if job.neighbourhoods else draw_run(space, 0, row)
        design, output = neighbourhood.design(np.array([row])), space.rows.explained[row]
        # With the row moved to all ones, lime ranks slopes by their size, as we do.
        data = np.vstack([design.origin, design.series[design.choice[0]].T]) - design.origin + 1
        labels = np.append(space.rows.prediction[row], neighbourhood.outputs[:, output])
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
                abs(local[0] * unit - runs.local_prediction[row, 0]),
            ]
        )
    weight, score, local_prediction = np.max(deviations, axis=0)
    return Parity(rows=len(rows), weight=weight, score=score, local_prediction=local_prediction)
