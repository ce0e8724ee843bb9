"""`limereport render`"""

from pathlib import Path
from typing import Annotated

import typer

import limereport
from limereport.settings import Document

from . import terminal
from .options import Folder, with_options


@with_options
def render(
    folder: Folder,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder to write. Default: DIR.")
    ] = None,
    *,
    document: Document,
) -> None:
    """Write the documents again from stored results, with no model."""
    results = limereport.load(folder)
    home = folder if folder.is_dir() else folder.parent
    terminal.show_paths(results.write(out or home, **dict(document)))
