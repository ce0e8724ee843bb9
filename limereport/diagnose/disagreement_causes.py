"""Why LIME and SHAP differ on a feature, and which of them the direct test supports.

The way from LIME's contribution to SHAP's value has three steps: keep the feature, give it its
effect at this very value, and let it interact. The longest step in that direction is the cause.
"""

from dataclasses import dataclass

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import Floats, Ints, Texts, blocks, first_true
from limereport.checks.disagreement import alike
from limereport.results.tables import DISPUTED
from limereport.spaces.tabular import TabularSpace
from limereport.workers import Workers

_CASES_PER_TASK = 150


@dataclass(frozen=True)
class DisagreementCauses:
    """Arrays are (rows, slots), and named as in `weights.csv`."""

    disagreement_cause: Texts
    direct_supports: Texts


def explain_disagreements(
    analysis: Analysis, unselected: Floats, direct_sign: Floats, workers: Workers
) -> DisagreementCauses:
    """`unselected` holds the mean weights of fits that keep every feature."""
    space = analysis.table
    cause, supports = np.full((2, *analysis.contribution.shape), "", object)
    if not (analysis.shapley and analysis.disagreement):
        return DisagreementCauses(cause, supports)
    position, slot = np.nonzero(np.isin(analysis.disagreement.agreement, DISPUTED))
    row, agreement = (
        analysis.shapley.rows[position],
        analysis.disagreement.agreement[position, slot],
    )
    lime, shap = analysis.contribution[row, slot], analysis.shapley.values[position, slot]
    kept = unselected[row, slot] * space.components.leverage[row, slot]

    # A rule for a single value, such as a category, cannot be too coarse.
    spreads = [
        space.population.bins[s].spread[space.codes[r, s]] for r, s in zip(row, slot, strict=True)
    ]
    is_slope = space.is_slope[row, slot]
    near = alike(lime, shap)
    ranged = np.flatnonzero((is_slope | (np.array(spreads) > 0)) & ~near)
    tasks = [(row[own], slot[own]) for own in blocks(ranged, _CASES_PER_TASK)]
    alone = np.concatenate([[], *workers.map(_effect_alone, space, tasks)])
    shape = np.zeros(len(row))
    shape[ranged] = alone - np.where(is_slope, kept, _effect_of_bin(analysis, row, slot))[ranged]

    steps = np.array([kept - lime, shape, shap - kept - shape]) * np.sign(shap - lime)
    longest = steps.argmax(axis=0)
    cause[row, slot] = first_true(
        [near | (longest == 0), longest == 2, is_slope],
        ["near_cut", "interaction", "local_slope"],
        "coarse_rule",
    )
    direct = direct_sign[row, slot]
    backs_lime = (direct * lime > 0) & (agreement != "shap_only")
    backs_shap = (direct * shap > 0) & (agreement != "lime_only")
    supports[row, slot] = first_true([backs_lime, backs_shap], ["lime", "shap"], "neither")
    return DisagreementCauses(cause, supports)


def _effect_of_bin(analysis: Analysis, rows: Ints, slots: Ints) -> Floats:
    """With no kernel, which would let the row's other features into the rule's weight."""
    values, outputs = analysis.perturbations.scored
    codes, explained = analysis.table.population.locate(values), analysis.table.rows.explained[rows]
    keys = list(zip(slots, analysis.table.codes[rows, slots], explained, strict=True))
    effects = {}
    for slot, code, output in set(keys):
        inside = outputs[codes[:, slot] == code, output]
        effects[slot, code, output] = (
            inside.mean() - outputs[:, output].mean() if len(inside) else 0
        )
    return np.array([effects[key] for key in keys])


def _effect_alone(space: TabularSpace, cases: tuple[Ints, Ints]) -> Floats:
    """The mean change in the background's outputs when it takes this one value from the row."""
    rows, slots = cases
    game, each = space.game(rows), np.arange(len(rows))
    case, reference = np.indices(game.reference_outputs.shape[:2]).reshape(2, -1)
    outputs = game.play(case, reference, slots[case, None] == np.arange(space.slots))
    change = outputs.reshape(game.reference_outputs.shape) - game.reference_outputs
    return np.asarray(change.mean(axis=1)[each, space.rows.explained[rows]])
