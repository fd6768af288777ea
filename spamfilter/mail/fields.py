"""Look-up of header fields by name."""

import re
from functools import cache

from spamfilter.mail.headers import MAX_HEADER_BYTES

MAX_VALUE_BYTES = 50_000

_BLANK_LINE = re.compile(rb"\n\r?\n")


def get_header_block(raw: bytes) -> bytes:
    """The bytes above the first blank line, up to MAX_HEADER_BYTES."""
    blank_line = _BLANK_LINE.search(raw, 0, MAX_HEADER_BYTES)
    return raw[: blank_line.start() if blank_line else MAX_HEADER_BYTES]


def find_fields(block: bytes, names: str) -> list[bytes]:
    r"""The values, in order and still folded, of the fields that match the pattern `names`.

    >>> find_fields(b"To: a@x\nSubject: Hi\nCC: b@x,\n c@x", "to|cc")
    [b'a@x', b'b@x,\n c@x']
    """
    values = _compile_field_pattern(names).findall(b"\n" + block)
    return [value[:MAX_VALUE_BYTES].strip() for value in values]


@cache
def _compile_field_pattern(names: str) -> re.Pattern[bytes]:
    return re.compile(rb"\n(?i:%s)[ \t]*+:(.*+(?:\n[ \t].*+)*+)" % names.encode())
