"""Which files of a directory or an archive make the corpus, in what order, with what labels."""

import re
from collections.abc import Sequence
from itertools import repeat
from typing import TYPE_CHECKING, NamedTuple

from spamfilter._support.label_names import (
    clean_label,
    describe_mapping,
    find_class_in_name,
    map_to_spam_or_ham,
)
from spamfilter.labels import HAM, SPAM
from spamfilter.sources.formats import strip_compression_suffix
from spamfilter.sources.index import drop_missing_entries, is_index_name, read_index
from spamfilter.sources.item import ReadRequest
from spamfilter.sources.listing import Files, is_in_maildir, list_files, sort_naturally
from spamfilter.sources.report import Report
from spamfilter.sources.trees import Entry, Tree

if TYPE_CHECKING:
    from spamfilter.sources.accounts import MailFolder

Labels = dict[str, str | None]  # the label of each directory

_ACCOUNT_MARKERS = ("inbox", ".mbox", ".msf")
_LING_SPAM_COPIES = ("lemm", "lemm_stop", "stop")
# Directories that divide a corpus by something other than class.
_SPLIT_NAME = (
    r"(?i)cur|new|(.*[\W_])?(train(ing)?|test(ing)?|dev|val(id|idation)?|part|fold)[\W\d_]*"
)


class Layout(NamedTuple):
    name: str
    indexed: list[Entry]  # each is one message, whatever it looks like
    entries: list[Entry]
    mail_folders: Sequence[MailFolder] = ()  # their messages are labelled one by one


def find_layout(
    tree: Tree, name: str, label: str | None, request: ReadRequest, report: Report
) -> Layout:
    """`label` is that of the whole tree, if it has one."""
    files = list_files(tree, report)
    if layout := load_index(tree, files, request, report):
        return layout
    if any("spmsg" in "".join(names) for names in files.values()):
        return _create_ling_spam_layout(tree, files, report)
    if not request.ignores_labels and (folders := _find_mail_folders(tree, name, files)):
        is_class_maildir = [directory.path for directory in folders] == [""] and find_class_in_name(
            name
        )
        if request.needs_labels and (not label or is_class_maildir):
            return Layout("mail folders", [], [], folders)
        if len(folders) > 1:
            return _create_single_class_layout(tree, folders, report)
    labels = _label_directories(files, request.needs_labels and not label, request, report)
    if request.needs_labels and any(labels.values()):
        return Layout("class folders", [], _interleave_classes(files, labels))
    if request.needs_labels and (named := _label_by_file_name(files)):
        return Layout("labels in file names", [], named)
    entries: list[Entry] = []
    for directory, names in files.items():
        label = labels[directory]
        own = repeat(label) if label or request.ignores_labels else map(get_mailbox_label, names)
        entries += zip([directory + name for name in names], own, strict=False)
    return Layout("Maildir" if any(map(is_in_maildir, files)) else "files", [], entries)


def _find_mail_folders(tree: Tree, name: str, files: Files) -> list[MailFolder]:
    # A cheap check first, since sorting files into mailboxes takes as long as reading them.
    paths = "/".join([*files, *map("/".join, files.values())]).lower()
    if not (any(map(is_in_maildir, files)) or any(sign in paths for sign in _ACCOUNT_MARKERS)):
        return []
    from spamfilter.sources.accounts import find_mail_folders

    return find_mail_folders(tree, name, files)


def _create_single_class_layout(tree: Tree, folders: list[MailFolder], report: Report) -> Layout:
    """An account that is given as spam or ham. Its trash is neither."""
    entries: list[Entry] = []
    for path, role, paths in folders:
        if role == "trash":
            report.skip(tree.prefix + path, "deleted")
        else:
            own = SPAM if role == "junk" else None
            entries += [(file, own or _find_class_directory(file)[1]) for file in paths]
    return Layout("mail folders", [], entries)


def load_index(tree: Tree, files: Files, request: ReadRequest, report: Report) -> Layout | None:
    paths = [directory + name for directory, names in files.items() for name in names]
    candidates = [
        directory + name
        for directory, names in files.items()
        if "dex" in (joined := "".join(names).lower()) or ".idx" in joined
        for name in filter(is_index_name, names)
    ]
    indexed: list[Entry] = []
    used: set[str] = set()
    keep_labels = request.keep_labels or request.ignores_labels
    # TREC's other indexes, such as delay/index, repeat the messages of full/index.
    for path in sorted(candidates, key=lambda path: not f"/{path}".endswith("/full/index")):
        if not (entries := read_index(tree, path, keep_labels, report)):
            continue
        if used.isdisjoint(target for target, _ in entries):
            indexed += drop_missing_entries(entries, set(paths), tree, path, report)
            used.update(target for target, _ in entries)
        else:
            report.skip(tree.prefix + path, "another index of the same messages")
        used.add(path)
    rest: list[Entry] = [(path, None) for path in paths if path not in used] if used else []
    return Layout("index", indexed, rest) if used else None


def _create_ling_spam_layout(tree: Tree, files: Files, report: Report) -> Layout:
    entries: list[Entry] = []
    for directory, names in files.items():
        *above, version, part, _ = ["", "", *directory.split("/")]
        if version in _LING_SPAM_COPIES and "/".join([*above[2:], "bare", part, ""]) in files:
            report.skip(tree.prefix + directory, "a copy of the messages in bare/")
            continue
        is_part = part.startswith("part") or any("spmsg" in name for name in names)
        others = _find_class_directory(directory)[1] or (HAM if is_part else None)
        entries += [(directory + name, SPAM if "spmsg" in name else others) for name in names]
    return Layout("Ling-Spam", [], entries)


def _label_directories(
    files: Files, any_classes: bool, request: ReadRequest, report: Report
) -> Labels:
    """With `any_classes`, directories named for neither spam nor ham may be classes too."""
    named = {directory: _find_class_directory(directory)[1] for directory in files}
    if {SPAM, HAM} <= set(named.values()):
        return named
    branches = _find_branch_names(files)
    names = {name: find_class_in_name(name, strict=False) or name for name in branches.values()}
    meanings = map_to_spam_or_ham(names.values(), request.keep_labels)
    if len(set(meanings.values())) == 2:
        report.add_note(None if request.ignores_labels else describe_mapping(meanings))
        return named | {directory: meanings[names[name]] for directory, name in branches.items()}
    if any_classes and len(names) > 1 and not any(named.values()):
        return named | branches
    return named


def _find_class_directory(directory: str) -> tuple[str, str | None]:
    """The innermost directory on this path that is named for a class: its parent, and the class."""
    parts = directory.split("/")
    while parts:
        if label := find_class_in_name(parts.pop()):
            return "/".join(parts), label
    return directory, None


def _find_branch_names(files: Files) -> dict[str, str]:
    """For each directory, its name at the level where the paths diverge."""
    paths = {
        directory: [
            clean_label(part)
            for part in directory.split("/")[:-1]
            if not re.fullmatch(_SPLIT_NAME, part)
        ]
        for directory in files
    }
    for level in range(max(map(len, paths.values()), default=0)):
        names = {
            directory: parts[level] for directory, parts in paths.items() if len(parts) > level
        }
        if len(set(names.values())) > 1:
            # The .Sent and .Drafts of a Maildir are not classes.
            return {
                directory: name for directory, name in names.items() if not name.startswith(".")
            }
    return {}


def _interleave_classes(files: Files, labels: Labels) -> list[Entry]:
    """Sibling classes merged by file name, which in Enron-Spam is the order of arrival."""
    corpora: dict[str, dict[str, list[Entry]]] = {}
    for directory, names in files.items():
        parent, named = _find_class_directory(directory)
        by_name = corpora.setdefault(parent if named else "", {})
        label = labels[directory]
        for name in names:
            by_name.setdefault(name, []).append(
                (directory + name, label or get_mailbox_label(name))
            )
    return [
        entry
        for by_name in corpora.values()
        for name in sort_naturally(list(by_name))
        for entry in by_name[name]
    ]


def _label_by_file_name(files: Files) -> list[Entry]:
    """Files like `ham_1.eml` and `0002.spam.txt`, if there are both kinds."""
    entries = [
        (directory + name, get_mailbox_label(name.removesuffix(".eml").removesuffix(".txt")))
        for directory, names in files.items()
        for name in names
    ]
    return entries if {SPAM, HAM} <= {label for _, label in entries} else []


def get_mailbox_label(name: str) -> str | None:
    """`Junk` and `ham.mbox.gz` are labelled by their names; `spam.csv` and `spam.eml` are not."""
    return find_class_in_name(strip_compression_suffix(name))
