"""LIME repeated for many rows. Where perturbations are shared, the model scores them once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from limereport.arrays import Ints, blocks, concatenate, seeded, take
from limereport.explain.moments import weighted_moments
from limereport.explain.runs import Runs
from limereport.explain.surrogate import fit_surrogates, heldout_score
from limereport.spaces.base import Neighbourhood, Space
from limereport.spaces.rows import Rows
from limereport.workers import Workers

_MOST_ROWS_PER_TASK = 100
_MOMENT_CELLS_PER_TASK = 4_000_000
# Outputs that differ by less than this share of their size differ by rounding alone.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Job:
    """Rows to explain, and the shared neighbourhoods to explain them on, if any."""

    space: Space
    neighbourhoods: Sequence[Neighbourhood] | None


def draw_shared(
    space: Space, workers: Workers, stage: str | None = None
) -> list[Neighbourhood] | None:
    """A scored neighbourhood for each run, or None where each row needs its own."""
    if not space.shared:
        return None
    return workers.map(draw_run, space, range(space.settings.runs), stage)


def draw_run(space: Space, run: int, row: int | None = None) -> Neighbourhood:
    keys = (run,) if row is None else (run, space.rows.numbers[row])
    rng = seeded(space.settings.seed, "lime", *keys)
    # As in lime, the row itself counts as one of the samples.
    return space.neighbourhood(rng, space.settings.samples - 1, row)


def explain(job: Job, workers: Workers, stage: str | None = None) -> Runs:
    size = 1
    if job.neighbourhoods is not None:
        cells = len(job.neighbourhoods) * job.space.slots**2
        size = min(_MOST_ROWS_PER_TASK, _MOMENT_CELLS_PER_TASK // cells)
    tasks = blocks(np.arange(len(job.space.rows)), size)
    return concatenate(workers.map(explain_block, job, tasks, stage))


def explain_block(job: Job, rows: Ints) -> Runs:
    space, settings = job.space, job.space.settings
    own = take(space.rows, rows)
    prediction = own.prediction
    if not space.slots_of(int(rows[0])):
        return _nothing_to_explain(own, settings.runs, space.slots)
    neighbourhoods = job.neighbourhoods or [
        draw_run(space, run, int(rows[0])) for run in range(settings.runs)
    ]

    outputs, target = np.unique(own.explained, return_inverse=True)
    targets = np.array([n.outputs[:, outputs].T for n in neighbourhoods], order="C")
    low, high = targets.min(axis=(0, 2)), targets.max(axis=(0, 2))
    centre = targets.mean(axis=2).mean(axis=0)
    unit = np.where(high > low, high - low, np.where(high != 0, np.abs(high), 1))
    targets = (targets - centre[:, None]) / unit[:, None]
    low, high = np.minimum(low[target], prediction), np.maximum(high[target], prediction)
    signal = high - low > _ROUNDING * np.maximum(np.abs(low), np.abs(high))
    centre, unit = centre[target], unit[target]

    moments = [
        weighted_moments(neighbourhood, rows, run_targets, target, space.kernel_width)
        for neighbourhood, run_targets in zip(neighbourhoods, targets, strict=True)
    ]
    scaled_prediction = (prediction - centre) / unit
    fits = [fit_surrogates(m, scaled_prediction, settings.selection, settings.top) for m in moments]
    heldout = map(heldout_score, fits, moments[1:] + moments[:1])

    weights = np.stack([fit.weights for fit in fits], axis=1) * (unit * signal)[:, None, None]
    local = np.stack([fit.local_prediction for fit in fits], axis=1)
    padding = (0, space.slots - weights.shape[2])
    return Runs(
        weights=np.pad(weights, ((0, 0), (0, 0), padding)),
        score=np.stack([fit.score for fit in fits], axis=1),
        heldout_score=np.stack(list(heldout), axis=1),
        local_prediction=local * unit[:, None] + centre[:, None],
        prediction=prediction,
        output_spread=own.spread,
        boundary=own.boundary,
        signal=signal,
        supported=np.pad(np.mean([f.supported for f in fits], axis=0) >= 0.5, ((0, 0), padding)),
        effective_samples=np.mean([m.effective_samples for m in moments], axis=0),
        variance=np.mean([m.scatter[:, -1, -1] / m.total for m in moments], axis=0) * unit**2,
    )


def _nothing_to_explain(row: Rows, runs: int, slots: int) -> Runs:
    unknown = np.full((1, runs), np.nan)
    return Runs(
        weights=np.zeros((1, runs, slots)),
        score=unknown,
        heldout_score=unknown,
        local_prediction=unknown,
        prediction=row.prediction,
        output_spread=row.spread,
        boundary=row.boundary,
        signal=np.zeros(1, bool),
        supported=np.zeros((1, slots), bool),
        effective_samples=np.zeros(1),
        variance=np.zeros(1),
    )
