"""Tar and zip archives as trees. Nothing is unpacked, so a member's name can do no harm."""

import posixpath
import tarfile
import zipfile
from collections.abc import Callable
from functools import partial
from typing import IO

from spamfilter.sources.compression import ExpansionBudget, convert_decoder_errors
from spamfilter.sources.report import Report
from spamfilter.sources.streams import CHUNK_BYTES, HEAD_BYTES, Chunks, read_chunks, take_bytes
from spamfilter.sources.trees import Listing

_MAX_NAME = 4096
_ENCRYPTED = 1  # a zip member's flag


class Archive:
    def __init__(self, source: str, report: Report, budget: ExpansionBudget) -> None:
        self.prefix = source + "!"
        self._report = report
        self._budget = budget
        self._members: dict[str, Callable[[], Chunks]] = {}
        self._listings: dict[str, Listing] = {"": ([], [])}

    def list_directory(self, directory: str) -> Listing:
        return self._listings[directory]

    def has_file(self, path: str) -> bool:
        return path in self._members

    def read_head(self, path: str) -> bytes:
        return take_bytes(self.read_chunks(path), HEAD_BYTES)

    def read_chunks(self, path: str) -> Chunks:
        return self._budget.debit_chunks(self._members[path]())

    def add_zip(self, file: IO[bytes]) -> None:
        with convert_decoder_errors():
            archive = zipfile.ZipFile(file)
        for member in archive.infolist():
            name = member.filename.replace("\\", "/")
            if not name.endswith("/"):
                self._add_member(name, partial(_read_zip_member, archive, member))

    def add_tar(self, file: IO[bytes]) -> None:
        """Raises OSError at corruption, and keeps the members that precede it."""
        size = file.seek(0, 2)
        file.seek(0)
        with convert_decoder_errors(), tarfile.TarFile(fileobj=file) as archive:
            end = 0
            for member in archive:
                # A negative size would send the reading backwards, for ever.
                if member.offset < end or archive.offset > size:
                    raise EOFError(f"in {member.name}")
                end = max(archive.offset, member.offset + 1)
                self._add_tar_member(file, member)
            # The module takes a bad or missing header for the end of the archive.
            file.seek(end)
            if set(file.read(tarfile.BLOCKSIZE)) != {0}:
                raise EOFError("no end marker")

    def _add_tar_member(self, file: IO[bytes], member: tarfile.TarInfo) -> None:
        if member.isreg() and not member.issparse():
            self._add_member(
                member.name, partial(_read_span, file, member.offset_data, member.size)
            )
        elif member.islnk() and (target := self._members.get(_normalize_path(member.linkname))):
            self._add_member(member.name, target)
        elif not member.isdir():
            self._report.skip(self.prefix + member.name, "not a regular file")

    def _add_member(self, name: str, chunks: Callable[[], Chunks]) -> None:
        path = _normalize_path(name[-_MAX_NAME:])
        if path in self._members:
            self._report.skip(self.prefix + path, "replaced by a later member of the same name")
        else:
            *directories, base = path.split("/")
            parent = ""
            for directory in directories:
                child = f"{parent}{directory}/"
                if child not in self._listings:
                    self._listings[parent][0].append(directory)
                    self._listings[child] = ([], [])
                parent = child
            self._listings[parent][1].append(base)
        self._members[path] = chunks


def _normalize_path(name: str) -> str:
    return posixpath.normpath("/" + name).lstrip("/")


def _read_span(file: IO[bytes], start: int, size: int) -> Chunks:
    for offset in range(0, size, CHUNK_BYTES):
        file.seek(start + offset)
        yield file.read(min(CHUNK_BYTES, size - offset))


def _read_zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Chunks:
    if member.flag_bits & _ENCRYPTED:
        raise OSError("protected by a password; unpack the archive first")
    # The module puts no bound on what one read of another method expands to.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise OSError("compressed by a method other than deflate; unpack the archive first")
    with convert_decoder_errors(), archive.open(member) as file:
        yield from read_chunks(file.read)
