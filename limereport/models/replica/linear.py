"""Reads scikit-learn's linear models, in which each feature adds one term to the score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from limereport.common.arrays import Floats, Ints
from limereport.models.replica.blueprint import (
    DOUBLE_PRECISION,
    SINGLE_PRECISION,
    Blueprint,
    Channels,
    InputFormat,
    Replacement,
    Unsupported,
    logistic,
    softmax,
    unchanged,
)
from limereport.models.replica.known import has_known_options, sklearn_class


@dataclass(frozen=True)
class LinearEvaluator:
    """The `Evaluator` of a linear model. A code is a number, or a level's position in `terms`."""

    slopes: Floats  # (numbers, scores)
    terms: Floats  # (levels of all categories, scores)
    first_term: Ints  # (categories,): where each starts in `terms`
    constant: Floats  # (scores,)
    feature: Ints  # (channels,)

    def part(self, index: int, count: int) -> "LinearEvaluator":
        return self

    def codes(self, numbers: Floats, values: Floats) -> Floats:
        levels = values.take(self.feature[len(self.slopes) :], axis=1)
        return np.hstack([numbers, levels + self.first_term])

    def sums(self, codes: Floats) -> Floats:
        numbers, lines = np.hsplit(codes, [len(self.slopes)])
        of_levels = self.terms[lines.T.astype(np.intp)].sum(axis=0)
        return np.asarray(numbers @ self.slopes + of_levels + self.constant)

    def paths(self, starts: Floats, ends: Floats, step: Ints) -> Floats:
        (count, features), scores = step.shape, len(self.constant)
        moves = self._by_channel(ends)
        moves -= self._by_channel(starts)
        cell = step.take(self.feature, axis=1) + (features + 1) * np.arange(count)[:, None] + 1
        sums = np.empty((count, 2, features + 1, scores))
        for score in range(scores):
            by_step = np.bincount(cell.ravel(), moves[..., score].ravel(), count * (features + 1))
            np.cumsum(by_step.reshape(count, -1), axis=1, out=sums[:, 0, :, score])
        np.subtract(self.sums(ends)[:, None], sums[:, 0], out=sums[:, 1])
        sums[:, 0] += self.sums(starts)[:, None]
        return sums

    def replacing(self, channels: Sequence[Ints], points: Sequence[Floats]) -> Replacement:
        # A cell is one channel of one point.
        cell_channels, cell_terms, widths = [], [], []
        for replaced, codes in zip(channels, points, strict=True):
            whole = np.zeros((len(codes), len(self.feature)))
            whole[:, replaced] = codes
            cell_terms.append(self._by_channel(whole)[:, replaced].reshape(-1, len(self.constant)))
            cell_channels.append(np.tile(replaced, len(codes)))
            widths.append(np.full(len(codes), len(replaced)))
        cells = np.concatenate(cell_channels), np.concatenate(cell_terms)
        return partial(self._changes, *cells, np.concatenate(widths))

    def _changes(
        self, cell_channels: Ints, cell_terms: Floats, widths: Ints, codes: Floats
    ) -> tuple[Floats, Floats]:
        """Compute a `Replacement`, by adding up each point's cells, of which it has `widths`."""
        terms, is_read = self._by_channel(codes), widths > 0
        first_cell = (np.cumsum(widths) - widths)[is_read]
        changes = np.zeros((len(codes), len(widths), len(self.constant)))
        changes[:, is_read] = np.add.reduceat(cell_terms - terms[:, cell_channels], first_cell, 1)
        return terms.sum(axis=1) + self.constant, changes

    def _by_channel(self, codes: Floats) -> Floats:
        """Return the (inputs, channels, scores) term of each channel."""
        numbers, lines = np.hsplit(codes, [len(self.slopes)])
        terms = np.empty((*codes.shape, len(self.constant)))
        np.multiply(numbers[:, :, None], self.slopes, out=terms[:, : len(self.slopes)])
        terms[:, len(self.slopes) :] = self.terms[lines.astype(np.intp)]
        return terms


def is_linear(model: Any) -> bool:
    """Tell whether a model is one of scikit-learn's linear ones, and no subclass of it."""
    others = ("LinearSVC", "LinearSVR", "LinearDiscriminantAnalysis")
    module = type(model).__module__
    return module.startswith("sklearn.linear_model.") or sklearn_class(model) in others


def read_linear(model: Any) -> Blueprint:
    """Return the blueprint of a linear model, or raise `Unsupported`."""
    coefficients = np.atleast_2d(model.coef_).T
    classes = len(getattr(model, "classes_", ()))
    if coefficients.shape[1] != (classes if classes > 2 else 1) or not has_known_options(model):
        raise Unsupported("unknown_option")
    link = softmax if classes > 2 else logistic if classes else unchanged
    return Blueprint(
        columns=np.arange(len(coefficients)),
        evaluator=partial(_evaluator, coefficients.astype(np.float64), model.intercept_),
        link=model._base_loss.link.inverse if hasattr(model, "_base_loss") else link,
        input_format=InputFormat(np.float64, takes_missing=False),
        rounding=SINGLE_PRECISION if coefficients.dtype == np.float32 else DOUBLE_PRECISION,
    )


def _evaluator(coefficients: Floats, intercept: Any, channels: Channels) -> LinearEvaluator:
    """Add up the columns that come from each category into one term for each of its levels."""
    first_term = np.cumsum(channels.levels) - channels.levels
    terms = np.zeros((channels.levels.sum(), coefficients.shape[1]))
    constant = np.zeros(coefficients.shape[1]) + intercept
    for column, values in channels.by_level.items():
        by_level = values[:, None] * coefficients[column]
        if len(values) == 1:
            constant += by_level[0]
        else:
            start = first_term[channels.of_column[column] - len(channels.numbers)]
            terms[start : start + len(values)] += by_level
    return LinearEvaluator(
        coefficients[channels.numbers], terms, first_term, constant, channels.feature
    )
