"""Gives a table's row to the lime package itself, for --engine lime."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from limereport.common.arrays import Bools, Floats, Ints
from limereport.options.settings import Settings
from limereport.spaces.base import StockRun
from limereport.spaces.population import Population


@dataclass(frozen=True)
class TableRow:
    """One row to explain. Arrays are (slots,)."""

    values: Floats
    codes: Ints  # the bin that each value is in
    is_slope: Bools
    standardised: Floats
    explained: Callable[[Floats], Floats]  # takes the model's outputs to the one that is explained


def run_stock_lime(
    row: TableRow,
    population: Population,
    settings: Settings,
    kernel_width: float,
    rng: np.random.Generator,
) -> StockRun:
    """Explain a row with `LimeTabularExplainer`.

    Columns that lime crashes on or misreads (missing values, whole numbers, ties) are handed to it
    as categories of our bins, and their values are drawn inside the bin that it chooses.
    """
    from lime.lime_tabular import LimeTabularExplainer

    values = row.values
    as_is = np.array([bins.as_in_lime for bins in population.bins]) & np.isfinite(values)
    if settings.slopes:
        as_is = row.is_slope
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
        np.outer([-1, 1], np.ones(len(values))),
        mode="regression",
        categorical_features=binned,
        kernel_width=kernel_width,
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
        return row.explained(population.predict(inputs))

    instance = np.where(as_is, row.standardised if settings.slopes else values, row.codes)
    explanation = explainer.explain_instance(
        instance, predict, num_features=settings.top, num_samples=settings.samples
    )
    # In regression mode, label 0 holds every sign reversed.
    return StockRun(dict(explanation.local_exp[1]), explanation.score, explanation.local_pred[0])
