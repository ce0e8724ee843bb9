"""A matplotlib figure as SVG for the page, SVG for the PDF, or PNG for Markdown."""

import io
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The light theme's values of the stylesheet's variables.
COLOURS = {
    "ink": "#1b2230",
    "muted": "#586273",
    "rule": "#d8dce3",
    "blue": "#1d5a9e",
    "pale": "#9dbde2",
    "orange": "#e08a3c",
    "paper": "#fffffe",
}
FONT = "Report Sans"
_STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "text.color": COLOURS["muted"],
    "text.parse_math": False,
    "axes.edgecolor": COLOURS["muted"],
    "axes.labelcolor": COLOURS["muted"],
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": COLOURS["rule"],
    "grid.linewidth": 0.5,
    "xtick.color": COLOURS["muted"],
    "xtick.major.size": 2,
    "ytick.color": COLOURS["muted"],
    "ytick.major.size": 0,
    "svg.fonttype": "none",
}
# Inches. Fixed margins spare matplotlib a layout pass, and line the charts up.
_LEFT, _RIGHT, _BOTTOM, _TOP = 0.42, 0.14, 0.42, 0.2


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    description: str  # the text alternative
    draw: Callable[["Axes"], None]
    size: tuple[float, float] = (2.25, 1.55)

    @cached_property
    def svg(self) -> str:
        """A whole SVG document, set in the report's font."""
        with self._figure() as figure:
            buffer = io.StringIO()
            figure.savefig(buffer, format="svg", transparent=True)
        svg = buffer.getvalue()
        svg = re.sub(r"<metadata>.*?</metadata>|<style.*?</style>", "", svg, flags=re.DOTALL)
        svg = re.sub(r"font-family: [^;\"]*", f"font-family: '{FONT}', sans-serif", svg)
        return re.sub(r"[ \n]+", " ", _without_plain_groups(svg[svg.index("<svg") :]))

    def themed_svg(self) -> str:
        """For inlining in a page, whose variables then give the colours."""
        svg = re.sub(r' xmlns(:xlink)?="[^"]*"', "", self.svg)
        for name, colour in COLOURS.items():
            svg = svg.replace(colour, f"var(--{name})")
        return svg

    def png(self) -> bytes:
        with self._figure() as figure:
            buffer = io.BytesIO()
            figure.savefig(buffer, format="png", dpi=140, metadata={"Software": "limereport"})
        return buffer.getvalue()

    @contextmanager
    def _figure(self) -> Iterator["Figure"]:
        logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
        import matplotlib
        from matplotlib.figure import Figure

        # The user's own matplotlibrc must not change a report.
        style: Any = dict(matplotlib.rcParamsDefault) | _STYLE | {"svg.hashsalt": self.name}
        with matplotlib.rc_context(style):
            width, height = self.size
            figure = Figure(self.size)
            inner = (width - _LEFT - _RIGHT) / width, (height - _BOTTOM - _TOP) / height
            self.draw(figure.add_axes((_LEFT / width, _BOTTOM / height, *inner)))
            yield figure


def _without_plain_groups(svg: str) -> str:
    """matplotlib names every part by a group. They draw nothing, and slow WeasyPrint down."""
    open_groups: list[bool] = []

    def keep_if_styled(tag: re.Match[str]) -> str:
        if tag[0] == "</g>":
            return tag[0] if open_groups.pop() else ""
        opening = re.sub(r' id="[^"]*"', "", tag[0])
        if not opening.endswith("/>"):
            open_groups.append("=" in opening)
        return opening if "=" in opening else ""

    return re.sub(r"</?g\b[^>]*>", keep_if_styled, svg)
