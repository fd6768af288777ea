"""Priors, smoothing and sums in log space, shared by every model."""

import numpy as np

from spamfilter._support.arrays import Floats, Ints


def compute_log_priors(class_counts: Floats | Ints) -> Floats:
    """log P(c) = log(documents in c / all documents)."""
    with np.errstate(divide="ignore"):
        priors: Floats = np.log(class_counts / (class_counts.sum() or 1))
    return priors


def smooth(
    counts: Floats | Ints,
    totals: Floats | Ints | float,
    pseudocount: Floats | float,
    strength: Floats | float,
) -> Floats:
    """The m-estimate, where `strength` is the sum of the pseudocounts over all outcomes.

    Laplace smoothing is a pseudocount of 1 and a strength equal to the number of outcomes:

    >>> smooth(np.array([0, 10, 990]), 1000, 1, 3) * 1003
    array([  1.,  11., 991.])
    """
    estimates: Floats = (counts + pseudocount) / (totals + strength)
    return estimates


def log_sum_exp(logs: Floats, axis: int | tuple[int, ...] = -1) -> Floats:
    """log Σ exp(x), for terms that would underflow as plain numbers. An empty sum is -inf.

    >>> log_sum_exp(np.array([[-1000.0, -1000.0], [-np.inf, -np.inf]])).round(3)
    array([-999.307,     -inf])
    """
    return np.asarray(np.logaddexp.reduce(logs, axis=axis))


def log_normalize(log_joints: Floats) -> Floats:
    """Bayes' rule over the last axis: log P(c | d) = log P(c, d) - log Σ P(c', d)."""
    # Beside a joint of -1e9, the logarithm of the sum would lose its last digits.
    shifted: Floats = log_joints - log_joints.max(axis=-1, keepdims=True)
    shifted -= log_sum_exp(shifted)[..., None]
    return shifted


def find_top_features(log_weights: Floats, count: int) -> list[tuple[Ints, Floats]]:
    """For each class (row), the columns that most favour it over its nearest rival, and by what."""
    found: list[tuple[Ints, Floats]] = []
    for row, weights in enumerate(log_weights):
        log_ratios = weights - np.delete(log_weights, row, axis=0).max(axis=0)
        columns = np.argsort(-log_ratios, kind="stable")[:count]
        found.append((columns, log_ratios[columns]))
    return found
