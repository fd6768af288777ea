"""Parsing corpora/starter into messages; its README.md describes the formats."""

import html
import random
import re
from pathlib import Path

from shared_corpora import ROOT

WRITTEN_DIRECTORY = ROOT / "corpora" / "starter"
_LINK = re.compile(r"\[([^][]+)]\(([^()]+)\)")
_SOCIAL_HOSTS = ("www.facebook.com", "www.instagram.com", "www.youtube.com")
_SERVICE = "bounces.mailrelay.net"
# The envelope's domain and the receiver's results. {0} is the From domain.
_ROUTES = {
    "own": ("{0}", "spf=pass; dkim=pass header.d={0}; dmarc=pass"),
    "esp": (_SERVICE, f"spf=pass; dkim=pass header.d={_SERVICE}; dmarc=none"),
    "spf": ("{0}", "spf=pass; dkim=none; dmarc=none"),
    "none": ("{0}", "spf=none; dkim=none; dmarc=none"),
    "forged": ("{0}", "spf=fail; dkim=none; dmarc=fail"),
    "forwarded": ("{0}", "spf=softfail; dkim=pass header.d={0}; dmarc=pass"),
    "local": ("{0}", "none"),
}


def read_rows(path: Path, column_count: int = 2) -> list[list[str]]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return [[cell.strip() for cell in line.split("|", column_count - 1)] for line in lines]


def make_message(subject: str, body: str, subtype: str = "plain") -> bytes:
    subject = " ".join(subject.split())
    return f"Subject: {subject}\nContent-Type: text/{subtype}; charset=utf-8\n\n{body}".encode()


def make_full_message(sender: str, option_text: str, subject: str, body: str) -> bytes:
    """The message for one line of corpora/starter/messages."""
    route, *words = option_text.split()
    options = dict(word.partition("=")[::2] for word in words)
    domain = sender.rpartition("@")[2].rstrip(">")
    envelope, results = (text.format(domain) for text in _ROUTES[route])
    fields = [
        f"Return-Path: <bounce@{envelope}>",
        f"Authentication-Results: mx.example.org; {results}",
        f"From: {sender}",
        f"To: {'undisclosed-recipients:;' if 'to' in options else 'alex@example.org'}",
    ]
    if "reply-to" in options:
        fields.append(f"Reply-To: {options['reply-to']}")
    if "reply" in options:
        fields.append("In-Reply-To: <1@example.org>")
    if "unsubscribe" in options:
        fields.append(f"List-Unsubscribe: <mailto:leave@{envelope}>")
    page = _LINK.sub(_format_link, html.escape(body, quote=False))
    if "footer" in options:
        rng, host = random.Random(subject), _LINK.findall(body)[0][1].partition("/")[0]
        hosts = [host] * rng.randint(2, 9) + [*_SOCIAL_HOSTS] * (rng.random() < 0.3)
        page += "".join(f'<a href="https://{x}/{index}"></a>' for index, x in enumerate(hosts))
    content = f"Content-Type: text/html; charset=utf-8\n\n{page}"
    if "attach" in options:
        content = (
            f"Content-Type: multipart/mixed; boundary=b\n\n--b\n{content}\n--b\n"
            f"Content-Type: application/octet-stream; name={options['attach']}\n\n\n--b--"
        )
    return "\n".join([*fields, f"Subject: {subject}", content]).encode()


def _format_link(link: re.Match[str]) -> str:
    scheme = "" if link[2].startswith("mailto:") else "https://"
    return f'<a href="{scheme}{link[2]}">{link[1]}</a>'
