"""Results to the files of an output folder, and to the user's model card."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from limereport.errors import LimeReportError, LimeReportWarning
from limereport.output.csv import TABLE_FILES, render_csv, tables_of
from limereport.output.folder import SET_ASIDE, check_folder, write_files
from limereport.output.manifest import UNFINISHED, Standing, read_manifest, standing_of
from limereport.output.model_card import card_changes, replaceable_charts
from limereport.output.staging import Content, check_writable, explaining_failure
from limereport.output.typesetter import Typesetter
from limereport.render.documents import DOCUMENTS, charts_beside, render_documents
from limereport.render.environment import check_templates
from limereport.render.logo import read_logo
from limereport.render.pdf import can_write_pdf
from limereport.render.text import series
from limereport.render.view import View
from limereport.results.results import Results
from limereport.results.store import (
    COLUMNS_FILE_NAME,
    FILE_NAME,
    read_results,
    stored_files,
    to_json,
)
from limereport.settings import Document, Redaction

_DATA_FILES = (*TABLE_FILES.values(), COLUMNS_FILE_NAME, FILE_NAME)


def check_outputs(folder: Path, document: Document, redaction: Redaction | None = None) -> None:
    """Refuse, before the long work, what `write_outputs` would refuse after it."""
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
    names = [DOCUMENTS[name] for name in document.format]
    check_folder(folder, [*names, *_DATA_FILES])
    if redaction:
        with explaining_failure(folder):
            _refuse_to_leave_values(folder, redaction)
    if document.logo:
        read_logo(document.logo)
    if document.templates:
        check_templates(document.templates)
    if set(document.format) == {"pdf"}:
        can_write_pdf(document)


def write_outputs(
    results: Results, folder: Path, document: Document, typesetter: Typesetter | None = None
) -> list[Path]:
    hidden = results.settings
    redaction = Redaction(redact=hidden.redact, redact_values=hidden.redact_values)
    check_outputs(folder, document, redaction)
    with explaining_failure(folder):
        # The version that wrote them can go on verifying them only in its own format.
        keeps_data = _holds_earlier_format(folder, results)
    files: dict[str, Content] = (
        {**render_documents(results, document)}
        if keeps_data
        else _contents(results, document, typesetter)
    )
    with explaining_failure(folder):
        outdated = {} if keeps_data else _outdated(folder, files)
        obsolete, section = list(outdated), DOCUMENTS["md"]
        if section in files or outdated.get(section) in ("as written", "unrecorded"):
            obsolete += [p.name for p in charts_beside(folder / section) if p.name not in files]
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


def _contents(
    results: Results, document: Document, typesetter: Typesetter | None
) -> dict[str, Content]:
    if typesetter and not typesetter.begin(results, document):
        typesetter = None
    others = [form for form in document.format if form != "pdf"]
    documents = render_documents(results, document, others)
    tables: dict[str, Content] = {
        # While the PDF is being set, or else as each file is written.
        name: list(render_csv(table)) if typesetter else render_csv(table)
        for name, table in tables_of(results).items()
    }
    stored = stored_files(results)
    pdf = (typesetter and typesetter.collect()) or render_documents(results, document, ["pdf"])
    first = {name: documents.pop(name) for name in [DOCUMENTS["html"]] if name in documents}
    return {**first, **pdf, **documents, **tables, **stored}


def _recorded_options(document: Document) -> dict[str, Any]:
    """What `verify` needs to set a document again. It never holds a path."""
    paths = {name for name, value in document if isinstance(value, Path)}
    options = document.model_dump(mode="json", exclude_defaults=True, exclude=paths)
    if document.logo:
        options["logo"] = read_logo(document.logo)
    return options | ({"templates": True} if document.templates else {})


def _outdated(folder: Path, coming: Mapping[str, Any]) -> dict[str, Standing]:
    """The files that would be left describing other results."""
    path = folder / FILE_NAME
    is_whole = path.is_file() and not (folder / UNFINISHED).exists()
    if is_whole and path.read_bytes() == b"".join(coming[FILE_NAME]):
        return {}
    names = [*DOCUMENTS.values(), *_DATA_FILES]
    return {name: standing_of(folder / name) for name in names if name not in coming}


def _holds_earlier_format(folder: Path, results: Results) -> bool:
    """Whether the folder holds these very results, as an earlier version stored them."""
    path = folder / FILE_NAME
    if results.provenance.first_format == results.format_version:
        return False
    if standing_of(path) != "unrecorded":
        return False
    return to_json(read_results(path, Results)) == to_json(results)


class _Hidden(msgspec.Struct):
    redact: frozenset[str] = frozenset()
    redact_values: bool = False


class _Earlier(msgspec.Struct):
    settings: _Hidden


def _refuse_to_leave_values(folder: Path, redaction: Redaction) -> None:
    """Earlier files that we may not remove would go on showing what is now to be hidden."""
    if not redaction.hides_any:
        return
    replaced = [*DOCUMENTS.values(), *_DATA_FILES]
    replaced += [path.name for path in charts_beside(folder / DOCUMENTS["md"])]
    staying = [n for n in replaced if standing_of(folder / n) in ("edited", "unrecorded")]
    staying += [n for n in read_manifest(folder) if n not in replaced and (folder / n).exists()]
    staying += [path.name for path in folder.glob(f"{SET_ASIDE}*")]
    if not staying:
        return
    try:
        before = msgspec.json.decode((folder / FILE_NAME).read_bytes(), type=_Earlier).settings
    except (FileNotFoundError, ValueError):
        before = _Hidden()
    if set(redaction.redact) - before.redact or redaction.redact_values > before.redact_values:
        raise LimeReportError(
            f"{folder} holds {series(staying, 4)}, which may show what you now hide and which "
            "limereport may not delete. Write to another folder, or move those files out."
        )
