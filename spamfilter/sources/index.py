"""TREC index files: a label and a path on each line."""

import os
import posixpath

from spamfilter._support.label_names import describe_mapping, is_class_name, normalize_labels
from spamfilter.sources import formats
from spamfilter.sources.report import Report
from spamfilter.sources.trees import Entry, Tree

_SAMPLE_SIZE = 50


def is_index_name(name: str) -> bool:
    name = name.lower()
    return name.startswith("index") or name.endswith((".index", ".idx"))


def read_index(tree: Tree, path: str, keep_labels: bool, report: Report) -> list[Entry]:
    """The paths that a file lists, with their labels; nothing if it is not an index."""
    directory = path[: path.rfind("/") + 1]
    try:
        head = tree.read_head(path)
        is_other = formats.is_binary(head) or formats.starts_with_header(head)
        if is_other and not head.startswith(formats.WIDE_BYTE_ORDER_MARKS):
            return []
        if not _is_index(tree, path, _parse_index(head, directory, _SAMPLE_SIZE)):
            return []
        listed = _parse_index(b"".join(tree.read_chunks(path)), directory)
    except OSError:
        return []  # it is reported when it is tried as a message
    labels = normalize_labels({label for _, label in listed if label}, keep_labels)
    report.add_note(describe_mapping(labels))
    return [(target, labels.get(label)) for target, label in listed]


def _parse_index(content: bytes, directory: str, limit: int | None = None) -> list[tuple[str, str]]:
    is_utf16 = content.startswith(formats.WIDE_BYTE_ORDER_MARKS)
    text = content.decode("utf-16", "replace") if is_utf16 else os.fsdecode(content)
    lines = text.removeprefix("\ufeff").replace("\\", "/").splitlines()
    rows = [row for line in lines if (row := line.split(None, 1)) and line[0] != "#"][:limit]
    return [(_resolve_path(directory, row[-1]), row[0] if row[1:] else "") for row in rows]


def drop_missing_entries(
    entries: list[Entry], known: set[str], tree: Tree, path: str, report: Report
) -> list[Entry]:
    """Drop the entries that name no file, as one failure. Files in `known` are sure to exist."""
    missing = {name: None for name, _ in entries if not (name in known or tree.has_file(name))}
    if not missing:
        return entries
    problem = f"{len(missing):,} of the files that it lists cannot be found"
    report.fail(tree.prefix + path, f"{problem}, such as {tree.prefix}{next(iter(missing))}")
    return [entry for entry in entries if entry[0] not in missing]


def _is_index(tree: Tree, path: str, sample: list[tuple[str, str]]) -> bool:
    if sum(tree.has_file(target) for target, _ in sample) * 2 > len(sample):
        return True
    # An index whose messages are missing must not be read as a message itself.
    return not path.endswith(formats.TABLE_SUFFIXES) and all(
        is_class_name(label) and " " not in target for target, label in sample
    )


def _resolve_path(directory: str, target: str) -> str:
    path = directory + target.strip()
    return posixpath.normpath(path) if "./" in path or "//" in path else path
