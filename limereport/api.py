"""The Python interface."""

from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from limereport.errors import LimeReportError
from limereport.results.results import Results
from limereport.results.store import read_results
from limereport.settings import Document, Execution, Settings

if TYPE_CHECKING:
    from limereport.workers import Observer, Workers


class Report(Results):
    """The results of an analysis. `rows` and `weights` are DataFrames, as in the CSV files."""

    def write(self, folder: str | PathLike[str], **options: Any) -> list[Path]:
        """Write the documents, `results.json`, `rows.csv` and `weights.csv`, all or none.

        `options` are those of `limereport render`, such as `format="html,md"`.
        """
        from limereport.output.writing import write_outputs

        return write_outputs(self, Path(folder), Document.parse(options))

    def to_shap(self, values: str = "shap") -> Any:
        """A `shap.Explanation` of the rows that have SHAP values, named by their row numbers.

        With `values="lime"` it holds LIME's contributions, for every analysed row.
        """
        from limereport.shap_export import to_explanation

        return to_explanation(self, values)

    def _repr_html_(self) -> str:
        """What a notebook shows: the report's first page."""
        from limereport.render.documents import render_summary

        return render_summary(self)

    def __repr__(self) -> str:
        return f"<limereport.Report of {len(self.row_table.row):,} rows>"

    __str__ = __repr__


def analyze(
    model: Any,
    data: Any,
    *,
    train: Any = None,
    compare: Any = None,
    observer: "Observer | None" = None,
    **options: Any,
) -> Report:
    """Run LIME repeatedly on the rows of `data`, and check whether its explanations hold.

    `model` is a fitted model, a function or a file. `data`, `train` and `compare` are frames or
    files. `options` are those of `limereport report`, with underscores, and `class_` for `--class`.
    Bad input raises `LimeReportError`.

    LIME and the submodular pick: Ribeiro, Singh and Guestrin (2016). SHAP: Lundberg and Lee (2017).

    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> frame = load_diabetes(as_frame=True).frame
    >>> model = Ridge().fit(frame.drop(columns="target"), frame["target"])
    >>> results = analyze(model, frame, target="target", rows=20, discretize=False, quick=True)
    >>> set(results.rows["verdict"])
    {'reliable'}
    """
    execution = Execution.take(options)
    settings = Settings.parse(options)

    from limereport.pipeline import run_analysis

    results = run_analysis(model, data, settings, _workers(execution, observer), train, compare)
    return Report.model_construct(**dict(results))


def _workers(execution: Execution, observer: "Observer | None") -> "Workers":
    from limereport.workers import Workers

    if execution.scheduler is None:
        return Workers(execution.jobs, observer)
    if find_spec("distributed") is None:
        raise LimeReportError("--scheduler needs Dask. Install it: pip install distributed")
    from limereport.cluster import Cluster

    return Cluster(execution.scheduler, observer)


def load(folder: str | PathLike[str]) -> Report:
    """Open stored results, from an output folder or its `results.json`. Runs no code."""
    return read_results(Path(folder), Report)
