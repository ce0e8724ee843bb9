"""Main features that move together in real rows, which LIME perturbs apart."""

from itertools import combinations

import numpy as np
import pandas as pd

from limereport.analysis import Analysis
from limereport.arrays import Floats, Ints
from limereport.diagnose.findings.check import Check, Observation
from limereport.results.summaries import Fact

_STRONG = 0.8
_MAIN_IN, _MOST_FEATURES, _FEWEST_ROWS = 0.2, 12, 30


def _look(analysis: Analysis) -> Observation | None:
    population = analysis.table.population
    if len(population.sample) < _FEWEST_ROWS:
        return None
    main_in = analysis.judgement.stability.main[analysis.choice.sampled].mean(axis=0)
    main = [
        f for f in np.argsort(-main_in, kind="stable")[:_MOST_FEATURES] if main_in[f] >= _MAIN_IN
    ]
    codes = population.locate(population.sample)

    pairs: list[tuple[float, int, int]] = []
    for pair in map(list, combinations(main, 2)):
        if population.spread[pair].all():
            strength = _rank_correlation(population.sample[:, pair])
        else:
            strength = _cramers_v(codes[:, pair])
        if strength >= _STRONG:
            pairs.append((strength, pair[0], pair[1]))
    facts = [
        Fact(columns=list(map(analysis.name, pair)), figures={"association": strength})
        for strength, *pair in sorted(pairs, reverse=True)
    ]
    return Observation(facts, dict.fromkeys(name for fact in facts for name in fact.columns))


def _rank_correlation(pair: Floats) -> float:
    table = pd.DataFrame(pair).corr("spearman", min_periods=_FEWEST_ROWS)
    return abs(float(table.to_numpy()[0, 1]))


def _cramers_v(pair: Ints) -> float:
    """Bergsma's correction is applied, since many rare levels look associated by chance."""
    (_, a, a_counts), (_, b, b_counts) = (
        np.unique(column, return_inverse=True, return_counts=True) for column in pair.T
    )
    cells, counts = np.unique(a * len(b_counts) + b, return_counts=True)
    phi2 = (
        counts**2 / (a_counts[cells // len(b_counts)] * b_counts[cells % len(b_counts)])
    ).sum() - 1
    freedom, rows = np.array([len(a_counts), len(b_counts)]) - 1, len(pair)
    room = (freedom - freedom**2 / (rows - 1)).min()
    return float(np.sqrt(max(0, phi2 - freedom.prod() / (rows - 1)) / room)) if room > 0.5 else 0.0


CHECK = Check("correlated-features", "note", _look)
