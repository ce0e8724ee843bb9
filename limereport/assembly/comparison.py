"""The dataset's summary of LIME against SHAP."""

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import Floats
from limereport.checks.disagreement import agreement_of, alike
from limereport.checks.pick import (
    LISTED_ROWS,
)
from limereport.checks.rates import clustered_interval, jackknife_variance
from limereport.explain.shapley import Shapley
from limereport.results.summaries import Comparison
from limereport.results.tables import AGREEMENTS, DISPUTED


def summarise_comparison(analysis: Analysis) -> Comparison | None:
    """Only the seeded sample counts, since rows that are shown were chosen for being unusual."""
    if analysis.compared is None or analysis.disagreement is None:
        return None
    found, in_sample = analysis.disagreement, np.isin(analysis.compared.rows, analysis.shap_sample)
    agreement = found.agreement[in_sample]
    agrees, listed = (agreement == "agrees").sum(axis=1), (agreement != "").sum(axis=1)
    if not listed.any():
        return None
    low, high = clustered_interval(agrees, listed, _variance_over_runs(analysis, analysis.compared))

    def means(measures: dict[str, Floats]) -> dict[str, float | None]:
        known = {name: own[in_sample & ~np.isnan(own)] for name, own in measures.items()}
        return {name: float(own.mean()) if len(own) else None for name, own in known.items()}

    opposite = np.isin(found.agreement, "opposite").any(axis=1)
    apart = ~alike(analysis.contribution[analysis.compared.rows], analysis.compared.values)
    disagrees = (np.isin(found.agreement, DISPUTED) & apart).sum(axis=1) > 0
    order = np.lexsort((-found.severity, ~opposite))
    worst = analysis.compared.rows[order[disagrees[order]][:LISTED_ROWS]]
    return Comparison(
        method=analysis.compared.method,
        rows=len(listed),
        counts={kind: int((agreement == kind).sum()) for kind in AGREEMENTS},
        agrees_low=low,
        agrees_high=high,
        versus_shap=means(found.versus_shap),
        between_runs=means(found.between_runs),
        worst_rows=analysis.space.rows.numbers[worst].tolist(),
    )


def _variance_over_runs(analysis: Analysis, shapley: Shapley) -> float:
    """The variance of the share that agrees. Rows share their runs, so it does not average out."""
    rates = analysis.pass_rates
    rows, replicated, _ = np.intersect1d(rates.rows, analysis.shap_sample, return_indices=True)
    if not len(rows):
        return 0.0
    own, shares = shapley.of_rows(rows), []
    leverage = analysis.explainer.components.leverage[rows] * ~np.isnan(own.values)
    for replicate in rates.replicates:
        lime, settled = replicate.mean[replicated] * leverage, replicate.settled[replicated]
        found = agreement_of(lime, settled, np.nan_to_num(own.values), own.error, analysis.settings)
        shares.append((found == "agrees").sum() / max(1, (found != "").sum()))
    return jackknife_variance(shares)
