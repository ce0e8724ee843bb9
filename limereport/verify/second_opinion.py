"""Explains a few rows again with the lime and shap packages, whose sampling is their own."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass

import numpy as np

from limereport.arrays import Bools, Floats, Ints, blocks, seeded
from limereport.checks.rates import Noise
from limereport.explain.shapley import shapley_values
from limereport.render.text import clip, series
from limereport.results.results import Results
from limereport.spaces.base import Space
from limereport.spaces.scorer import CELLS_PER_CALL
from limereport.verify.outcome import Outcome
from limereport.workers import Workers

_ROWS, _REPEATS = 3, 10
# The chance that right results fail, for each of the two packages.
_FALSE_ALARM = 1e-4
# Of a row's largest value. It allows for rare events that neither sample saw.
_SLACK = 0.05


@dataclass(frozen=True)
class _Opinion:
    """Arrays are (slots,) of one row."""

    row: int
    stored: Floats
    theirs: Floats
    noise: Noise
    compared: Bools


def second_opinions(stored: Results, space: Space) -> list[Outcome]:
    """`space` holds the rows that `stored` analysed."""
    table = stored.row_table
    shown = np.searchsorted(table.row, [*stored.featured_rows, *stored.least_reliable_rows])
    rows = [row for row in dict.fromkeys(shown.tolist()) if table.verdict[row] != "no_signal"]
    rows = rows[:_ROWS]
    with warnings.catch_warnings(action="ignore"):
        lime = _judge("stock lime", space, [_lime(stored, space, row) for row in rows])
        if stored.comparison is None:
            return [lime, Outcome("shap package", "skip", "the results have no SHAP values")]
        if stored.comparison.method == "file":
            reason = "the SHAP values came from a file, whose background is not known"
            return [lime, Outcome("shap package", "skip", reason)]
        return [lime, _judge("shap package", space, [_shap(stored, space, row) for row in rows])]


def _judge(name: str, space: Space, opinions: list[_Opinion]) -> Outcome:
    count = sum(int(opinion.compared.sum()) for opinion in opinions)
    if not count:
        return Outcome(name, "skip", "no value is steady enough to compare")
    largest_gap = 0.0
    for own in opinions:
        size = max(np.abs(own.stored).max(), np.abs(own.theirs).max())
        margin = own.noise.margin(_FALSE_ALARM / count) + _SLACK * size
        gap = np.abs(own.stored - own.theirs) * own.compared
        slot = int((gap - margin).argmax())
        if gap[slot] > margin[slot]:
            feature = space.components.feature_names[space.components.feature[own.row, slot]]
            text = (
                f"row {space.rows.numbers[own.row]}, {clip(feature)}, is {own.stored[slot]:.4g}, "
                f"but it gives {own.theirs[slot]:.4g} ± {margin[slot]:.2g}"
            )
            return Outcome.of(name, False, text)
        largest_gap = max(largest_gap, gap.max() / (size or 1))
    rows = series(space.rows.numbers[own.row] for own in opinions)
    text = (
        f"{count} values of row{'s' * (len(opinions) > 1)} {rows} agree within sampling error; "
        f"the widest gap is {largest_gap:.1%} of a row’s largest value"
    )
    return Outcome.of(name, True, text)


def _by_slot(stored: Results, space: Space, row: int, *columns: str) -> tuple[Bools, Floats]:
    """Which slots can be told by name, and (columns, slots) stored values, 0 where absent."""
    components, table = space.components, stored.weight_table
    names = [components.feature_names[f] for f in components.feature[row, : space.slots_of(row)]]
    values = np.zeros((len(columns), len(names)))
    for line in np.flatnonzero(table.row == space.rows.numbers[row]):
        if table.feature[line] in names:
            values[:, names.index(table.feature[line])] = [getattr(table, c)[line] for c in columns]
    return np.array([names.count(name) == 1 for name in names]), np.nan_to_num(values)


def _lime(stored: Results, space: Space, row: int) -> _Opinion:
    named, (mean, std, selected) = _by_slot(stored, space, row, "mean", "std", "selected_share")
    weights = np.zeros((_REPEATS, len(named)))
    for repeat, own in enumerate(weights):
        rng = seeded(space.settings.seed, "second opinion", repeat, space.rows.numbers[row])
        found = space.stock_run(row, rng).weights
        own[list(found)] = list(found.values())
    # If both are right, they have one spread. The larger estimate of it is the safe one.
    variance = np.maximum(std, weights.std(axis=0, ddof=1)) ** 2
    noise = Noise.of((variance * (1 / space.settings.runs + 1 / _REPEATS), _REPEATS - 1))
    # A weight at the selection's cut jumps to 0, and lime ranks slopes in another way.
    steady = named & (selected == 1) & (weights != 0).all(axis=0)
    return _Opinion(row, mean, weights.mean(axis=0), noise, steady)


def _shap(stored: Results, space: Space, row: int) -> _Opinion:
    import shap

    named, (values, error) = _by_slot(stored, space, row, "shap", "shap_error")
    game, output, slots = space.game(np.array([row])), space.rows.explained[row], len(named)
    references = game.differs.shape[1]

    def play(masks: Floats, cases: Ints) -> Floats:
        mask, reference = np.divmod(cases, references)
        return game.play(np.zeros_like(cases), reference, masks[mask] == 1)[:, output]

    def worth(masks: Floats) -> Floats:
        """Of coalitions: the mean output with the other slots from each reference."""
        calls = blocks(np.arange(len(masks) * references), CELLS_PER_CALL // slots)
        outputs = np.concatenate([play(masks, cases) for cases in calls])
        return np.asarray(outputs.reshape(len(masks), references).mean(axis=1))

    explainer = shap.KernelExplainer(worth, np.zeros((1, slots)))
    options = {"nsamples": 4 * slots + 40, "l1_reg": False, "silent": True}
    with _global_seed(int(seeded(space.settings.seed, "second opinion", row).integers(2**32))):
        theirs = np.array(
            [explainer.shap_values(np.ones(slots), **options) for _ in range(_REPEATS)]
        )
    ours = error**2, max(1, space.orders - 1)
    if references > 1 and error.any():
        # The stored error includes the choice of references, and here both sides have the same.
        ours = _variance_over_orders(space, row)[:slots], _REPEATS - 1
    noise = Noise.of(ours, (theirs.var(axis=0, ddof=1) / _REPEATS, _REPEATS - 1))
    return _Opinion(row, values, theirs.mean(axis=0), noise, named)


def _variance_over_orders(space: Space, row: int) -> Floats:
    other, values = copy(space), []
    for seed in range(_REPEATS):
        other.settings = space.settings.model_copy(update={"seed": seed})
        values.append(shapley_values(other, np.array([row]), Workers(1)).values[0])
    return np.asarray(np.var(values, axis=0, ddof=1))


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """shap draws from NumPy's global generator."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
