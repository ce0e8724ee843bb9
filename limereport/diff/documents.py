"""A comparison for its readers: in the terminal, as documents, and as a table of changed rows."""

import re
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

from limereport.diff.changes import Changes
from limereport.diff.pairs import FEWEST_ROWS
from limereport.diff.shifts import SMALLEST
from limereport.errors import LimeReportWarning
from limereport.output.csv import render_csv
from limereport.output.folder import write_files
from limereport.render.environment import Templates, Words
from limereport.render.logo import read_logo
from limereport.render.pdf import can_write_pdf, render_pdf
from limereport.render.text import Amounts
from limereport.render.view import View
from limereport.results.results import Results
from limereport.results.tables import Counts, Numbers, Strings, Table
from limereport.settings import Document

ROWS_FILE = "changed_rows.csv"


class ChangedRowTable(Table):
    """A line for each row whose decision or reasons changed. docs/revalidation.md has the rest."""

    id: Strings | None
    old_row: Counts
    inputs: Strings
    old_prediction: Numbers
    new_prediction: Numbers
    old_decision: Strings | None
    new_decision: Strings | None
    reason_change: Strings
    old_reasons: Strings
    new_reasons: Strings
    old_served: Strings | None
    new_served: Strings | None


class DiffDocuments:
    def __init__(self, changes: Changes, document: Document) -> None:
        self._changes, self._document = changes, document

    @cached_property
    def words(self) -> Words:
        """The macros of templates/words/diff.html.j2."""
        return self._templates("text").words("diff")

    def write(self, folder: Path) -> list[Path]:
        document, files = self._document, {}
        if not {"html", "pdf", "md"}.intersection(document.format):
            message = f"A diff comes as html, pdf or md, so only {ROWS_FILE} is written."
            warnings.warn(message, LimeReportWarning, stacklevel=2)
        if "html" in document.format:
            files["diff.html"] = self._templates("screen").render("diff.html.j2").encode()
        if can_write_pdf(document):
            files["diff.pdf"] = render_pdf(
                self._templates("print").render("diff.html.j2"), document
            )
        if "md" in document.format:
            markdown = self._templates("text").render("diff.md.j2")
            files["diff.md"] = re.sub(r"\n{3,}", "\n\n", markdown).encode()
        files[ROWS_FILE] = b"".join(render_csv(_tabulate(self._changes)))
        return write_files(folder, files)

    def _templates(self, medium: str) -> Templates:
        changes, document = self._changes, self._document
        view, terms = View(_with_all_labels(changes)), Templates(document.templates).words("terms")
        return Templates(
            document.templates,
            changes=changes,
            document=document,
            medium=medium,
            terms=terms,
            noun=terms.PARTS[changes.new.subject.kind],
            logo=read_logo(document.logo) if document.logo else None,
            points=Amounts(0.1, is_probability=True).signed,
            SMALLEST=SMALLEST,
            FEWEST_ROWS=FEWEST_ROWS,
            ROWS_FILE=ROWS_FILE,
            # The report's own words speak of the new analysis.
            view=view,
            results=view.results,
            labels=view.labels,
            subject=changes.new.subject,
            settings=changes.new.settings,
        )


def _with_all_labels(changes: Changes) -> Results:
    """The new results, with the old dictionary for what the new one leaves out."""
    old, new = changes.sides
    return new.model_copy(update={"dictionary": [*old.dictionary, *new.dictionary]})


def _tabulate(changes: Changes) -> ChangedRowTable:
    """Like the other CSV files, it keeps the columns' own names."""
    rows = changes.changed_rows
    has_ids = any(own.row_table.id is not None for own in changes.sides)
    columns: dict[str, Any] = {
        "row": [own.row[1] for own in rows],
        "id": [own.id for own in rows] if has_ids else None,
        "old_row": [own.row[0] for own in rows],
        "inputs": [own.inputs for own in rows],
        "reason_change": [own.reason_change for own in rows],
    }
    for at, side in enumerate(["old", "new"]):
        decisions = [own.decision[at] for own in rows]
        columns[f"{side}_prediction"] = [own.prediction[at] for own in rows]
        columns[f"{side}_decision"] = decisions if "decisions" in changes.answers else None
        columns[f"{side}_reasons"] = [
            "; ".join(f"{name} ({effect:+.4g})" for name, effect in own.reasons[at]) for own in rows
        ]
        served = [
            "; ".join(f"{name} ({way})" if way else name for name, way in own.served[at])
            for own in rows
        ]
        columns[f"{side}_served"] = served if changes.served else None
    return ChangedRowTable(**columns)
