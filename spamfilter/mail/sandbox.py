"""Parsing of untrusted files in a child process, so that a crash or a bomb costs only that file."""

import gc
import os
import resource
import signal
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

MAX_FILES = 20
MAX_FILE_CPU_SECONDS, MAX_MESSAGE_CPU_SECONDS = 0.3, 0.6
CPU_SECONDS_PER_BYTE = 0.02 / 1_000_000
"""In addition, so that a large but ordinary file is read whole."""
MAX_WALL_SECONDS = 10
MAX_EXTRA_MEMORY_BYTES = 300_000_000

type Converter = Callable[[bytes], Iterable[bytes]]


class Sandbox:
    """The parsing budget of one message."""

    def __init__(self) -> None:
        self._files_left, self._seconds_left = MAX_FILES, MAX_MESSAGE_CPU_SECONDS

    def run(self, convert: Converter, data: bytes) -> tuple[bytes, bool]:
        """The chunks that `convert(data)` yields within the limits, and whether it finished."""
        if self._files_left <= 0 or self._seconds_left <= 0:
            return b"", False
        try:
            return self._run_child(convert, data)
        except OSError:  # out of processes or file descriptors
            return b"", False

    def _run_child(self, convert: Converter, data: bytes) -> tuple[bytes, bool]:
        read_end, write_end = os.pipe()
        with open(read_end, "rb") as reader, open(write_end, "wb") as writer:
            # The child takes no lock that another thread may hold, and a timer ends it regardless.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                pid = os.fork()
            if not pid:
                try:
                    _set_limits(
                        min(self._seconds_left, MAX_FILE_CPU_SECONDS)
                        + len(data) * CPU_SECONDS_PER_BYTE
                    )
                    for chunk in convert(data):
                        writer.write(chunk)
                        writer.flush()
                    os._exit(0)
                finally:
                    os._exit(1)
            writer.close()
            output = reader.read()
        _, status, usage = os.wait4(pid, 0)
        self._files_left -= 1
        self._seconds_left -= usage.ru_utime + usage.ru_stime
        return output, status == 0


def _set_limits(cpu_seconds: float) -> None:
    gc.disable()  # no finalizer may close the parent's database or delete its files
    signal.set_wakeup_fd(-1)  # the parent's event loop must not receive the child's signals
    for number in signal.SIGPROF, signal.SIGALRM:
        signal.signal(number, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    signal.alarm(MAX_WALL_SECONDS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError, ValueError):  # Linux only; ValueError if the current limit is lower
        size = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + MAX_EXTRA_MEMORY_BYTES,) * 2)
