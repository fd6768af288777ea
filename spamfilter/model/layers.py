"""Copies in memory of users' layers, so that a server scores many users' mail in one batch.

Opening a user's model for each message would cost several times as much as scoring it.
"""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple, Self

import numpy as np

from spamfilter._support.arrays import Ints
from spamfilter.features.extract import hash_sender
from spamfilter.features.matrix import CountMatrix
from spamfilter.labels import HAM, SPAM
from spamfilter.model.scoring import is_spam_model
from spamfilter.settings import Settings
from spamfilter.storage.model import StoredModel
from spamfilter.storage.tables import SortedTable

MAX_COPIED_FEATURES = 250_000


class Layer(NamedTuple):
    """What one user has added to a shared model."""

    settings: Settings
    ids: Ints
    counts: dict[str, Ints]
    """By label."""
    marks: dict[int, list[str]]

    @classmethod
    def read(cls, path: str) -> Self | None:
        """None for a model that is too large to copy, or has other classes or its own options."""
        with closing(StoredModel(path, {}, timeout=0)) as model, model.reading():
            is_special = model.metadata.get("options") or not is_spam_model(model)
            if is_special or model.feature_count > MAX_COPIED_FEATURES:
                return None
            table = model.read_pooled_table()
            counts = dict(zip(model.labels, table.values.T.copy(), strict=True))
            counts = {label: counts[label] for label in (HAM, SPAM) if label in counts}
            return cls(model.settings, table.keys.copy(), counts, model.get_marks())

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.ids, *self.counts.values()))

    def get_sender_marks(self, address: str) -> list[str]:
        return self.marks.get(hash_sender(address), [])


def pool_counts(
    shared: StoredModel, layers: Sequence[Layer], matrix: CountMatrix, rows: Ints
) -> Ints:
    """For each entry, the shared counts plus those of the layer that `rows` names for its row."""
    counts, bounds = shared.get_pooled_counts(ids := matrix.ids), matrix.indptr[1:-1]
    for row, row_ids, row_counts in zip(
        rows.tolist(), np.split(ids, bounds), np.split(counts, bounds), strict=True
    ):
        if len((layer := layers[row]).ids):
            # A table that lasted would build a directory as large as itself.
            indices, is_found = SortedTable(layer.ids, layer.ids).find(row_ids)
            for label, column in layer.counts.items():
                row_counts[:, shared.labels.index(label)] += column.take(indices) * is_found
    return counts
