"""A bin in words: `12 < duration ≤ 18`."""

import numpy as np

from limereport.arrays import Floats
from limereport.encoding.prepared import Feature
from limereport.spaces.bins import Bins

_SPECIAL_RULES = ("{} is missing", "{} = −∞", "{} = ∞")
_FEWEST_DIGITS, _ALL_DIGITS = 4, 17


def rule_labels(feature: Feature, bins: Bins, values: Floats) -> list[str]:
    """A label for each bin, true of every one of `values` that falls in it."""
    name = feature.name
    if bins.edges is None:
        return [
            f"{name} is missing" if code == feature.missing_level else f"{name} = {level}"
            for code, level in enumerate(feature.levels)
        ]

    edges, located = bins.edges, bins.locate(values)
    ordered = np.sort(values[np.isfinite(values)])
    # An edge one step below the next fences in a single value, and reads as "< that value".
    is_fence = np.append(np.nextafter(edges[:-1], np.inf) == edges[1:], False)[: len(edges)]
    is_fenced = np.append(False, is_fence)
    shown = [
        _exactly(feature, edges[index + 1] if is_fence[index] else edges[index])
        if is_fence[index] or is_fenced[index]
        else _show_edge(feature, bins.whole, edges, index, ordered)
        for index in range(len(edges))
    ]

    labels = []
    for index in range(len(edges) + 1):
        only = edges[index] if is_fenced[index] else bins.mean[index]
        is_point = is_fenced[index] or (bins.frequency[index] > 0 and bins.spread[index] == 0)
        if is_point and (values[located == index] == only).all():
            labels.append(f"{name} = {_exactly(feature, only)}")
        elif not len(edges):
            labels.append(f"{name} is not missing")
        elif index == len(edges):
            labels.append(f"{name} > {shown[-1]}")
        else:
            lower = f"{shown[index - 1]} < " if index else ""
            labels.append(f"{lower}{name} {'<' if is_fence[index] else '≤'} {shown[index]}")
    return labels + [rule.format(name) for rule in _SPECIAL_RULES]


def _show_edge(feature: Feature, whole: bool, edges: Floats, index: int, ordered: Floats) -> str:
    """With the fewest digits that tell it from its neighbours and keep each value on its side."""
    edge = edges[index]
    if whole:
        return _exactly(feature, np.floor(edge))
    side = np.searchsorted(ordered, edge, side="right")
    beside = ordered[max(side - 1, 0) : side + 1]
    for text in _spellings(feature, edge):
        same_sides = all((value <= _read(text, value)) == (value <= edge) for value in beside)
        if same_sides and np.abs(edges - float(text)).argmin() == index:
            break
    return text


def _exactly(feature: Feature, value: float) -> str:
    if feature.kind != "number":
        return feature.show(value, _ALL_DIGITS)
    return next(text for text in _spellings(feature, value) if _read(text, value) == value)


def _spellings(feature: Feature, value: float) -> list[str]:
    return [feature.show(value, digits) for digits in range(_FEWEST_DIGITS, _ALL_DIGITS + 1)]


def _read(text: str, beside: float) -> float:
    """In the precision of the value that it is compared with: single precision's 0.1 is 0.1."""
    with np.errstate(over="ignore"):
        is_single = float(np.float32(beside)) == beside
        return float(np.float32(text)) if is_single else float(text)
