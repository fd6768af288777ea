"""Copying one message from standard input to standard output, unchanged on any error."""

import os
import signal
import sys
from collections.abc import Callable
from queue import Empty, SimpleQueue
from threading import Thread

from spamfilter.errors import SpamFilterError

DEFAULT_TIMEOUT = 60


def filter_stdin(rewrite: Callable[[bytes], bytes], timeout: float) -> None:
    """Write `rewrite(message)`; on an error or timeout, write the message unchanged and raise."""
    message = sys.stdin.buffer.read()
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        message = _run_with_timeout(timeout, rewrite, message)
    finally:
        write_output(message)


def write_output(data: bytes) -> None:
    # With PYTHONUNBUFFERED, sys.stdout may write only a part.
    remaining = memoryview(data)
    while remaining:
        remaining = remaining[os.write(sys.stdout.fileno(), remaining) :]


def _run_with_timeout(timeout: float, rewrite: Callable[[bytes], bytes], message: bytes) -> bytes:
    """Use a thread, because no signal interrupts SQLite's busy timeout."""
    outcomes: SimpleQueue[bytes | BaseException] = SimpleQueue()

    def run_worker() -> None:
        try:
            outcomes.put(rewrite(message))
        except BaseException as error:
            outcomes.put(error)

    Thread(target=run_worker, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=timeout)
    except Empty:
        raise SpamFilterError(f"no verdict within {timeout:g} seconds") from None
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome
