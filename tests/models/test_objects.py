"""scikit-learn objects and plain functions."""

import pickle
import traceback
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    IsolationForest,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC, LinearSVC

from limereport.errors import LimeReportError
from limereport.models.adapting import adapt
from limereport.models.loading import load_model
from limereport.options.settings import Settings

IRIS, SPECIES = load_iris(return_X_y=True, as_frame=True)
WRAPPERS = {
    "search": lambda inner: GridSearchCV(inner, {"logisticregression__C": [1, 2]}, cv=2),
    "calibrated": lambda inner: CalibratedClassifierCV(inner, cv=2),
    "frozen": lambda inner: CalibratedClassifierCV(FrozenEstimator(inner), cv=2),
    "stacked": lambda inner: StackingClassifier([("a", inner)], cv=2),
    "voting": lambda inner: VotingClassifier([("a", inner), ("b", inner)], voting="soft"),
    "one against the rest": OneVsRestClassifier,
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_encoders_are_found_inside_wrappers(wrapper, pipeline, loans, read, write):
    model = WRAPPERS[wrapper](pipeline).fit(*loans)
    prepared = read(model, write(loans[0].to_csv()))
    assert_allclose(prepared.predict(prepared.data), model.predict_proba(loans[0]))
    assert (prepared.model.outputs, prepared.features[3].kind) == (("bad", "good"), "category")
    assert prepared.model.thread_safe


def test_a_stack_that_passes_its_input_on_uses_every_column(read):
    first_column = make_pipeline(make_column_transformer(("passthrough", [0])), LinearSVC())
    last = LogisticRegression(max_iter=500)
    model = StackingClassifier([("a", first_column)], last, cv=2, passthrough=True)
    prepared = read(model.fit(IRIS, SPECIES), IRIS)
    assert_allclose(prepared.predict(prepared.data), model.predict_proba(IRIS))


def test_histogram_boosting_with_native_categories(loans, read, write):
    features = loans[0].astype({"city": "category", "branch": "category"})
    model = HistGradientBoostingClassifier(max_iter=5).fit(features, loans[1])
    prepared = read(model, write(features.to_csv()))
    assert_allclose(prepared.predict(prepared.data), model.predict_proba(features))
    assert prepared.features[3].levels == ("10", "20", "30")


def test_a_margin(read):
    model = LinearSVC().fit(IRIS, SPECIES == 1)
    prepared, margin = read(model, IRIS), model.decision_function(IRIS)
    assert (prepared.model.task, prepared.model.scale) == ("binary", "margin")
    assert_allclose(prepared.predict(prepared.data), np.column_stack([-margin, margin]))
    assert read(LinearSVC().fit(IRIS, SPECIES), IRIS).model.task == "multiclass"
    assert read(IsolationForest(n_estimators=3).fit(IRIS), IRIS).model.outputs == ("score",)


def test_several_outputs_need_a_choice(read, refusal):
    labels = np.column_stack([SPECIES == 0, SPECIES == 2]).astype(int)
    linear = LinearRegression().fit(IRIS, labels)
    forest = RandomForestClassifier(3, random_state=0).fit(IRIS, labels)
    multilabel = OneVsRestClassifier(LogisticRegression(max_iter=500)).fit(IRIS, labels)
    for model, output, task, expected in (
        (linear, 1, "regression", linear.predict(IRIS)[:, 1]),
        (forest, 1, "binary", forest.predict_proba(IRIS)[1][:, 1]),
        (multilabel, 1, "binary", multilabel.predict_proba(IRIS)[:, 1]),
        (lambda x: x * 2, IRIS.columns[2], "regression", IRIS.iloc[:, 2] * 2),
    ):
        assert "Choose one with --output" in refusal(model, IRIS)
        prepared = read(model, IRIS, output=output)
        assert prepared.model.task == task
        assert_allclose(prepared.predict(prepared.data)[:, -1], expected)
    assert "has one output" in refusal(LinearRegression().fit(IRIS, SPECIES), IRIS, output=0)


def test_functions(pipeline, loans, read):
    table = pd.concat(loans, axis=1)
    method = read(pipeline.predict_proba, table)
    assert (method.model.outputs, method.ignored) == (("bad", "good"), ("outcome",))

    def second_class(frame):
        return pipeline.predict_proba(frame)[:, 1]

    prepared = read(second_class, table, target="outcome")
    assert (prepared.model.task, prepared.model.thread_safe) == ("binary", False)
    assert_allclose(prepared.predict(prepared.data), pipeline.predict_proba(loans[0]))
    assert read(second_class, loans[0]).model.task == "regression"
    second_class.classes_ = ["bad", "good"]
    assert list(read(second_class, table, target="outcome").target) == list(loans[1])


def test_a_function_of_arrays(read):
    prepared = read(lambda x: x[:, 1], IRIS)
    assert_allclose(prepared.predict(prepared.data)[:, 0], IRIS.iloc[:, 1])


def test_a_custom_step_is_not_thread_safe(read):
    model = make_pipeline(FunctionTransformer(np.log), LinearRegression()).fit(IRIS, SPECIES)
    assert not read(model, IRIS).model.thread_safe


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (LogisticRegression, "not been fitted"),
        (lambda: make_pipeline(FunctionTransformer(), LogisticRegression()), "not been fitted"),
        (lambda: GridSearchCV(LogisticRegression(), {}), "not been fitted"),
        (lambda: LogisticRegression, "is a class"),
        (lambda: {"model": 1}, "keys 'model'"),
        (lambda: DummyClassifier().fit(IRIS, SPECIES), "same output"),
        (lambda: KMeans(2).fit(IRIS), "only labels"),
        (lambda: VotingClassifier([("a", SVC())]).fit(IRIS, SPECIES), "only labels"),
        (lambda: SVC(decision_function_shape="ovo").fit(IRIS, SPECIES), "pairs of classes"),
        (lambda: lambda x: x["job_admin"], "cannot take the data in this form"),
        (lambda: lambda x: 1 / (x.iloc[:, 0] - 5.1), "mend it or the data"),
        (lambda: lambda x: np.ones(3), "shape (3,)"),
        (lambda: lambda x: None, "NoneType"),
        (lambda: lambda x: ["yes"] * len(x), "returned labels"),
        (lambda: lambda x: np.log(x.iloc[:, 0] - 5.1), "on this input: sepal length (cm)=5.1"),
        (lambda: lambda x: np.random.default_rng().random(len(x)), "between calls"),
        (lambda: lambda x: x.iloc[:, 0] - x.iloc[:, 0].mean(), "other rows in the batch"),
    ],
)
def test_models_that_cannot_be_explained(make, message, refusal):
    assert message in refusal(make(), IRIS)


def test_an_output_that_varies_in_one_row_is_not_constant(read):
    frame = pd.DataFrame({"a": np.arange(1000)})
    assert read(lambda x: x.a == 998, frame).model.task == "regression"


def test_a_later_failure_shows_the_input(read):
    def picky(frame):
        if ((frame.a == 3) & (frame.b == "x")).any():
            raise KeyError("no such pair")
        return frame.a

    prepared = read(picky, pd.DataFrame({"a": [2, 3], "b": ["x", "y"]}))
    inputs = np.tile(prepared.data, (500, 1))
    inputs[617] = [3, 0]
    with pytest.raises(LimeReportError, match=r"KeyError: 'no such pair'.*a=3, b='x'\."):
        prepared.predict(inputs)


def test_a_failure_shows_no_redacted_value():
    def picky(frame):
        raise KeyError(frame.name.iloc[0])

    frame = pd.DataFrame({"age": [31], "name": ["Secret"]})
    with pytest.raises(LimeReportError, match=r"KeyError.*age=31, name=\[redacted\]") as caught:
        adapt(load_model(picky, Settings()), frame, redacted=["name"])
    shown = traceback.format_exception(caught.value)
    assert "Secret" not in "".join(shown)


def test_a_model_can_neither_warn_nor_change_the_data(read):
    def rude(frame):
        warnings.warn("noise", stacklevel=1)
        frame["a"] *= 2
        return frame.a

    with warnings.catch_warnings(action="error"):
        prepared = read(rude, pd.DataFrame({"a": [1.5, 2.5]}))
        assert prepared.predict(prepared.data).tolist() == [[3], [5]]
        assert warnings.filters[0][0] == "error"
    assert prepared.data.tolist() == [[1.5], [2.5]]


def test_prepared_can_be_pickled(pipeline, loans, read):
    copy = pickle.loads(pickle.dumps(read(pipeline, loans[0])))
    assert_allclose(copy.predict(copy.data), pipeline.predict_proba(loans[0]))
