"""The back end for a tree of Maildirs. It renames message files, and never writes to one."""

import os
import re
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from string import ascii_lowercase

from spamfilter._support.terminal import escape_unprintable
from spamfilter.errors import InputError
from spamfilter.mail import folders as layout
from spamfilter.mail.fields import get_header_block
from spamfilter.mail.folders import INBOX, KEYWORDS_FILE, MOVED_FIELD, Flag, Role
from spamfilter.mailbox.backend import (
    MAX_MESSAGE_BYTES,
    FetchedMessage,
    FolderError,
    FolderVersion,
    IsKnown,
    Warn,
)
from spamfilter.sources.compression import COMPRESSIONS, decompress
from spamfilter.sources.formats import identify_format, is_binary
from spamfilter.sources.streams import HEAD_BYTES, read_file_chunks, take_bytes

BATCH_MESSAGES, BATCH_BYTES = 200, 32 << 20
POLL_SECONDS = 1
STALE_LOCK_SECONDS = 120
"""The age at which Dovecot itself overrides dovecot-uidlist.lock."""
# A file's UID for mbsync and OfflineIMAP. In another folder it would be another message's.
_SYNC_FIELDS = re.compile(r",U=\d+|,FMD5=\w+")


class MaildirMailbox:
    def __init__(self, root: str, warn: Warn) -> None:
        self._root, self._warn = root, warn
        self._paths: dict[str, str] = {}
        self._listings: dict[str, dict[str, str]] = {}

    def connect(self) -> AbstractContextManager[None]:
        return nullcontext()

    def list_folders(self) -> dict[str, Role]:
        found = layout.name_maildirs(layout.find_maildirs(self._root))
        accounts = {folder.account for folder in found.values() if folder.role is Role.INBOX}
        if not accounts:
            raise InputError("found no inbox: neither a cur directory, nor a Maildir named INBOX")
        if accounts != {""}:
            paths = ", ".join(os.path.join(self._root, account) for account in sorted(accounts))
            raise InputError(f"name the directory of one account: {paths}")
        roles, self._paths = {}, {}
        for path, (_, name, role) in found.items():
            name = INBOX if role is Role.INBOX else escape_unprintable(name)
            roles[name], self._paths[name] = role, os.path.join(self._root, path)
        return roles

    def end_round(self) -> None:
        self._listings.clear()

    def get_version(self, folder: str) -> FolderVersion:
        with _translate_errors(f"cannot open {folder}"):
            times = self._get_change_times(folder)
        # A second change within one clock tick would leave the times as they are.
        latest = max(times) / 1e9
        tick = 2 if latest.is_integer() else 0.05
        return FolderVersion(0, str(times), 0 if latest < time.time() - tick else None, 0, latest)

    def list_keys(self, folder: str) -> Collection[str]:
        self._listings.pop(folder, None)
        return self._list_files(folder).keys()

    def select_latest(self, folder: str, keys: Collection[str], count: int) -> list[str]:
        files, path = self._list_files(folder), self._paths[folder]

        def get_arrival_time(key: str) -> float:
            try:
                return os.stat(path + files[key]).st_mtime
            except OSError:
                return time.time()  # renamed since the listing, so it is in use

        return sorted(keys, key=get_arrival_time)[-count:] if len(keys) > count else list(keys)

    def fetch_flags(self, folder: str, keys: Sequence[str]) -> dict[str, Flag]:
        files, keywords = self._list_files(folder), self._read_keywords(folder)
        return {
            key: layout.parse_maildir_flags(files[key], keywords) for key in keys if key in files
        }

    def fetch_messages(
        self, folder: str, keys: Sequence[str], is_deferrable: bool, is_known: IsKnown | None
    ) -> Iterator[list[FetchedMessage]]:
        batch: list[FetchedMessage] = []
        size = 0
        for fetched in self._read_messages(folder, keys, MAX_MESSAGE_BYTES):
            batch.append(fetched)
            size += len(fetched.raw)
            if len(batch) == BATCH_MESSAGES or size > BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def fetch_headers(self, folder: str, keys: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        for fetched in self._read_messages(folder, keys, HEAD_BYTES):
            yield fetched.key, get_header_block(fetched.raw)

    def has_move_flag_support(self) -> bool:
        return True

    def wait_for_changes(self, timeout: float) -> None:
        time.sleep(min(timeout, POLL_SECONDS))

    def create_folder(self, levels: Sequence[str]) -> None:
        from imapclient import imap_utf7

        if any(_SYNC_FIELDS.search(name) for name in self._list_files(INBOX).values()) or any(
            os.path.exists(self._paths[INBOX] + name) for name in (".uidvalidity", ".mbsyncstate")
        ):
            # Mail that is moved to a folder that is not synchronised is deleted from the server.
            raise InputError(f"create the folder {'/'.join(levels)!r} on the server, and sync it")
        is_nested = not os.path.samefile(self._paths[INBOX], self._root)
        name = "/".join(levels) if is_nested else "." + ".".join(levels)
        name = imap_utf7.encode(name).decode() if self._has_keywords() else name
        for subdirectory in "", "tmp", "new", "cur":
            os.makedirs(path := os.path.join(self._root, name, subdirectory), exist_ok=True)
            _copy_permissions(self._paths[INBOX], path, 0o7777)

    def move_message(self, key: str, target: str, keywords: Sequence[str]) -> bool:
        with _translate_errors(f"cannot move {key} to {target}"):
            if not (source := self._locate_file(INBOX, key)):
                return False
            unique, separator, letters = layout.split_file_name(source)
            if self._has_keywords():  # Dovecot maps keywords to letters per folder.
                known = self._read_keywords(INBOX)
                keywords = [*(known[letter] for letter in letters if letter in known), *keywords]
                letters = "".join(filter(str.isupper, letters))
                letters += self._register_keywords(target, keywords)
            # The random value also keeps the rename from replacing another file.
            unique = _SYNC_FIELDS.sub("", unique).partition(MOVED_FIELD)[0]
            name = _join_name(unique + MOVED_FIELD + os.urandom(6).hex(), separator, letters)
            os.rename(self._paths[INBOX] + source, self._paths[target] + name)
        return True

    finish_move = move_message  # A rename is atomic.

    def set_keywords(self, folder: str, key: str, keywords: Sequence[str], *, value: bool) -> None:
        """MOVED_FIELD stays, since another unique name would be a new message to other programs."""
        with _translate_errors(f"cannot change the keywords of {key} in {folder}"):
            if self._has_keywords() and (name := self._locate_file(folder, key)):
                unique, separator, letters = layout.split_file_name(name)
                known, names = self._read_keywords(folder), {word.lower() for word in keywords}
                letters = "".join(x for x in letters if known.get(x, "").lower() not in names)
                letters += self._register_keywords(folder, keywords) if value else ""
                path = self._paths[folder]
                os.rename(path + name, path + (renamed := _join_name(unique, separator, letters)))
                self._listings[folder][key] = renamed

    def _get_change_times(self, folder: str) -> list[int]:
        """On Windows st_ctime is the creation time; elsewhere st_mtime may have been set back."""
        statuses = map(os.stat, self._get_subdirectories(folder).values())
        return [max(status.st_ctime_ns, status.st_mtime_ns) for status in statuses] or [0]

    def _get_subdirectories(self, folder: str) -> dict[str, str]:
        """Copying or archiving a Maildir may drop the one that is empty."""
        paths = {name: self._paths[folder] + name for name in ("new", "cur")}
        return {name: path for name, path in paths.items() if os.path.lexists(path)}

    def _list_files(self, folder: str) -> dict[str, str]:
        """Each message's path within the folder, by key."""
        if folder not in self._listings:
            files: dict[str, str] = {}
            with _translate_errors(f"cannot open {folder}"):
                # A listing may miss a file that is being renamed, which would then seem new.
                for _ in range(3):
                    times = self._get_change_times(folder)
                    for subdirectory, path in self._get_subdirectories(folder).items():
                        files.update(_scan_directory(subdirectory, path))
                    if self._get_change_times(folder) == times:
                        break
            self._listings[folder] = files
        return self._listings[folder]

    def _locate_file(self, folder: str, key: str) -> str | None:
        """A mail client may have renamed the file since the folder was listed."""
        name = self._list_files(folder).get(key)
        if name and not os.path.lexists(self._paths[folder] + name):
            del self._listings[folder]
            return self._list_files(folder).get(key)
        return name

    def _read_messages(
        self, folder: str, keys: Sequence[str], max_size: int
    ) -> Iterator[FetchedMessage]:
        for key in keys:
            if name := self._locate_file(folder, key):
                path = self._paths[folder] + name
                try:
                    status, raw = os.stat(path), _read_file(path, max_size)
                    # IMAP's times are whole seconds, which the file system's own seldom are.
                    is_set = status.st_mtime.is_integer() and not status.st_ctime.is_integer()
                    yield FetchedMessage(key, raw, status.st_mtime, has_server_time=is_set)
                except OSError as error:
                    self._warn(f"cannot read {path}: {error.strerror or error}")

    def _has_keywords(self) -> bool:
        """Only a Maildir that Dovecot serves has keywords."""
        names = KEYWORDS_FILE, "dovecot-uidlist"
        return any(os.path.exists(self._paths[INBOX] + name) for name in names)

    def _read_keywords(self, folder: str) -> dict[str, str]:
        action = f"cannot read the keywords of {folder}"
        with _translate_errors(action), suppress(FileNotFoundError):
            return layout.parse_keywords(
                b"".join(read_file_chunks(self._paths[folder] + KEYWORDS_FILE))
            )
        return {}

    def _register_keywords(self, folder: str, keywords: Sequence[str]) -> str:
        """Returns their letters in `folder`. Keywords are case-insensitive."""
        required = {word.lower(): word for word in keywords}
        if required.keys() - {word.lower() for word in self._read_keywords(folder).values()}:
            with _lock_uid_list(self._paths[folder]):
                known = self._read_keywords(folder)
                present = {word.lower() for word in known.values()}
                missing = [word for name, word in required.items() if name not in present]
                free = [letter for letter in ascii_lowercase if letter not in known]
                _write_keywords(self._paths[folder], known | dict(zip(free, missing, strict=False)))
        letters = {word.lower(): x for x, word in reversed(self._read_keywords(folder).items())}
        return "".join(letters.get(name, "") for name in required)


@contextmanager
def _lock_uid_list(directory: str) -> Iterator[None]:
    lock = directory + "dovecot-uidlist.lock"
    with suppress(FileNotFoundError):
        if abs(time.time() - os.stat(lock).st_mtime) > STALE_LOCK_SECONDS:
            os.unlink(lock)
    os.close(os.open(lock, os.O_CREAT | os.O_EXCL, 0o600))
    try:
        yield
    finally:
        os.unlink(lock)


def _write_keywords(directory: str, keywords: dict[str, str]) -> None:
    """Dovecot reloads the file only if its modification time has increased."""
    path, mtime = directory + KEYWORDS_FILE, time.time()
    with open(temporary := path + ".lock", "wb") as file:
        file.writelines(os.fsencode(f"{ord(x) - ord('a')} {keywords[x]}\n") for x in keywords)
    _copy_permissions(directory, temporary, 0o666)
    with suppress(FileNotFoundError):
        mtime = max(mtime, os.stat(path).st_mtime + 1)
    os.utime(temporary, (mtime, mtime))
    os.replace(temporary, path)


def _copy_permissions(source: str, target: str, mask: int) -> None:
    status = os.stat(source)
    os.chmod(target, status.st_mode & mask)
    with suppress(PermissionError, AttributeError):  # Windows has no chown.
        os.chown(target, status.st_uid, status.st_gid)


def _join_name(unique: str, separator: str, letters: str) -> str:
    default_separator = ";2," if os.name == "nt" else ":2,"  # ":" would name an NTFS stream
    return unique + (separator or default_separator * bool(letters)) + "".join(sorted(letters))


def _scan_directory(subdirectory: str, path: str) -> Iterator[tuple[str, str]]:
    with os.scandir(path) as entries:
        for entry in entries:
            unique, _, letters = layout.split_file_name(entry.name)
            if "T" not in letters and not unique.startswith(".") and entry.is_file():
                key = escape_unprintable(_SYNC_FIELDS.sub("", unique))
                yield key, f"{subdirectory}/{entry.name}"


def _read_file(path: str, max_size: int) -> bytes:
    raw = take_bytes(read_file_chunks(path), max_size)
    if (kind := identify_format("", raw[:HEAD_BYTES])) in COMPRESSIONS:
        return take_bytes(decompress(kind, read_file_chunks(path)), max_size)
    if not raw or (kind == "unknown" and is_binary(raw[:HEAD_BYTES])):
        raise OSError("it is empty, encrypted or not mail")
    return raw


@contextmanager
def _translate_errors(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FolderError(f"{action}: {error}") from None
