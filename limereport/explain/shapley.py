"""Estimates interventional Shapley values of the explained output, against all reference rows.

A feature's value is its mean marginal contribution, over permutations that turn a reference row
into the analysed row. Every row draws references for itself, so a value's standard error includes
that choice. Four things keep the error small:

- Each permutation is paired with its reverse.
- References are stratified by their outputs, and extreme ones are drawn more often.
- Permutations are stratified, so that each feature comes early and late equally often.
- The row's curves are control variates, since their means, the effects, are known.

Texts and pictures have a single reference, and get their values from `kernel_shap.py`.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from limereport.common.arrays import (
    Bools,
    Floats,
    Ints,
    blocks,
    not_negligible,
    ratio,
    seeded,
    take,
    top_set,
)
from limereport.execution.workers import Workers
from limereport.explain import kernel_shap
from limereport.explain.effects import Effects
from limereport.explain.permutations import Permutations, marginal_contributions, take_by_line
from limereport.options.settings import Settings
from limereport.results.tables import STANDARD_ERRORS
from limereport.spaces.base import Space
from limereport.spaces.masked import MaskedSpace
from limereport.spaces.tabular import TabularSpace

# A task has at most so many rows, and steps of their first permutations, to bound its memory.
_ROWS_PER_TASK, _STEPS_PER_TASK = 128, 120_000
# References are sorted by output into so many strata, each with its own rate of sampling.
_REFERENCE_STRATA = 256
# Among this many neighbouring permutations, a slot comes once at each distance from the ends.
_PLACE_STRATA = 8

# Where the model must be called, a row gets at least this many pairs of permutations. With fewer,
# the standard errors would be unreliable.
FEWEST_PAIRS = 16
# The permutations of a table with so few features are short, so it can afford more.
_FEW_FEATURES, _PAIRS_OF_FEW_FEATURES = 8, 24
# A row's noise is the reference outputs' standard deviation, over the size of what there is to
# attribute. Beyond the noise that is usual for an even outcome, its pairs grow with the square
# root of it, up to this factor. Rows near the baseline of a rare outcome need the most.
_USUAL_NOISE, _MOST_PAIRS_FACTOR = 0.3, 2.5

# A replica's permutations are cheap, so a row starts with these pairs. They are doubled, at most
# so many times, until most of its main values have this relative standard error.
_CHEAP_PAIRS, _DOUBLINGS, _PRECISION = 48, 4, 0.09
# A slot's control-variate coefficient is shrunk towards the row's, as if by this many pairs.
_PRIOR_PAIRS = 4
# A joint effect is a mean over so many references, which give it an error of a few percent.
_JOINT_REFERENCES = 64


@dataclass(frozen=True)
class Shapley:
    """SHAP values, for some of the analysed rows."""

    rows: Ints
    values: Floats  # (rows, slots); NaN where a user's file gave none
    error: Floats  # (rows, slots): standard error; NaN where it is not known
    baseline: Floats  # (rows,)
    method: str = "sampled"

    def of_rows(self, rows: Ints) -> Self:
        """Return the values of these analysed rows, which must all have some."""
        return take(self, np.searchsorted(self.rows, rows))

    def signs(self, rows: int) -> Floats:
        """(rows, slots), over all analysed rows: each sign that is beyond doubt, and else 0."""
        is_settled = np.abs(self.values) > STANDARD_ERRORS * np.nan_to_num(self.error)
        signs = np.zeros((rows, self.values.shape[1]), np.float32)
        signs[self.rows] = np.where(is_settled, np.sign(self.values), 0)
        return signs


class _ReferenceSampler:
    """Draws references by importance sampling, given the explained output of each."""

    def __init__(self, outputs: Floats) -> None:
        self.baseline, self.deviation = float(outputs.mean()), float(outputs.std())
        self._order = np.argsort(outputs, kind="stable")
        self._edges = np.unique(np.linspace(0, len(outputs), _REFERENCE_STRATA + 1).astype(int))
        self._median = float(np.median(outputs))
        distance = np.abs(outputs[self._order] - self._median)
        self._unit = float(distance.mean()) or 1.0
        squares = np.add.reduceat((distance / self._unit) ** 2, self._edges[:-1])
        self._mean_squares = squares / np.diff(self._edges)

    def draw(self, output: float, quantiles: Floats) -> tuple[Ints, Floats]:
        """Return the references at these quantiles, and the weights that make a mean unbiased."""
        # Marginal contributions are about as large as the distance from the reference to the row.
        rate = np.sqrt(1 + ((output - self._median) / self._unit) ** 2 + self._mean_squares)
        cumulative = np.append(0, np.cumsum(rate * np.diff(self._edges)))
        position = np.interp(quantiles * cumulative[-1], cumulative, self._edges).astype(int)
        position = np.minimum(position, self._edges[-1] - 1)
        return self._order[position], 1 / rate[np.searchsorted(self._edges, position, "right") - 1]


def _samplers(space: TabularSpace) -> list[_ReferenceSampler]:
    """Return each analysed row's sampler. Rows that explain the same output share one."""
    outputs, position = np.unique(space.rows.explained, return_inverse=True)
    samplers = [_ReferenceSampler(space.reference.outputs[:, output]) for output in outputs]
    return [samplers[index] for index in position]


@dataclass(frozen=True)
class _Job:
    """What every task of a table needs."""

    space: TabularSpace
    effects: Effects
    samplers: list[_ReferenceSampler]


@dataclass(frozen=True)
class _Sums:
    """Weighted sums over each row's permutations, as (rows, slots). Further ones add to them.

    A slot's control variate is its contribution if it came last. Neighbouring strata are alike, so
    the differences between them, the *noise*, show the sampling error.
    """

    weight: Floats  # (rows, 1)
    contribution: Floats
    control: Floats
    contribution_noise: Floats  # squared
    control_noise: Floats  # squared
    cross_noise: Floats  # the product of the two

    @classmethod
    def of(cls, weight: Floats, contribution: Floats, control: Floats) -> Self:
        """Sum (rows, pairs, slots) values, which are overwritten, by (rows, pairs) weights."""
        total = weight.sum(axis=1, keepdims=True)
        sums, noises = [], []
        for values in (contribution, control):
            sums.append(np.einsum("rp,rps->rs", weight, values))
            values -= (sums[-1] / total)[:, None]
            values *= weight[:, :, None]
            noises.append(np.diff(values, axis=1))
        products = (noises[0], noises[0]), (noises[1], noises[1]), noises
        return cls(total, *sums, *(np.einsum("rps,rps->rs", *pair) for pair in products))

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: sums + vars(other)[name] for name, sums in vars(self).items()})


def shapley_values(
    space: Space, effects: Effects, rows: Ints, workers: Workers, from_lime: Floats | None = None
) -> Shapley:
    """Estimate the values of some analysed rows. `from_lime` is `Runs.shapley`."""
    stage = "Computing SHAP"
    if isinstance(space, MaskedSpace):
        return workers.gather(_estimate_parts, (space, from_lime), blocks(rows, 1), stage)
    assert isinstance(space, TabularSpace)
    steps = _least_pairs(space) * space.slots
    size = min(_ROWS_PER_TASK, _STEPS_PER_TASK // steps, len(rows) // 2)
    job = _Job(space, effects, _samplers(space))
    return workers.gather(_estimate_features, job, blocks(rows, size), stage)


def inputs_per_row(space: TabularSpace) -> int:
    """Return about how many inputs the model scores for one row's values, if it is called."""
    return 2 * _least_pairs(space) * space.slots


def joint_effects(space: Space, rows: Ints, replaced: Bools) -> Floats:
    """Return each row's output, less its mean with these (rows, slots) replaced together."""
    if isinstance(space, MaskedSpace):
        masks = zip(rows, ~replaced[:, None], strict=True)
        without = [space.outputs_with(row, kept)[0] for row, kept in masks]
        return np.asarray(space.rows.scaled[rows] - without)
    assert isinstance(space, TabularSpace)
    samplers, effects = _samplers(space), space.rows.scaled[rows]
    quantiles = (np.arange(_JOINT_REFERENCES) + 0.5) / _JOINT_REFERENCES
    for block in blocks(np.arange(len(rows)), _STEPS_PER_TASK // len(quantiles)):
        drawn = [samplers[row].draw(space.rows.scaled[row], quantiles) for row in rows[block]]
        references, weights = (np.array(part) for part in zip(*drawn, strict=True))
        kept = np.repeat(~replaced[block], len(quantiles), axis=0)
        outputs = space.mixed_outputs(rows[block].repeat(len(quantiles)), references.ravel(), kept)
        effects[block] -= np.average(outputs.reshape(weights.shape), axis=1, weights=weights)
    return effects


def _estimate_parts(job: tuple[MaskedSpace[Any], Floats | None], rows: Ints) -> Shapley:
    """Estimate the values of one text or picture, unless LIME's runs have given them."""
    (space, from_lime), row = job, int(rows[0])
    if from_lime is None or np.isnan(from_lime[row]).any():
        values, error = kernel_shap.from_new_masks(space, row)
    else:
        values, error = from_lime[row]
    return Shapley(rows, values[None], error[None], space.reference_outputs(row))


def _estimate_features(job: _Job, rows: Ints) -> Shapley:
    """Estimate the values of a block of a table's rows."""
    space = job.space
    baseline = np.array([job.samplers[row].baseline for row in rows])
    total, effect = space.rows.scaled[rows] - baseline, job.effects.effect[rows]
    values, error = np.zeros((2, len(rows), space.slots))
    first_pairs = _first_pairs(job, rows, np.abs(effect).sum(axis=1) + np.abs(total))
    for pairs in np.unique(first_pairs).tolist():
        active = np.flatnonzero(first_pairs == pairs)
        sums = _sample(job, rows[active], pairs, 0)
        values[active], error[active] = _estimate(sums, pairs, effect[active], total[active])
        for doubling in range(_DOUBLINGS if space.background.has_cheap_permutations else 0):
            again = _is_imprecise(values[active], error[active], space.settings)
            if not again.any():
                break
            active = active[again]
            sums = take(sums, again) + _sample(job, rows[active], pairs, doubling + 1)
            pairs *= 2
            values[active], error[active] = _estimate(sums, pairs, effect[active], total[active])
    return Shapley(rows, values, error, baseline)


def _least_pairs(space: TabularSpace) -> int:
    if space.background.has_cheap_permutations:
        return _CHEAP_PAIRS
    return FEWEST_PAIRS if space.slots > _FEW_FEATURES else _PAIRS_OF_FEW_FEATURES


def _first_pairs(job: _Job, rows: Ints, attributed: Floats) -> Ints:
    """Return how many pairs each row starts with, given the size of what there is to attribute.

    Where the model must be called, a row gets no more. To stop once a few permutations agree would
    save less, since the rows that stop first are those whose error was underestimated.
    """
    least = _least_pairs(job.space)
    if job.space.background.has_cheap_permutations:
        return np.full(len(rows), least)
    noise = ratio([job.samplers[row].deviation for row in rows], attributed, np.inf)
    factor = np.clip(np.sqrt(noise / _USUAL_NOISE), 1, _MOST_PAIRS_FACTOR)
    return np.asarray(_PLACE_STRATA * np.round(least * factor / _PLACE_STRATA), int)


def _is_imprecise(values: Floats, error: Floats, settings: Settings) -> Bools:
    """(rows,): where most of a row's main values are less precise than is wanted."""
    sizes = np.abs(values)
    main = top_set(sizes, settings.top_k) & not_negligible(sizes, settings.negligible)
    return np.asarray(2 * (main & (error > _PRECISION * sizes)).sum(axis=1) > main.sum(axis=1))


def _sample(job: _Job, rows: Ints, pairs: int, doubling: int) -> _Sums:
    """Draw and score so many pairs of permutations for each row."""
    space, slots, seed = job.space, job.space.slots, job.space.settings.seed
    # Each row shuffles its slots into these places, which is far quicker than drawing them anew.
    places = _stratified_places(seeded(seed, "shap orders", doubling), pairs, slots)
    weight = np.empty((len(rows), pairs))
    reference, part = np.empty((2, len(rows), pairs), int)
    place = np.empty((len(rows), pairs, slots), np.int16)
    for at, row in enumerate(rows):
        rng = seeded(seed, "shap", space.rows.numbers[row], doubling)
        quantiles = (np.arange(pairs) + rng.random(pairs)) / pairs
        reference[at], weight[at] = job.samplers[row].draw(space.rows.scaled[row], quantiles)
        place[at] = places.take(rng.permutation(slots), axis=1)
        part[at] = rng.integers(2**30) + np.arange(pairs)

    drawn = rows.repeat(pairs), reference.ravel(), place.reshape(-1, slots), part.ravel()
    contribution = marginal_contributions(space, Permutations(*drawn), job.effects.curves)
    # The control variate is read from each row's curve, at the reference row's values.
    points = space.reference.points[reference].reshape(len(rows), -1)
    control = take_by_line(-job.effects.curves[rows].astype(float), points)
    return _Sums.of(weight, contribution.reshape(place.shape), control.reshape(place.shape))


def _stratified_places(rng: np.random.Generator, pairs: int, slots: int) -> Ints:
    """(pairs, slots): each slot's place in uniformly random permutations.

    A slot's contribution depends on how near an end it comes, so neighbouring permutations put it
    at every distance from the ends. `pairs` is a multiple of the number of those strata.
    """
    strata = np.tile(np.arange(_PLACE_STRATA)[:, None], (pairs // _PLACE_STRATA, 1, slots))
    strata = rng.permuted(strata, axis=1).reshape(pairs, slots)
    within = rng.uniform(-1, 1, strata.shape)
    # A key's size is its distance from the middle, and its sign chooses the end.
    keys = np.copysign(strata, within) + within
    return np.asarray(keys.argsort(axis=1).argsort(axis=1), np.int16)


def _estimate(sums: _Sums, pairs: int, effect: Floats, total: Floats) -> tuple[Floats, Floats]:
    """Return (rows, slots) values that add up to `total`, and their standard errors."""
    contribution, control = sums.contribution / sums.weight, sums.control / sums.weight
    noise, control_noise, cross_noise = (
        squares / sums.weight**2
        for squares in (sums.contribution_noise, sums.control_noise, sums.cross_noise)
    )
    # A control that does not vary leaves a trace of rounding, which must not be regressed on.
    control_noise[control_noise < 1e-20 * control**2] = 0
    varies = control_noise > 0
    # The control's sampling error is known. It also reveals a rare value that was never drawn.
    miss = np.where(np.abs(control - effect) > 1e-6 * np.abs(effect), control - effect, 0)

    # Coefficients are near 1 for an additive model. The limits curb the pull of a wild draw.
    of_row = np.clip(ratio(cross_noise.sum(axis=1), control_noise.sum(axis=1), 1.0), 0, 2)[:, None]
    prior = _PRIOR_PAIRS / pairs * np.maximum(control_noise, 2 * miss**2)
    shrunk = ratio(cross_noise * varies + prior * of_row, control_noise + prior, 0.0)
    coefficient = np.clip(shrunk, 0, 3)
    values = contribution - coefficient * miss

    residual = noise - 2 * coefficient * cross_noise + coefficient**2 * control_noise
    residual = np.maximum(residual, 0)
    variance = residual * pairs / (2 * (pairs - 2))
    # Add the variance of the coefficient. Where it rests on the prior, its relative error is taken
    # to be the share of the noise that the row's controls leave, and at most a half.
    unexplained = np.sqrt(ratio(residual.sum(axis=1), noise.sum(axis=1), 0.0))
    relative_error = np.where(varies, np.minimum(unexplained[:, None], 0.5), 0.5)
    variance += (miss * of_row * relative_error * ratio(prior, control_noise + prior, 0.0)) ** 2

    # What is still missing from the total goes to the values that are least sure.
    doubt = variance + (1e-9 * values) ** 2
    missing = total - values.sum(axis=1)
    values += missing[:, None] * ratio(doubt, doubt.sum(axis=1, keepdims=True), 0.0)
    # A contribution that is large once in so many permutations may not have been drawn yet.
    variance += variance.max(axis=1, keepdims=True) / pairs
    return values, np.sqrt(variance)
