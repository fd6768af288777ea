"""Accuracy on the public corpora. Learning is deterministic, so these are exact checks."""

import json
import random

import numpy as np
import pytest
from realistic import flip_labels, get_verdict_share

from spamfilter import SpamFilter
from spamfilter.evaluation.ranking import Ranking
from spamfilter.sources import Reader


@pytest.mark.parametrize(
    ("corpus", "folder", "target"),
    [
        ("spamassassin", "", 0.057),
        ("enron", "enron1", 0.057),
        ("enron", "enron2", 0.032),
        ("enron", "enron3", 0.021),
    ],
)
def test_online_ranking_and_lost_ham(cli, unpacked, corpus, folder, target):
    summary = json.loads(cli("evaluate", unpacked(corpus) / folder, "--online", "--json").stdout)
    assert summary["one_minus_roca_percent"] <= target
    assert summary["verdicts"]["ham"]["spam"] <= 4


def test_sms_errors(cli, corpora, tmp_path):
    lines = (corpora / "sms" / "SMSSpamCollection").read_bytes().splitlines(keepends=True)
    (tmp_path / "a.tsv").write_bytes(b"".join(lines[:1674]))
    (tmp_path / "b.tsv").write_bytes(b"".join(lines[1674:]))
    done = cli("evaluate", tmp_path / "a.tsv", "--test", tmp_path / "b.tsv", "--json")
    assert json.loads(done.stdout)["errors"] <= 33


def test_the_order_of_training_hardly_matters(unpacked):
    items = [(item.content, item.label) for item in Reader().labelled(unpacked("spamassassin"))]
    test, truth = zip(*items[1::2], strict=True)
    ham = [example for example in items[::2] if example[1] == "ham"]
    spam = [example for example in items[::2] if example[1] == "spam"]

    def compute_ranking_error(*calls):
        model = SpamFilter(starter=False)
        for call in calls:
            model.train_many(call)
        scores = np.array([result.score for result in model.classify_many(test)])
        return Ranking.of(scores, np.array(truth) == "spam").compute_one_minus_roca_percent()

    mixed = compute_ranking_error(ham + spam)
    assert compute_ranking_error(ham, spam) <= 1.25 * mixed
    assert compute_ranking_error(spam, ham) <= 1.25 * mixed
    assert compute_ranking_error(ham, *([example] for example in spam)) <= 2 * mixed
    assert (
        compute_ranking_error(ham[::2] + spam, *([example] for example in ham[1::2])) <= 2 * mixed
    )


def test_wrong_labels_in_a_real_corpus(unpacked):
    items = [(item.content, item.label) for item in Reader().labelled(unpacked("enron") / "enron1")]
    (test, truth), model = zip(*items[1::2], strict=True), SpamFilter(starter=False)
    model.train_many(flip_labels(items[::2], every=33))
    scores = np.array([result.score for result in model.classify_many(test)])
    assert Ranking.of(scores, np.array(truth) == "spam").compute_one_minus_roca_percent() <= 0.15


def test_no_sample_of_twenty_ham_loses_much(unpacked):
    items = [(item.content, item.label) for item in Reader().labelled(unpacked("enron") / "enron3")]
    for seed in range(10):
        shuffled = random.Random(seed).sample(items, len(items))
        ham = [item for item in shuffled if item[1] == "ham"]
        model = SpamFilter(starter=False)
        model.train_many(
            ham[:20] + [item for item in shuffled[: len(items) // 2] if item[1] == "spam"]
        )
        assert get_verdict_share(model, [raw for raw, _ in ham[-500:]], "spam") <= 0.01
