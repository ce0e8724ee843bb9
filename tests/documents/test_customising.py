import base64
import io
import re

import pytest
from documents.document_kit import MARKERS, SVG_LOGO, Page, markdown_page, snapshot
from PIL import ExifTags, Image, PngImagePlugin

from limereport.errors import LimeReportError
from limereport.options.settings import Document
from limereport.output.writing import check_outputs
from limereport.render import environment
from limereport.render.logo import read_logo


def logo_bytes(path):
    return base64.b64decode(read_logo(path).partition(",")[2])


@pytest.mark.parametrize(("kind", "mode"), [("png", "P"), ("jpeg", "CMYK")])
def test_a_picture_is_turned_upright_and_loses_its_metadata(tmp_path, kind, mode):
    secret, path = MARKERS["folder"], tmp_path / f"logo.{kind}"
    exif, notes = Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({ExifTags.Base.Artist: secret, ExifTags.Base.Orientation: 6})
    notes.add_text("Source", secret)
    extras = {"exif": exif, "pnginfo": notes, "comment": secret, "icc_profile": secret.encode()}
    Image.new(mode, (10, 30)).save(path, **extras)
    assert secret.encode() in path.read_bytes()
    picture = Image.open(io.BytesIO(logo_bytes(path)))
    picture.load()
    assert (picture.size, picture.info) == ((30, 10), {})


def test_a_drawing_keeps_only_what_is_drawn(tmp_path):
    (path := tmp_path / "logo.svg").write_text(SVG_LOGO)
    drawing = logo_bytes(path).decode()
    assert not re.search(f"{MARKERS['folder']}|x\\(\\)|editor", drawing)
    assert all(part in drawing for part in ('id="shade"', "url(#shade)", '<rect width="12"'))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'<svg><image href="private.png"/></svg>', "links to or embeds"),
        (b'<svg xmlns:x="http://www.w3.org/1999/xlink"><use x:href="a.svg#b"/></svg>', "links to"),
        (b'<svg><rect fill="URL( a.svg#b)"/></svg>', "links to"),
        (b"<svg><style>@import 'a.css';</style></svg>", "links to"),
        (b'<!DOCTYPE svg [<!ENTITY a SYSTEM "a.txt">]><svg><text>&a;</text></svg>', "is not a"),
        (b"<html/>", "is not a"),
        (b"\x89PNG\r\n\x1a\n", "damaged"),
    ],
)
def test_unusable_logos(tmp_path, content, message):
    (path := tmp_path / "logo").write_bytes(content)
    with pytest.raises(LimeReportError, match=message):
        read_logo(path)


def test_sections_are_chosen_and_the_evidence_cites_only_those(report, tmp_path):
    report.write(tmp_path, format="html,md", sections="method,summary,evidence")
    html = (tmp_path / "report.html").read_text()
    sections = re.findall(r'<section id="limereport-(\w+)"', html)
    assert sections == ["method", "summary", "evidence"]
    links = {link for link in Page(html).values("href") if link[0] == "#"}
    assert links == {f"#limereport-{name}" for name in ("method", "evidence", "top")}
    assert "img" not in markdown_page((tmp_path / "model_card.md").read_text()).tags


def override(folder, name, text):
    path = folder / "templates" / name
    path.parent.mkdir(parents=True)
    path.write_text(text)
    return {"format": "html", "sections": "summary", "templates": folder / "templates"}


@pytest.mark.parametrize("name", ["sections/header.html.j2", "report.html.j2"])
def test_an_override_is_used_escaped_and_still_ours(report, tmp_path, name):
    options = override(tmp_path, name, "<p>Bank: {{ document.title }}</p>")
    for title in ("<a>", "<b>"):
        report.write(tmp_path / "out", title=title, **options)
        assert f"Bank: {title}" in Page((tmp_path / "out/report.html").read_text()).text


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{% if %}", "Expected an expression"),
        ("{{ nonsense }}", "'nonsense' is undefined"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ view.card('x') }}", ""),
        ("{% include '../private.txt' %}", "there is no template"),
        ("{{ view.__class__ }}", "the sandbox refuses"),
        ("{{ results.findings.clear() }}", "the sandbox refuses"),
        ("{{ results.write('made', format='md') }}", "the sandbox refuses"),
        ("{{ results.rows.to_csv('made') }}", "the sandbox refuses"),
        ("{{ results.row_table.row.tofile('made') }}", "the sandbox refuses"),
        ("{{ (document.templates.parent / 'private.txt').read_text() }}", "the sandbox refuses"),
    ],
)
def test_a_failing_template_is_named_with_its_line(report, tmp_path, monkeypatch, line, cause):
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    (tmp_path / "private.txt").write_text("private")
    options = override(tmp_path, "sections/header.html.j2", f"<p>\n{line}\n")
    with pytest.raises(LimeReportError, match=rf"header\.html\.j2, line 2: {cause}"):
        report.write("out", **options)
    assert snapshot(work) == {}


def test_a_syntax_error_is_found_before_the_long_work(tmp_path):
    options = override(tmp_path, "sections/shap.html.j2", "{{ 1 | nonsense }}")
    with pytest.raises(LimeReportError, match=r"shap\.html\.j2, line 1: No filter named"):
        check_outputs(tmp_path / "out", Document.parse(options))


def test_a_damaged_cache_of_compiled_templates_is_written_again(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(environment, "_compiled", lambda sandboxed: environment._CompiledOnDisk())
    first = environment.render_template("styles/fonts.css.j2", None)
    [kept] = tmp_path.rglob("limereport-*")
    size = kept.stat().st_size
    kept.write_bytes(kept.read_bytes()[:17])
    assert environment.render_template("styles/fonts.css.j2", None) == first
    assert kept.stat().st_size > size / 2
