"""Bernoulli naive Bayes: a document is a yes or a no for every word of the vocabulary."""

from typing import Any

import numpy as np

from spamfilter._support.arrays import Csr, Floats, Ints
from spamfilter.naive_bayes.base import TextbookNB, Totals
from spamfilter.naive_bayes.probability import smooth
from spamfilter.naive_bayes.validation import to_count_matrix


class BernoulliNB(TextbookNB):
    """P(d | c) = ∏ P(w | c) over the words present × ∏ (1 - P(w | c)) over the words absent.

    Two spam and a ham, over a vocabulary of three words. Repeats do not count:

    >>> #     cash, now, lunch
    >>> X = [[2,    1,   0],
    ...      [1,    1,   0],
    ...      [0,    1,   2]]
    >>> model = BernoulliNB(alpha=1).fit(X, ["spam", "spam", "ham"])

    Both spam have "cash", so P(cash | spam) = (2 + 1) / (2 + 2) = 3/4:

    >>> model.classes_.tolist()
    ['ham', 'spam']
    >>> np.exp(model.feature_log_prob_).round(3)
    array([[0.333, 0.667, 0.667],
           [0.75 , 0.75 , 0.25 ]])

    "cash cash lunch" lacks "now". Its joint probability is 1/3 × 1/3 × (1 - 2/3) × 2/3 = 2/81 with
    ham, and 2/3 × 3/4 × (1 - 3/4) × 1/4 = 1/32 with spam. That is 64 to 81:

    >>> 1 / np.exp(model.predict_joint_log_proba([[2, 0, 1]]))
    array([[40.5, 32. ]])
    >>> model.predict_proba([[2, 0, 1]]) * (64 + 81)
    array([[64., 81.]])
    """

    counts_presence = True

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        """A word is present if its count is above `binarize`. None is the same as 0."""
        super().__init__(alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.binarize = binarize

    def compute_log_weights(self, counts: Floats | Ints, totals: Totals) -> Floats:
        """A word that is present swaps its term in the bias for log P(w | c)."""
        sizes = totals.class_counts
        return self._estimate(counts, sizes) - self._estimate(sizes - counts, sizes)

    def compute_bias(self, totals: Totals) -> Floats:
        """Every word is absent."""
        all_absent = [
            word_counts @ self._estimate(size - values, size)
            for size, (values, word_counts) in zip(
                totals.class_counts.tolist(), totals.histograms, strict=True
            )
        ]
        return self._compute_log_priors(totals.class_counts) + np.array(all_absent)

    def _to_events(self, X: Any) -> Csr:
        threshold = self.binarize or 0
        if threshold < 0:
            raise ValueError(f"binarize cannot be negative, got {threshold}")
        # SciPy's comparison sorts the indices in place, and they are the caller's.
        return to_count_matrix(X).copy() > threshold

    def _get_log_probabilities(self) -> Floats:
        return self._estimate(self.feature_count_, self.class_count_[:, None])

    def _estimate(self, counts: Floats | Ints, class_sizes: Floats | Ints | float) -> Floats:
        """log((documents of c with the outcome + α) / (documents of c + 2α))."""
        alpha = self._get_alpha()
        return np.log(smooth(np.maximum(counts, 0), class_sizes, alpha, 2 * alpha))
