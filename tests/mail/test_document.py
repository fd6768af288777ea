import base64
import json
import quopri

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mime_builders import HEADER, make_multipart, make_part, make_text_attachment, parse

from spamfilter.features.tokenizer import FIELDS
from spamfilter.mail.document import Document, compute_digest, normalize_message
from spamfilter.mail.plaintext import PlainText

TEXT = "Grüße, cheap watches here"


def test_the_header_block_keeps_its_order_and_case():
    assert parse(b"X-A: One\r\n" + HEADER + b"\nhi").head.block == b"X-A: One\n" + HEADER


def read_words(raw):
    return " ".join(parse(raw).text.split())


ENCODED = base64.encodebytes(TEXT.encode())
WRAPPINGS = {
    "plain": make_part(TEXT.encode()),
    "base64": make_part(ENCODED, encoding="BASE64"),
    "unpadded base64": make_part(ENCODED.strip().rstrip(b"="), encoding="base64"),
    "base64 with junk": make_part(ENCODED[:9] + b"!*\n" + ENCODED[9:], encoding="base64"),
    "spaced base64": make_part(ENCODED[:8] + b" " + ENCODED[8:], encoding="base64"),
    "base64 padded midway": make_part(
        base64.b64encode(TEXT.encode()[:8]) + base64.b64encode(TEXT.encode()[8:]), encoding="base64"
    ),
    "never encoded": make_part(TEXT.encode(), encoding="base64"),
    "quoted-printable": make_part(quopri.encodestring(TEXT.encode()), encoding="quoted-printable"),
    "soft break": make_part(TEXT.replace("ea", "e= \na").encode(), encoding="quoted-printable"),
    "multipart": make_multipart(
        make_part(TEXT.encode()), make_part(b"JVBERi0=", "application/pdf", "base64")
    ),
    "nested, similar boundary": make_multipart(
        make_multipart(make_part(TEXT.encode()), boundary="b2")
    ),
    "wrong boundary": make_multipart(make_part(ENCODED, encoding="base64"), declared="other"),
    "no parts": make_part(TEXT.encode(), "multipart/mixed"),
    "no closing boundary": make_multipart(make_part(TEXT.encode())).partition(b"\n--b--")[0],
    "forwarded": make_multipart(make_part(make_part(ENCODED, encoding="base64"), "message/rfc822")),
    "undeclared Latin-1": b"\n" + TEXT.encode("latin-1"),
    "Latin-1 called UTF-8": make_part(TEXT.encode("latin-1")),
    "UTF-8 called Latin-1": make_part(TEXT.encode(), "text/plain; charset=iso-8859-1"),
    "misspelt charset": make_part(TEXT.encode(), "text/plain; charset=uft-8"),
    "not a text codec": make_part(TEXT.encode("latin-1"), "text/plain; charset=zlib"),
    "UTF-7": make_part(TEXT.encode("utf-7"), "text/plain; charset=utf-7"),
    "UTF-16": make_part(
        base64.b64encode(TEXT.encode("utf-16")), "text/plain; charset=utf-16", "base64"
    ),
    "stray header line": b"not a field\n" + make_part(ENCODED, encoding="base64"),
    "no blank line": TEXT.encode(),
}


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("name", WRAPPINGS)
def test_the_text_is_the_same_in_any_wrapping(name, line_end):
    raw = (HEADER + WRAPPINGS[name]).replace(b"\n", line_end)
    assert read_words(raw) == TEXT
    assert parse(raw).subject == "Hello"


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        ("שלום עולם", "iso-8859-8", "iso-8859-8-i"),
        ("สวัสดีครับ", "cp874", "windows-874"),
        ("免费发票𠀀", "gb18030", "gb2312"),
        ("無料のお知らせ", "iso-2022-jp", "iso-2022-jp"),
        ("無料のお知らせ", "iso-2022-jp", ""),
        ("무료 대출", "iso-2022-kr", "iso-2022-kr"),
        ("Привет, купите дешевые часы", "koi8-r", ""),
        ("Привет, купите дешевые часы", "cp1251", "iso-8859-1"),
        ("免费发票代开，欢迎联系我们", "gbk", "utf-8"),
        ("Proszę kupić tanie zegarki, wysyłka już dziś", "cp1250", ""),
        ("Proszę kupić tanie zegarki, wysyłka już dziś", "iso-8859-2", "utf-8"),
        ("Přijďte si pro výhru, nabídka končí už zítra", "cp1250", ""),
        ("İyi günler, görüşmek için lütfen bizi arayın", "cp1254", "iso-8859-1"),
        ("Introduïu només dígits", "latin-1", "iso-8859-1"),
        ("the summer’s “best” offer – don’t wait", "cp1252", ""),
        ("win £100", "latin-1", "us-ascii"),
    ],
)
def test_charsets(text, codec, label):
    assert (
        read_words(HEADER + make_part(text.encode(codec), f"text/plain; charset={label}")) == text
    )


@pytest.mark.parametrize(
    ("text", "label", "bad_byte"),
    [("дешевые часы", "utf-8", b"\xd1"), ("już", "cp1250", b"\x81"), ("发票", "gb2312", b"\xff")],
)
def test_one_bad_byte_does_not_discard_the_label(text, label, bad_byte):
    raw = make_part(f"{text} ".encode(label) + bad_byte, f"text/plain; charset={label}")
    assert read_words(HEADER + raw) == f"{text} \ufffd"


@pytest.mark.parametrize(
    ("content_type", "meta"),
    [
        ("text/html", "<META charset='gbk'>"),
        ("text/html", '<meta http-equiv=content-type content="text/html; charset=gbk">'),
        ("text/html; charset=gbk", "<meta charset=koi8-r>"),
    ],
)
def test_meta_names_the_charset_if_mime_does_not(content_type, meta):
    assert read_words(HEADER + make_part(f"{meta}发".encode("gbk"), content_type)) == "发"


@pytest.mark.parametrize(
    "subject",
    [
        b"=?utf-8?B?R3LDvMOfZSBkaXI=?=",
        b"=?ISO-8859-1?q?Gr=FC=DFe_dir?=",
        b"=?utf-8?Q?Gr=C3?=\n =?utf-8?Q?=BC=C3=9Fe?= dir",
        "Grüße dir".encode(),
        "Grüße dir".encode("latin-1"),
    ],
)
def test_encoded_subjects(subject):
    assert parse(b"SUBJECT: " + subject + b"\n\nbody").subject == "Grüße dir"


@pytest.mark.parametrize("text", ["just words", "URGENT: call now\n\nplease", "From here on, no"])
def test_text_without_headers_is_all_text(text):
    assert parse(text.encode()).text == text


def test_a_body_line_with_a_colon_under_the_subject_is_kept():
    assert read_words(b"Subject: hi\nnote: call me\nsoon") == "note: call me soon"


def test_a_list_footer_after_base64_is_kept_apart():
    raw = HEADER + make_part(ENCODED + b"-- \nto leave the list, write", encoding="base64")
    assert read_words(raw) == f"{TEXT} to leave the list, write"


OFFER = " ".join(f"offer{number}" for number in range(30))
PLAIN, PAGE, PADDING = (
    make_part(OFFER.encode()),
    make_part(OFFER.encode(), "text/html"),
    b"minutes " * 500,
)


@pytest.mark.parametrize(
    "body",
    [
        make_multipart(make_part(PADDING), PAGE, kind="alternative"),
        make_multipart(make_part(PADDING, "text/html"), PAGE, kind="alternative"),
        make_multipart(PLAIN, make_part(PADDING, "text/x-other"), kind="alternative"),
        make_multipart(PLAIN, make_text_attachment(PADDING), kind="alternative"),
        make_multipart(
            make_part(PADDING),
            make_multipart(PAGE, kind="related", boundary="c"),
            kind="alternative",
        ),
        make_multipart(PAGE, make_part(PADDING), kind="related"),
        make_multipart(make_text_attachment(PADDING), PLAIN),
        make_multipart(make_text_attachment(PADDING * 300, "text/html"), PLAIN),
        make_multipart(make_text_attachment(HEADER + b"\n" + PADDING, "message/rfc822"), PLAIN),
        make_multipart(make_part(PADDING, "text/x-other"), PLAIN),
    ],
    ids=len,
)
def test_parts_that_are_not_shown_are_not_in_the_first_reading(body):
    assert read_words(HEADER + body) == OFFER


@pytest.mark.parametrize(
    "body",
    [
        make_multipart(PAGE, make_part(b"hi"), kind="alternative"),
        make_multipart(PLAIN, make_part(b"hi", "text/enriched"), kind="alternative"),
        make_multipart(make_part(b"hi"), b"Content-Disposition: inline; filename=a.txt\n" + PLAIN),
        make_multipart(make_part(b"hi"), PAGE, kind="related; start=second"),
        make_multipart(make_text_attachment(OFFER.encode())),
        make_multipart(make_text_attachment(OFFER.encode()), make_part(b"")),
        make_part(OFFER.encode(), "text/x-other"),
        make_multipart(*[make_part(b"", "image/gif")] * 600, PLAIN),
    ],
    ids=len,
)
def test_a_part_that_may_be_shown_or_is_the_only_text_is_read_whole(body):
    assert OFFER in read_words(HEADER + body)


NOTE = make_part(b"please see the notes that I have attached")


def test_an_attachment_beside_a_body_is_only_a_second_reading():
    document = parse(HEADER + make_multipart(make_text_attachment(OFFER.encode()), NOTE))
    assert "offer" not in document.text
    assert (document.second.text, document.second.subject) == (OFFER, "Hello")


def test_an_alternative_is_read_only_beside_a_page_that_says_next_to_nothing():
    def parse_alternatives(page, plain=PLAIN):
        return parse(
            HEADER + make_multipart(plain, make_part(page, "text/html"), kind="alternative")
        )

    assert parse_alternatives(b"hi").text.split() == ["hi", *OFFER.split()]
    assert parse_alternatives(b"hi").second.text.split() == ["hi"]
    assert not parse_alternatives(b"one two three four five").second
    assert not parse_alternatives(b"<b>Thanks!</b>", make_part(b"Thanks!")).second


MIME_MAIL = HEADER + b"Message-ID: <1@example.org>\n" + WRAPPINGS["base64"]


@pytest.mark.parametrize(
    "banner",
    [
        b"Microsoft Mail Internet Headers Version 2.0\n",
        b"*** Scanned by the gateway ***\n\nResult: clean\n\n",
        b"Exported: Monday\n\n",
        b"Saved message\nFrom a@b Thu Jan  1 00:00:00 2004\n",
    ],
)
def test_lines_before_the_header_change_nothing(banner):
    assert normalize_message(banner + MIME_MAIL) == normalize_message(MIME_MAIL)


@pytest.mark.parametrize(
    ("banner", "raw"),
    [
        (b"Microsoft Mail Internet Headers Version 2.0\n", b"Subject: hi\nthere"),
        (b"Scanned by the gateway\n", HEADER + b"Date: 1 Jan 2004 10:00 +0000\n\nthere"),
    ],
)
def test_one_line_may_stand_above_mail_without_transport_fields(banner, raw):
    assert normalize_message(banner + raw) == normalize_message(raw)


@pytest.mark.parametrize(
    "text", ["See below\nFrom: Ann\nSubject: lunch\n\nNoon?", "Send it with\nContent-Type: a/b"]
)
def test_prose_above_quoted_fields_is_no_banner(text):
    assert parse(text.encode()).text == text


@pytest.mark.parametrize("above", [b"", b"Return-Path: <a@example.org>\n"])
def test_a_quoted_from_field_is_the_sender(above):
    raw = above + HEADER + b"\nFromage\n"
    assert normalize_message(raw.replace(b"From", b">From")) == normalize_message(raw)


def test_plain_text_is_never_taken_for_a_header():
    assert parse(PlainText(b"From: the bank. You won")) == Document("From: the bank. You won")


@pytest.mark.parametrize("name", ['name="März.pdf"', "name*0*=utf-8''M%C3%A4; name*1=rz.pdf"])
def test_an_attachment_is_evidence(name):
    assert (
        "März.pdf"
        in parse(HEADER + make_part(b"JVBERi0=", f"application/pdf; {name}", "base64")).parts
    )


NOISE = b"".join(
    b"%s: spam %d\n\tfolded\n" % (name, number)
    for number, name in enumerate(
        b"X-Spamfilter x-spam-status X-Bogosity Status X-Mozilla-Status X-Gmail-Labels X-UID "
        b"X-Rspamd-Score Content-Length DKIM-Signature ARC-Seal X-MS-Exchange-Thing".split()
    )
)


@pytest.mark.parametrize(
    "raw", [HEADER + b"\nhi\nFrom me\n", b"Subject: a\nhi there\n", b"hi there"]
)
@pytest.mark.parametrize(
    "store",
    [
        lambda raw: raw.replace(b"\n", b"\r\n"),
        lambda raw: b"From a@b Thu Jan  1 00:00:00 2004\n" + raw + b"\n\n",
        lambda raw: raw.replace(b"\nFrom me", b"\n>From me"),
        lambda raw: NOISE * 50 + raw,
        lambda raw: raw.decode().encode("utf-16"),
    ],
)
def test_storage_and_verdict_headers_change_nothing(raw, store):
    assert parse(store(raw))[: len(FIELDS)] == parse(raw)[: len(FIELDS)]
    assert compute_digest(*normalize_message(store(raw))) == compute_digest(*normalize_message(raw))


def test_different_messages_have_different_digests():
    raws = [HEADER + b"\n1", HEADER + b"\n2", HEADER + b"Message-ID: <3>\n\n1", b"1"]
    assert len({compute_digest(*normalize_message(raw)) for raw in raws}) == len(raws)


PIECES = [
    *WRAPPINGS.values(),
    HEADER,
    b"\n",
    b"\r",
    b"--b\n",
    b"=?utf-8?b?",
    b"?=",
    b"<",
    b"\xff\xfe",
]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=8), max_size=8).map(b"".join))
def test_any_bytes_make_a_document(raw):
    assert all(isinstance(field, str) for field in parse(raw)[: len(FIELDS)])


def test_the_mime_suite_reads_as_its_authors_expect(unpacked):
    checked = 0
    for path in sorted(unpacked("mime").glob("*/*.eml")):
        expected = json.loads(path.with_suffix(".json").read_bytes())
        for header in expected["parts"][0]["headers"]:
            if header["name"] == "subject" and "Text" in header["value"]:
                assert parse(path.read_bytes()).subject.split() == header["value"]["Text"].split()
                checked += 1
    assert checked > 10


def test_nearly_all_modern_spam_has_a_subject_and_text(unpacked):
    documents = [parse(path.read_bytes()) for path in unpacked("modern-spam").iterdir()]
    assert sum(bool(d.subject and d.text.split()) for d in documents) > 0.98 * len(documents)


@pytest.mark.parametrize(
    "content_type",
    [
        "text / html",
        '"text/html"',
        "(a (nested) one) text/HTML (b); charset=(c)utf-8",
        "text/html,",
    ],
)
def test_content_type_syntax(content_type):
    assert read_words(HEADER + make_part(b"one <b>two</b>", content_type)) == "one two"


def test_parentheses_in_a_filename_are_no_comment():
    assert "scan(1).gif" in parse(HEADER + make_part(b"", "image/gif; name=scan(1).gif")).parts


def test_parameter_sections_may_come_in_any_order():
    header = b'Content-Type: multipart/mixed; boundary*1="b"; boundary*0="a"\n\n'
    assert read_words(HEADER + header + b"--ab\n\none\n--ab--\nepilogue") == "one"


@pytest.mark.parametrize(("delsp", "expected"), [("yes", "otter"), ("no", "ot ter")])
def test_flowed_text(delsp, expected):
    raw = HEADER + make_part(
        b"ot \nter  \nhere\n-- \nPat", f"text/plain; format=flowed; delsp={delsp}"
    )
    assert read_words(raw) == f"{expected} here -- Pat"
