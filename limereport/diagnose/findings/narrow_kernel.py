"""A kernel so narrow that a few samples carry the fit."""

import numpy as np

from limereport.analysis import Analysis
from limereport.diagnose.findings.check import NOTHING, Check, Observation
from limereport.results.summaries import Fact

# By this much, lime's own score may exceed the held-out one.
INFLATION = 0.1
_SAMPLES_PER_WEIGHT = 10
_SHARE_OF_ROWS = 0.25


def _look(analysis: Analysis) -> Observation | None:
    judgement, effective = analysis.judgement, analysis.runs.effective_samples
    if effective is None:
        return None
    needed = _SAMPLES_PER_WEIGHT * min(analysis.settings.top, analysis.space.slots)
    starved = effective < min(needed, analysis.settings.samples / 4)
    inflated = judgement.fidelity - judgement.heldout_fidelity > INFLATION
    # Weights far below 1 leave the ridge in charge, however evenly they are spread.
    swamped = ~judgement.informed
    affected = (starved | inflated | swamped) & (judgement.verdict != "no_signal")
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
