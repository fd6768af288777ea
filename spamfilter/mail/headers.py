"""Finding the header block, the fields in it that count, and their text."""

import re
from typing import NamedTuple

from spamfilter._support.charsets import decode
from spamfilter.mail.transfer import decode_base64, decode_quoted_printable

MAX_HEADER_BYTES = 262_144
"""A longer header block is still read, up to _MAX_SCANNED_BYTES, but counts as padded."""
MAX_FIELD_BYTES = 2048
MAX_BANNER_BYTES = 1000
_MAX_SCANNED_BYTES = 4_000_000
_NEWLINE, _ESCAPE = b"\n\x1b"

# Only these fields are read. A list of fields to skip would miss the next filter's verdict header,
# which leaks the label, and the next provider's kilobytes of signatures.
_CONTENT = rb"subject|from|content-(?:type|transfer-encoding|disposition)"
_ROUTING = (
    rb"re(?:ceived|turn-path|ply-to|ferences)|sender|to|cc|date|delivered-to|errors-to|precedence"
    rb"|message-id|mime-version|in-reply-to|list-(?:id|unsubscribe|post)|organization|importance"
    rb"|user-agent|x-(?:mailer|priority|msmail-priority|mimeole|originating-ip|sender)"
    rb"|authentication-results"
)
_VALUE = rb".*+(?:\n[ \t].*+)*+"
_CONTENT_FIELD = re.compile(rb"\n(?=[SsFfCc])(?i:(%s)):(%s)" % (_CONTENT, _VALUE))
_ROUTING_FIELD = re.compile(rb"\n(?:%s):%s" % (_ROUTING, _VALUE))
_FIRST_FIELD = rb"\n(?i:%s|%s|(?:x|dkim|arc)-[\w-]++):" % (_CONTENT, _ROUTING)
_WELL_FORMED = re.compile(rb"(?:[!-9;-~]++:%s\n?)++" % _VALUE)
_KNOWN_FIELDS = re.compile(
    rb"(?:(?i:(?:subject|from|status|x-|content-|list-|dkim-|arc-)[\w-]*+|%s):%s\n?){1,1000}+"
    % (_ROUTING, _VALUE)
)
_TRANSPORT_FIELDS = (b"\nreceived:", b"\nmessage-id:", b"\ncontent-type:", b"\nmime-version:")
_OUTLOOK_BANNER = b"Microsoft Mail Internet Headers"
_ENCODED_WORD = r"=\?([\w.:-]{1,40})(?:\*[\w-]*)?\?([bqBQ])\?([^?]*)\?=(?:\s+(?==\?))?"


class Head(NamedTuple):
    fields: dict[bytes, bytes]
    """The first Subject, From and MIME fields, under lower-case names."""
    routing: bytes
    """The other fields that count, whole and in lower case."""
    block: bytes = b""
    """The raw header block, in its order and case, with LF line ends. Not part of the digest."""
    is_oversized: bool = False
    """Whether the block exceeds MAX_HEADER_BYTES, or a value in `fields` was truncated."""


NO_HEAD = Head({}, b"")


def split_message(message: bytes) -> tuple[Head, bytes]:
    """The fields that count, and the body. Lines must end in LF."""
    if not (well_formed := _WELL_FORMED.match(message)):
        return NO_HEAD, message
    end = well_formed.end()
    if message[end : end + 1] != b"\n":
        end = _find_irregular_block_end(message)
    block = message[: min(end, _MAX_SCANNED_BYTES)]
    lines = b"\n" + block
    fields, is_oversized = {}, end > MAX_HEADER_BYTES
    for name, value in reversed(_CONTENT_FIELD.findall(lines)):
        fields[name.lower()] = value[:MAX_FIELD_BYTES].strip()
        is_oversized = is_oversized or len(value) > MAX_FIELD_BYTES
    routing = b"".join(_ROUTING_FIELD.findall(lines.lower()))
    if fields or routing:
        return Head(fields, routing, block, is_oversized), message[end:].lstrip(b"\n")
    # "URGENT: call now" is text, not a header.
    return NO_HEAD, message[_find_known_fields_end(message) :].lstrip(b"\n")


def get_whole_fields(head: Head) -> dict[bytes, bytes]:
    """`head.fields` without the truncation that digests depend on, and without blank padding."""
    if not head.is_oversized:
        return head.fields
    fields = reversed(_CONTENT_FIELD.findall(b"\n" + head.block))
    return {
        name.lower(): b" ".join(value.split(None, MAX_FIELD_BYTES))[:MAX_HEADER_BYTES]
        for name, value in fields
    }


def split_below_banner(message: bytes) -> tuple[Head, bytes]:
    """As `split_message`, where an export or a gateway has put lines above the header."""
    first = _NEWLINE in message and re.search(_FIRST_FIELD, message[:MAX_BANNER_BYTES])
    if not first:
        return NO_HEAD, message
    banner, (head, body) = message[: first.start()], split_message(message[first.start() + 1 :])
    # Prose may quote a From and a Subject, but seldom the fields of transport.
    if b"content-type" in head.fields or _has_transport_fields(head.routing):
        is_header = len(head.fields) + head.routing.count(b"\n") > 1
    else:
        is_whole = b"from" in head.fields and b"\ndate:" in head.routing
        is_header = (is_whole and _NEWLINE not in banner) or banner.startswith(_OUTLOOK_BANNER)
    return (head, body) if is_header else (NO_HEAD, message)


def _has_transport_fields(lines: bytes) -> bool:
    return any(field in lines for field in _TRANSPORT_FIELDS)


def _find_irregular_block_end(message: bytes) -> int:
    """Delivered mail may have a malformed line in its header; in other text, that is the body."""
    blank_line = message.find(b"\n\n", 0, _MAX_SCANNED_BYTES)
    if blank_line > 0 and _has_transport_fields(b"\n" + message[:blank_line].lower()):
        return blank_line
    return _find_known_fields_end(message)


def _find_known_fields_end(message: bytes) -> int:
    fields = _KNOWN_FIELDS.match(message)
    return fields.end() if fields else 0


def decode_field(value: bytes, charset: str = "") -> str:
    """A field's text, with raw 8-bit bytes and RFC 2047 words decoded."""
    is_ascii = value.isascii() and _ESCAPE not in value
    text = value.decode() if is_ascii else decode(value, charset)
    if "=?" not in text:
        return text
    pieces, pending, pending_charset, position = [], b"", "", 0
    for word in re.finditer(_ENCODED_WORD, text):
        label, encoding, payload = word[1], word[2], word[3].encode(errors="ignore")
        # Neighbours are decoded together, since mailers cut characters in two between them.
        if word.start() > position or label != pending_charset:
            pieces += [decode(pending, pending_charset), text[position : word.start()]]
            pending = b""
        if encoding in "bB":
            pending += decode_base64(payload)
        else:
            pending += decode_quoted_printable(payload.replace(b"_", b" "))
        pending_charset, position = label, word.end()
    return "".join([*pieces, decode(pending, pending_charset), text[position:]])
