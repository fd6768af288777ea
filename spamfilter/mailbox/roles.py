"""The role of each folder in one mailbox, after the user's options."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from spamfilter.errors import InputError
from spamfilter.mail.folders import INBOX, Role


class FolderOptions(NamedTuple):
    junk: str | None
    unsure: str | None
    ham: Sequence[str]
    trash: Sequence[str]


class Folders(NamedTuple):
    junk: str
    unsure: str | None
    roles: dict[str, Role]
    """Of the folders that are scanned."""

    def get_names(self, *roles: Role) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]


def assign_roles(
    found: Mapping[str, Role], options: FolderOptions, former_junk: Collection[str]
) -> Folders:
    """Of several Junk folders in `found`, the first receives the spam."""
    listing = f"The account has: {', '.join(sorted(found))}"

    def find_folder(name: str) -> str:
        if len(matches := match_folders(name, found)) != 1:
            raise InputError(f"there is no folder {name!r}. {listing}")
        return matches[0]

    junk = next((name for name, role in found.items() if role is Role.JUNK), None)
    if (junk := junk if options.junk is None else find_folder(options.junk)) is None:
        raise InputError(f"found no Junk folder; make one, or name one with --junk. {listing}")
    unsure = None if options.unsure is None else find_folder(options.unsure)
    ham, trash = ([*map(find_folder, names)] for names in (options.ham, options.trash))
    if junk in (INBOX, *ham):
        raise InputError(f"{junk} cannot hold both the spam and the mail that you keep")
    if unsure and (unsure in (junk, *ham) or found[unsure] not in (Role.PERSONAL, Role.IGNORED)):
        raise InputError(f"--unsure must name a folder with no other role, got {unsure}")
    if conflicts := {INBOX, junk, unsure or junk, *ham}.intersection(trash):
        raise InputError(f"{min(conflicts)} cannot also be a trash folder")
    trash_prefixes = tuple(name + delimiter for name in trash for delimiter in "./")
    roles = {}
    for name, role in found.items():
        if name in (junk, unsure):
            roles[name] = Role.JUNK if name == junk else Role.UNSURE
        elif name in ham and role not in (Role.INBOX, Role.ALL):
            roles[name] = Role.KEPT
        elif name in trash or name.startswith(trash_prefixes):
            continue
        elif role is Role.JUNK:
            if options.junk is None:
                roles[name] = role
        elif role not in (Role.TRASH, Role.IGNORED) and name not in former_junk:
            roles[name] = role
    return Folders(junk, unsure, roles)


def match_folders(name: str, found: Collection[str]) -> list[str]:
    """Accepts another case, an omitted "INBOX." prefix, or a path such as ".Lists.Work/"."""
    if name in found:
        return [name]
    levels = split_levels(name.lower())
    return [other for other in found if split_levels(other.lower()) == levels]


def split_levels(name: str) -> list[str]:
    return re.findall(r"[^./\\]+", re.sub(r"(?i)^inbox[./](?=.)", "", name))
