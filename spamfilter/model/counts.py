"""Keeping a model's counts, message index, replay buffer and history consistent.

The invariant: the counts are the sum, over the messages in the index, of each one's weight times
its features. Every change goes through `replace`, which keeps that true.
"""

from collections.abc import Iterator

import numpy as np

from spamfilter._support.arrays import Bools, Ints, pad_columns
from spamfilter.errors import InputError
from spamfilter.features.matrix import IS_RELATION, CountMatrix
from spamfilter.model.pruning import MAX_FEATURES, PRUNED_FEATURES, prune_features
from spamfilter.model.spool import Spool, read_ahead
from spamfilter.storage.history import MAX_CALLS, TrainingCall
from spamfilter.storage.model import IndexEntries, StoredModel
from spamfilter.storage.replay_buffer import StoredExample
from spamfilter.storage.tables import SortedTable

MAX_CAPACITY_FACTOR = 10
"""A class this many times the size of all others has this many times the replay capacity."""
_ENTRIES_PER_SUM = 1 << 21
_EXAMPLES_PER_LOAD = 1024


class CountUpdater:
    """For one change, inside `model.writing()`. Messages are rows of the spool."""

    def __init__(self, model: StoredModel, spool: Spool) -> None:
        self._model, self._spool, self._buffer = model, spool, model.replay_buffer
        self._journal: list[Ints] = []

    def get_entries(self, rows: Ints) -> IndexEntries:
        return self._model.get_entries(self._spool.digests[rows])

    def replace(self, rows: Ints, before: IndexEntries, after: IndexEntries) -> None:
        """Change messages' entries, and the counts with them. None goes from class to class."""
        model = self._model
        model.replace_entries(self._spool.digests[rows], before, after)
        classes, change = np.maximum(before.classes, after.classes), after.weights - before.weights
        if self._spool.partial_sums:
            change[self._add_partial_sums(rows, np.where(change == 1, classes, -1))] = 0
        changed = np.flatnonzero(change)

        def sum_changes() -> Iterator[SortedTable]:
            in_order = changed[rows[changed].argsort()]
            for batch, matrix in self._spool.read(rows, in_order, _ENTRIES_PER_SUM):
                if (is_masked := matrix.values == 0).any():
                    # A masked feature gets the least count: it is known, but is no evidence.
                    masked, matrix = matrix.select(is_masked), matrix.select(~is_masked)
                    yield model.sum_features(masked, classes[batch], np.sign(change[batch]))
                yield model.sum_features(matrix, classes[batch], change[batch])

        for table in read_ahead(sum_changes(), len(changed)):
            self._add_counts(table)

    def set_weight(self, row: int, weight: int, features: CountMatrix | None) -> None:
        """Of a message that has none. `features`, if given, stand for it from now on."""
        rows: Ints = np.array([row])
        before, digests = self.get_entries(rows), self._spool.digests[rows]
        if features is not None:
            self._buffer.add_correction(int(digests[0]), features)
            rows = self._spool.append(digests, features)
        self.replace(rows, before, before._replace(weights=np.array([weight])))

    def remove(self, rows: Ints, displaced_by: int = 0) -> int:
        """Take learned messages out; undoing the call `displaced_by` puts them back.

        Returns how many may have been counted with other features than were subtracted.
        """
        if not len(rows):
            return 0
        digests, entries = self._spool.digests[rows], self.get_entries(rows)
        rows, inexact_count = self._find_counted_rows(rows, entries)
        self.replace(rows, entries, IndexEntries.make_absent(len(rows)))
        self._buffer.remove(self._buffer.find(digests))
        if displaced_by:
            self._buffer.displace_corrections(digests, 0, displaced_by)
        else:
            self._buffer.remove_corrections(digests)
        return inexact_count

    def store_examples(self, rows: Ints, classes: Ints, before: IndexEntries) -> None:
        """Add a call's messages to the replay buffer, up to its capacity, and to the journal."""
        is_kept = np.zeros(len(rows), bool)
        for class_, capacity in enumerate(self._get_capacities()):
            is_kept[np.flatnonzero(classes == class_)[:capacity]] = True
        self._add_to_buffer(rows[is_kept], classes[is_kept])
        self._add_to_journal(rows[is_kept], np.zeros(is_kept.sum(), int), before.select(is_kept))

    def find_stalest(self, limit: int, min_growth: float) -> list[StoredExample]:
        """The examples whose rival classes have grown most since they were last weighted."""
        sizes = zip(self._get_capacities(), self._count_rivals(), strict=True)
        found = [
            ((example.rival_count + 1) / (rival_count + 1), example)
            for class_, (capacity, rival_count) in enumerate(sizes)
            for example in self._buffer.find_stalest(class_, capacity, min(limit, capacity))
            if (example.rival_count + 1) * min_growth <= rival_count + 1
        ]
        return [example for _, example in sorted(found)[:limit]]

    def load_for_replay(self, examples: list[StoredExample]) -> Ints:
        """Bring stored examples in to be weighted again, and return their rows."""
        rows = self._load_examples(examples)
        entries = self.get_entries(rows)
        self._add_to_journal(rows, np.array([each.rival_count for each in examples], int), entries)
        rival_counts = np.take(self._count_rivals(), entries.classes)
        self._buffer.set_rival_counts(self._spool.digests[rows], rival_counts)
        return rows

    def end_call(self, number: int) -> None:
        """Store the journal, and evict the oldest examples that it does not name."""
        journal = np.concatenate(self._journal)
        self._model.history.write_journal(number, journal)
        for class_, capacity in enumerate(self._get_capacities()):
            # Examples outlast their use for a while, so that a run of calls can be undone exactly.
            if self._model.class_sizes[class_] > (kept_count := capacity + MAX_CALLS):
                named = set(journal[:, 0].tolist())
                surplus = self._buffer.find_newest(class_, -1, offset=kept_count)
                self._buffer.remove([each for each in surplus if each.digest not in named])

    def undo_call(self, call: TrainingCall) -> None:
        """Put the messages of a call back as they were before it.

        Those that it only weighted again go back too, unless later calls have built on them.
        """
        history = self._model.history
        journal = pad_columns(history.read_journal(call.number), 2 + len(IndexEntries._fields))
        stored = {example.digest: example for example in self._buffer.find(journal[:, 0])}
        digests, rival_counts, *columns = journal[np.isin(journal[:, 0], list(stored))].T
        before, now = IndexEntries(*columns), self._model.get_entries(digests)
        is_own = now.calls == call.number
        if is_own.sum() < call.held:
            raise InputError(
                f"call {call.number} cannot be undone, as the replay buffer lacks some of its "
                "messages; give them to `forget`"
            )
        was_moved = is_own & (before.classes >= 0)
        was_replayed = (now.calls == before.calls) & (now.classes >= 0)
        was_replayed &= call == history.get_latest_call()
        rows = self._load_examples([stored[digest] for digest in digests.tolist()])

        self.remove(rows[is_own])
        moved, entries = rows[was_moved], before.select(was_moved)
        self._add_to_buffer(moved, entries.classes)
        self._buffer.displace_corrections(digests[was_moved], call.number, 0)
        moved, _ = self._find_counted_rows(moved, entries)
        self.replace(moved, IndexEntries.make_absent(len(moved)), entries)

        replayed = now.select(was_replayed)
        restored = replayed._replace(weights=before.weights[was_replayed])
        self.replace(rows[was_replayed], replayed, restored)
        self._buffer.set_rival_counts(digests[was_replayed], rival_counts[was_replayed])
        history.mark_undone(call.number)

    def _add_counts(self, table: SortedTable) -> None:
        self._model.add_counts(table)
        if self._model.feature_count > MAX_FEATURES:
            prune_features(self._model, PRUNED_FEATURES)

    def _add_partial_sums(self, rows: Ints, classes: Ints) -> Bools:
        """Add each sum whose rows all have a class (not -1), and return which `rows` they cover."""
        class_of_row = np.full(len(self._spool.digests), -1)
        class_of_row[rows] = classes
        is_covered = np.zeros(len(class_of_row), bool)
        for summed_rows, ids, counts in self._spool.partial_sums:
            if (class_ := class_of_row[summed_rows].min()) >= 0:
                table = SortedTable.from_keys(ids, len(self._model.labels))
                table.values[:, class_] = counts
                self._add_counts(table)
                is_covered[summed_rows] = True
        return is_covered[rows]

    def _find_counted_rows(self, rows: Ints, entries: IndexEntries) -> tuple[Ints, int]:
        """Rows with the features that were counted, and for how many those are only a guess."""
        digests, rows = self._spool.digests[rows], rows.copy()
        stored = self._buffer.load_counted_features(digests)
        is_stored = np.isin(digests, list(stored))
        matrix = CountMatrix.from_rows([stored[digest] for digest in digests[is_stored].tolist()])
        rows[is_stored] = self._spool.append(digests[is_stored], matrix)
        is_old = entries.calls < self._model.metadata.get("first_exact_call", np.inf)
        guessed = np.flatnonzero(is_old & ~is_stored & (entries.weights > 0))
        if self._model.is_weighted:  # and they were learned without relations
            for batch, matrix in self._spool.read(rows.copy(), guessed):
                kept = matrix.select(~IS_RELATION.take(matrix.values))
                rows[batch] = self._spool.append(digests[batch], kept)
        return rows, len(guessed)

    def _load_examples(self, examples: list[StoredExample]) -> Ints:
        rows: list[Ints] = [np.empty(0, np.intp)]
        for start in range(0, len(examples), _EXAMPLES_PER_LOAD):
            batch = examples[start : start + _EXAMPLES_PER_LOAD]
            digests = np.array([example.digest for example in batch])
            rows.append(self._spool.append(digests, self._buffer.load_examples(batch)))
        return np.concatenate(rows)

    def _add_to_buffer(self, rows: Ints, classes: Ints) -> None:
        for class_, rival_count in enumerate(self._count_rivals()):
            for batch, matrix in self._spool.read(rows, np.flatnonzero(classes == class_)):
                self._buffer.add(self._spool.digests[rows[batch]], matrix, class_, rival_count)

    def _add_to_journal(self, rows: Ints, rival_counts: Ints, before: IndexEntries) -> None:
        self._journal.append(np.column_stack([self._spool.digests[rows], rival_counts, *before]))

    def _get_capacities(self) -> list[int]:
        """A class that dwarfs the others keeps more, as its real weighting is still to come."""
        parameters = self._model.hyperparameters
        factor, sizes = MAX_CAPACITY_FACTOR, self._model.get_pooled_sizes().values()
        return [
            parameters.replay_capacity * (factor if size > factor * rival_count else 1)
            for size, rival_count in zip(sizes, self._count_rivals(), strict=True)
        ]

    def _count_rivals(self) -> list[int]:
        """For each class, the number of messages in all the others."""
        sizes = self._model.get_pooled_sizes().values()
        return [sum(sizes) - size for size in sizes]
