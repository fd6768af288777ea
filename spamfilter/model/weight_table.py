"""Each feature's log weights: computed from the stored counts, or found in a copy in memory."""

from collections.abc import Sequence

import numpy as np

from spamfilter._support.arrays import Bools, Floats, Ints, find_run_bounds, has_nonzero
from spamfilter.naive_bayes.weighted import WeightedNB
from spamfilter.storage.model import UNIT, StoredModel
from spamfilter.storage.tables import SortedTable

# A copy pays once this many ids have been looked up, for each feature of the model.
_LOOKUPS_PER_FEATURE, _MIN_LOOKUPS = 0.25, 1 << 16


class WeightTable:
    """Weights are relative to the first of `labels`, so a row has a column for each other one.

    The column of `starter` comes last, so that one lookup serves both models.
    """

    def __init__(
        self, model: StoredModel, labels: Sequence[str], starter: WeightTable | None = None
    ) -> None:
        self._model, self._estimator, self._starter = model, model.estimator, starter
        self._totals = model.get_totals()
        self._columns = [model.labels.index(x) if x in model.labels else -1 for x in labels]
        self._copy: tuple[SortedTable, Floats] | None = None
        self._lookup_count = 0

    def find(self, ids: Ints, counts: Ints | None = None) -> Floats:
        """The weights of each id. `counts`, if given, replace those of the model."""
        if counts is None and self._copy:
            index, weights = self._copy
            rows, is_found = index.find(ids)
            return weights.take(rows * is_found, axis=0)
        weights = self.compute_weights(self._read_counts(ids) if counts is None else counts)
        return np.hstack([weights, self._starter.find(ids)]) if self._starter else weights

    def load(self) -> None:
        """Make the copy, after which `find` does not read the file."""
        if self._copy:
            return
        parts = [table._read_weights() for table in (self, self._starter) if table]
        keys = np.concatenate([[-1], *[ids for ids, _ in parts]])  # row 0 is for unknown ids
        order = keys.argsort(kind="stable")  # which merges sorted runs in linear time
        bounds, rows = find_run_bounds(keys := keys.take(order)), np.empty_like(order)
        rows[order] = np.arange(len(bounds) - 1).repeat(np.diff(bounds))
        index = SortedTable.from_keys(keys.take(bounds[:-1]), 0)
        index.build_directory()
        own = parts[0][1]
        joined = np.zeros((len(index), own.shape[1] + bool(self._starter)), own.dtype)
        joined[rows[1 : 1 + len(own)], : own.shape[1]] = own
        if self._starter:
            joined[rows[1 + len(own) :], -1:] = parts[1][1]
        self._copy = index, joined

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_model": None, "_starter": None}

    def compute_weights(self, counts: Ints) -> Floats:
        """The model's own columns, for features with these counts."""
        if isinstance(self._estimator, WeightedNB):
            scaled = np.multiply(counts, 1 / UNIT, dtype=np.float32)
            logs = self._estimator.compute_log_weights(scaled)
        else:
            logs = self._estimator.compute_log_weights(counts, self._totals)
        first, *others = (logs[:, each] if each >= 0 else 0 for each in self._columns)
        weights = np.zeros((len(counts), len(others)), logs.dtype)
        is_known = has_nonzero(counts)
        for column, other in enumerate(others):  # equal logs give -0.0, for `find_known`
            weights[:, column] = np.where(is_known, -np.subtract(first, other, dtype=logs.dtype), 0)
        return weights

    def _read_counts(self, ids: Ints) -> Ints:
        with self._model.reading():
            limit = max(self._model.feature_count * _LOOKUPS_PER_FEATURE, _MIN_LOOKUPS)
            if self._lookup_count > limit:
                self.load()
            self._lookup_count += len(ids)
            return self._model.get_pooled_counts(ids)

    def _read_weights(self) -> tuple[Ints, Floats]:
        with self._model.reading():
            table = self._model.read_pooled_table()
        return table.keys, self.compute_weights(table.values)


def find_known(weights: Floats) -> Bools:
    """Of the weighted method. Only an unknown feature has +0.0, which saves a second lookup."""
    return weights.view(np.int32).astype(bool)
