"""Insertion of header fields into a raw message, with every other byte unchanged."""

import re
from collections.abc import Mapping

VERDICT_FIELD, FLAG_FIELD = "X-Spamfilter", "X-Spam-Flag"

# An mbox envelope has to stay first, and an indented line would continue the field above it.
_PREAMBLE = re.compile(rb"(?:>?From (?![ \t]*:).*+\n)*+(?:[ \t].*+\n)*+")
_BLANK_LINE = re.compile(rb"\A\r?\n|\n\r?\n")


def stamp_message(raw: bytes, fields: Mapping[str, str | None]) -> bytes:
    """The message with these fields on top, and no others of their names. None only removes."""
    if b"\n" not in raw and b"\r" in raw:
        return stamp_message(raw.replace(b"\r", b"\n"), fields).replace(b"\n", b"\r")
    start, end = _find_header_span(raw)
    line_end = _detect_line_end(raw, start)
    new_fields = [
        # Escaped, so that no value can begin a line of its own.
        f"{name}: {value}".encode("unicode_escape") + line_end
        for name, value in fields.items()
        if value is not None
    ]
    kept_fields = _compile_field_pattern(*fields).sub(b"", raw[start:end])
    return b"".join([raw[:start], *new_fields, kept_fields, memoryview(raw)[end:]])


def _find_header_span(raw: bytes) -> tuple[int, int]:
    preamble, blank_line = _PREAMBLE.match(raw), _BLANK_LINE.search(raw)
    return preamble.end() if preamble else 0, blank_line.end() if blank_line else len(raw)


def _detect_line_end(raw: bytes, start: int) -> bytes:
    """That of the first field: an envelope may end in LF above a message that uses CRLF."""
    end = raw.find(b"\n", start) + 1 or start
    return b"\r\n" if raw.endswith(b"\r\n", 0, end) else b"\n"


def _compile_field_pattern(*names: str) -> re.Pattern[bytes]:
    choices = "|".join(map(re.escape, names)).encode()
    return re.compile(rb"(?im)^(?:%s)[ \t]*+:.*+(?:\n[ \t].*+)*+\n?" % choices)
