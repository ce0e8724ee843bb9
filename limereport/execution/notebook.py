"""Shows an analysis as it runs in a notebook."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from limereport.execution.workers import Observer


class _NotebookObserver(Observer):
    """Keeps one progress bar for the current stage, and prints how long to expect."""

    def __init__(self, bar: tqdm) -> None:
        self._bar = bar

    def inform(self, topic: str, text: str) -> None:
        if topic == "Expect":
            self._bar.write(f"Expect {text}", file=sys.stderr)

    def start(self, stage: str, steps: int | None) -> None:
        self._bar.set_description_str(stage, refresh=False)
        self._bar.reset(steps or 1)

    def advance(self) -> None:
        self._bar.update()


@contextmanager
def watching(observer: Observer | None) -> Iterator[Observer | None]:
    """Yield `observer` or, if there is none and this is a notebook, one that shows progress."""
    if observer is not None or "ipykernel" not in sys.modules:
        yield observer
        return
    # A bar of plain text works in every notebook, where one of widgets needs an extension.
    layout = "{desc} {bar:30} {percentage:3.0f}% {remaining}"
    with tqdm(desc="Reading", total=1, leave=False, miniters=1, bar_format=layout) as bar:
        yield _NotebookObserver(bar)
