"""Finds every figure in which stored results differ from recomputed ones, or from their CSV."""

import csv
import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from limereport.common.arrays import Bools, Ints
from limereport.output.csv import CsvTable, render_csv
from limereport.output.manifest import chunks_of
from limereport.render.text import clip
from limereport.results.results import Results
from limereport.results.tables import Table, WeightTable
from limereport.verify.outcome import Outcome, but_for_line_ends

# Moments are summed in single precision, in an order that depends on the processor.
TOLERANCE = 1e-5
# Figures are stored to seven digits, so two roundings of one number can differ by this share.
_STORED_DIGITS = 2e-6
_IN_OUTPUT_UNITS = {
    *("prediction", "local_prediction", "local_gap", "gap_limit", "shap_baseline"),
    *("mean", "std", "mean_abs", "low", "high", "contribution", "weight", "weights"),
    *("shap", "shap_error", "direct_effect", "direct_error", "output_spread"),
    *("gaps", "gap_error"),
    *("effect", "effect_error", "joint_effect", "otherwise", "example_output"),
}
# Quotients of small numbers and rounded estimates magnify a rounding error.
_SENSITIVE = {"cv", "effective_samples", "samples_needed", "lipschitz", "lipschitz_noise"}
# These are ratios of small numbers, which magnify another machine's rounding.
_SENSITIVE_TOLERANCE = 1e-2


def mismatches(stored: Results, fresh: Results, ignored: Collection[str]) -> list[str]:
    """Describe each figure that differs, except at `ignored` paths such as `provenance.date`."""
    spread = float(np.nanmax(fresh.row_table.output_spread, initial=0))
    return list(_Comparer(spread or 1.0, ignored).compare("", "", stored, fresh))


@dataclass(frozen=True)
class _Comparer:
    """Compares stored results with recomputed ones, field by field."""

    spread: float  # of the model's output
    ignored: Collection[str]

    def compare(self, path: str, name: str, stored: Any, fresh: Any) -> Iterator[str]:
        """Describe each difference below `path`. `name` is the field's, which decides the unit."""
        if path in self.ignored:
            return
        if isinstance(stored, Table) and isinstance(fresh, Table):
            yield from self._tables(path, stored, fresh)
        elif isinstance(stored, BaseModel) and isinstance(fresh, BaseModel):
            for field in dict(stored) | dict(fresh):
                pair = getattr(stored, field, None), getattr(fresh, field, None)
                yield from self.compare(f"{path}.{field}".lstrip("."), field, *pair)
        elif isinstance(stored, dict) and isinstance(fresh, dict):
            for key in stored | fresh:
                yield from self.compare(f"{path}.{key}", name, stored.get(key), fresh.get(key))
        elif isinstance(stored, list | tuple) and isinstance(fresh, list | tuple):
            for index, items in enumerate(zip_longest(stored, fresh)):
                yield from self.compare(f"{path}[{index}]", name, *items)
        elif self._differ(name, stored, fresh):
            yield _sentence(path, stored, fresh)

    def _differ(self, name: str, stored: Any, fresh: Any) -> bool:
        if isinstance(stored, float) and isinstance(fresh, float):
            return not self._close(name, stored, fresh)
        # JSON has only null for a figure that is not known.
        return bool(stored != fresh) and not (stored is None and fresh != fresh)

    def _close(self, name: str, stored: Any, fresh: Any) -> Bools:
        unit = self.spread if name in _IN_OUTPUT_UNITS else 1
        relative = _SENSITIVE_TOLERANCE if name in _SENSITIVE else _STORED_DIGITS
        fresh = np.where(np.isfinite(fresh), fresh, np.nan)
        return np.asarray(np.isclose(stored, fresh, relative, TOLERANCE * unit, equal_nan=True))

    def _tables(self, path: str, stored: Table, fresh: Table) -> Iterator[str]:
        """Describe each column in which two tables differ, whatever the order of their lines."""
        if len(stored.row) != len(fresh.row):
            yield _sentence(f"The number of lines in {path}", len(stored.row), len(fresh.row))
            return
        first, second = _order(stored), _order(fresh)
        for (name, before), (_, after) in zip(stored, fresh, strict=True):
            if before is None or after is None:
                if before is not after:
                    yield _sentence(f"{path}.{name}", before, after)
                continue
            before, after = before[first], after[second]
            same = self._close(name, before, after) if after.dtype.kind == "f" else before == after
            if len(wrong := np.flatnonzero(~same)):
                at, line = wrong[0], second[wrong[0]]
                place = f"{path}.{name} of row {fresh.row[line]}"
                if isinstance(fresh, WeightTable):
                    place += f", {clip(fresh.feature[line])},"
                more = f" ({len(wrong) - 1:,} more in this column)" if len(wrong) > 1 else ""
                yield _sentence(place, before.item(at), after.item(at)) + more


def _order(table: Table) -> Ints:
    """Order weights by row and feature, since those that tie may be stored either way round."""
    if isinstance(table, WeightTable):
        return np.lexsort((np.unique(table.feature, return_inverse=True)[1], table.row))
    return np.arange(len(table.row))


def _sentence(place: str, stored: Any, fresh: Any) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, BaseModel | np.ndarray):
            return "present"
        return "absent" if value is None else clip(repr(value), 80)

    return f"{place} is {shown(stored)}, but recomputes as {shown(fresh)}"


def check_csv(path: Path, table: CsvTable) -> Outcome:
    """Compare a CSV file with its table, and say so if only the way it is written differs."""
    written, wanted = b"".join(chunks_of(path)), b"".join(render_csv(table))
    same = "every cell is as in results.json"
    if written.replace(b"\r\n", b"\n") == wanted.replace(b"\r\n", b"\n"):
        return Outcome.of(path.name, True, same + but_for_line_ends(written != wanted))
    if problem := _first_wrong_cell(written, wanted, table):
        return Outcome.of(path.name, False, problem)
    return Outcome.of(path.name, True, f"{same}, though it has been saved again")


def _first_wrong_cell(written: bytes, wanted: bytes, table: CsvTable) -> str | None:
    """Describe the first cell that differs, allowing for quoting and the spelling of numbers."""
    found, expected = (
        csv.reader(io.StringIO(content.decode("utf-8-sig", "replace"), newline=None))
        for content in (written, wanted)
    )
    names = [name for name, column in table if column is not None]
    numbers = {name for name in names if dict(table)[name].dtype.kind == "f"}
    try:
        for theirs, ours in zip_longest(found, expected):
            for name, cell, right in zip_longest(names, theirs or (), ours or ()):
                if cell != right and not (name in numbers and _same_number(cell, right)):
                    return (
                        f"line {max(found.line_num, expected.line_num):,}, {name or 'last cell'}, "
                        f"is {clip(repr(cell))}, but results.json has {clip(repr(right))}"
                    )
    except csv.Error as error:
        return f"line {found.line_num:,} is damaged: {error}"
    return None


def _same_number(first: str, second: str) -> bool:
    try:
        return float(first) == float(second)
    except (TypeError, ValueError):
        return False
