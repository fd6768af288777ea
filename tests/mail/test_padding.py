"""Invisible padding neither displaces the visible text nor lowers the score."""

import base64
from html import escape

import pytest
from mime_builders import (
    HEADER,
    make_attachment,
    make_multipart,
    make_part,
    make_text_attachment,
    parse,
)

from spamfilter import SpamFilter

PITCH = " ".join(f"offer{number}" for number in range(30))
HAM = " ".join(f"minutes{number}" for number in range(300))


def make_page(template):
    return lambda text, ham: make_part(
        template.replace("HAM", escape(ham)) + escape(text), "text/html"
    )


def make_plain(padding):
    return lambda text, _: make_part(padding + text)


def make_encoded(text):
    return make_part(base64.encodebytes(text.encode()), encoding="base64")


def make_parts(*parts):
    return lambda text, _: make_multipart(*parts, make_encoded(text))


AT_A_LIMIT = {
    "word joiners": make_plain("\u2060" * 25_000),
    "spaced soft hyphens": make_plain("\xad " * 25_000),
    "combining marks": make_plain("\u0316\u2060" * 25_000 + " "),
    "spaces": make_plain(" " * 3_000_000),
    "control characters": make_plain("\x01" * 25_000),
    "entities": make_page("&shy;&zwnj; " * 100_000),
    "spaces in html": make_page(" " * 9_000_000 + "<p hidden>HAM</p>"),
    "empty elements": make_page("<b></b>" * 100_000 + "<p hidden>HAM</p>"),
    "open tags": make_page("<span>" * 5000 + "<p style='font-size:0'>HAM</p>"),
    "open tags and a rule": make_page(
        "<style>p.x{color:#fff}</style>" + "<div>" * 5000 + "<p class='y x'>HAM</p>"
    ),
    "long style": make_page(f"<p style='{'a:b;' * 2000}display:none'>HAM</p>"),
    "huge style": make_page(f"<p style='{'a:b;' * 50_000}display:none'>HAM</p>"),
    "long rule": make_page(f"<style>p{{{'a:b;' * 2000}display:none}}</style><p>HAM</p>"),
    "many rules": make_page(f"<style>{'i{a:b}' * 40_000}p{{display:none}}</style><p>HAM</p>"),
    "long hidden text": make_page(f"<div hidden>{'<p>HAM</p>' * 60}</div>"),
    "empty parts": make_parts(*[make_part("", "text/html")] * 3000),
    "blank parts": make_parts(*[make_part("<p>&nbsp;", "text/html")] * 1500),
    "long header": lambda text, _: b"X-Pad: x\n" * 40_000 + make_encoded(text),
    "long field": lambda text, _: make_encoded(text).replace(
        b": base", b":" + b" " * 3000 + b"base"
    ),
}
WITHIN_LIMITS = {
    "some word joiners": make_plain("\u2060" * 15_000),
    "print only": make_page(
        "<style>p{display:none}@media print{p{display:block}}</style><p>HAM</p>"
    ),
    "print sheet": make_page("<style media=print>p{display:block}</style><p hidden>HAM</p>"),
    "hidden on screen": make_page("<style>@media screen{p{display:none}}</style><p>HAM</p>"),
    "impossible width": make_page(
        "<style>@media(max-width:1px){p{display:block}}</style><p hidden>HAM</p>"
    ),
    "animation": make_page("<p style='display:none;animation:x'>HAM</p>"),
    "escape": make_page("<p style='displ\\61y:none'>HAM</p>"),
    "outlook only": make_page("<!--[if mso]>HAM<![endif]-->"),
    "blank pages": make_parts(*[make_part("<p>&nbsp;", "text/html")] * 300),
}
PADDINGS = AT_A_LIMIT | WITHIN_LIMITS


@pytest.mark.parametrize("name", PADDINGS)
def test_one_reading_has_the_visible_text_and_no_other(name):
    document = parse(HEADER + PADDINGS[name](PITCH, HAM))
    readings = [document.text] if name in AT_A_LIMIT else [(document.second or document).text]
    assert PITCH in readings[0]
    assert "minutes" not in readings[0]
    assert ("limit" in document.parts.split()) == (name in AT_A_LIMIT)


def test_text_that_is_wrongly_taken_for_hidden_is_in_the_second_reading():
    page = "<span>" * 5000 + f"<p style='display:none;display:block'>{PITCH}"
    document = parse(HEADER + make_part(page, "text/html"))
    assert PITCH in document.second.text
    assert not document.has_body


def test_a_conditional_rule_may_match_the_root_element():
    assert "hi" in parse(HEADER + make_page("<style>@media x{*{opacity:0}}</style>")("hi", "")).text


def test_a_conditional_rule_that_inner_elements_override_adds_no_reading():
    page = f"<style>@media x{{div{{font-size:0}}}}</style><div><p style='font-size:9pt'>{PITCH}"
    assert not parse(HEADER + make_part(page, "text/html")).second


def test_a_large_responsive_page_keeps_its_text_in_the_first_reading():
    rule = "<style>@media(max-width:500px){p{display:none}}</style>"
    page = f"{rule}{'<span>' * 5000}{HAM}<p>{PITCH}"
    document = parse(HEADER + make_part(page, "text/html"))
    assert PITCH in document.text
    assert PITCH not in document.second.text


def test_a_decoy_attachment_does_not_bring_back_uncertain_text():
    decoy = make_attachment(b"decoy", "a.txt")
    document = parse(HEADER + make_multipart(PADDINGS["animation"](PITCH, HAM), decoy))
    assert document.text.split() == PITCH.split()
    assert {"decoy", "minutes1"} <= set(document.second.text.split())


@pytest.mark.parametrize("padding", ["<a href=//bank></a>" * 19 + "<br>", "<span>" * 5000])
def test_padding_does_not_displace_links(padding):
    page = padding * 10 + "<a href='//shop?a&amp;b'>buy</a>"
    assert parse(HEADER + make_part(page[-40_000:], "text/html")).anchors[0][0] == "//shop?a&b"


@pytest.mark.parametrize(
    "header", [b"X-Pad: x\n" * 40_000 + b"Subject: ", b"Subject: " + b"\xc2\xad" * 9000]
)
def test_padding_does_not_displace_the_subject(header):
    assert parse(header + b"cheap pills\n\nhi").subject.endswith("cheap pills")


@pytest.fixture(scope="module")
def enron(unpacked):
    """A model trained on half of Enron 1, and the spam and the ham text of the other half."""
    directory = unpacked("enron") / "enron1"
    ham, spam = (
        [path.read_bytes() for path in sorted((directory / label).iterdir())]
        for label in ("ham", "spam")
    )
    model = SpamFilter()
    model.train_many([(raw, "ham") for raw in ham[::2]] + [(raw, "spam") for raw in spam[::2]])
    return model, spam[1::2], b" ".join(ham[1::2])


def test_unshown_ham_words_do_not_turn_enron_spam_into_ham(enron):
    model, spam, ham_text = enron
    ham_words = ham_text.split()
    for wrap in (
        lambda body, pad: make_multipart(
            make_part(pad), make_part(body, "text/html"), kind="alternative"
        ),
        lambda body, pad: make_multipart(
            make_part(body), make_part(pad, "text/x-other"), kind="alternative"
        ),
        lambda body, pad: make_multipart(make_text_attachment(pad), make_part(body)),
    ):
        padded = []
        for number, raw in enumerate(spam):
            subject, _, body = raw.partition(b"\n")
            padding = b" ".join(ham_words[300 * number : 300 * number + 500])
            padded.append(subject + b"\n" + wrap(body, padding))
        verdicts = [result.verdict for result in model.classify_many(padded)]
        assert verdicts.count("ham") < 0.002 * len(verdicts)


def test_padding_costs_under_ten_points_of_enron_recall(enron):
    model, spam, ham_text = enron
    ham_words = ham_text.decode("latin-1").split()

    def compute_recall(pad):
        messages = []
        for index, raw in enumerate(spam[::15]):
            subject, _, text = raw.decode("latin-1").partition("\n")
            padding = " ".join(ham_words[500 * index : 500 * index + 500])
            messages.append(f"{subject}\n".encode() + pad(text, padding))
        return sum(result.verdict == "spam" for result in model.classify_many(messages)) / len(
            messages
        )

    baseline = compute_recall(make_plain(""))
    assert baseline > 0.6
    for name in "word joiners", "open tags", "long style", "print only", "impossible width":
        assert compute_recall(PADDINGS[name]) >= baseline - 0.1, name
