"""Updating the state file with the contents of each folder."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from spamfilter.mail.addresses import find_addresses
from spamfilter.mail.document import compute_digest, normalize_message
from spamfilter.mail.fields import get_header_block
from spamfilter.mail.folders import INBOX, Role, has_spam_stamp, is_own_verdict
from spamfilter.mailbox.backend import (
    FetchedMessage,
    FolderError,
    FolderVersion,
    IsKnown,
    Key,
    Mailbox,
    Warn,
)
from spamfilter.mailbox.roles import Folders
from spamfilter.mailbox.state import Age, Disposition, FolderRecord, MessageCopy, Stamp, StateStore
from spamfilter.policy.senders import find_message_ids

WATCHED_MESSAGES = 2000
"""The minimum number of each folder's latest messages whose flags are followed."""
TRANSIT_TIME = "junk transit time"
"""Mail that arrived up to this time may have passed through Junk since the last round."""
LAST_MOVE_TIME = "last move time"
_HORIZON = "horizon"  # the latest arrival time of the mail in the inbox at the first run
_JUNK_COUNTER = "junk counter"  # its next UID or its change time, at the last scan


@dataclass
class FolderScanner:
    mailbox: Mailbox
    store: StateStore
    folders: Folders
    history: int
    warn: Warn
    downloaded: list[MessageCopy] = field(default_factory=list)
    """What `identify_copies` had to fetch from a server."""

    def scan_folders(self, *, sweep: bool) -> None:
        """Record added and removed messages and changed flags, in one transaction."""
        records = self.store.get_folders()
        for name in records.keys() - self.folders.roles.keys():
            self.store.drop_folder(name)
        age = Age.UNCERTAIN if INBOX in records else Age.OLD
        # The inbox is last: mail seen in All Mail or missed in Junk must be found there.
        for name in sorted(self.folders.roles, key=lambda name: name == INBOX):
            try:
                self._scan_folder(name, records.get(name), age, sweep and name == INBOX)
            except FolderError as error:
                if name in (INBOX, self.folders.junk):
                    raise
                self.warn(str(error))
        self.store.add_former_junk(self.folders.junk)
        self.store.commit()

    def read_sent(self) -> None:
        for name in self.folders.get_names(Role.SENT):
            keys = sorted(self.store.get_keys(name, only_undecided=True))
            try:
                for key, header in self.mailbox.fetch_headers(name, keys):
                    for fields, is_own in ("from", True), ("to|cc|bcc", False):
                        for found in find_addresses(header, fields):
                            self.store.save_row("addresses", (found.address, is_own))
                    for message_id in find_message_ids(header, "message-id"):
                        self.store.save_row("sent_ids", (message_id,))
                    self.store.set_decided(name, key)
            except FolderError as error:
                self.warn(str(error))
            self.store.commit()

    def identify_copies(self, is_spam: Callable[[bytes], bool]) -> None:
        """Fetch the copies that have no digest yet."""
        roles, pending = self.folders.roles, []
        for copy in self.store.get_undecided(has_digest=False):
            if copy.flags or roles[copy.folder] not in (Role.PERSONAL, Role.ALL):
                pending.append(copy)
            else:  # Unread mail there has no label, so it need not be fetched.
                self.store.set_decided(copy.folder, copy.key)
        pending.sort(key=lambda copy: (roles[copy.folder] is not Role.JUNK, copy.folder != INBOX))
        for is_deferrable in False, True:
            copies = [copy for copy in pending if self._is_deferrable(copy) == is_deferrable]
            for batch in self.fetch_copies(copies, is_deferrable, self.store.get_identity):
                for copy, fetched in batch:
                    self._identify_copy(copy, fetched, is_spam)
                self.store.commit()

    def fetch_copies(
        self, copies: Iterable[MessageCopy], is_deferrable: bool, is_known: IsKnown | None = None
    ) -> Iterator[list[tuple[MessageCopy, FetchedMessage]]]:
        """In batches, each from one folder."""
        by_folder: dict[str, dict[Key, MessageCopy]] = defaultdict(dict)
        for copy in copies:
            by_folder[copy.folder][copy.key] = copy
        for folder, by_key in by_folder.items():
            keys = sorted(by_key)
            try:
                for batch in self.mailbox.fetch_messages(folder, keys, is_deferrable, is_known):
                    yield [(by_key[fetched.key], fetched) for fetched in batch]
            except FolderError as error:
                self.warn(str(error))

    def _is_deferrable(self, copy: MessageCopy) -> bool:
        return copy.age != Age.NEW or copy.folder not in (INBOX, self.folders.junk)

    def _scan_folder(self, name: str, record: FolderRecord | None, age: Age, sweep: bool) -> None:
        role, version = self.folders.roles[name], self.mailbox.get_version(name)
        if record and record.validity != version.validity:
            record = None
        signature = None if version.flags is None else f"{version.content} {version.flags}"
        is_unchanged = signature and record and (record.role, record.version) == (role, signature)
        if record and is_unchanged and record.history >= self.history and not sweep:
            if name == self.folders.junk:
                self._detect_transit(version, math.inf)
            return
        keys = set(self.mailbox.list_keys(name))
        if not record:
            self.store.drop_folder(name)
            self.store.add_copies(name, keys, age)
        added_count = self._record_changes(record, keys) if record else math.inf
        if name == self.folders.junk:
            self._detect_transit(version, added_count)
        history = record.history if record else 0
        if role is Role.SENT:
            self.store.track_copies(name, keys)
        elif history < self.history:
            self.store.track_copies(name, self.mailbox.select_latest(name, keys, self.history))
        if record and record.role != role:
            self.store.reset_decisions(name)
        if sweep:
            self.store.begin_sweep()
        record = FolderRecord(name, version.validity, role, max(history, self.history), None)
        self.store.save_row("folders", record)
        if role is Role.SENT or self._record_flags(record):
            self.store.save_row("folders", record._replace(version=signature))

    def _detect_transit(self, junk: FolderVersion, added_count: float) -> None:
        """A message that entered and left Junk skips a UID, or changes a Maildir's time."""
        if previous := self.store.get_value(_JUNK_COUNTER):
            if junk.next_uid - previous > added_count:
                self.store.set_value(TRANSIT_TIME, math.inf)
            elif junk.change_time > max(previous, self.store.get_value(LAST_MOVE_TIME)):
                self.store.set_value(TRANSIT_TIME, junk.change_time)
        self.store.set_value(_JUNK_COUNTER, junk.next_uid or junk.change_time)

    def _record_changes(self, record: FolderRecord, keys: set[Key]) -> int:
        """Returns the number of added messages."""
        known = self.store.get_keys(record.name)
        added = keys - known
        old = {uid for uid in added if uid <= record.last_old_uid} if record.last_old_uid else set()
        self.store.drop_copies(record.name, known - keys)
        self.store.add_copies(record.name, old, Age.OLD)
        self.store.add_copies(record.name, added - old, Age.NEW)
        self.store.track_copies(record.name, added - old)
        return len(added)

    def _record_flags(self, record: FolderRecord) -> bool:
        """Returns whether all of them could be fetched."""
        known = self.store.get_watched_flags(record.name, max(record.history, WATCHED_MESSAGES))
        found = self.mailbox.fetch_flags(record.name, sorted(known))
        changed = {key: flags for key, flags in found.items() if flags != known[key]}
        self.store.set_flags(record.name, changed, time.time())
        return len(found) == len(known)

    def _identify_copy(
        self, copy: MessageCopy, fetched: FetchedMessage, is_spam: Callable[[bytes], bool]
    ) -> None:
        copy.arrival_time = fetched.arrival_time
        if not fetched.raw and (known := self.store.get_identity(fetched.fingerprint)):
            copy.digest, copy.is_synced, copy.stamp = known
        else:
            self._parse_copy(copy, fetched, is_spam)
        if copy.folder == INBOX and copy.age != Age.NEW:
            horizon = self.store.get_value(_HORIZON)
            is_unknown = self.store.get_message(copy.digest).disposition == Disposition.UNKNOWN
            if copy.age == Age.OLD and copy.arrival_time > horizon:
                self.store.set_value(_HORIZON, copy.arrival_time)
            elif copy.age == Age.UNCERTAIN and is_unknown and copy.arrival_time >= horizon:
                copy.is_unjudged = True
        self.store.save_copy(copy)

    def _parse_copy(
        self, copy: MessageCopy, fetched: FetchedMessage, is_spam: Callable[[bytes], bool]
    ) -> None:
        copy.digest = compute_digest(*normalize_message(fetched.raw))
        header = get_header_block(fetched.raw)
        is_later = copy.arrival_time > self.store.get_message(copy.digest).arrival_time
        copy.is_synced = b"\nX-TUID: " in header and not (fetched.has_server_time and is_later)
        if has_spam_stamp(header):
            copy.stamp = Stamp.TRUSTED if is_own_verdict(header) else Stamp.UNVERIFIED
        if self.folders.roles[copy.folder] is Role.JUNK:
            # Without proof of who filed it, a message is ours only if the model calls it spam.
            may_be_moved = copy.age == Age.OLD and not self.mailbox.has_move_flag_support()
            if (may_be_moved or copy.stamp == Stamp.UNVERIFIED) and is_spam(fetched.raw):
                copy.stamp = Stamp.TRUSTED
        if fetched.fingerprint:
            identity = fetched.fingerprint, copy.digest, copy.is_synced, copy.stamp
            self.store.save_row("fingerprints", identity)
            self.downloaded.append(copy)
