"""Files as iterators of byte chunks, so that pipes, archive members and big files read alike."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from spamfilter._support.temporary_files import report_full_tmpdir

type Chunks = Iterator[bytes]

HEAD_BYTES = 1 << 16  # holds most messages whole, and is enough to identify any format
CHUNK_BYTES = 1 << 18  # stays in the processor's cache while it is searched and split
DESCRIPTOR_PATHS = ("/dev/stdin", "/dev/fd/", "/proc/")  # another process cannot open these
_MAX_SPOOL_MEMORY = 64 << 20


def read_chunks(read: Callable[[int], bytes]) -> Chunks:
    return iter(partial(read, CHUNK_BYTES), b"")


def read_file_chunks(path: str) -> Chunks:
    with open(path, "rb", buffering=0) as file:
        yield from read_chunks(file.read)


def take_bytes(chunks: Iterable[bytes], size: int) -> bytes:
    """Whole chunks, joined, until there are `size` bytes or more."""
    taken = []
    for chunk in chunks:
        taken.append(chunk)
        size -= len(chunk)
        if size <= 0:
            break
    return b"".join(taken)


@contextmanager
def open_seekable(disk_path: str | None, chunks: Chunks) -> Iterator[IO[bytes]]:
    """The file itself if it is on disk, else a temporary copy."""
    if disk_path:
        with open(disk_path, "rb") as file:
            yield file
        return
    from tempfile import SpooledTemporaryFile

    with report_full_tmpdir(), SpooledTemporaryFile(_MAX_SPOOL_MEMORY) as copy:
        for chunk in chunks:
            copy.write(chunk)
        copy.flush()  # or a full disk would be reported as a corrupt file
        yield copy
