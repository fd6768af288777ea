"""Applying a function to a command's inputs on workers, which read the files themselves."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import chain, islice
from typing import Any, Self

from spamfilter._support.workers import Workers
from spamfilter.sources import Input, Item, Reader
from spamfilter.sources.partitions import Partition
from spamfilter.sources.report import Report

# A Dask task costs the client several milliseconds, so a cluster gets larger partitions.
LOCAL_PARTITION_BYTES, CLUSTER_PARTITION_BYTES = 1 << 20, 8 << 20
_MIN_PARTITIONS_FOR_PROCESSES = 4
_MAX_PROBED_INPUTS = 100

type FileIdentities = dict[str, tuple[int, int, int]]


class PartitionedInput(ExitStack):
    """A context manager. After `map`, the reader has the reports of a local read."""

    def __init__(
        self, reader: Reader, inputs: list[Input], workers: Workers, progress: Iterable[object] = ()
    ) -> None:
        """`progress` is advanced once for each message."""
        super().__init__()
        self._reader, self._workers, self._inputs = reader, workers, inputs
        self._progress = self.enter_context(closing(step for step in progress))

    def __enter__(self) -> Self:
        reader, inputs = self._reader, self._inputs
        if self._workers.scheduler:
            from spamfilter._support.cluster import Cluster

            self._cluster = self.enter_context(Cluster(self._workers.scheduler))
            self._partitions = self._split_for_cluster()
            self.is_small = False
        else:
            partitions = reader.split(inputs, map, LOCAL_PARTITION_BYTES)
            first = list(islice(partitions, 2))
            self._partitions, self.is_small = chain(first, partitions), len(first) < 2
        return self

    def map[Output](self, function: Callable[[list[Item]], Output]) -> Iterator[Output]:
        """Yield the result for each partition's items, in order. It can be called once."""
        process = partial(_process_partition, function)
        if self._workers.scheduler:
            strict = partial(process, raises_on_failure=True)
            results = self._map_on_cluster(strict, process, self._partitions, _list_deferred_paths)
        else:
            results = self._workers.map(process, self._partitions, _MIN_PARTITIONS_FOR_PROCESSES)
        for output, reports, item_count in results:
            self._reader.merge_reports(reports)
            deque(islice(self._progress, item_count), maxlen=0)
            yield output

    def _split_for_cluster(self) -> Iterator[Partition | _LoadedPartition]:
        paths = [path for path, *_ in self._inputs[:_MAX_PROBED_INPUTS] if path != "-"]
        answers = self._cluster.broadcast(_has_same_files, _identify_files(paths))
        if all(answer is True for answer in answers):
            yield from self._reader.split(self._inputs, self._count_ranges, CLUSTER_PARTITION_BYTES)
        else:
            for partition in self._reader.split(self._inputs, map, CLUSTER_PARTITION_BYTES):
                yield _LoadedPartition(*partition.read())

    def _count_ranges(self, count: partial[int], ranges: Iterable[Any]) -> Iterator[int]:
        """The one bound argument of `count` is the path of an mbox."""
        return self._map_on_cluster(count, count, ranges, lambda _: count.args)

    def _map_on_cluster[Task, Output](
        self,
        remote_function: Callable[[Task], Output],
        local_function: Callable[[Task], Output],
        tasks: Iterable[Task],
        list_paths: Callable[[Task], Iterable[str]],
    ) -> Iterator[Output]:
        """The client runs a task itself if the worker sees other files or cannot read them."""
        pending: deque[Task] = deque()

        def add_identities(task: Task) -> tuple[FileIdentities, Task]:
            pending.append(task)
            return _identify_files(list_paths(task)), task

        guarded = partial(_run_if_same_files, remote_function)
        for output in self._cluster.map(guarded, map(add_identities, tasks)):
            task = pending.popleft()
            yield local_function(task) if output is None else output


class _LoadedPartition:
    """A partition that the client has read, for workers that do not see its files."""

    steps = ()

    def __init__(self, items: list[Item], reports: list[Report]) -> None:
        self._contents = items, reports

    def read(self) -> tuple[list[Item], list[Report]]:
        return self._contents


def _process_partition[Output](
    function: Callable[[list[Item]], Output],
    partition: Partition | _LoadedPartition,
    raises_on_failure: bool = False,
) -> tuple[Output, list[Report], int]:
    items, reports = partition.read()
    if raises_on_failure and partition.steps and any(report.failures for report in reports):
        raise OSError("the client may be able to read what this worker cannot")
    return function(items), reports, len(items)


def _list_deferred_paths(partition: Partition | _LoadedPartition) -> set[str]:
    return {report.path for report, task in partition.steps if callable(task)}


def _run_if_same_files[Task, Output](
    function: Callable[[Task], Output], argument: tuple[FileIdentities, Task]
) -> Output | None:
    identities, task = argument
    with suppress(OSError):
        return function(task) if _has_same_files(identities) else None
    return None


def _has_same_files(identities: FileIdentities) -> bool:
    return _identify_files(identities) == identities


def _identify_files(paths: Iterable[str]) -> FileIdentities:
    """A copy can keep the size and the modification time, but not the inode and the change time."""
    identities, directory = {}, os.getcwd()
    for path in (os.path.join(directory, each) for each in paths):
        with suppress(OSError):
            status = os.stat(path)
            identities[path] = status.st_ino, status.st_size, status.st_ctime_ns
    return identities
