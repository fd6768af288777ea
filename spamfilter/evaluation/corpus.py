"""A labelled corpus, tokenised once for any number of trainings."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from copy import copy
from functools import partial

import numpy as np

from spamfilter._support.arrays import Ints, make_distinct
from spamfilter._support.workers import Workers
from spamfilter.evaluation.duplicates import compute_content_keys
from spamfilter.features.extract import Examples, Readings, SecondReading, batch_messages
from spamfilter.features.matrix import CountMatrix
from spamfilter.features.tokenizer import Tokenizer
from spamfilter.hyperparameters import DEFAULTS, Hyperparameters
from spamfilter.mail.document import compute_digest, normalize_message, read_document
from spamfilter.model.spool import Spool
from spamfilter.model.training import Learner, TrainingSet
from spamfilter.settings import Settings
from spamfilter.sources import Item
from spamfilter.storage.model import StoredModel

_ROWS_PER_BATCH = 1024


class Corpus:
    def __init__(
        self,
        settings: Settings,
        workers: Workers,
        *,
        keep_items: bool = False,
        hyperparameters: Hyperparameters = DEFAULTS,
    ) -> None:
        self.settings, self.hyperparameters = settings, hyperparameters
        with closing(self.make_empty_model()) as model:
            self.tokenizer = model.tokenizer
        self.labels: list[str] = []
        self.classes: Ints = np.empty(0, np.intp)
        """For each row, an index into `labels`."""
        self.keys: Ints = np.empty(0, np.int64)
        """For each row, its message's digest; but repeats differ, so that every row is learned."""
        self.content_keys: Ints = np.empty(0, np.int64)
        """For each row, a hash that is equal for duplicates."""
        self.rows: list[Ints] = []
        self.items: list[Item] | None = [] if keep_items else None
        self._seconds: dict[int, SecondReading] = {}
        self._texts: dict[int, tuple[str, str]] = {}
        self._workers = workers

    def extend(self, items: Iterable[Item]) -> Ints:
        """Add labelled items, and return their rows."""
        names = [self.labels[class_] for class_ in self.classes.tolist()]

        def take_messages() -> Iterator[bytes]:
            for item in items:
                names.append(str(item.label or ""))
                if self.items is not None:
                    self.items.append(item)
                yield item.content

        first, keys, content_keys = len(self.rows), [self.keys], [self.content_keys]
        extract = partial(_extract_batch, self.tokenizer)
        for digests, contents, (matrix, seconds, texts) in self._workers.map(
            extract, batch_messages(take_messages())
        ):
            keys.append(digests)
            content_keys.append(contents)
            self._seconds |= {len(self.rows) + row: each for row, each in seconds.items()}
            self._texts |= {len(self.rows) + row: each for row, each in texts.items()}
            self.rows += matrix.split_rows()
        self.labels = sorted(set(names))
        indices = {label: index for index, label in enumerate(self.labels)}
        self.classes = np.array([indices[name] for name in names], np.intp)
        self.keys = make_distinct(np.concatenate(keys))
        self.content_keys = np.concatenate(content_keys)
        return np.arange(first, len(self.rows))

    def with_settings(self, settings: Settings) -> Corpus:
        """The same rows for another method, which must have the same tokenizer."""
        other = copy(self)
        other.settings = settings
        with closing(other.make_empty_model()) as model:
            if model.tokenizer != self.tokenizer:
                raise ValueError(f"settings={settings} need other features than {self.settings}")
        return other

    def make_empty_model(self) -> StoredModel:
        """The caller closes it."""
        options = self.settings._asdict()
        del options["edition"]
        return StoredModel(None, options, hyperparameters=self.hyperparameters)

    def iterate_batches(self, rows: Ints) -> Iterator[tuple[Ints, Readings]]:
        for start in range(0, len(rows), _ROWS_PER_BATCH):
            batch = rows[start : start + _ROWS_PER_BATCH]
            matrix = CountMatrix.from_rows([self.rows[row] for row in batch.tolist()])
            yield (
                batch,
                Readings(matrix, _select(self._seconds, batch), _select(self._texts, batch)),
            )

    def train_model(self, model: StoredModel, rows: Ints) -> None:
        """Learn the rows as one `train` call would."""
        is_few = len(rows) <= self.hyperparameters.max_correction_count
        with closing(Spool()) as spool:
            for batch, readings in self.iterate_batches(rows):
                spool.add_examples(
                    Examples(
                        self.keys[batch], readings if is_few else Readings(readings.matrix, {})
                    )
                )
            with model.writing():
                Learner(model, spool).learn(
                    TrainingSet(self.labels, self.classes[rows]), "evaluate"
                )


def _select[Value](by_row: dict[int, Value], rows: Ints) -> dict[int, Value]:
    return {index: by_row[row] for index, row in enumerate(rows.tolist()) if row in by_row}


def _extract_batch(tokenizer: Tokenizer, batch: list[bytes]) -> tuple[Ints, Ints, Readings]:
    messages = list(map(normalize_message, batch))
    documents = [read_document(*message) for message in messages]
    digests = np.array([compute_digest(*message) for message in messages], np.int64)
    return digests, compute_content_keys(documents), Readings.from_documents(tokenizer, documents)
