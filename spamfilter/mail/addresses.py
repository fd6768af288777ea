"""Lenient parsing of address fields, and normalisation of addresses and domains.

`email.utils.getaddresses` rejects a whole field for one unquoted bracket or trailing comma.
"""

import re
from typing import NamedTuple

import pslr

from spamfilter.mail.fields import MAX_VALUE_BYTES, find_fields
from spamfilter.mail.headers import decode_field

MAX_DOMAIN_LENGTH = 253

# Groups: quoted string, comment, angle address, separator, other text.
_TOKEN = re.compile(
    rb'(?s)"((?:[^"\\]++|\\.)*+)"|\(((?:[^()]++|\([^()]*+\))*+)\)|(<[^<>]*+>)|([,;])'
    rb'|([^"(<,;\\]++|\\?.)'
)
_WORD = re.compile(rb"[^\s:<>]++")
_AT_SIGN = ord("@")


class Address(NamedTuple):
    name: str
    """The decoded display name, or ""."""
    address: str
    """As `normalize_address` returns it."""

    @property
    def domain(self) -> str:
        return self.address.rpartition("@")[2]


def parse_addresses(value: bytes) -> list[Address]:
    """The mailboxes in one field value. Text before an angle address is only a display name.

    >>> parse_addresses(b"friend@example.org <Spammer@Example.com>,")
    [Address(name='friend@example.org', address='spammer@example.com')]
    """
    mailboxes: list[tuple[bytes, bytes]] = []
    name, unquoted, comments = b"", b"", b""
    for quoted, comment, angle, separator, text in _TOKEN.findall(value[:MAX_VALUE_BYTES] + b" ,"):
        if angle:
            # A source route, as in <@relay:ann@example.org>, is no part of the address.
            mailboxes.append((name, angle[1:-1].rpartition(b":")[2]))
        elif not separator or (_AT_SIGN not in unquoted and name.strip()):  # as in `Lee, Ann <`
            name += quoted or text or separator or b"(%s)" % comment * bool(comment)
            unquoted += text or b" "
            comments += comment
            continue
        else:
            mailboxes += [(comments, word) for word in _WORD.findall(unquoted)]
        name = unquoted = comments = b""
    return [
        Address(
            " ".join(decode_field(name).split()),
            normalize_address(address.decode(errors="replace")),
        )
        for name, address in mailboxes
        if _AT_SIGN in address.strip()[1:-1]
    ]


def find_addresses(block: bytes, names: str) -> list[Address]:
    """The mailboxes in all fields of a header block that match the pattern `names`."""
    values = find_fields(block, names)
    if sum(map(len, values)) > MAX_VALUE_BYTES:
        values = [value[: MAX_VALUE_BYTES // len(values)] for value in values]
    return [address for value in values for address in parse_addresses(value)]


def normalize_address(address: str) -> str:
    """The address in lower case, with its domain as `normalize_domain` returns it."""
    local_part, _, domain = address.strip().rpartition("@")
    return f"{local_part.lower()}@{normalize_domain(domain)}"


def normalize_domain(host: str) -> str:
    """The host in lower case and, if it is a valid internationalised name, in punycode.

    >>> normalize_domain("Müller.Example.")
    'xn--mller-kva.example'
    """
    host = host.lower().removesuffix(".")
    if host.isascii() or len(host) > MAX_DOMAIN_LENGTH:
        return host
    import unicodedata

    import idna

    try:
        return idna.encode(unicodedata.normalize("NFC", host)).decode()
    except UnicodeError:
        return host


def get_registered_domain(host: str, *, icann_only: bool = False) -> str:
    """The public suffix of `host` and one more label; `host` itself if it has none, or is numeric.

    With `icann_only`, the private suffixes of hosting services are not suffixes.

    >>> get_registered_domain("a.b.github.io")
    'b.github.io'
    """
    host = normalize_domain(host[-MAX_DOMAIN_LENGTH:].encode(errors="replace").decode())
    if host.rpartition(".")[2].rstrip("]").isdecimal():
        return host
    return pslr.privatesuffix(host, icann_only=icann_only) or host
