"""Texts or raw mail to a SciPy matrix of word counts."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from importlib import import_module
from numbers import Integral
from typing import Any, Self

import numpy as np

from spamfilter._support.arrays import Objects
from spamfilter._support.estimator import Estimator, iterate_messages, resolve_job_count
from spamfilter._support.workers import Workers
from spamfilter.features.extract import Message, split_into_batches
from spamfilter.features.stop_words import parse_stop_words
from spamfilter.features.vocabulary import Counts, RowBlock, learn_vocabulary, stack_blocks
from spamfilter.features.words import WordReader

# Small enough for a batch's arrays to stay in the processor's cache.
_BATCH_CHARACTERS, _BATCH_DOCUMENTS = 1 << 18, 4000


class Vectorizer(Estimator):
    """A row for each document and, in alphabetical order, a column for each word that `fit` saw.

    Case is folded, and each symbol is a word of its own:

    >>> vectorizer = Vectorizer()
    >>> vectorizer.fit_transform(["Cash, cash now!", "Lunch now"]).toarray()
    array([[1, 1, 2, 0, 1],
           [0, 0, 0, 1, 1]])
    >>> vectorizer.get_feature_names_out().tolist()
    ['!', ',', 'cash', 'lunch', 'now']
    >>> vectorizer.transform(["cash for lunch"]).toarray()
    array([[0, 0, 1, 1, 0]])

    A `str` is always plain text, unless `mail` is set. `bytes` are raw mail.
    """

    def __init__(
        self,
        *,
        pairs: bool = False,
        binary: bool = False,
        min_df: float = 1,
        stop_words: str | Collection[str] | None = None,
        stem: str | None = None,
        mail: bool = False,
        headers: bool = True,
        jobs: int | None = 1,
    ) -> None:
        self.pairs = pairs
        """Whether each two neighbouring words get a column too."""
        self.binary = binary
        """Whether a cell is 1 for any count above 0."""
        self.min_df = min_df
        """The fewest documents that a word must be in: a count, or as a float a fraction."""
        self.stop_words = stop_words
        """Words to leave out, or "english"."""
        self.stem = stem
        """The language of one of nltk's Snowball stemmers."""
        self.mail = mail
        """Whether a `str` is raw mail too."""
        self.headers = headers
        """Whether a mail's sender, routing and MIME structure join its subject, text and links."""
        self.jobs = jobs
        """The number of processes; None or -1 for one per core."""

    def fit(self, X: Iterable[Message], y: object = None) -> Self:
        """Learn the vocabulary of the documents `X`."""
        self._fit_vocabulary(X)
        return self

    def fit_transform(self, X: Iterable[Message], y: object = None) -> Counts:
        """Learn the vocabulary and count it, in one pass over the documents."""
        return self._wrap_output(self._fit_vocabulary(X), X)

    def _fit_vocabulary(self, X: Iterable[Message]) -> Counts:
        if not (self.min_df >= 0 if isinstance(self.min_df, Integral) else 0 <= self.min_df <= 1):
            raise ValueError(f"min_df must be an int >= 0 or a float in [0, 1], got {self.min_df}")
        reader = WordReader(self.mail, self.headers, parse_stop_words(self.stop_words), self.stem)
        batches = list(Workers(resolve_job_count(self.jobs)).map(reader.read, _batch_documents(X)))
        if not any(len(batch.tokens) for batch in batches):
            raise ValueError("empty vocabulary: the documents have no words, or only stop words")
        vocabulary, word_ids = learn_vocabulary(batches, pairs=self.pairs)
        # Each batch is freed as soon as it is counted.
        blocks = (vocabulary.count(batches.pop(0), ids) for ids in word_ids)
        counts = self._build_matrix(blocks, len(vocabulary))
        min_count = self.min_df * (1 if isinstance(self.min_df, Integral) else counts.shape[0])
        if min_count > 1:
            is_common = np.bincount(counts.indices) >= min_count
            if not is_common.any():
                raise ValueError(
                    f"empty vocabulary: no word is in {min_count:g} documents (min_df)"
                )
            vocabulary, counts = vocabulary.select(is_common), counts[:, np.flatnonzero(is_common)]
        self._reader, self._vocabulary = reader, vocabulary
        vars(self).pop("vocabulary_", None)
        return counts

    def transform(self, X: Iterable[Message]) -> Counts:
        """Count the words of the vocabulary in each document. Other words are ignored."""
        self._check_fitted()
        workers = Workers(resolve_job_count(self.jobs))
        read, count = self._reader.read, self._vocabulary.count
        blocks = workers.map(lambda batch: count(read(batch)), _batch_documents(X))
        return self._wrap_output(self._build_matrix(blocks, len(self._vocabulary)), X)

    def set_output(self, *, transform: str | None = None) -> Self:
        """With "pandas", the counts are a sparse data frame with a column for each word."""
        if transform not in (None, "default", "pandas"):
            raise ValueError(
                f'sparse counts need transform="default" or "pandas", got {transform!r}'
            )
        if transform:
            self._sklearn_output_config = {"transform": transform}  # `clone` copies this name
        return self

    def get_feature_names_out(self, input_features: object = None) -> Objects:
        """The word of each column."""
        self._check_fitted()
        return self._vocabulary.get_names()

    @cached_property
    def vocabulary_(self) -> dict[str, int]:
        """The column of each word. It is built lazily, because it takes the most memory."""
        return {word: column for column, word in enumerate(self._vocabulary.get_names())}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_vocabulary")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _wrap_output(self, counts: Counts, X: Any) -> Any:
        if getattr(self, "_sklearn_output_config", None) != {"transform": "pandas"}:
            return counts
        pandas = import_module("pandas")
        index = X.index if isinstance(X, pandas.Series | pandas.DataFrame) else None
        return pandas.DataFrame.sparse.from_spmatrix(counts, index, self.get_feature_names_out())

    def _build_matrix(self, blocks: Iterable[RowBlock], column_count: int) -> Counts:
        counts = stack_blocks(blocks, column_count)
        if self.binary:
            counts.data[:] = 1
        return counts


def _batch_documents(X: Iterable[Message]) -> Iterator[list[Message]]:
    return split_into_batches(iterate_messages(X), _BATCH_CHARACTERS, _BATCH_DOCUMENTS)
