"""The report's charts. None grows with the data. Their words are in words/charts.html.j2."""

import math
from itertools import accumulate

import numpy as np

from limereport.arrays import Floats, ratio
from limereport.render.drivers import RankedFeature
from limereport.render.environment import Words
from limereport.render.plot import Plot, Point, round_ticks, text_width
from limereport.render.text import Amounts, abridged, clip
from limereport.results.results import Results
from limereport.results.summaries import Diagnosis, Pick

# Bars of a histogram: each stays about 6 points wide in a chart a third of a page wide.
_BINS = 20
_HALF_PAGE = 236  # in points
_SHARES = {0: "0", 0.25: "25%", 0.5: "50%", 0.75: "75%", 1: "100%"}
# More names than this do not fit under a chart, so only the two ends are then named.
_MOST_NAMED_LEVELS = 6


def check_histograms(results: Results, words: Words) -> list[Plot]:
    """Draw how the sampled rows score on each check that was made."""
    rows, limits = results.row_table, results.settings
    checks = {
        "stable": (rows.jaccard, limits.min_jaccard, 1),
        "close": (ratio(rows.local_gap, rows.gap_limit), 1, 4),
        "faithful": (np.fmin(rows.fidelity, rows.heldout_fidelity), limits.min_fidelity, 1),
    }
    plots = []
    for name, (values, limit, end) in checks.items():
        values = values[~np.isnan(values) & rows.in_sample]
        if len(values):
            plots.append(_check_histogram(words, name, values, limit, end))
    return plots


def _check_histogram(words: Words, name: str, values: Floats, limit: float, end: int) -> Plot:
    # The limit is always an edge, so that no bar mixes rows that pass with rows that fail.
    below = min(max(round(_BINS * limit / end), 1), _BINS - 1)
    edges = np.append(
        np.linspace(0, limit, below + 1), np.linspace(limit, end, _BINS - below + 1)[1:]
    )
    low_passes = name == "close"
    passes = (np.arange(_BINS) < below) == low_passes
    description = words.say("histogram", name, float(np.median(values)), limit)
    plot = Plot(name, words.titles[name], description, (0, end), (0, 1))
    _bars(plot, values, edges, ["blue" if passed else "orange" for passed in passes])

    plot.lines([[(limit, 0), (limit, 1.18 * plot.y_range[1])]], "ink", 0.7)
    x, _ = plot.at(limit, 0)
    left, right = words.labels["outcomes"][:: -1 if low_passes else 1]
    if limit > 0.1 * end:
        plot.write(x - 2.5, 8.5, left, "end")
    if limit < 0.85 * end:
        plot.write(x + 2.5, 8.5, right, "start")
    ticks = {float(tick): f"{tick:g}" for tick in np.linspace(0, end, 5 if end > 1 else 3)}
    ticks[0] = "≤ 0" if values.min() < 0 else "0"
    ticks[end] += "+" * bool(values.max() > end)
    plot.x_axis(ticks, words.labels[name])
    return plot


def _bars(plot: Plot, values: Floats, edges: Floats, colours: list[str]) -> None:
    """Draw a histogram and its axis of counts. Values beyond the edges join the end bars."""
    counts, _ = np.histogram(np.clip(values, edges[0], edges[-1]), edges)
    ticks = round_ticks(0, max(3, counts.max()), 3)
    plot.y_range = 0, ticks[-1]
    plot.y_axis({tick: abridged(tick) for tick in ticks})
    gap = 0.06 * np.diff(edges)
    bars = list(zip(edges[:-1] + gap, edges[1:] - gap, counts, colours, strict=True))
    for colour in dict.fromkeys(colours):
        boxes = [_box(left, right, 0, n) for left, right, n, fill in bars if n and fill == colour]
        plot.areas(boxes, colour)


def _box(left: float, right: float, low: float, high: float) -> list[Point]:
    return [(left, low), (left, high), (right, high), (right, low)]


def coverage_curve(pick: Pick, words: Words) -> Plot:
    """Draw the importance that the picks cover as each is added, beside random picks."""

    def curve(name: str) -> list[Point]:
        return list(enumerate([0.0] + [getattr(row, name) for row in pick.rows]))

    count, description = len(pick.rows), words.say("coverage", pick)
    plot = Plot("coverage", words.titles["coverage"], description, (0, count), (0, 1), _HALF_PAGE)
    plot.height = 128
    plot.y_axis(_SHARES)
    plot.areas([curve("random_low") + curve("random_high")[::-1]], "rule")
    plot.lines([curve("random_mean")], "muted", 1, dashed=True)
    series = {"coverage": ("blue", "dot")}
    if any(row.unrestricted not in (None, row.coverage) for row in pick.rows):
        series["unrestricted"] = "orange", "diamond"
    for name, (colour, marker) in reversed(series.items()):
        plot.lines([curve(name)], colour, 1.3)
        plot.markers(curve(name)[1:], colour, marker)
    series["random_mean"] = "muted", "dashed"
    plot.legend((words.legends[name], *style) for name, style in series.items())
    steps = range(0, count + 1, 1 + count // 12)
    plot.x_axis({step: str(step) for step in steps}, words.labels["coverage"])
    return plot


def difference_histogram(results: Results, words: Words) -> Plot:
    """Draw the rows by the share of attribution that LIME and SHAP place differently."""
    rows = results.row_table
    assert rows.shap_difference is not None
    values = rows.shap_difference[rows.shap_sampled]
    description = words.say("difference", float(np.median(values)))
    plot = Plot("difference", words.titles["difference"], description, (0, 1), (0, 1), _HALF_PAGE)
    _bars(plot, values, np.linspace(0, 1, _BINS + 1), ["blue"] * _BINS)
    plot.x_axis(_SHARES, words.labels["difference"])
    return plot


def kernel_trade_off(diagnosis: Diagnosis, words: Words) -> Plot | None:
    """Draw stability and fidelity against the kernel's width, if several were tried."""
    trials = sorted(
        (r.kernel_width, r.jaccard, r.fidelity, r.heldout_fidelity)
        for r in diagnosis.remedies
        if r.kernel_width and None not in (r.jaccard, r.fidelity, r.heldout_fidelity)
    )
    if len({trial[0] for trial in trials}) < 2:
        return None
    widths, *scores = np.array(trials).T
    places, description = np.log(widths), words.say("kernel", trials)
    span = places[0], places[-1]
    plot = Plot("kernel", words.titles["kernel"], description, span, (0, 1), _HALF_PAGE)
    plot.y_axis({0: "≤ 0", 0.5: "0.5", 1: "1"})
    series = {
        "jaccard": ("blue", "dot"),
        "fidelity": ("muted", "triangle"),
        "heldout_fidelity": ("orange", "diamond"),
    }
    for values, (colour, marker) in zip(scores, series.values(), strict=True):
        points = list(zip(places, np.clip(values, 0, 1), strict=True))
        plot.lines([points], colour, 1.1)
        plot.markers(points, colour, marker)
    plot.legend((words.legends[name], *style) for name, style in series.items())
    plot.x_axis({math.log(width): f"{width:.3g}" for width in widths}, words.labels["kernel"])
    return plot


def effect_curve(feature: RankedFeature, amount: Amounts, words: Words) -> Plot:
    """Draw a feature's effect across its values.

    Numbers are spaced by how many rows have them, so that an outlier cannot squeeze the rest.
    """
    numbers, levels = feature.numbers, feature.levels
    points = numbers + levels
    heights = [0, *(y for point in points for y in (point.low, point.high, point.mean))]
    low, high = min(heights), max(heights)
    # A wild weight of LIME's is drawn at the edge, where it cannot flatten the effects.
    bounds = 2 * low - high, 2 * high - low
    limes = [None if p.lime is None else min(max(p.lime, bounds[0]), bounds[1]) for p in points]
    heights += [lime for lime in limes if lime is not None]
    low, high = min(heights), max(heights)
    margin = 0.06 * (high - low) or 1
    span = low - margin, high + margin
    name, description = f"effect_{feature.rank}", words.say("effect", feature)
    plot = Plot(name, feature.label, description, (0, 1), span)
    plot.height, plot.top, plot.bottom = 88, 4, 21
    plot.y_axis(
        {tick: amount.tick(tick) for tick in round_ticks(*span, 6) if span[0] <= tick <= span[1]}
    )

    # In a column of numbers, missing values are a level at the right.
    start = 0 if not numbers else 0.7 if levels else 1
    step = (1 - start) / max(1, len(levels))
    level_places = [start + step * (index + 0.5) for index in range(len(levels))]
    level_places = [0.94] if numbers and len(levels) == 1 else level_places
    widths = [point.share + 0.3 / len(numbers) for point in numbers]
    ends = zip(accumulate(widths), widths, strict=True)
    number_places = [start * (end - width / 2) / sum(widths) for end, width in ends]
    on_line = list(zip(number_places, numbers, strict=True))
    apart = list(zip(level_places, levels, strict=True))

    band = [(x, p.low) for x, p in on_line] + [(x, p.high) for x, p in reversed(on_line)]
    half = min(0.4 * step, 0.05)
    plot.areas([band, *(_box(x - half, x + half, p.low, p.high) for x, p in apart)], "mist")
    plot.lines([[(0, 0), (1, 0)]], "muted", 0.6)
    credited = zip(number_places + level_places, limes, strict=True)
    plot.markers(((x, lime) for x, lime in credited if lime is not None), "orange", "diamond")
    plot.lines([[(x, p.mean) for x, p in on_line]], "blue", 1.3)
    plot.markers(((x, p.mean) for x, p in apart + on_line * (len(numbers) < 7)), "blue")

    named = apart if len(levels) <= _MOST_NAMED_LEVELS else [apart[0], apart[-1]]
    if on_line:
        middle = min(on_line, key=lambda pair: abs(pair[0] - start / 2))
        named = [on_line[0], *named, on_line[-1], middle]
    ticks = {x: feature.value_of(point) for x, point in named}
    fitting = _fitting(ticks, plot, max(28, (plot.width - plot.left) / max(2, len(ticks))))
    if on_line or fitting == ticks:
        plot.x_axis(fitting)
    else:
        # A level cannot be guessed from its neighbours, so the names take turns on two lines.
        room = min(1.9 / len(ticks), 0.8) * plot.inner_width
        upper, lower = (_fitting(dict([*ticks.items()][turn::2]), plot, room) for turn in (0, 1))
        plot.x_axis(dict.fromkeys(ticks, "") | upper | lower, lines=2)
    return plot


def _fitting(ticks: dict[float, str], plot: Plot, room: float) -> dict[float, str]:
    """Return the labels that fit without overlapping, cut to `room`. Earlier ones win."""
    kept: dict[float, str] = {}
    spans: list[Point] = []
    for place, whole in ticks.items():
        shorter = (clip(whole, length) for length in range(max(len(whole), 3), 2, -1))
        # A number is never shortened, since it would then be another number.
        is_name = not any(map(str.isdigit, whole[:3]))
        text = next((cut for cut in shorter if text_width(cut) <= room), "…") if is_name else whole
        half = text_width(text) / 2 + 1
        centre = min(max(plot.at(place, 0)[0], half), plot.width - half)
        if half < plot.width / 2 and all(
            abs(centre - other) >= half + other_half for other, other_half in spans
        ):
            kept[place] = text
            spans.append((centre, half))
    return kept
