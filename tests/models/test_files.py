"""Saved models, with the real libraries."""

import json
import pickle
import sys
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import LinearSVC

from limereport.models.loading import identify_model_file

IRIS, SPECIES = load_iris(return_X_y=True, as_frame=True)


@pytest.fixture
def native(loans):
    """Categories whose order is not the alphabet's, which only the model can know."""
    cities = pd.CategoricalDtype(["a, b", "NA", "Zurich", "New York"])
    features = loans[0].replace("Zürich", "Zurich")
    return features.astype({"city": cities, "branch": pd.CategoricalDtype([30, 10, 20])})


@pytest.fixture(params=["binary", "multiclass", "regression"])
def task(request, loans):
    bad = (loans[1] == "bad").to_numpy(int)
    return request.param, bad if request.param == "binary" else bad + (loans[0].branch == 10)


@pytest.fixture
def assert_same_as_own(read, write, tmp_path):
    def check(model, path, features, task):
        joblib.dump(model, tmp_path / "model.joblib")
        data = write(features.iloc[:, ::-1].to_csv(index=False))
        pickled, saved = read(tmp_path / "model.joblib", data), read(path, data)
        own = getattr(model, "predict_proba", model.predict)(features).reshape(len(features), -1)
        for prepared in (pickled, saved):
            assert prepared.model.task == task
            assert_allclose(prepared.predict(prepared.data), own, atol=1e-7)
        assert (pickled.features, pickled.model.outputs) == (saved.features, saved.model.outputs)
        assert_array_equal(pickled.data, saved.data)
        assert_array_equal(pickled.predict(pickled.data), saved.predict(saved.data))

    return check


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_xgboost(suffix, native, task, tmp_path, assert_same_as_own):
    xgboost = pytest.importorskip("xgboost", minversion="3.1")
    kind = xgboost.XGBRegressor if task[0] == "regression" else xgboost.XGBClassifier
    model = kind(n_estimators=30, enable_categorical=True, early_stopping_rounds=2, n_jobs=1)
    model.fit(native, task[1], eval_set=[(native, np.roll(task[1], 1))], verbose=False)
    model.save_model(path := tmp_path / f"model.{suffix}")
    assert_same_as_own(model, path, native, task[0])


def test_the_xgboost_that_misreads_categories_is_refused(native, refusal, write, monkeypatch):
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBRegressor(n_estimators=2, enable_categorical=True, n_jobs=1)
    model.fit(native, np.arange(len(native)))
    monkeypatch.setattr(xgboost, "__version__", "3.1.0")
    assert "--upgrade xgboost" in refusal(model, write(native.to_csv(index=False)))


def test_xgboost_garbles_accented_levels(loans, read, refusal, write):
    xgboost = pytest.importorskip("xgboost", minversion="3.1")
    features = loans[0].astype({"city": "category"})
    model = xgboost.XGBRegressor(n_estimators=3, enable_categorical=True, n_jobs=1)
    model.fit(features, loans[1] == "bad")
    prepared = read(model, write(features.to_csv()))
    assert_array_equal(prepared.predict(prepared.data)[:, 0], model.predict(features))
    assert "not kept their names" in refusal(model, write(features.query("city != 'NA'").to_csv()))


@pytest.mark.parametrize("ordered", [False, True])
def test_lightgbm(ordered, native, task, tmp_path, assert_same_as_own):
    lightgbm = pytest.importorskip("lightgbm")
    if ordered:
        native["city"] = native.city.cat.as_ordered()
    kind = lightgbm.LGBMRegressor if task[0] == "regression" else lightgbm.LGBMClassifier
    model = kind(n_estimators=5, verbose=-1, n_jobs=1).fit(native, task[1])
    model.booster_.save_model(path := tmp_path / "model.txt")
    assert_same_as_own(model, path, native, task[0])


def test_catboost(loans, task, tmp_path, assert_same_as_own):
    catboost = pytest.importorskip("catboost")
    kind = catboost.CatBoostRegressor if task[0] == "regression" else catboost.CatBoostClassifier
    model = kind(5, cat_features=["city", "branch"], verbose=0, allow_writing_files=False)
    model.fit(loans[0], task[1]).save_model(str(path := tmp_path / "model.cbm"))
    assert_same_as_own(model, path, loans[0], task[0])


def test_catboost_is_asked_for_the_levels_that_it_hides(loans, read, refusal, write):
    catboost = pytest.importorskip("catboost")
    padded = loans[0].assign(city=" " + loans[0].city)
    model = catboost.CatBoostClassifier(20, cat_features=["city"], allow_writing_files=False)
    model.fit(padded, loans[1], verbose=0)
    prepared = read(model, write(padded.to_csv()))
    assert_allclose(prepared.predict(prepared.data), model.predict_proba(padded))
    assert "knows none of its values" in refusal(model, write(loans[0].to_csv()))


def test_a_booster_that_predicts_labels_gives_probabilities(read):
    xgboost = pytest.importorskip("xgboost")
    matrix = xgboost.DMatrix(IRIS.to_numpy(), SPECIES)
    booster = xgboost.train({"objective": "multi:softmax", "num_class": 3, "nthread": 1}, matrix, 3)
    prepared = read(booster, IRIS)
    assert_array_equal(prepared.predict(prepared.data).argmax(axis=1), booster.predict(matrix))
    assert prepared.model.scale == "probability"


@pytest.mark.parametrize("zipmap", [False, True])
def test_skl2onnx_with_named_columns(zipmap, loans, encoder, read, refusal, write):
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    pytest.importorskip("onnxruntime")
    features = loans[0].drop(columns="member").astype({"age": "float32", "net income": "float32"})
    model = make_pipeline(encoder, LogisticRegression()).fit(features, loans[1])
    graph = skl2onnx.to_onnx(model, features[:1], options={"zipmap": zipmap})
    path = write(graph.SerializeToString(), "model.onnx")
    prepared = read(path, write(loans[0].to_csv().replace("New York", "NEW YORK")))
    prepared = pickle.loads(pickle.dumps(prepared))
    assert_allclose(prepared.predict(prepared.data), model.predict_proba(features), atol=1e-5)
    assert (prepared.model.outputs, prepared.features[3].kind) == (("bad", "good"), "category")
    assert "never seen" in refusal(path, loans[0].assign(city="Oslo"))


@pytest.mark.parametrize(
    ("model", "method", "scale"),
    [(LinearRegression(), "predict", "value"), (LinearSVC(), "decision_function", "margin")],
)
def test_skl2onnx_with_one_matrix(model, method, scale, read, write):
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    pytest.importorskip("onnxruntime")
    values = IRIS.to_numpy("float32")
    graph = skl2onnx.to_onnx(model.fit(values, (SPECIES == 1).astype(int)), values[:1])
    prepared = read(write(graph.SerializeToString(), "model.onnx"), IRIS)
    assert prepared.model.scale == scale
    assert_allclose(
        prepared.predict(prepared.data)[:, -1], getattr(model, method)(values), atol=1e-5
    )


def test_skl2onnx_with_an_imputer_of_words(read, write):
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    pytest.importorskip("onnxruntime")
    words = pd.DataFrame({"p": ["a", "a", "b", ""], "q": ["x", "y", "y", ""]}, dtype=object)
    steps = SimpleImputer(missing_values="", strategy="most_frequent"), OneHotEncoder()
    encoder = make_column_transformer((make_pipeline(*steps), ["p", "q"]))
    model = make_pipeline(encoder, LinearRegression()).fit(words, [1, 2, 4, 2])
    path = write(skl2onnx.to_onnx(model, words[:1]).SerializeToString(), "model.onnx")
    prepared = read(path, write(words.to_csv().replace("b", "B")))
    assert_allclose(prepared.predict(prepared.data)[:, 0], [1, 2, 4, 2], atol=1e-5)


def linear_graph(batch, weights):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    describe = partial(onnx.helper.make_tensor_value_info, elem_type=onnx.TensorProto.FLOAT)
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMul", ["x", "w"], ["y"])],
        "linear",
        [describe("x", shape=[batch, 4])],
        [describe("y", shape=[batch, 1])],
        [onnx.numpy_helper.from_array(np.array(weights, "float32")[:, None], "w")],
    )
    opsets = [onnx.helper.make_opsetid("", 17)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)


@pytest.mark.parametrize("batch", [1, 7, 200])
def test_onnx_with_a_fixed_batch_size(batch, read, write):
    path = write(linear_graph(batch, [1, 2, 3, 4]).SerializeToString(), "model.onnx")
    prepared = read(path, IRIS)
    assert_allclose(prepared.predict(prepared.data)[:, 0], IRIS @ [1, 2, 3, 4], rtol=1e-6)


def test_onnx_with_external_data(read, refusal, tmp_path):
    onnx = pytest.importorskip("onnx")
    graphs, hashes = set(), set()
    for weights in ([1, 2, 3, 4], [4, 3, 2, 1]):
        (folder := tmp_path / str(weights[0])).mkdir()
        path, options = folder / "model.onnx", {"location": "weights.bin", "size_threshold": 0}
        onnx.save(linear_graph(None, weights), path, save_as_external_data=True, **options)
        prepared = read(path, IRIS)
        assert identify_model_file(path) == prepared.model.source
        graphs.add(path.read_bytes())
        hashes.add(prepared.model.source.sha256)

        (folder / "weights.bin").unlink()
        assert "keeps its weights in weights.bin" in refusal(path, IRIS)
        copy = pickle.loads(pickle.dumps(prepared))
        assert_allclose(copy.predict(copy.data)[:, 0], IRIS @ weights, rtol=1e-6)
    assert (len(graphs), len(hashes)) == (1, 2)
    path.write_text("not a graph")
    assert "Cannot load model.onnx" in refusal(path, IRIS)


def test_catboost_json_with_categories(loans, task, tmp_path, read):
    catboost = pytest.importorskip("catboost")
    kind = catboost.CatBoostRegressor if task[0] == "regression" else catboost.CatBoostClassifier
    model = kind(5, cat_features=["city", "branch"], verbose=0, allow_writing_files=False)
    model.fit(loans[0], task[1]).save_model(str(path := tmp_path / "model.json"), format="json")
    prepared, own = read(path, loans[0]), getattr(model, "predict_proba", model.predict)(loans[0])
    assert_allclose(prepared.predict(prepared.data), own.reshape(len(own), -1))


def test_a_lightgbm_dump_is_refused_by_name(write, refusal):
    lightgbm = pytest.importorskip("lightgbm")
    dump = (
        lightgbm.LGBMRegressor(n_estimators=1, verbose=-1).fit(IRIS, SPECIES).booster_.dump_model()
    )
    assert "save_model" in refusal(write(json.dumps(dump), "model.json"), IRIS)


@pytest.mark.parametrize("missing", [0.0, -999.0])
def test_xgboosts_missing_value_can_be_stated(missing, read, refusal, tmp_path):
    xgboost = pytest.importorskip("xgboost")
    features = IRIS.mask(np.random.default_rng(0).random(IRIS.shape) < 0.3, missing)
    model = xgboost.XGBRegressor(n_estimators=5, missing=missing, n_jobs=1).fit(features, SPECIES)
    model.save_model(path := tmp_path / "model.json")
    forgetful = xgboost.XGBRegressor()
    forgetful.load_model(path)
    for form in (path, model, forgetful, make_pipeline(forgetful), forgetful.predict):
        prepared = read(form, features, missing=missing)
        assert_allclose(prepared.predict(prepared.data)[:, 0], model.predict(features))
    assert np.abs(forgetful.predict(features) - model.predict(features)).max() > 0.1
    assert f"was trained with missing={missing:g}" in refusal(model, features, missing=1)
    assert "is for XGBoost" in refusal(LinearRegression().fit(IRIS, SPECIES), IRIS, missing=0)


def halve(values):
    return values / 2


def test_skops_loads_only_listed_types(tmp_path, read, refusal):
    skops = pytest.importorskip("skops.io")
    model = make_pipeline(FunctionTransformer(halve), LinearRegression()).fit(IRIS, SPECIES)
    skops.dump(model, path := tmp_path / "model.skops")
    assert f"--trust {__name__}.halve" in refusal(path, IRIS)
    prepared = read(path, IRIS, trust=f"{__name__}.halve")
    assert_allclose(prepared.predict(prepared.data)[:, 0], model.predict(IRIS))


def test_code_in_a_file_or_module(write, read, refusal, tmp_path, monkeypatch):
    cloudpickle = pytest.importorskip("cloudpickle")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    path = write("FACTOR = 3\ndef triple(x):\n    return x.iloc[:, 0] * FACTOR\n", "tripling.py")
    for reference in (f"{path}:triple", "tripling:triple"):
        prepared = pickle.loads(cloudpickle.dumps(read(reference, IRIS)))
        assert_allclose(prepared.predict(prepared.data)[:, 0], IRIS.iloc[:, 0] * 3)
        assert str(tmp_path) not in prepared.model.source.name
    assert "Choose from 'FACTOR', 'triple'" in refusal(f"{path}:other", IRIS)
    assert "ZeroDivisionError" in refusal(f"{write('1 / 0', 'broken.py')}:model", IRIS)


def test_a_model_that_exits_is_not_told_about_codes(write, refusal):
    message = refusal(lambda frame: sys.exit(0), write(IRIS.to_csv(index=False)))
    assert message.endswith("Take the call of sys.exit out of it.")


def test_code_that_exits_or_prints(write, read, refusal, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert "SystemExit" in refusal(f"{write('raise SystemExit', 'early.py')}:model", IRIS)
    assert "SystemExit" in refusal(write(b"csys\nexit\n(tR.", "model.pkl"), IRIS)
    assert "sys.exit" in refusal(lambda frame: sys.exit(0), IRIS)
    code = "print('loading')\ndef model(x):\n    print('calling')\n    return x.iloc[:, 0]\n"
    prepared = read(f"{write(code, 'chatty.py')}:model", IRIS)
    prepared.predict(prepared.data)
    print("ours")
    printed = capsys.readouterr()
    assert (printed.out, set(printed.err.split())) == ("ours\n", {"loading", "calling"})


def test_files_that_do_not_load(write, refusal, tmp_path, monkeypatch):
    assert "There is no file" in refusal(tmp_path / "absent.pkl", IRIS)
    assert "Cannot load data.csv as a model" in refusal(write(IRIS.to_csv()), IRIS)
    assert "PYTHONPATH" in refusal(write(b"cmy_steps\nCleaner\n.", "model.pkl"), IRIS)
    assert "FILE.py:NAME" in refusal(write(b"c__main__\nCleaner\n.", "model.pkl"), IRIS)
    monkeypatch.setitem(sys.modules, "xgboost", None)
    assert "pip install xgboost" in refusal(write("{}", "model.json"), IRIS)


def test_a_pickle_from_another_release(write, refusal, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "1.2.2")
        content = pickle.dumps(LinearRegression().fit(IRIS, SPECIES))
    assert "pip install scikit-learn==1.2.2" in refusal(write(content, "model.pkl"), IRIS)
