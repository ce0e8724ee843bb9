"""The training table as LIME's sampler sees it, and the model as a function of its features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from limereport.common.arrays import Bools, Floats, Ints, Texts, sample_positions, seeded
from limereport.encoding.prepared import Feature, Prepared, in_calls
from limereport.errors import LimeReportError
from limereport.execution.workers import Resident
from limereport.options.settings import Settings
from limereport.spaces.bins import Bins, fit_bins, mean_and_spread
from limereport.spaces.scorer import Scorer

# Beyond this many training rows, a seeded sample is within a third of a percent of them all.
_MOST_TRAINING_ROWS = 100_000
# Real rows that the diagnoses compare with: as many as one default run has perturbations.
_SAMPLED_ROWS = 5000


@dataclass(frozen=True)
class Population:
    """Values are (inputs, features), over the features that vary. Constants are held fixed."""

    features: tuple[Feature, ...]
    columns: Ints  # of the features, among all the model's
    template: Floats  # one whole input, for its constants
    bins: tuple[Bins, ...]
    mean: Floats
    spread: Floats  # 0 for a feature that has no slope
    train: Floats
    train_rows: Ints  # their positions in the training data
    sample_rows: Ints  # among `train`: enough for a diagnosis
    scorer: Resident[Scorer]

    @cached_property
    def sample(self) -> Floats:
        return self.train[self.sample_rows]

    def whole_inputs(self, values: Floats) -> Floats:
        """Return the model's inputs, with the constant columns put back."""
        if len(self.columns) == len(self.template):
            return values
        inputs = np.tile(self.template, (len(values), 1))
        inputs[:, self.columns] = values
        return inputs

    def predict(self, values: Floats) -> Floats:
        """Score inputs, each distinct one once. With few levels to a feature, most are repeats."""

        def call(part: Floats) -> Floats:
            first, position = _distinct(part)
            if len(first) == len(part):
                return self.scorer.value(self.whole_inputs(part))
            return self.scorer.value(self.whole_inputs(part[first]))[position]

        return in_calls(call, values, len(self.template))

    def locate(self, values: Floats) -> Ints:
        located = [bins.locate(column) for bins, column in zip(self.bins, values.T, strict=True)]
        # Narrow codes make the comparisons in every design several times faster.
        largest = max(len(bins.frequency) for bins in self.bins)
        return np.array(located, np.min_scalar_type(largest)).T

    def has_slope(self, values: Floats) -> Bools:
        return np.isfinite(values) & (self.spread > 0)

    def standardise(self, values: Floats) -> Floats:
        """Standard deviations from the mean, and 0 where there is no slope."""
        return np.where(self.has_slope(values), self.offsets(values, self.mean), 0)

    def offsets(self, values: Floats, centre: Floats) -> Floats:
        """Standard deviations from `centre`, and NaN for a value that is not finite."""
        scaled = (values - centre) / np.where(self.spread > 0, self.spread, 1)
        return np.where(np.isfinite(values), scaled, np.nan)

    def draw_by_bins(self, rng: np.random.Generator, samples: int) -> Floats:
        uniform = rng.random((len(self.bins), 2, samples))
        return np.array(
            [bins.draw(bins.choose(u[0]), u[1]) for bins, u in zip(self.bins, uniform, strict=True)]
        ).T

    def draw_normal(self, rng: np.random.Generator, samples: int, centre: Floats) -> Floats:
        """Numbers from a normal about `centre`. Categories and gaps keep their frequencies."""
        columns = []
        for slot, bins in enumerate(self.bins):
            column = bins.mean[bins.choose(rng.random(samples))]
            if self.spread[slot]:
                normal = rng.normal(centre[slot], self.spread[slot], samples)
                column = np.where(np.isfinite(column), self.legal(slot, normal), column)
            columns.append(column)
        return np.array(columns).T

    def legal(self, slot: int, values: Floats) -> Floats:
        """Return the nearest values that a column's type can hold."""
        rounded = np.round(values) if self.bins[slot].whole else values
        return np.clip(rounded, *self.features[slot].limits)


def fit_population(prepared: Prepared, settings: Settings, scorer: Resident[Scorer]) -> Population:
    """Learn from the training rows how to perturb each feature that varies."""
    train = prepared.train
    varies = _varies(train, train[0]) | _varies(prepared.data, train[0])
    columns = np.flatnonzero(varies)
    if not len(columns):
        raise LimeReportError(
            "Every feature has one value in all rows, so there is nothing to perturb. "
            "Give the training data with --train."
        )
    features = tuple(prepared.features[column] for column in columns)
    labels = _entropy_labels(prepared) if settings.bins == "entropy" else None
    moments = [
        (0.0, 0.0) if feature.kind == "category" else mean_and_spread(x[np.isfinite(x)])
        for feature, x in zip(features, (train[:, c] for c in columns), strict=True)
    ]
    rng = seeded(0, "reference")  # Reasons must not depend on --seed.
    kept = sample_positions(len(train), _MOST_TRAINING_ROWS, rng)
    return Population(
        features=features,
        columns=columns,
        template=train[0].copy(),
        bins=tuple(
            fit_bins(feature, np.ascontiguousarray(train[:, column]), settings.bins, labels)
            for feature, column in zip(features, columns, strict=True)
        ),
        mean=np.array(moments)[:, 0],
        spread=np.array(moments)[:, 1],
        train=train[kept][:, columns],
        train_rows=kept,
        sample_rows=sample_positions(len(kept), _SAMPLED_ROWS, rng),
        scorer=scorer,
    )


def differs(first: Floats, second: Floats | float) -> Bools:
    """Exact inequality, under which a missing value equals another."""
    unequal: Bools = (first != second) & ~(np.isnan(first) & np.isnan(second))
    return unequal


def _distinct(values: Floats) -> tuple[Ints, Ints]:
    """Return the position of each distinct input, and every input's place among those.

    Sorting whole inputs would take as long as a quick model does, so a number stands for each.
    """
    mixture = seeded(0, "distinct").random(values.shape[1])
    keys = np.einsum("if,f->i", np.where(np.isfinite(values), values, np.pi), mixture)
    _, first, position = np.unique(keys, return_index=True, return_inverse=True)
    each = np.arange(len(values))
    twin = first[position]
    repeats = each[twin != each]
    unequal = repeats[differs(values[repeats], values[twin[repeats]]).any(axis=1)]
    twin[unequal] = unequal
    is_first = twin == each
    return each[is_first], (np.cumsum(is_first) - 1)[twin]


def _varies(values: Floats, first: Floats) -> Bools:
    return np.asarray(differs(values, first).any(axis=0))


def _entropy_labels(prepared: Prepared) -> Texts:
    if prepared.model.task == "regression":
        raise LimeReportError(
            "--bins entropy splits by class, and this model is a regression. "
            "Use --bins quartile or --bins decile."
        )
    labels = prepared.target if prepared.train is prepared.data else prepared.train_target
    if labels is None or pd.isna(labels).all():
        raise LimeReportError(
            "--bins entropy needs the training rows' labels. "
            "Name their column with --target, spelled as the model's classes are."
        )
    return labels.astype(object)
