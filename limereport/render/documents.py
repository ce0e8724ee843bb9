"""Results to documents: HTML for the screen, the PDF or another page, and Markdown."""

import re
from collections.abc import Collection
from pathlib import Path
from urllib.parse import quote

from limereport.options.settings import Document
from limereport.render.pdf import can_write_pdf, render_pdf
from limereport.render.plot import Plot
from limereport.render.typesetter import Typesetter
from limereport.render.view import View
from limereport.results.results import Results
from limereport.results.store import to_json

DOCUMENTS = {
    "html": "report.html",
    "pdf": "report.pdf",
    "rows": "rows.html",
    "md": "model_card.md",
    "fragment": "report_fragment.html",
}


def render_documents(
    results: Results,
    document: Document,
    only: Collection[str] | None = None,
    typesetter: Typesetter | None = None,
) -> dict[str, bytes]:
    """Return each document's bytes by file name.

    With `only`, just those formats are made, as they would be beside the others.
    """
    forms = set(document.format).intersection(document.format if only is None else only)
    view, files = View(results, document), {}
    if "pdf" in forms:
        attached = to_json(results) if document.attach_results else None
        job = view.render("report.html.j2", medium="print"), document, attached
        if typesetter:
            typesetter.submit(*job)
    if "html" in forms:
        files[DOCUMENTS["html"]] = view.render("report.html.j2").encode()
    if "rows" in forms:
        files[DOCUMENTS["rows"]] = view.render("rows.html.j2", medium="rows").encode()
    if "fragment" in forms:
        files[DOCUMENTS["fragment"]] = view.render("fragment.html.j2", "fragment").encode()
    if "md" in forms:
        section, charts = render_markdown(view, Path(DOCUMENTS["md"]))
        files |= {DOCUMENTS["md"]: section.encode(), **charts}
    if "pdf" in forms:
        if typesetter and (pdf := typesetter.collect()):
            files[DOCUMENTS["pdf"]] = pdf
        elif can_write_pdf(document):
            files[DOCUMENTS["pdf"]] = render_pdf(*job)
    return {name: files[name] for name in [*DOCUMENTS.values(), *files] if name in files}


def render_summary(results: Results) -> str:
    """Page one alone, as a fragment for a notebook."""
    return View(results, Document(sections=("summary",))).render("fragment.html.j2", "fragment")


def render_markdown(view: View, path: Path, level: int = 2) -> tuple[str, dict[str, bytes]]:
    """Return the model card's section for the file at `path`, and the charts that it links."""
    charts = {}

    def link(chart: Plot) -> str:
        # Named after their document, so that two cards can share a folder.
        name = f"{path.stem}.{chart.name}.png"
        charts[name] = chart.png()
        return quote(name)

    return view.render("model_card.md.j2", "text", link=link, level=level).strip() + "\n", charts


def charts_beside(path: Path) -> list[Path]:
    """Files that are named as the charts of the document at `path` would be."""
    name = re.compile(rf"{re.escape(path.stem)}\.\w+\.png")
    return [chart for chart in path.parent.glob("*.png") if name.fullmatch(chart.name)]
