"""Awkward text stays text, and hidden text stays hidden, in every format."""

import base64
import csv
import io
import os
import re
import subprocess
import sys

import pytest
from documents.document_kit import (
    ALL_FORMATS,
    AWKWARD,
    EPOCH,
    LETTERHEAD,
    MARKERS,
    SETTINGS,
    SHORT,
    Page,
    markdown_page,
    pdf_text,
    snapshot,
)
from markdown_it import MarkdownIt
from pypdf import PdfReader
from pypdf.generic import StreamObject

from limereport.options.settings import flag
from limereport.output import csv as csv_module
from limereport.render.listing import decompress
from limereport.render.text import markdown_text


@pytest.fixture(scope="module")
def rerun(inputs, tmp_path_factory):
    """The shared analysis again, from the command line: its folder and what it printed."""
    folder = tmp_path_factory.mktemp("rerun")
    (folder / "README.md").write_text("# A model\n")
    options = {"out": folder, "format": ALL_FORMATS, "card": folder / "README.md"}
    words = [inputs / "model.joblib", inputs / "data.csv", "--logo", inputs / "logo.svg"]
    for name, values in (SETTINGS | LETTERHEAD | options).items():
        for value in values if isinstance(values, list) else [values]:
            words += [flag(name), str(value)]
    done = subprocess.run(
        [sys.executable, "-m", "limereport.cli", "report", *words, "--attach-results"],
        env=os.environ | {"SOURCE_DATE_EPOCH": EPOCH, "TZ": "Pacific/Auckland"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return folder, done.stdout + done.stderr


def test_two_runs_give_the_same_bytes(written, rerun):
    first, second = snapshot(written), snapshot(rerun[0])
    assert {name for name, _ in first.items() ^ second.items()} == set()


def test_terminal(rerun):
    assert [text for text in SHORT if text not in rerun[1]] == []
    assert [kind for kind, marker in MARKERS.items() if marker in rerun[1]] == []


@pytest.mark.parametrize("name", ["report.html", "report_fragment.html"])
def test_html(written, name):
    page = Page((written / name).read_text())
    assert "script" not in page.tags
    body = page.text.rpartition("The output explained")[2]
    assert [text for text in [*SHORT, "WWW…WWW"] if text not in body] == []


def test_rows_html(written):
    page = Page((written / "rows.html").read_text())
    assert [own.get("id") for tag, own in page.elements if tag == "script"] == ["columns", None]
    assert [text for text in [*SHORT, "WWW…WWW"] if text not in page.text] == []


def test_pdf(written):
    body = pdf_text(written / "report.pdf").rpartition("The output explained")[2]
    # Extraction may reorder and reshape Arabic, so any of its letters will do.
    assert [text for text in SHORT if text not in body and text != "الدخل"] == []
    assert re.search("[\u0600-\u06ff\ufe70-\ufefc]", body)
    assert LETTERHEAD["title"][:30] in PdfReader(written / "report.pdf").metadata.title


def test_markdown(written):
    text = (written / "model_card.md").read_text()
    page = markdown_page(text)
    tables = {"table", "thead", "tbody", "tr", "th", "td"}
    assert page.tags <= {"h2", "h3", "p", "strong", "ol", "ul", "li", "img", "pre", "code"} | tables
    assert [text for text in SHORT if text not in page.text] == []
    prose = "\n".join(line for line in text.splitlines() if not line.startswith("    "))
    assert not re.search(r"(?<!\\)\$", prose)


@pytest.mark.parametrize(
    "text",
    [
        *AWKWARD,
        *["*a*", "_a_", "a_b", "`a`", "~~a~~", "[a](b)", "![a](b)", "&amp;", "a\\", "\\(a\\)"],
        *["# a", "a #", "> a", "- a", "+ a", "1. a", "2) a", "---", "===", "<!-- a", "a\n\n# b"],
    ],
)
def test_escaped_text_is_plain_wherever_it_stands(text):
    escaped, parser = markdown_text(text), MarkdownIt().enable(["table", "strikethrough"])
    for place in ("{}", "a\n{}", "# {}", "- {}", "| {} |\n|--|"):
        page, plain = (Page(parser.render(place.format(own))) for own in (escaped, "TEXT"))
        assert page.elements == plain.elements
        assert page.text == plain.text.replace("TEXT", " ".join(text.split()))


def read_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_csv(written, report):
    lines = read_csv((written / "weights.csv").read_bytes())
    guarded = {"'=1+1" if name == "=1+1" else name for name in AWKWARD}
    assert {line["feature"] for line in lines} == guarded | {"clinic", "salary"}
    assert [float(line["mean"]) for line in lines] == list(report.weights["mean"])
    lines += read_csv((written / "rows.csv").read_bytes())
    assert not [cell for line in lines for cell in line.values() if cell.startswith("=")]


def test_csv_guards_formulas_and_keeps_lines_whole_across_chunks(report, monkeypatch):
    cells = {"@a": "'@a", " =a": "' =a", "-a": "'-a", "-1.5": "-1.5", "a\r=b": "a\n=b", '",': '",'}
    ids = report.row_table.id.copy()
    ids[: len(cells)] = list(cells)
    monkeypatch.setattr(csv_module, "_CHUNK_LINES", 5)
    lines = read_csv(
        b"".join(csv_module.render_csv(report.row_table.model_copy(update={"id": ids})))
    )
    assert [int(line["row"]) for line in lines] == list(report.rows["row"])
    assert [line["id"] for line in lines[: len(cells)]] == list(cells.values())


def everything_in(path):
    """A file's bytes, with whatever it holds encoded or compressed."""
    content = decompress(path.read_bytes())
    parts = [content, *map(base64.b64decode, re.findall(rb"base64,([\w+/=]+)", content))]
    if path.suffix == ".pdf":
        reader = PdfReader(path)
        for number in range(1, reader.trailer["/Size"]):
            own = reader.get_object(number)
            parts.append(own.get_data() if isinstance(own, StreamObject) else repr(own).encode())
        parts.append(re.sub(r"\s", "", pdf_text(path)).encode())
    return b"\n".join(parts)


def test_no_marker_is_in_any_output(written, inputs):
    source = (inputs / "data.csv").read_text() + str(inputs)
    assert all(marker in source for marker in MARKERS.values())
    contents = {path.name: everything_in(path) for path in written.iterdir()}
    assert b"salary" in contents["report.pdf"]
    leaks = [
        (name, kind)
        for name, content in contents.items()
        for kind, marker in MARKERS.items()
        if marker.encode() in content.replace(b",", b"" if kind == "number" else b",")
    ]
    assert leaks == []
