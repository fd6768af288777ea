"""One round or continuous rounds over a mailbox, with retries."""

import sqlite3
import time
from contextlib import suppress
from dataclasses import dataclass

from spamfilter.errors import SpamFilterError
from spamfilter.mail.folders import INBOX
from spamfilter.mailbox.backend import FolderError, LoginRefusedError, OutageError
from spamfilter.mailbox.sorter import Sorter

MAX_RETRIES = 3
"""For a single round. A watcher retries indefinitely."""
MAX_DELAY, MAX_LOGIN_DELAY = 300, 3600


@dataclass
class Session:
    sorter: Sorter
    sweep: bool
    interval: float | None
    """The maximum time between rounds, or None for a single round."""
    _failure_count: int = 0
    _has_connected: bool = False
    _has_sorted: bool = False

    def run(self) -> None:
        while True:
            try:
                with self.sorter.mailbox.connect():
                    self._has_connected = True
                    return self._run_rounds()
            except (SpamFilterError, OSError, sqlite3.Error) as error:
                if isinstance(error, OutageError) and error.is_resolved:
                    self._failure_count = 0
                if not self._should_retry(error):
                    raise
                with suppress(sqlite3.Error):
                    self.sorter.store.rollback()
                max_delay = MAX_LOGIN_DELAY if isinstance(error, LoginRefusedError) else MAX_DELAY
                delay = min(2**self._failure_count, max_delay)
                self._failure_count += 1
                self.sorter.log.report_retry(error, delay)
                time.sleep(delay)

    def _should_retry(self, error: Exception) -> bool:
        """A failure at start-up is more likely a wrong option than an outage or a full disk."""
        is_transient = isinstance(error, OutageError) and error.is_transient
        is_outage = self._has_connected and isinstance(error, OutageError | FolderError)
        if self.interval is not None:
            return is_transient or is_outage or self._has_sorted
        is_final = self._failure_count == MAX_RETRIES or isinstance(error, LoginRefusedError)
        return (is_transient or is_outage) and not is_final

    def _run_rounds(self) -> None:
        while True:
            folders = self.sorter.find_folders()
            versions = None if self.interval is None else self._get_versions(folders.junk)
            self.sorter.run_round(folders, sweep=self.sweep)
            self.sweep, self._failure_count, self._has_sorted = False, 0, True
            if self.interval is None:
                return
            deadline = time.monotonic() + self.interval
            while time.monotonic() < deadline and self._get_versions(folders.junk) == versions:
                self.sorter.mailbox.wait_for_changes(max(deadline - time.monotonic(), 0))

    def _get_versions(self, junk: str) -> list[tuple[int, str]]:
        """Excludes the flags, or each refused move would start a round by changing them.

        The inbox is last, so that it is the selected folder during IDLE.
        """
        return [self.sorter.mailbox.get_version(folder)[:2] for folder in (junk, INBOX)]
