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

from limereport.arrays import Bools, Floats, Ints, blocks, concatenate, ratio, seeded, take, top_set
from limereport.explain.effects import Effects
from limereport.results.tables import STANDARD_ERRORS
from limereport.settings import Settings
from limereport.spaces.base import Space
from limereport.spaces.tabular import TabularSpace
from limereport.workers import Workers

_STEPS_PER_TASK = 60_000
_STRATA, _PLACES = 256, 8
# A row's walks are doubled this many times at most and, where they are cheap, this many.
_DOUBLINGS, _CHEAP_DOUBLINGS = 2, 3
# Cheap walks go on until most of a row's main values have this relative standard error.
_PRECISION = 0.1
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
class _Walks:
    """Arrays are (rows, walks), or (rows, walks, slots)."""

    place: Floats
    weight: Floats
    credit: Floats
    control: Floats  # what the slot alone would be credited with, at the row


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
    size = _STEPS_PER_TASK // (2 * space.orders * space.slots) if space.kind == "table" else 1
    job = _Job(space, effects, wanted, Samplers(space), purpose)
    return concatenate(workers.map(_estimate_rows, job, blocks(rows, size), stage))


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
        own, prediction = rows[cases], space.rows.prediction[rows[cases]]
        drawn = [samplers[row].draw(space.rows.prediction[row], places) for row in own]
        references, weights = (np.array(part) for part in zip(*drawn, strict=True))
        kept = np.repeat(~replaced[cases], draws, axis=0)
        outputs = space.play(np.repeat(own, draws), references.ravel(), kept)
        means = np.average(outputs.reshape(-1, draws), axis=1, weights=weights)
        effects[cases] = np.where(replaced[cases].any(axis=1), prediction - means, 0)
    return effects


def _estimate_rows(job: _Job, rows: Ints) -> Shapley:
    space = job.space
    baseline = np.array([job.samplers[row].baseline for row in rows])
    total = space.rows.prediction[rows] - baseline
    values, error = np.zeros((2, len(rows), space.slots))
    open_rows = np.flatnonzero([space.slots_of(row) > 0 for row in rows])
    walks = None
    for doubling in range(1 + (_CHEAP_DOUBLINGS if space.cheap_walks else _DOUBLINGS)):
        if not len(open_rows):
            break
        own = rows[open_rows]
        more = _walk(job, own, doubling, walks.place.shape[1] if walks else space.orders)
        if walks:
            more = _Walks(**{k: np.hstack([v, vars(more)[k]]) for k, v in vars(walks).items()})
        found = _estimate(more, job.effects.effect[own], total[open_rows])
        values[open_rows], error[open_rows] = found
        unsettled = np.abs(found[0]) <= STANDARD_ERRORS * found[1]
        again = (unsettled & (found[1] > 0) & job.wanted[own]).any(axis=1)
        if space.cheap_walks:
            again |= _imprecise(*found, space.settings)
        open_rows, walks = open_rows[again], take(more, again)
    return Shapley(rows, values, error, baseline)


def _imprecise(values: Floats, error: Floats, settings: Settings) -> Bools:
    sizes = np.abs(values)
    main = top_set(sizes, settings.top_k) & (
        sizes >= settings.negligible * sizes.max(axis=1)[:, None]
    )
    return np.asarray(2 * (main & (error > _PRECISION * sizes)).sum(axis=1) > main.sum(axis=1))


def _walk(job: _Job, rows: Ints, doubling: int, count: int) -> _Walks:
    space, slots = job.space, job.space.slots_of(int(rows[0]))
    place, weight = np.empty((2, len(rows), count))
    reference, part = np.empty((2, len(rows), count), int)
    keys = np.empty((len(rows), count, slots))
    for at, row in enumerate(rows):
        rng = seeded(space.settings.seed, job.purpose, space.rows.numbers[row], doubling)
        place[at] = (np.arange(count) + rng.random(count)) / count
        reference[at], weight[at] = job.samplers[row].draw(space.rows.prediction[row], place[at])
        keys[at] = _spread_keys(rng, count, slots)
        part[at] = rng.integers(2**30) + np.arange(count)

    ends, starts = np.repeat(rows, count), reference.ravel()
    differs = space.differs(ends, starts)
    step = np.empty(differs.shape, np.int16)
    order = (keys.reshape(-1, slots) + ~differs).argsort(axis=1)
    np.put_along_axis(step, order, np.arange(slots, dtype=np.int16), axis=1)
    step[~differs] = -1
    steps = np.array([step, differs.sum(axis=1, keepdims=True) - 1 - step]) * differs
    if isinstance(space, TabularSpace):
        moves = np.diff(space.walk_parts(ends, starts, step, part.ravel()))
    else:
        moves = np.diff(space.walk(ends, starts, step))
    credit = np.take_along_axis(moves, steps, axis=2).mean(axis=0) * differs
    credit = np.pad(credit, ((0, 0), (0, space.slots - slots))).reshape(len(rows), count, -1)
    control = -job.effects.curves[rows[:, None, None], space.points_of(reference)].astype(float)
    return _Walks(place, weight, credit, control)


def _spread_keys(rng: np.random.Generator, count: int, slots: int) -> Floats:
    """(count, slots), to sort the slots by. Each walk's keys are uniform and independent.

    A slot's credit depends on how near an end of the walk it comes, so neighbouring walks put it at
    every distance from the ends.
    """
    strata = np.tile(np.arange(_PLACES)[:, None], (-(-count // _PLACES), 1, slots))
    strata = rng.permuted(strata, axis=1).reshape(-1, slots)[:count]
    within = rng.uniform(-1, 1, strata.shape)
    return np.asarray(0.5 + (np.copysign(strata, within) + within) / (2 * _PLACES))


def _estimate(walks: _Walks, effect: Floats, total: Floats) -> tuple[Floats, Floats]:
    """The values, which add up to `total`, and their standard errors."""
    count = walks.place.shape[1]
    order = np.argsort(walks.place, axis=1)[:, :, None]
    weight = np.take_along_axis(walks.weight[:, :, None], order, axis=1)
    weight /= weight.sum(axis=1, keepdims=True)

    def mean_and_differences(values: Floats) -> tuple[Floats, Floats]:
        """Neighbouring strata are alike, so their differences show the sampling error."""
        values = np.take_along_axis(values, order, axis=1)
        mean = (weight * values).sum(axis=1)
        return mean, np.diff(weight * (values - mean[:, None]), axis=1)

    credit, credit_noise = mean_and_differences(walks.credit)
    control, control_noise = mean_and_differences(walks.control)
    together, alone = (credit_noise * control_noise).sum(axis=1), (control_noise**2).sum(axis=1)
    # A control that does not vary leaves a trace of rounding, which must not be regressed on.
    alone[alone < 1e-20 * control**2] = 0
    usual = np.clip(ratio(together.sum(axis=1), alone.sum(axis=1), 1.0), 0, 2)[:, None]
    # A rare value that no walk met shows as a gap between the control's mean and the effect.
    gap = np.where(np.abs(control - effect) > 1e-6 * np.abs(effect), control - effect, 0)
    prior = _PRIOR_WALKS / count * np.maximum(alone, 2 * gap**2)
    slope = np.clip(ratio(together * (alone > 0) + prior * usual, alone + prior, 0.0), 0, 3)

    values = credit - slope * gap
    left = credit_noise - slope[:, None] * control_noise
    variance = (left**2).sum(axis=1) * count / (2 * (count - 2))
    # A slope that few walks inform is as unsure as the row's controls are poor.
    poor = np.sqrt(ratio((left**2).sum(axis=(1, 2)), (credit_noise**2).sum(axis=(1, 2)), 0.0))
    unsure = np.where(alone > 0, np.minimum(poor[:, None], 0.5), 0.5)
    variance += (gap * usual * unsure * ratio(prior, alone + prior, 0.0)) ** 2
    # What is still missing from the total goes to the values that are least sure.
    doubt = variance + (1e-9 * values) ** 2
    missing = total - values.sum(axis=1)
    values += missing[:, None] * ratio(doubt, doubt.sum(axis=1, keepdims=True), 0.0)
    # A credit that is large once in `count` walks may not have shown yet.
    variance += (variance > 0) * variance.max(axis=1, keepdims=True) / count
    return values, np.sqrt(variance)
