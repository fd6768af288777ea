"""The one tokenizer: batches of documents to count matrices.

Each kind of feature hashes into a namespace of its own. The namespaces, and the lengths below that
define the features, are part of the model format.

A sort key is a row, a feature id and a code, so that one sort groups rows and brings repeats
together. A *tag* is a key without its id. The code stands for a kind and a block of the text.
"""

import string
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from spamfilter._support.arrays import (
    Floats,
    Ints,
    compute_offsets,
    concatenate_ranges,
    find_run_bounds,
)
from spamfilter.features.folding import fold_text
from spamfilter.features.matrix import (
    BLOCK_TOKENS,
    ID_BITS,
    VALUE_BITS,
    CountMatrix,
    Kind,
    pack_values,
)
from spamfilter.features.relations import extract_relations
from spamfilter.features.scan import MAX_TOKEN_BYTES, MIX, SEPARATOR, Tokens, load_bytes, mix_hash
from spamfilter.features.stemming import stem_tokens
from spamfilter.hyperparameters import DEFAULTS, Hyperparameters
from spamfilter.mail.document import Document
from spamfilter.settings import FEATURE_VERSION

FIELDS = ("", "subject:", "from:", "link:", "part:", "header:")
PROSE_FIELDS = 2  # where punctuation counts and stemming applies

_CODE_BITS = 6
_ROW_SHIFT = ID_BITS + _CODE_BITS
MAX_ROWS = 1 << 64 - _ROW_SHIFT
_ROW_TAGS = np.arange(MAX_ROWS + 1, dtype=np.uint64) << np.uint64(_ROW_SHIFT)
_KIND_TAGS = [_ROW_TAGS + kind.value for kind in Kind]
_ROW_CELLS = np.arange(MAX_ROWS) << _CODE_BITS
# A field's code is its kind. The rest are the text's blocks, last to first, and then its first
# blocks again for words. Of a repeated feature, the highest code is kept.
_WORD_BLOCKS = 10
_FIRST_BLOCK_CODE = (1 << _CODE_BITS) - 1 - _WORD_BLOCKS
_LAST_BLOCK = _FIRST_BLOCK_CODE - len(Kind)
_CODED_KINDS = np.array([*Kind, *[Kind.TEXT] * (_LAST_BLOCK + 1), *[Kind.WORD] * _WORD_BLOCKS])
_CODED_BLOCKS = np.r_[[0] * len(Kind), _LAST_BLOCK:-1:-1, _WORD_BLOCKS - 1 : -1 : -1]
_FIELD_CODES = np.array(
    [[_FIRST_BLOCK_CODE, Kind.SUBJECT, Kind.SENDER, Kind.LINK, Kind.ROUTING, Kind.ROUTING]],
    np.uint64,
).T
_RELATION_CODES = np.array([Kind.RELATION, Kind.RELATION_PAIR], np.uint64)
_POSITION_BLOCKS = np.arange(_LAST_BLOCK + 1, dtype=np.uint8).repeat(BLOCK_TOKENS)
# By a token's first byte, what makes its code a word's. E2, EF and F0 begin symbols.
_WORD_OFFSETS = np.zeros(256, np.uint8)
_WORD_OFFSETS[[*string.ascii_lowercase.encode(), *range(0xC3, 0xE2), *range(0xE3, 0xEF)]] = (
    _WORD_BLOCKS
)

_NAMESPACES = mix_hash(np.arange(1, 13, dtype=np.uint64))
_WORD, _PAIR, _LENGTH, _TRIGRAM, _SHAPE, _PREFIX, _SUFFIX = map(np.array, _NAMESPACES[:7])
_FOUR_GRAM, _MEASURE, _GREETING, _CLOSING, _RELATION = map(np.array, _NAMESPACES[7:])
_SALTS = mix_hash(_NAMESPACES[: len(FIELDS)])
_FINAL_MIX, _CODE_SHIFT = (np.array(each, np.uint64) for each in (0xD6E8FEB86659FD93, _CODE_BITS))

_OPENING_TOKENS, _AFFIXED_TOKENS, _SPELLED_TOKENS = 36, 135, 16
_GREETING_PAIRS, _CLOSING_PAIRS = 3, 6
_SPELLED_TOKEN_BYTES, _MEASURED_CHARACTERS = 24, 160
_LENGTH_NAMES = "(text length)", "(subject length)"
_MEASURE_NAMES = "(small letters)", "(capitals)", "(digits)", "(punctuation)"
_LOWER = bytes(range(256)).lower()
_LOWER_WORDS = bytes(32 if chr(byte) in string.punctuation else byte for byte in _LOWER)
_DIGITS_ALIKE = bytes.maketrans(b"123456789\xff" + bytes(range(32)), b"0" * 9 + b" " * 33)


def _get_tally(character: str) -> int:
    """A one in the byte of the character's measure, so that one sum gives all four."""
    if character.isspace() or not character.isprintable():
        return 0
    if character.isupper():
        return 1 << 8
    return 1 << 16 if character.isdigit() else 1 if character.isalpha() else 1 << 24


# Up to the end of Cyrillic. All later characters count as the last, a small letter.
_TALLIES = np.array([_get_tally(chr(code)) for code in range(0x460)], np.uint32)


class Tokenizer(NamedTuple):
    rich: bool = True
    """Whether pairs, measures and spelling join the words."""
    weighted: bool = True
    """Whether a value is a feature weight, rather than the number of occurrences."""
    headers: bool = True
    """Whether sender, routing and MIME structure join the subject, text and links."""
    stem: str | None = None
    version: int = FEATURE_VERSION
    """Of the rich features."""
    hyperparameters: Hyperparameters = DEFAULTS

    def transform(self, documents: Sequence[Document]) -> CountMatrix:
        """One row for each of up to MAX_ROWS documents."""
        if not 0 < len(documents) <= MAX_ROWS:
            raise ValueError(f"a batch has from 1 to {MAX_ROWS} documents, got {len(documents)}")
        batch = _TokenizedBatch(get_field_texts(documents, headers=self.headers), self.stem)
        features = self._extract(batch, documents)
        keys = _compute_ids(np.concatenate([kind.hashes for kind in features]))
        keys <<= _CODE_SHIFT
        keys |= np.concatenate([kind.tags for kind in features])
        keys.sort()
        repeats = find_run_bounds(keys >> _CODE_SHIFT)
        keys = keys.take(repeats[1:] - 1)
        indptr = keys.searchsorted(_ROW_TAGS[: len(documents) + 1])
        indptr[-1] = len(keys)
        if self.weighted:
            cells = keys.view(np.int64) & (1 << _CODE_BITS) - 1
            cells |= _ROW_CELLS[: len(documents)].repeat(indptr[1:] - indptr[:-1])
            table = _make_value_table(self.hyperparameters)
            values = table.take(batch.text_lengths, axis=0, mode="clip").take(cells)
        else:
            values = np.diff(repeats).clip(max=0xFFFF).astype(np.uint16)
        keys >>= _CODE_SHIFT
        keys <<= VALUE_BITS
        keys |= values
        return CountMatrix(keys, indptr)

    def get_feature_names(self, document: Document) -> dict[int, tuple[str, ...]]:
        """By id, for both readings: the word, pair or relations that each feature comes from."""
        documents = [document, document.second] if document.second else [document]
        batch = _TokenizedBatch(get_field_texts(documents, headers=self.headers), self.stem)
        names: dict[int, tuple[str, ...]] = {}
        for kind in self._extract(batch, documents):
            ids, indices = np.unique(_compute_ids(kind.hashes), return_index=True)
            names.update(zip(ids.tolist(), map(kind.get_names, indices.tolist()), strict=True))
        return names

    def find_windows(
        self, texts: Sequence[str], get_weights: Callable[[CountMatrix], Floats]
    ) -> Iterator[str]:
        """Of each text, the run of tokens whose words and pairs have the highest total weight."""
        batch = _TokenizedBatch([texts], self.stem)
        ids = _compute_ids(batch.hash_words_and_pairs())
        weights = get_weights(CountMatrix(ids.ravel() << VALUE_BITS, 2 * batch.tokens.bounds))
        for first, end in pairwise(batch.tokens.bounds.tolist()):
            sums = np.zeros(end - first + 1)  # of the tokens before each
            sums[1:] = weights[2 * first : 2 * end].cumsum()[1::2]
            stop = int((sums - np.minimum.accumulate(sums)).argmax())
            start = int(sums[: stop + 1].argmin())
            yield batch.tokens.decode_range(first + start, first + stop)

    def _extract(self, batch: _TokenizedBatch, documents: Sequence[Document]) -> list[_Features]:
        if not self.rich:
            return [batch.extract_words(len(FIELDS))]
        # In routing headers, the last field, single words add nothing to their pairs.
        features = [batch.extract_words(len(FIELDS) - 1), batch.extract_pairs()]
        features.append(batch.extract_shapes())
        if self.version == 1:
            features += batch.extract_lengths(), batch.extract_grams(3, _OPENING_TOKENS)
        else:
            features += batch.extract_measures(), batch.extract_grams(4, _SPELLED_TOKENS)
            features += batch.extract_affixes() + batch.extract_edges()
        if self.weighted and self.headers and any(names := [*map(extract_relations, documents)]):
            features.append(_make_relation_features(names))
        return features


@cache
def _make_value_table(parameters: Hyperparameters) -> Ints:
    """The value of each code (column) in a text of each length (row)."""
    by_kind = np.ones(len(Kind))
    by_kind[[Kind.MEASURE, Kind.SPELLING]] = parameters.measure_weight, parameters.spelling_weight
    by_kind[Kind.RELATION :] = parameters.relation_weight, parameters.relation_pair_weight
    decay = 1 + _CODED_BLOCKS * BLOCK_TOKENS / parameters.position_decay
    is_diluted = (_CODED_KINDS == Kind.SPELLING) | (_CODED_KINDS == Kind.SHAPE)
    dilution = 1 + np.arange(512)[:, None] * is_diluted / parameters.short_text_length
    return pack_values(_CODED_KINDS, by_kind[_CODED_KINDS] / decay / dilution, _CODED_BLOCKS)


def _compute_ids(hashes: Ints) -> Ints:
    ids = hashes * _FINAL_MIX
    ids >>= VALUE_BITS
    return ids


class _Features(NamedTuple):
    hashes: Ints
    tags: Ints
    get_names: Callable[[int], tuple[str, ...]]


def compute_relation_ids(names: Sequence[str]) -> Ints:
    return _compute_ids(_hash_relations(tuple(names))[0, : len(names)]).view(np.int64)


@lru_cache(4096)
def _hash_relations(names: tuple[str, ...]) -> Ints:
    """Two rows, of hashes and of codes, for the relations and then for their pairs."""
    singles = mix_hash(np.array([zlib.crc32(name.encode()) for name in names], np.uint64))
    singles = mix_hash(singles + _RELATION)
    order = np.arange(len(names))
    pairs = (singles[:, None] + singles)[order[:, None] < order]
    return np.array(
        [np.concatenate([singles, pairs]), _RELATION_CODES.repeat([len(singles), len(pairs)])]
    )


def _make_relation_features(names: list[tuple[str, ...]]) -> _Features:
    hashed = list(map(_hash_relations, names))
    hashes, tags = np.concatenate(hashed, axis=1)
    tags += _ROW_TAGS[: len(names)].repeat([row.shape[1] for row in hashed])
    groups = (group for row in names for size in (1, 2) for group in combinations(row, size))
    listed: list[tuple[str, ...]] = []

    def get_names(index: int) -> tuple[str, ...]:
        listed.extend(groups)  # only the first call finds any
        return listed[index]

    return _Features(hashes, tags, get_names)


def get_field_texts(documents: Sequence[Document], *, headers: bool) -> list[Sequence[str]]:
    """For each of FIELDS, its text in each document. The subject also opens the text."""
    if not headers:
        documents = [Document(d.text, d.subject, links=d.links) for d in documents]
    bodies, subjects, *others = list(zip(*documents, strict=True))[: len(FIELDS)]
    if any(subjects):
        bodies = tuple([f"{d.subject} {d.text}" if d.subject else d.text for d in documents])
    return [bodies, subjects, *others]


def tokenize(fields: Sequence[Sequence[str]]) -> Tokens:
    return Tokens(
        _join_texts(texts, _LOWER if field < PROSE_FIELDS else _LOWER_WORDS)
        for field, texts in enumerate(fields)
    )


def _join_texts(texts: Sequence[str], translation: bytes) -> bytes:
    if not any(texts):
        return SEPARATOR * (len(texts) - 1)
    encoded = [text.encode() if text.isascii() else fold_text(text) for text in texts]
    return SEPARATOR.join(encoded).translate(translation)


class _TokenizedBatch:
    """The tokens of a batch of documents, field after field, and the features made from them."""

    def __init__(self, fields: Sequence[Sequence[str]], stem: str | None) -> None:
        self._texts, self._size = fields[0], len(fields[0])
        self.tokens = tokens = tokenize(fields)
        self._lengths = tokens.bounds[1:] - tokens.bounds[:-1]
        self._field_bounds = tokens.bounds[:: self._size]
        self._text_starts = tokens.bounds[: self._size]
        self.text_lengths = self._lengths[: self._size]
        if stem:
            stem_tokens(tokens, int(self._field_bounds[min(PROSE_FIELDS, len(fields))]), stem)
        self._hashes = _SALTS[: len(fields)].repeat(
            self._field_bounds[1:] - self._field_bounds[:-1]
        )
        self._hashes += tokens.hashes
        self._pair_hashes = self._hashes[:-1] * MIX
        self._pair_hashes += tokens.hashes[1:]
        self._first_bytes = tokens.bytes.take(tokens.starts[: self._field_bounds[1]])

        self._blocks = _POSITION_BLOCKS.take(concatenate_ranges(0, self.text_lengths), mode="clip")
        self._tags = (_ROW_TAGS[: self._size] + _FIELD_CODES[: len(fields)]).repeat(self._lengths)
        self._tags[: len(self._blocks)] -= self._blocks

    def extract_words(self, field_count: int) -> _Features:
        end = self._field_bounds[field_count]
        tags = self._tags[:end].copy()
        is_early = self._blocks < _WORD_BLOCKS
        tags[: len(is_early)] += _WORD_OFFSETS.take(self._first_bytes) * is_early
        return _Features(self._hashes[:end] + _WORD, tags, self._get_word)

    def extract_pairs(self) -> _Features:
        is_first = np.zeros(len(self._tags) + 1, bool)
        is_first[self.tokens.bounds] = True
        (firsts,) = (~is_first[1:]).nonzero()  # no pair spans two texts
        return self._make_pairs(firsts, _PAIR, self._tags.take(firsts))

    def hash_words_and_pairs(self) -> Ints:
        """A row for each token: its hash as a word, and that of its pair with the next token."""
        pairs = np.zeros_like(self._hashes)
        pairs[:-1] = self._pair_hashes + _PAIR
        pairs[self.tokens.bounds[self.tokens.bounds > 0] - 1] = 0  # no pair spans two texts
        return np.column_stack([self._hashes + _WORD, pairs])

    def extract_edges(self) -> list[_Features]:
        """The text's first and last pairs once more: greetings and signatures."""
        pair_counts = np.maximum(self.text_lengths - 1, 0)
        first = np.minimum(pair_counts, _GREETING_PAIRS)
        last = np.minimum(pair_counts, _CLOSING_PAIRS)
        greetings = concatenate_ranges(self._text_starts, first)
        closings = concatenate_ranges(self._text_starts + pair_counts - last, last)
        return [
            self._make_pairs(greetings, _GREETING, self._make_tags(Kind.AFFIX, first)),
            self._make_pairs(closings, _CLOSING, self._make_tags(Kind.AFFIX, last)),
        ]

    def extract_lengths(self) -> _Features:
        """Of the text and of the subject, in tokens."""
        return self._bin_amounts(self._lengths.reshape(-1, self._size).T, _LENGTH, _LENGTH_NAMES)

    def extract_measures(self) -> _Features:
        """How many of the first characters are of each sort, as they were written."""
        texts = [text.lstrip()[:_MEASURED_CHARACTERS] for text in self._texts]
        openings = np.array(texts, f"U{_MEASURED_CHARACTERS}")
        tallies = _TALLIES.take(openings[:, None].view(np.uint32), mode="clip")
        amounts = tallies.sum(axis=1, dtype="<u4", keepdims=True).view(np.uint8)
        return self._bin_amounts(amounts, _MEASURE, _MEASURE_NAMES)

    def extract_grams(self, gram_length: int, token_count: int) -> _Features:
        """Character n-grams of the first tokens, all digits alike: "v1agra", prices, numbers."""
        chosen, counts = self._select_opening(token_count)
        starts, widths = self.tokens.starts.take(chosen), self.tokens.widths.take(chosen)
        is_spaced = starts != self.tokens.ends.take(chosen - 1)
        widths = np.minimum(widths, _SPELLED_TOKEN_BYTES) + is_spaced
        spaced = self.tokens.bytes.take(concatenate_ranges(starts - is_spaced, widths)).tobytes()
        opening = np.frombuffer(spaced.translate(_DIGITS_ALIKE) + bytes(8), np.uint8)
        offsets = compute_offsets(widths)

        (characters,) = (opening & 0xC0 != 0x80).nonzero()
        bounds = characters.searchsorted(offsets.take(compute_offsets(counts)))
        counts = np.maximum(bounds[1:] - bounds[:-1] - (gram_length - 1), 0)
        grams = concatenate_ranges(bounds[:-1], counts)
        starts, ends = characters.take(grams), characters[gram_length:].take(grams)
        hashes = mix_hash(load_bytes(opening, starts, ends - starts))
        hashes += {3: _TRIGRAM, 4: _FOUR_GRAM}[gram_length]

        def get_names(gram: int) -> tuple[str, ...]:
            middle = (starts[gram] + ends[gram] - 1) // 2
            return self._get_word(chosen[offsets.searchsorted(middle, "right") - 1])

        return _Features(hashes, self._make_tags(Kind.SPELLING, counts), get_names)

    def extract_shapes(self) -> _Features:
        """Each opening token's length, and whether it begins with a digit."""
        chosen, counts = self._select_opening(_OPENING_TOKENS)
        is_number = self._first_bytes.take(chosen) - ord("0") < 10
        hashes = mix_hash((2 * self.tokens.widths.take(chosen) + is_number).view(np.uint64))
        tags = self._make_tags(Kind.SHAPE, counts)
        return _Features(hashes + _SHAPE, tags, lambda index: self._get_word(chosen[index]))

    def extract_affixes(self) -> list[_Features]:
        """How early words begin and end, which joins their forms. Short texts have n-grams."""
        tokens = self.tokens
        chosen, _ = self._select_opening(_AFFIXED_TOKENS * (self.text_lengths > _OPENING_TOKENS))
        if not len(chosen):
            return []
        letter = 1 + (self._first_bytes.take(chosen) >> 7)  # in bytes, roughly
        (long,) = (tokens.widths.take(chosen) > 4 * letter).nonzero()
        chosen, letter = chosen.take(long), letter.take(long)
        prefixes = load_bytes(tokens.bytes, tokens.starts.take(chosen), 4 * letter)
        suffixes = load_bytes(tokens.bytes, tokens.ends.take(chosen) - 3 * letter, 3 * letter)
        tags = self._tags.take(chosen) & _ROW_TAGS[MAX_ROWS - 1] | Kind.AFFIX.value
        return [
            _Features(mix_hash(affixes) + namespace, tags, lambda i: self._get_word(chosen.item(i)))
            for affixes, namespace in ((prefixes, _PREFIX), (suffixes, _SUFFIX))
        ]

    def _make_tags(self, kind: Kind, counts: Ints | int) -> Ints:
        """`counts` says how many are each document's."""
        return _KIND_TAGS[kind][: self._size].repeat(counts)

    def _make_pairs(self, firsts: Ints, namespace: Ints, tags: Ints) -> _Features:
        hashes = self._pair_hashes.take(firsts)
        hashes += namespace

        def get_names(pair: int) -> tuple[str, ...]:
            (prefixed, words), first = self._names, firsts.item(pair)
            return (f"{prefixed[first]} {words[first + 1]}",)

        return _Features(hashes, tags, get_names)

    def _bin_amounts(self, amounts: Ints, namespace: Ints, names: Sequence[str]) -> _Features:
        """A feature for each name's column, to the nearest half power of two."""
        bins = np.frexp((amounts[:, : len(names)] + 1.0) ** 2)[1].astype(np.uint64)
        hashes = mix_hash(bins + _SALTS[: len(names)]).ravel() + namespace
        tags = self._make_tags(Kind.MEASURE, len(names))
        return _Features(hashes, tags, lambda index: (names[index % len(names)],))

    def _select_opening(self, max_count: Ints | int) -> tuple[Ints, Ints]:
        """The first tokens of each text, and how many are each text's."""
        counts = np.minimum(self.text_lengths, max_count)
        return concatenate_ranges(self._text_starts, counts), counts

    def _get_word(self, token: int) -> tuple[str, ...]:
        return (self._names[0][token],)

    @cached_property
    def _names(self) -> tuple[list[str], list[str]]:
        """Each token with its field's prefix, and without."""
        tokens = self.tokens
        ends = np.minimum(tokens.ends, tokens.starts + MAX_TOKEN_BYTES)
        spans = zip(tokens.starts.tolist(), ends.tolist(), strict=True)
        words = [tokens.buffer[start:end].decode(errors="ignore") for start, end in spans]
        prefixes = np.array(FIELDS, object).repeat(np.diff(self._field_bounds))
        return (prefixes + np.array(words, object)).tolist(), words
