"""Compares files with their recorded hashes, without loading or importing any."""

import hashlib
import re
from collections.abc import Mapping
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from limereport.common.sources import EXCEL, TYPED_FORMATS, identify
from limereport.errors import LimeReportError
from limereport.options.settings import Settings
from limereport.results.results import Results
from limereport.verify.outcome import Outcome, but_for_line_ends

# The roles whose hash also covers the pictures that they name.
_TABLES = ("data", "train")
# What a model or a table in memory is called: its type's name, or a function's.
_OBJECT = re.compile(r"(training )?(\w+|<lambda>)")


def check_hashes(stored: Results, given: Mapping[str, str | Path | None]) -> list[Outcome]:
    """Compare each file with its recorded hash. `given` is by role: model, data, or an option."""
    recorded, names = stored.provenance.sha256, recorded_names(stored)
    outcomes = []
    for role, source in given.items():
        used = role in recorded or role in names
        if source is None and used:
            raise LimeReportError(f"These results were made with --{role}. Give the same file.")
        if source is not None and not used:
            raise LimeReportError(f"These results were made without --{role}. Leave it out.")
        if source is None:
            continue
        path, name = _file_of(str(source)), names.get(role, "")
        digest = _sha256(path, role, stored)
        if role in stored.provenance.in_memory and _OBJECT.fullmatch(name):
            text = "it was an object in memory, so no file’s hash was recorded"
            outcomes.append(Outcome(role, "skip", text))
        elif role not in recorded:
            text = "the results were made from a file, but its hash has been removed"
            outcomes.append(Outcome.of(role, False, text))
        elif digest == recorded[role]:
            outcomes.append(Outcome.of(role, True, f"{path.name} has the recorded SHA-256"))
        elif differs_only_in_line_ends(path, recorded[role]):
            outcomes.append(_with_other_line_ends(role, path))
        else:
            has_pictures = stored.settings.image and role in _TABLES
            what = f"{path.name}, or a picture that it names," if has_pictures else path.name
            text = f"{what} has changed: its SHA-256 is {digest}, not {recorded[role]}"
            outcomes.append(Outcome.of(role, False, text))
    return outcomes


def differs_only_in_line_ends(path: Path, sha256: str | None) -> bool:
    """Tell whether a file would have this hash with Unix's line ends, or with Windows's."""
    unix = path.read_bytes().replace(b"\r\n", b"\n")
    spellings = unix, unix.replace(b"\n", b"\r\n")
    return any(hashlib.sha256(content).hexdigest() == sha256 for content in spellings)


def _with_other_line_ends(role: str, path: Path) -> Outcome:
    """Pass a table of text. A binary file is damaged, and code is run only as it was recorded."""
    is_binary = path.suffix.lower() in (*EXCEL, *TYPED_FORMATS)
    text = f"{path.name} has the recorded SHA-256{but_for_line_ends(True)}"
    if role == "model" or is_binary or path.suffix == ".py":
        return Outcome.of(role, False, f"{text}. Copy it again without converting them")
    return Outcome.of(role, True, text)


def recorded_names(stored: Results) -> dict[str, str]:
    """Return each input's name by role, as the documents print it where they do."""
    subject = stored.subject
    printed = {"model": subject.model_name, "data": subject.data_name, "train": subject.train_name}
    # Labels that were given after the analysis have no recorded name.
    names = {"dictionary": "DataFrame"} if stored.dictionary else {}
    return names | stored.provenance.names | {role: name for role, name in printed.items() if name}


def _sha256(path: Path, role: str, stored: Results) -> str | None:
    if role == "model":
        from limereport.models.loading import identify_model_file

        return identify_model_file(path).sha256
    return table_sha256(path, stored) if role in _TABLES else identify(path).sha256


def table_sha256(path: Path, stored: Results) -> str | None:
    """Return a table's hash as results record it, which covers any pictures that it names."""
    if stored.settings.image is None:
        return identify(path).sha256
    from limereport.encoding.images import data_sha256

    return data_sha256(path, settings_of(stored))


def settings_of(stored: Results) -> Settings:
    """Return the settings of stored results. One that is stored as None takes its default."""
    options = stored.settings.options()
    return Settings.take({name: value for name, value in options.items() if value is not None})


def _file_of(given: str) -> Path:
    """Return the file that a path, `file.py:name` or `module:name` refers to."""
    holder = given.rpartition(":")[0]
    if Path(given).exists() or not holder:
        return Path(given)
    if holder.endswith(".py"):
        return Path(holder)
    top, *inner = holder.split(".")
    if not top.isidentifier():
        return Path(given)
    # Asking for a dotted name in one step would import its parents.
    spec = PathFinder.find_spec(top, [str(Path.cwd())]) or find_spec(top)
    for part in inner:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or []))
    return Path(spec.origin if spec and spec.origin else given)
