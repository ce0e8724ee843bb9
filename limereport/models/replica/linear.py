"""Reads scikit-learn's linear models, in which each feature adds a term of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from limereport.arrays import Floats, Ints
from limereport.models.replica.blueprint import (
    Blueprint,
    Channels,
    Intake,
    Replacement,
    Unsupported,
    logistic,
    softmax,
    unchanged,
)
from limereport.models.replica.known import has_known_options


@dataclass(frozen=True)
class LinearSums:
    """A channel's code is its number, or the line of `terms` for its level."""

    slopes: Floats  # (numbers, scores)
    terms: Floats  # (levels of all categories, scores)
    first_term: Ints  # (categories,)
    constant: Floats  # (scores,)
    feature: Ints

    def part(self, index: int, count: int) -> "LinearSums":
        return self

    def codes(self, numbers: Floats, values: Floats) -> Floats:
        levels = values.take(self.feature[len(self.slopes) :], axis=1)
        return np.hstack([numbers, levels + self.first_term])

    def sums(self, codes: Floats) -> Floats:
        numbers, lines = np.hsplit(codes, [len(self.slopes)])
        of_levels = self.terms[lines.T.astype(np.intp)].sum(axis=0)
        return np.asarray(numbers @ self.slopes + of_levels + self.constant)

    def walks(self, starts: Floats, ends: Floats, step: Ints) -> Floats:
        (walks, features), scores = step.shape, len(self.constant)
        moves = self._by_channel(ends)
        moves -= self._by_channel(starts)
        cell = step.take(self.feature, axis=1) + (features + 1) * np.arange(walks)[:, None] + 1
        sums = np.empty((walks, 2, features + 1, scores))
        for score in range(scores):
            by_step = np.bincount(cell.ravel(), moves[..., score].ravel(), walks * (features + 1))
            np.cumsum(by_step.reshape(walks, -1), axis=1, out=sums[:, 0, :, score])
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
        return partial(self._changes, *map(np.concatenate, (cell_channels, cell_terms, widths)))

    def _changes(
        self, cell_channels: Ints, cell_terms: Floats, widths: Ints, codes: Floats
    ) -> tuple[Floats, Floats]:
        """Add up each point's cells, of which it has `widths`."""
        terms, is_read = self._by_channel(codes), widths > 0
        first_cell = (np.cumsum(widths) - widths)[is_read]
        changes = np.zeros((len(codes), len(widths), len(self.constant)))
        changes[:, is_read] = np.add.reduceat(cell_terms - terms[:, cell_channels], first_cell, 1)
        return terms.sum(axis=1) + self.constant, changes

    def _by_channel(self, codes: Floats) -> Floats:
        """(inputs, channels, scores)"""
        numbers, lines = np.hsplit(codes, [len(self.slopes)])
        terms = np.empty((*codes.shape, len(self.constant)))
        np.multiply(numbers[:, :, None], self.slopes, out=terms[:, : len(self.slopes)])
        terms[:, len(self.slopes) :] = self.terms[lines.astype(np.intp)]
        return terms


def is_linear(model: Any) -> bool:
    """A subclass may predict in any way, so only scikit-learn's own classes count."""
    kind = type(model)
    return kind.__module__.startswith("sklearn.") and (
        kind.__module__.startswith("sklearn.linear_model.")
        or kind.__name__ in ("LinearSVC", "LinearSVR", "LinearDiscriminantAnalysis")
    )


def read_linear(model: Any) -> Blueprint:
    coefficients = np.atleast_2d(model.coef_).T
    classes = len(getattr(model, "classes_", ()))
    if coefficients.shape[1] != (classes if classes > 2 else 1) or not has_known_options(model):
        raise Unsupported("unknown_option")
    link = softmax if classes > 2 else logistic if classes else unchanged
    return Blueprint(
        columns=np.arange(len(coefficients)),
        summer=partial(_linear_sums, coefficients.astype(np.float64), model.intercept_),
        link=model._base_loss.link.inverse if hasattr(model, "_base_loss") else link,
        intake=Intake(np.float64, takes_missing=False),
        rounding=2e-5 if coefficients.dtype == np.float32 else Blueprint.rounding,
    )


def _linear_sums(coefficients: Floats, intercept: Any, channels: Channels) -> LinearSums:
    first_term = np.cumsum(channels.levels) - channels.levels
    terms = np.zeros((channels.levels.sum(), coefficients.shape[1]))
    constant = np.zeros(coefficients.shape[1]) + intercept
    for column, values in channels.by_level.items():
        own = values[:, None] * coefficients[column]
        if len(values) == 1:
            constant += own[0]
        else:
            start = first_term[channels.of_column[column] - len(channels.numbers)]
            terms[start : start + len(values)] += own
    return LinearSums(coefficients[channels.numbers], terms, first_term, constant, channels.feature)
