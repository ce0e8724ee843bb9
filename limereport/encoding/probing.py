"""Finds a form of the table that a model accepts, where the model does not state one.

The candidates are a pandas frame, a Polars frame or an array, with each column in one of its forms.
A model that raises on a candidate rules it out. `choosing` then decides among the rest.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import chain, combinations, islice, product
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.arrays import Floats, Ints
from limereport.encoding.choosing import FormChooser
from limereport.encoding.dataset import Dataset, LoadedTable, ModelInputs
from limereport.encoding.forms import DATE_FORMS, Form
from limereport.encoding.prepared import Doubt
from limereport.models.adapting import adapt
from limereport.models.calling import MODEL_ERRORS, Caller, ModelFailure
from limereport.models.loading import LoadedModel
from limereport.models.model import Model
from limereport.models.schema import Schema
from limereport.models.structure import has_custom_code, owner_of
from limereport.tables.cells import Quoter

# Rows on which a model must not raise, and rows on which its outputs are compared. They are enough
# to meet the common values, and each call is still quick. Texts are costly, so they get fewer.
_TRIAL_ROWS, _COMPARED_ROWS, TRIAL_TEXTS = 64, 256, 16
# These end the search for a model that accepts nothing. An attempt is one call of the model.
# They let each of 20 columns be tried alone as another type, and then some pairs, within seconds.
_MOST_ATTEMPTS, _MOST_COLUMNS_RETYPED = 150, 20

# A form for each column, and whether the model gets an array in place of a frame.
_Candidate = tuple[tuple[Form, ...], bool]


@dataclass(frozen=True)
class Match:
    """Pairs a model with data in a form that it accepts."""

    dataset: Dataset
    model: Model
    decode: Callable[[Floats], Any]
    notes: list[str]


def spread_rows(count: int, size: int) -> Ints:
    """Return up to `size` positions at even steps through `count` rows."""
    return np.linspace(0, count - 1, min(count, size)).astype(np.intp)


def try_sample(
    loaded: LoadedModel, parts: Sequence[LoadedTable], sample: Any, **feeding: Any
) -> tuple[Model, list[str]]:
    """Return the model, adapted to a sample of its inputs, and notes. It may raise ModelFailure."""
    target, two_labels = parts[-1].target(), None
    if target is not None and loaded.needs_labels:
        two_labels = sum(not target.is_missing(value) for value in target.distinct()[1]) == 2
    return adapt(loaded, sample, two_labels=two_labels, **feeding)


def match_table(loaded: LoadedModel, inputs: ModelInputs, schema: Schema) -> Match:
    """Find the form of table, and of each column, that the model was trained on."""
    count, tables = sum(map(len, inputs.parts)), [part.table for part in inputs.parts]
    tried, compared = (TRIAL_TEXTS, TRIAL_TEXTS) if inputs.text else (_TRIAL_ROWS, _COMPARED_ROWS)
    rows = spread_rows(count, tried)
    for form in (column.forms[0] for column in inputs.columns if len(column.forms) > 1):
        # A form may fail only on its missing values.
        rows = np.union1d(rows, np.flatnonzero(form.values == form.feature.missing_level)[:1])
    expects_arrays = schema.takes_arrays or (schema.count is None and not tables[0].has_header)
    search = _Search(loaded, inputs, rows, expects_arrays, has_names=schema.names is not None)
    (accepted, takes_arrays), model, notes = search.in_pandas_or_polars()
    forms = FormChooser(model, inputs, list(accepted), spread_rows(count, compared)).choose_all()

    if takes_arrays != expects_arrays:
        passed = "an array, with the columns in the data's order" if takes_arrays else "a DataFrame"
        notes.append(f"Passed the model {passed}.")
    for column, form in zip(inputs.columns, forms, strict=True):
        is_respelled = form.values is not column.forms[0].values and not column.has_variants
        if is_respelled and form.feature.kind == "category":
            notes.append(f"Passed {column.name!r} as text, in the spelling that the model takes.")

    dataset = inputs.dataset(forms)
    is_nameless = schema.names is None and (takes_arrays or schema.count is not None)
    by_position = is_nameless or not all(table.has_header for table in tables)
    # Arrays that are given to a model without names are already its input.
    are_arrays = schema.names is None and all(t.typed and not t.has_header for t in tables)
    if by_position and not are_arrays and len(inputs.labels) > 1:
        doubt = Doubt("by-position", tuple(feature.name for feature in dataset.features))
        dataset = replace(dataset, doubts=(doubt, *dataset.doubts))
    return Match(dataset, model, dataset.decoder, notes)


@dataclass(frozen=True)
class _Search:
    """Looks for the first candidate that the model accepts on some trial rows."""

    loaded: LoadedModel
    inputs: ModelInputs
    rows: Ints
    expects_arrays: bool
    has_names: bool

    @property
    def _likeliest(self) -> _Candidate:
        return tuple(column.forms[0] for column in self.inputs.columns), self.expects_arrays

    def in_pandas_or_polars(self) -> tuple[_Candidate, Model, list[str]]:
        """Search with one library's frames, and with the other's if the model rejects every row.

        Polars is tried only for a model that runs the user's code, and first if the data is Polars.
        """
        loaded, inputs = self.loaded, self.inputs
        if not has_custom_code(owner_of(loaded.estimator)) or find_spec("polars") is None:
            return self._first_accepted()
        given = inputs.parts[0].table.polars_dtypes
        read = {inputs.labels[column.position] for column in inputs.columns}
        dtypes = {name: dtype for name, dtype in (given or {}).items() if name in read}
        scoring = loaded.scoring.after(partial(_to_polars, dtypes))
        scoring = replace(scoring, notes=(*scoring.notes, "Passed the model a Polars DataFrame."))
        in_polars = replace(self, loaded=replace(loaded, scoring=scoring))
        first, second = (in_polars, self) if given else (self, in_polars)
        try:
            return first._first_accepted()
        except ModelFailure as failure:
            if first._fails_on_every_row(failure):
                with suppress(ModelFailure):
                    return second._first_accepted()
            raise

    def _first_accepted(self) -> tuple[_Candidate, Model, list[str]]:
        """Return the candidate with the adapted model and its notes, or raise the first failure."""
        try:
            return self._likeliest, *self._adapt(self._likeliest, self.rows)
        except ModelFailure as error:
            # A call of sys.exit says nothing about the form of a column.
            if isinstance(error.__context__, SystemExit):
                raise
            failure = error
        tried = {self._likeliest}
        for candidate in self._alternatives(failure):
            if len(tried) == _MOST_ATTEMPTS:
                break
            with suppress(ModelFailure):
                if candidate not in tried and not self._raises(candidate):
                    return candidate, *self._adapt(candidate, self.rows)
            tried.add(candidate)
        if any(c.could_be_text for c in self.inputs.columns) and self._fails_on_every_row(failure):
            failure.args = (f"{failure} If it takes codes as text, name them with --categorical.",)
        raise failure

    def _alternatives(self, failure: ModelFailure) -> Iterator[_Candidate]:
        """Yield other candidates: other spellings, an array, then numbers as text or dates."""
        yield from self._spellings({})
        if not self.has_names:
            yield self._likeliest[0], not self.expects_arrays
        numbers = [column for column in self.inputs.columns if column.could_be_text]
        codes = {c.position: c.other_forms for c in numbers if c.is_category or c.looks_like_codes}
        yield from self._spellings(codes)
        # A model that fails on only some numbers might ignore them as text, which hides the fault.
        if not self._fails_on_every_row(failure):
            return
        numbers.sort(key=lambda column: column.forms[0].feature.kind == "number")
        numbers = numbers[:_MOST_COLUMNS_RETYPED]
        changes = [(c, False) for c in numbers] + [
            (c, True) for c in numbers if c.serial_date_forms
        ]
        subsets = chain.from_iterable(combinations(changes, size) for size in (1, 2, 3))
        for subset in islice(subsets, _MOST_ATTEMPTS):
            chosen = {
                c.position: c.serial_date_forms if dated else c.other_forms for c, dated in subset
            }
            yield from chain(self._spellings(chosen), self._spellings(codes | chosen))

    def _spellings(self, changed: dict[int, list[Form]]) -> Iterator[_Candidate]:
        """Yield candidates that read all words in one way and all dates in one, as scripts do."""
        choices = [changed.get(column.position, column.forms) for column in self.inputs.columns]
        for words, dates in product(range(max(map(len, choices), default=1)), range(DATE_FORMS)):
            ways = [dates if forms[0].feature.kind == "date" else words for forms in choices]
            pairs = zip(choices, ways, strict=True)
            yield (
                tuple(forms[min(way, len(forms) - 1)] for forms, way in pairs),
                self.expects_arrays,
            )

    def _adapt(self, candidate: _Candidate, rows: Any) -> tuple[Model, list[str]]:
        (forms, takes_arrays), inputs = candidate, self.inputs
        quoter = Quoter(inputs.parts[0].settings)
        # A column of 0 and 1 may belong to a redacted one-hot group.
        hidden = [
            form
            for form in (*forms, *inputs.text)
            if quoter.hides(form.feature.name) or (form.is_flag and quoter.hides_any)
        ]
        return try_sample(
            self.loaded,
            inputs.parts,
            inputs.frame(forms, rows),
            takes_arrays=takes_arrays,
            unread=[column.label for column in inputs.decoder(forms).columns if not column.coder],
            redacted=[inputs.labels[position] for form in hidden for position in form.coders],
        )

    def _raises(self, candidate: _Candidate) -> bool:
        """Rule out a candidate in one call, where `_adapt` would look for the row that fails."""
        forms, takes_arrays = candidate
        caller = Caller(self.loaded.source.name, self.loaded.scoring.score, takes_arrays)
        sample = self.inputs.frame(forms, self.rows)
        with suppress(*MODEL_ERRORS):
            caller.result(sample)
            return False
        return True

    def _fails_on_every_row(self, failure: ModelFailure) -> bool:
        """Tell whether the model fails on every row, and not by exiting or losing a connection."""
        if isinstance(failure.__context__, OSError | SystemExit):
            return False
        for row in self.rows[spread_rows(len(self.rows), 3)]:
            with suppress(ModelFailure):
                self._adapt(self._likeliest, [row, row])
                return False
        return True


def _to_polars(dtypes: dict[str, Any], frame: pd.DataFrame) -> Any:
    """Convert a frame, and restore the dtypes that pandas lacks, such as integers with nulls."""
    return import_module("polars").from_pandas(frame).cast(dtypes)
