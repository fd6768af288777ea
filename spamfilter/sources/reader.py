"""The entry point: paths to items, with a report of what was read."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from typing import TYPE_CHECKING, Any

from spamfilter._support.label_names import normalize_label
from spamfilter.errors import InputError
from spamfilter.labels import HAM, SPAM
from spamfilter.sources.item import Input, Item, ReadRequest, SpamDetector
from spamfilter.sources.messages import create_item, extract_single_message, unwrap_reports
from spamfilter.sources.report import Report
from spamfilter.sources.streams import HEAD_BYTES, read_chunks

if TYPE_CHECKING:
    from spamfilter.sources.partitions import Partition

type Path = str | os.PathLike[str]

_MAX_DIRECT_BYTES = 4 << 20


class Reader:
    """Streams the messages in files, directories, mail stores, archives and tables.

    A column is given by its name or by its number, from 1. The path "-" is standard input.
    A file that cannot be read is added to `failures`, and reading goes on.
    `encoding` is that of text tables. With `keep_labels`, 0 and 1 do not become ham and spam.
    With `unwraps_reports`, a message given as spam is replaced by the one that it forwards.
    With `detect_spam`, a mail folder of unknown role is not labelled ham if it is mostly spam.
    """

    def __init__(
        self,
        text_column: str | int | None = None,
        label_column: str | int | None = None,
        *,
        encoding: str | None = None,
        keep_labels: bool = False,
        keeps_cells: bool = False,
        unwraps_reports: bool = False,
        detect_spam: SpamDetector | None = None,
    ) -> None:
        self._reports: list[Report] = []
        text, label = (None if c is None else str(c) for c in (text_column, label_column))
        self._request = ReadRequest(
            text, label, encoding, keep_labels, keeps_cells, unwraps_reports, detect_spam
        )

    def messages(self, path: Path) -> Iterator[Item]:
        """Every message, without labels."""
        return self.read([Input(os.fspath(path))])

    def labelled(self, path: Path) -> Iterator[Item]:
        """A corpus with its own labels, in its own order."""
        return self.read([Input(os.fspath(path), needs_labels=True)])

    def as_label(self, path: Path, label: str) -> Iterator[Item]:
        """Every message, with this label. Raises InputError on meeting a different one."""
        if not label.strip():
            raise InputError(f"label must not be empty, got {label!r}")
        if label not in (SPAM, HAM):
            label = normalize_label(label, self._request.keep_labels)
        return self.read([Input(os.fspath(path), label)])

    def read(self, inputs: Iterable[Input]) -> Iterator[Item]:
        for path, request in self._create_requests(inputs):
            self._reports.append(report := Report(path))
            yield from report.count_items(read_path(path, request, report))
            report.finish(request.needs_labels)

    def split(
        self,
        inputs: Iterable[Input],
        map_function: Callable[[Any, Any], Iterable[int]] = map,
        partition_bytes: int = 2 << 20,
    ) -> Iterator[Partition]:
        """What `read` yields, as picklable partitions that other processes can read.

        Pass each partition's reports to `merge_reports`, in order. An mbox's messages are counted
        first, by `map_function(function, ranges)`, which may run on the workers too.
        """
        from spamfilter.sources.partitions import Partitioner

        partitioner = Partitioner(map_function, partition_bytes)
        return partitioner.split(self._create_requests(inputs), read_path)

    def merge_reports(self, reports: Iterable[Report]) -> None:
        for report in reports:
            if not self._reports or self._reports[-1].is_finished:
                self._reports.append(Report(report.path))
            self._reports[-1].merge(report)
            if report.is_finished:
                self._reports[-1].finish(report.needs_labels)

    @property
    def failures(self) -> list[str]:
        return [failure for report in self._reports for failure in report.failures]

    @property
    def has_own_order(self) -> bool:
        """Whether every path so far set the order of its messages, as an index or a table does."""
        return all(report.has_own_order for report in self._reports)

    def notes(self) -> list[str]:
        """For each path so far: its layout and counts, then what was skipped and why."""
        # A shell pattern can name thousands of files, which share one line.
        singles = [report for report in self._reports if report.is_single_message]
        reports = [report for report in self._reports if not report.is_single_message]
        if len(singles) > 1:
            reports.append(combined := Report(f"{len(singles):,} files"))
            combined.add_layout("one message each")
            combined.counts = Counter(label for report in singles for label in report.counts)
        return [line for report in reports for line in report.format_lines()]

    def _create_requests(self, inputs: Iterable[Input]) -> Iterator[tuple[str, ReadRequest]]:
        for path, label, needs_labels in inputs:
            request = self._request._replace(given_label=label, needs_labels=needs_labels)
            unwraps = request.unwraps_reports and label == SPAM
            skips_stubs = needs_labels or label is not None
            yield path, request._replace(unwraps_reports=unwraps, skips_stubs=skips_stubs)


def read_path(path: str, request: ReadRequest, report: Report) -> Iterator[Item]:
    items = _read_items(path, request, report)
    return unwrap_reports(items, report) if request.unwraps_reports else items


def _read_items(path: str, request: ReadRequest, report: Report) -> Iterator[Item]:
    """One message in a file or on standard input is read here, without importing the walker."""
    disk_path = path and os.path.join(request.working_directory, path)
    if path != "-" and os.path.isdir(disk_path):
        yield from _walk_path(path, None, request, report)
        return
    try:
        if path == "-" and sys.stdin is None:
            raise OSError("standard input is closed")
        with nullcontext(sys.stdin.buffer) if path == "-" else open(disk_path, "rb") as file:
            head = file.read(limit := HEAD_BYTES)
            if len(head) == limit and extract_single_message(path.lower(), head):
                head += file.read((limit := _MAX_DIRECT_BYTES) - len(head))
            is_direct = len(head) < limit and not request.needs_labels
            if not (is_direct and (message := extract_single_message(path.lower(), head))):
                chunks = chain([head], read_chunks(file.read))
                yield from _walk_path(path, chunks, request, report)
            elif item := create_item(path, message, request.given_label, request, report):
                yield item
    except OSError as error:
        report.fail(path, error)


def _walk_path(
    path: str, chunks: Iterator[bytes] | None, request: ReadRequest, report: Report
) -> Iterator[Item]:
    from spamfilter.sources.walk import Walker

    return Walker(request, report).read_path(path, chunks)
