"""Exact probabilities of partly observed rows under a Bayesian network.

A missing value with nothing observed below it sums to 1 and drops out. The other missing values
fall into groups that share no table, and each group is summed out on its own, for all the rows
that have that group at once.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from spamfilter._support.arrays import Bools, Floats, Ints
from spamfilter.errors import InputError
from spamfilter.naive_bayes.probability import log_sum_exp
from spamfilter.tabular.counting import MAX_CELLS, MISSING_CODE, Conditional

# Each column's codes, with a column per row. The class has a row per class that is being tried.
Evidence = Mapping[int, Ints]
# Missing columns that are summed out together, and the columns whose tables mention them.
Group = tuple[tuple[int, ...], tuple[int, ...]]


class Marginal(NamedTuple):
    """The product of some tables' cells, summed over the `hidden` columns, for some rows."""

    tables: list[Conditional]
    hidden: tuple[int, ...]
    rows: Ints | slice
    logs: Floats


class Network:
    def __init__(self, tables: Sequence[Conditional]) -> None:
        """`tables` lists parents before their children."""
        self.tables = list(tables)
        self._sizes = {table.column: table.counts.shape[-1] for table in tables}
        self._mentions: dict[int, list[Conditional]] = defaultdict(list)
        for table in tables:
            for column in table.family:
                self._mentions[column].append(table)

    def compute_log_probability(self, evidence: Evidence) -> Floats:
        total = np.zeros(np.broadcast_shapes(*{codes.shape for codes in evidence.values()}))
        for term in self.compute_terms(evidence):
            total[:, term.rows] += term.logs
        return total

    def compute_terms(self, evidence: Evidence) -> Iterator[Marginal]:
        missing = {column: evidence[column][0] == MISSING_CODE for column in self._sizes}
        is_relevant = {column: ~absent for column, absent in missing.items()}
        for table in reversed(self.tables):
            for parent in table.parents:
                is_relevant[parent] |= is_relevant[table.column]
        for table in self.tables:
            gaps = np.logical_or.reduce([missing[column] for column in table.family])
            if not gaps.all():
                whole = np.flatnonzero(~gaps) if gaps.any() else slice(None)
                yield Marginal([table], (), whole, _look_up_logs(table, evidence, whole, ()))
        groups = self._group_rows(np.array([*missing.values()]), np.array([*is_relevant.values()]))
        for (hidden, children), found in groups.items():
            tables, rows = [self._mentions[child][0] for child in children], np.array(found)
            yield Marginal(tables, hidden, rows, self._sum_out(hidden, tables, evidence, rows))

    def _group_rows(self, is_missing: Bools, is_relevant: Bools) -> dict[Group, list[int]]:
        """The rows that have each group. The arguments have a row per table."""
        # A byte per column: 0 if observed, 1 if missing and dropped, 2 if missing and summed over.
        states = np.ascontiguousarray((is_missing * (1 + is_relevant.view(np.uint8))).T)
        alike = defaultdict(list)
        for row in np.flatnonzero((is_missing & is_relevant).any(axis=0)).tolist():
            alike[states[row].tobytes()].append(row)
        found = defaultdict(list)
        for pattern, rows in alike.items():
            gaps = {c: state for c, state in zip(self._sizes, pattern, strict=True) if state}
            dropped = {column for column, state in gaps.items() if state == 1}
            for group in self._find_groups(gaps.keys() - dropped, dropped):
                found[group].extend(rows)
        return found

    def _find_groups(self, pending: set[int], dropped: set[int]) -> Iterator[Group]:
        while pending:
            hidden, children = [pending.pop()], set()
            for column in hidden:
                for table in self._mentions[column]:
                    if table.column not in dropped:
                        children.add(table.column)
                        hidden += (linked := pending.intersection(table.family))
                        pending -= linked
            yield tuple(sorted(hidden)), tuple(sorted(children))

    def _sum_out(
        self, hidden: tuple[int, ...], tables: list[Conditional], evidence: Evidence, rows: Ints
    ) -> Floats:
        scopes = [frozenset(table.family).intersection(hidden) for table in tables]
        order, cells = self._find_elimination_order(scopes)
        classes = max(len(evidence[column]) for table in tables for column in table.family)
        step = max(1, MAX_CELLS // (cells * classes))
        sums = []
        for start in range(0, len(rows), step):
            batch_rows = rows[start : start + step]
            factors = [_look_up_logs(table, evidence, batch_rows, hidden) for table in tables]
            logs = self._eliminate_variables(order, list(zip(scopes, factors, strict=True)))
            sums.append(np.broadcast_to(logs, (len(logs), len(batch_rows))))
        return np.concatenate(sums, axis=1)

    def _find_elimination_order(self, scopes: list[frozenset[int]]) -> tuple[list[int], int]:
        """Cheapest column first, and the most cells that any step then needs."""
        linked: dict[int, set[int]] = defaultdict(set)
        for scope in scopes:
            for column in scope:
                linked[column] |= scope
        order, maximum = [], 1
        while linked:
            cells, column = min(
                (math.prod(map(self._sizes.__getitem__, others)), column)
                for column, others in linked.items()
            )
            order.append(column)
            maximum = max(maximum, cells)
            others = linked.pop(column) - {column}
            for other in others:
                linked[other] = (linked[other] | others) - {column}
        if maximum > MAX_CELLS:
            raise InputError(
                f"summing over a row's {len(order)} linked missing values needs a table of more "
                f"than {MAX_CELLS:,} cells; use fewer parents"
            )
        return order, maximum

    def _eliminate_variables(
        self, order: list[int], factors: list[tuple[frozenset[int], Floats]]
    ) -> Floats:
        """Variable elimination. A factor's axes are its scope, sorted, then class and row."""
        for column in order:
            bucket = [factor for factor in factors if column in factor[0]]
            factors = [factor for factor in factors if column not in factor[0]]
            axes = sorted(frozenset[int]().union(*(scope for scope, _ in bucket)))
            aligned = (
                logs[tuple(slice(None) if axis in scope else None for axis in axes)]
                for scope, logs in bucket
            )
            summed = log_sum_exp(reduce(np.add, aligned), axes.index(column))
            factors.append((frozenset(axes) - {column}, summed))
        return factors[0][1]


def _look_up_logs(
    table: Conditional, evidence: Evidence, rows: Ints | slice, hidden: tuple[int, ...]
) -> Floats:
    """The table's logs, with an axis for each hidden column in sorted order, then class and row."""
    unknown = sorted(column for column in table.family if column in hidden)
    known = [column for column in table.family if column not in hidden]
    logs = table.logs.transpose([table.family.index(column) for column in unknown + known])
    if not known:
        return logs[..., None, None]
    index: Any = (..., *(evidence[column][:, rows] for column in known))
    return np.asarray(logs[index])
