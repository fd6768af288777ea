"""A model's state, and the operations that read and change it in transactions."""

import json
import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import IntEnum
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from spamfilter._support.arrays import Bools, Ints, has_nonzero
from spamfilter.errors import InputError, ModelError
from spamfilter.features.matrix import CountMatrix
from spamfilter.features.stemming import get_stemmer
from spamfilter.features.tokenizer import Tokenizer
from spamfilter.hyperparameters import DEFAULTS, Hyperparameters
from spamfilter.naive_bayes.base import BaseNB, Totals
from spamfilter.naive_bayes.weighted import WeightedNB
from spamfilter.settings import WAIT_SECONDS, Settings, merge_options
from spamfilter.storage.database import Database
from spamfilter.storage.history import History
from spamfilter.storage.replay_buffer import ReplayBuffer
from spamfilter.storage.tables import MergedRuns, Run, RunAddress, SortedTable

MAX_CLASSES = 100
UNIT = 1024
"""The weighted method's counts are integers in 1/UNIT, so that subtraction is exact."""
_HEADER_BLOB = 0


class Origin(IntEnum):
    """Of a label."""

    UNRECORDED = 0
    INFERRED = 1
    EXPLICIT = 2


class IndexEntries(NamedTuple):
    """What the message index holds about some messages."""

    classes: Ints
    """-1 for one that the model has not learned."""
    weights: Ints
    calls: Ints
    """The numbers of the training calls that taught them."""
    origins: Ints
    extra_multiplicities: Ints
    """The caller's sample weight less 1, in 1/UNIT."""

    @classmethod
    def make_absent(cls, message_count: int) -> Self:
        return cls(np.full(message_count, -1), *np.zeros((4, message_count), int))

    def select(self, chosen: Bools | Ints) -> IndexEntries:
        return IndexEntries(*(column[chosen] for column in self))


class StoredModel:
    """Its attributes are current inside `reading` and `writing`, which threads take in turn.

    On a `base`, it holds only its own additions, and the `pooled` methods give the sum of both.
    """

    settings: Settings
    estimator: BaseNB
    """Unfitted: it supplies the formulas, and this object the counts."""
    labels: list[str]
    class_sizes: list[int]
    feature_count: int
    metadata: dict[str, Any]
    """The header's other keys. `learned_at`; `is_layer` and `base_paths`; `starter_scale`, only in
    a starter; `options`, the cut-offs and starter setting; and `first_exact_call`, from which on a
    message's features can be extracted again as they were counted."""
    cache: dict[Hashable, Any]
    """For what readers derive from the model. It is emptied when the model or its base changes."""

    def __init__(
        self,
        path: str | None,
        options: Mapping[str, Any],
        base: StoredModel | None = None,
        timeout: float = WAIT_SECONDS,
        hyperparameters: Hyperparameters = DEFAULTS,
    ) -> None:
        """`options` are the settings for a new model, and must agree with an existing one."""
        self.path, self.base, self.hyperparameters = path, base, hyperparameters
        self._database = Database(path, timeout)
        self._counts = MergedRuns(self._database)
        """For each feature id, its count in each class."""
        self._index = MergedRuns(self._database)
        """For each learned message's digest, its IndexEntries, with 1 added to the class."""
        self.replay_buffer = ReplayBuffer(self._database, self._allocate_blobs)
        self.history = History(self._database)
        self._options = options
        self._lock = threading.RLock()
        self._base_cache: object = None
        self._timeout, self.opens_base = timeout, False
        """Whether a layer opens the base that it names."""
        self._load_header(None)

    def close(self) -> None:
        self.cache.clear()
        self._database.close()
        if self.opens_base and self.base:
            self.base.close()

    @property
    def is_weighted(self) -> bool:
        return self.settings.method == "weighted"

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._lock:
            if self._database.connection.in_transaction:  # of this thread, as it has the lock
                yield
                return
            with self._database.transaction(write=False), self._refresh():
                yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._lock:
            before = self._header, self._counts.runs, self._index.runs
            try:
                with self._database.transaction(write=True), self._refresh():
                    before = self._header, self._counts.runs, self._index.runs
                    yield
                    self._save(with_runs=bool(self.path))
            except BaseException:
                header, self._counts.runs, self._index.runs = before
                self._load_header(header)
                raise

    # Reading

    def get_pooled_sizes(self) -> dict[str, int]:
        """The number of messages under each label, in the order of `labels`."""
        inherited = self.base.get_pooled_sizes() if self.base else {}
        sizes = zip(self.labels, self.class_sizes, strict=True)
        return {label: size + inherited.get(label, 0) for label, size in sizes}

    def get_pooled_counts(self, ids: Ints) -> Ints:
        counts = self._counts.lookup(ids, len(self.labels))
        if self.base:
            counts[:, self._base_classes] += self.base.get_pooled_counts(ids)
        return counts

    def read_pooled_table(self) -> SortedTable:
        """All the counts."""
        table = self._counts.read_all(len(self.labels))
        if not self.base:
            return table
        inherited = self.base.read_pooled_table()
        aligned = SortedTable.from_keys(inherited.keys, len(self.labels))
        aligned.values[:, self._base_classes] = inherited.values
        return aligned.merge(table)

    def load_pooled_examples(self, label: str, limit: int) -> Iterator[CountMatrix]:
        """The features of up to `limit` newest messages with this label, from each layer."""
        if label in self.labels:
            buffer = self.replay_buffer
            yield buffer.load_examples(buffer.find_newest(self.labels.index(label), limit))
        if self.base:
            yield from self.base.load_pooled_examples(label, limit)

    def get_totals(self) -> Totals:
        histograms = [
            tuple(
                np.array(
                    [(0, self.feature_count - histogram.total()), *sorted(histogram.items())]
                ).T
            )
            for histogram in self._histograms
        ]
        return Totals(np.array(self.class_sizes), self.feature_count, histograms)

    def get_entries(self, digests: Ints) -> IndexEntries:
        classes, *others = self._index.lookup(digests, len(IndexEntries._fields)).T
        return IndexEntries(classes - 1, *others)

    def get_marks(self, sender: int | None = None) -> dict[int, list[str]]:
        """By sender, the labels of marks that were not undone, moved or forgotten, newest first."""
        labels: dict[int, list[str]] = defaultdict(list)
        if marks := list(dict.fromkeys(self.history.find_marks(sender))):
            senders, digests, calls = np.array(marks).T
            entries = self.get_entries(digests)
            is_current = entries.calls == calls
            for each, class_ in zip(senders[is_current], entries.classes[is_current], strict=True):
                labels[int(each)].append(self.labels[class_])
        return dict(labels)

    def verify(self) -> None:
        """Read every stored byte, which raises an error if any is corrupt."""
        if self._database.has_model:
            self._database.check()
            for address in chain(*self._saved_runs):
                Run(address).verify(self._database)
            self.replay_buffer.verify()
            self.history.verify()

    # Changing

    def add_class(self, label: str) -> int:
        """Unless it exists. Returns its index."""
        if label not in self.labels:
            if len(self.labels) == MAX_CLASSES:
                raise InputError(f"more than {MAX_CLASSES} labels; is that the right label column?")
            self.labels.append(label)
            self.class_sizes.append(0)
            self._histograms.append(Counter())
        return self.labels.index(label)

    def begin_call(self, via: str, messages: Mapping[str, int]) -> int:
        """Add a training call to the history, and return its number."""
        self._call_count += 1
        self.metadata["learned_at"] = time.time()
        self.metadata.setdefault("first_exact_call", self._call_count)
        self.history.add_call(self._call_count, via, messages)
        return self._call_count

    def replace_entries(self, digests: Ints, before: IndexEntries, after: IndexEntries) -> None:
        change = np.column_stack(after).astype(np.int32) - np.column_stack(before).astype(np.int32)
        order = digests.argsort()
        order = order[has_nonzero(change)[order]]
        self._index.add(SortedTable(digests[order], change.take(order, axis=0)))
        for entries, sign in (before, -1), (after, 1):
            if (is_changed := (entries.classes >= 0) & (before.calls != after.calls)).any():
                for class_, size in enumerate(np.bincount(entries.classes[is_changed]).tolist()):
                    self.class_sizes[class_] += sign * size
                self.history.update_held(entries.calls[is_changed], sign)

    def sum_features(self, matrix: CountMatrix, classes: Ints, weights: Ints) -> SortedTable:
        """What these rows add to the counts: each, times its weight, to its class."""
        by_class = np.zeros((len(matrix), len(self.labels)), np.int32)
        by_class[np.arange(len(matrix)), classes] = weights
        return SortedTable(*matrix.sum_columns(by_class, binary=self.estimator.counts_presence))

    def add_counts(self, change: SortedTable) -> None:
        before = self._counts.lookup(change.keys, len(self.labels))
        # A pruned feature has less to give back than was once added.
        after = np.maximum(before + change.values, 0).astype(np.int32, copy=False)
        self._update_totals(before, after)
        after -= before
        self._counts.add(SortedTable(change.keys, after).select(has_nonzero(after)))

    def mask_counts(self, choose: Callable[[Ints], Bools]) -> None:
        """Keep the counts for which `choose(counts)`, broadcast against them, is true."""
        table = self._counts.read_all(len(self.labels))
        self._counts.replace(table)  # frees the runs that went into it
        kept = SortedTable(table.keys, table.values * choose(table.values))
        self._update_totals(table.values, kept.values)
        self._counts.replace(kept)
        del table  # frees the unmasked counts before the copy below
        self._counts.replace(kept.select(has_nonzero(kept.values)))

    def reserve(self, ids: Ints, digests: Ints, class_count: int) -> None:
        """Allocate all that an empty model in memory will get, so that it adds in place."""
        self._counts.reserve(ids, class_count)
        self._index.reserve(digests, len(IndexEntries._fields))

    def _update_totals(self, before: Ints, after: Ints) -> None:
        self.feature_count += int(has_nonzero(after).sum() - has_nonzero(before).sum())
        # Features with equal counts have equal probabilities, so the textbook models' sums over
        # the vocabulary need only a term for each distinct count.
        for column, histogram in enumerate([] if self.is_weighted else self._histograms):
            histogram += _compute_histogram(after[:, column])
            histogram -= _compute_histogram(before[:, column])

    # Whole files

    def shrink(self) -> None:
        with self._lock:
            self._database.shrink()

    def copy_to(self, path: str, options: Mapping[str, Any] | None = None) -> None:
        """The copy also stores `options`."""
        with self._lock:
            self._flush()
            with self.reading():
                if not options or not self._database.has_model:
                    self._database.copy_to(path)
                    return
                header = json.loads(self._header or b"{}")
                header["options"] = merge_options(header.get("options", {}), options)
                self._database.copy_to(path, {_HEADER_BLOB: json.dumps(header).encode()})

    def export_starter(self, path: str, scale: float, relations: Mapping[str, float]) -> None:
        """Write just the counts: no trace of single messages, and the same bytes every time."""
        starter = StoredModel(None, {})
        with self.reading(), starter.writing():
            # Its relations need the headers, which its text model has not learned.
            starter.settings, starter.labels = self.settings._replace(headers=True), self.labels
            starter.class_sizes, starter.feature_count = self.class_sizes, self.feature_count
            starter._histograms = self._histograms
            starter.metadata = {"starter_scale": scale, "relation_weights": dict(relations)}
            starter._counts.replace(self.read_pooled_table())
        starter.copy_to(path)

    def __getstate__(self) -> tuple[Any, ...]:
        with self._lock:
            self._flush()
            content = None if self.path else self._database.connection.serialize()
        arguments = self.path, self._options, self.base, self._timeout, self.hyperparameters
        return content, self.opens_base, *arguments

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        content, opens_base, *arguments = state
        StoredModel.__init__(self, *arguments)
        self.opens_base = opens_base
        if content:
            self._database.connection.deserialize(content)
            with self.reading():
                self._open_saved_runs()

    def _flush(self) -> None:
        """A model in memory encodes its runs only when it is about to be copied."""
        if not self.path:
            with self.writing():
                self._save(with_runs=True)

    # The header

    def _refresh(self) -> AbstractContextManager[None]:
        """Read the header, and return a context in which the base is read."""
        header = self._database.read(_HEADER_BLOB) if self._database.has_model else None
        if header != self._header:
            self._load_header(header)
        if self.opens_base and not self.base and "base_paths" in self.metadata:
            self.base = self._open_base(self.metadata["base_paths"])
        return self._read_base(self.base) if self.base else nullcontext()

    @contextmanager
    def _read_base(self, base: StoredModel) -> Iterator[None]:
        with base.reading():
            if base.cache is not self._base_cache:
                self._join_base(base)
                self.cache, self._base_cache = {}, base.cache
            yield

    def _open_base(self, paths: list[str]) -> StoredModel:
        directory = os.path.dirname(os.path.abspath(str(self.path)))
        for path in (os.path.normpath(os.path.join(directory, each)) for each in paths):
            if os.path.exists(path) and not os.path.samefile(path, str(self.path)):
                return StoredModel(path, {}, None, self._timeout, self.hyperparameters)
        raise ModelError(f"{self.path} adds to the shared model {paths[-1]}, which is missing")

    def _join_base(self, base: StoredModel) -> None:
        if not base.labels:
            return
        if self._header is None and not self._options:
            self._apply_settings(base.settings)
        if (
            not base.is_weighted
            or self.settings._replace(edition=base.settings.edition) != base.settings
        ):
            raise ModelError(
                f"{self.path or 'a model'} cannot build on {base.path or 'its base'}: "
                "both need the weighted method, with the same settings"
            )
        for label in base.labels:
            self.add_class(label)

    @property
    def _base_classes(self) -> list[int]:
        return [self.labels.index(label) for label in self.base.labels] if self.base else []

    def _allocate_blobs(self, blob_count: int) -> int:
        self._next_blob += blob_count
        return self._next_blob - blob_count

    def _apply_settings(self, settings: Settings) -> None:
        method, alpha, features, stem, headers, version = self.settings = settings
        parameters = self.hyperparameters
        self.tokenizer = Tokenizer(
            features == "rich", self.is_weighted, headers, stem, version, parameters
        )
        if self.is_weighted:
            self.estimator = WeightedNB(alpha, binary=False, hyperparameters=parameters)
        else:
            from spamfilter.naive_bayes.bernoulli import BernoulliNB
            from spamfilter.naive_bayes.multinomial import MultinomialNB

            self.estimator = (BernoulliNB if method == "bernoulli" else MultinomialNB)(alpha)

    def _load_header(self, header: bytes | None) -> None:
        state = json.loads(header) if header else {}
        if stored := state.pop("settings", None):  # format 1 names no feature version
            settings = Settings._make(map(({"edition": 1} | stored).get, Settings._fields))
        else:
            settings = Settings.from_options(**self._options)
            if settings.stem:
                get_stemmer(settings.stem)  # raises for an unknown language
        for name, expected in self._options.items():
            if (actual := getattr(settings, name)) != expected:
                raise ModelError(
                    f"{self.path} was trained with {name} {actual}, not {expected}; "
                    "leave the option out, or name a new model"
                )
        self._apply_settings(settings)
        self._header, self.cache, self._base_cache = header, {}, None
        self.labels = state.pop("labels", [])
        self.class_sizes = state.pop("messages", [])
        self.feature_count = state.pop("features", 0)
        self._call_count: int = state.pop("lessons", 0)
        self._histograms = [Counter[int](dict(pairs)) for pairs in state.pop("spectra", [])]
        self._next_blob: int = state.pop("next_blob", _HEADER_BLOB + 1)
        self._saved_runs = [
            [RunAddress(*run) for run in runs] for runs in state.pop("runs", [[], []])
        ]
        self.metadata = state
        if self.path:
            self._open_saved_runs()

    def _open_saved_runs(self) -> None:
        for table, runs in zip((self._counts, self._index), self._saved_runs, strict=True):
            table.open_runs(runs)

    def _save(self, *, with_runs: bool) -> None:
        if with_runs:
            tables = self._counts, self._index
            for table, previous in zip(tables, self._saved_runs, strict=True):
                table.save(previous, self._allocate_blobs)
            self._saved_runs = [table.get_addresses() for table in tables]
        if self.base:
            self.metadata["is_layer"] = True
            if self.base.path and self.path and os.path.exists(self.base.path):
                self.metadata["base_paths"] = _list_paths(self.base.path, self.path)
        state = self.metadata | {
            "settings": self.settings._asdict(),
            "labels": self.labels,
            "lessons": self._call_count,
            "messages": self.class_sizes,
            "features": self.feature_count,
            "spectra": [list(histogram.items()) for histogram in self._histograms],
            "next_blob": self._next_blob,
            "runs": self._saved_runs,
        }
        self._header, self.cache = json.dumps(state).encode(), {}
        self._database.write(_HEADER_BLOB, self._header)


def _list_paths(base_path: str, layer_path: str) -> list[str]:
    """Relative to the layer, in case both are moved; and absolute, in case only the layer is."""
    base_path, directory = os.path.abspath(base_path), os.path.dirname(os.path.abspath(layer_path))
    is_same_drive = os.path.splitdrive(base_path)[0] == os.path.splitdrive(directory)[0]
    return [os.path.relpath(base_path, directory), base_path] if is_same_drive else [base_path]


def _compute_histogram(counts: Ints) -> Counter[int]:
    values, feature_counts = np.unique(counts[counts > 0], return_counts=True)
    return Counter(dict(zip(values.tolist(), feature_counts.tolist(), strict=True)))
