"""Are these the results of this model and this data?"""

from collections.abc import Iterator
from pathlib import Path

from limereport.api import analyze
from limereport.encoding.matching import prepare
from limereport.errors import LimeReportError
from limereport.output.csv import TABLE_FILES, tables_of
from limereport.output.manifest import refuse_unfinished, standing_of
from limereport.results.results import FORMAT_VERSION, Results
from limereport.results.store import read_results
from limereport.settings import Files
from limereport.spaces.choose import open_space
from limereport.verify.documents import check_documents
from limereport.verify.hashes import check_hashes, settings_of
from limereport.verify.mismatches import csv_mismatch, mismatches
from limereport.verify.outcome import Outcome
from limereport.verify.second_opinion import second_opinions
from limereport.workers import Observer, Workers

_LISTED = 10
# Hashes are checked apart, and a file may have been renamed.
_NOT_RECOMPUTED = {
    *("provenance.date", "provenance.versions", "provenance.sha256", "settings.trust"),
    *("subject.model_name", "subject.data_name", "subject.train_name", "served.name"),
    "provenance.in_memory",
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
    """Nothing is loaded unless every hash matches, and only `trust` says what may be loaded."""
    folder = location if location.is_dir() else location.parent
    refuse_unfinished(folder)
    stored = read_results(location, Results)
    _refuse_earlier_method(stored, location)
    outcomes = check_hashes(stored, {"model": model, "data": data, **dict(files)})
    if any(outcome.status == "FAIL" for outcome in outcomes):
        return outcomes
    outcomes += [*_check_tables(stored, folder), *check_documents(stored, folder, templates)]

    settings = settings_of(stored).model_copy(update={"trust": trust})
    fresh = analyze(model, data, observer=observer, jobs=jobs, **dict(files), **dict(settings))
    figures = list(_check_figures(stored, fresh, files))
    # A wrong figure has been named already, and the rows to ask about may be wrong too.
    results = stored if figures[0].status == "pass" else fresh

    workers = Workers(jobs, observer)
    workers.observer.start("Asking for second opinions", None)
    settings = settings_of(fresh)
    prepared = prepare(model, data, settings, files.train)
    with workers.running(), open_space(prepared, fresh.row_table.row, settings, workers) as space:
        return outcomes + figures + second_opinions(results, space)


def _refuse_earlier_method(stored: Results, location: Path) -> None:
    if stored.provenance.first_format < FORMAT_VERSION:
        version = stored.provenance.versions.get("limereport", "of an earlier version")
        raise LimeReportError(
            f"{location} was made by limereport {version}, which computed other figures than this "
            f"version does. That is no sign of a change. Verify it with limereport {version}."
        )


def _check_tables(stored: Results, folder: Path) -> Iterator[Outcome]:
    tables = tables_of(stored)
    for name in TABLE_FILES.values():
        if name not in tables and standing_of(folder / name) not in ("absent", "foreign"):
            yield Outcome.of(name, False, "results.json has no such table")
    for name, table in tables.items():
        try:
            problem = csv_mismatch(folder / name, table)
        except FileNotFoundError:
            yield Outcome(name, "skip", "it is not in the folder")
        except OSError as error:
            raise LimeReportError(f"Cannot read {folder / name}: {error.strerror}.") from None
        else:
            yield Outcome.of(name, problem is None, problem or "every cell is as in results.json")


def _check_figures(stored: Results, fresh: Results, files: Files) -> Iterator[Outcome]:
    def spelling(results: Results) -> tuple[object, ...]:
        subject = results.subject
        return subject.model_name, subject.data_name, subject.train_name, results.settings.trust

    respelt = spelling(stored) != spelling(fresh)
    respelt |= any(path and path.name not in stored.provenance.command for _, path in files)
    found = mismatches(stored, fresh, _NOT_RECOMPUTED | (_COMMANDS if respelt else set()))
    if not found:
        yield Outcome.of("results.json", True, "every figure recomputes, within rounding")
    for text in found[:_LISTED]:
        yield Outcome.of("results.json", False, text)
    if len(found) > _LISTED:
        yield Outcome.of("results.json", False, f"{len(found) - _LISTED:,} more differ")
    if found and stored.served and stored.served.source == "function":
        hint = "it may draw random numbers of its own, and cannot be verified until it has a seed"
        yield Outcome("explainer", "skip", hint)
    if respelt:
        yield Outcome("command", "skip", "the file names or --trust differ from those recorded")
    before, after = stored.provenance.versions, fresh.provenance.versions
    other = [
        f"{n} {before[n]}, here {after[n]}" for n in after if before.get(n, after[n]) != after[n]
    ]
    if found and other:
        yield Outcome("versions", "skip", f"these may be the cause: {'; '.join(other)}")
