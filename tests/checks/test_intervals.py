"""Do the 95% intervals mean what they say?"""

import numpy as np
import pytest
from engine.engine_kit import analyze, normal_table
from scipy.stats import binomtest

from limereport.checks.rates import PassRates, rate
from limereport.checks.verdicts import judge
from limereport.explain.runs import Runs
from limereport.options.settings import Thresholds


@pytest.mark.parametrize(("passed", "checked"), [(0, 1), (0, 20), (7, 20), (20, 20), (990, 1000)])
def test_without_run_noise_the_interval_is_wilsons(passed, checked):
    found = rate(np.array([1] * passed + [0] * (checked - passed) + [np.nan] * 3))
    expected = binomtest(passed, checked).proportion_ci(method="wilson")
    assert (found.passed, found.checked) == (passed, checked)
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-4)


def test_a_check_made_on_no_row_has_no_rate():
    assert rate(np.full(4, np.nan)) is None


def coverage(rates):
    truth = np.mean([own.share for own in rates])
    assert 0.1 < truth < 0.9
    return np.mean([own.low <= truth <= own.high for own in rates])


def test_noise_that_rows_share_widens_the_interval():
    rng, limits, ours, naive = np.random.default_rng(0), Thresholds(), [], []
    for _ in range(80):
        score = rng.normal(0.5, 0.05, (300, 1)) + rng.normal(0, 0.05, 10)
        runs = Runs(np.ones((300, 10, 1)), score=score)
        judgement = judge(runs, limits)
        ours.append(PassRates(runs, judgement, limits).among(np.ones(300, bool)).faithful)
        naive.append(rate(judgement.faithful))
    assert coverage(naive) < 0.5
    assert coverage(ours) >= 0.9


def test_intervals_cover_across_seeds():
    frame = normal_table(3000, 8)

    def model(x):
        z = x.to_numpy()
        return z @ np.linspace(1, 0.3, 8) + 1.1 * z[:, 0] * z[:, 1]

    options = {"rows": 120, "runs": 10, "samples": 300, "shap_rows": "all"}
    results = [analyze(model, frame, seed=seed, **options) for seed in range(30)]
    rates = [own.rates for own in results]
    for check in ("stable", "close"):
        own = [getattr(found, check) for found in rates]
        assert coverage(own) >= 0.9
        assert np.mean([found.high - found.low for found in own]) < 0.5
