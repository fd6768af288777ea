"""Rebuild spamfilter/starter.db, as docs/starter.md describes."""

import argparse
import random
import re
import tempfile
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import cycle, islice
from pathlib import Path
from shutil import copyfile

from fit_relations import fit_relation_weights
from markdown_table import print_heading, print_row
from starter_sources import Mail, load_all_mail, parse_document
from written_mail import make_message

from spamfilter import SpamFilter
from spamfilter.labels import HAM, SPAM, UNSURE
from spamfilter.model.starter import STARTER_PATH

FEATURE_COUNT = 290_000  # 16 bytes each, to stay under 5 MB
# With heavy smoothing only features that many messages share count, and those generalise.
ALPHA = 3
SCALE = 3.0  # compensates for the smoothing
# Excerpts of each class, by source. In proportion to size, mail of 2002 would outweigh the rest.
EXCERPT_COUNTS = {
    "written": 8000,
    "written-messages": 3000,
    "templates": 2000,
    "campaigns": 1000,
    "spam-cwl-bulk": 1500,
    "spam-cwl": 800,
    "spamassassin": 4000,
    "enron": 2000,
    "phishing-study": 1200,
    "spam-glitchy": 1000,
    "bounces": 800,
    "newsletters-freecodecamp": 600,
}
MIN_EXCERPT_WORDS, MAX_EXCERPT_WORDS = 8, 360
MAX_TEXT_LENGTH = 5000

# Each fold's starter is built without these sources, and is measured on them.
FOLDS = (
    "spamassassin spam-glitchy templates-allauth templates-colorlib templates-mailgun "
    "templates-postmark templates-sendwithus",
    "spam-cwl spam-cwl-bulk campaigns bounces newsletters-freecodecamp templates-devise "
    "templates-emailoctopus templates-mailpace templates-mailteorite templates-sendgrid "
    "templates-waypoint",
    "phishing-study enron written-messages",
)

OTHER_SCRIPT = re.compile("[^\0-\u024f\u2000-\u2bff\U0001f000-\U0001faff]")
# Words that identify the source of a message, not its class.
SOURCE_MARKER = re.compile(
    r"\S*redacted\S*|\[removed\]"  # the collectors' marks
    r"|\b(?:acme|alex|482913|example\.(?:com|org|net)|freecodecamp|enron"  # placeholders and owners
    # The sources have the forgeries of these brands' mail, but not the real thing.
    r"|amazon|apple|chase|costco|dhl|fedex|google|microsoft|netflix|paypal|ups|usps|walmart)\b",
    re.IGNORECASE,
)


def mask_text(text: str) -> str:
    return SOURCE_MARKER.sub("", OTHER_SCRIPT.sub("", unicodedata.normalize("NFKC", text)))


def sample_excerpt(subject: str, text: str, rng: random.Random) -> bytes:
    """A span of `text` with word dropout and random digits, so that no one phrase decides."""
    words = text.split()
    length = round(MIN_EXCERPT_WORDS * (MAX_EXCERPT_WORDS / MIN_EXCERPT_WORDS) ** rng.random())
    start = rng.randrange(max(len(words) - length, 0) + 1)
    body = " ".join(word for word in words[start : start + length] if rng.random() < 0.8)
    body = re.sub(r"\d", lambda _: rng.choice("0123456789"), body)
    return make_message(subject if rng.random() < 0.7 else "", body)


def generate_examples(mails: list[Mail]) -> Iterator[tuple[bytes, str]]:
    groups = defaultdict(list)
    for mail in mails:
        document = parse_document(mail.raw)
        text = document.text[:MAX_TEXT_LENGTH]
        if len(OTHER_SCRIPT.findall(text)) <= len(text) / 10:
            source = "templates" if mail.source.startswith("templates-") else mail.source
            groups[source, mail.label].append((mask_text(document.subject), mask_text(text)))
    for (source, label), texts in sorted(groups.items()):
        rng = random.Random(f"{source} {label}")
        rng.shuffle(texts)
        for subject, text in islice(cycle(texts), EXCERPT_COUNTS[source]):
            yield sample_excerpt(subject, text, rng), label


def build_starter(path: Path, mails: list[Mail], without: Collection[str]) -> None:
    learned = [mail for mail in mails if mail.may_learn and mail.source not in without]
    with SpamFilter(headers=False, alpha=ALPHA) as model:
        model.train_many(generate_examples(learned))
        model.prune(FEATURE_COUNT)
        model.save_as_starter(path, SCALE, fit_relation_weights(learned))


def iterate_folds(mails: list[Mail]) -> Iterator[tuple[list[str], list[Mail]]]:
    """The sources that each fold leaves out, and the mail that it is measured on."""
    for without in map(str.split, FOLDS):
        yield without, [mail for mail in mails if mail.may_learn and mail.source in without]
    yield [], [mail for mail in mails if not mail.may_learn]


def print_verdict_rates(directory: Path, mails: list[Mail]) -> None:
    """For each kind of mail, from a starter that was built without its source."""
    verdicts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for index, (without, unseen) in enumerate(iterate_folds(mails)):
        build_starter(directory / f"{index}.db", mails, without)
        with SpamFilter(directory / f"{index}.db") as model:
            results = model.classify_many(mail.raw for mail in unseen)
            for mail, result in zip(unseen, results, strict=True):
                verdicts[mail.kind][result.verdict] += 1
    print_heading("Kind", "Messages", "Called spam", "Unsure", "Called ham")
    for kind, counts in sorted(verdicts.items()):
        rates = (f"{counts[verdict] / counts.total():.1%}" for verdict in (SPAM, UNSURE, HAM))
        print_row(kind, f"{counts.total():,}", *rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, metavar="FILE", help="write here instead")
    parser.add_argument(
        "--without", nargs="+", default=[], metavar="SOURCE", help="leave out; needs --out"
    )
    parser.add_argument("--check", action="store_true", help="measure on unseen mail instead")
    args = parser.parse_args()
    if args.without and not args.out:
        parser.error("--without makes a trial starter, so it needs --out")
    mails = load_all_mail()
    sources = {mail.source for mail in mails if mail.may_learn}
    if not sources.issuperset(args.without):
        parser.error(f"the sources are {', '.join(sorted(sources))}")
    with tempfile.TemporaryDirectory() as directory:
        if args.check:
            print_verdict_rates(Path(directory), mails)
            return
        build_starter(Path(directory, "starter.db"), mails, args.without)
        out = Path(copyfile(Path(directory, "starter.db"), args.out or STARTER_PATH))
    print(f"wrote {out}: {out.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
