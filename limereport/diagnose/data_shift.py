"""Data that differs from the training data on features that matter."""

import numpy as np
from scipy.special import chdtri

from limereport.checks.case import Evidence
from limereport.checks.stability import not_negligible
from limereport.diagnose.bench import Bench
from limereport.render.text import series

CODE = "data-shift"
# The usual mark of a major shift in credit scoring.
_PSI = 0.25
_FALSE_ALARMS = 0.001


def probe(bench: Bench) -> Evidence:
    prepared, population = bench.case.prepared, bench.space.population
    if prepared.train is prepared.data:
        return Evidence()
    sizes = np.array([[len(prepared.train)], [len(prepared.data)]])
    shifted: dict[int, float] = {}
    for feature in np.flatnonzero(not_negligible(bench.importance, bench.case.settings)):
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
    if not shifted:
        return Evidence.of_finding(CODE)

    worst = sorted(shifted, key=lambda feature: -shifted[feature])
    listed = series((f"{bench.quoted(f)} (PSI {shifted[f]:.2f})" for f in worst), 3)
    return Evidence.of_finding(
        CODE,
        f"The data differs from the training data in {listed}. The explanations compare "
        "each row with the training population, not with rows like it.",
        features=[bench.name(feature) for feature in worst],
    )
