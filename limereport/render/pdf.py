"""HTML to a tagged PDF, with WeasyPrint."""

import hashlib
import io
import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import datetime
from importlib import import_module
from logging.handlers import BufferingHandler
from typing import Any

from limereport.errors import LimeReportError, LimeReportWarning
from limereport.options.settings import Document
from limereport.render.environment import render_template
from limereport.render.text import clip, series
from limereport.results.store import FILE_NAME

_INSTALL_PANGO = {
    "darwin": "`brew install pango`",
    "win32": "`pacman -S mingw-w64-ucrt-x86_64-pango` in MSYS2",
}.get(
    sys.platform,
    "`apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0` or `dnf install pango`",
)
# Missing characters that a warning lists, which is enough to tell their script.
_GLYPHS_NAMED = 5
# If only this space makes a last line too long, WeasyPrint breaks the line after its first word.
_SPACE_ENDING_A_BLOCK = re.compile(r"(?<![ \n])[ \n]++(?=</(?:p|li|t[dh]|h\d|div|figcaption)>)")


def can_write_pdf(document: Document) -> bool:
    """Tell whether a PDF is wanted and possible. A lack of Pango is an error if only it is."""
    if "pdf" not in document.format:
        return False
    try:
        _weasyprint()
    except LimeReportError as error:
        if set(document.format) == {"pdf"}:
            raise
        warnings.warn(f"{error} The other formats are written.", LimeReportWarning, stacklevel=2)
        return False
    return True


def font_faces() -> str:
    """Return the CSS that holds our fonts."""
    return render_template("styles/fonts.css.j2", None)


def load_fonts(faces: str) -> Any:
    """Load fonts for a PDF. WeasyPrint's parser would be slow to read them from its HTML."""
    weasyprint = _weasyprint()
    fonts = weasyprint.text.fonts.FontConfiguration()
    with _telling_losses():
        weasyprint.CSS(string=faces, font_config=fonts, url_fetcher=_fetcher(weasyprint))
    return fonts


def render_pdf(
    html: str, document: Document, results_json: bytes | None = None, fonts: Any = None
) -> bytes:
    """Lay out a page of HTML as a PDF, and attach `results_json` if it is given."""
    weasyprint = _weasyprint()
    # With a user's templates the fonts are in the HTML, since they may be other ones.
    fonts = None if document.templates else fonts or load_fonts(font_faces())
    options: dict[str, Any] = {
        "pdf_variant": document.pdf_standard,
        "pdf_identifier": b"limereport-" + hashlib.sha256(html.encode()).hexdigest()[:16].encode(),
    }
    with _telling_losses():
        trimmed = _SPACE_ENDING_A_BLOCK.sub("", html)
        source = weasyprint.HTML(string=trimmed, url_fetcher=_fetcher(weasyprint))
        pages = source.render(fonts, **options)
        if results_json is not None:
            date = _date(pages.metadata.created)
            attachment = weasyprint.Attachment(
                file_obj=io.BytesIO(results_json),
                name=FILE_NAME,
                description="The results, with every analysed row",
                created=date,
                modified=date,
                relationship="Data",
            )
            options["attachments"] = [attachment]
        return bytes(pages.write_pdf(finisher=_stop_interpolation, **options))


def _fetcher(weasyprint: Any) -> Any:
    """Allow only `data:` URLs. By default WeasyPrint would fetch others and embed local files."""
    return weasyprint.URLFetcher(allowed_protocols={"data"})


def _stop_interpolation(_pages: Any, pdf: Any) -> None:
    """WeasyPrint asks viewers to smooth pictures, which PDF/A forbids."""
    for item in pdf.objects:
        getattr(item, "extra", {}).pop("Interpolate", None)


def _date(created: str | None) -> datetime:
    """Return the document's date, since the clock's would change the file's bytes."""
    try:
        return datetime.fromisoformat(created or "")
    except ValueError:
        return datetime(1970, 1, 1)


def _weasyprint() -> Any:
    try:
        # WeasyPrint prints a banner of its own when a library is missing.
        with redirect_stdout(io.StringIO()):
            return import_module("weasyprint")
    except OSError:
        raise LimeReportError(
            f"No PDF can be written: the Pango library is missing. Run {_INSTALL_PANGO}."
        ) from None


@contextmanager
def _telling_losses() -> Iterator[None]:
    """WeasyPrint only logs what it leaves out."""
    logger, log = logging.getLogger("weasyprint"), BufferingHandler(sys.maxsize)
    logger.addHandler(log)
    try:
        yield
    finally:
        logger.removeHandler(log)
    losses = [
        f"The PDF leaves something out. {clip(record.getMessage(), 200)}"
        for record in log.buffer
        if record.levelno >= logging.ERROR
    ]
    codes = {
        record.args[-1]
        for record in log.buffer
        if ".notdef" in record.msg and isinstance(record.args, tuple)
    }
    if codes:
        named = series(sorted(f"U+{code:04X}" for code in codes), _GLYPHS_NAMED)
        losses.append(
            f"No installed font has {named}, so the PDF shows boxes there and may "
            "not meet its standard. Install a font that does, such as Noto, and render again."
        )
    for loss in dict.fromkeys(losses):
        warnings.warn(loss, LimeReportWarning, stacklevel=2)
