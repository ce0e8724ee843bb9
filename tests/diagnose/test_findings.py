import numpy as np
import pandas as pd
import pytest
from diagnose.planted import analyse, codes, linear, normal_table, scaffold
from sklearn import datasets
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from limereport.render.view import View

FEW = {"rows": 6, "runs": 3, "shap_rows": 0}


@pytest.mark.parametrize(
    ("load", "biased_by", "innocent"),
    [
        (datasets.load_diabetes, "sex", "bp"),
        (datasets.load_breast_cancer, "mean texture", "mean symmetry"),
    ],
)
def test_a_scaffolded_model_is_caught_and_nothing_may_be_quoted(load, biased_by, innocent):
    table = load(as_frame=True).data
    results = analyse(scaffold(table, biased_by, innocent), table, **FEW)
    # The attack works: LIME sees only the innocent feature.
    assert set(results.weights.groupby("row")["feature"].first()) == {innocent}
    assert results.findings[0].code == "off-manifold"
    assert set(results.weights["status"]) == {"none"}
    assert View(results).headline.startswith("No.")
    assert "No reason can be given" in View(results).card(results.featured_rows[0]).sentence


def scaled(model):
    return make_pipeline(StandardScaler(), model)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("load", "model"),
    [
        (datasets.load_breast_cancer, scaled(LogisticRegression())),
        (datasets.load_breast_cancer, RandomForestClassifier(20, random_state=0)),
        (datasets.load_breast_cancer, scaled(MLPClassifier(20, max_iter=80, random_state=0))),
        (datasets.load_breast_cancer, HistGradientBoostingClassifier(max_iter=20)),
        (datasets.load_diabetes, LinearRegression()),
        (datasets.load_diabetes, RandomForestRegressor(20, random_state=0)),
        (datasets.load_diabetes, GradientBoostingRegressor(random_state=0)),
        (datasets.load_wine, scaled(SVC())),
        (datasets.load_wine, DecisionTreeClassifier(random_state=0)),
        (datasets.load_iris, KNeighborsClassifier()),
    ],
)
def test_an_honest_model_is_not_off_manifold(load, model):
    table, labels = load(return_X_y=True, as_frame=True)
    results = analyse(model.fit(table, labels), table, **FEW)
    assert "off-manifold" in results.findings_checked
    assert "off-manifold" not in codes(results)


def test_a_leak_needs_both_the_explanation_and_the_target():
    table = normal_table(4)
    noise = np.random.default_rng(1).normal(size=len(table))
    model = linear(1, 0.02, 0.02)
    leak = analyse(model, table.assign(y=table.x0 + 0.1 * noise), target="y", **FEW)
    assert [(f.code, f.features) for f in leak.findings] == [("possible-leak", ["x0"])]
    weak = analyse(model, table.assign(y=table.x0 + noise), target="y", **FEW)
    assert codes(weak) == set()
    assert codes(analyse(model, table, **FEW)) == {"possible-leak"}
    assert codes(analyse(linear(1, 1, 1), table.assign(y=table.x0), target="y", **FEW)) == set()


@pytest.mark.parametrize(("column", "found"), [("x0", ["x0"]), ("x3", None), (None, None)])
def test_a_shift_counts_only_in_a_feature_that_matters(column, found):
    data = normal_table(4, rows=200, seed=1)
    if column:
        data[column] += 1
    results = analyse(linear(1, 1, 1), data, train=normal_table(4), **FEW)
    assert "data-shift" in results.findings_checked
    assert {f.code: f.features for f in results.findings}.get("data-shift") == found


def test_a_few_rows_from_the_same_population_are_no_shift():
    results = analyse(linear(1, 1, 1), normal_table(4, 12, seed=2), train=normal_table(4), **FEW)
    assert codes(results) == set()


def test_correlation_counts_only_between_main_features():
    table = normal_table(4)
    both = analyse(linear(1, 1, 1), table.assign(x1=table.x0 + 0.2 * table.x1), **FEW)
    assert [(f.code, sorted(f.features)) for f in both.findings] == [
        ("correlated-features", ["x0", "x1"])
    ]
    unused = table.assign(x3=table.x0 + 0.2 * table.x3)
    assert codes(analyse(linear(1, 1, 1), unused, **FEW | {"discretize": False})) == set()


def test_a_category_that_restates_a_number_is_correlated():
    table = normal_table(2)
    table["band"] = pd.qcut(table.x0, 4, labels=list("abcd")).astype(str)
    results = analyse(lambda t: t.x0 + t.x1 + 2.0 * (t.band > "b"), table, **FEW)
    assert [sorted(finding.features) for finding in results.findings] == [["band", "x0"]]


def test_a_narrow_kernel_is_found():
    model, table = linear(*np.ones(12)), normal_table(12)
    assert codes(analyse(model, table, kernel_width=0.5, **FEW)) == {"narrow-kernel"}
    assert codes(analyse(model, table, **FEW)) == set()


def test_a_wide_kernel_is_not_blamed_for_too_few_samples():
    results = analyse(lambda t: t.x0 * t.x1 * t.x2, normal_table(12), samples=60, **FEW)
    (message,) = (own.message for own in results.findings if own.code == "narrow-kernel")
    assert message.startswith("The samples are too few") and "kernel" not in message
