"""`limereport init`"""

from pathlib import Path

from . import terminal


def init() -> None:
    """Write a commented limereport.toml, its schema, and tasks for VS Code."""
    from limereport.workflow.scaffold import set_up

    for path, written in set_up(Path()).items():
        terminal.labelled("Wrote " if written else "Kept  ", str(path))
