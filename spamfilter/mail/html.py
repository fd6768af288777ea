"""The text and link targets of an HTML part, given in UTF-8."""

import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from spamfilter.mail.css import Styles, StyleSheet
from spamfilter.mail.visibility import BLOCK_SPACE, remove_hidden, remove_nodes

# Building the tree takes time quadratic in tags and in attributes, so later tags are just stripped.
MAX_TAGS, MAX_PARSED = 4000, 120_000
MAX_TAGS_STRIPPED = 120_000
"""In all parts of a message."""
MAX_TAGS_READ = 500_000
"""In one part, empty elements included."""
FULL_COST_BYTES = 2000
"""Each HTML part lowers the limits of later ones, in proportion to its size up to this."""
MIN_UNCERTAIN_WORDS = 10
MAX_CAPTIONS = 500
MAX_EMPTY_LINKS = 10
MAX_ANCHORS, MAX_ANCHOR_TEXT = 100, 500
# The parser copies an unclosed <b>, with its attributes, into every later block.
_MAX_COPYING = 10_000_000

_BLOCK_TAGS = (  # a case-sensitive first letter lets `re` skip the other branches
    rb"[tT](?i:[dh])|/?+(?:[pP](?i:re)?|[dD](?i:iv|[dlt])|[bB](?i:r|lockquote|utton)"
    rb"|[tT](?i:able|extarea)|[hH](?i:[1-6r]|eader)|[lL](?i:i|egend)|[cC](?i:enter|aption)"
    rb"|[oO](?i:l|ption)|[uU][lL]|[sS](?i:ection|ummary)|[nN](?i:av)|[mM](?i:ain)"
    rb"|[aA](?i:rticle|ddress|side)|[fF](?i:ooter|orm|igure))"
)
_UNSPACED_BLOCK_TAG = re.compile(rb"<(?<!\s<)(?=(?:%s)\b)" % _BLOCK_TAGS)
_FORMATTING_TAG = (
    rb"(?s)<(?![/dpDP]|t[adr])(?i:[abisu]|big|code|em|font|nobr|small|strike|strong|tt)\b"
    rb"""(?:(?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+'|(?!["'])[^\s>]*+))*+>|.*)"""
)
_MARKUP = (
    rb"<(?:!--(?:-?>|(?:[^-]++|-(?!-!?>))*+(?:--!?>|\Z))"
    rb"|(?i:(style|script|title|xml))[\s>](?:[^<]++|<(?!/(?i:\1)))*+(?:<[^>]*+>?|\Z)"
    rb"""|[a-zA-Z/!?](?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))*+>?)"""
)
_MARKUP_OR_BRACKET = _MARKUP + b"|<"
_DATA_URL = rb"""data:[^"')]{500,}+"""
# The last element of a run stays, since a selector may depend on it.
_EMPTY_ELEMENT = rb"""<(\w++)(?:[^<>"']++|"[^<>"]*+"|'[^<>']*+')*+>\s*+</\%d>\s*+"""
# The first is outside the repeat, so that `re` scans for its "<".
_EMPTY_ELEMENTS = rb"%s(?:%s(?=%s)){19,}+" % tuple(_EMPTY_ELEMENT % group for group in (1, 2, 3))
_HREF = r"""(?i)<a\s(?:[^>]*?\s)?href\s*+=[\s"']*+([^\s"'>]++)"""
_FOR_OUTLOOK = rb"<!--\[if [^]!<]{0,40}(?:mso|vml)[^]<]{0,40}\]>((?:[^-]++|-(?!->))*+)"
_STYLE_ELEMENT = rb"<(?i:style)(?:\s[^<>]*+)?>((?:[^<]++|<(?!/))*+)"
_GENERATED_TEXT = re.compile(r"""content\s*:\s*["']([^"'\\]*)""")


class Page(NamedTuple):
    text: str
    certain_text: str | None
    """Without the text that only some clients show, or that exceeded a limit and may be hidden."""
    links: list[str]
    anchor_texts: list[str]
    """Of the first `links`."""
    hides_text: bool
    reached_limit: bool


class HtmlReader:
    """Reads the HTML parts of one message, which share the limits."""

    def __init__(self) -> None:
        self._cost = 1.0
        self._strips_left = self._tracks_left = MAX_TAGS_STRIPPED

    def read_page(self, source: bytes) -> Page:
        share = 1 / self._cost**2
        self._cost += min(len(source) / FULL_COST_BYTES, 1)
        is_padded = False
        if self._strips_left <= 0:
            source = source[:FULL_COST_BYTES]
        elif len(source) > MAX_TAGS_READ:
            source = source[: _find_tag_offset(source, MAX_TAGS_READ)]
        parsed, tag_count, rest = _split_at_limits(source, share)
        if rest:
            compact, run_count = re.subn(_EMPTY_ELEMENTS, b" ", parsed + rest)
            if is_padded := run_count > 0:
                parsed, tag_count, rest = _split_at_limits(compact, share)
        has_conditions = b"<![endif]" in source
        for_outlook = re.findall(_FOR_OUTLOOK, source[:MAX_PARSED]) if has_conditions else []
        # Without a space, the texts of neighbouring blocks would run together.
        spaced = _UNSPACED_BLOCK_TAG.sub(BLOCK_SPACE.encode() + b"<", parsed)
        tree = LexborHTMLParser(spaced, options=LexborDocumentOptions.WO_EVENTS)
        style_elements = tree.tags("style")
        unparsed_sources = [rest, *for_outlook]
        sheets = [*map(_read_sheet, style_elements), *_find_unparsed_sheets(unparsed_sources)]
        for node in style_elements + tree.tags("script") + tree.tags("title"):
            node.decompose(recursive=False)
        for node in tree.tags("bdo"):
            if node.attrs.sget("dir").lower() == "rtl":
                node.insert_before("\u202e")
                node.insert_after("\u202c")
        styles = Styles(tree, sheets, tag_count, share)
        hides_text, uncertain_nodes = remove_hidden(styles)
        links, anchor_texts, captions = _find_links_and_captions(tree)
        for sheet in sheets:
            captions += _GENERATED_TEXT.findall(sheet.css, 0, MAX_PARSED)
        unparsed = self._strip_markup(b" ".join(unparsed_sources)) if rest or for_outlook else ""
        text = f"{_get_text(tree)} {unparsed} {' '.join(captions)[:MAX_CAPTIONS]}"

        certain_text = None
        if reached_limit := bool(rest) or styles.reached_limit:
            certain_text, late_links = self._estimate_visible(parsed + rest, sheets, len(parsed))
            links[len(anchor_texts) : len(anchor_texts)] = late_links
            anchor_texts += [""] * len(late_links)
        elif uncertain_nodes or unparsed:
            uncertain_text = f"{remove_nodes(uncertain_nodes)} {unparsed}"
            if len(uncertain_text.split(None, MIN_UNCERTAIN_WORDS)) >= MIN_UNCERTAIN_WORDS:
                certain_text = _get_text(tree)
        return Page(text, certain_text, links, anchor_texts, hides_text, reached_limit or is_padded)

    def _strip_markup(self, source: bytes) -> str:
        end = _find_tag_offset(source, max(self._strips_left, 0))
        self._strips_left -= _count_tags(source)
        text = re.sub(_MARKUP, b"", _UNSPACED_BLOCK_TAG.sub(b" <", source[:end]))
        return _decode_entities(text + source[end:])

    def _estimate_visible(
        self, source: bytes, sheets: list[StyleSheet], parsed_length: int
    ) -> tuple[str, list[str]]:
        """The visible text, and the visible links that lie beyond `parsed_length`."""
        from html import unescape

        from spamfilter.mail.streaming import VisibilityTracker

        tracker = VisibilityTracker("\n".join([sheet.css for sheet in sheets]))
        texts: list[bytes] = []
        links: list[str] = []
        position, is_visible = 0, True
        for markup in islice(re.finditer(_MARKUP_OR_BRACKET, source + b"<"), self._tracks_left):
            self._tracks_left -= 1
            if is_visible:
                texts += source[position : markup.start()], _get_spacing(markup)
            position = markup.end()
            if markup[1]:  # a whole <style> or <script> element
                continue
            is_visible = tracker.feed_tag(tag := markup[0])
            if is_visible and position > parsed_length and tag[1:3] in (b"a ", b"A ", b"a\n"):
                links += map(unescape, re.findall(_HREF, tag[:4000].decode(errors="replace")))
        return _decode_entities(b"".join(texts)), links[:MAX_ANCHORS]


def _find_tag_offset(source: bytes, index: int) -> int:
    """The offset of the tag with this index, or the length of a source that has fewer tags."""
    pieces = source.split(b"<", index + 1)
    return len(source) - len(pieces[-1]) - 1 if len(pieces) > index + 1 else len(source)


def _get_text(tree: LexborHTMLParser) -> str:
    return tree.root.text_lexbor().replace(BLOCK_SPACE, " ") if tree.root else ""


def _get_spacing(markup: re.Match[bytes]) -> bytes:
    return b" " if markup[0] == b"<" or _UNSPACED_BLOCK_TAG.match(markup[0]) else b""


def _decode_entities(text: bytes) -> str:
    text = text.replace(b"<", b" ")
    return LexborHTMLParser(text).text() if b"&" in text else text.decode(errors="replace").lstrip()


def _find_links_and_captions(tree: LexborHTMLParser) -> tuple[list[str], list[str], list[str]]:
    """The link targets, the texts of the first ones, and the labels of images and form fields."""
    anchors = [(target, node) for node in tree.tags("a") if (target := node.attrs.sget("href"))]
    if len(anchors) > MAX_EMPTY_LINKS:  # which nobody can click, and must not displace the others
        filled = [(target, node) for target, node in anchors if node.first_child]
        anchors = filled if len(anchors) - len(filled) > MAX_EMPTY_LINKS else anchors
    texts = [node.text_lexbor()[:MAX_ANCHOR_TEXT] for _, node in anchors[:MAX_ANCHORS]]
    images = [node.attrs for node in tree.tags("img")]
    links = [target.strip() for target, _ in anchors]
    links += [image.sget("src") for image in images]
    links += [node.attrs.sget("action") for node in tree.tags("form")]
    # Many clients load no images at first, and show their descriptions instead.
    captions = [image.sget("alt") for image in images if image.sget("width") not in ("0", "1")]
    captions += map(_get_caption, tree.tags("input"))
    return links, [" ".join(text.split()) for text in texts], captions


def _read_sheet(style: LexborNode) -> StyleSheet:
    media, kind = style.attrs.sget("media").lower().strip(), style.attrs.sget("type").lower()
    css = "" if media == "print" else style.text()
    return StyleSheet(css, media in ("", "all", "screen") and kind in ("", "text/css"))


def _find_unparsed_sheets(sources: list[bytes]) -> list[StyleSheet]:
    sheets = [css for source in sources if source for css in re.findall(_STYLE_ELEMENT, source)]
    return [StyleSheet(b"\n".join(sheets).decode(errors="replace"), always=False)] if sheets else []


def _get_caption(field: LexborNode) -> str:
    if field.attrs.sget("type").lower() in ("hidden", "checkbox", "radio", "password"):
        return ""
    return field.attrs.sget("value") or field.attrs.sget("placeholder")


def _split_at_limits(source: bytes, share: float) -> tuple[bytes, int, bytes]:
    """The prefix that is fast to parse, the number of its tags, and the rest."""
    max_parsed = int(MAX_PARSED * share)
    if len(source) > max_parsed:
        source = re.sub(_MARKUP_OR_BRACKET, _shrink_markup, source, count=int(MAX_TAGS * share) + 1)
    start = source if len(source) <= max_parsed else _truncate_at_tag(source, max_parsed)
    while (tag_count := _count_tags(start)) and _is_slow(start, tag_count, share):
        start = _truncate_at_tag(start, len(start) * 3 // 4)
    return start, tag_count, source[len(start) :]


def _shrink_markup(markup: re.Match[bytes]) -> bytes:
    """Without comments, scripts or data URLs, and with no "<" but that of the tag."""
    if markup[0].startswith(b"<!--") or (markup[1] or b"").lower() in (b"script", b"title"):
        return b""
    shrunk = re.sub(_DATA_URL, b"data:", markup[0]) if b"data:" in markup[0] else markup[0]
    return shrunk if markup[1] else b"<" + shrunk[1:].replace(b"<", b"&lt;")


def _truncate_at_tag(source: bytes, max_length: int) -> bytes:
    last = max(source.rfind(b"<", 0, max_length), 0)
    markup = re.compile(_MARKUP_OR_BRACKET).match(source, last, max_length)
    return source[: markup.end() if markup and markup.end() < max_length else last]


def _count_tags(source: bytes) -> int:
    return len(source) - len(source.replace(b"<", b""))  # quicker than `count`


def _is_slow(source: bytes, tag_count: int, share: float) -> bool:
    max_copied = _MAX_COPYING * share / tag_count
    if tag_count > MAX_TAGS * share:
        return True
    return len(source) > max_copied and _estimate_copied_bytes(source) > max_copied


def _estimate_copied_bytes(source: bytes) -> int:
    """An upper bound: the parser keeps one link open, and three of any other identical tags."""
    max_link_length = others = 0
    for tag, count in Counter(re.findall(_FORMATTING_TAG, source)).items():
        # A tag that holds another "<" may be misread, so it counts as all the rest of the page.
        length = len(source) - source.find(tag) if tag.rfind(b"<") else len(tag)
        if tag[1] in b"aA" and length == len(tag):
            max_link_length = max(max_link_length, length)
        else:
            others += min(count, 3) * length
    return max_link_length + others
