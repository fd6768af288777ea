"""Batching of concurrent requests, which share the fixed cost of a call."""

import asyncio
from collections.abc import Callable, Sequence

from spamfilter.delivery.spamd.models import ClassifyRequest
from spamfilter.policy.decision import Decision

_Entry = tuple[ClassifyRequest, asyncio.Future[Decision]]


class Batcher:
    """A batch is the requests of one event loop iteration, so it adds no delay."""

    def __init__(self, classify_all: Callable[[Sequence[ClassifyRequest]], list[Decision]]) -> None:
        self._classify_all = classify_all
        self._pending: list[_Entry] = []

    def classify(self, request: ClassifyRequest) -> asyncio.Future[Decision]:
        loop = asyncio.get_running_loop()
        if not self._pending:
            loop.call_soon(self._flush)
        future: asyncio.Future[Decision] = loop.create_future()
        self._pending.append((request, future))
        return future

    def _flush(self) -> None:
        entries, self._pending = self._pending, []
        self._resolve_futures(entries)

    def _resolve_futures(self, entries: list[_Entry]) -> None:
        try:
            results = self._classify_all([request for request, _ in entries])
        except Exception as error:
            if len(entries) == 1:
                entries[0][1].set_exception(error)
                return
            # One bad message or locked model must not fail the other requests.
            self._resolve_futures(entries[: len(entries) // 2])
            self._resolve_futures(entries[len(entries) // 2 :])
        else:
            for (_, future), result in zip(entries, results, strict=True):
                future.set_result(result)
