"""Finds the class that a model itself chooses, which need not be its largest output."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.arrays import Floats, Ints
from limereport.models.calling import Caller, ModelFailure
from limereport.models.model import Model, Scale, usual_threshold
from limereport.models.scoring import Scoring


def _by_threshold(threshold: float, inputs: Any, outputs: Floats) -> Ints:
    return (outputs[:, 1] > threshold).astype(np.intp)


@dataclass(frozen=True)
class _ByLabels:
    """Chooses each class by the model's `predict`, or by the largest output if it names none."""

    call: Caller
    choose: Callable[[Any], Any]
    classes: Sequence[Any]

    def __call__(self, inputs: Any, outputs: Floats) -> Ints:
        if len(inputs) == 0:
            return np.empty(0, np.intp)
        positions = self.positions(inputs)
        return np.where(positions < 0, outputs.argmax(axis=1), positions)

    def positions(self, inputs: Any) -> Ints:
        """Return the position of each label among the classes, or −1."""
        return self.call.guarded(self._positions, inputs)

    def _positions(self, inputs: Any) -> Ints:
        labels = replace(self.call, score=self.choose).result(inputs)
        labels = labels.toarray() if hasattr(labels, "toarray") else labels
        table = np.asarray(labels).reshape(len(inputs), -1)
        column = self.call.column if self.call.part is None else self.call.part
        if column is None and table.shape[1] > 1:
            return np.full(len(inputs), -1)
        codes, distinct = pd.factorize(table[:, column or 0], use_na_sentinel=False)
        known = {key: i for i, label in enumerate(self.classes) for key in (label, str(label))}
        return np.array([known.get(label, -1) for label in distinct], np.intp)[codes]


def find_decision(
    call: Caller, scoring: Scoring, scale: Scale, classes: Sequence[Any], sample: Any
) -> tuple[float | None, Callable[[Any, Floats], Ints] | None]:
    """Return a classifier's `Model.threshold` and `Model.decide`."""
    usual = usual_threshold(scale)
    threshold = usual if scoring.threshold is None else scoring.threshold
    decide: Callable[[Any, Floats], Ints] | None = None
    if len(classes) == 2 and threshold != usual:
        decide = partial(_by_threshold, threshold)
    if scoring.choose and not scoring.chooses_largest:
        by_labels = _ByLabels(call, scoring.choose, classes)
        # A `predict` that fails, or that returns scores, has no decision to offer.
        with suppress(ModelFailure):
            if np.mean(by_labels.positions(sample) >= 0) > 0.5:
                decide = by_labels
    return threshold if len(classes) == 2 else None, decide


def may_hide_threshold(model: Model) -> bool:
    """Tell whether a binary model may decide by an unstated cut-off, as an SVC does."""
    return model.threshold is not None and isinstance(model.decide, _ByLabels)


def learn_threshold(model: Model, outputs: Floats, decisions: Ints) -> Model:
    """Return the model with a threshold that gives these decisions, or else with a doubt."""
    assert model.threshold is not None
    scores, is_second = outputs[:, 1], decisions == 1
    low, high = scores[~is_second].max(initial=-np.inf), scores[is_second].min(initial=np.inf)
    rounding = 1e-6 * max(1, abs(model.threshold))
    if low - rounding <= model.threshold <= high + rounding:
        return model
    if not -np.inf < low < high < np.inf:
        return replace(model, doubts=(*model.doubts, "decision"))
    # Take the roundest number between the two sides, since people choose round cut-offs.
    middles = (round(float(low + high) / 2, digits) for digits in range(18))
    return replace(model, threshold=next((x for x in middles if low < x < high), float(low)))
