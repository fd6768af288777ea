"""Stratified k-fold splitting."""

from collections.abc import Iterator

import numpy as np

from spamfilter._support.arrays import Ints
from spamfilter.errors import InputError


def make_stratified_folds(
    classes: Ints, fold_count: int, seed: int = 0, groups: Ints | None = None
) -> Iterator[tuple[Ints, Ints]]:
    """Each fold's (training rows, test rows), with every class spread evenly over the folds.

    Rows with the same value in `groups` are in the same fold.
    """
    keys = np.arange(len(classes)) if groups is None else groups
    _, first_rows, group_of_row, sizes = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    if not 2 <= fold_count <= len(sizes):
        unit = "rows" if groups is None else "distinct messages"
        raise InputError(
            f"--folds must be from 2 to the number of {unit}, {len(sizes)}, got {fold_count}"
        )
    # Round robin, by class and then by size, so that the large groups are in different folds.
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    order = shuffled[np.lexsort((-sizes[shuffled], classes[first_rows[shuffled]]))]
    fold_of_row = (order.argsort() % fold_count)[group_of_row]
    for fold in range(fold_count):
        yield np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)
