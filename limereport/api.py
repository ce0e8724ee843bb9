"""The Python interface."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack

import numpy as np

from limereport.common.sources import identify
from limereport.errors import LimeReportError
from limereport.options.idle import warn_of_idle_layout, warn_of_idle_settings
from limereport.options.keywords import AnalysisOptions, RedactionOptions, WritingOptions
from limereport.options.settings import (
    Document,
    Execution,
    Files,
    Options,
    Redaction,
    Settings,
    refuse_unknown,
)
from limereport.output.manifest import notice_mixed_folder
from limereport.results.reasons import renamed_codes
from limereport.results.results import AnyResults, Results
from limereport.results.store import read_results

if TYPE_CHECKING:
    from limereport.execution.workers import Observer, Workers

Function = TypeVar("Function", bound=Callable[..., Any])


def _taking(*groups: type[Options]) -> Callable[[Function], Function]:
    """Spell `**options` out in a signature and a docstring, for `help` and for notebooks."""
    fields = {name: field for group in groups for name, field in group.model_fields.items()}

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        *named, _ = signature.parameters.values()
        named += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
            for name, field in fields.items()
        ]
        function.__signature__ = signature.replace(parameters=named)  # type: ignore[attr-defined]
        lines = ["Other Parameters", "----------------"]
        for name, field in fields.items():
            lines.append(f"{name} : default={field.default!r}")
            lines.append(textwrap.indent(textwrap.fill(field.description or "", 84), "    "))
        listed = "\n".join([*lines, "", "Raises\n"])
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("Raises\n", listed, 1)
        return function

    return spell_out


class Report(Results):
    """The results of an analysis, as `analyze` and `load` return them.

    Attributes
    ----------
    rows, weights, reasons : pandas.DataFrame
        The lines of `rows.csv`, `weights.csv` and `reasons.csv`.
    rates : Rates
        The shares of rows that pass each check, with their intervals.
    findings : list of Finding
        What the reader must know before quoting anything.
    settings, subject, provenance
        What was run, and on what. docs/python.md lists the other members.
    """

    @_taking(Document, Redaction)
    def write(self, folder: str | PathLike[str], **options: Unpack[WritingOptions]) -> list[Path]:
        """Write the documents, the CSV files and `results.json`, all or none.

        Parameters
        ----------
        folder : str or path
            It is created if need be.
        **options
            Those of `limereport render`, with underscores, such as `format="html,md"`.

        Returns
        -------
        list of Path
            The files that were written.

        Raises
        ------
        LimeReportError
            If an option is wrong, or a file in the way was edited or is not limereport's.
        """
        from limereport.output.writing import write_outputs

        given = _known(options, Document, Redaction)
        redaction, document = Redaction.take(given), Document.parse(given)
        warn_of_idle_layout(document, options)
        return write_outputs(self.redacted(**dict(redaction)), Path(folder), document)

    @_taking(Redaction)
    def redacted(self, **options: Unpack[RedactionOptions]) -> Self:
        """Hide values, beside those that these results hide already.

        Parameters
        ----------
        **options
            `redact` and `redact_values`, as for `analyze`.

        Returns
        -------
        Report
            A copy without those values, or this report if nothing more is hidden.

        Raises
        ------
        LimeReportError
            If a name is not that of a column in these results.
        """
        from limereport.render.findings import with_messages
        from limereport.results.redaction import redact

        redaction = Redaction.parse(options)
        hidden = redact(self, redaction.redact, redaction.redact_values)
        return self if hidden is self else with_messages(hidden)

    def relabelled(self, dictionary: Any) -> Self:
        """Give the documents other labels.

        Parameters
        ----------
        dictionary : DataFrame or path
            A table of `column` and `label`, and optionally `value`, `unit` and `reason`.

        Returns
        -------
        Report
            A copy with these labels in place of any that it had.

        Raises
        ------
        LimeReportError
            If the table cannot be used or changes which reasons have which codes, or these
            results audit served explanations.
        """
        from limereport.encoding.dictionary import relabel
        from limereport.render.findings import with_messages

        before, role = self.provenance, "dictionary"
        sha256 = identify(Path(dictionary)).sha256 if isinstance(dictionary, str | PathLike) else ""
        if sha256 == before.sha256.get(role):
            return self
        if self.served:
            raise LimeReportError(
                "A dictionary decides how served reasons are read, so an audit cannot be given "
                "another. Run `report` again with this --dictionary."
            )
        changes = {
            "names": {key: name for key, name in before.names.items() if key != role},
            "sha256": {key: text for key, text in (before.sha256 | {role: sha256}).items() if text},
            "in_memory": [key for key in before.in_memory if key != role] + [role] * (not sha256),
        }
        labelled = with_messages(_with_codes_renamed(self, relabel(self, dictionary)))
        return labelled.model_copy(update={"provenance": before.model_copy(update=changes)})

    def to_shap(self, values: Literal["shap", "lime"] = "shap") -> Any:
        """Convert to the shap package's type, for its plots.

        Parameters
        ----------
        values : {"shap", "lime"}
            SHAP values, for the rows that have them, or LIME's contributions, for every row.

        Returns
        -------
        shap.Explanation
            Its instances are named by their row numbers.
        """
        from limereport.output.shap_export import to_explanation

        return to_explanation(self, values)

    def _repr_html_(self) -> str:
        """Return the report's first page, for a notebook to show."""
        from limereport.render.documents import render_summary

        return render_summary(self)

    def __repr__(self) -> str:
        return f"<limereport.Report of {len(self.row_table.row):,} rows>"

    __str__ = __repr__


@_taking(Files, Settings, Execution)
def analyze(
    model: Any,
    data: Any,
    *,
    observer: "Observer | None" = None,
    **options: Unpack[AnalysisOptions],
) -> Report:
    """Run LIME repeatedly on the rows of `data`, and test its explanations against the model.

    It reads no config file and prints nothing, except its progress in a notebook.

    Parameters
    ----------
    model : fitted model, function or path
        A path may also be `file.py:name` or `module:name`.
    data : DataFrame, array or path
        The rows to explain, as a pandas or Polars frame, a NumPy array or a file.
    observer : limereport.execution.workers.Observer, optional
        Hears what was inferred, and how far the work is. A plain `Observer()` shows nothing.
    **options
        Those of `limereport report`, with underscores, and `class_` for `--class`. One that names
        a table, such as `train`, also takes a frame.

    Returns
    -------
    Report

    Raises
    ------
    LimeReportError
        For bad input. The message names the cause and the remedy.

    References
    ----------
    Ribeiro, Singh and Guestrin (2016), "Why Should I Trust You?", for LIME and the pick.

    Lundberg and Lee (2017), "A Unified Approach to Interpreting Model Predictions", for SHAP.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> frame = load_diabetes(as_frame=True).frame
    >>> model = Ridge().fit(frame.drop(columns="target"), frame["target"])
    >>> results = analyze(model, frame, target="target", rows=20, discretize=False, quick=True)
    >>> set(results.rows["verdict"])
    {'reliable'}
    """
    given = _known(options, Files, Settings, Execution)
    # These may be frames or functions, which `Files` would refuse.
    files = {name: given.pop(name, None) for name in Files.model_fields}
    execution, settings = Execution.take(given), Settings.parse(given)
    warn_of_idle_settings(settings, execution, files["explanations"] is not None)

    from limereport.execution.notebook import watching
    from limereport.pipeline import run_analysis

    with watching(observer) as watcher:
        results = run_analysis(model, data, settings, workers_for(execution, watcher), files)
    return Report.model_construct(**dict(results))


def load(folder: str | PathLike[str]) -> Report:
    """Open stored results. No code is run, and no model is needed.

    Parameters
    ----------
    folder : str or path
        An output folder, or its `results.json`.

    Returns
    -------
    Report

    Raises
    ------
    LimeReportError
        If the results are missing or damaged, or the folder was left half written.

    Warns
    -----
    LimeReportWarning
        If a file in the folder has changed since it was written.
    """
    notice_mixed_folder(Path(folder))
    return read_results(Path(folder), Report)


def _with_codes_renamed(old: Results, new: AnyResults) -> AnyResults:
    """Return `new`, whose tables hold the codes of `old`, with those of its own dictionary."""
    if old.subject.kind != "table" or old.reason_table is None or old.reason_table.code is None:
        return new
    features = [feature.name for feature in old.subject.features]
    renamed, tables = renamed_codes(features, old.dictionary, new.dictionary), {}
    for name in ("reason_table", "notice_table"):
        if table := getattr(old, name):
            codes = np.array([renamed.get(code, code) for code in table.code], object)
            tables[name] = table.model_copy(update={"code": codes})
    return new.model_copy(update=tables)


def _known(options: Mapping[str, Any], *groups: type[Options]) -> dict[str, Any]:
    """Return a copy of the options. Refuse a name that none of the groups has."""
    refuse_unknown(options, [name for group in groups for name in group.model_fields])
    return dict(options)


def workers_for(execution: Execution, observer: "Observer | None") -> "Workers":
    """Return this machine's threads, or the Dask cluster that --scheduler names."""
    from limereport.execution.workers import Workers

    if execution.scheduler is None:
        return Workers(execution.jobs, observer)
    if find_spec("distributed") is None:
        raise LimeReportError("--scheduler needs Dask. Install it: pip install distributed")
    from limereport.execution.cluster import Cluster

    return Cluster(execution.scheduler, observer)
