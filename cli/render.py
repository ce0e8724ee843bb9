"""`limereport render`"""

from pathlib import Path
from typing import Annotated

import typer

import limereport
from limereport.options.settings import Document, Files, Redaction

from . import terminal
from .options import Folder, with_options


@with_options
def render(
    folder: Folder,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder to write. Default: DIR.")
    ] = None,
    *,
    files: Annotated[Files, ("dictionary",)],
    document: Document,
    redaction: Redaction,
) -> None:
    """Write the documents again from stored results, with no model."""
    from limereport.output.writing import write_outputs

    results = limereport.load(folder).redacted(**dict(redaction))
    if files.dictionary:
        results = results.relabelled(files.dictionary)
    home = folder if folder.is_dir() else folder.parent
    terminal.show_paths(write_outputs(results, out or home, document))
