"""The standard streams, and notes and tables that are safe on a terminal."""

import io
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from spamfilter._support.terminal import escape_unprintable
from spamfilter.errors import SpamFilterError


class _ClosedStream(io.RawIOBase):
    def __init__(self, name: str) -> None:
        self.name = name

    def readable(self) -> bool:
        return True

    def _raise_closed(self, *_: Any) -> NoReturn:
        raise OSError(f"{self.name} is closed")

    writable = readable
    fileno = readinto = write = _raise_closed


def prepare_streams() -> None:
    """Make the use of closed input or output an OSError, and drop notes if they cannot be shown."""
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(_ClosedStream("standard input"))
    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(_ClosedStream("standard output"), write_through=True)
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w", errors="ignore")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may lack some characters


def discard_unflushed_output() -> None:
    """Python flushes the streams again at exit, where a broken one would print an error."""
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_note(text: str) -> None:
    with suppress(OSError):  # a full or closed stderr must not abort the command
        print(f"spamfilter: {escape_unprintable(text)}", file=sys.stderr)


def print_error(error: BaseException) -> None:
    if isinstance(error, OSError):
        prefix = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        print_note(f"error: {prefix}{error.strerror or error}")
    else:
        print_note(f"error: {error if isinstance(error, SpamFilterError) else repr(error)}")


def format_label_counts(messages: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {escape_unprintable(label)}" for label, count in messages.items())


def print_columns(rows: Iterable[Sequence[object]]) -> None:
    """Print a table with its first column left-aligned and the others right-aligned."""
    cells = [[escape_unprintable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        padded = [cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True)]
        print("  ".join([first.ljust(widths[0]), *padded]).rstrip())


def print_confusion(summary: Mapping[str, Any]) -> None:
    """Print the result of `Confusion.summary`."""
    from spamfilter.evaluation.confusion import format_confusion_rows

    total = summary["documents"]
    print(f"accuracy: {total - summary['errors']}/{total} ({summary['accuracy']:.2%})")
    print(f"MCC: {summary['mcc']:.4f}\n")
    print_columns(format_confusion_rows(summary))
