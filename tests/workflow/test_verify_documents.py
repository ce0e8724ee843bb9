"""`verify` holds the documents, which are what an auditor reads, to the results."""

import base64
import json
import re
import shutil
import zlib
from pathlib import Path

import msgspec
import pytest
from PIL import Image
from pypdf import PdfWriter
from pypdf.annotations import FreeText
from pypdf.generic import DictionaryObject, NameObject, RectangleObject

import limereport
from limereport.output.manifest import MANIFEST, entry_for
from limereport.verify.documents import check_documents

ADDED = "Every row is reliable."


@pytest.fixture(scope="module")
def _documents(_project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    Image.new("RGB", (60, 20), "teal").save(logo := folder / "bank.png")
    results = limereport.load(_project / "out")
    results.write(folder / "out", format="md", sections="summary,drivers")
    options = {"sections": "summary,evidence", "owner": "Model Risk", "logo": logo}
    results.write(folder / "out", format="html,pdf,rows", **options)
    return folder / "out"


@pytest.fixture
def held(_project, _documents):
    """Gives a folder that holds the results and only the named documents."""

    def copy(pattern):
        shutil.copytree(_project / "out", "held")
        paths = list(_documents.glob(pattern))
        if not paths:
            pytest.skip("needs Pango")
        for path in (*paths, _documents / MANIFEST):
            shutil.copy(path, "held")
        return Path("held", pattern)

    return copy


def outcome(path, templates=None):
    results = limereport.load(path.parent / "results.json")
    outcomes = check_documents(results, path.parent, templates)
    return next(f"{own.status} {own.text}" for own in outcomes if own.name == path.name)


def rehash(path):
    """As a careful forger would."""
    manifest = json.loads((path.parent / MANIFEST).read_bytes())
    manifest["files"][path.name] |= msgspec.to_builtins(entry_for(path))
    (path.parent / MANIFEST).write_text(json.dumps(manifest))


def test_the_command_passes_true_documents_and_fails_an_edited_one(project, _documents, run):
    shutil.copytree(_documents, "out", dirs_exist_ok=True)
    page = Path("out/report.html")
    page.write_bytes(page.read_bytes().replace(b"</h1>", f"</h1><p>{ADDED}</p>".encode()))
    result = run("verify", "out", "model.joblib", "loans.csv")
    assert result.code == 1 and "pass  model_card.md" in result.out
    assert [line for line in result.out.splitlines() if not line.startswith("pass")] == [
        "FAIL  report.html: it has been changed since limereport wrote it"
    ]
    assert str(_documents.parent) not in Path("out", MANIFEST).read_text()


@pytest.mark.parametrize("name", ["report.html", "model_card.md", "rows.html"])
def test_an_edit_fails_though_the_manifest_was_edited_to_match(held, name):
    path = held(name)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert outcome(path) == "pass it is what these results give, apart from its line ends"
    path.write_bytes(re.sub(rb"</h1>|trusted\?", f" {ADDED}".encode(), path.read_bytes()))
    rehash(path)
    assert outcome(path).startswith("FAIL it reads")


@pytest.mark.parametrize(("edit", "status"), [(b"<article", "pass"), (b"0<article", "FAIL")])
def test_the_compressed_rows_are_compared_by_their_content(held, edit, status):
    def compress_again(match):
        content = zlib.decompress(base64.b64decode(match[0])).replace(b"<article", edit)
        return base64.b64encode(zlib.compress(content, level=1))

    path = held("rows.html")
    path.write_bytes(re.sub(rb"(?<=deflate;base64,)[^<]+", compress_again, path.read_bytes()))
    rehash(path)
    assert outcome(path).startswith(status)


def test_a_document_of_other_results_fails_with_or_without_a_manifest(held, analyse):
    path = held("report.html")
    analyse(rows=5, runs=3, samples=200).write("other", format="html", sections="summary")
    for name in (path.name, MANIFEST):
        shutil.copy(Path("other", name), "held")
    assert outcome(path).startswith("FAIL it reads")
    Path("held", MANIFEST).unlink()
    assert outcome(path).startswith("FAIL it reads")


def test_a_style_that_hides_the_findings_fails(held):
    path = held("report.html")
    path.write_bytes(path.read_bytes().replace(b"</style>", b"li{display:none}</style>", 1))
    rehash(path)
    assert outcome(path).startswith("FAIL its markup")


def test_a_changed_chart_fails(held):
    chart = next(held("model_card.*").parent.glob("*.png"))
    Image.new("RGB", (9, 9)).save(chart)
    assert outcome(chart).startswith("FAIL")


def sign(writer):
    names = {"/Type": "/Annot", "/Subtype": "/Widget", "/FT": "/Sig"}
    field = DictionaryObject({NameObject(key): NameObject(own) for key, own in names.items()})
    field[NameObject("/Rect")] = RectangleObject((50, 50, 200, 90))
    writer.add_annotation(0, field)


def comment(writer):
    writer.add_annotation(0, FreeText(text=ADDED, rect=(50, 600, 500, 700)))


def replace_page(writer):
    writer.pages[0][NameObject("/Contents")] = writer.pages[1].raw_get("/Contents")


@pytest.mark.parametrize(
    ("append", "told"),
    [
        (sign, "pass it has the recorded hash"),
        (comment, "FAIL page 1 has a comment"),
        (replace_page, "FAIL page 1 was changed"),
        (lambda writer: writer.insert_blank_page(index=1), "FAIL page 2 was changed"),
    ],
)
def test_only_a_signature_may_be_appended_to_the_pdf(held, append, told):
    path = held("report.pdf")
    written, writer = path.read_bytes(), PdfWriter(path, incremental=True)
    append(writer)
    writer.write(path)
    assert path.read_bytes().startswith(written)
    assert outcome(path).startswith(told)


def test_a_pdf_with_other_words_fails_though_the_manifest_was_edited_to_match(held):
    path = held("report.pdf")
    writer = PdfWriter(clone_from=path)
    writer.remove_page(0)
    writer.write(path)
    rehash(path)
    assert outcome(path).startswith("FAIL it reads")


def test_only_the_verifiers_own_templates_are_used(project):
    Path("mine/sections").mkdir(parents=True)
    Path("mine/sections/header.html.j2").write_text("<h1>Example Bank</h1>")
    limereport.load("out").write("out", format="html", sections="summary", templates="mine")
    page = Path("out/report.html")
    assert outcome(page).startswith("skip") and "--templates" in outcome(page)
    assert outcome(page, Path("mine")).startswith("pass")
