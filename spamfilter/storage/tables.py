"""Integer tables under hashed keys, stored as a log-structured merge tree of paged, sorted runs."""

import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from spamfilter._support.arrays import Bools, Ints, find_distinct, has_nonzero, pad_columns
from spamfilter.storage.database import CorruptDataError, Database

# Until this many keys have been looked up, binary searches are quicker than building the directory.
_MIN_LOOKUPS_FOR_DIRECTORY = 20_000
_MIN_KEYS_FOR_DIRECTORY, _MAX_DIRECTORY_BITS = 200, 24
PAGE_ROWS = 124  # with two classes, two pages just fill one of SQLite's
_PAGES_PER_BATCH = 256  # so few that their memory is reused
_PADDING_KEY = np.iinfo(np.int64).max
# Each run is at least this many times the next, so runs are few and rows are seldom merged.
_SIZE_RATIO = 4


class SortedTable:
    """Rows of integers under sorted keys that are evenly spread, as hashes are."""

    def __init__(self, keys: Ints, values: Ints) -> None:
        self.keys = keys
        self.values = values
        self._directory: tuple[Ints, int] | None = None
        self._lookup_count = 0

    @classmethod
    def from_keys(cls, keys: Ints, width: int) -> Self:
        return cls(keys, np.zeros((len(keys), width), np.int32))

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: Ints) -> tuple[Ints, Bools]:
        """A row for each key, and whether it is that key's own."""
        if not len(self):
            return np.zeros(len(keys), np.int32), np.zeros(len(keys), bool)
        self._lookup_count += len(keys)
        is_worthwhile = self._directory or self._lookup_count >= max(
            _MIN_LOOKUPS_FOR_DIRECTORY, len(self) // 8
        )
        if not is_worthwhile or len(keys) <= _MIN_KEYS_FOR_DIRECTORY:
            return self._search(keys)
        slots, shift = self.build_directory()
        rows = slots.take(keys >> shift, mode="clip").astype(np.intp)
        candidates = self.keys.take(rows)
        is_found = candidates == keys
        (collided,) = (candidates > keys).nonzero()
        rows[collided], is_found[collided] = self._search(keys.take(collided))
        return rows, is_found

    def lookup(self, keys: Ints) -> Ints:
        """Each key's values, or zeros."""
        if not len(self):
            return np.zeros((len(keys), self.values.shape[1]), np.int32)
        rows, found = self.find(keys)
        values = self.values.take(rows, axis=0)
        values[(~found).nonzero()] = 0
        return values

    def select(self, chosen: Bools) -> SortedTable:
        return SortedTable(self.keys.compress(chosen), self.values.compress(chosen, axis=0))

    def merge(self, other: SortedTable) -> SortedTable:
        """The sum, key by key, without rows of zeros. Quickest if `other` is the smaller."""
        if not len(self):
            return other
        self._directory = other._directory = None  # to save memory, as the sum replaces both
        width = max(self.values.shape[1], other.values.shape[1])
        rows = self.keys.searchsorted(other.keys)
        is_new = self.keys.take(rows, mode="clip") != other.keys
        rows += is_new.cumsum() - is_new
        is_own = np.ones(len(self) + int(is_new.sum()), bool)
        is_own[rows[is_new]] = False
        total = SortedTable.from_keys(np.empty(len(is_own), np.int64), width)
        total.keys[is_own] = self.keys
        total.keys[rows] = other.keys
        _view_rows(total.values)[is_own] = _view_rows(pad_columns(self.values, width))
        sums = total.values.take(rows, axis=0) + pad_columns(other.values, width)
        _view_rows(total.values)[rows] = _view_rows(sums)
        return total if has_nonzero(sums).all() else total.select(has_nonzero(total.values))

    def build_directory(self) -> tuple[Ints, int]:
        """For each value of a key's top bits, the last row that has it, or 0; and the shift."""
        if not self._directory:
            bits = min(len(self).bit_length() + 2, _MAX_DIRECTORY_BITS)
            shift = max(int(self.keys[-1]).bit_length() - bits, 0)
            slots = np.zeros(1 << bits, np.int32)
            slots[self.keys >> shift] = np.arange(len(self), dtype=np.int32)
            self._directory = slots, shift
        return self._directory

    def _search(self, keys: Ints) -> tuple[Ints, Bools]:
        rows = self.keys[:-1].searchsorted(keys)
        return rows, self.keys.take(rows) == keys


def _view_rows(values: Ints) -> Ints:
    """Each row as one element, which NumPy copies many times faster."""
    return np.ascontiguousarray(values).view(f"V{values.shape[1] * values.itemsize}")[:, 0]


class RunAddress(NamedTuple):
    first: int
    """The blob that lists the first key of each page. The pages follow it. 0 until saved."""
    size: int
    width: int
    stamp: int = 0
    """A checksum. After a backup is copied over the file, another run may have this address."""


class Run:
    """An immutable table, cut into small pages so that a few keys cost a few reads."""

    def __init__(self, address: RunAddress, table: SortedTable | None = None) -> None:
        self.first, self.size, self.width, self.stamp = address
        self._table = table
        self._first_keys: Ints | None = None
        self._pages_read = 0

    @classmethod
    def from_table(cls, table: SortedTable) -> Self:
        return cls(RunAddress(0, len(table), table.values.shape[1]), table)

    @property
    def address(self) -> RunAddress:
        return RunAddress(self.first, self.size, self.width, self.stamp)

    @property
    def pages(self) -> int:
        return -(-self.size // PAGE_ROWS)

    def read_all(self, database: Database) -> SortedTable:
        if self._table is None:
            query = "SELECT data FROM blobs WHERE id > ? ORDER BY id LIMIT ?"
            cursor = database.connection.execute(query, (self.first, self.pages))
            table = self._assemble(cursor, np.arange(self.pages))
            self._table = SortedTable(table.keys[: self.size], table.values[: self.size])
        return self._table

    def read_pages(self, database: Database, keys: Ints) -> SortedTable:
        """A part of the table that has all of `keys` that the whole has."""
        # A process that has read as much as the whole by pieces is better off keeping the whole.
        if self._table is not None or self._pages_read + len(keys) // 16 > self.pages:
            return self.read_all(database)
        if self._first_keys is None:
            self._first_keys = np.frombuffer(database.read(self.first), "<i8")
        pages = find_distinct((self._first_keys.searchsorted(keys, side="right") - 1).clip(0))
        self._pages_read += len(pages)
        query = "SELECT data FROM blobs WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
        cursor = database.connection.execute(
            query, (json.dumps(self._get_blob_ids(pages).tolist()),)
        )
        return self._assemble(cursor, pages)

    def verify(self, database: Database) -> None:
        database.read(self.first)
        self.read_all(database)

    def save(self, database: Database, first: int) -> None:
        table = self.read_all(database)
        self.first, self.stamp = first, _compute_checksum(table)
        database.write(first, table.keys[::PAGE_ROWS].astype("<i8").tobytes())
        database.connection.executemany("INSERT INTO blobs VALUES (?, ?)", self._encode(table))

    def delete(self, database: Database) -> None:
        span = self.first, self.first + self.pages
        database.connection.execute("DELETE FROM blobs WHERE id BETWEEN ? AND ?", span)

    def _encode(self, table: SortedTable) -> Iterator[tuple[int, bytes]]:
        for start in range(0, self.pages, _PAGES_PER_BATCH):
            numbers = np.arange(start, min(start + _PAGES_PER_BATCH, self.pages))
            rows = slice(start * PAGE_ROWS, (start + len(numbers)) * PAGE_ROWS)
            padded = SortedTable.from_keys(
                np.full(len(numbers) * PAGE_ROWS, _PADDING_KEY), self.width
            )
            filled = len(table.keys[rows])
            padded.keys[:filled], padded.values[:filled] = table.keys[rows], table.values[rows]
            pages = np.zeros(len(numbers), self._get_page_type())
            pages["keys"] = padded.keys.reshape(pages["keys"].shape)
            pages["values"] = padded.values.reshape(pages["values"].shape)
            pages["check"] = self._get_blob_ids(numbers) - _sum_pages(pages)
            blobs = pages.view(f"V{pages.itemsize}").tolist()
            yield from zip(self._get_blob_ids(numbers).tolist(), blobs, strict=True)

    def _assemble(self, cursor: Any, numbers: Ints) -> SortedTable:
        page_type = self._get_page_type()
        keys = np.empty((len(numbers), PAGE_ROWS), np.int64)
        values = np.empty((len(numbers), PAGE_ROWS, self.width), np.int32)
        for start in range(0, len(numbers), _PAGES_PER_BATCH):
            part = slice(start, start + _PAGES_PER_BATCH)
            try:
                data = b"".join([blob for (blob,) in cursor.fetchmany(_PAGES_PER_BATCH)])
            except TypeError:
                raise CorruptDataError from None
            if len(data) != len(numbers[part]) * page_type.itemsize:
                raise CorruptDataError
            pages = np.frombuffer(data, page_type)
            if (_sum_pages(pages) != self._get_blob_ids(numbers[part])).any():
                raise CorruptDataError
            keys[part], values[part] = pages["keys"], pages["values"]
        return SortedTable(keys.reshape(-1), values.reshape(-1, self.width))

    def _get_blob_ids(self, pages: Ints) -> Ints:
        return self.first + 1 + pages

    def _get_page_type(self) -> np.dtype[Any]:
        values = ("values", "<i4", (PAGE_ROWS, self.width))
        return np.dtype([("keys", "<i8", PAGE_ROWS), values, ("check", "<i8")])


def _compute_checksum(table: SortedTable) -> int:
    keys, values = (np.ascontiguousarray(array).data for array in (table.keys, table.values))
    return zlib.crc32(keys) << 32 | zlib.crc32(values)


def _sum_pages(pages: Any) -> Ints:
    """The 64-bit words of an intact page add up to its blob's id."""
    sums: Ints = pages.view("<i8").reshape(len(pages), -1).sum(axis=1)
    return sums


class MergedRuns:
    """A large table that takes small additions cheaply: the sum of a few runs of falling size."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.runs: list[Run] = []
        self._reserved: SortedTable | None = None

    def lookup(self, keys: Ints, width: int) -> Ints:
        total = np.zeros((len(keys), width), np.int32)
        for run in self.runs if len(keys) else []:
            total += pad_columns(
                run.read_pages(self._database, keys).lookup(keys)[:, :width], width
            )
        return total

    def read_all(self, width: int) -> SortedTable:
        tables = [run.read_all(self._database) for run in reversed(self.runs)]
        total = reduce(
            lambda small, large: large.merge(small), tables or [_make_empty_table(width)]
        )
        return (
            total
            if total.values.shape[1] == width
            else SortedTable(total.keys, pad_columns(total.values, width))
        )

    def add(self, change: SortedTable) -> None:
        if not len(change):
            return
        if self._reserved is not None:
            rows, is_found = self._reserved.find(change.keys)
            values = pad_columns(change.values, self._reserved.values.shape[1])
            self._reserved.values[rows[is_found]] += values[is_found]
            change = change.select(~is_found)
        runs = list(self.runs)
        while len(runs) > (self._reserved is not None) and runs[-1].size < _SIZE_RATIO * len(
            change
        ):
            change = runs.pop().read_all(self._database).merge(change)
        self.runs = runs
        self._append(change)

    def replace(self, table: SortedTable) -> None:
        self.runs, self._reserved = [], None
        self._append(table)

    def reserve(self, keys: Ints, width: int) -> None:
        """Allocate every key that an empty table in memory will get, so that it adds in place."""
        table = SortedTable.from_keys(keys, width)
        self.replace(table)
        self._reserved = table

    def get_addresses(self) -> list[RunAddress]:
        return [run.address for run in self.runs]

    def open_runs(self, addresses: Sequence[RunAddress]) -> None:
        """Switch to the runs that the file now lists, keeping what is already loaded."""
        loaded = {run.address: run for run in self.runs}
        self.runs = [loaded.get(address) or Run(address) for address in addresses]

    def save(self, previous: Sequence[RunAddress], allocate: Callable[[int], int]) -> None:
        """Write the new runs, and delete those of `previous` that they have absorbed."""
        for address in set(previous).difference(self.get_addresses()):
            Run(address).delete(self._database)
        for run in self.runs:
            if not run.first:
                run.save(self._database, allocate(1 + run.pages))

    def _append(self, table: SortedTable) -> None:
        if len(table):
            self.runs.append(Run.from_table(table))


def _make_empty_table(width: int) -> SortedTable:
    return SortedTable.from_keys(np.empty(0, np.int64), width)
