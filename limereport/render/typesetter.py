"""A second process that lays out the PDF, while the first renders the other documents.

It loads WeasyPrint and the fonts during the analysis, which saves about a fifth of a small report's
time. If it fails in any way, the caller renders the PDF itself, and so meets the real error.
"""

import gc
import pickle
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, Any

from limereport.errors import LimeReportWarning, warn
from limereport.options.settings import Document


class Typesetter:
    """The pipes to the second process, which takes one job."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests, self._replies = requests, replies

    def submit(self, *arguments: Any) -> None:
        """Start `render_pdf` with these arguments."""
        with suppress(OSError), self._requests:
            pickle.dump(arguments, self._requests)

    def collect(self) -> bytes | None:
        """Wait for the PDF, and repeat its warnings here. Return None if the process failed."""
        try:
            pdf, messages = pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            return None
        for message in messages:
            warn(message)
        return bytes(pdf)


@contextmanager
def start_typesetter() -> Iterator[Typesetter]:
    """Run the second process until the block ends."""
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
    """Warm up, then answer one request."""
    # The process ends after one document, so collecting garbage would only cost time.
    gc.disable()
    from limereport.render.pdf import font_faces, load_fonts, render_pdf

    faces = font_faces()  # before the temporary folder changes, since Jinja's cache is in it
    tempfile.tempdir = scratch
    fonts = load_fonts(faces)
    render_pdf("<p>.", Document(), fonts=fonts)  # WeasyPrint loads more on its first use
    with warnings.catch_warnings(record=True, action="always") as caught:
        html, document, attached = pickle.load(requests)
        pdf = render_pdf(html, document, attached, fonts)
    messages = [str(each.message) for each in caught if each.category is LimeReportWarning]
    pickle.dump((pdf, messages), replies)
    replies.flush()


if __name__ == "__main__":
    pipes = sys.stdin.buffer, sys.stdout.buffer
    with redirect_stdout(sys.stderr):
        _serve(*pipes, sys.argv[1])
