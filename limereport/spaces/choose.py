"""The one place that knows which kinds of data there are."""

from collections.abc import Iterator
from contextlib import contextmanager

from limereport.arrays import Ints
from limereport.inputs.prepared import Prepared
from limereport.settings import Settings
from limereport.spaces.base import Space
from limereport.spaces.scorer import Scorer
from limereport.spaces.tabular import tabular_space
from limereport.workers import Workers


@contextmanager
def open_space(
    prepared: Prepared, numbers: Ints, settings: Settings, workers: Workers
) -> Iterator[Space]:
    """The space of the data's rows `numbers`. The workers hold the model while it is open."""
    with workers.share(Scorer(prepared.predict, prepared.model.thread_safe)) as scorer:
        yield tabular_space(prepared, numbers, settings, scorer)
