"""Checks that a folder holds the results of a given model and data."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from limereport.api import analyze
from limereport.encoding.matching import prepare
from limereport.errors import LimeReportError
from limereport.execution.workers import Observer, Workers
from limereport.options.settings import Files
from limereport.output.csv import TABLE_FILES, tables_of
from limereport.output.manifest import MANIFEST, read_manifest, refuse_unfinished, standing_of
from limereport.render.documents import DOCUMENTS, charts_beside
from limereport.results.results import FORMAT_VERSION, Results
from limereport.results.store import COLUMNS_FILE_NAME, FILE_NAME, read_results
from limereport.spaces.choose import open_space
from limereport.verify.documents import check_documents
from limereport.verify.hashes import check_hashes, recorded_names, settings_of
from limereport.verify.mismatches import check_csv, mismatches
from limereport.verify.outcome import CHANGED, UNRECORDED, Outcome
from limereport.verify.second_opinion import second_opinions

LIMITS = (
    "This cannot vouch for the date, the file names or the library versions that the report "
    "states, or for any other file in the folder."
)
# Differing figures that are named. One cause usually changes many, so the rest are counted.
_LISTED = 10
# Hashes are checked apart, and a file may have been renamed.
_NOT_RECOMPUTED = {
    *("provenance.date", "provenance.versions", "provenance.sha256", "settings.trust"),
    *("subject.model_name", "subject.data_name", "subject.train_name", "served.name"),
    *("provenance.in_memory", "provenance.names", "provenance.replica"),
}
_COMMANDS = {"provenance.command", "diagnosis.recommended_command"}


def verify_results(
    location: Path,
    model: str,
    data: Path,
    files: Files,
    trust: tuple[str, ...] = (),
    templates: Path | None = None,
    jobs: int | None = None,
    observer: Observer | None = None,
) -> list[Outcome]:
    """Check the hashes, the folder's files and every figure, and return a line for each check.

    Nothing is loaded unless every hash matches, and only `trust` says what may be loaded.
    """
    folder = location if location.is_dir() else location.parent
    refuse_unfinished(folder)
    stored = read_results(location, Results)
    _refuse_earlier_method(stored, location)
    outcomes = check_hashes(stored, {"model": model, "data": data, **dict(files)})
    if any(outcome.status == "FAIL" for outcome in outcomes):
        return outcomes
    outcomes += [*_check_manifest(folder), *_check_tables(stored, folder)]
    outcomes += check_documents(stored, folder, templates)

    settings = settings_of(stored).model_copy(update={"trust": trust})
    fresh = analyze(model, data, observer=observer, jobs=jobs, **dict(files), **dict(settings))
    figures = list(_check_figures(stored, fresh))
    # A wrong figure has been named already, and the rows to ask about may be wrong too.
    results = stored if figures[0].status == "pass" else fresh

    workers = Workers(jobs, observer)
    workers.observer.start("Asking for second opinions", None)
    settings = settings_of(fresh)
    # A second opinion asks the model itself, since a shortcut is among the things to be checked.
    prepared = replace(prepare(model, data, settings, files.train), shortcut=None)
    with workers.running(), open_space(prepared, fresh.row_table.row, settings, workers) as space:
        return outcomes + figures + second_opinions(results, space)


def _refuse_earlier_method(stored: Results, location: Path) -> None:
    if stored.provenance.first_format < FORMAT_VERSION:
        version = stored.provenance.versions.get("limereport", "of an earlier version")
        raise LimeReportError(
            f"{location} was made by limereport {version}, which computed other figures than this "
            f"version does. That is no sign of a change. Verify it with limereport {version}."
        )


def _check_manifest(folder: Path) -> Iterator[Outcome]:
    """Report each listed file that is missing, and each that the results cannot give again."""
    entries = read_manifest(folder)
    if not entries:
        yield Outcome(MANIFEST, "skip", "without it, a missing document cannot be noticed")
    charts = [chart.name for chart in charts_beside(folder / DOCUMENTS["md"])]
    compared = {*DOCUMENTS.values(), *charts, *TABLE_FILES.values(), COLUMNS_FILE_NAME}
    for name, entry in entries.items():
        if not (folder / name).is_file():
            yield Outcome.of(name, False, "the manifest lists it, but it is not in the folder")
        elif name == FILE_NAME:
            if not entry.describes(folder / name):
                yield Outcome(name, "skip", f"{CHANGED}, so doubt its date and file names")
        elif name not in compared:
            text = "it has the recorded hash, but is not made from these results alone"
            is_same = entry.describes(folder / name)
            yield Outcome(name, "skip", text) if is_same else Outcome.of(name, False, CHANGED)


def _check_tables(stored: Results, folder: Path) -> Iterator[Outcome]:
    """Compare each CSV file in the folder with its table."""
    tables = tables_of(stored)
    for name in TABLE_FILES.values():
        if not (folder / name).is_file():
            continue
        if name in tables:
            yield check_csv(folder / name, tables[name])
        elif standing_of(folder / name) == "foreign":
            yield Outcome(name, "skip", UNRECORDED)
        else:
            yield Outcome.of(name, False, "results.json has no such table")


def _check_figures(stored: Results, fresh: Results) -> Iterator[Outcome]:
    """Compare stored results with fresh ones. The first outcome says whether they agree."""
    renamed = recorded_names(stored) != recorded_names(fresh)
    renamed |= stored.settings.trust != fresh.settings.trust
    found = mismatches(stored, fresh, _NOT_RECOMPUTED | (_COMMANDS if renamed else set()))
    if not found:
        yield Outcome.of("results.json", True, "every figure recomputes, within rounding")
    for text in found[:_LISTED]:
        yield Outcome.of("results.json", False, text)
    if len(found) > _LISTED:
        yield Outcome.of("results.json", False, f"{len(found) - _LISTED:,} more differ")
    if found and stored.served and stored.served.source == "function":
        hint = "it may draw random numbers of its own, and cannot be verified until it has a seed"
        yield Outcome("explainer", "skip", hint)
    if renamed:
        yield Outcome("command", "skip", "the file names or --trust differ from those recorded")
    before, after = stored.provenance.versions, fresh.provenance.versions
    other = [
        f"{n} {before[n]}, here {after[n]}" for n in after if before.get(n, after[n]) != after[n]
    ]
    if found and other:
        yield Outcome("versions", "skip", f"these may be the cause: {'; '.join(other)}")
