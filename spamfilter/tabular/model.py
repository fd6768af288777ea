"""What every classifier over a table offers: joints, posteriors, their factors, and its scores."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spamfilter._support.arrays import Floats, Ints
from spamfilter.naive_bayes.probability import log_normalize
from spamfilter.tabular.counting import MISSING_CODE, Conditional
from spamfilter.tabular.densities import Gaussian
from spamfilter.tabular.discretize import Discretizer
from spamfilter.tabular.table import AttributeTable

NO_ANSWER = -1


class Factor(NamedTuple):
    """One term of the product that makes a row's joint probability, by class."""

    text: str
    logs: dict[str, float]


class LocalDistribution(NamedTuple):
    """One of a model's tables, and the only class that it serves if the model is a multinet."""

    table: Conditional | Gaussian
    label: str | None = None


class TableClassifier(ABC):
    """A trained classifier. Its methods take `cells` laid out like `AttributeTable.cells`."""

    distributions: list[LocalDistribution]

    def __init__(self, table: AttributeTable, discretize: bool = True) -> None:
        self.table = table
        self.discretizer = Discretizer(table, discretize)

    @abstractmethod
    def compute_log_joints(self, cells: Floats) -> Floats:
        """log P(row, class), with a row per row and a column per class."""

    @abstractmethod
    def compute_factors(self, row: Floats) -> Iterator[Factor]:
        """The terms whose product is the joint probability of one row."""

    def predict(self, cells: Floats) -> Ints:
        return find_best_classes(self.compute_log_joints(cells))

    def compute_log_likelihood(self) -> float:
        """The log probability of the training rows, each with its own class."""
        joints = self.compute_log_joints(self.table.cells)
        return float(joints[np.arange(len(joints)), self.table.classes].sum())

    def compute_scores(self) -> dict[str, float | None]:
        """LL, K, AIC and MDL. A kernel density has no fixed K, and so none of the last three."""
        fit = self.compute_log_likelihood()
        sizes = [local.table.free_parameters for local in self.distributions]
        if None in sizes:
            return {"LL": fit, "K": None, "AIC": None, "MDL": None}
        size = sum(filter(None, sizes))
        aic, mdl = (
            size * compute_parameter_cost(score, len(self.table)) - fit for score in ("aic", "mdl")
        )
        return {"LL": fit, "K": size, "AIC": aic, "MDL": mdl}

    def _format_term(self, table: Conditional, codes: Ints) -> str:
        """How the cell of `table` that a row selects is written: P(windy=true | play)."""
        given = ", ".join(self._format_event(parent, codes) for parent in table.parents)
        return f"P({self._format_event(table.column, codes)}{' | ' if given else ''}{given})"

    def _format_event(self, column: int, codes: Ints) -> str:
        attribute = self.discretizer.attributes[column]
        if column == self.table.target or codes[column] == MISSING_CODE:
            return attribute.name
        value = attribute.values[codes[column]]
        return f"{attribute.name}{' ' if column in self.discretizer.cuts else '='}{value}"


def map_by_label(labels: Sequence[str], values: Floats) -> dict[str, float]:
    """One number per class, or a single number that holds for them all, under the labels."""
    return dict(zip(labels, np.broadcast_to(values.ravel(), len(labels)).tolist(), strict=True))


def compute_parameter_cost(score: str, rows: int) -> float:
    """What a score adds to -LL for each free parameter."""
    return {"ll": 0, "aic": 1, "mdl": math.log(rows) / 2}[score]


def find_best_classes(log_joints: Floats) -> Ints:
    """Each row's likeliest class, or `NO_ANSWER` if every class has probability zero."""
    return np.where(np.isfinite(log_joints.max(axis=1)), log_joints.argmax(axis=1), NO_ANSWER)


def compute_posteriors(log_joints: Floats) -> Floats:
    """P(class | row); NaN in a row where every class has probability zero."""
    with np.errstate(invalid="ignore"):
        return np.exp(log_normalize(log_joints))
