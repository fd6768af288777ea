"""A fast, accurate naive Bayes spam filter."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spamfilter.errors import (
    ApproximateForgetWarning,
    InputError,
    ModelBusyError,
    ModelError,
    OtherLabelsWarning,
    SpamFilterError,
)

if TYPE_CHECKING:
    from spamfilter.classifier import Info, SpamFilter
    from spamfilter.features.vectorizer import Vectorizer
    from spamfilter.model.results import Evidence, Learned, Result
    from spamfilter.naive_bayes.bernoulli import BernoulliNB
    from spamfilter.naive_bayes.multinomial import MultinomialNB
    from spamfilter.naive_bayes.weighted import WeightedNB
    from spamfilter.settings import default_model_path
    from spamfilter.text_classifier import TextClassifier

__all__ = [
    "ApproximateForgetWarning",
    "BernoulliNB",
    "Evidence",
    "Info",
    "InputError",
    "Learned",
    "ModelBusyError",
    "ModelError",
    "MultinomialNB",
    "OtherLabelsWarning",
    "Result",
    "SpamFilter",
    "SpamFilterError",
    "TextClassifier",
    "Vectorizer",
    "WeightedNB",
    "default_model_path",
]

# Imported on first use, so that `spamfilter --help` does not wait for NumPy.
_MODULES = {
    "BernoulliNB": "naive_bayes.bernoulli",
    "Evidence": "model.results",
    "Info": "classifier",
    "Learned": "model.results",
    "MultinomialNB": "naive_bayes.multinomial",
    "Result": "model.results",
    "SpamFilter": "classifier",
    "TextClassifier": "text_classifier",
    "Vectorizer": "features.vectorizer",
    "WeightedNB": "naive_bayes.weighted",
    "default_model_path": "settings",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
