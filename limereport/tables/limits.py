"""The largest tables that are accepted."""

from limereport.errors import LimeReportError

MAX_FEATURES = 2_000
MAX_ROWS = 5_000_000
MAX_CELLS = 200_000_000


def check_features(count: int) -> None:
    if count > MAX_FEATURES:
        raise LimeReportError(
            f"There are {count:,} feature columns, above the limit of {MAX_FEATURES:,}. "
            "Wrap the model in a function of fewer columns."
        )


def check_size(name: str, rows: int, columns: int) -> None:
    allowed = min(MAX_ROWS, MAX_CELLS // max(columns, 1))
    if rows > allowed:
        raise LimeReportError(
            f"{name} has {rows:,} rows, above the limit of {allowed:,} for a table of {columns:,} "
            "columns. Give a random sample of its rows."
        )
