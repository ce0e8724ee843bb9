"""Runs the tasks of `workers.py` on a Dask cluster."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import cloudpickle
import joblib
from distributed import Client, WorkerPlugin

from limereport.errors import LimeReportError, cause
from limereport.execution.workers import (
    Observer,
    Resident,
    Result,
    Shared,
    Workers,
    one_blas_thread,
)

# A scheduler answers at once, but a cluster that scales up may take a minute to start a worker.
_CONNECT_SECONDS, _WORKER_SECONDS = 10, 60
_DELIVERIES = 5  # attempts to send a value, each of which one dying worker can spoil
# What this process holds, by token: on the client the values, and on a worker their parcels.
_HELD: dict[str, Any] = {}


class Cluster(Workers):
    """The workers of the Dask scheduler at an address."""

    def __init__(self, address: str, observer: Observer | None) -> None:
        super().__init__(-1, observer)
        self._address = address

    @contextmanager
    def running(self) -> Iterator[None]:
        """Connect to the scheduler, and wait until it has a worker."""
        try:
            self._client = Client(self._address, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise LimeReportError(
                f"--scheduler {self._address!r} gave no Dask scheduler ({error}). "
                "Check the address, such as tcp://localhost:8786."
            ) from None
        with self._client, super().running():
            try:
                self._client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            except TimeoutError:
                raise LimeReportError(
                    f"The Dask cluster has had no worker for {_WORKER_SECONDS} s. Start one."
                ) from None
            yield

    @contextmanager
    def share(self, value: Shared) -> Iterator[Resident[Shared]]:
        """Send it as a plugin, which the scheduler also gives to a worker that joins or restarts.

        Data that Dask scatters would be lost with the worker that holds it.
        """
        token = f"limereport-{uuid.uuid4()}"
        _HELD[token] = Resident(value)
        try:
            self._deliver(_Parcel(token, cloudpickle.dumps(value)), token)
            yield _Token(token)
        finally:
            del _HELD[token]
            # A worker that is dying or starting cannot answer, and has nothing to let go of.
            with suppress(OSError, KeyError, ValueError):
                self._client.unregister_worker_plugin(token)

    def _in_order(self, calls: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        with joblib.parallel_config("dask"):
            parallel = joblib.Parallel(self.jobs, return_as="generator")
        # With no arguments, joblib finds nothing to scatter over the cluster.
        yield from parallel(joblib.delayed(call)() for call in calls)

    def _deliver(self, parcel: "_Parcel", token: str) -> None:
        """Dask fails a whole delivery if one worker dies during it, so it is sent again."""
        for attempts_left in reversed(range(_DELIVERIES)):
            try:
                self._client.register_plugin(parcel, name=token)
                return
            except Exception as error:
                if not (attempts_left and isinstance(error, OSError)):
                    raise LimeReportError(
                        f"A Dask worker could not load the work ({cause(error)}). "
                        "Each needs limereport, the model's libraries and files, and enough memory."
                    ) from None


class _Token(Resident[Any]):
    """Stands for a shared value in a task, and finds it in whichever process runs the task."""

    def __init__(self, token: str) -> None:
        self._token = token

    @property
    def value(self) -> Any:
        return _HELD[self._token].value


class _Parcel(WorkerPlugin):  # type: ignore[misc]
    """A pickled value, which each worker unpacks once and holds until the plugin is removed."""

    def __init__(self, token: str, content: bytes) -> None:
        self._token, self._content = token, content

    def setup(self, worker: Any) -> None:
        self._value_is_ours = _HELD.setdefault(self._token, self) is self
        self._limit = one_blas_thread()
        if self._value_is_ours:
            self.value = cloudpickle.loads(self._content)

    def teardown(self, worker: Any) -> None:
        self._limit.restore_original_limits()
        if self._value_is_ours:
            del _HELD[self._token]
