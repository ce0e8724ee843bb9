"""Reads a model and its data, and checks them against each other."""

from dataclasses import replace
from typing import Any

from limereport.encoding.dataset import read_dataset
from limereport.encoding.images import match_images
from limereport.encoding.labels import read_labels
from limereport.encoding.lookups import with_lookups
from limereport.encoding.media import PreparedMedia
from limereport.encoding.prepared import Prepared
from limereport.encoding.texts import match_texts
from limereport.encoding.trial import Match, Trial, trial_rows
from limereport.models.adapting import check_varies
from limereport.models.deciding import learn_threshold
from limereport.models.loading import load_model
from limereport.settings import Settings
from limereport.tables.limits import check_features


def prepare(model: Any, data: Any, settings: Settings, train: Any = None) -> Prepared:
    """Read a model and its data, and refuse any pair that cannot be explained rightly.

    `model` is a path, `file.py:name`, `module:name`, an object or a function. `data` and `train`
    are each a path, a pandas or Polars frame, or a NumPy array.
    """
    loaded = load_model(model, settings)
    trial = Trial(loaded, settings)
    if settings.image is not None:
        return _assemble(PreparedMedia, match_images(trial, data, train), settings)
    schema = loaded.schema
    if settings.text is not None:
        return _assemble(PreparedMedia, match_texts(trial, schema, data, train), settings)

    check_features((schema.count or 0) - len(schema.unused))
    dataset = read_dataset(data, train, schema, trial.classes, settings)
    match = trial.on_table(dataset, schema)
    match = replace(
        match, model=learn_threshold(match.model, match.decode(trial_rows(dataset, 5000)))
    )
    check_varies(match.model, lambda values: match.model.call(match.decode(values)), dataset.values)
    return with_lookups(_assemble(Prepared, match, settings))


def _assemble(kind: type[Prepared], match: Match[Any], settings: Settings) -> Prepared:
    dataset = match.dataset
    first, last = dataset.parts[0], dataset.parts[-1]
    columns = [part.target() for part in dataset.parts]
    labels = [None if column is None else read_labels(column, match.model) for column in columns]
    rows = dataset.values[: len(first.cells.frame)]
    notes = [note for part in dataset.parts for note in part.table.notes]
    return kind(
        model=match.model,
        features=dataset.features,
        decode=match.decode,
        data=rows,
        train=rows if last is first else dataset.values[len(rows) :],
        data_source=first.source(),
        train_source=None if last is first else last.source(),
        target=labels[0],
        train_target=labels[-1],
        ids=dataset.ids,
        groups=dataset.groups,
        ignored=tuple(n for i, n in enumerate(first.table.names) if i not in first.layout.used),
        notes=tuple(dict.fromkeys(notes + dataset.notes + match.notes)),
    )
