"""An order in which to learn mail that was filed by class, and so has none of its own."""

import re
from collections.abc import Sequence
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

import numpy as np

from spamfilter._support.arrays import Floats, Ints

_MIN_DATED_FRACTION = 0.9
_MAX_LEAD = 0.5  # the fraction of its messages by which one class may run ahead of another
_END_OF_HEADER = re.compile(rb"\n\r?\n")
# The receiving server's clock comes first, since spam forges its Date.
_DATED_FIELDS = [
    re.compile(rb"(?im)^%s:(.*+(?:\n[ \t].*+)*+)" % name) for name in (b"received", b"date")
]


def parse_arrival_time(message: bytes) -> float:
    """In seconds since the epoch; NaN if the header does not say."""
    header = _END_OF_HEADER.split(message, 1)[0]
    for pattern in _DATED_FIELDS:
        if field := pattern.search(header):
            with suppress(ValueError, OverflowError, IndexError):
                if date := parsedate_tz(field[1].rpartition(b";")[2].decode("ascii", "ignore")):
                    return float(mktime_tz(date))
    return np.nan


def choose_learning_order(classes: Ints, times: Sequence[float]) -> tuple[Ints, str]:
    """The rows in learning order, and its name: by date, as read, or mixed if a class leads."""
    order, name = np.arange(len(classes)), "as read"
    dated = np.flatnonzero(~np.isnan(times))
    if len(dated) >= _MIN_DATED_FRACTION * len(classes):
        # A message with no date goes between its neighbours.
        filled = np.interp(order, dated, np.take(times, dated))
        order, name = filled.argsort(kind="stable"), "by date"
    ordered_classes = classes[order]
    progress: Floats = np.empty(len(order))
    lowest, highest = np.ones(len(order)), np.zeros(len(order))
    for class_ in np.unique(classes):
        mask = ordered_classes == class_
        fractions = mask.cumsum() / mask.sum()
        progress[mask] = fractions[mask] - 0.5 / mask.sum()
        lowest, highest = np.minimum(lowest, fractions), np.maximum(highest, fractions)
    if (highest - lowest).max() <= _MAX_LEAD:
        return order, name
    return order[progress.argsort(kind="stable")], "mixed"
