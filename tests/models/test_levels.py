"""Names and levels are read wherever a library keeps them."""

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from limereport.errors import LimeReportError

pytestmark = pytest.mark.filterwarnings("ignore")

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "debt": RNG.random(200).round(3),
        "net income": RNG.normal(50, 10, 200).round(1),
        "zip": RNG.choice(["01234", "02116", "1.10"], 200),
        "region": RNG.choice([10, 20, 70], 200),
    }
)
COST = 3 * X.debt + (X.zip == "02116") - (X.region == 20) + RNG.normal(0, 0.7, 200)
BAD = (COST > 1.5).astype(int)
NUMBERS = X[["debt", "net income"]]


@pytest.fixture
def from_csv(read, write, tmp_path):
    """Read a saved model with a file whose columns are in another order, and check its outputs."""

    def call(model, own, frame=X):
        joblib.dump(model, tmp_path / "model.joblib")
        data = write(frame.iloc[:, ::-1].assign(other=1.5).to_csv(index=False))
        prepared = read(tmp_path / "model.joblib", data)
        own = np.asarray(own).reshape(len(frame), -1)
        assert_allclose(prepared.predict(prepared.data)[:, -own.shape[1] :], own, atol=1e-9)
        return prepared

    return call


def kinds(prepared):
    return [feature.kind for feature in prepared.features]


@pytest.mark.parametrize(
    "kind",
    ["WOE", "Ordinal", "OneHot", "Count", "LeaveOneOut", "CatBoost", "Binary", "Summary"],
)
def test_category_encoders(kind, from_csv):
    encoder = getattr(pytest.importorskip("category_encoders"), f"{kind}Encoder")
    model = make_pipeline(encoder(cols=["zip"]), encoder(cols=["region"]), LogisticRegression())
    prepared = from_csv(model.fit(X, BAD), model.predict_proba(X))
    assert kinds(prepared) == ["number", "number", "category", "category"]


def test_category_encoders_in_a_branch_and_on_arrays(from_csv, read):
    encoders = pytest.importorskip("category_encoders")
    branch = (encoders.TargetEncoder(cols=["zip", "region"]), ["region", "zip"])
    model = make_pipeline(make_column_transformer(branch), LinearRegression()).fit(X, COST)
    assert kinds(from_csv(model, model.predict(X))) == ["category", "category"]

    numbers = X[["debt", "region"]]
    model = make_pipeline(encoders.TargetEncoder(cols=[1]), LinearRegression())
    prepared = read(model.fit(numbers.to_numpy(), COST), numbers)
    assert_allclose(prepared.predict(prepared.data)[:, 0], model.predict(numbers.to_numpy()))
    assert kinds(prepared) == ["number", "category"]


@pytest.mark.parametrize(
    "kind", ["Mean", "Ordinal", "OneHot", "CountFrequency", "DecisionTree", "StringSimilarity"]
)
def test_feature_engine(kind, from_csv):
    encoder = getattr(pytest.importorskip("feature_engine.encoding"), f"{kind}Encoder")
    imputer = pytest.importorskip("feature_engine.imputation").CategoricalImputer(variables=["zip"])
    frame = X.assign(zip=X.zip.mask(X.index % 9 == 0)).astype({"zip": object})
    options = {"variables": ["zip", "region"], "ignore_format": True}
    model = make_pipeline(imputer, encoder(**options), LinearRegression()).fit(frame, COST)
    prepared = from_csv(model, model.predict(frame), frame)
    assert kinds(prepared) == ["number", "number", "category", "category"]


def test_levels_that_feature_engine_pooled_are_not_unseen(from_csv):
    encoding = pytest.importorskip("feature_engine.encoding")
    frame = X.assign(zip=X.zip.where(X.index % 3 == 0, "0" + X.index.astype(str))).astype(
        {"zip": object}
    )
    pool = encoding.RareLabelEncoder(0.05, n_categories=2)
    model = make_pipeline(pool, encoding.MeanEncoder(), LinearRegression()).fit(frame, COST)
    assert from_csv(model, model.predict(frame), frame).doubts == ()


def as_records(frame):
    return frame.to_dict("records")


def test_dict_vectorizer(from_csv):
    frame = X.assign(band=np.where(X.debt > 0.5, "<=50", ">50"))
    model = make_pipeline(DictVectorizer(), LogisticRegression()).fit(as_records(frame), BAD)
    prepared = from_csv(model, own := model.predict_proba(as_records(frame)), frame)
    assert kinds(prepared) == ["category", "number", "number", "whole", "category"]
    chosen = prepared.decisions(prepared.data, own)
    assert list(chosen) == list(model.predict(as_records(frame)))

    steps = FunctionTransformer(as_records), DictVectorizer(), LogisticRegression()
    model = make_pipeline(*steps).fit(frame, BAD)
    from_csv(model, model.predict_proba(frame), frame)


@pytest.fixture
def sm():
    return pytest.importorskip("statsmodels.api")


@pytest.mark.parametrize("prepend", [True, False])
def test_statsmodels_gets_its_constant(prepend, sm, from_csv, read):
    design = sm.add_constant(NUMBERS, prepend=prepend)
    counts, grades = COST.clip(0).round(), pd.cut(COST, 3, labels=list("abc")).astype(str)
    for model, outputs in (
        (sm.OLS(COST, design), ("prediction",)),
        (sm.NegativeBinomial(counts, design), ("prediction",)),
        (sm.GLM(counts, design, sm.families.Poisson()), ("prediction",)),
        (sm.GLM(BAD, design, sm.families.Binomial()), ("0", "1")),
        (sm.GLM(COST.rank(pct=True), design, sm.families.Binomial()), ("prediction",)),
        (sm.Probit(BAD, design), ("0", "1")),
        (sm.MNLogit(grades, design), ("a", "b", "c")),
    ):
        results = model.fit()
        prepared = from_csv(results, results.predict(design))
        assert [feature.name for feature in prepared.features] == list(NUMBERS)
        assert (prepared.model.outputs, prepared.model.doubts) == (outputs, ())

    results = sm.OLS(COST, design.to_numpy()).fit()
    prepared = read(results, NUMBERS)
    assert_allclose(prepared.predict(prepared.data)[:, 0], results.fittedvalues)
    results = sm.Logit(BAD, design).fit()
    own = results.predict(design)
    results.remove_data()
    prepared = read(results, NUMBERS)
    assert_allclose(prepared.predict(prepared.data)[:, 1], own)
    assert prepared.model.description == "statsmodels Logit"


def test_a_statsmodels_formula(sm, from_csv):
    table = X.assign(outcome=np.where(BAD, "bad", "good"), unused=1.0)
    formula = "outcome ~ np.log1p(debt) + Q('net income') + zip + C(region, Treatment(20))"
    results = sm.GLM.from_formula(formula, table, family=sm.families.Binomial()).fit()
    prepared = from_csv(results, risk := results.predict(X))
    assert kinds(prepared) == ["number", "number", "category", "category"]
    assert prepared.model.outputs == ("good", "bad")
    assert risk[BAD == 1].mean() > risk[BAD == 0].mean()


def test_statsmodels_that_leave_doubts_or_cannot_be_explained(sm, read, refusal):
    model = sm.GLM(BAD, sm.add_constant(NUMBERS), sm.families.Poisson(), exposure=X.region)
    assert read(model.fit(), X).model.doubts == ("offset",)
    assert "not been fitted" in refusal(model, X)
    assert "its own columns" in refusal(sm.tsa.AutoReg(COST, 1).fit(), X)


def test_lightgbm_names_with_punctuation(from_csv):
    lightgbm = pytest.importorskip("lightgbm")
    frame = NUMBERS.set_axis(["debt-to-income ratio", "Income ($) a year"], axis=1)
    model = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(frame, COST)
    from_csv(model, model.predict(frame), frame)
    from_csv(model.booster_, model.predict(frame), frame)


def small_codes(rng):
    """Make columns of a few small numbers, some of them categories and some declared so."""
    columns, declared = {}, []
    for name in "abcde":
        levels = rng.integers(0, 3) + np.arange(rng.integers(2, 6))
        values, role = rng.choice(levels, 300), rng.integers(4)
        order = rng.permutation(levels) if rng.random() < 0.3 else levels
        columns[name] = pd.Categorical(values, order, ordered=role == 0) if role < 2 else values
        declared += [name] * (role in (1, 2))
    return pd.DataFrame(columns), declared


def test_lightgbms_levels_find_their_columns(read, write):
    lightgbm, refused = pytest.importorskip("lightgbm"), 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        frame, declared = small_codes(rng)
        cost = rng.normal(size=9)[frame.to_numpy(int)].sum(axis=1)
        model = lightgbm.LGBMRegressor(n_estimators=8, min_child_samples=3, verbose=-1, n_jobs=1)
        model.fit(frame, cost, categorical_feature=declared)
        for data in (frame, write(frame.to_csv(index=False))):
            try:
                prepared = read(model, data)
            except LimeReportError as error:
                assert data is not frame and "Parquet" in str(error), seed
                refused += 1
                continue
            outputs = prepared.predict(prepared.data)[:, 0]
            assert_allclose(outputs, model.predict(frame), err_msg=f"seed {seed}")
    assert refused < 8


def test_lightgbms_levels_behind_a_column_transformer(from_csv):
    lightgbm = pytest.importorskip("lightgbm")
    frame = X.assign(region=pd.Categorical(X.region, [70, 10, 20], ordered=True))
    columns = make_column_transformer(("passthrough", ["region"]), (StandardScaler(), ["debt"]))
    last = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1)
    model = make_pipeline(columns.set_output(transform="pandas"), last).fit(frame, COST)
    from_csv(model, model.predict(frame), frame)
