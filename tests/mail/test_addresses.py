"""Address fields, registered domains and Authentication-Results."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.mail.addresses import get_registered_domain, parse_addresses
from spamfilter.mail.authentication import get_markable_sender, is_forged, parse_authentication

FROM = "From: Ann <ann@example.org>\n"
BORDER = "Received: from out.example.org ([192.0.2.7])\n\tby mx.home.test (Postfix) with ESMTPS\n"


def format_results(text, server="mx.home.test; "):
    return f"Authentication-Results: {server}{text}\n"


def get_outcomes(block):
    return " ".join(f"{item[0]}={item[1]}" for item in parse_authentication(block.encode()))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Bo Ek [Billing] <Bo@Example.org>", [("Bo Ek [Billing]", "bo@example.org")]),
        ("a@x <a@x>", [("a@x", "a@x")]),
        ("a@x,\r\n b@y, ", [("", "a@x"), ("", "b@y")]),
        ("Ek, Bo <bo@x>, c@y (Cy)", [("Ek, Bo", "bo@x"), ("Cy", "c@y")]),
        ('"Bo <bo@x>, Ek" <c@y>', [("Bo <bo@x>, Ek", "c@y")]),
        ('Bo "Ek :( <bo@x>', [('Bo "Ek :(', "bo@x")]),
        ("(bo@x) <c@y>", [("(bo@x)", "c@y")]),
        ("Bo <bo@x> <c@y>", [("Bo", "bo@x"), ("", "c@y")]),
        ("Team: a@x, b@y;", [("", "a@x"), ("", "b@y")]),
        ("=?utf-8?q?J=C3=B6?= <j@Bücher.example>", [("Jö", "j@xn--bcher-kva.example")]),
        ("j@straße.example", [("", "j@xn--strae-oqa.example")]),
        ("j@ｅxample.org", [("", "j@ｅxample.org")]),
        ("bo@x <nobody>", []),
        ('"bo@x"', []),
        ("undisclosed-recipients:;", []),
    ],
)
def test_parses_address_fields(value, expected):
    assert parse_addresses(value.encode()) == expected


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("WWW.Shop.co.uk.", "shop.co.uk"),
        ("a.b.pages.dev", "b.pages.dev"),
        ("192.0.2.1", "192.0.2.1"),
        ("www.bücher.de", "xn--bcher-kva.de"),
        ("localhost", "localhost"),
        ("\ud800.com", "?.com"),
    ],
)
def test_gets_registered_domain(host, expected):
    assert get_registered_domain(host) == expected


@given(st.lists(st.sampled_from([*b'"\\()<>,;:@. \n=\xff'.decode("latin-1"), "spf=fail", "a"])))
def test_malformed_fields_raise_nothing(pieces):
    value = "".join(pieces)
    block = f"Received: {value}\n{format_results(value, '')}From: {value}".encode("latin-1")
    assert "@" in (get_markable_sender(block) or "@")


def test_reads_results_with_their_domains_and_skips_comments():
    block = "ARC-Authentication-Results: i=1; mx.home.test; dmarc=fail\n" + format_results(
        "\n dkim=pass (2048 bits; dmarc=fail) header.i=@news.example.org;\n"
        " SPF=SoftFail smtp.mailfrom=a=b@bounce.example.net"
    )
    assert parse_authentication(block.encode()) == [
        ("dkim", "pass", "example.org"),
        ("spf", "softfail", "example.net"),
    ]


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        (format_results("spf=fail (ip 192.0.2.7);dmarc=fail", ""), "spf=fail dmarc=fail"),
        (format_results("arc=none") + format_results("dmarc=pass") + BORDER, "arc=none dmarc=pass"),
        (BORDER + format_results("dmarc=pass"), "dmarc=pass"),
        (format_results("dmarc=fail") + format_results("dmarc=pass"), "dmarc=fail"),
        (format_results("dmarc=pass") + BORDER + format_results("dmarc=fail"), "dmarc=pass"),
        (format_results("spf=none") + BORDER + format_results("dmarc=pass"), "spf=none"),
        (format_results("spf=none") + format_results("dmarc=pass", "other.test;"), "spf=none"),
        (BORDER + format_results("dmarc=pass", "mx.google.com;"), ""),
        (BORDER + format_results("dmarc=pass", "") + format_results("dmarc=fail"), "dmarc=fail"),
        (format_results("dmarc=fail") + "References:" + " <a@b>\n" * 9000, "dmarc=fail"),
    ],
    ids=range(10),
)
def test_only_the_receivers_fields_can_report_a_pass(block, expected):
    assert get_outcomes(block + FROM) == expected


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ("dmarc=fail; arc=pass; dkim=pass header.d=example.org", True),
        ("spf=none; compauth=fail", True),
        ("spf=fail; dkim=pass header.d=example.com", True),
        ("spf=softfail; dkim=pass header.d=mail.example.org", False),
        ("dkim=fail; dmarc=pass", False),
        ("spf=none; dkim=none; dmarc=temperror", False),
    ],
)
def test_detects_forgery(results, expected):
    assert is_forged((format_results(results) + FROM).encode()) is expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("List-Id: <offers.example.org>\nList-Post: NO\n", "ann@example.org"),
        ("List-Post: <https://example.org>,\n <mailto:talk@example.org>\n", None),
        ("List-Id: <talk.example.org>\nIn-Reply-To: <1@example.org>\n", None),
        (format_results("dmarc=fail"), None),
        ("From: bo@example.org\n", None),
    ],
)
def test_list_posts_and_forgeries_have_no_markable_sender(fields, expected):
    assert get_markable_sender((fields + FROM).encode()) == expected
