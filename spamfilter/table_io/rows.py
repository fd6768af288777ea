"""The common representation of every table format."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING

from spamfilter.errors import InputError, SpamFilterError

if TYPE_CHECKING:
    from spamfilter.table_io.parquet import ParquetSource

type Line = tuple[int, str]  # the line number, and the line with its terminator
type Row = tuple[int, list[str]]  # the number of the row's first line, and its cells, not stripped
# An ARFF attribute's type: its nominal values, () for numbers, or None for strings and dates.
type DeclaredType = tuple[str, ...] | None
# Maps column names to the indexes of the columns in use, or to None if the names do not tell.
type ColumnSelector = Callable[[list[str]], Collection[int] | None]

_MAX_SAMPLE_CHARACTERS = 16 << 20


class TableError(InputError):
    """A file is not a valid table of its format, or exceeds a limit."""


class Rows:
    """A table that is being read: its first rows in `sample`, and the others still in `rest`."""

    def __init__(
        self, kind: str, rows: Iterator[Row], names: Sequence[str] = (), separator: str = " "
    ) -> None:
        self.kind = kind
        self.separator = separator
        self.names = list(names)  # one for each column; empty strings if there is no header
        self.has_header = bool(names)
        self.declared_types: list[DeclaredType] = []
        self.title_lines: list[int] = []
        self.blank_column_count = 0  # empty, unnamed columns that were dropped from the end
        self.notes: list[str] = []  # complete once `rest` is exhausted, as is `invalid_lines`
        self.invalid_lines: list[int] = []
        self.parquet: ParquetSource | None = None
        self.sample: list[Row] = []
        self.rest = rows

    def read_sample(self, row_count: int) -> None:
        size = 0
        for row in islice(self.rest, row_count):
            self.sample.append(row)
            size += len(row[1]) * 8 + sum(map(len, row[1]))
            if size > _MAX_SAMPLE_CHARACTERS:
                break


def strip_trailing_blanks(cells: list[str], min_length: int = 1) -> list[str]:
    end = len(cells)
    while end > min_length and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def format_cells(values: Iterable[object]) -> list[str]:
    """Typed values as the strings that a CSV export would hold."""
    return [v if type(v) is str and v.isascii() else _format_cell(v) for v in values]


def _format_cell(value: object) -> str:
    if value is None or isinstance(value, list | dict):
        return ""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    # JSON can hold lone surrogates, which could be neither stored nor printed.
    data = value if isinstance(value, bytes) else str(value).encode(errors="replace")
    return data.decode(errors="replace")


@contextmanager
def convert_library_errors(kind: str) -> Iterator[None]:
    try:
        yield
    except SpamFilterError:
        raise
    except ImportError:
        raise TableError(
            f"to read a {kind}, run `pip install 'spamfilter[tables]'`, or save it as CSV"
        ) from None
    except Exception as error:  # the libraries' errors have no common base class
        raise TableError(f"not a readable {kind} ({error}); save the table as CSV") from None
