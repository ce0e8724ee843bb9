"""Findings and failed rows as compiler-style lines that point into the data file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from limereport.errors import LimeReportError
from limereport.render.environment import terms
from limereport.render.view import View
from limereport.results.results import Results
from limereport.tables.lines import row_lines
from limereport.verify.hashes import differs_only_in_line_ends, settings_of, table_sha256

_SEVERITY_OF_VERDICT = {"unstable": "warning", "large_gap": "warning", "low_fidelity": "note"}


def problem_lines(results: Results, data: Path) -> list[str]:
    """Return `file:line:col: severity: message [code]` lines. With no row, the line is 1."""
    lines = _lines_of_rows(results, data)
    return [
        f"{data}:{1 if row is None else lines[row]}:1: {severity}: {message} [{code}]"
        for row, severity, message, code in _problems(results)
    ]


def _problems(results: Results) -> Iterator[tuple[int | None, str, str, str]]:
    name = View(results).labels.row_name
    for finding in results.findings:
        message = " ".join(finding.message.split())
        if not finding.rows:
            yield None, finding.severity, message, finding.code
        for row in finding.rows:
            yield row, finding.severity, f"{name(row)}: {message}", finding.code
    table = results.row_table
    for verdict, severity in _SEVERITY_OF_VERDICT.items():
        message = terms().VERDICT_MEANINGS[verdict]
        for row in table.row[np.flatnonzero(table.verdict == verdict)].tolist():
            yield row, severity, f"{name(row)}: {message}", verdict


def _lines_of_rows(results: Results, data: Path) -> list[int]:
    """Return the line on which each row starts, once the file is known to be the one analysed."""
    subject, recorded = results.subject, results.provenance.sha256.get("data")
    if table_sha256(data, results) != recorded and not differs_only_in_line_ends(data, recorded):
        raise LimeReportError(
            f"{data} is not the {subject.data_name} that was analysed: its SHA-256 differs. "
            "Name that file, or run `limereport report` on this one."
        )
    names = [feature.name for feature in subject.features]
    return row_lines(data, names, subject.data_rows, settings_of(results))
