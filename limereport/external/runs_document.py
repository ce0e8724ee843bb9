"""Presents checked runs: a row's table of weights, and the document of `stability --out`."""

from pathlib import Path

from limereport.common.sources import Source
from limereport.errors import LimeReportError
from limereport.external.runs_alone import CheckedRow, CheckedRuns, words
from limereport.options.settings import Document, Thresholds
from limereport.output.folder import write_files
from limereport.render.environment import Templates, terms
from limereport.render.pdf import can_write_pdf, render_pdf
from limereport.render.text import Amounts, clip, percent


def weight_columns(row: CheckedRow, limits: Thresholds) -> dict[str, list[str]]:
    """Return the cells under each heading. A heading that starts with > is aligned right."""
    weights = row.weights
    amount = Amounts(max(abs(weight.mean) + weight.std for weight in weights))
    shap_amount = Amounts(max(abs(weight.shap or 0) for weight in weights))
    columns = {
        "LIME’s rule": [clip(w.rule, 60) for w in weights],
        ">Weight": [amount.signed(w.mean) for w in weights],
        ">Varies by": [amount(w.std) for w in weights],
        ">Same sign": [percent(w.sign_consistency) for w in weights],
        f">In top {limits.top_k}": [percent(w.top_k_share) for w in weights],
        "The runs support": [words().say("support", w) for w in weights],
        ">SHAP": [shap_amount.signed(w.shap) if w.agreement else "" for w in weights],
        "Signs": [words().AGREEMENT_NAMES.get(w.agreement, "") for w in weights],
    }
    return {heading: cells for heading, cells in columns.items() if any(cells)}


def write_document(
    checked: CheckedRuns,
    limits: Thresholds,
    source: Source,
    date: str,
    folder: Path,
    document: Document,
) -> list[Path]:
    """Write stability.html and stability.pdf, and return their paths."""
    if not {"html", "pdf"} & set(document.format):
        raise LimeReportError("Runs alone give one short document. Give --format html or pdf.")
    facts = {"checked": checked, "limits": limits, "source": source, "date": date}
    facts |= {"document": document, "weight_columns": weight_columns, "Amounts": Amounts}

    def page(medium: str) -> str:
        templates = Templates(document.templates, medium=medium, terms=terms(), **facts)
        return templates.render("stability.html.j2")

    files = {"stability.html": page("screen").encode()} if "html" in document.format else {}
    if can_write_pdf(document):
        files["stability.pdf"] = render_pdf(page("print"), document)
    return write_files(folder, files)
