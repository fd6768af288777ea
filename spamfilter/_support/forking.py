"""Local worker processes: forked where that is safe, and otherwise started by loky."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

from spamfilter._support.workers import collect_in_order
from spamfilter.errors import SpamFilterError

_IDLE_TIMEOUT_SECONDS = 300
_worker_function: Callable[[Any], Any]


def map_in_processes(
    function: Callable[[Any], Any], batches: Iterable[Any], jobs: int, can_fork: bool
) -> Iterator[Any]:
    """Forked workers import nothing, and share the memory of `function` with the parent."""
    initializer: dict[str, Any] = {"initializer": _initialize_worker, "initargs": (function,)}
    if can_fork:
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), **initializer)
        _enlarge_pipes(pool)
    else:
        from joblib.externals import loky  # unlike spawn, it does not run `__main__` again

        pool = loky.ProcessPoolExecutor(jobs, timeout=_IDLE_TIMEOUT_SECONDS, **initializer)
    try:
        yield from collect_in_order((pool.submit(_run_task, x) for x in batches), lambda: jobs)
    except BrokenExecutor as error:
        raise SpamFilterError("a worker process was killed, perhaps for lack of memory") from error
    finally:
        pool.shutdown(**{"cancel_futures" if can_fork else "kill_workers": True})


def _run_task(batch: Any) -> Any:
    return _worker_function(batch)


def _initialize_worker(function: Callable[[Any], Any]) -> None:
    global _worker_function
    _worker_function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) and parent.sentinel:  # loky sets no sentinel
        wait([parent.sentinel])
        os._exit(1)


def _enlarge_pipes(pool: Any) -> None:
    """With the default of 64 kB, writing one batch would block many times."""
    import fcntl

    with suppress(AttributeError, OSError):
        for queue in pool._call_queue, pool._result_queue:
            fcntl.fcntl(queue._reader.fileno(), fcntl.F_SETPIPE_SZ, 1 << 20)
