"""Explains a few rows again by other means: the lime and shap packages, and the model alone.

Recomputing the results would repeat a fault of ours, and these share none of our estimators.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from limereport.checks.rates import Noise
from limereport.common.arrays import Bools, Floats, Ints, blocks, evenly, global_seed, seeded
from limereport.encoding.prepared import CELLS_PER_CALL
from limereport.explain.shapley import FEWEST_PAIRS
from limereport.render.text import clip, series
from limereport.results.results import Results
from limereport.spaces.base import Space
from limereport.verify.outcome import Outcome

# Few rows, since the packages are slow. Ten repeats give a usable estimate of their noise.
_ROWS, _REPEATS = 3, 10
# The chance that right results fail, for each of the three opinions.
_FALSE_ALARM = 1e-4
# Of a row's largest value. It allows for rare events that neither sample saw.
_SLACK = 0.05
# Of an effect's own size, which its grid gives only roughly where a curve is steep.
_EFFECT_SLACK = 0.2
# Of a group's effect, which rests on a few dozen real rows.
_GROUP_SLACK = 0.5
# Beyond these costs, the reference rows are taken at even steps.
_CELLS_FOR_SHAP, _FEWEST_REFERENCES, _MOST_REFERENCES_OF_AN_EFFECT = 4_000_000, 1000, 20_000


@dataclass(frozen=True)
class _Opinion:
    """One row's stored values beside another method's. Arrays are (slots,)."""

    row: int
    stored: Floats
    theirs: Floats
    noise: Noise
    compared: Bools
    allowance: Floats | float = 0  # for what is not sampling error


def second_opinions(stored: Results, space: Space) -> list[Outcome]:
    """Check a few rows' effects, weights and SHAP values. `space` holds the analysed rows."""
    table, decision = stored.row_table, stored.decision
    numbers = [*(decision.example_rows[:1] if decision else ()), *stored.featured_rows]
    shown = np.searchsorted(table.row, [*numbers, *stored.least_reliable_rows]).tolist()
    rows = [row for row in dict.fromkeys(shown) if table.verdict[row] != "no_signal"][:_ROWS]

    def ask(name: str, opinion: Callable[[Results, Space, int], _Opinion]) -> Outcome:
        with warnings.catch_warnings(action="ignore"):
            return _judge(name, space, [opinion(stored, space, row) for row in rows])

    outcomes = [ask("effects", _effects)]
    # An audit ran no LIME of ours, so there is nothing to ask the package about.
    if stored.served is None:
        outcomes.append(ask("stock lime", _lime))
    if np.isnan(stored.weight_table.shap).all():
        return [*outcomes, Outcome("shap package", "skip", "the results have no SHAP values")]
    if "compare" in stored.provenance.sha256 or (
        stored.comparison and stored.comparison.method == "file"
    ):
        reason = "the SHAP values came from a file, whose background is not known"
        return [*outcomes, Outcome("shap package", "skip", reason)]
    return [*outcomes, ask("shap package", _shap)]


def _judge(name: str, space: Space, opinions: list[_Opinion]) -> Outcome:
    """Fail if any stored value is further from the other method's than their errors allow."""
    count = sum(int(opinion.compared.sum()) for opinion in opinions)
    if not count:
        return Outcome(name, "skip", "no value is steady enough to compare")
    largest_gap = 0.0
    for opinion in opinions:
        size = max(np.abs(opinion.stored).max(), np.abs(opinion.theirs).max())
        margin = opinion.noise.margin(_FALSE_ALARM / count) + _SLACK * size + opinion.allowance
        gap = np.abs(opinion.stored - opinion.theirs) * opinion.compared
        slot = int((gap - margin).argmax())
        if gap[slot] > margin[slot]:
            feature = space.components.feature_names[space.components.feature[opinion.row, slot]]
            number = space.rows.numbers[opinion.row]
            text = (
                f"row {number}, {clip(feature)}, is {opinion.stored[slot]:.4g}, "
                f"but this gives {opinion.theirs[slot]:.4g} ± {margin[slot]:.2g}"
            )
            return Outcome.of(name, False, text)
        largest_gap = max(largest_gap, gap.max() / (size or 1))
    rows = series(space.rows.numbers[opinion.row] for opinion in opinions)
    text = (
        f"{count} values of row{'s' * (len(opinions) > 1)} {rows} agree within their error; "
        f"the widest gap is {largest_gap:.1%} of a row’s largest value"
    )
    return Outcome.of(name, True, text)


def _slot_names(space: Space, row: int) -> list[str]:
    components = space.components
    return [components.feature_names[f] for f in components.feature[row, : space.slots_of(row)]]


def _by_slot(stored: Results, space: Space, row: int, *columns: str) -> tuple[Bools, Floats]:
    """Return a mask of the slots with a unique name, and the (columns, slots) stored values."""
    names, table = _slot_names(space, row), stored.weight_table
    values = np.zeros((len(columns), len(names)))
    for line in np.flatnonzero(table.row == space.rows.numbers[row]):
        if table.feature[line] in names:
            values[:, names.index(table.feature[line])] = [getattr(table, c)[line] for c in columns]
    return np.array([names.count(name) == 1 for name in names]), np.nan_to_num(values)


def _lime(stored: Results, space: Space, row: int) -> _Opinion:
    named, (mean, std, selected) = _by_slot(stored, space, row, "mean", "std", "selected_share")
    weights = np.zeros((_REPEATS, len(named)))
    for repeat, run in enumerate(weights):
        rng = seeded(space.settings.seed, "second opinion", repeat, space.rows.numbers[row])
        found = space.stock_run(row, rng).weights
        run[list(found)] = list(found.values())
    # If both are right, they have one spread. The larger estimate of it is the safe one.
    variance = np.maximum(std, weights.std(axis=0, ddof=1)) ** 2
    noise = Noise.of((variance * (1 / space.settings.runs + 1 / _REPEATS), _REPEATS - 1))
    # A weight at the selection's cut jumps to 0, and lime ranks slopes in another way.
    steady = named & (selected == 1) & (weights != 0).all(axis=0)
    return _Opinion(row, mean, weights.mean(axis=0), noise, steady)


def _shap(stored: Results, space: Space, row: int) -> _Opinion:
    """Estimate a row's SHAP values with shap's `KernelExplainer`."""
    import shap

    named, (values, error) = _by_slot(stored, space, row, "shap", "shap_error")
    outputs, slots = space.reference_outputs(row), len(named)
    coalitions = 4 * slots + 40
    affordable = max(_FEWEST_REFERENCES, _CELLS_FOR_SHAP // (coalitions * slots))
    references = np.argsort(outputs, kind="stable")[evenly(len(outputs), affordable)]
    # The repeats share the references out, unless they are too few for that to save much.
    is_shared_out = len(references) >= _REPEATS**2
    theirs, sizes = np.zeros((_REPEATS, slots)), np.zeros(_REPEATS)
    with global_seed(space.settings.seed, row):
        for repeat in range(_REPEATS):
            part = references[repeat::_REPEATS] if is_shared_out else references
            explainer = shap.KernelExplainer(
                partial(_coalition_values, space, row, part), np.zeros((1, slots))
            )
            theirs[repeat] = explainer.shap_values(
                np.ones(slots), nsamples=coalitions, l1_reg=False, silent=True
            )
            sizes[repeat] = len(part)
    noise = Noise.of(
        (error**2, FEWEST_PAIRS - 2),
        (theirs.var(axis=0, ddof=1) / _REPEATS, _REPEATS - 1),
    )
    # Extreme references that were left out could have moved any one value by this much.
    unseen = abs(outputs.mean() - outputs[references].mean())
    # With --shap-rows, a row may have no values.
    compared = named & values.any()
    return _Opinion(row, values, np.average(theirs, 0, sizes), noise, compared, unseen)


def _coalition_values(space: Space, row: int, references: Ints, masks: Floats) -> Floats:
    """Return each coalition's mean output, with the other slots from each reference."""
    outputs = []
    for cases in blocks(np.arange(len(masks) * len(references)), CELLS_PER_CALL // masks.shape[1]):
        mask, reference = np.divmod(cases, len(references))
        outputs.append(space.ask_model(row, references[reference], masks[mask] == 1))
    return np.asarray(np.concatenate(outputs).reshape(len(masks), -1).mean(axis=1))


def _effects(stored: Results, space: Space, row: int) -> _Opinion:
    """Measure a row's reasons by their definition, without the grid or the replica."""
    named, (effect, error) = _by_slot(stored, space, row, "effect", "effect_error")
    names, tested = _slot_names(space, row), stored.reason_table
    lines = np.flatnonzero(tested.row == space.rows.numbers[row]) if tested else np.empty(0, int)
    reasons = {tested.feature[line]: tested.effect[line] for line in lines} if tested else {}
    compared = named & np.isin(names, list(reasons))
    # A row with no tested reason still has a largest effect.
    largest = np.abs(effect).argmax()
    compared[largest] = named[largest]
    # Against the best values, only each column's effect from the average row can be checked.
    groups = stored.reason_groups if stored.settings.reference != "best" else []
    members = {group.columns[0]: group.columns for group in groups if group.columns[0] in reasons}
    theirs, slack = np.zeros(len(named)), np.full(len(named), _EFFECT_SLACK)
    for slot in np.flatnonzero(compared):
        references = space.references_along(int(slot), _MOST_REFERENCES_OF_AN_EFFECT)
        if names[slot] in members:
            effect[slot], slack[slot] = reasons[names[slot]], _GROUP_SLACK
        kept = 1.0 * ~np.isin(names, members.get(names[slot], [names[slot]]))
        theirs[slot] = (
            space.rows.scaled[row] - _coalition_values(space, row, references, kept[None])[0]
        )
    # The stated error is not estimated from a sample, so it has ample degrees of freedom.
    noise = Noise.of((error**2, 1000))
    return _Opinion(row, effect, theirs, noise, compared, slack * np.abs(theirs))
