"""A comparison for its readers: in the terminal, as documents, and as a table of changed rows."""

import re
import warnings
from functools import cached_property
from pathlib import Path

import pandas as pd

from limereport.diff.changed_rows import as_table, list_changed_rows
from limereport.diff.changes import Changes
from limereport.diff.shifts import LIMITS
from limereport.errors import LimeReportWarning
from limereport.options.settings import Document
from limereport.output.csv import render_csv
from limereport.output.folder import write_files
from limereport.render.environment import Templates, Words
from limereport.render.logo import read_logo
from limereport.render.pdf import can_write_pdf, render_pdf
from limereport.render.text import Amounts
from limereport.render.view import View

ROWS_FILE = "changed_rows.csv"
# The documents show this many changed rows, as examples. The file has them all.
_MOST_ROWS_SHOWN = 10


class DiffDocuments:
    """Words a comparison, and writes its files."""

    def __init__(self, changes: Changes, document: Document) -> None:
        self._changes, self._document = changes, document

    @cached_property
    def words(self) -> Words:
        """The macros of templates/words/diff.html.j2."""
        return self._templates("text").words("diff")

    def write(self, folder: Path) -> list[Path]:
        """Write the documents and the table of changed rows, and return their paths."""
        document, files, rows = self._document, {}, list_changed_rows(self._changes)
        if not {"html", "pdf", "md"}.intersection(document.format):
            message = f"A diff comes as html, pdf or md, so only {ROWS_FILE} is written."
            warnings.warn(message, LimeReportWarning, stacklevel=2)
        if "html" in document.format:
            files["diff.html"] = self._render("diff.html.j2", "screen", rows).encode()
        if can_write_pdf(document):
            files["diff.pdf"] = render_pdf(self._render("diff.html.j2", "print", rows), document)
        if "md" in document.format:
            markdown = self._render("diff.md.j2", "text", rows)
            files["diff.md"] = re.sub(r"\n{3,}", "\n\n", markdown).encode()
        files[ROWS_FILE] = b"".join(render_csv(as_table(rows)))
        return write_files(folder, files)

    def _render(self, template: str, medium: str, rows: pd.DataFrame) -> str:
        shown = rows.head(_MOST_ROWS_SHOWN).to_dict("records")
        return self._templates(medium).render(template, rows=shown, row_count=len(rows))

    def _templates(self, medium: str) -> Templates:
        """Return the templates, with all that the comparison's documents refer to."""
        document, (old, new) = self._document, self._changes.sides
        # The report's words speak of the new analysis, with the old labels for what it lacks.
        view = View(new.model_copy(update={"dictionary": [*old.dictionary, *new.dictionary]}))
        terms = Templates(document.templates).words("terms")
        return Templates(
            document.templates,
            changes=self._changes,
            document=document,
            medium=medium,
            terms=terms,
            noun=terms.PARTS[new.subject.kind],
            logo=read_logo(document.logo) if document.logo else None,
            share=Amounts(0.2, is_probability=True),
            Amounts=Amounts,
            LIMITS=LIMITS,
            ROWS_FILE=ROWS_FILE,
            view=view,
            results=view.results,
            labels=view.labels,
            subject=new.subject,
            settings=new.settings,
        )
