"""Learning, forgetting, undoing and auditing. docs/model.md has the formulas.

The textbook methods add 1 for each message. In the weighted method a call takes one of two ways:

- A corpus is fitted together with the replay buffer, so that the order of training does not matter
  and each label is checked against the rest.
- A few messages, given to a ready model, are corrections. Each label is taken to be right, and is
  kept from spreading to other mail.
"""

import warnings
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from spamfilter._support.arrays import Bools, Floats, Ints, make_distinct, sum_rows
from spamfilter.errors import ApproximateForgetWarning, InputError
from spamfilter.features.matrix import (
    IS_RELATION,
    SIZE_TERMS,
    WEIGHTS,
    CountMatrix,
    Sparse,
)
from spamfilter.labels import HAM, SPAM, InferredLabel
from spamfilter.model.correction import Correction, has_relations
from spamfilter.model.counts import CountUpdater
from spamfilter.model.results import Learned
from spamfilter.model.spool import Spool, read_ahead
from spamfilter.naive_bayes.weighted import (
    Batch,
    Fit,
    SampleWeightSolver,
    WeightedNB,
)
from spamfilter.storage.history import MAX_CALLS, TrainingCall
from spamfilter.storage.model import UNIT, IndexEntries, Origin, StoredModel

_MAX_WORKING_COUNTS = 1 << 25


class _FitMode(Enum):
    """How some of a model's messages get new weights."""

    FIT = auto()
    """From 0. They are most of the model, so every label is checked."""
    PARTIAL_FIT = auto()
    """From 0. A label that has a weight stands, as the messages that support it may be absent."""
    UPDATE = auto()
    """Likewise, but from their present weights. They are too few to make up for any loss."""


class TrainingSet(NamedTuple):
    """The labels of the spool's rows."""

    labels: Sequence[str]
    """May be `InferredLabel`s."""
    label_indices: Ints
    sample_weights: Floats | None = None


class Learner:
    """Makes one change, inside `model.writing()`. Messages are rows of the spool."""

    def __init__(
        self, model: StoredModel, spool: Spool, starter: StoredModel | None = None
    ) -> None:
        self._model, self._spool, self._starter = model, spool, starter
        self._parameters, self._counts = model.hyperparameters, CountUpdater(model, spool)

    def learn(
        self, data: TrainingSet, via: str, *, corrections: bool = False, repeats: bool = False
    ) -> Learned:
        model, spool = self._model, self._spool
        if repeats or not model.is_weighted:
            spool.digests[:] = make_distinct(spool.digests)
        rows, given = self._make_entries(data)
        held = self._counts.get_entries(rows)
        is_few = corrections or len(rows) <= self._parameters.max_correction_count
        is_correction = is_few and model.is_weighted and self._is_ready_for(given.classes)
        is_explicit, is_known = given.origins == Origin.EXPLICIT, given.classes == held.classes
        is_new = ~is_known & (is_explicit | ~self._find_explicit(held))
        # Marking a message again overrules any doubt about its label.
        for index in np.flatnonzero(is_known & is_explicit & is_correction):
            correction = self._prepare_correction(rows[index], given.classes[index])
            is_new[index] = not correction.is_satisfied()
        self._confirm_labels(rows[is_explicit & ~is_new], held.select(is_explicit & ~is_new))

        new_count = int(is_new.sum())
        moved_count = int((is_new & ~is_known & (held.classes >= 0)).sum())
        learned = Learned(new_count - moved_count, moved_count, len(data.label_indices) - new_count)
        if new_count:
            given, held = given.select(is_new), held.select(is_new)
            learned.doubted = self._run_call(rows[is_new], given, held, via, is_correction)
        if is_few and spool.senders:
            self._mark_senders(np.sort(rows[is_explicit]))
        return learned

    def forget(self) -> int:
        """Remove those of the messages that the model has, and return how many that was."""
        model, rows = self._model, self._spool.find_distinct_rows()
        forgotten_count = inexact_count = 0
        while len(rows := rows[self._counts.get_entries(rows).classes >= 0]):
            inexact_count += self._counts.remove(rows)
            forgotten_count += len(rows)
            self._spool.digests[rows] += 1  # where a repeat would be
        while (call := model.history.get_latest_call()) and not call.held:
            self._counts.undo_call(call)
        if inexact_count:
            model.mask_counts(lambda _: np.array(model.class_sizes) > 0)
        if inexact_count and model.feature_count:
            warnings.warn(
                f"the result is approximate: {inexact_count:,} of the messages were learned by an "
                "earlier release, which read mail differently and did not store their features",
                ApproximateForgetWarning,
                stacklevel=3,
            )
        return forgotten_count

    def undo(self, number: int | None) -> TrainingCall:
        history = self._model.history
        call = history.get_latest_call() if number is None else history.get_call(number)
        if not call:
            which = "to undo" if number is None else f"{number} among the last {MAX_CALLS:,}"
            raise InputError(f"there is no training call {which}; `forget` takes out any message")
        if call.undone:
            raise InputError(f"call {call.number} is undone already")
        self._counts.undo_call(call)
        return call

    def audit(self, classes: Ints) -> Fit:
        """For each row, by the other rows alone. The model must be empty."""
        digests = self._spool.digests
        digests += classes  # a repeat is no evidence, but under another label it is a new claim
        rows = self._spool.find_distinct_rows()
        entries = IndexEntries.make_absent(len(rows))._replace(classes=classes[rows])
        fit = self._fit_weights(rows, entries, np.bincount(entries.classes).tolist(), _FitMode.FIT)
        return Fit(*(column[digests[rows].searchsorted(digests)] for column in fit))

    def _make_entries(self, data: TrainingSet) -> tuple[Ints, IndexEntries]:
        """Of a repeated message, the last explicit label decides, or else the last."""
        classes = np.array([self._model.add_class(str(label)) for label in data.labels], np.intp)
        is_inferred = np.array([isinstance(label, InferredLabel) for label in data.labels])
        origins = np.where(is_inferred, Origin.INFERRED, Origin.EXPLICIT)[data.label_indices]
        rows = self._spool.find_distinct_rows(priorities=origins)
        entries = IndexEntries.make_absent(len(rows))
        if data.sample_weights is not None:
            entries.extra_multiplicities[:] = (data.sample_weights[rows] * UNIT).round() - UNIT
        return rows, entries._replace(
            classes=classes[data.label_indices[rows]], origins=origins[rows]
        )

    def _find_explicit(self, entries: IndexEntries) -> Bools:
        """Earlier formats record no origin, but there a small call was the user's own doing."""
        is_explicit: Bools = entries.origins == Origin.EXPLICIT
        is_unrecorded = (entries.origins == Origin.UNRECORDED) & (entries.classes >= 0)
        if is_unrecorded.any():
            limit, calls = self._parameters.max_correction_count, self._model.history.find_calls()
            small = [call.number for call in calls if sum(call.messages.values()) <= limit]
            is_explicit |= is_unrecorded & np.isin(entries.calls, small)
        return is_explicit

    def _is_ready_for(self, classes: Ints) -> bool:
        """Whether the model knows these classes, and a second one, well enough to be corrected."""
        sizes = np.array(list(self._model.get_pooled_sizes().values()))
        is_large = sizes >= self._parameters.min_class_size
        return bool(is_large[classes].all() and is_large.sum() > 1)

    def _confirm_labels(self, rows: Ints, held: IndexEntries) -> None:
        if (held.origins != Origin.EXPLICIT).any():
            self._counts.replace(
                rows, held, held._replace(origins=np.full(len(rows), Origin.EXPLICIT))
            )

    def _run_call(
        self, rows: Ints, given: IndexEntries, held: IndexEntries, via: str, is_correction: bool
    ) -> int:
        """Returns how many labels are suspected."""
        model, counts = self._model, self._counts
        sizes = enumerate(np.bincount(given.classes).tolist())
        call = model.begin_call(via, {model.labels[class_]: n for class_, n in sizes if n})
        counts.remove(rows[held.classes >= 0], displaced_by=call)
        stale = []
        if model.is_weighted:
            min_growth = self._parameters.replay_growth if is_correction else 0
            stale = counts.find_stalest(self._parameters.replay_factor * len(rows) ** 2, min_growth)
            rows = self._drop_unmatched_relations(rows, given.classes, call)
        given = given._replace(
            weights=np.full(len(rows), 0 if model.is_weighted else 1),
            calls=np.full(len(rows), call),
        )
        counts.replace(rows, IndexEntries.make_absent(len(rows)), given)
        replayed = counts.load_for_replay(stale)
        counts.store_examples(rows, given.classes, held)
        is_partial = len(rows) + len(stale) < sum(model.get_pooled_sizes().values()) // 2
        if is_correction or (is_partial and len(rows) <= self._parameters.max_correction_count):
            self._refit(replayed, _FitMode.UPDATE)
            replayed = replayed[:0]
        suspected_count = 0
        if is_correction:
            for index, row in enumerate(rows):
                correction = self._prepare_correction(row, given.classes[index])
                multiplicity = 1 + given.extra_multiplicities[index] / UNIT
                counts.set_weight(row, *correction.solve(multiplicity))
        elif model.is_weighted:
            fit_mode = _FitMode.PARTIAL_FIT if is_partial else _FitMode.FIT
            suspected_count = self._refit(np.append(rows, replayed), fit_mode)
        counts.end_call(call)
        return suspected_count

    def _drop_unmatched_relations(self, rows: Ints, classes: Ints, call: int) -> Ints:
        """While the ham lacks relations, as in an older model, every relation would mean spam."""
        model, limit = self._model, self._parameters.min_class_size
        if not {HAM, SPAM} <= set(model.labels):
            return rows
        spam = np.flatnonzero(classes == model.labels.index(SPAM))
        if not len(spam):
            return rows
        new_ham = self._spool.read(rows[classes == model.labels.index(HAM)][:limit])
        matrices = [*(matrix for _, matrix in new_ham), *model.load_pooled_examples(HAM, limit)]
        is_current = np.concatenate(list(map(has_relations, matrices)))[:limit]
        if 2 * is_current.sum() >= len(is_current):
            return rows
        rows = rows.copy()
        for batch, matrix in self._spool.read(rows.copy(), spam[rows[spam].argsort()]):
            if (is_relation := IS_RELATION.take(matrix.values)).any():
                rows[batch] = self._spool.copy_rows(rows[batch], matrix.select(~is_relation))
                model.metadata["first_exact_call"] = call + 1
        return rows

    def _mark_senders(self, rows: Ints) -> None:
        senders = [self._spool.senders.get(row, 0) for row in rows.tolist()]
        digests, calls = self._spool.digests[rows], self._counts.get_entries(rows).calls
        marks = zip(senders, digests.tolist(), calls.tolist(), strict=True)
        self._model.history.add_marks(mark for mark in marks if mark[0])

    def _refit(self, rows: Ints, fit_mode: _FitMode) -> int:
        """Give messages new weights, and return how many of their labels are suspected."""
        if not len(rows):
            return 0
        before = self._counts.get_entries(rows)
        sizes = list(self._model.get_pooled_sizes().values())
        fit = self._fit_weights(rows, before, sizes, fit_mode)
        weights = np.ceil(fit.weights * UNIT).astype(int)
        self._counts.replace(rows, before, before._replace(weights=weights))
        return int((fit.posteriors < 0.5).sum())

    def _fit_weights(
        self, rows: Ints, entries: IndexEntries, sizes: list[int], fit_mode: _FitMode
    ) -> Fit:
        """The solver's columns are the top bits of the ids, which spares building a vocabulary.

        The few collisions only blur the margins; the model's own counts are exact.
        """
        model, spool, estimator = self._model, self._spool, self._model.estimator
        assert isinstance(estimator, WeightedNB)
        entry_count = spool.count_entries(rows)
        width = min(16 * entry_count, max(entry_count // 8, 1 << 20))
        bits = max(min(width, _MAX_WORKING_COUNTS // max(len(sizes), 2) - 1), 1).bit_length()
        solver = SampleWeightSolver(estimator, sizes, 1 << bits)

        def make_batch(documents: Ints, matrix: CountMatrix) -> Batch:
            values, indptr = matrix.values, matrix.indptr.astype(np.int32)
            columns = (matrix.entries >> np.uint64(64 - bits)).astype(np.int32)
            norms = estimator.compute_length_norms(sum_rows(SIZE_TERMS.take(values), indptr))
            return Batch(documents, Sparse(WEIGHTS.take(values), columns, indptr), norms)

        def read_batches(order: Ints) -> Iterator[Batch]:
            batches = (make_batch(*each) for each in spool.read(rows, order))
            return read_ahead(batches, len(order))

        if model.feature_count or model.base:
            for documents, matrix in spool.read(rows, rows.argsort()):
                counts = model.get_pooled_counts(matrix.ids)
                (known,) = counts.any(axis=1).nonzero()
                columns = make_batch(documents, matrix).rows.indices[known]
                solver.set_counts(columns, counts[known] / UNIT)
        order, classes, weights = spool.shuffle(rows), entries.classes, entries.weights / UNIT
        multiplicities = 1 + entries.extra_multiplicities / UNIT
        is_verified = (entries.weights > 1) & (fit_mode is not _FitMode.FIT)
        if fit_mode is _FitMode.UPDATE:
            return solver.update(read_batches(order), classes, multiplicities, is_verified, weights)
        for documents, counted, _ in read_batches(np.flatnonzero(weights)):
            solver.add_rows(counted, classes[documents], -weights[documents])
        return solver.fit(lambda: read_batches(order), classes, multiplicities, is_verified)

    def _prepare_correction(self, row: int, class_: int) -> Correction:
        return Correction(self._model, self._starter, self._spool.get_readings(row), class_)
