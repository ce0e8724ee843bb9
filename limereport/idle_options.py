"""Tells the user of an option that the other options leave with nothing to do."""

import warnings
from collections.abc import Collection

from limereport.errors import LimeReportWarning
from limereport.settings import Document, Execution, Options, Settings, flag


def warn_of_idle_settings(settings: Settings, execution: Execution) -> None:
    if execution.scheduler:
        _warn(execution, ["jobs"], "with --scheduler")
    if settings.slopes:
        _warn(settings, ["bins"], "for slopes, which have no bins")
    if settings.text or settings.image:
        _warn(settings, ["categorical"], "with --text or --image")
    if settings.shap_rows == 0:
        _warn(settings, ["reasons"], "with --shap-rows 0, since SHAP tests the reasons")


def warn_of_idle_layout(document: Document, typed: Collection[str]) -> None:
    """Only what was `typed` for this call counts, since one config file serves every format."""
    if "pdf" not in document.format:
        names = {"paper", "pdf_standard", "attach_results"}
        _warn(document, names.intersection(typed), "without pdf in --format")
    if set(document.format) <= {"md"}:
        _warn(document, {"logo", "sign_off"}.intersection(typed), "in Markdown")


def _warn(group: Options, names: Collection[str], when: str) -> None:
    """An option that has its default value asks for nothing."""
    for name, value in group:
        if name in names and value != type(group).model_fields[name].default:
            warnings.warn(f"{flag(name)} does nothing {when}.", LimeReportWarning, stacklevel=4)
