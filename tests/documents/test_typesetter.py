import io
import tempfile

import pytest
from diagnose.planted import analyse, linear, normal_table

from limereport.output.typesetter import Typesetter, standing_by
from limereport.output.writing import write_outputs
from limereport.render.documents import render_documents
from limereport.settings import Document


@pytest.fixture(scope="module")
def results():
    return analyse(linear(2, 1), normal_table(2), rows=10, shap_rows=0, quick=True)


@pytest.mark.filterwarnings("ignore:No PDF can be written")
def test_the_second_process_makes_the_same_documents(results, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    document = Document.parse({"format": "html,pdf,md", "sections": "summary"})
    here = render_documents(results, document)
    if "report.pdf" not in here:
        pytest.skip("needs Pango")
    with standing_by() as typesetter:
        assert typesetter.begin(results, document)
        assert typesetter.collect() == {"report.pdf": here["report.pdf"]}


@pytest.mark.filterwarnings("ignore:No PDF can be written")
def test_the_documents_are_written_though_the_second_process_died(results, tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    document = Document.parse({"format": "html,pdf", "sections": "summary"})
    write_outputs(results, tmp_path / "a", document, Typesetter(io.BytesIO(), io.BytesIO()))
    write_outputs(results, tmp_path / "b", document)
    for path in (tmp_path / "b").iterdir():
        assert (tmp_path / "a" / path.name).read_bytes() == path.read_bytes()


def test_the_second_process_leaves_no_files(results, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with standing_by() as typesetter:
        typesetter.begin(results, Document.parse({"sections": "summary"}))
        typesetter.collect()
    assert [path.name for path in tmp_path.iterdir() if "jinja2" not in path.name] == []
