"""A prepared model can be pickled, and called from several threads."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from limereport.spaces.scorer import Scorer

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=200), "b": pd.Categorical(RNG.choice(list("xyz"), 200))})
Y = ((X.a > 0) ^ (X.b == "x")).astype(int)
BATCHES = [RNG.permutation(len(X))[:30] for _ in range(24)]


class OneAtATime:
    """Keeps its input between two steps, so that calls which overlap get wrong outputs."""

    rows_seen = 0

    def predict(self, frame):
        self.rows_seen, self.frame = self.rows_seen + len(frame), frame
        time.sleep(0.002)
        return self.frame.a * 2


def in_threads(function):
    with ThreadPoolExecutor(6) as pool:
        return np.concatenate(list(pool.map(function, BATCHES)))


def assert_shareable(prepared, truth):
    """Check the original and a pickled copy, which is made once some rows are in the cache."""
    rows = np.concatenate(BATCHES)
    prepared.decisions_of(BATCHES[0])
    both = prepared, Scorer(prepared.predict, prepared.model.thread_safe)

    def check(shared, scorer):
        for outputs in (
            in_threads(shared.outputs_of),
            in_threads(lambda batch: shared.predict(shared.data[batch])),
            in_threads(lambda batch: scorer(shared.data[batch])),
        ):
            assert_allclose(outputs[:, -1], truth[rows], atol=1e-6)
        if shared.model.task == "binary":
            assert_array_equal(in_threads(shared.decisions_of), truth[rows] > 0.5)
        assert scorer.inputs == len(rows)

    check(*pickle.loads(pickle.dumps(both)))
    check(*both)


def test_a_pipeline_whose_encoders_are_looked_up(pipeline, loans, read, write):
    prepared = read(pipeline, write(loans[0].to_csv(index=False)), loans[0])
    assert_shareable(prepared, pipeline.predict_proba(loans[0])[:, 1])


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_a_booster_and_its_file(library, read, tmp_path):
    module, path = pytest.importorskip(library), str(tmp_path / "model.json")
    if library == "xgboost":
        model = module.XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1)
    elif library == "lightgbm":
        model = module.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)
    else:
        model = module.CatBoostClassifier(3, cat_features=["b"], allow_writing_files=False)
    model.fit(X, Y)
    getattr(model, "booster_", model).save_model(path)
    for form in (model, path):
        assert_shareable(read(form, X), model.predict_proba(X)[:, 1])


def test_a_statsmodels_formula(read):
    results = pytest.importorskip("statsmodels.formula.api").logit("y ~ a + b", X.assign(y=Y)).fit()
    assert_shareable(read(results, X), results.predict(X).to_numpy())


def test_a_model_that_threads_cannot_share_is_called_in_turns(read):
    assert_shareable(read(OneAtATime(), X), 2 * X.a.to_numpy())


def test_threads_ask_about_each_real_row_once(read):
    prepared = read(model := OneAtATime(), X)
    model.rows_seen = 0
    in_threads(prepared.outputs_of)
    assert model.rows_seen == len(np.unique(BATCHES))


def test_a_copy_with_other_rows_gets_their_outputs(read):
    model = LogisticRegression().fit(X[["a"]], Y)
    prepared, rows = read(model, X), np.arange(5)
    prepared.outputs_of(rows)
    copy = replace(prepared, data=prepared.data[::-1])
    assert_allclose(copy.outputs_of(rows), model.predict_proba(X[["a"]])[::-1][rows])
    assert_allclose(prepared.outputs_of(rows), model.predict_proba(X[["a"]])[rows])
