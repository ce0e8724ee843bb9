"""Holds files to their recorded hashes, without loading or importing any."""

from collections.abc import Mapping
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from limereport.errors import LimeReportError
from limereport.results.results import Results
from limereport.settings import Settings
from limereport.sources import identify
from limereport.verify.outcome import Outcome

# A table in memory is named by its type, and its hash is of its cells, not of a file.
_IN_MEMORY = ("DataFrame", "ndarray")


def check_hashes(stored: Results, given: Mapping[str, str | Path | None]) -> list[Outcome]:
    """`given` is by role: model, data, train and compare."""
    recorded, subject = stored.provenance.sha256, stored.subject
    names = {"data": subject.data_name, "train": subject.train_name or ""}
    outcomes = []
    for role, source in given.items():
        used = role in recorded or role in ("model", "data")
        if role == "compare":
            used = (stored.comparison is not None and stored.comparison.method == "file") or used
        if source is None and used:
            raise LimeReportError(f"These results were made with --{role}. Give the same file.")
        if source is not None and not used:
            raise LimeReportError(f"These results were made without --{role}. Leave it out.")
        if source is None:
            continue
        path = _file_of_model(str(source)) if role == "model" else Path(source)
        digest = (
            table_sha256(path, Settings.parse(stored.settings.options()))
            if role in names
            else identify(path).sha256
        )
        if role not in recorded or names.get(role, "").removeprefix("training ") in _IN_MEMORY:
            text = "it was an object in memory, so no file’s hash was recorded"
            outcomes.append(Outcome(role, "skip", text))
        elif digest == recorded[role]:
            outcomes.append(Outcome.of(role, True, f"{path.name} has the recorded SHA-256"))
        else:
            has_pictures = stored.settings.image and role in names
            what = f"{path.name}, or a picture that it names," if has_pictures else path.name
            text = f"{what} has changed: its SHA-256 is {digest}, not {recorded[role]}"
            outcomes.append(Outcome.of(role, False, text))
    return outcomes


def table_sha256(path: Path, settings: Settings) -> str | None:
    """A table's hash as results record it, which covers any pictures that it names."""
    if settings.image is None:
        return identify(path).sha256
    from limereport.encoding.images import data_sha256

    return data_sha256(path, settings)


def _file_of_model(given: str) -> Path:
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
