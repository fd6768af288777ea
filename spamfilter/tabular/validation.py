"""How well a way to learn from a table predicts rows that it has not seen."""

from collections.abc import Callable

import numpy as np

from spamfilter.evaluation.confusion import Confusion
from spamfilter.evaluation.folds import make_stratified_folds
from spamfilter.tabular.model import TableClassifier
from spamfilter.tabular.table import AttributeTable


def cross_validate(
    table: AttributeTable,
    learn: Callable[[AttributeTable], TableClassifier],
    folds: int = 10,
    seed: int = 0,
) -> Confusion:
    """`learn` sees only a fold's training rows, so its cut points and selection do too."""
    predicted = np.empty(len(table), dtype=np.intp)
    for training, test in make_stratified_folds(table.classes, folds, seed):
        predicted[test] = learn(table.take(training)).predict(table.take(test).cells)
    return Confusion(table.labels, table.classes, predicted)


def evaluate(model: TableClassifier, test: AttributeTable) -> Confusion:
    """`test` comes from `read_test_table`."""
    return Confusion(test.labels, test.classes, model.predict(test.cells))
