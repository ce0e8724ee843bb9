"""A picture and its marked regions, small enough to store."""

import base64
import io

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt
from skimage.segmentation import find_boundaries

from limereport.arrays import Texts
from limereport.encoding.images import Pixels
from limereport.results.pictures import Pin, Thumbnail
from limereport.spaces.regions import Mosaic, resample, scaled

_SIDE = 320
_OUTLINES = {"raises": (29, 90, 158), "lowers": (224, 138, 60), "withheld": (88, 98, 115)}
# Every region is numbered in one of them, since SHAP may name any.
_PANELS = {"Hold across runs": ("raises", "lowers"), "May not be quoted": ("withheld", "")}


def draw_thumbnails(mosaic: Mosaic, marks: Texts) -> list[Thumbnail]:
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

    thumbnails = [Thumbnail(title="As the model gets it", jpeg=_encode(pixels))]
    for title, kinds in _PANELS.items():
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
            thumbnails.append(Thumbnail(title=title, jpeg=_encode(panel), pins=pins))
    return thumbnails


def _encode(pixels: Pixels) -> str:
    """Made from bare pixels, so that no metadata of the file comes along."""
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=80, subsampling=0)
    return base64.b64encode(stream.getvalue()).decode()
