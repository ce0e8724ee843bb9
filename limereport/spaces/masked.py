"""Perturbs a row by masking some of its parts: a text's words, or a picture's regions."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np

from limereport.common.arrays import (
    Bools,
    Floats,
    Ints,
    Texts,
    blocks,
    first_true,
    sample_positions,
    seeded,
)
from limereport.encoding.media import PreparedMedia
from limereport.errors import LimeReportError
from limereport.execution.workers import Resident
from limereport.options.settings import Settings
from limereport.results.pictures import Picture
from limereport.results.rules import Rule
from limereport.spaces.base import Components, Design, Grid, Space
from limereport.spaces.rows import RowDescriber, Rows
from limereport.spaces.scorer import Scorer

# With so few parts, nearly every perturbation is too far away to count, and lime's ridge of 1
# outweighs the rest: it shrinks real effects, and invents others.
_FEW_PARTS, _NEGLIGIBLE_RIDGE = 3, 1e-6
# The model's spread, which LIME's error at a row is judged against, is measured on so many rows.
# That is enough for a scale, and few enough for a costly model.
_REFERENCE_ROWS = 100
# With this many parts or more, hardly any mask is drawn twice.
_PARTS_WITHOUT_REPEATS = 100


@dataclass(frozen=True)
class Originals:
    """The untouched texts or pictures, and the model's outputs on them."""

    column: str
    rows: Rows
    values: Floats  # (rows, features): the coded rows, which go to the model with their copies
    outputs: int  # how many the model has
    scorer: Resident[Scorer]


def score_originals(
    prepared: PreparedMedia, numbers: Ints, settings: Settings, scorer: Resident[Scorer]
) -> Originals:
    """Score the data's rows `numbers`, and the training rows that give the outputs' spread."""
    rng = seeded(0, "reference")
    sample = sample_positions(len(prepared.train), _REFERENCE_ROWS, rng)
    outputs, reference = prepared.outputs_of(numbers), prepared.outputs_of(sample, train=True)
    if not np.ptp(reference, axis=0).any():
        reference = np.concatenate([outputs, reference])
    if not np.ptp(reference, axis=0).any():
        tried = len({*prepared.data[numbers, -1], *prepared.train[sample, -1]})
        raise LimeReportError(
            f"{prepared.model.source.name} gives the same output for all {tried:,} row(s) "
            "that were tried, so the local gap has no scale. Give more varied rows, in the data "
            "or with --train."
        )
    rows = RowDescriber.fit(prepared.model, settings, reference).describe_data(prepared, numbers)
    values = prepared.data[numbers]
    return Originals(prepared.features[-1].name, rows, values, outputs.shape[1], scorer)


class Divided(Protocol):
    """A text or picture, cut into parts."""

    @property
    def names(self) -> Sequence[str]:
        """The parts' names, one for each slot."""

    @property
    def batch_size(self) -> int:
        """How many altered copies the model may get at once."""

    def altered(self, kept: Bools) -> Any:
        """Return a copy for each line of the (copies, parts) mask."""


Item = TypeVar("Item", bound=Divided)


class MaskedSpace(Space, Generic[Item]):
    """Texts or pictures. Each row has perturbations for itself, and the model scores each once."""

    shared = False
    default_width: ClassVar[float]  # of lime's kernel
    masks_cover_all_sizes: ClassVar[bool]  # whether LIME keeps every number of parts equally often
    distance_unit: ClassVar[float]  # what lime multiplies the cosine distance by

    def __init__(self, originals: Originals, items: Sequence[Item], settings: Settings) -> None:
        self.originals = originals
        self.items = items
        self.settings = settings
        self.rows = originals.rows
        self.scorer = originals.scorer
        self.inputs = {originals.column: self.kind}
        self.slots = max(1, *(len(item.names) for item in items))
        self.kernel_width = settings.kernel_width or self.default_width
        slot, every = np.arange(self.slots), np.ones(self.slots, bool)
        self.grid = Grid(slot, np.zeros(self.slots), every * 1.0, every, ~every)
        # By row: the masks scored so far, sorted, and the explained output for each.
        self._scored = [
            (mask_keys(np.ones((1, len(item.names)), bool)), np.array([prediction]))
            for item, prediction in zip(items, self.rows.prediction, strict=True)
        ]

    @abstractmethod
    def draw_masks(self, rng: np.random.Generator, samples: int, parts: int) -> Bools:
        """(samples, parts): what each perturbation keeps."""

    def describe(self, feature: Ints, names: tuple[str, ...]) -> Components:
        """Return the components of parts with these (rows, slots) positions among `names`.

        SHAP's baseline has no part, so a part's weight is already its contribution.
        """
        return Components(
            feature_names=names,
            rules=tuple(Rule.plain(name, "name") for name in names),
            feature=feature,
            rule=feature,
            value=np.full(feature.shape, "", object),
            contribution_per_weight=(feature >= 0).astype(float),
            is_slope=np.zeros(feature.shape, bool),
        )

    @abstractmethod
    def illustrate(self, item: Item, marks: Texts) -> Picture:
        """Show a row with each part marked as "raises", "lowers", "withheld" or ""."""

    def cells_with(self, row: int, kept: Bools) -> list[dict[str, str]]:
        """Return each altered copy of a row by its column, or nothing if it cannot be written."""
        return [{} for _ in kept]

    def slots_of(self, row: int) -> int:
        return len(self.items[row].names)

    def ridge_of(self, row: int) -> float:
        """Return the penalty of a row's surrogate."""
        return _NEGLIGIBLE_RIDGE if self.slots_of(row) <= _FEW_PARTS else 1.0

    def distinct_perturbations(self, row: int, samples: int) -> float:
        parts = min(self.slots_of(row), _PARTS_WITHOUT_REPEATS)
        masks = np.array([math.comb(parts, size) for size in range(parts)], float)  # of each size
        draws = samples * (1 / max(parts, 1) if self.masks_cover_all_sizes else masks / 2.0**parts)
        return float(masks @ -np.expm1(-draws / masks))

    def neighbourhood(self, rng: np.random.Generator, samples: int, row: int | None) -> "Masks":
        assert row is not None
        kept = self.draw_masks(rng, samples, self.slots_of(row))
        cosine_distance = 1 - np.sqrt(kept.mean(axis=1))
        # Only the explained output is remembered, since a model may have thousands.
        outputs = np.full((samples, self.originals.outputs), np.nan)
        outputs[:, self.rows.explained[row]] = self.outputs_with(row, kept)
        return Masks(kept, self.distance_unit * cosine_distance, self.ridge_of(row), outputs)

    def curves(self, rows: Ints) -> Floats:
        (row,), changes = rows, np.zeros((1, self.slots))
        parts = self.slots_of(row)
        outputs = self.outputs_with(row, ~np.eye(parts, dtype=bool))
        changes[0, :parts] = outputs - self.rows.scaled[row]
        return changes

    def weight_coefficients(self, rows: Ints) -> Floats:
        return np.full((len(rows), self.slots), -1.0)

    def ask_model(self, row: int, references: Ints, kept: Bools) -> Floats:
        return self.outputs_with(row, kept)

    def reference_outputs(self, row: int) -> Floats:
        """Return the output of the one reference: the row itself, with every part masked."""
        return self.outputs_with(row, np.zeros((1, self.slots), bool))

    def outputs_with(self, row: int, kept: Bools) -> Floats:
        """(masks,): the explained output with these parts kept, on the scale that is explained."""
        return self.rows.scale.apply(self.predictions_with(row, kept))

    def predictions_with(self, row: int, kept: Bools) -> Floats:
        """(masks,): the explained output with these parts kept, as the model gives it."""
        item, explained = self.items[row], self.rows.explained[row]
        kept = kept[:, : len(item.names)]
        old_keys, old_values = self._scored[row]
        keys, first, place = np.unique(
            np.concatenate([old_keys, mask_keys(kept)]), return_index=True, return_inverse=True
        )
        mask = first - len(old_keys)
        values = np.empty(len(keys))
        values[mask < 0] = old_values
        new = np.flatnonzero(mask >= 0)
        # Texts of like length go together, since a transformer pads a batch to its longest.
        new = new[np.argsort(kept[mask[new]].sum(axis=1), kind="stable")]
        for batch in blocks(new, item.batch_size):
            values[batch] = self.score(row, item.altered(kept[mask[batch]]))[:, explained]
        self._scored[row] = keys, values
        return values[place[len(old_keys) :]]

    def score(self, row: int, copies: Any) -> Floats:
        """(copies, outputs): call the model on altered copies of a row."""
        return self.scorer.value((self.originals.values[row], copies))

    def ask_stock(
        self, explainer: Any, instance: Any, row: int, rng: np.random.Generator, **options: Any
    ) -> Any:
        """Run one of lime's explainers on a row, with our settings and our ridge penalty."""
        from sklearn.linear_model import Ridge

        settings, size = self.settings, self.items[row].batch_size

        def predict(copies: Any) -> Floats:
            starts = range(0, len(copies), size)
            batches = [self.score(row, copies[at : at + size]) for at in starts]
            return self.rows.scale.apply(np.concatenate(batches)[:, [self.rows.explained[row]]])

        return explainer(
            kernel_width=self.kernel_width,
            feature_selection=settings.selection,
            random_state=int(rng.integers(2**32)),
        ).explain_instance(
            instance,
            predict,
            labels=(0,),
            top_labels=None,
            num_features=settings.top,
            num_samples=settings.samples,
            model_regressor=Ridge(alpha=self.ridge_of(row)),
            **options,
        )

    @cached_property
    def components(self) -> Components:
        ids: dict[str, int] = {}
        feature = np.full((len(self.items), self.slots), -1)
        for line, item in zip(feature, self.items, strict=True):
            line[: len(item.names)] = [ids.setdefault(name, len(ids)) for name in item.names]
        return self.describe(feature, tuple(ids))

    def picture(self, row: int, effects: Floats, upheld: Bools, main: Bools) -> Picture | None:
        marks = first_true(
            [upheld & (effects > 0), upheld, main], ["raises", "lowers", "withheld"], ""
        )
        return self.illustrate(self.items[row], marks[: self.slots_of(row)])


def mask_keys(kept: Bools) -> Any:
    """Return each mask as a string of bytes, which an added bit keeps from being empty."""
    packed = np.packbits(np.pad(kept, ((0, 0), (0, 1)), constant_values=True), axis=1)
    return np.ascontiguousarray(packed).view(f"S{packed.shape[1]}")[:, 0]


@dataclass(frozen=True)
class Masks:
    """One run's perturbations of one row."""

    kept: Bools  # (samples, parts)
    distance: Floats  # (samples,): from the row
    ridge: float
    outputs: Floats  # (samples, outputs); NaN for those that are not explained

    def design(self, rows: Ints) -> Design:
        series, parts = self.kept.T.astype(np.int8, order="C") - 1, np.arange(self.kept.shape[1])
        origin = np.zeros((1, len(parts)))
        return Design(series, parts[None], origin, self.distance[None] ** 2, self.ridge)
