"""Results to the bytes of each document that was asked for."""

from pathlib import Path

from limereport.render.html import render_fragment, render_html
from limereport.render.markdown import render_markdown
from limereport.render.pdf import can_write_pdf, render_pdf
from limereport.render.view import View
from limereport.results.results import Results
from limereport.results.store import to_json
from limereport.settings import Document

DOCUMENTS = {
    "html": "report.html",
    "pdf": "report.pdf",
    "md": "model_card.md",
    "fragment": "report_fragment.html",
}


def render_documents(results: Results, document: Document) -> dict[str, bytes]:
    """By file name."""
    view, files = View(results, document), {}
    if "html" in document.format:
        files[DOCUMENTS["html"]] = render_html(view).encode()
    if can_write_pdf(document):
        attached = to_json(results) if document.attach_results else None
        files[DOCUMENTS["pdf"]] = render_pdf(render_html(view, "print"), document, attached)
    if "fragment" in document.format:
        files[DOCUMENTS["fragment"]] = render_fragment(view).encode()
    if "md" in document.format:
        section, charts = render_markdown(view, Path(DOCUMENTS["md"]))
        files |= {DOCUMENTS["md"]: section.encode(), **charts}
    return files
