"""Finds important features whose values in the data differ from those in the training data."""

import numpy as np

from limereport.analysis import Analysis
from limereport.checks.rates import population_stability
from limereport.common.arrays import not_negligible
from limereport.diagnose.findings.check import Check, Observation
from limereport.results.summaries import Fact

# The population stability index at which credit scoring speaks of a major shift.
_PSI = 0.25
# Small samples reach that index by luck. The p-value is strict because every feature is tested.
_P_VALUE = 0.001


def _look(analysis: Analysis) -> Observation | None:
    """Find the important features whose population stability index is high."""
    prepared, population = analysis.prepared, analysis.table.population
    if prepared.train is prepared.data:
        return None
    shifted: dict[int, float] = {}
    is_important = not_negligible(analysis.importance, analysis.settings.negligible)
    for feature in np.flatnonzero(is_important):
        bins = population.bins[feature]
        located = bins.locate(prepared.data[:, population.columns[feature]])
        now = np.bincount(located, minlength=len(bins.frequency))
        psi, p_value = population_stability(np.array([bins.frequency * len(prepared.train), now]))
        if psi > _PSI and p_value < _P_VALUE:
            shifted[int(feature)] = psi
    worst = sorted(shifted, key=lambda feature: -shifted[feature])
    facts = [Fact(columns=[analysis.name(f)], figures={"psi": shifted[f]}) for f in worst]
    return Observation(facts, map(analysis.name, worst))


CHECK = Check("data-shift", "warning", _look)
