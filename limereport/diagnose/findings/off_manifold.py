"""Finds a model that acts differently on perturbations than on real rows (Slack et al., 2020).

A small model learns the outputs on LIME's perturbations. If what it learned holds on other
perturbations and fails on real rows, LIME is looking at some other behaviour than the real one.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from limereport.analysis import Measurements
from limereport.common.arrays import Floats
from limereport.diagnose.findings.check import NOTHING, Check, Observation
from limereport.explain.main_effects import MainEffects, fit_main_effects
from limereport.results.summaries import Fact

# The small model is fitted and tested on this many perturbations and features, to stay quick.
_FITTED, _TESTED, _MOST_FEATURES = 6000, 2000, 30
# An R² of fewer real rows would be mostly noise.
_FEWEST_REAL_ROWS = 30
# On real rows, R² must be negative and lower by this much, since an honest model loses a little.
_R2_DROP = 0.5
# The squared error must grow by this factor too. Real rows often vary far less than perturbations,
# which alone can make their R² negative.
_ERROR_RATIO = 2
# Up to this correlation, the small model has lost even the order of the real rows' outputs.
_NO_CORRELATION = 0.1
# A feature drives the output if it explains this share of its variance, which a few at most can.
_DRIVING_SHARE = 0.2


@dataclass(frozen=True)
class _Fit:
    """The small model's predictions beside the model's outputs."""

    predicted: Floats
    actual: Floats

    @property
    def error(self) -> float:
        return float(np.mean((self.predicted - self.actual) ** 2))

    @property
    def r2(self) -> float:
        return 1 - self.error / max(float(self.actual.var()), 1e-12)

    @property
    def correlation(self) -> float:
        covariance = np.cov(self.predicted, self.actual)
        return float(covariance[0, 1] / max(np.sqrt(covariance.diagonal().prod()), 1e-12))


@dataclass(frozen=True)
class _Failure:
    """The small model fits perturbations, and fails on real rows."""

    heldout_r2: float
    real_correlation: float
    row_errors: Floats  # of the analysed rows


def _look(analysis: Measurements) -> Observation | None:
    """Find whether the model behaves differently on LIME's perturbations than on real rows."""
    space, sample = analysis.table, analysis.table.population.sample
    if len(sample) < _FEWEST_REAL_ROWS:
        return None
    output = int(np.bincount(space.rows.explained).argmax())
    values, altered = analysis.perturbations.scored
    real = space.sample_outputs
    failure = _find_failure(analysis, analysis.perturbations.main_effects, altered, real, output)
    if failure is None:
        return NOTHING
    # A few extreme outputs can make all of a squared error, so it must show in ranks too.
    ranks = pd.DataFrame(np.vstack([altered, real])).rank(pct=True).to_numpy()
    altered, real = np.split(ranks, [len(altered)])
    main = fit_main_effects(space, values, altered)
    if (in_ranks := _find_failure(analysis, main, altered, real, output)) is None:
        return NOTHING

    on_real = _variance_shares(analysis, sample, real[:, output])
    on_altered = _variance_shares(analysis, values[:_FITTED], altered[:_FITTED, output])
    is_hidden = on_real >= np.maximum(_DRIVING_SHARE, 2 * on_altered)
    hidden = [analysis.name(feature) for feature in np.argsort(-on_real) if is_hidden[feature]]
    # Features with heavy tails are perturbed far more widely than real rows lie. The small model
    # is then coarse near those rows, but the same features drive them in the same direction.
    if not hidden and in_ranks.real_correlation > _NO_CORRELATION:
        return NOTHING
    rows = np.flatnonzero(space.rows.explained == output)
    fact = Fact(columns=hidden, figures={"heldout_r2": failure.heldout_r2})
    return Observation([fact], hidden, rows[np.argsort(-failure.row_errors[rows])])


def _find_failure(
    analysis: Measurements, main: MainEffects, altered: Floats, real: Floats, output: int
) -> _Failure | None:
    """Learn one output on the perturbations. Return None unless that fails on the real rows."""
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

    def predict(rows: Floats) -> Floats:
        inputs, offset = inputs_and_offset(rows)
        return np.asarray(mimic.predict(inputs) + offset)

    with threadpool_limits(1, "openmp"):
        inputs, offset = inputs_and_offset(values[:_FITTED])
        mimic.fit(inputs, altered[:_FITTED, output] / unit - offset)
        heldout = _Fit(predict(values[-_TESTED:]), altered[-_TESTED:, output] / unit)
        on_real = _Fit(predict(population.sample), real[:, output] / unit)
        differs = on_real.r2 < min(0, heldout.r2 - _R2_DROP)
        if not (differs and on_real.error > _ERROR_RATIO * heldout.error + 1e-3):
            return None
        row_errors = np.abs(predict(space.values) - space.rows.scaled / unit)
    return _Failure(heldout.r2, on_real.correlation, row_errors)


def _variance_shares(analysis: Measurements, values: Floats, outputs: Floats) -> Floats:
    """Return the share of the outputs' variance that each feature explains in a small tree."""
    from sklearn.tree import DecisionTreeRegressor

    population = analysis.table.population
    inputs = population.offsets(values, population.mean)
    tree = DecisionTreeRegressor(max_leaf_nodes=12, min_samples_leaf=10, random_state=0)
    tree.fit(inputs, outputs)
    return np.asarray(tree.feature_importances_ * tree.score(inputs, outputs))


CHECK = Check("off-manifold", "error", _look)
