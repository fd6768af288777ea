"""Sparse document-by-feature matrices over an open vocabulary."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from spamfilter._support.arrays import (
    Bools,
    Csr,
    Floats,
    Ints,
    find_run_bounds,
    sum_rows,
)

ID_BITS = 48
VALUE_BITS = np.array(64 - ID_BITS, np.uint64)
MAX_SUMMED_ROWS = 1 << 16
BLOCK_TOKENS = 64
"""Positions in the text are stored as blocks of this many tokens."""
# Importing SciPy takes longer than all the rest of handling a few messages.
_MIN_ENTRIES_FOR_SCIPY = 40_000


class Kind(IntEnum):
    TEXT = 0
    """The text's pairs, numbers, symbols and late words."""
    WORD = 1
    """The early words of the text, which identify its language."""
    SUBJECT = 2
    SENDER = 3
    LINK = 4
    ROUTING = 5
    MEASURE = 6
    SPELLING = 7
    SHAPE = 8
    AFFIX = 9
    """Prefixes and suffixes of words, and the first and last pairs of the text."""
    RELATION = 10
    RELATION_PAIR = 11


# For the weighted method, a value packs a feature weight (6 bits), a block (6) and a kind (4).
# Each of these tables maps every value to one of its properties.
_VALUES = np.arange(1 << 16, dtype=np.uint16)
KINDS, BLOCKS = _VALUES.astype(np.uint8) & 15, (_VALUES >> 4).astype(np.uint8) & 63
IS_RELATION = Kind.RELATION.value <= KINDS
_WEIGHT_STEPS = np.where(np.arange(16) == Kind.RELATION, 1 / 8, 1 / 32).astype(np.float32)
WEIGHTS = ((_VALUES >> 10).reshape(-1, 16) * _WEIGHT_STEPS).ravel()
SIZE_TERMS = WEIGHTS * WEIGHTS * ~IS_RELATION
"""Relations add nothing to a document's size, so a model that lacks them keeps its scores."""


def pack_values(kinds: Ints, weights: Floats, blocks: Ints | int = 0) -> Ints:
    steps = (weights / _WEIGHT_STEPS.take(kinds)).round().clip(0, 63).astype(np.uint16)
    values: Ints = (steps << 10 | blocks << 4 | kinds).astype(np.uint16)
    return values


class Sparse(NamedTuple):
    """The arrays of a CSR matrix."""

    data: Floats | Ints
    indices: Ints
    indptr: Ints

    def to_csr(self, width: int) -> Csr:
        from scipy.sparse import csr_array

        return csr_array(tuple(self), shape=(len(self.indptr) - 1, width))

    def __matmul__(self, dense: Any) -> Any:
        if len(self.data) >= _MIN_ENTRIES_FOR_SCIPY:
            return self.to_csr(len(dense)) @ dense
        return sum_rows(dense.take(self.indices, axis=0) * self.data[:, None], self.indptr)


class CountMatrix:
    """CSR rows whose columns are feature ids. Each entry packs an id above a 16-bit value."""

    __slots__ = "entries", "indptr"

    def __init__(self, entries: Ints, indptr: Ints) -> None:
        self.entries = entries
        self.indptr = indptr

    @classmethod
    def from_rows(cls, rows: Sequence[Ints]) -> Self:
        entries = np.concatenate([np.empty(0, np.uint64), *rows])
        return cls(entries, np.cumsum([0, *map(len, rows)]))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def ids(self) -> Ints:
        return (self.entries >> VALUE_BITS).view(np.int64)

    @property
    def values(self) -> Ints:
        return self.entries.view(np.int64) & 0xFFFF

    @property
    def lengths(self) -> Ints:
        return self.indptr[1:] - self.indptr[:-1]

    def split_rows(self) -> list[Ints]:
        return [self.entries[start:end] for start, end in pairwise(self.indptr.tolist())]

    def select(self, is_chosen: Bools) -> CountMatrix:
        """The same rows, with only the chosen entries."""
        (kept,) = is_chosen.nonzero()
        return CountMatrix(self.entries.take(kept), kept.searchsorted(self.indptr))

    def sum_columns(self, row_weights: Ints, *, binary: bool) -> tuple[Ints, Ints]:
        """The ids present, in order, and for each the weighted sum of its values or presences."""
        if len(self) > MAX_SUMMED_ROWS:
            raise ValueError(f"cannot sum more than {MAX_SUMMED_ROWS} rows, got {len(self)}")
        # With the row in place of the value, one sort transposes the matrix.
        cells = self.entries & ~np.uint64(MAX_SUMMED_ROWS - 1)
        cells |= np.arange(len(self), dtype=np.uint16).repeat(self.lengths)
        if not binary:
            cells = cells.repeat(self.values)
        cells.sort()
        rows = cells.astype(np.uint16).astype(np.int32)
        cells >>= VALUE_BITS
        bounds = find_run_bounds(cells)
        transposed = Sparse(np.ones(len(cells), np.int32), rows, bounds.astype(np.int32))
        return cells[bounds[:-1]].view(np.int64), transposed @ row_weights
