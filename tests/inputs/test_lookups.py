"""A pipeline whose encoders are looked up must give the pipeline's own outputs."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    StandardScaler,
    TargetEncoder,
)

from limereport import LimeReportError
from limereport.encoding.matching import prepare
from limereport.options.settings import Settings

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "size": RNG.normal(size=400),
        "colour": RNG.choice(np.array(["red", "green", "blue", np.nan], object), 400),
        "town": RNG.choice([f"town {n}" for n in range(30)], 400),
        "grade": RNG.choice([10, 20, 30], 400),
    }
)
LABELS = TABLE["size"] + (TABLE["colour"] == "red") + RNG.normal(size=400) > 0.3
WORDS = ["colour", "town", "grade"]


def fitted(branches, final, **options):
    columns = ColumnTransformer(branches, remainder=StandardScaler(), **options)
    return make_pipeline(columns, final).fit(TABLE, LABELS)


@pytest.mark.parametrize(
    "final", [LogisticRegression(), GradientBoostingClassifier(n_estimators=20)]
)
@pytest.mark.parametrize(
    ("encoder", "selection"),
    [
        (OneHotEncoder(), WORDS),
        (OneHotEncoder(drop="first", sparse_output=False), [1, 2, 3]),
        (OneHotEncoder(min_frequency=14), slice("colour", "grade")),
        (OrdinalEncoder(encoded_missing_value=-1), [False, True, True, True]),
        (TargetEncoder(), WORDS),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), WORDS),
    ],
)
def test_lookups_give_the_pipelines_own_outputs(encoder, selection, final):
    model = fitted([("words", encoder, selection)], final)
    before = model.predict_proba(TABLE)
    prepared = prepare(model, TABLE, Settings.parse({}))
    assert prepared.shortcut is not None
    rows = np.random.default_rng(1).integers(400, size=(3000, 4))
    mixed = pd.DataFrame({n: TABLE[n].to_numpy()[rows[:, i]] for i, n in enumerate(TABLE)})
    coded = np.take_along_axis(prepared.data, rows, axis=0)
    np.testing.assert_allclose(prepared.predict(coded), model.predict_proba(mixed), 0, 1e-14)
    np.testing.assert_array_equal(model.predict_proba(TABLE), before)


@pytest.mark.parametrize(
    "other",
    [
        ("again", StandardScaler(), ["grade"]),
        ("kept", "passthrough", ["size", "grade"]),
        ("unused", "drop", ["grade"]),
        ("letters", CountVectorizer(analyzer="char"), "town"),
    ],
)
def test_other_branches_run_beside_the_lookups(other):
    model = fitted([("words", OneHotEncoder(), WORDS), other], LogisticRegression(max_iter=999))
    prepared = prepare(model, TABLE, Settings.parse({}))
    assert prepared.shortcut is not None
    np.testing.assert_allclose(
        prepared.predict(prepared.data), model.predict_proba(TABLE), 0, 1e-14
    )


@pytest.mark.parametrize("dtype", [bool, "Int64"])
def test_flags_may_pass_through_beside_numbers(dtype):
    table = TABLE.assign(grade=(TABLE["grade"] > 10).astype(dtype))
    columns = ColumnTransformer([("words", OneHotEncoder(), WORDS[:2])], remainder="passthrough")
    model = make_pipeline(columns, LogisticRegression()).fit(table, LABELS)
    prepared = prepare(model, table, Settings.parse({}))
    assert prepared.shortcut is not None
    np.testing.assert_allclose(
        prepared.predict(prepared.data), model.predict_proba(table), 0, 1e-14
    )


def test_crossed_columns_are_left_to_the_pipeline():
    crossed = make_pipeline(OneHotEncoder(), PolynomialFeatures())
    model = fitted([("words", crossed, WORDS)], LogisticRegression())
    assert prepare(model, TABLE, Settings.parse({})).shortcut is None


def test_a_branchs_weight_counts_though_no_training_row_shows_it():
    branches = [("words", OneHotEncoder(), WORDS), ("kept", "passthrough", ["size"])]
    model = fitted(branches, LogisticRegression(), transformer_weights={"kept": 10})
    prepared = prepare(model, TABLE, Settings.parse({}), TABLE.assign(size=0.0))
    np.testing.assert_allclose(
        prepared.predict(prepared.data), model.predict_proba(TABLE), 0, 1e-14
    )


def test_a_failure_shows_the_users_values():
    model = fitted([("words", OneHotEncoder(), WORDS)], LogisticRegression())
    prepared = prepare(model, TABLE, Settings.parse({}))
    row = prepared.data[:1].copy()
    row[0, 0] = np.nan
    with pytest.raises(LimeReportError, match=f"town='{TABLE['town'][0]}'"):
        prepared.predict(row)


def test_a_rare_zero_stays_missing_for_xgboost_inside_a_wrapper():
    xgboost = pytest.importorskip("xgboost")
    table = TABLE.assign(size=TABLE["size"].abs().mask(np.arange(400) % 10 == 0, 0))
    columns = ColumnTransformer([("words", OneHotEncoder(), WORDS)], remainder="passthrough")
    trees = CalibratedClassifierCV(xgboost.XGBClassifier(n_estimators=5, max_depth=1), cv=2)
    labels = (table["size"] > 1) | (table["size"] == 0)
    model = make_pipeline(columns, trees).fit(table, labels)
    prepared = prepare(model, table, Settings.parse({}), table[table["size"] > 0])
    assert prepared.shortcut is not None
    np.testing.assert_allclose(prepared.predict(prepared.data), model.predict_proba(table), 0, 1e-7)
