"""Coarsens a feature's curve of effects, so that no point of it shows one person's value."""

import re
from collections.abc import Sequence

import numpy as np

from limereport.results.record import FEWEST_ROWS_SHOWN
from limereport.results.summaries import CurvePoint

OTHER_VALUES = "(other values)"
# The grid of `spaces/reference.py` gives this many of the commonest levels a point each. A later
# point may stand for several rare levels, under the name of one.
_LEVELS_NEVER_POOLED = 40
# At either end of that grid, a point with this share of the rows stands for a single value.
_SINGLE_VALUE_SHARE = 0.05
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def publishable(curve: Sequence[CurvePoint], reference_rows: int) -> list[CurvePoint]:
    """Pool the rare levels and each tail of the numbers, and round the numbers between the tails.

    A curve with no `raw` point needs none of this, and is returned as it is.
    """
    if all(point.kind != "raw" for point in curve):
        return list(curve)
    numbers = [point for point in curve if point.value is not None]
    levels = [point for point in curve if point.value is None]
    return _coarsen_numbers(numbers, reference_rows) + _pool_levels(levels, reference_rows)


def _pool_levels(levels: list[CurvePoint], reference_rows: int) -> list[CurvePoint]:
    """Pool the rare levels into one point. A missing value identifies nobody, so it stays."""
    named, rare = [], []
    for position, point in enumerate(levels):
        is_one_level = point.kind == "common" or position < _LEVELS_NEVER_POOLED
        is_common = round(point.share * reference_rows) >= FEWEST_ROWS_SHOWN
        if (is_one_level and is_common) or point.label == "missing":
            named.append(point.model_copy(update={"kind": "common"}))
        else:
            rare.append(point)
    return named + ([_pooled(rare, kind="other", label=OTHER_VALUES, value=None)] if rare else [])


def _coarsen_numbers(numbers: list[CurvePoint], reference_rows: int) -> list[CurvePoint]:
    """Round a curve's values, and pool each tail until enough rows lie in it."""
    shares = np.array([point.share for point in numbers])
    rows = np.round(shares * reference_rows)
    is_common = np.array([point.kind == "common" for point in numbers], bool)
    is_common |= (shares >= _SINGLE_VALUE_SHARE) & (rows >= FEWEST_ROWS_SHOWN)
    below, above = np.cumsum(rows) - rows, rows.sum() - np.cumsum(rows)
    (shown,) = np.nonzero(is_common | (np.minimum(below, above) >= FEWEST_ROWS_SHOWN))
    if len(shown) < 2 and not is_common.any():
        return []
    start, stop = shown[0], shown[-1] + 1
    middle = [_rounded(numbers[start:stop], position) for position in range(stop - start)]
    tails = [("below", numbers[:start], middle[0]), ("above", numbers[stop:], middle[-1])]
    lower, upper = (
        [_pooled(points, kind=kind, label=edge.label, value=edge.value)] if points else []
        for kind, points, edge in tails
    )
    return lower + middle + upper


def _rounded(points: list[CurvePoint], position: int) -> CurvePoint:
    """Move a point to the roundest value within half of the mean step to its neighbours.

    The first and the last point move inwards, so that all of a tail lies beyond its label.
    """
    point = points[position]
    if point.kind == "common" or len(points) == 1:
        return point.model_copy(update={"kind": "common"})
    values = np.array([p.value for p in points[max(position - 1, 0) : position + 2]], float)
    value, half_step = float(point.value or 0), np.diff(values).mean() / 2
    lowest = value - half_step * (position > 0)
    highest = value + half_step * (position < len(points) - 1)
    candidates = _round_dates(point.label, value) if _DATE.match(point.label) else _round(value)
    near = (candidate for candidate in candidates if lowest <= candidate[1] <= highest)
    label, value = next(near, (point.label, value))
    return point.model_copy(update={"kind": "rounded", "label": label, "value": value})


def _round(value: float) -> list[tuple[str, float]]:
    """Return the labels and values on either side of a number, with two digits and then more."""
    candidates = []
    for digits in range(2, 16):
        nearest = f"{value:.{digits - 1}e}"
        unit = 10.0 ** (int(nearest.partition("e")[2]) - digits + 1)
        other = float(nearest) + np.sign(value - float(nearest)) * unit
        candidates += [f"{float(nearest):.15g}", f"{other:.15g}"]
    return [(label, float(label)) for label in candidates]


def _round_dates(label: str, value: float) -> list[tuple[str, float]]:
    """Return the starts of the year, month, day, hour and minute on either side of a moment.

    `value` counts days or seconds from 1970, and each candidate's value is in the same unit.
    """
    moment = np.datetime64(label, "s")
    per_second = value / (moment.astype(int) or 1)
    starts = [
        (moment.astype(f"datetime64[{unit}]") + step).astype("datetime64[s]")
        for unit in "YMDhm"
        for step in (0, 1)
    ]
    return [
        (str(start).removesuffix("T00:00:00").replace("T", " "), start.astype(int) * per_second)
        for start in starts
    ]


def _pooled(points: list[CurvePoint], **identity: object) -> CurvePoint:
    """Merge points into one, with their mean effect and a band that holds all of their bands."""
    credited = [(point.lime, point.share) for point in points if point.lime is not None]
    figures = {
        "share": sum(point.share for point in points),
        "mean": _weighted_mean([(point.mean, point.share) for point in points]),
        "low": min(point.low for point in points),
        "high": max(point.high for point in points),
        "lime": _weighted_mean(credited) if credited else None,
    }
    return CurvePoint.model_validate(figures | identity)


def _weighted_mean(pairs: list[tuple[float, float]]) -> float:
    values, weights = zip(*pairs, strict=True)
    return float(np.average(values, weights=weights))
