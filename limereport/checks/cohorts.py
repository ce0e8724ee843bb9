"""The groups of a --group column, and a comparison of two sets of rows at like outputs."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from limereport.common.arrays import Bools, Floats, Ints, Texts
from limereport.results.record import FEWEST_ROWS_SHOWN

# More groups than this would not make a small table.
_MOST_COHORTS = 12
# Rows are compared within strata of about this many neighbouring outputs. Small strata cost the
# test little power, while within a tenth of the rows one group can still be far riskier.
_STRATUM_ROWS = 10


def name_cohorts(cells: Texts) -> Texts:
    """Return each row's group. Groups that are too small to name, or too many, are pooled."""
    codes, distinct = pd.factorize(cells, sort=True)
    counts, names = np.bincount(codes), np.array(distinct, object)
    pooled = counts < FEWEST_ROWS_SHOWN
    if len(names) > _MOST_COHORTS:
        pooled[np.argsort(-counts, kind="stable")[_MOST_COHORTS - 1 :]] = True
    names[pooled] = f"{pooled.sum():,} smaller group{'s' if pooled.sum() > 1 else ''}"
    return np.asarray(names[codes])


def output_strata(output: Floats, explained: Ints) -> Ints:
    """Number the strata of rows with like outputs for one class. Equal outputs share a stratum."""
    rank = pd.Series(output).groupby(explained).rank(method="min").to_numpy(int) - 1
    return np.asarray(explained * len(output) + rank // _STRATUM_ROWS)


def stratified_difference(passed: Floats, in_group: Bools, strata: Ints) -> tuple[float, float]:
    """Compare a group's pass rate with that of the other rows in the same strata.

    Return the Mantel-Haenszel difference, and the one-sided p-value of the Cochran-Mantel-Haenszel
    test that the group's rate is lower. `passed` holds 1, 0, or NaN for a row that is left out.
    """
    known = ~np.isnan(passed)
    stratum = np.unique(strata[known], return_inverse=True)[1]
    rows, members, passes, members_passes = (
        np.bincount(stratum, weights[known])
        for weights in (np.ones(len(passed)), in_group, passed, passed * in_group)
    )
    weight = members * (rows - members) / rows
    excess = (members_passes - members * passes / rows).sum()
    variance = (weight * passes * (rows - passes) / (rows * np.maximum(rows - 1, 1))).sum()
    if variance == 0:
        return 0.0, 1.0
    # Adding a half is the continuity correction.
    return float(excess / weight.sum()), float(ndtr((excess + 0.5) / np.sqrt(variance)))
