"""Finding and hashing the tokens of many texts at once, with no Python object per token.

Models hold these hashes, so any change to them makes a new model format.
"""

import string
from collections.abc import Iterable

import numpy as np

from spamfilter._support.arrays import Bools, Ints

SEPARATOR = b"\xff"  # never part of UTF-8
MAX_TOKEN_BYTES = 48
# Constants are arrays of no dimensions: converting a scalar doubles the time of a small operation.
MIX, _HALF_BITS = np.array(0x9E3779B97F4A7C15, np.uint64), np.array(32, np.uint64)
_SPACE, _LETTER, _SOLITARY, _CONTINUATION = (np.array(kind, np.uint8) for kind in range(4))
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], dtype=np.uint64)


def _classify_byte(byte: int) -> Ints:
    if byte <= 0x20 or byte in (0x7F, SEPARATOR[0]):
        return _SPACE
    if 0x80 <= byte < 0xC0:
        return _CONTINUATION
    # These first bytes begin symbols, emoji and the scripts that put no spaces between words.
    # Each such character is a token, which makes pairs of tokens into character bigrams.
    if chr(byte) in string.punctuation or byte == 0xC2 or byte >= 0xE2:
        return _SOLITARY
    return _LETTER


_KINDS = bytes(map(_classify_byte, range(256)))


class Tokens:
    """The tokens of some texts: words, and single symbols. SEPARATOR also divides texts."""

    def __init__(self, texts: Iterable[bytes]) -> None:
        self.buffer = SEPARATOR.join([b"", *texts, bytes(8)])
        self.bytes = np.frombuffer(self.buffer, np.uint8)
        self.starts, self.ends = _find_edges(np.frombuffer(self.buffer.translate(_KINDS), np.uint8))
        # The tokens of text i are those from bounds[i] up to bounds[i + 1].
        self.bounds = self.starts.searchsorted((self.bytes == SEPARATOR[0]).nonzero()[0])
        self.widths = self.ends - self.starts
        self.hashes = hash_spans(self.bytes, self.starts, self.widths)

    def decode(self, token: int) -> str:
        start = self.starts[token]
        end = min(self.ends[token], start + MAX_TOKEN_BYTES)
        return self.buffer[start:end].decode(errors="ignore")

    def decode_range(self, first: int, end: int) -> str:
        """The text from token `first` up to token `end`."""
        span = slice(self.starts[first], self.ends[end - 1]) if first < end else slice(0)
        return self.buffer[span].decode(errors="ignore")


def _find_edges(kinds: Ints) -> tuple[Ints, Ints]:
    begins: Bools = kinds == _SOLITARY
    space, continuation = kinds == _SPACE, kinds == _CONTINUATION
    breaks_word = begins.copy()
    for _ in range(3 * continuation.any()):  # the longest tail of a UTF-8 character
        breaks_word[1:] |= breaks_word[:-1] & continuation[1:]
    breaks_word |= space
    begins[1:] |= breaks_word[:-1] > breaks_word[1:]
    is_last = (space | begins)[1:] > space[:-1]
    return begins.nonzero()[0], is_last.nonzero()[0] + 1


def load_bytes(data: Ints, starts: Ints, lengths: Ints) -> Ints:
    """Up to 8 bytes from each start, as one integer. `data` must end in 8 bytes of padding."""
    unaligned = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    words: Ints = unaligned[starts]
    words &= _LOW_BYTES.take(lengths, mode="clip")
    return words


def mix_hash(values: Ints) -> Ints:
    values = values * MIX
    values ^= values >> _HALF_BITS
    return values


def hash_spans(data: Ints, starts: Ints, lengths: Ints) -> Ints:
    hashes = mix_hash(load_bytes(data, starts, lengths))
    (longer,) = (lengths > 8).nonzero()
    for offset in range(8, MAX_TOKEN_BYTES, 8):
        if not len(longer):
            break
        left = lengths[longer] - offset
        hashes[longer] = mix_hash(hashes[longer] + load_bytes(data[offset:], starts[longer], left))
        longer = longer[left > 8]
    return hashes
