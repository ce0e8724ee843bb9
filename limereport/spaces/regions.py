"""A picture as its superpixels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from PIL import Image

from limereport.arrays import Bools, Floats, Ints
from limereport.encoding.images import Pixels

# lime's own default is each region's mean colour, under which a plain region never changes.
GREY = 128
# A copy with its longer side in this range is segmented. lime's settings suit the upper end.
_SMALLEST_SIDE, _LARGEST_SIDE = 64, 224
_MOST_IMAGES, _MOST_BYTES = 64, 2**23


@dataclass(frozen=True)
class Mosaic:
    pixels: Pixels
    grid: Ints  # each pixel's region, at the size that was segmented

    @classmethod
    def by_quickshift(cls, pixels: Pixels) -> Self:
        """lime's segmentation, with its kernel in proportion to the picture."""
        from skimage.segmentation import quickshift

        small = _working_copy(pixels)
        kernel = 4 * max(small.shape) / _LARGEST_SIDE
        return cls._of(pixels, quickshift(small, 0.2, kernel_size=kernel, max_dist=200, rng=0))

    def by_slic(self) -> Self:
        """The same picture, cut by another method into about as many regions."""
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
        """The picture's bytes as stretches that lie in one region: that region, and the length."""
        flat = self.segments.ravel()
        starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
        return flat[starts], 3 * np.diff(starts, append=len(flat))

    def altered(self, kept: Bools) -> Pixels:
        regions, lengths = self._stretches
        copies = np.repeat(kept.astype(np.uint8).take(regions, axis=1), lengths, axis=1)
        # Bytes wrap around, so this is exact, and it is several times quicker than `np.where`.
        copies *= self.pixels.ravel() - np.uint8(GREY)
        copies += np.uint8(GREY)
        return copies.reshape(len(kept), *self.pixels.shape)

    def by_pixel(self, weights: Floats) -> Floats:
        """Each region's weight, spread evenly over its pixels."""
        return (weights[: len(self.names)] / self.areas)[self.grid].ravel()


def resample(labels: Ints, shape: tuple[int, ...]) -> Ints:
    """A map of regions at another height and width."""
    down, across = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for new, old in zip(shape[:2], labels.shape, strict=True)
    )
    return np.asarray(labels[np.ix_(down, across)])


def scaled(pixels: Pixels, side: int) -> Pixels:
    """The picture with this longer side. Enlarging invents no colours."""
    factor = side / max(pixels.shape[:2])
    size: Any = tuple(max(1, round(length * factor)) for length in pixels.shape[1::-1])
    method = Image.Resampling.NEAREST if factor > 1 else Image.Resampling.LANCZOS
    return np.array(Image.fromarray(pixels).resize(size, method))


def _working_copy(pixels: Pixels) -> Pixels:
    return scaled(pixels, min(max(*pixels.shape[:2], _SMALLEST_SIDE), _LARGEST_SIDE))
