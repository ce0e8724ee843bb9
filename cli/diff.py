"""`limereport diff`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import limereport
from limereport.options.settings import Document, Redaction

from . import terminal
from .check import show_outcomes
from .options import with_options

_DOCUMENT_OPTIONS = (
    *("format", "model_name", "owner", "logo", "confidentiality", "sign_off"),
    *("paper", "pdf_standard", "templates"),
)


class Topic(StrEnum):
    """What a gate can watch."""

    decisions = "decisions"
    outcomes = "outcomes"
    outputs = "outputs"
    population = "population"
    reasons = "reasons"
    checks = "checks"
    any = "any"


@with_options
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD_DIR", help="The earlier results.")],
    new: Annotated[Path, typer.Argument(metavar="NEW_DIR", help="The later results.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write documents and the changed rows to this folder."),
    ] = None,
    fail_on_change: Annotated[
        list[Topic] | None,
        typer.Option(
            metavar="TOPIC", help=f"Exit 1 on a change in: {', '.join(Topic)}. Repeatable."
        ),
    ] = None,
    *,
    document: Annotated[Document, _DOCUMENT_OPTIONS],
    redaction: Redaction,
) -> None:
    """Show what changed between two analyses, and whether it needs review."""
    sides = limereport.load(old), limereport.load(new)

    from limereport.diff.changes import compare
    from limereport.diff.documents import DiffDocuments
    from limereport.verify.outcome import Outcome

    changes = compare(*sides, redaction)
    documents = DiffDocuments(changes, document)
    paths, words = documents.write(out) if out else [], documents.words
    terminal.say(words.say("headline"), "bold")
    terminal.say(words.say("cause") + "\n")
    for name in changes.topics:
        terminal.labelled(f"{words.TOPICS[name]}: ", words.say("answer", name), "bold")
    for note in words.say_each("notes"):
        terminal.labelled("Note: ", note, "yellow")
    terminal.say("\nWhat to do", "bold")
    for step in words.say_each("steps") + words.say_each("for_owner"):
        terminal.say(f"- {step}")
    if out is None:
        terminal.say("\nAdd --out DIR for the documents and the list of changed rows.", "dim")
    else:
        terminal.show_paths(paths)
    if fail_on_change:
        terminal.say()
        names = dict.fromkeys(topic.value for topic in fail_on_change)
        show_outcomes(
            [Outcome.of(name, changes.passes(name), words.say("gate", name)) for name in names]
        )
