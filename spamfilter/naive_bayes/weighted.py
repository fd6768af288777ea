"""Weighted naive Bayes, the default model: a document counts as much as the others misjudge it.

Plain naive Bayes adds 1 for each document, so features that always occur together are counted many
times over. Here they stop gaining once they explain their documents (the discriminative frequency
estimate of Su, Zhang, Ling and Matwin, ICML 2008).
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from spamfilter._support.arrays import (
    Bools,
    Csr,
    Floats,
    Ints,
    compute_offsets,
    concatenate_ranges,
    sum_rows,
)
from spamfilter.features.matrix import Sparse
from spamfilter.features.scan import mix_hash
from spamfilter.hyperparameters import DEFAULTS, Hyperparameters
from spamfilter.naive_bayes.base import BaseNB, Totals
from spamfilter.naive_bayes.validation import to_count_matrix

# Rows are weighted several at a time, for speed, once so many are known that one changes little.
_ROWS_PER_BATCH_ROW, _MAX_BATCH_ROWS, _ROWS_PER_UNIT_CHANGE = 16, 512, 64
_EM_ITERATIONS = 20
_OVERLAP_SHARE, _STRONG_CONTRADICTION = 0.1, -4
_MAX_DOUBTED_SHARE = 0.75  # wrong labels can make up half of a rare class
_ONE = np.float64(1)  # makes a sum double precision
_REFERENCE_SIZE = 200
"""The size at which the length norm is 1. It fixes the unit of stored counts."""


class WeightedNB(BaseNB):
    """Naive Bayes on feature presence, with a length norm and a fitted weight for each document.

        log P(c | d) = gain × norm(d) × Σ x(f) × log(1 + count(f, c) / α) + constant
        norm(d)      = ((1 + Σ x(f)²) / 200) ^ -0.55
        count(f, c)  = Σ weight(d), over the documents of class c that have f
        weight(d)    = norm(d) × σ(-0.375 m - prior offset) × P(the label is right | m)

    x(f) is the feature weight, and m the log odds of d's label by all the other documents.

    >>> #     cash, now, lunch
    >>> X = [[2,    1,   0],
    ...      [0,    1,   2]]
    >>> model = WeightedNB().fit(X, ["spam", "ham"])
    >>> model.feature_count_.round(1)
    array([[0. , 6.9, 6.9],
           [7.4, 7.4, 0. ]])

    For "cash", the log odds of spam are 0.12 × (2 / 200)^-0.55 × log(1 + 7.4 / 0.15):

    >>> np.diff(model.predict_log_proba([[1, 0, 0]])).round(1)
    array([[5.9]])
    """

    counts_presence = True

    def __init__(
        self,
        alpha: float = DEFAULTS.alpha,
        *,
        binary: bool = True,
        hyperparameters: Hyperparameters | None = None,
    ) -> None:
        """With `binary`, x(f) is 1 for any positive value of X. Without, it is that value."""
        self.alpha = alpha
        self.binary = binary
        self.hyperparameters = hyperparameters

    def compute_length_norms(self, sizes: Floats) -> Floats:
        """`sizes` are the documents' sums of squared feature weights."""
        parameters = self.hyperparameters or DEFAULTS
        norms: Floats = np.power((sizes + _ONE) / _REFERENCE_SIZE, -parameters.length_exponent)
        return norms

    def compute_scales(self, sizes: Floats) -> Floats:
        return (self.hyperparameters or DEFAULTS).gain * self.compute_length_norms(sizes)

    def compute_log_weights(self, counts: Floats | Ints, totals: Totals | None = None) -> Floats:
        logs: Floats = counts / self._get_alpha() + 1  # `log1p` takes several times as long
        np.log(logs, out=logs)
        return logs

    def compute_bias(self, totals: Totals) -> Floats:
        return np.zeros(len(totals.class_counts))

    def _to_events(self, X: Any) -> Csr:
        events = to_count_matrix(X, nonnegative_for=type(self).__name__).astype(float)
        events.sum_duplicates()
        events.eliminate_zeros()
        return events.sign() if self.binary else events

    def _count(self, events: Csr, classes: Ints, sample_weights: Floats) -> Floats:
        rows = Sparse(events.data.astype(np.float32), events.indices, events.indptr)
        norms = self.compute_length_norms(sum_rows(events.data**2, rows.indptr))
        # By content, so that the order of the rows does not matter.
        hashes = sum_rows(mix_hash(rows.indices.astype(np.uint64) + 1), rows.indptr)
        order = np.lexsort((classes, mix_hash(hashes)))
        shuffled = events[order]
        batch = Batch(order, Sparse(shuffled.data, shuffled.indices, shuffled.indptr), norms[order])
        sizes = self.class_count_ + np.bincount(classes, sample_weights, len(self.classes_))
        solver = SampleWeightSolver(self, sizes.tolist(), events.shape[1])
        solver.set_counts(np.arange(events.shape[1]), self.feature_count_.T)
        weights = solver.fit(lambda: [batch], classes, sample_weights).weights
        return super()._count(events.sign(), classes, weights)

    def _compute_log_joints(self, events: Csr) -> Floats:
        scales = self.compute_scales(sum_rows(events.data**2, events.indptr))
        joints: Floats = scales[:, None] * super()._compute_log_joints(events)
        return joints

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class Batch(NamedTuple):
    documents: Ints
    """The index of each row among all that are being fitted."""
    rows: Sparse
    """Feature weights, over the solver's columns."""
    norms: Floats


class Fit(NamedTuple):
    """For each document."""

    weights: Floats
    margins: Floats
    """The log odds of its label, by the other documents."""
    posteriors: Floats
    """The probability that its label is right."""


def compute_margins(joints: Floats, classes: Ints) -> Floats:
    """The log odds of each row's class against the likeliest other."""
    cells, others = (classes, np.arange(len(classes))), joints.T.copy()
    own, others[cells] = others[cells], -np.inf
    margins: Floats = own - others.max(axis=0)
    return margins


def compute_prior_offsets(class_sizes: Sequence[float], parameters: Hyperparameters) -> Floats:
    """For each class. A lone class gets an empty rival, so that there is an error to make."""
    sizes = np.array(class_sizes if len(class_sizes) > 1 else [*class_sizes, 0])
    offsets: Floats = parameters.prior_scale * (np.count_nonzero(sizes) > 1) * np.log1p(sizes)
    return offsets


def compute_errors(
    joints: Floats, classes: Ints, offsets: Floats, parameters: Hyperparameters
) -> Floats:
    """1 - softmax(margin_scale × joints + offsets), for each row's class."""
    logits = np.ascontiguousarray((parameters.margin_scale * joints + offsets).T)  # sums quickly
    odds = np.exp(logits - logits.max(axis=0))
    errors: Floats = 1 - odds[classes, np.arange(len(classes))] / odds.sum(axis=0)
    return errors


def compute_label_posteriors(log_odds: Floats, noise: Floats) -> Floats:
    """Bayes' rule for "the label is right", where a share `noise` of such labels is wrong."""
    posteriors: Floats = 1 / (1 + noise / (1 - noise) * np.exp(np.minimum(-log_odds, 50)))
    return posteriors


def _has_overlap(margins: Floats) -> bool:
    """Whether many labels are contradicted, but few strongly, as wrong labels would be."""
    negative_share = (margins < 0).mean()
    strong_share = (margins < _STRONG_CONTRADICTION).mean()
    return bool(negative_share > _OVERLAP_SHARE and strong_share < _OVERLAP_SHARE * negative_share)


class SampleWeightSolver:
    """Fits the documents' weights by coordinate descent on working counts."""

    def __init__(self, model: WeightedNB, class_sizes: Sequence[float], width: int) -> None:
        """`class_sizes` include the documents to be fitted. `width` is the number of columns."""
        self._parameters = model.hyperparameters or DEFAULTS
        self._alpha = np.float32(model._get_alpha())
        self._class_sizes = np.array(class_sizes)
        self._offsets = compute_prior_offsets(class_sizes, self._parameters)
        self._class_count = len(self._offsets)
        self._counts = np.zeros((width, self._class_count), np.float32)
        # Against the first class; with two classes, that halves the work of scoring.
        self._log_ratios = np.zeros((width, self._class_count - 1), np.float32)
        # In a small class, a contradicted label is likelier to be a new kind of mail.
        maturities = self._class_sizes / (self._class_sizes + self._parameters.small_class_size)
        self._sharpness = self._parameters.noise_sharpness * maturities
        self._max_change = 1 + min(filter(None, class_sizes)) / _ROWS_PER_UNIT_CHANGE

    def set_counts(self, columns: Ints, counts: Floats) -> None:
        """Start from earlier counts, a row for each of the columns."""
        for class_, class_counts in enumerate(counts.T):
            self._counts[:, class_][columns] = class_counts
        self._update_ratios(columns)

    def add_rows(self, rows: Sparse, classes: Ints, weights: Floats) -> None:
        (changed,) = weights.nonzero()
        if len(changed):
            columns, cells, lengths = self._locate(rows, changed, classes)[1:]
            counts = self._counts.reshape(-1)
            np.add.at(counts, cells, weights[changed].astype(np.float32).repeat(lengths))
            if weights.min() < 0:  # columns are hashed, so one may hold less than is subtracted
                counts[cells[counts.take(cells) < 0]] = 0
            self._update_ratios(columns)

    def fit(
        self,
        read_batches: Callable[[], Iterable[Batch]],
        classes: Ints,
        multiplicities: Floats,
        is_verified: Bools | None = None,
    ) -> Fit:
        """For documents that the counts lack. A label that `is_verified` has posterior 1."""
        fit = Fit(np.zeros(len(classes)), np.zeros(len(classes)), np.ones(len(classes)))

        def run_epoch(noise: Floats, step_size: float, seen_count: int) -> None:
            for batch in read_batches():
                start = 0
                while start < len(batch.documents):
                    size = 1 + min((seen_count + start) // _ROWS_PER_BATCH_ROW, _MAX_BATCH_ROWS)
                    step = _slice_batch(batch, start, start + size)
                    start += self._run_step(step, fit, classes, multiplicities, noise, step_size)
                seen_count += start

        first_step_size, *step_sizes = self._parameters.step_sizes
        no_noise = np.zeros(len(classes))
        run_epoch(no_noise, first_step_size, 0)  # there are no margins yet to estimate noise from
        can_doubt = not _has_overlap(fit.margins)
        for step_size in step_sizes:
            noise = self._estimate_noise(fit.margins, classes)[classes] * can_doubt
            noise[is_verified if is_verified is not None else slice(0)] = 0
            run_epoch(noise, step_size, len(classes))
            # Doubt weakens a class, which can bring more doubt until the class is rejected whole.
            doubted_counts = np.bincount(classes, fit.posteriors < 0.5, len(self._class_sizes))
            if (doubted_counts > _MAX_DOUBTED_SHARE * self._class_sizes).any():
                run_epoch(no_noise, step_size, len(classes))
                break
        return fit

    def update(
        self,
        batches: Iterable[Batch],
        classes: Ints,
        multiplicities: Floats,
        is_verified: Bools,
        weights: Floats,
    ) -> Fit:
        """One epoch over a few documents that the counts hold with these `weights`.

        They go one at a time. Two that support each other would otherwise both lose their weight,
        and the similar documents that could take it up are not at hand.
        """
        fit = Fit(weights, np.full(len(classes), -np.inf), np.ones(len(classes)))
        noise = np.where(is_verified, 0, self._parameters.noise_prior)
        for batch in batches:
            for row in range(len(batch.documents)):
                step = _slice_batch(batch, row, row + 1)
                self._run_step(step, fit, classes, multiplicities, noise, 1)
        return fit

    def _run_step(
        self,
        batch: Batch,
        fit: Fit,
        classes: Ints,
        multiplicities: Floats,
        noise: Floats,
        step_size: float,
    ) -> int:
        """Update the weights of the batch's first rows, and return how many those are."""
        documents, rows, norms = batch
        parameters, classes, weights = self._parameters, classes[documents], fit.weights[documents]
        joints = self._sum_leaving_one_out(rows, classes, weights)
        joints *= parameters.gain * norms[:, None]
        margins = compute_margins(joints, classes)
        # Of many similar documents one may carry all the weight, and without it all look wrong.
        support = np.maximum(margins, fit.margins[documents] - parameters.earlier_margin_discount)
        posteriors = compute_label_posteriors(self._sharpness[classes] * support, noise[documents])
        errors = compute_errors(joints, classes, self._offsets, parameters) * posteriors
        changes = errors * (errors >= parameters.min_error) * norms * multiplicities[documents]
        changes -= weights
        changes = np.minimum(changes, step_size * changes)

        # Rows that all correct the same error would overshoot, so the rest wait for the next step.
        count = 1 + int((abs(changes) / norms).cumsum()[:-1].searchsorted(self._max_change))
        done = documents[:count]
        self.add_rows(rows, classes, changes[:count])
        fit.weights[done] += changes[:count]
        fit.margins[done], fit.posteriors[done] = margins[:count], posteriors[:count]
        return count

    def _estimate_noise(self, margins: Floats, classes: Ints) -> Floats:
        """For each class, the share of its labels that is wrong, by EM."""
        parameters, class_count = self._parameters, len(self._class_sizes)
        noise = np.full(class_count, float(parameters.noise_prior))
        sizes = np.bincount(classes, minlength=class_count) + parameters.small_class_size
        log_odds = self._sharpness[classes] * margins
        is_contested = log_odds < 10  # the rest have posterior 1 at any noise
        log_odds, classes = log_odds[is_contested], classes[is_contested]
        for _ in range(_EM_ITERATIONS * bool(len(classes))):
            wrong = 1 - compute_label_posteriors(log_odds, noise[classes])
            expected = parameters.noise_prior * parameters.small_class_size
            noise = (np.bincount(classes, wrong, class_count) + expected) / sizes
        return noise

    def _sum_leaving_one_out(self, rows: Sparse, classes: Ints, weights: Floats) -> Floats:
        """Σ x × log(count + α) for each row and class, without the row's own weight."""
        sums = np.zeros((len(classes), self._class_count))
        sums[:, 1:] = rows @ self._log_ratios
        (counted,) = weights.nonzero()
        if len(counted):
            entries, _, cells, lengths = self._locate(rows, counted, classes)
            total = self._counts.take(cells) + self._alpha
            rest = total - weights[counted].astype(np.float32).repeat(lengths)
            losses = rows.data.take(entries) * np.log(np.maximum(rest, self._alpha) / total)
            sums[counted, classes[counted]] += sum_rows(losses, compute_offsets(lengths))
        return sums

    def _locate(self, rows: Sparse, chosen: Ints, classes: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """The entries of the chosen rows, their columns and cells, and the rows' lengths."""
        lengths = rows.indptr[chosen + 1] - rows.indptr[chosen]
        entries = concatenate_ranges(rows.indptr[chosen], lengths)
        columns = rows.indices.take(entries).astype(np.intp)
        cells = columns * self._class_count + classes[chosen].repeat(lengths)
        return entries, columns, cells, lengths

    def _update_ratios(self, columns: Ints) -> None:
        first, *others = (self._counts.take(columns, axis=0) + self._alpha).T
        for class_, smoothed in enumerate(others):
            self._log_ratios[:, class_][columns] = np.log(smoothed / first)


def _slice_batch(batch: Batch, start: int, end: int) -> Batch:
    documents, (data, indices, indptr), norms = batch
    indptr = indptr[start : end + 1]
    entries = slice(indptr[0], indptr[-1])
    rows = Sparse(data[entries], indices[entries], indptr - indptr[0])
    return Batch(documents[start:end], rows, norms[start:end])
