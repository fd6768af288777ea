"""Atomic writes of private files, and a clear error for a full temporary directory."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from spamfilter.errors import SpamFilterError


@contextmanager
def report_full_tmpdir() -> Iterator[None]:
    """Name the temporary directory in disk-full errors, which carry no file name."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        from tempfile import gettempdir

        raise SpamFilterError(
            f"no room for a temporary file in {gettempdir()} ({error.strerror}); "
            "free some, or set TMPDIR to a folder that has more"
        ) from error


def write_private_file(path: str | os.PathLike[str], content: bytes | str) -> None:
    """Replace `path` atomically with a file of mode 600. A `str` is written as UTF-8."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    if os.path.exists(path) and not os.path.isfile(path):  # such as /dev/stdout
        with open(path, "wb") as stream:
            stream.write(data)
        return
    target = os.path.realpath(path)
    directory = os.path.dirname(target)
    temporary_path = os.path.join(directory, f".spamfilter-{os.urandom(8).hex()}")
    try:
        descriptor, is_unnamed = _open_temporary_file(temporary_path)
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
            if is_unnamed:
                os.link(f"/proc/self/fd/{descriptor}", temporary_path, follow_symlinks=True)
        os.replace(temporary_path, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        with suppress(OSError):
            os.remove(temporary_path)


def _open_temporary_file(path: str) -> tuple[int, bool]:
    """Unnamed if the file system supports O_TMPFILE, so that SIGKILL leaves no partial file."""
    with suppress(AttributeError, OSError):
        return os.open(os.path.dirname(path), os.O_TMPFILE | os.O_WRONLY, 0o600), True
    flags = os.O_CREAT | os.O_EXCL | os.O_WRONLY | getattr(os, "O_BINARY", 0)
    return os.open(path, flags, 0o600), False
