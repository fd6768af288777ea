"""Traversal of a message's MIME parts, within limits and without dropping text."""

import re
from collections.abc import Container
from enum import Enum, auto
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from spamfilter.mail.headers import Head, decode_field, get_whole_fields, split_message
from spamfilter.mail.transfer import decode_body, decode_quoted_printable

MAX_PARTS = 1000
MAX_DELIMITERS = 100_000
"""Empty parts count towards this limit, but not towards MAX_PARTS."""
MAX_DEPTH = 32
MAX_BYTES_SPLIT = 160_000_000
"""In total, where each level of nesting splits its bytes again."""
_MAX_EMPTY_PARTS, _MAX_PARAMETERS, _MAX_PARSED_BYTES = 20, 200, 8192

HTML, CALENDAR, MESSAGE = b"text/html", b"text/calendar", b"message/rfc822"
PDF, SVG, MSG = b"application/pdf", b"image/svg+xml", b"application/vnd.ms-outlook"
DOCX = b"application/vnd.openxmlformats-officedocument.wordprocessingml.document"
CONVERTED_TYPES = (PDF, DOCX, SVG, CALENDAR, MSG)
_TYPES_BY_EXTENSION = {
    **dict.fromkeys(["html", "htm", "shtml", "xhtml"], HTML),
    **dict.fromkeys(["docx", "docm"], DOCX),
    "pdf": PDF,
    "svg": SVG,
    "ics": CALENDAR,
    "eml": MESSAGE,
    "msg": MSG,
    "txt": b"text/plain",
}
_TYPE_ALIASES = {b"application/xhtml+xml": HTML, b"application/ics": CALENDAR}

_COMMON_TYPES = (b"text/plain", HTML, b"")
_BODY_TYPES = (*_COMMON_TYPES, b"text/enriched", b"text/rfc822-headers")
_TYPES_BY_CLIENT = (_BODY_TYPES, _COMMON_TYPES, (HTML,))
_MEDIA_TYPE = re.compile(rb"""[\s"']*+([\w.+-]++)[\s"]*+/[\s"]*+([\w.+-]++)""")
_PARAMETER = re.compile(rb'(?<![\w-])([\w-]++)(\*?\d*+\*?)\s*+=\s*+(?:"([^"]*+)"?|([^;\s]*+))')
# Parentheses within an unquoted value, as in `name=scan(1).pdf`, are part of it.
_COMMENT_OR_VALUE = rb'("[^"]*+"|=[^\s;"(][^\s;]*+)|\((?:[^()\\]|\\.|\([^()]*+\))*+\)'
_EMPTY_PART = rb"(?:[\w-]++:.*+(?:\n[ \t].*+)*+\n?)*+\s*+"


class Presentation(Enum):
    """How mail clients present a part."""

    BODY = auto()
    ATTACHMENT = auto()
    """Also text that could not be split within the limits."""
    UNUSED_ALTERNATIVE = auto()
    """An alternative to the one that they show."""


class MimePart(NamedTuple):
    """A leaf of the MIME tree, still in its transfer encoding."""

    body: bytes
    presentation: Presentation
    media_type: bytes = b""
    """As declared. Empty if the part declares none, and then it is text."""
    file_type: bytes = b""
    """The media type that a client opens it as."""
    charset: str = ""
    filename: str = ""
    encoding: bytes = b""
    deletes_spaces: bool = False
    """Whether it is `format=flowed` with `delsp=yes` (RFC 3676), whose lines may end in a word."""

    @property
    def is_text(self) -> bool:
        return not self.file_type or self.file_type.startswith(b"text/")


class MimeLeaves(NamedTuple):
    parts: list[MimePart]
    reached_limit: bool


class PartHeader(NamedTuple):
    media_type: bytes
    file_type: bytes
    charset: str
    filename: str
    deletes_spaces: bool
    boundary: bytes
    is_attached: bool
    names_root: bool


def find_leaves(head: Head, body: bytes, *, open_messages: bool = True) -> MimeLeaves:
    """Every leaf, the preferred of any alternatives first. What cannot be split counts as text."""
    walker = _MimeWalker()
    walker.containers = (b"multipart/", b"message/") if open_messages else (b"multipart/",)
    return MimeLeaves(walker.find_leaves(head, body, 0, b""), walker.reached_limit)


def get_file_type(media_type: bytes, filename: str) -> bytes:
    """The type that a client opens a part as: for a file, that of its extension if it is known."""
    if media_type.startswith((b"text/", b"multipart/", b"message/")) or not media_type:
        return media_type
    extension = filename.rstrip(". ").rpartition(".")[2].lower()
    return _TYPES_BY_EXTENSION.get(extension) or _TYPE_ALIASES.get(media_type, media_type)


def _is_spamassassin_original(head: Head) -> bool:
    """Whether this part holds the message that SpamAssassin's `report_safe` has wrapped."""
    return b"x-spam-type=original" in head.fields.get(b"content-type", b"")


class _MimeWalker:
    containers: tuple[bytes, ...]
    parts_left, delimiters_left, bytes_left = MAX_PARTS, MAX_DELIMITERS, MAX_BYTES_SPLIT
    reached_limit = False

    def find_leaves(
        self, head: Head, body: bytes, depth: int, default_type: bytes
    ) -> list[MimePart]:
        field = get_whole_fields(head).get
        header = parse_part_header(field(b"content-type", b""), field(b"content-disposition", b""))
        media_type, file_type = header.media_type or default_type, header.file_type or default_type
        labels = header.charset, header.filename, field(b"content-transfer-encoding", b"")
        self.reached_limit |= head.is_oversized
        if not file_type.startswith(self.containers):
            is_body = media_type in _BODY_TYPES and not header.is_attached
            shown_as = Presentation.BODY if is_body else Presentation.ATTACHMENT
            return [MimePart(body, shown_as, media_type, file_type, *labels, header.deletes_spaces)]
        self.bytes_left -= len(body)
        if depth >= MAX_DEPTH or min(self.parts_left, self.delimiters_left, self.bytes_left) <= 0:
            self.reached_limit = True
            return [MimePart(body, Presentation.ATTACHMENT, b"", b"", *labels)]
        if file_type.startswith(b"message/"):
            self.parts_left -= 1
            head, body = _split_attached_message(head, body)
            parts = [_make_forwarded_heading(head), *self.find_leaves(head, body, depth + 1, b"")]
            is_file = header.is_attached or file_type != media_type
            return _mark_attached([parts]) if depth and is_file else parts
        contents, unresolved = self._split_multipart(body, header.boundary)
        if not contents:
            return [MimePart(body, Presentation.BODY, b"", b"", *labels)]
        children = list(map(split_message, contents))
        if len(children) == 2 and _is_spamassassin_original(children[1][0]):
            # The report would leak the label, so the original takes its place as the body.
            children[1] = _split_attached_message(*children[1])
            report, original = [self.find_leaves(*child, depth + 1, b"") for child in children]
            if not depth:
                return [*original, *_mark_attached([report])]
            return _mark_attached([report, original])
        child_type = MESSAGE if media_type == b"multipart/digest" else b""
        branches = [self.find_leaves(*child, depth + 1, child_type) for child in children]
        if media_type == b"multipart/alternative":
            parts = _choose_alternatives(branches[::-1])
        elif header.is_attached and depth:
            parts = _mark_attached(branches)
        elif media_type == b"multipart/related" and not header.names_root:
            root = _find_first_body(branches, _COMMON_TYPES) or 0
            before, after = _mark_attached(branches[:root]), _mark_attached(branches[root + 1 :])
            parts = [*before, *branches[root], *after]
        else:
            parts = list(chain(*branches))
        return [*parts, MimePart(unresolved, Presentation.ATTACHMENT)] if unresolved else parts

    def _split_multipart(self, body: bytes, boundary: bytes) -> tuple[list[bytes], bytes]:
        """The parts to read, and the raw text of those beyond the limits."""
        contents, unresolved = _split_at_boundary(body, boundary, self.delimiters_left)
        self.delimiters_left -= len(contents)
        if len(contents) > _MAX_EMPTY_PARTS:
            is_empty = re.compile(_EMPTY_PART).fullmatch
            filled = [content for content in contents if not is_empty(content)]
            if len(contents) - len(filled) > _MAX_EMPTY_PARTS:
                contents, self.reached_limit = filled or contents[:1], True
        if len(contents) > self.parts_left:  # parts that are only padding tend to be small
            contents.sort(key=len, reverse=True)
            unresolved += b"\n".join(contents[self.parts_left :])
            del contents[self.parts_left :]
        self.parts_left -= len(contents)
        self.reached_limit |= bool(unresolved)
        return contents, unresolved


def _split_attached_message(head: Head, body: bytes) -> tuple[Head, bytes]:
    """The header and body of the message that a part holds."""
    encoding = get_whole_fields(head).get(b"content-transfer-encoding", b"")
    return split_message(decode_body(body, encoding).replace(b"\r\n", b"\n"))


def _choose_alternatives(branches: list[list[MimePart]]) -> list[MimePart]:
    """A client shows the most preferred one of a type that it knows, or else looks for HTML.

    It shows an invitation in addition to that.
    """
    chosen = [_find_first_body(branches, media_types) for media_types in _TYPES_BY_CLIENT]
    return [
        part
        if index in chosen or part.file_type in CONVERTED_TYPES
        else part._replace(presentation=Presentation.UNUSED_ALTERNATIVE)
        for index, branch in enumerate(branches)
        for part in branch
    ]


def _find_first_body(branches: list[list[MimePart]], media_types: Container[bytes]) -> int | None:
    for index, branch in enumerate(branches):
        for part in branch:
            if part.presentation is Presentation.BODY and part.media_type in media_types:
                return index
    return None


def _mark_attached(branches: list[list[MimePart]]) -> list[MimePart]:
    return [
        part._replace(presentation=Presentation.ATTACHMENT)
        if part.presentation is Presentation.BODY
        else part
        for part in chain(*branches)
    ]


@lru_cache(maxsize=256)
def parse_part_header(content_type: bytes, disposition: bytes) -> PartHeader:
    content_type, disposition = _strip_comments(content_type), _strip_comments(disposition)
    declared = _MEDIA_TYPE.match(content_type.lower())
    media_type = b"/".join(declared.groups()) if declared else b""
    parameter = _parse_parameters(content_type + b";" + disposition).get
    filename = decode_field(parameter(b"filename") or parameter(b"name", b""))
    return PartHeader(
        media_type,
        get_file_type(media_type, filename),
        parameter(b"charset", b"").partition(b"(")[0].decode("ascii", "ignore"),
        filename,
        (parameter(b"format", b"") + parameter(b"delsp", b"")).lower() == b"flowedyes",
        parameter(b"boundary", b""),
        is_attached=disposition.lower().lstrip(b' "').startswith(b"attachment"),
        names_root=parameter(b"start") is not None,
    )


def _strip_comments(value: bytes) -> bytes:
    value = value[:_MAX_PARSED_BYTES]
    if b"(" not in value:
        return value
    return re.sub(_COMMENT_OR_VALUE, lambda match: match[1] or b" ", value, count=_MAX_PARAMETERS)


def _parse_parameters(value: bytes) -> dict[bytes, bytes]:
    """RFC 2231 splits a value into numbered sections, which may come in any order."""
    sections: dict[bytes, dict[int, bytes]] = {}
    for parameter in islice(_PARAMETER.finditer(value), _MAX_PARAMETERS):
        name, suffix, quoted, bare = parameter.groups(b"")
        text, index = quoted or bare, int(suffix.strip(b"*")[:9] or 0)
        if suffix.endswith(b"*"):  # charset'language'percent-encoded
            text = decode_quoted_printable(text.split(b"'", 2)[-1].replace(b"%", b"="))
        sections.setdefault(name.lower(), {})[index] = text
    return {
        name: b"".join([texts[index] for index in sorted(texts)])
        for name, texts in sections.items()
    }


def _split_at_boundary(body: bytes, boundary: bytes, max_count: int) -> tuple[list[bytes], bytes]:
    """The contents of up to `max_count` parts, and the remainder."""
    body = b"\n" + body
    if not boundary or b"\n--" + boundary not in body:
        first_delimiter = re.search(rb"\n--(\S{1,200}) *\n[Cc]ontent-", body)
        if not first_delimiter:
            return [], b""
        boundary = first_delimiter[1]
    delimiter = b"\n--" + boundary
    preamble, *pieces = body.split(delimiter, max_count + 1)
    children: list[list[bytes]] = []
    for piece in pieces[:max_count]:
        rest_of_line, _, content = piece.partition(b"\n")
        if not rest_of_line.strip():
            children.append([content])
        elif rest_of_line.rstrip() == b"--":
            pieces = []
            break
        elif children:  # a longer boundary that begins like this one
            children[-1].append(piece)
    contents = list(map(delimiter.join, children))
    return contents if any(contents) else [b"\n" + preamble], b"".join(pieces[max_count:])


def _make_forwarded_heading(head: Head) -> MimePart:
    """The sender and subject that a mail client shows above a forwarded message."""
    text = "\n".join([decode_field(head.fields.get(name, b"")) for name in (b"from", b"subject")])
    return MimePart(text.encode(errors="replace"), Presentation.BODY, b"text/plain", b"text/plain")
