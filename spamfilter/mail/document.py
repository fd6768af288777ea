"""One message as the fields that the tokenizer reads."""

import re
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from spamfilter._support.charsets import decode, to_utf8
from spamfilter.mail.gateway import strip_banner, strip_subject_tags, unwrap_links, unwrap_urls
from spamfilter.mail.headers import (
    MAX_FIELD_BYTES,
    NO_HEAD,
    Head,
    decode_field,
    get_whole_fields,
    split_below_banner,
    split_message,
)
from spamfilter.mail.mime import (
    CONVERTED_TYPES,
    HTML,
    MSG,
    MimePart,
    Presentation,
    find_leaves,
    parse_part_header,
)
from spamfilter.mail.plaintext import PlainText
from spamfilter.mail.transfer import decode_body

if TYPE_CHECKING:
    from spamfilter.mail.html import HtmlReader
    from spamfilter.mail.sandbox import Sandbox

MAX_TEXT_BYTES = 1_000_000
"""Of a plain text part, unless these bytes are mostly padding."""
MAX_HTML_BYTES = 32_000_000
"""Of any other part that is read, before decoding."""
MAX_TEXT = 20_000
MAX_HEADER_TEXT = 4000
MAX_LINKS, MAX_LINK, MAX_ANCHORS = 30, 100, 100
MIN_WORDS = 5
"""With fewer visible words than this, a message counts as having no body."""
MIN_UNCERTAIN_WORDS, MIN_UNCERTAIN_FRACTION = 10, 0.25
"""Text of uncertain visibility gets a second reading from this many distinct words of its own."""
_SNIFF_LENGTH, _META_SEARCH_LENGTH, _DENSE_WORD_COUNT = 32, 4096, 500

INVISIBLE = (
    "\x80-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffc\ud800-\udfff"
    "\U0001bca0-\U0001bca3\U0001d159\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
COMBINING_MARKS = "\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20e2\ufe20-\ufe2f"
"""This and INVISIBLE are the contents of character classes."""
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"

_PADDING = rf"[\0-\x20\x7f\s{INVISIBLE}{COMBINING_MARKS}]{{4,}}+"
_ASCII_BLANKS = bytes([*range(0x21), 0x7F])
_SOFT_LINE_BREAK = r" \r?\n(?<!-- \n)(?!>) ?"
_ENVELOPE = re.compile(rb">?From .*+\n(?=[!-9;-~]++:)|From \S+ .*\d:\d\d.*\n")
_LONE_CR = re.compile(rb"\r(?!\n)")
_QUOTED_FROM = re.compile(rb"From (?<=>From )")  # sought by its rarer character
_HTML_OPENING = r"(?i)\s*<(?:!doctype html|html|head|body|div|table|center|font|a href|br|p)[ >=/]"
_META_CHARSET = rb"""(?i)<meta\s[^<>]*?charset\s*=[\s"']*([\w.:-]+)"""
_MIN_BODY = re.compile(rf"(?:\W*+\w{{1,20}}+){{{MIN_WORDS}}}")
_MIME_FIELDS = {b"content-type", b"content-transfer-encoding", b"content-disposition"}
_SIGNATURES = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", OLE_SIGNATURE)
# Searching bytes for an integer is several times faster than searching for bytes.
_CR, _COLON, _QUOTE, _TAG = b"\r:><"


class Document(NamedTuple):
    text: str = ""
    subject: str = ""
    sender: str = ""
    links: str = ""
    parts: str = ""
    headers: str = ""
    second: Document | None = None
    """Another reading, which may raise the score but never lower it.

    It has the attachments in place of the body. Or else one of the two readings has text that may
    be invisible, and the other lacks it.
    """
    has_body: bool = True
    """True if `second` has attachments in place of a body; False if both are of the same text."""
    head: Head = NO_HEAD
    anchors: tuple[tuple[str, str], ...] = ()
    """The unwrapped target and the visible text of each link; a bare URL has the text `""`."""


def normalize_message(raw: bytes) -> tuple[Head, bytes]:
    """The fields that count and the body, the same however the message was stored or stamped."""
    is_text = type(raw) is PlainText
    if raw.startswith(_SIGNATURES):
        raw = _convert_by_signature(raw)
    if _CR in raw:
        lines_end_in_cr = _LONE_CR.search(raw)
        raw = b"\n".join(raw.splitlines()) if lines_end_in_cr else raw.replace(b"\r", b"")
    raw = raw.strip()
    head, body = (NO_HEAD, raw) if is_text or _COLON not in raw else _split_stored_message(raw)
    if _QUOTE in body and _QUOTED_FROM.search(body):
        body = re.sub(rb"\n>++From ", b"\nFrom ", b"\n" + body, count=100_000)[1:]
    return head, body


def _convert_by_signature(raw: bytes) -> bytes:
    if not raw.startswith(OLE_SIGNATURE):  # a byte order mark
        return decode(raw).encode(errors="replace")
    from spamfilter.mail.outlook import convert_msg

    with suppress(ValueError):
        return convert_msg(raw)
    return raw


def _split_stored_message(raw: bytes) -> tuple[Head, bytes]:
    if raw.startswith((b"From ", b">From ")) and (envelope := _ENVELOPE.match(raw)):
        raw = raw[envelope.end() :]
    head, body = split_message(raw)
    if head is NO_HEAD:
        return split_below_banner(body)
    # imap-backup quotes every line that starts with "From", the field included.
    header = b"" if b"from" in head.fields else raw[: len(raw) - len(body)]
    if _QUOTE in header and b"\n>From:" in b"\n" + header:
        return split_message(re.sub(rb"(?m)^>(?=>*+From)", b"", raw))
    return head, body


def compute_digest(head: Head, body: bytes) -> int:
    """A message's identity, as a non-negative 64-bit integer."""
    import hashlib  # loads OpenSSL, which classifying does not need

    if head is not NO_HEAD:
        body = b"\0".join([*head.fields, *head.fields.values(), head.routing, body])
    return int.from_bytes(hashlib.sha256(body).digest()[:8]) >> 1


def read_document(head: Head, body: bytes) -> Document:
    if len(body) > MAX_TEXT or head.is_oversized or _TAG in body[:_SNIFF_LENGTH]:
        return read_parts(head, *find_leaves(head, body))
    charset, listing = "", "text/plain  "
    if not _MIME_FIELDS.isdisjoint(head.fields):
        field = head.fields.get
        header = parse_part_header(field(b"content-type", b""), field(b"content-disposition", b""))
        if header.media_type != b"text/plain" or header.deletes_spaces:
            return read_parts(head, *find_leaves(head, body))
        charset, listing = header.charset, f"text/plain {header.charset} {header.filename}"
        if encoding := field(b"content-transfer-encoding"):
            body = decode_body(body, encoding)
    text, anchors = unwrap_urls(decode(body, charset))
    if head is NO_HEAD:
        return Document(text, "", "", "", "", "", None, True, head, anchors)
    return _make_document(head, strip_banner(text), "", listing, charset, anchors)


def _make_document(
    head: Head,
    text: str,
    links: str,
    parts: str,
    charset: str,
    anchors: tuple[tuple[str, str], ...],
) -> Document:
    fields = get_whole_fields(head) if head.is_oversized else head.fields
    subject = decode_field(fields.get(b"subject", b""), charset)
    sender = decode_field(fields.get(b"from", b""), charset)
    if head.is_oversized:
        subject, sender = (_strip_padding(each)[:MAX_FIELD_BYTES] for each in (subject, sender))
    routing = head.routing[-MAX_HEADER_TEXT:].decode("ascii", "ignore")
    subject = strip_subject_tags(subject)
    return Document(text, subject, sender, links, parts, routing, None, True, head, anchors)


def read_parts(head: Head, parts: list[MimePart], reached_limit: bool = False) -> Document:
    body = _Content()
    charset, names, others = "", [], []
    for part in parts:
        charset = charset or part.charset
        media_type = part.media_type.decode("latin-1") or "text/plain"
        names.append(f"{media_type} {part.charset} {part.filename}")
        if part.presentation is Presentation.BODY or (len(parts) == 1 and part.is_text):
            if body.add_part(part):
                names.append("hidden")
        elif part.is_text or part.file_type in CONVERTED_TYPES:
            others.append(part)
    text, links = body.join_texts(body.texts), body.join_links()
    certain_text = body.find_certain_text(text)
    has_body = not others or bool(_MIN_BODY.match(certain_text or text))
    extra, extra_text = _Content(), ""
    if others := [
        part for part in others if part.presentation is Presentation.ATTACHMENT or not has_body
    ]:
        for part in others:
            extra.add_part(part)
        extra_text = extra.join_texts(extra.texts)
    listing = "\n".join(names)[:MAX_HEADER_TEXT]
    if reached_limit or body.reached_limit or extra.reached_limit:
        listing += "\nlimit"
    if head is NO_HEAD:
        listing = "hidden" * ("hidden" in names)
    first = _make_document(head, text, links, listing, charset, tuple(body.anchors[:MAX_ANCHORS]))
    certain = first if certain_text is None else first._replace(text=certain_text)

    if extra.links or (extra_text.strip() and extra_text.split() != text.split()):
        links, anchors = extra.join_links(), tuple(extra.anchors[:MAX_ANCHORS])
        if has_body:
            extra_text = extra_text if certain is first else f"{extra_text}\n{text}"[:MAX_TEXT]
            second = first._replace(text=extra_text, links=links, anchors=anchors)
            return certain._replace(second=second)
        text, links = extra.join_texts([text, extra_text]), f"{first.links} {links}"
        anchors = first.anchors + anchors
        return first._replace(
            text=text, links=links, anchors=anchors, second=certain, has_body=False
        )
    if certain is first:
        return first
    # Training learns the first reading, which must not be mostly padding from beyond a limit.
    is_padded = body.reached_limit and len(text.split()) > 2 * len(certain.text.split())
    first, second = (certain, first) if is_padded else (first, certain)
    return first._replace(second=second, has_body=False)


class _Content:
    """The texts and links of the parts that have been read."""

    _html_reader: HtmlReader | None = None
    _sandbox: Sandbox | None = None
    reached_limit = False

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.links: list[str] = []
        self.anchors: list[tuple[str, str]] = []
        self._certain_texts: dict[int, str] = {}

    def add_part(self, part: MimePart) -> bool:
        """Returns whether the part hides text."""
        self.reached_limit |= len(part.body) > MAX_HTML_BYTES
        if part.file_type in CONVERTED_TYPES:
            return self._add_file(part)
        if part.file_type == HTML:
            data = decode_body(part.body[:MAX_HTML_BYTES], part.encoding)
            return self._add_html(to_utf8(data, part.charset or _find_meta_charset(data)))
        text = decode(decode_body(part.body[:MAX_TEXT_BYTES], part.encoding), part.charset)
        if len(part.body) > MAX_TEXT_BYTES and len(self._clip_text(text)) < MAX_TEXT // 2:
            text = decode(decode_body(part.body[:MAX_HTML_BYTES], part.encoding), part.charset)
        if not part.media_type and _is_html_prefix(text[:_SNIFF_LENGTH]):
            # It may be prose about HTML, where a <title> is never closed.
            return self._add_html(re.sub(r"(?i)<(?=/?title)", "<x-", text).encode(errors="replace"))
        if part.deletes_spaces:
            text = re.sub(_SOFT_LINE_BREAK, "", text, count=MAX_TEXT_BYTES)
        text, bare_urls = unwrap_urls(self._clip_text(text))
        self.texts.append(text)
        self.anchors += bare_urls
        return False

    def _add_html(self, source: bytes) -> bool:
        if not self._html_reader:
            from spamfilter.mail.html import HtmlReader

            self._html_reader = HtmlReader()
        page = self._html_reader.read_page(source)
        self.reached_limit |= page.reached_limit
        if page.certain_text is not None:
            certain_text, _ = unwrap_urls(self._clip_text(page.certain_text))
            self._certain_texts[len(self.texts)] = certain_text
        text, bare_urls = unwrap_urls(self._clip_text(page.text))
        self.texts.append(text)
        links = unwrap_links(page.links)
        self.links += links
        self.anchors += (
            zip(links, page.anchor_texts, strict=False) if page.anchor_texts else bare_urls
        )
        return page.hides_text

    def _add_file(self, part: MimePart) -> bool:
        from spamfilter.mail.attachments import convert_to_html
        from spamfilter.mail.sandbox import Sandbox

        self._sandbox = self._sandbox or Sandbox()
        data = decode_body(part.body[:MAX_HTML_BYTES], part.encoding)
        if part.file_type != MSG:
            source, is_complete = convert_to_html(part.file_type, data, self._sandbox)
            self.reached_limit |= not is_complete
            return self._add_html(source)
        from spamfilter.mail.outlook import convert_msg

        with suppress(ValueError):
            for child in find_leaves(*split_message(convert_msg(data, self._sandbox))).parts:
                if child.is_text or child.file_type in CONVERTED_TYPES:
                    self.add_part(child)
        return False

    def join_texts(self, texts: list[str]) -> str:
        return strip_banner(self._clip_text("\n".join(texts)))

    def join_links(self) -> str:
        return " ".join([link[:MAX_LINK] for link in islice(dict.fromkeys(self.links), MAX_LINKS)])

    def find_certain_text(self, text: str) -> str | None:
        """`text` without what may be invisible, if that is enough to sway the score."""
        if not self._certain_texts:
            return None
        texts = [self._certain_texts.get(index, each) for index, each in enumerate(self.texts)]
        certain_text = self.join_texts(texts)
        words = set(re.findall(r"\w+", text))
        uncertain_count = len(words.symmetric_difference(re.findall(r"\w+", certain_text)))
        if len(certain_text) < len(text) == MAX_TEXT and uncertain_count and self.reached_limit:
            return certain_text
        min_count = 0 if self.reached_limit else MIN_UNCERTAIN_FRACTION * len(words)
        return certain_text if uncertain_count >= max(min_count, MIN_UNCERTAIN_WORDS) else None

    def _clip_text(self, text: str) -> str:
        """The limit applies to visible characters: padding must not push the words past it."""
        if len(text) <= MAX_TEXT:
            return text
        self.reached_limit |= len(text) > 5 * MAX_TEXT
        if _is_padded(text[:MAX_TEXT]):
            text = " ".join(text.split(None, MAX_TEXT))
            if len(text) <= MAX_TEXT:
                return text
            text = _strip_padding(text)
        self.reached_limit = True
        return text[:MAX_TEXT]


def _is_padded(text: str) -> bool:
    if len(text.split(None, _DENSE_WORD_COUNT)) <= _DENSE_WORD_COUNT:
        return True
    visible_ascii = text.encode("ascii", "ignore").translate(None, _ASCII_BLANKS)
    return len(visible_ascii) * 2 < len(text) > len(re.sub(_PADDING, "", text)) * 2


def _strip_padding(text: str) -> str:
    """Shortens runs of blank and invisible characters, in as much text as can be scored."""

    def shorten_run(match: re.Match[str]) -> str:
        run = match[0]
        space = " " if re.search(r"\s", run) else ""
        override = max("\u202c\u202e", key=run.rfind) if "\u202e" in run or "\u202c" in run else ""
        return run[0] + space + override

    return re.sub(_PADDING, shorten_run, text, count=MAX_TEXT)


def _find_meta_charset(page: bytes) -> str:
    declared = None if page.isascii() else re.search(_META_CHARSET, page[:_META_SEARCH_LENGTH])
    return declared[1].decode() if declared else ""


def _is_html_prefix(prefix: str) -> bool:
    return "<" in prefix and bool(re.match(_HTML_OPENING, prefix))
