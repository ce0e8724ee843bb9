import errno
import itertools
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from documents.document_kit import digest, snapshot
from pypdf import PdfWriter

import limereport
from limereport.errors import LimeReportError, LimeReportWarning
from limereport.options.settings import Document
from limereport.output.folder import write_files
from limereport.output.manifest import MANIFEST, read_manifest
from limereport.output.writing import check_outputs

QUICK = {"format": "html,md", "sections": "summary"}
DATA_FILES = {"results.json", "rows.csv", "weights.csv"}
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, limits, links and locks")


def render_after(setup, folder):
    """`limereport render` in place, in a process that first runs `setup`."""
    code = f"import os, resource\n{setup}\nfrom limereport.cli.main import main\nmain()"
    words = ["render", folder, "--format", "md", "--sections", "summary", "--title", "New"]
    command = [sys.executable, "-B", "-c", code, *words, "--card", folder / "README.md"]
    return subprocess.run(command, capture_output=True, text=True)


@posix
def test_a_kill_changes_nothing_and_its_leftovers_go_next_time(report, folder):
    before = snapshot(folder)
    kill = (
        "syncs = []\nos.fsync = lambda _: syncs.append(1) or syncs[3:] and os.kill(os.getpid(), 9)"
    )
    assert render_after(kill, folder).returncode == -signal.SIGKILL
    assert snapshot(folder).items() > before.items()
    report.write(folder, format="fragment", sections="summary")
    assert snapshot(folder).keys() == before.keys()


@posix
def test_running_out_of_room_changes_nothing(folder):
    before = snapshot(folder)
    room = (folder / "weights.csv").stat().st_size - 1
    done = render_after(f"resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))", folder)
    assert done.returncode == 2
    assert done.stderr.startswith(f"Error: Cannot write {folder / 'weights.csv'}")
    assert snapshot(folder) == before


@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize(
    ("step", "failure", "raised"),
    [
        ((os, "fsync"), OSError(errno.ENOSPC, "No space left"), LimeReportError),
        ((Path, "replace"), PermissionError(errno.EACCES, "In use"), LimeReportError),
        ((Path, "replace"), KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_late_failure_changes_nothing(
    later_report, folder, monkeypatch, step, failure, raised, has_links
):
    (folder / "report.html").unlink()
    before, calls, real = snapshot(folder), itertools.count(1), getattr(*step)

    def fail_once(*arguments):
        if next(calls) == 5:
            raise failure
        return real(*arguments)

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(*step, fail_once)
    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    with pytest.raises(raised):
        later_report.write(folder, card=folder / "README.md", **QUICK)
    assert snapshot(folder) == before


@posix
def test_a_second_run_waits_for_the_first(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        second = []

        def chunks():
            second.append(pool.submit(write_files, tmp_path, {"b.md": b"second"}))
            wait(second, timeout=0.2)
            yield b"first"

        write_files(tmp_path, {"a.csv": chunks()})
        second[0].result()
    assert snapshot(tmp_path).keys() == {"a.csv", "b.md", MANIFEST}
    assert read_manifest(tmp_path).keys() == {"a.csv", "b.md"}


@pytest.mark.parametrize(
    "name", ["report.html", "report.pdf", "model_card.md", *sorted(DATA_FILES)]
)
def test_a_file_that_is_not_ours_is_not_replaced(report, tmp_path, name):
    (tmp_path / name).write_text("row,mine\n")
    with pytest.raises(LimeReportError, match=f"{name} was not written by limereport"):
        report.write(tmp_path, format="html,pdf,md")
    assert snapshot(tmp_path) == {name: digest(b"row,mine\n")}


def test_new_results_remove_only_our_outdated_documents(later_report, folder):
    (folder / "report_fragment.html").write_text("mine")
    tables = {path.name for path in folder.glob("*.csv")}
    (folder / "model_card.mine.png").write_text("mine")
    kept = {
        name: sha256
        for name, sha256 in snapshot(folder).items()
        if "README" in name or sha256 == digest(b"mine")
    }
    with pytest.warns(LimeReportWarning) as caught:
        later_report.write(folder, format="html", sections="summary")
    removed, edited = (str(warning.message) for warning in caught)
    assert "Removed report.pdf" in removed and "Kept report_fragment.html," in edited
    assert snapshot(folder).keys() == {"report.html", MANIFEST, *DATA_FILES, *tables, *kept}
    assert snapshot(folder).items() > kept.items()


def test_a_pdf_that_a_reviewer_added_to_is_no_longer_ours(folder):
    document = Document(format="pdf")
    check_outputs(folder, document)
    # Signing, like this, appends to the file.
    writer = PdfWriter(folder / "report.pdf", incremental=True)
    writer.add_metadata({"/Subject": "Approved"})
    writer.write(folder / "report.pdf")
    with pytest.raises(LimeReportError, match="edited since"):
        check_outputs(folder, document)


def test_rendering_one_format_in_place_keeps_the_others(folder):
    before = snapshot(folder)
    limereport.load(folder).write(folder, format="md", sections="summary")
    changed = {name for name, _ in before.items() ^ snapshot(folder).items()} - {MANIFEST}
    assert "model_card.md" in changed
    assert all(name.startswith("model_card.") for name in changed)
    assert not list(folder.glob("model_card.*.png"))


@posix
def test_a_private_file_stays_private(report, folder):
    (folder / "rows.csv").chmod(0o600)
    report.write(folder, **QUICK)
    assert (folder / "rows.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("notes.md", {}, "Cannot write notes.md"),
        ("notes.md/out", {}, "Cannot write notes.md"),
        ("out", {"logo": "gone.png"}, "Cannot read the logo"),
        ("out", {"logo": "notes.md"}, "not a PNG, JPEG or SVG"),
        ("out", {"templates": "gone"}, "not a folder"),
        ("out", {"templates": "."}, "overrides no template"),
        ("out", {"card": "gone.md"}, "Cannot read the card"),
        ("out", {"card": "data.csv"}, "should be a Markdown file"),
        (".", {"card": "model_card.md", "format": "md"}, "the file that --format md writes"),
    ],
)
def test_refused_before_the_long_work(tmp_path, monkeypatch, out, options, message):
    monkeypatch.chdir(tmp_path)
    for name in ("notes.md", "model_card.md", "data.csv"):
        Path(name).write_text("mine")
    before = snapshot(tmp_path)
    with pytest.raises(LimeReportError, match=message):
        check_outputs(Path(out), Document.parse(options))
    assert snapshot(tmp_path) == before
