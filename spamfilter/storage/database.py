"""The SQLite file under a model: connections, transactions and checksummed blobs."""

import os
import sqlite3
import stat
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress

from spamfilter._support.sqlite import (
    ForeignFileError,
    NewerFormatError,
    connect,
    create_private_file,
)
from spamfilter.errors import ModelBusyError, ModelError
from spamfilter.storage.schema import APPLICATION_ID, FORMAT, SCHEMA


class CorruptDataError(Exception):
    """Stored bytes are missing or fail their checksum."""


def append_checksum(data: bytes) -> bytes:
    return data + zlib.crc32(data, APPLICATION_ID).to_bytes(4)


def strip_checksum(blob: object) -> bytes:
    if not isinstance(blob, bytes) or append_checksum(blob[:-4])[-4:] != blob[-4:]:
        raise CorruptDataError
    return blob[:-4]


class Database:
    """One connection, to a file or to memory. A missing or empty file reads as having no model."""

    def __init__(self, path: str | None, timeout: float) -> None:
        self.path, self._timeout = path, timeout
        self.connection = connect(":memory:")
        self.format = 0
        self.has_model = False
        """Whether the file had one when the transaction began."""
        self._signature: tuple[int, ...] | None = None

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        """An atomic transaction. A reader sees one snapshot; writers are serialised."""
        with self._translate_errors(), ExitStack() as cleanup:
            self._reconnect_if_changed(create=write)
            cleanup.callback(self.connection.rollback)
            try:
                self._begin(write)
            except sqlite3.OperationalError as error:
                if write or error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK:
                    raise
                cleanup.enter_context(self._open_recovered_copy())
                self._begin(write)
            yield
            self.connection.commit()

    def read(self, blob: int) -> bytes:
        row = self.connection.execute("SELECT data FROM blobs WHERE id = ?", (blob,)).fetchone()
        return strip_checksum(row and row[0])

    def write(self, blob: int, data: bytes) -> None:
        self.connection.execute("REPLACE INTO blobs VALUES (?, ?)", (blob, append_checksum(data)))

    def check(self) -> None:
        if self.connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise CorruptDataError

    def shrink(self) -> None:
        """Return free pages to the file system."""
        with self._translate_errors():
            self.connection.execute("VACUUM")

    def copy_to(self, path: str, replaced_blobs: Mapping[int, bytes] | None = None) -> None:
        """Atomically replace `path` with a copy. The caller holds a transaction."""
        from spamfilter._support.temporary_files import write_private_file

        target = os.path.realpath(path)
        if self.path and target == os.path.realpath(self.path):
            raise ModelError(f"{path} is the model itself; name another file")
        if not self.has_model:
            raise ModelError(f"{self.path} is empty or missing, so {path} was not written")
        if not os.path.isdir(os.path.dirname(target)):
            raise ModelError(f"cannot write {path}: its directory does not exist")
        # This rejects a file that is not a model, and rolls back its hot journal.
        with closing(Database(path, self._timeout)) as earlier, earlier.transaction(write=False):
            if not earlier.has_model:  # an orphaned journal would be replayed into the copy
                with suppress(FileNotFoundError):
                    os.remove(f"{target}-journal")
        content = self.connection.serialize()
        if replaced_blobs:
            with closing(Database(None, 0)) as copy:
                copy.connection.deserialize(content)
                for blob, data in replaced_blobs.items():
                    copy.write(blob, data)
                content = copy.connection.serialize()
        write_private_file(path, content)

    def _reconnect_if_changed(self, *, create: bool) -> None:
        """Connect to the file now at the path, which may have appeared or been replaced.

        SQLite would trust its cached pages even after a backup was copied over the file. So a
        reader connects anew after any change, and a writer always.
        """
        if self.path is None:
            return
        if create:
            create_private_file(self.path)
        signature = None
        with suppress(FileNotFoundError):
            status = os.stat(self.path)
            if not stat.S_ISREG(status.st_mode):
                raise ModelError(f"{self.path} cannot be a model, as it is not a regular file")
            signature = status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
        if create or signature != self._signature:
            connection = connect(
                os.path.abspath(self.path) if signature else ":memory:", self._timeout
            )
            self.connection.close()
            self.connection, self._signature = connection, signature

    def _begin(self, write: bool) -> None:
        execute = self.connection.execute
        if write:
            # Spilling changed pages early would lock readers out until the end.
            execute("PRAGMA cache_spill = OFF")
        execute("BEGIN IMMEDIATE" if write else "BEGIN")
        self.format = SCHEMA.read_version(self.connection)
        self.has_model = self.format > 0
        # SQLite treats a one-byte file as an empty database.
        if not self.has_model and self._signature and os.path.getsize(str(self.path)) == 1:
            raise ForeignFileError
        if write and self.format < FORMAT:
            SCHEMA.migrate(self.connection)
            if self.path and not self.has_model:
                os.chmod(self.path, 0o600)
            self.format = FORMAT

    @contextmanager
    def _open_recovered_copy(self) -> Iterator[None]:
        """Roll back a hot journal in a copy, for a user who cannot write to the file."""
        import shutil
        import tempfile

        original = self.connection
        with tempfile.TemporaryDirectory() as directory:
            copy = os.path.join(directory, "model")
            for suffix in ("-journal", ""):
                with suppress(FileNotFoundError):
                    shutil.copyfile(os.path.realpath(str(self.path)) + suffix, copy + suffix)
            self.connection = connect(copy)
            try:
                yield
            finally:
                self.connection.close()
                self.connection = original

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        corruption_message = (
            f"{self.path} is damaged or is not a spamfilter model; it was left as it is. "
            "Restore it from a backup with `spamfilter restore FILE`, "
            "or train a new one under another name"
        )
        try:
            yield
        except CorruptDataError:
            raise ModelError(corruption_message) from None
        except ForeignFileError:
            raise ModelError(
                f"{self.path} is not a spamfilter model; it was left as it is"
            ) from None
        except NewerFormatError as error:
            raise ModelError(f"{self.path} has {error}") from None
        except sqlite3.OperationalError as error:
            kind = ModelBusyError if error.sqlite_errorcode == sqlite3.SQLITE_BUSY else ModelError
            raise kind(
                f"cannot use the model {self.path}: {self._describe_error(error)}"
            ) from error
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise ModelError(corruption_message) from error

    def _describe_error(self, error: sqlite3.Error) -> str:
        """SQLite's messages do not mention permissions."""
        if self.path and error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            directory = os.path.dirname(os.path.realpath(self.path))
            effective = os.access in os.supports_effective_ids
            for path, mode, action in (
                (self.path, os.R_OK, "read it"),
                (self.path, os.W_OK, "write to it"),
                (directory, os.W_OK, f"write in {directory}, where its journal goes"),
            ):
                if not os.access(path, mode, effective_ids=effective):
                    return f"this user has no permission to {action}"
        return str(error)
