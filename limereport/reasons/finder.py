"""The one definition of a reason, for the report, the audit and `limereport reasons` alike."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from limereport.common.arrays import Bools, Floats, Ints, Texts, not_negligible, take
from limereport.encoding.decoder import Decoder
from limereport.encoding.prepared import Prepared
from limereport.execution.workers import Workers
from limereport.explain.effects import Effects, effects_from, effects_of_rows, row_blocks
from limereport.options.settings import Settings
from limereport.reasons.baselines import Baselines, ReasonEffects, TableBaselines
from limereport.reasons.codes import Codes
from limereport.reasons.examples import Examples, ReplicaMismatchError
from limereport.reasons.groups import find_groups, group_grid
from limereport.results.subject import Label
from limereport.spaces.base import Space
from limereport.spaces.masked import MaskedSpace
from limereport.spaces.population import differs
from limereport.spaces.rows import Rows
from limereport.spaces.tabular import TabularSpace

# A reason's effect exceeds its error this many times, so that its sign is beyond doubt.
_EFFECT_ERRORS = 3
# Effects are ranked to this many decimals of the row's largest, so that rounding breaks no tie.
_RANKED_DECIMALS = 5
# A model's usual response to a feature is averaged over this many training rows. They decide which
# column leads a group, and which side of a column is generally adverse.
_TREND_ROWS = 64
# Beside a row's largest effect, either way, a smaller one is the model's rounding.
_ROUNDING = 1e-6
# A task holds this many (row, grid point) changes: enough that a model call's overhead is small.
_POINTS_PER_TASK = 600_000


def sizes_towards(values: Floats, direction: Ints) -> Floats:
    """Return the sizes of the values that push a row in its `direction`, and 0 for the others.

    Where a row's direction is 0, both ways count.
    """
    pushed = values * direction[:, None]
    return np.where(direction[:, None] == 0, np.abs(values), np.maximum(pushed, 0))


def rank_reasons(effects: ReasonEffects, direction: Ints, settings: Settings) -> Ints:
    """(rows, --reasons): the slots of each row's reasons, the largest first, and then -1.

    A reason is an effect that is neither negligible nor within its error.
    """
    sizes = sizes_towards(effects.effect, direction)
    floor = _ROUNDING * np.abs(effects.effect).max(axis=1, keepdims=True)
    sizes *= sizes > np.maximum(_EFFECT_ERRORS * effects.error, floor)
    sizes *= not_negligible(sizes, settings.negligible)
    largest = np.maximum(sizes.max(axis=1, keepdims=True), np.finfo(float).tiny)
    order = np.argsort(-np.round(sizes / largest, _RANKED_DECIMALS), axis=1, kind="stable")
    order = order[:, : settings.reasons]
    return np.where(np.take_along_axis(sizes, order, axis=1) > 0, order, -1)


@dataclass(frozen=True)
class Reasons:
    """Some rows' reasons. Arrays are (rows, --reasons), and blank after a row's last reason."""

    prediction: Floats  # (rows,)
    is_adverse: Bools  # (rows,)
    slot: Ints  # a group's leading one, or -1
    effect: Floats
    otherwise: Floats  # the output less the effect, on the model's own scale
    feature: Texts
    value: Texts  # the row's own, as it is shown
    code: Texts  # what the person is told: a reason code, or else the feature's label
    unexpected: Bools  # whether a usually favourable value counts against an adverse row
    example: Texts  # a JSON object, or "" if no value that may be shown moves the output
    example_value: Texts  # that of `feature`, as it is shown
    example_output: Floats  # on the model's own scale
    further_curves: Floats  # (rows, points), as `Baselines.further_curves` gives them

    def by_slot(self, slots: int) -> Bools:
        """(rows, slots): where a slot leads one of the row's reasons."""
        return marked(self.slot, slots)

    def withheld(self) -> "Reasons":
        """Return the same rows with no reasons."""
        return replace(self, slot=np.full_like(self.slot, -1), code=np.full_like(self.code, ""))


def marked(listed: Ints, slots: int) -> Bools:
    """(rows, slots): where a slot is in its row's list. -1 fills a list's end."""
    found = np.zeros((len(listed), slots + 1), bool)
    np.put_along_axis(found, listed, True, axis=1)
    return found[:, :slots]


@dataclass(frozen=True)
class _Block:
    """One task's rows."""

    rows: Rows
    values: Floats

    def __len__(self) -> int:
        return len(self.rows)


class ReasonFinder(ABC):
    """Is set up once, and then finds the reasons of any rows."""

    baselines = Baselines()

    def find(self, space: Space, rows: Ints, effects: Effects | None = None) -> Reasons:
        """Find the reasons of some of a space's rows, whose `effects` may be known already."""
        effects = effects or effects_of_rows(space, rows)
        further = self.baselines.further_curves(space, rows)
        compared = self.baselines.compare(effects, further)
        slots = rank_reasons(compared, space.rows.adverse[rows], space.settings)
        row, rank = np.nonzero(slots >= 0)
        slot = slots[row, rank]
        effect = compared.effect[row, slot]
        curves = np.hstack([effects.curves, further])
        lines = self._describe(space, rows, row, slot, effect, curves) | {"effect": effect}
        columns = {}
        for name, values in lines.items():
            blank = {"O": "", "f": np.nan}.get(values.dtype.kind, 0)
            columns[name] = np.full(slots.shape, blank, values.dtype)
            columns[name][row, rank] = values
        return Reasons(
            prediction=space.rows.prediction[rows],
            is_adverse=space.rows.adverse[rows] != 0,
            slot=slots,
            otherwise=space.rows.scale.invert(space.rows.scaled[rows, None] - columns["effect"]),
            further_curves=further.astype(space.precision),
            **columns,
        )

    def find_all(self, space: Space, effects: Effects, workers: Workers) -> Reasons:
        """Find the reasons of all of a space's rows."""
        return workers.gather(_find, (self, space, effects), row_blocks(space), "Finding reasons")

    @abstractmethod
    def _describe(
        self, space: Any, rows: Ints, row: Ints, slot: Ints, effect: Floats, curves: Floats
    ) -> dict[str, Any]:
        """Return the other fields of `Reasons`, a line for each reason. `row` is among `rows`."""


def _find(job: tuple[ReasonFinder, Space, Effects], rows: Ints) -> Reasons:
    finder, space, effects = job
    return finder.find(space, rows, take(effects, rows))


class MaskReasonFinder(ReasonFinder):
    """A word or a region is a reason of its own, and its example is the row without it."""

    def _describe(
        self,
        space: MaskedSpace[Any],
        rows: Ints,
        row: Ints,
        slot: Ints,
        effect: Floats,
        curves: Floats,
    ) -> dict[str, Any]:
        (only,), components = rows, space.components
        kept = np.arange(space.slots_of(only)) != slot[:, None]
        names = np.array(components.feature_names, object)[components.feature[only, slot]]
        examples = [
            json.dumps(cells, ensure_ascii=False) if cells else ""
            for cells in space.cells_with(only, kept)
        ]
        return {
            "feature": names,
            "value": components.value[only, slot],
            "code": names,
            "unexpected": np.zeros(len(slot), bool),
            "example": np.array(examples, object),
            "example_value": np.full(len(slot), "", object),
            "example_output": space.predictions_with(only, kept),
        }


class TableReasonFinder(ReasonFinder):
    """A table's reason is a feature or a group, and its example gives it other real values."""

    baselines: TableBaselines

    def __init__(
        self, space: TabularSpace, prepared: Prepared, labels: Sequence[Label], is_audit: bool
    ) -> None:
        settings, decoder = space.settings, prepared.decode
        assert isinstance(decoder, Decoder)
        constants = [f.name for f in prepared.features if f.name not in space.inputs]
        groups, harm, grids = find_groups(space, labels, constants), None, []
        self._harm = {"above": 1, "below": -1, None: 0}[settings.adverse]
        if groups or settings.adverse:
            trend, importance = _usual_effects(space)
            groups = [group.led_by(importance) for group in groups]
            grids = [group_grid(space, group, trend) for group in groups]
            harm = self._harm * trend if settings.adverse else None
        with_best = settings.reference == "best" or (is_audit and bool(settings.adverse))
        self.baselines = TableBaselines(space, groups, grids, with_best)
        self.codes = Codes(space, labels, harm)
        self._examples = Examples(space, decoder, groups, grids)
        self._units = self.baselines.units
        # By unit, its slots, laid out as those of its examples are.
        sets = [*np.arange(space.slots)[:, None], *(group.slots for group in groups)]
        width = self._examples.replacements.slot.shape[1]
        self._members = np.array([np.resize(slots, width) for slots in sets])
        self._names = np.array(list(space.inputs), object)
        self._space = space
        self.rows_per_task = max(1, _POINTS_PER_TASK // len(space.grid.slot))

    def keeps_constants(self, values: Floats) -> bool:
        """Tell whether rows of all the model's features agree with those that are held fixed."""
        population = self._space.population
        if len(population.columns) == len(population.template):
            return True
        return not np.delete(differs(values, population.template), population.columns, 1).any()

    def find_for(
        self, rows: Rows, values: Floats, workers: Workers, stage: str | None = None
    ) -> Reasons:
        """Find the reasons of any rows. `values` holds all the model's features, coded."""
        if len(rows) <= (size := self.rows_per_task):
            return self._find_block(_Block(rows, values))
        cuts = [slice(start, start + size) for start in range(0, len(rows), size)]
        parts = [_Block(take(rows, cut), values[cut]) for cut in cuts]
        return workers.gather(TableReasonFinder._find_block, self, parts, stage)

    def _find_block(self, block: _Block) -> Reasons:
        space = self._space.with_rows(block.rows, block.values[:, self._space.population.columns])
        rows = np.arange(len(block))
        try:
            found = self.find(space, rows)
        except ReplicaMismatchError:
            found = self.find(space.without_replica(), rows)
        return replace(found, further_curves=np.empty((len(rows), 0)))

    def _describe(
        self,
        space: TabularSpace,
        rows: Ints,
        row: Ints,
        slot: Ints,
        effect: Floats,
        curves: Floats,
    ) -> dict[str, Any]:
        space = space if len(rows) == len(space.rows) else space.subset(rows)
        unit, examples = self._units[slot], self._examples
        choice, output = examples.choose(space, row, unit, effect, curves)
        members = self._members[unit]
        values = space.values[row[:, None], members]
        instead = np.where(choice[:, None] < 0, np.nan, examples.replacements.value[choice])
        code, unexpected = self.codes.fitting(members, values, instead, effect * self._harm > 0)
        features = space.population.features
        shown = zip(slot.tolist(), values[:, 0].tolist(), strict=True)
        return {
            "feature": self._names[slot],
            "value": np.array([features[at].show(value) for at, value in shown], object),
            "code": code,
            "unexpected": unexpected & (space.rows.adverse[row] != 0),
            "example": examples.json[choice],
            "example_value": examples.leading_value[choice],
            "example_output": output,
        }


def set_up_reasons(
    space: Space, prepared: Prepared, labels: Sequence[Label], is_audit: bool = False
) -> ReasonFinder:
    """Return the finder for a space. An audit also needs the baselines that were not asked for."""
    if isinstance(space, TabularSpace):
        return TableReasonFinder(space, prepared, labels, is_audit)
    return MaskReasonFinder()


def _usual_effects(space: TabularSpace) -> tuple[Floats, Floats]:
    """Return the usual effect at each grid point, and each feature's mean |effect|."""
    reference = space.reference
    rows = reference.typical_rows(_TREND_ROWS)
    typical = space.with_rows(take(reference.training, rows), space.population.train[rows])
    curves = typical.curves(np.arange(len(rows)))
    effect = effects_from(space.grid, curves).effect
    explained = typical.rows.explained
    alike = explained == np.bincount(explained).argmax()
    trend = (curves + effect[:, space.grid.slot])[alike].mean(axis=0)
    return trend, np.abs(effect).mean(axis=0)
