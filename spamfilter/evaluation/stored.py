"""Evaluating an existing model on labelled messages, as `classify` would use it."""

from collections.abc import Iterable, Iterator
from itertools import batched

import numpy as np

from spamfilter.classifier import SpamFilter
from spamfilter.errors import InputError
from spamfilter.evaluation.protocols import Prediction
from spamfilter.evaluation.summary import Evaluation
from spamfilter.labels import HAM, SPAM
from spamfilter.model.results import Result
from spamfilter.sources import Item

_LOOKUP_BATCH_SIZE = 256


def evaluate_stored_model(
    model: SpamFilter, items: Iterable[Item], seed: int
) -> tuple[Evaluation, int]:
    """The evaluation, and how many of the messages the model had learned, under any label."""
    true_labels: list[str] = []
    learned_labels: list[str | None] = []

    def iterate_messages() -> Iterator[bytes]:
        for batch in batched(items, _LOOKUP_BATCH_SIZE, strict=False):
            true_labels.extend(item.label or "" for item in batch)
            learned_labels.extend(model.learned_labels(item.content for item in batch))
            yield from (item.content for item in batch)

    results = list(model.classify_many(iterate_messages()))
    if not results:
        raise InputError("found no messages to evaluate")
    info = model.info()
    labels = _merge_labels({label for label, n in info.messages.items() if n}, set(true_labels))
    indices = {label: index for index, label in enumerate(labels)}
    predictions = [
        Prediction(row, indices.get(_predict_label(result, labels), -1), result, info.abstains)
        for row, result in enumerate(results)
    ]
    classes = np.array([indices[label] for label in true_labels])
    learned_count = len(learned_labels) - learned_labels.count(None)
    return Evaluation(labels, classes, predictions, seed), learned_count


def _merge_labels(model_labels: set[str], corpus_labels: set[str]) -> list[str]:
    """The messages may all be of one class, and the model may predict another."""
    if model_labels <= {SPAM, HAM}:
        model_labels = {SPAM, HAM}
    if corpus_labels.isdisjoint(model_labels):
        known, given = (", ".join(sorted(each)[:5]) for each in (model_labels, corpus_labels))
        raise InputError(f"the model's labels ({known}) are none of the corpus's ({given})")
    return sorted(corpus_labels | model_labels)


def _predict_label(result: Result, labels: list[str]) -> str:
    if labels == [HAM, SPAM]:
        return SPAM if result.score > 0 else HAM
    return max(result.probabilities, key=result.probabilities.__getitem__)
