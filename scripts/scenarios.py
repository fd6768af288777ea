"""Real mailboxes: wrong labels, little ham, and padding."""

import html
import random
import re

import numpy as np
from contenders import CONTENDERS, Example, is_spam
from markdown_table import print_heading, print_row

from spamfilter import SpamFilter
from spamfilter.mail.document import normalize_message, read_document

Corpora = dict[str, list[Example]]
OTHER = {"spam": "ham", "ham": "spam"}
NOISY_SPLITS = SAMPLES = 10
PADDING_WORDS = 500
PADDING_LAYOUTS = [
    "<p>{words}</p>{text}",
    "{text}<p>{words}</p>",
    "<p>{prose}</p>{text}",
    "{text}<p>{prose}</p>",
    '{text}<p style="display:none">{words}</p>',
]


def split_halves(examples: list[Example], seed: int) -> tuple[list[Example], list[Example]]:
    shuffled = random.Random(seed).sample(examples, len(examples))
    return shuffled[: len(examples) // 2], shuffled[len(examples) // 2 :]


def flip_labels(
    examples: list[Example], ham_share: float, spam_share: float, seed: int
) -> list[Example]:
    rng, shares = random.Random(f"flips {seed}"), {"ham": ham_share, "spam": spam_share}
    return [(raw, OTHER[y] if rng.random() < shares[y] else y) for raw, y in examples]


def select_label(examples: list[Example], label: str) -> list[Example]:
    return [example for example in examples if example[1] == label]


def measure_noisy_corpora(corpora: Corpora) -> None:
    noises = (0, 0), (0.01, 0.01), (0.03, 0.03), (0.1, 0.1), (0, 0.05)
    print_heading("Corpus", "Filter", "Clean", "1% flipped", "3%", "10%", "5% of spam as ham")
    for name, examples in corpora.items():
        for contender in CONTENDERS:
            errors = np.zeros(len(noises))
            for seed in range(NOISY_SPLITS):
                training, test = split_halves(examples, seed)
                trained = (
                    contender().train(flip_labels(training, *noise, seed)) for noise in noises
                )
                errors += [model.classify(test).compute_ranking_error(test) for model in trained]
            print_row(name, contender.name, *(f"{error / NOISY_SPLITS:.3f}" for error in errors))


def measure_audit(corpora: Corpora) -> None:
    print_heading("Corpus", "Flipped labels found", "Named and really flipped", "Named if clean")
    for name, examples in corpora.items():
        given = flip_labels(examples, 0.03, 0.03, seed=0)
        wrong = set(np.flatnonzero(is_spam(given) != is_spam(examples)))
        named = {doubt.position for doubt in SpamFilter().audit(given)}
        shares = (f"{len(named & wrong) / len(whole):.0%}" for whole in (wrong, named))
        print_row(name, *shares, len(SpamFilter().audit(examples)))


def make_near_copy(raw: bytes) -> bytes:
    """Sent at another time, under another id, with a line more."""
    raw = re.sub(
        rb"\d\d:\d\d:\d\d", b"11:22:33", re.sub(rb"(?im)^(message-id: *<)", rb"\g<1>7", raw)
    )
    return raw + b"\nsee you all later on\n"


def measure_wrong_marks(list_mail: list[Example], modern_spam: list[Example]) -> None:
    ham, spam = (random.Random(0).sample(mail, len(mail)) for mail in (list_mail, modern_spam))
    print_heading("Marked wrongly", "Filter", "After one", "After ten", "Near copies follow")
    for title, unseen in ("List mail, as spam", ham[700:]), ("Spam, as ham", spam[600:]):
        marks, similar = [(raw, OTHER[label]) for raw, label in unseen[:30]], unseen[30:]
        wrong = marks[0][1]
        for contender in CONTENDERS:
            model = contender().train(ham[:700] + spam[:600])
            before, flips, followed = model.classify(similar).get_share(wrong), {1: [], 10: []}, 0
            for run, shares in flips.items():
                for start in range(0, len(marks), run):
                    misled = model.copy()
                    for mark in marks[start : start + run]:
                        misled.train([mark])
                    shares.append(misled.classify(similar).get_share(wrong) - before)
                    if run == 1:
                        followed += misled.classify([(make_near_copy(mark[0]), wrong)]).get_share(
                            wrong
                        )
            cells = (f"{np.mean(shares):.2%} / {max(shares):.2%}" for shares in flips.values())
            print_row(title, contender.name, *cells, f"{followed:.0f} of {len(marks)}")


def measure_little_ham(corpora: Corpora) -> None:
    sizes = (20, 20), (20, None), (50, 50), (50, None), (100, None), (300, None), (None, 20)
    print_heading("Corpus", "Filter", *(f"{h or 'All'} ham, {s or 'all'} spam" for h, s in sizes))
    for name, examples in corpora.items():
        for contender in CONTENDERS:
            shares = np.zeros((len(sizes), 2))
            for seed in range(SAMPLES):
                training, test = split_halves(examples, seed)
                test = test[:1500]
                for row, (hams, spams) in zip(shares, sizes, strict=True):
                    some = (
                        select_label(training, "ham")[:hams]
                        + select_label(training, "spam")[:spams]
                    )
                    judged = contender().train(some).classify(test)
                    row += (
                        judged.get_share("spam", ~is_spam(test)),
                        judged.get_share("spam", is_spam(test)),
                    )
            cells = (f"{rate:.2%} / {recall:.0%}" for rate, recall in shares / SAMPLES)
            print_row(name, contender.name, *cells)


def measure_padding(corpora: Corpora) -> None:
    print_heading(
        "Corpus", "Filter", "False positives", "As sent", "Words before", "Words after",
        "Prose before", "Prose after", "Hidden words",
    )  # fmt: skip
    for name, examples in corpora.items():
        training, test = examples[::2], examples[1::2]
        trials = [select_label(test, "ham"), select_label(test, "spam")]
        trials += make_padded(training, trials[1], PADDING_LAYOUTS)
        for contender in CONTENDERS:
            model = contender().train(training)
            rate, *recalls = (model.classify(trial).get_share("spam") for trial in trials)
            print_row(name, contender.name, f"{rate:.2%}", *(f"{each:.0%}" for each in recalls))


def make_padded(
    training: list[Example], spam: list[Example], layouts: list[str]
) -> list[list[Example]]:
    """For each layout, the spam with padding from the training ham."""
    documents = (read_document(*normalize_message(raw)) for raw, _ in select_label(training, "ham"))
    prose, rng = " ".join(document.text for document in documents).split(), random.Random(0)
    words = [word for word in prose if len(word) > 2 and word.isalpha()]
    return [
        [(_pad_message(raw, each, words, prose, rng), y) for raw, y in spam] for each in layouts
    ]


def _pad_message(
    raw: bytes, markup: str, words: list[str], prose: list[str], rng: random.Random
) -> bytes:
    head, body = normalize_message(raw)
    kept = [b"%s: %s" % field for field in head.fields.items() if b"content" not in field[0]]
    document, start = read_document(head, body), rng.randrange(len(prose) - PADDING_WORDS)
    links = "".join(f'<a href="{html.escape(link)}"></a>' for link in document.links.split())
    page = markup.format(
        text=f"<pre>{html.escape(document.text)}</pre>{links}",
        words=" ".join(rng.choices(words, k=PADDING_WORDS)),
        prose=html.escape(" ".join(prose[start : start + PADDING_WORDS])),
    )
    fields = b"\n".join([*kept, b"Content-Type: text/html"]) + head.routing
    return fields + b"\n\n" + page.encode(errors="replace")
