import io
import tempfile

import pytest
from diagnose.planted import analyse, linear, normal_table

from limereport import LimeReportWarning
from limereport.options.settings import Document
from limereport.render import documents
from limereport.render.documents import render_documents
from limereport.render.typesetter import Typesetter, start_typesetter

DOCUMENT = Document.parse({"format": "html,pdf", "sections": "summary", "attach_results": True})


@pytest.fixture(scope="module")
def results():
    return analyse(linear(2, 1), normal_table(2), rows=10, shap_rows=0, quick=True)


@pytest.fixture(scope="module")
def expected(results):
    files = render_documents(results, DOCUMENT)
    if "report.pdf" not in files:
        pytest.skip("needs Pango")
    return files


def test_the_second_process_makes_the_same_pdf(results, expected, monkeypatch):
    monkeypatch.delattr(documents, "render_pdf")
    with start_typesetter() as typesetter:
        assert render_documents(results, DOCUMENT, typesetter=typesetter) == expected


def test_the_pdf_is_written_though_the_second_process_died(results, expected):
    dead = Typesetter(io.BytesIO(), io.BytesIO())
    assert render_documents(results, DOCUMENT, typesetter=dead) == expected


@pytest.mark.usefixtures("expected")
def test_the_second_process_passes_on_its_warnings_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with start_typesetter() as typesetter, pytest.warns(LimeReportWarning, match="U.10FFFD"):
        typesetter.submit('<html lang="en"><p>a\U0010fffd', Document(), None)
        assert typesetter.collect().startswith(b"%PDF")
    assert [path.name for path in tmp_path.iterdir() if "jinja2" not in path.name] == []
