"""A small chart as shapes and texts. A template sets them as SVG, and matplotlib as PNG.

Loading matplotlib and laying out its axes would take longer than all the rest of the HTML.
"""

import io
import logging
import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from limereport.render.text import printable, width_in_em

Point = tuple[float, float]
Anchor = Literal["start", "middle", "end"]
# The light theme's values of the stylesheet's variables.
COLOURS = {
    "ink": "#1b2230",
    "muted": "#586273",
    "rule": "#d8dce3",
    "blue": "#1d5a9e",
    "mist": "#d5e3f3",
    "orange": "#e08a3c",
}
# All lengths are in points.
FONT_SIZE = 7
_RIGHT = 9  # the margin, which holds half of the last label of the x axis
# Every marker is a regular polygon. At this size, twelve corners look round.
_CORNERS = {"dot": 12, "diamond": 4}


@dataclass(frozen=True)
class Shape:
    """Lines or filled areas of one colour, in points from the top left corner."""

    outlines: list[list[Point]]
    colour: str
    stroke: float = 0  # its width; a shape without one is filled

    @property
    def path(self) -> str:
        return "".join(
            "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in outline) for outline in self.outlines
        )


@dataclass(frozen=True)
class Caption:
    """A text at a place on a chart."""

    x: float
    y: float  # of the baseline
    text: str
    anchor: Anchor


@dataclass
class Plot:
    """A chart being drawn. Its methods take data values within `x_range` and `y_range`."""

    name: str
    title: str
    description: str  # the text alternative
    x_range: Point
    y_range: Point
    width: float = 156
    height: float = 88
    left: float = 24
    top: float = 4
    bottom: float = 21
    shapes: list[Shape] = field(default_factory=list)
    captions: list[Caption] = field(default_factory=list)

    @property
    def inner_width(self) -> float:
        return self.width - self.left - _RIGHT

    def at(self, x: float, y: float) -> Point:
        """Convert data values to points from the top left corner."""
        (x0, x1), (y0, y1) = self.x_range, self.y_range
        across, up = (x - x0) / (x1 - x0), (y - y0) / (y1 - y0)
        inner = self.inner_width, self.height - self.bottom - self.top
        return self.left + across * inner[0], self.top + (1 - up) * inner[1]

    def areas(self, outlines: Iterable[Iterable[Point]], colour: str) -> None:
        self.lines(outlines, colour, 0)

    def lines(self, paths: Iterable[Iterable[Point]], colour: str, stroke: float) -> None:
        placed = [[self.at(*point) for point in path] for path in paths]
        if placed := [path for path in placed if len(path) > 1]:
            self.shapes.append(Shape(placed, colour, stroke))

    def markers(self, points: Iterable[Point], colour: str, kind: str = "dot") -> None:
        if outlines := [_marker(self.at(*point), kind) for point in points]:
            self.shapes.append(Shape(outlines, colour))

    def write(self, x: float, y: float, text: str, anchor: Anchor = "middle") -> None:
        self.captions.append(Caption(round(x, 1), round(y, 1), printable(text), anchor))

    def y_axis(self, ticks: Mapping[float, str]) -> None:
        """Draw the y axis. Call this first, so that its grid lines lie behind the data."""
        self.left = 4 + max(16, *map(text_width, ticks.values()))
        self.lines(([(x, y) for x in self.x_range] for y in ticks), "rule", 0.5)
        for value, text in ticks.items():
            x, y = self.at(self.x_range[0], value)
            self.write(x - 3, y + 2.4, text, "end")

    def x_axis(self, ticks: Mapping[float, str], lines: int = 1) -> None:
        """Draw the x axis. Crowded labels can take turns on several `lines`."""
        (left, y), (right, _) = (self.at(end, self.y_range[0]) for end in self.x_range)
        places = [self.at(value, self.y_range[0])[0] for value in ticks]
        drops = [(FONT_SIZE + 1) * (turn % lines) for turn in range(len(places))]
        marks = [[(x, y), (x, y + 2 + drop)] for x, drop in zip(places, drops, strict=True)]
        self.shapes.append(Shape([[(left, y), (right, y)], *marks], "muted", 0.6))
        for x, drop, text in zip(places, drops, ticks.values(), strict=True):
            half = text_width(text) / 2
            self.write(min(max(x, half), self.width - half), y + 10 + drop, text)

    def png(self) -> bytes:
        """Draw the chart with matplotlib, for Markdown."""
        logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
        import matplotlib.style
        from matplotlib.figure import Figure

        # The user's own matplotlibrc must not change a report.
        with matplotlib.style.context("default"), warnings.catch_warnings():
            # A level's name in a script that the font lacks is in the text alternative too.
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure = Figure((self.width / 72, self.height / 72))
            axes = figure.add_axes((0, 0, 1, 1), xlim=(0, self.width), ylim=(self.height, 0))
            axes.set_axis_off()
            for layer, shape in enumerate(self.shapes):
                draw = axes.plot if shape.stroke else axes.fill
                style: Any = {"color": COLOURS[shape.colour], "lw": shape.stroke, "zorder": layer}
                for outline in shape.outlines:
                    draw(*zip(*outline, strict=True), **style)
            for caption in self.captions:
                side = {"start": "left", "middle": "center", "end": "right"}[caption.anchor]
                font = {"size": FONT_SIZE - 0.5, "color": COLOURS["muted"], "parse_math": False}
                axes.text(caption.x, caption.y, caption.text, font, ha=side)
            buffer = io.BytesIO()
            figure.savefig(buffer, format="png", dpi=140, metadata={"Software": "limereport"})
        return buffer.getvalue()


def text_width(text: str) -> float:
    return FONT_SIZE * width_in_em(text)


def round_ticks(low: float, high: float, most: int = 4) -> list[float]:
    """Return ticks that enclose the range in at most `most` steps of 1, 2 or 5 × 10ⁿ."""
    span = (high - low) or 1
    power = 10.0 ** math.floor(math.log10(span / most))
    for step in (power * factor for factor in (1, 2, 5, 10, 20)):
        first, last = math.floor(low / step + 1e-9), math.ceil((low + span) / step - 1e-9)
        if last - first <= most:
            break
    return [step * multiple for multiple in range(first, last + 1)]


def _marker(centre: Point, kind: str) -> list[Point]:
    """Return the corners of a marker's outline."""
    corners = _CORNERS[kind]
    radius = 1.6 if kind == "dot" else 2.2
    angles = (2 * math.pi * corner / corners for corner in range(corners))
    return [(centre[0] + radius * math.sin(a), centre[1] - radius * math.cos(a)) for a in angles]
