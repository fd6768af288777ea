"""Extraction of messages that a user forwarded as attachments, to report them as spam."""

import re
from contextlib import suppress

from spamfilter.mail.document import OLE_SIGNATURE, normalize_message, read_parts
from spamfilter.mail.fields import get_header_block
from spamfilter.mail.mime import MESSAGE, MSG, Presentation, find_leaves
from spamfilter.mail.transfer import decode_body

MAX_NOTE_WORDS = 60

_FORWARD_PREFIX = r"(?i)\W*(?:fwd?|wg|tr|rv|enc|i|vs|vb|vl|pd|doorst|пересл|转发|轉寄|転送)\s*[:：]"


def extract_reported_messages(raw: bytes) -> list[bytes]:
    """The attached messages if `raw` is only a covering note for them, else an empty list.

    Spam may itself carry a message, so the note must be marked as a forward, or be short and have
    no links. A bounce or a digest is a message in its own right.
    """
    header = get_header_block(raw).lower()
    if not (b"multipart" in header or b"message/" in header or raw.startswith(OLE_SIGNATURE)):
        return []
    head, body = normalize_message(raw)
    if re.search(rb"(?i)delivery-status|/digest", head.fields.get(b"content-type", b"")):
        return []
    parts = find_leaves(head, body, open_messages=False).parts
    attached = [part for part in parts if part.file_type in (MESSAGE, MSG)]
    if not attached:
        return []
    note = read_parts(head, [part for part in parts if part.presentation is Presentation.BODY])
    is_short = len(note.text.split()) <= MAX_NOTE_WORDS and not note.anchors
    if not is_short and not re.match(_FORWARD_PREFIX, note.subject):
        return []
    from spamfilter.mail.outlook import convert_msg

    messages = []
    for part in attached:
        data = decode_body(part.body, part.encoding)
        with suppress(ValueError):
            messages.append(convert_msg(data) if part.file_type == MSG else data)
    return [message for message in messages if message.strip()]
