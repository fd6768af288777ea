"""The spam cut-offs that meet some target false positive rates."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from spamfilter._support.arrays import Floats

TARGET_RATES = 0.05, 0.01, 0.005, 0.001
# The rule of three: 0 false positives in n ham bound the rate at 3 / n, with 95% confidence.
_MIN_EXPECTED_ERRORS = 3


def compute_cutoff_table(ham: Floats, spam: Floats) -> Iterator[dict[str, Any]]:
    """For each target, the cut-off with the highest recall, under the keys that `--json` prints.

    `ham` and `spam` are probabilities, which verdicts depend on, and not scores, which still differ
    where probabilities have saturated at 1.
    """
    descending = np.sort(ham)[::-1]
    for target in TARGET_RATES:
        lower = max(float(descending[int(target * len(ham))]), 0)
        upper = float(spam[spam > lower].min(initial=1))
        cutoff = _round_between(lower, upper) if lower < 1 else None
        min_ham_count = round(_MIN_EXPECTED_ERRORS / target)
        yield {
            "target_false_positive_rate": target,
            "spam_cutoff": cutoff,
            "false_positive_rate": cutoff and float((ham >= cutoff).mean()),
            "recall": cutoff and float((spam >= cutoff).mean()),
            "min_ham": min_ham_count,
            "enough_ham": len(ham) >= min_ham_count,
        }


def _round_between(lower: float, upper: float) -> float:
    """The midpoint, rounded to the fewest digits that keep it in (lower, upper]."""
    candidates = (float(f"{(lower + upper) / 2:.{digits}g}") for digits in range(1, 18))
    return next((value for value in candidates if lower < value <= upper), upper)


def format_cutoff_rows(table: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    rows = [["target", "--spam-cutoff", "false positives", "recall", ""]]
    for row in table:
        if (cutoff := row["spam_cutoff"]) is None:
            cells = ["none", "", "", "too much ham has probability 1"]
        else:
            note = "" if row["enough_ham"] else f"too little ham: needs {row['min_ham']:,}"
            cells = [cutoff, f"{row['false_positive_rate']:.2%}", f"{row['recall']:.2%}", note]
        rows.append([f"{row['target_false_positive_rate']:.1%}", *map(str, cells)])
    return rows
