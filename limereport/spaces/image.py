"""Pictures, explained by their superpixels."""

from dataclasses import replace

import numpy as np

from limereport.arrays import Bools, Ints, Texts
from limereport.encoding.images import Pixels
from limereport.encoding.media import PreparedMedia
from limereport.errors import LimeReportError
from limereport.results.pictures import Picture
from limereport.results.subject import Wording
from limereport.settings import Settings
from limereport.spaces.base import Components, StockRun
from limereport.spaces.hiding import HidingSpace, named_parts
from limereport.spaces.originals import Originals
from limereport.spaces.regions import Mosaic
from limereport.workers import Workers

MAX_BYTES = 2**30


class ImageSpace(HidingSpace[Mosaic]):
    kind = "image"
    default_width = 0.25
    distance_unit = 1.0
    orders = 12
    wording = Wording(
        kind="image",
        component="region",
        perturbation="copies of the picture, each with about half of its regions painted grey",
        weight="A region’s weight is how much higher the output is with it shown than greyed out.",
        baseline="the output on an all-grey picture",
        no_pick="Each picture has its own regions, which cannot be compared with another’s, so "
        "there is no submodular pick.",
    )

    def draw_masks(self, rng: np.random.Generator, samples: int, parts: int) -> Bools:
        return rng.integers(2, size=(samples, parts), dtype=bool)

    def describe(self, feature: Ints, names: tuple[str, ...]) -> Components:
        components = replace(named_parts(feature, names), comparable=False)
        if not (self.redacted or self.settings.redact_values):
            for value, item in zip(components.value, self.items, strict=True):
                value[: len(item.names)] = [f"{area:.1%} of the area" for area in item.areas]
        return components

    def stock_run(self, row: int, rng: np.random.Generator) -> StockRun:
        from limereport.spaces.hiding_stock import explain_image

        return explain_image(self, row, rng)

    def illustrate(self, item: Mosaic, marks: Texts) -> Picture:
        from limereport.spaces.thumbnails import draw_thumbnails

        height, width, _ = item.pixels.shape
        return Picture(
            caption=f"{width} × {height} pixels in {len(item.names)} regions. ▲ raises the output "
            "and ▼ lowers it. A grey outline marks a large weight that may not be quoted.",
            thumbnails=draw_thumbnails(item, marks),
        )

    def recut(self) -> "ImageSpace":
        """The same pictures under another segmentation, for a single run."""
        settings = self.settings.model_copy(update={"runs": 1})
        return ImageSpace(self.originals, [item.by_slic() for item in self.items], settings)


def image_space(
    prepared: PreparedMedia, originals: Originals, settings: Settings, workers: Workers
) -> ImageSpace:
    pictures, size = [], 0
    for row in originals.values:
        pictures.append(prepared.original(row))
        size += pictures[-1].nbytes
        if size > MAX_BYTES:
            raise LimeReportError(
                f"The pixels of {len(pictures):,} pictures take more than 1 GB. Lower --rows, or "
                "shrink the files to the size that the model uses."
            )
    return ImageSpace(originals, workers.map(_segment, None, pictures, "Segmenting"), settings)


def _segment(_: None, pixels: Pixels) -> Mosaic:
    return Mosaic.by_quickshift(pixels)
