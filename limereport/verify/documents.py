"""Compares a folder's documents, which are what an auditor reads, with its results.

A hash in the manifest shows any change by accident. Whoever edits a document can edit the manifest
too, so each is also rendered again from the results and compared.
"""

import base64
import html
import io
import logging
import re
import warnings
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pypdf import PdfReader
from pypdf.generic import IndirectObject, StreamObject

from limereport.errors import LimeReportError
from limereport.options.settings import Document
from limereport.output.manifest import MANIFEST, Entry, chunks_of, read_manifest
from limereport.render.documents import DOCUMENTS, charts_beside, render_documents
from limereport.render.listing import decompress
from limereport.render.pdf import can_write_pdf
from limereport.results.results import Results
from limereport.verify.outcome import CHANGED, UNRECORDED, Outcome, but_for_line_ends

# Characters quoted around the first difference: enough to find it, on one line.
_QUOTED = 40
_DRAWN_OTHERWISE = (
    "it has the recorded hash, but a picture is drawn otherwise here, as other libraries would"
)
# A logo's bytes depend on Pillow, and a line's end on Git.
_MAY_DIFFER = re.compile(rb'data:image/[^"]*|\r(?=\n)')
_WHAT_A_PAGE_SHOWS = ("/Contents", "/Resources", "/MediaBox", "/CropBox", "/Rotate")


def check_documents(results: Results, folder: Path, templates: Path | None) -> Iterator[Outcome]:
    """Compare each document in the folder with its recorded hash, and with a fresh rendering.

    `templates` comes from the person who verifies, since no path in a manifest can be trusted.
    """
    entries = read_manifest(folder)
    for form, name in DOCUMENTS.items():
        path, entry = folder / name, entries.get(name)
        if not path.is_file():
            continue
        if form == "md" and entry is None:
            yield Outcome(name, "skip", UNRECORDED)
            continue
        content, options = b"".join(chunks_of(path)), (entry and entry.options) or {}
        if entry and (change := _change_since(entry, path, content)):
            yield Outcome.of(name, False, change)
        elif entry and options.get("templates") and not templates:
            text = "it has the recorded hash, but give --templates to compare it with the results"
            yield Outcome(name, "skip", text)
        elif form == "pdf" and not _has_pango():
            yield Outcome(name, "skip", "without Pango it cannot be compared with the results")
        else:
            fresh = _render(results, form, dict(options), templates)
            yield _compare(name, content, fresh[name], entry)
            for chart in charts_beside(path) if form == "md" else ():
                yield from _check_chart(chart, entries.get(chart.name), fresh.get(chart.name))


def _render(
    results: Results, form: str, options: dict[str, Any], templates: Path | None
) -> dict[str, bytes]:
    """Render one format again, with the options that the manifest records for it."""
    logo, has_templates = options.pop("logo", None), options.pop("templates", False)
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        try:
            document = Document.parse(options)
            if any(isinstance(value, Path) for _, value in document):
                raise ValueError("it names a file")
            files: dict[str, Any] = {"templates": templates if has_templates else None}
            if logo:
                files["logo"] = path = Path(scratch, "logo")
                path.write_bytes(base64.b64decode(str(logo).partition(",")[2]))
        except (LimeReportError, ValueError) as error:
            raise LimeReportError(f"{MANIFEST} is damaged: {error}") from None
        # A document may mention the others that were written with it.
        forms = document.format if form in document.format else (form,)
        document = document.model_copy(update=files | {"format": forms})
        return render_documents(results, document, only=[form])


def _has_pango() -> bool:
    try:
        return can_write_pdf(Document(format=("pdf",)))
    except LimeReportError:
        return False


def _change_since(entry: Entry, path: Path, content: bytes) -> str | None:
    """Say how a file has changed since it was written, or return None if it has not."""
    if entry.describes(path):
        return None
    if path.suffix == ".pdf" and entry.begins(path):
        return _change_to_pages(content[: entry.size], content)
    return CHANGED


def _compare(name: str, found: bytes, fresh: bytes, entry: Entry | None) -> Outcome:
    """Compare the bytes that the folder holds with those just rendered, and say where they part."""
    # Another build of zlib may compress the same rows to other bytes.
    found, fresh = decompress(found), decompress(fresh)
    if found.replace(b"\r\n", b"\n") == fresh.replace(b"\r\n", b"\n"):
        text = "it is what these results give" + but_for_line_ends(found != fresh)
        return Outcome.of(name, True, text)
    is_pdf = name.endswith(".pdf")
    theirs, ours = (_words(content, name) for content in (found, fresh))
    if theirs != ours:
        parting = next(at for at, (a, b) in enumerate(zip_longest(theirs, ours)) if a != b)
        start = max(0, parting - _QUOTED // 2)
        text = f"it reads “{theirs[start:][:_QUOTED]}” where the results give "
        text += f"“{ours[start:][:_QUOTED]}”"
        unknown = "" if entry else f", and no {MANIFEST} says with which options it was set"
        return Outcome.of(name, False, text + unknown)
    if not is_pdf and _MAY_DIFFER.sub(b"", found) != _MAY_DIFFER.sub(b"", fresh):
        return Outcome.of(
            name, False, "its markup, charts or styles are not what these results give"
        )
    if entry is None:
        return Outcome.of(name, False, f"its layout differs, and no {MANIFEST} has its hash")
    if is_pdf:
        # A PDF's bytes depend on the system's libraries, so its words have to do.
        signed = ", and what was appended leaves its pages as they were" * (len(found) > entry.size)
        return Outcome.of(name, True, f"it has the recorded hash and these results’ words{signed}")
    return Outcome(name, "skip", _DRAWN_OTHERWISE)


def _check_chart(path: Path, entry: Entry | None, fresh: bytes | None) -> Iterator[Outcome]:
    """Report a chart only if it differs from the one that the results give."""
    if fresh is None or b"".join(chunks_of(path)) == fresh:
        return
    if entry and entry.describes(path):
        yield Outcome(path.name, "skip", _DRAWN_OTHERWISE)
    else:
        yield Outcome.of(path.name, False, CHANGED)


def _words(content: bytes, name: str) -> str:
    """Return the text that a reader sees, with single spaces."""
    if name.endswith(".pdf"):
        try:
            text = " ".join(page.extract_text() for page in _pages(content))
        except Exception:  # pypdf raises errors of many kinds for a damaged file
            text = ""
    else:
        text = content.decode(errors="replace")
    if name.endswith(".html"):
        text = html.unescape(re.sub(r"(?s)<(style|svg)\b.*?</\1>|<[^>]*>", " ", text))
    return " ".join(text.split())


def _pages(content: bytes) -> list[Any]:
    logging.getLogger("pypdf").setLevel(logging.ERROR)
    return list(PdfReader(io.BytesIO(content)).pages)


def _change_to_pages(written: bytes, found: bytes) -> str | None:
    """Say how the bytes appended to a PDF replace or cover a page. A signature does neither."""
    try:
        pairs = zip_longest(_pages(written), _pages(found))
        for number, (before, after) in enumerate(pairs, 1):
            if before is None or after is None or _shown(before) != _shown(after):
                return f"page {number} was changed by what has been appended to the file"
            if _annotations(before) != _annotations(after):
                return f"page {number} has a comment or a field that is not a signature"
    except Exception:  # as above
        return "what has been appended to the file makes it unreadable"
    return None


def _shown(page: Any) -> list[Any]:
    """Return all that decides a page's look, as plain data that can be compared."""
    seen: dict[int, int] = {}

    def spelt_out(item: Any) -> Any:
        if isinstance(item, IndirectObject):
            if item.idnum in seen:
                return seen[item.idnum]
            seen[item.idnum] = len(seen)
            item = item.get_object()
        if isinstance(item, dict):
            stream = item.get_data() if isinstance(item, StreamObject) else None
            return stream, {key: spelt_out(value) for key, value in sorted(item.items())}
        if isinstance(item, list):
            return [spelt_out(member) for member in item]
        # A signing tool may write a page's size again with fewer digits.
        return round(item, 2) if isinstance(item, float) else item

    return [spelt_out(page.get(key)) for key in _WHAT_A_PAGE_SHOWS]


def _annotations(page: Any) -> list[str]:
    """Return the kind of each annotation on a page, other than signatures."""
    found = (reference.get_object() for reference in page.annotations or ())
    return [item.get("/Subtype") for item in found if item.get_inherited("/FT") != "/Sig"]
