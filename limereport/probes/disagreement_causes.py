"""Why LIME and SHAP differ on a feature, and which of them the direct test supports.

The way from LIME's contribution to SHAP's value has three steps: keep the feature, give it its
true shape, and let it interact. The longest step in that direction is the cause.
"""

import numpy as np

from limereport.checks.case import Evidence
from limereport.probes.bench import Bench
from limereport.results.tables import DISPUTED


def probe(bench: Bench) -> Evidence:
    case, space = bench.case, bench.space
    cause, supports = np.full((2, *case.contribution.shape), "", object)
    if case.shapley and case.disagreement:
        rows, additive, known = case.shapley.rows, bench.additive, bench.evidence.weight_columns
        agreement, shap, lime = (
            case.disagreement.agreement,
            case.shapley.values,
            case.contribution[rows],
        )
        kept = (known["mean_unselected"] * space.components.leverage)[rows]
        output = additive.position(space.rows.explained[rows])
        shaped = additive.effects(space.values[rows])[output, np.arange(len(rows))]
        shaped -= additive.effects(space.population.background).mean(axis=1)[output]
        # A rule for a single value, such as a category, cannot be too coarse.
        spreads = [
            b.spread[c] for b, c in zip(space.population.bins, space.codes[rows].T, strict=True)
        ]
        shaped = np.where(space.is_slope[rows] | (np.array(spreads).T > 0), shaped, kept)

        steps = np.array([kept - lime, shaped - kept, shap - shaped]) * np.sign(shap - lime)
        longest = np.nan_to_num(steps).argmax(axis=0)
        alike = (lime * shap > 0) & (np.abs(lime - shap) < np.maximum(abs(lime), abs(shap)) / 3)
        disputed = np.isin(agreement, DISPUTED)
        cause[rows] = np.select(
            [~disputed, alike | (longest == 0), longest == 2, space.is_slope[rows]],
            ["", "near_cut", "interaction", "local_slope"],
            "coarse_rule",
        )
        direct = known["direct_sign"][rows]
        backs_lime = (direct * lime > 0) & (agreement != "shap_only")
        backs_shap = (direct * shap > 0) & (agreement != "lime_only")
        supports[rows] = np.select(
            [~disputed, backs_lime, backs_shap], ["", "lime", "shap"], "neither"
        )
    return Evidence(weight_columns={"disagreement_cause": cause, "direct_supports": supports})
