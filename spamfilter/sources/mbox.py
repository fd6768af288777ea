"""Splitting an mbox. Not every writer escapes body lines, so a separator must look like one."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import IO

from spamfilter.sources.item import MAX_MESSAGE_BYTES
from spamfilter.sources.streams import CHUNK_BYTES, read_chunks

# Headers that mail starts with. Prose and tables start with a word and a colon too.
MAIL_HEADER = (
    rb"(?i:received|return-path|subject|from|to|cc|date|sender|reply-to|message-id|mime-version"
    rb"|status|dkim-signature|authentication-results|(?:delivered|envelope|content|arc|x)-[\w-]+):"
)
_LOOKAHEAD = 1024  # covers a separator line and the header name after it
_LOOKBEHIND = 3  # covers the empty line before it

# Finds separators and escaped lines in one pass; a pattern that starts with a literal is fast.
find_from_line = re.compile(rb"From(?:(?<=>From)|(?<=\nFrom) )").search


@cache
def _compile_separator() -> re.Pattern[bytes]:
    return re.compile(
        rb"""From\ (?<=\nFrom\ ) (?:
            # any sender and a date with a time, above any header
            (?=[^\n]{0,400}?\d:\d\d) (?=[^\n]{0,400}?(?:\b(?:%(day)b)\b|\d{4}-\d\d-\d\d))
            [^\n]{0,400}?\d{4} [\d\ :+.,()A-Z\r-]{0,40}+ (?:remote\ from\ \S{1,99}\r?)?
            \n (?=%(any_header)b)
            # no sender, as Thunderbird writes it, above any header
          | -? [\ \r]{0,9} \n (?=%(any_header)b)
            # an address alone, above a mail header
          | (?:MAILER-DAEMON|[^\s@]{1,200}@\S{1,200}) [\ \r]{0,9} \n (?=%(header)b|>From:)
            # the exact classic form after an empty line, above anything
          | (?:(?<=\n\nFrom\ )|(?<=\n\r\nFrom\ ))
            \S{1,400}\ {1,9}(?:%(day)b)\ \w{3}\ [\ \d]?\d\ [\d:]{5,8}\ (?:\S{3,5}\ )?\d{4}\r?\n
        )"""
        % {
            b"day": b"Mon|Tue|Wed|Thu|Fri|Sat|Sun",
            b"header": MAIL_HEADER,
            b"any_header": rb"(?:[\w.-]{1,99}|>From):",
        },
        re.VERBOSE,
    )


def starts_with_separator(head: bytes) -> bool:
    return _compile_separator().match(b"\n\n" + head[:_LOOKAHEAD], 2) is not None


def split(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The messages of an mbox. Of a huge one, only a little more than MAX_MESSAGE is kept."""
    separator, search = _compile_separator(), find_from_line
    pieces: list[bytes] = []  # what earlier chunks held of the current message
    size, is_escaped = 0, False  # their length, and whether it may have escaped lines
    buffer, start = b"\n", 1
    for chunk in chain(filter(None, _skip_first_line(iter(chunks))), [b""]):
        buffer += chunk
        scan_end = len(buffer) - _LOOKAHEAD if chunk else len(buffer)
        position = start
        while (found := search(buffer, position)) and (at := found.start()) < scan_end:
            if line := separator.match(buffer, at):
                message = b"".join([*pieces, buffer[start:at]]) if pieces else buffer[start:at]
                yield restore_message(message, is_escaped)
                pieces, size, is_escaped, search = [], 0, False, find_from_line
                position = start = line.end()
            else:
                position, is_escaped, search = at + 1, True, separator.search
        if scan_end > start:
            if size <= MAX_MESSAGE_BYTES + _LOOKBEHIND:
                pieces.append(buffer[start:scan_end])
                size += scan_end - start
            kept = max(scan_end - _LOOKBEHIND, 0)
            buffer, start = buffer[kept:], scan_end - kept
    yield restore_message(b"".join(pieces), is_escaped)


def count_messages(path: str, byte_range: tuple[int, int]) -> int:
    """How many messages of an mbox on disk have a separator that starts within `byte_range`."""
    with open(path, "rb") as file:
        return sum(1 for _ in _find_separators(file, *byte_range))


def read_messages(path: str, start: int, count: int) -> Iterator[bytes]:
    """The first `count` messages whose separator is at the offset `start` or later."""
    with open(path, "rb") as file:
        offset = next(_find_separators(file, start, file.seek(0, 2)), None)
        if offset is None:
            raise OSError("it changed while it was read")
        file.seek(offset)
        yield from islice(split(read_chunks(file.read)), count)


def _find_separators(file: IO[bytes], start: int, end: int) -> Iterator[int]:
    if start == 0:
        yield 0  # the first line is one, whatever its form
    for block_start in range(start, end, CHUNK_BYTES):
        offset = file.seek(max(block_start - _LOOKBEHIND, 0))
        block_end = min(block_start + CHUNK_BYTES, end)
        data = file.read(block_end - offset + _LOOKAHEAD)
        matches = _compile_separator().finditer(data, block_start - offset)
        yield from (offset + m.start() for m in matches if offset + m.start() < block_end)


def _skip_first_line(chunks: Iterator[bytes]) -> Iterator[bytes]:
    first = next((chunk for chunk in chunks if b"\n" in chunk), b"")
    return chain([first.partition(b"\n")[2]], chunks)


def restore_message(message: bytes, is_escaped: bool) -> bytes:
    """Undo what the writer did: it escaped lines and added an empty one."""
    if is_escaped:
        message = b"\n" + message
        escape = rb"\n>(?=>*+From)" if _has_escaped_sender(message) else rb"\n>(?=>*+From )"
        message = re.sub(escape, b"\n", message)[1:]
    if message.endswith(b"\n\n"):
        return message[:-1]
    return message[:-2] if message.endswith(b"\n\r\n") else message


def _has_escaped_sender(message: bytes) -> bool:
    """imap-backup escapes every line that starts with "From", the header's own too."""
    at = message.find(b"\n>From:")
    return at >= 0 and not re.search(rb"\n(?:\r?\n|From:)", message[: at + 1])
