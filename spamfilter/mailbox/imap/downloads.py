"""The current round's downloads, and the daily download limit."""

import time
import zlib
from tempfile import SpooledTemporaryFile

from spamfilter._support.temporary_files import report_full_tmpdir
from spamfilter.mailbox.state import StateStore

_BYTES_IN_MEMORY = 32 << 20


class DownloadCache:
    """A round reads a message more than once. The cache is cleared after each round."""

    def __init__(self, store: StateStore, daily_bytes: int) -> None:
        self._store, self.daily_bytes = store, daily_bytes
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._spans: dict[bytes, tuple[int, int]] = {}

    def __contains__(self, fingerprint: bytes) -> bool:
        return fingerprint in self._spans

    def get(self, fingerprint: bytes) -> bytes:
        start, size = self._spans[fingerprint]
        self._file.seek(start)
        return zlib.decompress(self._file.read(size))

    def put(self, fingerprint: bytes, raw: bytes) -> None:
        with report_full_tmpdir():
            self._spans[fingerprint] = (
                self._file.seek(0, 2),
                self._file.write(zlib.compress(raw, 1)),
            )
            self._file.flush()
        self._store.set_value("bytes downloaded", self._get_bytes_today() + len(raw))
        self._store.set_value("day of download", _get_day_number())

    def clear(self) -> None:
        self._spans.clear()
        self._file.close()
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115

    def is_over_limit(self) -> bool:
        return self._get_bytes_today() >= self.daily_bytes

    def _get_bytes_today(self) -> float:
        is_today = self._store.get_value("day of download") == _get_day_number()
        return self._store.get_value("bytes downloaded") if is_today else 0


def _get_day_number() -> float:
    return time.time() // 86_400
