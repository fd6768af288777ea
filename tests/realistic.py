"""Generated mail with a long-tailed vocabulary, list headers and senders, as real mail has."""

import random
from itertools import accumulate

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_WORDS = 3000
_ZIPF = list(accumulate(1 / rank for rank in range(1, _WORDS + 1)))


def _make_vocabulary(name):
    rng = random.Random(name)
    return ["".join(rng.choices(_SYLLABLES, k=rng.randint(2, 4))) for _ in range(_WORDS)]


VOCABULARIES = {name: _make_vocabulary(name) for name in ("common", "ham", "spam")}


def make_prose(label, rng, words=80):
    """Phrases of five words, so that pairs recur as they do in a language."""
    phrases = []
    for _ in range(words // 5):
        vocabulary = VOCABULARIES[label if rng.random() < 0.4 else "common"]
        (rank,) = rng.choices(range(_WORDS), cum_weights=_ZIPF)
        phrases += [vocabulary[(5 * rank + step) % _WORDS] for step in range(5)]
    return " ".join(phrases)


def make_message(label, number, sender=None):
    """Ham comes through one mailing list, from 20 writers; spam from anywhere."""
    rng = random.Random(f"{label} {number}")
    if label == "ham":
        sender = sender or f"writer{number % 20}"
        route = "List-Id: <talk.lists.example>\nReceived: from lists.example by mx.example\n"
    else:
        sender, route = sender or f"seller{number}", f"Received: from host{number}.example\n"
    return (
        f"{route}Received: from {sender}-pc by {sender}-relay for {sender}-user\n"
        f"From: {sender} <{sender}@{sender}-mail.example>\n"
        f"Message-ID: <{label}{number}@{sender}-mail.example>\n"
        f"Subject: {make_prose(label, rng, 5)}\n\n"
        f"{make_prose(label, rng)}\n-- \n{sender} of {sender}-works, {sender}-town\n"
    ).encode()


def make_labelled_mail(numbers, labels=("ham", "spam")):
    return [(make_message(label, number), label) for number in numbers for label in labels]


def flip_labels(examples, every):
    """With each `every`th label wrong."""
    other = {"ham": "spam", "spam": "ham"}
    return [(raw, y if index % every else other[y]) for index, (raw, y) in enumerate(examples)]


def get_verdict_share(model, messages, verdict):
    verdicts = [result.verdict for result in model.classify_many(messages)]
    return verdicts.count(verdict) / len(verdicts)
