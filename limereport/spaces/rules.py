"""A bin in words: `12 < duration ≤ 18`."""

import numpy as np

from limereport.arrays import Floats
from limereport.inputs.prepared import Feature
from limereport.spaces.bins import Bins

_SPECIAL_RULES = ("{} is missing", "{} = −∞", "{} = ∞")


def rule_labels(feature: Feature, bins: Bins, values: Floats) -> list[str]:
    """A label for each bin, true of every one of `values` that falls in it."""
    name = feature.name
    if bins.edges is None:
        return [
            f"{name} is missing" if code == feature.missing_level else f"{name} = {level}"
            for code, level in enumerate(feature.levels)
        ]

    edges, located = bins.edges, bins.locate(values)
    # An edge one step below the next fences in a single value, and reads as "< that value".
    is_fence = np.append(np.nextafter(edges[:-1], np.inf) == edges[1:], False)[: len(edges)]
    printed = np.where(is_fence, np.nextafter(edges, np.inf), edges)
    if bins.whole:
        shown = [feature.show(edge, 17) for edge in np.floor(printed)]
    else:
        digits = _digits_needed(np.unique(printed), np.sort(values[np.isfinite(values)]))
        shown = [feature.show(edge, digits) for edge in printed]

    labels = []
    for index in range(len(edges) + 1):
        only = bins.mean[index]
        is_point = bins.frequency[index] > 0 and bins.spread[index] == 0
        if is_point and (values[located == index] == only).all():
            labels.append(f"{name} = {feature.show(only, 15)}")
        elif not len(edges):
            labels.append(f"{name} is not missing")
        elif index == len(edges):
            labels.append(f"{name} > {shown[-1]}")
        else:
            lower = f"{shown[index - 1]} < " if index else ""
            labels.append(f"{lower}{name} {'<' if is_fence[index] else '≤'} {shown[index]}")
    return labels + [rule.format(name) for rule in _SPECIAL_RULES]


def _digits_needed(edges: Floats, ordered_values: Floats) -> int:
    """The fewest digits at which the edges differ and leave each value on its own side."""
    sides = np.searchsorted(ordered_values, edges, side="right")
    for digits in range(4, 17):
        rounded = np.array([float(f"{edge:.{digits}g}") for edge in edges])
        same_sides = (np.searchsorted(ordered_values, rounded, side="right") == sides).all()
        if same_sides and (np.diff(rounded) > 0).all():
            return digits
    return 17
