"""Reads the pictures that a table names, and checks a model against them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from limereport.common.arrays import Floats
from limereport.encoding.dataset import Dataset, LoadedTable
from limereport.encoding.media import read_column
from limereport.encoding.probing import Match, try_sample
from limereport.errors import LimeReportError, cause
from limereport.models.calling import ModelFailure
from limereport.models.loading import LoadedModel
from limereport.options.settings import Settings
from limereport.tables.cells import Quoter

Pixels = NDArray[np.uint8]  # (height, width, 3), or a batch of those

_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "PPM")


@dataclass(frozen=True)
class ImageFiles:
    """Feeds a model the pictures that the rows name."""

    paths: Sequence[Path]
    redacted: bool

    def original(self, row: Floats) -> Pixels:
        position = int(row[-1])
        try:
            return read_pixels(self.paths[position])
        except LimeReportError:
            if not self.redacted:
                raise
        raise LimeReportError(
            f"Cannot read the picture of row {position:,}. Save it as PNG or JPEG."
        )

    def with_copies(self, row: Floats, copies: Any) -> Pixels:
        return np.asarray(copies)

    def __call__(self, values: Floats) -> Pixels:
        return np.stack([self.original(row) for row in values])

    def trial_batch(self) -> Pixels:
        """Make several inputs of one size, whatever the sizes of the other files."""
        first = self.original(np.zeros(1))
        return np.stack([first, first[::-1], first // 2, 255 - first])


def read_pixels(path: Path) -> Pixels:
    """Read a picture as a viewer shows it: upright, in 8-bit RGB, and on white."""
    try:
        with Image.open(path, formats=_FORMATS) as file:
            image = ImageOps.exif_transpose(file)
        # Pillow would clip these to 255.
        if image.mode.startswith("I;16"):
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.mode in ("I", "F"):
            raise ValueError("its 32-bit pixels have no fixed range")
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return np.array(image.convert("RGB"))
    except Exception as error:
        raise LimeReportError(
            f"Cannot read {path.name} as a picture ({cause(error)}). Save it as PNG or JPEG."
        ) from error


def match_images(loaded: LoadedModel, data: Any, train: Any, settings: Settings) -> Match:
    """Find the pictures, and check that the model takes them as an array."""
    dataset, files = _read_images(data, train, settings)
    try:
        redacted = [settings.image] if files.redacted else []
        model, notes = try_sample(loaded, dataset.parts, files.trial_batch(), redacted=redacted)
    except ModelFailure as failure:
        raise LimeReportError(
            f"With --image, a model takes a uint8 array of shape (n, height, width, 3). {failure}"
        ) from failure
    return Match(dataset, model, files, notes)


def _read_images(data: Any, train: Any, settings: Settings) -> tuple[Dataset, ImageFiles]:
    """Find the file that each row names. The hash of each table then covers its files too."""
    dataset, cells = read_column("image", data, train, settings)
    parts: list[LoadedTable] = []
    paths: list[Path] = []
    for part, given in zip(dataset.parts, (data, train), strict=False):
        folder = Path(given).parent if isinstance(given, str | PathLike) else Path.cwd()
        names = cells[len(paths) : len(paths) + len(part)]
        found = [_find_picture(folder, cell, row, part) for row, cell in enumerate(names)]
        source = part.source().covering(found)
        parts.append(replace(part, table=replace(part.table, source=source)))
        paths += found
    files = ImageFiles(paths, Quoter(settings).hides(str(settings.image)))
    return replace(dataset, parts=parts), files


def data_sha256(path: Path, settings: Settings) -> str | None:
    """Hash a table of pictures, together with the files that it names."""
    unset = {name: Settings.model_fields[name].default for name in ("target", "id", "group")}
    only = settings.model_copy(update=unset)
    return _read_images(path, None, only)[0].parts[0].source().sha256


def _find_picture(folder: Path, cell: str, row: int, part: LoadedTable) -> Path:
    path = folder / cell.strip()
    with suppress(OSError):  # such as a text that is too long for a file's name
        if path.is_file():
            return path
    shown = Quoter(part.settings).quote(str(part.settings.image), [cell])
    raise LimeReportError(
        f"Row {row:,} of {part.table.source.name} names the picture {shown}, but there is "
        f"no such file. Paths count from {folder.resolve()}. Mend or remove that row."
    )
