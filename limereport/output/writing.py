"""Writes results to the files of an output folder, and to the user's model card."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from limereport.errors import LimeReportError, LimeReportWarning
from limereport.options.settings import Document, Redaction
from limereport.output.csv import TABLE_FILES, render_csv, tables_of
from limereport.output.folder import check_folder, write_files
from limereport.output.manifest import UNFINISHED, Standing, read_manifest, standing_of
from limereport.output.model_card import card_changes, replaceable_charts
from limereport.output.staging import Content, check_writable, explaining_failure
from limereport.render.documents import DOCUMENTS, charts_beside, render_documents
from limereport.render.environment import check_templates
from limereport.render.logo import read_logo
from limereport.render.pdf import can_write_pdf
from limereport.render.text import series
from limereport.render.typesetter import Typesetter
from limereport.render.view import View
from limereport.results.results import Results
from limereport.results.store import (
    COLUMNS_FILE_NAME,
    FILE_NAME,
    read_results,
    stored_files,
    to_json,
)

_DATA_FILES = (*TABLE_FILES.values(), COLUMNS_FILE_NAME, FILE_NAME)


def check_outputs(folder: Path, document: Document, redaction: Redaction | None = None) -> None:
    """Refuse, before the long work, what `write_outputs` would refuse after it."""
    _check_documents(folder, document)
    check_folder(folder, _DATA_FILES)
    if redaction:
        with explaining_failure(folder):
            _refuse_to_leave_values(folder, redaction)


def _check_documents(folder: Path, document: Document) -> None:
    """Refuse a card, a logo or templates that cannot be used, and a document in the way."""
    if card := document.card:
        replaceable_charts(card)
        is_section = card.resolve() == (folder / DOCUMENTS["md"]).resolve()
        if is_section and ("md" in document.format or standing_of(card) != "foreign"):
            raise LimeReportError(
                f"--card got {card}, the file that --format md writes. Give the card another "
                "name, or choose another --out."
            )
        check_writable(card.parent)
        check_writable(card.resolve().parent)
    check_folder(folder, [DOCUMENTS[name] for name in document.format])
    if document.logo:
        read_logo(document.logo)
    if document.templates:
        check_templates(document.templates)
    if set(document.format) == {"pdf"}:
        can_write_pdf(document)


def write_outputs(
    results: Results, folder: Path, document: Document, typesetter: Typesetter | None = None
) -> list[Path]:
    """Write the documents, the CSV files and the results, all or none, and return their paths."""
    with explaining_failure(folder):
        keeps_data = _must_keep_data(folder, results)
    if keeps_data:
        _check_documents(folder, document)
    else:
        check_outputs(folder, document, _redaction_of(results))
    files: dict[str, Content] = {**render_documents(results, document, typesetter=typesetter)}
    if not keeps_data:
        files |= {name: render_csv(table) for name, table in tables_of(results).items()}
        files |= stored_files(results)
    with explaining_failure(folder):
        outdated = {} if keeps_data else _outdated(folder, files)
        obsolete, section = list(outdated), DOCUMENTS["md"]
        if section in files or outdated.get(section) == "as written":
            obsolete += [p.name for p in charts_beside(folder / section) if p.name not in files]
        # A file that the user deleted leaves the manifest, or `verify` would miss it for ever.
        obsolete += [name for name in read_manifest(folder) if not (folder / name).exists()]
        card = card_changes(View(results, document), document.card) if document.card else None
    options = dict.fromkeys(DOCUMENTS.values(), _recorded_options(document))
    paths = write_files(folder, files, options=options, obsolete=obsolete, elsewhere=card)
    for standing, sentence in (
        ("as written", "Removed {}, made from earlier results. Use --format for new ones."),
        ("edited", "Kept {}, made from earlier results and edited since."),
    ):
        if names := [name for name in DOCUMENTS.values() if outdated.get(name) == standing]:
            warnings.warn(sentence.format(series(names)), LimeReportWarning, stacklevel=2)
    return paths


def _recorded_options(document: Document) -> dict[str, Any]:
    """Return the options that `verify` needs to render a document again, without any path."""
    paths = {name for name, value in document if isinstance(value, Path)}
    options = document.model_dump(mode="json", exclude_defaults=True, exclude=paths)
    if document.logo:
        options["logo"] = read_logo(document.logo)
    return options | ({"templates": True} if document.templates else {})


def _outdated(folder: Path, coming: Mapping[str, Any]) -> dict[str, Standing]:
    """Return the files that are not being rewritten, if the results differ from the folder's."""
    path = folder / FILE_NAME
    is_whole = path.is_file() and not (folder / UNFINISHED).exists()
    if is_whole and path.read_bytes() == b"".join(coming[FILE_NAME]):
        return {}
    names = [*DOCUMENTS.values(), *_DATA_FILES]
    return {name: standing_of(folder / name) for name in names if name not in coming}


def _must_keep_data(folder: Path, results: Results) -> bool:
    """Tell whether the folder holds these results in a file that must not be written again.

    An earlier version verifies only its own format, and a file that no manifest lists is not ours.
    """
    path, standing = folder / FILE_NAME, standing_of(folder / FILE_NAME)
    is_current = results.provenance.first_format == results.format_version
    if standing != "foreign" and (is_current or (folder / UNFINISHED).exists()):
        return False
    try:
        return to_json(read_results(path, Results)) == to_json(results)
    except LimeReportError:
        return False


def _redaction_of(results: Results) -> Redaction:
    return Redaction(redact=results.settings.redact, redact_values=results.settings.redact_values)


def _refuse_to_leave_values(folder: Path, redaction: Redaction) -> None:
    """Refuse a new redaction if files that we may not remove could still show the values."""
    if not redaction.hides_any:
        return
    replaced = [*DOCUMENTS.values(), *_DATA_FILES]
    replaced += [path.name for path in charts_beside(folder / DOCUMENTS["md"])]
    staying = [n for n in replaced if standing_of(folder / n) == "edited"]
    # A model_card.md that no manifest lists is likely to be the user's own.
    pages = [name for form, name in DOCUMENTS.items() if form != "md"]
    staying += [name for name in pages if standing_of(folder / name) == "foreign"]
    staying += [n for n in read_manifest(folder) if n not in replaced and (folder / n).exists()]
    # Version 0.2 kept copies of replaced files in such folders.
    staying += [path.name for path in folder.glob("limereport-earlier-*")]
    if not staying:
        return
    try:
        before = _redaction_of(read_results(folder, Results))
    except LimeReportError:
        before = Redaction()
    if set(redaction.redact) - set(before.redact) or redaction.redact_values > before.redact_values:
        raise LimeReportError(
            f"{folder} holds {series(staying, 4)}, which may show what you now hide and which "
            "limereport may not delete. Write to another folder, or move those files out."
        )
