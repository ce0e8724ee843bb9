"""Small tables, models that record their inputs, and references that share no code with ours."""

from itertools import product
from math import factorial
from unittest import mock

import numpy as np
import pandas as pd

import limereport
from limereport.spaces import population

SMALL = {"quick": True, "jobs": 1, "runs": 3, "samples": 600, "rows": 4, "shap_rows": 0}


def analyze(model, frame, **options):
    return limereport.analyze(model, frame, **SMALL | options)


def normal_table(rows=400, columns=4, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, columns))
    return pd.DataFrame(values, columns=list("abcdefghijklmnopqrst"[:columns]))


def analyze_and_record(model, frame, **options):
    """The results, and each run's perturbations as the model received them."""
    calls = []

    def recording(inputs):
        calls.append(inputs.copy())
        return model(inputs)

    # With their repeats, a run's perturbations can be told from other calls by their number.
    with mock.patch.object(population, "_distinct", lambda values: [np.arange(len(values))] * 2):
        results = analyze(recording, frame, **options)
    settings = results.settings
    perturbations = [call for call in calls if len(call) == settings.samples - 1]
    assert len(perturbations) >= settings.runs
    return results, perturbations[: settings.runs]


def grid(results, column, features, missing=0.0):
    """A column of the weights table as (rows, features)."""
    table = results.weights.pivot(index="row", columns="feature", values=column)
    return table.reindex(index=results.rows["row"], columns=features).fillna(missing).to_numpy()


def line(results, row, feature):
    return results.weights.set_index(["row", "feature"]).loc[row, feature]


def lime_kernel(width):
    return lambda distance: np.sqrt(np.exp(-(distance**2) / width**2))


def exact_shapley(predict, row, background):
    """By the definition: every coalition, against every background row."""
    count = background.shape[1]
    masks = np.array(list(product([False, True], repeat=count)))
    mixed = background.iloc[np.tile(np.arange(len(background)), len(masks))].reset_index(drop=True)
    for column, kept in zip(background, masks.T, strict=True):
        mixed.loc[np.repeat(kept, len(background)), column] = row[column]
    means = np.asarray(predict(mixed)).reshape(len(masks), -1).mean(axis=1)
    worth = dict(zip(map(tuple, masks), means, strict=True))
    values = np.zeros(count)
    for mask, without in worth.items():
        size = sum(mask)
        for player in np.flatnonzero(~np.array(mask)):
            joined = worth[(*mask[:player], True, *mask[player + 1 :])]
            orders = factorial(size) * factorial(count - size - 1)
            values[player] += (joined - without) * orders / factorial(count)
    return values
