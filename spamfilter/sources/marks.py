"""The status fields that mail programs write into a stored message, and the labels they imply.

A sender can write the same fields. So a field counts only in a file of the program that writes
it, and only at the position in the header where that program puts it.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple

from spamfilter.labels import HAM, SPAM, InferredLabel
from spamfilter.mail.folders import Flag, Role, get_role, infer_label, is_own_verdict
from spamfilter.sources.item import Item
from spamfilter.sources.report import Report

# "mutt" stands for Dovecot too. "other" is any other mbox writer; None, a file for each message.
type Writer = Literal["Gmail", "Thunderbird", "mutt", "other"] | None

NEVER_LEARNED = (Role.SENT, Role.TRASH, Role.IGNORED)

_MAX_HEADER_BYTES = 1 << 18
_END_OF_HEADER = re.compile(rb"\n\r?\n")
_STATUS_FIELD = re.compile(rb"\n(Status|X-Status|X-Mozilla-Status2?): *(\w*)")
_STORE_FIELDS = (
    rb"(?:\n(?:(?:X-)?Status|Content-Length|Lines|X-(?:Keywords|UIDL?|IMAP\w*|Label|Account-Key)"
    rb"|X-(?:Mozilla|KMail|Evolution)[\w-]*):.*+(?:\n[ \t].*+)*+)++"
)
_GMAIL_LABELS = rb"(?:X-GM-\w+:.*\n)*+X-Gmail-Labels:(.*(?:\n[ \t].*)*)"
_FLAG_LETTERS = {
    b"Status": {b"R": Flag.SEEN},
    b"X-Status": {b"A": Flag.ANSWERED, b"D": Flag.DELETED, b"T": Flag.DRAFT},
}
_FLAG_BITS = {
    b"X-Mozilla-Status": {1: Flag.SEEN, 2: Flag.ANSWERED, 8: Flag.DELETED},
    b"X-Mozilla-Status2": {0x200000: Flag.DELETED},
}
_UNREAD = (
    "unread|ungelesen|non lus?|no leídos?|da leggere|non lett[io]|não lid[ao]s?|ongelezen"
    "|nieprzeczytane|непрочитанные|未読|未读"
)
# Folders with these names would hold copies or junk, but as labels they say nothing.
_NEUTRAL_LABELS = ("starred", "snoozed", "bulk")
_GMAIL_ROLES = (Role.TRASH, Role.JUNK, Role.IGNORED, Role.SENT, Role.INBOX)  # by precedence


class MarkedItem(NamedTuple):
    item: Item
    role: Role
    flags: Flag


def detect_writer(first_message: bytes) -> Writer:
    """The program that maintains an mbox."""
    if first_message.startswith((b"X-GM-THRID:", b"X-Gmail-Labels:")):
        return "Gmail"
    header = _get_header(first_message)
    if b"\nX-Mozilla-Status:" in _find_store_fields(header, None):
        return "Thunderbird"
    return "mutt" if b"\nStatus:" in _find_store_fields(header, "mutt") else "other"


def parse_marks(items: Iterable[Item], role: Role, writer: Writer) -> Iterator[MarkedItem]:
    """The messages of one mailbox that has `role`, unless Gmail's labels give another."""
    # An export does not record what was read.
    default_flags = Flag.SEEN if writer in ("other", None) else Flag(0)
    for item in items:
        if writer == "Gmail":
            labels = re.match(_GMAIL_LABELS, item.content)
            yield MarkedItem(item, *_parse_gmail_labels(labels[1]) if labels else (role, Flag.SEEN))
            continue
        header = _get_header(item.content)
        if not _STATUS_FIELD.search(header):
            yield MarkedItem(item, role, default_flags)
            continue
        # A message whose only status field is the sender's counts as unread.
        flags = Flag(0)
        for name, value in dict(
            _STATUS_FIELD.findall(_find_store_fields(header, writer))[::-1]
        ).items():
            if (name in _FLAG_BITS) == (writer in ("Thunderbird", None)):
                flags |= _parse_status(name, value)
                default_flags = Flag(0)  # the mail program has not yet seen an unmarked message
        yield MarkedItem(item, role, flags)


def skip_excluded(marked: Iterable[MarkedItem], report: Report) -> Iterator[Item]:
    """The items of an mbox that has one label, except those whose marks contradict it."""
    for item, role, flags in marked:
        if Flag.DELETED in flags or role is Role.TRASH:
            report.skip(item.source, "deleted")
        elif role is Role.JUNK and item.label == HAM:
            report.skip(item.source, "Gmail has it as spam")
        else:
            yield item


def infer_labels(marked: Iterable[MarkedItem], mailbox: str, report: Report) -> Iterator[Item]:
    """The messages that their folder and their flags show to be spam or ham."""
    for item, role, flags in marked:
        label = infer_label(role, flags)
        may_be_ours = role is Role.JUNK if label == SPAM else role in (Role.PERSONAL, Role.ALL)
        if label and may_be_ours and is_own_verdict(item.content):
            label = None
        report.add_role(mailbox, role, label)
        if label:
            yield Item(item.source, item.content, InferredLabel(label))
        elif Flag.DELETED in flags:
            report.skip(item.source, "deleted")
        elif role not in NEVER_LEARNED:
            report.skip(item.source, _get_skip_reason(role, flags))


def _get_skip_reason(role: Role, flags: Flag) -> str:
    if Flag.DRAFT in flags:
        return "a draft"
    if role is Role.JUNK and Flag.NOT_JUNK in flags:
        return "in Junk, but flagged $NotJunk"
    if role is Role.JUNK or flags & (Flag.MOVED | Flag.SEEN | Flag.ANSWERED):
        return "called spam by spamfilter, not by you"
    return "unread, so perhaps spam"


def _get_header(message: bytes) -> bytes:
    """With a line break before each field. Of an oversized header, the end is not a real one."""
    end = _END_OF_HEADER.search(message, 0, _MAX_HEADER_BYTES)
    return b"\n" + (message[: end.start()] if end else message[:_MAX_HEADER_BYTES] + b"\n")


def _find_store_fields(header: bytes, writer: Writer) -> bytes:
    """Thunderbird prepends its fields. The others append theirs, mutt always with a length."""
    blocks = [*re.finditer(_STORE_FIELDS, header)]
    fields = blocks[0][0] if blocks and blocks[0].start() == 0 else b""
    if writer in ("mutt", "other") and blocks and blocks[-1].end() == len(header):
        fields = blocks[-1][0] if b"Status:" not in fields else fields
    is_incomplete = writer == "mutt" and not re.search(rb"\n(?:Content-Length|X-UID):", fields)
    return b"" if is_incomplete else fields


@lru_cache(maxsize=256)
def _parse_status(name: bytes, value: bytes) -> Flag:
    # Some senders use these names too, as in "X-Status: DELIVERED".
    if name in _FLAG_LETTERS and re.fullmatch(rb"[ROADFTU]{0,4}", value):
        return Flag(sum(flag for letter, flag in _FLAG_LETTERS[name].items() if letter in value))
    with suppress(KeyError, ValueError):
        return Flag(sum(flag for bit, flag in _FLAG_BITS[name].items() if int(value, 16) & bit))
    return Flag(0)


@lru_cache(maxsize=1024)
def _parse_gmail_labels(field: bytes) -> tuple[Role, Flag]:
    import csv
    from email.policy import default

    text = " ".join(field[: 1 << 15].decode(errors="replace").split())
    text = " ".join(default.header_factory("labels", text).lower().split())
    labels = [label.strip() for label in next(csv.reader([text]), [])]
    roles = {get_role(label) for label in labels if label not in _NEUTRAL_LABELS}
    if "chat" in labels:
        roles.add(Role.IGNORED)
    role = next((role for role in _GMAIL_ROLES if role in roles), Role.ALL)
    return role, Flag(0) if any(re.fullmatch(_UNREAD, label) for label in labels) else Flag.SEEN
