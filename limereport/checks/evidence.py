"""What the model itself says of each feature of each row. Explanations are held to this."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from limereport.common.arrays import Bools, Floats, Ints
from limereport.explain.effects import Effects, effects_from
from limereport.explain.shapley import Shapley
from limereport.reasons.baselines import Baselines, ReasonEffects
from limereport.results.tables import STANDARD_ERRORS
from limereport.spaces.base import Space
from limereport.spaces.rows import Rows
from limereport.spaces.scale import OutputScale, log_odds_scale

# A feature is inert in a row if its real values move the output, on average, by less than this
# share of what the row's strongest feature does, and of the output's standard deviation.
INERT = 0.01


@dataclass(frozen=True)
class Evidence:
    """Arrays are (rows, slots). A group's figures stand at its leading slot."""

    effects: ReasonEffects
    leader: tuple[int, ...]  # for each slot, that of its group
    inert: Bools  # of each slot alone, against all the training rows whatever the baseline
    unused: Bools  # where no training value moves the output at all
    shap: Floats  # 0 where none was computed
    shap_error: Floats

    @classmethod
    def gather(
        cls,
        space: Space,
        baselines: Baselines,
        effects: Effects,
        further_curves: Floats,
        shapley: Shapley | None = None,
    ) -> Self:
        """Collect it for all the rows of a space."""
        reach = space.grid.by_slot(np.abs(effects.curves) * space.training_shares)
        spread = np.minimum(reach.max(axis=1), space.rows.scaled_spread)
        shap, error = np.zeros((2, *reach.shape))
        # SHAP values are measured from the average row, and say nothing of the way to the best.
        if shapley and space.settings.reference != "best":
            shap[shapley.rows], error[shapley.rows] = shapley.values, shapley.error
        return cls(
            effects=baselines.compare(effects, further_curves),
            leader=tuple(baselines.leaders(space.slots).tolist()),
            inert=reach <= INERT * spread[:, None],
            unused=reach == 0,
            shap=shap,
            shap_error=error,
        )

    def summed(self, values: Floats) -> Floats:
        """Add up each group's values at its leading slot."""
        sums = np.array(values, float)
        for slot, leader in enumerate(self.leader):
            if slot != leader:
                sums[:, leader] += sums[:, slot]
                sums[:, slot] = 0
        return sums

    @property
    def settled_shap(self) -> Floats:
        """Each slot's SHAP value where its sign is beyond doubt, and 0 elsewhere."""
        return self.shap * (np.abs(self.shap) > STANDARD_ERRORS * self.shap_error)

    @property
    def by_group(self) -> Self:
        """The same, with each group's SHAP values added up, and inert only if all of it is."""
        return replace(
            self,
            inert=self.summed(~self.inert * 1.0) == 0,
            unused=self.summed(~self.unused * 1.0) == 0,
            shap=self.summed(self.shap),
            shap_error=np.sqrt(self.summed(self.shap_error**2)),
        )

    def leaders_of(self, slots: Ints) -> Ints:
        """Return each slot's leading slot. -1, which stands for no slot, stays -1."""
        return np.array([*self.leader, -1])[slots]


def other_baselines(
    space: Space, baselines: Baselines, effects: Effects, further_curves: Floats
) -> Iterator[tuple[str, Evidence]]:
    """Yield the evidence under each other --reference and --scale, with the options that give it.

    The model is not called again, and so there are no SHAP values.
    """
    settings, rows = space.settings, space.rows
    scales: dict[str, OutputScale] = {settings.scale: rows.scale}
    if rows.bounds == (0, 1):
        scales = {
            "probability": OutputScale(),
            "log-odds": log_odds_scale(rows.prediction[:, None]),
        } | scales
    for name, scale in scales.items():
        rescaled = effects_from(space.grid, rescale_curves(effects.curves, rows, scale))
        further = rescale_curves(further_curves, rows, scale)
        for reference in baselines.references:
            options = [f"--reference {reference}"] * (reference != settings.reference)
            if options := options + [f"--scale {name}"] * (name != settings.scale):
                compared = baselines.compare(rescaled, further, reference)
                evidence = Evidence.gather(space, baselines, effects, further_curves)
                yield " ".join(options), replace(evidence, effects=compared)


def rescale_curves(curves: Floats, rows: Rows, scale: OutputScale) -> Floats:
    """Return (rows, points) changes in the rows' outputs on another scale, with no model call."""
    outputs = rows.scale.invert(rows.scaled[:, None] + curves.astype(float))
    if scale.is_log_odds and not rows.scale.is_log_odds:
        # A rounded change must not seem to end at certainty, where log-odds are extreme.
        rounding = np.abs(curves) * np.finfo(curves.dtype).eps / 2
        outputs = np.clip(outputs, rounding, 1 - rounding.astype(float))
    return np.where(curves == 0, 0, scale.apply(outputs) - scale.apply(rows.prediction)[:, None])
