import random

import pytest
from mime_builders import make_attachment, make_docx, make_multipart, make_part, make_pdf

from spamfilter import SpamFilter
from spamfilter.mail.document import MAX_TEXT, normalize_message, read_document

HTML = b"Content-Type: text/html\n\n"
HOSTILE = {
    "nested parts": lambda: b"".join(
        b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(30_000)
    ),
    "nested messages": lambda: b"Content-Type: message/rfc822\n\n" * 30_000,
    "many parts": lambda: (
        b"Content-Type: multipart/mixed; boundary=b\n\n" + b"--b\n\nx\n" * 300_000
    ),
    "many html parts": lambda: (
        b"Content-Type: multipart/mixed; boundary=b\n\n"
        + (b"--b\n" + HTML + b"<div>" * 3900 + b"\n") * 400
    ),
    "open tags": lambda: HTML + b"<div>" * 400_000,
    "misnested tags": lambda: HTML + b"".join(b"<b id=%d><p>x" % n for n in range(100_000)),
    "white tags": lambda: HTML + b'<div style="color:#fff">x' * 100_000,
    "white levels": lambda: HTML + b'<div style="color:#fff">x' * 3900,
    "many rules": lambda: (
        HTML
        + b"<style>%s</style>" % b"".join(b"[a%d],*{color:#fff}" % n for n in range(120))
        + b"<div>x" * 3900
    ),
    "backtracking selector": lambda: (
        HTML + b"<style>p div div div,p div,a div{display:none}</style>" + b"<div>x" * 3900
    ),
    "unclosed css": lambda: HTML + b"<style>%s{color:#fff}</style>" % (b":a([" * 25_000),
    "long pages": lambda: (
        b"Content-Type: multipart/mixed; boundary=b\n\n"
        + (b"--b\n" + HTML + b"<i>x " * 400_000 + b"\n") * 15
    ),
    "many attributes": lambda: HTML + b"<a " + b"".join(b"a%d " % n for n in range(300_000)) + b">",
    "copied attributes": lambda: (
        HTML + b"<p><b " + b"".join(b"%x " % n for n in range(30_000)) + b">" + b"<p>x" * 3000
    ),
    "copied tags": lambda: (
        HTML + b"<p>" + b"".join(b"<b id=%d>" % n for n in range(400)) + b"<p>x" * 3500
    ),
    "brackets": lambda: HTML + b"<" * 30_000_000,
    "long word": lambda: b"Subject: x\n\n" + b"a" * 3_000_000,
    "long subject": lambda: b"Subject: " + b"=?" * 2_000_000,
    "headers": lambda: b"Received: x\n" * 300_000 + b"\nbody",
    "combining marks": lambda: ("a" + "\u0316\u0301" * 500_000).encode(),
    "padding": lambda: b"Content-Transfer-Encoding: base64\n\n" + b"A=" * 2_000_000,
    "noise": lambda: random.Random(0).randbytes(30_000_000),
    "half a surrogate": lambda: (
        b"Subject: =?x?q?+2AA-?=\nContent-Type: text/x; charset=utf-7\n\n+2AA-"
    ),
    "blank space": lambda: b"Subject: x\n\n" + " \u2060".encode() * 7_000_000 + b"x",
    "entities": lambda: HTML + b"&shy;" * 6_000_000,
    "empty elements": lambda: HTML + b"<b></b>" * 4_000_000,
    "unclosed elements": lambda: HTML + b"<b " * 2_000_000,
    "styled tags": lambda: (
        HTML + b"".join(b"<p class=a%d style=opacity:0>" % n for n in range(200_000))
    ),
    "huge style": lambda: HTML + b"<p style='%s'>" % (b"/**/;left:\\" * 2_000_000),
    "huge sheet": lambda: HTML + b"<style>%s</style>" % (b"a,b,c,d{display:none}" * 1_000_000),
    "small pages": lambda: make_multipart(*[HTML + b"<p hidden>x</p><p>" * 5] * 5000),
    "parameters": lambda: make_multipart(
        *[make_part("x", f"text/plain; n={n};" + "(" * 20_000 + "a=b;" * 1000) for n in range(500)]
    ),
    "subject tags": lambda: b"Subject: spam " + b"[spam 1 " * 30_000,
    "redirects": lambda: b"Subject: x\n\n" + b"http://" + b"a." * 5000 + b"?q=http://" * 900,
    "long links": lambda: HTML + b"<a href='http://%s?q=http'>x" % (b"google.com." * 10_000),
    "mixed scripts": lambda: ("a\u0430\u0316д " * 500_000).encode(),
    "pdf bombs": lambda: make_multipart(
        *[make_attachment(make_pdf(b"(x) Tj " * 3_000_000), "a.pdf")] * 30
    ),
    "docx bomb": lambda: make_attachment(make_docx("<w:p/>" * 10_000_000), "a.docx"),
    "svg": lambda: make_attachment(b"<tspan " * 700_000, "a.svg"),
    "invitation": lambda: make_part("SUMMARY;" * 600_000 + "\\n" * 99_000, "text/calendar"),
    "empty": lambda: b"",
}


@pytest.mark.parametrize("name", HOSTILE)
def test_every_message_gets_a_verdict(name, trained_model):
    raw = HOSTILE[name]()
    assert len(read_document(*normalize_message(raw)).text) <= MAX_TEXT
    with SpamFilter(trained_model) as model:
        assert 0 <= model.classify(raw, explain=True).probability <= 1
