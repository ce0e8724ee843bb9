"""Writes files to an output folder and records them, without losing anything that was there."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from limereport.errors import LimeReportError
from limereport.output.manifest import (
    MANIFEST,
    UNFINISHED,
    encode_manifest,
    entry_for,
    read_manifest,
    standing_of,
)
from limereport.output.staging import Content, check_writable, explaining_failure, staging

_REFUSALS = {
    "edited": "has been edited since it was written",
    "foreign": f"was not written by limereport, or is missing from {MANIFEST}",
}


def check_folder(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder in which these files cannot be written."""
    check_writable(folder)
    with explaining_failure(folder):
        standings = {name: standing_of(folder / name) for name in names}
    for name, standing in standings.items():
        if standing in _REFUSALS:
            raise LimeReportError(
                f"{folder / name} {_REFUSALS[standing]}, so it is not replaced. Move or delete "
                "it, or write to another folder."
            )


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
        check_folder(folder, files)
        entries = read_manifest(folder, UNFINISHED) | read_manifest(folder)
        for name in obsolete:
            standing = standing_of(folder / name)
            if standing == "as written":
                staged.change(folder / name, None)
            if standing != "edited":
                entries.pop(name, None)
        for path, content in elsewhere.items():
            staged.change(path, content)
        for name, content in files.items():
            copy = staged.change(folder / name, content)
            entries[name] = entry_for(copy, Path(name).suffix, options.get(name))
        manifest = encode_manifest(entries)
        staged.change(folder / UNFINISHED, manifest, first=True)
        staged.change(folder / MANIFEST, manifest)
        staged.change(folder / UNFINISHED, None)
    written = [path for path, content in elsewhere.items() if content is not None]
    return written + [folder / name for name in files]
