"""Perturbs pictures by greying out regions (superpixels), as lime's image explainer does."""

import base64
import io
import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from PIL import Image

from limereport.common.arrays import Bools, Floats, Ints, Texts
from limereport.encoding.images import Pixels
from limereport.encoding.media import PreparedMedia
from limereport.errors import LimeReportError
from limereport.execution.workers import Workers
from limereport.options.settings import Settings
from limereport.results.pictures import Picture, Pin, Thumbnail
from limereport.spaces.base import Components, StockRun
from limereport.spaces.masked import MaskedSpace, Originals

MAX_BYTES = 2**30  # of all analysed pictures, which are held in memory together
_ONE_STOCK_RUN_AT_A_TIME = threading.Lock()
_SIDE = 320  # pixels of a thumbnail: legible in print, and small enough to store in the results
_OUTLINES = {"raises": (29, 90, 158), "lowers": (224, 138, 60), "withheld": (88, 98, 115)}
# The marks that each thumbnail shows. Unmarked regions are numbered too, since SHAP may name any.
_PANELS = (("raises", "lowers"), ("withheld", ""))
# Fills a removed region. lime's default is its mean colour, which leaves a plain region unchanged.
GREY = 128
# A copy with its longer side in this range is segmented. lime's settings suit the upper end.
_SMALLEST_SIDE, _LARGEST_SIDE = 64, 224
# The size of a batch. A network needs many times its input's memory.
_MOST_IMAGES, _MOST_BYTES = 64, 2**23


@dataclass(frozen=True)
class Mosaic:
    """A picture cut into regions."""

    pixels: Pixels
    grid: Ints  # each pixel's region, at the size that was segmented

    @classmethod
    def by_quickshift(cls, pixels: Pixels) -> Self:
        """Cut a picture as lime does, but with a kernel in proportion to its size."""
        from skimage.segmentation import quickshift

        small = _working_copy(pixels)
        kernel = 4 * max(small.shape) / _LARGEST_SIDE
        return cls._of(pixels, quickshift(small, 0.2, kernel_size=kernel, max_dist=200, rng=0))

    def by_slic(self) -> Self:
        """Return the same picture, cut by another method into about as many regions."""
        from skimage.segmentation import slic

        return self._of(self.pixels, slic(_working_copy(self.pixels), len(self.names), sigma=1))

    @classmethod
    def _of(cls, pixels: Pixels, labels: Ints) -> Self:
        # A very small picture has no pixel in some regions of its enlarged copy.
        if pixels[..., 0].size < labels.size:
            labels = resample(labels, pixels.shape)
        numbers = np.unique(labels, return_inverse=True)[1]
        return cls(pixels, numbers.reshape(labels.shape).astype(np.uint16))

    @cached_property
    def names(self) -> list[str]:
        return [f"region {slot + 1}" for slot in range(int(self.grid.max()) + 1)]

    @property
    def areas(self) -> Floats:
        """Each region's share of the picture."""
        return np.bincount(self.grid.ravel()) / self.grid.size

    @property
    def segments(self) -> Ints:
        """Each pixel's region, at the picture's own size."""
        return resample(self.grid, self.pixels.shape)

    @property
    def batch_size(self) -> int:
        return max(1, min(_MOST_IMAGES, _MOST_BYTES // self.pixels.nbytes))

    @cached_property
    def _stretches(self) -> tuple[Ints, Ints]:
        """The region and the length of each run of the picture's bytes that lies in one region."""
        flat = self.segments.ravel()
        starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
        return flat[starts], 3 * np.diff(starts, append=len(flat))

    def altered(self, kept: Bools) -> Pixels:
        """Return a copy of the picture for each row of `kept`, which is a mask of its regions."""
        regions, lengths = self._stretches
        copies = np.repeat(kept.astype(np.uint8).take(regions, axis=1), lengths, axis=1)
        # Bytes wrap around, so this is exact, and it is several times quicker than `np.where`.
        copies *= self.pixels.ravel() - np.uint8(GREY)
        copies += np.uint8(GREY)
        return copies.reshape(len(kept), *self.pixels.shape)

    def by_pixel(self, weights: Floats) -> Floats:
        """Return a weight for each pixel, by spreading each region's weight evenly over it."""
        return (weights[: len(self.names)] / self.areas)[self.grid].ravel()


def resample(labels: Ints, shape: tuple[int, ...]) -> Ints:
    """Return a map of regions at another height and width."""
    down, across = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for new, old in zip(shape[:2], labels.shape, strict=True)
    )
    return np.asarray(labels[np.ix_(down, across)])


def scaled(pixels: Pixels, side: int) -> Pixels:
    """Return the picture resized so that its longer side is `side`. Enlarging adds no colours."""
    factor = side / max(pixels.shape[:2])
    size: Any = tuple(max(1, round(length * factor)) for length in pixels.shape[1::-1])
    method = Image.Resampling.NEAREST if factor > 1 else Image.Resampling.LANCZOS
    return np.array(Image.fromarray(pixels).resize(size, method))


def _working_copy(pixels: Pixels) -> Pixels:
    return scaled(pixels, min(max(*pixels.shape[:2], _SMALLEST_SIDE), _LARGEST_SIDE))


class ImageSpace(MaskedSpace[Mosaic]):
    """The analysed pictures, with lime's kernel. A copy keeps each region with probability ½."""

    kind = "image"
    default_width = 0.25
    distance_unit = 1.0
    masks_cover_all_sizes = False

    def draw_masks(self, rng: np.random.Generator, samples: int, parts: int) -> Bools:
        return rng.integers(2, size=(samples, parts), dtype=bool)

    def describe(self, feature: Ints, names: tuple[str, ...]) -> Components:
        components = replace(super().describe(feature, names), comparable=False)
        for value, item in zip(components.value, self.items, strict=True):
            value[: len(item.names)] = [f"{area:.1%} of the area" for area in item.areas]
        return components

    def stock_run(self, row: int, rng: np.random.Generator) -> StockRun:
        """Explain a row with the lime library, which is given our regions so weights compare."""
        from unittest.mock import patch

        from lime import lime_image

        item = self.items[row]
        # lime offers no way to turn its progress bar off.
        with _ONE_STOCK_RUN_AT_A_TIME, patch.object(lime_image, "tqdm", iter):
            result = self.ask_stock(
                lime_image.LimeImageExplainer,
                item.pixels,
                row,
                rng,
                segmentation_fn=lambda _: item.segments,
                hide_color=GREY,
                batch_size=item.batch_size,
                random_seed=0,
            )
        return StockRun(dict(result.local_exp[0]), result.score, result.local_pred[0])

    def illustrate(self, item: Mosaic, marks: Texts) -> Picture:
        return Picture(thumbnails=draw_thumbnails(item, marks))

    def recut(self) -> "ImageSpace":
        """Return the same pictures under another segmentation, for a single run."""
        settings = self.settings.model_copy(update={"runs": 1})
        return ImageSpace(self.originals, [item.by_slic() for item in self.items], settings)


def image_space(
    prepared: PreparedMedia, originals: Originals, settings: Settings, workers: Workers
) -> ImageSpace:
    """Read the analysed pictures, and cut each into regions."""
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


def draw_thumbnails(mosaic: Mosaic, marks: Texts) -> list[Thumbnail]:
    """Return the picture, and a thumbnail with numbered regions for each of `_PANELS`."""
    from scipy.ndimage import distance_transform_edt
    from skimage.segmentation import find_boundaries

    pixels = scaled(mosaic.pixels, _SIDE)
    regions = resample(mosaic.grid, pixels.shape)
    # A tall picture is widened to a square, or its card would outgrow a page.
    margin = ((0, 0), (0, _SIDE - pixels.shape[1]))
    pixels = np.pad(pixels, (*margin, (0, 0)), constant_values=255)
    regions = np.pad(regions, margin, constant_values=len(marks))
    edges = find_boundaries(regions)
    depth = distance_transform_edt(np.pad(~edges, 1))[1:-1, 1:-1]
    faded = pixels // 3 + 170
    faded[edges] -= 20

    thumbnails = [Thumbnail(jpeg=_encode(pixels))]
    for kinds in _PANELS:
        panel, pins = faded.copy(), []
        for slot in np.flatnonzero(np.isin(marks, kinds)).tolist():
            inside = regions == slot
            if marks[slot]:
                panel[inside] = pixels[inside]
                panel[inside & (depth < 2)] = _OUTLINES[marks[slot]]
            innermost = np.unravel_index(np.where(inside, depth, -1).argmax(), depth.shape)
            y, x = np.round((np.array(innermost) + 0.5) / depth.shape, 3)
            pins.append(Pin(number=slot + 1, mark=marks[slot], x=x, y=y))
        if pins:
            thumbnails.append(Thumbnail(jpeg=_encode(panel), pins=pins))
    return thumbnails


def _encode(pixels: Pixels) -> str:
    """Return a JPEG in base64. It is made from bare pixels, so it has none of the file's tags."""
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=80, subsampling=0)
    return base64.b64encode(stream.getvalue()).decode()
