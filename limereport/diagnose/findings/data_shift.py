"""Data that differs from the training data on features that matter."""

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import not_negligible
from limereport.checks.rates import population_stability
from limereport.diagnose.findings.check import Check, Observation
from limereport.results.summaries import Fact

# The usual mark of a major shift in credit scoring.
_PSI = 0.25
_FALSE_ALARMS = 0.001


def _look(analysis: Analysis) -> Observation | None:
    prepared, population = analysis.prepared, analysis.table.population
    if prepared.train is prepared.data:
        return None
    shifted: dict[int, float] = {}
    for feature in np.flatnonzero(
        not_negligible(analysis.importance, analysis.settings.negligible)
    ):
        bins = population.bins[feature]
        located = bins.locate(prepared.data[:, population.columns[feature]])
        now = np.bincount(located, minlength=len(bins.frequency))
        psi, chance = population_stability(np.array([bins.frequency * len(prepared.train), now]))
        if psi > _PSI and chance < _FALSE_ALARMS:
            shifted[int(feature)] = psi
    worst = sorted(shifted, key=lambda feature: -shifted[feature])
    facts = [Fact(columns=[analysis.name(f)], figures={"psi": shifted[f]}) for f in worst]
    return Observation(facts, map(analysis.name, worst))


CHECK = Check("data-shift", "warning", _look)
