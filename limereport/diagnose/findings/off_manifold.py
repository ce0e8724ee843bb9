"""This finds a model that acts differently on perturbations than on real rows (Slack et al., 2020).

A small model learns the outputs on LIME's perturbations. If what it learned holds on other
perturbations and fails on real rows, LIME is looking at some other behaviour than the real one.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from limereport.analysis import Measurements
from limereport.arrays import Floats
from limereport.diagnose.findings.check import NOTHING, Check, Observation
from limereport.explain.main_effects import MainEffects, fit_main_effects
from limereport.results.summaries import Fact

_FITTED, _TESTED, _FEWEST_REAL_ROWS = 6000, 2000, 30
_MOST_FEATURES = 30
_R2_DROP = 0.5
# Real rows often vary far less than perturbations, which alone can make their R² negative.
_ERROR_RATIO = 2
# A feature drives the output if it explains this share of its variance.
_DRIVING_SHARE = 0.2


@dataclass(frozen=True)
class _Gap:
    """The small model fits perturbations, and fails on real rows."""

    heldout_r2: float
    row_errors: Floats  # of the analysed rows


def _look(analysis: Measurements) -> Observation | None:
    space, sample = analysis.table, analysis.table.population.sample
    if len(sample) < _FEWEST_REAL_ROWS:
        return None
    output = int(np.bincount(space.rows.explained).argmax())
    values, altered = analysis.perturbations.scored
    real = space.sample_outputs
    gap = _find_gap(analysis, analysis.perturbations.main_effects, altered, real, output)
    if gap is None:
        return NOTHING
    # A few extreme outputs can make all of a squared error, so the gap must show in ranks too.
    ranks = pd.DataFrame(np.vstack([altered, real])).rank(pct=True).to_numpy()
    altered, real = np.split(ranks, [len(altered)])
    if not _find_gap(analysis, fit_main_effects(space, values, altered), altered, real, output):
        return NOTHING

    on_real = _variance_shares(analysis, sample, real[:, output])
    on_altered = _variance_shares(analysis, values[:_FITTED], altered[:_FITTED, output])
    is_hidden = on_real >= np.maximum(_DRIVING_SHARE, 2 * on_altered)
    hidden = [analysis.name(feature) for feature in np.argsort(-on_real) if is_hidden[feature]]
    own = np.flatnonzero(space.rows.explained == output)
    fact = Fact(columns=hidden, figures={"heldout_r2": gap.heldout_r2})
    return Observation([fact], hidden, own[np.argsort(-gap.row_errors[own])])


def _find_gap(
    analysis: Measurements, main: MainEffects, altered: Floats, real: Floats, output: int
) -> _Gap | None:
    """Learn one output on the perturbations, and test what was learned on the real rows."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    space, population = analysis.table, analysis.table.population
    values, position = analysis.perturbations.scored[0], main.position(np.array(output))
    strongest = np.argsort(-analysis.importance)[:_MOST_FEATURES]
    unit = altered[:, output].std() or 1.0

    def inputs_and_offset(rows: Floats) -> tuple[Floats, Floats]:
        # Trees learn only what the main effects leave. A category enters as its own effect.
        effects = main.effects(rows)[position] / unit
        numbers = population.offsets(rows, population.mean)
        offset = effects.sum(axis=1) + main.intercept[position] / unit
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
        mimic.fit(inputs, altered[:_FITTED, output] / unit - offset)
        held_error, held_r2 = errors(values[-_TESTED:], altered[-_TESTED:, output])
        real_error, real_r2 = errors(population.sample, real[:, output])
        differs = real_r2 < 0 and held_r2 - real_r2 > _R2_DROP
        if not (differs and real_error.mean() > _ERROR_RATIO * held_error.mean() + 1e-3):
            return None
        return _Gap(held_r2, errors(space.values, space.rows.prediction)[0])


def _variance_shares(analysis: Measurements, values: Floats, outputs: Floats) -> Floats:
    """Return the share of the outputs' variance that each feature explains in a small tree."""
    from sklearn.tree import DecisionTreeRegressor

    population = analysis.table.population
    inputs = population.offsets(values, population.mean)
    tree = DecisionTreeRegressor(max_leaf_nodes=12, min_samples_leaf=10, random_state=0)
    tree.fit(inputs, outputs)
    return np.asarray(tree.feature_importances_ * tree.score(inputs, outputs))


CHECK = Check("off-manifold", "error", _look)
