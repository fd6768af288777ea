"""The mail that the starter model learns from and is measured on; see docs/starter.md."""

import email
import json
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from shared_corpora import find
from written_mail import WRITTEN_DIRECTORY, make_full_message, make_message, read_rows

from spamfilter.labels import HAM, SPAM, UNSURE
from spamfilter.mail.document import Document, normalize_message, read_document
from spamfilter.sources import Reader

# Those with examples of both classes. Ham alone would lower the score of a language's spam.
LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt")
_TRANSLATED = ("templates-allauth", "templates-devise")
_UNTRANSLATED = re.compile(r"\b(?:your?|the|has been)\b", re.IGNORECASE)
_LIST_HEADER = re.compile(rb"^(?:List-Id|List-Post|Mailing-List):", re.MULTILINE)


class Mail(NamedTuple):
    source: str
    kind: str
    label: str
    raw: bytes
    may_learn: bool = True


def load_all_mail() -> list[Mail]:
    loaders = _load_old_mail, _load_modern_spam, _load_modern_ham, _load_texts, _load_written
    return [mail for load in loaders for mail in load()]


def parse_document(raw: bytes) -> Document:
    return read_document(*normalize_message(raw))


def _load_old_mail() -> Iterator[Mail]:
    for source in "spamassassin", "enron":
        for _, raw, label in Reader().labelled(find(f"{source}.tar.xz")):
            is_list = label == HAM and _LIST_HEADER.search(raw)
            kind = "ham: list mail of 2002" if is_list else f"{label}: mail of 2002"
            yield Mail(source, kind if source != "enron" else f"{label}: Enron", str(label), raw)


def _load_modern_spam() -> Iterator[Mail]:
    for path, raw, _ in Reader().messages(find("modern-spam.tar.xz")):
        collection = PurePath(path).name.partition("-")[0]
        restored = _restore_links(raw)
        # Nine in ten of this collection share one link host, and would outweigh the other senders.
        if any("//storage.googleapis.com" in url for url, _ in parse_document(restored).anchors):
            collection += "-bulk"
        yield Mail(f"spam-{collection}", f"spam: modern, {collection}", SPAM, restored)


def _restore_links(raw: bytes) -> bytes:
    """Undo the collectors' defanging, which no sender does."""
    message = email.message_from_bytes(raw)
    for part in message.walk():
        body = part.get_payload(decode=True)
        if isinstance(body, bytes) and (b"hxxp" in body or b"[.]" in body):
            part.set_payload(body.replace(b"hxxp", b"http").replace(b"[.]", b"."))
            del part["Content-Transfer-Encoding"]
    return message.as_bytes(policy=message.policy.clone(max_line_length=None))


def _load_modern_ham() -> Iterator[Mail]:
    for _, raw, _ in Reader().messages(find("campaigns.tar.xz")):
        yield Mail("campaigns", "ham: campaigns", HAM, raw)
    for path, raw, _ in Reader().messages(find("modern-ham.tar.xz")):
        *_, use, source, name = PurePath(path).parts
        if source in _TRANSLATED and re.split("[-_]", name)[0] not in LANGUAGES:
            if not _UNTRANSLATED.search(parse_document(raw).text):
                yield Mail(source, "other languages: account notices", HAM, raw, may_learn=False)
        elif source.startswith("templates-"):
            yield Mail(source, "ham: account and shop templates", HAM, raw)
        else:
            yield Mail(source, f"ham: {source}", HAM, raw, may_learn=use == "train")


def _load_texts() -> Iterator[Mail]:
    for row in map(json.loads, find("texts/phishing-study.jsonl").read_bytes().splitlines()):
        raw = make_message(row["subject"], row["text"], "html")
        yield Mail("phishing-study", f"{row['label']}: phishing study", row["label"], raw)
    for _, raw, label in Reader().labelled(find("texts/russian-chat.jsonl")):
        if re.search("[а-я]", raw.decode(), re.IGNORECASE):  # some rows are in English
            kind = "other languages: Russian chat"
            yield Mail("russian-chat", kind, str(label), raw, may_learn=False)


def _load_written() -> Iterator[Mail]:
    for label in HAM, SPAM:
        for path in sorted(WRITTEN_DIRECTORY.glob(f"{label}/*.txt")):
            for row in read_rows(path):
                yield Mail("written", f"{label}: written", label, make_message(*row))
        for row in read_rows(WRITTEN_DIRECTORY / "messages" / f"{label}.txt", 4):
            kind = f"{label}: written, with headers"
            yield Mail("written-messages", kind, label, make_full_message(*row))
    for row in read_rows(WRITTEN_DIRECTORY / "footers.txt"):
        yield Mail("written", "ham: written", HAM, make_message("", " ".join(row)))
    for row in read_rows(WRITTEN_DIRECTORY / "other-languages.txt"):
        kind = "other languages: written"
        yield Mail("written", kind, UNSURE, make_message(*row), may_learn=False)
