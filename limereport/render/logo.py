"""The user's logo, reduced to its picture: editors store paths and names in the rest."""

import io
import re
from pathlib import Path
from xml.etree import ElementTree

from limereport.errors import LimeReportError
from limereport.render.environment import data_uri

# Enough for print at the size shown.
_MOST_PIXELS = (900, 300)
_SVG = "http://www.w3.org/2000/svg"
_DRAWING = re.compile(
    "a|circle|clipPath|defs|ellipse|fe[A-Z].*|filter|g|image|line|linearGradient|marker|mask|path|"
    "pattern|polygon|polyline|radialGradient|rect|stop|style|svg|switch|symbol|text|textPath|tspan|"
    "use"
)
# Scripts, and the notes of editors, which often have a namespace.
_NOT_DRAWING = re.compile(r"on|data-|aria-|\{")
_OUTSIDE = re.compile(r"""url\((?!\s*["']?#)|@import|image-set|\\""", re.IGNORECASE)


def read_logo(path: Path) -> str:
    """Return the logo as a data URI."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise LimeReportError(
            f"Cannot read the logo {path}: {error.strerror}. Give --logo a PNG, JPEG or SVG file."
        ) from None
    if content.startswith((b"\x89PNG", b"\xff\xd8")):
        return data_uri(_pixels(path, content), "image/png")
    return data_uri(_drawing(path, content), "image/svg+xml")


def _unusable(path: Path, why: str) -> LimeReportError:
    return LimeReportError(f"The logo {path} {why}. Export it as a PNG.")


def _pixels(path: Path, content: bytes) -> bytes:
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(content), formats=["PNG", "JPEG"]) as opened:
            picture = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise _unusable(path, "is damaged or too large") from None
    picture.thumbnail(_MOST_PIXELS)
    picture.info.clear()
    buffer = io.BytesIO()
    picture.save(buffer, "PNG")
    return buffer.getvalue()


def _drawing(path: Path, content: bytes) -> str:
    """Return an SVG logo without its metadata, and refuse one that links to anything outside."""
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError):
        root = None
    if root is None or _name(root) != "svg":
        raise _unusable(path, "is not a PNG, JPEG or SVG file")
    _strip(root)
    root.set("xmlns", _SVG)
    styles = [element.text or "" for element in root.iter("style")]
    values = styles + [value for element in root.iter() for value in element.attrib.values()]
    links = [element.get("href", "#") for element in root.iter()]
    if any(map(_OUTSIDE.search, values)) or not all(link.startswith("#") for link in links):
        raise _unusable(path, "links to or embeds another file")
    # Editors make ids from the names of layers and files.
    used = " ".join(values)
    for element in root.iter():
        if f"#{element.get('id')}" not in used:
            element.attrib.pop("id", None)
    return ElementTree.tostring(root, encoding="unicode")


def _name(element: ElementTree.Element) -> str:
    return element.tag.removeprefix(f"{{{_SVG}}}")


def _strip(element: ElementTree.Element) -> None:
    element.tag = _name(element)
    if link := element.get("{http://www.w3.org/1999/xlink}href"):
        element.set("href", link)
    element.attrib = {k: v for k, v in element.attrib.items() if not _NOT_DRAWING.match(k)}
    if element.tag == "a":
        element.attrib.pop("href", None)
    if element.tag == "style":
        element.text = re.sub(r"(?s)/\*.*?\*/", "", element.text or "")
    element[:] = [child for child in element if _DRAWING.fullmatch(_name(child))]
    for child in element:
        _strip(child)
