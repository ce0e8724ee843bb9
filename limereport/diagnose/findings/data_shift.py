"""Data that differs from the training data on features that matter."""

import numpy as np
from scipy.special import chdtri

from limereport.analysis import Analysis
from limereport.checks.stability import not_negligible
from limereport.diagnose.findings.check import Check, Observation
from limereport.results.summaries import Fact

# The usual mark of a major shift in credit scoring.
_PSI = 0.25
_FALSE_ALARMS = 0.001


def _look(analysis: Analysis) -> Observation | None:
    prepared, population = analysis.prepared, analysis.table.population
    if prepared.train is prepared.data:
        return None
    sizes = np.array([[len(prepared.train)], [len(prepared.data)]])
    shifted: dict[int, float] = {}
    for feature in np.flatnonzero(not_negligible(analysis.importance, analysis.settings)):
        bins = population.bins[feature]
        located = bins.locate(prepared.data[:, population.columns[feature]])
        now = np.bincount(located, minlength=len(bins.frequency))
        counts = np.array([bins.frequency * sizes[0], now])[:, bins.frequency + now > 0]
        # Half a row of the pooled distribution in each bin keeps an empty one finite.
        smoothed = counts + counts.sum(axis=0) / sizes.sum() * counts.shape[1] / 2
        before, after = smoothed / smoothed.sum(axis=1, keepdims=True)
        psi = float(((after - before) * np.log(after / before)).sum())
        # With no shift, PSI over this factor is chi-squared.
        by_chance = (1 / sizes).sum() * chdtri(max(1, counts.shape[1] - 1), _FALSE_ALARMS)
        if psi > max(_PSI, by_chance):
            shifted[int(feature)] = psi
    worst = sorted(shifted, key=lambda feature: -shifted[feature])
    facts = [Fact(columns=[analysis.name(f)], figures={"psi": shifted[f]}) for f in worst]
    return Observation(facts, map(analysis.name, worst))


CHECK = Check("data-shift", "warning", _look)
