"""Gives a table's row to the lime package itself, for --engine lime."""

from typing import TYPE_CHECKING

import numpy as np

from limereport.common.arrays import Floats
from limereport.spaces.base import StockRun

if TYPE_CHECKING:
    from limereport.spaces.tabular import TabularSpace


def run_stock_lime(space: "TabularSpace", row: int, rng: np.random.Generator) -> StockRun:
    """Explain a row with `LimeTabularExplainer`.

    Columns that lime crashes on or misreads (gaps, whole numbers, ties) are handed to it as
    categories of our bins, and their values are drawn inside the bin that it chooses.
    """
    from lime.lime_tabular import LimeTabularExplainer

    population, settings = space.population, space.settings
    values, codes = space.values[row], space.codes[row]
    as_is = np.array([bins.as_in_lime for bins in population.bins]) & np.isfinite(values)
    if settings.slopes:
        as_is = space.is_slope[row]
    binned, plain = np.flatnonzero(~as_is).tolist(), np.flatnonzero(as_is).tolist()

    # lime takes the training data as statistics, which spares it a pass over the table in each run.
    bins = population.bins
    statistics = {
        "means": {slot: bins[slot].mean[:-3] for slot in plain},
        "stds": {slot: bins[slot].spread[:-3] for slot in plain},
        "mins": {slot: bins[slot].low[:-3] for slot in plain},
        "maxs": {slot: bins[slot].high[:-3] for slot in plain},
        "bins": {slot: bins[slot].edges for slot in plain},
        "feature_values": {
            slot: range(len(binning.frequency)) for slot, binning in enumerate(bins)
        },
        "feature_frequencies": {slot: binning.frequency for slot, binning in enumerate(bins)},
    }
    # Slopes are in standard units already: two rows at ±1 tell lime's scaler so.
    centre, unit = (population.mean, population.spread) if settings.slopes else (0, 1)
    explainer = LimeTabularExplainer(
        np.outer([-1, 1], np.ones(space.slots)),
        mode="regression",
        categorical_features=binned,
        kernel_width=space.kernel_width,
        feature_selection=settings.selection,
        discretize_continuous=not settings.slopes,
        sample_around_instance=settings.around_row,
        random_state=int(rng.integers(2**32)),
        training_data_stats=statistics,
    )

    def predict(drawn: Floats) -> Floats:
        inputs = drawn * unit + centre
        for slot in plain:
            inputs[:, slot] = population.legal(slot, inputs[:, slot])
        for slot in binned:
            inputs[:, slot] = bins[slot].draw(drawn[:, slot].astype(int), rng.random(len(drawn)))
        inputs[0] = values
        return space.rows.scale.apply(population.predict(inputs)[:, space.rows.explained[row]])

    instance = np.where(as_is, space.origin[row] if settings.slopes else values, codes)
    explanation = explainer.explain_instance(
        instance, predict, num_features=settings.top, num_samples=settings.samples
    )
    # In regression mode, label 0 holds every sign reversed.
    return StockRun(dict(explanation.local_exp[1]), explanation.score, explanation.local_pred[0])
