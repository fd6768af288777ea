"""A user's own mail as a corpus: its Maildirs, mboxes and MH folders, labelled by their roles."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from spamfilter._support.label_names import find_class_in_name
from spamfilter.labels import HAM, SPAM
from spamfilter.mail.folders import (
    KEYWORDS_FILE,
    Flag,
    Role,
    get_role,
    is_mostly_spam,
    name_maildirs,
    parse_keywords,
    parse_maildir_flags,
    split_file_name,
)
from spamfilter.sources import formats, marks
from spamfilter.sources.item import Item, SpamDetector
from spamfilter.sources.listing import Files, is_in_maildir
from spamfilter.sources.marks import NEVER_LEARNED, MarkedItem
from spamfilter.sources.report import Report
from spamfilter.sources.trees import Tree

_CLASS_ROLES = {SPAM: Role.JUNK, HAM: Role.KEPT}
_BATCH_SIZE, _SAMPLE_SIZE = 200, 10
_MESSAGE_NAME = re.compile(r"(?i)\d+|.*\.(?:emlx?|msg)")
_STORE_SUFFIX = re.compile(r"(?i)\.(?:sbd|mbox|mbx)(?=/)")
_MESSAGE_ID = re.compile(rb"(?im)^message-id:\s*(\S+)")


class MailFolder(NamedTuple):
    path: str  # of a folder, or of an mbox
    role: Role
    files: list[str]


def find_mail_folders(tree: Tree, name: str, files: Files) -> list[MailFolder]:
    """The mail folders of a tree with this name; none if it is some other kind of corpus."""
    maildirs = {folder[:-4] for folder in files if is_in_maildir(folder)}
    mbox_accounts = {folder for folder in files if _is_mbox_account(folder, files[folder])}
    members: dict[str, list[str]] = {path: [] for path in sorted(maildirs)}
    for folder, names in files.items():
        for file in names:
            mailbox = _get_mailbox_path(folder, file, mbox_accounts)
            members.setdefault(mailbox, []).append(folder + file)
    if [*members] == [*maildirs] == [""] and (role := _get_folder_role(name)) is not Role.PERSONAL:
        return [MailFolder("", role, members[""])]  # such as Maildir/.Junk, named by itself
    roles = _assign_roles(members, maildirs, mbox_accounts)
    folders = [MailFolder(path, roles[path], paths) for path, paths in members.items()]
    if any(_is_in_class_folder(folder, maildirs) for folder in folders):
        return []
    inboxes = {path for path in roles if roles[path] is Role.INBOX}
    has_other_roles = not {Role.JUNK, Role.SENT, Role.TRASH}.isdisjoint(roles.values())
    # An inbox alone may be one class of many, and a folder named new may be no Maildir.
    is_personal = (
        mbox_accounts
        or any(f"{path}cur/" in files or ".mbox" in path for path in inboxes)
        or (inboxes and has_other_roles and len(maildirs) != 1)
        or any(_is_takeout(tree, path) for path in roles if path.endswith(".mbox"))
    )
    return folders if is_personal else []


def _is_mbox_account(folder: str, names: list[str]) -> bool:
    """Thunderbird keeps an index beside each mbox, and its Local Folders may have no inbox."""
    return ".sbd/" not in folder and any(
        name.endswith(".msf") or formats.get_mailbox_name(name.lower()) == "inbox" for name in names
    )


def _assign_roles(
    paths: Iterable[str], maildirs: set[str], mbox_accounts: set[str]
) -> dict[str, Role]:
    plain = {path: _to_nested_path(path) for path in paths if path or path in maildirs}
    named = name_maildirs({*plain.values(), *(f"{account}INBOX/" for account in mbox_accounts)})
    inboxes = {folder.account: path for path, folder in named.items() if folder.role is Role.INBOX}
    roles = {"": Role.IGNORED}  # loose files at the top
    for path in plain:
        account, name, _ = named[plain[path]]
        role = _get_folder_role(name)
        # Other files and folders may lie beside the user's mailboxes.
        is_outside_account = (
            account not in inboxes
            or path.lower().endswith(formats.MESSAGE_SUFFIXES)
            or (role is Role.PERSONAL and inboxes[account] in maildirs and path not in maildirs)
        )
        roles[path] = Role.IGNORED if is_outside_account and role is not Role.JUNK else role
    return roles


def _get_mailbox_path(folder: str, name: str, accounts: set[str]) -> str:
    """The path of the folder to which a file belongs, or its own if it is an mbox."""
    if is_in_maildir(folder):
        return folder[:-4]
    if ".mbox/" in folder:  # Apple Mail
        return folder[: folder.rindex(".mbox/") + len(".mbox/")]
    if folder in accounts or folder.endswith(".sbd/") or name.endswith(formats.MBOX_SUFFIXES):
        return folder + name
    if _MESSAGE_NAME.fullmatch(name):
        return folder
    is_personal = _get_folder_role(formats.get_mailbox_name(name)) is Role.PERSONAL
    return folder if is_personal else folder + name


def _to_nested_path(path: str) -> str:
    """As if the mailbox were a nested Maildir: `Lists.sbd/python` is `Lists/python/`."""
    if path and not path.endswith("/"):
        path = formats.strip_compression_suffix(path) + "/"
    return _STORE_SUFFIX.sub("", path)


def _get_folder_role(name: str) -> Role:
    return _CLASS_ROLES.get(find_class_in_name(name) or "") or get_role(name.removeprefix("."))


def _is_in_class_folder(folder: MailFolder, maildirs: set[str]) -> bool:
    """Corpora have an inbox too, inside ham/ or spam/ or beside them. A Maildir may have a .Ham."""
    classes = {find_class_in_name(level) for level in _to_nested_path(folder.path).split("/")}
    if folder.role is Role.INBOX:
        return any(classes)
    return HAM in classes and folder.path not in maildirs


def _is_takeout(tree: Tree, path: str) -> bool:
    return marks.detect_writer(_read_head(tree, path).partition(b"\n")[2]) == "Gmail"


def _read_head(tree: Tree, path: str) -> bytes:
    with suppress(OSError):  # it is reported when it is read
        return tree.read_head(path) if tree.has_file(path) else b""
    return b""


def read_mail_folders(
    tree: Tree,
    folders: Sequence[MailFolder],
    read: Callable[[str], Iterable[Item]],
    report: Report,
    detect_spam: SpamDetector | None,
) -> Iterator[Item]:
    """The spam and the ham among the items that `read` finds in the folders' files."""
    has_all_mail = any(folder.role is Role.ALL for folder in folders)
    seen_ids: set[int] = set()

    def skip_copies(folder: MailFolder) -> Iterator[MarkedItem]:
        for marked in _read_marked_items(tree, folder, read, report):
            key = has_all_mail and _hash_message_id(marked.item.content)
            if key and folder.role is Role.ALL and key in seen_ids:
                report.skip(marked.item.source, "in another folder too")
                continue
            if key and folder.role in (Role.INBOX, Role.JUNK, *NEVER_LEARNED):
                seen_ids.add(key)
            yield marked

    # Ham follows spam, which it overrules, and All Mail follows the folders that it repeats.
    for folder in sorted(folders, key=lambda f: (f.role != Role.JUNK, f.role == Role.ALL)):
        name = folder.path.removesuffix("/") or "."
        # Gmail's labels outrank the name of the file that Takeout put them in.
        if folder.role not in NEVER_LEARNED or has_all_mail or _is_takeout(tree, name):
            marked = skip_copies(folder)
            if detect_spam and folder.role is Role.PERSONAL:
                marked = _skip_mostly_spam(marked, detect_spam, report)
            yield from marks.infer_labels(marked, name, report)
        else:
            report.add_role(name, folder.role, None)


def _skip_mostly_spam(
    marked: Iterator[MarkedItem], detect_spam: SpamDetector, report: Report
) -> Iterator[MarkedItem]:
    """It may be a trash or an old Junk, under a name that is unknown to us."""
    while batch := list(islice(marked, _BATCH_SIZE)):
        sample = [entry.item.content for entry in batch[:: max(len(batch) // _SAMPLE_SIZE, 1)]]
        is_spam_batch = is_mostly_spam(detect_spam(sample))
        for entry in batch:
            # Gmail's labels may have given it another role.
            if is_spam_batch and entry.role is Role.PERSONAL:
                report.skip(entry.item.source, "in a folder that is mostly spam")
            else:
                yield entry


def _read_marked_items(
    tree: Tree, folder: MailFolder, read: Callable[[str], Iterable[Item]], report: Report
) -> Iterator[MarkedItem]:
    keywords = parse_keywords(_read_head(tree, folder.path + KEYWORDS_FILE))
    may_hold_other_files = folder.role is Role.PERSONAL or folder.files == [folder.path]
    for path in folder.files:
        parent, _, name = f"/{path}".rpartition("/")
        flags: Flag | None = None
        if is_in_maildir(path):
            if parent.endswith("/new") or split_file_name(name)[1]:
                flags = parse_maildir_flags(name, keywords)
        elif may_hold_other_files and not _is_possible_mail(tree, path, name):
            report.skip(tree.prefix + path, "not mail")
            continue
        items = iter(read(path))
        if flags is not None:
            yield from (MarkedItem(item, folder.role, flags) for item in items)
        elif first := next(items, None):
            is_mbox = not is_in_maildir(path) and not _MESSAGE_NAME.fullmatch(name)
            writer = marks.detect_writer(first.content) if is_mbox else None
            yield from marks.parse_marks(chain([first], items), folder.role, writer)


def _is_possible_mail(tree: Tree, path: str, name: str) -> bool:
    """A mail program's folder also holds its settings and address books."""
    if _MESSAGE_NAME.fullmatch(name):
        return True
    kind = formats.identify_format(name.lower(), _read_head(tree, path))
    return kind not in ("unknown", "table", "tar", "zip") and ".tar." not in name


def _hash_message_id(message: bytes) -> int | None:
    field = _MESSAGE_ID.search(message)
    return hash(field[1]) if field else None
