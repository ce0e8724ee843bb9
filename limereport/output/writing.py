"""Results to the files of an output folder, and to the user's model card."""

import warnings
from collections.abc import Iterable
from pathlib import Path

from limereport.errors import LimeReportError, LimeReportWarning
from limereport.output.csv import render_csv
from limereport.output.folder import (
    Content,
    apply_changes,
    check_folder,
    explaining_failure,
    own_files,
)
from limereport.output.model_card import open_card
from limereport.output.ownership import is_ours
from limereport.output.typesetter import Typesetter
from limereport.render.documents import DOCUMENTS, charts_beside, render_documents, render_markdown
from limereport.render.environment import check_templates
from limereport.render.logo import read_logo
from limereport.render.pdf import can_write_pdf
from limereport.render.text import series
from limereport.render.view import View
from limereport.results.results import Results
from limereport.results.store import FILE_NAME, json_chunks
from limereport.settings import Document

_ROWS, _WEIGHTS = "rows.csv", "weights.csv"


def check_outputs(folder: Path, document: Document) -> None:
    """Refuse, before the long work, what `write_outputs` would refuse after it."""
    if card := document.card:
        open_card(card)
        is_section = card.resolve() == (folder / DOCUMENTS["md"]).resolve()
        if is_section and ("md" in document.format or is_ours(card)):
            raise LimeReportError(
                f"--card got {card}, the file that --format md writes. Give the card another "
                "name, or choose another --out."
            )
        check_folder(card.parent, [])
        check_folder(card.resolve().parent, [])
    names = [DOCUMENTS[name] for name in document.format]
    check_folder(folder, [*names, _ROWS, _WEIGHTS, FILE_NAME])
    if document.logo:
        read_logo(document.logo)
    if document.templates:
        check_templates(document.templates)
    if set(document.format) == {"pdf"}:
        can_write_pdf(document)


def write_outputs(
    results: Results, folder: Path, document: Document, typesetter: Typesetter | None = None
) -> list[Path]:
    check_outputs(folder, document)
    files = _contents(results, document, typesetter)
    written = own_files(folder, files)
    outdated, unused = [], []
    with explaining_failure(folder):
        if not _holds(folder / FILE_NAME, json_chunks(results)):
            outdated = _ours((folder / name for name in DOCUMENTS.values()), but=written)
        section = folder / DOCUMENTS["md"]
        if section in written or section in outdated:
            unused = charts_beside(section)
        if document.card:
            written = _card_files(View(results, document), document.card) | written
            unused += charts_beside(document.card)
        removed = outdated + _ours(unused, but=written)
    apply_changes(dict.fromkeys(removed) | written)
    if outdated:
        names = series(path.name for path in outdated)
        message = f"Removed {names}, made from earlier results. Use --format for new ones."
        warnings.warn(message, LimeReportWarning, stacklevel=2)
    return list(written)


def _contents(
    results: Results, document: Document, typesetter: Typesetter | None
) -> dict[str, Content]:
    tables: dict[str, Iterable[bytes]] = {
        _ROWS: render_csv(results.row_table),
        _WEIGHTS: render_csv(results.weight_table),
    }
    documents = None
    if typesetter and typesetter.begin(results, document):
        tables = {name: list(chunks) for name, chunks in tables.items()}
        documents = typesetter.collect()
    # results.json is last, so that a run killed among the moves never passes for a finished one.
    return {
        **(documents or render_documents(results, document)),
        **tables,
        FILE_NAME: json_chunks(results),
    }


def _card_files(view: View, card: Path) -> dict[Path, Content]:
    """The charts go beside the card, so that its links hold wherever it is published."""
    slot = open_card(card)
    section, charts = render_markdown(view, card, slot.level)
    target = card.resolve() if card.is_symlink() else card
    return own_files(card.parent, charts) | {target: slot.filled(section)}


def _holds(path: Path, chunks: Iterable[bytes]) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return all(file.read(len(chunk)) == chunk for chunk in chunks) and not file.read(1)


def _ours(paths: Iterable[Path], but: dict[Path, Content]) -> list[Path]:
    return [path for path in paths if path not in but and is_ours(path)]
