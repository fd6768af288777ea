"""The wire format: requests, replies and errors."""

import re
import zlib
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple, Self

COMMANDS = "CHECK SYMBOLS REPORT REPORT_IFSPAM PROCESS HEADERS TELL PING SKIP".split()
PONG = b"SPAMD/1.5 0 PONG\r\n"
# Mail compresses about fourfold. Any ratio is allowed up to ALWAYS_ALLOWED_BYTES.
MAX_EXPANSION = 100
ALWAYS_ALLOWED_BYTES = 8 << 20

_REQUEST_LINE = re.compile(r"([A-Z_]+) SPAMC/1\.([0-9]{1,4})")


class Status(IntEnum):
    """The codes of sysexits.h."""

    EX_DATAERR = 65
    EX_SOFTWARE = 70
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77
    EX_TIMEOUT = 79


class RequestError(Exception):
    """A rejected request. The reason never quotes the client."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status

    def format_reply(self) -> bytes:
        # With headers too, spamc would ignore the status and output an empty message.
        return f"SPAMD/1.1 {self.status:d} {self.status.name} {self}\r\n".encode()


class SpamdRequest(NamedTuple):
    command: str
    minor_version: int
    headers: dict[str, str]
    """By lower-case name."""
    body: bytes = b""

    @classmethod
    def from_line(cls, line: str) -> Self:
        found = _REQUEST_LINE.fullmatch(line)
        if not found or found[1] not in COMMANDS:
            raise RequestError(Status.EX_PROTOCOL, "not a spamd command")
        return cls(found[1], int(found[2]), {})

    def add_header(self, line: str) -> None:
        name, colon, value = line.partition(":")
        name, value = name.strip().lower(), value.strip(" \t")
        if not colon:
            raise RequestError(Status.EX_PROTOCOL, "a header has no colon")
        if self.headers.setdefault(name, value) != value and name in ("content-length", "user"):
            raise RequestError(Status.EX_PROTOCOL, f"two different values for {name}")

    def get_header(self, header: str) -> str:
        return self.headers.get(header, "").lower()

    @property
    def user(self) -> str:
        return self.headers.get("user", "")

    @property
    def length(self) -> int | None:
        text = self.headers.get("content-length")
        if text is not None and not (text.isdecimal() and len(text) < 100):
            raise RequestError(Status.EX_PROTOCOL, "Content-length is not a number of bytes")
        return None if text is None else int(text)

    @property
    def is_from_exim(self) -> bool:
        """Exim speaks version 1.2, and spamc 1.5."""
        return self.minor_version < 3

    @property
    def is_compressed(self) -> bool:
        return "compress" in self.headers

    def decompress_body(self, max_bytes: int) -> bytes:
        if not self.is_compressed:
            return self.body
        if self.get_header("compress") != "zlib":
            raise RequestError(Status.EX_PROTOCOL, "the only compression is zlib")
        limit = min(max_bytes, max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * len(self.body)))
        stream = zlib.decompressobj()
        try:
            message = stream.decompress(self.body, limit + 1)
        except zlib.error:
            raise RequestError(Status.EX_DATAERR, "the message is not zlib data") from None
        check_size(len(message), limit)
        if not stream.eof or stream.unused_data:
            raise RequestError(Status.EX_DATAERR, "the zlib data does not end with the message")
        return message


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise RequestError(Status.EX_DATAERR, f"the message is over the limit of {limit} bytes")


def format_reply(headers: Mapping[str, object], body: bytes = b"") -> bytes:
    lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
    return f"SPAMD/1.1 0 EX_OK\r\n{lines}\r\n".encode() + body
