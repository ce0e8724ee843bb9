"""Mean weights against stock lime from end to end, and against closed forms."""

import numpy as np
import pandas as pd
import pytest
from engine.engine_kit import analyze, analyze_and_record, grid, line, normal_table
from lime.lime_tabular import LimeTabularExplainer
from scipy.stats import ks_2samp, truncnorm

RNG = np.random.default_rng(1)
FRAME = normal_table().assign(b=RNG.lognormal(size=400), c=RNG.uniform(10, 30, 400))
FEATURES = list(FRAME)
MODES = [{}, {"discretize": False}, {"around_row": True}]


def curved(frame):
    a, b, c, d = np.asarray(frame, float).T
    return np.tanh(a) * 2 - 0.4 * b + 0.01 * (c - 18) ** 2 + 0.5 * a * d


def stock_explainer(discretize=True, around_row=False):
    return LimeTabularExplainer(
        FRAME.to_numpy(),
        mode="regression",
        discretize_continuous=discretize and not around_row,
        sample_around_instance=around_row,
        feature_selection="none",
        random_state=0,
    )


def assert_same_means(first, second, runs):
    """Each is (means, standard deviations). The power is checked too."""
    error = np.sqrt((first[1] ** 2 + second[1] ** 2) / runs)
    assert (np.abs(first[0] - second[0]) < 4 * error).all()
    assert error.max() < 0.03 * np.abs(second[0]).max()


def moments(results, features):
    return grid(results, "mean", features), grid(results, "std", features)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("engine", ["batched", "lime"])
def test_mean_weights_equal_lime_tabular_explainer(mode, engine):
    results = analyze(curved, FRAME, rows=0, row=7, runs=20, samples=1500, engine=engine, **mode)
    explainer, row = stock_explainer(**mode), FRAME.loc[7].to_numpy()
    runs = [explainer.explain_instance(row, curved, num_samples=1500) for _ in range(20)]
    weights = np.array([[weight for _, weight in sorted(run.local_exp[1])] for run in runs])

    stock = weights.mean(axis=0), weights.std(axis=0, ddof=1)
    assert_same_means(moments(results, FEATURES), stock, runs=20)
    ours = results.rows.iloc[0]
    assert ours["fidelity"] == pytest.approx(np.mean([run.score for run in runs]), abs=0.03)
    local = np.mean([run.local_pred[0] for run in runs])
    assert ours["local_prediction"] == pytest.approx(local, abs=0.08)


@pytest.mark.parametrize("mode", MODES)
def test_perturbations_are_distributed_as_limes(mode):
    _, ours = analyze_and_record(curved, FRAME, rows=0, row=7, samples=4000, **mode)
    theirs = []
    stock_explainer(**mode).explain_instance(
        FRAME.loc[7].to_numpy(), lambda x: theirs.append(x) or curved(x), num_samples=12000
    )
    for name, column in zip(FEATURES, theirs[0].T, strict=True):
        assert ks_2samp(pd.concat(ours)[name], column).pvalue > 0.001


def test_linear_model_approaches_the_closed_form():
    slopes = np.array([2, -1, 0.3, 0])
    results = analyze(lambda x: x.to_numpy() @ slopes, FRAME, rows=12, runs=10, samples=20000)
    expected = np.zeros((12, 4))
    for slot, name in enumerate(FEATURES):
        bins, edges = pd.qcut(FRAME[name], 4, labels=False, retbins=True)
        mean, spread = (FRAME[name].groupby(bins).agg(f).to_numpy() for f in ("mean", np.std))
        drawn = truncnorm.mean(
            (edges[:-1] - mean) / spread, (edges[1:] - mean) / spread, mean, spread
        )
        inside = drawn[bins[results.rows["row"]]]
        expected[:, slot] = slopes[slot] * (inside - (drawn.sum() - inside) / 3)
    assert grid(results, "mean", FEATURES) == pytest.approx(expected, abs=0.05)
    assert np.abs(expected).max() > 3


@pytest.mark.parametrize("around_row", [False, True])
def test_linear_slopes_are_per_standard_deviation_less_the_ridge(around_row):
    slopes, samples, width = np.array([2, -1, 0.3, 0]), 20000, 1.5
    options = {"discretize": False, "around_row": around_row, "samples": samples}
    results = analyze(lambda x: x.to_numpy() @ slopes, FRAME, **options)
    spread = FRAME.std(ddof=0).to_numpy()
    standard = ((FRAME - FRAME.mean()) / spread).to_numpy()[results.rows["row"]]

    # A normal under a Gaussian kernel is a normal. A far row keeps little weight against the ridge.
    variance = width**2 / (1 + width**2)
    for found, z in zip(grid(results, "mean", FEATURES), standard * (not around_row), strict=True):
        total = samples * variance**2 * np.exp(-z @ z / (2 + 2 * width**2))
        scatter = total * variance * np.eye(4) + total / (total + 1) * variance**2 * np.outer(z, z)
        expected = np.linalg.solve(scatter + np.eye(4), scatter @ (slopes * spread))
        assert found == pytest.approx(expected, abs=0.01)
    assert set(results.rows["verdict"]) == {"reliable"}


def awkward_table():
    rng = np.random.default_rng(2)
    return pd.DataFrame(
        {
            "plain": rng.normal(size=300),
            "gappy": np.where(np.arange(300) % 4 == 0, np.nan, rng.normal(size=300)),
            "count": rng.poisson(4, 300),
            "job": rng.choice(["clerk", "cook", "pilot"], 300),
        }
    )


def on_awkward(x):
    gappy = np.where(x["gappy"].isna(), 2, x["gappy"])
    return x["plain"] + gappy - 0.5 * x["count"] + 1.5 * (x["job"] == "cook")


@pytest.mark.parametrize("mode", MODES)
def test_both_engines_agree_on_gaps_counts_and_categories(mode):
    frame = awkward_table()
    options = {"rows": 0, "row": [0, 1], "runs": 12, "samples": 2000} | mode
    ours = analyze(on_awkward, frame, **options)
    stock = analyze(on_awkward, frame, engine="lime", **options)

    assert_same_means(moments(ours, list(frame)), moments(stock, list(frame)), runs=12)
    assert (grid(ours, "rule", list(frame)) == grid(stock, "rule", list(frame))).all()
    # Stock lime cannot draw gaps in a column that has a slope, as row 1's has.
    alike = slice(1 if mode else 2)
    assert stock.rows["fidelity"][alike].tolist() == pytest.approx(
        ours.rows["fidelity"][alike].tolist(), abs=0.03
    )
    assert stock.rows["heldout_fidelity"].isna().all()


@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize("engine", ["batched", "lime"])
def test_the_effect_of_a_gap_does_not_leak_into_a_slope(mode, engine):
    frame = awkward_table()[["plain", "gappy"]]
    frame.loc[1, "gappy"] = 2.0

    def model(x):
        return x["plain"] + 3.0 * x["gappy"].isna()

    results = analyze(model, frame, rows=0, row=1, runs=5, samples=5000, engine=engine, **mode)
    assert line(results, 1, "gappy")["mean"] == pytest.approx(0, abs=0.1)


def test_stock_engine_explains_the_predicted_class():
    def model(x):
        odds = np.exp(np.column_stack([x["a"], -x["a"], x["d"]]) * 2)
        return odds / odds.sum(axis=1, keepdims=True)

    ours, stock = (
        analyze(model, FRAME, rows=6, samples=2000, engine=e) for e in ("batched", "lime")
    )
    assert len(set(ours.rows["explained"])) > 1
    assert grid(stock, "mean", FEATURES) == pytest.approx(grid(ours, "mean", FEATURES), abs=0.05)
