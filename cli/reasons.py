"""`limereport reasons`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limereport.errors import LimeReportError
from limereport.options.settings import REASON_SETTINGS, Execution, Files, Settings

from . import terminal
from .options import Data, Model, Without, with_options

if TYPE_CHECKING:
    from limereport.reasoner import ReasonedRows

_OF_LIME = Without(*(name for name in Settings.model_fields if name not in REASON_SETTINGS))
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]


@with_options
def reasons(
    model: Model,
    data: Data,
    out: Out = Path("limereport-reasons"),
    *,
    files: Annotated[Files, ("train", "dictionary")],
    settings: Annotated[Settings, _OF_LIME],
    execution: Execution,
) -> None:
    """Write tested reasons for every row, and notices for the adverse ones."""
    from limereport.api import workers_for
    from limereport.output.csv import render_csv
    from limereport.output.folder import check_folder, write_files
    from limereport.preflight.announcement import announce_inputs
    from limereport.reasoner import ReasoningSetUp
    from limereport.results.store import FILE_NAME

    from .progress import watching

    if (out / FILE_NAME).exists():
        raise LimeReportError(
            f"{out} holds a report, whose reasons.csv would be replaced. Choose another --out."
        )
    names = ["reasons.csv", "notices.csv"]
    check_folder(out, names)
    with watching() as observer:
        workers = workers_for(execution, observer)
        set_up = ReasoningSetUp(model, data, files.train, settings, files.dictionary, workers.jobs)
        announce_inputs(set_up.prepared, set_up.space, observer)
        for group in set_up.groups:
            observer.inform("One reason", ", ".join(group.columns))
        found = set_up.of_data(workers)
        observer.start("Writing the files", None)
        contents = {"reasons.csv": render_csv(found.reasons)}
        if settings.adverse:
            contents["notices.csv"] = render_csv(found.notices.items())
        paths = write_files(out, contents, obsolete=[n for n in names if n not in contents])
    _summarise(found)
    terminal.show_paths(paths)


def _summarise(found: "ReasonedRows") -> None:
    """Print how many rows got reasons and notices, and any warning about the notices."""
    import numpy as np

    from limereport.reasons.tables import notices_citing
    from limereport.render.text import count, series

    reasons, settings = found.found, found.settings
    has_reason, is_adverse = reasons.slot[:, 0] >= 0, reasons.is_adverse
    terminal.say(f"\n{has_reason.sum():,} of {count(len(has_reason), 'row')} have a tested reason.")
    if not settings.adverse:
        terminal.say("For notices with reason codes, add --adverse above or --adverse below.")
        return
    terminal.say(f"{count(is_adverse.sum(), 'adverse row')} get a notice.")
    if blank := np.flatnonzero(is_adverse & ~has_reason).tolist():
        terminal.complain(
            "Warning",
            f"{count(len(blank), 'notice')} have no reason, since no single reason moves the "
            f"output (row {series(blank, 5)}). `limereport explain --row N` shows what acts "
            "together.",
        )
    if unexpected := sorted(set(reasons.feature[reasons.unexpected])):
        terminal.complain(
            "warning [unexpected-reason]",
            f"A usually favourable value of {series(unexpected, 4)} counts against "
            f"{count(reasons.unexpected.any(axis=1).sum(), 'adverse row')}. Ask whether the model "
            "should do this. See `unexpected` in reasons.csv.",
        )
    for column in settings.group:
        if rows := notices_citing(column, reasons, found.groups).sum():
            terminal.complain(
                "warning [group-as-reason]",
                f"The --group column {column!r} is a reason on {count(rows, 'notice')}.",
            )
