"""A kernel so narrow that a few samples carry the fit."""

import numpy as np

from limereport.checks.case import Evidence
from limereport.diagnose.bench import Bench

CODE = "narrow-kernel"
# By this much, lime's own score may exceed the held-out one.
INFLATION = 0.1
_SAMPLES_PER_WEIGHT = 10
_SHARE_OF_ROWS = 0.25


def probe(bench: Bench) -> Evidence:
    case = bench.case
    judgement, effective = case.judgement, case.runs.effective_samples
    assert effective is not None
    needed = _SAMPLES_PER_WEIGHT * min(case.settings.top, case.space.slots)
    starved = effective < min(needed, case.settings.samples / 4)
    inflated = judgement.fidelity - judgement.heldout_fidelity > INFLATION
    # Weights far below 1 leave the ridge in charge, however evenly they are spread.
    swamped = ~judgement.informed
    affected = (starved | inflated | swamped) & (judgement.verdict != "no_signal")
    if affected.mean() < _SHARE_OF_ROWS:
        return Evidence.of_finding(CODE)

    details = f"a median of {np.median(effective[affected]):,.0f} effective samples"
    if inflated.any():
        details += f", and lime’s R² does not hold on fresh samples in {inflated.mean():.0%}"
    return Evidence.of_finding(
        CODE,
        f"The kernel is too narrow for {affected.mean():.0%} of rows: their fits rest on "
        f"{details}. Raise --kernel-width or --samples.",
        rows=bench.row_numbers(np.lexsort((effective, ~affected))[: affected.sum()]),
    )
