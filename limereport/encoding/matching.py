"""Reads a model, its data and their labels, and checks them against each other."""

from dataclasses import replace
from typing import Any

import numpy as np

from limereport.common.arrays import Floats, Texts
from limereport.common.names import are_positions, as_text, fold
from limereport.encoding.dataset import open_data, read_inputs
from limereport.encoding.images import match_images
from limereport.encoding.lookups import with_lookups
from limereport.encoding.media import PreparedMedia
from limereport.encoding.prepared import Prepared
from limereport.encoding.probing import Match, match_table, spread_rows
from limereport.encoding.texts import match_texts
from limereport.errors import LimeReportError
from limereport.models.adapting import check_varies
from limereport.models.deciding import learn_threshold, may_hide_threshold
from limereport.models.loading import LoadedModel, load_model
from limereport.models.model import Model
from limereport.models.schema import Expectation
from limereport.options.settings import Settings
from limereport.tables.cells import OpenedTable
from limereport.tables.values import UNKNOWN, LevelIndex, RawColumn, fits, interpret

_YES_AND_NO = {"no": "0", "yes": "1"}
# Rows whose decisions show an unstated threshold. These leave it a narrow range, and cost little.
_THRESHOLD_ROWS, _THRESHOLD_TEXTS = 5000, 200


def prepare(model: Any, data: Any, settings: Settings, train: Any = None) -> Prepared:
    """Read a model and its data, and refuse any pair that cannot be explained rightly.

    `model` is a path, `file.py:name`, `module:name`, an object or a function. `data` and `train`
    are each a path, a pandas or Polars frame, or a NumPy array.
    """
    loaded = load_model(model, settings)
    if settings.image is not None:
        return _assemble(PreparedMedia, match_images(loaded, data, train, settings))
    if settings.text is not None:
        match = match_texts(loaded, data, train, settings)
        return _with_threshold(_assemble(PreparedMedia, match), _THRESHOLD_TEXTS)
    match = _match_rows(loaded, open_data(data, loaded.schema, settings), train, settings)
    return _with_threshold(with_lookups(_assemble(Prepared, match)), _THRESHOLD_ROWS)


def _match_rows(loaded: LoadedModel, table: OpenedTable, train: Any, settings: Settings) -> Match:
    """Match a model of tables to its data, and suggest --text for a column of sentences."""
    hints = {
        position: f"Column {name!r} holds sentences. To explain their words, give --text {name!r}."
        for position, name in enumerate(table.names)
        if _holds_sentences(table, position)
    }
    try:
        inputs = read_inputs(table, train, loaded.schema, loaded.classes, settings)
        match = match_table(loaded, inputs, loaded.schema)
        check_varies(
            match.model, lambda rows: match.model.call(match.decode(rows)), match.dataset.values
        )
    except LimeReportError as error:
        # A model that names its columns has said that it takes a table.
        if hints and not loaded.schema.names:
            error.args = (f"{error} {next(iter(hints.values()))}",)
        raise
    read = inputs.parts[0].positions.inputs.values()
    return replace(match, notes=match.notes + [hints[at] for at in read if at in hints])


def _holds_sentences(table: OpenedTable, position: int) -> bool:
    """Tell whether most first rows hold distinct texts of over three words, unlike names."""
    texts = {cell for cell in table.head[position] if isinstance(cell, str)}
    return 2 * sum(len(text.split()) > 3 for text in texts) > len(table.head)


def _with_threshold(prepared: Prepared, size: int) -> Prepared:
    """Learn the threshold from `size` real decisions, if the model may have an unstated one."""
    if not may_hide_threshold(prepared.model):
        return prepared
    count = len(prepared.data)
    rows = spread_rows(count + len(prepared.train) * (prepared.train is not prepared.data), size)
    tables = [(rows[rows < count], False), (rows[rows >= count] - count, True)]
    tables = [(chosen, train) for chosen, train in tables if len(chosen)]
    outputs = np.concatenate([prepared.outputs_of(*table) for table in tables])
    decisions = np.concatenate([prepared.decisions_of(*table) for table in tables])
    return replace(prepared, model=learn_threshold(prepared.model, outputs, decisions))


def _assemble(kind: type[Prepared], match: Match) -> Prepared:
    """Split the rows into the data and the training table, and read their labels."""
    dataset = match.dataset
    first, last = dataset.parts[0], dataset.parts[-1]
    columns = [part.target() for part in dataset.parts]
    labels = [None if column is None else _read_labels(column, match.model) for column in columns]
    rows = dataset.values[: len(first)]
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
        ids=None if first.positions.id is None else first.column(first.positions.id).texts(),
        groups=dataset.groups,
        doubts=dataset.doubts,
        ignored=tuple(n for i, n in enumerate(first.table.names) if i not in first.positions.used),
        notes=tuple(dict.fromkeys([*notes, *dataset.notes, *match.notes])),
    )


def _read_labels(column: RawColumn, model: Model) -> Texts | Floats:
    """Spell the true labels as the model's classes, or read numbers for a regression."""
    if model.task == "regression":
        return _read_numbers(column, model)
    if column.variants and fits(closest := column.closest_variant(model.outputs), model.outputs):
        column = closest
    codes, values = column.distinct()
    index = LevelIndex(model.outputs, column.decimal)
    labels = [index.find(value) for value in values]
    are_codes = are_positions(model.outputs)
    if (
        are_codes
        and model.task == "binary"
        and {fold(as_text(v)) for v in values} & _YES_AND_NO.keys()
    ):
        labels = [_YES_AND_NO.get(fold(as_text(value)), UNKNOWN) for value in values]
        column.table.notes.append(f"{column.where}: took yes as the model's class 1, and no as 0.")

    pairs = zip(labels, values, strict=True)
    is_strange = [label is UNKNOWN and not column.is_missing(cell) for label, cell in pairs]
    if any(is_strange):
        strange = column.quote(v for v, odd in zip(values, is_strange, strict=True) if odd)
        problem = (
            f"{column.where} holds {strange}, but the classes are {column.quote(model.outputs, 6)}."
        )
        if are_codes:
            # The labels were recoded for training, so even those that match may mean another class.
            column.table.notes.append(f"{problem} Recode it to have wrong predictions marked.")
            return np.full(len(codes), None, object)
        if np.array([*is_strange, False])[codes].mean() > 0.5:
            raise LimeReportError(f"{problem} Check --target, or spell the labels as in training.")
        column.table.notes.append(f"{problem} Those rows count as unlabelled.")
    spelled = [None if label is UNKNOWN else label for label in labels]
    return np.array([*spelled, None], object)[codes]


def _read_numbers(column: RawColumn, model: Model) -> Floats:
    """Return a regression's true values, or all NaN if they are not numbers."""
    # A regression predicts the codes of a labelled column, such as the points of a rating scale.
    if column.cells.dtype == "category" and column.variants:
        column = column.variant(next(iter(column.variants)))
    untyped = replace(column, table=replace(column.table, typed=False))
    series = interpret(untyped, Expectation()).series
    if series.dtype.kind not in "iufb":
        column.table.notes.append(
            f"{column.where} is not numeric, as the output of {model.source.name} is, "
            "so the two are not compared."
        )
        return np.full(len(series), np.nan)
    return series.to_numpy(np.float64, na_value=np.nan)
