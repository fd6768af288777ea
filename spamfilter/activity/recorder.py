"""The activity file beside the model: each account's last run and weekly counts. No mail text."""

import os
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import date, timedelta
from typing import Any

from spamfilter._support.sqlite import Schema, connect, create_private_file
from spamfilter.errors import InputError

COUNT_NAMES = ("judged", "moved", "unsure", "missed", "rescued")
_LOCK_TIMEOUT = 0.25
_READ_TIMEOUT = 10
_TABLES = (
    "CREATE TABLE runs (account PRIMARY KEY, command, time, error)",
    "CREATE TABLE counts (account, week, name, count, PRIMARY KEY (account, week, name))",
)
_SCHEMA = Schema(0x53504D41, [_TABLES])  # "SPMA"


class ActivityRecorder:
    """Buffers one account's activity in memory until `flush`. Threads may share an instance."""

    def __init__(self, model_path: str | None, command: str, account: str) -> None:
        """With no `model_path`, as in a dry run, nothing is written."""
        self._path = model_path and get_activity_path(model_path)
        self._command = command
        self._account = _escape_surrogates(account)
        self._lock = threading.Lock()
        self._pending: Counter[tuple[str, str]] = Counter()
        self.totals = dict.fromkeys(COUNT_NAMES, 0)
        """The counts since this instance was created."""

    def add_counts(self, **counts: int) -> None:
        """Increment counts, by the names in COUNT_NAMES. Does no I/O."""
        week = get_week_start(date.today()).isoformat()
        with self._lock:
            for name, count in counts.items():
                self.totals[name] += count
                self._pending[week, name] += count

    def flush(self, error: str | None = None) -> None:
        """Write the buffered counts, and record a run that ended now, with `error` if it failed.

        If the file is locked, read-only or full, the counts stay buffered for the next call.
        """
        if not self._path:
            return
        with self._lock:
            pending, self._pending = self._pending, Counter()
        with suppress(OSError, sqlite3.Error):
            create_private_file(self._path)
            with closing(connect(self._path, _LOCK_TIMEOUT)) as connection:
                connection.execute("BEGIN IMMEDIATE")
                _SCHEMA.migrate(connection)
                run = self._account, self._command, time.time(), error and _escape_surrogates(error)
                connection.execute("REPLACE INTO runs VALUES (?, ?, ?, ?)", run)
                connection.executemany(
                    "INSERT INTO counts VALUES (?, ?, ?, ?)"
                    " ON CONFLICT DO UPDATE SET count = count + excluded.count",
                    [(self._account, *key, count) for key, count in pending.items() if count],
                )
                connection.commit()
                pending.clear()
        with self._lock:
            self._pending.update(pending)


def read_activity(model_path: str) -> tuple[list[Any], list[Any]]:
    """The rows (account, command, time, error) and (account, week, name, count)."""
    if not os.path.exists(path := get_activity_path(model_path)):
        return [], []
    try:
        with closing(connect(path, _READ_TIMEOUT)) as connection:
            connection.execute("BEGIN")
            if not _SCHEMA.read_version(connection):
                return [], []
            runs = connection.execute("SELECT * FROM runs ORDER BY account").fetchall()
            return runs, connection.execute("SELECT * FROM counts").fetchall()
    except sqlite3.Error as error:
        raise InputError(f"cannot read {path}: {error}; deleting it resets the counts") from error


def get_activity_path(model_path: str) -> str:
    return f"{os.path.abspath(model_path)}.activity"


def get_week_start(day: date) -> date:
    """The Monday of the week that contains `day`."""
    return day - timedelta(day.weekday())


def _escape_surrogates(text: str) -> str:
    """SQLite rejects the lone surrogates that represent undecodable bytes in a path."""
    return text.encode(errors="backslashreplace").decode()
