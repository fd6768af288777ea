"""Naive Bayes: given the class, each attribute is a factor of its own."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from spamfilter._support.arrays import Floats, Ints
from spamfilter.errors import InputError
from spamfilter.tabular.counting import MISSING_CODE, Conditional
from spamfilter.tabular.densities import Gaussian, Kernel
from spamfilter.tabular.model import Factor, LocalDistribution, TableClassifier, map_by_label
from spamfilter.tabular.table import Attribute, AttributeTable, find_column

ValuePriors = Mapping[str, Mapping[str, float]]  # attribute: {value: p}

_DENSITIES = {"gaussian": Gaussian, "kernel": Kernel}
_PRIOR_ROUNDING = 0.011  # lets 0.33 stand for a third


class NaiveBayes(TableClassifier):
    """Adds `alpha` to each count, or with `m`, m times the value's prior.

    The class prior is a plain fraction. `density` is gaussian, kernel or discretize.
    """

    def __init__(
        self,
        table: AttributeTable,
        alpha: float = 1,
        m: float | None = None,
        priors: ValuePriors | None = None,
        density: str = "gaussian",
    ) -> None:
        if priors and m is None:
            raise InputError("value priors are part of the m-estimate, so they need --m")
        super().__init__(table, discretize=density in ("discretize", "discretise"))
        sample = self.discretizer(table.cells)
        given = _resolve_value_priors(table, priors or {})
        self._prior = Conditional.learn(sample, table.target, (), 0)
        self.distributions = [LocalDistribution(self._prior)]
        fitted: Conditional | Gaussian
        for column in table.predictors:
            if size := len(sample.attributes[column].values):
                pseudocounts = alpha if m is None else m * given.get(column, 1 / size)
                fitted = Conditional.learn(sample, column, [table.target], pseudocounts)
            else:
                numbers, fit = table.cells[column], _DENSITIES[density]
                fitted = fit(column, numbers, table.classes, len(table.labels))
            self.distributions.append(LocalDistribution(fitted))

    def compute_log_joints(self, cells: Floats) -> Floats:
        joints = np.repeat(self._prior.logs[:, None], cells.shape[1], axis=1)
        for _, logs in self._compute_log_factors(cells, self.discretizer(cells).codes):
            joints += logs
        return joints.T

    def compute_factors(self, row: Floats) -> Iterator[Factor]:
        labels, names, cells = self.table.labels, self.table.names, row[:, None]
        codes = self.discretizer(cells).codes
        yield Factor(
            self._format_term(self._prior, codes[:, 0]), map_by_label(labels, self._prior.logs)
        )
        for table, logs in self._compute_log_factors(cells, codes):
            if math.isnan(value := row[table.column]):
                continue
            if isinstance(table, Conditional):
                text = self._format_term(table, codes[:, 0])
            else:
                text = f"f({names[table.column]}={value:.12g} | {names[self.table.target]})"
            yield Factor(text, map_by_label(labels, logs))

    def _compute_log_factors(
        self, cells: Floats, codes: Ints
    ) -> Iterator[tuple[Conditional | Gaussian, Floats]]:
        """Each attribute's log factors by class and row, with 0 where the value is missing."""
        for table, _ in self.distributions[1:]:
            if isinstance(table, Conditional):
                values = codes[table.column]
                logs = table.logs.take(values, axis=1, mode="clip")
                yield table, np.where(values == MISSING_CODE, 0, logs)
            elif not table.is_constant:
                numbers = cells[table.column]
                logs = table.compute_log_density(np.nan_to_num(numbers))
                yield table, np.where(np.isnan(numbers), 0, logs)


def _resolve_value_priors(table: AttributeTable, priors: ValuePriors) -> dict[int, Floats]:
    columns = {find_column(table.names, name): values for name, values in priors.items()}
    if table.target in columns:
        raise InputError("value priors are for attributes; the class prior is not smoothed")
    return {column: _order_priors(table.attributes[column], p) for column, p in columns.items()}


def _order_priors(attribute: Attribute, priors: Mapping[str, float]) -> Floats:
    if attribute.is_numeric:
        raise InputError(f"{attribute.name} is numeric, so it has no value priors")
    ordered = np.full(len(attribute.values), np.nan)
    for value, prior in priors.items():
        if (index := attribute.find(value)) is None:
            raise InputError(attribute.describe_unknown_value(value))
        ordered[index] = prior
    if not (ordered.min() >= 0 and abs(ordered.sum() - 1) < _PRIOR_ROUNDING):
        raise InputError(
            f"the priors of {attribute.name} must sum to 1 and cover all of its values: "
            + ", ".join(attribute.values)
        )
    ordered /= ordered.sum()
    return ordered
