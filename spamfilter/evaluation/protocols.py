"""Online and train/test evaluation, with the learner that `train` uses."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from spamfilter._support.arrays import Floats, Ints, find_distinct
from spamfilter._support.workers import Workers
from spamfilter.evaluation.corpus import Corpus
from spamfilter.features.extract import Readings
from spamfilter.labels import SPAM
from spamfilter.mail.document import normalize_message, read_document
from spamfilter.model.results import Result
from spamfilter.model.scoring import Scorer, get_scorer
from spamfilter.settings import Cutoffs

ERRORS_PER_LABEL = 6

type Split = tuple[Ints, Ints]
"""The training rows and the test rows."""


class Prediction(NamedTuple):
    row: int
    predicted_class: int
    """The most probable class, whatever the cut-offs; negative if there is none."""
    result: Result
    """With `explain`, it has evidence if it is among those of `find_worst_errors`."""
    abstains: bool
    """Whether the model had too few messages to give any verdict but `unsure`."""


def evaluate_online(
    corpus: Corpus, cutoffs: Cutoffs, order: Ints | None = None, *, explain: bool = False
) -> Iterator[Prediction]:
    """Classify each message in turn, and then learn it: the TREC protocol."""
    model = corpus.make_empty_model()
    all_rows = np.arange(len(corpus.rows))
    ids = [find_distinct(each.matrix.ids) for _, each in corpus.iterate_batches(all_rows)]
    model.reserve(find_distinct(np.concatenate(ids)), np.sort(corpus.keys), len(corpus.labels))
    for rows in (all_rows if order is None else order)[:, None]:
        ((_, readings),) = corpus.iterate_batches(rows)
        yield from _predict_batch(corpus, get_scorer(model), cutoffs, explain, rows, readings)
        corpus.train_model(model, rows)
    model.close()


def evaluate_holdout(
    corpus: Corpus, cutoffs: Cutoffs, split: Split, *, explain: bool = False
) -> list[Prediction]:
    """Train on the first rows of `split`, and classify the second."""
    with closing(corpus.make_empty_model()) as model:
        corpus.train_model(model, split[0])
        predict = partial(_predict_batch, corpus, get_scorer(model), cutoffs, explain)
        return [each for batch in corpus.iterate_batches(split[1]) for each in predict(*batch)]


def evaluate_splits(
    corpus: Corpus, cutoffs: Cutoffs, splits: Sequence[Split], jobs: int | None, *, explain: bool
) -> list[Prediction]:
    """The predictions for the test rows of all splits, in the order of the rows."""
    evaluate_split = partial(evaluate_holdout, corpus, cutoffs, explain=explain)
    predictions = chain.from_iterable(Workers(jobs).map(evaluate_split, splits, worth_starting=2))
    return sorted(predictions, key=lambda prediction: prediction.row)


def find_worst_errors(true_classes: Ints, predicted_classes: Ints, scores: Floats) -> Iterator[int]:
    """For each class, the indices of its ERRORS_PER_LABEL most confident errors."""
    errors = np.flatnonzero(true_classes != predicted_classes)
    errors = errors[(-abs(scores[errors])).argsort(kind="stable")]
    for class_ in sorted(set(true_classes[errors].tolist())):
        yield from errors[true_classes[errors] == class_][:ERRORS_PER_LABEL].tolist()


def _predict_batch(
    corpus: Corpus, scorer: Scorer, cutoffs: Cutoffs, explain: bool, rows: Ints, readings: Readings
) -> list[Prediction]:
    joints = scorer.compute_log_joints(readings)
    results = scorer.make_results(joints, cutoffs)
    if SPAM in corpus.labels and len(corpus.labels) == 2:
        # A score of 0, as from an empty model, is ham.
        spam = corpus.labels.index(SPAM)
        classes = [spam if result.score > 0 else 1 - spam for result in results]
    elif scorer.can_compare:
        classes = [corpus.labels.index(scorer.labels[best]) for best in joints.argmax(axis=1)]
    else:
        classes = [-1] * len(results)
    if explain and corpus.items:
        scores = np.array([result.score for result in results])
        for index in find_worst_errors(corpus.classes[rows], np.array(classes), scores):
            document = read_document(*normalize_message(corpus.items[rows[index]].content))
            evidence = scorer.explain(readings.get_row(index), document)
            results[index] = results[index]._replace(evidence=evidence)
    return [
        Prediction(*row, scorer.abstains)
        for row in zip(rows.tolist(), classes, results, strict=True)
    ]
