"""Interventional Shapley values of the explained output, against all the reference rows.

A *walk* goes from a reference row to the analysed row, one slot at a time in a random order, and
credits each slot with the step that it makes. Each is made in its order and in the reverse. Every
row draws its own references, so the error of a value includes the chance in choosing them. Four
things keep that error small:

- References are drawn evenly along their outputs, and more often where those are extreme.
- Orders are drawn so that each slot comes early and late equally often.
- A credit is corrected by the row's own curve at that reference, whose true mean is the effect.
- More walks are made only for the rows where a sign that matters is unsettled or, where walks are
  cheap, whose main values are still imprecise.
"""

from dataclasses import dataclass

import numpy as np

from limereport.arrays import (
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
from limereport.explain.effects import Effects
from limereport.results.tables import STANDARD_ERRORS
from limereport.settings import Settings
from limereport.spaces.base import Space, Walks
from limereport.workers import Workers

_ROWS_PER_TASK, _STEPS_PER_TASK = 128, 120_000
_STRATA, _PLACES = 256, 8
# A row's walks are doubled this many times at most and, where they are cheap, this many.
_DOUBLINGS, _CHEAP_DOUBLINGS = 3, 4
# Cheap walks go on until most of a row's main values have this relative standard error.
_PRECISION = 0.09
# A slot's own correction is pulled towards the row's as if by this many walks.
_PRIOR_WALKS = 4


@dataclass(frozen=True)
class Shapley:
    """SHAP values, for some of the analysed rows."""

    rows: Ints
    values: Floats  # (rows, slots); NaN where a user's file gave none
    error: Floats  # (rows, slots): standard error; NaN where it is not known
    baseline: Floats  # (rows,)
    method: str = "sampled"

    @property
    def settled(self) -> Bools:
        """Where a value's sign is beyond doubt."""
        return np.abs(self.values) > STANDARD_ERRORS * np.nan_to_num(self.error)

    def of_rows(self, rows: Ints) -> "Shapley":
        """The values of these analysed rows, which must all have some."""
        return take(self, np.searchsorted(self.rows, rows))

    def signs(self, rows: int) -> Floats:
        """(rows, slots) over all analysed rows: 0 where a sign is unsettled or was not sought."""
        signs = np.zeros((rows, self.values.shape[1]), np.float32)
        signs[self.rows] = np.where(self.settled, np.sign(self.values), 0)
        return signs


class ReferenceSampler:
    """Draws references for a row, with the weights that make their mean unbiased."""

    def __init__(self, outputs: Floats) -> None:
        self.baseline = float(outputs.mean())
        self._order = np.argsort(outputs, kind="stable")
        self._edges = np.unique(np.linspace(0, len(outputs), _STRATA + 1).astype(int))
        self._middle = float(np.median(outputs))
        distance = np.abs(outputs[self._order] - self._middle)
        self._unit = float(distance.mean()) or 1.0
        squares = np.add.reduceat((distance / self._unit) ** 2, self._edges[:-1])
        self._squares = squares / np.diff(self._edges)

    def draw(self, prediction: float, places: Floats) -> tuple[Ints, Floats]:
        """The references at these `places` in [0, 1), and their weights."""
        # A walk's credits are about as large as the way from the reference to the row.
        size = np.sqrt(1 + ((prediction - self._middle) / self._unit) ** 2 + self._squares)
        reach = np.append(0, np.cumsum(size * np.diff(self._edges)))
        position = np.interp(places * reach[-1], reach, self._edges).astype(int)
        position = np.minimum(position, self._edges[-1] - 1)
        return self._order[position], 1 / size[np.searchsorted(self._edges, position, "right") - 1]


class Samplers:
    """The sampler of each analysed row. A table's rows share one for each output."""

    def __init__(self, space: Space) -> None:
        own = np.arange(len(space.rows))
        self._key = space.rows.explained if space.kind == "table" else own
        self._space, self._made = space, dict[int, ReferenceSampler]()

    def __getitem__(self, row: int) -> ReferenceSampler:
        key = int(self._key[row])
        if key not in self._made:
            self._made[key] = ReferenceSampler(self._space.reference_outputs(row))
        return self._made[key]


@dataclass(frozen=True)
class _Job:
    space: Space
    effects: Effects
    wanted: Bools
    samplers: Samplers
    purpose: str


@dataclass(frozen=True)
class _Tally:
    """Weighted sums over each row's walks, as (rows, slots). Further walks add to them.

    A *control* is what the slot alone would be credited with, at the row. Neighbouring strata are
    alike, so the differences between them, the *noise*, show the sampling error.
    """

    weight: Floats  # (rows, 1)
    credit: Floats
    control: Floats
    credit_noise: Floats  # squared
    control_noise: Floats
    noise_together: Floats

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(**{name: own + vars(other)[name] for name, own in vars(self).items()})


def shapley_values(
    space: Space,
    effects: Effects,
    wanted: Bools,
    rows: Ints,
    workers: Workers,
    purpose: str = "shap",
    stage: str | None = None,
) -> Shapley:
    """`wanted` is (all rows, slots): the signs that are worth more walks to settle.

    Another `purpose` gives other random draws.
    """
    size = min(_ROWS_PER_TASK, _STEPS_PER_TASK // (space.orders * space.slots), len(rows) // 2)
    size = size if space.kind == "table" else 1
    job = _Job(space, effects, wanted, Samplers(space), purpose)
    return workers.gather(_estimate_rows, job, blocks(rows, size), stage)


def joint_effects(
    space: Space, rows: Ints, replaced: Bools, draws: int = 64, shift: float = 0.5
) -> Floats:
    """Each row's output, less its mean with these slots together taken from one reference row.

    `replaced` is (cases, slots), with a case for each of `rows`. A row's cases share their draws.
    Another `shift` in (0, 1) gives other references.
    """
    samplers, effects = Samplers(space), np.zeros(len(rows))
    places = (np.arange(draws) + shift) / draws
    size = _STEPS_PER_TASK // draws if space.kind == "table" else 1
    for cases in blocks(np.arange(len(rows)), size):
        own, prediction = rows[cases], space.rows.scaled[rows[cases]]
        drawn = [samplers[row].draw(space.rows.scaled[row], places) for row in own]
        references, weights = (np.array(part) for part in zip(*drawn, strict=True))
        kept = np.repeat(~replaced[cases], draws, axis=0)
        outputs = space.play(np.repeat(own, draws), references.ravel(), kept)
        means = np.average(outputs.reshape(-1, draws), axis=1, weights=weights)
        effects[cases] = np.where(replaced[cases].any(axis=1), prediction - means, 0)
    return effects


def _estimate_rows(job: _Job, rows: Ints) -> Shapley:
    space = job.space
    baseline = np.array([job.samplers[row].baseline for row in rows])
    total = space.rows.scaled[rows] - baseline
    values, error = np.zeros((2, len(rows), space.slots))
    open_rows = np.flatnonzero([space.slots_of(row) > 0 for row in rows])
    tally, count = None, 0
    for doubling in range(1 + (_CHEAP_DOUBLINGS if space.cheap_walks else _DOUBLINGS)):
        if not len(open_rows):
            break
        own = rows[open_rows]
        added = count or space.orders
        more, count = _walk(job, own, doubling, added), count + added
        tally = tally + more if tally else more
        found = _estimate(tally, count, job.effects.effect[own], total[open_rows])
        values[open_rows], error[open_rows] = found
        unsettled = np.abs(found[0]) <= STANDARD_ERRORS * found[1]
        again = (unsettled & (found[1] > 0) & job.wanted[own]).any(axis=1)
        if space.cheap_walks:
            again |= _imprecise(*found, space.settings)
        open_rows, tally = open_rows[again], take(tally, again)
    error[:, space.slots_of(int(rows[0])) :] = 0  # padding
    return Shapley(rows, values, error, baseline)


def _imprecise(values: Floats, error: Floats, settings: Settings) -> Bools:
    sizes = np.abs(values)
    main = top_set(sizes, settings.top_k) & not_negligible(sizes, settings.negligible)
    return np.asarray(2 * (main & (error > _PRECISION * sizes)).sum(axis=1) > main.sum(axis=1))


def _walk(job: _Job, rows: Ints, doubling: int, count: int) -> _Tally:
    space, slots, seed = job.space, job.space.slots_of(int(rows[0])), job.space.settings.seed
    # Each row deals the slots anew into these orders, which is far quicker than drawing its own.
    keys = _spread_keys(seeded(seed, f"{job.purpose} orders", doubling), count, slots)
    orders = keys.argsort(axis=1).argsort(axis=1).astype(np.int16)
    weight = np.empty((len(rows), count))
    reference, part = np.empty((2, len(rows), count), int)
    step = np.empty((len(rows), count, slots), np.int16)
    for at, row in enumerate(rows):
        rng = seeded(seed, job.purpose, space.rows.numbers[row], doubling)
        places = (np.arange(count) + rng.random(count)) / count
        reference[at], weight[at] = job.samplers[row].draw(space.rows.scaled[row], places)
        step[at] = orders.take(rng.permutation(slots), axis=1)
        part[at] = rng.integers(2**30) + np.arange(count)

    walks = Walks(rows.repeat(count), reference.ravel(), step.reshape(-1, slots), part.ravel())
    there, back = space.walk(walks, job.effects.curves).swapaxes(0, 1)
    credit = np.zeros((len(rows), count, space.slots))
    credit[..., :slots] = _along_lines(np.diff(there - back), walks.step).reshape(step.shape) / 2
    points = space.points_of(reference).reshape(len(rows), -1)
    control = _along_lines(-job.effects.curves[rows].astype(float), points).reshape(credit.shape)
    return _tally(weight, credit, control)


def _along_lines(values: Floats, positions: Ints) -> Floats:
    """`take_along_axis` on the last of two, in a third of its time."""
    starts = values.shape[1] * np.arange(len(values))
    return np.asarray(values.take(positions + starts[:, None]))


def _tally(weight: Floats, credit: Floats, control: Floats) -> _Tally:
    """Of (rows, walks) weights and (rows, walks, slots) values, which it uses up."""
    total = weight.sum(axis=1, keepdims=True)

    def sum_and_noise(values: Floats) -> tuple[Floats, Floats]:
        summed = np.einsum("rw,rws->rs", weight, values)
        values -= (summed / total)[:, None]
        values *= weight[:, :, None]
        return summed, np.diff(values, axis=1)

    (credits, first), (controls, second) = sum_and_noise(credit), sum_and_noise(control)
    pairs = (first, first), (second, second), (first, second)
    return _Tally(total, credits, controls, *(np.einsum("rws,rws->rs", *pair) for pair in pairs))


def _spread_keys(rng: np.random.Generator, count: int, slots: int) -> Floats:
    """(count, slots), to sort the slots by. Each walk's keys are uniform and independent.

    A slot's credit depends on how near an end of the walk it comes, so neighbouring walks put it at
    every distance from the ends.
    """
    strata = np.tile(np.arange(_PLACES)[:, None], (-(-count // _PLACES), 1, slots))
    strata = rng.permuted(strata, axis=1).reshape(-1, slots)[:count]
    within = rng.uniform(-1, 1, strata.shape)
    return np.asarray(0.5 + (np.copysign(strata, within) + within) / (2 * _PLACES))


def _estimate(tally: _Tally, count: int, effect: Floats, total: Floats) -> tuple[Floats, Floats]:
    """The values, which add up to `total`, and their standard errors, after `count` walks."""
    credit, control = tally.credit / tally.weight, tally.control / tally.weight
    noise, alone, together = (
        own / tally.weight**2
        for own in (tally.credit_noise, tally.control_noise, tally.noise_together)
    )
    # A control that does not vary leaves a trace of rounding, which must not be regressed on.
    alone[alone < 1e-20 * control**2] = 0
    usual = np.clip(ratio(together.sum(axis=1), alone.sum(axis=1), 1.0), 0, 2)[:, None]
    # A rare value that no walk met shows as a gap between the control's mean and the effect.
    gap = np.where(np.abs(control - effect) > 1e-6 * np.abs(effect), control - effect, 0)
    prior = _PRIOR_WALKS / count * np.maximum(alone, 2 * gap**2)
    slope = np.clip(ratio(together * (alone > 0) + prior * usual, alone + prior, 0.0), 0, 3)

    values = credit - slope * gap
    left = np.maximum(noise - 2 * slope * together + slope**2 * alone, 0)
    variance = left * count / (2 * (count - 2))
    # A slope that few walks inform is as unsure as the row's controls are poor.
    poor = np.sqrt(ratio(left.sum(axis=1), noise.sum(axis=1), 0.0))
    unsure = np.where(alone > 0, np.minimum(poor[:, None], 0.5), 0.5)
    variance += (gap * usual * unsure * ratio(prior, alone + prior, 0.0)) ** 2
    # What is still missing from the total goes to the values that are least sure.
    doubt = variance + (1e-9 * values) ** 2
    missing = total - values.sum(axis=1)
    values += missing[:, None] * ratio(doubt, doubt.sum(axis=1, keepdims=True), 0.0)
    # A credit that is large once in `count` walks may not have shown yet, even as a trace.
    variance += variance.max(axis=1, keepdims=True) / count
    return values, np.sqrt(variance)
