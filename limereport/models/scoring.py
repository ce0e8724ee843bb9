"""Finds the method that gives a model's scores, and what the model says that they mean."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from limereport.errors import LimeReportError
from limereport.models.model import Meaning, Scale
from limereport.models.structure import SCORING_METHODS, final_step, is_a, library_of, owner_of

# With these, `predict` without classes is known to be a regression.
ESTIMATOR_LIBRARIES = {"sklearn", "xgboost", "lightgbm", "catboost"}
# These classes' `predict` returns the class with the largest probability. Not calling it halves the
# time that scoring a large table takes.
_PREDICT_THE_LIKELIEST = {
    *("ForestClassifier", "HistGradientBoostingClassifier", "LGBMClassifier", "XGBClassifier")
}


@dataclass(frozen=True)
class Scoring:
    """Holds all that is known of a model's outputs before it has been called."""

    score: Callable[[Any], Any]
    scale: Scale | None  # None where only the outputs can tell
    classes: list[Any] = field(default_factory=list)  # a list for each output, where several
    choose: Callable[[Any], Any] | None = None  # gives the labels that the model's users see
    chooses_largest: bool = False  # whether those labels are known to follow the largest score
    threshold: float | None = None  # on the second class's score, where the model states one
    # Whether a row can have several of the scores' labels at once. None where it is not stated.
    is_multilabel: bool | None = None
    # The scale if --target has two values, where a file does not say if it was fitted to classes.
    if_two_labels: Scale | None = None
    meaning: Meaning | None = None
    output_name: str | None = None  # a name by which --output may have chosen this already
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()

    def after(self, step: Callable[[Any], Any]) -> Self:
        """Return this scoring for inputs that must pass through a step first."""
        choose = self.choose and partial(_compose, self.choose, step)
        return replace(self, score=partial(_compose, self.score, step), choose=choose)


def _compose(second: Callable[[Any], Any], first: Callable[[Any], Any], inputs: Any) -> Any:
    return second(first(inputs))


def scoring_by_methods(model: Any, name: str) -> Scoring:
    """Read a function, or an object that follows scikit-learn's conventions."""
    owner = owner_of(model)
    last, classes = final_step(owner), _classes(owner)
    offered = [method for method in SCORING_METHODS if hasattr(model, method)]
    method = model.__name__ if owner is not model else next(iter(offered), None)
    score = getattr(owner, method) if method else model

    if method == "decision_function" and is_a(last, "OutlierMixin"):
        return Scoring(score, "margin", meaning="anomaly_score")
    if method in ("predict_proba", "decision_function"):
        is_margin = method == "decision_function"
        if is_margin and len(classes) > 2 and getattr(last, "decision_function_shape", "") == "ovo":
            raise LimeReportError(
                f"{name} scores pairs of classes. Set its decision_function_shape to 'ovr'."
            )
        return Scoring(
            score,
            "margin" if is_margin else "probability",
            classes,
            choose=getattr(owner, "predict", None),
            chooses_largest=not is_margin and _predicts_the_likeliest(owner),
            threshold=_stated_threshold(last, method),
            is_multilabel=getattr(last, "multilabel_", None) or is_a(last, "_BaseChain") or None,
        )
    if method and (classes or is_a(last, "ClusterMixin")):
        raise LimeReportError(
            f"{name} gives only labels, and LIME needs probabilities or scores. Give a model with "
            "predict_proba or decision_function, or a function that returns scores."
        )
    return Scoring(score, "value" if library_of(last) in ESTIMATOR_LIBRARIES else None, classes)


def _predicts_the_likeliest(model: Any) -> bool:
    """Tell whether `predict` is known to pick the largest probability.

    This goes by the class that defines the methods, since a subclass may have replaced either.
    """
    methods = (getattr(model, name, None) for name in ("predict", "predict_proba"))
    defined_by = {getattr(method, "__qualname__", "").partition(".")[0] for method in methods}
    if defined_by == {"Pipeline"}:
        return _predicts_the_likeliest(model.steps[-1][1])
    return defined_by <= _PREDICT_THE_LIKELIEST


def _classes(model: Any) -> list[Any]:
    """Return the model's classes in the order of its scores, or [] if it states none."""
    known, last = getattr(model, "classes_", None), final_step(model)
    if known is None:
        return []
    # A chain lists its classes in the order of its links, and its scores in that of the labels.
    return [known[i] for i in np.argsort(last.order_)] if is_a(last, "_BaseChain") else list(known)


def _stated_threshold(model: Any, method: str) -> float | None:
    """Read the cut-off of a FixedThresholdClassifier or a TunedThresholdClassifierCV."""
    if not is_a(model, "BaseThresholdClassifier"):
        return None
    threshold = getattr(model, "best_threshold_", None)
    threshold = model.threshold if threshold is None else threshold
    thresholded = model.response_method
    if thresholded == "auto":
        thresholded = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    if threshold == "auto" or thresholded != method:
        return None
    if hasattr(model, "best_threshold_"):
        positive = model._curve_scorer._get_pos_label()
    else:
        positive = model.pos_label
    if positive is None or positive == model.classes_[1]:
        return float(threshold)
    return float(1 - threshold if method == "predict_proba" else -threshold)
