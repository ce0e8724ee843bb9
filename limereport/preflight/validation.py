"""Checks the options against the data: the names that they give, and the size of the job."""

from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError
from limereport.options.settings import Settings
from limereport.results.redaction import spellings_in_use
from limereport.spaces.rows import rows_with_ids

# The limit of rows × runs × features, and of runs × samples × features: about 10 GB of memory.
MAX_CELLS = 100_000_000
# With fewer runs than this, a row's other results take most of its memory.
_LEAST_RUNS = 10


def used_columns(prepared: Prepared, settings: Settings) -> list[str]:
    """Return the names of the features, and of the id, group and target columns."""
    roles = [settings.id, *settings.group, settings.target]
    return [*(feature.name for feature in prepared.features), *filter(None, roles)]


def resolve_names(prepared: Prepared, settings: Settings) -> Settings:
    """Return the settings with --redact in the data's spelling, and --row-id as positions."""
    features = [feature.name for feature in prepared.features]
    hidden = spellings_in_use(settings.redact, features, used_columns(prepared, settings))
    settings = settings.model_copy(update={"redact": hidden})
    rows = (*settings.row, *rows_with_ids(prepared.ids, settings))
    return settings.model_copy(update={"row": rows, "row_id": ()})


def check_size(prepared: Prepared, rows: int, settings: Settings) -> None:
    """Refuse a number of rows or samples that would not fit in memory."""
    features = len(prepared.features)
    for option, count, runs in (
        ("--rows", rows, max(settings.runs, _LEAST_RUNS)),
        ("--samples", settings.samples, settings.runs),
    ):
        if count > (most := MAX_CELLS // (runs * features)):
            raise LimeReportError(
                f"{option} is {count:,}, above the limit of {most:,} for {features:,} features "
                f"and {settings.runs} runs, which would take too much memory. Lower {option}."
            )
