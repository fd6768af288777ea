import re
import zlib

import pytest
from delivery.programs import build_request, read_all
from hypothesis import given
from hypothesis import strategies as st
from samples import make_mail

from spamfilter import Result, SpamFilter
from spamfilter.delivery.spamd.service import compute_points
from spamfilter.policy.decision import Decision

SPAM, HAM = make_mail("spam", 100), make_mail("ham", 100)


def test_verdicts_equal_classify(spamd, trained_model):
    model = SpamFilter(trained_model)
    for raw in SPAM, HAM, b"winner meeting", b"", b"\0\xff", SPAM * 1000:
        result = model.classify(raw)
        expected = f"X-Spamfilter: {result.verdict}; probability={result.probability:.6f}\n"
        reply = spamd.ask("PROCESS", raw, "User: ../../etc/passwd", "Unknown: ignored")
        head, body = reply.split(b"\r\n\r\n", 1)
        status, length, verdict = head.decode().split("\r\n")
        assert (status, length) == ("SPAMD/1.1 0 EX_OK", f"Content-length: {len(body)}")
        assert verdict.startswith(f"Spam: {result.verdict == 'spam'} ;")
        assert body.startswith(expected.encode())
        assert body.endswith(b"required=5.0\n" + raw)


@given(st.sampled_from(["spam", "ham", "unsure"]), st.floats(allow_nan=False), st.floats(0, 1))
def test_printed_points_agree_with_the_verdict(verdict, score, cutoff):
    printed = f"{compute_points(Decision(verdict, Result('unsure', 0.5, score)), cutoff):.1f}"
    assert (float(printed) >= 5) == (verdict == "spam")


def test_process_drops_forged_fields_and_flags_only_spam(spamd):
    reply = spamd.ask("PROCESS", b"X-Spam-Flag: NO\nX-Spam-Status: Yes, score=50\n" + HAM)
    assert b"X-Spam-Flag" not in reply
    assert re.findall(rb"X-Spam-Status: (\w+), score=-?\d", reply) == [b"No"]


def test_ping_and_skip(spamd):
    for ping in b"PING SPAMC/1.5\r\n\r\n", b"PING SPAMC/1.2\r\n":
        client = spamd.connect()
        client.sendall(ping)
        assert read_all(client) == b"SPAMD/1.5 0 PONG\r\n"
    assert spamd.send(b"SKIP SPAMC/1.5\r\n\r\n") == spamd.send(b"") == b""


@pytest.mark.parametrize(
    "data",
    [
        b"CHECK SPAMC/1.2\n\n" + SPAM,
        build_request("CHECK", SPAM) + b"\r\n",
        build_request("CHECK", zlib.compress(SPAM), "Compress: zlib"),
    ],
    ids=["no length", "extra line end", "compressed"],
)
def test_other_ways_to_send_a_message(spamd, data):
    assert spamd.send(data) == spamd.ask("CHECK", SPAM)


def test_a_request_may_come_byte_by_byte(spamd):
    client = spamd.connect()
    for byte in build_request("CHECK", SPAM):
        client.send(bytes([byte]))
    assert read_all(client) == spamd.ask("CHECK", SPAM)


BAD_REQUESTS = {
    "not spamd": (b"GET / HTTP/1.1\r\n\r\n", 76),
    "unknown command": (build_request("FLY", SPAM), 76),
    "no colon": (build_request("CHECK", SPAM, "nonsense"), 76),
    "endless line": (b"CHECK SPAMC/1.5\r\nUser: " + b"x" * 100_000, 76),
    "endless headers": (build_request("CHECK", SPAM, *["User: x"] * 5000), 76),
    "cut headers": (b"CHECK SPAMC/1.5\r\nUser", 76),
    "negative length": (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", 76),
    "two lengths": (build_request("CHECK", SPAM, "Content-length: 1"), 76),
    "two users": (build_request("CHECK", SPAM, "User: a", "User: b"), 76),
    "cut message": (build_request("PROCESS", SPAM)[:-5], 76),
    "long message": (build_request("PROCESS", SPAM) + b"more", 76),
    "oversized": (b"CHECK SPAMC/1.5\r\nContent-length: 99999999999\r\n\r\n" + SPAM * 5000, 65),
    "other compression": (build_request("CHECK", SPAM, "Compress: brotli"), 76),
    "not zlib": (build_request("CHECK", SPAM, "Compress: zlib"), 65),
    "cut zlib": (build_request("CHECK", zlib.compress(SPAM)[:-5], "Compress: zlib"), 65),
    "over-compressed": (
        build_request("CHECK", zlib.compress(bytes(20 << 20)), "Compress: zlib"),
        65,
    ),
    "nothing to tell": (build_request("TELL", SPAM, "Message-class: spam"), 76),
    "other class": (build_request("TELL", SPAM, "Message-class: eggs", "Set: local"), 76),
    "set and remove": (build_request("TELL", SPAM, "Set: local", "Remove: local"), 76),
    "empty TELL": (build_request("TELL", b"", "Message-class: spam", "Set: local"), 65),
}


@pytest.mark.parametrize("case", BAD_REQUESTS)
def test_bad_requests_get_one_line_of_error(spamd, case):
    data, status = BAD_REQUESTS[case]
    assert re.fullmatch(rb"SPAMD/1.1 %d EX_\w+ .+\r\n" % status, spamd.send(data))
    assert b"Spam: True" in spamd.ask("CHECK", SPAM)
