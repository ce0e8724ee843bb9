"""`limereport init`"""

from pathlib import Path
from typing import Annotated

import typer

from . import terminal


def init(
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also write dictionary.csv, to label this table’s columns."
        ),
    ] = None,
) -> None:
    """Write a commented limereport.toml, its schema, and tasks for VS Code."""
    from limereport.workflow.scaffold import set_up

    for path, written in set_up(Path(), data).items():
        terminal.labelled("Wrote " if written else "Kept  ", str(path))
