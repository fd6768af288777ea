"""The accept loop, request logging and graceful shutdown."""

import asyncio
import resource
import signal
import socket
from contextlib import AbstractContextManager, closing, suppress

from spamfilter.delivery.spamd.connection import GRACE_SECONDS, Budget, Connection, Limits
from spamfilter.delivery.spamd.listening import format_address
from spamfilter.delivery.spamd.log import Log, LogEntry
from spamfilter.delivery.spamd.monitoring import Monitor
from spamfilter.delivery.spamd.protocol import RequestError, Status
from spamfilter.delivery.spamd.service import Service
from spamfilter.errors import ModelError

MAX_CLIENTS = 2000
BUDGET_IN_MESSAGES = 8
_RESERVED_FILES = 32


class Server:
    def __init__(self, service: Service, limits: Limits, log: Log, monitor: Monitor) -> None:
        self._service = service
        self._limits = limits
        self._log = log
        self._monitor = monitor
        self._max_clients = _raise_file_limit(MAX_CLIENTS)
        self._budget = Budget(BUDGET_IN_MESSAGES * limits.message_bytes)
        self._clients: dict[Connection, asyncio.Task[None]] = {}

    async def serve(self, listening: AbstractContextManager[socket.socket]) -> None:
        """Serve until SIGTERM or SIGINT, then finish the requests in progress."""
        loop = self._log.loop = asyncio.get_running_loop()
        stopping = asyncio.Event()
        for number in signal.SIGTERM, signal.SIGINT:
            loop.add_signal_handler(number, stopping.set)
        with listening as listener:
            listener.setblocking(False)
            loop.add_reader(listener, self._accept, listener)
            address = listener.getsockname()
            where = address if isinstance(address, str) else format_address(*address[:2])
            self._log.write(f"listening on {where}")
            flushing = asyncio.create_task(self._monitor.flush_periodically())
            await stopping.wait()
            flushing.cancel()
            loop.remove_reader(listener)
            self._accept(listener)
        if self._clients:
            await asyncio.wait(self._clients.values(), timeout=GRACE_SECONDS)
        for connection in self._clients:
            connection.expire_if_idle()
        await asyncio.gather(*self._clients.values())
        await asyncio.to_thread(self._monitor.flush)
        self._log.flush(GRACE_SECONDS)

    def _accept(self, listener: socket.socket) -> None:
        for _ in range(socket.SOMAXCONN):
            try:
                client, _ = listener.accept()
            except OSError:
                return
            if len(self._clients) < self._max_clients:
                connection = Connection(client, self._limits, self._budget)
                self._clients[connection] = asyncio.create_task(self._handle_connection(connection))
            else:
                failure = RequestError(Status.EX_TEMPFAIL, "too many clients")
                self._log.write(str(LogEntry(remark=f"error={failure.status:d} {failure}")))
                with client, suppress(OSError):
                    client.send(failure.format_reply())

    async def _handle_connection(self, connection: Connection) -> None:
        try:
            with closing(connection):
                await connection.send(await self._build_reply(connection))
        finally:
            del self._clients[connection]

    async def _build_reply(self, connection: Connection) -> bytes:
        entry = LogEntry()
        try:
            if not (request := await connection.read_request()):
                return b""
            entry.command, entry.user = request.command, request.user
            self._monitor.check_presence()
            reply = await self._service.handle_request(request, entry)
        except ConnectionError:
            return b""
        except Exception as error:
            failure, cause = _convert_error(error)
            if isinstance(error, ModelError):
                self._monitor.error = cause
            # `spamc -K` exits 0 on any status line, so a failed PING gets none.
            reply = b"" if entry.command == "PING" else failure.format_reply()
            entry.remark = f"error={failure.status:d} {cause}"
        self._log.write(str(entry))
        return reply


def _convert_error(error: Exception) -> tuple[RequestError, str]:
    """The error for the client, and the text for the log."""
    if isinstance(error, RequestError):
        return error, str(error)
    if isinstance(error, ModelError | OSError):
        return RequestError(Status.EX_TEMPFAIL, "the model cannot be used"), str(error)
    # Only the type, since an exception's text may quote the mail.
    failure = RequestError(Status.EX_SOFTWARE, "the filter failed on this message")
    return failure, type(error).__name__


def _raise_file_limit(client_count: int) -> int:
    """Raise the limit on open files if need be, and return how many clients fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    required = client_count + _RESERVED_FILES
    allowed = required if hard == resource.RLIM_INFINITY else min(required, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed - _RESERVED_FILES
