"""A picture and its marked regions, small enough to store."""

import base64
import io

import numpy as np
from PIL import Image
from scipy.ndimage import binary_erosion, distance_transform_edt
from skimage.segmentation import find_boundaries

from limereport.arrays import Bools, Texts
from limereport.inputs.images import Pixels
from limereport.results.pictures import Pin, Thumbnail
from limereport.spaces.regions import Mosaic, resample, scaled

_SIDE = 320
_OUTLINES = {"raises": (29, 90, 158), "lowers": (224, 138, 60), "withheld": (88, 98, 115)}
_PANELS = {"Holds across runs": ("raises", "lowers"), "May not be quoted": ("withheld",)}


def draw_thumbnails(mosaic: Mosaic, marks: Texts) -> list[Thumbnail]:
    pixels = scaled(mosaic.pixels, _SIDE)
    regions = resample(mosaic.grid, pixels.shape)
    # A tall picture is widened to a square, or its card would outgrow a page.
    margin = ((0, 0), (0, _SIDE - pixels.shape[1]))
    pixels = np.pad(pixels, (*margin, (0, 0)), constant_values=255)
    regions = np.pad(regions, margin, constant_values=len(marks))
    faded = pixels // 3 + 170
    faded[find_boundaries(regions, mode="inner")] -= 25

    thumbnails = [Thumbnail(title="As the model gets it", jpeg=_encode(pixels))]
    for title, kinds in _PANELS.items():
        panel, pins = faded.copy(), []
        for slot in np.flatnonzero(np.isin(marks, kinds)).tolist():
            inside = regions == slot
            panel[inside] = pixels[inside]
            panel[inside & ~binary_erosion(inside, iterations=2)] = _OUTLINES[marks[slot]]
            x, y = _innermost(inside)
            pins.append(Pin(number=slot + 1, mark=marks[slot], x=x, y=y))
        if pins:
            thumbnails.append(Thumbnail(title=title, jpeg=_encode(panel), pins=pins))
    return thumbnails


def _innermost(inside: Bools) -> tuple[float, float]:
    depth = distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
    y, x = (np.array(np.unravel_index(depth.argmax(), depth.shape)) + 0.5) / depth.shape
    return round(x, 3), round(y, 3)


def _encode(pixels: Pixels) -> str:
    """Made from bare pixels, so that no metadata of the file comes along."""
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=80, subsampling=0)
    return base64.b64encode(stream.getvalue()).decode()
