"""The findings about a model and its inputs: model-mismatch, input-doubt and off-manifold."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from diagnose.planted import analyse, codes, linear, normal_table, scaffold
from PIL import Image
from scipy import sparse
from sklearn import datasets
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, QuantileRegressor, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import limereport
from limereport import pipeline
from limereport.encoding.prepared import Doubt

QUICK = {"rows": 2, "runs": 3, "samples": 50, "shap_rows": 0, "quick": True}


def applicants(seed, size=1000):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal([50, 0.4, 7], [12, 0.1, 2], (size, 3)))
    risk = (table[1] - 0.4) * 10 - (table[0] - 50) / 20
    noisy = risk + rng.logistic(size=size)
    targets = pd.DataFrame(
        {
            "bad": (noisy > 1).astype(int),
            "rare": (noisy > 4).astype(int),
            "weak": (0.5 * risk + rng.logistic(size=size) > 0).astype(int),
            "grade": np.digitize(noisy, [-1, 1]),
            "price": np.exp(10 + risk / 2 + rng.normal(0, 0.5, size)),
            "claim": rng.exponential(900, size) * (noisy > 3),
        }
    )
    return table.set_axis(["income", "debt", "years"], axis=1), targets


X, Y = applicants(0)
SCALED = StandardScaler().set_output(transform="pandas").fit_transform(X)


def finding(results, code):
    return next((found for found in results.findings if found.code == code), None)


def mismatch(model, target, seed=1, size=1000):
    table, targets = applicants(seed, size)
    return analyse(model, table.assign(y=targets[target]), target="y", **QUICK)


@pytest.mark.parametrize(
    ("model", "inputs", "labels", "target", "words"),
    [
        (LogisticRegression(), SCALED, Y.bad, "bad", "all but rules out.*a scaler"),
        (LogisticRegression(), SCALED, Y.grade, "grade", "all but rules out"),
        (LinearSVC(), SCALED, Y.bad, "bad", "all but rules out"),
        (LogisticRegression(), X, 1 - Y.bad, "bad", "backwards.*the other way round"),
        (DecisionTreeClassifier(random_state=0), X, Y.bad[::-1], "bad", "no better than"),
        (LinearRegression(), X, np.log(Y.price), "price", "another scale.*logged"),
        (LinearRegression(), X, Y.price / 1000, "price", "another scale"),
        (LinearRegression(), X, Y.price * 100, "price", "another scale"),
        (LinearRegression(), SCALED, Y.price, "price", "another scale"),
        (LogisticRegression(), X.to_numpy()[:, [2, 0, 1]], Y.bad, "bad", "another order"),
    ],
)
def test_a_model_that_does_not_fit_the_data(model, inputs, labels, target, words):
    results = mismatch(model.fit(inputs, labels), target)
    assert results.findings[0].code == "model-mismatch"
    assert re.search(words, results.findings[0].message)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (LogisticRegression(), "weak"),
        (LogisticRegression(class_weight={0: 1, 1: 500}), "rare"),
        (LogisticRegression(class_weight={0: 10, 1: 1}), "bad"),
        (DecisionTreeClassifier(random_state=0), "bad"),
        (GaussianNB(), "grade"),
        (LinearSVC(), "rare"),
        (DecisionTreeRegressor(random_state=0), "price"),
        (make_pipeline(StandardScaler(), Ridge(1e6)), "price"),
        (QuantileRegressor(quantile=0.9, alpha=0), "price"),
        (LinearRegression(), "claim"),
    ],
)
def test_a_weak_or_reweighted_model_fits(model, target):
    results = mismatch(model.fit(X, Y[target]), target)
    assert "model-mismatch" in results.findings_checked
    assert "model-mismatch" not in codes(results)


def test_a_scorecard_has_its_own_scale_and_direction():
    results = mismatch(lambda x: 600 - 400 * x.debt + 2 * x.income, "bad")
    assert "model-mismatch" in set(results.findings_checked) - codes(results)


def test_too_few_labels_settle_nothing():
    assert "model-mismatch" not in mismatch(lambda x: x.years, "bad", size=40).findings_checked
    assert "model-mismatch" not in analyse(lambda x: x.debt, X, **QUICK).findings_checked


def test_xgboost_that_took_a_value_for_missing(tmp_path):
    xgboost = pytest.importorskip("xgboost")
    is_bad = (X.years > 8) | ((X.debt > 0.3) & (X.index % 8 == 0))
    table = X.assign(debt=X.debt.mask(X.years > 8, -999), y=1 * is_bad)
    table = table.drop(columns="years")
    model = xgboost.XGBClassifier(n_estimators=5, max_depth=2, missing=-999, n_jobs=1)
    model.fit(table[["income", "debt"]], table.y).save_model(path := tmp_path / "model.json")
    unstated = analyse(path, table, target="y", **QUICK)
    assert "--missing" in finding(unstated, "model-mismatch").message
    assert finding(unstated, "input-doubt").features == ["debt"]
    assert codes(analyse(path, table, target="y", missing=-999, **QUICK)) == set()


@pytest.mark.parametrize("method", ["hist", "approx"])
def test_xgboost_that_was_trained_on_a_sparse_matrix(method):
    xgboost = pytest.importorskip("xgboost")
    table = X.assign(owns=1.0 * (X.years > 7), rich=1.0 * (X.income > 60))
    cost = X.debt + table.owns - table.rich
    model = xgboost.XGBRegressor(n_estimators=3, tree_method=method, n_jobs=1)
    assert "model-mismatch" not in codes(analyse(model.fit(table.to_numpy(), cost), table, **QUICK))

    model.fit(matrix := sparse.csr_matrix(table.to_numpy()), cost)
    for form in (model, model.get_booster()):
        assert "--missing 0" in finding(analyse(form, table, **QUICK), "model-mismatch").message
        stated = analyse(form, table, missing=0, **QUICK)
        assert "model-mismatch" not in codes(stated)
        rows = stated.rows.reset_index()
        assert np.allclose(rows["prediction"], model.predict(matrix)[rows["row"]])


def test_texts_and_pictures_are_checked_too(tmp_path):
    labels = np.arange(40) % 2
    texts = pd.DataFrame({"text": np.where(labels, "a good film", "a poor film")})
    for row, label in enumerate(labels):
        Image.new("RGB", (16 + row, 16), (200 * int(label),) * 3).save(tmp_path / f"{row}.png")
    pictures = pd.DataFrame({"image": [str(tmp_path / f"{row}.png") for row in range(40)]})
    for table, model in (
        (texts, lambda batch: np.array([0.1 + 0.8 * ("good" in text) for text in batch])),
        (pictures, lambda batch: 0.1 + batch.mean(axis=(1, 2, 3)) / 300),
    ):
        options = QUICK | {"target": "y", table.columns[0]: table.columns[0]}
        assert codes(analyse(model, table.assign(y=labels), **options)) == set()
        found = finding(analyse(model, table.assign(y=1 - labels), **options), "model-mismatch")
        assert "prepared otherwise" in found.message


def test_unseen_categories_reach_the_reader_unless_redacted():
    table = X.assign(branch=np.where(X.years > 7, "north", "south"))
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["branch"]), remainder=StandardScaler()
    )
    model = make_pipeline(columns, LogisticRegression()).fit(table, Y.bad)
    clean = analyse(model, table, **QUICK)
    assert "input-doubt" in set(clean.findings_checked) - codes(clean)
    table.loc[:299, "branch"] = "<east>"
    found = finding(analyse(model, table, **QUICK), "input-doubt")
    assert "“branch” (300 rows, such as “<east>”)" in found.message
    assert "east" not in str(finding(analyse(model, table, redact="branch", **QUICK), found.code))


def test_every_kind_of_doubt_has_its_own_sentence(monkeypatch):
    kinds = "unseen by-position respelled as-written gap-words serial-dates encoding category-order"
    kinds = [*kinds.split(), "sentinel", "offset", "decision"]
    prepare, messages = pipeline.prepare, set()
    for kind in kinds:
        doubts = (Doubt(kind, ("x0",), 5, ("a",)),)
        monkeypatch.setattr(
            pipeline, "prepare", lambda *a, d=doubts: replace(prepare(*a), doubts=d)
        )
        messages.add(analyse(linear(1, 2), normal_table(2), **QUICK).findings[0].message)
    assert len(messages) == len(kinds)
    assert not any("One concerns" in message for message in messages)


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (lambda x: np.exp(x @ [2.1, 1.5, 1.05, 0.75, 0.45, 0.3]), normal_table(6, 5000, 1)),
        (
            lambda x: x[0] * x[1] + x[2],
            pd.DataFrame(np.random.default_rng(1).standard_t(1.5, (2000, 4))),
        ),
    ],
    ids=["in the output", "in the features"],
)
def test_an_honest_heavy_tail_is_not_off_manifold(model, table):
    results = limereport.analyze(model, table, rows=4, shap_rows=0, seed=1)
    assert "off-manifold" in set(results.findings_checked) - codes(results)


def test_a_model_that_reverses_itself_on_real_rows_is_off_manifold():
    table = normal_table(3).round(2)
    results = analyse(lambda x: np.where(x.x1 == x.x1.round(2), x.x0, -x.x0), table, rows=4)
    assert finding(results, "off-manifold").features == []


def test_off_manifold_names_the_feature_that_is_hidden():
    table = datasets.load_diabetes(as_frame=True).data
    results = analyse(scaffold(table, "sex", "bp"), table, rows=6, runs=3, shap_rows=0)
    found = finding(results, "off-manifold")
    assert found.features == ["sex"]
    assert found.message.startswith("On real rows the model’s output follows “sex”.")
