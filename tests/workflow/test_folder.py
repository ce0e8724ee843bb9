"""Nothing in an output folder is lost, left half written unnoticed, or left showing a secret."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import limereport
from limereport.errors import LimeReportError, LimeReportWarning
from limereport.output import staging
from limereport.output.csv import render_csv
from limereport.output.folder import write_files
from limereport.output.manifest import MANIFEST, UNFINISHED, read_manifest
from limereport.results.tables import GroupTable

SMALL = {"format": "html,md", "sections": "summary"}
SAMPLES = Path(__file__).parents[1] / "samples"
READERS = ["check out --min-stable 0", "render out --out b", "diff out out", "verify out m d"]


def contents(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def names_shown(folder):
    return sum(content.count(b"Applicant") for content in contents(folder).values())


@pytest.fixture(scope="module")
def first(analyse, loans):
    named = loans.assign(name=[f"Applicant{row}" for row in loans.index])
    return analyse(data=named, id="name", rows=8, runs=3, samples=200)


@pytest.fixture(scope="module")
def second(analyse):
    return analyse(rows=9, runs=3, samples=200)


@pytest.fixture(scope="module")
def _written(first, tmp_path_factory):
    return first.write(tmp_path_factory.mktemp("written"), **SMALL)[0].parent


@pytest.fixture
def out(_written):
    return Path(shutil.copytree(_written, "out"))


@pytest.mark.parametrize("name", ["rows.csv", "report.html", "model_card.md", "results.json"])
def test_an_edited_file_is_never_replaced(out, second, name):
    content = (out / name).read_bytes()
    (out / name).write_bytes(content[:-300] + content[-300:].swapcase())
    before = contents()
    with pytest.raises(LimeReportError, match=f"{name} has been edited"):
        second.write(out, **SMALL)
    assert contents() == before


def test_an_edited_document_that_is_not_in_the_way_stays_with_its_charts(out, second):
    (out / "model_card.md").write_text("CHECKED\n" + (out / "model_card.md").read_text())
    card = {path: content for path, content in contents().items() if "model_card" in path.name}
    with pytest.warns(LimeReportWarning, match="Kept model_card.md"):
        second.write(out, format="html", sections="summary")
    assert contents().items() > card.items()


@pytest.mark.filterwarnings("error")
def test_a_checkout_with_windows_line_ends_is_no_edit(out, second):
    for path, content in contents().items():
        path.write_bytes(content if path.suffix == ".png" else content.replace(b"\n", b"\r\n"))
    limereport.load(out)
    second.write(out, **SMALL)
    assert len(limereport.load(out).rows) == 9


def test_files_that_no_manifest_lists_are_not_replaced(out, second):
    (out / MANIFEST).unlink()
    before = contents()
    with pytest.raises(LimeReportError, match=f"or is missing from {MANIFEST}"):
        second.write(out, **SMALL)
    assert contents() == before


@pytest.mark.parametrize(("version", "is_listed"), [(1, False), (2, False), (2, True)])
def test_rendering_beside_earlier_results_leaves_them_as_they_are(run, version, is_listed):
    stored = (SAMPLES / f"format-{version}/results.json").read_bytes()
    write_files(Path("out"), {"results.json": stored})
    if not is_listed:
        Path("out", MANIFEST).unlink()
    assert run("render", "out", "--format", "fragment", "--sections", "summary").code == 0
    assert Path("out/results.json").read_bytes() == stored
    assert {path.name for path in contents()} == {"results.json", "report_fragment.html", MANIFEST}


def test_a_deleted_document_leaves_the_manifest_when_the_folder_is_written_again(out, first):
    (out / "report.html").unlink()
    first.write(out, format=())
    assert {*read_manifest(out), MANIFEST} == {path.name for path in contents()}


@pytest.mark.parametrize("moves", [1, 2, 4, -1])
def test_a_kill_among_the_moves_is_noticed_and_mended(out, second, run, monkeypatch, moves):
    real, states = Path.replace, []

    def photograph(path, target):
        real(path, target)
        states.append(contents())

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", photograph)
        second.write(out, **SMALL)
    whole = contents()
    shutil.rmtree(out)
    staging.apply_changes(
        {path: content for path, content in states[moves].items() if not path.name.startswith(".")}
    )
    for command in READERS:
        result = run(*command.split())
        assert result.code == 2 and "half old and half new" in result.err, command
    second.write(out, **SMALL)
    assert contents() == whole


def test_the_remedy_for_a_half_written_folder_works(out, run):
    shutil.copy(out / MANIFEST, out / UNFINISHED)
    remedy = run(*READERS[0].split()).err.partition(": limereport ")[2].split()
    assert run(*remedy, "--format", "html", "--sections", "summary").code == 0
    assert run(*READERS[0].split()) == run("check", out / "results.json", "--min-stable", 0)
    assert not (out / "model_card.md").exists()


@pytest.mark.parametrize("name", ["results.json", "weights.csv"])
def test_a_file_from_another_run_is_named(out, second, run, name):
    second.write("other", format=())
    shutil.copy(Path("other", name), out)
    assert f"may not belong together: {name} changed" in run(*READERS[0].split()).err


@pytest.mark.parametrize(
    ("config", "flags"),
    [
        ('redact = ["name"]', ""),
        ('redact = ["name"]', "--redact income"),
        ("redact_values = true", "--redact income"),
        ("", "--redact name"),
        ("", "--redact-values"),
    ],
)
@pytest.mark.parametrize("target", ["out", "shared"])
def test_render_hides_what_the_config_or_a_flag_hides(out, run, config, flags, target):
    Path("limereport.toml").write_text(f"format = []\n{config}")
    assert names_shown(out)
    assert run("render", out, "--out", target, *flags.split()).code == 0
    assert not names_shown(target)
    assert ("income" in limereport.load(target).settings.redact) == ("income" in flags)


def test_redaction_is_never_undone(out, run, first):
    Path("limereport.toml").write_text("redact_values = true")
    result = run("render", out, "--no-redact-values")
    assert result.code == 2 and "only adds up" in result.err
    first.write("a", redact="name", **SMALL)
    limereport.load("a").write("b", redact="debt", redact_values=False, format=())
    assert limereport.load("b").settings.redact == ("name", "debt")
    assert not names_shown("a") and not names_shown("b")


def test_files_that_cannot_be_removed_do_not_stay_beside_redacted_ones(out, first):
    (out / "report.html").write_text("Applicant7 is CHECKED")
    before = contents()
    with pytest.raises(LimeReportError, match=r"report\.html, which may show what you now hide"):
        first.write(out, format=(), redact="name")
    assert contents() == before


def test_a_manifest_names_no_file_outside_its_folder(out, run):
    entry = {"size": 1, "sha256": ""}
    (out / MANIFEST).write_text(json.dumps({"files": {"../secret": entry}}))
    result = run(*READERS[0].split())
    assert result.code == 2 and f"{MANIFEST} is damaged" in result.err


def test_an_edit_to_the_cards_section_is_kept_but_formatting_is_no_edit(first, second):
    (card := Path("README.md")).write_text("# A model\n")
    options = {"format": (), "card": card, "sections": "summary"}
    first.write("out", **options)
    card.write_text(card.read_text().replace("|", " | ").replace("**", "__"))
    second.write("out", **options)
    edited = card.read_text().replace("trusted?", "trusted? Yes, says the validator.")
    card.write_text(edited)
    with pytest.raises(LimeReportError, match="has been edited"):
        first.write("out", **options)
    assert card.read_text() == edited


def test_csv_files_give_back_the_tables(out, first):
    for name, frame in (("rows.csv", first.rows), ("weights.csv", first.weights)):
        read = pd.read_csv(out / name)
        assert list(read) == list(frame)
        numbers = frame.select_dtypes(["number", "bool"])
        pd.testing.assert_frame_equal(
            read[list(numbers)], numbers, check_dtype=False, rtol=1e-14, atol=0
        )


def test_csv_is_marked_as_utf_8_and_holds_no_formula():
    cells = ["Zoë ≤ 3", "=1+1", "-2.5", 'a "b",\r\nc', " @x", ""]
    table = GroupTable(row=np.arange(6), column=["c"] * 6, cohort=cells)
    content = b"".join(render_csv(table))
    assert content.startswith(b"\xef\xbb\xbfrow,")
    lines = list(csv.reader(content.decode().splitlines(keepends=True)))[1:]
    assert [line[2] for line in lines] == ["Zoë ≤ 3", "'=1+1", "-2.5", 'a "b",\nc', "' @x", ""]
