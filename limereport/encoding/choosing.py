"""Chooses among the forms of a column that a model accepts, by comparing its outputs.

Many models take a wrong form in silence, as CatBoost takes 2116 for "02116". But a model gives a
value that it does not know the same output as a made-up word, and a known value another one.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.arrays import Bools, Floats, Ints
from limereport.encoding.dataset import ModelInputs
from limereport.encoding.forms import WORD_FORMS, Form
from limereport.encoding.prepared import Doubt
from limereport.errors import LimeReportError
from limereport.models.calling import ModelFailure
from limereport.models.model import Model

_MADE_UP = "no such level"
# The commonest values of a column that are compared, and the columns that are screened together.
# Both keep a call of the model to some thousands of rows.
_COMPARED_VALUES, _COLUMNS_AT_ONCE = 1000, 32
# With more distinct values than this, a column holds measurements or ids. US postcodes are fewer.
# Codes with a point, such as 1.10, come from shorter lists, and measurements are likelier.
_MOST_CODES, _MOST_FRACTIONAL_CODES = 50_000, 5_000
# The cells such as 1.10 that are tried both as text and as numbers. One difference settles it.
_TRIED_DECIMALS = 16


@dataclass
class FormChooser:
    """Improves a list of accepted forms one column at a time. Columns go by their index in it."""

    model: Model
    inputs: ModelInputs
    forms: list[Form]
    sample: Ints
    # Positions among a column's word forms, led by those that were right for other columns.
    _word_order: list[int] = field(default_factory=lambda: list(range(WORD_FORMS)))
    _tie_doubts: dict[int, Doubt] = field(default_factory=dict)

    def choose_all(self) -> list[Form]:
        """Return the chosen forms with the doubts that remain, or refuse an ambiguous column."""
        # A tree may reach one column only once another is spelled rightly.
        for _ in self.forms:
            before = list(self.forms)
            self._choose_each()
            if self.forms == before:
                break
        chosen = []
        for index, form in enumerate(self.forms):
            doubts = filter(None, (self._tie_doubts.get(index), self._doubt_new_levels(index)))
            chosen.append(replace(form, doubts=(*form.doubts, *doubts)))
        return chosen

    def _choose_each(self) -> None:
        """Choose once for each column, and try as text the numbers that may be codes."""
        columns = self.inputs.columns
        numbers = [i for i, c in enumerate(columns) if c.could_be_text and self.forms[i] in c.forms]
        codes = [i for i in numbers if columns[i].is_category or columns[i].looks_like_codes]
        # Most of these are columns that the model ignores, so they are ruled out in groups.
        lenient = [i for i in numbers if i not in codes and self._might_take_text(i)]
        for start in range(0, len(lenient), _COLUMNS_AT_ONCE):
            group = lenient[start : start + _COLUMNS_AT_ONCE]
            as_numbers, as_text, _ = self._outputs_as_text(group)
            if not _agree(as_numbers, as_text):
                codes += group
        for index in range(len(columns)):
            self._choose(index, try_text=index in codes)

        # A rule on two codes, such as a == "1" and b == "2", responds to neither alone.
        ignored = [
            i for i in codes if self.forms[i] in columns[i].forms and not self._affects_output(i)
        ]
        if len(ignored) < 2:
            return
        as_numbers, as_text, as_made_up = self._outputs_as_text(ignored)
        text_matters = as_text is not None and not _agree(as_numbers, as_text)
        if text_matters and _agree(as_numbers, as_made_up):
            for index in ignored:
                self._use(index, columns[index].other_forms[0])
            for index in ignored:
                self._choose(index, try_text=True)

    def _choose(self, index: int, try_text: bool) -> None:
        column, current = self.inputs.columns[index], self.forms[index]
        if current in column.serial_date_forms:
            return
        if self._takes_serial_dates(index):
            self._use(index, column.serial_date_forms[0])
            return
        has_words = len(column.forms) == WORD_FORMS
        candidates = (
            [column.forms[way] for way in self._word_order] if has_words else [*column.forms]
        )
        if try_text or current not in candidates:
            candidates += column.other_forms
        if column.is_category and column.looks_like_codes:
            candidates.sort(key=lambda form: not form.as_written)  # the reader knows it as 02116
        candidates = [
            f for f in dict.fromkeys(candidates) if f.fallback_rank == current.fallback_rank
        ]
        if len(candidates) > 1 or column.expected.influential:
            self._use(index, best := self._most_familiar(index, candidates))
            if has_words:
                self._word_order.sort(key=lambda way: column.forms[way] is not best)

    def _use(self, index: int, form: Form) -> None:
        if form is not self.forms[index]:
            self.forms[index] = form
            vars(self).pop("_sample_frame", None)

    @cached_property
    def _sample_frame(self) -> pd.DataFrame:
        """The sample in the current forms. It is kept, as a table may have thousands of columns."""
        return self.inputs.frame(self.forms, self.sample).copy()

    def _frame_of_each_value(self, forms: Sequence[Form]) -> tuple[Ints, pd.DataFrame]:
        """Return the sample's rows with one for each common or missing value, and their frame."""
        rows = self.sample
        for form in forms:
            _, firsts, counts = np.unique(form.values, return_index=True, return_counts=True)
            commonest = firsts[np.argsort(-counts, kind="stable")[:_COMPARED_VALUES]]
            rows = np.union1d(rows, [*commonest, firsts[-1]])
        return rows, self.inputs.frame(self.forms, rows)

    def _outputs(self, frame: pd.DataFrame, changes: dict[int, Any]) -> Floats | None:
        """Return the model's outputs with other cells in some columns, or None if it fails."""
        changed = frame.copy(deep=False)
        for index, cells in changes.items():
            cells = np.full(len(frame), cells, object) if isinstance(cells, str) else cells
            label = frame.columns[self.inputs.columns[index].position]
            changed[label] = pd.Series(cells, dtype=cells.dtype)
        try:
            return self.model.call(changed)
        except ModelFailure:
            return None

    def _outputs_as_text(self, indices: Sequence[int]) -> list[Floats | None]:
        """Return the outputs with these columns as they are, as text, and as a made-up word."""
        rows, frame = self._frame_of_each_value([self.forms[index] for index in indices])
        texts = {index: self.inputs.columns[index].written(rows) for index in indices}
        return [self._outputs(frame, c) for c in ({}, texts, dict.fromkeys(indices, _MADE_UP))]

    def _affects_output(self, index: int) -> bool:
        """Tell whether any output changes when the sample's rows swap their values of a column."""
        cells = [self.forms[index].decode(np.roll(self.sample, by)) for by in (0, 1)]
        before, after = (self._outputs(self._sample_frame, {index: each}) for each in cells)
        return before is None or after is None or not np.array_equal(before, after)

    def _might_take_text(self, index: int) -> bool:
        """Tell whether numbers might pass unnoticed in place of text."""
        column, form, frame = self.inputs.columns[index], self.forms[index], self._sample_frame[:1]
        if self._outputs(frame, {index: _MADE_UP}) is not None:
            most = _MOST_FRACTIONAL_CODES if form.feature.kind == "number" else _MOST_CODES
            return len(pd.unique(form.values)) <= most
        # A model that rejects words may still read digits, of which 1.10 has one more than 1.1.
        texts = [cell for cell in column.top_cells if re.fullmatch(r"\d+\.\d*0", cell)][
            :_TRIED_DECIMALS
        ]
        frame = frame.take([0] * len(texts)).reset_index(drop=True)
        as_text = self._outputs(frame, {index: np.array(texts, object)}) if texts else None
        return as_text is not None and not _agree(
            as_text, self._outputs(frame, {index: np.array(texts, float)})
        )

    def _most_familiar(self, index: int, candidates: list[Form]) -> Form:
        """Return the form whose values the model knows best, on the rows where the forms differ."""
        column = self.inputs.columns[index]
        self._tie_doubts.pop(index, None)
        rows, frame = self._frame_of_each_value(candidates)
        tried = {form: self._outputs(frame, {index: form.decode(rows)}) for form in candidates}
        outputs = {form: result for form, result in tried.items() if result is not None}
        if not outputs:
            return self.forms[index]
        made_up, are_words = self._outputs(frame, {index: _MADE_UP}), len(column.forms) > 1
        scores = {f: _familiarity(f, rows, outputs[f], made_up, are_words) for f in outputs}
        first = next(iter(outputs.values()))
        disputed = np.any([_differ(first, other) for other in outputs.values()], axis=0)
        best = max(outputs, key=lambda form: scores[form][disputed].sum())
        if column.expected.influential and len(best.feature.levels) > 1 and not scores[best].any():
            raise LimeReportError(
                f"The model relies on the column {column.name!r}, but knows none of its values "
                f"{column.parts[0].quote(best.feature.levels)}. Spell them as in training."
            )
        ties = [_differ(outputs[best], outputs[f]) & (scores[best] <= scores[f]) for f in outputs]
        tied_rows = rows[np.any(ties, axis=0)]
        return self._break_tie(index, list(outputs), tied_rows) if len(tied_rows) else best

    def _break_tie(self, index: int, forms: list[Form], rows: Ints) -> Form:
        """Follow the user's option where the model's outputs settle nothing, or else refuse."""
        column, is_date = self.inputs.columns[index], forms[0].feature.kind == "date"
        part = column.parts[0]
        if is_date and not any(form.as_written for form in forms):
            raise LimeReportError(
                f"{part.where} holds times with different offsets from UTC, and the model's output "
                "depends on the time zone. Give the data as Parquet or a DataFrame, in the zone "
                "of training."
            )
        if is_date and part.reading.date_format:
            return forms[0]
        written = next((form for form in forms if form.as_written), forms[0])
        cells = list(dict.fromkeys(written.decode(rows)))
        if column.stated:
            self._tie_doubts[index] = column.doubt("as-written", cells, len(part.cells))
            return written
        typed = "as dates, give --date-format"
        typed = typed if is_date else "with their types, save the table as Parquet"
        raise LimeReportError(
            f"{part.where} holds cells such as {part.quote(cells, 2)}, which can be read in two "
            "ways. The model takes both, with different outputs. To pass them as written, give "
            f"--categorical {column.name!r}. To pass them {typed}."
        )

    def _takes_serial_dates(self, index: int) -> bool:
        """Tell whether the model parses numbers such as 45292 as dates, and so gets 1970."""
        column = self.inputs.columns[index]
        if not column.serial_date_forms or self.forms[index] is not column.forms[0]:
            return False
        frame, dates = self._sample_frame, column.serial_date_forms[0].decode(self.sample)
        epoch = np.array([None if pd.isna(date) else "1970-01-01" for date in dates], object)
        in_1970, as_dates = (self._outputs(frame, {index: cells}) for cells in (epoch, dates))
        is_parsed = _agree(in_1970, self._outputs(frame, {}))
        return is_parsed and as_dates is not None and not _agree(in_1970, as_dates)

    def _doubt_new_levels(self, index: int) -> Doubt | None:
        """Return a doubt about levels that the training table lacks, if the model lists none."""
        column, form = self.inputs.columns[index], self.forms[index]
        expected = column.expected
        hides_levels = expected.levels is None and (expected.categorical or not expected.numeric)
        if form.feature.kind != "category" or form.is_flag or not hides_levels:
            return None
        data, train = np.split(form.values, [len(column.parts[0].cells)])
        if not (
            len(train) and len(new := np.setdiff1d(data, train)) and self._affects_output(index)
        ):
            return None
        cells = [form.feature.levels[code] for code in new]
        return column.doubt("unseen", cells, int(np.isin(data, new).sum()))


def _differ(first: Floats, second: Floats) -> Bools:
    """Return a mask of the rows whose outputs differ by more than rounding."""
    return np.asarray(~np.isclose(first, second, rtol=1e-9, atol=1e-6 * np.ptp(first)).all(axis=1))


def _agree(first: Floats | None, second: Floats | None) -> bool:
    """Tell whether two calls both succeeded, with the same outputs."""
    return first is not None and second is not None and not _differ(first, second).any()


def _familiarity(
    form: Form, rows: Ints, outputs: Floats, made_up: Floats | None, are_words: bool
) -> Ints:
    """Return a score for each row, of how well the model knows its value in this form.

    It is 0 for a value that the model treats like a made-up word. Many models respond to any blank
    or missing value, so those get 1 and 2. Other values get 3, and 4 if they are words as written.
    """
    values = np.unique(form.values[rows], return_inverse=True)[1]
    responds = np.ones(len(rows)) if made_up is None else _differ(outputs, made_up)
    is_known = (np.bincount(values, responds) > 0)[values]
    cells = form.decode(rows)
    is_blank = [isinstance(cell, str) and not cell.strip() for cell in cells]
    is_verbatim = are_words and form.as_written and form.feature.kind == "category"
    scores: Ints = np.select([~is_known, is_blank, pd.isna(cells)], [0, 1, 2], 3 + is_verbatim)
    return scores
