"""The interface between the sorter and a mail store."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from spamfilter.errors import SpamFilterError
from spamfilter.mail.folders import MOVED_KEYWORD, Flag, Role

type Key = Any
"""A message's identifier within its folder: a UID, or the unique part of a file name."""
type IsKnown = Callable[[bytes], object]
"""A predicate on fingerprints."""

JUNK_KEYWORDS = ("$Junk", MOVED_KEYWORD)
UNSURE_KEYWORD = "$SpamfilterUnsure"
MAX_MESSAGE_BYTES = 32 << 20


class Warn(Protocol):
    def __call__(self, text: str, *, is_failure: bool = True) -> None:
        """Report work that is deferred to a later round."""


class OutageError(SpamFilterError):
    """The mailbox is unreachable; a later attempt may succeed."""

    is_transient = False
    """The server has answered, so the cause is not a typo in the command."""
    is_resolved = False
    """The cause has been isolated, and the next attempt will avoid it."""


class LoginRefusedError(OutageError):
    """Frequent retries could get the account locked."""


class FolderError(SpamFilterError):
    """One folder, or one action in it, was refused. The rest of the mailbox still works."""


class FolderVersion(NamedTuple):
    validity: int
    """Keys are valid while this is unchanged."""
    content: str
    """Changes when a message is added or removed."""
    flags: int | None
    """With `content`, it changes whenever anything does; None if that is not guaranteed."""
    next_uid: int = 0
    """IMAP only."""
    change_time: float = 0
    """Maildir only."""


class FetchedMessage(NamedTuple):
    key: Key
    raw: bytes
    arrival_time: float
    fingerprint: bytes = b""
    """IMAP only: identifies the message without a download."""
    has_server_time: bool = False
    """A synchroniser has set the file's time to the arrival time on the server."""


class Mailbox(Protocol):
    """Only the last four methods write. An unreadable message is reported and omitted."""

    def connect(self) -> AbstractContextManager[None]: ...

    def list_folders(self) -> dict[str, Role]:
        """The first call of each round."""

    def end_round(self) -> None: ...

    def get_version(self, folder: str) -> FolderVersion: ...

    def list_keys(self, folder: str) -> Collection[Key]:
        """Excludes messages that are flagged as deleted."""

    def select_latest(self, folder: str, keys: Collection[Key], count: int) -> list[Key]: ...

    def fetch_flags(self, folder: str, keys: Sequence[Key]) -> dict[Key, Flag]: ...

    def fetch_messages(
        self, folder: str, keys: Sequence[Key], is_deferrable: bool, is_known: IsKnown | None
    ) -> Iterator[Sequence[FetchedMessage]]:
        """In batches. The daily limit applies if `is_deferrable`; known messages have no `raw`."""

    def fetch_headers(self, folder: str, keys: Sequence[Key]) -> Iterator[tuple[Key, bytes]]: ...

    def has_move_flag_support(self) -> bool:
        """Whether a moved message will have Flag.MOVED."""

    def wait_for_changes(self, timeout: float) -> None:
        """May return early, if the inbox or Junk may have changed."""

    def create_folder(self, levels: Sequence[str]) -> None: ...

    def move_message(self, key: Key, target: str, keywords: Sequence[str]) -> bool:
        """Add `keywords` and move from the inbox; False if the message is no longer there."""

    def finish_move(self, key: Key, target: str, keywords: Sequence[str]) -> bool:
        """The same, after an interrupted attempt that has left a copy in `target`."""

    def set_keywords(self, folder: str, key: Key, keywords: Sequence[str], *, value: bool) -> None:
        """Add or remove those of `keywords` that the store supports."""
