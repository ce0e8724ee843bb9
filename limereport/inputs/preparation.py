"""Reads a model and its data, and checks them against each other."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from limereport.inputs.adapting import adapt, check_repeatable, check_varies
from limereport.inputs.calling import ModelFailure
from limereport.inputs.coders import Coder, DateCoder, Decoder
from limereport.inputs.dataset import Dataset, read_dataset
from limereport.inputs.inspection import read_schema
from limereport.inputs.labels import read_labels
from limereport.inputs.limits import check_features
from limereport.inputs.loading import Loaded, load_model
from limereport.inputs.prepared import Model, Prepared
from limereport.inputs.schema import Schema
from limereport.inputs.scoring import Scorer, check_usable, find_scorer, owner_of
from limereport.inputs.spelling import count_alternatives, respelled, settle_spelling
from limereport.settings import Settings

_TRIAL_ROWS = 64


def prepare(model: Any, data: Any, settings: Settings, train: Any = None) -> Prepared:
    """Read a model and its data, and refuse any pair that cannot be explained rightly.

    `model` is a path, `file.py:name`, `module:name`, an object or a function. `data` and `train`
    are each a path, a pandas or Polars frame, or a NumPy array.
    """
    loaded = load_model(model, settings.trust)
    check_usable(loaded.estimator, loaded.source.name)
    scorer = find_scorer(loaded.estimator, loaded.source.name, settings.output)
    schema = read_schema(owner_of(loaded.estimator))
    check_features((schema.count or 0) - len(schema.unused))
    classes = [label for label in scorer.classes if np.ndim(label) == 0]
    dataset = read_dataset(data, train, schema, classes, settings)

    adapted, decoder, notes = _adapt_to(dataset, loaded, scorer, schema, settings)
    check_varies(adapted, lambda values: adapted.call(decoder(values)), dataset.values)

    first, last = dataset.parts[0], dataset.parts[-1]
    columns = [part.target() for part in dataset.parts]
    labels = [None if column is None else read_labels(column, adapted) for column in columns]
    rows = dataset.values[: len(first.cells.frame)]
    notes = [note for part in dataset.parts for note in part.table.notes] + dataset.notes + notes
    return Prepared(
        model=adapted,
        features=dataset.features,
        decode=decoder,
        data=rows,
        train=rows if train is None else dataset.values[len(rows) :],
        data_source=first.source(),
        train_source=None if train is None else last.source(),
        target=labels[0],
        train_target=labels[-1],
        ids=dataset.ids,
        groups=dataset.groups,
        ignored=tuple(n for i, n in enumerate(first.table.names) if i not in first.layout.used),
        notes=tuple(dict.fromkeys(notes)),
    )


def _adapt_to(
    dataset: Dataset, loaded: Loaded, scorer: Scorer, schema: Schema, settings: Settings
) -> tuple[Model, Decoder, list[str]]:
    """Adapt the model in the first form of input that it accepts."""
    count = len(dataset.values)
    rows = dataset.values[np.linspace(0, count - 1, min(count, _TRIAL_ROWS)).astype(int)]
    target = dataset.parts[-1].target()
    two_labels = False
    if target is not None and scorer.scale is None:
        two_labels = sum(not target.is_gap(value) for value in target.distinct()[1]) == 2

    failures = []
    for decoder, takes_arrays, remark in _input_forms(dataset, schema):
        sample = decoder(rows)
        try:
            model, notes = adapt(
                loaded,
                scorer,
                sample,
                output=settings.output,
                takes_arrays=takes_arrays,
                two_labels=two_labels,
                unread=[slot.label for slot in decoder.slots if slot.coder is None],
            )
        except ModelFailure as failure:
            failures.append(failure)
            continue
        check_repeatable(model, sample)
        decoder, spelling = settle_spelling(model, decoder, rows, schema)
        return model, decoder, notes + remark + spelling
    raise failures[0]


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
