"""Shows an analysis as it runs, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from limereport.execution.workers import Observer

from . import terminal


class TerminalObserver(Observer):
    """Prints what was inferred, and keeps one progress bar for the current stage."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._stage = "Reading the model and the data"
        self._task = progress.add_task(self._stage, total=None)

    def inform(self, topic: str, text: str) -> None:
        terminal.labelled(f"{topic:<11}", text, stderr=True)

    def start(self, stage: str, steps: int | None) -> None:
        self._progress.remove_task(self._task)
        self._task = self._progress.add_task(stage, total=steps)
        if self._progress.disable and stage != self._stage:
            terminal.labelled(f"{stage}…", "", stderr=True)
        self._stage = stage

    def advance(self) -> None:
        self._progress.advance(self._task)


@contextmanager
def watching() -> Iterator[Observer]:
    """Show a bar with the time left in a terminal, and a line for each stage in a log."""
    console = terminal.console(stderr=True)
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_terminal,
    ) as progress:
        yield TerminalObserver(progress)
