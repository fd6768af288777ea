"""The handlers of the spamd commands."""

import asyncio
import math
import re
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakValueDictionary

from spamfilter._support.terminal import escape_unprintable
from spamfilter.delivery.spamd.batching import Batcher
from spamfilter.delivery.spamd.log import LogEntry
from spamfilter.delivery.spamd.models import ClassifyRequest, ServedModels
from spamfilter.delivery.spamd.monitoring import Monitor
from spamfilter.delivery.spamd.protocol import (
    PONG,
    RequestError,
    SpamdRequest,
    Status,
    format_reply,
)
from spamfilter.errors import ModelBusyError
from spamfilter.labels import HAM, SPAM, UNSURE
from spamfilter.mail.stamp import stamp_message
from spamfilter.policy.decision import Decision, Policy

THRESHOLD = 5.0
"""SpamAssassin's own, which its clients' recipes assume."""
MAX_POINTS = 99.9
INLINE_BYTES = 1 << 17
"""Messages up to this size are classified in the event loop, which avoids two thread switches."""
LOCK_TIMEOUT = 600

# Exactly where spamc cuts its own copy, to join that body to the headers that we return.
_END_OF_HEADERS = re.compile(rb"\r\n\r\n|\n\n")


class Service:
    def __init__(
        self, models: ServedModels, monitor: Monitor, max_bytes: int, *, may_learn: bool
    ) -> None:
        self._models, self._max_bytes, self._may_learn = models, max_bytes, may_learn
        self._monitor = monitor
        self._batcher = Batcher(models.classify)
        self._training_pool = ThreadPoolExecutor(1)
        self._large_message_pool = ThreadPoolExecutor(2)
        self._model_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def handle_request(self, request: SpamdRequest, entry: LogEntry) -> bytes:
        if request.command == "SKIP":
            return b""
        if request.command == "PING":
            await asyncio.to_thread(self._monitor.verify_model)
            return PONG
        run = asyncio.get_running_loop().run_in_executor
        message = request.body
        if request.is_compressed:
            message = await run(self._large_message_pool, request.decompress_body, self._max_bytes)
        entry.read_message_id(message)
        if request.command == "TELL":
            return await self._handle_tell(request, message, entry)

        # Exim asks for a report on every message, so it does not pay for an explanation.
        explain = request.command.startswith("REPORT") and not request.is_from_exim

        async def classify() -> Decision:
            job = ClassifyRequest(self._models.get_user_model(request.user), message, explain)
            if len(message) > INLINE_BYTES:
                return (await run(self._large_message_pool, self._models.classify, [job]))[0]
            return await self._batcher.classify(job)

        decision = await _retry_while_locked(
            classify, entry.start_time, delay=0.001, max_delay=0.05
        )
        entry.decision, self._monitor.error = decision, None
        self._monitor.recorder.add_counts(
            judged=1, moved=decision.verdict == SPAM, unsure=decision.verdict == UNSURE
        )
        if len(message) > INLINE_BYTES:
            return await run(
                self._large_message_pool, self._format_verdict, request, message, decision
            )
        return self._format_verdict(request, message, decision)

    def _format_verdict(self, request: SpamdRequest, message: bytes, decision: Decision) -> bytes:
        score = compute_points(decision, self._models.shared.cutoffs.spam)
        body = _format_body(request.command, message, decision, score)
        verdict = {"Spam": f"{decision.verdict == SPAM} ; {score:.1f} / {THRESHOLD}"}
        if request.command == "REPORT" and request.is_from_exim:
            # Exim cannot parse a report that has a Content-length.
            return format_reply(verdict, body)
        return format_reply({"Content-length": len(body), **verdict}, body)

    async def _handle_tell(self, request: SpamdRequest, message: bytes, entry: LogEntry) -> bytes:
        if not self._may_learn:
            raise RequestError(Status.EX_NOPERM, "learning over TCP needs --allow-tell")
        set_in, remove_from, label = map(request.get_header, ("set", "remove", "message-class"))
        learn, forget = "local" in set_in, "local" in remove_from
        if (learn and forget) or not (set_in or remove_from):
            raise RequestError(Status.EX_PROTOCOL, "TELL needs either Set or Remove")
        if learn and label not in (SPAM, HAM):
            raise RequestError(Status.EX_PROTOCOL, "Message-class must be spam or ham")
        if not message.strip():
            raise RequestError(Status.EX_DATAERR, "the message is empty")
        via = f"spamd user {escape_unprintable(request.user)[:100]}" if request.user else "spamd"

        def train_model() -> dict[str, str]:
            with self._models.open_for_training(request.user) as model:
                if learn:
                    was_spam = Policy(model, self._models.rules).decide(message).verdict == SPAM
                    if not model.train(
                        message, label, via=via, store_options=False
                    ).known and was_spam != (label == SPAM):
                        self._monitor.recorder.add_counts(missed=not was_spam, rescued=was_spam)
                    entry.remark = f"learned={label}"
                    return {"DidSet": "local"}
                if forget and model.forget(message):
                    entry.remark = "forgot"
                    return {"DidRemove": "local"}
            return {}

        # One lock for each model keeps training in order, and avoids contention in SQLite.
        path = self._models.get_model_path(request.user)
        async with self._model_locks.setdefault(path, asyncio.Lock()):
            done = await _retry_while_locked(
                lambda: asyncio.wrap_future(self._training_pool.submit(train_model)),
                entry.start_time,
                delay=0.1,
                max_delay=1,
            )
        self._models.drop_copy(path)  # the file's times may be too coarse to show the change
        return format_reply({**done, "Content-length": 0})


async def _retry_while_locked[T](
    attempt: Callable[[], Awaitable[T]], start_time: float, delay: float, max_delay: float
) -> T:
    """Back off here, since waiting in SQLite would block a thread, and a writer block readers."""
    while True:
        try:
            return await attempt()
        except ModelBusyError:
            if time.perf_counter() - start_time > LOCK_TIMEOUT:
                raise
        await asyncio.sleep(delay)
        delay = min(2 * delay, max_delay)


def compute_points(decision: Decision, spam_cutoff: float) -> float:
    """The log odds, shifted to meet the threshold at the cut-off.

    Exim compares the two numbers itself, so even when rounded they must agree with the verdict.
    """
    cutoff = min(max(spam_cutoff, 1e-15), 1 - 1e-15)
    shifted = THRESHOLD + decision.result.score - math.log(cutoff / (1 - cutoff))
    if decision.verdict == HAM and decision.reason:
        shifted = min(shifted, 0)  # so that a recipe with a lower threshold spares it too
    low, high = (
        (THRESHOLD, MAX_POINTS) if decision.verdict == SPAM else (-MAX_POINTS, THRESHOLD - 0.1)
    )
    return min(max(shifted, low), high)


def _format_body(command: str, message: bytes, decision: Decision, score: float) -> bytes:
    is_spam = decision.verdict == SPAM
    if command == "SYMBOLS":
        return re.sub(r"[^A-Z0-9]", "_", f"SPAMFILTER_{decision.verdict.upper()}").encode()
    if command == "REPORT" or (command == "REPORT_IFSPAM" and is_spam):
        lines = [f"spamfilter: {decision.format_summary()}"]
        lines += [f"rule: {decision.reason.description}"] if decision.reason else []
        lines += [f"{total:+8.2f}  {part}" for part, total in decision.result.subtotals.items()]
        return b"".join(line.encode("unicode_escape") + b"\n" for line in lines)
    if command not in ("PROCESS", "HEADERS"):
        return b""
    if command == "HEADERS" and (end := _END_OF_HEADERS.search(message)):
        message = message[: end.end()]
    status = f"{'Yes' if is_spam else 'No'}, score={score:.1f} required={THRESHOLD}"
    return stamp_message(message, {**decision.get_header_fields(), "X-Spam-Status": status})
