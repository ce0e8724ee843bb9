"""The dataset's summary of LIME against SHAP."""

import numpy as np

from limereport.analysis import Analysis
from limereport.checks.disagreement import alike
from limereport.checks.pick import LISTED_ROWS
from limereport.results.summaries import Comparison
from limereport.results.tables import AGREEMENTS, DISPUTED


def summarise_comparison(analysis: Analysis) -> Comparison | None:
    """Count the agreements, and find the rows on which the two methods are furthest apart.

    Only the seeded sample is counted, since the other rows were chosen for being unusual.
    """
    if analysis.compared is None or analysis.disagreement is None:
        return None
    found, in_sample = analysis.disagreement, np.isin(analysis.compared.rows, analysis.shap_sample)
    agreement = found.agreement[in_sample]
    if (agreement == "").all():
        return None
    opposite = np.isin(found.agreement, "opposite").any(axis=1)
    apart = ~alike(analysis.contribution[analysis.compared.rows], analysis.compared.values)
    disagrees = (np.isin(found.agreement, DISPUTED) & apart).sum(axis=1) > 0
    order = np.lexsort((-found.severity, ~opposite))
    worst = analysis.compared.rows[order[disagrees[order]][:LISTED_ROWS]]
    return Comparison(
        method=analysis.compared.method,
        rows=len(agreement),
        counts={kind: int((agreement == kind).sum()) for kind in AGREEMENTS},
        worst_rows=analysis.space.rows.numbers[worst].tolist(),
    )
