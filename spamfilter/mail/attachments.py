"""Conversion of PDF, DOCX, SVG and iCalendar attachments to HTML."""

import ctypes
import io
import re
import zipfile
from collections.abc import Iterator
from html import escape
from importlib import import_module
from itertools import islice
from xml.etree import ElementTree

from spamfilter._support.charsets import decode
from spamfilter.mail.mime import CALENDAR, DOCX, PDF
from spamfilter.mail.sandbox import Sandbox

MAX_PAGES = 10
MAX_PAGE_LENGTH = 100_000
MAX_LINKS = 100
MAX_XML_BYTES = 5_000_000

_DOCX_TEXT_FILE = r"word/(?:document|header|footer)\d*\.xml"
_CALENDAR_PROPERTY = (
    r"(?im)^(?:summary|description|location|comment|url|organizer|attach)"
    r"""(?:;(?:[^":\n]++|"[^"\n]*+")*+)?:(.*)"""
)


def convert_to_html(file_type: bytes, data: bytes, sandbox: Sandbox) -> tuple[bytes, bool]:
    """UTF-8 HTML with the file's text and links, and whether the whole file was converted."""
    if file_type == PDF:
        import_module("pypdfium2")  # once, rather than in each child process
        return sandbox.run(_convert_pdf, data)
    if file_type == DOCX:
        return sandbox.run(_convert_docx, data)
    text = decode(data[:MAX_XML_BYTES])
    page = _convert_calendar(text) if file_type == CALENDAR else _convert_svg(text)
    return page, len(data) <= MAX_XML_BYTES


def _format_text(text: str) -> bytes:
    return escape(text, quote=False).encode(errors="replace")


def _format_link(url: str) -> bytes:
    return f'<a href="{escape(url)}"><img></a>'.encode(errors="replace")


def _convert_pdf(data: bytes) -> Iterator[bytes]:
    import pypdfium2
    from pypdfium2 import raw

    pdf = pypdfium2.PdfDocument(data)
    for page in islice(pdf, MAX_PAGES):
        index, link = ctypes.c_int(), raw.FPDF_LINK()
        while index.value < MAX_LINKS and raw.FPDFLink_Enumerate(page, index, link):
            url = ctypes.create_string_buffer(4096)
            raw.FPDFAction_GetURIPath(pdf, raw.FPDFLink_GetAction(link), url, len(url))
            yield _format_link(decode(url.value))
        # PDFium replaces a hyphen at the end of a line with U+0002.
        text = page.get_textpage().get_text_bounded().replace("\x02", "")
        yield _format_text(text[:MAX_PAGE_LENGTH] + "\n")
    if len(pdf) > MAX_PAGES:
        raise ValueError(f"the PDF has more than {MAX_PAGES} pages")


def _convert_docx(data: bytes) -> Iterator[bytes]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    for name in sorted(archive.namelist()):
        if name.startswith("word/_rels/") and name.endswith(".rels"):
            root = ElementTree.fromstring(archive.open(name).read(MAX_XML_BYTES))
            for link in islice(root.iterfind("*[@TargetMode='External']"), MAX_LINKS):
                yield _format_link(link.get("Target", ""))
        elif re.fullmatch(_DOCX_TEXT_FILE, name):
            xml = archive.open(name).read(MAX_XML_BYTES)
            for _, element in ElementTree.iterparse(io.BytesIO(xml)):
                yield from _convert_docx_element(element)


def _convert_docx_element(element: ElementTree.Element) -> Iterator[bytes]:
    """Text is in runs (`r`) within paragraphs (`p`); `vanish` hides a run."""
    tag = element.tag.rpartition("}")[2]
    if tag == "p":
        yield b"\n"
    elif tag == "instrText":
        yield from map(_format_link, re.findall(r'HYPERLINK\s+"([^"]+)"', element.text or ""))
    elif tag == "r" and not any(not hide.attrib for hide in element.iterfind("{*}rPr/{*}vanish")):
        for child in element:
            if child.tag.endswith(("}t", "}br", "}tab")):
                yield _format_text(child.text or " ")


def _convert_svg(text: str) -> bytes:
    """The HTML parser reads SVG, but knows neither its text boxes nor its links."""
    text = re.sub(r"<(?=text\b|tspan\b[^<>]*?\sd?y=)", " <", text).replace("xlink:href", "href")
    return text.encode(errors="replace")


def _convert_calendar(text: str) -> bytes:
    """RFC 5545, sections 3.1 (folded lines) and 3.3.11 (escapes)."""
    values = "\n".join(re.findall(_CALENDAR_PROPERTY, re.sub(r"\r?\n[ \t]", "", text)))
    segments = [
        re.sub(r"\\[nN]", "\n", each).replace("\\", "") for each in values.split("\\\\", 999)
    ]
    return _format_text("\\".join(segments))
