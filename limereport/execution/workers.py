"""Runs tasks side by side, and tells whoever is watching how far they are."""

from collections.abc import Callable, Generator, Iterator, Sequence, Sized
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any, Generic, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from limereport.common.arrays import fill

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Block = TypeVar("Block", bound=Sized)
Result = TypeVar("Result")


class Observer:
    """Hears what an analysis is doing. This one says nothing; the terminal's overrides it."""

    def inform(self, topic: str, text: str) -> None:
        """Something that was inferred, or that the user should expect."""

    def start(self, stage: str, steps: int | None) -> None:
        """Note that a stage begins, with its number of steps if that is known."""

    def advance(self) -> None:
        """Note that one step of the current stage is done."""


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

    def __init__(self, jobs: int | None = None, observer: Observer | None = None) -> None:
        self.jobs = jobs or joblib.cpu_count()
        self.observer = observer or Observer()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the workers ready, for the length of an analysis."""
        with one_blas_thread():
            yield

    def share(self, value: Shared) -> AbstractContextManager[Resident[Shared]]:
        """Give every worker the value, for the length of the block."""
        return nullcontext(Resident(value))

    def map(
        self,
        task: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
        stage: str | None = None,
    ) -> list[Result]:
        """Return `task(shared, item)` for each item, in order. A named stage reports progress."""
        return list(self._results(task, shared, items, stage))

    def gather(
        self,
        task: Callable[[Shared, Block], Result],
        shared: Shared,
        blocks: Sequence[Block],
        stage: str | None = None,
    ) -> Result:
        """Like `map` over blocks of rows, but join the results as they come, to save memory."""
        with closing(self._results(task, shared, blocks, stage)) as results:
            return fill(results, [len(rows) for rows in blocks])

    def _results(
        self,
        task: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
        stage: str | None,
    ) -> Generator[Result, None, None]:
        if stage:
            self.observer.start(stage, len(items))
        with self.share(shared) as resident:
            for result in self._in_order([partial(_run, task, resident, item) for item in items]):
                yield result
                if stage:
                    self.observer.advance()

    def _in_order(self, calls: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        """Yield each call's result. joblib would poll for them, at 0.01 s for each stage."""
        if min(self.jobs, len(calls)) <= 1:
            yield from (call() for call in calls)
            return
        with ThreadPool(min(self.jobs, len(calls))) as pool:
            for result, failure in pool.imap(_in_a_thread, calls):
                if failure:
                    raise failure
                yield result


def _run(task: Callable[[Any, Any], Result], resident: Resident[Any], item: Any) -> Result:
    return task(resident.value, item)


def _in_a_thread(call: Callable[[], Any]) -> tuple[Any, BaseException | None]:
    """Return a call's result, or what it raised."""
    try:
        # A model that uses joblib is not to start processes from each of our threads.
        with joblib.parallel_config("threading"):
            return call(), None
    except BaseException as failure:  # The pool would wait for ever after an exit or an interrupt.
        return None, failure
