"""The chart of a feature's effect. Its words are in words/charts.html.j2."""

from itertools import accumulate

from limereport.render.drivers import RankedFeature
from limereport.render.environment import Words
from limereport.render.plot import Plot, Point, round_ticks, text_width
from limereport.render.text import Amounts, clip

# More names than this do not fit under a chart, so only the two ends are then named.
_MOST_NAMED_LEVELS = 6


def _box(left: float, right: float, low: float, high: float) -> list[Point]:
    return [(left, low), (left, high), (right, high), (right, low)]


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
    plot = Plot(name, words.say("effect_title", feature), description, (0, 1), span)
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
