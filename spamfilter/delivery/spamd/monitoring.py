"""The server's health and counts, for the log, PING, `spamfilter status` and Prometheus."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NoReturn

from spamfilter.activity.recorder import ActivityRecorder
from spamfilter.classifier import SpamFilter
from spamfilter.delivery.spamd.models import get_file_signature
from spamfilter.errors import InputError, ModelBusyError, ModelError

FLUSH_INTERVAL = 2
IDLE_FLUSH_INTERVAL = 600
_METRIC_HELP = {
    "judged": "Messages classified",
    "moved": "Spam verdicts",
    "unsure": "Unsure verdicts",
    "missed": "Messages reported as spam that were not classified as spam",
    "rescued": "Messages reported as ham that were classified as spam",
}


class Monitor:
    def __init__(self, path: str, recorder: ActivityRecorder, warn: Callable[[str], None]) -> None:
        """`path` is that of the shared model, which need not exist yet."""
        self.recorder, self._path, self._warn = recorder, path, warn
        self.error: str | None = None
        """Why a model was unusable at its last use."""
        self._has_existed, self._missing_error = os.path.exists(path), ""
        self._verified_signature: object = None

    def check_presence(self) -> None:
        """Warn once if the model vanishes, because a missing model reads as an empty one."""
        exists = os.path.exists(self._path)
        if exists and self._missing_error:
            self._missing_error = ""
            self._warn(f"the model {self._path} exists again")
        elif not exists and self._has_existed and not self._missing_error:
            self._missing_error = f"the model {self._path} is missing"
            self._warn(f"error: {self._missing_error}; only the sender rules can call mail spam")
        self._has_existed |= exists

    def verify_model(self) -> None:
        """Raise ModelError if the model has vanished or is corrupt. Only a changed file is read."""
        if self._missing_error:
            raise ModelError(self._missing_error)
        if (signature := get_file_signature(self._path)) != self._verified_signature:
            with suppress(ModelBusyError), SpamFilter(self._path, starter=False, wait=0) as model:
                model.info(verify=True)
                self._verified_signature, self.error = signature, None

    def flush(self) -> None:
        self.recorder.flush(self._missing_error or self.error)

    async def flush_periodically(self) -> NoReturn:
        flushed_state = None
        while True:
            self.check_presence()
            period = time.monotonic() // IDLE_FLUSH_INTERVAL
            state = period, self._missing_error, self.error, *self.recorder.totals.values()
            if state != flushed_state:
                flushed_state = state
                await asyncio.to_thread(self.flush)
            await asyncio.sleep(FLUSH_INTERVAL)


def start_metrics_server(port: int, totals: Mapping[str, int]) -> int:
    """Expose `totals` to Prometheus on loopback, from a daemon thread. Returns the bound port."""
    try:
        from prometheus_client import CollectorRegistry, start_http_server
        from prometheus_client.core import CounterMetricFamily
    except ImportError:
        raise InputError("--metrics-port needs: pip install 'spamfilter[metrics]'") from None

    class Collector:
        def collect(self) -> Iterator[CounterMetricFamily]:
            for name, count in totals.items():
                yield CounterMetricFamily(f"spamfilter_{name}", _METRIC_HELP[name], count)

    registry = CollectorRegistry()
    registry.register(Collector())
    try:
        return start_http_server(port, "127.0.0.1", registry)[0].server_port
    except OSError as error:
        raise InputError(f"cannot listen on 127.0.0.1:{port}: {error.strerror}") from error
