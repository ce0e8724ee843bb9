"""The model's output at the row, less its mean with one feature redrawn outside the row's bin."""

from typing import Any

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import Bools, Floats, Ints, blocks, first_true, seeded
from limereport.checks.disagreement import STANDARD_ERRORS
from limereport.spaces.population import differs
from limereport.spaces.tabular import TabularSpace
from limereport.workers import Workers

DRAWS = 32
_ROWS_PER_TASK = 250


def test_directly(analysis: Analysis, workers: Workers) -> dict[str, Any]:
    case, space = analysis, analysis.table
    stability = case.judgement.stability
    agreement = np.full(stability.main.shape, "", object)
    if case.disagreement:
        agreement = case.over_all_rows(case.disagreement.agreement, "")
    tested = (stability.main | (agreement != "")) & (space.share < 1)

    tasks = blocks(np.arange(len(space.rows)), _ROWS_PER_TASK)
    parts = workers.map(_test_rows, (space, tested), tasks, "Testing reasons")
    effect, error = np.concatenate(parts, axis=1)

    largest = np.fmax(np.abs(effect), stability.magnitude).max(axis=1, keepdims=True)
    decided = np.abs(effect) > np.maximum(
        STANDARD_ERRORS * error, case.settings.negligible * largest
    )
    # A slope's sign says nothing of this row until it is multiplied by the row's value.
    claimed = np.sign(np.where(space.is_slope, case.contribution, stability.mean))
    outcome = first_true(
        [~tested | ~stability.matters, ~decided | (claimed == 0), np.sign(effect) == claimed],
        ["", "undecided", "agrees"],
        "opposite",
    )
    return {
        "direct_effect": effect,
        "direct_error": error,
        "direct_test": outcome,
        "direct_sign": np.where(decided, np.sign(effect), 0),
        "refuted": (agreement == "opposite") & (outcome == "opposite"),
        # It must be quotable too, which a later finding can still rule out.
        "confirmed": (agreement == "agrees") & (outcome == "agrees"),
    }


def _test_rows(job: tuple[TabularSpace, Bools], rows: Ints) -> Floats:
    """(2, rows, features): the effect and its standard error."""
    space, tested = job
    result = np.full((2, len(rows), space.slots), np.nan)
    position, slot = np.nonzero(tested[rows])
    if not len(slot):
        return result
    row = rows[position]
    redrawn = np.empty((len(row), DRAWS))
    for feature, code in set(zip(slot.tolist(), space.codes[row, slot].tolist(), strict=True)):
        redrawn[(slot == feature) & (space.codes[row, slot] == code)] = _redraw(
            space, feature, code
        )

    # Categories and whole numbers repeat, and each distinct input is scored once.
    is_new = np.ones(redrawn.shape, bool)
    is_new[:, 1:] = differs(redrawn[:, 1:], redrawn[:, :-1])
    pair, _ = np.nonzero(is_new)
    inputs = space.values[row[pair]]
    inputs[np.arange(len(pair)), slot[pair]] = redrawn[is_new]
    scored = space.population.predict(inputs)[np.arange(len(pair)), space.rows.explained[row[pair]]]
    outputs = scored[np.cumsum(is_new) - 1].reshape(redrawn.shape)

    result[0, position, slot] = space.rows.prediction[row] - outputs.mean(axis=1)
    result[1, position, slot] = outputs.std(axis=1, ddof=1) / np.sqrt(DRAWS)
    return result


def _redraw(space: TabularSpace, feature: int, code: int) -> Floats:
    """Values outside one bin, spread evenly over the others, in order."""
    rng = seeded(space.settings.seed, "direct test", feature, code)
    bins = space.population.bins[feature]
    chosen = bins.choose((np.arange(DRAWS) + rng.random(DRAWS)) / DRAWS, without=code)
    return np.sort(bins.draw(chosen, rng.random(DRAWS)))
