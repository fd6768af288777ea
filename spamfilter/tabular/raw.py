"""A file's cells as text, before they have types."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import chain, count, islice

import numpy as np

from spamfilter._support.arrays import Bools, Ints
from spamfilter.errors import InputError
from spamfilter.table_io import Rows
from spamfilter.tabular.table import Attribute, unquote

_BATCH_ROWS = 500  # few enough to stay in the processor's cache
_MAX_INTERNED_TEXTS = (
    2000  # with more distinct texts, looking one up costs more than parsing it again
)


@dataclass
class RawColumn:
    """A text that many rows share is kept, and later interpreted, only once."""

    name: str
    texts: list[str]  # in order of first appearance
    ids: Ints  # each row's index in `texts`
    lines: Ints
    declared: Attribute | None = None

    def create_error(self, text_id: int, problem: str) -> InputError:
        """An error that names the first line on which a text occurs."""
        return InputError(f"line {self.lines[int(np.argmax(self.ids == text_id))]}: {problem}")

    def select_rows(self, keep: Bools) -> RawColumn:
        """Some of the rows, without the texts that only the others have."""
        used, ids = np.unique(self.ids[keep], return_inverse=True)
        texts = [self.texts[text_id] for text_id in used.tolist()]
        return replace(self, texts=texts, ids=ids, lines=self.lines[keep])


class _ColumnBuilder:
    """Numbers a column's cells, and runs no Python code for each one."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.ids: list[Ints] = []
        self._parse_numeric_column = defaultdict[str, int](count().__next__)
        self._is_high_cardinality = False

    def add(self, cells: list[str]) -> None:
        if self._is_high_cardinality:
            self.ids.append(np.arange(len(cells), dtype=np.int32) + len(self.texts))
            self.texts += cells
        else:
            self.ids.append(
                np.fromiter(
                    map(self._parse_numeric_column.__getitem__, cells), np.int32, len(cells)
                )
            )
            if len(self._parse_numeric_column) > len(self.texts):
                self.texts = list(self._parse_numeric_column)
                self._is_high_cardinality = len(self.texts) > _MAX_INTERNED_TEXTS


def collect_columns(table: Rows) -> list[RawColumn]:
    """Turn rows into columns. Cells past the last name must be empty."""
    names, width, rows = table.names, len(table.names), chain(table.sample, table.rest)
    lines, builders = list[int](), [_ColumnBuilder() for _ in names]
    while batch_rows := list(islice(rows, _BATCH_ROWS)):
        batch: list[str] = []
        for line, cells in batch_rows:
            if len(cells) != width:
                if len(cells) < width or "".join(cells[width:]).strip():
                    raise InputError(f"line {line}: expected {width} values, found {len(cells)}")
                cells = cells[:width]
            if cells != names or not table.has_header:  # joined files repeat their header
                lines.append(line)
                batch += cells
        for index, texts in enumerate(builders):
            texts.add(batch[index::width])
    if table.invalid_lines:
        raise InputError(f"line {table.invalid_lines[0]}: not a JSON object")
    if not lines:
        raise InputError("there are no rows of data")
    numbers = np.array(lines)
    columns = [
        RawColumn(unquote(name), found.texts, np.concatenate(found.ids), numbers)
        for name, found in zip(names, builders, strict=True)
    ]
    for column, values in zip(columns, table.declared_types, strict=False):
        column.declared = None if values is None else Attribute(column.name, values)
    return [c for c in columns if c.name or not table.has_header or "".join(c.texts).strip()]
