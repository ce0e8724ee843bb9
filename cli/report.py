"""`limereport report`"""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

import limereport
from limereport.options.config import DEFAULT_OUT
from limereport.options.settings import Document, Execution, Files, Redaction, Settings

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
    analyse_and_write(model, data, out, document, **options)


def analyse_and_write(model: Any, data: Any, out: Path, document: Document, **options: Any) -> None:
    """Check the folder, run the analysis, write it and print its conclusion."""
    from limereport.render.typesetter import start_typesetter

    uses_typesetter = "pdf" in document.format and options.get("jobs") != 1
    with start_typesetter() if uses_typesetter else nullcontext() as typesetter:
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
