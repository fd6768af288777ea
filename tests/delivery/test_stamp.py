import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import make_mail

from spamfilter.mail.document import compute_digest, normalize_message
from spamfilter.mail.stamp import stamp_message

FIELDS = {"X-Spamfilter": "ham", "X-Spam-Flag": None}
ENVELOPE = b"From a@example.org Mon Jan  1 00:00:00 2024\n"
PIECES = [b"\n", b"\r\n", b"\r", b" ", b"\t", b"From ", b"To: x", b"\0", b"\xff", b":"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"To: x\n\nbody", b"X-Spamfilter: ham\nTo: x\n\nbody"),
        (b"To: x\r\n\r\nbody\n", b"X-Spamfilter: ham\r\nTo: x\r\n\r\nbody\n"),
        (b"To: x\rX-Spam-Flag: YES\r\rbody", b"X-Spamfilter: ham\rTo: x\r\rbody"),
        (ENVELOPE + b"To: x\r\n", ENVELOPE + b"X-Spamfilter: ham\r\nTo: x\r\n"),
        (b"From : old style\n", b"X-Spamfilter: ham\nFrom : old style\n"),
        (b" stray\nTo: x\n", b" stray\nX-Spamfilter: ham\nTo: x\n"),
        (b"\nX-Spam-Flag: body\n", b"X-Spamfilter: ham\n\nX-Spam-Flag: body\n"),
        (b"X-Spam-Flagged: x\n", b"X-Spamfilter: ham\nX-Spam-Flagged: x\n"),
        (b"To: x\n X-Spam-Flag: y\n", b"X-Spamfilter: ham\nTo: x\n X-Spam-Flag: y\n"),
        (b"", b"X-Spamfilter: ham\n"),
    ],
)
def test_inserts_fields_at_the_top(before, after):
    assert stamp_message(before, FIELDS) == after


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_forged_fields_are_removed_from_the_header_only(end):
    forged = b"x-SPAMFILTER:\n\tspam;\n probability=1\nTo: x\nstray\nX-Spam-Flag \t: YES\n"
    body = b"\nX-Spam-Flag: quoted\n"
    stamped = stamp_message((forged + body).replace(b"\n", end), FIELDS)
    assert stamped == (b"X-Spamfilter: ham\nTo: x\nstray\n" + body).replace(b"\n", end)


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4)).map(b"".join))
def test_only_the_stamp_is_added(raw):
    head, _, tail = stamp_message(raw, FIELDS).partition(b"X-Spamfilter: ham")
    assert raw in [
        head + tail[len(end) :] for end in (b"\n", b"\r\n", b"\r") if tail.startswith(end)
    ]


def test_stamping_again_replaces_and_keeps_the_identity():
    raw = ENVELOPE + make_mail("spam", 0)
    as_spam = stamp_message(raw, {"X-Spamfilter": "spam; probability=1", "X-Spam-Flag": "YES"})
    assert stamp_message(as_spam, FIELDS) == stamp_message(raw, FIELDS)
    assert compute_digest(*normalize_message(as_spam)) == compute_digest(*normalize_message(raw))


def test_a_value_cannot_begin_a_field():
    assert stamp_message(b"", {"X-Spamfilter": "é\nBcc: x"}) == b"X-Spamfilter: \\xe9\\nBcc: x\n"
