"""A model gives the same predictions, decisions, task and classes from every form of its file."""

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingClassifier, IsolationForest, RandomForestClassifier
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, OneClassSVM

pytestmark = pytest.mark.filterwarnings("ignore")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(150, 3)).astype("float32"), columns=["a", "b", "c"])
SIGNAL = (X.a - X.b / 2 + RNG.normal(0, 0.6, len(X))).to_numpy()
TARGETS = {
    "flag": (SIGNAL > 0.4).astype(int),
    "code": (SIGNAL > 0.4) + 1,
    "word": np.where(SIGNAL > 0.4, "bad", "good"),
    "grade": np.digitize(SIGNAL, [-0.5, 0.5]),
    "letter": np.array(list("cab"))[np.digitize(SIGNAL, [-0.5, 0.5])],
    "count": np.exp(SIGNAL).round() + 1,
    "share": 1 / (1 + np.exp(-SIGNAL)),
}


@pytest.fixture
def assert_like_the_model(read, tmp_path):
    """Hold each file, and a pickle, to what the fitted object itself answers."""

    def check(model, paths, scale, *, own=None, inputs=X, target=None, **options):
        joblib.dump(model, tmp_path / "model.joblib")
        method = {"probability": "predict_proba", "margin": "decision_function"}.get(scale)
        own = getattr(model, method or "predict")(inputs) if own is None else own
        own = own.reshape(len(X), -1)
        data = X if target is None else X.assign(y=TARGETS[target])
        for path in (tmp_path / "model.joblib", *paths):
            prepared = read(path, data, target=target and "y", **options)
            outputs, found = prepared.predict(prepared.data), prepared.model
            assert found.scale == scale, path.name
            assert_allclose(outputs[:, -own.shape[1] :], own, 1e-4, 1e-4, err_msg=path.name)
            if scale == "value":
                assert (found.task, found.threshold) == ("regression", None), path.name
                continue
            assert found.outputs == tuple(map(str, model.classes_)), path.name
            assert found.task == ("binary" if len(model.classes_) == 2 else "multiclass")
            chosen = prepared.decisions(prepared.data, outputs)
            assert_array_equal(model.classes_[chosen], model.predict(inputs).ravel(), path.name)
            if found.task == "binary":
                clear = np.abs(outputs[:, 1] - found.threshold) > 1e-6
                assert_array_equal((outputs[:, 1] > found.threshold)[clear], chosen[clear] == 1)

    return check


@pytest.mark.parametrize(
    ("kind", "objective", "target", "scale"),
    [
        ("XGBClassifier", "binary:logistic", "flag", "probability"),
        ("XGBClassifier", "reg:logistic", "flag", "probability"),
        ("XGBClassifier", "binary:logitraw", "flag", "margin"),
        ("XGBClassifier", "binary:hinge", "flag", "margin"),
        ("XGBClassifier", "multi:softprob", "grade", "probability"),
        ("XGBClassifier", "multi:softmax", "grade", "probability"),
        ("XGBRFClassifier", "binary:logistic", "flag", "probability"),
        ("XGBRegressor", "reg:logistic", "share", "value"),
        ("XGBRegressor", "binary:logistic", "flag", "value"),
        ("XGBRegressor", "count:poisson", "count", "value"),
        ("XGBRegressor", "reg:tweedie", "count", "value"),
        ("XGBRegressor", "survival:cox", "count", "value"),
    ],
)
def test_xgboost(kind, objective, target, scale, tmp_path, assert_like_the_model):
    xgboost = pytest.importorskip("xgboost")
    model = getattr(xgboost, kind)(n_estimators=4, objective=objective, n_jobs=1)
    model.fit(X, TARGETS[target])
    paths = [tmp_path / "model.json", tmp_path / "model.ubj"]
    for path in paths:
        model.save_model(path)
    own = model.predict(X, output_margin=True) if scale == "margin" else None
    assert_like_the_model(model, paths, scale, own=own)


@pytest.mark.parametrize("booster", ["gblinear", "dart"])
def test_xgboosts_other_boosters(booster, tmp_path, assert_like_the_model):
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBClassifier(n_estimators=4, booster=booster, n_jobs=1).fit(X, TARGETS["flag"])
    model.save_model(path := tmp_path / "model.json")
    assert_like_the_model(model, [path], "probability")


def test_a_margin_at_the_end_of_a_pipeline(assert_like_the_model):
    xgboost = pytest.importorskip("xgboost")
    last = xgboost.XGBClassifier(n_estimators=4, objective="binary:logitraw", n_jobs=1)
    model = make_pipeline(StandardScaler(), last).fit(X, TARGETS["flag"])
    assert_like_the_model(model, [], "margin", own=model.predict(X, output_margin=True))


@pytest.mark.parametrize(
    ("kind", "objective", "target", "scale"),
    [
        ("LGBMClassifier", "binary", "flag", "probability"),
        ("LGBMClassifier", "cross_entropy", "flag", "probability"),
        ("LGBMClassifier", "multiclass", "grade", "probability"),
        ("LGBMClassifier", "multiclassova", "grade", "probability"),
        ("LGBMRegressor", "cross_entropy", "share", "value"),
        ("LGBMRegressor", "poisson", "count", "value"),
        ("LGBMRegressor", "tweedie", "count", "value"),
    ],
)
def test_lightgbm(kind, objective, target, scale, tmp_path, assert_like_the_model):
    lightgbm = pytest.importorskip("lightgbm")
    model = getattr(lightgbm, kind)(n_estimators=8, objective=objective, verbose=-1, n_jobs=1)
    model.fit(X, TARGETS[target]).booster_.save_model(path := tmp_path / "model.txt")
    assert_like_the_model(model, [path], scale, target=target)
    if target != "share":  # The file does not say that it was fitted to shares.
        assert_like_the_model(model, [path], scale)


def logistic_loss(labels, margins):
    probabilities = 1 / (1 + np.exp(-margins))
    return probabilities - labels, probabilities * (1 - probabilities)


def test_lightgbm_with_an_objective_of_ones_own(tmp_path, read):
    lightgbm = pytest.importorskip("lightgbm")
    model = lightgbm.LGBMClassifier(n_estimators=8, objective=logistic_loss, verbose=-1, n_jobs=1)
    model.fit(X, TARGETS["flag"]).booster_.save_model(path := tmp_path / "model.txt")
    for form in (model, path):
        prepared = read(form, X.assign(y=TARGETS["flag"]), target="y")
        assert (prepared.model.task, prepared.model.scale) == ("binary", "margin")
        assert_allclose(prepared.predict(prepared.data)[:, 1], model.predict(X, raw_score=True))


@pytest.mark.parametrize(
    ("loss", "target", "threshold"),
    [
        ("Logloss", "word", None),
        ("Logloss", "code", 0.3),
        ("CrossEntropy", "flag", None),
        ("MultiClass", "letter", None),
        ("MultiClassOneVsAll", "grade", None),
        ("RMSE", "count", None),
        ("Poisson", "count", None),
        ("Tweedie:variance_power=1.5", "count", None),
    ],
)
def test_catboost(loss, target, threshold, tmp_path, assert_like_the_model):
    catboost = pytest.importorskip("catboost")
    kind = catboost.CatBoostRegressor if target == "count" else catboost.CatBoostClassifier
    model = kind(6, 0.3, 3, loss_function=loss, thread_count=1, allow_writing_files=False)
    model.fit(X, TARGETS[target], verbose=0)
    if threshold:
        model.set_probability_threshold(threshold)
    paths = [tmp_path / "model.cbm", tmp_path / "model.json"]
    for path in paths:
        model.save_model(str(path), format=path.suffix[1:])
    joblib.dump(kind().load_model(str(paths[0])), tmp_path / "reloaded.joblib")
    paths.append(tmp_path / "reloaded.joblib")
    assert_like_the_model(model, paths, "value" if target == "count" else "probability")


def export(model, path, **options):
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    pytest.importorskip("onnxruntime")
    opsets = {"": 17, "ai.onnx.ml": 3}
    graph = skl2onnx.to_onnx(model, X.to_numpy()[:1], options=options or None, target_opset=opsets)
    path.write_bytes(graph.SerializeToString())
    return path


@pytest.mark.parametrize("target", ["code", "word", "letter"])
@pytest.mark.parametrize(
    ("model", "scale"),
    [
        (LogisticRegression(), "probability"),
        (GaussianNB(), "probability"),
        (KNeighborsClassifier(7), "probability"),
        (MLPClassifier(4, max_iter=20, random_state=0), "probability"),
        (RandomForestClassifier(3, max_depth=3, random_state=0), "probability"),
        (GradientBoostingClassifier(n_estimators=4), "probability"),
        (SVC(), "margin"),
        (LinearSVC(), "margin"),
        (RidgeClassifier(), "margin"),
        (SGDClassifier(random_state=0), "margin"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_onnx_classifiers(model, scale, target, tmp_path, assert_like_the_model):
    model.fit(X.to_numpy(), TARGETS[target])
    paths = [export(model, tmp_path / "model.onnx")]
    if scale == "probability":
        paths.append(export(model, tmp_path / "plain.onnx", zipmap=False))
    assert_like_the_model(model, paths, scale, inputs=X.to_numpy())


@pytest.mark.parametrize("model", [LinearRegression(), PoissonRegressor(), SVR()])
def test_an_onnx_regression_of_two_values_is_no_classifier(model, tmp_path, assert_like_the_model):
    model.fit(X.to_numpy(), 0.3 + 0.4 * TARGETS["flag"])
    paths = [export(model, tmp_path / "model.onnx")]
    assert_like_the_model(model, paths, "value", inputs=X.to_numpy(), target="flag")


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
@pytest.mark.parametrize("target", ["flag", "grade"])
def test_boosters_as_onnx(library, target, tmp_path, assert_like_the_model):
    module = pytest.importorskip(library)
    tools = pytest.importorskip("onnxmltools", exc_type=ImportError)
    pytest.importorskip("onnxruntime")
    path, values, labels = tmp_path / "model.onnx", X.to_numpy(), TARGETS[target]
    if library == "catboost":
        model = module.CatBoostClassifier(6, 0.3, 3, thread_count=1, allow_writing_files=False)
        model.fit(values, labels, verbose=0).save_model(str(path), format="onnx")
    else:
        kind = module.XGBClassifier if library == "xgboost" else module.LGBMClassifier
        model = kind(n_estimators=4, n_jobs=1, verbosity=0).fit(values, labels)
        types = [("x", tools.convert.common.data_types.FloatTensorType([None, 3]))]
        graph = getattr(tools, f"convert_{library}")(model, initial_types=types)
        path.write_bytes(graph.SerializeToString())
    assert_like_the_model(model, [path], "probability", inputs=values)


@pytest.mark.parametrize("model", [IsolationForest(n_estimators=2, random_state=0), OneClassSVM()])
def test_an_anomaly_score_is_named(model, tmp_path, read):
    model.fit(X.to_numpy())
    for form in (model, export(model, tmp_path / "model.onnx")):
        prepared = read(form, X)
        found, scores = prepared.model, prepared.predict(prepared.data)[:, 0]
        assert (found.task, found.meaning) == ("regression", "anomaly_score")
        assert_allclose(scores, model.decision_function(X.to_numpy()), atol=1e-4)
