"""LIME repeated for many rows. Where perturbations are shared, the model scores them once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from limereport.common.arrays import Bools, Floats, Ints, concatenate, seeded, take
from limereport.explain.kernel_shap import from_lime_masks
from limereport.explain.moments import Moments, weighted_moments
from limereport.explain.runs import Runs
from limereport.explain.surrogate import fit_surrogates, heldout_score
from limereport.options.settings import Settings
from limereport.spaces.base import Neighbourhood, Space
from limereport.spaces.masked import MaskedSpace
from limereport.spaces.rows import Rows

# A task is small enough to share the work among cores, and to show progress.
_MOST_ROWS_PER_TASK = 100
# Rows × runs × slots²: this holds a wide table's sums to about 32 MB a task.
_MOMENT_CELLS_PER_TASK = 4_000_000
# Outputs that differ by less than this share of their size differ by rounding alone.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class BlockMoments:
    """All that a block of rows needs of its samples. Any selection of features can be fitted."""

    rows: Rows
    slots: int  # with padding
    centre: Floats  # (rows,): in the moments, an output is (output − centre) / unit
    unit: Floats
    signal: Bools
    moments: list[Moments]  # by run


def draw_run(space: Space, run: int, row: int | None = None) -> Neighbourhood:
    keys = (run,) if row is None else (run, space.rows.numbers[row])
    rng = seeded(space.settings.seed, "lime", *keys)
    # As in lime, the row itself counts as one of the samples.
    return space.neighbourhood(rng, space.settings.samples - 1, row)


def rows_per_task(space: Space, runs: int) -> int:
    if not space.shared:
        return 1
    return min(_MOST_ROWS_PER_TASK, _MOMENT_CELLS_PER_TASK // (runs * space.slots**2))


def explain_block(space: Space, neighbourhoods: Sequence[Neighbourhood] | None, rows: Ints) -> Runs:
    """Run LIME for some rows. Without shared `neighbourhoods`, draw them around the one row."""
    row, settings = int(rows[0]), space.settings
    if space.slots_of(row):
        runs = range(settings.runs)
        neighbourhoods = neighbourhoods or [draw_run(space, run, row) for run in runs]
        fitted = fit_runs(measure_block(space, neighbourhoods, rows), settings)
    else:
        fitted = _nothing_to_explain(take(space.rows, rows), settings.runs, space.slots)
    if not (isinstance(space, MaskedSpace) and settings.shap_rows):
        return fitted
    # It is done here since, on a cluster, a later task would have to score the masks again.
    return replace(fitted, shapley=from_lime_masks(space, row, neighbourhoods or ())[None])


def measure_block(
    space: Space, neighbourhoods: Sequence[Neighbourhood], rows: Ints
) -> BlockMoments:
    """Compute the weighted sums from which each row's surrogate is fitted in each run."""
    block = take(space.rows, rows)
    outputs, target = np.unique(block.explained, return_inverse=True)
    targets = np.array([n.outputs[:, outputs].T for n in neighbourhoods], order="C")
    low, high = targets.min(axis=(0, 2)), targets.max(axis=(0, 2))
    centre = targets.mean(axis=2).mean(axis=0)
    unit = np.where(high > low, high - low, np.where(high != 0, np.abs(high), 1))
    targets = (targets - centre[:, None]) / unit[:, None]
    low, high = np.minimum(low[target], block.scaled), np.maximum(high[target], block.scaled)
    return BlockMoments(
        rows=block,
        slots=space.slots,
        centre=centre[target],
        unit=unit[target],
        signal=high - low > _ROUNDING * np.maximum(np.abs(low), np.abs(high)),
        moments=[
            weighted_moments(space, neighbourhood, rows, run_targets, target)
            for neighbourhood, run_targets in zip(neighbourhoods, targets, strict=True)
        ],
    )


def fit_runs(measured: BlockMoments, settings: Settings) -> Runs:
    """Fit every run's surrogates, and score each on another run's perturbations too."""
    rows, centre, unit, runs = measured.rows, measured.centre, measured.unit, len(measured.moments)

    def by_run(values: Any) -> Any:
        return values.reshape(runs, len(rows), *values.shape[1:]).swapaxes(0, 1)

    # All runs are fitted at once, as if each had rows of its own.
    moments = concatenate(measured.moments)
    prediction = np.tile((rows.scaled - centre) / unit, runs)
    fits = fit_surrogates(moments, prediction, settings.selection, settings.top)
    earlier = take(fits, np.roll(np.arange(len(prediction)), len(rows)))

    weights = np.zeros((len(rows), runs, measured.slots))
    supported = np.zeros((len(rows), measured.slots), bool)
    unpadded = slice(fits.weights.shape[1])
    scale = (unit * measured.signal)[:, None, None]
    weights[..., unpadded] = by_run(fits.weights) * scale
    supported[:, unpadded] = by_run(fits.supported).mean(axis=1) >= 0.5
    of_all = by_run(fits.unselected)
    unselected = np.zeros((len(rows), 2, measured.slots), np.float32)
    unselected[:, 0, unpadded] = of_all.mean(axis=1)
    unselected[:, 1, unpadded] = of_all.std(axis=1, ddof=runs > 1)
    return Runs(
        weights=weights,
        score=by_run(fits.score),
        heldout_score=np.roll(by_run(heldout_score(earlier, moments)), -1, axis=1),
        local_prediction=rows.scale.invert(
            by_run(fits.local_prediction) * unit[:, None] + centre[:, None]
        ),
        prediction=rows.prediction,
        output_spread=rows.spread,
        boundary=rows.boundary,
        bounds=rows.bounds,
        signal=measured.signal,
        supported=supported,
        effective_samples=by_run(moments.effective_samples).mean(axis=1),
        variance=by_run(moments.scatter[:, -1, -1] / moments.total).mean(axis=1) * unit**2,
        unselected=unselected,
    )


def _nothing_to_explain(row: Rows, runs: int, slots: int) -> Runs:
    """Return empty runs for a row with no slots, such as a blank text."""
    unknown = np.full((1, runs), np.nan)
    return Runs(
        weights=np.zeros((1, runs, slots)),
        score=unknown,
        heldout_score=unknown,
        local_prediction=unknown,
        prediction=row.prediction,
        output_spread=row.spread,
        boundary=row.boundary,
        bounds=row.bounds,
        signal=np.zeros(1, bool),
        supported=np.zeros((1, slots), bool),
        effective_samples=np.zeros(1),
        variance=np.zeros(1),
        unselected=np.zeros((1, 2, slots), np.float32),
    )
