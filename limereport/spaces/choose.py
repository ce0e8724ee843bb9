"""The one place that knows which kinds of data there are."""

from collections.abc import Iterator
from contextlib import contextmanager

from limereport.common.arrays import Ints
from limereport.encoding.media import PreparedMedia
from limereport.encoding.prepared import Prepared
from limereport.execution.workers import Workers
from limereport.options.settings import Settings
from limereport.spaces.base import Space
from limereport.spaces.image import image_space
from limereport.spaces.masked import score_originals
from limereport.spaces.scorer import Scorer
from limereport.spaces.tabular import ReplicaUse, tabular_space
from limereport.spaces.text import text_space


@contextmanager
def open_space(
    prepared: Prepared,
    numbers: Ints,
    settings: Settings,
    workers: Workers,
    replica_use: ReplicaUse = "auto",
) -> Iterator[Space]:
    """Open the space of the data's rows `numbers`. The workers hold the model meanwhile."""
    predict = prepared.predict_copies if isinstance(prepared, PreparedMedia) else prepared.predict
    with workers.share(Scorer(predict, prepared.model.thread_safe)) as scorer:
        if not isinstance(prepared, PreparedMedia):
            with tabular_space(prepared, numbers, settings, scorer, workers, replica_use) as space:
                yield space
            return
        originals = score_originals(prepared, numbers, settings, scorer)
        if settings.text is not None:
            yield text_space(prepared, originals, settings)
        else:
            yield image_space(prepared, originals, settings, workers)
