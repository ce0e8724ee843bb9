"""Why LIME and SHAP differ on a feature, and which of them the direct test supports.

The way from LIME's contribution to SHAP's value has three steps: keep the feature, give it its
effect at this exact value, and let it interact. The longest step in that direction is the cause.
"""

from dataclasses import dataclass

import numpy as np

from limereport.analysis import Analysis
from limereport.checks.disagreement import alike
from limereport.common.arrays import Floats, Ints, Texts, first_true, not_negligible, ratio
from limereport.results.tables import DISPUTED, STANDARD_ERRORS


@dataclass(frozen=True)
class DisagreementCauses:
    """Why each weight differs from SHAP. Arrays are (rows, slots) columns of `weights.csv`."""

    disagreement_cause: Texts
    direct_supports: Texts


def explain_disagreements(analysis: Analysis, unselected: Floats) -> DisagreementCauses:
    """Name the causes. `unselected` holds the mean weights of fits that keep every feature."""
    space = analysis.table
    cause, supports = np.full((2, *analysis.contribution.shape), "", object)
    if not (analysis.compared and analysis.disagreement):
        return DisagreementCauses(cause, supports)
    position, slot = np.nonzero(np.isin(analysis.disagreement.agreement, DISPUTED))
    row = analysis.compared.rows[position]
    agreement = analysis.disagreement.agreement[position, slot]
    lime, shap = analysis.contribution[row, slot], analysis.compared.values[position, slot]
    kept = unselected[row, slot] * space.contribution_per_weight[row, slot]

    # A rule for a single value, such as a category, cannot be too coarse.
    pairs = zip(space.population.bins, space.codes.T, strict=True)
    is_range = np.transpose([bins.spread[codes] > 0 for bins, codes in pairs])[row, slot]
    is_slope = space.is_slope[row, slot]
    near = alike(lime, shap)
    of_bin, of_value = _main_effects(analysis, row, slot)
    shape = (of_value - np.where(is_slope, kept, of_bin)) * ((is_slope | is_range) & ~near)

    steps = np.array([kept - lime, shape, shap - kept - shape]) * np.sign(shap - lime)
    longest = steps.argmax(axis=0)
    cause[row, slot] = first_true(
        [near | (longest == 0), longest == 2, is_slope],
        ["near_cut", "interaction", "local_slope"],
        "coarse_rule",
    )
    effect, sizes = analysis.effects.effect, np.abs(analysis.effects.effect)
    decided = not_negligible(sizes, analysis.settings.negligible)
    decided &= sizes > STANDARD_ERRORS * analysis.effects.error
    direct = (effect * decided)[row, slot]
    backs_lime = (direct * lime > 0) & (agreement != "shap_only")
    backs_shap = (direct * shap > 0) & (agreement != "lime_only")
    supports[row, slot] = first_true([backs_lime, backs_shap], ["lime", "shap"], "neither")
    return DisagreementCauses(cause, supports)


def _main_effects(analysis: Analysis, rows: Ints, slots: Ints) -> tuple[Floats, Floats]:
    """Return the effect of each row's bin, and of its exact value, on the rows' mean curve."""
    space, grid = analysis.table, analysis.table.grid
    of_bin, of_value = np.zeros((2, len(rows)))
    for output in np.unique(space.rows.explained[rows]):
        curve = analysis.effects.curves[space.rows.explained == output].mean(axis=0, dtype=float)
        curve -= grid.by_slot(grid.share * curve)[grid.slot]
        for slot in np.unique(slots):
            points = (grid.slot == slot) & grid.ordered
            cases = np.flatnonzero((slots == slot) & (space.rows.explained[rows] == output))
            if points.any():
                inside = grid.share[points] * (
                    space.background.grid_bins[points] == space.codes[rows[cases], slot, None]
                )
                of_bin[cases] = ratio(inside @ curve[points], inside.sum(axis=1), 0.0)
                values = np.nan_to_num(space.values[rows[cases], slot])
                of_value[cases] = np.interp(values, grid.value[points], curve[points])
    return of_bin, of_value
