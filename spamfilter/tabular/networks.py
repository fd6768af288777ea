"""Bayesian networks as classifiers. They discretise numbers and sum over missing values."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from spamfilter._support.arrays import Floats, Ints
from spamfilter.tabular.counting import Conditional, NominalData
from spamfilter.tabular.inference import Evidence, Network
from spamfilter.tabular.model import (
    Factor,
    LocalDistribution,
    TableClassifier,
    compute_parameter_cost,
    map_by_label,
)
from spamfilter.tabular.structure import (
    Gain,
    Structure,
    compute_parent_gain,
    find_spanning_tree,
    parse_structure,
    search_k2,
)
from spamfilter.tabular.table import AttributeTable

ALPHA = 0.5


class _Networks(TableClassifier):
    """Networks whose probabilities multiply. Each serves every class, or one."""

    def __init__(self, table: AttributeTable) -> None:
        super().__init__(table)
        self.distributions = []
        self._sample = self.discretizer(table.cells)
        self._networks: list[tuple[Network, slice]] = []

    def compute_log_joints(self, cells: Floats) -> Floats:
        codes = (self._sample if cells is self.table.cells else self.discretizer(cells)).codes
        joints = np.zeros((len(self.table.labels), cells.shape[1]))
        for network, class_slice in self._networks:
            joints[class_slice] += network.compute_log_probability(
                self._create_evidence(codes, class_slice)
            )
        return joints.T

    def compute_factors(self, row: Floats) -> Iterator[Factor]:
        codes = self.discretizer(row[:, None]).codes
        for network, class_slice in self._networks:
            for term in network.compute_terms(self._create_evidence(codes, class_slice)):
                text = " ".join(self._format_term(table, codes[:, 0]) for table in term.tables)
                if term.hidden:
                    text = f"sum over {', '.join(self.table.names[c] for c in term.hidden)}: {text}"
                yield Factor(text, map_by_label(self.table.labels[class_slice], term.logs))

    def _create_evidence(self, codes: Ints, class_slice: slice) -> Evidence:
        tried = np.arange(len(self.table.labels))[class_slice, None]
        classes = np.broadcast_to(tried, (len(tried), codes.shape[1]))
        return dict(enumerate(codes[:, None])) | {self.table.target: classes}

    def _add_network(
        self, sample: NominalData, structure: Structure, alpha: float, only: int | None = None
    ) -> None:
        tables = [Conditional.learn(sample, *family, alpha) for family in structure.items()]
        class_slice = slice(None) if only is None else slice(only, only + 1)
        self._networks.append((Network(tables), class_slice))
        self.distributions += [
            LocalDistribution(t, None if only is None else self.table.labels[only]) for t in tables
        ]


class GivenNetwork(_Networks):
    """A structure given as edges, such as "outlook->temperature, outlook->windy"."""

    def __init__(self, table: AttributeTable, structure: str = "", alpha: float = ALPHA) -> None:
        super().__init__(table)
        self._add_network(self._sample, parse_structure(table, structure), alpha)


class K2(_Networks):
    """K2 search in the table's own order and `orders - 1` random ones. The class is a parent."""

    def __init__(
        self,
        table: AttributeTable,
        max_parents: int = 3,
        score: str = "mdl",
        orders: int = 5,
        seed: int = 0,
        alpha: float = ALPHA,
    ) -> None:
        super().__init__(table)
        gain = _create_gain(score, len(table), alpha)
        tried = _generate_orders(table.predictors, orders, seed)
        self._add_network(
            self._sample, search_k2(self._sample, table.target, tried, max_parents, gain), alpha
        )


class TAN(_Networks):
    """Tree-augmented naive Bayes: the class and at most one attribute are each one's parents.

    With the score "ll", an edge's weight is the conditional mutual information. That favours
    attributes with many values, which the default corrects.
    """

    def __init__(self, table: AttributeTable, score: str = "aic", alpha: float = ALPHA) -> None:
        super().__init__(table)
        gain = _create_gain(score, len(table))
        tree = find_spanning_tree(self._sample, table.predictors, gain, given=(table.target,))
        self._add_network(self._sample, {table.target: (), **tree}, alpha)


class Multinet(_Networks):
    """A class prior, and for each class a tree learned from that class's rows alone."""

    def __init__(self, table: AttributeTable, score: str = "aic", alpha: float = ALPHA) -> None:
        super().__init__(table)
        gain = _create_gain(score, len(table))
        self._add_network(self._sample, {table.target: ()}, alpha)
        for label in range(len(table.labels) if table.predictors else 0):
            codes = self._sample.codes.compress(table.classes == label, axis=1)
            sample = NominalData(self.discretizer.attributes, codes)
            self._add_network(
                sample, find_spanning_tree(sample, table.predictors, gain), alpha, only=label
            )


def _create_gain(score: str, row_count: int, pseudocount: float = 0) -> Gain:
    cost = compute_parameter_cost(score, row_count)
    return partial(compute_parent_gain, pseudocount=pseudocount, parameter_cost=cost)


def _generate_orders(columns: Sequence[int], count: int, seed: int) -> Iterator[Sequence[int]]:
    yield columns
    rng = np.random.default_rng(seed)
    for _ in range(count - 1):
        yield rng.permutation(columns).tolist()
