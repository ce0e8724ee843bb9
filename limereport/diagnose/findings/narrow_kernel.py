"""Finds a kernel so narrow that a few samples carry the fit."""

import numpy as np

from limereport.analysis import Analysis
from limereport.diagnose.findings.check import NOTHING, Check, Observation
from limereport.results.summaries import Fact

# lime's R² may exceed the held-out one by this much. Under a usual kernel they are nearly equal.
_INFLATION = 0.1
# The effective samples that each weight needs, by the usual rule of thumb for a regression.
_SAMPLES_PER_WEIGHT = 10
# The kernel is to blame from this share of the rows on. Fewer are outliers under any width.
_SHARE_OF_ROWS = 0.25


def _look(analysis: Analysis) -> Observation | None:
    """Find whether many surrogates rest on too few perturbations."""
    judgement, effective = analysis.judgement, analysis.runs.effective_samples
    if effective is None:
        return None
    needed = _SAMPLES_PER_WEIGHT * min(analysis.settings.top, analysis.space.slots)
    too_few = effective < min(needed, analysis.settings.samples / 4)
    inflated = judgement.fidelity - judgement.heldout_fidelity > _INFLATION
    # Kernel weights far below 1 let the ridge decide the fit, however evenly they are spread.
    affected = (too_few | inflated | ~judgement.informed) & (judgement.verdict != "no_signal")
    sampled = analysis.choice.sampled
    if affected[sampled].mean() < _SHARE_OF_ROWS:
        return NOTHING

    figures = {
        "affected": affected[sampled].mean(),
        "effective_samples": np.median(effective[affected]),
        "effective_share": np.median(effective[affected]) / analysis.settings.samples,
        "inflated": inflated[sampled].mean(),
    }
    worst = np.lexsort((effective, ~affected))[: affected.sum()]
    return Observation([Fact(figures=figures)], rows=worst)


CHECK = Check("narrow-kernel", "warning", _look)
