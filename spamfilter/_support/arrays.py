"""Array types, and the few array operations that NumPy lacks."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Bools = np.ndarray[Any, np.dtype[np.bool_]]
type Floats = np.ndarray[Any, np.dtype[np.floating[Any]]]
type Ints = np.ndarray[Any, np.dtype[np.integer[Any]]]
type Objects = np.ndarray[Any, np.dtype[Any]]
type Csr = csr_array[Any, Any]

_GOLDEN_RATIO = 0x9E3779B97F4A7C15


def concatenate_ranges(starts: Ints | int, lengths: Ints) -> Ints:
    """`range(start, start + length)` for each start and length, end to end."""
    if len(lengths) == 1:  # as for one message, where each call to NumPy counts
        start = starts if isinstance(starts, int) else starts.item()
        return np.arange(start, start + lengths.item())
    ends = lengths.cumsum()
    indices: Ints = (starts - ends + lengths).repeat(lengths)
    indices += np.arange(len(indices))
    return indices


def compute_offsets(lengths: Ints) -> Ints:
    """Where each begins when they lie end to end, and then the end of the last."""
    bounds = np.zeros(len(lengths) + 1, np.intp)
    lengths.cumsum(out=bounds[1:])
    return bounds


def find_run_bounds(values: Ints) -> Ints:
    """Where each run of equal values begins, and then the end of the last."""
    is_bound = np.empty(len(values) + 1, bool)
    is_bound[0] = is_bound[-1] = True
    np.not_equal(values[1:], values[:-1], out=is_bound[1:-1])
    return is_bound.nonzero()[0]


def find_distinct(values: Ints) -> Ints:
    """Sorted distinct values; `np.unique` is many times slower on hashes."""
    ordered = np.sort(values)
    return ordered[find_run_bounds(ordered)[:-1]]


def factorize(hashes: Ints) -> tuple[Ints, Ints]:
    """An index for each distinct 64-bit hash, in rising order; and which of those each hash equals.

    This is `np.unique`'s index and inverse, by a hash table in place of a sort.
    """
    indices = np.arange(len(hashes), dtype=np.int32)
    examples = _find_slot_mates(hashes, indices)
    pending = np.flatnonzero(hashes.take(examples) != hashes)
    odd = _GOLDEN_RATIO
    while len(pending):  # each round settles the hashes that win a slot
        odd = odd * _GOLDEN_RATIO % (1 << 64)
        keys = hashes[pending]
        examples[pending] = mates = _find_slot_mates(keys * np.uint64(odd), pending)
        pending = pending[hashes[mates] != keys]
    distinct_indices = np.flatnonzero(examples == indices)
    indices[distinct_indices] = np.arange(len(distinct_indices), dtype=np.int32)
    return distinct_indices, indices.take(examples)


def _find_slot_mates(hashes: Ints, indices: Ints) -> Ints:
    """For each hash, the index of one that shares its top bits."""
    bits = len(hashes).bit_length() + 1
    slots = (hashes >> np.uint64(64 - bits)).view(np.int64)
    table = np.empty(1 << bits, np.int32)
    table[slots] = indices
    mates: Ints = table.take(slots)
    return mates


def pad_columns(values: Ints, width: int) -> Ints:
    """`values` with columns of zeros added on the right, up to `width`."""
    missing = width - values.shape[1]
    return np.pad(values, ((0, 0), (0, missing))) if missing else values


def make_distinct(keys: Ints) -> Ints:
    """Step repeats up until none is left; the first of each keeps its value."""
    keys = keys.copy()
    while True:
        order = keys.argsort(kind="stable")
        sizes = np.diff(find_run_bounds(keys[order]))
        if len(sizes) == len(keys):
            return keys
        keys[order] += concatenate_ranges(np.zeros_like(sizes), sizes)


def sum_rows(values: Any, indptr: Ints) -> Any:
    """The sum of `values[start:end]` for each row of a CSR matrix."""
    if len(indptr) == 2 and len(values):  # not `reduce`, which rounds differently from a batch
        return np.add.reduceat(values, indptr[:1])
    is_filled = indptr[:-1] < indptr[1:]
    if is_filled.all():
        return np.add.reduceat(values, indptr[:-1])
    filled = np.add.reduceat(values, indptr[:-1][is_filled])
    sums = np.zeros((len(is_filled), *values.shape[1:]), filled.dtype)
    sums[is_filled] = filled
    return sums


def sum_rows_as_floats(values: Floats, indptr: Ints) -> Any:
    """`sum_rows` in double precision. A single row gives a float, on which formulas are quicker."""
    sums = sum_rows(values, indptr)
    return sums.item() if len(sums) == 1 else sums.astype(float)


def has_nonzero(values: Ints) -> Bools:
    """For each row. Column by column, as `any(axis=1)` is slow on narrow arrays."""
    found = np.zeros(len(values), dtype=bool)
    for column in values.T:
        found |= column != 0
    return found
