"""Tested reasons for any rows, with no LIME and no documents."""

import os
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import numpy as np
import pandas as pd

from limereport.api import workers_for
from limereport.common.arrays import Floats, Texts, blocks
from limereport.encoding.decoder import Decoder
from limereport.encoding.dictionary import lines_in_use, read_dictionary
from limereport.encoding.matching import prepare
from limereport.encoding.media import PreparedMedia
from limereport.encoding.new_rows import RowEncoder
from limereport.encoding.positions import locate
from limereport.encoding.prepared import CELLS_PER_CALL, Prepared, in_calls
from limereport.errors import LimeReportError, LimeReportWarning
from limereport.execution.workers import Observer, Workers
from limereport.explain.effects import measure_effects
from limereport.options.idle import warn_of_idle_reason_settings
from limereport.options.settings import Execution, Settings, refuse_unknown
from limereport.preflight import validation
from limereport.reasons.finder import ReasonFinder, Reasons, TableReasonFinder, set_up_reasons
from limereport.reasons.tables import describe_groups, notice_table, reason_table
from limereport.results.reasons import NoticeTable, ReasonGroup, ReasonRedaction, ReasonTable
from limereport.results.record import HIDDEN
from limereport.results.redaction import FEW_VALUES, warn_of_few_values
from limereport.results.subject import Label
from limereport.spaces.base import Space
from limereport.spaces.choose import open_space
from limereport.spaces.tabular import TabularSpace
from limereport.tables.cells import Quoter
from limereport.tables.formats import open_table

# The replica of a model is checked on this many of the rows before it is used. Each row's examples
# then check it again.
_FIRST_CHECKED_ROWS = 1000

_Table = TypeVar("_Table", ReasonTable, NoticeTable)


@dataclass(frozen=True)
class ReasonedRows:
    """The reasons of some rows, as the tables that are written of them."""

    found: Reasons
    ids: Texts | None
    settings: Settings
    groups: list[ReasonGroup]
    labels: Sequence[Label]

    @property
    def reasons(self) -> ReasonTable:
        """The lines of `reasons.csv`."""
        return self._redacted(reason_table(self.found, np.arange(len(self.found.slot)), self.ids))

    @property
    def notices(self) -> dict[str, Any]:
        """The columns of `notices.csv`."""
        table = notice_table([(np.arange(len(self.found.slot)), self.found)], self.ids)
        return self._redacted(table).by_row(self.settings.id, self.settings.reasons)

    def _redacted(self, table: _Table) -> _Table:
        if not self.settings.hides_any:
            return table
        redaction = ReasonRedaction(self.settings, self.groups, self.labels, lambda _: HIDDEN)
        return table.model_copy(update=redaction.columns(table))


class ReasoningSetUp:
    """A model with its data and its reference rows, ready to give reasons."""

    def __init__(
        self, model: Any, data: Any, train: Any, settings: Settings, dictionary: Any, jobs: int = 1
    ) -> None:
        # New rows have no outcome yet, and groups play no part in a reason.
        reading = settings.model_copy(update={"group": ()} | _if_present("target", data, settings))
        self.prepared = prepared = prepare(model, data, reading, train)
        self.settings = settings = validation.resolve_names(prepared, settings)
        self.labels: list[Label] = []
        if dictionary is not None:
            used = validation.used_columns(prepared, settings)
            lines = read_dictionary(dictionary, used, prepared.ignored)
            self.labels = lines_in_use(lines, prepared, reading)
        if settings.id and not settings.hides(settings.id):
            columns = zip(prepared.features, prepared.train.T, strict=True)
            hidden = {
                feature.name: cells for feature, cells in columns if feature.name in settings.redact
            }
            few = [name for name, cells in hidden.items() if len(np.unique(cells)) <= FEW_VALUES]
            warn_of_few_values(few, settings.id)
        count = len(prepared.data)
        numbers = np.arange(count if self._is_media else min(count, _FIRST_CHECKED_ROWS))
        # These workers hold the model for good, so the space outlives its context.
        with open_space(prepared, numbers, settings, Workers(jobs), "always") as space:
            self.space: Space = space
        self.finder: ReasonFinder = set_up_reasons(space, prepared, self.labels)
        self.groups = describe_groups(self.finder.baselines.groups, list(space.inputs))

    @property
    def _is_media(self) -> bool:
        return isinstance(self.prepared, PreparedMedia)

    def of_values(self, values: Floats, workers: Workers, stage: str | None = None) -> Reasons:
        """Find the reasons of a table's rows, given as coded values of all the model's features."""
        assert isinstance(self.space, TabularSpace) and isinstance(self.finder, TableReasonFinder)
        describer, numbers = self.space.background.describer, np.arange(len(values))
        outputs = in_calls(self.space.scorer.value, values, values.shape[1])
        predicted = np.zeros(len(values), int)
        for block in blocks(numbers, CELLS_PER_CALL // values.shape[1]) * describer.needs_decisions:
            predicted[block] = self.prepared.decisions(values[block], outputs[block])
        rows = describer.describe(numbers, outputs, predicted)
        # Starting the workers would take longer than one row does.
        with workers.running() if len(rows) > self.finder.rows_per_task else nullcontext():
            return self.finder.find_for(rows, values, workers, stage)

    def of_data(self, workers: Workers) -> ReasonedRows:
        """Find the reasons of every row of the data."""
        prepared, space, finder = self.prepared, self.space, self.finder
        _warn_of_new_levels(prepared, self.settings)
        if isinstance(finder, TableReasonFinder):
            found = self.of_values(prepared.data, workers, "Finding reasons")
        else:
            with workers.running():
                found = finder.find_all(space, measure_effects(space, workers), workers)
        return ReasonedRows(found, prepared.ids, self.settings, self.groups, self.labels)


class Reasoner:
    """Gives tested reasons for any rows, one or a million.

    It is set up once, can be pickled, and may be called from several threads. A pickle holds the
    reference rows. The same row gets the same reasons in any batch, and in `limereport report`.

    Parameters
    ----------
    model : fitted model, function or path
        As for `analyze`.
    train : DataFrame, array or path
        The reference rows, whose values a row's are compared with.
    **options
        Those of `limereport reasons`, with underscores, such as `threshold`, `adverse`, `id`,
        `dictionary`, `reasons`, `together`, `reference` and `scale`.

    Attributes
    ----------
    groups : list of list of str
        The columns that are tested together, each group's leading column first.

    Raises
    ------
    LimeReportError
        For bad input. The message names the cause and the remedy.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> inputs, outcome = load_diabetes(return_X_y=True, as_frame=True)
    >>> reasoner = Reasoner(Ridge().fit(inputs, outcome), inputs, threshold=170, adverse="above")
    >>> list(reasoner.notices(inputs.head(1))["reason_1"])
    ['bmi']
    """

    def __init__(self, model: Any, train: Any, **options: Any) -> None:
        given = dict(options)
        refuse_unknown(given, ["dictionary", *Settings.model_fields, *Execution.model_fields])
        self._dictionary = _located(given.pop("dictionary", None))
        self._execution, self._settings = Execution.take(given), Settings.parse(given)
        warn_of_idle_reason_settings(self._settings)
        self._model, self._train = _located(model), _located(train)
        if isinstance(train, pd.DataFrame):
            self._train = train.copy()

        # The reference rows need no ids, and a text's or a picture's set-up needs no rows.
        settings = self._settings.model_copy(update=_if_present("id", train, self._settings))
        self._set_up: ReasoningSetUp | None = None
        self.groups: list[list[str]] = []
        if settings.text or settings.image:
            prepare(model, train, settings.model_copy(update={"group": (), "target": None}))
            return
        self._set_up = set_up = ReasoningSetUp(model, train, None, settings, self._dictionary)
        self._shown = set_up.settings.model_copy(update={"id": self._settings.id})
        self.groups = [group.columns for group in set_up.groups]
        assert isinstance(set_up.prepared.decode, Decoder)
        self._encoder = RowEncoder(set_up.prepared.features, set_up.prepared.decode)
        self._array_names = None
        if isinstance(train, np.ndarray) and not (settings.target or self._settings.id):
            self._array_names = open_table(train, [], settings).names

    def reasons(self, rows: Any) -> pd.DataFrame:
        """Return each row's tested reasons, the largest first.

        Parameters
        ----------
        rows : DataFrame, array or path
            With the columns of the reference rows. A level that those lack gives a warning.

        Returns
        -------
        pandas.DataFrame
            The lines of `reasons.csv`. `row` is the position in `rows`.
        """
        return self._find(rows).reasons.frame()

    def notices(self, rows: Any) -> pd.DataFrame:
        """Return the reason codes to give to each adverse row.

        Parameters
        ----------
        rows : DataFrame, array or path
            As for `reasons`.

        Returns
        -------
        pandas.DataFrame
            The lines of `notices.csv`. `row` is the position in `rows`.
        """
        if not self._settings.adverse:
            raise LimeReportError(
                "Notices are for adverse rows. Say which side of the cut-off that is with "
                "adverse='above' or adverse='below'."
            )
        return pd.DataFrame(self._find(rows).notices)

    def _find(self, rows: Any) -> ReasonedRows:
        workers = workers_for(self._execution, Observer())
        if (found := self._find_familiar(rows, workers)) is not None:
            return found
        set_up = ReasoningSetUp(self._model, rows, self._train, self._settings, self._dictionary)
        if self._set_up:
            old, new = self._set_up.prepared, set_up.prepared
            pairs = (old.data_source, new.train_source), (old.model.source, new.model.source)
            for before, now in pairs:
                if now and now.sha256 != before.sha256:
                    raise LimeReportError(f"{now.name} has changed. Set up a new Reasoner.")
        return set_up.of_data(workers)

    def _find_familiar(self, rows: Any, workers: Workers) -> ReasonedRows | None:
        """Use the set-up as it is, if the rows hold nothing that the reference rows lack."""
        if (set_up := self._set_up) is None:
            return None
        names, id_column = self._array_names, self._settings.id
        if names and isinstance(rows, np.ndarray) and rows.shape[1:] == (len(names),):
            rows = pd.DataFrame(rows, columns=names)
        if not isinstance(rows, pd.DataFrame) or (id_column and id_column not in rows.columns):
            return None
        assert isinstance(set_up.finder, TableReasonFinder)
        if (values := self._encoder(rows)) is None or not set_up.finder.keeps_constants(values):
            return None
        ids = rows[id_column].to_numpy(object) if id_column else None
        found = set_up.of_values(values, workers)
        return ReasonedRows(found, ids, self._shown, set_up.groups, set_up.labels)

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain pickle could not take a model that is a lambda, or a function from a loaded file.
        return _restore, (cloudpickle.dumps(vars(self)),)


def _restore(state: bytes) -> Reasoner:
    reasoner = Reasoner.__new__(Reasoner)
    vars(reasoner).update(cloudpickle.loads(state))
    return reasoner


def _located(given: Any) -> Any:
    """Make a file's path absolute, so that it outlives a change of the working directory."""
    is_file = isinstance(given, str | os.PathLike) and Path(given).is_file()
    return Path(given).resolve() if is_file else given


def _if_present(role: str, table: Any, settings: Settings) -> dict[str, Any]:
    """Return the change to the settings that drops a role whose column the table lacks."""
    if (name := getattr(settings, role)) is None:
        return {}
    opened = open_table(table, [name], settings)
    return {role: None} if opened.has_header and locate(opened, name) is None else {}


def _warn_of_new_levels(prepared: Prepared, settings: Settings) -> None:
    """Name the levels that the model has never seen, or that the reference rows lack."""
    unseen = {doubt.columns[0]: doubt for doubt in prepared.doubts if doubt.kind == "unseen"}
    for feature, data, train in zip(
        prepared.features, prepared.data.T, prepared.train.T, strict=True
    ):
        if feature.kind != "category":
            continue
        is_new = ~np.isin(data, np.unique(train))
        levels, count = [feature.show(code) for code in np.unique(data[is_new])], int(is_new.sum())
        problem = "the reference rows lack"
        if doubt := unseen.get(feature.name):
            levels, count, problem = list(doubt.values), doubt.rows or 0, "the model has never seen"
        if count:
            warnings.warn(
                f"Column {feature.name!r} holds {Quoter(settings).quote(feature.name, levels)} in "
                f"{count:,} row(s), which {problem}. Check the spelling: the reasons describe "
                "whatever the model makes of it.",
                LimeReportWarning,
                stacklevel=5,
            )
