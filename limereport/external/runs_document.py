"""The short document of `limereport stability --out`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from limereport.checks.rates import rate
from limereport.errors import LimeReportError
from limereport.external.runs_alone import CheckedRow, CheckedRuns
from limereport.output.folder import write_files
from limereport.render.environment import Templates, terms
from limereport.render.pdf import can_write_pdf, render_pdf
from limereport.render.text import Amounts
from limereport.results.tables import CHECKS, as_passes
from limereport.settings import Document, Thresholds
from limereport.sources import Source


def write_document(
    checked: CheckedRuns,
    shown: Sequence[CheckedRow],
    limits: Thresholds,
    source: Source,
    date: str,
    folder: Path,
    document: Document,
) -> list[Path]:
    """Write stability.html and stability.pdf, with a card for each row that is `shown`."""
    if not {"html", "pdf"} & set(document.format):
        raise LimeReportError("Runs alone give one short document. Give --format html or pdf.")
    rates = {
        check: rate(as_passes(np.array([getattr(row, check) for row in checked.rows])))
        for check in CHECKS
    }
    facts = {"checked": checked, "shown": shown, "rates": rates, "source": source, "date": date}

    def page(medium: str) -> str:
        shared = {"document": document, "medium": medium, "terms": terms(), "Amounts": Amounts}
        templates = Templates(document.templates, **shared)
        return templates.render("stability.html.j2", limits=limits, **facts)

    files = {"stability.html": page("screen").encode()} if "html" in document.format else {}
    if can_write_pdf(document):
        files["stability.pdf"] = render_pdf(page("print"), document)
    return write_files(folder, files)
