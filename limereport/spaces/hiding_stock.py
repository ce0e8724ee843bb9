"""A text through stock `LimeTextExplainer`, and a picture through `LimeImageExplainer`.

lime gets our words and regions, so that its weights fit our slots, and our ridge for short texts.
"""

from functools import partial
from types import FunctionType
from typing import Any

import numpy as np
from lime import lime_image
from lime.lime_text import LimeTextExplainer
from sklearn.linear_model import Ridge

from limereport.arrays import Floats
from limereport.spaces.base import StockRun
from limereport.spaces.hiding import HidingSpace
from limereport.spaces.regions import GREY, Mosaic
from limereport.spaces.words import Passage


class _QuietImageExplainer(lime_image.LimeImageExplainer):  # type: ignore[misc]
    """lime's own code, without the progress bar that it offers no way to turn off."""

    data_labels = FunctionType(
        lime_image.LimeImageExplainer.data_labels.__code__, vars(lime_image) | {"tqdm": iter}
    )


def explain_text(space: HidingSpace[Passage], row: int, rng: np.random.Generator) -> StockRun:
    item = space.items[row]
    explainer = partial(LimeTextExplainer, split_expression=lambda _: item.words)
    result = _explain(explainer, item.text, space, row, rng)
    word = result.domain_mapper.indexed_string.word
    weights = {item.names.index(word(own)): weight for own, weight in result.local_exp[0]}
    return StockRun(weights, result.score, result.local_pred[0])


def explain_image(space: HidingSpace[Mosaic], row: int, rng: np.random.Generator) -> StockRun:
    item = space.items[row]
    result = _explain(
        _QuietImageExplainer,
        item.pixels,
        space,
        row,
        rng,
        segmentation_fn=lambda _: item.segments,
        hide_color=GREY,
        batch_size=item.batch_size,
        random_seed=0,
    )
    return StockRun(dict(result.local_exp[0]), result.score, result.local_pred[0])


def _explain(
    explainer: Any,
    instance: Any,
    space: HidingSpace[Any],
    row: int,
    rng: np.random.Generator,
    **options: Any,
) -> Any:
    settings, size = space.settings, space.items[row].batch_size

    def predict(copies: Any) -> Floats:
        batches = [space.score(row, copies[at : at + size]) for at in range(0, len(copies), size)]
        return np.concatenate(batches)[:, [space.rows.explained[row]]]

    return explainer(
        kernel_width=space.kernel_width,
        feature_selection=settings.selection,
        random_state=int(rng.integers(2**32)),
    ).explain_instance(
        instance,
        predict,
        labels=(0,),
        top_labels=None,
        num_features=settings.top,
        num_samples=settings.samples,
        model_regressor=Ridge(alpha=space.ridge_of(row)),
        **options,
    )
