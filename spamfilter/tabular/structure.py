"""Which attributes are whose parents: as the user gives it, by K2 search, or as the best tree."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from spamfilter._support.arrays import Floats
from spamfilter.errors import InputError
from spamfilter.tabular.counting import NominalData, compute_log_likelihood, count_free_cells
from spamfilter.tabular.table import AttributeTable, find_column

Structure = dict[int, tuple[int, ...]]  # column: its parents, with parents listed before children
Gain = Callable[[Floats], float]  # `compute_parent_gain` under some score

_DIGITS = 6  # gains are rounded, so that ties are broken the same way on every machine


def parse_structure(table: AttributeTable, edges: str) -> Structure:
    """Read edges such as "a -> b -> c, a -> d".

    If no edge names the class, it is a parent of every attribute, as in naive Bayes.
    """
    parents: dict[int, list[int]] = {column: [] for column in (table.target, *table.predictors)}
    mentioned = set()
    for path in filter(str.strip, re.split("[,;\n]", edges)):
        columns = [find_column(table.names, name) for name in re.split("-+>|→", path)]
        if len(columns) < 2:
            raise InputError(f"{path.strip()!r} is not an edge; write parent->child")
        if unused := [column for column in columns if column not in parents]:
            raise InputError(f"the structure names {table.names[unused[0]]}, which is left out")
        mentioned.update(columns)
        for parent, child in pairwise(columns):
            parents[child].append(parent)
    if table.target not in mentioned:
        for column in table.predictors:
            parents[column].insert(0, table.target)
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = " -> ".join(table.names[column] for column in error.args[1])
        raise InputError(f"the structure has a cycle: {cycle}") from None
    return {column: tuple(dict.fromkeys(parents[column])) for column in order}


def search_k2(
    sample: NominalData, target: int, orders: Iterable[Sequence[int]], max_parents: int, gain: Gain
) -> Structure:
    """The best structure over the orders.

    Every attribute starts with the class as its parent, and takes the best of the attributes
    before it for as long as that improves the score.
    """
    known: dict[tuple[int, ...], dict[int, float]] = defaultdict(dict)  # shared by the orders

    def find_best_parent(family: tuple[int, ...], earlier: Sequence[int]) -> tuple[float, int]:
        gains = known[family]
        untried = [column for column in earlier if column not in gains and column not in family]
        gains.update((c, gain(counts)) for c, counts in sample.count_each(untried, family))
        best = max(earlier, key=lambda column: gains.get(column, 0), default=target)
        return gains.get(best, 0), best

    def search(order: Sequence[int]) -> tuple[float, Structure]:
        structure: Structure = {target: ()}
        total = 0.0
        for index, child in enumerate(order):
            structure[child] = (target,)
            while len(structure[child]) < max_parents:
                gained, parent = find_best_parent((*structure[child], child), order[:index])
                if gained <= 0:
                    break
                structure[child] += (parent,)
                total += gained
        return round(total, _DIGITS), structure

    return max(map(search, orders), key=lambda found: found[0])[1]


def find_spanning_tree(
    sample: NominalData, columns: Sequence[int], gain: Gain, given: tuple[int, ...] = ()
) -> Structure:
    """The tree with the most gain, rooted at the first column. All also have `given` as parents."""
    structure: Structure = {}
    links = dict.fromkeys(columns, (-math.inf, given))  # column: (its best gain, those parents)
    while links:
        newest = max(links, key=lambda column: links[column][0])
        structure[newest] = links.pop(newest)[1]
        for column, counts in sample.count_each(list(links), (*given, newest)):
            if (gained := gain(counts)) > links[column][0]:
                links[column] = gained, (*given, newest)
    return structure


def compute_parent_gain(counts: Floats, pseudocount: float = 0, parameter_cost: float = 0) -> float:
    """How much the score improves when the first axis becomes a parent of the last.

    Both sides come from the same counts, so a parent gains nothing by being missing often.
    """
    without = counts.sum(axis=0)
    fit = compute_log_likelihood(counts, pseudocount) - compute_log_likelihood(without, pseudocount)
    return round(
        fit - parameter_cost * (count_free_cells(counts) - count_free_cells(without)), _DIGITS
    )
