"""Replicas of tree ensembles and linear models, against the models' own predictions."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.resources import files
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from engine.engine_kit import analyze
from scipy.special import logit
from sklearn import config_context, ensemble, linear_model, preprocessing, tree
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    PowerTransformer,
    StandardScaler,
)
from sklearn.svm import LinearSVC

from limereport.common.compiling import compiled
from limereport.encoding.matching import prepare
from limereport.execution.workers import Workers
from limereport.models.replica import descent, trees
from limereport.options.settings import Settings
from limereport.results.subject import NoReplica
from limereport.spaces import tabular
from limereport.spaces.choose import open_space
from limereport.spaces.replica import Replica, replicate

lightgbm, xgboost = map(pytest.importorskip, ["lightgbm", "xgboost"])

ROWS = 400
NUMBERS, WORDS = ["x", "count", "gappy", "single"], ["colour", "town"]


def table(kind):
    """Only even counts occur, so that the odd ones lie exactly on thresholds."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=ROWS),
            "colour": rng.choice(["red", "green", "blue"], ROWS),
            "count": 2 * rng.integers(-3, 4, ROWS),
            "gappy": rng.normal(size=ROWS).round(),
            "town": rng.choice([f"town {i}" for i in range(70)], ROWS),
            "single": rng.random(ROWS).astype(np.float32),
        }
    )
    signal = frame["x"] * (frame["colour"] == "red") + frame["count"] / 4 + frame["gappy"]
    signal += frame["single"] + frame["town"].str[-1].astype(int) % 3
    if "gaps" in kind:
        frame.loc[rng.random(ROWS) < 0.2, "gappy"] = np.nan
        frame.loc[rng.random(ROWS) < 0.1, "colour"] = np.nan
    if "native" in kind:
        frame = frame.astype(dict.fromkeys(WORDS, "category"))
    if "dummies" in kind:
        frame = pd.get_dummies(frame.drop(columns="town"), dtype=int)
    return frame[NUMBERS] if "numbers" in kind else frame, signal.to_numpy()


def fitted(model, task, kind):
    frame, signal = table(kind)
    cuts = {"binary": [1.5], "classes": [0.5, 2.5]}.get(task)
    target = np.exp(signal / 3) if cuts is None else np.searchsorted(cuts, signal)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(frame, target), frame


def prepared_for(model, frame):
    return prepare(model, frame, Settings.parse({}))


def behind(model, words=None, numbers="passthrough"):
    encoder = make_column_transformer((words or OneHotEncoder(), WORDS), (numbers, NUMBERS))
    return make_pipeline(encoder, model)


def xgb(kind=xgboost.XGBClassifier, **options):
    return kind(**{"n_estimators": 8, "n_jobs": 1, "enable_categorical": True} | options)


def lgbm(kind=lightgbm.LGBMClassifier, **options):
    small = {"min_child_samples": 3, "min_data_per_group": 2, "cat_smooth": 1}
    return kind(n_estimators=8, n_jobs=1, verbose=-1, **small | options)


def forest(kind=ensemble.RandomForestClassifier, trees=5):
    return kind(trees, random_state=0)


def boosting(kind=ensemble.GradientBoostingClassifier, **options):
    return kind(n_estimators=8, max_depth=4, random_state=0, **options)


def histogram(kind=ensemble.HistGradientBoostingClassifier, **options):
    return kind(max_iter=8, min_samples_leaf=3, **options)


def imputed_and_scaled():
    return make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())


SUPPORTED = {
    "xgboost": (xgb(), "binary", "numbers gaps"),
    "xgboost native": (xgb(), "classes", "native gaps"),
    "xgboost one against the rest": (xgb(max_cat_to_onehot=99), "binary", "native gaps"),
    "xgboost sparse, where 0 is a gap": (behind(xgb(xgboost.XGBRegressor)), "value", "gaps"),
    "xgboost sparse and scaled": (behind(xgb(), numbers=StandardScaler()), "binary", "gaps"),
    "xgboost marker": (xgb(missing=2), "binary", "numbers"),
    "xgboost gamma": (xgb(xgboost.XGBRegressor, objective="reg:gamma"), "value", "numbers"),
    "xgboost dart": (xgb(booster="dart", rate_drop=0.5), "binary", "numbers"),
    "xgboost forest": (xgb(xgboost.XGBRFClassifier), "classes", "numbers"),
    "xgboost deep": (xgb(xgboost.XGBRegressor, max_depth=14, reg_lambda=0), "value", "native"),
    "lightgbm": (lgbm(sigmoid=0.7), "binary", "numbers gaps"),
    "lightgbm native": (lgbm(), "classes", "native gaps"),
    "lightgbm one against all": (lgbm(objective="multiclassova"), "classes", "numbers"),
    "lightgbm zero": (lgbm(zero_as_missing=True), "binary", "numbers gaps"),
    "lightgbm poisson": (
        behind(lgbm(lightgbm.LGBMRegressor, objective="poisson")),
        "value",
        "gaps",
    ),
    "lightgbm scaled": (behind(lgbm(), OrdinalEncoder(), StandardScaler()), "binary", ""),
    "lightgbm forest": (
        lgbm(boosting_type="rf", subsample=0.6, subsample_freq=1),
        "binary",
        "native",
    ),
    "tree": (tree.DecisionTreeRegressor(), "value", "numbers gaps"),
    "forest": (behind(forest(), OneHotEncoder(sparse_output=False)), "binary", "gaps"),
    "forest on dummies": (forest(), "classes", "dummies"),
    "extra trees": (
        behind(forest(ensemble.ExtraTreesRegressor), OrdinalEncoder()),
        "value",
        "gaps",
    ),
    "boosting imputed": (behind(boosting(), numbers=SimpleImputer()), "classes", "gaps"),
    "boosting scaled": (behind(boosting(), numbers=imputed_and_scaled()), "binary", "gaps"),
    "boosting marker": (behind(boosting(), numbers=SimpleImputer(missing_values=2)), "binary", ""),
    "boosting exponential": (boosting(loss="exponential"), "binary", "numbers"),
    "boosting on a function": (
        behind(boosting(), preprocessing.TargetEncoder(), FunctionTransformer(np.abs)),
        "binary",
        "",
    ),
    "histogram native": (histogram(), "classes", "native gaps"),
    "histogram named": (histogram(categorical_features=["count"]), "binary", "numbers"),
    "histogram poisson": (
        histogram(ensemble.HistGradientBoostingRegressor, loss="poisson"),
        "value",
        "numbers gaps",
    ),
    "frames between steps": (
        behind(lgbm(), OrdinalEncoder(), SimpleImputer()).set_output(transform="pandas"),
        "binary",
        "gaps",
    ),
    "search": (
        GridSearchCV(behind(forest(), OneHotEncoder(handle_unknown="ignore")), {}, cv=2),
        "binary",
        "",
    ),
    "logistic": (
        behind(linear_model.LogisticRegression(), numbers=imputed_and_scaled()),
        "binary",
        "gaps",
    ),
    "multinomial": (
        behind(linear_model.LogisticRegression(), OneHotEncoder(drop="first")),
        "classes",
        "",
    ),
    "ridge on dummies": (linear_model.Ridge(), "value", "dummies"),
    "poisson on quantiles": (
        behind(linear_model.PoissonRegressor(), numbers=preprocessing.QuantileTransformer()),
        "value",
        "",
    ),
    "ridge on clipped numbers": (
        behind(linear_model.Ridge(), numbers=preprocessing.MinMaxScaler(clip=True)),
        "value",
        "",
    ),
    "a margin": (make_pipeline(StandardScaler(), LinearSVC()), "binary", "numbers"),
    "logged target": (
        TransformedTargetRegressor(
            behind(lgbm(lightgbm.LGBMRegressor)), func=np.log, inverse_func=np.exp
        ),
        "value",
        "",
    ),
}


def mixed_rows(prepared, rng, count):
    """Each feature from another row. Whole numbers also take the values between those seen."""
    values = np.column_stack([rng.choice(column, count) for column in prepared.data.T])
    for column, feature in zip(values.T, prepared.features, strict=True):
        if feature.kind == "whole":
            column += rng.integers(0, 2, count)
    return values


def assert_same_as_model(prepared, replica, count=100):
    rng, features = np.random.default_rng(1), len(prepared.features)
    starts, ends = mixed_rows(prepared, rng, count), mixed_rows(prepared, rng, count)
    output = rng.integers(len(prepared.model.outputs), size=count)

    def truth(inputs):
        outputs = prepared.model.call(prepared.decode(inputs.reshape(-1, features)))
        return outputs.reshape(count, inputs.shape[1], -1)[np.arange(count), :, output]

    def assert_close(ours, theirs):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-6 * np.abs(theirs).max())

    assert_close(replica.predict(starts), prepared.model.call(prepared.decode(starts)))

    step = rng.random(starts.shape).argsort(axis=1)
    paths = replica.paths(replica.codes(starts), replica.codes(ends), step, output)
    taken = step[:, None] < np.arange(features + 1)[:, None]
    assert_close(paths[:, 0], truth(np.where(taken, ends[:, None], starts[:, None])))
    assert_close(paths[:, 1], truth(np.where(taken, starts[:, None], ends[:, None])))

    # Single features, overlapping groups, and a set with more points than a word has bits.
    columns = [*np.arange(features)[:, None], np.array([2, 0]), np.arange(features)]
    points = [starts[:6, replaced] for replaced in columns[:-1]] + [mixed_rows(prepared, rng, 70)]
    varied = []
    for replaced, lines in zip(columns, points, strict=True):
        varied.append(np.repeat(ends[:, None], len(lines), axis=1))
        varied[-1][:, :, replaced] = lines
    replacing = pickle.loads(pickle.dumps(replica.replacing(columns, points)))
    changes = replacing(ends, output)
    assert_close(changes + truth(ends[:, None]), truth(np.hstack(varied)))
    assert not changes[(np.hstack(varied) == ends[:, None]).all(axis=2)].any()
    np.testing.assert_allclose(replacing(ends[:1], output[:1]), changes[:1], atol=1e-12)


def try_replica(prepared, features=None, rows=None, **options):
    """Return the replica, or why there is none. Each feature's points are three real values."""
    features = np.arange(len(prepared.features)) if features is None else features
    return replicate(
        prepared,
        Settings.parse(options),
        features,
        rows=np.arange(len(prepared.data)) if rows is None else rows,
        train_rows=np.arange(0),
        columns=list(np.arange(len(features))[:, None]),
        points=list(prepared.data[:3, features].T[:, :, None]),
    )


def replica_for(prepared, **options):
    replica = try_replica(prepared, **options)
    assert isinstance(replica, Replica), replica
    return replica


@pytest.mark.parametrize("name", SUPPORTED)
def test_it_gives_what_the_model_gives(name):
    prepared = prepared_for(*fitted(*SUPPORTED[name]))
    assert_same_as_model(prepared, replica_for(prepared))


@pytest.mark.parametrize(("trees", "leaves"), [(1, 2), (17, 33), (3, 1600)])
def test_many_features_and_trees_of_each_size(trees, leaves):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1600, 70))).add_prefix("x")
    model = ensemble.ExtraTreesRegressor(trees, max_leaf_nodes=leaves, random_state=0)
    model.set_params(max_features=1).fit(frame, frame.sum(axis=1))
    prepared = prepared_for(model, frame)
    assert_same_as_model(prepared, replica_for(prepared), count=40)


@pytest.mark.parametrize("inputs", [1, 9000])
def test_an_inputs_output_is_the_same_wherever_it_stands(inputs):
    prepared = prepared_for(*fitted(lgbm(), "classes", "native gaps"))
    replica, values = replica_for(prepared), mixed_rows(prepared, np.random.default_rng(0), inputs)
    outputs = replica.predict(values)
    np.testing.assert_allclose(outputs, prepared.predict(values), atol=1e-6)
    assert np.array_equal(outputs, replica.predict(values[::-1])[::-1])


@pytest.mark.parametrize("make", [xgb, lgbm])
def test_bare_boosters(make):
    model, frame = fitted(make(), "binary", "native gaps")
    prepared = prepared_for(model.booster_ if make is lgbm else model.get_booster(), frame)
    assert_same_as_model(prepared, replica_for(prepared))


def test_trees_after_an_early_stop_are_left_out():
    frame, signal = table("numbers")
    model = xgb(xgboost.XGBRegressor, n_estimators=30, early_stopping_rounds=3)
    model.fit(frame, signal, eval_set=[(frame, signal / 2 + 0.7)], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    prepared = prepared_for(model, frame)
    assert_same_as_model(prepared, replica_for(prepared))


def test_constants_are_held_and_an_unread_feature_changes_nothing():
    model, frame = fitted(behind(xgb()), "binary", "")
    prepared = prepared_for(model, frame.assign(colour="red", count=2))
    players = np.flatnonzero(np.ptp(prepared.data, axis=0))
    replica = pickle.loads(pickle.dumps(try_replica(prepared, players)))
    assert len(players) == 4
    truth = prepared.predict(prepared.data)
    np.testing.assert_allclose(replica.predict(prepared.data[:, players]), truth, atol=1e-6)

    frame, signal = table("numbers")
    model = lgbm(lightgbm.LGBMRegressor).fit(frame.assign(x=0.0), signal)
    prepared = prepared_for(model, frame)
    replica, rows, output = try_replica(prepared), prepared.data, np.zeros(ROWS, int)
    codes = replica.codes(rows)
    paths = replica.paths(codes, codes[::-1], np.tile([1, 0, 2, 3], (ROWS, 1)), output)
    assert np.array_equal(paths[..., 1], paths[..., 2])
    assert not replica.replacing([np.array([0])], [np.array([[-1.0], [1.0]])])(rows, output).any()


class Doubled(ensemble.RandomForestRegressor):
    def predict(self, inputs):
        return 2 * super().predict(inputs)


class NextScaler(StandardScaler):
    """Stands for scikit-learn's next release, which has a new option."""

    __module__ = StandardScaler.__module__

    def __init__(self, winsorize=False):
        super().__init__()
        self.winsorize = winsorize


NextScaler.__name__ = "StandardScaler"


class MySearchCV(GridSearchCV):
    pass


def after(*steps):
    return make_pipeline(*steps, forest())


def one_hot():
    return OneHotEncoder(handle_unknown="ignore")


DECLINED = {
    "another kind": (KNeighborsRegressor(), "unknown_model"),
    "a subclass": (Doubled(3), "unknown_model"),
    "a subclass of a search": (MySearchCV(forest(), {}, cv=2), "unknown_model"),
    "calibrated": (CalibratedClassifierCV(forest(), cv=2, ensemble=False), "unknown_model"),
    "mixed columns": (after(PCA()), "unknown_step"),
    "values imputed from other columns": (after(KNNImputer()), "unknown_step"),
    "the user's function": (after(FunctionTransformer(lambda frame: frame)), "unknown_step"),
    "bands": (after(FunctionTransformer(np.floor), one_hot()), "unknown_step"),
    "sizes before an encoder": (after(FunctionTransformer(np.abs), one_hot()), "unknown_step"),
    "a scaler before an encoder": (after(StandardScaler(), one_hot()), "unknown_step"),
    "a marker behind a branch": (
        after(
            make_column_transformer((FunctionTransformer(np.square), NUMBERS)),
            SimpleImputer(missing_values=4),
        ),
        "unknown_step",
    ),
    "a new option": (after(NextScaler(winsorize=True)), "unknown_option"),
    "linear leaves": (lgbm(lightgbm.LGBMRegressor, linear_tree=True), "unknown_option"),
    "an early stop in predicting": (lgbm(pred_early_stop=True), "unknown_option"),
    "a linear booster": (xgb(booster="gblinear", enable_categorical=False), "unknown_option"),
    "an unknown link": (lgbm(lightgbm.LGBMRegressor, reg_sqrt=True), "differs"),
}


@pytest.mark.parametrize("name", DECLINED)
def test_other_models_are_left_to_their_library(name):
    model, reason = DECLINED[name]
    task = "binary" if is_classifier(model) else "value"
    assert try_replica(prepared_for(*fitted(model, task, "numbers"))) == reason


def test_a_new_option_at_its_default_is_accepted():
    prepared = prepared_for(*fitted(after(NextScaler()), "binary", "numbers"))
    assert_same_as_model(prepared, replica_for(prepared))


@pytest.mark.parametrize(
    "kind",
    [tree.DecisionTreeRegressor, ensemble.ExtraTreesRegressor, ensemble.RandomForestRegressor],
)
def test_native_categories_of_scikit_learns_trees_are_left_to_it(kind):
    """They came with scikit-learn 1.10. On earlier versions, a fitted tree is marked by hand."""
    has_option = "categorical_features" in kind().get_params()
    model = kind(max_depth=3, **{"categorical_features": [1]} if has_option else {})
    frame, signal = table("numbers")
    frame["count"] = frame["count"].abs()
    model.fit(frame, signal)
    if not has_option:
        getattr(model, "estimators_", [model])[-1].is_categorical_ = np.arange(4) == 1
    assert try_replica(prepared_for(model, frame)) == "unknown_option"


@pytest.mark.parametrize("where", ["row", "point"])
def test_a_difference_at_one_value_of_one_row_is_found(where, monkeypatch):
    monkeypatch.setattr("limereport.spaces.replica._TRIAL_ROWS", 5)
    model, frame = fitted(linear_model.Ridge(), "value", "numbers")
    prepared = prepared_for(model, frame)
    # The first rows give the points, and only the others are analysed.
    rare = frame["x"][ROWS - 1 if where == "row" else 2]

    def score(inputs):
        return model.predict(inputs) + 1e-6 * (inputs["x"] == rare)

    other = replace(prepared.model, call=replace(prepared.model.call, score=score))
    changed = replace(prepared, model=other)
    assert try_replica(changed, rows=np.arange(3, ROWS)) == "differs"


def test_a_model_that_differs_only_on_mixed_rows_is_declined():
    frame, signal = table("numbers")
    frame["single"] = frame["x"]
    model = forest(ensemble.RandomForestRegressor).fit(frame, signal)
    prepared = prepared_for(model, frame)
    assert replica_for(prepared)

    def score(inputs):
        return model.predict(inputs) + 1e-6 * (inputs["x"] != inputs["single"])

    other = replace(prepared.model, call=replace(prepared.model.call, score=score))
    assert try_replica(replace(prepared, model=other)) == "differs"


@pytest.mark.parametrize(
    "model", [behind(lgbm()), behind(linear_model.LogisticRegression()), behind(forest(trees=48))]
)
def test_a_replica_changes_shap_within_its_error_and_nothing_else(model, monkeypatch):
    """A replica's SHAP values come from more permutations, so they are not the same numbers."""
    model, frame = fitted(model, "classes", "")
    monkeypatch.setattr(trees, "_WORTH_COMPILING", 0)
    replicated = analyze(model, frame, rows=12, shap_rows="all").weights
    monkeypatch.setattr(tabular, "replicate", lambda *_, **__: "unknown_model")
    called = analyze(model, frame, rows=12, shap_rows="all").weights

    measured = ["row", "feature", "mean", "std", "effect", "effect_error"]
    pd.testing.assert_frame_equal(replicated[measured], called[measured])
    difference = (replicated["shap"] - called["shap"]).abs()
    assert difference.max() > 1e-4
    assert (difference <= 4 * np.hypot(replicated["shap_error"], called["shap_error"])).all()
    assert replicated["shap_error"].mean() < called["shap_error"].mean()


def test_a_model_with_too_few_inputs_for_a_replica_gets_a_replicas_numbers(monkeypatch):
    model, frame = fitted(behind(lgbm()), "classes", "")
    called = analyze(model, frame, shap_rows="all")
    monkeypatch.setattr(trees, "_WORTH_COMPILING", 0)
    replicated = analyze(model, frame, shap_rows="all")
    assert (called.provenance.replica, replicated.provenance.replica) == ("few_inputs", "used")
    pd.testing.assert_frame_equal(replicated.weights, called.weights)


@pytest.mark.parametrize(
    ("model", "sentence"),
    [
        (
            linear_model.Ridge(),
            "Scored by a fast replica of the model, which matched the model on every analysed row.",
        ),
        (
            make_pipeline(PCA(), linear_model.Ridge()),
            "Scored without a fast replica, because the model has a step that a replica cannot "
            "follow.",
        ),
    ],
)
def test_the_report_says_whether_a_replica_was_used(model, sentence, tmp_path):
    analyze(*fitted(model, "value", "numbers")).write(tmp_path, format=("html",))
    assert sentence in " ".join((tmp_path / "report.html").read_text("utf-8").split())


def test_the_report_has_words_for_every_reason():
    template = (files("limereport.templates") / "sections/method.html.j2").read_text("utf-8")
    assert [reason for reason in get_args(NoReplica) if f'"{reason}": ' not in template] == []


def test_paths_through_parts_of_a_forest_average_to_the_whole_forests():
    prepared = prepared_for(
        *fitted(ensemble.RandomForestRegressor(67, max_features=1), "value", "numbers")
    )
    replica, rng = replica_for(prepared), np.random.default_rng(0)
    ends = (
        replica.codes(prepared.data[:50]),
        replica.codes(prepared.data[50:100]),
        rng.random((50, 4)).argsort(1),
        np.zeros(50, int),
    )
    parts = [replica.paths(*ends, np.arange(50) + shift) for shift in range(replica.parts)]
    assert not np.allclose(parts[0], parts[1])
    np.testing.assert_allclose(np.mean(parts, axis=0), replica.paths(*ends))


@pytest.mark.parametrize("replicated", [True, False])
def test_a_remedy_that_the_model_cannot_score_is_left_out(replicated):
    frame = pd.DataFrame(np.random.default_rng(0).exponential(9, (200, 2)), columns=["a", "b"])
    logarithm = FunctionTransformer(np.log1p if replicated else lambda x: np.log1p(x))
    model = make_pipeline(logarithm, linear_model.Ridge()).fit(frame, frame["a"])
    assert isinstance(try_replica(prepared_for(model, frame)), Replica) == replicated
    remedies = analyze(model, frame, quick=False, samples=100).diagnosis.remedies
    assert len(remedies) > 1
    assert not any("discretize" in remedy.changes for remedy in remedies)


def test_steps_that_need_the_users_config_work_in_other_threads():
    by_name = make_column_transformer((PowerTransformer(), ["standardscaler__x"]))
    first = make_column_transformer((StandardScaler(), NUMBERS))
    with config_context(transform_output="pandas"):
        prepared = prepared_for(
            *fitted(make_pipeline(first, by_name, forest()), "binary", "numbers")
        )
        replica, truth = replica_for(prepared), prepared.predict(prepared.data)
    with ThreadPoolExecutor(1) as thread:
        np.testing.assert_allclose(
            thread.submit(replica.predict, prepared.data).result(), truth, atol=1e-12
        )


@pytest.mark.parametrize("model", [xgb(), lgbm()])
@pytest.mark.parametrize(
    "scaler",
    [
        StandardScaler(),
        StandardScaler(with_mean=False),
        preprocessing.RobustScaler(),
        preprocessing.MinMaxScaler(),
        preprocessing.MaxAbsScaler(),
        imputed_and_scaled(),
    ],
)
def test_scaled_numbers_need_no_call_of_the_steps(model, scaler, monkeypatch):
    prepared = prepared_for(*fitted(behind(model, numbers=scaler), "binary", "gaps"))
    replica = replica_for(prepared)
    assert_same_as_model(prepared, replica, count=40)
    monkeypatch.setattr(OneHotEncoder, "transform", None)
    assert replica.predict(prepared.data).shape == (ROWS, 2)


def test_inputs_and_paths_go_through_in_blocks(monkeypatch):
    monkeypatch.setattr(descent, "_INPUTS_AT_ONCE", 30)
    monkeypatch.setattr(descent, "_PATHS_AT_ONCE", 7)
    monkeypatch.setattr("limereport.spaces.replica._SCORES_AT_ONCE", 500)
    prepared = prepared_for(*fitted(forest(), "classes", "numbers"))
    assert_same_as_model(prepared, replica_for(prepared))


def test_a_model_whose_replica_is_dropped_gets_the_permutations_of_any_other():
    model = linear_model.SGDClassifier(loss="modified_huber", random_state=0)
    prepared, settings = prepared_for(*fitted(model, "binary", "numbers")), Settings.parse({})
    with open_space(prepared, np.arange(5), settings, Workers(1)) as space:
        assert space.background.why_no_replica == "differs"
        assert not space.background.has_cheap_permutations


def test_a_boosters_marker_of_missing_values_is_read():
    frame, signal = table("numbers")
    frame.loc[:3, "x"], signal = -999, signal + 9 * (np.arange(ROWS) < 4)
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(frame, signal, missing=-999), 8)
    prepared = prepare(booster, frame, Settings.parse({"missing": -999}))
    replica = replica_for(prepared, rows=np.arange(4, ROWS), missing=-999)
    truth = booster.predict(xgboost.DMatrix(frame, missing=-999))
    np.testing.assert_allclose(replica.predict(prepared.data)[:, 0], truth, atol=1e-5)


def test_outputs_can_be_followed_by_a_function():
    prepared = prepared_for(*fitted(lgbm(), "binary", "native gaps"))
    replica = pickle.loads(pickle.dumps(replica_for(prepared).followed_by(logit)))
    call = prepared.model.call
    in_log_odds = replace(prepared.model, call=lambda inputs: logit(call(inputs)))
    assert_same_as_model(replace(prepared, model=in_log_odds), replica)


@pytest.mark.parametrize("model", [behind(xgb()), behind(forest(), numbers=PowerTransformer())])
def test_threads_can_share_a_replica(model):
    prepared = prepared_for(*fitted(model, "binary", ""))
    replica, output = pickle.loads(pickle.dumps(replica_for(prepared))), np.ones(ROWS, int)
    replacing = replica.replacing([np.array([0])], [prepared.data[:5, :1]])
    step = np.tile(np.arange(6), (ROWS, 1))

    def everything(seed):
        values = mixed_rows(prepared, np.random.default_rng(seed), ROWS)
        codes = replica.codes(values)
        paths = replica.paths(codes, codes[::-1], step, output)
        return np.hstack([replica.predict(values), replacing(values, output), paths[:, 0]])

    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(everything, range(16)))
    assert np.array_equal(together, list(map(everything, range(16))))


def double(number):
    return 2 * number


@pytest.mark.parametrize(("suffix", "kept"), [("nbi", 0), ("nbc", 0), ("nbc", 100)])
def test_a_damaged_compiler_cache_is_written_again(suffix, kept, tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    compiled(double)(1)
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:kept])
    assert compiled(double)(21) == 42
    assert file.stat().st_size > kept


def test_with_the_compiler_off_no_compiled_loop_is_used(monkeypatch):
    model, frame = fitted(lgbm(), "binary", "numbers")
    monkeypatch.setattr(trees, "_WORTH_COMPILING", 0)
    monkeypatch.setattr(tabular, "_LARGE", 0)
    with_compiler = analyze(model, frame)
    monkeypatch.setattr("numba.config.DISABLE_JIT", 1)
    monkeypatch.delattr("limereport.explain.counting.count_moments")
    monkeypatch.delattr("limereport.models.replica.descent.TreeEvaluator.sums")
    assert try_replica(prepared_for(model, frame)) == "no_compiler"
    pd.testing.assert_frame_equal(analyze(model, frame).weights, with_compiler.weights, atol=1e-5)
