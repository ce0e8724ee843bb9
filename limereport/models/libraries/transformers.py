"""Reads the pipelines of transformers that classify texts or pictures."""

from functools import partial
from typing import Any

from limereport.models.labelled import score_table
from limereport.models.schema import Schema
from limereport.models.scoring import Scoring
from limereport.models.structure import is_a
from limereport.options.settings import Settings

# A pipeline scores one input at a time by default. Larger batches than this only cost memory.
_BATCH_SIZE = 32


def read_schema(pipeline: Any) -> Schema:
    return Schema()


def read_scoring(pipeline: Any, settings: Settings) -> Scoring | None:
    """Ask for the score of every label, where a pipeline gives only its top labels by default."""
    if is_a(pipeline, "TextClassificationPipeline"):
        # Texts of different lengths can share a batch only if they can be padded.
        batch_size = _BATCH_SIZE if pipeline.tokenizer.pad_token else 1
        classify = partial(pipeline, top_k=None, truncation=True, batch_size=batch_size)
    elif is_a(pipeline, "ImageClassificationPipeline"):
        classify = partial(_classify_pictures, pipeline)
    else:
        return None
    labels = dict.fromkeys(label for _, label in sorted(pipeline.model.config.id2label.items()))
    return Scoring(partial(score_table, classify, list(labels)), None)


def _classify_pictures(pipeline: Any, pictures: Any) -> Any:
    from PIL import Image

    images = [Image.fromarray(picture) for picture in pictures]
    return pipeline(images, top_k=pipeline.model.config.num_labels, batch_size=_BATCH_SIZE)
