"""Runs tasks side by side, and tells whoever is watching how far they are."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, Generic, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


class Observer:
    """Hears what an analysis is doing. This one says nothing; the terminal's overrides it."""

    def inform(self, topic: str, text: str) -> None:
        """Something that was inferred, or that the user should expect."""

    def start(self, stage: str, steps: int | None) -> None:
        """A stage begins."""

    def advance(self) -> None:
        """One step of the current stage is done."""


class Resident(Generic[Shared]):
    """A handle on a value that every worker holds, so that tasks need not carry it."""

    def __init__(self, value: Shared) -> None:
        self.value = value


def one_blas_thread() -> Any:
    """Limit BLAS at once, for the whole process. The result is also a context manager."""
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, which must be loaded first)

    return ThreadpoolController().limit(limits=1, user_api="blas")


class Workers:
    """Threads on this machine.

    Callers cut their work into items without regard to the number of workers, and native
    libraries get one thread each. So the numbers never depend on `jobs`.
    """

    backend = "threading"

    def __init__(self, jobs: int | None = None, observer: Observer | None = None) -> None:
        self.jobs = jobs or joblib.cpu_count()
        self.observer = observer or Observer()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the workers ready, for the length of an analysis."""
        with one_blas_thread():
            yield

    def share(self, value: Shared) -> AbstractContextManager[Resident[Shared]]:
        return nullcontext(Resident(value))

    def map(
        self,
        task: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
        stage: str | None = None,
    ) -> list[Result]:
        """`task(shared, item)` for each item, in order. A named stage reports its progress."""
        if stage:
            self.observer.start(stage, len(items))
        results = []
        with self.share(shared) as resident:
            with joblib.parallel_config(self.backend):
                parallel = joblib.Parallel(self.jobs, return_as="generator")
            # With no arguments, joblib finds nothing to scatter over a cluster.
            calls = (joblib.delayed(partial(_run, task, resident, item))() for item in items)
            for result in parallel(calls):
                results.append(result)
                if stage:
                    self.observer.advance()
        return results


def _run(task: Callable[[Any, Any], Result], resident: Resident[Any], item: Any) -> Result:
    return task(resident.value, item)
