"""The IMAP back end: every command that is sent after the login."""

import hashlib
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import batched
from typing import Any, NamedTuple

from imapclient import imap_utf7

from spamfilter.mail.folders import INBOX, Flag, Role, decode_folder_name, get_role, parse_flags
from spamfilter.mailbox.backend import (
    JUNK_KEYWORDS,
    FetchedMessage,
    FolderError,
    FolderVersion,
    IsKnown,
    OutageError,
    Warn,
)
from spamfilter.mailbox.imap.account import Account, translate_refusals
from spamfilter.mailbox.imap.downloads import DownloadCache
from spamfilter.mailbox.imap.fetching import Fetcher, Reply, get_reply_key
from spamfilter.mailbox.imap.outline import LARGE_BYTES, WHOLE_PREFIX, Outline, build_outline
from spamfilter.mailbox.state import StateStore

BATCH_MESSAGES = 100
IDLE_SECONDS = 30
_WHOLE: Outline = ["BODY.PEEK[]"]


class _Summary(NamedTuple):
    size: int
    arrival_time: float
    fingerprint: bytes
    """The same in any folder, if the message has a Message-ID."""


class ImapMailbox:
    def __init__(self, account: Account, store: StateStore, daily_bytes: int, warn: Warn) -> None:
        self._account, self._store, self._warn = account, store, warn
        self._downloads, self._fetcher = DownloadCache(store, daily_bytes), Fetcher()
        self._selected: tuple[str, bool] | None = None
        self._status: dict[bytes, Any] = {}
        self._wire_names: dict[str, str] = {}
        self._validities: dict[str, int] = {}
        self._summaries: dict[tuple[str, int], _Summary] = {}
        self._permanent_flags: set[bytes] | None = None

    @contextmanager
    def connect(self) -> Iterator[None]:
        self._selected, self._fetcher.has_isolated_failure = None, False
        try:
            with self._account.connect() as self._client:
                yield
        except OutageError as error:
            error.is_resolved = self._fetcher.has_isolated_failure
            raise

    def list_folders(self) -> dict[str, Role]:
        """Those that the server flags as Junk come first."""
        self._summaries.clear()
        shared_prefixes, listed, self._wire_names = self._get_shared_prefixes(), {}, {}
        for attributes, _, wire_name in self._client.list_folders():
            wire_name = wire_name if isinstance(wire_name, bytes) else wire_name.encode()
            name = decode_folder_name(wire_name.decode(errors="backslashreplace"))
            name = INBOX if name.upper() == INBOX else name
            self._wire_names[name] = wire_name.decode("latin-1")
            listed[name] = {attribute.decode("latin-1").lower() for attribute in attributes}
        roles = {
            name: Role.IGNORED if name.startswith(shared_prefixes) else get_role(name, listed[name])
            for name in sorted(listed, key=lambda name: ("\\junk" not in listed[name], name))
            if not listed[name] & {"\\noselect", "\\nonexistent"}
        }
        self._wire_names[INBOX] = INBOX
        return roles | {INBOX: Role.INBOX}

    def end_round(self) -> None:
        self._fetcher.reset_failure_counts()
        self._downloads.clear()

    def get_version(self, folder: str) -> FolderVersion:
        self._selected = None
        self._validities.pop(folder, None)
        self._select_folder(folder)
        next_uid, modseq = self._status.get(b"UIDNEXT"), self._status.get(b"HIGHESTMODSEQ")
        content = f"{self._status[b'EXISTS']} {next_uid}"
        return FolderVersion(self._validities[folder], content, modseq, next_uid or 0)

    def list_keys(self, folder: str) -> Collection[int]:
        self._select_folder(folder)
        if not self._status[b"EXISTS"]:
            return []  # Proton Bridge refuses to search an empty folder.
        with translate_refusals(f"cannot search {folder}"):
            return list(self._client.search("UNDELETED"))

    def select_latest(self, folder: str, keys: Collection[int], count: int) -> list[int]:
        return sorted(keys)[-count:]

    def fetch_flags(self, folder: str, keys: Sequence[int]) -> dict[int, Flag]:
        return {uid: _parse_flags(reply) for uid, reply in self._fetch(folder, keys, ["FLAGS"])}

    def fetch_messages(
        self, folder: str, keys: Sequence[int], is_deferrable: bool, is_known: IsKnown | None
    ) -> Iterator[list[FetchedMessage]]:
        for uids in batched(keys, BATCH_MESSAGES, strict=False):
            summaries, cache = self._fetch_summaries(folder, uids), self._downloads
            unknown = {
                uid: summary
                for uid, summary in summaries.items()
                if not (is_known and is_known(summary.fingerprint))
            }
            try:
                self._download_messages(folder, unknown, is_deferrable)
            finally:
                self._store.commit()  # Bytes received before a disconnect count towards the limit.
            if batch := [
                FetchedMessage(uid, cache.get(key) if uid in unknown else b"", arrival_time, key)
                for uid, (_, arrival_time, key) in summaries.items()
                if uid not in unknown or key in cache
            ]:
                yield batch
            elif is_deferrable and cache.is_over_limit():
                return

    def fetch_headers(self, folder: str, keys: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        for uid, reply in self._fetch(folder, keys, ["BODY.PEEK[HEADER]"]):
            yield uid, reply[b"BODY[HEADER]"] or b""

    def has_move_flag_support(self) -> bool:
        return self._select_permanent(JUNK_KEYWORDS) == list(JUNK_KEYWORDS)

    def wait_for_changes(self, timeout: float) -> None:
        timeout, imap = min(timeout, IDLE_SECONDS), self._client._imap
        if self._client.has_capability("IDLE"):
            # Unlike IMAPClient's, imaplib's IDLE accepts untagged replies before the continuation.
            imap.capabilities = ("IDLE",)
            unchanged = ("EXISTS", [b"%d" % self._status[b"EXISTS"]])
            with suppress(FolderError), translate_refusals(""), imap.idle(timeout) as replies:
                any(reply[0] in ("EXISTS", "EXPUNGE") and reply != unchanged for reply in replies)
                return
        time.sleep(timeout)

    def create_folder(self, levels: Sequence[str]) -> None:
        with translate_refusals(f"cannot create the folder {'/'.join(levels)}"):
            has_namespaces = self._client.has_capability("NAMESPACE")
            personal = self._client.namespace()[0] if has_namespaces else None
            prefix, delimiter = personal[0] if personal else (b"", None)
            name = prefix + imap_utf7.encode((delimiter or "/").join(levels))
            self._client.create_folder(name)
            self._client.subscribe_folder(name)

    def move_message(self, key: int, target: str, keywords: Sequence[str]) -> bool:
        self._select_folder(INBOX, writable=True)
        action = f"cannot move UID {key} to {target}"
        with translate_refusals(action):
            if key not in self._client.search(f"UID {key} UNDELETED"):
                return False
        # Keywords are set first, since a server need not report the UID in the target folder.
        with suppress(FolderError):
            self.set_keywords(INBOX, key, keywords, value=True)
        try:
            with translate_refusals(action):
                if self._client.has_capability("MOVE"):
                    self._client.move([key], self._wire_names[target])
                    return True
                self._client.copy([key], self._wire_names[target])
        except FolderError:
            with suppress(FolderError):
                self.set_keywords(INBOX, key, keywords, value=False)
            raise
        return self.finish_move(key, target, keywords)

    def finish_move(self, key: int, target: str, keywords: Sequence[str]) -> bool:
        if self._client.has_capability("MOVE"):
            return self.move_message(key, target, keywords)
        self._select_folder(INBOX, writable=True)
        with translate_refusals(f"copied UID {key} to {target}, but cannot delete it"):
            self._client.delete_messages([key], silent=True)
            # Without UIDPLUS, EXPUNGE would also remove the mail that the user flagged as deleted.
            if self._client.has_capability("UIDPLUS"):
                self._client.uid_expunge([key])
        return True

    def set_keywords(self, folder: str, key: int, keywords: Sequence[str], *, value: bool) -> None:
        if keywords := self._select_permanent(keywords) if value else keywords:
            self._select_folder(folder, writable=True)
            store_flags = self._client.add_flags if value else self._client.remove_flags
            with translate_refusals(f"cannot change the keywords of UID {key} in {folder}"):
                store_flags([key], keywords, silent=True)

    def _select_folder(self, folder: str, *, writable: bool = False) -> None:
        if self._selected == (folder, writable):
            return
        self._selected = None
        with translate_refusals(f"cannot open {folder}"):
            self._status = self._client.select_folder(self._wire_names[folder], not writable)
        validity = self._status[b"UIDVALIDITY"]
        if self._validities.setdefault(folder, validity) != validity:
            raise FolderError(f"the UIDVALIDITY of {folder} has changed")
        self._selected = (folder, writable)

    def _select_permanent(self, keywords: Sequence[str]) -> list[str]:
        """Those of `keywords` that the server stores. Keywords are case-insensitive."""
        if self._permanent_flags is None:
            try:
                self._select_folder(INBOX, writable=True)  # EXAMINE would list none
            except FolderError:
                return []
            flags = self._status.get(b"PERMANENTFLAGS", (b"\\*",))
            self._permanent_flags = {flag.lower() for flag in flags}
        return [
            word for word in keywords if {b"\\*", word.lower().encode()} & self._permanent_flags
        ]

    def _get_shared_prefixes(self) -> tuple[str, ...]:
        """What other people read and file must not label this user's mail."""
        if self._client.has_capability("NAMESPACE"):
            with suppress(FolderError), translate_refusals(""):
                _, *foreign = self._client.namespace()
                prefixes = [prefix for spaces in foreign for prefix, _ in spaces or () if prefix]
                return tuple(decode_folder_name(x.decode(errors="replace")) for x in prefixes)
        return ()

    def _fetch(
        self, folder: str, uids: Sequence[int], items: Sequence[str], *, quiet: bool = False
    ) -> Iterator[tuple[int, Reply]]:
        if uids:
            self._select_folder(folder)
        for uid, reply in self._fetcher.fetch(self._client, folder, uids, items):
            if not isinstance(reply, str):
                yield uid, reply
            elif not quiet:
                self._warn(f"cannot fetch UID {uid} in {folder}: {reply}")

    def _fetch_summaries(self, folder: str, uids: Sequence[int]) -> dict[int, _Summary]:
        unknown = [uid for uid in uids if (folder, uid) not in self._summaries]
        items = ["RFC822.SIZE", "INTERNALDATE"]
        # A malformed envelope must not hide a message.
        replies = dict(self._fetch(folder, unknown, [*items, "ENVELOPE"], quiet=True))
        replies.update(self._fetch(folder, [uid for uid in unknown if uid not in replies], items))
        for uid, reply in replies.items():
            size, date = reply[b"RFC822.SIZE"] or 0, reply[b"INTERNALDATE"]
            arrival_time, envelope = date.timestamp() if date else 0.0, reply.get(b"ENVELOPE")
            name: object = (folder, self._validities[folder], uid)
            if envelope and envelope.message_id:
                name = (envelope.message_id, envelope.subject, _format_addresses(envelope.from_))
            fingerprint = hashlib.sha256(ascii((size, arrival_time, name)).encode()).digest()
            self._summaries[folder, uid] = _Summary(size, arrival_time, fingerprint)
        return {uid: found for uid in uids if (found := self._summaries.get((folder, uid)))}

    def _download_messages(
        self, folder: str, summaries: dict[int, _Summary], is_deferrable: bool
    ) -> None:
        missing = [uid for uid in summaries if summaries[uid].fingerprint not in self._downloads]
        small = [uid for uid in missing if summaries[uid].size <= LARGE_BYTES]
        for uids in filter(None, [small, *([uid] for uid in missing if uid not in small)]):
            if is_deferrable and self._downloads.is_over_limit():
                limit = f"{self._downloads.daily_bytes / 1e6:g} MB"
                text = f"downloaded {limit} today, so the rest of the old mail must wait"
                self._warn(text, is_failure=False)
                return
            pieces = _WHOLE if uids is small else self._fetch_outline(folder, uids[0])
            items = [piece for piece in pieces if isinstance(piece, str)]
            for uid, reply in self._fetch(folder, uids, items):
                if raw := _assemble_message(pieces, reply):
                    self._downloads.put(summaries[uid].fingerprint, raw)
                else:
                    self._warn(f"cannot fetch UID {uid} in {folder}: the server sent no content")

    def _fetch_outline(self, folder: str, uid: int) -> Outline:
        if self._summaries[folder, uid].arrival_time <= self._store.get_value("format 1 until"):
            return WHOLE_PREFIX  # The state file may hold the digest of the whole message.
        reply = dict(self._fetch(folder, [uid], ["BODYSTRUCTURE"], quiet=True)).get(uid)
        return build_outline(reply[b"BODYSTRUCTURE"]) if reply else WHOLE_PREFIX


def _assemble_message(pieces: Outline, reply: Reply) -> bytes:
    return b"".join(
        piece if isinstance(piece, bytes) else reply[get_reply_key(piece)] or b""
        for piece in pieces
    )


def _parse_flags(reply: Reply) -> Flag:
    return parse_flags(f.decode("latin-1") for f in reply[b"FLAGS"] or () if isinstance(f, bytes))


def _format_addresses(addresses: Sequence[Any] | None) -> list[str]:
    return [
        (b"%s@%s" % (address.mailbox, address.host)).decode(errors="replace").lower()
        for address in addresses or ()
        if isinstance(address.mailbox, bytes) and isinstance(address.host, bytes)
    ]
