"""Writes files to an output folder and records them, without losing anything that was there."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from limereport.errors import LimeReportError, LimeReportWarning
from limereport.output.manifest import (
    MANIFEST,
    UNFINISHED,
    Entry,
    Standing,
    chunks_of,
    encode_manifest,
    entry_for,
    read_manifest,
    standing_of,
)
from limereport.output.staging import (
    Content,
    Staging,
    check_writable,
    explaining_failure,
    staging,
)
from limereport.render.text import series

# Files that may have been edited, for all that we can tell, are moved to a folder named like this.
SET_ASIDE = "limereport-earlier-"


def check_folder(folder: Path, names: Iterable[str]) -> dict[str, Standing]:
    """Refuse a folder in which these files cannot be written, or say how each stands."""
    check_writable(folder)
    with explaining_failure(folder):
        standings = {name: standing_of(folder / name) for name in names}
    for name, standing in standings.items():
        if standing in ("edited", "foreign"):
            why = "was not written by limereport, or " * (standing == "foreign")
            raise LimeReportError(
                f"{folder / name} {why}has been edited since it was written, so it is not "
                "replaced. Move or delete it, or write to another folder."
            )
    return standings


def write_files(
    folder: Path,
    files: Mapping[str, Content],
    *,
    options: Mapping[str, dict[str, Any]] | None = None,
    obsolete: Collection[str] = (),
    elsewhere: Mapping[Path, Content | None] | None = None,
) -> list[Path]:
    """Write `files` by name, and make the changes `elsewhere`, all or none.

    `options` are recorded with the files that they name. An `obsolete` file is removed, unless it
    was edited or is not ours.
    """
    options, elsewhere = options or {}, elsewhere or {}
    with staging([folder, *(path.parent for path in elsewhere)]) as staged:
        standings = check_folder(folder, files)
        entries = read_manifest(folder, UNFINISHED) | read_manifest(folder)
        for name in obsolete:
            standings[name] = standing_of(folder / name)
            if standings[name] in ("as written", "unrecorded"):
                staged.change(folder / name, None)
            if standings[name] != "edited":
                entries.pop(name, None)
        for path, content in elsewhere.items():
            staged.change(path, content)
        for name, content in files.items():
            copy = staged.change(folder / name, content)
            entries[name] = entry_for(copy, Path(name).suffix, options.get(name))
        unrecorded = [name for name, standing in standings.items() if standing == "unrecorded"]
        notice = _set_aside(staged, folder, unrecorded, entries)
        manifest = encode_manifest(entries)
        staged.change(folder / UNFINISHED, manifest, first=True)
        staged.change(folder / MANIFEST, manifest)
        staged.change(folder / UNFINISHED, None)
    if notice:
        warnings.warn(notice, LimeReportWarning, stacklevel=2)
    written = [path for path, content in elsewhere.items() if content is not None]
    return written + [folder / name for name in files]


def _set_aside(
    staged: Staging, folder: Path, names: list[str], coming: Mapping[str, Entry]
) -> str | None:
    """Keep a copy of each file that would not survive, and return what to tell the user."""
    lost = [
        name for name in names if not (name in coming and coming[name].describes(folder / name))
    ]
    if not lost:
        return None
    places = (folder / f"{SET_ASIDE}{number}" for number in count(1))
    place = next(place for place in places if not place.exists())
    for name in lost:
        staged.change(place / name, chunks_of(folder / name), first=True)
    return (
        f"No manifest says whether {series(lost, 4)} had been edited, so the earlier files are "
        f"kept in {place}. Delete that folder if you do not need them."
    )
