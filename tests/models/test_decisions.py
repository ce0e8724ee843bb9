"""The decision and the threshold are the model's own."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

pytestmark = pytest.mark.filterwarnings("ignore")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 3)), columns=["a", "b", "c"])
Y = np.where(X.a + RNG.normal(size=len(X)) > 0.7, "yes", "no")
LABELS = (X.to_numpy() + RNG.normal(size=X.shape) > 0.3).astype(int)


def decisions(prepared):
    chosen = prepared.decisions(prepared.data, prepared.predict(prepared.data))
    return np.array(prepared.model.outputs)[chosen]


def fixed(inner=None, **options):
    return FixedThresholdClassifier(inner or LogisticRegression(), **options)


class Policy:
    """A user's wrapper, with a rule for its decisions that nothing states."""

    def __init__(self, rule):
        self.rule, self.inner = rule, LogisticRegression().fit(X, Y)
        self.classes_ = self.inner.classes_

    def predict_proba(self, frame):
        return self.inner.predict_proba(frame)

    def predict(self, frame):
        return self.rule(self.predict_proba(frame)[:, 1], frame)


@pytest.mark.parametrize(
    ("model", "threshold"),
    [
        (LogisticRegression(), 0.5),
        (LinearSVC(), 0),
        (fixed(), 0.5),
        (fixed(threshold=0.2537), 0.2537),
        (fixed(threshold=0.7813, pos_label="no"), 0.2187),
        (fixed(LinearSVC(), threshold=-0.3141), -0.3141),
        (fixed(LinearSVC(), threshold=0.3141, pos_label="no"), -0.3141),
        (make_pipeline(StandardScaler(), fixed(threshold=0.2537)), 0.2537),
        (GridSearchCV(fixed(), {"threshold": [0.2537]}, cv=2), 0.2537),
        (FrozenEstimator(fixed(threshold=0.2537).fit(X, Y)), 0.2537),
    ],
)
def test_a_stated_threshold(model, threshold, read):
    prepared = pickle.loads(pickle.dumps(read(model.fit(X, Y), X)))
    assert prepared.model.threshold == pytest.approx(threshold)
    assert_array_equal(decisions(prepared), model.predict(X))


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_a_tuned_threshold(positive, read):
    scoring = make_scorer(f1_score, pos_label=positive)
    model = TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring, cv=2, thresholds=20)
    prepared, best = read(model.fit(X, Y), X), model.best_threshold_
    assert prepared.model.threshold == pytest.approx(best if positive == "yes" else 1 - best)
    assert_array_equal(decisions(prepared), model.predict(X))


@pytest.mark.parametrize(
    "make",
    [
        lambda: SVC(probability=True, class_weight="balanced", random_state=0).fit(X, Y),
        lambda: fixed(threshold=-1, response_method="decision_function").fit(X, Y),
        lambda: Policy(lambda risk, _: np.where(risk > 0.3, "yes", "no")),
    ],
)
def test_a_threshold_that_only_the_decisions_show(make, read):
    model = make()
    prepared, risk = read(model, X), model.predict_proba(X)[:, 1]
    assert np.any((risk > 0.5) != (model.predict(X) == "yes"))
    assert_array_equal(risk > prepared.model.threshold, model.predict(X) == "yes")
    assert_array_equal(decisions(prepared), model.predict(X))
    assert prepared.model.doubts == ()


def test_a_decision_that_no_threshold_gives_is_a_doubt(read):
    model = Policy(lambda risk, frame: np.where((risk > 0.5) | (frame.b > 1), "yes", "no"))
    prepared = read(model, X)
    assert_array_equal(decisions(prepared), model.predict(X))
    assert (prepared.model.threshold, prepared.model.doubts) == (0.5, ("decision",))


@pytest.mark.parametrize(
    "rule",
    [
        lambda risk, _: risk,
        lambda risk, _: np.column_stack([1 - risk, risk]),
        lambda risk, _: 1 / 0,
        lambda risk, frame: np.where(frame.b > 1, "refer", np.where(risk > 0.5, "yes", "no")),
    ],
)
def test_where_predict_names_no_class_the_largest_output_decides(rule, read):
    model = Policy(rule)
    assert_array_equal(decisions(read(model, X)), model.inner.predict(X))


def test_a_decision_among_several_classes(read):
    model = SVC(probability=True, random_state=0).fit(X, LABELS.sum(axis=1))
    prepared = read(model, X)
    assert np.any(model.predict_proba(X).argmax(axis=1) != model.predict(X))
    assert_array_equal(decisions(prepared), model.predict(X).astype(str))


def booster(library, kind, **options):
    return getattr(pytest.importorskip(library), kind)(n_estimators=3, **options)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ClassifierChain(LogisticRegression(), order=[2, 0, 1]),
        lambda: ClassifierChain(LinearSVC()),
        lambda: make_pipeline(StandardScaler(), ClassifierChain(LogisticRegression())),
        lambda: MultiOutputClassifier(fixed(threshold=0.3)),
        lambda: OneVsRestClassifier(LinearSVC()),
        lambda: RandomForestClassifier(3, random_state=0),
        lambda: MLPClassifier(4, max_iter=20, random_state=0),
        RidgeClassifier,
        lambda: booster("xgboost", "XGBClassifier", n_jobs=1),
        lambda: booster(
            "catboost",
            "CatBoostClassifier",
            loss_function="MultiLogloss",
            verbose=0,
            allow_writing_files=False,
        ),
    ],
)
def test_one_label_of_several(make, read, refusal, tmp_path):
    model = make().fit(X, LABELS)
    scores = (getattr(model, "predict_proba", None) or model.decision_function)(X)
    forms = [model]
    if hasattr(model, "save_model"):
        model.save_model(str(tmp_path / "model.ubj"))
        forms.append(tmp_path / "model.ubj")
    for form in forms:
        assert "Choose one with --output" in refusal(form, X)
        prepared = read(form, X, output=2)
        found, own = prepared.model, scores[2][:, 1] if isinstance(scores, list) else scores[:, 2]
        assert (found.task, found.outputs, found.meaning) == ("binary", ("0", "1"), "label")
        assert_allclose(prepared.predict(prepared.data)[:, 1], own, rtol=1e-6)
        assert_array_equal(decisions(prepared).astype(int), model.predict(X)[:, 2])


@pytest.mark.parametrize("library", ["forest", "boosting", "lightgbm.LGBM", "xgboost.XGB"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_tree_ensemble_is_not_called_again_for_its_decisions(library, classes, read):
    make = {"forest": RandomForestClassifier, "boosting": HistGradientBoostingClassifier}.get(
        library
    )
    if make is None:
        module, prefix = library.split(".")
        make = getattr(pytest.importorskip(module), f"{prefix}Classifier")
    # An even number of trees gives the forest some ties.
    size = {"max_iter" if library == "boosting" else "n_estimators": 4}
    model = make_pipeline(StandardScaler(), make(**size)).fit(X, LABELS.sum(axis=1) % classes)
    prepared = read(model, X)
    assert prepared.model.decide is None
    assert_array_equal(decisions(prepared), model.predict(X).astype(str))


class CautiousForest(RandomForestClassifier):
    def predict(self, frame):
        return self.classes_[1 * (self.predict_proba(frame)[:, 1] > 0.2)]


def test_a_subclass_that_decides_otherwise_is_asked(read):
    model = make_pipeline(CautiousForest(10, random_state=0)).fit(X, Y)
    assert_array_equal(decisions(read(model, X)), model.predict(X))
