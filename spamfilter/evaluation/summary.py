"""The metrics of one evaluation, and the differences between several."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from spamfilter._support.arrays import Floats, Ints
from spamfilter.evaluation.confusion import Confusion
from spamfilter.evaluation.cutoff_table import compute_cutoff_table, format_cutoff_rows
from spamfilter.evaluation.protocols import Prediction
from spamfilter.evaluation.ranking import Ranking
from spamfilter.labels import SPAM, UNSURE

RESAMPLE_COUNT = 200
# JSON key: (display name, format specification, unit)
METRICS = {
    "accuracy": ("accuracy", ".2%", ""),
    "one_minus_roca_percent": ("(1-ROCA)%", ".3f", ""),
    "spam_missed_percent": ("spam missed at 0.1% false positives", ".2f", "%"),
}

type Summary = dict[str, Any]
"""Metrics under the keys that `--json` prints."""


class Evaluation:
    """Predictions as arrays, in the order given."""

    def __init__(
        self, labels: list[str], classes: Ints, predictions: Sequence[Prediction], seed: int = 0
    ) -> None:
        """`classes` has each row's true label, as an index into `labels`."""
        self.labels, self.predictions, self.seed = labels, predictions, seed
        self.true_classes = classes[[each.row for each in predictions]]
        self.predicted_classes = np.array([each.predicted_class for each in predictions])
        self.scores = np.array([each.result.score for each in predictions])
        self.probabilities = np.array([each.result.probability for each in predictions])
        self.is_correct = self.true_classes == self.predicted_classes
        self.is_spam = np.array([label == SPAM for label in labels])[self.true_classes]
        self.ranking = Ranking.of(self.scores, self.is_spam)

    @cached_property
    def summary(self) -> Summary:
        summary = Confusion(self.labels, self.true_classes, self.predicted_classes).summary()
        summary |= self._compute_metrics(np.arange(len(self.scores)))
        summary["verdicts"] = self._count_verdicts()
        summary["intervals"] = {key: _compute_interval(v) for key, v in self.bootstrap.items()}
        if self.ranking.has_both_classes:
            # While a model abstains, no cut-off makes its verdict spam.
            abstains = [each.abstains for each in self.predictions]
            values = np.where(abstains, -1, self.probabilities)
            table = compute_cutoff_table(values[~self.is_spam], values[self.is_spam])
            summary["cutoffs"] = list(table)
        return summary

    @cached_property
    def bootstrap(self) -> dict[str, Floats]:
        """Each metric on each resample. Evaluations of the same rows draw the same resamples."""
        rng, count = np.random.default_rng(self.seed), len(self.scores)
        samples = defaultdict(list)
        for _ in range(RESAMPLE_COUNT):
            for key, value in self._compute_metrics(rng.integers(count, size=count)).items():
                samples[key].append(value)
        return {key: np.array(values) for key, values in samples.items()}

    def _compute_metrics(self, rows: Ints) -> dict[str, float]:
        metrics = {"accuracy": float(self.is_correct[rows].mean())}
        if (ranking := self.ranking.select(rows)).has_both_classes:
            metrics["one_minus_roca_percent"] = ranking.compute_one_minus_roca_percent()
            metrics["spam_missed_percent"] = ranking.compute_spam_missed_percent()
        return metrics

    def _count_verdicts(self) -> dict[str, dict[str, int]]:
        verdicts = [each.result.verdict for each in self.predictions]
        counts = Counter(zip(self.true_classes.tolist(), verdicts, strict=True))
        return {
            label: {verdict: counts[class_, verdict] for verdict in [*self.labels, UNSURE]}
            for class_, label in enumerate(self.labels)
        }


def summarize_methods(evaluations: Mapping[str, Evaluation]) -> Summary:
    """The first method's summary, and if there are several, all of them and their differences."""
    summaries = {method: evaluation.summary for method, evaluation in evaluations.items()}
    differences = []
    for first, second in combinations(evaluations, 2):
        minuends, subtrahends = evaluations[first].bootstrap, evaluations[second].bootstrap
        values = {key: summaries[first][key] - summaries[second][key] for key in minuends}
        intervals = {key: _compute_interval(minuends[key] - subtrahends[key]) for key in minuends}
        differences.append({"method": first, "baseline": second, **values, "intervals": intervals})
    comparison = {"methods": summaries, "differences": differences} if differences else {}
    return next(iter(summaries.values())) | comparison


def _compute_interval(samples: Floats) -> list[float]:
    return [float(bound) for bound in np.percentile(samples, [2.5, 97.5])]


def format_tables(summary: Summary) -> Iterator[tuple[str, list[list[Any]]]]:
    """The title and rows of each table that the text output and the report share."""
    methods = summary.get("methods", {})
    keys = list(summary["intervals"])
    if methods:
        rows = [[METRICS[k][0], *(_format_value(k, m[k]) for m in methods.values())] for k in keys]
        yield "Methods", [["", *methods], *rows]
        for pair in summary["differences"]:
            title = f"{pair['method']} minus {pair['baseline']}, with paired intervals"
            yield title, _format_interval_rows(pair, sign="+")
    else:
        yield "Metrics, with bootstrap intervals", _format_interval_rows(summary)
        rows = [[label, *counts.values()] for label, counts in summary["verdicts"].items()]
        yield "Verdicts at the cut-offs", [["true \\ verdict", *summary["verdicts"], UNSURE], *rows]
    for method, metrics in (methods or {summary["method"]: summary}).items():
        if "cutoffs" in metrics:
            title = f"Cut-offs for {method}, by target false positive rate"
            yield title, format_cutoff_rows(metrics["cutoffs"])


def _format_interval_rows(summary: Summary, sign: str = "") -> list[list[str]]:
    rows = [["", "value", "95% interval"]]
    for key, interval in summary["intervals"].items():
        value, low, high = (_format_value(key, each, sign) for each in (summary[key], *interval))
        rows.append([METRICS[key][0], value, f"{low} to {high}"])
    return rows


def _format_value(key: str, value: float, sign: str = "") -> str:
    _, specification, unit = METRICS[key]
    return f"{value:{sign}{specification}}{unit}"
