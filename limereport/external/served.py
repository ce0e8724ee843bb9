"""The two sources of served explanations: a log of them, and the function that makes them."""

import os
import time
import warnings
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.arrays import Bools, Floats, Ints, global_seed, ratio
from limereport.common.names import as_text, listed
from limereport.common.sources import Source
from limereport.encoding.media import PreparedMedia
from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError, LimeReportWarning, cause
from limereport.execution.workers import Workers
from limereport.explain.claims import Claims, Notices, ServedReasons
from limereport.explain.effects import Effects
from limereport.explain.explainers import Explainer
from limereport.explain.runs import Runs
from limereport.external.answers import OtherClassError, read_answer
from limereport.external.log import Log, read_log
from limereport.external.printed_rules import UnreadableRuleError, decimal_mark
from limereport.external.reader import RUN_FACTS, by_run
from limereport.external.vocabulary import Cited, TableVocabulary, WordVocabulary
from limereport.models.calling import MODEL_ERRORS, Quiet
from limereport.models.loading import REFERENCE, load_reference
from limereport.options.settings import Settings
from limereport.reasons.finder import ReasonFinder, TableReasonFinder
from limereport.results.rules import Condition, Rule
from limereport.results.served import Origin, ServedForm
from limereport.results.subject import Label
from limereport.spaces.base import Components, Space
from limereport.spaces.tabular import TabularSpace
from limereport.tables.literals import MARKS

# Under this share of its run's largest, a weight is rounding, and cites nothing.
_ZERO = 1e-6
# The columns of a frame of lines that hold numbers. `answers.Answer` describes `slope_scale`.
_NUMBERS = ("rank", "weight", "slope_scale", *RUN_FACTS)
_Line = dict[str, Any]


@dataclass(frozen=True)
class Explanations:
    """What --explanations names, opened before any row is chosen."""

    source: Source
    rows: Ints | None  # the positions in the data that can be audited; None for all
    explainer: Callable[[Space, ReasonFinder], Explainer]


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
    log = read_log(given, prepared, settings, labels)
    return Explanations(log.source, log.rows, partial(ServedLog, log, log.source, prepared, labels))


class _ServedExplainer(Explainer):
    """Turns lines of row, run, feature and weight or rank into runs, and into claims to test."""

    origin: Origin

    def __init__(
        self,
        source: Source,
        prepared: Prepared,
        labels: Sequence[Label],
        space: Space,
        finder: ReasonFinder,
    ) -> None:
        super().__init__(space)
        self._name, self._prepared, self._components = source.name, prepared, space.components
        self._vocabulary = (
            TableVocabulary(space, prepared, labels, finder)
            if isinstance(space, TabularSpace) and isinstance(finder, TableReasonFinder)
            else WordVocabulary(space)
        )

    @abstractmethod
    def _lines(self, workers: Workers) -> pd.DataFrame:
        """Return lines as the reader does, but `row` counts the analysed rows and `run` theirs."""

    @abstractmethod
    def _notices(self, has_reason: Bools) -> Notices | None:
        """Return the adverse rows that got no reason, given which analysed rows got one."""

    def _all_lines(self, analysed: pd.DataFrame) -> pd.DataFrame:
        """Return every line that is known, from which the form of the explanations is judged."""
        return analysed

    @property
    def components(self) -> Components:
        return self._components

    def expected_weights(self, effects: Effects) -> tuple[Floats, Floats]:
        slope, slope_error = super().expected_weights(effects)
        is_slope, contribution_per_weight = (
            self._components.is_slope,
            self._components.contribution_per_weight,
        )
        return (
            np.where(is_slope, slope, ratio(effects.effect, contribution_per_weight, 0.0)),
            np.where(is_slope, slope_error, ratio(effects.error, contribution_per_weight, 0.0)),
        )

    def explain(self, workers: Workers) -> Runs:
        space, rows, vocabulary = self.space, self.space.rows, self._vocabulary
        lines = self._lines(workers)
        shape = len(rows), int(lines["run"].to_numpy().max(initial=0)) + 1
        score, local, logged = (by_run(lines, fact, shape) for fact in RUN_FACTS)
        everything = self._all_lines(lines)
        mark = decimal_mark(everything["feature"].unique())
        mark = mark or MARKS.get(space.settings.decimal or "")
        reasons = self._reasons(lines[lines["feature"] != ""].reset_index(drop=True), mark)
        first = reasons[reasons["run"] == 0]
        notices = self._notices(np.isin(np.arange(len(rows)), first["row"]))
        if reasons.empty and not (notices and len(notices.missing)):
            raise LimeReportError(
                f"{self._name} gives no reason, or only weights of 0, for the analysed rows. "
                "Check what it was made from."
            )
        is_coded = bool((reasons["kind"] == "code").any())
        self.claims = Claims(
            origin=self.origin,
            name=self._name,
            form=_form(reasons) if everything["weight"].notna().any() else "ranks",
            reasons=ServedReasons(*(first[part.name].to_numpy() for part in fields(ServedReasons))),
            covered=vocabulary.covered,
            code_of=vocabulary.code_of if is_coded else {},
            logged_output=np.full(len(rows), np.nan) if logged is None else logged[:, 0],
            notices=notices,
        )

        placed = reasons[reasons["slot"] >= 0]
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

    def _reasons(self, lines: pd.DataFrame, mark: str | None) -> pd.DataFrame:
        """Return a line for each row, run and reason, in the order of their ranks."""
        run = ["row", "run"]
        lines = lines.sort_values([*run, "rank"], kind="stable")
        if (repeated := lines.duplicated([*run, "feature"]) & lines["weight"].isna()).any():
            warnings.warn(
                f"{self._name} gives a reason twice for {lines['row'][repeated].nunique():,} "
                "analysed row(s). It counts once, where it first appears.",
                LimeReportWarning,
                stacklevel=2,
            )
            lines = lines[~repeated]
        size = lines["weight"].abs()
        largest = size.groupby([lines["row"], lines["run"]]).transform("max")
        lines = self._cite(lines[~(size <= _ZERO * largest)].reset_index(drop=True), mark)
        lines = self._with_stated_slopes(lines)
        lines["contribution"] = lines["weight"] * lines["contribution_per_weight"]

        # A feature's one-hot columns, two rules about it, or the pieces of a word make one reason.
        same = [*run, "reason"]
        if (several := lines.duplicated(same, keep=False)).any():
            parts = lines[several].groupby(same)
            total = parts["contribution"].transform("sum", min_count=1)
            merged = lines.loc[several].assign(
                text=parts["text"].transform(" and ".join),
                kind="value" if isinstance(self.space, TabularSpace) else "name",
                untrue=parts["untrue"].transform("any"),
                rank=parts["rank"].transform("min"),
                weight=total,
                contribution=total,
                contribution_per_weight=1.0,
                is_slope=False,
            )
            lines = pd.concat([lines.loc[~several], merged.drop_duplicates(same)])

        # Beside slopes, a rule's weight is ranked by its contribution too.
        has_slopes = lines.groupby(run)["is_slope"].transform("any").astype(bool)
        lines["size"] = lines["weight"].mask(has_slopes, lines["contribution"]).abs()
        order = [*run, "rank", "size"]
        lines = lines.sort_values(order, ascending=[True, True, True, False], kind="stable")
        said, adverse = lines["contribution"].to_numpy(), self.space.rows.adverse[lines["row"]]
        stated = np.where(np.isnan(said), adverse, np.sign(said)).astype(int)
        return lines.assign(rank=lines.groupby(run).cumcount() + 1, stated=stated)

    @staticmethod
    def _with_stated_slopes(lines: pd.DataFrame) -> pd.DataFrame:
        """Let an Explanation of lime or shap say which weights are slopes, whatever the options."""
        is_stated = lines["states_slopes"] & lines["kind"].isin(["name", "code"])
        is_slope = lines["slope_scale"].notna()
        differs = is_stated & (is_slope != lines["is_slope"])
        return lines.assign(
            contribution_per_weight=lines["contribution_per_weight"].mask(
                differs, lines["slope_scale"].fillna(1)
            ),
            is_slope=lines["is_slope"].mask(differs, is_slope),
        )

    def _cite(self, lines: pd.DataFrame, mark: str | None) -> pd.DataFrame:
        """Return the lines with the fields of `Cited`, in place of their `feature`."""
        flags = dict.fromkeys(["whole_group", "untrue", "is_slope"], bool)
        dtypes = {"slot": int, "contribution_per_weight": float, **flags}
        found: dict[str, Any] = {
            part.name: np.empty(len(lines), dtypes.get(part.name, object)) for part in fields(Cited)
        }
        rows, unknown, unreadable = lines["row"].to_numpy(), [], []
        lines_of = lines.groupby("feature", sort=False).indices
        # The longest first, so that "didn" settles which word a "t" belongs to.
        for text, citing in sorted(lines_of.items(), key=lambda item: -len(str(item[0]))):
            try:
                cited = self._vocabulary.cite(str(text), rows[citing], mark)
            except UnreadableRuleError:
                unreadable.append(text)
                continue
            if cited is None:
                unknown.append(text)
            for name, value in vars(cited).items() if cited else ():
                found[name][citing] = value
        if unknown:
            raise LimeReportError(
                f"{self._name} cites {self._quote(unknown)}, which no column matches. Use the "
                f"data's own names, such as {listed(self.space.inputs)}, or give each reason code "
                "its columns under `reason` in a --dictionary."
            )
        if unreadable:
            raise LimeReportError(
                f"{self._name} has {self._quote(unreadable)}, but the data holds another kind of "
                "value there. Print the data's own values: give lime its `categorical_names`. "
                "For a number such as 1,500, give --decimal."
            )
        return lines.assign(**found)

    def _quote(self, texts: Sequence[object]) -> str:
        is_secret = self.space.settings.hides_any
        return f"{len(texts):,} hidden reason(s)" if is_secret else listed(texts)


class ServedLog(_ServedExplainer):
    """Explanations that were recorded as they were served."""

    origin = "log"

    def __init__(self, log: Log, *others: Any) -> None:
        super().__init__(*others)
        self._log = log

    def _lines(self, workers: Workers) -> pd.DataFrame:
        for note in self._log.notes:
            workers.observer.inform("Inferred", note)
        numbers = self.space.rows.numbers
        lines = self._log.lines[self._log.lines["row"].isin(numbers)]
        has_reason = lines["row"].isin(lines["row"][lines["feature"] != ""])
        runs = lines[has_reason].groupby("row")["run"].max() + 1
        fewest = int(runs.min()) if len(runs) else 1
        if (runs > fewest).any():
            warnings.warn(
                f"{self._name} has {fewest} to {runs.max()} runs for a row. "
                f"Only the first {fewest} of each are used.",
                LimeReportWarning,
                stacklevel=2,
            )
        lines = lines[lines["run"] < fewest]
        rows = np.searchsorted(numbers, lines["row"].to_numpy())
        return lines.assign(row=rows, slope_scale=np.nan, states_slopes=False)

    def _notices(self, has_reason: Bools) -> Notices | None:
        return self._log.notices

    def _all_lines(self, analysed: pd.DataFrame) -> pd.DataFrame:
        return self._log.lines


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
        """The first row's lines, and the seconds of a call. The very first is not timed."""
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
        columns = ["row", "run", "feature", "states_slopes", *_NUMBERS]
        frame = pd.DataFrame(lines, columns=columns).astype(dict.fromkeys(_NUMBERS, float))
        if frame["weight"][frame["feature"] != ""].isna().nunique() > 1:
            raise LimeReportError(
                f"{self._name} gives weights for some reasons only. Return one for each."
            )
        return frame

    def _notices(self, has_reason: Bools) -> Notices | None:
        rows = self.space.rows
        missing = rows.numbers[(rows.adverse != 0) & ~has_reason]
        notices = Notices(int((rows.adverse != 0).sum()), missing, np.ones(len(missing), bool))
        return notices if self.space.settings.adverse else None

    def _as_frame(self, number: int) -> pd.DataFrame:
        """Return a row of the data as the function takes it, with its position as the index."""
        prepared = self._prepared
        frame = prepared.decode(prepared.data[[number]])
        if isinstance(prepared, PreparedMedia) and not isinstance(frame, pd.DataFrame):
            text = prepared.original(prepared.data[number])
            frame = pd.DataFrame({prepared.features[-1].name: [text]})
        return frame.set_axis([number])

    def _call(self, row: int, run: int) -> list[_Line]:
        """Call the function once, and return a line for each reason, or one blank line."""
        number, output = int(self.space.rows.numbers[row]), int(self.space.rows.explained[row])
        frame, model = self._as_frame(number), self._prepared.model
        outputs = self._prepared.outputs_of(np.array([number]))[0]
        try:
            with Quiet.held(), global_seed(self.space.settings.seed, number, run):
                returned = self._function(frame)
        except MODEL_ERRORS as error:
            raise LimeReportError(
                f"{self._name} failed on row {number} ({cause(error)}). It must take one row, as "
                "a DataFrame of the model's columns."
            ) from error
        try:
            answer = read_answer(returned, model, output, outputs, list(frame.columns))
            weights = [w if w is None else float(np.asarray(w).item()) for w in answer.weights]
        except OtherClassError as error:
            raise LimeReportError(
                f"{self._name} explains the class {listed(model.outputs[error.args[0] :][:1])} "
                f"for row {number}, and the audit is of {model.outputs[output]!r}. Name its class "
                "with --class, or give lime top_labels=1 and leave --class out."
            ) from None
        except (TypeError, ValueError, IndexError) as error:
            raise LimeReportError(
                f"{self._name} returned a {type(returned).__name__} for row {number} that is no "
                "explanation. Return lime's Explanation, or pairs of a feature and one weight."
            ) from error
        if not np.isfinite([weight or 0 for weight in weights]).all():
            raise LimeReportError(
                f"{self._name} returned a weight for row {number} that is not finite. Mend it."
            )
        scales = answer.slope_scales
        shared = {"row": row, "run": run, "states_slopes": scales is not None, **answer.facts}
        lines = [
            {
                "feature": as_text(feature).strip(),
                "weight": weight,
                "rank": position if weight is None else None,
                "slope_scale": scales[position] if scales else None,
            }
            for position, (feature, weight) in enumerate(zip(answer.features, weights, strict=True))
        ]
        return [shared | line for line in lines or [{"feature": ""}]]


def _form(reasons: pd.DataFrame) -> ServedForm:
    """Name the kind of weights that most reasons have."""
    if reasons["is_slope"].any():
        return "slopes"
    return "rules" if reasons["kind"].isin(["range", "value"]).mean() > 0.5 else "contributions"


def _as_served(components: Components, reasons: pd.DataFrame) -> Components:
    """Label each slot with the rule that was first served for it, or else with its bare name."""
    first = reasons.drop_duplicates(["row", "slot"])
    names, where = components.feature_names, (first["row"], first["slot"])
    ids = {Rule.plain(name, "name"): slot for slot, name in enumerate(names)}
    rule = np.array(components.feature)
    contribution_per_weight, is_slope = np.ones(rule.shape), np.zeros(rule.shape, bool)

    @cache
    def rule_id(slot: int, kind: str, text: str, value: str, served: Rule | None) -> int:
        if kind == "name":
            return slot
        if kind == "value":
            served = Rule.where(names[slot], Condition("=", value))
        served = served or Rule(feature=names[slot], text=text, kind="code")
        return ids.setdefault(served, len(ids))

    facts = first["slot"], first["kind"], first["text"], components.value[where], first["rule"]
    rule[where] = list(map(rule_id, *facts))
    contribution_per_weight[where], is_slope[where] = (
        first["contribution_per_weight"],
        first["is_slope"],
    )
    return replace(
        components,
        rules=tuple(ids),
        rule=rule,
        contribution_per_weight=contribution_per_weight,
        is_slope=is_slope,
    )
