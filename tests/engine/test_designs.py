"""The shared series and their products, against the definitions written out for each row."""

import numpy as np
import pytest
from engine.engine_kit import normal_table

from limereport.encoding.matching import prepare
from limereport.execution.workers import Workers
from limereport.explain.moments import _weighted_products
from limereport.options.settings import Settings
from limereport.spaces.choose import open_space


@pytest.mark.parametrize("seed", range(8))
def test_the_weighted_products_follow_their_definition(seed):
    rng = np.random.default_rng(seed)
    count, samples, rows, chosen = rng.integers(1, [40, 9000, 30, 20])
    series = rng.normal(size=(count, samples)).astype(np.float32)
    choice, root = rng.integers(count, size=(rows, chosen)), rng.random((rows, samples), np.float32)
    picked = series[choice].astype(float)
    expected = np.einsum("ras,rbs,rs->rab", picked, picked, root.astype(float) ** 2)
    np.testing.assert_allclose(
        _weighted_products(series, choice, root), expected, 0, 2e-6 * samples
    )


@pytest.mark.parametrize("options", [{}, {"discretize": False}, {"around_row": True}])
def test_a_design_with_gaps_and_categories_follows_its_definition(options):
    rng, table = np.random.default_rng(0), normal_table(60, 4) * 5 + 100
    table[["a", "c"]] = table[["a", "c"]].mask(rng.random((60, 2)) < 0.3)
    table["d"] = rng.choice(["common", "rare"], 60, p=[0.9, 0.1])
    settings = Settings.parse(options)
    prepared = prepare(lambda frame: frame["b"], table, settings)

    with open_space(prepared, np.arange(60), settings, Workers(1)) as space:
        for rows in [np.arange(60)] if space.shared else np.arange(10)[:, None]:
            drawn = space.neighbourhood(rng, 300, None if space.shared else rows[0])
            design = drawn.design(rows)
            found = design.series[design.choice] - design.origin[:, :, None]
            expected = np.array([offsets_from(space, row, drawn.values) for row in rows])
            np.testing.assert_allclose(found, expected, atol=1e-5)
            np.testing.assert_allclose(design.squared_distance, (expected**2).sum(1), atol=1e-4)


def offsets_from(space, row, drawn):
    """(slots, samples): each perturbation less the row."""
    population, own = space.population, space.values[row]
    for_slots = []
    for slot, bins in enumerate(population.bins):
        if not (space.settings.slopes and bins.edges is not None and np.isfinite(own[slot])):
            for_slots.append(-1.0 * (bins.locate(drawn[:, slot]) != bins.locate(own[[slot]])))
            continue
        # A gap stands at the mean of the draws under the kernel.
        centre = population.mean[slot] if space.shared else own[slot]
        gap = centre + (own[slot] - centre) / (1 + space.kernel_width**2)
        values = np.nan_to_num(drawn[:, slot], nan=gap)
        for_slots.append((values - own[slot]) / population.spread[slot])
    return for_slots
