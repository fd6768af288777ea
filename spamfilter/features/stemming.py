"""Snowball stemming, once per distinct word."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from spamfilter.errors import InputError
from spamfilter.features.scan import Tokens, hash_spans


@cache
def get_stemmer(language: str) -> Callable[[str], str]:
    from nltk.stem.snowball import SnowballStemmer

    if language not in SnowballStemmer.languages:
        choices = ", ".join(SnowballStemmer.languages)
        raise InputError(f"cannot stem {language!r}; the languages are {choices}")
    return lru_cache(maxsize=200_000)(SnowballStemmer(language).stem)


def stem_tokens(tokens: Tokens, count: int, language: str) -> None:
    """Give each of the first `count` tokens the hash of its stem."""
    _, first, inverse = np.unique(tokens.hashes[:count], return_index=True, return_inverse=True)
    stem = get_stemmer(language)
    stems = [stem(tokens.decode(token)).encode() for token in first.tolist()]
    lengths = np.array([len(word) for word in stems], dtype=np.intp)
    data = np.frombuffer(b"".join([*stems, bytes(8)]), np.uint8)
    tokens.hashes[:count] = hash_spans(data, lengths.cumsum() - lengths, lengths)[inverse]
