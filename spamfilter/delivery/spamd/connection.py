"""One client's socket: reading a request and sending a reply, within limits."""

import asyncio
import socket
from contextlib import suppress
from typing import NamedTuple

from spamfilter.delivery.spamd.protocol import RequestError, SpamdRequest, Status, check_size

MAX_HEAD_BYTES = 16_384
GRACE_SECONDS = 1
_CHUNK_BYTES = 1 << 16


class Limits(NamedTuple):
    message_bytes: int
    timeout: float
    """In seconds, for receiving a request and again for sending the reply."""


class Budget:
    """The total bytes that concurrent requests may buffer."""

    def __init__(self, total: int) -> None:
        self.free = total


class Connection:
    def __init__(self, client: socket.socket, limits: Limits, budget: Budget) -> None:
        client.setblocking(False)
        self._client = client
        self._limits = limits
        self._budget = budget
        self._loop = asyncio.get_running_loop()
        self._buffer = bytearray()
        self._received = 0
        self._deadline: asyncio.Timeout | None = None
        self._is_fully_read = False

    def close(self) -> None:
        self._client.close()
        self._budget.free += self._received

    def expire_if_idle(self) -> None:
        """End the wait for a client that has not begun a request."""
        if self._deadline and not self._received and not self._deadline.expired():
            self._deadline.reschedule(self._loop.time())

    async def read_request(self) -> SpamdRequest | None:
        """None if the client disconnects without sending data, as a health check does."""
        try:
            async with asyncio.timeout(self._limits.timeout) as self._deadline:
                return await self._parse_request() if await self._receive() else None
        except TimeoutError:
            raise RequestError(Status.EX_TIMEOUT, "the request timed out") from None
        finally:
            self._deadline = None

    async def send(self, reply: bytes) -> None:
        with suppress(OSError):
            async with asyncio.timeout(self._limits.timeout):
                await self._loop.sock_sendall(self._client, reply)
            if not self._is_fully_read:
                await self._drain_input()

    async def _parse_request(self) -> SpamdRequest:
        request = SpamdRequest.from_line(await self._read_line())
        if request.command in ("PING", "SKIP"):
            # Older clients send no blank line after these.
            return request
        while line := await self._read_line():
            request.add_header(line)
        body = await self._read_body(request.length)
        self._is_fully_read = True
        return request._replace(body=body)

    async def _read_line(self) -> str:
        max_length = MAX_HEAD_BYTES - (self._received - len(self._buffer))
        while (end := self._buffer.find(b"\n", 0, max_length)) < 0:
            if len(self._buffer) >= max_length:
                raise RequestError(Status.EX_PROTOCOL, f"over {MAX_HEAD_BYTES} bytes of headers")
            if not await self._receive():
                raise RequestError(Status.EX_PROTOCOL, "the request ends among its headers")
        line = self._buffer[:end].decode(errors="surrogateescape").rstrip("\r")
        del self._buffer[: end + 1]
        return line

    async def _read_body(self, length: int | None) -> bytes:
        """`length` bytes; if it is None, all data until the end of the stream."""
        buffer = self._buffer
        while True:
            check_size(len(buffer) if length is None else length, self._limits.message_bytes)
            if (length is not None and len(buffer) >= length) or not await self._receive():
                break
        if length is not None:
            # Some clients add a line end. Anything more means that the message would be cut.
            if len(buffer) < length or buffer[length:].strip():
                raise RequestError(Status.EX_PROTOCOL, "the message does not match Content-length")
            del buffer[length:]
        body = bytes(buffer)
        buffer.clear()
        return body

    async def _receive(self) -> bool:
        if self._received > _CHUNK_BYTES:
            await asyncio.sleep(0)  # A fast sender would otherwise starve the event loop.
        data = await self._loop.sock_recv(self._client, _CHUNK_BYTES)
        self._received += len(data)
        self._budget.free -= len(data)
        # Ordinary mail still gets through while large messages use up the budget.
        if self._budget.free < 0 and self._received > 4 * _CHUNK_BYTES:
            raise RequestError(Status.EX_TEMPFAIL, "the request buffers are full; try again")
        self._buffer += data
        return bool(data)

    async def _drain_input(self) -> None:
        """Closing on unread data resets the connection, and the client may lose the reply."""
        self._client.shutdown(socket.SHUT_WR)
        async with asyncio.timeout(GRACE_SECONDS):
            while await self._loop.sock_recv(self._client, _CHUNK_BYTES):
                await asyncio.sleep(0)
