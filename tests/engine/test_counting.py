"""The quick ways for large tables, against their definitions and against lime."""

import numpy as np
import pytest
from engine.engine_kit import normal_table
from engine.test_parity import as_rules, assert_parity, compare_with_lime, curved, three_classes

from limereport.encoding.matching import prepare
from limereport.execution.workers import Workers
from limereport.explain import counting, moments, scatter
from limereport.explain.counting import count_moments
from limereport.explain.explainers import BatchedLime
from limereport.options.settings import Settings
from limereport.spaces import tabular
from limereport.spaces.choose import open_space


@pytest.mark.parametrize("seed", range(12))
def test_counting_gives_the_weighted_products(seed):
    rng = np.random.default_rng(seed)
    slots, samples = [1, 8, 9, 300][seed % 4], [1, 64, 700][seed % 3]
    codes = rng.integers(3, size=(slots, samples), dtype=np.uint8)
    rows = rng.integers(3, size=(4, slots), dtype=np.uint8)
    targets, target_of_row = rng.normal(size=(2, samples)), np.array([0, 1, 1, 0])
    width = rng.choice([0.2, 1, 3]) * slots**0.5

    inside = codes == rows[:, :, None]
    distance = (~inside).sum(axis=1)
    weight = np.exp((distance.min(axis=1, keepdims=True) - distance) / (2 * width**2))
    series = np.hstack([inside, targets[target_of_row, None]])
    expected = np.vecdot(series, weight[:, None]) / weight.sum(axis=1, keepdims=True)
    centred = series - expected[:, :, None]
    total, mean, scatter, squares, least = count_moments(codes, rows, targets, target_of_row, width)
    np.testing.assert_allclose(total, weight.sum(axis=1))
    np.testing.assert_allclose(mean, expected, atol=1e-8)
    np.testing.assert_allclose(scatter, centred * weight[:, None] @ centred.mT, atol=1e-7)
    np.testing.assert_allclose(squares, (weight**2).sum(axis=1))
    assert np.array_equal(least, distance.min(axis=1))


@pytest.mark.parametrize(
    ("model", "options"),
    [(curved, {"top": 3}), (three_classes, {"top": 7}), (curved, {"kernel_width": 0.5})],
)
def test_counted_and_iterated_fits_equal_lime(model, options, monkeypatch):
    monkeypatch.setattr(tabular, "_LARGE", 0)
    monkeypatch.setattr(scatter, "MANY_SLOTS", 0)
    monkeypatch.setattr(counting, "MANY_SLOTS", 0)
    monkeypatch.delattr(moments, "_weighted_products")
    assert_parity(compare_with_lime(model, as_rules(), **options))


@pytest.mark.parametrize("samples", [30, 80, 2000])
def test_iterating_solves_the_ridge_however_ill_conditioned(samples):
    rng = np.random.default_rng(0)
    series = rng.normal(size=(5, 71, samples)) * 10 ** rng.uniform(-2, 1, (5, 71, 1))
    series[0], series[1, 3] = 0, series[1, 4]
    wide = scatter.Scatter(series @ series.mT, rng.random(5), series[:, :, 0])
    np.testing.assert_allclose(
        wide.ridge_weights(0.01), scatter.solve_ridge(wide.matrix(), 0.01), atol=1e-5
    )


@pytest.mark.parametrize("width", [None, 0.4])
def test_a_fit_knows_the_weights_that_keeping_every_feature_would_give(width):
    frame = normal_table(300, 8)

    def runs(**options):
        settings = Settings.parse({"runs": 4, "samples": 2000, "kernel_width": width, **options})
        prepared = prepare(lambda x: np.tanh(np.asarray(x) @ np.arange(8) / 9), frame, settings)
        with open_space(prepared, np.arange(6), settings, Workers(1)) as space:
            return BatchedLime(space).explain(Workers(1))

    known, every = runs(top=5, top_k=3).unselected, runs(selection="none").weights
    truth = np.stack([every.mean(axis=1), every.std(axis=1, ddof=1)], axis=1)
    unit = np.abs(truth).max(axis=(1, 2)) / np.abs(known).max(axis=(1, 2))
    np.testing.assert_allclose(known * unit[:, None, None], truth, atol=0.002 * np.abs(truth).max())
