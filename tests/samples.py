"""Generated mail, for tests that must run without the public corpora."""

import random

WORDS = {
    "spam": "winner prize cash offer free pills casino bonus claim cheap lottery urgent".split(),
    "ham": "meeting agenda patch review lunch budget draft minutes thanks build notes".split(),
    "news": "election minister vote senate treaty court border summit strike tariff poll".split(),
}
COMMON = "the a to of and you for this is on with your please today".split()


def make_text(label, number, words=40):
    rng = random.Random(f"{label}{number}")
    return " ".join(rng.choices(WORDS[label] * 2 + COMMON, k=words))


def make_mail(label, number):
    """A message that is distinct for each label and number, and easy to classify."""
    return (
        f"From: sender{number % 7}@{label}-host.example\n"
        "To: me@example.org\n"
        f"Subject: {make_text(label, -number - 1, words=4)}\n"
        f"Message-ID: <{number}@{label}-host.example>\n"
        f"\n{make_text(label, number)}\n"
    ).encode()


def make_examples(numbers, labels=("ham", "spam")):
    return [(make_mail(label, number), label) for number in numbers for label in labels]


def write_tree(folder, numbers, labels=("ham", "spam")):
    """A corpus with one folder for each label."""
    for label in labels:
        (folder / label).mkdir(parents=True)
        for number in numbers:
            (folder / label / f"{number:04}.eml").write_bytes(make_mail(label, number))
    return folder
