"""Counts over combinations of nominal values, and the probability tables made from them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spamfilter._support.arrays import Floats, Ints
from spamfilter.errors import InputError
from spamfilter.naive_bayes.probability import smooth
from spamfilter.tabular.table import Attribute

MAX_CELLS = 1_000_000
# The code of a missing value. It moves any index that it is part of past the end of the table.
MISSING_CODE = 1 << 30

_ROWS_PER_CELL = 16
_MAX_GROUP_CODE = np.iinfo(np.uint16).max


@dataclass(frozen=True, eq=False)
class NominalData:
    """Rows whose attributes are all nominal. `codes[column, row]` is a value's index."""

    attributes: tuple[Attribute, ...]
    codes: Ints

    def __len__(self) -> int:
        return int(self.codes.shape[1])

    def get_shape(self, columns: Iterable[int]) -> tuple[int, ...]:
        return tuple(len(self.attributes[column].values) for column in columns)

    def count(self, columns: Sequence[int]) -> Floats:
        """Counts with an axis per column, of the rows in which none of them is missing."""
        for _, counts in self.count_each(columns[:1], columns[1:]):
            return counts
        raise InputError(
            f"the table of {self.attributes[columns[-1]].name} would have more than "
            f"{MAX_CELLS:,} cells; give it fewer parents or fewer values"
        )

    def count_each(
        self, firsts: Iterable[int], rest: Sequence[int]
    ) -> Iterator[tuple[int, Floats]]:
        """Each `first` with `count([first, *rest])`, skipping tables that would be too large."""
        shape = self.get_shape(rest)
        stride = math.prod(shape)
        firsts = [first for first in firsts if self.get_shape([first])[0] * stride <= MAX_CELLS]
        if not firsts:
            return
        within = np.zeros(len(self), dtype=np.int64)
        for column, size in zip(rest, shape, strict=True):
            within *= size
            within += self.codes[column]
        # Every axis gets an extra last index for missing values, which is cut off after counting.
        within = np.minimum(within, stride).astype(np.int32)
        # A pass over the rows costs far more than a small table does, so one counts several firsts.
        for group in self._group_columns(firsts, len(self) // _ROWS_PER_CELL // (stride + 1)):
            sizes = [size + 1 for size in self.get_shape(group)]
            packed = self._compact_codes[group[0]]
            for first, size in zip(group[1:], sizes[1:], strict=True):
                packed = packed * np.uint16(size) + self._compact_codes[first]
            index = packed * np.int32(stride + 1) + within
            joint = np.bincount(index, minlength=math.prod(sizes) * (stride + 1))
            for axis, first in enumerate(group):
                split = joint.reshape(math.prod(sizes[:axis]), sizes[axis], -1, stride + 1)
                counts = split.sum(axis=0).sum(axis=1)[:-1, :-1]
                yield first, counts.reshape(-1, *shape).astype(float)

    def _group_columns(self, columns: list[int], max_combinations: int) -> Iterator[list[int]]:
        """Runs of columns with at most `max_combinations` of their values, counting missing."""
        group, combinations = list[int](), 1
        for column, size in zip(columns, self.get_shape(columns), strict=True):
            if group and combinations * (size + 1) > min(max_combinations, _MAX_GROUP_CODE):
                yield group
                group, combinations = [], 1
            group.append(column)
            combinations *= size + 1
        yield group

    def count_family(self, parents: Sequence[int], column: int) -> Floats:
        """`count([*parents, column])`, plus the rows that lack only parents.

        Such a row is shared among the missing parents' values in the proportions of the complete
        rows. Dropping it would lose all that a class says of a child whose parent it never has.
        """
        family = np.array([*parents, column])
        counts = self.count([*parents, column])
        if not parents or counts.sum() == len(self):
            return counts
        gaps, weights = self.codes[family] == MISSING_CODE, counts + 0.5
        rows = np.flatnonzero(gaps.any(axis=0) & ~gaps[-1])
        patterns = gaps[:, rows]
        while len(rows):
            absent = patterns[:, 0]
            alike = (patterns == absent[:, None]).all(axis=0)
            totals = weights.sum(axis=tuple(np.flatnonzero(absent)), keepdims=True)
            known = self.codes[np.ix_(family, rows[alike])]
            known[absent] = 0
            partial = np.zeros(totals.shape)
            np.add.at(partial, tuple(known), 1)
            counts += partial * weights / totals
            rows, patterns = rows[~alike], patterns[:, ~alike]
        return counts

    @cached_property
    def _compact_codes(self) -> list[Ints]:
        """Each column's codes in as few bytes as hold them, with missing as one past the last."""
        columns = zip(self.codes, self.get_shape(range(len(self.codes))), strict=True)
        return [np.minimum(codes, size).astype(np.min_scalar_type(size)) for codes, size in columns]


@dataclass(frozen=True, eq=False)
class Conditional:
    """P(column | parents). The arrays have an axis for each parent, and the column's axis last."""

    column: int
    parents: tuple[int, ...]
    counts: Floats
    probabilities: Floats

    @classmethod
    def learn(
        cls, sample: NominalData, column: int, parents: Sequence[int], pseudocounts: Floats | float
    ) -> Conditional:
        if not np.min(pseudocounts) >= 0:
            raise InputError(f"the pseudocount must be at least 0, got {np.min(pseudocounts):g}")
        counts = sample.count_family(parents, column)
        return cls(column, tuple(parents), counts, estimate_probabilities(counts, pseudocounts))

    @property
    def family(self) -> tuple[int, ...]:
        return (*self.parents, self.column)

    @cached_property
    def logs(self) -> Floats:
        return compute_log(self.probabilities)

    @property
    def free_parameters(self) -> int:
        return count_free_cells(self.counts)


def estimate_probabilities(counts: Floats, pseudocounts: Floats | float) -> Floats:
    """Probabilities over the last axis; uniform where there is no count and no pseudocount."""
    size = counts.shape[-1]
    totals = counts.sum(axis=-1, keepdims=True)
    strength = float(np.sum(pseudocounts * np.ones(size)))
    is_empty = totals + strength == 0
    return smooth(counts + is_empty, totals + size * is_empty, pseudocounts, strength)


def count_free_cells(counts: Floats) -> int:
    """Each row of a table sums to 1, so its last cell follows from the others."""
    return int(counts.size - counts.size // counts.shape[-1])


def compute_log(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def compute_log_likelihood(counts: Floats, pseudocount: float = 0) -> float:
    """The log probability of the counted rows' last column, under the table that they give."""
    totals, seen = counts.sum(axis=-1), counts[counts > 0]
    totals = totals[totals > 0]
    strength = pseudocount * counts.shape[-1]
    return float(seen @ np.log(seen + pseudocount) - totals @ np.log(totals + strength))


def compute_information(counts: Floats) -> Floats:
    """The entropy over the last axis, in nats, times the number of rows."""
    totals = counts.sum(axis=-1)
    nats: Floats = _compute_x_log_x(totals) - _compute_x_log_x(counts).sum(axis=-1)
    return nats


def _compute_x_log_x(counts: Floats) -> Floats:
    return np.asarray(counts * np.log(np.maximum(counts, 1)))
