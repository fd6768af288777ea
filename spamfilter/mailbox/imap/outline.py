"""What to fetch of a large message: its headers, its text and its small documents."""

from collections.abc import Iterator

from imapclient.response_types import BodyData

from spamfilter.mail.document import MAX_HTML_BYTES, MAX_TEXT_BYTES
from spamfilter.mailbox.backend import MAX_MESSAGE_BYTES

LARGE_BYTES = 200_000
_MIN_SAVING = 50_000
_MAX_PIECES = 400
_ATTACHED_TEXT_BYTES = 30_000
"""Enough, even in base64, for as much of an attachment as is scored."""

Outline = list[bytes | str]
"""The pieces of a message: bytes as they are, and the FETCH items for the rest."""

WHOLE_PREFIX: Outline = [f"BODY.PEEK[]<0.{MAX_MESSAGE_BYTES}>"]


def build_outline(structure: BodyData) -> Outline:
    """From a message's BODYSTRUCTURE."""
    walker = _StructureWalker()
    try:
        pieces = list(walker.walk_message(structure, ""))
    except LookupError, TypeError, AttributeError, RecursionError:
        return WHOLE_PREFIX  # the server could not parse it either
    is_smaller = walker.saved_bytes >= _MIN_SAVING
    return pieces if is_smaller and len(pieces) <= _MAX_PIECES else WHOLE_PREFIX


class _StructureWalker:
    """The numbering of sections and the order of fields are those of RFC 9051, 6.4.5 and 7.5.2."""

    def __init__(self) -> None:
        self.saved_bytes = 0

    def walk_message(self, structure: BodyData, prefix: str) -> Iterator[bytes | str]:
        yield f"BODY.PEEK[{prefix}HEADER]"
        if structure.is_multipart:
            yield from self._walk_multipart(structure, prefix)
        else:
            yield from self._walk_single_part(structure, f"{prefix}1")

    def _walk_multipart(self, structure: BodyData, prefix: str) -> Iterator[bytes | str]:
        names, values = structure[2][::2], structure[2][1::2]
        boundary = dict(zip(map(bytes.lower, names), values, strict=False))[b"boundary"]
        for number, part in enumerate(structure[0], 1):
            yield b"\r\n--%s\r\n" % boundary
            yield f"BODY.PEEK[{prefix}{number}.MIME]"
            if part.is_multipart:
                yield from self._walk_multipart(part, f"{prefix}{number}.")
            else:
                yield from self._walk_single_part(part, f"{prefix}{number}")
        yield b"\r\n--%s--\r\n" % boundary

    def _walk_single_part(self, structure: BodyData, section: str) -> Iterator[bytes | str]:
        kind, subtype, size = structure[0].lower(), structure[1].lower(), structure[6]
        if (kind, subtype) == (b"message", b"rfc822") and size > _MIN_SAVING:
            yield from self.walk_message(BodyData.create(structure[8]), f"{section}.")
        elif max_size := _get_scored_size(kind, subtype, structure):
            self.saved_bytes += max(size - max_size, 0)
            yield f"BODY.PEEK[{section}]<0.{max_size}>"
        else:
            self.saved_bytes += size


def _get_scored_size(kind: bytes, subtype: bytes, structure: BodyData) -> int:
    if kind != b"text":
        # Any application type may be a PDF or DOCX by its file name, and those are only read whole.
        is_document = kind == b"application" or subtype == b"svg+xml"
        is_scored = is_document and structure[6] <= MAX_TEXT_BYTES
        return MAX_TEXT_BYTES if is_scored or kind in (b"message", b"multipart") else 0
    disposition = structure[9] if len(structure) > 9 else None
    is_attached = bool(disposition and disposition[0].lower() == b"attachment")
    if subtype == b"html":
        return MAX_TEXT_BYTES if is_attached else MAX_HTML_BYTES
    return _ATTACHED_TEXT_BYTES if is_attached else MAX_TEXT_BYTES
