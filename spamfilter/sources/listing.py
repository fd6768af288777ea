"""The files of a tree that may be mail, in natural sort order."""

import re

from spamfilter.sources.formats import MBOX_SUFFIXES, MESSAGE_SUFFIXES
from spamfilter.sources.report import Report
from spamfilter.sources.trees import Tree

Files = dict[str, list[str]]  # the names in each directory

_MAILDIR_FOLDERS = ("cur", "new")

# Matched against all the names of a directory at once, each between NULs.
_NON_MAIL_NAME = r"""\0(?:
    (?P<hidden> \. [^\0]* )
  | (?P<documentation>
        (?i: read[ _]?me (?:[._-][^\0]*)? | (?:licen[cs]e|copying|changelog) (?:\.(?:txt|md))? )
      | Summary\.txt | cmds )
  | (?P<metadata>
        dovecot[.-][^\0]* | courier(?:imap|pop)[^\0]* | maildir(?:folder|size) | subscriptions
      | cyrus\.[a-z]+ | table_of_contents | filterlog\.html | [,\#]\d+
      | (?i: thumbs\.db | desktop\.ini ) )
)(?=\0)"""
_REASONS = {
    "hidden": "hidden",
    "documentation": "documentation",
    "metadata": "a program's metadata",
}


def list_files(tree: Tree, report: Report) -> Files:
    """The names of the files in each directory that has any, or is part of a Maildir."""
    found = {}
    pending = [("", tree.list_directory(""))]
    while pending:
        directory, (directories, files) = pending.pop()
        names = _skip_non_mail_files(files, tree.prefix + directory, report)
        if names or is_in_maildir(directory):
            found[directory] = sort_naturally(names)
        children = []
        for name in sort_naturally(directories):
            path = f"{directory}{name}/"
            listing = tree.list_directory(path)
            reason = _get_skip_reason(name, directories, listing[0])
            if not reason:
                children.append((path, listing))
            elif any(listing):
                report.skip(tree.prefix + path, reason)
        pending += reversed(children)
    return found


def is_in_maildir(path: str) -> bool:
    return path.rpartition("/")[0].rpartition("/")[2] in _MAILDIR_FOLDERS


def sort_naturally(names: list[str]) -> list[str]:
    """Sorted, with 2 before 10."""
    names = sorted(names)
    # Names of one length or with leading zeros are in order already, and the key is slow.
    if len(set(map(len, names))) < 2 or names[0].startswith("00"):
        return names
    pad_numbers = re.compile(r"[0-9]+").sub
    return sorted(names, key=lambda name: pad_numbers(lambda number: number[0].zfill(20), name))


def _skip_non_mail_files(names: list[str], prefix: str, report: Report) -> list[str]:
    skipped = set()
    matches = re.finditer(_NON_MAIL_NAME, "\0".join(["", *names, ""]), re.VERBOSE)
    for name, kind in sorted((match[0][1:], str(match.lastgroup)) for match in matches):
        if kind == "hidden" or not name.lower().endswith(MESSAGE_SUFFIXES + MBOX_SUFFIXES):
            report.skip(prefix + name, _REASONS[kind])
            skipped.add(name)
    return [name for name in names if name not in skipped] if skipped else names


def _get_skip_reason(name: str, siblings: list[str], children: list[str]) -> str | None:
    if name == "tmp" and _is_maildir(siblings):
        return "a Maildir's unfinished deliveries"
    if name == "Attachments" and "Messages" in siblings:
        return "Apple Mail's attachments"
    if name in ("__MACOSX", "courierimapkeywords") or name.endswith(".mozmsgs"):
        return _REASONS["metadata"]
    # The subfolders of a Maildir have names like ".Sent".
    if name.startswith(".") and not _is_maildir(children):
        return _REASONS["hidden"]
    return None


def _is_maildir(directories: list[str]) -> bool:
    return any(name in directories for name in _MAILDIR_FOLDERS)
