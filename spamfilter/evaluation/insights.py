"""What the report adds to the metrics: the learning curve and the top features."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice, pairwise

import numpy as np

from spamfilter._support.arrays import Floats, Ints
from spamfilter.evaluation.corpus import Corpus
from spamfilter.evaluation.protocols import Split, evaluate_holdout
from spamfilter.evaluation.summary import Evaluation
from spamfilter.features.matrix import KINDS, Kind
from spamfilter.hyperparameters import DEFAULTS
from spamfilter.mail.document import normalize_message, read_document
from spamfilter.model.scoring import get_scorer
from spamfilter.naive_bayes.probability import find_top_features
from spamfilter.settings import Cutoffs

TOP_FEATURE_COUNT = 15
_CANDIDATE_COUNT = 1000

type LearningCurve = list[tuple[int, float]]
"""(training set size, error rate) points."""


def compute_learning_curve(
    corpus: Corpus, evaluation: Evaluation, split: Split | None
) -> LearningCurve:
    """Error rates as the training set doubles: on the test rows of `split`, or if None, online."""
    if split is None:
        is_error = ~evaluation.is_correct
        ranges = pairwise([0, *_list_training_sizes(len(is_error))])
        return [(end, float(is_error[start:end].mean())) for start, end in ranges]
    training, test = np.random.default_rng(evaluation.seed).permutation(split[0]), split[1]
    curve = []
    for size in _list_training_sizes(len(training)):
        predictions = evaluate_holdout(corpus, Cutoffs(), (training[:size], test))
        is_error = corpus.classes[test] != [each.predicted_class for each in predictions]
        curve.append((size, float(is_error.mean())))
    return curve


def _list_training_sizes(total: int) -> list[int]:
    sizes = (total >> shift for shift in range(7, 0, -1))
    return [*(size for size in sizes if size >= DEFAULTS.min_class_size), total]


def find_top_tokens(corpus: Corpus, rows: Ints) -> dict[str, list[tuple[str, float]]]:
    """For each label, the tokens with the highest log ratio in a model trained on `rows`."""
    with closing(corpus.make_empty_model()) as model:
        corpus.train_model(model, rows)
        scorer, table = get_scorer(model), model.read_pooled_table()
        weights = scorer.weights.compute_weights(table.values)
    if not scorer.can_compare:
        return {}
    top_features = find_top_features(np.pad(weights.T, ((1, 0), (0, 0))), _CANDIDATE_COUNT)
    return {
        label: list(
            islice(_name_features(corpus, rows, table.keys[columns], ratios), TOP_FEATURE_COUNT)
        )
        for label, (columns, ratios) in zip(scorer.labels, top_features, strict=True)
    }


def _name_features(
    corpus: Corpus, rows: Ints, ids: Ints, ratios: Floats
) -> Iterator[tuple[str, float]]:
    """The model holds only hashes, so each name comes from a message that has the feature."""
    assert corpus.items
    row_of_feature: dict[int, int] = {}
    for batch, (matrix, *_) in corpus.iterate_batches(rows):
        mask = np.isin(matrix.ids, ids)
        if corpus.tokenizer.weighted:  # an affix, say, is named after a word but is not that word
            mask &= np.isin(KINDS.take(matrix.values), [*range(Kind.MEASURE), Kind.RELATION])
        entry_rows = batch.repeat(matrix.lengths)[mask]
        row_of_feature.update(zip(matrix.ids[mask].tolist(), entry_rows.tolist(), strict=True))
    for feature, ratio in zip(ids.tolist(), ratios.tolist(), strict=True):
        if (row := row_of_feature.get(feature)) is not None:
            document = read_document(*normalize_message(corpus.items[row].content))
            yield corpus.tokenizer.get_feature_names(document)[feature][0], ratio
