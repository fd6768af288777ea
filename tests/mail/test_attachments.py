import os
import random
import shutil
import signal
import time

import pytest
from mime_builders import (
    HEADER,
    make_attachment,
    make_docx,
    make_msg,
    make_multipart,
    make_part,
    make_pdf,
    parse,
)

from spamfilter.mail import attachments, sandbox
from spamfilter.mail.forwarded import extract_reported_messages
from spamfilter.mail.mime import DOCX
from spamfilter.mail.outlook import convert_msg

URL = "https://pay.example/now"
NOTE = make_part("the notes from this morning are attached")
PDF_FILE = make_pdf(b"(call) Tj 0 -20 Td (the otter) Tj")
DOCX_FILE = make_docx(
    "<w:p><w:r><w:t>call</w:t></w:r></w:p><w:p><w:r><w:t>the ot</w:t></w:r>"
    "<w:r><w:rPr><w:vanish/></w:rPr><w:t>minutes</w:t></w:r><w:r><w:t>ter</w:t></w:r></w:p>"
)
HTML_FILE = f"<p>call <a href={URL}>the otter</a>".encode()
FILES = {
    "a.pdf": (PDF_FILE, "application/pdf"),
    "a.docx": (DOCX_FILE, DOCX.decode()),
    "a.svg": (
        f'<svg><text>call</text><a xlink:href="{URL}"><text>the otter</text></a></svg>'.encode(),
        "image/svg+xml",
    ),
    "a.HTM": (HTML_FILE, "text/html"),
    "a.eml": (make_part(HTML_FILE, "text/html"), "message/rfc822"),
}
requires_gsf = pytest.mark.skipif(not shutil.which("gsf"), reason="libgsf-bin is not installed")


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize("filename", FILES)
def test_an_attachment_is_read_by_its_type_or_extension(filename, is_declared):
    data, content_type = FILES[filename]
    part = (
        make_attachment(data, "a", content_type) if is_declared else make_attachment(data, filename)
    )
    alone = parse(HEADER + make_multipart(make_part(""), part))
    beside_body = parse(HEADER + make_multipart(NOTE, part))
    for document in alone, beside_body.second:
        assert document.text.split() == ["call", "the", "otter"]
        assert URL in document.links
        assert document.anchors[0][0] == URL
        assert "limit" not in document.parts
    assert "otter" not in beside_body.text


def test_a_pdf_is_read_up_to_the_page_limit():
    pages = [b"(page%d) Tj" % number for number in range(attachments.MAX_PAGES + 1)]
    document = parse(HEADER + make_attachment(make_pdf(*pages), "a.pdf"))
    assert len(document.text.split()) == attachments.MAX_PAGES
    assert "limit" in document.parts


@pytest.mark.parametrize("filename", ["a.pdf", "a.docx", "a.svg", "a.msg"])
def test_a_damaged_attachment_leaves_the_body(filename):
    rng = random.Random(0)
    for _ in range(10):
        data = bytearray(FILES.get(filename, [b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" * 400])[0])
        for _ in range(5):
            data[rng.randrange(len(data))] = rng.randrange(256)
        raw = HEADER + make_multipart(
            NOTE, make_attachment(data[: -rng.randrange(1, 99)], filename)
        )
        assert parse(raw).text.startswith("the notes")


def test_text_before_a_pdf_bomb_is_kept():
    pdf = make_pdf(b"(otter) Tj", b"(x) Tj " * 5_000_000)
    document = parse(HEADER + make_attachment(pdf, "a.pdf"))
    assert document.text.split() == ["otter"]
    assert "limit" in document.parts


def kill_process():
    os.kill(os.getpid(), signal.SIGKILL)


def spin_forever():
    while True:
        pass


@pytest.mark.parametrize("fail", [spin_forever, lambda: time.sleep(99), kill_process])
def test_the_sandbox_survives_its_child(fail, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_WALL_SECONDS", 1)

    def convert(data):
        yield data
        fail()

    assert sandbox.Sandbox().run(convert, b"start") == (b"start", False)


def test_the_files_of_one_message_share_a_budget():
    box = sandbox.Sandbox()
    results = [box.run(lambda data: [data], b"x") for _ in range(sandbox.MAX_FILES + 1)]
    assert (results[0], results[-1]) == ((b"x", True), (b"", False))


INVITATION = (
    "BEGIN:VCALENDAR\nUID:1234\nSUMMARY;LANGUAGE=en:Prize\\, cash\n"
    'DESCRIPTION;ALTREP="cid:x":Dear you\\not\n ter in C:\\\\new\nEND:VCALENDAR'
)


def test_an_invitation_is_unfolded_and_unescaped():
    invitation = make_part(INVITATION, "text/calendar; method=REQUEST")
    expected = ["Prize,", "cash", "Dear", "you", "otter", "in", "C:\\new"]
    assert parse(HEADER + invitation).text.split() == expected
    beside_body = parse(HEADER + make_multipart(NOTE, invitation, kind="alternative"))
    assert beside_body.second.text.split() == expected


@requires_gsf
def test_an_outlook_file_reads_as_the_message_that_it_holds(tmp_path):
    header = (
        "Received: by mx\r\nSubject: Hello\r\nContent-Type: multipart/x;\r\n boundary=y\r\n\r\n"
    )
    data = make_msg(
        tmp_path,
        {
            "007D": header,
            "1000": "plain",
            "1013": "<p>Grüße from one two three".encode(),
            "__attach_version1.0_#00000000": {"3707": "März.pdf", "3701": PDF_FILE},
            "__attach_version1.0_#00000001": {"__substg1.0_3701000D": {"1000": "embedded"}},
        },
    )
    document = parse(data)
    assert (document.subject, document.text.split()[0]) == ("Hello", "Grüße")
    assert "by mx" in document.headers
    assert "März.pdf" in document.parts
    assert document.second.text.split() == ["call", "the", "otter", "embedded"]


@requires_gsf
def test_an_outlook_file_without_a_header_gets_one(tmp_path):
    properties = {"0037": "Grüße\nX: y", "0C1A": "Zoë", "5D01": "zoe@example.org", "1000": "otter"}
    data = make_msg(tmp_path, properties)
    assert parse(data)[:3] == ("otter", "Grüße X: y", "Zoë <zoe@example.org>")
    forward = HEADER + make_multipart(NOTE, make_attachment(data, "a.msg"))
    assert parse(forward).second.text == "otter"
    assert extract_reported_messages(forward) == [convert_msg(data)]
    with pytest.raises(ValueError, match="Outlook"):
        convert_msg(data[:600])
