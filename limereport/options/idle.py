"""Tells the user of an option that the other options leave with nothing to do."""

import warnings
from collections.abc import Collection

from limereport.errors import LimeReportWarning
from limereport.options.settings import (
    REASON_SETTINGS,
    Document,
    Execution,
    Options,
    Settings,
    flag,
)


def warn_of_idle_settings(settings: Settings, execution: Execution, is_audit: bool) -> None:
    if is_audit:
        of_lime = ["samples", "top", "kernel_width", "bins", "selection", "engine", "around_row"]
        # A text's or a picture's defaults are others, which `as_flags` knows.
        changed = [name for name in of_lime if flag(name) in settings.as_flags()]
        _warn(settings, changed, "with --explanations, which takes the place of our own LIME")
    if not (is_audit and settings.adverse):
        _warn(settings, ["partial_log"], "without --explanations and --adverse")
    if execution.scheduler:
        _warn(execution, ["jobs"], "with --scheduler")
    if settings.slopes and not is_audit:
        _warn(settings, ["bins"], "for slopes, which have no bins")
    if settings.text or settings.image:
        _warn(settings, ["categorical"], "with --text or --image")


def warn_of_idle_reason_settings(settings: Settings) -> None:
    flags = settings.as_flags()
    given = [name for name, _ in settings if {flag(name), flag(f"no_{name}")}.intersection(flags)]
    _warn(settings, set(given).difference(REASON_SETTINGS), "for a Reasoner, which runs no LIME")


def warn_of_idle_layout(
    document: Document, typed: Collection[str], is_written: bool = True
) -> None:
    """Warn of idle document options, if `typed` for this call: a config file serves all formats."""
    if not is_written:
        _warn(document, typed, "without --out")
        return
    if "pdf" not in document.format:
        names = {"paper", "pdf_standard", "attach_results"}
        _warn(document, names.intersection(typed), "without pdf in --format")
    if set(document.format) <= {"md"}:
        _warn(document, {"logo", "sign_off"}.intersection(typed), "in Markdown")


def _warn(group: Options, names: Collection[str], when: str) -> None:
    """Warn of each of these options that differs from its default."""
    for name, value in group:
        if name in names and value != type(group).model_fields[name].default:
            warnings.warn(f"{flag(name)} does nothing {when}.", LimeReportWarning, stacklevel=4)
