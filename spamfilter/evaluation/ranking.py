"""How well scores rank spam above ham, whatever the cut-off."""

from typing import Self

import numpy as np

from spamfilter._support.arrays import Bools, Floats, Ints

MAX_FALSE_POSITIVE_RATE = 0.001


class Ranking:
    """The number of ham and of spam with each distinct score, in ascending order of score."""

    def __init__(self, cells: Ints, rank_count: int) -> None:
        """`cells` has 2 × rank + is_spam for each message."""
        self._cells, self._rank_count = cells, rank_count
        self.ham, self.spam = np.bincount(cells, minlength=2 * rank_count).reshape(-1, 2).T

    @classmethod
    def of(cls, scores: Floats, is_spam: Bools) -> Self:
        values, ranks = np.unique(scores, return_inverse=True)
        return cls(2 * ranks + is_spam, len(values))

    def select(self, rows: Ints) -> Ranking:
        return Ranking(self._cells[rows], self._rank_count)

    @property
    def has_both_classes(self) -> bool:
        return bool(self.ham.any() and self.spam.any())

    def compute_error_rates(self) -> tuple[Floats, Floats]:
        """The false positive and false negative rates of a cut-off just above each score."""
        false_positive_rates = (self.ham.sum() - self.ham.cumsum()) / self.ham.sum()
        return false_positive_rates, self.spam.cumsum() / self.spam.sum()

    def compute_one_minus_roca_percent(self) -> float:
        """The probability that a ham outranks a spam, with ties counting half."""
        spam_below = self.spam.cumsum() - self.spam / 2
        return float(100 * (self.ham * spam_below).sum() / (self.ham.sum() * self.spam.sum()))

    def compute_spam_missed_percent(self) -> float:
        """The false negative rate at the lowest cut-off that meets MAX_FALSE_POSITIVE_RATE."""
        false_positive_rates, false_negative_rates = self.compute_error_rates()
        index = np.argmax(false_positive_rates <= MAX_FALSE_POSITIVE_RATE)
        return float(100 * false_negative_rates[index])
