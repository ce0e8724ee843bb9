"""Measures each reason's effect against a baseline: the average row, a near miss, or the best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from limereport.common.arrays import Floats, Ints, concatenate
from limereport.explain.effects import Effects, effects_from
from limereport.reasons.groups import Group, GroupGrid
from limereport.spaces.base import Grid, Space
from limereport.spaces.tabular import PreparedReplacements, TabularSpace


@dataclass(frozen=True)
class ReasonEffects:
    """Each row's output less its baseline, with errors. Arrays are (rows, slots)."""

    effect: Floats  # a group's stands at its leading slot, and its other slots hold 0
    error: Floats
    column_effect: Floats  # of each slot changed alone
    column_error: Floats


class Baselines:
    """Compares a word or a region with its absence. Each is a reason of its own."""

    groups: Sequence[Group] = ()
    grids: Sequence[GroupGrid] = ()  # one for each group
    references: Sequence[str] = ("all",)  # those of --reference that can be measured

    def leaders(self, slots: int) -> Ints:
        """(slots,): the leading slot of each slot's group, or the slot itself."""
        leader = np.arange(slots)
        for group in self.groups:
            leader[group.slots] = group.slots[0]
        return leader

    def further_curves(self, space: Space, rows: Ints) -> Floats:
        """(rows, points): the changes in output that reasons need beside the features' curves."""
        return np.empty((len(rows), 0))

    def compare(self, effects: Effects, further: Floats, reference: str = "") -> ReasonEffects:
        """Compare with the baseline of --reference, or with another of `references`."""
        return ReasonEffects(effects.effect, effects.error, effects.effect, effects.error)


class TableBaselines(Baselines):
    """Compares a table's features, and groups of them, with the training rows' real values.

    A *unit* is a slot or, counted after the slots, a group.
    """

    def __init__(
        self,
        space: TabularSpace,
        groups: Sequence[Group],
        grids: Sequence[GroupGrid],
        with_best: bool,
    ) -> None:
        reference, settings = space.reference, space.settings
        self.groups, self.grids, self._slots = groups, grids, space.slots
        self.references = [*reference.subsets, *["best"] * with_best]
        self._reference = settings.reference
        self._harm = -1 if settings.adverse == "below" else 1
        self._feature_grids: dict[str, Grid] = {}
        self._group_grids: dict[str, Grid] = {}
        for name in reference.subsets:
            share = reference.shares(reference.training_points, len(space.grid.slot), name)
            self._feature_grids[name] = replace(space.grid, share=share)
            parts = [
                replace(
                    part.grid,
                    slot=part.grid.slot + number,
                    share=reference.shares(part.point_of_row, len(part.points), name),
                )
                for number, part in enumerate(grids)
            ]
            if parts:
                self._group_grids[name] = concatenate(parts)

        # The grids' outer points stand for many rows, so the most favourable value lies beyond.
        columns = [group.slots for group in groups]
        points = [part.points for part in grids]
        if with_best:
            columns += [*np.arange(space.slots)[:, None], *columns]
            points += [_extremes(space, slot) for slot in range(space.slots)]
            points += [part.extremes for part in grids]
        self._further: PreparedReplacements = space.prepare_replacements(columns, points)

    def further_curves(self, space: Space, rows: Ints) -> Floats:
        assert isinstance(space, TabularSpace)
        return space.changes(self._further, rows)

    def compare(self, effects: Effects, further: Floats, reference: str = "") -> ReasonEffects:
        name = reference or self._reference
        grid = self._group_grids.get("all" if name == "best" else name)
        of_groups = further[:, : len(grid.slot) if grid else 0]
        if name == "best":
            effect = self._below_best(effects.curves, of_groups, further[:, of_groups.shape[1] :])
            error = np.zeros(effect.shape)
        else:
            if name != self._reference:
                effects = effects_from(self._feature_grids[name], effects.curves)
            parts = [effects, *([effects_from(grid, of_groups)] if grid else [])]
            effect = np.hstack([part.effect for part in parts])
            error = np.hstack([part.error for part in parts])
        leads = self.leaders(self._slots) == np.arange(self._slots)
        return ReasonEffects(
            effect[:, self.units] * leads + 0.0,
            error[:, self.units] * leads,
            effect[:, : self._slots],
            error[:, : self._slots],
        )

    @property
    def units(self) -> Ints:
        """(slots,): the unit that each slot is tested in."""
        unit = np.arange(self._slots)
        for number, group in enumerate(self.groups):
            unit[group.slots] = self._slots + number
        return unit

    def _below_best(self, of_features: Floats, of_groups: Floats, at_extremes: Floats) -> Floats:
        """(rows, units): how far each row's output is from that with the most favourable value."""
        starts = self._feature_grids["all"].starts
        if self.groups:
            starts = np.append(starts, of_features.shape[1] + self._group_grids["all"].starts)
        gains = -self._harm * np.hstack([of_features, of_groups], dtype=float)
        beyond = (-self._harm * at_extremes).reshape(len(gains), -1, 2).max(axis=2)
        best = np.maximum(np.maximum.reduceat(gains, starts, axis=1), beyond)
        return np.asarray(self._harm * np.maximum(best, 0) + 0.0)


def _extremes(space: TabularSpace, slot: int) -> Floats:
    """(2, 1): a feature's lowest and highest training value."""
    column = space.population.train[:, slot]
    known = column[np.isfinite(column)] if np.isfinite(column).any() else column[:1]
    return np.array([[known.min()], [known.max()]])
