"""`limereport report`"""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

import limereport
from limereport.config import DEFAULT_OUT
from limereport.output.typesetter import Typesetter, standing_by
from limereport.settings import Document, Execution, Files, Redaction, Settings

from . import terminal
from .options import Data, Model, with_options

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]


@with_options
def report(
    model: Model,
    data: Data,
    out: Out = DEFAULT_OUT,
    *,
    files: Files,
    settings: Settings,
    execution: Execution,
    document: Document,
) -> None:
    """Check a model's LIME explanations, and write the report."""
    options = dict(files) | dict(settings) | dict(execution)
    with typesetter_for(document, execution.jobs) as typesetter:
        analyse_and_write(model, data, out, document, typesetter, **options)


def typesetter_for(
    document: Document, jobs: int | None = None
) -> AbstractContextManager[Typesetter | None]:
    return standing_by() if "pdf" in document.format and jobs != 1 else nullcontext()


def analyse_and_write(
    model: Any,
    data: Any,
    out: Path,
    document: Document,
    typesetter: Typesetter | None,
    **options: Any,
) -> None:
    from limereport.output.writing import check_outputs, write_outputs

    from .conclusion import show_conclusion
    from .progress import watching

    check_outputs(out, document, Redaction.take(dict(options)))
    with watching() as observer:
        results = limereport.analyze(model, data, observer=observer, **options)
        observer.start("Writing the report", None)
        paths = write_outputs(results, out, document, typesetter)
    show_conclusion(results)
    terminal.show_paths(paths)
