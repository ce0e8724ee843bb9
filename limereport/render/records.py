"""Single lines of the stored tables."""

from typing import Any

import numpy as np

from limereport.results.results import Results
from limereport.results.tables import Table

Values = dict[str, Any]


def _record(table: Table, position: int) -> Values:
    """One line of a table. A column that does not apply is None."""
    return {name: None if column is None else column[position] for name, column in table}


def row_record(results: Results, row: int) -> Values:
    return _record(results.row_table, int(np.searchsorted(results.row_table.row, row)))


def weight_records(results: Results, row: int) -> list[Values]:
    table = results.weight_table
    return [_record(table, int(position)) for position in np.flatnonzero(table.row == row)]
