"""From features to log joints, results and evidence. docs/model.md has the formulas."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spamfilter._support.arrays import Floats, Ints, sum_rows, sum_rows_as_floats
from spamfilter.features.extract import Readings, SecondReading
from spamfilter.features.matrix import (
    BLOCKS,
    IS_RELATION,
    KINDS,
    SIZE_TERMS,
    WEIGHTS,
    CountMatrix,
    Kind,
)
from spamfilter.labels import HAM, SPAM, UNSURE
from spamfilter.mail.document import Document
from spamfilter.model.results import REST_TERM, STARTER_TERM, Evidence, Result
from spamfilter.model.starter import Starter, StarterTerms
from spamfilter.model.weight_table import WeightTable, find_known
from spamfilter.naive_bayes.probability import log_normalize, log_sum_exp
from spamfilter.naive_bayes.weighted import WeightedNB
from spamfilter.settings import Cutoffs
from spamfilter.storage.model import StoredModel

_SAMPLED_MESSAGES, _SAMPLED_FEATURES = 32, 600
_MIN_BLOCK_SCORE = 1  # for speed: few texts with no block above this have a window that counts
_IS_TEXT = Kind.WORD.value >= KINDS
_IS_FIELD = ~_IS_TEXT & ((Kind.MEASURE.value > KINDS) | IS_RELATION)
# Each entry falls into a cell: its block of the text, the header fields, or neither.
_FIELDS_CELL, _CELL_COUNT = 46, 48
_CELLS = np.where(_IS_TEXT, BLOCKS, np.uint8(_FIELDS_CELL) + ~_IS_FIELD)
_PARTS = {"from": "sender", "link": "links", "part": "routing", "header": "routing"}
"""By the prefix of a feature's name, where the part is not that prefix."""

type GetCounts = Callable[[CountMatrix, Ints], Ints]
"""Takes rows and the message of each, and gives counts that stand in for the model's."""


def get_unreadiness(sizes: Mapping[str, int], min_size: int) -> str | None:
    """Why a model with so many messages under each label cannot be trusted, if it cannot."""
    known = [label for label, size in sizes.items() if size]
    if len(known) < 2:
        return f"the model knows only {known[0]}" if known else "the model has learned nothing"
    spam_count = sizes.get(SPAM, 0)
    other_count = sum(sizes.values()) - spam_count
    if spam_count and min(spam_count, other_count) < min_size:
        return (
            f"the model has {spam_count} spam and {other_count} {HAM}, and needs {min_size} of each"
        )
    return None


def is_spam_model(model: StoredModel) -> bool:
    """Whether it has the weighted method, and no classes but spam and ham."""
    labels = {label for label, size in model.get_pooled_sizes().items() if size}
    return model.is_weighted and labels <= {HAM, SPAM}


def get_scorer(model: StoredModel, starter: StoredModel | None = None) -> Scorer:
    """Call it inside `model.reading()`, and unless it is loaded, use it there too."""
    if (key := (Scorer, starter)) not in model.cache:
        can_compare = not get_unreadiness(model.get_pooled_sizes(), 1)
        is_binary = is_spam_model(model) and (starter or can_compare)
        model.cache[key] = SpamScorer(model, starter) if is_binary else Scorer(model)
    scorer: Scorer = model.cache[key]
    return scorer


class _Lookup(NamedTuple):
    """A matrix, and for each entry its id, its value and its row of the weight table."""

    matrix: CountMatrix
    ids: Ints
    values: Ints
    weights: Floats


class Scorer:
    """For any method and labels: a bias, and a weight for each feature."""

    def __init__(
        self, model: StoredModel, labels: list[str] | None = None, starter: Starter | None = None
    ) -> None:
        self._model, self._parameters = model, model.hyperparameters
        self._estimator, self.tokenizer = model.estimator, model.tokenizer
        self._window_penalty = self._parameters.window_penalty
        sizes = model.get_pooled_sizes()
        self.can_compare = bool(labels) or not get_unreadiness(sizes, 1)
        # The textbook methods need just two classes.
        min_size = self._parameters.min_class_size if model.is_weighted else 1
        self.abstains = bool(get_unreadiness(sizes, min_size))
        self.labels = labels or (list(sizes) if self.can_compare else [HAM, SPAM])
        has_spam = labels or sizes.get(SPAM) or not self.can_compare
        self._spam_class = self.labels.index(SPAM) if has_spam else None
        self.weights = WeightTable(model, self.labels, starter.weights if starter else None)
        if not self.can_compare:  # all there is to go by is Laplace's rule of succession
            self._bias = np.log1p([sizes.get(label, 0) for label in self.labels])
        elif not labels:
            bias = self._estimator.compute_bias(model.get_totals())
            self._bias = np.where(list(sizes.values()), bias, -np.inf)

    def load(self) -> None:
        """Copy all that it needs into memory, as forked workers cannot read the files."""
        self.weights.load()

    def __getstate__(self) -> dict[str, object]:
        """Only a loaded scorer works after unpickling, as the model stays behind."""
        return vars(self) | {"_model": None, "_reference": None}

    def classify(
        self, documents: Sequence[Document], cutoffs: Cutoffs, *, explain: bool = False
    ) -> list[Result]:
        readings = Readings.from_documents(self.tokenizer, documents)
        results = self.make_results(self.compute_log_joints(readings), cutoffs)
        for row, document in enumerate(documents if explain else ()):
            results[row].evidence = self.explain(readings.get_row(row), document)
        return results

    def compute_log_joints(self, readings: Readings, get_counts: GetCounts | None = None) -> Floats:
        """A row per message, up to a constant, and a column per label."""
        return self._score_readings(readings, get_counts)[0]

    def resolve_readings(self, readings: Readings) -> Readings:
        """Without texts, and with a second reading only where a correction must overcome it.

        That is one that decides, or an attachment that would once the body is at even odds.
        """
        joints, deciding = self._score_readings(readings, None)
        pending = self._apply_seconds(list(readings.seconds.items()), np.zeros_like(joints), None)
        return Readings(readings.matrix, pending | deciding)

    def make_results(self, joints: Floats, cutoffs: Cutoffs) -> list[Result]:
        scores, rivals = self._compute_scores(joints)
        probabilities = np.exp(-np.logaddexp(0, -scores)).tolist()
        names = [self.labels[rival] for rival in rivals.tolist()]
        if self.abstains:
            verdicts = [UNSURE] * len(joints)
        elif self._spam_class is None:
            verdicts = [self.labels[best] for best in joints.argmax(axis=1).tolist()]
        else:
            spam_cutoff, ham_cutoff = cutoffs
            verdicts = [
                SPAM if each >= spam_cutoff else name if each <= ham_cutoff else UNSURE
                for each, name in zip(probabilities, names, strict=True)
            ]
        results = list(map(Result, verdicts, probabilities, scores.tolist(), strict=True))
        if set(self.labels) != {HAM, SPAM}:
            for result, row in zip(results, np.exp(log_normalize(joints)).tolist(), strict=True):
                result.class_probabilities = dict(zip(self.labels, row, strict=True))
        return results

    def explain(self, readings: Readings, document: Document) -> tuple[Evidence, ...]:
        """The terms of one message's score, credited to the names of its features."""
        joints, deciding = self._score_readings(readings, None)
        row = CountMatrix.from_rows([deciding[0].entries]) if deciding else readings.matrix
        names = self.tokenizer.get_feature_names(document)
        if deciding and deciding[0].text:
            names |= self.tokenizer.get_feature_names(Document(deciding[0].text))
        terms, starter_terms = self._compute_terms(row, joints)
        weights: dict[str, float] = defaultdict(float)
        for feature, term in zip(row.ids.tolist(), terms.tolist(), strict=True):
            if term:
                for name in (group := names[feature]):
                    weights[name] += term / len(group)
        if starter_terms is not None:
            weights[STARTER_TERM] = starter_terms
        (score,), _ = self._compute_scores(joints)
        if abs(rest := score - sum(weights.values())) > 1e-9:
            weights[REST_TERM] = float(rest)
        ranked = sorted(weights, key=weights.__getitem__, reverse=True)
        return tuple([Evidence(name, weights[name], _get_part(name)) for name in ranked])

    def _score_readings(
        self, readings: Readings, get_counts: GetCounts | None
    ) -> tuple[Floats, dict[int, SecondReading]]:
        """Also returns the second readings that decide."""
        found = self._find_weights(readings.matrix, None, get_counts)
        joints = self._score_rows(found)
        others = [*readings.seconds.items()]
        if readings.texts:
            others += self._extract_windows(readings, found, joints, get_counts)
        return joints, self._apply_seconds(others, joints, get_counts)

    def _apply_seconds(
        self, others: list[tuple[int, SecondReading]], joints: Floats, get_counts: GetCounts | None
    ) -> dict[int, SecondReading]:
        """Raise `joints` where a row's other reading scores higher, and return those readings."""
        parameters, deciding = self._parameters, {}
        if others and self._spam_class is not None:
            rows = np.array([row for row, _ in others])
            matrix = CountMatrix.from_rows([other.entries for _, other in others])
            other_joints = self._score_rows(self._find_weights(matrix, rows, get_counts))
            has_body = np.array([other.has_body for _, other in others])
            other_joints[has_body, self._spam_class] -= self._window_penalty
            scores, other_scores = (
                self._compute_scores(x)[0].copy() for x in (joints, other_joints)
            )
            # Many a ham has one doubtful part, so beside a body it takes a high score to count.
            for index in np.flatnonzero(~has_body | (other_scores > parameters.window_threshold)):
                row, other = others[index]
                if other_scores[index] > scores[row]:
                    scores[row], joints[row] = other_scores[index], other_joints[index]
                    deciding[row] = other
        return deciding

    def _extract_windows(
        self, readings: Readings, found: _Lookup, joints: Floats, get_counts: GetCounts | None
    ) -> Iterator[tuple[int, SecondReading]]:
        return iter(())

    def _find_weights(
        self, matrix: CountMatrix, rows: Ints | None = None, get_counts: GetCounts | None = None
    ) -> _Lookup:
        """`rows` has the message of each row, if that is not the row's own index."""
        ids, counts = matrix.ids, None
        if get_counts:
            counts = get_counts(matrix, np.arange(len(matrix)) if rows is None else rows)
        return _Lookup(matrix, ids, matrix.values, self.weights.find(ids, counts))

    def _score_rows(self, found: _Lookup) -> Floats:
        joints: Floats = np.zeros((len(found.matrix), len(self.labels)))
        if self.can_compare:
            events = self._compute_events(found.matrix)
            joints[:, 1:] = sum_rows(found.weights * events[:, None], found.matrix.indptr)
        return joints + self._bias

    def _compute_events(self, matrix: CountMatrix) -> Floats | Ints:
        """What multiplies each entry's weight."""
        values = matrix.values
        if not isinstance(self._estimator, WeightedNB):
            return np.sign(values) if self._estimator.counts_presence else values
        scales = self._estimator.compute_scales(sum_rows(SIZE_TERMS.take(values), matrix.indptr))
        events: Floats = WEIGHTS.take(values) * scales.repeat(matrix.lengths)
        return events

    def _compute_terms(self, row: CountMatrix, joints: Floats) -> tuple[Floats, float | None]:
        """What each entry adds to the score, and what the starter adds beside them."""
        (subject,), (_, (rival,)) = self._get_subjects(joints), self._compute_scores(joints)
        weights = np.pad(self.weights.find(row.ids), ((0, 0), (1, 0))) * self.can_compare
        return self._compute_events(row) * (weights[:, subject] - weights[:, rival]), None

    def _get_subjects(self, joints: Floats) -> Ints:
        """The class that each message's score is about."""
        if self._spam_class is None:
            return joints.argmax(axis=1)
        return np.full(len(joints), self._spam_class)

    def _compute_scores(self, joints: Floats) -> tuple[Floats, Ints]:
        """Each message's log odds against all other classes, and the likeliest of those."""
        cells = np.arange(len(joints)), self._get_subjects(joints)
        others = joints.copy()
        others[cells] = -np.inf
        return joints[cells] - log_sum_exp(others), others.argmax(axis=1)


class _SpamTerms(NamedTuple):
    """For each row; of a single row, floats."""

    scores: Floats
    own_scales: Floats
    """Multiplies the sum of feature weight × log ratio."""
    starter: StarterTerms | None = None
    text_coefficients: Floats | float = 0
    relation_coefficients: Floats | float = 0


class SpamScorer(Scorer):
    """The weighted method for spam and ham:

    score = min(f, 1)² × own score + a × starter text score + b × starter relation score
    """

    _estimator: WeightedNB

    def __init__(self, model: StoredModel, starter: StoredModel | None) -> None:
        version, parameters = model.settings.edition, model.hyperparameters
        self._starter = Starter(starter, version, parameters) if starter else None
        super().__init__(model, [HAM, SPAM], self._starter)
        self.abstains &= not starter
        sizes = model.get_pooled_sizes()
        self._is_empty = not any(sizes.values())
        smaller_size = min(sizes.get(label, 0) for label in self.labels)
        # A layer has few messages, and a server scores many layers with the scorer of their base.
        self._reference, min_size = model, self._parameters.min_class_size
        while (base := self._reference.base) and not (
            any(self._reference.class_sizes) and get_unreadiness(base.get_pooled_sizes(), min_size)
        ):
            self._reference = base
        ham_count, spam_count = (self._reference.get_pooled_sizes().get(x, 0) for x in self.labels)
        spam_share = spam_count / (spam_count + ham_count + 1)
        uncertainty = self._parameters.shrinkage * spam_share / (ham_count + 1) ** 0.5
        self._shrinkage = 0 if self.abstains else uncertainty / (1 + uncertainty)
        self._window_penalty /= 1 - self._shrinkage  # with few ham, a window is weaker evidence
        self._handover = min(smaller_size / self._parameters.min_class_size, 1) ** 2

    def load(self) -> None:
        super().load()
        if self._starter:
            _ = self._reference_fraction

    def _score_rows(self, found: _Lookup) -> Floats:
        joints = np.zeros((len(found.matrix), 2))
        joints[:, 1] = self._compute_spam_terms(found).scores
        return joints

    def _compute_scores(self, joints: Floats) -> tuple[Floats, Ints]:
        return joints[:, 1], np.zeros(len(joints), int)

    def _compute_spam_terms(self, found: _Lookup) -> _SpamTerms:
        (matrix, ids, values, weights), parameters = found, self._parameters
        indptr, size_terms = matrix.indptr, SIZE_TERMS.take(values)
        sizes = sum_rows_as_floats(size_terms, indptr)
        sums = sum_rows_as_floats(WEIGHTS.take(values) * weights[:, 0], indptr)
        scales = self._estimator.compute_scales(sizes)
        knee = parameters.shrinkage_knee
        shares = 1 - self._shrinkage * (1 - knee / np.maximum(scales * sums, knee))
        if not self._starter:
            return _SpamTerms(shares * scales * sums, shares * scales)

        known_sizes = size_terms * find_known(weights[:, 0])
        fractions = sum_rows_as_floats(known_sizes, indptr) / (
            (sizes + 1) * self._reference_fraction
        )
        familiarities = np.power(np.minimum(fractions, 1), parameters.known_fraction_exponent)
        shares *= familiarities
        text, relations = self._starter.compute_coefficients(self._handover * familiarities)
        if self._handover < 1:
            is_text = _IS_TEXT.take(values)
            min_size = parameters.near_copy_fraction * sum_rows_as_floats(
                size_terms * is_text, indptr
            )
            is_novel = sum_rows_as_floats(known_sizes * is_text, indptr) <= min_size
            shares = np.where(is_novel, shares * self._handover, 1)
            text, relations = text * is_novel, relations * is_novel
        terms = self._starter.compute_terms(matrix, ids, values, weights[:, 1])
        scores = (
            shares * scales * sums + text * terms.text_scores + relations * terms.relation_scores
        )
        return _SpamTerms(scores, shares * scales, terms, text, relations)

    def _extract_windows(
        self, readings: Readings, found: _Lookup, joints: Floats, get_counts: GetCounts | None
    ) -> Iterator[tuple[int, SecondReading]]:
        """Of the long texts that are not spam as a whole, but have a block that leans to it."""
        parameters, indptr = self._parameters, found.matrix.indptr
        fields: dict[int, Ints] = {}
        for row in readings.texts:
            if joints[row, 1] >= parameters.window_threshold + parameters.window_penalty:
                continue
            span = slice(indptr[row], indptr[row + 1])
            cells, weights = _CELLS.take(found.values[span]), found.weights[span, 0]
            sums = np.bincount(cells, weights, _CELL_COUNT).tolist()
            worst = parameters.gain * (max(sums[:_FIELDS_CELL]) + sums[_FIELDS_CELL])
            if worst <= _MIN_BLOCK_SCORE:
                continue
            # A copy of a learned text is not padded, and must follow that text's label.
            is_unknown = ~find_known(weights) & (cells < _FIELDS_CELL)
            if np.count_nonzero(is_unknown) >= parameters.min_unknown_features:
                fields[row] = found.matrix.entries[span][cells == _FIELDS_CELL]
        if not fields:
            return
        subjects, texts = zip(*map(readings.texts.__getitem__, fields), strict=True)
        rows = np.array(list(fields))
        windows = self.tokenizer.find_windows(
            texts, lambda matrix: self._find_weights(matrix, rows, get_counts).weights[:, 0]
        )
        documents = [Document(f"{x} {y}") for x, y in zip(subjects, windows, strict=True)]
        matrix = self.tokenizer._replace(headers=False).transform(documents)
        for row, document, entries in zip(fields, documents, matrix.split_rows(), strict=True):
            yield row, SecondReading(np.concatenate([entries, fields[row]]), True, document.text)

    @cached_property
    def _reference_fraction(self) -> float:
        """The known fraction of the user's spam, had each message not been learned itself."""
        model = self._reference
        with model.reading():
            if "reference fraction" not in model.cache:
                model.cache["reference fraction"] = _measure_known_fraction(model)
            fraction: float = model.cache["reference fraction"]
        return fraction

    def _compute_terms(self, row: CountMatrix, joints: Floats) -> tuple[Floats, float | None]:
        lookup = self._find_weights(row)
        found = self._compute_spam_terms(lookup)
        terms = found.own_scales * WEIGHTS.take(lookup.values) * lookup.weights[:, 0]
        if not (starter := found.starter):
            return terms, None
        terms[starter.relation_entries] += found.relation_coefficients * starter.relation_terms
        if self._is_empty:
            return terms + found.text_coefficients * starter.text_scales * starter.text_terms, None
        return terms, float(found.text_coefficients * starter.text_scores)


def _get_part(name: str) -> str:
    if name == STARTER_TERM:
        return "starter"
    prefix, separator, _ = name.partition(":")
    return _PARTS.get(prefix, prefix) if separator and prefix.isalpha() else "text"


def _measure_known_fraction(model: StoredModel) -> float:
    buffer, capacity = model.replay_buffer, model.hyperparameters.replay_capacity
    spam_class = model.labels.index(SPAM) if SPAM in model.labels else -1
    examples = buffer.sample(spam_class, capacity, _SAMPLED_MESSAGES)
    matrix = buffer.load_examples(examples)
    weights = model.get_entries(np.array([each.digest for each in examples], np.int64)).weights
    # In a large model, each feature looked up is a page to read, so a few must do.
    sample = slice(None, None, 1 + len(matrix.entries) // _SAMPLED_FEATURES)
    counts = model.get_pooled_counts(matrix.ids[sample])
    if examples:
        counts[:, spam_class] -= weights.repeat(matrix.lengths)[sample]
    size_terms = SIZE_TERMS.take(matrix.values[sample])
    is_known = (counts > 0).any(axis=1)
    return float((size_terms @ is_known + 1) / (size_terms.sum() + 1))
