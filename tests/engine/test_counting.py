"""Products of rules by counting bits, against their definition and against lime."""

import numpy as np
import pytest
from engine.test_parity import as_rules, assert_parity, compare_with_lime, curved, three_classes

from limereport.explain import counting, moments


@pytest.mark.parametrize("seed", range(12))
def test_counting_gives_the_weighted_products(seed):
    rng = np.random.default_rng(seed)
    slots, samples = [1, 8, 9, 300][seed % 4], [1, 64, 700][seed % 3]
    codes = rng.integers(3, size=(slots, samples), dtype=np.uint8)
    own = rng.integers(3, size=(4, slots), dtype=np.uint8)
    targets, target_of_row = rng.normal(size=(2, samples)), np.array([0, 1, 1, 0])
    width = rng.choice([0.2, 1, 3]) * slots**0.5

    inside = codes == own[:, :, None]
    distance = (~inside).sum(axis=1)
    weight = np.exp((distance.min(axis=1, keepdims=True) - distance) / (2 * width**2))
    series = np.hstack([inside, targets[target_of_row, None], np.ones((4, 1, samples))])
    products, squares, least = counting.count_products(codes, own, targets, target_of_row, width)
    np.testing.assert_allclose(products, series * weight[:, None] @ series.mT, atol=1e-7)
    np.testing.assert_allclose(squares, (weight**2).sum(axis=1))
    assert np.array_equal(least, distance.min(axis=1))


@pytest.mark.parametrize(
    ("model", "options"),
    [(curved, {"top": 3}), (three_classes, {"top": 7}), (curved, {"kernel_width": 0.5})],
)
def test_counted_fits_equal_lime(model, options, monkeypatch):
    monkeypatch.setattr(moments, "_WORTH_COUNTING", 0)
    monkeypatch.delattr(moments, "weighted_products")
    assert_parity(compare_with_lime(model, as_rules(), **options))
