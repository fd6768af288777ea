"""The density of a numeric attribute in each class: a Gaussian, or a kernel estimate."""

import math

import numpy as np

from spamfilter._support.arrays import Floats, Ints

_LOG_ROOT_TAU = math.log(math.tau) / 2
_MIN_SPREAD = 1e-140  # a smaller difference would vanish when squared
_EXACT_KERNELS = 500  # beyond this many distinct values, near neighbours share a kernel
_CHUNK_CELLS = 1 << 17  # fits the processor's cache


class Gaussian:
    """A normal density per class, with the variance taken over n - 1."""

    def __init__(self, column: int, numbers: Floats, classes: Ints, class_count: int) -> None:
        self.column = column
        known = ~np.isnan(numbers)
        self._samples = [numbers[known & (classes == label)] for label in range(class_count)]
        self.counts = np.array([len(sample) for sample in self._samples])
        numbers = numbers[known] if known.any() else np.zeros(1)
        # A column of one value is the same in every class, so it is no evidence.
        self.is_constant = bool(np.ptp(numbers) <= _MIN_SPREAD)
        # A class in which the attribute was never seen is taken to be like the whole table.
        self._samples = [sample if len(sample) else numbers for sample in self._samples]
        self.means = np.array([sample.mean() for sample in self._samples])
        self.deviations = np.array(
            [_compute_deviation(sample, numbers) for sample in self._samples]
        )

    @property
    def free_parameters(self) -> int | None:
        return 0 if self.is_constant else 2 * len(self.means)

    def get_statistics(self) -> dict[str, Floats | Ints]:
        return {"count": self.counts, "mean": self.means, "deviation": self.deviations}

    def compute_log_density(self, numbers: Floats) -> Floats:
        """A row per class and a column per number."""
        return _compute_log_normal(numbers, self.means[:, None], self.deviations[:, None])


class Kernel(Gaussian):
    """The mean of a normal density around every training value."""

    def __init__(self, column: int, numbers: Floats, classes: Ints, class_count: int) -> None:
        super().__init__(column, numbers, classes, class_count)
        # The normal reference rule on the pooled deviation. With a bandwidth each, the class
        # that varies least would win every value that is common to all, such as a count of 0.
        rows = max(1, int(self.counts.sum()))
        self.bandwidth = 1.06 * math.sqrt(self.counts / rows @ self.deviations**2) * rows**-0.2

    @property
    def free_parameters(self) -> int | None:
        return 0 if self.is_constant else None

    def get_statistics(self) -> dict[str, Floats | Ints]:
        return super().get_statistics() | {"bandwidth": np.full(len(self.means), self.bandwidth)}

    def compute_log_density(self, numbers: Floats) -> Floats:
        distinct, indexes = np.unique(numbers, return_inverse=True)
        logs = [_compute_log_mixture(distinct, sample, self.bandwidth) for sample in self._samples]
        return np.array(logs)[:, indexes]


def _compute_deviation(sample: Floats, all_values: Floats) -> float:
    """The standard deviation, with a fallback where it would be zero or undefined."""
    if np.ptp(sample) > _MIN_SPREAD:
        return float(sample.std(ddof=1))
    if np.ptp(all_values) <= _MIN_SPREAD:
        return 0
    if len(sample) == 1:
        return float(all_values.std(ddof=1))
    # Equal values agree only as far as the column is measured: fit six deviations in one step.
    return float(np.ptp(all_values) / (len(np.unique(all_values)) - 1) / 6)


def _compute_log_normal(numbers: Floats, means: Floats, deviations: Floats | float) -> Floats:
    with np.errstate(over="ignore"):
        distances = np.square((numbers - means) / deviations)
    return -0.5 * distances - (np.log(deviations) + _LOG_ROOT_TAU)


def _compute_log_mixture(numbers: Floats, sample: Floats, bandwidth: float) -> Floats:
    centres, weights = np.unique(sample, return_counts=True)
    if len(centres) > _EXACT_KERNELS:
        step = bandwidth / 8
        centres, weights = np.unique(np.round(sample / step) * step, return_counts=True)
    logs = []
    for chunk in np.array_split(numbers, 1 + len(numbers) * len(centres) // _CHUNK_CELLS):
        terms = _compute_log_normal(chunk[:, None], centres, bandwidth)
        nearest = terms.max(axis=1, initial=-1e300)
        # Terms are clipped where they no longer count, as exp is slow on underflow.
        probabilities = np.exp(np.maximum(terms - nearest[:, None], -60))
        logs.append(nearest + np.log(probabilities @ weights / len(sample)))
    return np.concatenate(logs)
