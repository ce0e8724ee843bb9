"""A model that acts differently on perturbations than on real rows (Slack et al., 2020).

A small model learns the outputs on LIME's perturbations. If what it learned holds on other
perturbations and fails on real rows, LIME is looking at some other behaviour than the real one.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from limereport.analysis import Measurements
from limereport.arrays import Floats
from limereport.diagnose.findings.check import NOTHING, Check, Observation
from limereport.results.summaries import Fact

_FITTED, _TESTED, _FEWEST_REAL_ROWS = 6000, 2000, 30
_MOST_FEATURES = 30
_R2_DROP = 0.5
# Real rows often vary far less than perturbations, which alone can make their R² negative.
_ERROR_RATIO = 2


def _look(analysis: Measurements) -> Observation | None:
    from sklearn.ensemble import HistGradientBoostingRegressor

    space, population = analysis.table, analysis.table.population
    if len(population.sample) < _FEWEST_REAL_ROWS:
        return None
    output = int(np.bincount(space.rows.explained).argmax())
    additive, position = (
        analysis.perturbations.main_effects,
        analysis.perturbations.main_effects.position(np.array(output)),
    )
    values, outputs = analysis.perturbations.scored
    unit = outputs[:, output].std() or 1.0

    def inputs_and_offset(rows: Floats) -> tuple[Floats, Floats]:
        # Trees learn only what the main effects leave. A category enters as its own effect.
        effects = additive.effects(rows)[position] / unit
        numbers = population.offsets(rows, population.mean)
        strongest = np.argsort(-analysis.importance)[:_MOST_FEATURES]
        offset = effects.sum(axis=1) + additive.intercept[position] / unit
        features = np.where(population.spread > 0, numbers, effects)[:, strongest]
        return np.column_stack([features, offset]), offset

    mimic = HistGradientBoostingRegressor(
        learning_rate=0.25, max_iter=30, max_leaf_nodes=12, max_bins=63, random_state=0
    )

    def errors(rows: Floats, actual: Floats) -> tuple[Floats, float]:
        inputs, offset = inputs_and_offset(rows)
        squared = (mimic.predict(inputs) + offset - actual / unit) ** 2
        return squared, float(1 - squared.mean() / max(np.var(actual / unit), 1e-12))

    with threadpool_limits(1, "openmp"):
        inputs, offset = inputs_and_offset(values[:_FITTED])
        mimic.fit(inputs, outputs[:_FITTED, output] / unit - offset)
        held_error, held_r2 = errors(values[-_TESTED:], outputs[-_TESTED:, output])
        real_error, real_r2 = errors(population.sample, space.sample_outputs[:, output])
        differs = real_r2 < 0 and held_r2 - real_r2 > _R2_DROP
        if not (differs and real_error.mean() > _ERROR_RATIO * held_error.mean() + 1e-3):
            return NOTHING
        own = np.flatnonzero(space.rows.explained == output)
        worst = own[np.argsort(-errors(space.values[own], space.rows.prediction[own])[0])]

    return Observation([Fact(figures={"heldout_r2": held_r2})], rows=worst)


CHECK = Check("off-manifold", "error", _look)
