"""Which rows are analysed, which output each one explains, and its side of the cut-off."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from limereport.common.arrays import Bools, Floats, Ints, Texts, seeded
from limereport.common.names import listed, loose_id
from limereport.encoding.media import PreparedMedia
from limereport.encoding.prepared import Prepared
from limereport.errors import LimeReportError
from limereport.models.model import Model, usual_threshold
from limereport.options.settings import Settings
from limereport.spaces.scale import OutputScale, choose_scale

# Texts and pictures are costly to score, so the rarer side is sought among this many.
_SEARCHED_MEDIA = 2000


@dataclass(frozen=True)
class Cutoff:
    """Where the decision turns, on the one output that every row explains."""

    threshold: float
    source: Literal["given", "model", "default"]
    output: int
    by_class: bool  # whether a row's side is the model's own choice of class

    def above(self, outputs: Floats, decisions: Callable[[], Ints]) -> Bools:
        """Mark the rows at or above the threshold, or that the model's `decisions` put there."""
        if self.by_class:
            return np.asarray(decisions() == self.output)
        return outputs[:, self.output] >= self.threshold


@dataclass(frozen=True)
class RowChoice:
    """The analysed rows, and why each is among them. Arrays are (rows,)."""

    numbers: Ints  # positions in the data, in order
    sampled: Bools  # drawn by chance from all rows, so these give the dataset's figures
    drawn: Bools  # sampled, or drawn by chance from the rarer side: these give a side's figures
    searched: tuple[int, int] | None  # rows above the cut-off, of those scored to find that side
    available: int  # how many rows they were chosen from


@dataclass(frozen=True)
class Rows:
    """What the model says of the analysed rows. Arrays are (rows,)."""

    numbers: Ints  # positions in the data
    explained: Ints  # which output
    prediction: Floats  # that output, at the row
    predicted: Ints  # the model's own choice of class
    spread: Floats  # of the explained output on training rows
    scale: OutputScale  # of weights, effects and SHAP values
    scaled: Floats  # the prediction on that scale
    scaled_spread: Floats
    bounds: tuple[float, float]  # that no output passes
    boundary: float | None  # where the decision turns
    above: Bools | None  # whether the row is on its upper side
    adverse: Ints  # 1 or -1, the direction that goes against an adverse row, and 0 for any other

    def __len__(self) -> int:
        return len(self.numbers)


def fixed_output(model: Model, settings: Settings) -> int | None:
    """Return the output that all rows explain, or None if each explains its predicted class."""
    if settings.class_ is None:
        return {"regression": 0, "binary": 1}.get(model.task)
    if model.task == "regression":
        raise LimeReportError("--class was given, but the model is a regression. Leave it out.")
    if settings.class_ not in model.outputs:
        more = ", …" if len(model.outputs) > 20 else ""
        raise LimeReportError(
            f"--class {settings.class_!r} is not one of the model's classes. "
            f"Choose from: {', '.join(model.outputs[:20])}{more}."
        )
    return model.outputs.index(settings.class_)


def find_cutoff(model: Model, settings: Settings) -> Cutoff | None:
    """Return the cut-off: --threshold, else the model's own, else the default if there is one."""
    output, given = fixed_output(model, settings), settings.threshold
    if given is not None:
        if output is None:
            raise LimeReportError(
                "--threshold needs one output, and each row explains its own predicted class. "
                f"Name the class with --class: {listed(model.outputs)}."
            )
        if model.scale == "probability" and not 0 < given < 1:
            raise LimeReportError(
                f"--threshold is {given:g}, but the output is a probability. Give a value between "
                "0 and 1, such as 0.05 for 5%."
            )
        return Cutoff(given, "given", output, by_class=False)
    if model.task == "binary":
        assert output is not None
        middle = usual_threshold(model.scale)
        chosen = middle if model.threshold is None else model.threshold
        threshold = chosen if output == 1 else 2 * middle - chosen
        return Cutoff(threshold, "default" if chosen == middle else "model", output, by_class=True)
    if model.meaning == "anomaly_score":
        return Cutoff(0.0, "model", 0, by_class=False)
    if settings.adverse:
        more = " and --class" if output is None else ""
        raise LimeReportError(
            f"--adverse names a side of a cut-off, and this model has none. Give --threshold{more}."
        )
    return None


def rows_with_ids(ids: Texts | None, settings: Settings) -> tuple[int, ...]:
    """Return the positions that --row-id names."""
    found = []
    for wanted in settings.row_id:
        assert ids is not None
        rows = np.flatnonzero(ids == wanted)
        if not len(rows):
            rows = np.flatnonzero([loose_id(text) == loose_id(wanted) for text in ids])
        named = "A --row-id" if settings.hides(settings.id) else f"--row-id {wanted!r}"
        if not len(rows):
            raise LimeReportError(f"{named} is not in the column {settings.id!r}. Check it.")
        if len(rows) > 1:
            raise LimeReportError(
                f"{named} is in {len(rows):,} rows: {listed(rows)}. Choose one with --row."
            )
        found.append(int(rows[0]))
    return tuple(found)


def choose_rows(prepared: Prepared, settings: Settings, among: Ints | None = None) -> RowChoice:
    """Choose a random sample, as many again from --threshold's rarer side, and the named rows.

    `among` holds the rows that have an explanation, where not all do.
    """
    count = len(prepared.data)
    for row in settings.row:
        if row >= count:
            raise LimeReportError(
                f"--row {row} is past the end of the data, whose rows are 0 to {count - 1}."
            )
        if among is not None and row not in among:
            raise LimeReportError(
                f"Row {row} was asked for, but --explanations has no line for it. Choose another."
            )
    order = seeded(settings.seed, "rows").permutation(count)
    order = order if among is None else order[np.isin(order, among)]
    count = len(order)
    size = count if settings.rows == "all" else settings.rows
    # With no sample, the rows that were asked for are all that the figures can describe.
    sample, added, searched = order[:size] if size else np.array(settings.row), order[:0], None
    cutoff = find_cutoff(prepared.model, settings)
    if cutoff and cutoff.source == "given" and 0 < size < count:
        if isinstance(prepared, PreparedMedia):
            order = order[: size + _SEARCHED_MEDIA]
        above = cutoff.above(prepared.outputs_of(order), lambda: prepared.decisions_of(order))
        added = order[size:][above[size:] == (above.mean() < 0.5)][:size]
        searched = int(above.sum()), len(above)
    numbers = np.unique([*sample, *added, *settings.row]).astype(int)
    sampled = np.isin(numbers, sample)
    return RowChoice(numbers, sampled, sampled | np.isin(numbers, added), searched, count)


@dataclass(frozen=True)
class RowDescriber:
    """Turns the model's outputs for any rows into `Rows`."""

    fixed: int | None  # the output that every row explains
    cutoff: Cutoff | None
    adverse: Literal["above", "below"] | None
    scale: OutputScale
    spread: Floats  # (outputs,): over the training rows
    scaled_spread: Floats
    bounds: tuple[float, float]

    @classmethod
    def fit(cls, model: Model, settings: Settings, training_outputs: Floats) -> Self:
        scale = choose_scale(settings.scale, model, training_outputs)
        return cls(
            fixed=fixed_output(model, settings),
            cutoff=find_cutoff(model, settings),
            adverse=settings.adverse,
            scale=scale,
            spread=training_outputs.std(axis=0),
            scaled_spread=scale.apply(training_outputs).std(axis=0),
            bounds=_bounds(model, training_outputs),
        )

    @property
    def needs_decisions(self) -> bool:
        """Whether a row's output or side depends on the class that the model chooses for it."""
        return self.fixed is None or bool(self.cutoff and self.cutoff.by_class)

    def describe(self, numbers: Ints, outputs: Floats, predicted: Ints) -> Rows:
        """Describe rows from their outputs: what each explains, and its side of the cut-off."""
        explained = predicted if self.fixed is None else np.full(len(numbers), self.fixed)
        prediction = outputs[np.arange(len(numbers)), explained]
        above = self.cutoff.above(outputs, lambda: predicted) if self.cutoff else None
        adverse = np.zeros(len(numbers), int)
        if above is not None and self.adverse:
            adverse = above * 1 if self.adverse == "above" else ~above * -1
        lowest, highest = self.bounds
        # A value that has had one sign so far is not bounded by zero once a row passes it.
        is_bounded = self.bounds == (0, 1) or ((outputs > lowest) & (outputs < highest)).all()
        return Rows(
            numbers=numbers,
            explained=explained,
            prediction=prediction,
            predicted=predicted,
            spread=self.spread[explained],
            scale=self.scale,
            scaled=self.scale.apply(prediction),
            scaled_spread=self.scaled_spread[explained],
            bounds=self.bounds if is_bounded else (-np.inf, np.inf),
            boundary=self.cutoff.threshold if self.cutoff else None,
            above=above,
            adverse=adverse,
        )

    def describe_data(self, prepared: Prepared, numbers: Ints) -> Rows:
        """Describe some rows of the data."""
        return self.describe(numbers, prepared.outputs_of(numbers), prepared.decisions_of(numbers))


def _bounds(model: Model, outputs: Floats) -> tuple[float, float]:
    """Return the output's range. A value of one sign, such as a price, is bounded by zero."""
    if model.scale == "probability":
        return 0.0, 1.0
    if model.scale == "value" and (outputs > 0).all():
        return 0.0, np.inf
    if model.scale == "value" and (outputs < 0).all():
        return -np.inf, 0.0
    return -np.inf, np.inf
