"""Splitting a read into picklable partitions, which other processes read by themselves.

The client walks the paths as usual, but defers whatever a worker can open: groups of files, byte
ranges of an mbox and row ranges of a Parquet file. It reads the rest itself.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from stat import S_ISREG
from typing import Any, NamedTuple

from spamfilter.sources.formats import MESSAGE_SUFFIXES
from spamfilter.sources.index import is_index_name
from spamfilter.sources.item import Item, ReadRequest
from spamfilter.sources.messages import unwrap_reports
from spamfilter.sources.report import Report
from spamfilter.sources.streams import DESCRIPTOR_PATHS
from spamfilter.sources.trees import Entry

type Task = Callable[[Report], Iterable[Item]]

# What a file or an item costs besides its bytes, and the size assumed without calling `stat`.
_FILE_OVERHEAD, ITEM_OVERHEAD, _TYPICAL_MESSAGE_BYTES = 2048, 128, 8192


class _Items(list[Item]):
    def __reduce__(self) -> tuple[Any, ...]:
        """Plain tuples are pickled several times faster than named ones."""
        return _restore_items, ([item[:] if type(item) is Item else item for item in self],)


def _restore_items(rows: list[Any]) -> list[Item]:
    return [tuple.__new__(Item, row) if type(row) is tuple else row for row in rows]


class Partition(NamedTuple):
    # Each report holds what the client recorded before the task or the items beside it.
    steps: list[tuple[Report, Task | list[Item]]]

    def read(self) -> tuple[list[Item], list[Report]]:
        """The items, and the reports for `Reader.merge_reports`. It can be called again."""
        items: list[Item] = []
        reports = []
        for client_report, task in self.steps:
            reports.append(report := Report(client_report.path))
            report.merge(client_report)
            report.is_finished = client_report.is_finished
            report.needs_labels = client_report.needs_labels
            items += report.count_items(task if isinstance(task, list) else task(report))
        return items, reports


class Partitioner:
    def __init__(self, map_function: Callable[[Any, Any], Iterable[int]], size: int) -> None:
        self.map_function, self.partition_bytes = map_function, size
        self._directory = os.getcwd()
        self._ready: list[Partition] = []
        self._current, self._current_bytes = Partition([]), 0
        self._items = _Items()  # of the current partition's last step, if the client read them
        self._report, self._unwraps_reports = Report(""), False

    def split(
        self,
        requests: Iterable[tuple[str, ReadRequest]],
        read_path: Callable[[str, ReadRequest, Report], Iterator[Item]],
    ) -> Iterator[Partition]:
        for path, request in requests:
            self._report, self._unwraps_reports = Report(path), request.unwraps_reports
            size = None if path == "-" else self._get_small_size(path)
            task: Task | list[Item] = []
            if size and not is_index_name(os.path.basename(path)):
                task = partial(read_path, path, self.prepare_request(request))
            else:
                for item in read_path(path, request._replace(partitioner=self), self._report):
                    if not self._items:
                        self._current.steps.append((self._report.detach(), self._items))
                    self._items.append(item)
                    self._add_bytes(len(item.content) + ITEM_OVERHEAD)
                    while self._ready:
                        yield self._ready.pop(0)
            self._report.is_finished, self._report.needs_labels = True, request.needs_labels
            self.defer(task, size or 0)
            yield from self._ready
            self._ready = []
        if self._current.steps:
            yield self._current

    def prepare_request(self, request: ReadRequest) -> ReadRequest:
        """The request as a worker needs it."""
        return request._replace(
            partitioner=None, unwraps_reports=False, working_directory=self._directory
        )

    def defer(self, task: Task | list[Item], size: int) -> None:
        """Add a task that reads about `size` bytes, after everything that was found so far."""
        if self._unwraps_reports and not isinstance(task, list):
            task = partial(_run_unwrapped, task)
        self._current.steps.append((self._report.detach(), task))
        self._items = _Items()
        self._add_bytes(size)

    def defer_files(
        self,
        prefix: str,
        entries: list[Entry],
        is_single: bool,
        read_group: Callable[[list[Entry], Report], Iterable[Item]],
    ) -> Iterator[Entry]:
        """Defer the small files in groups, and yield the others for the client to open."""
        group: list[Entry] = []
        group_bytes = 0
        for entry in entries:
            path = entry[0]
            is_message = is_single or path.endswith(MESSAGE_SUFFIXES) or ":2," in path
            size = _TYPICAL_MESSAGE_BYTES if is_message else self._get_small_size(prefix + path)
            if size:
                group.append(entry)
                group_bytes += size
            if group and (not size or group_bytes >= self.partition_bytes):
                self.defer(partial(read_group, group), group_bytes)
                group, group_bytes = [], 0
            if not size:
                yield entry
        if group:
            self.defer(partial(read_group, group), group_bytes)

    def _add_bytes(self, size: int) -> None:
        self._current_bytes += size
        if self._current_bytes >= self.partition_bytes:
            self._ready.append(self._current)
            self._current, self._current_bytes, self._items = Partition([]), 0, _Items()

    def _get_small_size(self, path: str) -> int | None:
        """The cost of a regular file that fits in a partition."""
        try:
            status = os.stat(path)
        except OSError:  # it is reported when the client opens it
            return None
        is_small = S_ISREG(status.st_mode) and status.st_size <= self.partition_bytes
        can_defer = is_small and not path.startswith(DESCRIPTOR_PATHS)
        return status.st_size + _FILE_OVERHEAD if can_defer else None


def _run_unwrapped(task: Task, report: Report) -> Iterator[Item]:
    return unwrap_reports(task(report), report)
