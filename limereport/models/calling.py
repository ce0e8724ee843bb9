"""Calls a model quietly, and turns its failures into a message with an input that shows them."""

import threading
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd

from limereport.arrays import Floats
from limereport.errors import LimeReportError, cause

Result = TypeVar("Result")

_SHOWN_COLUMNS = 40


class _Silence:
    """Ignores warnings while any thread is inside. Their filters belong to the whole process."""

    _lock = threading.Lock()
    _inside = 0
    _filters = ExitStack()

    @classmethod
    @contextmanager
    def held(cls) -> Iterator[None]:
        with cls._lock:
            if cls._inside == 0:
                cls._filters.enter_context(warnings.catch_warnings(action="ignore"))
            cls._inside += 1
        try:
            yield
        finally:
            with cls._lock:
                cls._inside -= 1
                if cls._inside == 0:
                    cls._filters.close()


class ModelFailure(LimeReportError):
    """The model raised, or returned something that cannot be used."""


@dataclass(frozen=True)
class Caller:
    """A scoring function, with the way to feed it and to read its result."""

    name: str
    score: Callable[[Any], Any]
    takes_arrays: bool = False
    unread: Sequence[Hashable] = ()
    part: int | None = None  # of a list of results
    column: int | None = None
    # A binary model's first class follows from its second.
    mirror: Literal["probability", "margin"] | None = None
    width: int | None = None
    are_probabilities: bool = False

    def __call__(self, inputs: Any) -> Floats:
        if len(inputs) == 0:
            return np.empty((0, 2 if self.mirror else self.width or 0))
        return self.guarded(self._outputs, inputs)

    def result(self, inputs: Any) -> Any:
        """Whatever the model returns."""
        if isinstance(inputs, pd.DataFrame):
            inputs = _to_array(inputs) if self.takes_arrays else inputs.copy()
        with _Silence.held():
            return self.score(inputs)

    def guarded(self, attempt: Callable[[Any], Result], inputs: Any) -> Result:
        try:
            return attempt(inputs)
        except LimeReportError:
            raise
        except Exception as error:
            raise self._failure(attempt, inputs, error) from error

    def _outputs(self, inputs: Any) -> Floats:
        result = self.result(inputs)
        outputs = as_matrix(result if self.part is None else result[self.part], len(inputs))
        if self.column is not None:
            outputs = outputs[:, [self.column]]
        if self.width not in (None, outputs.shape[1]):
            raise ValueError(f"it returned {outputs.shape[1]} outputs in place of {self.width}")
        if not np.isfinite(outputs).all():
            raise ValueError(f"it returned {outputs[~np.isfinite(outputs)][0]}")
        if self.are_probabilities and not in_unit_range(outputs):
            raise ValueError("it returned a probability outside 0 to 1")
        if self.mirror:
            outputs = outputs[:, -1:]
            outputs = np.hstack([-outputs if self.mirror == "margin" else 1 - outputs, outputs])
        return outputs

    def _failure(
        self, attempt: Callable[[Any], Any], inputs: Any, error: Exception
    ) -> ModelFailure:
        """Halve the batch for as long as a half still fails."""
        while len(inputs) > 1:
            rows, middle = getattr(inputs, "iloc", inputs), len(inputs) // 2
            for half in (rows[:middle], rows[middle:]):
                try:
                    attempt(half)
                except Exception as smaller:
                    inputs, error = half, smaller
                    break
            else:
                return ModelFailure(
                    f"{self.name} failed on a batch of {len(inputs):,} inputs ({cause(error)}), "
                    "but on neither half of it. Make it accept any number of rows."
                )
        advice = (
            "It must give finite numbers for any mix of the data's values: mend it or the data."
        )
        if isinstance(error, OSError):
            advice = "Check that the service or file that it uses can be reached, and accepts this."
        return ModelFailure(
            f"{self.name} failed ({cause(error)}) on this input: {_show(inputs, self.unread)}. "
            + advice
        )


def _to_array(frame: pd.DataFrame) -> Any:
    dtypes = list(frame.dtypes)
    if any(dtype.kind not in "iufb" for dtype in dtypes):
        return frame.to_numpy(object, copy=True)
    if len(set(dtypes)) == 1 and isinstance(dtypes[0], np.dtype):
        return frame.to_numpy(copy=True)
    return frame.to_numpy(np.float64, copy=True, na_value=np.nan)


def as_matrix(result: Any, rows: int) -> Floats:
    """A model's result as floats, with a row for each input."""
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
        raise ModelFailure(
            f"The model returned labels such as {str(values.flat[0])!r}. "
            "It should return probabilities or scores."
        )
    return values.astype(np.float64).reshape(rows, -1)


def in_unit_range(outputs: Floats) -> bool:
    return bool(np.all((outputs >= -1e-5) & (outputs <= 1 + 1e-5)))


def _show(inputs: Any, unread: Sequence[Hashable]) -> str:
    if getattr(inputs, "ndim", None) == 4:
        return f"a picture of {inputs.shape[2]} × {inputs.shape[1]} pixels"
    if not isinstance(inputs, pd.DataFrame):
        return repr(next(iter(inputs)))[:500]
    shown = inputs.drop(columns=list(unread))
    cells = [f"{name}={column.tolist()[0]!r:.60}" for name, column in shown.items()]
    return ", ".join(cells[:_SHOWN_COLUMNS]) + (", …" if len(cells) > _SHOWN_COLUMNS else "")
