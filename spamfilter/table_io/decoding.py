"""Decoding a text file. The whole file has one encoding, given by the user or by chardet."""

import codecs
from collections.abc import Iterable, Iterator

from spamfilter._support.charsets import detect_encoding
from spamfilter.errors import InputError


def decode_file(chunks: Iterable[bytes], encoding: str | None, notes: list[str]) -> Iterator[str]:
    """Decode incrementally. A guessed encoding and invalid bytes are recorded in `notes`."""
    decoder = _create_decoder(encoding) if encoding else None
    chunks = iter(chunks)
    while (chunk := next(chunks, None)) is not None or decoder:
        if not decoder:
            assert chunk is not None
            # ASCII decodes alike in every candidate, so detection waits for other bytes.
            if chunk.isascii() and b"\0" not in chunk and b"\x1b" not in chunk:
                yield chunk.decode()
                continue
            chunk += next(chunks, b"")
            decoder = _create_decoder(encoding := detect_encoding(chunk))
            if not encoding.startswith("utf-8"):
                notes.append(f"decoded as {encoding}; if that is wrong, pass --encoding")
        try:
            text = decoder.decode(chunk or b"", final=chunk is None)
        except UnicodeError:
            notes.append(f"not valid {encoding} throughout, so bytes were replaced; see --encoding")
            decoder.errors = "replace"
            try:
                text = decoder.decode(chunk or b"", final=chunk is None)
            except UnicodeError as error:
                raise InputError(f"--encoding {encoding} does not fit: {error}") from None
        yield text.removeprefix("\ufeff")
        if chunk is None:
            return


def _create_decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # unlike the lookup, this rejects codecs such as base64
    except LookupError, ValueError:
        raise InputError(f"--encoding must name a text encoding, got {encoding!r}") from None
    return codecs.getincrementaldecoder(encoding)()
