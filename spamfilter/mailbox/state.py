"""The state file: what is stored about a mailbox between runs."""

import filecmp
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

from spamfilter._support.sqlite import ForeignFileError, Schema, connect, create_private_file
from spamfilter.errors import InputError
from spamfilter.mail.folders import INBOX, Flag
from spamfilter.mailbox.backend import Key

_APPLICATION_ID = 0x53504D49  # "SPMI"
_FORMAT_2_TABLES = """
CREATE TABLE folders (name PRIMARY KEY, validity, role, history, changes, last_old_uid);
CREATE TABLE former_junk (name PRIMARY KEY);
CREATE TABLE copies (
    folder, key, age, is_tracked DEFAULT 0, is_undecided DEFAULT 0, is_unjudged DEFAULT 0,
    flags, read_since, digest INTEGER, arrived, is_synced DEFAULT 0, is_own_verdict DEFAULT 0,
    UNIQUE (folder, key)
);
CREATE INDEX copies_by_digest ON copies (digest, folder) WHERE digest IS NOT NULL;
CREATE INDEX tracked_copies ON copies (folder) WHERE is_tracked;
CREATE INDEX undecided_copies ON copies (is_undecided) WHERE is_undecided;
CREATE INDEX unjudged_copies ON copies (is_unjudged) WHERE is_unjudged;
CREATE TABLE messages (
    digest INTEGER PRIMARY KEY, standing, is_unlearned DEFAULT 0, is_correction DEFAULT 0,
    was_in_junk DEFAULT 0, arrived DEFAULT 0, keyword, times_moved DEFAULT 0
);
CREATE INDEX unlearned_messages ON messages (digest) WHERE is_unlearned;
CREATE INDEX messages_in_junk ON messages (digest) WHERE was_in_junk;
CREATE TABLE moves (key PRIMARY KEY, validity, digest, description, copies_in_junk);
CREATE TABLE addresses (address, is_own, PRIMARY KEY (address, is_own)) WITHOUT ROWID;
CREATE TABLE fingerprints (fingerprint PRIMARY KEY, digest, is_synced, is_own_verdict);
CREATE TABLE features (digest UNIQUE, tokenizer, entries, looks_like_spam, is_from_user);
CREATE TABLE facts (name PRIMARY KEY, value);
"""
# Format 1 stored a folder's mail only as a UID cursor, so a history of 0 forces a rescan. It stored
# no arrival times, but every message arrived before the file was last written.
_FROM_FORMAT_1 = """
ALTER TABLE folders RENAME TO old_folders;
ALTER TABLE moves RENAME TO old_moves;
{tables}
INSERT INTO folders SELECT name, validity, NULL, 0, NULL, max(boundary, cursor) FROM old_folders;
INSERT INTO former_junk SELECT name FROM old_folders WHERE is_junk;
INSERT INTO facts SELECT 'horizon', horizon FROM old_folders WHERE name = 'INBOX';
INSERT INTO facts VALUES ('format 1 until', {write_time});
INSERT INTO messages (digest, standing, was_in_junk, arrived)
    SELECT digest, standing, digest IN (SELECT digest FROM watched WHERE reason = 1), {write_time}
    FROM standings;
INSERT INTO copies (folder, key, age, is_tracked, is_undecided, flags, read_since)
    SELECT folder, uid, CASE reason WHEN 3 THEN 2 ELSE 0 END, 1, 1, 0, read_since
    FROM watched WHERE reason != 1;
INSERT INTO moves SELECT *, 0 FROM old_moves;
REPLACE INTO copies (folder, key, age, is_tracked, is_undecided, is_unjudged)
    SELECT 'INBOX', uid, 0, 1, 1, 1 FROM old_moves
    WHERE validity = (SELECT validity FROM old_folders WHERE name = 'INBOX');
DROP TABLE old_folders; DROP TABLE old_moves; DROP TABLE standings; DROP TABLE watched;
"""
# Sent is rescanned, for its Message-IDs and for addresses that the strict parser dropped.
_FROM_FORMAT_2 = """
ALTER TABLE messages ADD is_retracted DEFAULT 0;
ALTER TABLE moves ADD target;
CREATE TABLE sent_ids (message_id PRIMARY KEY) WITHOUT ROWID;
UPDATE copies SET is_undecided = 1 WHERE folder IN (SELECT name FROM folders WHERE role = 'sent');
"""


class StateLockedError(InputError):
    """Another process is using the state file."""


class Disposition(IntEnum):
    """The status of a message, whichever folder it is in. From SPAM up, it has a label."""

    AMBIGUOUS = -3  # possibly rescued before it was first seen: SUSPECT, and never moved
    SUSPECT = -2  # not ham by its score, and so not labelled for having been read
    UNSURE = -1  # in the unsure folder
    UNKNOWN = 0
    UNLABELLED = 1
    FILED = 2  # in Junk on our own verdict
    SPAM = 3
    HAM = 4  # by a drag or a keyword
    INFERRED_HAM = 5  # unless the model holds it as spam
    TENTATIVE_HAM = 6  # the same, and unless it scores as spam


class Age(IntEnum):
    OLD = 0  # present before the first run, or before the message went to Junk
    UNCERTAIN = 1  # found in a new or renumbered folder
    NEW = 2


class Stamp(IntEnum):
    """A spam verdict of one of our commands in the header."""

    NONE = 0
    TRUSTED = 1
    UNVERIFIED = 2  # at a position where the sender could have written it


class FolderRecord(NamedTuple):
    name: str
    validity: int
    role: str | None
    history: int
    """The number of its latest messages that have been tracked."""
    version: str | None
    last_old_uid: int | None = None


@dataclass
class MessageCopy:
    """A message in one folder. It has a digest once it has been fetched."""

    folder: str
    key: Key
    age: int
    is_tracked: bool
    """It arrived after the first run, or lies within the history."""
    is_undecided: bool
    is_unjudged: bool
    flags: Flag
    read_since: float | None
    digest: int
    arrival_time: float
    is_synced: bool
    """A synchroniser stored it, so `arrival_time` is unreliable."""
    stamp: int


@dataclass
class MessageRecord:
    digest: int
    disposition: int = Disposition.UNKNOWN
    is_unlearned: bool = False
    is_correction: bool = False
    """The user gave the label to a message that had already been processed."""
    was_in_junk: bool = False
    """At the end of the last round."""
    arrival_time: float = 0
    """Of its copy in Junk or the unsure folder."""
    keyword: str | None = None
    """The label that its keywords last stated."""
    move_count: int = 0
    is_retracted: bool = False
    """The user removed the label from the model, with `undo`, `forget` or `train`."""


class StoredFeatures(NamedTuple):
    """What is needed to learn a message later, without its text."""

    digest: int
    extractor_key: str
    data: bytes
    looks_like_spam: bool
    is_from_user: bool


class PendingMove(NamedTuple):
    key: Key
    validity: int
    digest: int
    description: str
    initial_copy_count: int
    """In the target folder."""
    unsure_folder: str | None
    """The target, unless that is Junk."""


class StateStore:
    """Changes persist only once they are committed, so a run may be interrupted anywhere."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute, self._execute_many = connection.execute, connection.executemany
        self.commit, self.rollback = connection.commit, connection.rollback

    def get_value(self, name: str) -> float:
        return float(sum(self._select_column("SELECT value FROM facts WHERE name = ?", name)))

    def set_value(self, name: str, value: float) -> None:
        if value != self.get_value(name):
            self.save_row("facts", (name, value))

    def save_row(self, table: str, row: tuple[object, ...]) -> None:
        self._execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)

    def get_folders(self) -> dict[str, FolderRecord]:
        return {row[0]: FolderRecord(*row) for row in self._execute("SELECT * FROM folders")}

    def drop_folder(self, name: str) -> None:
        self._execute("DELETE FROM folders WHERE name = ?", (name,))
        self._execute("DELETE FROM copies WHERE folder = ?", (name,))

    def get_former_junk(self) -> list[str]:
        return self._select_column("SELECT name FROM former_junk")

    def add_former_junk(self, name: str) -> None:
        self._execute("INSERT OR IGNORE INTO former_junk VALUES (?)", (name,))

    def get_keys(self, folder: str, *, only_undecided: bool = False) -> set[Key]:
        query = "SELECT key FROM copies WHERE folder = ?" + " AND is_undecided" * only_undecided
        return set(self._select_column(query, folder))

    def add_copies(self, folder: str, keys: Iterable[Key], age: Age) -> None:
        is_unjudged = age is Age.NEW and folder == INBOX
        self._execute_many(
            "INSERT INTO copies (folder, key, age, is_unjudged) VALUES (?, ?, ?, ?)",
            ((folder, key, int(age), is_unjudged) for key in sorted(keys)),
        )

    def drop_copies(self, folder: str, keys: Iterable[Key]) -> None:
        query = "DELETE FROM copies WHERE folder = ? AND key = ?"
        self._execute_many(query, ((folder, key) for key in keys))

    def track_copies(self, folder: str, keys: Iterable[Key]) -> None:
        self._execute_many(
            "UPDATE copies SET is_tracked = 1, is_undecided = 1"
            " WHERE folder = ? AND key = ? AND NOT is_tracked",
            ((folder, key) for key in keys),
        )

    def reset_decisions(self, folder: str) -> None:
        query = "UPDATE copies SET is_undecided = 1 WHERE folder = ? AND is_tracked"
        self._execute(query, (folder,))

    def begin_sweep(self) -> None:
        query = "UPDATE copies SET is_undecided = 1, is_unjudged = 1 WHERE folder = ?"
        self._execute(query, (INBOX,))

    def get_watched_flags(self, folder: str, count: int) -> dict[Key, int | None]:
        """Of the undecided copies, and of the latest `count` tracked ones."""
        query = """
            SELECT key, flags FROM copies WHERE folder = :folder AND is_undecided UNION ALL
            SELECT * FROM (
                SELECT key, flags FROM copies WHERE folder = :folder AND is_tracked
                ORDER BY rowid DESC LIMIT :count)"""
        return dict(self._execute(query, {"folder": folder, "count": count}))

    def set_flags(self, folder: str, flags: Mapping[Key, Flag], now: float) -> None:
        """Old mail that is already read when first seen gets a `read_since` of 0."""
        self._execute_many(
            f"""UPDATE copies SET flags = :flags, is_undecided = 1, read_since = CASE
                    WHEN NOT :flags & {Flag.SEEN:d} THEN NULL
                    WHEN flags IS NULL AND age = {Age.OLD:d} THEN 0
                    ELSE coalesce(read_since, :now) END
                WHERE folder = :folder AND key = :key""",
            ({"flags": int(flags[key]), "now": now, "folder": folder, "key": key} for key in flags),
        )

    def get_undecided(self, *, has_digest: bool) -> list[MessageCopy]:
        condition = "is_undecided AND flags IS NOT NULL AND (digest IS NOT NULL) = ?"
        return self._select_copies(f"copies WHERE {condition}", has_digest)

    def get_unjudged(self) -> list[MessageCopy]:
        return self._select_copies("copies WHERE is_unjudged AND +digest IS NOT NULL")

    def get_unlearned(self, *, corrections: bool) -> list[MessageCopy]:
        """One copy of each such message."""
        return self._select_copies(
            "messages CROSS JOIN copies USING (digest)"
            " WHERE is_unlearned AND is_correction = ? GROUP BY messages.digest",
            corrections,
        )

    def save_copy(self, copy: MessageCopy) -> None:
        """Does not write `age`, which `age_copies` may have changed since the copy was loaded."""
        self._execute(
            """UPDATE copies SET is_undecided = :is_undecided, is_unjudged = :is_unjudged,
                   digest = :digest, arrived = :arrival_time, is_synced = :is_synced,
                   is_own_verdict = :stamp
               WHERE folder = :folder AND key = :key""",
            vars(copy),
        )

    def get_identity(self, fingerprint: bytes) -> tuple[int, bool, int] | None:
        """The `digest`, `is_synced` and `stamp` of a message that has been downloaded."""
        query = "SELECT * FROM fingerprints WHERE fingerprint = ?"
        return next((row[1:] for row in self._execute(query, (fingerprint,))), None)

    def get_features(self, digest: int, extractor_key: str) -> StoredFeatures | None:
        query = "SELECT * FROM features WHERE digest = ? AND tokenizer = ?"
        row = self._execute(query, (digest, extractor_key)).fetchone()
        return StoredFeatures(*row) if row else None

    def trim_features(self, max_count: int) -> None:
        """Keep the latest of those whose message still exists and may yet be learned."""
        self._execute(
            """DELETE FROM features WHERE rowid NOT IN (
                   SELECT features.rowid FROM features LEFT JOIN messages USING (digest)
                   WHERE (coalesce(standing, 0) <= ? OR is_unlearned)
                       AND EXISTS (SELECT 1 FROM copies WHERE digest = +features.digest)
                   ORDER BY features.rowid DESC LIMIT ?)""",
            (Disposition.UNLABELLED, max_count),
        )

    def set_judged(self, key: Key) -> None:
        query = "UPDATE copies SET is_unjudged = 0 WHERE folder = ? AND key = ?"
        self._execute(query, (INBOX, key))

    def age_copies(self, digest: int) -> None:
        self._execute("UPDATE copies SET age = ? WHERE digest = ?", (Age.OLD, digest))

    def count_copies(self, digest: int, folder: str) -> int:
        query = "SELECT folder FROM copies WHERE digest = ?"
        return self._select_column(query, digest).count(folder)

    def get_message(self, digest: int) -> MessageRecord:
        row = self._execute("SELECT * FROM messages WHERE digest = ?", (digest,)).fetchone()
        return MessageRecord(*row) if row else MessageRecord(digest)

    def get_learned_messages(self) -> list[MessageRecord]:
        query = "SELECT * FROM messages WHERE standing >= ? AND NOT is_unlearned"
        return [MessageRecord(*row) for row in self._execute(query, (Disposition.SPAM,))]

    def save_message(self, message: MessageRecord) -> None:
        self.save_row("messages", tuple(vars(message).values()))

    def get_digests(self, folders: Collection[str]) -> set[int]:
        query = "SELECT digest FROM copies WHERE folder = ? AND is_tracked AND +digest IS NOT NULL"
        return {digest for folder in folders for digest in self._select_column(query, folder)}

    def get_previous_junk(self) -> set[int]:
        return set(self._select_column("SELECT digest FROM messages WHERE was_in_junk"))

    def set_previous_junk(self, digests: set[int]) -> None:
        self._execute_many(
            "UPDATE messages SET was_in_junk = ? WHERE digest = ?",
            [(digest in digests, digest) for digest in digests ^ self.get_previous_junk()],
        )

    def get_moves(self) -> list[PendingMove]:
        return [PendingMove(*row) for row in self._execute("SELECT * FROM moves ORDER BY rowid")]

    def end_move(self, key: Key) -> None:
        self._execute("DELETE FROM moves WHERE key = ?", (key,))

    def set_decided(self, folder: str, key: Key) -> None:
        query = "UPDATE copies SET is_undecided = 0 WHERE folder = ? AND key = ?"
        self._execute(query, (folder, key))

    def get_addresses(self, *, is_own: bool) -> set[str]:
        """The senders or the recipients of the mail in Sent."""
        return set(self._select_column("SELECT address FROM addresses WHERE is_own = ?", is_own))

    def get_sent_ids(self) -> set[str]:
        return set(self._select_column("SELECT message_id FROM sent_ids"))

    def _select_column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self._execute(query, values)]

    def _select_copies(self, source: str, *values: object) -> list[MessageCopy]:
        rows = self._execute(f"SELECT copies.* FROM {source}", values)
        copies = [MessageCopy(*row) for row in rows]
        for copy in copies:
            copy.flags = Flag(copy.flags or 0)
        return copies


@contextmanager
def open_state(path: str) -> Iterator[StateStore]:
    """Holds an exclusive lock: two concurrent runs could each copy the same message."""
    create_private_file(path)
    upgrade = partial(_create_format_2, write_time=os.stat(path).st_mtime)
    schema = Schema(_APPLICATION_ID, [(), upgrade, _FROM_FORMAT_2.split(";")])
    try:
        with closing(connect(path, timeout=1)) as connection:
            connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
            previous_version = schema.migrate(connection)
            connection.commit()
            if previous_version < 2:
                connection.executescript("PRAGMA auto_vacuum = FULL; VACUUM")
            # The features of deleted mail must not remain in the file or its journal.
            connection.executescript("PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 0")
            connection.isolation_level = "DEFERRED"
            yield StateStore(connection)
    except ForeignFileError:
        raise InputError(f"{path} is not a state file; it was left as it is") from None
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise StateLockedError(f"another spamfilter is already running with {path}") from error
        raise InputError(f"cannot use {path}: {error}") from error


def _create_format_2(connection: sqlite3.Connection, write_time: float) -> None:
    script = _FORMAT_2_TABLES
    if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        script = _FROM_FORMAT_1.format(tables=script, write_time=write_time)
    for statement in script.split(";"):
        connection.execute(statement)


@contextmanager
def copy_database(path: str) -> Iterator[str]:
    """The path of a temporary copy of an SQLite file, or of no file if `path` does not exist.

    A running sorter holds the lock, so this copies bytes, until the file is unchanged across the
    copy of its journal. The journal then rolls back any transaction that was in progress.
    """
    while True:
        with tempfile.TemporaryDirectory(prefix="spamfilter-") as directory:
            source, copy = os.path.realpath(path), os.path.join(directory, "copy.db")
            for suffix in "", "-journal":
                with suppress(FileNotFoundError):
                    shutil.copy2(source + suffix, copy + suffix)
                    os.chmod(copy + suffix, 0o600)
            if not os.path.exists(copy) or filecmp.cmp(source, copy, shallow=False):
                yield copy
                return
