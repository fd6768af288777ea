"""Measure spamfilter's accuracy beside bogofilter's and scikit-learn's, for docs/accuracy.md.

Needs Debian's bogofilter-bdb and the `test` extra. The whole takes about 40 minutes.
"""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import scenarios
from contenders import CONTENDERS, Bogofilter, Example, Judged, Ours, is_spam
from markdown_table import print_heading, print_row
from scenarios import Corpora, flip_labels
from shared_corpora import find, unpack
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn_peer import pipeline

from spamfilter._support.workers import Workers
from spamfilter.evaluation.corpus import Corpus
from spamfilter.evaluation.protocols import evaluate_online
from spamfilter.settings import Cutoffs, Settings
from spamfilter.sources import Item, Reader

SMS_TRAINING = 1674


def run_spamfilter_online(examples: list[Example]) -> Judged:
    corpus = Corpus(Settings.from_options(), Workers())
    corpus.extend(Item("", *example) for example in examples)
    results = [each.result for each in evaluate_online(corpus, Cutoffs())]
    return Judged(np.array([r.score for r in results]), np.array([r.verdict for r in results]))


def run_bogofilter_online(examples: list[Example]) -> Judged:
    model, steps = Bogofilter(), []
    for example in examples:
        steps.append(model.classify([example]))
        model.train([example])
    return Judged(*map(np.concatenate, zip(*steps, strict=True)))


def run_sklearn_online(examples: list[Example]) -> Judged:
    vectorizer = HashingVectorizer(
        encoding="latin-1", ngram_range=(1, 2), n_features=2**18, alternate_sign=False, norm=None
    )
    model, scores = MultinomialNB(), []
    for row, (_, label) in zip(
        vectorizer.transform(raw for raw, _ in examples), examples, strict=True
    ):
        scores.append(np.diff(model.predict_joint_log_proba(row)).item() if scores else 0)
        with np.errstate(divide="ignore"):
            model.partial_fit(row, [label], classes=["ham", "spam"])
    return Judged(np.nan_to_num(scores), np.where(np.array(scores) > 0, "spam", "ham"))


ONLINE = {
    "spamfilter": run_spamfilter_online,
    "bogofilter": run_bogofilter_online,
    "scikit-learn": run_sklearn_online,
}


def measure_online(corpora: Corpora, noise: float, filters: Iterable[str]) -> None:
    print_heading("Corpus", "Filter", "(1-ROCA)%", "False positives", "False negatives")
    for name, examples in corpora.items():
        for title in filters:
            judged = ONLINE[title](flip_labels(examples, noise, noise, seed=0))
            called, truth = judged.verdicts == "spam", is_spam(examples)
            mistakes = (called & ~truth).sum(), (~called & truth).sum()
            print_row(name, title, f"{judged.compute_ranking_error(examples):.3f}", *mistakes)


def measure_calibration(examples: list[Example]) -> None:
    stated, truth = 1 / (1 + np.exp(-run_spamfilter_online(examples).scores)), is_spam(examples)
    print_heading("Stated probability", "Messages", "Mean stated", "Share that is spam")
    for band, title in enumerate(("under 0.01", "0.01 to 0.2", "0.2 to 0.99", "0.99 and over")):
        some = np.digitize(stated, [0.01, 0.2, 0.99]) == band
        print_row(
            title, f"{some.sum():,}", f"{stated[some].mean():.4f}", f"{truth[some].mean():.4f}"
        )


def measure_short_texts(texts: Corpora) -> None:
    russian = texts["Russian chat"]
    splits = {
        "SMS": (texts["SMS"][:SMS_TRAINING], texts["SMS"][SMS_TRAINING:]),
        "Russian chat": (russian[::2], russian[1::2]),
        "Reviews": (texts["Reviews"][:499], texts["Reviews"][499:]),
    }
    print_heading("Errors", "Judged", "spamfilter", "scikit-learn")
    for name, (training, test) in splits.items():
        peer = pipeline(word_pairs=False).fit(*zip(*training, strict=True))
        guesses = (
            Ours().train(training).classify(test).scores > 0,
            peer.predict([raw for raw, _ in test]) == "spam",
        )
        print_row(name, f"{len(test):,}", *((is_spam(test) != guess).sum() for guess in guesses))


def measure_pruning(corpora: Corpora) -> None:
    print_heading("Corpus", "Features", "All kept", "A half", "A tenth", "A hundredth")
    for name, examples in corpora.items():
        ours, test = Ours().train(examples[::2]), examples[1::2]
        features, figures = ours.model.info().features, []
        for share in 1, 2, 10, 100:
            ours.model.prune(features // share)
            figures.append(f"{ours.classify(test).compute_ranking_error(test):.3f}")
        print_row(name, f"{features:,}", *figures)


def load_examples(path: Path) -> list[Example]:
    return [(item.content, str(item.label)) for item in Reader().labelled(path)]


def load_corpora() -> tuple[Corpora, Corpora, list[Example], list[Example]]:
    """The mail corpora, the short texts, one list's mail, and modern spam."""
    with tempfile.TemporaryDirectory() as directory:
        mail = {"SpamAssassin": load_examples(unpack("spamassassin", Path(directory)))}
        mail |= {
            f"Enron {n}": load_examples(unpack("enron", Path(directory)) / f"enron{n}")
            for n in "123"
        }
    texts = {
        "SMS": load_examples(find("sms/SMSSpamCollection")),
        "Russian chat": load_examples(find("texts/russian-chat.jsonl")),
        "Reviews": load_examples(find("assignment/trainingSet.txt"))
        + load_examples(find("assignment/testSet.txt")),
    }
    list_mail = [
        (raw, y) for raw, y in mail["SpamAssassin"] if y == "ham" and b"fork.xent.com" in raw
    ]
    modern_spam = [(item.content, "spam") for item in Reader().messages(find("modern-spam.tar.xz"))]
    return mail, texts, list_mail, modern_spam


def main() -> None:
    tables = {
        "online": lambda: measure_online(mail, 0, ONLINE),
        "short-texts": lambda: measure_short_texts(texts),
        "calibration": lambda: measure_calibration(mail["SpamAssassin"]),
        "one-wrong": lambda: scenarios.measure_wrong_marks(list_mail, modern_spam),
        "many-wrong": lambda: scenarios.measure_noisy_corpora(mail),
        "online-wrong": lambda: measure_online(mail, 0.03, list(ONLINE)[:2]),
        "audit": lambda: scenarios.measure_audit(mail),
        "little-ham": lambda: scenarios.measure_little_ham(mail),
        "padding": lambda: scenarios.measure_padding(mail),
        "pruning": lambda: measure_pruning(mail),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--no-peers", action="store_true", help="measure spamfilter alone")
    args = parser.parse_args()
    if args.no_peers:
        del CONTENDERS[1:], ONLINE["bogofilter"], ONLINE["scikit-learn"]
    mail, texts, list_mail, modern_spam = load_corpora()
    for name in args.only:
        tables[name]()


if __name__ == "__main__":
    main()
