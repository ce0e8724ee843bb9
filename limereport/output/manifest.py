"""A folder's record of the files that limereport wrote in it.

It tells a file that may be replaced from one that was edited, and a whole folder from one that a
killed run left half written.
"""

import hashlib
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from limereport.errors import LimeReportError, LimeReportWarning
from limereport.render.text import series
from limereport.results.store import FILE_NAME

MANIFEST = "limereport.manifest.json"
# The coming manifest has this name for as long as files are being moved into place.
UNFINISHED = "limereport.unfinished.json"

# How a file compares with the manifest. A foreign file is one that the manifest does not list.
Standing = Literal["absent", "as written", "edited", "foreign"]

_BINARY = (".pdf", ".png", ".columns")
_CHUNK = 1 << 20  # bytes read at once
# Hashing more than this would be most of the work of a command that only reads the results.
_MOST_HASHED = 20_000_000


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """One file as it was written. A document also has the options that it was set with."""

    size: int
    sha256: str
    options: dict[str, Any] | None = None

    def describes(self, path: Path) -> bool:
        """Tell whether the file is the recorded one, apart from its line ends."""
        return entry_for(path).sha256 == self.sha256

    def begins(self, path: Path) -> bool:
        """Tell whether the file is the recorded one with more appended, as a signed PDF is."""
        with path.open("rb") as file:
            return hashlib.sha256(file.read(max(self.size, 0))).hexdigest() == self.sha256


class _Manifest(msgspec.Struct):
    """The manifest as it is stored. A name cannot lead out of the folder."""

    files: dict[Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*$")], Entry]


def entry_for(path: Path, suffix: str = "", options: dict[str, Any] | None = None) -> Entry:
    """Hash a file. A text's carriage returns are left out, since Git adds them on Windows."""
    is_text, digest = (suffix or path.suffix) not in _BINARY, hashlib.sha256()
    for chunk in chunks_of(path):
        digest.update(chunk.replace(b"\r", b"") if is_text else chunk)
    return Entry(path.stat().st_size, digest.hexdigest(), options)


def chunks_of(path: Path) -> Iterator[bytes]:
    """Yield a file's bytes, or refuse a file that cannot be read."""
    try:
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK):
                yield chunk
    except OSError as error:
        raise LimeReportError(f"Cannot read {path}: {error.strerror}. Mend or move it.") from None


def read_manifest(folder: Path, name: str = MANIFEST) -> dict[str, Entry]:
    """Return the entries by file name. A folder with no manifest has none."""
    path = folder / name
    if not path.is_file():
        return {}
    try:
        return msgspec.json.decode(b"".join(chunks_of(path)), type=_Manifest).files
    except (ValueError, RecursionError) as error:
        raise LimeReportError(f"{path} is damaged ({error}). Restore or delete it.") from None


def encode_manifest(entries: Mapping[str, Entry]) -> bytes:
    compact = msgspec.json.encode(_Manifest(dict(sorted(entries.items()))))
    return msgspec.json.format(compact) + b"\n"


def standing_of(path: Path) -> Standing:
    """Compare a file with its folder's manifest, and with that of an unfinished run."""
    if not path.exists():
        return "absent"
    manifests = (read_manifest(path.parent, name) for name in (MANIFEST, UNFINISHED))
    hashes = [manifest[path.name].sha256 for manifest in manifests if path.name in manifest]
    if hashes and path.is_file():
        return "as written" if entry_for(path).sha256 in hashes else "edited"
    return "foreign"


def refuse_unfinished(folder: Path) -> None:
    """Refuse a folder in which a command was killed while it moved files into place."""
    if (folder / UNFINISHED).exists():
        raise LimeReportError(
            f"{_unfinished(folder)} Run that command again, or write the folder anew from the "
            f"results that it holds: limereport render {folder / FILE_NAME}"
        )


def notice_mixed_folder(location: Path) -> None:
    """Before results are read: refuse a half-written folder, and name files that have changed."""
    if location.name == FILE_NAME and (location.parent / UNFINISHED).exists():
        warnings.warn(_unfinished(location.parent), LimeReportWarning, stacklevel=3)
    refuse_unfinished(location)
    entries = read_manifest(location).items()
    if changed := [name for name, entry in entries if _has_changed(location / name, entry)]:
        message = (
            f"The files in {location} may not belong together: {series(changed)} changed after "
            "limereport wrote the folder. `limereport verify` checks them."
        )
        warnings.warn(message, LimeReportWarning, stacklevel=3)


def _unfinished(folder: Path) -> str:
    return f"A command was stopped while it wrote {folder}, which may be half old and half new."


def _has_changed(path: Path, entry: Entry) -> bool:
    if not path.is_file() or path.stat().st_size == entry.size > _MOST_HASHED:
        return False
    return not (entry.begins if path.suffix == ".pdf" else entry.describes)(path)
