"""The relations between a message's sender, links and routing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.features.relations import extract_relations
from spamfilter.mail.document import normalize_message, read_document

SHOP = "Birch Books <orders@mail.birchbooks.co.uk>"


def extract_from_raw(raw):
    return extract_relations(read_document(*normalize_message(raw)))


def extract_from_fields(sender=SHOP, fields="", subject="Hello", body="", to="kim@lee.org"):
    head = f"{fields}From: {sender}\nTo: {to}\nSubject: {subject}\n"
    return extract_from_raw(f"{head}Content-Type: text/html; charset=utf-8\n\n{body}".encode())


def make_links(*targets, text="Open"):
    return "".join(f'<a href="{target}">{text}</a>' for target in targets)


def test_plain_text_without_links_has_no_relations():
    assert not extract_from_raw(b"See you at noon")


def test_consistent_notice_has_only_agreements():
    relations = extract_from_fields(
        fields="Authentication-Results: mx.lee.org; dkim=pass header.d=birchbooks.co.uk\n",
        body="Thank you for your order from Birch Books. It will arrive on Monday."
        + make_links("https://www.birchbooks.com/orders"),
    )
    assert set(relations) == {
        "sender: display name matches the From domain",
        "routing: DKIM passes for the From domain",
        "text: names the From domain",
        "links: 1 target",
        "links: most go to the From domain",
    }


@pytest.mark.parametrize(
    ("sender", "expected"),
    [
        ("Müller Bäckerei <a@mueller.de>", "display name matches the From domain"),
        ("North Shore Bank <a@nsb.com>", "display name matches the From domain"),
        ("iCloud <a@email.apple.com>", "display name matches the From domain"),
        ("=?utf-8?q?Birch_=3Ca=40birch=2Ecom=3E?=", "display name matches the From domain"),
        ("Chase Miller <cmiller@gmail.com>", "display name matches the mailbox name"),
        ("Birch <a@birch.zendesk.com>", "display name matches only a subdomain"),
        ("Birch <a@birch.firebaseapp.com>", "the address is at free or cloud hosting"),
        ("Birch Books <a@oak.com>", "display name is unrelated to the address"),
        ("Support <support@oak.com>", "display name is a department unrelated to the address"),
        ("Billing <ann@gmail.com>", "a department writes from a free mail provider"),
        ("PayPaI <a@oak.com>", "display name claims a brand that the From domain is not"),
        ("PayPal <a@paypal.top>", "display name claims a brand that the From domain is not"),
        ("DHL <dhl@dhl.oak.com>", "display name claims a brand that the From domain is not"),
        ('"ann@birch.com" <a@oak.com>', "display name holds another address or domain"),
        ("lee.org Admin <a@oak.com>", "an outsider's name holds the recipient's domain"),
        ("B\u0456rch <a@oak.com>", "display name mixes scripts within a word"),
        ("Bi\u200brch <a@oak.com>", "display name has disguised letters"),
        ("a@paypa1-login.com", "the address is at a look-alike of a brand's domain"),
        ("a@p\u0430ypal.com", "the address is at a look-alike of a brand's domain"),
        ("a@xkqzvtw.com", "the address is at a random-looking domain"),
        ("a@oak.nosuchtld", "the address is at a domain that cannot exist"),
        ("Birch, _ <a@oak.com>", "From is malformed"),
        ("Birch", "From has no address"),
    ],
)
def test_sender_relation(sender, expected):
    assert f"sender: {expected}" in extract_from_fields(sender)


@pytest.mark.parametrize(
    "sender",
    ["a@deutschsprachig.de", "a@szczecin.pl", "feeds@oak.example", "Ольга Petrova <olga@oak.com>"],
)
def test_ordinary_sender_has_no_warning_sign(sender):
    names = {name for name in extract_from_fields(sender) if name.startswith("sender:")}
    assert names <= {"sender: no display name", "sender: display name is unrelated to the address"}


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("https://birchbooks.co.uk.oak.com/", "none goes to the From domain"),
        ("https://birchbooks.co.uk@oak.com/", "none goes to the From domain"),
        ("https://oak.com\\@birchbooks.co.uk/", "none goes to the From domain"),
        ("https://birchbooks.pages.dev/", "most go to free or cloud hosting"),
        ("HTTPS://BIT.LY/a", "most go to a link shortener"),
        ("http://0x2d.1.2.3/", "most go to a numeric host"),
        ("https://u1.ct.sendgrid.net/a", "all go through a mailing service"),
        ("https://oak.com/#kim%40lee.org", "one passes the recipient's address to another domain"),
        ("https://oak.com/wp-admin/a", "one goes to a site's internal directory"),
        ("mailto:claims@gmail.com", "one writes to another address at a free mail provider"),
    ],
)
def test_link_relation(target, expected):
    assert f"links: {expected}" in extract_from_fields(body=make_links(target))


@pytest.mark.parametrize(
    ("host", "is_deceptive"),
    [("oak.com", True), ("login.bank.com", False), ("click.birchbooks.co.uk", False)],
)
def test_link_text_is_compared_with_its_target(host, is_deceptive):
    relations = extract_from_fields(body=make_links(f"https://{host}/", text="www.bank.com"))
    assert ("links: one shows a domain but goes to another" in relations) == is_deceptive


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("Reply-To: a@gmail.com", "sender: Reply-To is another address at a free mail provider"),
        ("Reply-To: help@birchbooks.co.uk", "sender: Reply-To is at the From domain"),
        ("Return-Path: <b@oak.com>", "routing: Return-Path is at another domain"),
        ("Authentication-Results: mx.lee.org; dmarc=fail", "routing: DMARC fails"),
        (
            "Authentication-Results: mx.lee.org; dkim=pass header.d=oak.com",
            "routing: DKIM passes for another domain",
        ),
    ],
)
def test_field_relation(fields, expected):
    assert expected in extract_from_fields(fields=fields + "\n")


def test_senders_own_authentication_results_do_not_count():
    relations = extract_from_fields(
        fields="Authentication-Results: mx.lee.org; spf=none\nReceived: from a by mx.lee.org\n"
        "Authentication-Results: mx.lee.org; dkim=pass header.d=birchbooks.co.uk\n"
    )
    assert "routing: DKIM passes for the From domain" not in relations


def test_agreements_with_a_forged_from_domain_are_dropped():
    relations = extract_from_fields(
        fields="Authentication-Results: mx.lee.org; dmarc=fail\n",
        body="Birch Books" + make_links("https://birchbooks.co.uk/"),
    )
    assert not [name for name in relations if "From domain" in name]


@pytest.mark.parametrize(("result", "is_kept"), [("none", False), ("pass", True)])
def test_name_of_the_recipients_own_domain_counts_only_if_authenticated(result, is_kept):
    fields = f"Authentication-Results: mx.lee.org; dmarc={result}\n"
    relations = extract_from_fields("Lee Mail <admin@lee.org>", fields)
    assert ("sender: display name matches the From domain" in relations) == is_kept


@pytest.mark.parametrize(("subject", "is_reply"), [("[dev] AW: Plan", True), ("A gift", False)])
def test_reply_needs_both_the_field_and_a_subject_prefix(subject, is_reply):
    relations = extract_from_fields(fields="In-Reply-To: <1@lee.org>\n", subject=subject)
    assert ("routing: replies to an earlier message" in relations) == is_reply


def test_list_post_is_not_compared_with_fields_that_the_list_rewrites():
    relations = extract_from_fields(
        fields="List-Post: <mailto:dev@lists.org>\nReply-To: dev@lists.org\n",
        body=make_links("https://lists.org/dev"),
    )
    assert set(relations) == {
        "sender: display name matches the From domain",
        "routing: posted to a discussion list",
    }


HOST_TEXT = st.text('ax1.-@:[]<>"\\ é\u0430\u200b', max_size=20) | st.just("xn--" + "9" * 300)


@given(HOST_TEXT, HOST_TEXT, HOST_TEXT)
def test_malformed_fields_give_distinct_prefixed_names(name, domain, host):
    body = make_links(f"http://{host}", f"mailto:a@{host}", text=f"www.{domain}")
    relations = extract_from_fields(f"{name} <a@{domain}>", body=body, to=f"b@{host}")
    assert len(set(relations)) == len(relations)
    parts = {name.partition(": ")[0] for name in relations}
    assert parts <= {"sender", "links", "subject", "text", "routing"}
