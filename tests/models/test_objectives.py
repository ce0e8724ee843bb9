"""The findings about a model allow for what it was trained to predict, and on what."""

import numpy as np
import pandas as pd
import pytest
from diagnose.planted import analyse
from scipy import sparse
from sklearn.linear_model import PoissonRegressor

xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(1500, 2)), columns=["a", "b"])
YEARS = RNG.uniform(0.05, 1, len(X))
CLAIMS = RNG.poisson(YEARS * np.exp(0.7 * X.a - 1))
GRADE = pd.qcut(2 * X.a + X.b + RNG.normal(size=len(X)), 4, labels=False)
TREES = {"n_estimators": 40, "max_depth": 2, "n_jobs": 1}


def messages(model, table, target, **options):
    quick = {"rows": 2, "runs": 3, "samples": 50, "shap_rows": 0, "quick": True}
    results = analyse(model, table.assign(y=target), target="y", **quick, **options)
    codes = ("model-mismatch", "input-doubt")
    return " ".join(finding.message for finding in results.findings if finding.code in codes)


@pytest.mark.parametrize(
    ("model", "exposure"),
    [
        (xgboost.XGBRegressor(objective="count:poisson", **TREES), "base_margin"),
        (lightgbm.LGBMRegressor(objective="tweedie", verbose=-1, **TREES), "init_score"),
        (PoissonRegressor(alpha=0), None),
    ],
)
def test_a_count_model_that_was_trained_with_an_exposure(model, exposure):
    assert messages(model.fit(X, CLAIMS), X, CLAIMS) == ""
    if exposure:
        model.fit(X, CLAIMS, **{exposure: np.log(YEARS)})
    else:
        model.fit(X, CLAIMS / YEARS, sample_weight=YEARS)
    ratio = model.predict(X).mean() / CLAIMS.mean()
    assert f"average {ratio:.3g} times the target’s mean" in messages(model, X, CLAIMS)


def test_a_ranker_is_judged_by_its_order_alone():
    ranker = lightgbm.LGBMRanker(n_estimators=150, verbose=-1, n_jobs=1)
    ranker.fit(X, GRADE, group=[10] * 150)
    assert messages(ranker, X, GRADE) == messages(ranker.booster_, X, GRADE) == ""
    assert "backwards" in messages(ranker, X, 3 - GRADE)


def test_a_hazard_falls_as_the_survival_time_rises():
    times = np.random.default_rng(1).exponential(400 * np.exp(-X.a))
    signed = np.where(YEARS < 0.3, -times, times)
    model = xgboost.XGBRegressor(objective="survival:cox", **TREES).fit(X, signed)
    assert messages(model, X, signed) == messages(model, X, times) == ""
    assert "backwards" in messages(model, X, 1 / times)


@pytest.mark.parametrize(
    ("unit", "message"),
    [(1.0, "took zeros for missing values in training"), (0.3, "better with zeros as missing")],
    ids=["counts", "amounts"],
)
def test_xgboost_that_was_trained_on_a_sparse_matrix(unit, message):
    table = pd.DataFrame(np.random.default_rng(1).poisson(1.5, (600, 3)) * unit)
    is_bad = (table[0] == 0) | (table[1] > 2 * unit)
    model = xgboost.XGBClassifier(**TREES)
    for dense in (table, table.mask(np.random.default_rng(2).random(table.shape) < 0.1)):
        assert "missing" not in messages(model.fit(dense.to_numpy(), is_bad), table, is_bad * 1)
    model.fit(sparse.csr_matrix(table), is_bad)
    for form in (model, model.get_booster()):
        assert message in messages(form, table, is_bad * 1)
        assert "missing" not in messages(form, table, is_bad * 1, missing=0)
