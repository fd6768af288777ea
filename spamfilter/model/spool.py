"""Holding the features of any number of messages in bounded memory, to be read in any order."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from spamfilter._support.arrays import Ints, compute_offsets, find_run_bounds
from spamfilter._support.temporary_files import report_full_tmpdir
from spamfilter.features.extract import Examples, Readings
from spamfilter.features.matrix import MAX_SUMMED_ROWS, CountMatrix

ENTRIES_IN_MEMORY = 15_000_000
_MAX_ROWS_SHUFFLED_SINGLY, _MAX_GROUP_SIZE = 50_000, 64
_MIN_MESSAGES_FOR_THREAD = 1000


class Spool:
    """Messages by row number: the first in memory, and any more in a temporary file."""

    def __init__(self) -> None:
        self._memory = np.empty(ENTRIES_IN_MEMORY, np.uint64)  # costs nothing until written
        self._size = 0
        self._offsets: list[Ints] = [np.zeros(1, np.int64)]
        self._digests: list[Ints] = [np.empty(0, np.int64)]
        self._row_count = 0
        self._readings: dict[int, Readings] = {}
        self.senders: dict[int, int] = {}
        """By row, where they were extracted."""
        self.partial_sums: list[tuple[Ints, Ints, Ints]] = []
        """From cluster workers: rows of one label, their feature ids, and each id's total count."""

    @property
    def digests(self) -> Ints:
        if len(self._digests) > 1:
            self._digests = [np.concatenate(self._digests)]
        return self._digests[0]

    def append(self, digests: Ints, matrix: CountMatrix) -> Ints:
        """Add messages, and return their rows."""
        target = self._memory[self._size :][: len(matrix.entries)]
        target[:] = matrix.entries[: len(target)]
        if len(target) < len(matrix.entries):
            with report_full_tmpdir():
                self._seek_file(self._size + len(target)).write(matrix.entries[len(target) :].data)
                self._file.flush()
        self._offsets.append(self._size + matrix.indptr[1:])
        self._size += len(matrix.entries)
        self._digests.append(digests.astype(np.int64, copy=False))
        self._row_count += len(matrix)
        return np.arange(self._row_count - len(matrix), self._row_count)

    def add_examples(self, examples: Examples) -> None:
        first = self._row_count
        self.append(examples.digests, examples.readings.matrix)
        self.senders.update(enumerate(examples.senders, first))
        for row in examples.readings.seconds.keys() | examples.readings.texts.keys():
            self._readings[first + row] = examples.readings.get_row(row)

    def copy_rows(self, rows: Ints, matrix: CountMatrix) -> Ints:
        """Add the same messages with other features, and return their new rows."""
        copies = self.append(self.digests[rows], matrix)
        pairs = zip(rows.tolist(), copies.tolist(), strict=True)
        self._readings |= {new: self._readings[row] for row, new in pairs if row in self._readings}
        return copies

    def get_readings(self, row: int) -> Readings:
        ((_, matrix),) = self.read(np.array([row]))
        return self._readings.get(row, Readings(matrix, {}))._replace(matrix=matrix)

    def count_entries(self, rows: Ints) -> int:
        return int(self._get_spans(rows)[1].sum())

    def find_distinct_rows(self, priorities: Ints | int = 0) -> Ints:
        """For each message, in order of digest, the last of its rows with the highest priority."""
        rows = self.digests.argsort()
        if not len(rows):
            return rows
        ranks = (np.arange(len(rows)) + priorities * len(rows))[rows]
        best: Ints = np.maximum.reduceat(ranks, find_run_bounds(self.digests[rows])[:-1])
        return best % len(rows)

    def shuffle(self, rows: Ints) -> Ints:
        """Indices into `rows` in order of digest, which ignores the order of the input.

        Of very many rows, neighbours stay together, as they are read faster so.
        """
        group_size = min((1 + len(rows) // _MAX_ROWS_SHUFFLED_SINGLY) ** 2, _MAX_GROUP_SIZE)
        order = rows.argsort()
        keys = self.digests[rows[order[::group_size]]].repeat(group_size)[: len(rows)]
        shuffled: Ints = order[keys.argsort(kind="stable")]
        return shuffled

    def read(
        self, rows: Ints, order: Ints | None = None, batch_entries: int = 1 << 19
    ) -> Iterator[tuple[Ints, CountMatrix]]:
        """`rows[order]`, in batches, each with its part of `order`."""
        order = np.arange(len(rows)) if order is None else order
        if not len(order):
            return
        starts, sizes = self._get_spans(rows[order])
        chunk_of = np.maximum(sizes, batch_entries // MAX_SUMMED_ROWS + 1).cumsum() // batch_entries
        for low, high in pairwise(find_run_bounds(chunk_of).tolist()):
            yield order[low:high], self._read_spans(starts[low:high], sizes[low:high])

    def close(self) -> None:
        if "_file" in vars(self):
            with suppress(OSError):  # unwritten data is no longer needed
                self._file.close()

    @cached_property
    def _file(self) -> Any:
        import tempfile

        # Reads are scattered, so reading ahead would be wasted.
        return tempfile.TemporaryFile(buffering=256)

    def _seek_file(self, entry: int) -> Any:
        self._file.seek((entry - len(self._memory)) * self._memory.itemsize)
        return self._file

    def _get_spans(self, rows: Ints) -> tuple[Ints, Ints]:
        if len(self._offsets) > 1:
            self._offsets = [np.concatenate(self._offsets)]
        offsets = self._offsets[0]
        return offsets[rows], offsets[rows + 1] - offsets[rows]

    def _read_spans(self, starts: Ints, sizes: Ints) -> CountMatrix:
        indptr = compute_offsets(sizes)
        entries = np.empty(indptr[-1], np.uint64)
        # Rows that lie end to end take one read.
        runs = find_run_bounds(starts - indptr[:-1])
        spans = pairwise(indptr[runs].tolist())
        for start, (low, high) in zip(starts[runs[:-1]].tolist(), spans, strict=True):
            in_memory = self._memory[start : start + high - low]
            middle = low + len(in_memory)
            entries[low:middle] = in_memory
            if middle < high:
                self._seek_file(start + len(in_memory)).readinto(entries[middle:high].data)
        return CountMatrix(entries, indptr)


def read_ahead[Item](items: Iterator[Item], message_count: int) -> Iterator[Item]:
    """Make each next item in a thread while this one is used. NumPy lets both run at once."""
    if message_count < _MIN_MESSAGES_FOR_THREAD:
        yield from items
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        upcoming = thread.submit(next, items, None)
        while (item := upcoming.result()) is not None:
            upcoming = thread.submit(next, items, None)
            yield item
