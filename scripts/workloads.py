"""Inputs for the speed benchmark, made from the public corpora or from a seed."""

import random
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from shared_corpora import ROOT, find, unpack

from spamfilter.activity.recorder import ActivityRecorder
from spamfilter.sources import Reader

MODERN_COPIES = 13
SHORT_TEXTS = 500_000


def write_mail(directory: Path) -> None:
    """The corpora, and the lists of files that bogofilter's bulk mode reads."""
    items = {
        name: list(Reader().labelled(unpack(name, directory))) for name in ("spamassassin", "enron")
    }
    items["modern-spam"] = list(Reader().as_label(unpack("modern-spam", directory), "spam"))
    lists = {name: [item.source for item in group] for name, group in items.items()}
    for label in "spam", "ham":
        for name, group in (*items.items(), ("mail", list(chain(*items.values())))):
            lists[f"{name}-{label}"] = [item.source for item in group if item.label == label]
    campaigns = list(Reader().messages(unpack("campaigns", directory)))
    copies = {
        "modern": items["modern-spam"] + campaigns,
        "modern-copies": items["modern-spam"] * MODERN_COPIES,
    }
    for name, group in copies.items():
        (directory / name).mkdir()
        lists[name] = [str(directory / name / f"{number}.eml") for number in range(len(group))]
        for path, item in zip(lists[name], group, strict=True):
            Path(path).write_bytes(item.content)
    for name, paths in lists.items():
        (directory / f"{name}.list").write_text("".join(f"{path}\n" for path in paths))


def write_attachment_mail(directory: Path, message_count: int) -> None:
    """Messages with a short body and a two-page attachment, in a directory for each file type."""
    sys.path.append(str(ROOT / "tests"))
    from mime_builders import (
        HEADER,
        make_attachment,
        make_docx,
        make_multipart,
        make_part,
        make_pdf,
    )

    body = make_part("Please find this month's invoice attached.")
    for number in range(message_count):
        lines = [
            f"Item {line} of invoice {number} is due by the end of the month" for line in range(40)
        ]
        page = " 0 -15 Td ".join(f"({line}) Tj" for line in lines).encode()
        paragraphs = "".join(f"<w:p><w:r><w:t>{line}</w:t></w:r></w:p>" for line in lines * 2)
        for extension, data in ("pdf", make_pdf(page, page)), ("docx", make_docx(paragraphs)):
            path = directory / f"{extension}-mail" / f"{number}.eml"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(HEADER + make_multipart(body, make_attachment(data, f"a.{extension}")))


def write_activity(model_path: Path, account_count: int) -> None:
    for number in range(account_count):
        recorder = ActivityRecorder(str(model_path), "sort", f"account{number}")
        recorder.add_counts(judged=100, moved=10)
        recorder.flush()


def write_short_texts(directory: Path) -> None:
    _make_short_texts(SHORT_TEXTS).to_csv(directory / "short.csv", index=False)


def write_tables(directory: Path, row_count: int) -> None:
    """The same rows in three formats, and a thousand more."""
    texts = _make_short_texts(row_count + 1000)
    texts[:row_count].to_csv(directory / "rows.csv", index=False)
    texts[:row_count].to_parquet(directory / "rows.parquet")
    options = {"options": {"strings_to_formulas": False, "strings_to_urls": False}}
    texts[:row_count].to_excel(
        directory / "rows.xlsx", index=False, engine="xlsxwriter", engine_kwargs=options
    )
    texts[row_count:].to_csv(directory / "more.csv", index=False)


def _make_short_texts(count: int) -> pd.DataFrame:
    """Distinct texts: real SMS with a quarter of their words swapped within their class."""
    generator = random.Random(0)
    sms = [(i.label, i.content.decode().split()) for i in Reader().labelled(find("sms/spam.csv"))]
    pools = {
        label: [w for of, words in sms if of == label for w in words] for label in ("ham", "spam")
    }
    texts: dict[str, str | None] = {}
    while len(texts) < count:
        label, words = generator.choice(sms)
        mixed = (
            generator.choice(pools[label]) if generator.random() < 0.25 else word for word in words
        )
        texts[" ".join(mixed)] = label
    return pd.DataFrame({"label": texts.values(), "text": texts.keys()})


def write_wide_vocabulary(path: Path, message_count: int) -> None:
    """Each text has 20 words of its own and 20 common ones that barely hint at its label."""
    with path.open("w") as file:
        file.write("label,text\n")
        file.writelines(_make_wide_rows(message_count))


def _make_wide_rows(message_count: int) -> Iterator[str]:
    generator = np.random.default_rng(0)
    for number in range(message_count):
        is_spam = number % 2
        common = generator.integers(0, 2000, 20) + 20 * is_spam
        words = [f"w{word}" for word in common] + [f"u{20 * number + n:x}" for n in range(20)]
        yield f"{'spam' if is_spam else 'ham'},{' '.join(words)}\n"
