"""Tells our files from other people's by their content, so that a folder needs no manifest."""

import re
from pathlib import Path

from limereport.errors import LimeReportError

PDF_ID_PREFIX = b"limereport-"
_STAMP = b"<!-- Written by limereport. -->"
_STAMP_AT_END = re.escape(_STAMP) + rb"\s*\Z"
_DATA_HEAD = 4096

# By name, else by suffix. A PDF with /Prev was signed or annotated, so it is no longer ours.
_SIGNATURES = {
    "results.json": rb'"format_version":\s*\d+,\s*"findings":',
    "rows.csv": rb"\Arow,(id,)?prediction,verdict,",
    "weights.csv": rb"\Arow,feature,rule,mean,",
    ".html": rb'<meta name="generator" content="limereport">|' + _STAMP_AT_END,
    ".md": _STAMP_AT_END,
    ".pdf": rb"(?s)\A(?!.*/Prev \d).*/ID \[\(" + PDF_ID_PREFIX,
    ".png": rb"tEXtSoftware\x00limereport",
}


def stamped(path: Path, content: bytes) -> bytes:
    """A text document stays recognisable, whatever template it came from."""
    if path.suffix in (".html", ".md") and not re.search(_SIGNATURES[path.suffix], content):
        return content + b"\n" + _STAMP + b"\n"
    return content


def is_ours(path: Path) -> bool:
    signature = _SIGNATURES.get(path.name) or _SIGNATURES.get(path.suffix)
    if signature is None or not path.is_file():
        return False
    with path.open("rb") as file:
        content = file.read(_DATA_HEAD if path.name in _SIGNATURES else -1)
    return re.search(signature, content) is not None


def refuse_foreign(path: Path) -> None:
    if path.exists() and not is_ours(path):
        raise LimeReportError(
            f"{path} was not written by limereport, or has been edited since, so it is not "
            "replaced. Move it, or write to another folder."
        )
