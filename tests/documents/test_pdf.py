import io
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from documents.document_kit import digest, pdf_text, program
from PIL import Image
from pypdf import PdfReader

import limereport
from limereport.errors import LimeReportError, LimeReportWarning
from limereport.options.settings import Document
from limereport.output.writing import check_outputs
from limereport.render.environment import data_uri
from limereport.render.pdf import render_pdf


@pytest.fixture(scope="module")
def accessible(report, tmp_path_factory):
    folder = tmp_path_factory.mktemp("accessible")
    Image.new("RGBA", (30, 10), (0, 90, 160, 128)).save(folder / "logo.png")
    options = {"pdf_standard": "pdf/ua-1", "paper": "letter", "logo": folder / "logo.png"}
    report.write(folder, format="pdf", confidentiality="Internal", sign_off="Owner", **options)
    return folder / "report.pdf"


def test_verapdf_passes_both_standards(report, written, accessible, tmp_path):
    report.write(tmp_path, format="pdf", sections="summary", logo=accessible.with_name("logo.png"))
    standards = {written / "report.pdf": "3a", tmp_path / "report.pdf": "3a", accessible: "ua1"}
    command = [program("verapdf"), "--format", "text", "-v", *standards]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    assert output.splitlines() == [f"PASS {path} {name}" for path, name in standards.items()]


def test_a_users_own_fonts_file_reaches_the_pdf(report, tmp_path):
    (tmp_path / "own" / "styles").mkdir(parents=True)
    rule = 'h1::after { content: " for {{ medium }}" }'
    (tmp_path / "own" / "styles" / "fonts.css.j2").write_text(rule)
    report.write(tmp_path / "out", format="pdf", sections="summary", templates=tmp_path / "own")
    text = PdfReader(tmp_path / "out" / "report.pdf").pages[0].extract_text()
    assert "for print" in " ".join(text.split())


def test_paper_sizes(written, accessible):
    for path, size in ((written / "report.pdf", (595, 842)), (accessible, (612, 792))):
        boxes = [page.mediabox for page in PdfReader(path).pages]
        assert {(round(box.width), round(box.height)) for box in boxes} == {size}


def test_results_are_attached_only_on_request(written, accessible):
    (attached,) = PdfReader(written / "report.pdf").attachments["results.json"]
    assert digest(attached) == digest((written / "results.json").read_bytes())
    assert not PdfReader(accessible).attachments


def test_every_page_is_marked_and_numbered(accessible):
    pages = PdfReader(accessible).pages
    for number, page in enumerate(pages, 1):
        assert "Internal" in page.extract_text()
        assert f"{number} of {len(pages)}" in page.extract_text()
    assert "Signature" in pdf_text(accessible)


def test_no_word_enters_the_margins(written):
    command = [program("pdftotext"), "-bbox", written / "report.pdf", "-"]
    words = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    boxes = re.findall(r'<word xMin="([-\d.]+)" .*? xMax="([-\d.]+)" .*?>(.*?)</word>', words)
    assert len(boxes) > 1000
    assert [word for left, right, word in boxes if float(left) < 45 or float(right) > 550] == []


@pytest.mark.parametrize("scale", [1e-12, 3e-4, 1, 1e5, 5e8, 1e15])
def test_no_number_runs_into_its_neighbour(tmp_path, scale):
    values = np.random.default_rng(0).normal(size=(60, 3)) * [1e-7, 1, 1e9]
    table = pd.DataFrame(values, columns=["W" * 40, "b", "a long name of many words " * 2])

    def model(frame):
        return scale * ((frame / table.std()).to_numpy() @ [-3, 2, 1] - 50)

    results = limereport.analyze(model, table, runs=3, samples=300, picks=2, quick=True)
    results.write(tmp_path, format="pdf", sections="stability,pick,shap")
    command = [program("pdftotext"), "-bbox", tmp_path / "report.pdf", "-"]
    for page in subprocess.check_output(command, text=True).split("<page ")[1:]:
        box = r'xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)"'
        left, top, right, bottom = np.array(re.findall(box, page), float).T
        middle = (top + bottom) / 2
        overlap = (abs(middle - middle[:, None]) < 1) & (left < right[:, None] - 0.5)
        assert not (overlap & (left > left[:, None])).any()
        assert right.max() < 550


def test_only_data_urls_are_loaded(tmp_path):
    Image.new("RGB", (4, 4), "red").save(path := tmp_path / "private.png")

    def images(source):
        html = f'<html lang="en"><img src="{source}" alt="A picture">'
        return PdfReader(io.BytesIO(render_pdf(html, Document()))).pages[0].images

    assert len(images(data_uri(path.read_bytes(), "image/png"))) == 1
    with pytest.warns(LimeReportWarning, match="leaves something out"):
        assert len(images(path.as_uri())) == 0


def test_a_glyph_with_no_font_is_told():
    with pytest.warns(LimeReportWarning, match=r"No installed font has U\+10FFFD,"):
        render_pdf('<html lang="en"><p>a\U0010fffd', Document())


@pytest.fixture
def no_pango(monkeypatch, tmp_path):
    (tmp_path / "weasyprint.py").write_text("print('banner'); raise OSError('libpango-1.0-0')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "weasyprint", raising=False)


def test_without_pango_the_other_formats_are_written(report, no_pango, tmp_path, capsys):
    with pytest.warns(LimeReportWarning, match="Pango library is missing. Run `.*pango"):
        paths = report.write(tmp_path / "out", sections="summary")
    assert [path.name for path in paths if path.stem == "report"] == ["report.html"]
    assert capsys.readouterr().out == ""


def test_without_pango_a_lone_pdf_is_refused_at_once(no_pango, tmp_path):
    with pytest.raises(LimeReportError, match="Pango"):
        check_outputs(tmp_path / "out", Document(format="pdf"))


def test_links_work_and_the_command_is_safe_to_paste(written, report):
    reader = PdfReader(written / "report.pdf")
    assert len(reader.pages) <= 14
    notes = [note.get_object() for page in reader.pages for note in page.get("/Annots", [])]
    targets = {note["/Dest"] for note in notes if "/Dest" in note}
    assert {"limereport-top", f"limereport-row-{report.featured_rows[0]}"} <= targets
    assert targets <= set(reader.named_destinations)

    text = subprocess.check_output([program("pdftotext"), written / "report.pdf", "-"], text=True)
    pasted = re.findall(r"(?m)^limereport report (?:.*\\\n)+.*", text)[-1]
    assert shlex.split(pasted.replace("\\\n", "")) == shlex.split(report.provenance.command)


def test_a_line_that_just_fits_is_not_broken_after_its_first_word():
    lines = "".join(
        f'<p style="margin: 0; width: {width}px">With a typical value of this\n</p>'
        for width in range(100, 220)
    )
    html = f'<html lang="en"><title>Lines</title><body style="font-size: 12px">{lines}'
    pages = PdfReader(io.BytesIO(render_pdf(html, Document()))).pages
    printed = [line.strip() for page in pages for line in page.extract_text().splitlines()]
    assert "With a typical value of this" in printed and "With a typical value of" in printed
    assert "With" not in printed
