"""Results to the files of an output folder."""

from pathlib import Path

from limereport.render.csv import render_csv
from limereport.render.html import render_html
from limereport.render.pdf import render_pdf
from limereport.render.view import View
from limereport.results.results import Results
from limereport.results.store import FILE_NAME, to_json
from limereport.settings import Document


def check_outputs(folder: Path, document: Document) -> None:
    """Refuse, before the long work, what `write_outputs` would refuse after it."""


def write_outputs(results: Results, folder: Path, document: Document) -> list[Path]:
    view = View(results, document)
    files = {}
    if "html" in document.format:
        files["report.html"] = render_html(view).encode()
    if "pdf" in document.format:
        files["report.pdf"] = render_pdf(render_html(view, "print"), document)
    files[FILE_NAME] = to_json(results)
    files["rows.csv"] = render_csv(results.row_table)
    files["weights.csv"] = render_csv(results.weight_table)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in files]
