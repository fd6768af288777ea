"""Builders of raw messages and attachments."""

import base64
import io
import subprocess
import zipfile
import zlib

from spamfilter.mail.document import normalize_message, read_document

HEADER = b"From: a@example.org\nSubject: Hello\n"


def parse(raw):
    return read_document(*normalize_message(raw))


def make_part(body, content_type="text/plain; charset=utf-8", encoding="8bit"):
    header = f"Content-Type: {content_type}\nContent-Transfer-Encoding: {encoding}\n\n"
    return header.encode() + (body.encode() if isinstance(body, str) else body)


def make_multipart(*parts, kind="mixed", boundary="b", declared=None):
    head = f'Content-Type: multipart/{kind}; boundary="{declared or boundary}"\n\npreamble'.encode()
    delimiter = f"\n--{boundary}".encode()
    return head + b"".join(delimiter + b"\n" + each for each in parts) + delimiter + b"--\nepilogue"


def make_text_attachment(body, content_type="text/plain"):
    return b"Content-Disposition: attachment; filename=notes\n" + make_part(body, content_type)


def make_attachment(data, filename, content_type="application/octet-stream"):
    disposition = f'Content-Disposition: attachment; filename="{filename}"\n'.encode()
    return disposition + make_part(base64.encodebytes(data), content_type, "base64")


def make_pdf(*page_contents, url="https://pay.example/now"):
    """A PDF with one content stream and one link on each page. Readers rebuild its xref table."""
    numbers = range(3, 3 + 2 * len(page_contents), 2)
    kids = b" ".join(b"%d 0 R" % number for number in numbers)
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Kids[%s]/Count %d>>" % (kids, len(numbers))]
    for number, content in zip(numbers, page_contents, strict=True):
        stream = zlib.compress(b"BT /F 12 Tf 20 700 Td %s ET" % content, 1)
        objects += [
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents %d 0 R"
            b"/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
            b"/Annots[<</Subtype/Link/Rect[0 0 9 9]/A<</S/URI/URI(%s)>>>>]>>"
            % (number + 1, url.encode()),
            b"<</Filter/FlateDecode/Length %d>>\nstream\n%s\nendstream" % (len(stream), stream),
        ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % each for each in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"


def make_docx(paragraphs, url="https://pay.example/now"):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        document = f'<w:document xmlns:w="{namespace}"><w:body>{paragraphs}</w:body></w:document>'
        archive.writestr("word/document.xml", document)
        link = f'<Relationship Target="{url}" TargetMode="External"/>'
        archive.writestr("word/_rels/document.xml.rels", f"<Relationships>{link}</Relationships>")
    return output.getvalue()


def make_msg(directory, properties):
    """An Outlook file, written by libgsf. A dict in `properties` is a nested storage."""

    def write_storage(path, values, header_size):
        path.mkdir()
        (path / "__properties_version1.0").write_bytes(bytes(header_size))
        for key, value in values.items():
            if isinstance(value, dict):
                write_storage(path / key, value, 8 if key.startswith("__attach") else 24)
            elif isinstance(value, str):
                (path / f"__substg1.0_{key}001F").write_bytes(value.encode("utf-16-le"))
            else:
                (path / f"__substg1.0_{key}0102").write_bytes(value)

    write_storage(root := directory / "storage", properties, 32)
    command = ["gsf", "createole", "../saved.msg", *sorted(path.name for path in root.iterdir())]
    subprocess.run(command, cwd=root, check=True, capture_output=True)
    return (directory / "saved.msg").read_bytes()
