"""Supervised discretisation: Fayyad and Irani's entropy splits, with their MDL stopping rule."""

import math
from itertools import pairwise

import numpy as np

from spamfilter._support.arrays import Floats, Ints
from spamfilter.tabular.counting import MISSING_CODE, NominalData, compute_information
from spamfilter.tabular.table import Attribute, AttributeTable


class Discretizer:
    """Turns rows into nominal codes, with intervals for numbers learned from `table` alone."""

    def __init__(self, table: AttributeTable, discretize: bool = True) -> None:
        self.cuts = {
            column: find_cut_points(table.cells[column], table.classes)
            for column in table.predictors
            if discretize and table.attributes[column].is_numeric
        }
        self.attributes = tuple(
            Attribute(attribute.name, _format_intervals(self.cuts[column]))
            if column in self.cuts
            else attribute
            for column, attribute in enumerate(table.attributes)
        )

    def __call__(self, cells: Floats) -> NominalData:
        codes = np.full(cells.shape, MISSING_CODE, dtype=np.int32)
        for column, values in enumerate(cells):
            if not self.attributes[column].is_numeric:
                found = self.cuts[column].searchsorted(values) if column in self.cuts else values
                np.copyto(codes[column, :], found, casting="unsafe", where=~np.isnan(values))
        return NominalData(self.attributes, codes)


def find_cut_points(numbers: Floats, classes: Ints) -> Floats:
    """The boundaries, in order. A number on a boundary belongs to the interval below it."""
    known = ~np.isnan(numbers)
    distinct, ranks = np.unique(numbers[known], return_inverse=True)
    size = int(classes.max()) + 1
    # Class by class in memory, since sums over a short last axis are slow.
    counts = np.bincount(classes[known] * len(distinct) + ranks, minlength=size * len(distinct))
    by_value = counts.reshape(size, len(distinct)).T.astype(float)
    cuts, pending = [], [(0, len(distinct))]
    while pending:
        start, end = pending.pop()
        if below := _find_best_split(by_value[start:end]):
            middle = start + below
            cuts.append((distinct[middle - 1] + distinct[middle]) / 2)
            pending += [(start, middle), (middle, end)]
    return np.sort(cuts)


def _find_best_split(counts: Floats) -> int:
    """How many of the values go below the best cut, or 0 if no cut passes the MDL criterion."""
    if len(counts) < 2:
        return 0
    running = counts.cumsum(axis=0)
    below, whole = running[:-1], running[-1]
    remaining = compute_information(below) + compute_information(whole - below)
    best = int(remaining.argmin())
    parts = np.array([whole, below[best], whole - below[best]])
    nats, rows, present = (
        compute_information(parts),
        parts.sum(axis=1),
        np.count_nonzero(parts, axis=1),
    )
    class_codes = present * nats / rows
    cost = math.log(rows[0] - 1) + math.log(3 ** int(present[0]) - 2)
    cost += class_codes[1] + class_codes[2] - class_codes[0]
    return best + 1 if nats[0] - remaining[best] > max(cost, 1e-9) else 0


def _format_intervals(cuts: Floats) -> tuple[str, ...]:
    ends = [f"{cut:.12g}" for cut in cuts]
    if not ends:
        return ("all",)
    return (f"<={ends[0]}", *(f"({low}, {high}]" for low, high in pairwise(ends)), f">{ends[-1]}")
