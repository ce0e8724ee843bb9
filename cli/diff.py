"""`limereport diff`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import limereport
from limereport.settings import Document

from . import terminal
from .options import with_options

if TYPE_CHECKING:
    from limereport.diff.view import DiffView

_DOCUMENT_OPTIONS = (
    *("format", "model_name", "owner", "confidentiality"),
    *("paper", "pdf_standard", "templates"),
)


@with_options
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD_DIR", help="The earlier results.")],
    new: Annotated[Path, typer.Argument(metavar="NEW_DIR", help="The later results.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write documents to this folder.")
    ] = None,
    *,
    document: Annotated[Document, _DOCUMENT_OPTIONS],
) -> None:
    """Show what changed between two analyses, beyond seed noise."""
    sides = limereport.load(old), limereport.load(new)

    from limereport.diff.changes import compare_results
    from limereport.diff.view import build_diff_view

    view = build_diff_view(changes := compare_results(*sides))
    _show(view)
    if out is None:
        terminal.say("\nAdd --out DIR to write this as documents.", "dim")
    else:
        from limereport.diff.documents import write_diff

        terminal.show_paths(write_diff(changes, out, document))


def _show(view: "DiffView") -> None:
    from .columns import show_columns

    terminal.say(view.headline, "bold")
    terminal.say(view.conclusion)
    for note in view.notes:
        terminal.labelled("Note: ", note, "yellow")
    for listing in (listing for part in view.parts for listing in part.listings):
        terminal.say()
        headings = enumerate(listing.headings)
        show_columns({name: [line.cells[at] for line in listing.lines] for at, name in headings})
        terminal.say(listing.note, "dim")
