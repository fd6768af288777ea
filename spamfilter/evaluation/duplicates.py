"""Finding messages that repeat each other, whose scores in a test are optimistic."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from spamfilter._support.arrays import Ints
from spamfilter.mail.document import Document

MIN_BODY_LENGTH = 100
"""A body with fewer characters, such as "see attached", does not identify a message."""


def compute_content_keys(documents: Iterable[Document]) -> Ints:
    """A hash of each document's decoded text, without case and white space.

    Headers are ignored, because copies of one message differ in recipient, route and often subject.
    """
    hashes = []
    for document in documents:
        text = "".join(document.text.split())
        if len(text) < MIN_BODY_LENGTH:
            text = "\0".join([text, document.subject, document.links])
        hashes.append(blake2b(text.lower().encode(errors="replace"), digest_size=8).digest())
    return np.frombuffer(b"".join(hashes), np.int64)


def count_duplicates(keys: Ints, splits: Iterable[tuple[Ints, Ints]]) -> int:
    """The number of test rows whose key is also that of a training row of the same split."""
    return sum(int(np.isin(keys[test], keys[training]).sum()) for training, test in splits)
