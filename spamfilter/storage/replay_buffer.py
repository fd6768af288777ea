"""The stored features of learned messages.

The replay buffer has the newest messages of each class, to weight again, compare with and undo.
A correction counts through only some features, which are stored for as long as it is learned.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spamfilter._support.arrays import Ints
from spamfilter.features.matrix import CountMatrix
from spamfilter.storage.database import Database, append_checksum, strip_checksum

_IS_LISTED = "digest IN (SELECT value FROM json_each(?))"
_IS_CORRECTION = """EXISTS (SELECT 1 FROM corrections
                    WHERE corrections.digest = remembered.digest AND displaced_by = 0)"""
# The unary plus keeps SQLite from choosing the index by age.
_IS_AMONG_NEWEST = """+blob >= coalesce(
    (SELECT blob FROM remembered WHERE class = ?1 ORDER BY blob DESC LIMIT 1 OFFSET ?2 - 1), 0)"""


class StoredExample(NamedTuple):
    digest: int
    rival_count: int
    """How many messages of other classes the model had when this one was last weighted."""
    blob: int


class ReplayBuffer:
    def __init__(self, database: Database, allocate_blobs: Callable[[int], int]) -> None:
        self._database = database
        self._allocate_blobs = allocate_blobs

    def add(self, digests: Ints, matrix: CountMatrix, class_: int, rival_count: int) -> None:
        first = self._allocate_blobs(len(matrix))
        blobs = enumerate(map(_encode_entries, matrix.split_rows()), first)
        self._execute_many("INSERT INTO blobs VALUES (?, ?)", blobs)
        rows = [(*row, class_, rival_count) for row in enumerate(digests.tolist(), first)]
        self._execute_many("INSERT INTO remembered VALUES (?, ?, ?, ?)", rows)

    def set_rival_counts(self, digests: Ints, rival_counts: Ints) -> None:
        changes = zip(rival_counts.tolist(), digests.tolist(), strict=True)
        self._execute_many("UPDATE remembered SET rivals = ? WHERE digest = ?", changes)

    def remove(self, examples: Sequence[StoredExample]) -> None:
        blobs = [(example.blob,) for example in examples]
        self._execute_many("DELETE FROM remembered WHERE blob = ?", blobs)
        self._execute_many("DELETE FROM blobs WHERE id = ?", blobs)

    def find(self, digests: Ints) -> list[StoredExample]:
        return self._select(_IS_LISTED, str(digests.tolist()))

    def find_newest(self, class_: int, limit: int, offset: int = 0) -> list[StoredExample]:
        return self._select("class = ? ORDER BY blob DESC LIMIT ? OFFSET ?", class_, limit, offset)

    def sample(self, class_: int, capacity: int, limit: int) -> list[StoredExample]:
        """From the newest `capacity` messages, whatever order those came in."""
        where = f"+class = ?1 AND {_IS_AMONG_NEWEST} ORDER BY digest LIMIT ?3"
        return self._select(where, class_, capacity, limit)

    def find_stalest(self, class_: int, capacity: int, limit: int) -> list[StoredExample]:
        """Among the newest `capacity` messages. Never a correction, which stays as it was made."""
        where = f"class = ?1 AND {_IS_AMONG_NEWEST} AND NOT {_IS_CORRECTION}"
        return self._select(f"{where} ORDER BY rivals LIMIT ?3", class_, capacity, limit)

    def load_examples(self, examples: Iterable[StoredExample]) -> CountMatrix:
        blobs = (self._database.read(example.blob) for example in examples)
        return CountMatrix.from_rows([np.frombuffer(blob, "<u8") for blob in blobs])

    def load_counted_features(self, digests: Ints) -> dict[int, Ints]:
        """By digest, the entries that each message's weight was added to, where they are stored."""
        examples = self.find(digests)
        rows = self.load_examples(examples).split_rows()
        found = {example.digest: row for example, row in zip(examples, rows, strict=True)}
        query = f"SELECT digest, features FROM corrections WHERE displaced_by = 0 AND {_IS_LISTED}"
        for digest, blob in self._database.connection.execute(query, (str(digests.tolist()),)):
            found[digest] = np.frombuffer(strip_checksum(blob), "<u8")
        return found

    def add_correction(self, digest: int, features: CountMatrix) -> None:
        row = digest, _encode_entries(features.entries)
        self._execute_many("INSERT INTO corrections VALUES (?, 0, ?)", [row])

    def remove_corrections(self, digests: Ints) -> None:
        query = f"DELETE FROM corrections WHERE displaced_by = 0 AND {_IS_LISTED}"
        self._execute_many(query, [(str(digests.tolist()),)])

    def displace_corrections(self, digests: Ints, old_call: int, new_call: int) -> None:
        """File corrections under the call that relabels them, or with 0 make them current."""
        query = f"UPDATE corrections SET displaced_by = ? WHERE displaced_by = ? AND {_IS_LISTED}"
        self._execute_many(query, [(new_call, old_call, str(digests.tolist()))])

    def verify(self) -> None:
        execute = self._database.connection.execute
        for (blob,) in execute("SELECT blob FROM remembered"):
            self._database.read(blob)
        if self._database.format >= 2:
            for (features,) in execute("SELECT features FROM corrections"):
                strip_checksum(features)

    def _execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self._database.connection.executemany(statement, rows)

    def _select(self, where: str, *parameters: float | str) -> list[StoredExample]:
        if not self._database.format:
            return []
        query = f"SELECT digest, rivals, blob FROM remembered WHERE {where}"
        return list(map(StoredExample._make, self._database.connection.execute(query, parameters)))


def _encode_entries(entries: Ints) -> bytes:
    return append_checksum(entries.astype("<u8", copy=False).tobytes())
