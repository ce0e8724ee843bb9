"""The model-card section as Markdown, with its charts as PNG files beside it."""

import re
from pathlib import Path
from urllib.parse import quote

from limereport.render.figures import Chart
from limereport.render.html import render_view
from limereport.render.view import View


def render_markdown(view: View, path: Path, level: int = 2) -> tuple[str, dict[str, bytes]]:
    """The section for the file at `path`, headed at `level`, and the charts that it links."""
    charts = {}

    def link(chart: Chart) -> str:
        # Named after their document, so that two cards can share a folder.
        name = f"{path.stem}.{chart.name}.png"
        charts[name] = chart.png()
        return quote(name)

    return render_view("model_card.md.j2", view, link=link, level=level).strip() + "\n", charts


def charts_beside(path: Path) -> list[Path]:
    """Files that are named as the charts of the document at `path` would be."""
    name = re.compile(rf"{re.escape(path.stem)}\.\w+\.png")
    return [chart for chart in path.parent.glob("*.png") if name.fullmatch(chart.name)]
