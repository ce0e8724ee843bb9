"""A column's bins: fitting them, drawing inside them as lime does, and printing them as rules."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from limereport.common.arrays import Floats, Ints, Texts, count_below
from limereport.encoding.prepared import Feature
from limereport.results.record import FEWEST_ROWS_SHOWN
from limereport.results.rules import Condition, Rule

# Each has a bin of its own, after the finite ones.
SPECIAL_VALUES = (np.nan, -np.inf, np.inf)
PERCENTILES = {"quartile": (25, 50, 75), "decile": tuple(range(10, 100, 10))}
# From here on the quartiles of a column can all be one value.
DOMINANT_SHARE = 0.75


@dataclass(frozen=True)
class Bins:
    """Bin i of a number is (edges[i - 1], edges[i]]. A category's bins are its levels."""

    edges: Floats | None
    whole: bool
    frequency: Floats
    low: Floats
    high: Floats
    mean: Floats
    spread: Floats
    as_in_lime: bool = False  # whether stock lime bins and draws this column the same way

    def locate(self, values: Floats) -> Ints:
        return values.astype(np.intp) if self.edges is None else _locate(self.edges, values)

    def choose(self, uniform: Floats, without: int | None = None) -> Ints:
        """Bins by their frequency, from uniform numbers in [0, 1)."""
        frequency = self.frequency.copy()
        if without is not None:
            frequency[without] = 0
        cumulative = np.cumsum(frequency)
        return count_below(cumulative / cumulative[-1], uniform, inclusive=True)

    def draw(self, bins: Ints, uniform: Floats) -> Floats:
        """Draw a value in each bin, from a truncated normal with the bin's moments."""
        varies = self.spread > 0
        if not varies.any():
            return self.mean[bins]
        # Bins of one value get a stand-in range here, and their own value at the end.
        low, high, mean, spread = np.where(
            varies, [self.low, self.high, self.mean, self.spread], [[-1], [1], [0], [1]]
        )
        start, end = ndtr((low - mean) / spread), ndtr((high - mean) / spread)
        drawn = mean[bins] + spread[bins] * ndtri(start[bins] + uniform * (end - start)[bins])
        if self.whole:
            drawn, low, high = np.round(drawn), np.ceil(low), np.floor(high)
        return np.where(varies[bins], np.clip(drawn, low[bins], high[bins]), self.mean[bins])


def mean_and_spread(values: Floats) -> tuple[float, float]:
    """Return the mean and standard deviation without overflow, exactly if all are equal."""
    if not len(values) or values.min() == values.max():
        return (float(values[0]) if len(values) else 0.0), 0.0
    scale = np.abs(values).max()
    return float((values / scale).mean() * scale), float((values / scale).std() * scale)


def fit_bins(feature: Feature, train: Floats, method: str, labels: Texts | None) -> Bins:
    """Cut a feature's training values into LIME's bins. A category has one for each level."""
    if feature.kind == "category":
        levels = np.arange(len(feature.levels), dtype=float)
        frequency = np.bincount(train.astype(np.intp), minlength=len(levels)) / len(train)
        return Bins(None, True, frequency, levels, levels, levels, np.zeros_like(levels))

    is_finite = np.isfinite(train)
    finite = np.sort(train[is_finite])
    dominant = None
    edges: Floats
    if not len(finite):
        edges = np.empty(0)
    elif labels is not None:
        edges = _entropy_edges(train[is_finite], labels[is_finite])
    else:
        dominant = _dominant_value(finite)
        edges = quantile_edges(finite, method)

    members = np.split(finite, np.searchsorted(finite, edges, side="right"))
    mean, spread = np.array([mean_and_spread(values) for values in members]).T
    low = np.array([values[0] if len(values) else 0 for values in members])
    high = np.array([values[-1] if len(values) else 0 for values in members])
    if dominant is None:
        # As in lime, a bin reaches to its edges. Beside a dominant value such as -1 for "never"
        # that would fill a gap in which the column has no values.
        low, high = np.append(low[0], np.nextafter(edges, np.inf)), np.append(edges, high[-1])

    whole = feature.kind != "number"
    return Bins(
        edges=edges,
        whole=whole,
        frequency=np.bincount(_locate(edges, train), minlength=len(edges) + 4) / len(train),
        low=np.append(low, SPECIAL_VALUES),
        high=np.append(high, SPECIAL_VALUES),
        mean=np.append(mean, SPECIAL_VALUES),
        spread=np.append(spread, np.zeros(3)),
        as_in_lime=bool(not whole and is_finite.all() and dominant is None and spread.all()),
    )


def _locate(edges: Floats, values: Floats) -> Ints:
    located = count_below(edges, values)
    odd = ~np.isfinite(values)
    located[odd] = len(edges) + 1 + np.isneginf(values[odd]) + 2 * np.isposinf(values[odd])
    return located


def _dominant_value(ordered: Floats) -> float | None:
    median = float(ordered[len(ordered) // 2])
    return median if (ordered == median).mean() >= DOMINANT_SHARE else None


def quantile_edges(values: Floats, method: str) -> Floats:
    """Return the edges of the quartile or decile bins of finite values, which are sorted."""
    percentiles, dominant = PERCENTILES[method], _dominant_value(values)
    if dominant is None:
        return np.unique(np.percentile(values, percentiles))
    rest = values[values != dominant]
    quantiles = np.percentile(rest, percentiles, method="lower") if len(rest) else rest
    # Rules print their edges, so an edge among the few most extreme rows would show one of them.
    beyond = [(rest >= edge if edge > dominant else rest <= edge).sum() for edge in quantiles]
    edges = quantiles[np.array(beyond) >= FEWEST_ROWS_SHOWN]
    return np.unique([np.nextafter(dominant, -np.inf), dominant, *edges])


def _entropy_edges(values: Floats, labels: Texts) -> Floats:
    from sklearn.tree import DecisionTreeClassifier

    # A tree reads float32, so it splits the values' ranks: any scale then gives the same bins.
    distinct, rank = np.unique(values, return_inverse=True)
    tree = DecisionTreeClassifier(criterion="entropy", max_depth=3, random_state=0)
    nodes = tree.fit(rank[:, None], labels.astype(str)).tree_
    below = np.sort(nodes.threshold[nodes.children_left > -1]).astype(int)
    if not len(below):
        return np.array([np.median(values)])
    edges: Floats = (distinct[below] + distinct[below + 1]) / 2
    return edges


# A rule's edge is printed with 4 digits, or with up to all of a double's if it needs them.
_FEWEST_DIGITS, _ALL_DIGITS = 4, 17


def bin_rules(feature: Feature, bins: Bins, values: Floats) -> list[Rule]:
    """Return a rule for each bin, true of every one of `values` that falls in it."""
    name, missing = feature.name, Rule.plain(feature.name, "missing")
    if bins.edges is None:
        return [
            missing if code == feature.missing_level else Rule.where(name, Condition("=", level))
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

    rules = []
    for index in range(len(edges) + 1):
        only = edges[index] if is_fenced[index] else bins.mean[index]
        is_point = is_fenced[index] or (bins.frequency[index] > 0 and bins.spread[index] == 0)
        if is_point and (values[located == index] == only).all():
            rules.append(Rule.where(name, Condition("=", _exactly(feature, only))))
        elif not len(edges):
            rules.append(Rule.plain(name, "present"))
        else:
            bounds = [Condition(">", shown[index - 1])] if index else []
            if index < len(edges):
                bounds.append(Condition("<" if is_fence[index] else "<=", shown[index]))
            rules.append(Rule.where(name, *bounds))
    return [*rules, missing, *(Rule.where(name, Condition("=", end)) for end in ("−∞", "∞"))]


def _show_edge(feature: Feature, whole: bool, edges: Floats, index: int, ordered: Floats) -> str:
    """Use the fewest digits that tell it from its neighbours and keep each value on its side."""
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
    """Read a number in the precision of the value beside it: single precision's 0.1 is 0.1."""
    with np.errstate(over="ignore"):
        is_single = float(np.float32(beside)) == beside
        return float(np.float32(text)) if is_single else float(text)
