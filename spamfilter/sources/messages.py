"""Single messages: recognising a file that is one, and turning one into an item."""

from collections.abc import Iterable, Iterator

from spamfilter.sources import mbox
from spamfilter.sources.formats import MBOX_SUFFIXES, TABLE_SUFFIXES, starts_with_header
from spamfilter.sources.item import MAX_MESSAGE_BYTES, Item, ReadRequest
from spamfilter.sources.report import Report

_new_tuple = tuple.__new__  # twice as fast as calling Item


def extract_single_message(name: str, content: bytes) -> bytes | None:
    """The message, if a whole file is evidently just one. `name` is in lower case."""
    if name.endswith(TABLE_SUFFIXES):
        return None
    if starts_with_header(content):
        return content
    if not content.startswith(b"From ") or name.endswith(MBOX_SUFFIXES):
        return None
    start = content.find(b"\n") + 1
    # Thunderbird's and Gmail's status fields start with "X-", and may rule the message out.
    if content.startswith(b"X-", start) or not starts_with_header(content, start):
        return None
    return None if mbox.find_from_line(content) else mbox.restore_message(content[start:], False)


def create_item(
    source: str, content: bytes, label: str | None, request: ReadRequest, report: Report
) -> Item | None:
    """The item for a message, or None if it must not be learned."""
    if len(content) > MAX_MESSAGE_BYTES:
        report.add_remark(source, f"truncated to the first {MAX_MESSAGE_BYTES >> 20} MB")
        content = content[:MAX_MESSAGE_BYTES]
    if request.skips_stubs:
        from spamfilter.mail.folders import is_partial_download

        if is_partial_download(content):
            report.skip(source, "a stub or partial download")
            return None
    return _new_tuple(Item, (source, content, label))


def unwrap_reports(items: Iterable[Item], report: Report) -> Iterator[Item]:
    """Replace each covering note by the messages that it forwards as attachments."""
    from spamfilter.mail.forwarded import extract_reported_messages

    for item in items:
        if not (messages := extract_reported_messages(item.content)):
            yield item
            continue
        report.add_remark(
            item.source, "forwarded, so the attached message is learned, not the note"
        )
        for number, message in enumerate(messages, 1):
            yield Item(f"{item.source}!{number}", message, item.label)
