"""Conversion of Outlook `.msg` files (MS-OXMSG) to MIME."""

import base64
import io
import re
import struct
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.header import Header
from email.utils import format_datetime, formataddr
from urllib.parse import quote

import olefile

from spamfilter._support.charsets import decode
from spamfilter.mail.sandbox import Sandbox

_MIME_FIELD = r"(?im)^(?:content-[\w-]+|mime-version):.*\n(?:[ \t].*\n)*|\AMicrosoft Mail .*\n"
# Property identifiers, from MS-OXPROPS.
_SUBJECT, _TRANSPORT_HEADERS, _MESSAGE_ID, _SUBMIT_TIME = "0037", "007D", "1035", 0x0039
_SENDER_NAME, _SENDER_ADDRESS, _SENDER_SMTP_ADDRESS, _DISPLAY_TO = "0C1A", "0C1F", "5D01", "0E04"
_BODY, _HTML, _INTERNET_CODE_PAGE, _MESSAGE_CODE_PAGE = "1000", "1013", 0x3FDE, 0x3FFD
_ATTACHMENT_DATA, _SHORT_FILENAME, _FILENAME, _MEDIA_TYPE = "3701", "3704", "3707", "370E"


def convert_msg(data: bytes, sandbox: Sandbox | None = None) -> bytes:
    """The message in MIME format. Raises ValueError if `data` is not a readable `.msg` file."""
    raw, is_complete = (sandbox or Sandbox()).run(_convert_file, data)
    if not raw or not is_complete:
        raise ValueError("not a readable Outlook .msg file")
    return raw


def _convert_file(data: bytes) -> Iterator[bytes]:
    yield _convert_message(_Storage(olefile.OleFileIO(io.BytesIO(data)), "", header_size=32))


class _Storage:
    """The properties of a message or an attachment."""

    def __init__(self, file: olefile.OleFileIO, path: str, header_size: int) -> None:
        self.file, self.path = file, path
        table = file.openstream(f"{path}__properties_version1.0").read()[header_size:]
        self.numbers = {key: value for _, key, _, value in struct.iter_unpack("<HHIQ", table)}

    def read_bytes(self, key: str, value_type: str = "0102") -> bytes:
        name = f"{self.path}__substg1.0_{key}{value_type}"
        return self.file.openstream(name).read() if self.file.exists(name) else b""

    def read_text(self, key: str) -> str:
        text = self.read_bytes(key, "001F").decode("utf-16-le", "replace")
        text = text or decode(self.read_bytes(key, "001E"), self.get_charset(_MESSAGE_CODE_PAGE))
        return text.rstrip("\0").replace("\r\n", "\n")

    def get_charset(self, key: int) -> str:
        return f"cp{self.numbers.get(key, 0) & 0xFFFF}"


def _convert_message(message: _Storage) -> bytes:
    page = decode(message.read_bytes(_HTML), message.get_charset(_INTERNET_CODE_PAGE))
    page = page or message.read_text(_HTML)
    content_type = f"text/{'html' if page else 'plain'}; charset=utf-8"
    parts = [_format_part(content_type, (page or message.read_text(_BODY)).encode())]
    pattern = re.escape(message.path) + r"__attach_version1\.0_#\w+/"
    paths = [f"{'/'.join(path)}/" for path in message.file.listdir(streams=False, storages=True)]
    for path in paths:
        if re.fullmatch(pattern, path):
            parts.append(_convert_attachment(_Storage(message.file, path, header_size=8)))
    header = f"{_format_header(message)}\nMIME-Version: 1.0\n".lstrip().encode()
    if len(parts) == 1:
        return header + parts[0]
    header += b"Content-Type: multipart/mixed; boundary=msg\n\n--msg\n"
    return header + b"--msg\n".join(parts) + b"--msg--\n"


def _format_header(message: _Storage) -> str:
    """The header as received. Drafts and sent mail have none, and get one from their properties."""
    if header := message.read_text(_TRANSPORT_HEADERS).strip():
        return re.sub(_MIME_FIELD, "", header.partition("\n\n")[0] + "\n").strip()
    address = message.read_text(_SENDER_SMTP_ADDRESS) or message.read_text(_SENDER_ADDRESS)
    fields = {
        "From": formataddr((message.read_text(_SENDER_NAME), quote(address, safe="@+/="))),
        "To": message.read_text(_DISPLAY_TO),
        "Subject": message.read_text(_SUBJECT),
        "Message-ID": message.read_text(_MESSAGE_ID),
    }
    if ticks := message.numbers.get(_SUBMIT_TIME):  # of 100 ns, since 1601
        date = datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=ticks // 10**7)
        fields["Date"] = format_datetime(date)
    return "\n".join(
        f"{name}: {Header(' '.join(value.split())).encode()}"
        for name, value in fields.items()
        if value
    )


def _convert_attachment(attachment: _Storage) -> bytes:
    name = attachment.read_text(_FILENAME) or attachment.read_text(_SHORT_FILENAME)
    embedded_path = f"{attachment.path}__substg1.0_{_ATTACHMENT_DATA}000D/"
    if attachment.file.exists(f"{embedded_path}__properties_version1.0"):
        media_type = "message/rfc822"
        data = _convert_message(_Storage(attachment.file, embedded_path, header_size=24))
    else:
        media_type = quote(attachment.read_text(_MEDIA_TYPE), "/+") or "application/octet-stream"
        data = attachment.read_bytes(_ATTACHMENT_DATA)
    disposition = f"Content-Disposition: attachment; filename*=utf-8''{quote(name)}\n"
    return disposition.encode() + _format_part(media_type, data)


def _format_part(content_type: str, data: bytes) -> bytes:
    header = f"Content-Type: {content_type}\nContent-Transfer-Encoding: base64\n\n"
    return header.encode() + base64.encodebytes(data)
