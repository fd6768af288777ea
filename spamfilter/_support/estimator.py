"""scikit-learn's estimator protocol, met without importing scikit-learn."""

import inspect
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from typing import Any, Self

import numpy as np

from spamfilter._support.arrays import Floats, Ints, Objects


class Estimator:
    """`__init__` only keeps its parameters. What `fit` learns has a name that ends in `_`."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(
                f"{type(self).__name__} has no parameter {min(unknown)!r}; "
                f"it has {', '.join(self.get_params())}"
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        changed = [
            f"{name}={getattr(self, name)!r}"
            for name, parameter in inspect.signature(type(self)).parameters.items()
            if repr(getattr(self, name)) != repr(parameter.default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") for name in vars(self))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags  # only scikit-learn calls this

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            error = _get_sklearn_class("NotFittedError", ValueError)
            raise error(f"this {type(self).__name__} is not fitted yet; call `fit` first")


class Classifier(Estimator, ABC):
    classes_: Objects
    """The labels, in the order of the columns of `predict_proba`."""

    @abstractmethod
    def predict_log_proba(self, X: Any) -> Floats:
        """log P(class | document), with a row per document and a column per class."""

    def predict_proba(self, X: Any) -> Floats:
        """P(class | document), with a row per document and a column per class."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Objects:
        """The most probable class of each document."""
        indices: Ints = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_.take(indices)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict` on `X`."""
        predicted = self.predict(X)
        is_correct = predicted == to_label_array(y, len(predicted))
        return float(np.average(is_correct, weights=sample_weight))

    def get_metadata_routing(self) -> Any:
        """With routing enabled, a pipeline can be scored only if its last step has this."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=None)
        return request

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        tags.target_tags.required = True
        return tags


def iterate_messages(X: Any) -> Iterator[str | bytes]:
    """The documents of a list, a stream, a pandas column, or a table with one column."""
    if isinstance(X, str | bytes):
        raise ValueError("expected several documents, not one: put it in a list")
    if hasattr(X, "__array__"):
        cells = np.asarray(X, object)
        if cells.shape[1:] not in ((), (1,)):
            raise ValueError(f"expected one column of documents, not the shape {cells.shape}")
        X = cells.ravel().tolist()
    for row, message in enumerate(X):
        if isinstance(message, (str, bytes)):
            yield message
        elif hasattr(message, "as_bytes"):  # from the email or mailbox module
            yield message.as_bytes()
        else:
            raise ValueError(
                f"document {row} is {message!r:.40}, not str or bytes; "
                'in pandas, fillna("") makes missing texts empty'
            )


def resolve_job_count(jobs: int | None) -> int | None:
    """None for one per core, which scikit-learn spells -1."""
    if jobs is not None and jobs != -1 and jobs < 1:
        raise ValueError(f"jobs must be at least 1, or -1 for one per core, got {jobs}")
    return None if jobs == -1 else jobs


def to_label_array(y: Any, document_count: int | None = None) -> Objects:
    """Labels of any type as a flat array, which must have `document_count` elements."""
    if y is None:
        raise ValueError("a classifier requires y to be passed, but the target y is None")
    if not hasattr(y, "__array__"):
        y = list(y)
        types = set(map(type, y))
        # NumPy would turn these into text, numbers or a second axis.
        has_some_text = len({issubclass(type_, str) for type_ in types}) > 1
        if has_some_text or any(issubclass(type_, tuple | Enum) for type_ in types):
            y = np.fromiter(y, object)
    labels = np.asarray(y)
    if labels.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected"
        warnings.warn(
            message, _get_sklearn_class("DataConversionWarning", UserWarning), stacklevel=2
        )
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"y should be a 1d array of labels, not of shape {labels.shape}")
    if document_count not in (None, len(labels)):
        raise ValueError(f"there are {document_count} documents but {len(labels)} labels")
    return labels


def find_classes(labels: Objects) -> Objects:
    """The distinct labels: sorted, or as they first appear if they have no order."""
    classes = list(dict.fromkeys(labels.tolist()))
    if any(map(_is_missing, classes)):
        raise ValueError("y has a missing label (None or NaN); drop those rows first")
    with suppress(TypeError):
        classes = sorted(classes)
    return np.fromiter(classes, labels.dtype)


def encode_labels(labels: Objects, classes: Objects) -> Ints:
    """Each label's index in `classes`."""
    index_of = {label: index for index, label in enumerate(classes.tolist())}
    try:
        return np.fromiter(map(index_of.__getitem__, labels.tolist()), np.intp, len(labels))
    except KeyError as error:
        raise ValueError(f"the label {error} is not among the classes {list(index_of)}") from None


def _is_missing(label: Any) -> bool:
    # NaN differs from itself, and pandas' NA answers every comparison with itself.
    equals_itself = label == label
    return label is None or not (isinstance(equals_itself, bool | np.bool_) and equals_itself)


def _get_sklearn_class(name: str, base: type[Any]) -> Any:
    """scikit-learn's own exception or warning, for a program that has loaded it; else its base."""
    return getattr(sys.modules.get("sklearn.exceptions"), name, base)
