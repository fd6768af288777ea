"""Correlation-based feature selection (Hall): keep what predicts the class but not the rest."""

from dataclasses import replace

import numpy as np

from spamfilter._support.arrays import Floats
from spamfilter.tabular.counting import NominalData, compute_information
from spamfilter.tabular.discretize import Discretizer
from spamfilter.tabular.model import compute_parameter_cost
from spamfilter.tabular.structure import compute_parent_gain
from spamfilter.tabular.table import AttributeTable

_COPY_CORRELATION = 0.9  # attributes this strongly correlated are one attribute written twice
_NEGLIGIBLE = 1e-9


def select_attributes(table: AttributeTable) -> AttributeTable:
    """`table` with its redundant and irrelevant predictors out of use.

    Attributes join while they raise the set's merit, which is the sum of their correlations with
    the class over the root of the sum of their correlations with each other. After that, one still
    joins if it is closer to the class than to any attribute already chosen, and not by chance.
    """
    sample, columns = Discretizer(table)(table.cells), list(table.predictors)
    relevance = _compute_correlations(sample, columns, table.target)
    cost = compute_parameter_cost("mdl", len(table))
    counted = sample.count_each(columns, [table.target])
    is_significant = np.isin(
        columns, [c for c, n in counted if compute_parent_gain(n, 0, cost) > 0]
    )
    chosen: list[int] = []
    overlaps = np.zeros((0, len(columns)))  # a row per chosen attribute
    while True:
        closest = overlaps.max(axis=0, initial=0)
        is_open = (closest < _COPY_CORRELATION) & (relevance > _NEGLIGIBLE)
        is_open[chosen] = False
        useful, shared = relevance[chosen].sum(), overlaps[:, chosen].sum()
        merits = (useful + relevance) / np.sqrt(shared + 2 * overlaps.sum(axis=0) + 1)
        if (improves := is_open & (merits * np.sqrt(shared) > useful)).any():
            best = np.where(improves, merits, 0).argmax()
        elif (adds := is_open & is_significant & (relevance > closest)).any():
            best = np.where(adds, relevance, 0).argmax()
        else:
            return replace(table, predictors=tuple(columns[kept] for kept in sorted(chosen)))
        chosen.append(int(best))
        overlaps = np.vstack([overlaps, _compute_correlations(sample, columns, columns[best])])


def _compute_correlations(sample: NominalData, columns: list[int], other: int) -> Floats:
    counted = sample.count_each(columns, [other])
    found = {column: _compute_symmetric_uncertainty(counts) for column, counts in counted}
    return np.array([found.get(column, 0) for column in columns])


def _compute_symmetric_uncertainty(counts: Floats) -> float:
    """Mutual information, scaled to run from 0 (independent) to 1 (each gives the other)."""
    apart = compute_information(counts.sum(axis=0)) + compute_information(counts.sum(axis=1))
    return (
        float(2 * (1 - compute_information(counts.ravel()) / apart)) if apart > _NEGLIGIBLE else 0
    )
