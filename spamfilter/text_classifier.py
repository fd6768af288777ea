"""SpamFilter's default method as a scikit-learn classifier."""

import os
import warnings
import weakref
from collections.abc import Iterable, Iterator
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from spamfilter._support.arrays import Floats, Objects
from spamfilter._support.estimator import (
    Classifier,
    encode_labels,
    find_classes,
    iterate_messages,
    resolve_job_count,
    to_label_array,
)
from spamfilter._support.label_names import clean_label, normalize_labels
from spamfilter.classifier import SpamFilter
from spamfilter.errors import OtherLabelsWarning
from spamfilter.features.extract import Message, to_bytes
from spamfilter.labels import SPAM, UNSURE
from spamfilter.mail.plaintext import PlainText
from spamfilter.model.results import Evidence, Result
from spamfilter.naive_bayes.validation import to_sample_weights


class TextClassifier(Classifier):
    """Weighted naive Bayes on words, word pairs and spelling, straight from texts.

    >>> texts = ["win cash now", "claim a cash prize", "lunch at noon?", "see you at lunch"]
    >>> model = TextClassifier().fit(texts, [True, True, False, False])
    >>> model.predict(["a prize for you", "noon suits me"]).tolist()
    [True, False]

    A `str` is always plain text, unless `mail` is set. `bytes` are raw mail.
    """

    def __init__(
        self,
        *,
        alpha: float | None = None,
        features: str | None = None,
        stem: str | None = None,
        mail: bool = False,
        headers: bool = True,
        keep_labels: bool = False,
        jobs: int | None = 1,
    ) -> None:
        """`alpha` and `features` are those of `SpamFilter`, and the rest those of `Vectorizer`."""
        self.alpha = alpha
        self.features = features
        self.stem = stem
        self.mail = mail
        self.headers = headers
        self.keep_labels = keep_labels
        """Whether labels such as 0 and 1 stay as they are, rather than mean ham and spam."""
        self.jobs = jobs

    def fit(self, X: Iterable[Message], y: Any, sample_weight: Any = None) -> Self:
        """Train a new model on the documents `X` and their labels `y`."""
        return self._train_model(X, y, None, sample_weight, reset=True)

    def partial_fit(
        self, X: Iterable[Message], y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add to the model. The first call needs `classes`, unless its `y` has them all."""
        reset = not self.__sklearn_is_fitted__()
        return self._train_model(X, y, classes, sample_weight, reset=reset)

    def decision_function(self, X: Iterable[Message]) -> Floats:
        """For two classes, the log odds of `classes_[1]`. For more, `predict_log_proba`."""
        self._check_fitted()
        results = self._handle.model.classify_many(self._iterate_messages(X))
        if len(self._names) == 2 and self._can_compare:
            return np.fromiter((self._get_sign(each) * each.score for each in results), float)
        if self._can_compare:
            rows = [[each.probabilities.get(name, 0) for name in self._names] for each in results]
        else:
            rows = [[name in self._learned_names for name in self._names] for _ in results]
        probabilities = np.array(rows, float).reshape(-1, len(self._names))
        scores = np.log(probabilities.clip(np.finfo(float).tiny))
        return scores[:, 1] - scores[:, 0] if len(self._names) == 2 else scores

    def predict_log_proba(self, X: Iterable[Message]) -> Floats:
        scores = self.decision_function(X)
        return scores if scores.ndim == 2 else -np.logaddexp(0, np.outer(scores, [1, -1]))

    def explain(self, document: Message) -> list[Evidence]:
        """(token, weight) pairs, highest first. For two classes they add up to `decision_function`.

        For more, they add up to the log odds of spam, or without that class, of the predicted one.
        """
        self._check_fitted()
        (message,) = self._iterate_messages([document])
        result = self._handle.model.classify(message, explain=True)
        sign = self._get_sign(result) if len(self._names) == 2 and self._can_compare else 1
        return [each._replace(weight=sign * each.weight) for each in result.evidence[::sign]]

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        spam_cutoff: float | None = None,
        ham_cutoff: float | None = None,
    ) -> None:
        """Write a model file for the commands and `SpamFilter`, with the starter turned off."""
        self._check_fitted()
        if not self._has_valid_names:
            raise ValueError(
                f"cannot save the labels {self.classes_.tolist()}: in lower case they must be "
                f"distinct, and neither empty nor {UNSURE!r}"
            )
        # Cut-offs are options of a SpamFilter, so they are set on a copy.
        with TemporaryDirectory(dir=os.path.dirname(os.path.abspath(path))) as directory:
            self._handle.model.save(copy_path := os.path.join(directory, "model"))
            with SpamFilter(
                copy_path, spam_cutoff=spam_cutoff, ham_cutoff=ham_cutoff, starter=False
            ) as copy:
                copy.save(path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _train_model(
        self, X: Iterable[Message], y: Any, classes: Any, sample_weight: Any, *, reset: bool
    ) -> Self:
        messages = list(self._iterate_messages(X))
        labels = to_label_array(y, len(messages))
        if classes is not None:
            classes = find_classes(to_label_array(classes))
        if reset:
            vars(self).pop("classes_", None)
            classes = find_classes(labels) if classes is None else classes
            self._create_model(classes)
        elif classes is None or set(classes) == set(self.classes_):
            classes = self.classes_
        else:
            raise ValueError(f"classes={classes} differs from the first call's {self.classes_}")
        names = [self._names[index] for index in encode_labels(labels, classes).tolist()]
        if sample_weight is not None:
            sample_weight = to_sample_weights(sample_weight, len(messages))
        model = self._handle.model
        examples = zip(messages, names, strict=True)
        with warnings.catch_warnings(action="ignore", category=OtherLabelsWarning):
            model.train_many(examples, repeats=True, keep_labels=True, sample_weight=sample_weight)
        self._learned_names = {name for name, count in model.info().messages.items() if count}
        self._can_compare = len(self._learned_names) > 1
        self.classes_ = classes
        return self

    def _create_model(self, classes: Objects) -> None:
        if len(classes) < 2:
            raise ValueError(f"y or `classes` needs at least 2 classes, got {len(classes)}")
        # The names that `spamfilter train` would give them, so that `save` changes no score.
        given = list(map(str, classes.tolist()))
        names = list(map(normalize_labels(given).__getitem__, given))
        if self.keep_labels or len(set(names)) < len(names):
            names = list(map(clean_label, given))
        self._has_valid_names = len(set(names) - {"", UNSURE}) == len(names)
        self._names = names if self._has_valid_names else [f"class {i}" for i in range(len(names))]
        model = SpamFilter(
            starter=False,
            alpha=self.alpha,
            features=self.features,
            stem=self.stem,
            headers=self.headers,
            jobs=resolve_job_count(self.jobs),
        )
        self._handle = _ModelHandle(model)

    def _get_sign(self, result: Result) -> int:
        """1 if the score is about `classes_[1]`. It is about spam, or else the likelier class."""
        if SPAM in self._names:
            return 1 if self._names[1] == SPAM else -1
        return 1 if result.probabilities[self._names[1]] > 0.5 else -1

    def _iterate_messages(self, X: Iterable[Message]) -> Iterator[Message]:
        for message in iterate_messages(X):
            is_text = isinstance(message, str) and not self.mail
            yield PlainText(to_bytes(message)) if is_text else message


class _ModelHandle:
    """Closes `model` when it is garbage-collected, because scikit-learn closes no estimator."""

    def __init__(self, model: SpamFilter) -> None:
        self.model = model
        weakref.finalize(self, model.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return _ModelHandle, (self.model,)
