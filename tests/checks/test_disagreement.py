"""LIME against SHAP: the classes and measures on paper, and planted effects."""

import numpy as np
import pandas as pd
import pytest
from engine.engine_kit import analyze, grid, line, normal_table
from scipy.stats import spearmanr

from limereport.checks.disagreement import compare_rankings, compare_with_shap
from limereport.options.settings import Thresholds


def compared(lime, shap, settled=True, error=0.0, present=True, top_k=5):
    """One row. `lime` is (runs, slots)."""
    shape = (1, len(shap))
    settled, error, present = (np.broadcast_to(a, shape) for a in (settled, error, present))
    limits = Thresholds(top_k=top_k)
    return compare_with_shap(np.array([lime]), settled, np.array([shap]), error, limits, present)


def test_each_class_of_agreement():
    # LIME's value, whether its sign is settled, SHAP's value and standard error.
    cases = [
        (10, True, 10, 1, "agrees"),
        (-9, True, 9, 1, "opposite"),
        (8, True, 0.9, 0, "lime_only"),
        (7, True, 7, 3.6, "lime_only"),
        (0.9, True, -6, 1, "shap_only"),
        (5, False, -5, np.nan, "shap_only"),
        (4, False, 4, 2.1, "undecided"),
        (0.1, True, 0.1, 0, ""),
    ]
    lime, settled, shap, error, expected = map(list, zip(*cases, strict=True))
    assert compared([lime] * 2, shap, settled, error, top_k=7).agreement[0].tolist() == expected


def test_the_ranking_measures_on_paper():
    first = np.array([9, -8, 7, 6, 5, 1.0])
    second = np.array([9, 8, 6, 7, 1, 5.0])
    found = compare_rankings(first, second, np.ones(6, bool), 5)
    assert found == pytest.approx(
        {
            "feature_agreement": 4 / 5,
            "rank_agreement": 2 / 5,
            "sign_agreement": 3 / 5,
            "signed_rank_agreement": 1 / 5,
            "rank_correlation": 1 - 6 * 4 / (6 * 35),
        }
    )


def test_rank_correlation_is_spearmans_with_ties_and_absent_slots():
    first, second = np.random.default_rng(0).integers(-4, 5, (2, 20, 9)).astype(float)
    found = compare_rankings(first, second, np.arange(9) > 1, 5)["rank_correlation"]
    expected = [spearmanr(abs(a[2:]), abs(b[2:]))[0] for a, b in zip(first, second, strict=True)]
    assert found == pytest.approx(expected)


def test_severity_and_the_figure_between_runs():
    found = compared([[4, 0.0], [3, 1], [1, 3], [4, 0]], [1, -1.0], top_k=1)
    assert found.severity[0] == pytest.approx((0.25 + 0.75) / 2)
    assert found.between_runs["feature_agreement"][0] == 0.5


def test_a_feature_without_a_shap_value_is_not_compared():
    found = compared([[9, 1.0, 0.5]] * 2, [np.nan, 2, 1], present=[False, True, True])
    assert found.agreement[0].tolist() == ["", "agrees", "agrees"]
    assert found.versus_shap["rank_agreement"][0] == 1


def test_a_linear_model_shows_no_opposite_sign_with_slopes():
    frame = normal_table(columns=6)
    options = {"rows": 100, "shap_rows": "all", "samples": 3000, "discretize": False}
    results = analyze(lambda x: x.to_numpy() @ [3, -2, 1, 1, -0.5, 0], frame, **options)
    assert results.comparison.counts["opposite"] == 0
    assert results.rows["rank_correlation"].mean() > 0.99
    assert grid(results, "contribution", list(frame)) == pytest.approx(
        grid(results, "shap", list(frame)), abs=0.15
    )


def test_a_non_monotone_effect_shows_an_opposite_sign():
    # Just above the mean, a rising slope contributes upwards, but a² is below its average.
    frame = normal_table(100, 2)
    frame.loc[0] = [0.6, 0]
    options = {"rows": 20, "row": 0, "shap_rows": "all", "around_row": True}
    results = analyze(lambda x: x["a"] ** 2 + 0.5 * x["b"], frame, **options)
    assert line(results, 0, "a")["agreement"] == "opposite"
    assert set(results.weights.query("agreement == 'opposite'")["feature"]) == {"a"}
    assert results.comparison.worst_rows[0] in set(
        results.weights.query("agreement == 'opposite'")["row"]
    )


def test_a_strong_feature_of_mostly_zeros_keeps_rank_agreement():
    frame = normal_table(1000, 3).assign(gain=np.where(np.arange(1000) % 10, 0, 5000))
    options = {"rows": 100, "shap_rows": "all", "samples": 3000}
    results = analyze(lambda x: x.to_numpy() @ [2, 1, 0.5, 0.001], frame, **options)
    gain = results.weights.query("feature == 'gain'")
    exact = 0.001 * (frame["gain"] - frame["gain"].mean())[gain["row"]]
    assert gain["contribution"].tolist() == pytest.approx(exact.tolist(), rel=0.05)
    assert np.median(np.abs(gain["shap"].to_numpy() / exact.to_numpy() - 1)) < 0.01

    # Rules cannot do better than to put each value at its bin's mean.
    binned = frame.apply(
        lambda x: x.groupby(pd.qcut(x, 4)).transform("mean") if x.name != "gain" else x
    )
    ideal = ((binned - frame.mean()) * [2, 1, 0.5, 0.001]).to_numpy()[results.rows["row"]]
    order = abs(grid(results, "shap", list(frame))).argsort(axis=1)
    ceiling, by_raw_weight = (
        (abs(values).argsort(axis=1) == order).mean()
        for values in (ideal, grid(results, "mean", list(frame)))
    )
    assert results.rows["rank_agreement"].mean() == pytest.approx(ceiling, abs=0.1)
    assert by_raw_weight < ceiling - 0.2


def test_the_summary_counts_only_the_seeded_sample():
    results = analyze(lambda x: x["a"] * x["b"] + x["c"], normal_table(), rows=60, shap_rows=10)
    rows, comparison = results.rows, results.comparison
    sampled = rows[rows["shap_sampled"]]
    assert comparison.rows == len(sampled) == 10 < rows["shap_baseline"].count()
    counts = results.weights[results.weights["row"].isin(sampled["row"])][
        "agreement"
    ].value_counts()
    assert comparison.counts == {kind: counts.get(kind, 0) for kind in comparison.counts}
