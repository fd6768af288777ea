"""A connection to a Dask cluster."""

import logging
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import cache
from importlib.metadata import version
from typing import Any, Self
from uuid import uuid4

from spamfilter._support.workers import collect_in_order
from spamfilter.errors import InputError, SpamFilterError

try:
    from distributed import Client, KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError
    from distributed.utils import silence_logging_cmgr
except ImportError:
    raise InputError("--scheduler needs Dask: install spamfilter's `dask` extra") from None

_CONNECT_TIMEOUT_SECONDS = 10
_TASKS_PER_THREAD_COUNT_QUERY = 16


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            self._client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
        self._address, self._thread_count = address, 1
        # Its advice is to scatter the model, but scattered data is lost when its worker dies.
        warnings.filterwarnings("ignore", "Sending large graph", module="distributed")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        with silence_logging_cmgr(logging.CRITICAL):  # it logs a cancelled reconnection
            self._client.close()
        if isinstance(error, KilledWorker):
            text = "one task killed several Dask workers, perhaps for lack of memory"
        elif isinstance(error, CancelledError | ClosedClientError | CommClosedError):
            text = f"lost the connection to the Dask scheduler at {self._address}"
        elif isinstance(error, ImportError):
            text = f"a Dask worker lacks a module: {error}"
        else:
            return
        raise SpamFilterError(text) from error

    def broadcast[Output](self, function: Callable[[Any], Output], argument: Any) -> list[Output]:
        """Call `function(argument)` once on each worker."""
        self._client.wait_for_workers(1)
        return list(self._client.run(function, argument, on_error="return").values())

    def map[Batch, Output](
        self, function: Callable[[Batch], Output], batches: Iterable[Batch]
    ) -> Iterator[Output]:
        """Yield the results in order. `function` is sent once, and workers copy it from each other.

        Everything travels pickled, since Dask would otherwise traverse each list item by item.
        """
        client, name = self._client, f"spamfilter-{uuid4().hex}"
        shared = client.submit(pickle.loads, pickle.dumps(function), key=f"load-{name}")

        def submit_task(index: int, batch: Batch) -> Any:
            if index % _TASKS_PER_THREAD_COUNT_QUERY == 0:  # workers may join at any time
                self._thread_count = max(sum(client.nthreads().values()), 1)
            # Dask spreads a large task group over all workers, whichever one holds `shared`.
            key = name, index
            return client.submit(_run_task, _get_version(), shared, pickle.dumps(batch), key=key)

        futures = (submit_task(*each) for each in enumerate(batches))
        return map(pickle.loads, collect_in_order(futures, lambda: self._thread_count))


def _run_task(client_version: str, function: Callable[[Any], Any], batch: bytes) -> bytes:
    if client_version != _get_version():  # it could extract other features
        raise InputError(f"a Dask worker has spamfilter {_get_version()}, not {client_version}")
    return pickle.dumps(function(pickle.loads(batch)))


@cache
def _get_version() -> str:
    return version("spamfilter")
