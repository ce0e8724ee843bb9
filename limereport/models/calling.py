"""Calls a model quietly, and turns its failure into a message with an input that shows it."""

import sys
import threading
import warnings
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd

from limereport.common.arrays import Floats
from limereport.errors import LimeReportError, cause

Result = TypeVar("Result")

# A model's code may call sys.exit, which must not pass for a finished run.
MODEL_ERRORS = (Exception, SystemExit)

# A failing input is shown up to this many columns, which is about ten lines of a terminal.
_SHOWN_COLUMNS = 40
# A model that fails on this many rows, spread through a batch, is taken to fail on every row.
# Each costs a call, and only the advice in the message depends on it.
_PROBED_ROWS = 8


class Quiet:
    """Ignores warnings and sends prints to standard error, while any thread is in `held`.

    Both belong to the whole process, so the first thread in sets them and the last restores them.
    """

    _lock = threading.Lock()
    _inside = 0
    _changes = ExitStack()

    @classmethod
    @contextmanager
    def held(cls) -> Iterator[None]:
        with cls._lock:
            if cls._inside == 0:
                cls._changes.enter_context(warnings.catch_warnings(action="ignore"))
                cls._changes.enter_context(redirect_stdout(sys.stderr))
            cls._inside += 1
        try:
            yield
        finally:
            with cls._lock:
                cls._inside -= 1
                if cls._inside == 0:
                    cls._changes.close()


class ModelFailure(LimeReportError):
    """The model raised, or returned something that cannot be used."""


class _BadOutput(Exception):
    """The model returned numbers that cannot be used. The message quotes no input."""


@dataclass(frozen=True)
class Caller:
    """Holds a scoring function, with the way to feed it and to read its result."""

    name: str
    score: Callable[[Any], Any]
    takes_arrays: bool = False
    unread: Sequence[Hashable] = ()  # columns that hold filler, which no message shows
    redacted: Collection[Hashable] = ()  # for a text or a picture, any entry hides it
    part: int | None = None  # of a list of results
    column: int | None = None  # of a result with several outputs
    # The scale on which a binary model's first class is derived from its second: 1 − p, or −margin.
    mirror: Literal["probability", "margin"] | None = None
    width: int | None = None  # None until the model has accepted a sample
    are_probabilities: bool = False

    def __call__(self, inputs: Any) -> Floats:
        if len(inputs) == 0:
            return np.empty((0, 2 if self.mirror else self.width or 0))
        return self.guarded(self._outputs, inputs)

    def result(self, inputs: Any) -> Any:
        """Return whatever the model returns."""
        if isinstance(inputs, pd.DataFrame):
            inputs = _to_array(inputs) if self.takes_arrays else inputs.copy()
        with Quiet.held():
            return self.score(inputs)

    def guarded(self, attempt: Callable[[Any], Result], inputs: Any) -> Result:
        """Make an attempt, and raise ModelFailure if the model raises or exits."""
        try:
            return attempt(inputs)
        except LimeReportError:
            raise
        except MODEL_ERRORS as error:
            raise self._failure(attempt, inputs, error) from (None if self.redacted else error)

    def _outputs(self, inputs: Any) -> Floats:
        """Return a row of outputs for each input, or raise if they cannot be used."""
        result = self.result(inputs)
        outputs = as_matrix(result if self.part is None else result[self.part], len(inputs))
        if self.column is not None:
            outputs = outputs[:, [self.column]]
        if self.width not in (None, outputs.shape[1]):
            raise _BadOutput(f"it returned {outputs.shape[1]} outputs in place of {self.width}")
        if not np.isfinite(outputs).all():
            raise _BadOutput(f"it returned {outputs[~np.isfinite(outputs)][0]}")
        if self.are_probabilities and not in_unit_range(outputs):
            raise _BadOutput("it returned a probability outside 0 to 1")
        if self.mirror:
            outputs = outputs[:, -1:]
            outputs = np.hstack([-outputs if self.mirror == "margin" else 1 - outputs, outputs])
        return outputs

    def _failure(
        self, attempt: Callable[[Any], Any], inputs: Any, error: BaseException
    ) -> ModelFailure:
        """Return the error to raise. It shows one failing input, found by halving the batch."""
        whole = getattr(inputs, "iloc", inputs)
        probes = np.unique(np.linspace(0, len(inputs) - 1, _PROBED_ROWS).astype(int))
        while len(inputs) > 1:
            rows, middle = getattr(inputs, "iloc", inputs), len(inputs) // 2
            for half in (rows[:middle], rows[middle:]):
                if smaller := _error_of(attempt, half):
                    inputs, error = half, smaller
                    break
            else:
                return ModelFailure(
                    f"{self.name} failed on a batch of {len(inputs):,} inputs "
                    f"({self._cause(error)}), but on neither half of it. Make it accept any number "
                    "of rows."
                )
        if isinstance(error, SystemExit):
            advice = "Take the call of sys.exit out of it."
        elif isinstance(error, OSError):
            advice = "Check that the service or file that it uses can be reached, and accepts this."
        elif self.width is None and all(_error_of(attempt, whole[i : i + 1]) for i in probes):
            advice = (
                "It fails on every row tried, so it cannot take the data in this form. Save it in "
                "a pipeline with the steps that prepared its training data, or write a function "
                "that does them, and give FILE.py:NAME."
            )
        else:
            advice = (
                "It must give finite numbers for any mix of the data's values: mend it or the data."
            )
        return ModelFailure(
            f"{self.name} failed ({self._cause(error)}) on this input: {self._show(inputs)}. "
            + advice
        )

    def _cause(self, error: BaseException) -> str:
        if isinstance(error, _BadOutput):
            return str(error)
        if self.redacted:
            return f"{type(error).__name__}, whose message may quote redacted values"
        return cause(error)

    def _show(self, inputs: Any) -> str:
        """Spell the first input for a message, without its redacted values."""
        if getattr(inputs, "ndim", None) == 4:
            return f"a picture of {inputs.shape[2]} × {inputs.shape[1]} pixels"
        if not isinstance(inputs, pd.DataFrame):
            return "[redacted]" if self.redacted else repr(next(iter(inputs)))[:500]
        read = inputs.drop(columns=list(self.unread))
        cells = [
            f"{name}=[redacted]" if name in self.redacted else f"{name}={column.tolist()[0]!r:.60}"
            for name, column in read.iloc[:, :_SHOWN_COLUMNS].items()
        ]
        return ", ".join(cells) + (", …" if read.shape[1] > _SHOWN_COLUMNS else "")


def _error_of(attempt: Callable[[Any], Any], inputs: Any) -> BaseException | None:
    try:
        attempt(inputs)
    except MODEL_ERRORS as error:
        return error
    return None


def _to_array(frame: pd.DataFrame) -> Any:
    """Copy a frame to an array: of its one dtype, of floats, or of objects if it has text."""
    dtypes = list(frame.dtypes)
    if any(dtype.kind not in "iufb" for dtype in dtypes):
        return frame.to_numpy(object, copy=True)
    if len(set(dtypes)) == 1 and isinstance(dtypes[0], np.dtype):
        return frame.to_numpy(copy=True)
    return frame.to_numpy(np.float64, copy=True, na_value=np.nan)


def as_matrix(result: Any, rows: int) -> Floats:
    """Convert a model's result to floats, with a row for each input."""
    if hasattr(result, "detach"):  # a PyTorch tensor
        result = result.detach().cpu().numpy()
    values = np.asarray(result)
    if values.ndim == 0 and rows == 1 and result is not None:
        values = values.reshape(1)
    if values.ndim not in (1, 2) or len(values) != rows or values.size == 0:
        raise ModelFailure(
            f"For {rows:,} inputs the model returned a {type(result).__name__} of shape "
            f"{values.shape}. It should return a number, or a row of scores, for each input."
        )
    if values.dtype.kind in "USO" and isinstance(values.flat[0], str):
        raise ModelFailure("The model returned labels. It should return probabilities or scores.")
    return values.astype(np.float64).reshape(rows, -1)


def in_unit_range(outputs: Floats) -> bool:
    """Tell whether all outputs lie from 0 to 1, but for single precision's rounding."""
    return bool(np.all((outputs >= -1e-5) & (outputs <= 1 + 1e-5)))
