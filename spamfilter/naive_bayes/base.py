"""What the models share: count, smooth, then score by Bayes' rule.

A stored model changes with every message, and holds far more features than one message has. So it
calls the `compute_` methods on the counts of just the features that it is asked about.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from spamfilter._support.arrays import Csr, Floats, Ints, Objects
from spamfilter._support.estimator import Classifier, encode_labels, find_classes, to_label_array
from spamfilter.naive_bayes.probability import compute_log_priors, find_top_features, log_normalize
from spamfilter.naive_bayes.validation import check_classes, get_column_names, to_sample_weights

# Stands in for an alpha of 0, under which a document could be impossible in every class.
MIN_ALPHA = 1e-12


class Totals(NamedTuple):
    """What the formulas need to know about the whole vocabulary."""

    class_counts: Floats | Ints
    vocabulary_size: int
    histograms: Sequence[tuple[Floats | Ints, Floats | Ints]]
    """For each class: counts, and the number of features that have each."""


class BaseNB(Classifier):
    """log P(c, d) = bias(c) + Σ event(f) × log_weight(f, c). A subclass defines the terms.

    `X` is a matrix of counts, sparse or dense, with a row per document and a column per word.
    """

    class_count_: Floats
    """The number of documents in each class."""
    feature_count_: Floats
    """The count of each word in each class, with a row per class."""
    n_features_in_: int
    alpha: float
    counts_presence: ClassVar[bool]
    """Whether a document adds to a feature's count once, rather than once per occurrence."""

    @abstractmethod
    def compute_log_weights(self, counts: Floats | Ints, totals: Totals) -> Floats:
        """For features with these counts. Both have a row per feature and a column per class."""

    @abstractmethod
    def compute_bias(self, totals: Totals) -> Floats:
        """Each class's log joint for a document without features."""

    @abstractmethod
    def _to_events(self, X: Any) -> Csr:
        """What the model counts in each document."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the documents `X` and their labels `y`, starting afresh."""
        for name in [name for name in vars(self) if name.endswith("_") or name == "_log_weights"]:
            delattr(self, name)
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more documents. The first call needs `classes`, unless `y` has them all."""
        if not 0 <= self.alpha < np.inf:
            raise ValueError(f"alpha must be at least 0 and finite, got {self.alpha}")
        events = self._to_events(X)
        documents, words = events.shape
        labels = to_label_array(y, documents)
        is_first = not self.__sklearn_is_fitted__()
        if is_first or classes is not None:
            classes = check_classes(
                find_classes(labels if classes is None else to_label_array(classes))
            )
        if not is_first:
            self._check_columns(X, words)
            if classes is not None and set(classes) != set(self.classes_):
                raise ValueError(f"classes={classes} is not the same as before: {self.classes_}")
            classes = self.classes_

        indices = encode_labels(labels, classes)
        weights = to_sample_weights(sample_weight, documents)
        if is_first:
            self.classes_, self.n_features_in_ = classes, words
            self.class_count_ = np.zeros(len(classes))
            self.feature_count_ = np.zeros((len(classes), words))
            if (names := get_column_names(X)) is not None:
                self.feature_names_in_ = names
        self.feature_count_ = self.feature_count_ + self._count(events, indices, weights)
        self.class_count_ = self.class_count_ + np.bincount(indices, weights, len(classes))
        ones = np.ones(words)
        totals = Totals(self.class_count_, words, [(row, ones) for row in self.feature_count_])
        self._bias = self.compute_bias(totals)
        self._log_weights = self.compute_log_weights(self.feature_count_.T, totals)
        return self

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """log P(c) + log P(d | c), with a row per document and a column per class."""
        self._check_fitted()
        events = self._to_events(X)
        self._check_columns(X, events.shape[1])
        return self._compute_log_joints(events)

    def predict_log_proba(self, X: Any) -> Floats:
        return log_normalize(self.predict_joint_log_proba(X))

    def most_telling(self, words: Any = None, n: int = 10) -> dict[Any, list[tuple[Any, float]]]:
        """For each class, the `n` words with the highest log P(w | c) / P(w | nearest other class).

        `words` names the columns; without it they go by a data frame's names, or by number.
        """
        self._check_fitted()
        if words is None:
            words = getattr(self, "feature_names_in_", np.arange(self.n_features_in_))
        names: Objects = np.asarray(words, object)
        if names.shape != (self.n_features_in_,):
            raise ValueError(f"expected a word for each of the {self.n_features_in_} columns")
        if len(self.classes_) < 2:
            raise ValueError("words can only tell two or more classes apart")
        top = find_top_features(self._get_log_probabilities(), n)
        return {
            label: list(zip(names[columns], log_ratios.tolist(), strict=True))
            for label, (columns, log_ratios) in zip(self.classes_.tolist(), top, strict=True)
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.poor_score = True  # on the Gaussian blobs of scikit-learn's checks
        return tags

    def _count(self, events: Csr, classes: Ints, sample_weights: Floats) -> Floats:
        # A document is in one class, so one product sums the features of every class.
        membership = np.zeros((len(classes), len(self.classes_)))
        membership[np.arange(len(classes)), classes] = sample_weights
        counts: Floats = (events.T @ membership).T
        return counts

    def _compute_log_joints(self, events: Csr) -> Floats:
        joints: Floats = self._bias + events @ self._log_weights
        return joints

    def _get_log_probabilities(self) -> Floats:
        """log P(w | c) up to a constant, with a row per class."""
        return self._log_weights.T

    def _get_alpha(self) -> float:
        return max(self.alpha, MIN_ALPHA)

    def _check_columns(self, X: Any, words: int) -> None:
        if words != self.n_features_in_:
            raise ValueError(
                f"X has {words} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        names = get_column_names(X)
        if names is not None and (names != getattr(self, "feature_names_in_", names)).any():
            raise ValueError("the columns of X must have the names and the order that `fit` saw")


class TextbookNB(BaseNB):
    """A generative model, with class priors."""

    def __init__(
        self, alpha: float = 1.0, *, fit_prior: bool = True, class_prior: Any = None
    ) -> None:
        """`alpha` is added to every count. Without `fit_prior`, classes are equally likely."""
        self.alpha = alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    @property
    def feature_log_prob_(self) -> Floats:
        """log P(w | c), with a row per class."""
        return self._get_log_probabilities()

    @property
    def class_log_prior_(self) -> Floats:
        """log P(c)."""
        return self._compute_log_priors(self.class_count_)

    def _compute_log_priors(self, class_counts: Floats | Ints) -> Floats:
        if self.class_prior is None:
            return compute_log_priors(
                class_counts if self.fit_prior else np.ones(len(class_counts))
            )
        priors = np.asarray(self.class_prior, float)
        if priors.shape != class_counts.shape or not (priors.min() >= 0 and priors.any()):
            raise ValueError(f"class_prior must be {len(class_counts)} probabilities, got {priors}")
        return compute_log_priors(priors)
