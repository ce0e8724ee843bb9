"""A model may be slow or paid by the call, so it is not asked what it has answered."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from engine.engine_kit import analyze, exact_shapley, grid, normal_table

from limereport.spaces.population import _distinct


class Counting:
    """A classifier that keeps the inputs of each call, for each of its methods."""

    classes_ = np.array([0, 1])

    def __init__(self):
        self.calls = {"predict_proba": [], "predict": []}

    def chance(self, frame):
        values = np.asarray(frame, float)
        return 1 / (1 + np.exp(1 - values.sum(axis=1) - values[:, 0] * values[:, 1]))

    def predict_proba(self, frame):
        self.calls["predict_proba"].append(list(map(tuple, np.asarray(frame, float))))
        return np.column_stack([1 - self.chance(frame), self.chance(frame)])

    def predict(self, frame):
        self.calls["predict"].append(list(map(tuple, np.asarray(frame, float))))
        return (self.chance(frame) > 0.3).astype(int)

    def times(self, method):
        return Counter(row for call in self.calls[method] for row in call)


def levels(rows, columns, count):
    return normal_table(rows, columns).rank(pct=True).mul(count).apply(np.ceil).astype(int) - 2


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"threshold": 0.8, "adverse": "above"},
        {"adverse": "above", "reference": "near-threshold"},
        {"train": normal_table(900, seed=1)},
    ],
)
def test_each_real_row_is_scored_once(options):
    model, frame = Counting(), normal_table(900)
    results = analyze(model, frame, rows=30, quick=False, samples=100, **options)
    assert results.decision.threshold == options.get("threshold", 0.3)
    for method in model.calls:
        # Reading the model tries it on a few rows first, and again to see that it repeats itself.
        model.calls[method] = [call for call in model.calls[method] if len(call) > 64]
        times = model.times(method)
        # The example of the row that holds a column's median may be that row again.
        assert sum(times[row] > 1 for row in map(tuple, frame.to_numpy())) <= frame.shape[1]
        assert sum(times[row] for row in map(tuple, frame.to_numpy())) > 800


def test_a_table_of_few_levels_costs_few_calls():
    model = Counting()
    analyze(model, levels(400, 3, 2), samples=5000)
    assert max(map(len, model.calls["predict_proba"])) <= 400


def test_permutations_ask_for_nothing_that_a_curve_gave():
    frame = levels(300, 6, 4).assign(f=np.arange(300) % 15)
    without, with_permutations = Counting(), Counting()
    analyze(without, frame, rows=1, samples=50)
    results = analyze(with_permutations, frame, rows=1, samples=50, shap_rows="all")
    own = frame.to_numpy()[results.rows["row"][0]]
    more = with_permutations.times("predict_proba") - without.times("predict_proba")
    assert min((np.array(row) != own).sum() for row in more) == 2

    truth = exact_shapley(Counting().chance, frame.loc[results.rows["row"][0]], frame)
    values, error = (grid(results, name, list(frame))[0] for name in ("shap", "shap_error"))
    assert (np.abs(values - truth) <= 3 * error).all()


@pytest.mark.parametrize("seed", range(5))
def test_only_equal_inputs_share_an_answer(seed):
    # Beside 1e300, the number that stands for an input cannot tell the other values apart.
    cells = [0, 1, np.pi, np.nan, np.inf, -np.inf, 1e300]
    values = np.random.default_rng(seed).choice(cells, (500, 3))
    first, position = _distinct(values)
    np.testing.assert_array_equal(values[first][position], values)
    plain = np.nan_to_num(values, nan=2, posinf=3, neginf=4).clip(max=5)
    assert len(_distinct(plain)[0]) == len(pd.DataFrame(plain).drop_duplicates())
