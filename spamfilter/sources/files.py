"""The items in one file that is not an archive: a message, an mbox or a table."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from spamfilter.mail.folders import Role, get_role
from spamfilter.sources import formats, marks, mbox
from spamfilter.sources.item import MAX_MESSAGE_BYTES, Item, ReadRequest
from spamfilter.sources.listing import is_in_maildir
from spamfilter.sources.messages import create_item
from spamfilter.sources.report import Report
from spamfilter.sources.streams import HEAD_BYTES, Chunks, take_bytes

# In a directory, files with these names are mail only if they start like mail.
_OTHER_SUFFIXES = (
    *(".msf", ".dat", ".plist", ".emlxpart", ".lock", ".db", ".sqlite", ".log", ".ini", ".toc"),
    *(".json", ".xml", ".yml", ".yaml", ".toml", ".md", ".rst", ".license", ".arff", ".names"),
    *(".py", ".ipynb", ".sh", ".pl", ".js", ".css", ".svg", ".png", ".gif", ".ics", ".vcf"),
)
# A cheap sign that the table reader is worth importing: a cell that is a label or names a column.
_LABEL_CELL = (
    rb"(?i)(?:^|[\r\n,;|\t{\[])[ \"]*(?:[a-z]*text|message|content|label|class|category|spam|ham"
    rb"|[01](?:\.0+)?)[ \"]*(?:[\r\n,;|\t:\]]|$)|__label__"
)
# JSON that is more than one flat object. Its head alone may not parse.
_JSON_TABLE = rb'\s*(?:\[\s*[{\[]\s*"|\{\s*"[^"]*"\s*:\s*[{\[])'


class File(NamedTuple):
    source: str
    name: str  # in lower case
    head: bytes
    rest: Chunks
    label: str | None  # unless it has labels of its own
    is_named: bool = False  # by the user, so that it is read whatever it holds
    is_single: bool = False  # known to be one message
    disk_path: str | None = None
    encoding: str | None = None  # set once it is transcoded

    def read_chunks(self) -> Chunks:
        return chain([self.head], self.rest)


def transcode_wide_text(file: File, encoding: str | None, report: Report) -> File:
    """Formats are recognised in ASCII-compatible bytes only, so UTF-16 and UTF-32 become UTF-8."""
    has_mark = file.head.startswith(formats.WIDE_BYTE_ORDER_MARKS)
    if not has_mark and not (file.is_named and b"\0" in file.head[:1024]):
        return file
    from spamfilter._support.charsets import detect_encoding
    from spamfilter.table_io.decoding import decode_file

    encoding = None if has_mark else encoding
    if not re.match(r"(?i)utf.?(16|32)", encoding or detect_encoding(file.head)):
        return file

    def transcode(chunks: Chunks) -> Chunks:
        notes: list[str] = []
        yield from map(str.encode, decode_file(chunks, encoding, notes))
        report.add_file_notes(file.source, notes)

    chunks = transcode(file.read_chunks())
    return file._replace(
        head=take_bytes(chunks, HEAD_BYTES), rest=chunks, disk_path=None, encoding="utf-8"
    )


def read_file(file: File, kind: str, request: ReadRequest, report: Report) -> Iterator[Item]:
    if kind == "unknown" and (start := formats.find_irregular_mbox_start(file.head)) is not None:
        file, kind = file._replace(head=file.head[start:], disk_path=None), "mbox"
        if b"\n" not in file.head[:1024]:
            chunks = (chunk.replace(b"\r", b"\n") for chunk in file.read_chunks())
            file = file._replace(head=next(chunks), rest=chunks)
    is_binary = kind == "unknown" and formats.is_binary(file.head)
    is_optional = kind == "unknown" and not (file.is_named or file.is_single)
    is_optional |= not file.head and file.name.endswith(formats.MBOX_SUFFIXES)
    if is_optional and (is_binary or not file.head or file.name.endswith(_OTHER_SUFFIXES)):
        report.skip(file.source, "not mail" if file.head else "empty")
    elif is_binary and is_in_maildir(file.source):
        raise OSError("not mail: it is encrypted, corrupt, or compressed in an unknown way")
    elif kind == "table" or (kind == "unknown" and not is_binary and _is_table(file, request)):
        from spamfilter.sources.tables import read_table

        report.has_own_order |= not file.label
        yield from read_table(file, request, report)
    elif kind == "mbox" and not file.is_single:
        yield from _read_mbox(file, request, report)
    elif request.needs_labels and not file.label:
        report.skip(file.source, "no label")
    elif item := create_item(
        file.source, _read_message(file, kind, report), file.label, request, report
    ):
        yield item


def _is_table(file: File, request: ReadRequest) -> bool:
    is_requested = request.text_column or request.label_column or request.keeps_cells
    if file.is_single or (request.needs_labels and file.label and not file.is_named):
        return False
    if file.is_named and (is_requested or file.name.endswith((".arff", ".json"))):
        return True
    is_expected = file.is_named and request.needs_labels and not file.label
    start = file.head[:2048].removeprefix(codecs.BOM_UTF8)
    if not (is_expected or re.search(_LABEL_CELL, start)):
        return False
    from spamfilter.sources.columns import is_labelled_table

    is_json = file.is_named and re.match(_JSON_TABLE, start)
    return bool(is_json) or is_labelled_table(file.head[:HEAD_BYTES], is_expected)


def _read_message(file: File, kind: str, report: Report) -> bytes:
    data = take_bytes(file.read_chunks(), MAX_MESSAGE_BYTES + HEAD_BYTES)
    if kind == "mbox":
        return mbox.restore_message(data[data.find(b"\n") + 1 :], True)
    if kind == "msg":
        from spamfilter.mail.outlook import convert_msg

        report.add_layout("Outlook")
        try:
            return convert_msg(data)
        except ValueError as error:
            raise OSError(f"{error}, or over {MAX_MESSAGE_BYTES >> 20} MB") from None
    if kind == "emlx":
        report.add_layout("Apple Mail")
        data, is_whole = formats.extract_emlx_message(data)
        if not is_whole and len(data) <= MAX_MESSAGE_BYTES:
            report.fail(file.source, "truncated: shorter than the length on its first line")
    return data


def _read_mbox(file: File, request: ReadRequest, report: Report) -> Iterator[Item]:
    writer = marks.detect_writer(file.head[file.head.find(b"\n") + 1 :])
    is_stateless = request.ignores_labels or file.label or writer == "Gmail"
    role = get_role(formats.get_mailbox_name(file.name))
    has_role = file.is_named and role in (Role.INBOX, Role.JUNK, Role.KEPT, Role.ARCHIVE)
    if not (is_stateless or has_role):
        report.skip(file.source, "no label")
        return
    reader = _MboxReader(file.source, file.label, role, writer, request)
    if request.partitioner and file.disk_path and is_stateless:
        size, path = request.partitioner.partition_bytes, os.path.abspath(file.disk_path)
        ranges = [(start, start + size) for start in range(0, os.path.getsize(path), size)]
        counts = [*request.partitioner.map_function(partial(mbox.count_messages, path), ranges)]
        if sum(counts) > 1:
            report.add_layout("mbox")
            reader = reader._replace(request=request.partitioner.prepare_request(request))
            number = 1
            for byte_range, count in zip(ranges, counts, strict=True):
                if count:
                    task = partial(reader.read_range, path, byte_range[0], number, count)
                    request.partitioner.defer(task, size)
                    number += count
            return
    messages = mbox.split(file.read_chunks())
    first = list(islice(messages, 2))
    if len(first) > 1 or file.name.endswith(formats.MBOX_SUFFIXES):
        report.add_layout("mbox")
        yield from reader.label_items(
            reader.create_items(chain(first, messages), 1, report), report
        )
    elif item := create_item(file.source, first[0], file.label, request, report):
        # One message that is piped in has the given label, whatever its status fields say.
        yield from (
            [item] if file.source == "-" and file.label else reader.label_items([item], report)
        )


class _MboxReader(NamedTuple):
    source: str
    label: str | None
    role: Role
    writer: marks.Writer
    request: ReadRequest

    def read_range(
        self, path: str, start: int, first_number: int, count: int, report: Report
    ) -> Iterator[Item]:
        try:
            messages = mbox.read_messages(path, start, count)
            yield from self.label_items(self.create_items(messages, first_number, report), report)
        except OSError as error:
            report.fail(self.source, error)

    def create_items(self, messages: Iterable[bytes], start: int, report: Report) -> Iterator[Item]:
        source, label, _, _, request = self
        for number, message in enumerate(messages, start):
            if item := create_item(f"{source}#{number}", message, label, request, report):
                yield item

    def label_items(self, items: Iterable[Item], report: Report) -> Iterable[Item]:
        if self.request.ignores_labels:
            return items
        if self.label:
            return marks.skip_excluded(marks.parse_marks(items, Role.KEPT, self.writer), report)
        marked = marks.parse_marks(items, self.role, self.writer)
        return marks.infer_labels(marked, self.source, report)
