"""Decompressing a stream, within a bound on how far it may expand."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, Any

from spamfilter.sources.formats import DOVECOT_LZ4_MAGIC
from spamfilter.sources.streams import Chunks, read_chunks

_DOVECOT_LZ4_MAX_BLOCK = 1 << 20
_MODULES = {
    "gzip": "gzip",
    "bzip2": "bz2",
    "xz": "lzma",
    "zstd": "compression.zstd",
    "LZ4": "lz4.frame",
}
COMPRESSIONS = (*_MODULES, "Dovecot's LZ4")
# Mail compresses about tenfold. FREE_BYTES admits small, repetitive files.
FREE_BYTES = 1 << 30
MAX_RATIO = 200


class BombError(Exception):
    """Ends the reading of the outermost file, whichever of its members raised it."""


class ExpansionBudget:
    """How many more bytes one file, with all that is nested in it, may expand to."""

    def __init__(self) -> None:
        self._remaining_bytes = FREE_BYTES

    def credit(self, size: int) -> None:
        self._remaining_bytes += size * MAX_RATIO

    def credit_chunks(self, chunks: Chunks) -> Chunks:
        for chunk in chunks:
            self.credit(len(chunk))
            yield chunk

    def debit_chunks(self, chunks: Chunks) -> Chunks:
        for chunk in chunks:
            self._remaining_bytes -= len(chunk)
            if self._remaining_bytes < 0:
                raise BombError(f"expands to over {MAX_RATIO} times its size; unpack it first")
            yield chunk


def decompress(kind: str, chunks: Chunks) -> Chunks:
    compressed = io.BufferedReader(_ChunkReader(chunks))
    with convert_decoder_errors():
        if kind in _MODULES:
            with import_module(_MODULES[kind]).open(compressed) as file:
                # Unlike `read`, `read1` returns everything that precedes the corruption.
                yield from read_chunks(file.read1)
        else:
            yield from _read_dovecot_lz4_blocks(compressed)


def _read_dovecot_lz4_blocks(file: IO[bytes]) -> Chunks:
    """After the magic and a block size come bare LZ4 blocks, each behind its length."""
    import lz4.block

    file.read(len(DOVECOT_LZ4_MAGIC) + 4)
    while length := file.read(4):
        data = file.read(min(int.from_bytes(length), 2 * _DOVECOT_LZ4_MAX_BLOCK))
        if len(data) != int.from_bytes(length):
            raise EOFError("in an LZ4 block")
        yield lz4.block.decompress(data, uncompressed_size=_DOVECOT_LZ4_MAX_BLOCK)


@contextmanager
def convert_decoder_errors() -> Iterator[None]:
    """The archive modules raise many unrelated exception types for corrupt data."""
    try:
        yield
    except BombError:
        raise
    except Exception as error:
        raise OSError(f"corrupt or truncated ({error})") from error


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Chunks) -> None:
        self._chunks = filter(None, chunks)
        self._pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        pending = self._pending or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(pending))
        buffer[:size], self._pending = pending[:size], pending[size:]
        return size
