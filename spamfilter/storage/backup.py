"""Verified copies of a model file, and restoring one while other processes use the model."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from spamfilter._support.sqlite import ForeignFileError, connect, create_private_file
from spamfilter._support.temporary_files import write_private_file
from spamfilter.errors import ModelBusyError, ModelError
from spamfilter.settings import WAIT_SECONDS
from spamfilter.storage.database import Database
from spamfilter.storage.model import StoredModel
from spamfilter.storage.schema import SCHEMA


def back_up_model(model_path: str, backup_path: str) -> None:
    with _open_verified(model_path) as database:
        database.copy_to(backup_path)


def verify_model(path: str) -> None:
    with _open_verified(path):
        pass


def restore_model(backup_path: str, model_path: str) -> None:
    """Replace the model's content, and keep the earlier content in `<model_path>.replaced`."""
    if os.path.exists(model_path) and os.path.samefile(backup_path, model_path):
        raise ModelError(f"{backup_path} is the model itself; name a backup of it")
    with closing(connect(":memory:")) as snapshot:
        with _open_verified(backup_path) as database:
            database.connection.backup(snapshot)
        create_private_file(model_path)
        try:
            _overwrite_database(snapshot, model_path)
        except sqlite3.Error as error:
            raise ModelError(f"cannot restore {model_path}: {error}") from error


@contextmanager
def _open_verified(path: str) -> Iterator[Database]:
    """Verification and the caller's copy share one read transaction, so they see the same bytes."""
    os.stat(path)  # raises for a missing file, which would otherwise read as an empty model
    with closing(StoredModel(path, {})) as model, model.reading():
        if not model._database.has_model:
            raise ModelError(f"{path} is empty, and so is not a model; nothing was replaced")
        model.verify()
        yield model._database


def _overwrite_database(snapshot: sqlite3.Connection, path: str) -> None:
    """SQLite's backup API locks the file, rolls back a hot journal, and commits atomically."""

    def raise_if_busy(status: int, *_: int) -> None:
        if status == sqlite3.SQLITE_BUSY:  # `backup` would retry without limit
            raise ModelBusyError(f"cannot restore {path}: another process keeps it locked")

    replaced_path = Path(f"{path}.replaced")
    try:
        with closing(connect(os.path.abspath(path), WAIT_SECONDS)) as target:
            target.execute("BEGIN")
            if SCHEMA.read_version(target):
                write_private_file(replaced_path, target.serialize())
            else:
                replaced_path.unlink(missing_ok=True)
    except ForeignFileError, sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        # SQLite cannot write to this file. Truncating it keeps its owner and mode.
        write_private_file(replaced_path, Path(path).read_bytes())
        os.truncate(path, 0)
    with closing(connect(os.path.abspath(path), WAIT_SECONDS)) as target:
        snapshot.backup(target, progress=raise_if_busy)
