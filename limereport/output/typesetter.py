"""A second process for the PDF, which loads its libraries while the analysis runs.

It only saves time. If it fails in any way, the caller renders the PDF itself, and so meets
the real error.
"""

import gc
import pickle
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, TYPE_CHECKING

from limereport.errors import LimeReportWarning
from limereport.settings import Document

if TYPE_CHECKING:
    from limereport.results.results import Results

# Larger results take longer to copy than the libraries take to load.
_MOST_LINES = 300_000


class Typesetter:
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests, self._replies = requests, replies

    def begin(self, results: "Results", document: Document) -> bool:
        """Whether it took the job. It takes one."""
        if len(results.weight_table.row) > _MOST_LINES:
            return False
        with suppress(OSError), self._requests:
            pickle.dump((results, document), self._requests)
        return True

    def collect(self) -> dict[str, bytes] | None:
        try:
            files, messages = pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            return None
        for message in messages:
            warnings.warn(message, LimeReportWarning, stacklevel=2)
        return dict(files)


@contextmanager
def standing_by() -> Iterator[Typesetter]:
    # A process that is killed removes no files, so WeasyPrint's go in a folder of ours.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # -P keeps modules in the user's folder from shadowing ours.
        command = [sys.executable, "-P", "-m", __name__, scratch]
        with Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as process:
            assert process.stdin and process.stdout
            try:
                yield Typesetter(process.stdin, process.stdout)
            finally:
                process.kill()


def _serve(requests: IO[bytes], replies: IO[bytes], scratch: str) -> None:
    # It sets one document and ends, so looking for garbage would only cost a tenth of its time.
    gc.disable()
    from limereport.render.documents import render_documents
    from limereport.render.environment import compile_templates
    from limereport.render.pdf import load_fonts, render_pdf

    compile_templates()
    tempfile.tempdir = scratch
    fonts = load_fonts()
    render_pdf("<p>.", Document(), fonts=fonts)  # WeasyPrint loads more on its first use
    with warnings.catch_warnings(record=True, action="always") as caught:
        results, document = pickle.load(requests)
        files = render_documents(results, document, ["pdf"], fonts)
    messages = [str(own.message) for own in caught if own.category is LimeReportWarning]
    pickle.dump((files, messages), replies)
    replies.flush()


if __name__ == "__main__":
    pipes = sys.stdin.buffer, sys.stdout.buffer
    with redirect_stdout(sys.stderr):
        _serve(*pipes, sys.argv[1])
