"""The weighted method against values worked out from docs/model.md, so that no constant drifts."""

from dataclasses import fields
from math import exp, log, sqrt

import numpy as np
import pytest
from realistic import make_labelled_mail, make_message
from scipy import sparse

from spamfilter import SpamFilter, Vectorizer, WeightedNB
from spamfilter.features.matrix import Sparse
from spamfilter.hyperparameters import Hyperparameters
from spamfilter.naive_bayes.weighted import Batch, SampleWeightSolver, compute_label_posteriors


def compute_norm(size):
    return ((1 + size) / 200) ** -0.55


def compute_weight(margin, size, offset=0.0):
    return compute_norm(size) / (1 + exp(0.375 * margin + offset))


def compute_log_count(count):
    return log(1 + count / 0.15)


def test_there_are_at_most_35_constants():
    assert len(fields(Hyperparameters)) <= 35


def test_two_messages_step_by_step():
    """Spam "cash now" and ham "lunch now": each ends with the error that the other leaves it."""
    weights = [0, 0]
    for step_size in 0.5, 0.5, 0.5:
        for own, other in (0, 1), (1, 0):
            margin = -0.12 * compute_norm(2) * compute_log_count(weights[other])
            weights[own] += step_size * (compute_weight(margin, 2) - weights[own])
    model = WeightedNB().fit([[1, 1, 0], [0, 1, 1]], ["spam", "ham"])
    # The label posterior takes off a little.
    assert sorted(model.feature_count_[:, 1]) == pytest.approx(weights, rel=0.01)
    expected = 0.12 * compute_norm(1) * compute_log_count(model.feature_count_[1, 0])
    assert np.diff(model.predict_joint_log_proba([[1, 0, 0]])).item() == pytest.approx(expected)


def test_the_commands_and_the_estimator_agree():
    texts, labels = ["cash now", "lunch now"], ["spam", "ham"]
    stored = SpamFilter(features="words", starter=False)
    stored.train_many(zip(texts, labels, strict=True))
    vectorizer = Vectorizer()
    estimator = WeightedNB().fit(vectorizer.fit_transform(texts), labels)
    scores = np.diff(estimator.predict_joint_log_proba(vectorizer.transform(["cash", "lunch"])))
    # Either message may come first in the fit.
    assert sorted(abs(stored.classify(word).score) for word in ("cash", "lunch")) == pytest.approx(
        sorted(abs(scores.ravel())), abs=1e-3
    )


def test_a_rare_class_earns_more_weight():
    solver = SampleWeightSolver(
        WeightedNB(hyperparameters=Hyperparameters(step_sizes=(1,))), [999, 249], 4
    )
    rows = Sparse(np.ones(4, np.float32), np.arange(4), np.array([0, 2, 4]))
    batch = Batch(np.arange(2), rows, np.full(2, compute_norm(2)))
    offset = 0.45 * log(1000 / 250)
    assert solver.fit(lambda: [batch], np.arange(2), np.ones(2)).weights == pytest.approx(
        [compute_weight(0, 2, offset), compute_weight(0, 2, -offset)]
    )


def test_the_label_posterior_is_bayes_rule():
    odds = exp(-4)
    (posterior,) = compute_label_posteriors(np.array([-4.0]), np.array([0.03]))
    assert posterior == pytest.approx(0.97 * odds / (0.97 * odds + 0.03))


def test_high_scores_shrink_with_few_ham(tmp_path):
    SpamFilter(tmp_path / "model").train_many(
        make_labelled_mail(range(24), ["ham"]) + make_labelled_mail(range(75), ["spam"])
    )
    raw_ham, raw_spam, ham, spam = (
        SpamFilter(tmp_path / "model", starter=False, hyperparameters=parameters)
        .classify(probe)
        .score
        for parameters in (Hyperparameters(shrinkage=0), Hyperparameters())
        for probe in (make_message("ham", 900), make_message("spam", 900))
    )
    assert ham == raw_ham < 0
    assert spam == pytest.approx(2.5 + (raw_spam - 2.5) / (1 + 5 * 0.75 / sqrt(25)))


@pytest.mark.parametrize(
    "container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, np.array]
)
def test_the_estimator_takes_any_matrix_in_any_order(container):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=300)
    counts = rng.poisson(0.1 + 0.8 * (np.arange(60) % 3 == labels[:, None]))
    model = WeightedNB().fit(container(counts[:200]), labels[:200])
    assert model.score(container(counts[200:]), labels[200:]) > 0.95
    reversed_model = WeightedNB().fit(counts[199::-1], labels[199::-1])
    assert reversed_model.feature_count_ == pytest.approx(model.feature_count_)
