"""Keeping a model bounded by dropping the features that are least informative."""

import numpy as np

from spamfilter._support.arrays import Bools, Floats, Ints
from spamfilter.storage.model import StoredModel

MAX_FEATURES, PRUNED_FEATURES = 30_000_000, 24_000_000
"""A model that outgrows the first is pruned to the second."""
_ROWS_PER_BATCH = 1 << 20


def prune_features(model: StoredModel, keep: int) -> int:
    """Keep the `keep` most informative features, and return how many were dropped."""
    excess = max(model.feature_count - keep, 0)
    if excess:
        model.mask_counts(lambda counts: _find_most_informative(counts, keep)[:, None])
    return excess


def _find_most_informative(counts: Ints, keep: int) -> Bools:
    totals = np.array([column.sum() for column in counts.T])
    parts = np.array_split(counts, len(counts) // _ROWS_PER_BATCH + 1)
    information = np.concatenate(
        [_compute_information(part, totals / totals.sum()) for part in parts]
    )
    threshold = np.partition(information, -keep)[-keep]
    kept: Bools = information > threshold
    kept[np.flatnonzero(information == threshold)[: keep - kept.sum()]] = True
    return kept


def _compute_information(counts: Ints, shares: Floats) -> Floats:
    """Each feature's part in the mutual information between feature and class."""
    columns = counts.T.astype(np.float32, order="C")
    expected = columns.sum(axis=0) * shares[:, None].astype(np.float32)
    ratios = np.divide(columns, expected, out=np.ones_like(columns), where=columns > 0)
    information: Floats = (columns * np.log(ratios)).sum(axis=0)
    return information
