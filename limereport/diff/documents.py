"""A comparison as diff.html, diff.pdf and diff.md."""

from pathlib import Path

from limereport.diff.shifts import Changes
from limereport.diff.view import build_diff_view
from limereport.errors import LimeReportError
from limereport.output.folder import write_files
from limereport.render.environment import render_template
from limereport.render.pdf import can_write_pdf, render_pdf
from limereport.settings import Document


def write_diff(changes: Changes, folder: Path, document: Document) -> list[Path]:
    if set(document.format) == {"fragment"}:
        raise LimeReportError("A diff has no fragment. Give --format any of html, pdf and md.")
    view = build_diff_view(changes)

    def page(template: str, medium: str = "screen") -> str:
        context = {"view": view, "changes": changes, "document": document, "medium": medium}
        return render_template(template, document.templates, **context)

    files = {
        f"diff.{suffix}": page(f"diff.{suffix}.j2").encode()
        for suffix in ("html", "md")
        if suffix in document.format
    }
    if can_write_pdf(document):
        files["diff.pdf"] = render_pdf(page("diff.html.j2", "print"), document)
    return write_files(folder, files)
