"""The latest training calls, with what each changed, and the marks that calls put on senders."""

import json
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from spamfilter._support.arrays import Ints
from spamfilter.storage.database import Database, append_checksum, strip_checksum

MAX_CALLS = 1000


class TrainingCall(NamedTuple):
    number: int
    time: float
    """In seconds since the epoch."""
    via: str
    messages: dict[str, int]
    """How many it taught, of each label."""
    held: int
    """How many of those are still as it taught them, not forgotten or moved since."""
    undone: bool


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_call(self, number: int, via: str, messages: Mapping[str, int]) -> None:
        execute = self._database.connection.execute
        row = number, time.time(), via, json.dumps(messages)
        execute("INSERT INTO calls VALUES (?, ?, ?, ?, 0, 0, NULL, 0)", row)
        execute("DELETE FROM calls WHERE number <= ?", (number - MAX_CALLS,))
        execute("DELETE FROM corrections WHERE displaced_by BETWEEN 1 AND ?", (number - MAX_CALLS,))

    def find_calls(self, condition: str = "1", *values: int) -> list[TrainingCall]:
        """Oldest first."""
        if self._database.format < 2:
            return []
        query = f"SELECT number, time, via, messages, held, undone FROM calls WHERE {condition}"
        rows = self._database.connection.execute(query, values)
        return [
            TrainingCall(number, when, via, json.loads(messages), held, bool(undone))
            for number, when, via, messages, held, undone in rows
        ]

    def get_call(self, number: int) -> TrainingCall | None:
        return next(iter(self.find_calls("number = ?", number)), None)

    def get_latest_call(self) -> TrainingCall | None:
        """The last call that was not undone."""
        last = "number = (SELECT number FROM calls WHERE NOT undone ORDER BY number DESC LIMIT 1)"
        return next(iter(self.find_calls(last)), None)

    def update_held(self, numbers: Ints, change: int) -> None:
        """Add `change` to a call's `held` for each time that its number occurs."""
        calls, messages = np.unique(numbers, return_counts=True)
        changes = zip((change * messages).tolist(), calls.tolist(), strict=True)
        query = "UPDATE calls SET held = held + ? WHERE number = ?"
        self._database.connection.executemany(query, changes)

    def write_journal(self, number: int, journal: Ints) -> None:
        """A row for each message that the call changed."""
        row = append_checksum(journal.astype("<i8").tobytes()), journal.shape[1], number
        query = "UPDATE calls SET journal = ?, journal_width = ? WHERE number = ?"
        self._database.connection.execute(query, row)

    def read_journal(self, number: int) -> Ints:
        query = "SELECT journal, journal_width FROM calls WHERE number = ?"
        blob, width = self._database.connection.execute(query, (number,)).fetchone()
        return np.frombuffer(strip_checksum(blob), "<i8").reshape(-1, width)

    def mark_undone(self, number: int) -> None:
        query = "UPDATE calls SET undone = 1, journal = NULL WHERE number = ?"
        self._database.connection.execute(query, (number,))

    def add_marks(self, marks: Iterable[tuple[int, int, int]]) -> None:
        """Each is a sender's hash, a message's digest and the call that holds the message."""
        self._database.connection.executemany("INSERT INTO marks VALUES (?, ?, ?)", marks)

    def find_marks(self, sender: int | None) -> list[tuple[int, int, int]]:
        """Of one sender or of all, newest first."""
        if self._database.format < 3:
            return []
        condition = "?1 IS NULL" if sender is None else "sender = ?1"
        query = f"SELECT * FROM marks WHERE {condition} ORDER BY rowid DESC"
        return self._database.connection.execute(query, (sender,)).fetchall()

    def verify(self) -> None:
        if self._database.format >= 2:
            query = "SELECT journal FROM calls WHERE NOT undone"
            for (blob,) in self._database.connection.execute(query):
                strip_checksum(blob)
