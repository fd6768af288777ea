"""A directory or an archive, as the layouts see it: named files in named directories."""

import os
from typing import Protocol

from spamfilter.sources.report import Report
from spamfilter.sources.streams import HEAD_BYTES, Chunks, read_file_chunks

type Entry = tuple[str, str | None]  # a file's path and its label
type Listing = tuple[list[str], list[str]]  # a directory's subdirectories and files

_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class Tree(Protocol):
    """Paths are relative and use "/". A directory's path ends in one, except the root's: ""."""

    prefix: str  # put before a path, it makes the source

    def list_directory(self, directory: str) -> Listing: ...

    def has_file(self, path: str) -> bool: ...

    def read_head(self, path: str) -> bytes:
        """At least the first HEAD_BYTES of a file, if it has so many."""

    def read_chunks(self, path: str) -> Chunks: ...


class Directory:
    def __init__(self, path: str, report: Report, working_directory: str = "") -> None:
        self.prefix = os.path.join(path, "")
        self._root = os.path.join(working_directory, self.prefix)
        self._report = report
        self._visited: set[tuple[int, int]] = set()

    def list_directory(self, directory: str) -> Listing:
        path = self.prefix + directory
        directories: list[str] = []
        files: list[str] = []
        try:
            status = os.stat(path)
            if (status.st_dev, status.st_ino) in self._visited:
                self._report.skip(path, "a link to a folder that is read already")
                return directories, files
            self._visited.add((status.st_dev, status.st_ino))
            with os.scandir(path) as entries:
                for entry in entries:
                    if entry.is_file(follow_symlinks=False):
                        files.append(entry.name)
                    elif os.path.isdir(entry):
                        directories.append(entry.name)
                    elif os.path.isfile(entry) or not os.path.exists(entry):
                        files.append(entry.name)  # a broken link is reported when it is opened
                    else:
                        self._report.skip(entry.path, "not a regular file")
        except OSError as error:
            self._report.fail(path, error)
        return directories, files

    def has_file(self, path: str) -> bool:
        return os.path.isfile(self._root + path)

    def read_head(self, path: str) -> bytes:
        descriptor = os.open(self._root + path, _READ_FLAGS)  # fewer system calls than `open`
        try:
            return os.read(descriptor, HEAD_BYTES)
        finally:
            os.close(descriptor)

    def read_chunks(self, path: str) -> Chunks:
        return read_file_chunks(self._root + path)
