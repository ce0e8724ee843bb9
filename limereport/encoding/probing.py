"""Asks a model what it does not say: whether it takes a frame, and each column in which form.

A model that raises on a form has answered. Many take a wrong form in silence, as CatBoost takes
2116 for '02116'. But they answer to a value that they know differently than to a made-up one.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import chain, combinations, islice, product
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Bools, Floats, Ints
from limereport.encoding.dataset import Dataset, LoadedTable, ModelInputs
from limereport.encoding.forms import WORD_FORMS, Form, InputColumn
from limereport.encoding.prepared import Doubt
from limereport.errors import LimeReportError
from limereport.models.adapting import adapt
from limereport.models.calling import MODEL_ERRORS, Caller, ModelFailure
from limereport.models.loading import LoadedModel
from limereport.models.model import Model
from limereport.models.schema import Schema
from limereport.models.structure import has_custom_code, owner_of
from limereport.tables.cells import Quoter

_MADE_UP = "no such level"
_TRIAL_ROWS, _ASKED_ROWS, _ASKED_VALUES = 64, 256, 1000
# Texts are costly to score, so this many rows serve for both trying and asking.
TRIAL_TEXTS = 16
_MOST_ATTEMPTS = 150
_COLUMNS_AT_ONCE = 32
# A column with more distinct numbers than this holds measurements, or names its rows.
_MOST_CODES, _MOST_FRACTIONAL_CODES = 50_000, 5_000


@dataclass(frozen=True)
class Match:
    """Pairs a model with data in a form that it accepts."""

    dataset: Dataset
    model: Model
    decode: Callable[[Floats], Any]
    notes: list[str]


def spread_rows(count: int, size: int) -> Ints:
    """Choose rows at even steps through a table."""
    return np.linspace(0, count - 1, min(count, size)).astype(np.intp)


def try_sample(
    loaded: LoadedModel, parts: Sequence[LoadedTable], sample: Any, **feeding: Any
) -> tuple[Model, list[str]]:
    """Adapt the model to a sample of its inputs, or raise ModelFailure."""
    target, two_labels = parts[-1].target(), None
    if target is not None and loaded.needs_labels:
        two_labels = sum(not target.is_gap(value) for value in target.distinct()[1]) == 2
    return adapt(loaded, sample, two_labels=two_labels, **feeding)


def match_table(loaded: LoadedModel, inputs: ModelInputs, schema: Schema) -> Match:
    """Find the form of table, and of each column, that the model was trained on."""
    count = sum(len(part.cells.frame) for part in inputs.parts)
    tried, asked = (TRIAL_TEXTS, TRIAL_TEXTS) if inputs.text else (_TRIAL_ROWS, _ASKED_ROWS)
    # A form may fail only on its gaps.
    gaps = [_first_gap(column.forms[0]) for column in inputs.columns if len(column.forms) > 1]
    rows = np.union1d(spread_rows(count, tried), np.array([*chain(*gaps)], np.intp))
    search = _Search(loaded, inputs, schema, rows)
    forms, takes_arrays, model, notes = _in_pandas_or_polars(search)

    interview = _Interview(model, inputs, forms, spread_rows(count, asked))
    interview.settle_all()
    if takes_arrays != search.expects_arrays:
        passed = "an array, with the columns in the data's order" if takes_arrays else "a DataFrame"
        notes.append(f"Passed the model {passed}.")
    for column, form in zip(inputs.columns, forms, strict=True):
        is_respelled = form.values is not column.forms[0].values and not column.has_variants
        if is_respelled and form.feature.kind == "category":
            notes.append(f"Passed {column.name!r} as text, in the spelling that the model takes.")

    dataset = inputs.dataset(forms)
    if _is_matched_by_position(inputs, schema, takes_arrays):
        doubt = Doubt("by-position", tuple(feature.name for feature in dataset.features))
        dataset = replace(dataset, doubts=(doubt, *dataset.doubts))
    return Match(dataset, model, dataset.decoder, notes)


def _first_gap(form: Form) -> list[int]:
    return list(np.flatnonzero(form.values == form.feature.missing_level)[:1])


def _is_matched_by_position(inputs: ModelInputs, schema: Schema, takes_arrays: bool) -> bool:
    tables = [part.table for part in inputs.parts]
    # Arrays given to a model of arrays are its own input.
    if len(inputs.labels) < 2 or (
        schema.names is None and all(t.typed and not t.headed for t in tables)
    ):
        return False
    is_nameless = schema.names is None and (takes_arrays or schema.count is not None)
    return is_nameless or not all(table.headed for table in tables)


@dataclass(frozen=True)
class _Search:
    """Looks for any forms of the columns in which the model accepts a sample."""

    loaded: LoadedModel
    inputs: ModelInputs
    schema: Schema
    rows: Ints

    @property
    def expects_arrays(self) -> bool:
        is_bare = self.schema.count is None and not self.inputs.parts[0].table.headed
        return self.schema.takes_arrays or is_bare

    def first_accepted(self) -> tuple[list[Form], bool, Model, list[str]]:
        likeliest = [column.forms[0] for column in self.inputs.columns]
        try:
            return likeliest, self.expects_arrays, *self._adapt(likeliest, self.expects_arrays)
        except ModelFailure as error:
            # A call of sys.exit says nothing about the form of a column.
            if isinstance(error.__context__, SystemExit):
                raise
            failure = error
        tried = {(tuple(likeliest), self.expects_arrays)}
        for forms, takes_arrays in self._attempts(failure):
            if (tuple(forms), takes_arrays) in tried:
                continue
            tried.add((tuple(forms), takes_arrays))
            if len(tried) > _MOST_ATTEMPTS:
                break
            with suppress(ModelFailure):
                if not self._raises(forms, takes_arrays):
                    return forms, takes_arrays, *self._adapt(forms, takes_arrays)
        if self.rejects_every_row() and any(column.could_be_text for column in self.inputs.columns):
            failure.args = (f"{failure} If it takes codes as text, name them with --categorical.",)
        raise failure

    def _attempts(self, failure: ModelFailure) -> Iterator[tuple[list[Form], bool]]:
        yield from self._spellings({})
        if self.schema.names is None:
            yield [column.forms[0] for column in self.inputs.columns], not self.expects_arrays
        open_columns = [column for column in self.inputs.columns if column.could_be_text]
        codes = {
            c.position: c.other_forms for c in open_columns if c.is_category or c.looks_like_codes
        }
        yield from self._spellings(codes)
        # A model that fails on some numbers might ignore them as text, and a service may be down.
        if isinstance(failure.__context__, OSError) or not self.rejects_every_row():
            return
        open_columns.sort(key=lambda column: column.forms[0].feature.kind == "number")
        changes = [(column, False) for column in open_columns[:20]]
        changes += [(column, True) for column in open_columns[:20] if column.serial_forms]
        subsets = chain.from_iterable(combinations(changes, size) for size in (1, 2, 3))
        for subset in islice(subsets, _MOST_ATTEMPTS):
            chosen = {c.position: c.serial_forms if dated else c.other_forms for c, dated in subset}
            yield from self._spellings(chosen)
            yield from self._spellings(codes | chosen)

    def _spellings(self, changed: dict[int, list[Form]]) -> Iterator[tuple[list[Form], bool]]:
        """Read all words in one way and all dates in one way, as a training script does."""
        choices = [changed.get(column.position, column.forms) for column in self.inputs.columns]
        is_date = [forms[0].feature.kind == "date" for forms in choices]
        most_words, most_dates = (
            max((len(f) for f, d in zip(choices, is_date, strict=True) if d == dated), default=1)
            for dated in (False, True)
        )
        for way in product(range(most_words), range(most_dates)):
            pairs = zip(choices, is_date, strict=True)
            yield [forms[min(way[d], len(forms) - 1)] for forms, d in pairs], self.expects_arrays

    def _adapt(
        self, forms: Sequence[Form], takes_arrays: bool, rows: Any = None
    ) -> tuple[Model, list[str]]:
        inputs = self.inputs
        every = [*forms, inputs.text] if inputs.text else forms
        quoter = Quoter(inputs.parts[0].settings)
        # A flag may belong to a redacted one-hot group.
        hidden = [
            f for f in every if quoter.hides(f.feature.name) or (f.is_flag and quoter.hides_any)
        ]
        return try_sample(
            self.loaded,
            inputs.parts,
            inputs.frame(forms, self.rows if rows is None else rows),
            takes_arrays=takes_arrays,
            unread=[own.label for own in inputs.decoder(every).columns if own.coder is None],
            redacted=[inputs.labels[position] for form in hidden for position in form.coders],
        )

    def _raises(self, forms: Sequence[Form], takes_arrays: bool) -> bool:
        """Rule out forms in one call, where `adapt` would look for the row that fails."""
        caller = Caller(self.loaded.source.name, self.loaded.scoring.score, takes_arrays)
        sample = self.inputs.frame(forms, self.rows)
        try:
            caller.result(sample)
        except MODEL_ERRORS:
            return True
        return False

    def rejects_every_row(self) -> bool:
        forms = [column.forms[0] for column in self.inputs.columns]
        for row in self.rows[spread_rows(len(self.rows), 3)]:
            with suppress(ModelFailure):
                self._adapt(forms, self.expects_arrays, [row, row])
                return False
        return True


def _in_pandas_or_polars(search: _Search) -> tuple[list[Form], bool, Model, list[str]]:
    """Search with one library's frames, and with the other's if the model rejects every row.

    Polars comes first only where the data is a Polars frame and the model runs the user's code.
    """
    loaded, inputs = search.loaded, search.inputs
    if not has_custom_code(owner_of(loaded.estimator)) or find_spec("polars") is None:
        return search.first_accepted()
    given = inputs.parts[0].table.polars_dtypes
    read = {inputs.labels[column.position] for column in inputs.columns}
    dtypes = {name: dtype for name, dtype in (given or {}).items() if name in read}
    scoring = loaded.scoring.after(partial(_to_polars, dtypes))
    scoring = replace(scoring, notes=(*scoring.notes, "Passed the model a Polars DataFrame."))
    in_polars = replace(search, loaded=replace(loaded, scoring=scoring))
    first, second = (in_polars, search) if given else (search, in_polars)
    try:
        return first.first_accepted()
    except ModelFailure as failure:
        if not isinstance(failure.__context__, OSError | SystemExit) and first.rejects_every_row():
            with suppress(ModelFailure):
                return second.first_accepted()
        raise


def _to_polars(dtypes: dict[str, Any], frame: pd.DataFrame) -> Any:
    """Convert a frame, and restore the dtypes that pandas lacks, such as integers with nulls."""
    return import_module("polars").from_pandas(frame).cast(dtypes)


@dataclass(frozen=True)
class _Interview:
    """Chooses among the forms that a model accepts, a column at a time, by its answers."""

    model: Model
    inputs: ModelInputs
    forms: list[Form]  # changed in place
    sample: Ints
    # Positions among a column's word forms, led by those that other columns have shown to be right.
    _ways: list[int] = field(default_factory=lambda: list(range(WORD_FORMS)))
    _tie_doubts: dict[int, tuple[Doubt, ...]] = field(default_factory=dict)
    _frames: dict[tuple[Form, ...], pd.DataFrame] = field(default_factory=dict)

    @property
    def _sample_frame(self) -> pd.DataFrame:
        """Decode the sample only once, as a table may have thousands of columns to ask about."""
        forms = tuple(self.forms)
        if forms not in self._frames:
            self._frames.clear()
            self._frames[forms] = self.inputs.frame(forms, self.sample).copy()
        return self._frames[forms]

    def settle_all(self) -> None:
        # A tree may reach one column only once another is spelled rightly.
        for _ in self.forms:
            before = list(self.forms)
            self._ask_each()
            if self.forms == before:
                break
        for index, form in enumerate(self.forms):
            doubts = (*self._tie_doubts.get(index, ()), *self._doubt_new_levels(index))
            self.forms[index] = replace(form, doubts=form.doubts + doubts) if doubts else form

    def _ask_each(self) -> None:
        columns = self.inputs.columns
        numbers = [i for i, c in enumerate(columns) if c.could_be_text and self.forms[i] in c.forms]
        codes = [i for i in numbers if columns[i].is_category or columns[i].looks_like_codes]
        # Most of these are columns that the model ignores, so they are ruled out in groups.
        lenient = [i for i in numbers if i not in codes and self._might_take_text(i)]
        for start in range(0, len(lenient), _COLUMNS_AT_ONCE):
            group = lenient[start : start + _COLUMNS_AT_ONCE]
            own, written, _ = self._answers_together(group)
            if own is None or written is None or _differ(own, written).any():
                codes += group
        for index in range(len(columns)):
            self._settle(index, index in codes)

        # A rule on two codes, such as a == '1' and b == '2', answers to neither alone.
        idle = [
            i
            for i in codes
            if self.forms[i] in columns[i].forms and not self._response(i, self.forms[i])
        ]
        own, written, unknown = self._answers_together(idle) if len(idle) > 1 else [None] * 3
        if own is None or written is None or unknown is None:
            return
        if _differ(own, written).any() and not _differ(own, unknown).any():
            for index in idle:
                self.forms[index] = columns[index].other_forms[0]
            for index in idle:
                self._settle(index, True)

    def _settle(self, index: int, try_text: bool) -> None:
        column, current = self.inputs.columns[index], self.forms[index]
        if current in column.serial_forms:
            return
        if self._takes_serial_dates(index):
            self.forms[index] = column.serial_forms[0]
            return
        has_words = len(column.forms) == WORD_FORMS
        rivals = [column.forms[way] for way in self._ways] if has_words else [*column.forms]
        if try_text or current not in rivals:
            rivals += column.other_forms
        if column.is_category and column.looks_like_codes:
            rivals.sort(key=lambda form: not form.as_written)  # the reader knows it as 02116
        rivals = [form for form in dict.fromkeys(rivals) if form.distance == current.distance]
        if len(rivals) > 1 or column.expected.influential:
            self.forms[index] = best = self._choose(index, rivals)
            if has_words:
                self._ways.sort(key=lambda way: column.forms[way] is not best)

    def _answers_together(self, indices: Sequence[int]) -> list[Floats | None]:
        """Return the outputs with these columns as they are, as text, and as a made-up word."""
        rows = self._telling_rows([self.forms[index] for index in indices])
        frame = self.inputs.frame(self.forms, rows)
        columns = [self.inputs.columns[index] for index in indices]
        made_up = np.full(len(rows), _MADE_UP, object)
        changes: list[dict[int, Any]] = [
            {},
            {column.position: column.written(rows) for column in columns},
            {column.position: made_up for column in columns},
        ]
        return [self._outputs(frame, change) for change in changes]

    def _telling_rows(self, forms: Sequence[Form]) -> Ints:
        return np.unique(np.concatenate([self.sample, *map(_row_of_each_value, forms)]))

    def _might_take_text(self, index: int) -> bool:
        """Tell whether numbers might pass unnoticed in place of text."""
        column, form = self.inputs.columns[index], self.forms[index]
        frame = self._sample_frame[:1]
        if self._answer(frame, column, np.array([_MADE_UP], object)) is not None:
            most = _MOST_FRACTIONAL_CODES if form.feature.kind == "number" else _MOST_CODES
            return len(pd.unique(form.values)) <= most
        # A model that rejects words may still read digits, of which 1.10 has one more than 1.1.
        texts = [cell for cell in column.top_cells if re.fullmatch(r"\d+\.\d*0", cell)][:16]
        if not texts:
            return False
        frame = frame.take([0] * len(texts)).reset_index(drop=True)
        written = self._answer(frame, column, np.array(texts, object))
        numbers = None if written is None else self._answer(frame, column, np.array(texts, float))
        return written is not None and (numbers is None or _differ(written, numbers).any().item())

    def _choose(self, index: int, rivals: list[Form]) -> Form:
        column = self.inputs.columns[index]
        self._tie_doubts.pop(index, None)
        rows = self._telling_rows(rivals)
        frame = self.inputs.frame(self.forms, rows)
        answers = {form: self._answer(frame, column, form.decode(rows)) for form in rivals}
        outputs = {form: answer for form, answer in answers.items() if answer is not None}
        if not outputs:
            return self.forms[index]
        unknown = self._answer(frame, column, np.full(len(rows), _MADE_UP, object))
        ranks = {
            form: _rank(form, rows, outputs[form], unknown, len(column.forms) > 1)
            for form in outputs
        }
        first = next(iter(outputs.values()))
        disputed = np.any([_differ(first, other) for other in outputs.values()], axis=0)
        best = max(outputs, key=lambda form: ranks[form][disputed].sum())

        if column.expected.influential and len(best.feature.levels) > 1 and not ranks[best].any():
            raise LimeReportError(
                f"The model relies on the column {column.name!r}, but knows none of its values "
                f"{column.parts[0].quote(best.feature.levels)}. Spell them as in training."
            )
        unsettled = np.any(
            [
                _differ(outputs[best], outputs[form]) & (ranks[best] <= ranks[form])
                for form in outputs
            ],
            axis=0,
        )
        return self._break_tie(index, list(outputs), rows[unsettled]) if unsettled.any() else best

    def _break_tie(self, index: int, forms: list[Form], rows: Ints) -> Form:
        """Follow the user's option where the model's answers settle nothing, or else refuse."""
        column = self.inputs.columns[index]
        part = column.parts[0]
        is_date = forms[0].feature.kind == "date"
        written = [form for form in forms if form.as_written]
        if is_date and not written:
            raise LimeReportError(
                f"{part.where} holds times with different offsets from UTC, and the model's output "
                "depends on the time zone. Give the data as Parquet or a DataFrame, in the zone "
                "of training."
            )
        if is_date and part.reading.date_format:
            return forms[0]
        written = written or forms
        cells = list(dict.fromkeys(written[0].decode(rows)))
        if column.stated:
            examples = Quoter(part.reading).examples(column.name, cells)
            doubt = Doubt("as-written", (column.name,), len(part.cells), examples)
            self._tie_doubts[index] = (doubt,)
            return written[0]
        other = (
            "as dates, give --date-format"
            if is_date
            else "with their types, save the table as Parquet"
        )
        raise LimeReportError(
            f"{part.where} holds cells such as {part.quote(cells, 2)}, which can be read in two "
            "ways. The model takes both, with different outputs. To pass them as written, give "
            f"--categorical {column.name!r}. To pass them {other}."
        )

    def _takes_serial_dates(self, index: int) -> bool:
        """Tell whether the model parses the column as dates, and so takes 45292 for 1970."""
        column = self.inputs.columns[index]
        if not column.serial_forms or self.forms[index] is not column.forms[0]:
            return False
        frame = self._sample_frame
        parsed, text = (
            self._answer(frame, column, f.decode(self.sample)) for f in column.serial_forms
        )
        if parsed is None or text is None or _differ(parsed, text).any():
            return False
        return self._response(index, column.forms[0]) < 1e-6 * self._response(
            index, column.serial_forms[0]
        )

    def _doubt_new_levels(self, index: int) -> list[Doubt]:
        """Where a model hides its levels, only the training table shows which it has never seen."""
        column, form = self.inputs.columns[index], self.forms[index]
        expected = column.expected
        hides_levels = expected.levels is None and (expected.categorical or not expected.numeric)
        if form.feature.kind != "category" or form.is_flag or not hides_levels:
            return []
        data, train = np.split(form.values, [len(column.parts[0].cells)])
        new = np.setdiff1d(data, train) if len(train) else data[:0]
        if not (len(new) and self._response(index, form)):
            return []
        cells = [form.feature.levels[code] for code in new]
        examples = Quoter(column.parts[0].reading).examples(column.name, cells)
        return [Doubt("unseen", (column.name,), int(np.isin(data, new).sum()), examples)]

    def _response(self, index: int, form: Form) -> float:
        """Measure how far the outputs move when the rows swap their values of one column."""
        frame, column = self._sample_frame, self.inputs.columns[index]
        own, swapped = (
            self._answer(frame, column, form.decode(np.roll(self.sample, by))) for by in (0, 1)
        )
        return np.inf if own is None or swapped is None else float(np.abs(own - swapped).max())

    def _answer(self, frame: pd.DataFrame, column: InputColumn, cells: Any) -> Floats | None:
        return self._outputs(frame, {column.position: cells})

    def _outputs(self, frame: pd.DataFrame, changes: dict[int, Any]) -> Floats | None:
        """Return the model's outputs with other cells in some columns, or None if it fails."""
        changed = frame.copy(deep=False)
        for position, cells in changes.items():
            changed[frame.columns[position]] = pd.Series(cells, dtype=cells.dtype)
        try:
            return self.model.call(changed)
        except ModelFailure:
            return None


def _row_of_each_value(form: Form) -> Ints:
    """Choose a row for each of the commonest values, and for a gap."""
    _, rows, counts = np.unique(form.values, return_index=True, return_counts=True)
    return np.append(rows[np.argsort(-counts, kind="stable")[:_ASKED_VALUES]], rows[-1])


def _differ(first: Floats, second: Floats) -> Bools:
    tolerance = 1e-6 * np.ptp(first)
    return np.asarray(~np.isclose(first, second, rtol=1e-9, atol=tolerance).all(axis=1))


def _rank(form: Form, rows: Ints, outputs: Floats, unknown: Floats | None, are_words: bool) -> Ints:
    """Rate, for each row, how well the model knows the value that this form gives it.

    A value that it treats like a made-up one rates 0. Many models have some answer to a blank or a
    gap, so those rate below a value. A word as it is written rates above a tidied one.
    """
    values = np.unique(form.values[rows], return_inverse=True)[1]
    responds = np.ones(len(rows)) if unknown is None else _differ(outputs, unknown)
    is_known = (np.bincount(values, responds) > 0)[values]
    cells = form.decode(rows)
    is_blank = [isinstance(cell, str) and not cell.strip() for cell in cells]
    is_verbatim = are_words and form.as_written and form.feature.kind == "category"
    ranks: Ints = np.select([~is_known, is_blank, pd.isna(cells)], [0, 1, 2], 3 + is_verbatim)
    return ranks
