"""The dataset-level charts. All are binned, and none holds a user's text."""

from typing import TYPE_CHECKING, Any

import numpy as np

from limereport.arrays import Floats, ratio
from limereport.render.figures import COLOURS, Chart
from limereport.render.text import percent, score
from limereport.results.results import Results
from limereport.results.summaries import Diagnosis, Pick

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BINS = 20
_WIDE = (3.4, 2.05)


def check_histograms(results: Results) -> list[Chart]:
    rows, limits = results.row_table, results.settings
    gap = ratio(rows.local_gap, rows.gap_limit / limits.max_gap)
    fidelity = np.fmin(rows.fidelity, rows.heldout_fidelity)
    charts = [
        _histogram(
            "stable", f"Top-{limits.top_k} overlap of runs", rows.jaccard, limits.min_jaccard
        ),
        _histogram("close", "Gap, in standard deviations", gap, limits.max_gap, 4 * limits.max_gap),
        _histogram("faithful", "R², the lower of the two", fidelity, limits.min_fidelity),
    ]
    return [chart for chart in charts if chart]


def _histogram(
    name: str, label: str, values: Floats, limit: float, at_most: float | None = None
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
        texts = ("fails\xa0", "\xa0passes") if at_most is None else ("passes\xa0", "\xa0fails")
        for text, side in zip(texts, ("right", "left"), strict=True):
            if 0.2 < limit / end < 0.8 or (side == "right") == (limit / end > 0.5):
                axes.text(limit, 1.05, text, ha=side, transform=axes.get_xaxis_transform())
        ticks = np.linspace(0, end, 5 if at_most else 3)
        labels = [f"{tick:g}" for tick in ticks]
        labels[0] = "≤ 0" if values.min() < 0 else "0"
        labels[-1] += "+" if values.max() > end else ""
        axes.set_xticks(ticks, labels)
        axes.set(xlim=(0, end), xlabel=label)

    description = (
        f"Histogram of rows. {label}: the median is {score(float(np.median(values)))}, "
        f"and the limit is {limit:g}."
    )
    return Chart(name, name.capitalize(), description, draw)


def _bars(axes: "Axes", edges: Floats, counts: Floats, colour: str) -> None:
    from matplotlib.ticker import EngFormatter, MaxNLocator

    # One outline with a sliver between bars draws far faster than a patch for each.
    gap = 0.06 * np.diff(edges)
    steps = np.column_stack([edges[:-1] + gap, edges[1:] - gap]).ravel()
    heights = np.column_stack([counts, np.zeros_like(counts)]).ravel()[:-1]
    axes.stairs(heights, steps, fill=True, color=COLOURS[colour], linewidth=0)
    axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))


def coverage_curve(pick: Pick) -> Chart:
    steps = np.arange(len(pick.rows) + 1)

    def curve(name: str) -> list[float]:
        return [0.0] + [getattr(row, name) for row in pick.rows]

    def draw(axes: "Axes") -> None:
        low, high = curve("random_low"), curve("random_high")
        axes.fill_between(steps, low, high, color=COLOURS["rule"], linewidth=0)
        style: Any = {"color": COLOURS["blue"], "marker": "o", "markersize": 3.5, "clip_on": False}
        axes.plot(steps, curve("coverage"), label="picked rows", **style)
        axes.plot(
            steps, curve("random_mean"), "--", color=COLOURS["muted"], lw=1, label="random rows"
        )
        corner: Any = "lower right" if pick.rows[-1].random_low > 0.45 else "upper left"
        axes.legend(loc=corner, frameon=False, borderpad=0)
        axes.set_xticks(steps[:: 1 + len(steps) // 12])
        axes.set_yticks(np.linspace(0, 1, 5), ["0", "25%", "50%", "75%", "100%"])
        axes.set(xlim=(0, steps[-1]), ylim=(0, 1), xlabel="Rows read")

    description = (
        f"Coverage by rows read. The picks reach {percent(pick.coverage)}, and as many random "
        f"rows {percent(pick.rows[-1].random_mean)}."
    )
    return Chart(
        "coverage", "Coverage, with the 90% range of random picks", description, draw, _WIDE
    )


def difference_histogram(results: Results) -> Chart:
    rows = results.row_table
    assert rows.shap_difference is not None
    values = rows.shap_difference[rows.shap_sampled]
    edges = np.linspace(0, 1, _BINS + 1)

    def draw(axes: "Axes") -> None:
        _bars(axes, edges, np.histogram(np.clip(values, 0, 1), edges)[0], "blue")
        axes.set_xticks(np.linspace(0, 1, 5), ["0", "25%", "50%", "75%", "100%"])
        axes.set(xlim=(0, 1), xlabel="Share of attribution placed differently")

    description = (
        "Histogram of rows by the share of attribution that LIME and SHAP place differently. "
        f"The median is {percent(float(np.median(values)))}."
    )
    return Chart("difference", "Rows, by how far the methods differ", description, draw, (3.4, 1.7))


def kernel_trade_off(diagnosis: Diagnosis) -> Chart | None:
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
            (jaccard, "overlap of runs", "blue", "o-"),
            (fidelity, "lime’s R²", "muted", "^--"),
            (heldout, "held-out R²", "orange", "s-"),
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
        axes.set(ylim=(0, 1.06), xlabel="Kernel width")

    description = "Median overlap of runs and held-out R², by kernel width. " + "; ".join(
        f"at {w:.3g}, {score(j)} and {score(h)}"
        for w, j, h in zip(widths, jaccard, heldout, strict=True)
    )
    return Chart("kernel", "Stability against fidelity", description, draw, _WIDE)
