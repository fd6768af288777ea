"""The receiver's Authentication-Results (RFC 8601), and whether From identifies a sender."""

import re
from typing import NamedTuple

from spamfilter.mail.addresses import find_addresses, get_registered_domain
from spamfilter.mail.fields import find_fields

MAX_FIELDS = 20

_RESULT_FIELD = re.compile(rb"\nauthentication-results:(.*+(?:\n[ \t].*+)*+)")
_LIST_FIELD_NAME = re.compile(rb"\n(?i:(list-(?:post|id)|(?:x-)?mailing-list|x-beenthere))[ \t]*+:")
_COMMENT_OR_STRING = re.compile(r'\([^()]*+\)|"[^"\s]*+"')
_SERVER_ID = re.compile(r"\s*+([\w.-]*+)(?!\s*=)")
_RESULT = re.compile(r";\s*+(spf|dkim|dmarc|arc|compauth)(?:/\d)?\s*+=\s*+(\w++)([^;]*+)")
_DOMAIN = re.compile(r"\s(?:header\.(?:d|i|from)|smtp\.mailfrom)\s*+=(?:[^\s@]*+@)?\s*+([\w.-]++)")
_SMTP_HOP = re.compile(rb"(?s)from\s(.{,400}?)\sby\s++(\S++).{,400}?\swith\s++(?:utf8|e)?smtp")
_PUBLIC_IP = re.compile(
    rb"[\[(](?:ipv6:)?(?:[23][\da-f]{3}:|(?!10\.|127\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.)\d++\.)"
)


class AuthenticationResult(NamedTuple):
    method: str
    """spf, dkim, dmarc, arc or compauth."""
    result: str
    """In lower case: pass, fail, softfail, none and so on."""
    domain: str
    """The registered domain that was checked, or "" if the field names none."""


def parse_authentication(block: bytes) -> list[AuthenticationResult]:
    """The results in a header block, from the top. For each method, one field counts.

    The receiver's fields are the first and those of the same domain before the next Received or
    From. Any other field may be the sender's, so it can add a failure but no other result.
    """
    block = b"\n" + block.lower()
    results: list[AuthenticationResult] = []
    receiver, start = None, 0
    is_trusted = True
    for _ in range(MAX_FIELDS):
        if not (field := _RESULT_FIELD.search(block, start)):
            break
        text = _COMMENT_OR_STRING.sub("", field[1][:8192].decode(errors="replace"))
        server_id = _SERVER_ID.match(text)  # Microsoft writes none
        server = get_registered_domain(server_id[1]) if server_id else ""
        above, start = block[start : field.start()], field.end()
        if receiver is None:
            receiver, is_trusted = server, not _has_foreign_hop(above, server)
        elif server != receiver or b"\nreceived:" in above or b"\nfrom:" in above:
            is_trusted = False
        reported = {result.method for result in results}
        for method, result, properties in _RESULT.findall(";" + text):
            if method not in reported and (is_trusted or result == "fail"):
                host = _DOMAIN.search(properties)
                domain = get_registered_domain(host[1]) if host else ""
                results.append(AuthenticationResult(method, result, domain))
    return results


def _has_foreign_hop(block: bytes, server: str) -> bool:
    """Whether a host outside the domain `server` received the message from the internet."""
    hops = map(_SMTP_HOP.match, find_fields(block, "received")[:MAX_FIELDS])
    return any(
        _PUBLIC_IP.search(hop[1]) and get_registered_domain(hop[2].decode("latin-1")) != server
        for hop in hops
        if hop
    )


def is_forged(block: bytes) -> bool:
    """Whether DMARC failed, or SPF or DKIM failed and no method passed for the From domain."""
    results = parse_authentication(block)
    failures = {item.method for item in results if item.result in ("fail", "softfail")}
    if not failures.isdisjoint(("dmarc", "compauth")):
        return True
    if failures.isdisjoint(("spf", "dkim")):
        return False
    domains = {get_registered_domain(sender.domain) for sender in find_addresses(block, "from")}
    return not any(
        item.result == "pass" and (item.method == "dmarc" or item.domain in domains)
        for item in results
    )


def is_list_post(block: bytes) -> bool:
    """Whether a discussion list sent the message. Newsletters have a List-Id too."""
    names = {name.lower() for name in _LIST_FIELD_NAME.findall(b"\n" + block)}
    if names - {b"list-post", b"list-id"}:
        return True
    if names and any(b"mailto:" in value.lower() for value in find_fields(block, "list-post")):
        return True
    return b"list-id" in names and (
        bool(find_fields(block, "in-reply-to|x-original-from"))
        or any(value.lower() == b"list" for value in find_fields(block, "precedence"))
        or any(b" via " in value for value in find_fields(block, "from"))
    )


def get_markable_sender(block: bytes) -> str | None:
    """The From address, if a spam mark on this message is evidence about that sender."""
    senders = {sender.address for sender in find_addresses(block, "from")}
    if len(senders) != 1 or is_list_post(block) or is_forged(block):
        return None
    return senders.pop()
