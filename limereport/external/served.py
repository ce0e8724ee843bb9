"""The two sources of served explanations: a log of them, and the function that makes them."""

import os
import time
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limereport.arrays import Floats, Ints, global_seed, ratio
from limereport.checks.served import leading_slots
from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError, cause
from limereport.explain.claims import Claims, ServedReasons
from limereport.explain.effects import Effects
from limereport.explain.explainers import Explainer
from limereport.explain.runs import Runs
from limereport.external.printed_rules import UnreadableRuleError
from limereport.external.runs_file import OF_A_RUN, by_run, read_log
from limereport.external.vocabulary import Cited, TableVocabulary, WordVocabulary
from limereport.models.calling import MODEL_ERRORS, Quiet
from limereport.models.loading import REFERENCE, load_reference
from limereport.names import listed
from limereport.results.served import Origin, ServedForm
from limereport.results.subject import Label
from limereport.settings import Settings
from limereport.sources import Source
from limereport.spaces.base import Components, Space
from limereport.spaces.tabular import TabularSpace
from limereport.workers import Workers

# Under this share of its run's largest, a weight is rounding, and cites nothing.
_ZERO = 1e-6
# Its row, run, rank, feature and weight, and then `OF_A_RUN`.
_Line = tuple[Any, ...]


@dataclass(frozen=True)
class Explanations:
    """What --explanations names, opened before any row is chosen."""

    source: Source
    rows: Ints | None  # the positions in the data that it explains; None for all
    explainer: Callable[[Space], Explainer]


def open_explanations(
    given: Any, prepared: Prepared, settings: Settings, labels: Sequence[Label]
) -> Explanations:
    """Open a table's path, a frame, a function, `file.py:name` or `module:name`."""
    if settings.image is not None:
        raise LimeReportError(
            "--explanations cannot match reasons to each picture's own regions. Leave it out."
        )
    source = Source(getattr(given, "__name__", type(given).__name__))
    if isinstance(given, str | os.PathLike):
        path, reference = Path(given), REFERENCE.fullmatch(str(given))
        if path.suffix.lower() == ".py":
            raise LimeReportError(f"Name the function in {path.name}, as {path.name}:NAME.")
        if reference and not path.exists():
            with Quiet.held(), global_seed(settings.seed):
                given, source = load_reference(reference["holder"], reference["name"])
    if callable(given):
        return Explanations(source, None, partial(ServedFunction, given, source, prepared, labels))
    source, lines = read_log(given, prepared, settings)
    explainer = partial(ServedLog, lines, source, prepared, labels)
    return Explanations(source, np.unique(lines["row"]), explainer)


class _ServedExplainer(Explainer):
    """Turns lines of row, run, feature and weight or rank into runs, and into claims to test."""

    origin: Origin
    model_calls = 0

    def __init__(
        self, source: Source, prepared: Prepared, labels: Sequence[Label], space: Space
    ) -> None:
        super().__init__(space)
        self._name, self._prepared, self._components = source.name, prepared, space.components
        self._vocabulary = (
            TableVocabulary(space, prepared, labels)
            if isinstance(space, TabularSpace)
            else WordVocabulary(space)
        )

    @abstractmethod
    def _lines(self, workers: Workers) -> pd.DataFrame:
        """`row` counts the analysed rows, and `run` each row's runs. All rows have as many."""

    @property
    def components(self) -> Components:
        return self._components

    def expected_weights(self, effects: Effects) -> tuple[Floats, Floats]:
        slope, slope_error = super().expected_weights(effects)
        is_slope, leverage = self._components.is_slope, self._components.leverage
        return (
            np.where(is_slope, slope, ratio(effects.effect, leverage, 0.0)),
            np.where(is_slope, slope_error, ratio(effects.error, leverage, 0.0)),
        )

    def explain(self, workers: Workers) -> Runs:
        space, rows, vocabulary = self.space, self.space.rows, self._vocabulary
        lines = self._lines(workers)
        shape = len(rows), int(lines["run"].max()) + 1
        score, local, logged = (by_run(lines, role, shape) for role in OF_A_RUN)
        reasons = self._reasons(lines.dropna(subset="feature").reset_index(drop=True))
        first = reasons[reasons["run"] == 0]
        is_coded = bool((reasons["kind"] == "code").any())
        codes = len(vocabulary.codes) * is_coded
        self.claims = Claims(
            origin=self.origin,
            name=self._name,
            form=_form(reasons),
            reasons=ServedReasons(*(first[own.name].to_numpy() for own in fields(ServedReasons))),
            codes=vocabulary.codes[:codes],
            members=vocabulary.members[:codes],
            code_of=vocabulary.code_of if is_coded else {},
            logged_output=np.full(len(rows), np.nan) if logged is None else logged[:, 0],
        )

        slot = leading_slots(vocabulary.members)[reasons["unit"]]
        placed = reasons.assign(slot=slot)[slot >= 0]
        # A rank has no size. This stand-in keeps the order, which is all that stability reads.
        standing = (1 + 1 / placed["rank"]) * placed["stated"].replace(0, 1)
        weights = np.zeros((*shape, space.slots))
        where = placed["row"], placed["run"], placed["slot"]
        np.add.at(weights, where, placed["weight"].fillna(standing))
        if isinstance(space, TabularSpace):
            self._components = _as_served(space.components, placed)
        return Runs(
            weights,
            score=score,
            local_prediction=local,
            prediction=rows.prediction,
            output_spread=rows.spread,
            boundary=rows.boundary,
            bounds=rows.bounds,
            signal=np.ones(len(rows), bool),
        )

    def _reasons(self, lines: pd.DataFrame) -> pd.DataFrame:
        """A line for each row, run and unit, in the order of their ranks."""
        run = ["row", "run"]
        size = lines["weight"].abs()
        largest = size.groupby([lines["row"], lines["run"]]).transform("max")
        lists_all = lines.groupby(run)["feature"].transform("size") >= self.space.slots
        lines = lines.assign(lists_all=lists_all & size.notna())
        lines = self._cite(lines[~(size <= _ZERO * largest)].reset_index(drop=True))
        lines["contribution"] = lines["weight"] * lines["leverage"]

        # One-hot columns of one feature, or two rules about it, make one reason.
        same = [*run, "reason"]
        if (several := lines.duplicated(same, keep=False)).any():
            parts = lines[several].groupby(same)
            total = parts["contribution"].transform("sum", min_count=1)
            merged = lines.loc[several].assign(
                text=parts["text"].transform(" and ".join),
                kind="value",
                untrue=parts["untrue"].transform("any"),
                rank=parts["rank"].transform("min"),
                weight=total,
                contribution=total,
                leverage=1.0,
                is_slope=False,
            )
            lines = pd.concat([lines.loc[~several], merged.drop_duplicates(same)])

        lines["smallness"] = -lines["weight"].abs()
        lines = lines.sort_values([*run, "rank", "smallness"], kind="stable")
        said, adverse = lines["contribution"].to_numpy(), self.space.rows.adverse[lines["row"]]
        stated = np.where(np.isnan(said), adverse, np.sign(said)).astype(int)
        rank = lines.groupby(run).cumcount() + 1
        in_tail = lines["lists_all"] & (rank > self.space.settings.reasons)
        return lines.assign(rank=rank, in_tail=in_tail, stated=stated)

    def _cite(self, lines: pd.DataFrame) -> pd.DataFrame:
        """The lines with the fields of `Cited`, in place of their `feature`."""
        if lines.empty:
            raise LimeReportError(
                f"{self._name} gives no reason, or only weights of 0, for the analysed rows. "
                "Check what it was made from."
            )
        dtypes = {"unit": int, "untrue": bool, "leverage": float, "is_slope": bool}
        found: dict[str, Any] = {
            own.name: np.empty(len(lines), dtypes.get(own.name, object)) for own in fields(Cited)
        }
        rows, unknown, unreadable = lines["row"].to_numpy(), [], []
        for text, own in lines.groupby("feature", sort=False).indices.items():
            try:
                cited = self._vocabulary.cite(str(text), rows[own])
            except UnreadableRuleError:
                unreadable.append(text)
                continue
            if cited is None:
                unknown.append(text)
            for name, value in vars(cited).items() if cited else ():
                found[name][own] = value
        if unknown:
            raise LimeReportError(
                f"{self._name} cites {self._quote(unknown)}, which no column matches. Use the "
                f"data's own names, such as {listed(self.space.inputs)}, or give each reason code "
                "its columns under `reason` in a --dictionary."
            )
        if unreadable:
            raise LimeReportError(
                f"{self._name} has {self._quote(unreadable)}, but the data holds another kind of "
                "value there. Print the data's own values: give lime its `categorical_names`."
            )
        return lines.assign(**found)

    def _quote(self, texts: Sequence[object]) -> str:
        is_secret = self.space.settings.hides_any
        return f"{len(texts):,} hidden reason(s)" if is_secret else listed(texts)


class ServedLog(_ServedExplainer):
    """Explanations that were recorded as they were served."""

    origin = "log"

    def __init__(self, lines: pd.DataFrame, *others: Any) -> None:
        super().__init__(*others)
        self._logged = lines

    def _lines(self, workers: Workers) -> pd.DataFrame:
        numbers = self.space.rows.numbers
        lines = self._logged[self._logged["row"].isin(numbers)]
        runs = lines.groupby("row")["run"].max() + 1
        if runs.min() < runs.max():
            workers.observer.inform(
                "Inferred",
                f"{self._name} has {runs.min()} to {runs.max()} runs for a row. "
                f"Only the first {runs.min()} of each are used.",
            )
        lines = lines[lines["run"] < int(runs.min())]
        return lines.assign(row=np.searchsorted(numbers, lines["row"].to_numpy()))


class ServedFunction(_ServedExplainer):
    """A team's own explainer, called on one row at a time as it is in production."""

    origin = "function"

    def __init__(self, function: Callable[[pd.DataFrame], Any], *others: Any) -> None:
        super().__init__(*others)
        self._function = function

    def time_calls(self) -> tuple[int, float]:
        calls = len(self.space.rows) * self.space.settings.runs
        return calls, calls * self._first_row[1]

    @cached_property
    def _first_row(self) -> tuple[list[_Line], float]:
        """Its lines, and the seconds of a call. The first may load things, and is not timed."""
        runs, lines = self.space.settings.runs, self._call(0, 0)
        started = time.perf_counter()
        lines += [line for run in range(1, runs) for line in self._call(0, run)]
        return lines, (time.perf_counter() - started) / (runs - 1)

    def _lines(self, workers: Workers) -> pd.DataFrame:
        rows, runs, lines = len(self.space.rows), self.space.settings.runs, [*self._first_row[0]]
        workers.observer.start("Calling the explainer", rows - 1)
        for row in range(1, rows):
            lines += [line for run in range(runs) for line in self._call(row, run)]
            workers.observer.advance()
        frame = pd.DataFrame(lines, columns=["row", "run", "rank", "feature", "weight", *OF_A_RUN])
        frame = frame.astype(dict.fromkeys(["rank", "weight", *OF_A_RUN], float))
        if frame.dropna(subset="feature")["weight"].isna().nunique() > 1:
            raise LimeReportError(
                f"{self._name} gives weights for some reasons only. Return one for each."
            )
        return frame

    def _call(self, row: int, run: int) -> list[_Line]:
        number, seed = int(self.space.rows.numbers[row]), self.space.settings.seed
        frame = self._prepared.decode(self._prepared.data[[number]]).set_axis([number])
        try:
            with Quiet.held(), global_seed(seed, number, run):
                answer = self._function(frame)
        except MODEL_ERRORS as error:
            raise LimeReportError(
                f"{self._name} failed on row {number} ({cause(error)}). It must take one row, as "
                "a DataFrame of the model's columns."
            ) from error
        try:
            pairs, facts = _read_answer(answer, int(self.space.rows.explained[row]), frame)
            weights = [None if own is None else float(np.asarray(own).item()) for _, own in pairs]
        except (TypeError, ValueError, IndexError) as error:
            raise LimeReportError(
                f"{self._name} returned a {type(answer).__name__} for row {number} that is no "
                "explanation. Return lime's Explanation, or pairs of a feature and one weight."
            ) from error
        if not np.isfinite([weight or 0 for weight in weights]).all():
            raise LimeReportError(
                f"{self._name} returned a weight for row {number} that is not finite. Mend it."
            )
        lines: list[_Line] = [
            (rank if weight is None else None, str(text).strip(), weight)
            for rank, ((text, _), weight) in enumerate(zip(pairs, weights, strict=True))
        ]
        return [(row, run, *line, *facts) for line in lines or [(None, None, None)]]


def _read_answer(
    answer: Any, output: int, frame: pd.DataFrame
) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
    """Its features with their weights, and whatever it records of `OF_A_RUN`."""
    unknown = (None,) * len(OF_A_RUN)
    if hasattr(answer, "local_exp"):
        return _read_lime(answer, output)
    if hasattr(answer, "base_values"):  # the shap package's, for one row and any classes
        names = frame.columns if answer.feature_names is None else answer.feature_names
        values = np.reshape(answer.values, (len(names), -1))
        return list(zip(names, values[:, output * (values.shape[1] > 1)], strict=True)), unknown
    if isinstance(answer, Mapping | pd.Series):
        return list(answer.items()), unknown
    if isinstance(answer, str | pd.DataFrame):
        raise TypeError
    pairs = [(item, None) if isinstance(item, str) else item for item in answer]
    return [(feature, weight) for feature, weight in pairs], unknown


def _read_lime(found: Any, output: int) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
    """An explanation of another class is what was served, so it is read and then found out."""
    if found.mode == "regression":
        return found.as_list(), (found.score, found.local_pred[0], found.predicted_value)
    label = output if output in found.local_exp else next(iter(found.local_exp))
    # lime keeps only the fit of the class that it explained last.
    is_last = label == list(found.local_exp)[-1]
    fit = (found.score, found.local_pred[0]) if is_last else (None, None)
    return found.as_list(label), (*fit, found.predict_proba[label])


def _form(reasons: pd.DataFrame) -> ServedForm:
    if reasons["weight"].isna().all():
        return "ranks"
    if reasons["is_slope"].any():
        return "slopes"
    return "rules" if reasons["kind"].isin(["range", "value"]).mean() > 0.5 else "contributions"


def _as_served(components: Components, reasons: pd.DataFrame) -> Components:
    """Each slot under the rule that was first served for it, or else under its bare name."""
    first = reasons.drop_duplicates(["row", "slot"])
    names, where = components.feature_names, (first["row"], first["slot"])
    labels = {(slot, name): slot for slot, name in enumerate(names)}
    rule = np.array(components.feature)
    leverage, is_slope = np.ones(rule.shape), np.zeros(rule.shape, bool)
    # A value is spelt as in our own rules, which is how redaction knows it for one.
    spelt = [
        {"name": names[slot], "value": f"{names[slot]} = {value}"}.get(kind, text)
        for slot, kind, text, value in zip(
            first["slot"], first["kind"], first["text"], components.value[where], strict=True
        )
    ]
    keys = zip(first["slot"], spelt, strict=True)
    rule[where] = [labels.setdefault(key, len(labels)) for key in keys]
    leverage[where], is_slope[where] = first["leverage"], first["is_slope"]
    rule_labels = tuple(label for _, label in labels)
    return replace(
        components, rule_labels=rule_labels, rule=rule, leverage=leverage, is_slope=is_slope
    )
