"""SQLite set-up for the model, the sorter's state file and the activity counts."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

type Migration = Sequence[str] | Callable[[sqlite3.Connection], None]


class ForeignFileError(sqlite3.DatabaseError):
    """The database belongs to another application."""


class NewerFormatError(sqlite3.DatabaseError):
    """The database has a later format version than the schema."""


class Schema(NamedTuple):
    application_id: int
    migrations: Sequence[Migration]
    """Item n upgrades format n to n + 1: SQL statements, or a function. Format 0 is empty."""

    def read_version(self, connection: sqlite3.Connection) -> int:
        """The format version, or 0 for an empty database."""
        if _read_pragma(connection, "application_id") != self.application_id:
            if _read_pragma(connection, "schema_version"):
                raise ForeignFileError("it belongs to another application")
            return 0
        version = _read_pragma(connection, "user_version")
        if version > len(self.migrations):
            raise NewerFormatError(f"format {version}, from a newer spamfilter; upgrade to open it")
        return version

    def migrate(self, connection: sqlite3.Connection) -> int:
        """Upgrade to the latest format in the caller's transaction. Returns the earlier version."""
        version = self.read_version(connection)
        for migration in self.migrations[version:]:
            if callable(migration):
                migration(connection)
            else:
                for statement in migration:
                    connection.execute(statement)
        if version < len(self.migrations):
            connection.execute(f"PRAGMA application_id = {self.application_id}")
            connection.execute(f"PRAGMA user_version = {len(self.migrations)}")
        return version


def connect(path: str, timeout: float = 0) -> sqlite3.Connection:
    """A connection with no implicit transactions, which any one thread at a time may use."""
    # The default rollback journal stays: in WAL mode, read-only users cannot open the file.
    return sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)


def create_private_file(path: str) -> None:
    """Create an empty file with mode 600, and its directory, unless they exist."""
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def _read_pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])
