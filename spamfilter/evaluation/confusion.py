"""The confusion table and the metrics derived from it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spamfilter._support.arrays import Ints


class Confusion:
    """How often each true class (row) was predicted as each class (column)."""

    def __init__(self, labels: Sequence[str], truth: Ints, predicted: Ints) -> None:
        """`truth` and `predicted` index `labels`; a negative prediction is no answer, so wrong."""
        self.labels = list(labels)
        class_count = len(labels)
        answered = predicted >= 0
        cells = truth[answered].astype(np.intp) * class_count + predicted[answered]
        self.table = np.bincount(cells, minlength=class_count * class_count).reshape(
            class_count, class_count
        )
        self.support = np.bincount(truth, minlength=class_count)
        self.documents = len(truth)
        self.correct_count = int(self.table.trace())

    @property
    def accuracy(self) -> float:
        return self.correct_count / self.documents

    @property
    def mcc(self) -> float:
        """Matthews' correlation coefficient, in its form for any number of classes."""
        predicted_counts, total = self.table.sum(axis=0).astype(float), float(self.documents)
        variance_product = (total**2 - predicted_counts @ predicted_counts) * (
            total**2 - self.support @ self.support
        )
        covariance = self.correct_count * total - predicted_counts @ self.support
        return float(covariance / math.sqrt(variance_product)) if variance_product else 0.0

    def summary(self) -> dict[str, Any]:
        """The metrics under the keys that `--json` prints."""
        true_positives = self.table.diagonal()
        rows = [self._index_by_label(row) for row in self.table.tolist()]
        return {
            "documents": self.documents,
            "accuracy": self.accuracy,
            "errors": self.documents - self.correct_count,
            "confusion": self._index_by_label(rows),
            "precision": self._index_by_label(
                (true_positives / self.table.sum(axis=0).clip(1)).tolist()
            ),
            "recall": self._index_by_label((true_positives / self.support.clip(1)).tolist()),
            "mcc": self.mcc,
        }

    def _index_by_label(self, values: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.labels, values, strict=True))


def format_confusion_rows(summary: Mapping[str, Any]) -> list[list[Any]]:
    """The table of a `Confusion.summary`, with its heading and each label's rates."""
    rows = [["true \\ predicted", *summary["confusion"], "precision", "recall"]]
    for label, counts in summary["confusion"].items():
        rates = [f"{summary[rate][label]:.2%}" for rate in ("precision", "recall")]
        rows.append([label, *counts.values(), *rates])
    return rows
