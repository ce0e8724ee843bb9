"""The one ranking of features, with the way in which each moves the output."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from limereport.render.labels import Labels
from limereport.results.curves import OTHER_VALUES, publishable
from limereport.results.results import Results
from limereport.results.summaries import CurvePoint, Driver

# The ranking's lines and two rows of three charts fill one printed page.
MOST_RANKED, MOST_CHARTED = 9, 6
# A curve rises or falls when this share of its movement goes one way. It mostly does when it
# correlates this well with the rank of the value.
_ONE_WAY = 0.8
# Effects within this share of a curve's range look level on its chart.
_LEVEL_WITH_PEAK = 0.05
_TAIL_SIGNS = {"below": "<\xa0", "above": ">\xa0"}


@dataclass(frozen=True)
class RankedFeature:
    """A line of the ranking, with what its chart and its sentences need."""

    rank: int
    driver: Driver
    labels: Labels
    output: str | None  # the class that its direction is for, where rows explain different ones
    raises: bool  # whether a word raises that output, on average over the texts that have it

    @property
    def label(self) -> str:
        return self.labels.feature(self.driver.feature)

    @property
    def companions(self) -> list[str]:
        """The labels of the other columns of its group."""
        return list(map(self.labels.feature, self.labels.reason_columns(self.driver.feature)[1:]))

    @property
    def numbers(self) -> list[CurvePoint]:
        """The points that are numbers or dates, in rising order."""
        return [point for point in self.driver.curve if point.value is not None]

    @property
    def levels(self) -> list[CurvePoint]:
        """The points that are categories or missing values, the lowest effect first."""
        points = [point for point in self.driver.curve if point.value is None]
        return sorted(points, key=lambda point: point.mean)

    @property
    def peak(self) -> CurvePoint:
        """The value with the highest effect."""
        return max(self.driver.curve, key=lambda point: point.mean)

    @property
    def summit(self) -> CurvePoint:
        """The commonest of the values whose effects a chart shows as the highest."""
        near = self.peak.mean - _LEVEL_WITH_PEAK * (self.peak.mean - self.trough.mean)
        return max((p for p in self.driver.curve if p.mean >= near), key=lambda point: point.share)

    @property
    def trough(self) -> CurvePoint:
        """The value with the lowest effect."""
        return min(self.driver.curve, key=lambda point: point.mean)

    @property
    def shape(self) -> Literal["rises", "falls", "mostly_rises", "mostly_falls", "peaks"] | None:
        """How the output moves as the value rises, or None where there is no curve."""
        if len(self.driver.curve) < 2:
            return None
        steps = np.diff([point.mean for point in self.numbers])
        # A missing value may matter more than any number does.
        if np.abs(steps).sum() > (self.peak.mean - self.trough.mean) / 2:
            rising = steps.clip(0).sum() / np.abs(steps).sum()
            if max(rising, 1 - rising) >= _ONE_WAY:
                return "rises" if rising > 0.5 else "falls"
            # A turn among a few extreme rows does not change what holds for the rest.
            means, shares = np.array([(point.mean, point.share) for point in self.numbers]).T
            spread = np.cov(np.cumsum(shares) - shares / 2, means, aweights=shares + 1e-9, ddof=0)
            if spread[0, 1] ** 2 >= _ONE_WAY**2 * spread[0, 0] * spread[1, 1]:
                return "mostly_rises" if spread[0, 1] > 0 else "mostly_falls"
        return "peaks"

    def quoted(self, point: CurvePoint) -> str:
        """Spell a point's value for a sentence."""
        if point.kind == "other":
            return OTHER_VALUES.strip("()")
        return self.labels.quoted_value(self.driver.feature, _briefly(point))

    def value_of(self, point: CurvePoint) -> str:
        """Spell a point's value for an axis."""
        value = self.labels.value(self.driver.feature, _briefly(point))
        return _TAIL_SIGNS.get(point.kind, "") + value


def _briefly(point: CurvePoint) -> str:
    """Shorten a common value that has many decimals."""
    is_number = point.kind == "common" and point.value is not None
    is_long = is_number and re.fullmatch(r"-?\d+\.\d{4,}", point.label)
    if not is_long:
        return point.label
    value = float(point.label)
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def ranked_features(results: Results, labels: Labels) -> list[RankedFeature]:
    """Return the leading features that have any effect, the most important first."""
    if results.drivers is None:
        return []
    rows, weights, ranking = results.row_table, results.weight_table, []
    drivers = [driver for driver in results.drivers.features[:MOST_RANKED] if driver.importance > 0]
    for rank, driver in enumerate(drivers, 1):
        output, raises = driver.output or results.drivers.output, False
        if results.subject.kind == "text" and weights.effect is not None:
            counted = np.isin(weights.row, rows.row[rows.in_sample & (rows.explained == output)])
            raises = weights.effect[counted & (weights.feature == driver.feature)].sum() > 0
        curve = publishable(driver.curve, results.subject.reference_rows or 0)
        shown = driver.model_copy(update={"curve": curve})
        is_one_of_several = results.subject.task == "multiclass" and not results.subject.explained
        ranking.append(
            RankedFeature(rank, shown, labels, output if is_one_of_several else None, raises)
        )
    return ranking
