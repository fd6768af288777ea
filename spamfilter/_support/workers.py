"""Mapping a function over batches: in this process, in worker processes or on a Dask cluster."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple


class Workers(NamedTuple):
    jobs: int | None = 1
    """The number of processes; None for one per core."""
    scheduler: str | None = None

    @property
    def job_count(self) -> int:
        return self.jobs or os.process_cpu_count() or 1

    def should_partition(self, paths: list[str]) -> bool:
        """Whether there may be enough in `paths` for workers to read it themselves."""
        if self.scheduler or self.job_count == 1 or len(paths) != 1:
            return bool(self.scheduler) or self.job_count > 1
        (path,) = paths
        return os.path.isdir(path) or (os.path.isfile(path) and os.path.getsize(path) > 4 << 20)

    def map[Batch, Output](
        self, function: Callable[[Batch], Output], batches: Iterable[Batch], worth_starting: int = 8
    ) -> Iterator[Output]:
        """Yield the results in order. Each worker receives `function` once.

        Fewer than `worth_starting` batches finish sooner in this process than workers start.
        """
        if self.scheduler:
            from spamfilter._support.cluster import Cluster

            with Cluster(self.scheduler) as cluster:
                yield from cluster.map(function, batches)
            return
        batches = iter(batches)
        first = list(islice(batches, worth_starting))
        if self.job_count == 1 or len(first) < worth_starting:
            yield from map(function, chain(first, batches))
            return
        from spamfilter._support.forking import map_in_processes

        can_fork = sys.platform == "linux" and threading.active_count() == 1
        yield from map_in_processes(function, chain(first, batches), self.job_count, can_fork)


def collect_in_order(futures: Iterable[Any], get_thread_count: Callable[[], int]) -> Iterator[Any]:
    """Yield the futures' results. `futures` is lazy, and runs only a few tasks a thread ahead."""
    pending: deque[Any] = deque()
    for future in futures:
        pending.append(future)
        while len(pending) >= 4 * get_thread_count():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
