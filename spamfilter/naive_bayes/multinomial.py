"""Multinomial naive Bayes: a document is a bag of words, drawn independently given its class."""

from typing import Any

import numpy as np

from spamfilter._support.arrays import Csr, Floats, Ints
from spamfilter.naive_bayes.base import TextbookNB, Totals
from spamfilter.naive_bayes.probability import smooth
from spamfilter.naive_bayes.validation import to_count_matrix


class MultinomialNB(TextbookNB):
    """P(d | c) = ∏ P(w | c) ^ count(w, d), over the words of the document.

    The multinomial coefficient is the same for every class, so it is left out.

    Two spam and a ham, over a vocabulary of three words:

    >>> #     cash, now, lunch
    >>> X = [[2,    1,   0],
    ...      [1,    1,   0],
    ...      [0,    1,   2]]
    >>> model = MultinomialNB(alpha=1).fit(X, ["spam", "spam", "ham"])

    Spam has 5 words, 3 of them "cash", so P(cash | spam) = (3 + 1) / (5 + 3) = 1/2:

    >>> model.classes_.tolist()
    ['ham', 'spam']
    >>> np.exp(model.feature_log_prob_).round(3)
    array([[0.167, 0.333, 0.5  ],
           [0.5  , 0.375, 0.125]])

    "cash cash lunch" has the joint probability 1/3 × (1/6)² × 1/2 = 1/216 with ham, and
    2/3 × (1/2)² × 1/8 = 1/48 with spam. Divided by their sum, those are 2/11 and 9/11:

    >>> 1 / np.exp(model.predict_joint_log_proba([[2, 0, 1]]))
    array([[216.,  48.]])
    >>> model.predict_proba([[2, 0, 1]]) * 11
    array([[2., 9.]])
    """

    counts_presence = False

    def compute_log_weights(self, counts: Floats | Ints, totals: Totals) -> Floats:
        """log P(w | c), where P(w | c) = (occurrences of w in c + α) / (words in c + α |V|)."""
        word_counts = np.array([values @ sizes for values, sizes in totals.histograms])
        alpha = self._get_alpha()
        return np.log(smooth(counts, word_counts, alpha, alpha * max(totals.vocabulary_size, 1)))

    def compute_bias(self, totals: Totals) -> Floats:
        return self._compute_log_priors(totals.class_counts)

    def _to_events(self, X: Any) -> Csr:
        return to_count_matrix(X, nonnegative_for=type(self).__name__)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
