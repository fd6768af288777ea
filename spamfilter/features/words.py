"""Batches of texts or mail as sequences of word ids, with no Python object per word."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from spamfilter._support.arrays import Bools, Ints, concatenate_ranges, factorize
from spamfilter.features.extract import Message, to_bytes
from spamfilter.features.scan import MAX_TOKEN_BYTES, hash_spans, load_bytes
from spamfilter.features.stemming import get_stemmer
from spamfilter.features.tokenizer import FIELDS, PROSE_FIELDS, get_field_texts, tokenize
from spamfilter.mail.document import Document, normalize_message, read_document

_SPACE = ord(" ")


class WordList(NamedTuple):
    """Words packed in one buffer, without the overhead of about 60 bytes for each `str`."""

    text: bytes
    """The words in UTF-8, each followed by a space."""
    lengths: Ints

    @classmethod
    def from_strings(cls, words: Sequence[str]) -> Self:
        encoded = [word.encode() for word in words]
        return cls(b" ".join([*encoded, b""]), np.fromiter(map(len, encoded), np.uint8))

    @classmethod
    def from_spans(cls, data: Ints, starts: Ints, lengths: Ints) -> Self:
        text = data.take(concatenate_ranges(starts, lengths + 1))
        text[(lengths + 1).cumsum() - 1] = _SPACE
        return cls(text.tobytes(), lengths.astype(np.uint8))

    @classmethod
    def concatenate(cls, lists: Sequence[Self]) -> Self:
        texts, lengths = zip(*lists, strict=True)
        return cls(b"".join(texts), np.concatenate(lengths))

    def select(self, mask: Bools) -> WordList:
        text = np.frombuffer(self.text, np.uint8)[mask.repeat(self.lengths + 1)]
        return WordList(text.tobytes(), self.lengths[mask])

    def tolist(self) -> list[str]:
        return self.text.decode(errors="ignore").split(" ")[:-1]

    def compute_hashes(self) -> Ints:
        return hash_spans(*self._get_spans())

    def argsort(self) -> Ints:
        """Alphabetical order, by a radix sort on 8 bytes at a time, the last ones first."""
        data, starts, lengths = self._get_spans()
        last_chunks = (lengths - 1) // 8
        order = np.empty(0, np.intp)
        for chunk in range(last_chunks.max(initial=0), -1, -1):
            order = np.concatenate([np.flatnonzero(last_chunks == chunk), order])
            keys = load_bytes(data, starts[order] + 8 * chunk, lengths[order] - 8 * chunk)
            order = order[keys.byteswap(inplace=True).argsort(kind="stable")]
        return order

    def _get_spans(self) -> tuple[Ints, Ints, Ints]:
        starts = (self.lengths + 1).cumsum(dtype=np.intp) - self.lengths - 1
        return np.frombuffer(self.text + bytes(8), np.uint8), starts, self.lengths


class WordSequences(NamedTuple):
    """The words of some documents in reading order, as one sequence for each field of each."""

    words: WordList
    tokens: Ints
    """For each token, its index in `words`."""
    bounds: Ints
    """Each sequence's offset, then the end. Sequence i is of document i % document_count."""
    document_count: int


class WordReader(NamedTuple):
    mail: bool = False
    """Whether a `str` is raw mail, as `bytes` always are."""
    headers: bool = True
    stop_words: frozenset[str] = frozenset()
    stem: str | None = None

    def read(self, messages: Sequence[Message]) -> WordSequences:
        fields = self._extract_field_texts(messages)
        tokens = tokenize(fields)
        field_bounds = tokens.bounds[:: len(messages)]
        keys = tokens.hashes
        for start in field_bounds[1:-1]:  # the same word in another field is another word
            keys[start:] += np.uint64(1)
        first_indices, word_ids = factorize(keys)
        starts = tokens.starts[first_indices]
        lengths = np.minimum(tokens.widths[first_indices], MAX_TOKEN_BYTES)
        words = WordList.from_spans(tokens.bytes, starts, lengths)
        sequences = WordSequences(words, word_ids, tokens.bounds, len(messages))
        if len(fields) == 1 and not self.stop_words and not self.stem:
            return sequences
        return self._normalize_words(
            sequences, field_bounds.searchsorted(first_indices, side="right") - 1
        )

    def _extract_field_texts(self, messages: Sequence[Message]) -> Sequence[Sequence[str]]:
        texts = [message for message in messages if isinstance(message, str)]
        if len(texts) == len(messages) and not self.mail:
            return [texts]
        return get_field_texts(list(map(self._read_document, messages)), headers=self.headers)

    def _read_document(self, message: Message) -> Document:
        if isinstance(message, str) and not self.mail:
            return Document(message)
        return read_document(*normalize_message(to_bytes(message)))

    def _normalize_words(self, sequences: WordSequences, fields: Ints) -> WordSequences:
        """Without stop words, and with each other word stemmed and prefixed with its field."""
        names = list(
            map(self._format_word, sequences.words.tolist(), fields.tolist(), strict=False)
        )
        is_kept = np.array(list(map(bool, names)), bool)
        kept = np.flatnonzero(is_kept[sequences.tokens])
        return sequences._replace(
            words=WordList.from_strings(list(filter(None, names))),
            tokens=(is_kept.cumsum(dtype=np.int32) - 1)[sequences.tokens[kept]],
            bounds=kept.searchsorted(sequences.bounds),
        )

    def _format_word(self, word: str, field: int) -> str:
        if field < PROSE_FIELDS and word in self.stop_words:
            return ""
        if field < PROSE_FIELDS and self.stem:
            word = get_stemmer(self.stem)(word)
        return FIELDS[field] + word
