"""Detecting a table's format and opening it."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from spamfilter.table_io import records
from spamfilter.table_io.arff import read_arff
from spamfilter.table_io.decoding import decode_file
from spamfilter.table_io.delimited import read_delimited
from spamfilter.table_io.header import HeaderHints, extract_header
from spamfilter.table_io.parquet import read_parquet
from spamfilter.table_io.rows import ColumnSelector, Line, Rows, TableError

_SPREADSHEET_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MAX_COMMENT_LINES = 10_000
_JSON_START = re.compile(r'\s*(?:\[\s*(?:[{\["]|\]\s*\Z)|\{\s*")')


def open_table(
    chunks: Iterable[bytes],
    hints: HeaderHints,
    *,
    sample_rows: int = 300,
    split_words: bool = False,
    encoding: str | None = None,
    seekable: IO[bytes] | None = None,
    select_columns: ColumnSelector | None = None,
) -> Rows:
    """Start to read a table. With `split_words`, spaces separate cells if nothing else does.

    A Parquet file is read from `seekable`, if given, and only where `select_columns` says.
    """
    chunks = iter(chunks)
    head = next(chunks, b"")
    chunks = chain([head], chunks)
    if head.startswith(b"PAR1\x15"):
        table = read_parquet(seekable or io.BytesIO(b"".join(chunks)), select_columns)
    elif head.startswith(_SPREADSHEET_MAGIC):
        from spamfilter.table_io.spreadsheets import read_spreadsheet

        table = read_spreadsheet(io.BytesIO(b"".join(chunks)))
    else:
        notes: list[str] = []
        lines = chain.from_iterable(_split_lines(decode_file(chunks, encoding, notes)))
        table = _read_text(enumerate(lines, 1), split_words)
        table.notes = notes
    table.read_sample(sample_rows)
    if table.sample and not table.has_header:
        extract_header(table, hints)
    return table


def _read_text(lines: Iterator[Line], split_words: bool) -> Rows:
    consumed, first_lines = [], []
    for number, line in lines:
        consumed.append((number, line))
        if line.strip() and not line.lstrip().startswith("%"):  # ARFF's comments
            first_lines.append(line)
        if len(first_lines) == 3 or len(consumed) == _MAX_COMMENT_LINES:
            break
    lines, start = chain(consumed, lines), "".join(line[:1024] for line in first_lines)
    if start[:1024].count("\0") > 1:
        raise TableError("this is not a text file; save the table as CSV, or pass --encoding")
    if start.lstrip().lower().startswith(("@relation", "@attribute")):
        return read_arff(lines)
    is_json = _JSON_START.match(start)
    if is_json and (not first_lines[1:] or re.match(r"\s*(?:\{\s*\n|\[)", start)):
        return records.read_json(lines)
    if any(map(records.parse_json_object, first_lines[:2])):
        return records.read_json_lines(lines)
    if is_json:
        return records.read_json(lines)
    if first_lines and records.FASTTEXT_LABEL.search(first_lines[0]):
        return records.read_fasttext(lines)
    return read_delimited(lines, split_words)


def _split_lines(texts: Iterable[str]) -> Iterator[Iterable[str]]:
    """Groups of whole lines. A CR at the end of a text waits for the LF that may follow it."""
    pending, length = list[str](), 0
    for text in texts:
        if end := max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1:
            yield io.StringIO("".join([*pending, text[:end]]), newline="")
            pending, length = [], 0
        pending.append(text[end:])
        if (length := length + len(pending[-1])) > records.MAX_TEXT_LENGTH:
            raise TableError(f"a line exceeds the limit of {records.MAX_TEXT_LENGTH >> 20} MB")
    # DOS programs end a file with Ctrl-Z.
    yield re.findall(r"[^\r]+\r?|\r", "".join(pending).rstrip("\x1a"))
