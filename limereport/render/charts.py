"""The charts, as SVG for the page and the PDF, or as PNG for Markdown.

All are binned, and none holds a user's text. Their words are in templates/words/charts.html.j2.
"""

import io
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from limereport.arrays import Floats, ratio
from limereport.render.environment import Words
from limereport.results.results import Results
from limereport.results.summaries import Diagnosis, Pick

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
_BINS = 20
_WIDE = (3.4, 2.05)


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


def check_histograms(results: Results, words: Words) -> list[Chart]:
    rows, limits = results.row_table, results.settings
    gap = ratio(rows.local_gap, rows.gap_limit / limits.max_gap)
    fidelity = np.fmin(rows.fidelity, rows.heldout_fidelity)
    charts = [
        _histogram(words, "stable", rows.jaccard, limits.min_jaccard),
        _histogram(words, "close", gap, limits.max_gap, 4 * limits.max_gap),
        _histogram(words, "faithful", fidelity, limits.min_fidelity),
    ]
    return [chart for chart in charts if chart]


def _histogram(
    words: Words, name: str, values: Floats, limit: float, at_most: float | None = None
) -> Chart | None:
    """Values pass above `limit`, or below it where the axis ends `at_most`."""
    values = values[~np.isnan(values)]
    if not len(values):
        return None
    end = at_most or 1.0
    # The limit is always an edge, so that no bar mixes rows that pass with rows that fail.
    below = min(max(round(_BINS * limit / end), 1), _BINS - 1)
    edges = np.append(
        np.linspace(0, limit, below + 1), np.linspace(limit, end, _BINS - below + 1)[1:]
    )
    counts, _ = np.histogram(np.clip(values, 0, end), edges)
    passes = (np.arange(_BINS) >= below) == (at_most is None)

    def draw(axes: "Axes") -> None:
        for own, colour in ((passes, "blue"), (~passes, "orange")):
            _bars(axes, edges, counts * own, colour)
        axes.axvline(limit, ymax=1.13, color=COLOURS["ink"], linewidth=0.7, clip_on=False)
        texts = words.labels["outcomes"][:: 1 if at_most is None else -1]
        for text, side in zip(texts, ("right", "left"), strict=True):
            if 0.2 < limit / end < 0.8 or (side == "right") == (limit / end > 0.5):
                axes.text(
                    limit, 1.05, f"\xa0{text}\xa0", ha=side, transform=axes.get_xaxis_transform()
                )
        ticks = np.linspace(0, end, 5 if at_most else 3)
        labels = [f"{tick:g}" for tick in ticks]
        labels[0] = "≤ 0" if values.min() < 0 else "0"
        labels[-1] += "+" if values.max() > end else ""
        axes.set_xticks(ticks, labels)
        axes.set(xlim=(0, end), xlabel=words.labels[name])

    description = words.say("histogram", name, float(np.median(values)), limit)
    return Chart(name, words.titles[name], description, draw)


def _bars(axes: "Axes", edges: Floats, counts: Floats, colour: str) -> None:
    from matplotlib.ticker import EngFormatter, MaxNLocator

    # One outline with a sliver between bars draws far faster than a patch for each.
    gap = 0.06 * np.diff(edges)
    steps = np.column_stack([edges[:-1] + gap, edges[1:] - gap]).ravel()
    heights = np.column_stack([counts, np.zeros_like(counts)]).ravel()[:-1]
    axes.stairs(heights, steps, fill=True, color=COLOURS[colour], linewidth=0)
    axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))


def coverage_curve(pick: Pick, words: Words) -> Chart:
    steps = np.arange(len(pick.rows) + 1)

    def curve(name: str) -> list[float]:
        return [0.0] + [getattr(row, name) for row in pick.rows]

    def draw(axes: "Axes") -> None:
        low, high = curve("random_low"), curve("random_high")
        axes.fill_between(steps, low, high, color=COLOURS["rule"], linewidth=0)
        style: Any = {"color": COLOURS["blue"], "marker": "o", "markersize": 3.5, "clip_on": False}
        axes.plot(steps, curve("coverage"), label=words.labels["picked"], **style)
        axes.plot(
            steps,
            curve("random_mean"),
            "--",
            color=COLOURS["muted"],
            lw=1,
            label=words.labels["random"],
        )
        corner: Any = "lower right" if pick.rows[-1].random_low > 0.45 else "upper left"
        axes.legend(loc=corner, frameon=False, borderpad=0)
        axes.set_xticks(steps[:: 1 + len(steps) // 12])
        axes.set_yticks(np.linspace(0, 1, 5), ["0", "25%", "50%", "75%", "100%"])
        axes.set(xlim=(0, steps[-1]), ylim=(0, 1), xlabel=words.labels["coverage"])

    return Chart("coverage", words.titles["coverage"], words.say("coverage", pick), draw, _WIDE)


def difference_histogram(results: Results, words: Words) -> Chart:
    rows = results.row_table
    assert rows.shap_difference is not None
    values = rows.shap_difference[rows.shap_sampled]
    edges = np.linspace(0, 1, _BINS + 1)

    def draw(axes: "Axes") -> None:
        _bars(axes, edges, np.histogram(np.clip(values, 0, 1), edges)[0], "blue")
        axes.set_xticks(np.linspace(0, 1, 5), ["0", "25%", "50%", "75%", "100%"])
        axes.set(xlim=(0, 1), xlabel=words.labels["difference"])

    description = words.say("difference", float(np.median(values)))
    return Chart("difference", words.titles["difference"], description, draw, (3.4, 1.7))


def kernel_trade_off(diagnosis: Diagnosis, words: Words) -> Chart | None:
    trials = sorted(
        (r.kernel_width, r.jaccard, r.fidelity, r.heldout_fidelity)
        for r in diagnosis.remedies
        if r.kernel_width and None not in (r.jaccard, r.fidelity, r.heldout_fidelity)
    )
    if len(trials) < 2:
        return None
    widths, jaccard, fidelity, heldout = np.array(trials).T

    def draw(axes: "Axes") -> None:
        for values, label, colour, style in (
            (jaccard, words.labels["overlap"], "blue", "o-"),
            (fidelity, words.labels["own_fit"], "muted", "^--"),
            (heldout, words.labels["heldout_fit"], "orange", "s-"),
        ):
            line = np.log(widths), np.clip(values, 0, 1), style
            axes.plot(*line, color=COLOURS[colour], lw=1.2, ms=3.5, label=label, clip_on=False)
        axes.legend(
            loc=(-0.04, 1.045),
            ncols=3,
            frameon=False,
            borderpad=0,
            columnspacing=1,
            handlelength=1.6,
        )
        axes.set_xticks(np.log(widths), [f"{width:.3g}" for width in widths])
        axes.set_yticks(np.linspace(0, 1, 5), ["≤ 0", "0.25", "0.5", "0.75", "1"])
        axes.set(ylim=(0, 1.06), xlabel=words.labels["kernel"])

    return Chart("kernel", words.titles["kernel"], words.say("kernel", trials), draw, _WIDE)
