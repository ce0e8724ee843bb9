"""Tries a model on samples of the data, to find the form of input that it takes."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from limereport.arrays import Floats
from limereport.encoding.dataset import Dataset
from limereport.encoding.decoder import Coder, DateCoder, Decoder
from limereport.encoding.spelling import count_alternatives, respelled, settle_spelling
from limereport.models.adapting import adapt
from limereport.models.calling import ModelFailure
from limereport.models.loading import LoadedModel
from limereport.models.model import Model
from limereport.models.schema import Schema
from limereport.settings import Settings

Decode = TypeVar("Decode", bound=Callable[[Floats], Any])


@dataclass(frozen=True)
class Match(Generic[Decode]):
    """A model, with data in a form that it accepts."""

    dataset: Dataset
    model: Model
    decode: Decode
    notes: list[str]


@dataclass(frozen=True)
class Trial:
    loaded: LoadedModel
    settings: Settings

    @property
    def classes(self) -> list[Any]:
        return self.loaded.classes

    def on_sample(
        self,
        dataset: Dataset,
        decode: Decode,
        sample: Any,
        takes_arrays: bool = False,
        unread: Sequence[Hashable] = (),
    ) -> Match[Decode]:
        """Raises ModelFailure where the model does not accept the sample."""
        target = dataset.parts[-1].target()
        two_labels = None
        if target is not None and self.loaded.needs_labels:
            two_labels = sum(not target.is_gap(value) for value in target.distinct()[1]) == 2
        model, notes = adapt(
            self.loaded,
            sample,
            takes_arrays=takes_arrays,
            two_labels=two_labels,
            unread=unread,
        )
        return Match(dataset, model, decode, notes)

    def on_table(self, dataset: Dataset, schema: Schema, size: int = 64) -> Match[Decoder]:
        """In the first form of table that the model accepts."""
        rows, failures = trial_rows(dataset, size), []
        for decoder, takes_arrays, remark in _input_forms(dataset, schema):
            unread = [slot.label for slot in decoder.slots if slot.coder is None]
            try:
                match = self.on_sample(dataset, decoder, decoder(rows), takes_arrays, unread)
            except ModelFailure as failure:
                failures.append(failure)
                continue
            decoder, spelling = settle_spelling(match.model, decoder, rows, schema)
            return replace(match, decode=decoder, notes=match.notes + remark + spelling)
        raise failures[0]


def trial_rows(dataset: Dataset, size: int) -> Floats:
    count = len(dataset.values)
    # Not `take`, which would first copy the whole table, since it is stored by column.
    rows: Floats = dataset.values[np.linspace(0, count - 1, min(count, size)).astype(int)]
    return rows


def _input_forms(dataset: Dataset, schema: Schema) -> Iterator[tuple[Decoder, bool, list[str]]]:
    """Forms that a model may take without saying so, the likeliest first."""
    decoder, table = dataset.decoder, dataset.parts[0].table
    arrays = schema.takes_arrays or (schema.count is None and not table.headed)
    yield decoder, arrays, []
    changes: list[Callable[[Coder | None], Coder | None]] = [_other_dates]
    changes += [partial(respelled, alternative=i) for i in range(count_alternatives(decoder))]
    for change in changes:
        if (other := decoder.with_coders(change)) is not decoder:
            yield other, arrays, []
    if schema.names is None:
        form = "a DataFrame" if arrays else "an array, with the columns in the data's order"
        yield decoder, not arrays, [f"Passed the model {form}."]


def _other_dates(coder: Coder | None) -> Coder | None:
    if isinstance(coder, DateCoder) and coder.spelling:
        return replace(coder, respell=not coder.respell)
    return coder
