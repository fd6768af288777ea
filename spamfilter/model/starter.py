"""The starter: a read-only text model and a logistic model of relations, beneath the user's own.

docs/starter.md has the formulas.
"""

import os
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from spamfilter._support.arrays import Floats, Ints, sum_rows_as_floats
from spamfilter.features.matrix import KINDS, WEIGHTS, CountMatrix, Kind
from spamfilter.features.tokenizer import Tokenizer, compute_relation_ids
from spamfilter.hyperparameters import Hyperparameters
from spamfilter.labels import HAM, SPAM
from spamfilter.mail.document import Document
from spamfilter.model.weight_table import WeightTable, find_known
from spamfilter.naive_bayes.weighted import WeightedNB
from spamfilter.storage.model import StoredModel
from spamfilter.storage.tables import SortedTable

STARTER_PATH = os.path.join(os.path.dirname(os.path.dirname(__file__)), "starter.db")
_UNKNOWN_WORD_COUNT = 3  # added to every text, so that a few known words do not identify a language
# Function words that are no words in the starter's other languages. They are at least
# _ENGLISH_SHARE of the distinct words of nearly every English text.
_ENGLISH_WORDS = """
    the and you your for this that with it be are have our or from at not if can by been but they
    what would there about out up any more here please thanks my to when how some just get were
"""
_ENGLISH_SHARE = 0.08
_IS_WORD = np.equal(KINDS, Kind.WORD.value)
_IS_SINGLE_RELATION = np.equal(KINDS, Kind.RELATION.value)


class StarterTerms(NamedTuple):
    """The text score of a row is `text_scales` times the sum of its `text_terms`."""

    text_terms: Floats
    """For each entry."""
    text_scales: Floats
    relation_entries: Ints
    """The indices of the entries that are relations."""
    relation_terms: Floats
    """For each of those."""
    text_scores: Floats
    relation_scores: Floats


class Starter:
    def __init__(self, model: StoredModel, version: int, parameters: Hyperparameters) -> None:
        """For matrices of the feature version `version`."""
        self._parameters, self._scale = parameters, model.metadata.get("starter_scale") or 1
        assert isinstance(model.estimator, WeightedNB)
        self._estimator = model.estimator
        self._text_weights = _get_text_weights(is_same_version=version == model.settings.edition)
        if Starter not in model.cache:
            relations: Mapping[str, float] = model.metadata.get("relation_weights", {})
            ids = np.append(-1, compute_relation_ids(list(relations)))  # -1 keeps it non-empty
            weights = np.array([0.0, *relations.values()])[ids.argsort()]
            index = SortedTable.from_keys(np.sort(ids), 0)
            model.cache[Starter] = WeightTable(model, [HAM, SPAM]), index, weights
        self.weights, self._relation_index, self._relation_weights = model.cache[Starter]

    def compute_terms(
        self, matrix: CountMatrix, ids: Ints, values: Ints, log_ratios: Floats
    ) -> StarterTerms:
        """`log_ratios` are each entry's in `weights`."""
        indptr, parameters = matrix.indptr, self._parameters
        weights = self._text_weights.take(values)
        text_terms = weights * log_ratios
        sums = sum_rows_as_floats(text_terms, indptr)

        (words,) = _IS_WORD.take(values).nonzero()
        word_weights, word_ids, bounds = weights[words], ids[words], words.searchsorted(indptr)
        sizes = sum_rows_as_floats(word_weights, bounds) + _UNKNOWN_WORD_COUNT
        coverage = sum_rows_as_floats(word_weights * find_known(log_ratios[words]), bounds) / sizes
        scales = self._estimator.compute_scales(sum_rows_as_floats(weights * weights, indptr))
        scales *= self._scale * _compute_ramp(coverage, *parameters.starter_coverage)
        # Other languages are known from too few spam examples for their words to prove ham.
        english_ids = _compute_english_ids()
        is_english = english_ids.take(english_ids.searchsorted(word_ids), mode="clip") == word_ids
        english_shares = sum_rows_as_floats(word_weights * is_english, bounds) / sizes
        foreignness = _compute_ramp(english_shares, _ENGLISH_SHARE, _ENGLISH_SHARE / 2)
        scales /= 1 + foreignness * np.maximum(-scales * sums, 0)

        (entries,) = _IS_SINGLE_RELATION.take(values).nonzero()
        rows, is_found = self._relation_index.find(ids.take(entries))
        relation_terms = self._relation_weights.take(rows) * is_found
        relation_scores = sum_rows_as_floats(relation_terms, entries.searchsorted(indptr))
        return StarterTerms(
            text_terms, scales, entries, relation_terms, scales * sums, relation_scores
        )

    def compute_coefficients(self, handover: Floats) -> tuple[Floats, Floats]:
        """Of the text and relation scores, as `handover` goes from 0 (empty model) to 1 (ready)."""
        parameters = self._parameters
        alone = parameters.starter_only_relation_scale
        return (
            1 + handover * (parameters.starter_text_scale - 1),
            alone + handover * (parameters.starter_relation_scale - alone),
        )


def _compute_ramp(values: Floats, start: float, end: float) -> Floats:
    """0 at `start`, 1 at `end`, and constant beyond them."""
    ramp: Floats = np.minimum(np.maximum((values - start) / (end - start), 0.0), 1.0)
    return ramp


@cache
def _compute_english_ids() -> Ints:
    """In ascending order."""
    return Tokenizer(rich=False, headers=False).transform([Document(_ENGLISH_WORDS)]).ids


@cache
def _get_text_weights(*, is_same_version: bool) -> Floats:
    """By value: the feature weight, for the kinds that the text model has learned."""
    kinds = [Kind.TEXT, Kind.WORD, Kind.SUBJECT, Kind.LINK, Kind.SHAPE, Kind.AFFIX]
    kinds += [Kind.MEASURE, Kind.SPELLING] * is_same_version
    weights: Floats = WEIGHTS * np.tile([kind in kinds for kind in range(16)], len(WEIGHTS) // 16)
    return weights


@cache
def open_shipped_starter() -> StoredModel:
    starter = StoredModel(STARTER_PATH, {})
    with starter.reading():
        return starter
