"""SHAP values against their definition, on the models where shap itself goes wrong."""

import numpy as np
import pandas as pd
import pytest
import shap
from engine.engine_kit import analyze, exact_shapley, grid, normal_table
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor


def with_shap(model, frame, **options):
    return analyze(model, frame, **{"shap_rows": "all", "samples": 50} | options)


def values_and_truth(model, frame, predict, **options):
    results = with_shap(model, frame, **options)
    background = options.get("train", frame)
    truth = [exact_shapley(predict, frame.loc[row], background) for row in results.rows["row"]]
    return results, grid(results, "shap", list(frame)), np.array(truth)


def assert_within_stated_errors(results, values, truth, features):
    error = grid(results, "shap_error", list(features))
    assert (np.abs(values - truth) <= 2 * error + 1e-6).mean() >= 0.85
    assert (np.abs(values - truth) <= 5 * error + 1e-6).all()
    assert relative_error(values, truth) < 0.1


def relative_error(values, truth):
    return np.linalg.norm(values - truth) / np.linalg.norm(truth)


def loans(rows=600):
    rng = np.random.default_rng(0)
    frame = normal_table(rows).assign(
        job=pd.Categorical(rng.choice(["clerk", "cook", "pilot", "vet"], rows)),
        home=pd.Categorical(rng.choice(["own", "rent", "free"], rows)),
    )
    risk = frame["a"] + frame["b"] * frame["c"] + 2 * frame["job"].isin(["cook", "vet"]) - 1
    return frame, risk + (frame["home"] == "rent") * frame["d"] + rng.normal(0, 0.5, rows)


def one_hot_boosting():
    encode = make_column_transformer((OneHotEncoder(), ["job", "home"]), remainder="passthrough")
    return make_pipeline(encode, GradientBoostingClassifier(n_estimators=60, random_state=0))


def light_gbm():
    return pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1)


def xg_boost():
    xgboost = pytest.importorskip("xgboost")
    return xgboost.XGBClassifier(n_estimators=20, max_depth=3, enable_categorical=True, n_jobs=1)


def histogram_boosting():
    return HistGradientBoostingClassifier(max_iter=20)


@pytest.mark.parametrize("make", [one_hot_boosting, light_gbm, xg_boost, histogram_boosting])
def test_boosted_classifiers_with_categoricals_are_near_brute_force(make):
    frame, risk = loans()
    model = make().fit(frame, (risk > 0) * 1)
    results, values, truth = values_and_truth(
        model, frame[:100], lambda x: model.predict_proba(x)[:, 1], rows=8
    )
    assert_within_stated_errors(results, values, truth, frame)


def test_values_add_up_to_each_rows_own_class():
    frame, risk = loans()
    model = light_gbm().fit(frame, pd.qcut(risk, 3, labels=False))
    results = with_shap(model, frame[:70], rows=12)
    rows, outputs = results.rows, model.predict_proba(frame[:70])
    explained = outputs.argmax(axis=1)[rows["row"]]
    assert len(set(explained)) == 3
    assert rows["shap_baseline"].tolist() == pytest.approx(outputs.mean(axis=0)[explained])
    assert grid(results, "shap", list(frame)).sum(axis=1) == pytest.approx(
        outputs[rows["row"], explained] - outputs.mean(axis=0)[explained], abs=1e-6
    )


@pytest.mark.parametrize("columns", [1, 2, 5])
def test_pairwise_interactions_and_gaps_are_right(columns):
    frame = normal_table(30, columns).round(1)
    frame.loc[::4, "a"] = np.nan

    def model(x):
        filled = x.fillna(3).to_numpy()
        return filled.sum(axis=1) + filled[:, 0] * filled[:, -1]

    assert_within_stated_errors(*values_and_truth(model, frame, model, rows=8), frame)


def test_values_equal_shaps_kernel_explainer():
    frame = normal_table(100, 5)

    def model(x):
        return np.tanh(np.asarray(x) @ [1, -1, 0.5, 0.3, 0])

    results = with_shap(model, frame, rows=60)
    theirs = shap.KernelExplainer(model, frame)(frame.loc[results.rows["row"]], False, silent=True)
    assert relative_error(grid(results, "shap", list(frame)), theirs.values) < 0.07
    assert results.rows["shap_baseline"].tolist() == pytest.approx(theirs.base_values)


def test_one_hot_columns_are_one_player():
    frame, _ = loans(60)
    frame = frame[["a", "b", "job"]]

    def model(x):
        return x["a"] * (x["job_cook"] + 2 * x["job_vet"]) + x["b"] * x["job_clerk"]

    results = with_shap(model, pd.get_dummies(frame, dtype=int))
    truth = [
        exact_shapley(lambda x: model(pd.get_dummies(x, dtype=int)), frame.loc[row], frame)
        for row in results.rows["row"]
    ]
    assert_within_stated_errors(results, grid(results, "shap", list(frame)), np.array(truth), frame)


def test_a_column_with_a_small_relative_spread_is_credited():
    frame = normal_table(80, 2)
    frame["b"] += 1e9
    results = with_shap(lambda x: x["a"] + (x["b"] - 1e9), frame)
    expected = (frame - frame.mean()).loc[results.rows["row"]].to_numpy()
    assert grid(results, "shap", list(frame)) == pytest.approx(expected, abs=0.05)


def test_no_feature_is_zeroed_and_the_background_is_stated():
    results = with_shap(lambda x: x.sum(axis=1), normal_table(400, 20), rows=2)
    assert (grid(results, "shap", list(normal_table(1, 20))) != 0).all()
    assert results.subject.reference_rows == 400


@pytest.mark.parametrize("engine", ["batched", "lime"])
def test_numpys_global_generator_is_left_alone(engine):
    frame = normal_table()
    model = DecisionTreeRegressor(max_depth=3, random_state=0).fit(frame, frame["a"])
    before = np.random.get_state()  # noqa: NPY002
    with_shap(model, frame, engine=engine)
    with_shap(lambda x: x["a"] * x["b"], frame, engine=engine)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(max_depth=6, random_state=0),
        RandomForestRegressor(8, random_state=0),
        ExtraTreesRegressor(8, random_state=0),
        GradientBoostingRegressor(n_estimators=20, random_state=0),
    ],
)
def test_tree_regressors_are_right(model):
    frame, risk = loans(100)
    frame = frame[["a", "b", "c"]].assign(constant=2.0, d=frame["d"])
    model.fit(frame, risk)
    results, values, truth = values_and_truth(model, frame, model.predict)
    assert_within_stated_errors(results, values, truth, frame)


@pytest.mark.parametrize("label", [False, True])
def test_a_binary_forest_is_right_for_either_class(label):
    frame, risk = loans(100)
    frame = frame[list("abcd")]
    model = RandomForestClassifier(8, random_state=0).fit(frame, risk > 0)
    results, values, truth = values_and_truth(
        model, frame, lambda x: model.predict_proba(x)[:, int(label)], class_=label
    )
    assert_within_stated_errors(results, values, truth, frame)


def test_values_on_split_thresholds_are_right():
    iris = load_iris(as_frame=True)
    model = RandomForestClassifier(20, random_state=0).fit(iris.data, iris.target == 2)
    frame = iris.data[50:].reset_index(drop=True)
    results, values, truth = values_and_truth(
        model, frame, lambda x: model.predict_proba(x)[:, 1], rows=25
    )
    assert_within_stated_errors(results, values, truth, frame)


def test_a_threshold_that_only_mixed_rows_reach_is_right():
    # The row and the background both miss the split at b = 0.3, so adding up proves nothing.
    fitted = pd.DataFrame({"a": [0.5, 0.5, 1.5, 1.5], "b": [0.1, 0.5, 0.1, 0.5]})
    for low, high in [(0.1, 0.5), (0.2, 0.4), (1.6, 1.8), (4.9, 5.1), (0.7, 0.9)]:
        fitted["b"] = [low, high] * 2
        model = DecisionTreeRegressor().fit(fitted, [0, 0, 4, 6])
        train = pd.DataFrame({"a": [1.5, 1.6], "b": [low, low - 0.05]})
        data = pd.DataFrame({"a": [0.5], "b": [round((low + high) / 2, 1)]})
        train.loc[2] = [0.4, low]
        assert_within_stated_errors(
            *values_and_truth(model, data, model.predict, train=train), data
        )


@pytest.mark.parametrize("dtype", ["float64", "Float64"])
def test_a_forest_with_gaps_is_right(dtype):
    frame, risk = loans(100)
    frame = frame[list("abc")].mask(np.eye(100, 3, dtype=bool)).astype(dtype)
    model = RandomForestRegressor(5, random_state=0).fit(frame, risk)
    results, values, truth = values_and_truth(model, frame, model.predict)
    assert_within_stated_errors(results, values, truth, frame)


@pytest.mark.parametrize("bare", [True, False])
def test_errors_cover_the_values_against_all_reference_rows_of_a_rare_outcome(bare):
    frame, risk = loans(1500)
    frame = frame[list("abcd")]
    forest = RandomForestClassifier(10, min_samples_leaf=3, random_state=0).fit(frame, risk > 3)
    model = forest if bare else lambda x: forest.predict_proba(x)
    results, values, truth = values_and_truth(
        model, frame, lambda x: forest.predict_proba(x)[:, 1], rows=40
    )
    main = np.abs(truth) >= 0.1 * np.abs(truth).max(axis=1, keepdims=True)
    error = grid(results, "shap_error", list(frame))
    assert (np.abs(values - truth) <= 2 * error)[main].mean() >= 0.88
    assert results.rows["shap_baseline"].tolist() == pytest.approx(
        [forest.predict_proba(frame)[:, 1].mean()] * 40
    )


def test_a_rare_level_that_no_permutation_meets_is_still_credited():
    frame = normal_table(2000, 2).assign(flag=np.arange(2000) < 4)
    results = with_shap(lambda x: x["a"] + x["b"] * 3 + 0.5 * x["flag"], frame, rows=20)
    expected = 0.5 * (frame["flag"] - 0.002)[results.rows["row"]]
    assert grid(results, "shap", ["flag"])[:, 0] == pytest.approx(expected.to_numpy(), rel=0.5)


@pytest.mark.parametrize("scale", [2.0**-170, 2.0**150])
def test_values_follow_the_outputs_scale_beyond_single_precision(scale):
    frame = normal_table(60).round()

    def model(x):
        return np.tanh(x["a"] * x["b"] + x["c"])

    plain, scaled = (with_shap(own, frame) for own in (model, lambda x: scale * model(x)))
    for column in ("shap", "shap_error"):
        theirs, ours = (grid(results, column, list("abc")) for results in (plain, scaled))
        np.testing.assert_allclose(ours / scale, theirs, atol=1e-5)


def test_a_contribution_that_no_permutation_met_is_not_called_exact():
    frame = normal_table(200, 3).assign(c=np.arange(200) > 0, d=np.arange(200) > 0).astype(float)

    def model(x):
        return np.tanh(x["a"] * x["b"]) + (1 - x["c"]) * (1 - x["d"]) * 1e-3 + 1e-9 * x["c"]

    results = with_shap(model, frame, rows=0, row=[5])
    assert (results.weights["shap_error"] > 1e-6).all()
