"""The entry point: it lists the commands, and turns errors into one message and an exit code."""

import atexit
import gc
import io
import os
import sys
import warnings
from importlib.metadata import version
from typing import Annotated

import typer

from limereport.errors import LimeReportError, LimeReportWarning

from . import (
    check,
    demo,
    diff,
    explain,
    init,
    reasons,
    render,
    report,
    stability,
    terminal,
    verify,
)
from .command import Command

app = typer.Typer(
    help="Can this model's LIME explanations be trusted? Writes the report that says.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    report.report,
    reasons.reasons,
    explain.explain,
    stability.stability,
    render.render,
    check.check,
    diff.diff,
    verify.verify,
    init.init,
):
    app.command(cls=Command)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"limereport {version('limereport')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def run_and_exit() -> None:
    """Run the command as a program, which may tune the garbage collector and redirect stdout."""
    # Loading the libraries makes a million lasting objects. Searching them for cycles, again and
    # again and once more on the way out, would be over a tenth of `explain`. A higher threshold
    # would let a model's own garbage pile up.
    gc.set_threshold(50_000, 20)
    atexit.register(gc.freeze)
    if sys.stdout and not sys.stdout.isatty():
        # A model's native code may print to descriptor 1, in the middle of our JSON.
        sys.stdout = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
    main()


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows gives a file or a pipe a code page that has no minus sign, nor most names.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("always", LimeReportWarning)
        warnings.showwarning = lambda message, *_, **__: terminal.complain("Warning", str(message))
        try:
            app(prog_name="limereport")
        except LimeReportError as error:
            terminal.complain("Error", str(error))
            sys.exit(2)
