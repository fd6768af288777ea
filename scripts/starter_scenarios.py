"""Measure users' models on top of starters that saw none of the test mail; see docs/starter.md."""

import argparse
import dataclasses
import random
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from build_starter import FOLDS, build_starter
from markdown_table import print_heading, print_row
from scipy.special import logit
from starter_sources import Mail, load_all_mail

from spamfilter import SpamFilter
from spamfilter.hyperparameters import DEFAULTS, Hyperparameters
from spamfilter.labels import HAM, SPAM
from spamfilter.mail.document import normalize_message
from spamfilter.settings import SPAM_CUTOFF

FALSE_POSITIVE_COST = 20  # in missed spam
SEED_COUNT = 3
# The coefficients are fitted on these scenarios, and judged on the others.
FITTED_SCENARIOS = ("New kinds", "Household", "SpamAssassin")
_SENDER_FIELD = re.compile(
    rb"(?im)^(?:from|subject|(?:in-)?reply-to|(?:content|list)-[\w-]+):.*\n(?:[ \t].*\n)*"
)
_SHARED_FIELDS = (
    b"Received: from relay.provider.net by mx.provider.net with ESMTPS\n"
    b"To: kim@household.net\nDate: Mon, 5 Jan 2026 10:00:00 +0000\nMIME-Version: 1.0\n"
)
_HOUSEHOLD_HAM = {
    "ham: campaigns": 100,
    "ham: shipping-notices": 36,
    "ham: maintenance-notices": 40,
    "ham: marketing-fr": 40,
    "ham: account and shop templates": 45,
    "ham: newsletters-freecodecamp": 25,
    "ham: bounces": 14,
}


class Trial(NamedTuple):
    scenario: str
    condition: str
    fold: int
    training: list[Mail]
    test: list[Mail]
    is_online: bool = False
    """Whether each test message is learned after it is scored."""
    reports_kinds: bool = False


type Scores = dict[tuple[str, str, str], list[float]]
"""By scenario, condition and label."""


def equalize_routing(mail: Mail) -> Mail:
    """Give the message the routing fields of one mailbox, so that they cannot reveal its class."""
    head, body = normalize_message(mail.raw)
    fields = b"".join(_SENDER_FIELD.findall(head.block.rstrip() + b"\n"))
    return mail._replace(raw=_SHARED_FIELDS + fields + b"\n" + body)


def shuffle_mail(mails: list[Mail], seed: int) -> list[Mail]:
    return random.Random(seed).sample(mails, len(mails))


def take_by_label(mails: list[Mail], ham_count: int, spam_count: int) -> list[Mail]:
    ham, spam = ([mail for mail in mails if mail.label == label] for label in (HAM, SPAM))
    return ham[:ham_count] + spam[:spam_count]


def generate_modern_trials(mails: list[Mail]) -> Iterator[Trial]:
    kinds = defaultdict(list)
    for mail in shuffle_mail(mails, 0):
        is_unseen = mail.source in FOLDS[1].split() or not mail.may_learn
        is_mail = mail.source not in ("russian-chat", "written")
        if (is_unseen and is_mail) or "list mail" in mail.kind:
            kinds[mail.kind].append(equalize_routing(mail))
    lists, letters = kinds.pop("ham: list mail of 2002"), kinds["ham: newsletters-freecodecamp"]
    bulk, varied = kinds["spam: modern, cwl-bulk"], kinds["spam: modern, cwl"]
    training = lists[:1000] + letters[:300] + bulk[:465] + varied[:33]
    learned = set(training)
    test = [mail for group in kinds.values() for mail in group if mail not in learned]
    yield Trial("New kinds", "", 1, training, test, reports_kinds=True)

    for seed in range(SEED_COUNT):
        ham = [
            mail
            for kind, count in _HOUSEHOLD_HAM.items()
            for mail in shuffle_mail(kinds[kind], seed)[:count]
        ]
        ham, spam = shuffle_mail(ham, seed), shuffle_mail(bulk, seed)
        early = shuffle_mail(ham[:150] + spam[:50], seed)
        late = shuffle_mail(ham[150:] + varied, seed)
        yield Trial("Household", "online, later spam from new senders", 1, early, late, True)
        yield Trial("Household", "first half learned, the same later mail", 1, early, late)
        mixed = shuffle_mail(ham + spam[:65] + varied, seed)
        yield Trial("Household", "online from empty, all spam mixed", 1, [], mixed, True)
        for count in 1, 5, 10, 19:
            training = take_by_label(mixed[:215], count, count)
            yield Trial("Household", f"{count} ham, {count} spam", 1, training, mixed[215:])
        written = [equalize_routing(mail) for mail in mails if mail.source == "written-messages"]
        yield Trial("Model-written", "online from empty", 2, [], shuffle_mail(written, seed), True)


def generate_older_trials(mails: list[Mail]) -> Iterator[Trial]:
    for scenario, fold in ("SpamAssassin", 0), ("Enron", 2):
        corpus = [mail for mail in mails if mail.source == scenario.lower()]
        for seed in range(SEED_COUNT):
            shuffled = shuffle_mail(corpus, seed)
            for counts in (5, 5), (20, 20), (20, 500), (100, 100), (1500, 700):
                training = take_by_label(shuffled[1500:], *counts)
                condition = "{:,} ham, {} spam".format(*counts)
                yield Trial(scenario, condition, fold, training, shuffled[:1500])


def run_trials(
    trials: list[Trial], starters: list[SpamFilter] | None, parameters: Hyperparameters = DEFAULTS
) -> Scores:
    scores: Scores = defaultdict(list)
    for trial in trials:
        base = starters[trial.fold] if starters else None
        with SpamFilter(base=base, starter=bool(base), hyperparameters=parameters) as model:
            model.train_many((mail.raw, mail.label) for mail in trial.training)
            for batch in [[mail] for mail in trial.test] if trial.is_online else [trial.test]:
                results = model.classify_many([mail.raw for mail in batch])
                for mail, result in zip(batch, results, strict=True):
                    condition = mail.kind if trial.reports_kinds else trial.condition
                    scores[trial.scenario, condition, mail.label].append(result.score)
                if trial.is_online:
                    model.train(batch[0].raw, batch[0].label)
    return scores


def compute_spam_rate(scores: list[float] | np.ndarray) -> float:
    return float(np.mean(np.asarray(scores) >= logit(SPAM_CUTOFF)))


def print_rates(alone: Scores, layered: Scores) -> None:
    titles = "False positives, no starter", "With starter", "Recall, no starter", "With starter"
    print_heading("Scenario", "Condition", *titles)
    for row in dict.fromkeys(key[:2] for key in alone):
        cells = (
            f"{compute_spam_rate(scores[*row, label]):.1%}" if (*row, label) in scores else ""
            for label, scores in product((HAM, SPAM), (alone, layered))
        )
        print_row(*row, *cells)


def print_costs(trials: list[Trial], starters: list[SpamFilter]) -> None:
    """The score is linear in both coefficients, so three runs give it for the whole grid."""
    own, with_text, with_relations = (
        run_trials(
            trials,
            starters,
            dataclasses.replace(DEFAULTS, starter_text_scale=a, starter_relation_scale=b),
        )
        for a, b in ((0, 0), (1, 0), (0, 1))
    )
    rows = []
    for a, b in product(np.arange(0, 0.8, 0.1), np.arange(0, 2.1, 0.25)):
        errors = defaultdict(list)
        for key in own:
            runs = [own[key], with_text[key], with_relations[key]]
            rate = compute_spam_rate(np.dot([1 - a - b, a, b], runs))
            errors[key[0], key[2]].append(FALSE_POSITIVE_COST * rate if key[2] == HAM else 1 - rate)
        costs = defaultdict(list)
        for (scenario, _), values in errors.items():
            costs[scenario in FITTED_SCENARIOS].append(np.mean(values))
        rows.append((2 * np.mean(costs[True]), 2 * np.mean(costs[False]), a, b))
    print_heading("Cost, fitted scenarios", "Cost, other scenarios", "Text", "Relations")
    for row in [*sorted(rows)[:10], rows[0]]:
        print_row(*(f"{value:.3f}" for value in row))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true", help="rank the starter's coefficients")
    args = parser.parse_args()
    mails = load_all_mail()
    trials = [*generate_modern_trials(mails), *generate_older_trials(mails)]
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{index}.db") for index in range(len(FOLDS))]
        for path, fold in zip(paths, FOLDS, strict=True):
            build_starter(path, mails, fold.split())
        starters = list(map(SpamFilter, paths))
        if args.fit:
            print_costs(trials, starters)
        else:
            print_rates(run_trials(trials, None), run_trials(trials, starters))


if __name__ == "__main__":
    main()
