"""Pass rates and the errors of estimates, allowing for the rows sampled and the runs made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import chdtrc, stdtr, stdtrit

from limereport.checks.verdicts import Judgement, judge
from limereport.common.arrays import Bools, Floats, Ints, ratio, take
from limereport.explain.runs import Runs
from limereport.options.settings import Thresholds
from limereport.results.summaries import Rate, Rates

Z_95 = 1.96
# A rate lags by this much before a reader would act on it.
_CLEAR_DIFFERENCE = 0.10
# The share of reports in which some rate may be said to lag by luck alone.
_FALSE_ALARMS = 0.01
# The jackknife judges this many rows again, without each of this many groups of runs. The variation
# between runs is a property of the runs, so more of either would add only time.
_JACKKNIFE_ROWS, JACKKNIFE_GROUPS = 2000, 10


def rate(outcomes: Floats, run_variance: float = 0.0) -> Rate | None:
    """Return the share of 1s, with a 95% Wilson interval that the runs' variance widens.

    NaN is left out, and the rate is None if nothing else is left.
    """
    checked = int((~np.isnan(outcomes)).sum())
    if not checked:
        return None
    passed = int((outcomes == 1).sum())
    spread = ((passed + 2) / (checked + 4)) * ((checked - passed + 2) / (checked + 4))
    low, high = _wilson(passed / checked, spread / (spread / checked + run_variance))
    return Rate(passed=passed, checked=checked, low=low, high=high)


def rate_over_runs(outcomes: Floats, run: Ints) -> Rate | None:
    """Return the `rate` of rows that were each judged on one `run`, whose noise they share."""
    known = ~np.isnan(outcomes)
    cluster = np.unique(run[known], return_inverse=True)[1]
    rows, passed = np.bincount(cluster), np.bincount(cluster, outcomes[known])
    if len(rows) < 2:
        return rate(outcomes)
    share, total = passed.sum() / rows.sum(), rows.sum()
    variance = ((passed - share * rows) ** 2).sum() / total**2 * len(rows) / (len(rows) - 1)
    return rate(outcomes, max(0, variance - share * (1 - share) / total) * _widening(len(rows)))


def _wilson(share: float, size: float) -> tuple[float, float]:
    centre = (share + Z_95**2 / (2 * size)) / (1 + Z_95**2 / size)
    half = Z_95 * np.sqrt(share * (1 - share) / size + (Z_95 / (2 * size)) ** 2)
    half /= 1 + Z_95**2 / size
    return float(np.clip(centre - half, 0, share)), float(np.clip(centre + half, share, 1))


class PassRates:
    """The pass rates of the three checks, for any set of rows.

    Rows share a run's noise, so it does not average out over them. A jackknife over the runs
    measures it. A bootstrap would repeat runs, and so inflate Jaccard.
    """

    def __init__(self, runs: Runs, judgement: Judgement, limits: Thresholds) -> None:
        count = len(runs.weights)
        self._outcomes = judgement.outcomes
        self._rows = np.arange(count)[:: -(-count // _JACKKNIFE_ROWS)]  # those of the replicates
        self._replicates = list(
            _replicate(take(runs, self._rows), take(judgement, self._rows), limits)
        )

    def among(self, rows: Bools) -> Rates:
        """Return the rates of the marked rows."""
        replicated, rates = rows[self._rows], {}
        for name, passes in self._outcomes.items():
            outcomes = (replicate[name][replicated] for replicate in self._replicates)
            shares = [float(np.nansum(o) / max(1, (~np.isnan(o)).sum())) for o in outcomes]
            rates[name] = rate(passes[rows], _jackknife_variance(shares))
        return Rates.model_validate(rates)


def _jackknife_variance(figures: Sequence[float]) -> float:
    """Return the variance of a figure over runs, from its value in each replicate."""
    if len(figures) < 2:
        return 0.0
    return float((len(figures) - 1) * np.var(figures) * _widening(len(figures)))


def _widening(runs: int) -> float:
    """Return the factor by which Student's t widens a variance that so few runs measure."""
    return float((stdtrit(runs - 1, 0.975) / Z_95) ** 2)


def clearly_lower(part: Rate | None, rest: Rate | None, comparisons: int) -> bool:
    """Tell whether some rows pass less often than the rest, in one of so many comparisons."""
    if not (part and rest) or rest.share - part.share < _CLEAR_DIFFERENCE or part.high >= rest.low:
        return False
    from scipy.stats import fisher_exact

    counts = [[rate.passed, rate.checked - rate.passed] for rate in (part, rest)]
    return bool(fisher_exact(counts, alternative="less").pvalue < _FALSE_ALARMS / comparisons)


def population_stability(counts: Floats) -> tuple[float, float]:
    """Return the population stability index of two samples' (2, bins) counts, and its p-value."""
    counts = counts[:, counts.sum(axis=0) > 0]
    # Half a row of the pooled distribution in each bin keeps an empty one finite.
    smoothed = counts + counts.sum(axis=0) / counts.sum() * counts.shape[1] / 2
    before, after = smoothed / smoothed.sum(axis=1, keepdims=True)
    psi = float(((after - before) * np.log(after / before)).sum())
    # With no shift, PSI over this factor is chi-squared.
    factor = (1 / counts.sum(axis=1)).sum()
    return psi, float(chdtrc(max(1, counts.shape[1] - 1), psi / factor))


def _replicate(runs: Runs, judgement: Judgement, limits: Thresholds) -> Iterator[dict[str, Floats]]:
    """Yield the outcomes without each group of runs. Two runs would leave nothing to compare."""
    count = runs.weights.shape[1]
    groups = min(count, JACKKNIFE_GROUPS) if count > 2 else 0
    for group in range(groups):
        kept = np.arange(count) % groups != group
        fewer: dict[str, Any] = {
            name: values[:, kept]
            for name in ("weights", "score", "heldout_score", "local_prediction")
            if (values := getattr(runs, name)) is not None
        }
        again = judge(replace(runs, **fewer), limits, judgement.direct, judgement.discredited)
        yield again.outcomes


@dataclass(frozen=True)
class Noise:
    """The error of a difference, as Student's t."""

    error: Floats
    freedom: Floats

    @classmethod
    def of(cls, *parts: tuple[Any, int]) -> "Noise":
        """Join independent (variance, degrees of freedom) parts, by Welch and Satterthwaite."""
        total = np.asarray(sum(variance for variance, _ in parts))
        inverse = sum(ratio(variance, total, 0.0) ** 2 / freedom for variance, freedom in parts)
        return cls(np.sqrt(total), ratio(1.0, inverse, 1.0))

    def margin(self, p_value: float) -> Floats:
        """Return the size of a difference that has this two-sided p-value."""
        return np.asarray(-stdtrit(self.freedom, p_value / 2) * self.error)

    def p_value(self, difference: Floats) -> Floats:
        """Return the two-sided p-value of a difference."""
        size = np.where(difference == 0, 0, ratio(np.abs(difference), self.error, np.inf))
        return np.asarray(2 * stdtr(self.freedom, -size))
