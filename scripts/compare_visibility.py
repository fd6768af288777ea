"""Compare the words that spamfilter scores with those that Chromium shows; see docs/messages.md."""

import argparse
import random
import re
import tempfile
from collections import Counter
from pathlib import Path

from chromium import render_visible_texts
from markdown_table import print_heading, print_row
from shared_corpora import unpack

from spamfilter._support.charsets import decode
from spamfilter.mail.document import normalize_message, read_document
from spamfilter.mail.mime import find_leaves
from spamfilter.mail.transfer import decode_body

PAGES_AT_A_TIME = 100


def load_html_pages(directory: Path) -> list[str]:
    return [
        decode(decode_body(part.body, part.encoding), part.charset)
        for path in sorted(directory.rglob("*.eml"))
        for part in find_leaves(*normalize_message(path.read_bytes())).parts
        if part.media_type == b"text/html"
    ]


def count_words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", text))


def count_scored_words(page: str) -> Counter[str]:
    message = f"Content-Type: text/html; charset=utf-8\n\n{page}".encode(errors="replace")
    return count_words(read_document(*normalize_message(message)).text)


def compare_pages(pages: list[str]) -> list[str]:
    shown_count = missed_count = extra_count = 0
    for start in range(0, len(pages), PAGES_AT_A_TIME):
        batch = pages[start : start + PAGES_AT_A_TIME]
        for page, (on_phone, on_desktop) in zip(batch, render_visible_texts(batch), strict=True):
            shown, scored = (
                count_words(on_phone) | count_words(on_desktop),
                count_scored_words(page),
            )
            shown_count += shown.total()
            missed_count += (shown - scored).total()
            extra_count += (scored - shown).total()
    shares = [f"{count / shown_count:.2%}" for count in (missed_count, extra_count)]
    return [f"{len(pages):,}", f"{shown_count:,}", *shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=500, help="how many of each corpus")
    max_pages = parser.parse_args().pages
    print_heading("Corpus", "Pages", "Words shown", "Missed", "Scored but not shown")
    with tempfile.TemporaryDirectory() as directory:
        for corpus in "modern-ham", "modern-spam":
            pages = load_html_pages(unpack(corpus, Path(directory)))
            print_row(
                corpus, *compare_pages(random.Random(0).sample(pages, min(max_pages, len(pages))))
            )


if __name__ == "__main__":
    main()
