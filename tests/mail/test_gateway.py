from urllib.parse import quote

import pytest
from mime_builders import HEADER, make_attachment, make_multipart, make_part, parse

from spamfilter.mail.document import compute_digest, normalize_message
from spamfilter.mail.forwarded import extract_reported_messages

TAGS = [
    *["[SPAM]", "***SPAM***", "*****SPAM(7.1)*****", "{Spam?}", "[Possible Spam]", "SPAM:"],
    *["[SPAM:###]", "[EXTERNAL]", "[EXT]:", "[External Email] [spam]", "** SPAM **", "[EXTERN]"],
]


@pytest.mark.parametrize("tag", TAGS)
def test_subject_tags_are_removed(tag):
    assert parse(f"Subject: {tag} lunch\n\nhi".encode()).subject == "lunch"


def test_a_tag_is_removed_after_a_reply_prefix():
    assert parse(b"Subject: Re: [EXTERNAL] lunch\n\nhi").subject == "Re: lunch"


@pytest.mark.parametrize(
    "subject",
    ["[Spambayes] tests", "Spam filters", "[SPAM cheap pills]", "External audit", "(next)"],
)
def test_other_subjects_are_kept(subject):
    assert parse(f"Subject: {subject}\n\nhi".encode()).subject == subject


BANNER = (
    "CAUTION: This email originated from outside of the organization. Do not click links or open\n"
    "attachments unless you recognize the sender and know the content is safe."
)
BANNERS = [
    BANNER,
    "[EXTERNAL EMAIL]",
    "*** WARNING: This message came from an external source. Please use caution ***",
    "External Sender: be careful with links",
    "⚠ This e-mail was sent from outside your company",
    "ACHTUNG: Diese E-Mail stammt von einem externen Absender. Klicken Sie nicht auf Links.",
]


@pytest.mark.parametrize("banner", BANNERS)
def test_a_banner_is_removed(banner):
    note = "Lunch at noon? Please reply."
    page = make_part(f"<table><tr><td>{banner}</td></tr></table>\n<p>{note}", "text/html")
    for raw in HEADER + f"\n{banner}\n\n{note}".encode(), HEADER + page:
        assert parse(raw).text.split() == note.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("This email came from outside cheap pills. Hi", "cheap pills"),
        (f"{BANNER} Do not miss our casino bonus.", "casino bonus"),
        (f"{BANNER} Important: please click this link to verify your email.", "link to verify"),
        (
            "This email came from outside, win cash, free casino bonus, no risk.",
            "free casino bonus",
        ),
        ("The external auditor is not outside.", "The external auditor is not outside."),
    ],
)
def test_a_banner_hides_no_other_text(text, expected):
    assert expected in parse(HEADER + f"\n{text}".encode()).text


TARGET = "https://otter.example/a?b=1"
SAFE_LINK = "https://eur02.safelinks.protection.outlook.com/?url={}&data=05"
GOOGLE_LINK = f"https://www.google.co.uk/url?sa=t&q={quote(TARGET, safe='')}&usg=x"


@pytest.mark.parametrize(
    "link",
    [
        SAFE_LINK.format(quote(TARGET, safe="")),
        SAFE_LINK.format(quote(GOOGLE_LINK, safe="")),
        GOOGLE_LINK,
        "https://www.google.com/amp/s/otter.example/a?b=1",
        "https://urldefense.proofpoint.com/v2/url?u=https-3A__otter.example_a-3Fb-3D1&d=x",
        f"https://urldefense.com/v3/__{TARGET}__;!!x$",
        f"https://secure-web.cisco.com/1x/{quote(TARGET, safe='')}",
    ],
)
def test_redirects_are_unwrapped(link):
    page = parse(HEADER + make_part(f'<a href="{link}">open  <b>it</b></a>', "text/html"))
    assert (page.links, page.anchors) == (TARGET, ((TARGET, "open it"),))
    plain = parse(HEADER + f"\nsee <{link}>.".encode())
    assert (plain.text, plain.anchors) == (f"see <{TARGET}>.", ((TARGET, ""),))


@pytest.mark.parametrize("host", ["evil.example", "notgoogle.com", "google.com.evil.example"])
def test_an_unknown_redirector_cannot_claim_a_target(host):
    link = f"https://{host}/url?q=https://bank.example"
    assert parse(HEADER + make_part(f'<a href="{link}">x</a>', "text/html")).links == link


SPAM = b"From: x@example.net\nSubject: Prize\n\nclaim your cash prize right now\n"
LONG_NOTE = make_part("word " * 100)


@pytest.mark.parametrize(
    "attached",
    [make_part(SPAM, "message/rfc822"), make_attachment(SPAM.replace(b"\n", b"\r\n"), "a.eml")],
)
@pytest.mark.parametrize(("subject", "note"), [(b"FW: x", LONG_NOTE), (b"junk", make_part("Pat"))])
def test_reported_messages_are_extracted(subject, note, attached):
    raw = b"Subject: %s\n" % subject + make_multipart(note, attached, attached)
    digests = [compute_digest(*normalize_message(each)) for each in extract_reported_messages(raw)]
    assert digests == [compute_digest(*normalize_message(SPAM))] * 2


@pytest.mark.parametrize(
    ("note", "kind"),
    [
        (LONG_NOTE, "mixed"),
        (make_part("pills at https://otter.example"), "mixed"),
        (make_part("not delivered"), "report; report-type=delivery-status"),
    ],
)
def test_spam_that_carries_a_message_is_no_report(note, kind):
    raw = HEADER + make_multipart(note, make_part(SPAM, "message/rfc822"), kind=kind)
    assert extract_reported_messages(raw) == extract_reported_messages(SPAM) == []


@pytest.mark.parametrize("media_type", ["message/rfc822", "text/plain"])
def test_the_original_in_a_spamassassin_report_is_the_body(media_type):
    original = make_part(SPAM, f"{media_type}; x-spam-type=original")
    document = parse(HEADER + make_multipart(make_part("Content analysis details"), original))
    assert document.text.split()[:2] == ["claim", "your"]
    assert "analysis" not in document.text
    assert "analysis" in document.second.text
