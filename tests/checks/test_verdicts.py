"""Stability, verdicts and statuses on cases small enough to work out on paper."""

from itertools import combinations

import numpy as np
import pytest
from engine.engine_kit import analyze, line, normal_table

from limereport.checks.stability import measure_stability
from limereport.checks.verdicts import judge
from limereport.common.arrays import top_set
from limereport.explain.runs import Runs
from limereport.options.settings import Thresholds

STEADY = [[1.0, -0.5, 0.05]] * 4


def judged(weights=STEADY, limits=None, **changes):
    """One row. Unless changed, it passes all three checks."""
    facts = {
        "score": 0.9,
        "heldout_score": 0.9,
        "local_prediction": 0.7,
        "prediction": 0.7,
        "output_spread": 0.2,
    } | changes
    fields = {}
    for name, value in facts.items():
        if name in ("score", "heldout_score", "local_prediction") and value is not None:
            value = np.broadcast_to(value, len(weights))
        fields[name] = (
            value if value is None or name in ("boundary", "bounds") else np.array([value])
        )
    return judge(Runs(np.array([weights], float), **fields), Thresholds(**limits or {}))


def test_every_stability_quantity():
    weights = [
        [4.0, 2.0, 1.0, 0.0, 0.0],
        [4.0, -2.0, 0.0, 0.4, 0.0],
        [2.0, 1.0, 3.0, 0.0, 0.0],
        [6.0, 0.0, 0.0, 0.4, 0.0],
    ]
    found = measure_stability(np.array([weights]), Thresholds(top_k=2))
    std = np.sqrt([8 / 3, 8.75 / 3, 2, 0.16 / 3, 0])
    expected = {
        "mean": [4, 0.25, 1, 0.2, 0],
        "std": std,
        "low": [2, -2, 0, 0, 0],
        "high": [6, 2, 3, 0.4, 0],
        "magnitude": [4, 1.25, 1, 0.2, 0],
        "cv": [*std[:4] / [4, 0.25, 1, 0.2], np.nan],
        "sign_consistency": [1, 2 / 3, 1, 1, np.nan],
        "selected_share": [1, 0.75, 0.5, 0.5, 0],
        "top_k_share": [1, 0.5, 0.25, 0.25, 0],
        "matters": [1, 1, 1, 0, 0],
        "main": [1, 1, 0, 0, 0],
        "settled": [1, 0, 0, 0, 0],
        # The sets are {0, 1}, {0, 1}, {0, 2} and, as feature 3 is negligible, {0}.
        "jaccard": (1 + 1 / 3 + 1 / 2 + 1 / 3 + 1 / 2 + 1 / 2) / 6,
        "stable": 0,
    }
    assert vars(found).keys() == expected.keys()
    for name, values in expected.items():
        assert getattr(found, name)[0] * 1.0 == pytest.approx(values, nan_ok=True), name


@pytest.mark.parametrize("seed", range(5))
def test_jaccard_equals_a_count_over_sets(seed):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(6, 7, 9)) * rng.lognormal(0, 1.5, (6, 1, 9))
    weights *= rng.random(weights.shape) < 0.6
    found = measure_stability(weights, Thresholds(top_k=4))
    for runs, jaccard in zip(np.abs(weights), found.jaccard, strict=True):
        kept = set(np.flatnonzero(runs.mean(axis=0) >= 0.1 * runs.mean(axis=0).max()))
        sets = [{slot for slot in np.argsort(-run)[:4] if run[slot]} & kept for run in runs]
        overlaps = [len(a & b) / len(a | b) if a | b else 1 for a, b in combinations(sets, 2)]
        assert jaccard == pytest.approx(np.mean(overlaps))


SWAPPING = [[1, 0.5, 0], [1, 0, 0.5]] * 2
UNCHECKED = dict.fromkeys(["score", "heldout_score", "local_prediction"])


@pytest.mark.parametrize(
    ("case", "verdict", "statuses"),
    [
        ({}, "reliable", "size size none"),
        ({"weights": SWAPPING}, "unstable", "direction none none"),
        ({"weights": [*STEADY[:3], [1, 0.5, 0.05]]}, "unstable", "direction none none"),
        ({"weights": [*STEADY[:3], [1, -0.5, -0.05]]}, "reliable", "size size none"),
        ({"weights": [[1, -0.5]] * 9 + [[1, 0.5]]}, "reliable", "size direction"),
        ({"weights": [[1, 0.5]] * 8 + [[1, 0]] * 2}, "reliable", "size direction"),
        ({"weights": [[1, 0.5]] * 7 + [[1, 0]] * 3}, "reliable", "size none"),
        (
            {"weights": SWAPPING, "local_prediction": 0, "score": 0},
            "unstable",
            "direction none none",
        ),
        ({"local_prediction": 0.81, "score": 0}, "large_gap", "direction direction none"),
        ({"local_prediction": 0.79}, "reliable", "size size none"),
        ({"local_prediction": [0.5, 0.9, 0.5, 0.9]}, "large_gap", "direction direction none"),
        ({"score": 0.49}, "low_fidelity", "direction direction none"),
        ({"heldout_score": 0.49}, "low_fidelity", "direction direction none"),
        ({"score": [0.2, 0.8, 0.2, 0.8], "heldout_score": None}, "reliable", "size size none"),
        (UNCHECKED, "stable_only", "direction direction none"),
        ({"output_spread": None}, "stable_only", "direction direction none"),
        ({"score": None, "heldout_score": None}, "stable_only", "direction direction none"),
        (UNCHECKED | {"score": 0.1}, "low_fidelity", "direction direction none"),
        ({"supported": [True, False, True]}, "reliable", "size none none"),
        ({"signal": False}, "no_signal", "none none none"),
        ({"weights": [[0, 0]] * 3}, "no_signal", "none none"),
    ],
)
def test_verdict_and_statuses(case, verdict, statuses):
    found = judged(**case)
    assert (found.verdict[0], " ".join(found.status[0])) == (verdict, statuses)


@pytest.mark.parametrize(
    ("local", "boundary", "verdict"),
    [
        (0.46, 0.5, "large_gap"),
        (0.48, 0.5, "reliable"),
        (0.58, 0.5, "reliable"),
        (0.46, None, "reliable"),
    ],
)
def test_a_reversed_decision_fails_beyond_a_small_gap(local, boundary, verdict):
    found = judged(prediction=0.52, local_prediction=local, boundary=boundary, bounds=(0, 1))
    assert found.verdict[0] == verdict


@pytest.mark.parametrize(
    ("prediction", "local", "spread", "bounds", "limit", "close"),
    [
        (0.004, -0.001, 0.3, (0, 1), 0.015, 0),
        (0.004, 0.015, 0.3, (0, 1), 0.015, 1),
        (0.1, 0.2, 0.3, (0, 1), 0.025, 0),
        (0.998, 1.001, 0.3, (0, 1), 0.015, 0),
        (0.5, 0.6, 0.3, (0, 1), 0.125, 1),
        (64_000, 102_000, 80_000, (0, np.inf), 16_000, 0),
        (400_000, 438_000, 80_000, (0, np.inf), 40_000, 1),
        (0.1, -0.3, 1, (-np.inf, np.inf), 0.5, 1),
    ],
)
def test_close_means_close_for_this_row(prediction, local, spread, bounds, limit, close):
    found = judged(
        prediction=prediction, local_prediction=local, output_spread=spread, bounds=bounds
    )
    assert (found.gap_limit[0], found.close[0]) == (pytest.approx(limit), close)


def test_a_value_on_its_threshold_passes():
    assert judged([[3.0, 0.3]] * 3).status[0].tolist() == ["size", "size"]
    assert judged(STEADY[:3], {"min_fidelity": 0.7}, score=0.7).verdict[0] == "reliable"
    assert judged(prediction=0.3, local_prediction=0.4).verdict[0] == "reliable"
    assert judged(SWAPPING, {"min_jaccard": 5 / 9}).stable[0] == 1


def test_a_check_without_its_numbers_is_not_made():
    found = judged(**UNCHECKED)
    assert np.isnan([found.close, found.faithful, found.fidelity, found.local_gap]).all()
    silent = judged(signal=False)
    assert np.isnan([silent.stable, silent.close, silent.faithful]).all()


def test_a_main_feature_that_swaps_at_the_cut_is_borderline():
    def model(x):
        return 3.0 * (x["a"] > x_top["a"]) + (x["b"] > x_top["b"]) + (x["c"] > x_top["c"])

    frame = normal_table(columns=3)
    frame.loc[0] = 3.0
    x_top = frame.quantile(0.75)
    weights = analyze(model, frame, rows=0, row=0, runs=20, top_k=2).weights
    assert weights["borderline"].tolist() == [False, True, False]
    assert weights["top_k_share"][1:].sum() == pytest.approx(1)


def test_a_model_that_is_flat_around_a_row_gives_no_signal():
    frame = normal_table(columns=2)
    frame.loc[:1, "a"] = [-200, 200]
    results = analyze(lambda x: x["a"].clip(lower=0), frame, rows=0, row=[0, 1], around_row=True)
    assert results.rows["verdict"].tolist() == ["no_signal", "reliable"]
    assert results.rates.stable.checked == 1


def test_a_narrow_kernel_fakes_fidelity_and_is_caught():
    frame = normal_table(columns=12)
    options = {"rows": 30, "samples": 2000, "kernel_width": 0.5, "discretize": False}
    rows = analyze(lambda x: np.sin(2 * x).sum(axis=1), frame, **options).rows
    assert (rows["heldout_fidelity"].dropna() < 0.5).all()
    assert (rows["faithful"] == "failed").all()
    assert (rows["effective_samples"] < 10).all()


def test_a_weight_that_rests_on_the_row_alone_is_not_quoted():
    train = normal_table(columns=2).assign(job=["cook", "clerk"] * 200)
    data = train[:5].assign(job="pilot")
    results = analyze(lambda x: x["a"] + 5.0 * (x["job"] == "pilot"), data, train=train)
    job = line(results, results.rows["row"][0], "job")
    assert (job["supported"], job["status"]) == (False, "none")


@pytest.mark.parametrize("shape", [(7,), (40, 7), (5, 8, 7)])
@pytest.mark.parametrize("size", [0, 1, 3, 7, 9])
def test_the_top_set_is_that_of_a_stable_sort(shape, size):
    sizes = np.random.default_rng(size).choice([0, 0, 1, 1, 2, 3, np.nan], shape)
    for own, top in zip(sizes.reshape(-1, 7), top_set(sizes, size).reshape(-1, 7), strict=True):
        largest = sorted((-value, at) for at, value in enumerate(own) if value > 0)[:size]
        assert np.flatnonzero(top).tolist() == sorted(at for _, at in largest)
