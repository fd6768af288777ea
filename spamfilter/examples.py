"""Extracting the features of labelled messages into a spool, before the write lock is taken."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib import import_module
from itertools import batched, chain, compress, groupby, islice
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from spamfilter._support.arrays import Floats, Ints, compute_offsets
from spamfilter._support.workers import Workers
from spamfilter.errors import InputError
from spamfilter.features.extract import (
    Examples,
    Message,
    Readings,
    batch_messages,
    extract_examples,
    to_bytes,
)
from spamfilter.features.matrix import CountMatrix
from spamfilter.features.tokenizer import MAX_ROWS, Tokenizer
from spamfilter.labels import HAM, SPAM, UNSURE, InferredLabel
from spamfilter.model.spool import ENTRIES_IN_MEMORY, Spool
from spamfilter.model.training import TrainingSet
from spamfilter.storage.model import StoredModel

MAX_SAMPLE_WEIGHT = 10_000

type Label = str | int
type Record = tuple[object, bytes, Label]
"""A message's source, its content and its label."""


class PartitionedExamples(NamedTuple):
    """Labelled messages that workers read. The textbook methods learn a source only once."""

    map: Callable[[Callable[[Sequence[Any]], Any]], Iterator[Any]]
    """Applies a function to each partition's records, and yields the results in order."""


class _ExtractedPartition(NamedTuple):
    examples: Examples
    labels: list[tuple[Label, type]]
    label_indices: Ints
    keys: list[tuple[object, Label]]
    """For the textbook methods, the source and the label of each message."""
    partial_sums: list[tuple[Ints, Ints, Ints]]
    """For each label: its rows, their feature ids, and each id's total count."""


class ExampleSpool(Spool):
    """A spool with a label for each row."""

    def __init__(self, model: StoredModel, workers: Workers) -> None:
        super().__init__()
        with model.reading():
            self.tokenizer, self._counts_presence = model.tokenizer, model.estimator.counts_presence
        self._workers, self._max_corrections = workers, model.hyperparameters.max_correction_count
        self._makes_sums = bool(workers.scheduler) and not self.tokenizer.weighted
        self._index_of: dict[tuple[Label, type], int] = {}
        self.label_indices: list[int] = []

    def add_labelled(
        self,
        examples: Iterable[tuple[Message | tuple[int, bytes], Label]] | PartitionedExamples,
        corrections: bool = False,
    ) -> None:
        """A message may also be an `ExtractedMessage`."""
        if isinstance(examples, PartitionedExamples):
            self._add_partitions(examples)
            return
        pairs: Iterator[tuple[Any, Label]] = ((message, label) for message, label in examples)
        first = list(islice(pairs, self._max_corrections + 1))
        senders = corrections or len(first) <= self._max_corrections
        for is_extracted, group in groupby(
            chain(first, pairs), lambda pair: hasattr(pair[0], "digest")
        ):
            if is_extracted:
                for message in self._take_messages(group):
                    self.add_examples(Examples.from_bytes(*message))
            elif self._makes_sums and not senders:
                records = ((n, to_bytes(raw), label) for n, (raw, label) in enumerate(group))
                batches = batched(records, MAX_ROWS, strict=False)
                self._add_partitions(
                    PartitionedExamples(partial(self._workers.map, batches=batches))
                )
            else:
                self.add_messages(self._take_messages(group), senders)

    def add_messages(self, messages: Iterable[Message], senders: bool = False) -> None:
        extract = partial(extract_examples, self.tokenizer, senders=senders)
        workers = Workers() if senders else self._workers
        for examples in _preload_scipy(workers.map(extract, batch_messages(messages))):
            self.add_examples(examples)

    def normalize_labels(self, held: set[str], keep_labels: bool) -> list[str]:
        """Lower-cased. 0 and 1 are ham and spam, unless the model or the call has other classes."""
        given = [label for label, _ in self._index_of]
        names = list(map(_normalize_label, given))
        translated = [{"0": HAM, "1": SPAM}.get(name, name) for name in names]
        if not keep_labels and held.union(translated) <= {HAM, SPAM}:
            names = translated
        return [
            InferredLabel(name) if isinstance(label, InferredLabel) else name
            for name, label in zip(names, given, strict=True)
        ]

    def make_training_set(self, labels: list[str], sample_weights: Floats | None) -> TrainingSet:
        return TrainingSet(labels, np.array(self.label_indices, np.intp), sample_weights)

    def validate_sample_weight(self, sample_weight: Any, method: str) -> Floats | None:
        if sample_weight is None:
            return None
        if method != "weighted":
            raise InputError(f"sample_weight needs the weighted method, not {method}")
        weights, count = np.asarray(sample_weight, float), len(self.label_indices)
        if (
            weights.shape != (count,)
            or not 0 <= weights.min() <= weights.max() <= MAX_SAMPLE_WEIGHT
        ):
            raise InputError(
                f"sample_weight must be {count} numbers from 0 to {MAX_SAMPLE_WEIGHT:,}"
            )
        return weights

    def _take_messages(self, pairs: Iterable[tuple[Any, Label]]) -> Iterator[Any]:
        index_of = self._index_of
        for message, label in pairs:
            self.label_indices.append(index_of.setdefault((label, type(label)), len(index_of)))
            yield message

    def _add_partitions(self, examples: PartitionedExamples) -> None:
        binary = self._counts_presence if self._makes_sums else None
        extract = partial(_extract_partition, self.tokenizer, self._max_corrections, binary)
        seen: set[tuple[object, Label]] = set()
        summed_id_count, index_of = 0, self._index_of
        for partition in _preload_scipy(filter(None, examples.map(extract))):
            if not seen.isdisjoint(partition.keys):
                partition = _select_rows(partition, [key not in seen for key in partition.keys])
            seen.update(partition.keys)
            for rows, ids, counts in partition.partial_sums:
                summed_id_count += len(ids)
                if summed_id_count <= ENTRIES_IN_MEMORY:  # the client sums any other rows itself
                    self.partial_sums.append((rows + len(self.label_indices), ids, counts))
            self.add_examples(partition.examples)
            indices = [index_of.setdefault(label, len(index_of)) for label in partition.labels]
            self.label_indices += np.take(indices, partition.label_indices).tolist()
            if len(self.label_indices) > self._max_corrections:  # only corrections use these
                self.senders.clear()
                self._readings.clear()


def _extract_partition(
    tokenizer: Tokenizer, max_corrections: int, binary: bool | None, records: Sequence[Record]
) -> _ExtractedPartition | None:
    """With `binary` None, it makes no sums."""
    if not records:
        return None
    distinct: dict[tuple[object, Label], Record] = {}
    if not tokenizer.weighted:
        for record in records:
            distinct.setdefault((record[0], record[2]), record)
    _, messages, labels = zip(*distinct.values() or records, strict=True)
    if len(messages) <= max_corrections:
        examples = extract_examples(tokenizer, messages, senders=True)
    else:
        parts = [extract_examples(tokenizer, batch) for batch in batch_messages(messages)]
        entries = np.concatenate([part.readings.matrix.entries for part in parts])
        lengths = np.concatenate([part.readings.matrix.lengths for part in parts])
        readings = Readings(CountMatrix(entries, compute_offsets(lengths)), {})
        examples = Examples(np.concatenate([part.digests for part in parts]), readings)
    index_of: dict[tuple[Label, type], int] = {}
    indices = np.array([index_of.setdefault((x, type(x)), len(index_of)) for x in labels])
    sums: list[tuple[Ints, Ints, Ints]] = []
    matrix = examples.readings.matrix
    for index in range(0 if binary is None else len(index_of)):
        row = CountMatrix.from_rows([matrix.entries[(indices == index).repeat(matrix.lengths)]])
        ids, counts = row.sum_columns(np.ones((1, 1), np.int32), binary=bool(binary))
        sums.append((np.flatnonzero(indices == index), ids, counts[:, 0]))
    return _ExtractedPartition(examples, [*index_of], indices, [*distinct], sums)


def _select_rows(partition: _ExtractedPartition, is_kept: list[bool]) -> _ExtractedPartition:
    digests, readings, senders = partition.examples
    matrix = CountMatrix.from_rows([*compress(readings.matrix.split_rows(), is_kept)])
    return partition._replace(
        examples=Examples(digests[is_kept], Readings(matrix, {}), [*compress(senders, is_kept)]),
        label_indices=partition.label_indices[is_kept],
        partial_sums=[],
    )


def _preload_scipy[Output](outputs: Iterable[Output]) -> Iterator[Output]:
    """Learning many messages needs SciPy, and the workers keep running while it is imported."""
    for index, output in enumerate(outputs):
        yield output
        if index == 1:
            import_module("scipy.sparse")


def _normalize_label(label: Label) -> str:
    if isinstance(label, Real | np.bool_) and float(label).is_integer():
        label = str(int(label))
    if not isinstance(label, str):
        raise TypeError(f"a label is a str or a whole number, not {type(label).__name__}")
    if (name := label.strip().lower()) in ("", UNSURE):
        raise InputError(f"{label!r} cannot be a label")
    return name
