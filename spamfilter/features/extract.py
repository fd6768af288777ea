"""Raw messages to count matrices, in batches that suit one worker and its cache."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from spamfilter._support.arrays import Ints
from spamfilter.features.matrix import CountMatrix
from spamfilter.features.tokenizer import MAX_ROWS, Tokenizer
from spamfilter.mail.authentication import get_markable_sender
from spamfilter.mail.document import Document, compute_digest, normalize_message, read_document

type Message = bytes | str
"""An e-mail as it is stored, or plain text."""

BATCH_BYTES = 1 << 20
_MIN_LENGTH_FOR_WINDOW = 1000
"""In characters. A shorter text is only scored as a whole."""


class SecondReading(NamedTuple):
    """Other features for a message, which can only raise its score: an attachment, or a window."""

    entries: Ints
    has_body: bool
    text: str = ""
    """Of a window."""


class Readings(NamedTuple):
    """The features of some messages."""

    matrix: CountMatrix
    seconds: Mapping[int, SecondReading]
    """Of each `Document.second`, by the row of its message."""
    texts: Mapping[int, tuple[str, str]] = {}
    """By row, the subject and the text of each message that is long enough for a window."""

    @classmethod
    def from_documents(cls, tokenizer: Tokenizer, documents: Sequence[Document]) -> Self:
        found = {row: each.second for row, each in enumerate(documents) if each.second}
        rows = tokenizer.transform(list(found.values())).split_rows() if found else []
        seconds = {
            row: SecondReading(entries, documents[row].has_body)
            for row, entries in zip(found, rows, strict=True)
        }
        texts = {
            row: (each.subject, each.text)
            for row, each in enumerate(documents if tokenizer.weighted else ())
            if len(each.text) > _MIN_LENGTH_FOR_WINDOW
        }
        return cls(tokenizer.transform(documents), seconds, texts)

    def get_row(self, row: int) -> Readings:
        start, end = self.matrix.indptr[row : row + 2]
        return Readings(
            CountMatrix.from_rows([self.matrix.entries[start:end]]),
            {0: self.seconds[row]} if row in self.seconds else {},
            {0: self.texts[row]} if row in self.texts else {},
        )


class Examples(NamedTuple):
    """What training needs to know about some messages."""

    digests: Ints
    readings: Readings
    senders: Sequence[int] = ()
    """If asked for: the `hash_sender` of each, or 0 where a mark must not count."""

    def to_bytes(self) -> bytes:
        """Of a single message, without its digest."""
        second = self.readings.seconds.get(0)
        sizes = self.senders[0], len(self.readings.matrix.entries), second.has_body if second else 2
        rows = [self.readings.matrix.entries, *([second.entries] if second else [])]
        entries = np.concatenate([np.array(sizes, np.uint64), *rows])
        return entries.astype("<u8").tobytes()

    @classmethod
    def from_bytes(cls, digest: int, data: bytes) -> Self:
        sizes, entries = np.split(np.frombuffer(data, "<u8"), [3])
        sender, length, has_body = sizes.tolist()
        seconds = {0: SecondReading(entries[length:], bool(has_body))} if has_body < 2 else {}
        readings = Readings(CountMatrix.from_rows([entries[:length]]), seconds)
        return cls(np.array([digest]), readings, [sender])


def to_bytes(message: Message) -> bytes:
    if isinstance(message, str):
        return message.encode(errors="surrogatepass")
    if isinstance(message, bytes):
        return message
    raise TypeError(f"a message is bytes or str, not {type(message).__name__}")


def batch_messages(messages: Iterable[Message]) -> Iterator[list[bytes]]:
    if isinstance(messages, bytes | str):
        raise TypeError("expected several messages, not one")
    raws = (message if type(message) is bytes else to_bytes(message) for message in messages)
    return split_into_batches(raws, BATCH_BYTES, MAX_ROWS)


def split_into_batches[Text: Message](
    texts: Iterable[Text], max_size: int, max_count: int
) -> Iterator[list[Text]]:
    batch: list[Text] = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if size >= max_size or len(batch) == max_count:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def read_documents(batch: Sequence[bytes]) -> list[Document]:
    return [read_document(*normalize_message(raw)) for raw in batch]


def extract_readings(tokenizer: Tokenizer, batch: Sequence[bytes]) -> Readings:
    return Readings.from_documents(tokenizer, read_documents(batch))


def extract_examples(
    tokenizer: Tokenizer, batch: Sequence[bytes], *, senders: bool = False
) -> Examples:
    """Corrections need `senders`, and with them get all that may decide a score."""
    messages = list(map(normalize_message, batch))
    readings = Readings.from_documents(tokenizer, [read_document(*each) for each in messages])
    return Examples(
        np.array([compute_digest(*message) for message in messages], np.int64),
        readings if senders else Readings(readings.matrix, {}),
        [hash_sender(get_markable_sender(head.block)) for head, _ in messages] if senders else (),
    )


def hash_sender(address: str | None) -> int:
    import hashlib

    if not address:
        return 0
    return int.from_bytes(hashlib.sha256(to_bytes(address)).digest()[:7]) + 1
