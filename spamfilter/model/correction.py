"""The features and the weight with which one marked message gets the target margin.

Correctly classified mail adds no counts, so a list's headers may have been in a thousand ham and
still be outweighed by one wrong mark. A message that the model contradicts therefore counts only
through the features that are rare in the stored messages of the other classes.
"""

import numpy as np

from spamfilter._support.arrays import Bools, Floats, sum_rows
from spamfilter.features.extract import Readings
from spamfilter.features.matrix import IS_RELATION, KINDS, SIZE_TERMS, WEIGHTS, CountMatrix, Kind
from spamfilter.labels import SPAM
from spamfilter.model.scoring import get_scorer
from spamfilter.naive_bayes.weighted import (
    WeightedNB,
    compute_errors,
    compute_margins,
    compute_prior_offsets,
)
from spamfilter.storage.model import UNIT, StoredModel

_MAX_COUNT = 1 << 30  # counts have 32 bits
# The search grid, in 1/UNIT. The largest leaves room for 32 such corrections of one feature.
_CANDIDATE_WEIGHTS = 2.0 ** np.arange(3, 26, 2)
_MASK_WIDENINGS = 1, 2, 4, 8
_PREFILTER_BITS = 18


class Correction:
    def __init__(
        self, model: StoredModel, starter: StoredModel | None, readings: Readings, class_: int
    ) -> None:
        """`readings` has one message, which the counts of `model` must lack for `solve`."""
        model.cache.clear()  # the counts have changed within this transaction
        self._model, self._class, self._parameters = model, class_, model.hyperparameters
        self._scorer = get_scorer(model, starter)
        # A second reading is learned only if it could decide the score against the label.
        may_decide = (readings.seconds or readings.texts) and model.labels[class_] != SPAM
        seconds = self._scorer.resolve_readings(readings).seconds.values() if may_decide else ()
        self._rows = CountMatrix.from_rows([readings.matrix.entries, *(x.entries for x in seconds)])
        self._counts = model.get_pooled_counts(self._rows.ids)
        self._target = self._parameters.target_margin
        # Beside a body, a second reading counts only above a threshold, so even odds suffice.
        self._allowances = np.array([0, *(self._target * each.has_body for each in seconds)])

    def is_satisfied(self) -> bool:
        """Whether the message already has at least half of the target margin."""
        return self._compute_margin(0) >= self._target / 2

    def _compute_margin(self, weight: float) -> float:
        """Of the label, by the whole score, were the message added with this weight."""
        return float(self._compute_margins(np.array([weight]), np.ones(len(self._counts), bool))[0])

    def solve(self, multiplicity: float) -> tuple[int, CountMatrix | None]:
        """The weight, and the features if they are not just the message's first reading."""
        own_margin, usual_weight = self._compute_usual_weight()
        usual_weight = int(np.ceil(usual_weight * multiplicity))
        needs_mask = own_margin < 0 or len(self._rows) > 1
        if not needs_mask and self._compute_margin(usual_weight) >= self._target:
            return usual_weight, None
        room = max(_MAX_COUNT - int(self._counts.max(initial=0)), 1)
        weights = np.maximum(_CANDIDATE_WEIGHTS, usual_weight).clip(max=room)
        is_counted = np.ones(len(self._counts), bool)
        frequencies = self._measure_frequencies() if needs_mask else None
        # A message of common words has only their combination to itself, so its mask is widened.
        for widening in _MASK_WIDENINGS if needs_mask else (1,):
            if frequencies is not None:
                is_counted = self._make_mask(frequencies, own_margin, widening)
            margins = np.maximum.accumulate(self._compute_margins(weights, is_counted))
            if margins[-1] >= self._target:
                break
        goal = min(self._target, margins[-1])
        end = int(margins.searchsorted(goal)) + 1
        weight = int(np.ceil(np.exp(np.interp(goal, margins[:end], np.log(weights[:end])))))
        if not needs_mask:
            return weight, None
        entries = self._rows.entries - (self._rows.values * ~is_counted).view(np.uint64)
        return weight, CountMatrix.from_rows([entries[np.unique(self._rows.ids, True)[1]]])

    def _compute_usual_weight(self) -> tuple[float, float]:
        """The margin by the model's own counts, and the weight that it would earn in a corpus."""
        estimator, parameters = self._model.estimator, self._parameters
        assert isinstance(estimator, WeightedNB)
        values, classes = self._rows.values[: self._rows.indptr[1]], np.array([self._class])
        sizes = SIZE_TERMS.take(values).sum(keepdims=True)
        log_counts = estimator.compute_log_weights(self._counts[: len(values)] / UNIT)
        joints = estimator.compute_scales(sizes) * (WEIGHTS.take(values) @ log_counts)[None]
        offsets = compute_prior_offsets(list(self._model.get_pooled_sizes().values()), parameters)
        (error,) = compute_errors(joints, classes, offsets, parameters)
        (norm,) = estimator.compute_length_norms(sizes)
        weight = UNIT * norm * error * (error >= parameters.min_error)
        return float(compute_margins(joints, classes)[0]), float(weight)

    def _compute_margins(self, weights: Floats, is_counted: Bools) -> Floats:
        """For each weight, the margin of the message's worse reading."""
        counts = self._counts[None].repeat(len(weights), axis=0)
        additions = np.where(is_counted, weights[:, None], weights[:, None] > 0)
        counts[:, :, self._class] += additions.astype(np.int32)
        readings = Readings(CountMatrix.from_rows(self._rows.split_rows() * len(weights)), {})
        joints = self._scorer.compute_log_joints(readings, lambda *_: np.concatenate(counts))
        class_ = self._scorer.labels.index(self._model.labels[self._class])
        margins = compute_margins(joints, np.full(len(joints), class_))
        worst: Floats = (margins.reshape(len(weights), -1) + self._allowances).min(axis=1)
        return worst

    def _make_mask(self, frequencies: Floats, margin: float, widening: float) -> Bools:
        """The milder the contradiction, the more common a counted feature may be."""
        floor, odds = self._parameters.mask_frequency * widening, np.exp(min(margin, 0))
        if self._model.labels[self._class] != SPAM:  # this label loses no mail by spreading
            odds = np.sqrt(odds)
        if odds <= floor:  # a near copy may come by another route, so routing must not carry it
            frequencies = np.where(KINDS.take(self._rows.values) == Kind.ROUTING, 1, frequencies)
        is_counted: Bools = frequencies <= max(odds, floor)
        return is_counted

    def _measure_frequencies(self) -> Floats:
        """For each entry, the share of other classes' stored messages that have its feature."""
        model, shift = self._model, np.uint64(64 - _PREFILTER_BITS)
        ids, inverse = np.unique(self._rows.ids, return_inverse=True)
        is_possible = np.zeros(1 << _PREFILTER_BITS, bool)
        is_possible[self._rows.entries >> shift] = True
        counts, message_count, with_relations = np.zeros(len(ids), int), 0, 0
        for label in set(model.labels) - {model.labels[self._class]}:
            for matrix in model.load_pooled_examples(label, self._parameters.replay_capacity):
                message_count += len(matrix)
                with_relations += int(has_relations(matrix).sum())
                # Most entries are ruled out by their top bits, much quicker than by a search.
                found = matrix.select(is_possible.take((matrix.entries >> shift).view(int))).ids
                columns = ids.searchsorted(found)
                counts += np.bincount(
                    columns[ids.take(columns, mode="clip") == found], minlength=len(ids)
                )
        # Messages of earlier formats have no relations. One match may be the message's own twin.
        totals = np.where(IS_RELATION.take(self._rows.values), with_relations, message_count)
        frequencies: Floats = (counts * (counts > 1))[inverse] / np.maximum(totals, 1)
        return frequencies


def has_relations(matrix: CountMatrix) -> Bools:
    found: Bools = sum_rows(IS_RELATION.take(matrix.values), matrix.indptr) > 0
    return found
