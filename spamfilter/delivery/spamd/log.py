"""The request log. Writes never block, even if its reader stalls."""

import asyncio
import os
import re
import select
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from spamfilter._support.terminal import escape_unprintable
from spamfilter.mail.headers import MAX_HEADER_BYTES
from spamfilter.policy.decision import Decision

MAX_BACKLOG = 10_000
MAX_VALUE = 200
_START_TIMEOUT = 10
_MAX_LINE = 4096  # PIPE_BUF: a writable pipe accepts this without blocking
_MESSAGE_ID = re.compile(
    rb"(?i)(?:[^\r\n]++\r?\n)*?message-id:[ \t]*+(?:\r?\n[ \t]++)?(<[^\r\n>]*+>|\S++)"
)


@dataclass
class LogEntry:
    """Filled in as a request is handled. Of the message, it keeps only the Message-ID."""

    command: str = ""
    user: str = ""
    message_id: str = ""
    decision: Decision | None = None
    remark: str = ""
    start_time: float = field(default_factory=time.perf_counter)

    def read_message_id(self, message: bytes) -> None:
        if found := _MESSAGE_ID.match(message, 0, MAX_HEADER_BYTES):
            self.message_id = found[1].decode(errors="surrogateescape")

    def __str__(self) -> str:
        decision = self.decision
        remark = self.remark or (
            f"reason={decision.reason}" if decision and decision.reason else ""
        )
        return (
            f"{datetime.now(UTC).isoformat(timespec='milliseconds')} {_escape_value(self.command)} "
            f"user={_escape_value(self.user)} id={_escape_value(self.message_id)} "
            f"verdict={_escape_value(decision.verdict) if decision else '-'} "
            f"probability={f'{decision.probability:.6f}' if decision else '-'} "
            f"ms={(time.perf_counter() - self.start_time) * 1000:.1f} {remark}"
        ).rstrip()


def _escape_value(text: str) -> str:
    """Without spaces, so that it cannot be parsed as another field."""
    return escape_unprintable(text[:MAX_VALUE]).replace(" ", r"\x20")[:MAX_VALUE] or "-"


class Log:
    """Buffers up to MAX_BACKLOG lines while the reader is slow, and counts those that it drops."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._backlog: deque[bytes] = deque()
        self._dropped = 0
        self.loop: asyncio.AbstractEventLoop | None = None

    def warn(self, text: str) -> None:
        """As `write`, from any thread, and also before the event loop runs."""
        if self.loop:
            self.loop.call_soon_threadsafe(self.write, text)
        else:
            self._append(text)
            self.flush(_START_TIMEOUT)

    def write(self, text: str) -> None:
        if len(self._backlog) >= MAX_BACKLOG:
            self._dropped += 1
            return
        self._append(text)
        if len(self._backlog) == 1:
            self._drain_backlog()

    def flush(self, timeout: float) -> None:
        """Write the backlog, unless the reader stalls for `timeout` seconds."""
        while self._backlog and select.select([], [self._descriptor], [], timeout)[1]:
            with suppress(OSError):  # a closed log must not stop filtering
                os.write(self._descriptor, self._backlog.popleft())
            if self._dropped:
                self._append(f"the log was not read in time; {self._dropped} lines were dropped")
                self._dropped = 0

    def _append(self, text: str) -> None:
        self._backlog.append(
            f"spamfilter: {escape_unprintable(text)}".encode()[: _MAX_LINE - 1] + b"\n"
        )

    def _drain_backlog(self) -> None:
        self.flush(0)
        if self._backlog:
            asyncio.get_running_loop().call_later(0.05, self._drain_backlog)
