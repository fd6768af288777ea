"""Which column each word and pair of words has, and counting them into a SciPy matrix."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from spamfilter._support.arrays import (
    Bools,
    Ints,
    Objects,
    factorize,
    find_distinct,
    find_run_bounds,
)
from spamfilter.features.words import WordList, WordSequences

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

type Counts = "csr_matrix[Any]"

_UNKNOWN = -1
# A term is (word << 32) or, for a pair, (word << 32) + next word + 1. Words are numbered
# alphabetically, so terms sort as their names do.
_WORD_SHIFT = 32
_NEXT_WORD = (1 << _WORD_SHIFT) - 1


class RowBlock(NamedTuple):
    """The rows of one batch, as the parts of a CSR matrix."""

    counts: Ints
    columns: Ints
    row_lengths: Ints


class Vocabulary:
    def __init__(self, words: WordList, word_ids: Ints, pairs: Ints) -> None:
        """`word_ids` are the alphabetical ranks of the distinct `words`; `pairs` are terms."""
        self._words, self._word_ids = words, word_ids
        hashes = words.compute_hashes()
        order = hashes.argsort()
        self._hashes, self._id_of_hash = hashes[order], word_ids[order]
        self._terms = np.concatenate([np.arange(len(word_ids)) << _WORD_SHIFT, pairs])
        self._terms.sort(kind="stable")
        self._column_of_word = np.flatnonzero(self._terms & _NEXT_WORD == 0).astype(np.int32)

    def __len__(self) -> int:
        return len(self._terms)

    def get_names(self) -> Objects:
        """Each column's word, or its two words with a space between them."""
        words = np.empty(len(self._word_ids), object)
        words[self._word_ids] = self._words.tolist()
        firsts, nexts = _decode_terms(self._terms)
        names, is_pair = words[firsts], nexts != _UNKNOWN
        names[is_pair] += " " + words[nexts[is_pair]]
        return names

    def select(self, columns: Bools) -> Vocabulary:
        """Only the masked `columns`, which must include both words of each pair among them."""
        is_kept = columns[self._column_of_word]
        renumbered = is_kept.cumsum(dtype=np.int32) - 1
        firsts, nexts = _decode_terms(self._terms[columns & (self._terms & _NEXT_WORD != 0)])
        mask = is_kept[self._word_ids]
        return Vocabulary(
            self._words.select(mask),
            renumbered[self._word_ids[mask]],
            _encode_pairs(renumbered[firsts], renumbered[nexts]),
        )

    def count(self, batch: WordSequences, word_ids: Ints | None = None) -> RowBlock:
        """Count the known terms. `word_ids` are those of the batch's words, if already known."""
        if word_ids is None:
            indices = _search_sorted(self._hashes, batch.words.compute_hashes())
            word_ids = _take_known(self._id_of_hash, indices)
        sequences = np.arange(len(batch.bounds) - 1, dtype=np.int32)
        rows = (sequences % batch.document_count).repeat(np.diff(batch.bounds))
        columns = _take_known(self._column_of_word, word_ids).take(batch.tokens)
        if len(self._terms) > len(self._word_ids):
            firsts, terms = _find_pairs(batch, word_ids)
            rows = np.concatenate([rows, rows[firsts]])
            columns = np.concatenate([columns, _search_sorted(self._terms, terms)])
        if columns.min(initial=0) == _UNKNOWN:
            is_known = columns != _UNKNOWN
            rows, columns = rows[is_known], columns[is_known]
        return _count_cells(rows, columns, batch.document_count, len(self))


def learn_vocabulary(
    batches: Sequence[WordSequences], *, pairs: bool
) -> tuple[Vocabulary, list[Ints]]:
    """The vocabulary of all the batches, and for each batch the ids of its words."""
    repeated = WordList.concatenate([batch.words for batch in batches])
    first_indices, indices = factorize(repeated.compute_hashes())
    is_first = np.zeros(len(indices), bool)
    is_first[first_indices] = True
    words = repeated.select(is_first)
    word_ids: Ints = np.empty(len(first_indices), np.int32)
    word_ids[words.argsort()] = np.arange(len(first_indices), dtype=np.int32)
    ends = np.cumsum([len(batch.words.lengths) for batch in batches])
    ids_by_batch = np.split(word_ids[indices], ends[:-1])
    terms: list[Ints] = [np.empty(0, np.int64)]
    if pairs:
        terms += [
            find_distinct(found)
            for _, found in map(_find_pairs, batches, ids_by_batch, strict=False)
        ]
    return Vocabulary(words, word_ids, find_distinct(np.concatenate(terms))), ids_by_batch


def stack_blocks(blocks: Iterable[RowBlock], column_count: int) -> Counts:
    from scipy.sparse import csr_matrix

    no_rows = RowBlock(*[np.empty(0, np.int32)] * 3)
    counts, columns, row_lengths = zip(no_rows, *blocks, strict=True)
    indptr = np.concatenate([[0], *row_lengths]).cumsum()
    arrays = np.concatenate(counts, dtype=np.int64), np.concatenate(columns), indptr
    return csr_matrix(arrays, shape=(len(indptr) - 1, column_count))


def _count_cells(rows: Ints, columns: Ints, row_count: int, column_count: int) -> RowBlock:
    """One sort orders the cells and makes duplicates adjacent."""
    bits = column_count.bit_length()
    cells: Ints = rows.astype(np.uint32 if row_count << bits < 1 << 32 else np.uint64)
    cells <<= bits
    cells |= columns.view(np.uint32)
    cells.sort()
    repeats = find_run_bounds(cells)
    cells = cells.take(repeats[:-1])
    row_bounds = cells.searchsorted(np.arange(row_count + 1, dtype=cells.dtype) << bits)
    cells &= (1 << bits) - 1
    return RowBlock(np.diff(repeats).astype(np.int32), cells.astype(np.int32), np.diff(row_bounds))


def _find_pairs(batch: WordSequences, word_ids: Ints) -> tuple[Ints, Ints]:
    """The tokens that begin a pair of known words, and those pairs' terms."""
    words = word_ids.take(batch.tokens)
    can_follow = np.append(words != _UNKNOWN, False)
    can_follow[batch.bounds] = False
    firsts = np.flatnonzero((words != _UNKNOWN) & can_follow[1:])
    return firsts, _encode_pairs(words[firsts], words[firsts + 1])


def _encode_pairs(firsts: Ints, nexts: Ints) -> Ints:
    terms: Ints = (firsts.astype(np.int64) << _WORD_SHIFT) + nexts + 1
    return terms


def _decode_terms(terms: Ints) -> tuple[Ints, Ints]:
    return terms >> _WORD_SHIFT, (terms & _NEXT_WORD) - 1


def _search_sorted(ordered: Ints, keys: Ints) -> Ints:
    """Each key's index in `ordered`, or _UNKNOWN. Sorted keys give better cache locality."""
    order = keys.argsort()
    indices = np.empty(len(keys), np.int32)
    indices[order] = ordered.searchsorted(keys[order])
    indices[ordered.take(indices, mode="clip") != keys] = _UNKNOWN
    return indices


def _take_known(values: Ints, indices: Ints) -> Ints:
    return np.where(indices == _UNKNOWN, indices, values.take(indices))
