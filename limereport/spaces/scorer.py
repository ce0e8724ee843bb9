"""Counts and times the calls of a model, and makes them safe for threads."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from limereport.common.arrays import Floats

_ONE_CALL_AT_A_TIME = threading.Lock()
_COUNTING = threading.Lock()


class Scorer:
    """Calls `predict` on a batch of inputs, and keeps count of the inputs and the seconds."""

    def __init__(self, predict: Callable[[Any], Floats], thread_safe: bool) -> None:
        self._predict = predict
        self._thread_safe = thread_safe
        # scikit-learn keeps its config for each thread, and it changes what a pipeline returns.
        self._config = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else None
        self.inputs = 0
        self.seconds = 0.0

    def __call__(self, inputs: Any) -> Floats:
        # A model that runs beside others gets one OpenMP thread; one that runs alone keeps all.
        turn = _openmp().limit(limits=1) if self._thread_safe else _ONE_CALL_AT_A_TIME
        with turn, self._configured():
            started = time.perf_counter()
            outputs = self._predict(inputs)
            elapsed = time.perf_counter() - started
        with _COUNTING:
            self.inputs += len(outputs)
            self.seconds += elapsed
        return outputs

    def _configured(self) -> AbstractContextManager[Any]:
        """Return a context in which this thread has the user's scikit-learn config."""
        if self._config is None:
            return nullcontext()
        from sklearn import config_context

        configured: AbstractContextManager[None] = config_context(**self._config)
        return configured


@cache
def _openmp() -> ThreadpoolController:
    """Find the OpenMP libraries that are loaded, once, since the search is slow."""
    return ThreadpoolController().select(user_api="openmp")
