"""The submodular pick against a plain greedy search and against brute force."""

from itertools import combinations

import numpy as np
import pytest
from engine.engine_kit import analyze, normal_table
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier

from limereport.checks.pick import build_coverage, greedy_pick, random_coverage, spread_of_rows
from limereport.checks.stability import measure_stability
from limereport.options.settings import Thresholds

BEST_FIRST = ["reliable", "stable_only", "low_fidelity", "large_gap", "unstable", "no_signal"]


class Reference:
    """From each row's {component: mean |weight|}."""

    def __init__(self, rows, top):
        self.held, totals = {}, {}
        for row, weights in rows.items():
            largest = sorted(weights, key=weights.get, reverse=True)[:top]
            self.held[row] = {c for c in largest if weights[c] >= 0.1 * weights[largest[0]]}
            for component in self.held[row]:
                totals[component] = totals.get(component, 0) + weights[component]
        self.importance = {component: total**0.5 for component, total in totals.items()}

    def share(self, rows):
        covered = set().union(*(self.held[row] for row in rows))
        return sum(self.importance[c] for c in covered) / sum(self.importance.values())

    def greedy(self, verdict, budget):
        picked = []

        def merit(row):
            return round(self.share([*picked, row]), 10), -BEST_FIRST.index(verdict[row]), -row

        while len(picked) < budget and self.share(picked) < 1 - 1e-10:
            picked.append(max(self.held, key=merit))
        return picked


def coverage_of(components, weights, top=10):
    repeated = np.repeat(np.array(weights, float)[:, None], 3, axis=1)
    return build_coverage(np.array(components), measure_stability(repeated, Thresholds()), top)


def random_case(seed):
    rng = np.random.default_rng(seed)
    components = rng.integers(3, size=(11, 5)) + 3 * np.arange(5)
    weights = rng.normal(size=(11, 5))
    rows = {row: dict(zip(components[row], abs(weights[row]), strict=True)) for row in range(11)}
    verdict = rng.choice(BEST_FIRST, 11).astype(object)
    return coverage_of(components, weights, top=3), Reference(rows, top=3), verdict


def test_a_pick_on_paper():
    # W sums to 9, 4 and 1 over components 0, 1 and 2. The weight of 0.1 is negligible.
    coverage = coverage_of([[0, 1], [0, 2], [0, 3]], [[4, -4], [-3, 1], [2, 0.1]])
    assert coverage.importance[:-1] == pytest.approx([3 / 6, 2 / 6, 1 / 6])
    picked = greedy_pick(coverage, np.array(["reliable"] * 3), 5, np.zeros(3, int))
    assert picked.tolist() == [0, 1]
    assert [coverage.share(picked[:n]) for n in (0, 1, 2)] == pytest.approx([0, 5 / 6, 1])


def test_ties_go_to_the_better_verdict_then_the_lower_row():
    verdict = np.array(["unstable", "large_gap", "low_fidelity", "low_fidelity"])
    assert greedy_pick(coverage_of([[0]] * 4, [[1]] * 4), verdict, 2, np.zeros(4)).tolist() == [2]


@pytest.mark.parametrize("seed", range(20))
def test_the_pick_is_greedy_and_near_the_optimum(seed):
    coverage, reference, verdict = random_case(seed)
    picked = greedy_pick(coverage, verdict, 3, np.zeros(11))
    assert picked.tolist() == reference.greedy(verdict, 3)
    assert coverage.share(picked) == pytest.approx(reference.share(picked))
    optimum = max(map(reference.share, combinations(range(11), 3)))
    assert coverage.share(picked) >= (1 - 1 / np.e) * optimum


def test_random_picks_average_over_all_sets_of_rows():
    coverage, reference, _ = random_case(0)
    expected = [np.mean([*map(reference.share, combinations(range(11), n))]) for n in (1, 2, 3)]
    found = random_coverage(coverage, np.arange(11), 3, np.random.default_rng(0))
    assert found.mean(axis=0) == pytest.approx(expected, abs=0.01)


def test_a_spread_of_rows_takes_new_classes_and_verdicts():
    verdict = np.array(["reliable", "reliable", "no_signal", "reliable", "unstable"])
    picked = spread_of_rows(np.array([0, 0, 1, 1, 1]), verdict, verdict != "no_signal", 2)
    assert picked.tolist() == [0, 4]


@pytest.mark.parametrize(
    "model",
    [lambda x: x["a"] + x["b"] * x["c"] + np.sin(x["d"]), lambda x: softmax(x[["a", "b", "c"]], 1)],
)
def test_the_reported_pick_follows_from_the_reported_weights(model):
    results = analyze(model, normal_table(), rows=60, picks=4)
    rows = results.rows.set_index("row")
    held = {
        row: {(rows["explained"][row], w.rule): w.mean_abs for w in own.itertuples()}
        for row, own in results.weights.groupby("row")
    }
    reference, pick = Reference(held, top=10), results.pick
    picked = reference.greedy(rows["verdict"], 4)
    assert [own.row for own in pick.rows] == picked
    assert rows["pick_rank"].dropna().sort_values().index.tolist() == picked
    assert [own.coverage for own in pick.rows] == pytest.approx(
        [reference.share(picked[:n]) for n in range(1, 5)]
    )
    assert pick.components == len(reference.importance)


@pytest.mark.parametrize("picks", [3, 5])
def test_the_pick_covers_the_wines_classes_and_never_less_than_random_rows(picks):
    wines, cultivar = load_wine(return_X_y=True, as_frame=True)
    model = RandomForestClassifier(20, random_state=0).fit(wines, cultivar)
    pick = analyze(model, wines, rows=90, picks=picks, shap_rows=0).pick.rows
    assert set(model.predict(wines.iloc[[picked.row for picked in pick]])) == {0, 1, 2}
    assert all(picked.coverage > picked.random_mean for picked in pick)


def test_the_last_pick_is_kept_for_a_class_that_has_none():
    coverage = coverage_of([[0], [1], [2]], [[9], [4], [1]])
    verdict, classes = np.array(["reliable"] * 3), np.array([0, 0, 1])
    assert greedy_pick(coverage, verdict, 2, classes).tolist() == [0, 2]
