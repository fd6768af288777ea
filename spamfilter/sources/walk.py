"""The descent from a path through directories, compression and archives to its files."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from spamfilter._support.label_names import find_class_in_name
from spamfilter.labels import InferredLabel
from spamfilter.mail.folders import Flag, parse_maildir_flags
from spamfilter.sources import formats
from spamfilter.sources.compression import COMPRESSIONS, BombError, ExpansionBudget, decompress
from spamfilter.sources.files import File, read_file, transcode_wide_text
from spamfilter.sources.formats import MESSAGE_SUFFIXES
from spamfilter.sources.index import is_index_name
from spamfilter.sources.item import Item, ReadRequest, reject_other_labels
from spamfilter.sources.layouts import Layout, find_layout, get_mailbox_label, load_index
from spamfilter.sources.listing import is_in_maildir
from spamfilter.sources.messages import create_item, extract_single_message
from spamfilter.sources.report import Report
from spamfilter.sources.streams import (
    DESCRIPTOR_PATHS,
    HEAD_BYTES,
    Chunks,
    open_seekable,
    take_bytes,
)
from spamfilter.sources.trees import Directory, Entry, Tree

MAX_NESTING = 6  # layers of archive and of compression: a .tar.gz is two
_ARCHIVES = ("tar", "zip")


class Walker:
    def __init__(self, request: ReadRequest, report: Report) -> None:
        self._request = request
        self._report = report
        self._budget = ExpansionBudget()

    def read_path(self, path: str, chunks: Chunks | None) -> Iterator[Item]:
        """`chunks` is the content of a file or a stream, and None for a directory."""
        request, report, label = self._request, self._report, self._request.given_label
        if chunks is None:
            report.add_layout("folder")
            name = os.path.basename(os.path.abspath(path))
            return self._read_tree(Directory(path, report), name, label, 0)
        parent, name = os.path.split(path)
        if is_index_name(name):
            tree = Directory(parent, report)
            if layout := load_index(tree, {"": [name]}, request, report):
                return self._read_layout(tree, layout, label, 0)
        if request.needs_labels and (label := get_mailbox_label(name)):
            # Mail programs give their mboxes no suffix, unlike the authors of corpora.
            label = label if "." in name else InferredLabel(label)
        full_path = os.path.join(request.working_directory, path)
        is_on_disk = not path.startswith(DESCRIPTOR_PATHS) and os.path.isfile(full_path)
        disk_path = full_path if is_on_disk and path != "-" else None
        is_single = _is_message_file(full_path)
        file = File(path, name.lower(), b"", chunks, label, True, is_single, disk_path)
        return self._open(file, 0)

    def _read_tree(self, tree: Tree, name: str, label: str | None, depth: int) -> Iterator[Item]:
        request, report = self._request, self._report
        if request.needs_labels:
            label = find_class_in_name(name) or label
        layout = find_layout(tree, name, label, request, report)
        if not layout.mail_folders:
            return self._read_layout(tree, layout, label, depth)
        from spamfilter.sources.accounts import read_mail_folders

        report.add_layout(layout.name)
        unlabelled = Walker(ReadRequest(skips_stubs=True), report)
        unlabelled._budget = self._budget

        def read(path: str) -> Iterator[Item]:
            return unlabelled.read_entries(tree, [(path, None)], False, depth)

        return read_mail_folders(tree, layout.mail_folders, read, report, request.detect_spam)

    def _read_layout(
        self, tree: Tree, layout: Layout, label: str | None, depth: int
    ) -> Iterator[Item]:
        request, report = self._request, self._report
        if layout.name != "files":
            report.add_layout(layout.name)
        if request.needs_labels and layout.name in ("index", "Ling-Spam"):
            report.has_own_order = True
        labels = {own for _, own in layout.indexed + layout.entries}
        reject_other_labels(request.given_label, tree.prefix.removesuffix("!") or ".", labels)
        parts = [layout.indexed, layout.entries]
        if not request.needs_labels or not any(labels):
            parts = [[(path, label) for path, _ in part] for part in parts]
        elif None in labels:
            for path in (path for path, own in chain(*parts) if not own):
                report.skip(tree.prefix + path, "no label")
            parts = [[entry for entry in part if entry[1]] for part in parts]
        if not request.ignores_labels:
            parts[1] = [entry for entry in parts[1] if not self._skip_deleted(tree, entry[0])]
        for part, is_single in zip(parts, (True, False), strict=True):
            entries: Iterable[Entry] = part
            if (partitioner := request.partitioner) and not depth:
                arguments = partitioner.prepare_request(request), tree.prefix, is_single
                read_group = partial(_read_file_group, *arguments)
                entries = partitioner.defer_files(tree.prefix, part, is_single, read_group)
            yield from self.read_entries(tree, entries, is_single, depth)

    def _skip_deleted(self, tree: Tree, path: str) -> bool:
        if is_deleted := "2," in path and Flag.DELETED in parse_maildir_flags(path, {}):
            self._report.skip(tree.prefix + path, "deleted")
        return is_deleted

    def read_entries(
        self, tree: Tree, entries: Iterable[Entry], is_single: bool, depth: int
    ) -> Iterator[Item]:
        """With `is_single`, each file is one message, whatever it looks like."""
        request, report, prefix = self._request, self._report, tree.prefix
        for path, label in entries:
            source, name = prefix + path, path.lower()
            try:
                head = tree.read_head(path)
            except OSError as error:
                report.fail(source, error)
                continue
            is_whole = len(head) < HEAD_BYTES
            is_usable = is_whole and (label or not request.needs_labels)
            if is_usable and (message := extract_single_message(name, head)):
                if item := create_item(source, message, label, request, report):
                    yield item
                continue
            chunks = iter([head]) if is_whole else tree.read_chunks(path)
            disk_path = None if depth else os.path.join(request.working_directory, source)
            is_message = is_single or is_in_maildir(path) or _is_message_file(disk_path or path)
            name = name.rpartition("/")[2]
            file = File(source, name, b"", chunks, label, False, is_message, disk_path)
            yield from self._open(file, depth)

    def _open(self, file: File, depth: int) -> Iterator[Item]:
        """Read a file whose head is still among its chunks."""
        error_count = self._report.error_count
        chunks = self._read_until_error(file.rest, file.source)
        if not depth:
            self._budget = ExpansionBudget()
        try:
            file = file._replace(head=take_bytes(chunks, HEAD_BYTES), rest=chunks)
            if file.head or self._report.error_count == error_count:
                yield from self._read_file(file, depth)
        except OSError as error:
            self._report.fail(file.source, error)
        except BombError as error:
            if depth:
                raise
            self._report.fail(file.source, error)

    def _read_file(self, file: File, depth: int) -> Iterator[Item]:
        if (kind := formats.identify_format(file.name, file.head)) == "unknown":
            file = transcode_wide_text(file, self._request.encoding, self._report)
            kind = formats.identify_format(file.name, file.head) if file.encoding else kind
        if kind not in ("mail", "mbox"):
            formats.reject_unsupported_format(file.name, file.head)
        if kind not in COMPRESSIONS + _ARCHIVES:
            return read_file(file, kind, self._request, self._report)
        if depth >= MAX_NESTING:
            raise OSError(
                f"archives are nested more than {MAX_NESTING} layers deep; unpack it first"
            )
        chunks = file.read_chunks() if depth else self._budget.credit_chunks(file.read_chunks())
        if kind in _ARCHIVES:
            return self._read_archive(file, kind, chunks, depth)
        self._report.add_layout(kind)
        name = formats.strip_compression_suffix(file.name)
        chunks = self._budget.debit_chunks(decompress(kind, chunks))
        is_single = file.is_single or name.endswith(MESSAGE_SUFFIXES)
        inner = file._replace(name=name, rest=chunks, is_single=is_single, disk_path=None)
        return self._open(inner, depth + 1)

    def _read_archive(self, file: File, kind: str, chunks: Chunks, depth: int) -> Iterator[Item]:
        from spamfilter.sources.archives import Archive

        archive = Archive(file.source, self._report, self._budget)
        if file.disk_path:
            self._budget.credit(os.path.getsize(file.disk_path))
        with open_seekable(file.disk_path, chunks) as content:
            try:
                (archive.add_zip if kind == "zip" else archive.add_tar)(content)
            except OSError as error:
                self._report.fail(file.source, error)
            if archive.has_file("[Content_Types].xml") or archive.has_file("mimetype"):
                if file.is_named:
                    raise OSError("an office document cannot be read; save it as text or CSV")
                self._report.skip(file.source, "not mail")
                return
            self._report.add_layout(f"{kind} archive")
            yield from self._read_tree(archive, file.name.partition(".")[0], file.label, depth + 1)

    def _read_until_error(self, chunks: Chunks, source: str) -> Chunks:
        """Corruption ends a file early; what came before it is still read."""
        try:
            yield from chunks
        except OSError as error:
            self._report.fail(source, error)


def _is_message_file(path: str) -> bool:
    """By its suffix, or by lying in a Maildir. Not every directory named "new" is part of one."""
    cur = os.path.join(os.path.dirname(os.path.dirname(path)), "cur")
    return path.lower().endswith(MESSAGE_SUFFIXES) or (is_in_maildir(path) and os.path.isdir(cur))


def _read_file_group(
    request: ReadRequest, prefix: str, is_single: bool, entries: list[Entry], report: Report
) -> Iterator[Item]:
    tree = Directory(prefix, report, request.working_directory)
    return Walker(request, report).read_entries(tree, entries, is_single, 0)
