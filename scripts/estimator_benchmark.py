"""Time Vectorizer and MultinomialNB beside scikit-learn's pair, and compare their peak memory.

Each run is a new process on one core. Needs the `test` extra and the public corpora.
"""

import argparse
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import scipy.sparse  # noqa: F401 (so that neither side is timed importing it)
import workloads
from markdown_table import print_heading, print_row
from shared_corpora import find, unpack

from spamfilter.sources import Reader

SAME_WORDS = r"[^\W_]+|\S"
"""With this, CountVectorizer splits text in Latin script as Vectorizer does."""
WIDE_TEXTS = 250_000


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    columns: int


def make_estimators(pairs: bool) -> tuple[Any, Any]:
    from spamfilter import MultinomialNB, Vectorizer

    return Vectorizer(pairs=pairs), MultinomialNB()


def make_sklearn_estimators(pairs: bool, **options: str) -> tuple[Any, Any]:
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB

    return CountVectorizer(ngram_range=(1, 1 + pairs), **options), MultinomialNB()


def measure(factory: Callable[[bool], tuple[Any, Any]], corpus: Path, pairs: bool) -> Measurement:
    """Learn every text, and then classify every text."""
    texts, labels = [], []
    for item in Reader().labelled(corpus):
        texts.append(item.content.decode(errors="replace"))
        labels.append(item.label)
    vectorizer, model = factory(pairs)
    start = time.process_time()
    model.fit(vectorizer.fit_transform(texts), labels).predict(vectorizer.transform(texts))
    seconds = time.process_time() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return Measurement(seconds, megabytes, model.n_features_in_)


def compare(name: str, corpus: Path, pairs: bool, runs: int) -> None:
    factories = [
        make_estimators,
        partial(make_sklearn_estimators, token_pattern=SAME_WORDS),
        make_sklearn_estimators,
    ]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        measurements = list(
            pool.map(partial(measure, corpus=corpus, pairs=pairs), factories * runs)
        )
    own, same, default = (
        Measurement(
            *map(statistics.median_low, zip(*measurements[side :: len(factories)], strict=True))
        )
        for side in range(len(factories))
    )
    print_row(
        name + ", with pairs" * pairs,
        f"{own.columns:,} / {same.columns:,}",
        f"{own.seconds:.3f} / {same.seconds:.3f}",
        f"{own.megabytes:.0f} / {same.megabytes:.0f}",
        f"{same.seconds / own.seconds:.1f}",
        f"{default.seconds / own.seconds:.1f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="how many to take the median of")
    runs = parser.parse_args().runs
    sides = [f"{what}, ours / peer" for what in ("Columns", "Seconds", "MB")]
    print_heading("Texts", *sides, "Times as fast", "Against the peer's default words")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for title, corpus in ("SMS", find("sms/spam.csv")), ("Enron", unpack("enron", directory)):
            for pairs in False, True:
                compare(title, corpus, pairs, runs)
        workloads.write_wide_vocabulary(directory / "wide.csv", WIDE_TEXTS)
        compare("Generated", directory / "wide.csv", False, runs)


if __name__ == "__main__":
    main()
