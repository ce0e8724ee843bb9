"""Finds the files that a user names, and the optional libraries that read them."""

import hashlib
import importlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from limereport.errors import LimeReportError

EXCEL = (".xlsx", ".xlsm")
JSON_LINES = (".jsonl", ".ndjson", ".json")
# These formats store each column with its type.
TYPED_FORMATS = {
    ".parquet": "Parquet",
    ".pq": "Parquet",
    ".feather": "Feather",
    ".arrow": "Feather",
    ".dta": "Stata",
    ".sas7bdat": "SAS",
    ".xpt": "SAS transport",
    ".sav": "SPSS",
    ".zsav": "SPSS",
}


@dataclass(frozen=True)
class Source:
    """Names a file or object that was read. The name is never a path."""

    name: str
    sha256: str | None = None

    def covering(self, paths: Iterable[Path]) -> "Source":
        """Return this source with one hash of itself and of the files that it names."""
        hashes = "".join(str(source.sha256) for source in (self, *map(identify, paths)))
        return Source(self.name, hashlib.sha256(hashes.encode()).hexdigest())


def identify(path: Path) -> Source:
    """Return the name and hash of a file that must exist and hold something."""
    if path.is_dir():
        raise LimeReportError(f"{path} is a folder. Name a file.")
    if not path.is_file():
        raise LimeReportError(f"There is no file {path}. Check the path.")
    if path.stat().st_size == 0:
        raise LimeReportError(f"{path.name} is empty. Save or export it again.")
    try:
        with path.open("rb") as file:
            return Source(path.name, hashlib.file_digest(file, "sha256").hexdigest())
    except OSError as error:
        raise LimeReportError(f"Cannot open {path}: {error.strerror}.") from None


def require(module: str, purpose: str) -> Any:
    """Import an optional library."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise LimeReportError(
            f"{purpose} needs {package}. Install it with: pip install {package}"
        ) from error
