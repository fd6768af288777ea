"""`classify --csv`: a table's rows written back with their verdicts."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import batched, groupby
from typing import TYPE_CHECKING

from spamfilter._support.terminal import escape_unprintable
from spamfilter.errors import InputError
from spamfilter.sources import Item

if TYPE_CHECKING:
    from spamfilter.model.results import Result

# What a spreadsheet would run: it starts like a formula, and is not just a signed number.
_FORMULA = re.compile(r"(?![-+]?[\d.,]+(?:[eE][-+]?\d+)?\Z)(?:[\t\r]|[\s\0]*[-+=@－＋＝＠])")
_ROWS_PER_BLOCK = 256

type CsvBlock = tuple[list[str], str, bytes]
"""The column names, the source of the first row, and the encoded rows."""


def format_csv(classified: Iterable[tuple[Result, Item]], is_terminal: bool) -> Iterator[CsvBlock]:
    """A message that is not a row of a table has one column, its source."""
    for names, group in groupby(classified, lambda pair: getattr(pair[1], "names", ["source"])):
        for block in batched(group, _ROWS_PER_BLOCK, strict=False):
            rows = (
                [*getattr(item, "cells", [item.source]), result.verdict, repr(result.probability)]
                for result, item in block
            )
            yield names, block[0][1].source, _encode_rows(rows, is_terminal)


def write_csv(blocks: Iterable[CsvBlock]) -> None:
    header = None
    for names, source, data in blocks:
        if header is None:
            header = names
            sys.stdout.buffer.write(_encode_rows([_make_header(names)], sys.stdout.isatty()))
        elif names != header:
            raise InputError(
                f"{source} has other columns than the rows before it; "
                "with --csv, classify one table at a time"
            )
        sys.stdout.buffer.write(data)


def _make_header(names: list[str]) -> list[str]:
    header = names.copy() if any(names) else [f"column{n + 1}" for n in range(len(names))]
    for name in "verdict", "probability":
        while name in header:  # as in a table that was classified before
            name = f"new_{name}"
        header.append(name)
    return header


def _escape_for_spreadsheet(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _escape_for_terminal(cell: str) -> str:
    return escape_unprintable(_escape_for_spreadsheet(cell))


def _encode_rows(rows: Iterable[list[str]], is_terminal: bool) -> bytes:
    """As bytes, so that the file is UTF-8 and keeps its line ends, whatever the locale."""
    escape_cell = _escape_for_terminal if is_terminal else _escape_for_spreadsheet
    csv.writer(buffer := io.StringIO()).writerows(map(escape_cell, row) for row in rows)
    return buffer.getvalue().encode(errors="replace")
