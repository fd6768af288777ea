"""SpamFilter, the public API."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from itertools import chain, islice, starmap
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from spamfilter._support.workers import Workers
from spamfilter.errors import InputError, ModelError, OtherLabelsWarning
from spamfilter.features.extract import (
    Message,
    batch_messages,
    extract_examples,
    extract_readings,
    hash_sender,
    read_documents,
    to_bytes,
)
from spamfilter.features.tokenizer import Tokenizer
from spamfilter.hyperparameters import DEFAULTS, Hyperparameters
from spamfilter.labels import HAM, SPAM
from spamfilter.mail.document import compute_digest, normalize_message
from spamfilter.model.layers import Layer, pool_counts
from spamfilter.model.pruning import prune_features
from spamfilter.model.results import Learned, Result
from spamfilter.model.scoring import Scorer, get_scorer, get_unreadiness, is_spam_model
from spamfilter.model.starter import STARTER_PATH, open_shipped_starter
from spamfilter.settings import WAIT_SECONDS, Cutoffs, Settings, merge_options
from spamfilter.storage.history import TrainingCall
from spamfilter.storage.model import StoredModel

if TYPE_CHECKING:
    from spamfilter.examples import ExampleSpool, Label, PartitionedExamples
    from spamfilter.features.vocabulary import Counts
    from spamfilter.model.training import Learner

MAX_AUDITED_POSTERIOR = 0.2
"""`audit` lists the labels whose posterior probability is lower."""

type FilePath = str | os.PathLike[str]


class Info(NamedTuple):
    path: str | None
    settings: Settings
    messages: dict[str, int]
    features: int
    learned_at: float | None
    """In seconds since the epoch."""
    base: str | None
    """What it is layered on: the path of another model, or "starter"."""
    unreadiness: str | None
    """Why the live commands divert no mail; None if the model is ready."""
    abstains: bool
    """Whether it answers only `unsure`."""
    is_layer: bool
    """Whether it has learned on top of another model, as a server's users do."""
    cutoffs: Cutoffs
    starter: bool
    """The setting; `base` says whether the starter is in use."""


class Doubt(NamedTuple):
    position: int
    """Among the examples, from 0."""
    label: str
    probability: float
    """By the other messages: of spam; or of the label, if there is no spam class."""


class ExtractedMessage(NamedTuple):
    """A message without its text. It can be learned while `extractor_key` stays the same."""

    digest: int
    data: bytes


class SpamFilter:
    """A model in a file, created by the first training, or with no path a model in memory.

    Every call sees what other processes have learned, and every change is committed when
    the call returns. Threads may share one instance.
    """

    def __init__(
        self,
        path: FilePath | None = None,
        *,
        spam_cutoff: float | None = None,
        ham_cutoff: float | None = None,
        starter: bool | None = None,
        jobs: int | None = 1,
        scheduler: str | None = None,
        base: SpamFilter | None = None,
        wait: float = WAIT_SECONDS,
        hyperparameters: Hyperparameters = DEFAULTS,
        method: str | None = None,
        alpha: float | None = None,
        features: str | None = None,
        stem: str | None = None,
        headers: bool | None = None,
    ) -> None:
        """The cut-offs and `starter` override the model's, and are stored by `train` and `save`.

        The options from `method` on set up a new model; an existing one has its own.
        """
        if jobs is not None and jobs < 1:
            raise InputError(f"jobs must be at least 1, got {jobs}")
        self.path = None if path is None else os.fspath(path)
        self.base = base
        self.workers = Workers(jobs, scheduler)
        options = {"spam_cutoff": spam_cutoff, "ham_cutoff": ham_cutoff, "starter": starter}
        self._options = {name: value for name, value in options.items() if value is not None}
        Cutoffs.from_options(self._options)
        given = zip(Settings._fields, (method, alpha, features, stem, headers), strict=False)
        settings = {name: value for name, value in given if value is not None}
        pooled = base._model if base and not base._is_starter() else None
        self._model: StoredModel = StoredModel(self.path, settings, pooled, wait, hyperparameters)
        self._model.opens_base = not base

    @classmethod
    def starter(cls, **options: Any) -> Self:
        """The read-only model that ships with the package. Takes the cut-off and worker options."""
        return cls(STARTER_PATH, **options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if "_model" in vars(self):
            self._model.close()

    __del__ = close

    def reading(self) -> AbstractContextManager[None]:
        """A read transaction: calls inside it see one state of the model, and writers wait."""
        return self._model.reading()

    # Classifying

    @property
    def cutoffs(self) -> Cutoffs:
        with self.reading():
            return Cutoffs.from_options(self._get_options())

    def classify(self, message: Message, *, explain: bool = False) -> Result:
        return self._classify_batch([to_bytes(message)], explain)[0]

    def classify_many(
        self, messages: Iterable[Message], *, explain: bool = False
    ) -> Iterator[Result]:
        """A result for each message, in order. `messages` is consumed lazily."""
        batches = batch_messages(messages)
        first = list(islice(batches, 2))
        if len(first) < 2 and not self.workers.scheduler:  # loading the model would cost more
            for batch in first:
                yield from self._classify_batch(batch, explain)
            return
        classify = self.create_snapshot(explain=explain)
        for fields in self.workers.map(partial(_pack_results, classify), chain(first, batches)):
            yield from starmap(Result, fields)

    def create_snapshot(
        self, *, explain: bool = False
    ) -> Callable[[Iterable[Message]], Iterator[Result]]:
        """A picklable `classify_many` for the model as it is now, which needs no file."""
        with self.reading():
            scorer = self._get_scorer()
            scorer.load()
            return partial(_classify_loaded, scorer, self.cutoffs, explain)

    def classify_layered(self, queries: Sequence[tuple[Layer, bytes]]) -> list[Result | None]:
        """Classify each message with its layer on this model. None: the layer must be opened."""
        results: list[Result | None] = []
        model = self._model
        for batch in batch_messages(raw for _, raw in queries):
            layers = [layer for layer, _ in queries[len(results) : len(results) + len(batch)]]
            with self.reading():
                if not is_spam_model(model) or self.get_unreadiness():
                    return [None] * len(queries)
                scorer, readings = self._get_scorer(), extract_readings(model.tokenizer, batch)
                joints = scorer.compute_log_joints(readings, partial(pool_counts, model, layers))
                for layer, result in zip(
                    layers, scorer.make_results(joints, self.cutoffs), strict=True
                ):
                    results.append(result if layer.settings == model.settings else None)
        return results

    def vectorize(self, messages: Iterable[Message]) -> Counts:
        """The messages' word counts, as this model reads them, a column for each word seen."""
        from scipy.sparse import csr_matrix

        from spamfilter.features.vectorizer import Vectorizer

        raws = list(chain.from_iterable(batch_messages(messages)))
        if not any(raws):
            return csr_matrix(np.zeros((len(raws), 0), np.int32))
        settings = self.info().settings
        return Vectorizer(
            pairs=settings.features == "rich",
            stem=settings.stem,
            mail=True,
            headers=settings.headers,
            jobs=self.workers.jobs,
        ).fit_transform(raws)

    # Learning

    def train(self, message: Message, label: Label, **options: Any) -> Learned:
        return self.train_many([(message, label)], **options)

    def train_many(
        self,
        examples: Iterable[tuple[Message | ExtractedMessage, Label]] | PartitionedExamples,
        *,
        via: str = "Python",
        corrections: bool = False,
        repeats: bool = False,
        keep_labels: bool = False,
        sample_weight: Any = None,
        store_options: bool = True,
    ) -> Learned:
        """Learn (message, label) pairs: all of them, or on an error none. See docs/api.md."""
        self._reject_starter()
        with self._open_spool() as spool:
            spool.add_labelled(examples, corrections)
            if not spool.label_indices:
                return Learned(0, 0, 0)
            with self._writing(spool.tokenizer):
                held = {label for label, size in self._model.get_pooled_sizes().items() if size}
                labels = spool.normalize_labels(held, keep_labels)
                if held == {HAM, SPAM} and (others := ", ".join(sorted(set(labels) - held)[:5])):
                    text = f"the model is for spam and ham, and this would add {others}"
                    warnings.warn(text, OtherLabelsWarning, stacklevel=2)
                if store_options and self._options:
                    self._model.metadata["options"] = merge_options(
                        self._get_stored_options(), self._options
                    )
                weights = spool.validate_sample_weight(sample_weight, self._model.settings.method)
                data = spool.make_training_set(labels, weights)
                learner = self._make_learner(spool, self._get_starter())
                return learner.learn(data, via, corrections=corrections, repeats=repeats)

    def learned_labels(self, messages: Iterable[Message]) -> list[str | None]:
        """The label under which the model holds each message, if it does."""
        raws = chain.from_iterable(batch_messages(messages))
        return self.get_labels([compute_digest(*normalize_message(raw)) for raw in raws])

    def get_labels(self, digests: Sequence[int]) -> list[str | None]:
        with self.reading():
            names = [*self._model.labels, None]
            classes = self._model.get_entries(np.array(digests, np.int64)).classes
            return [names[class_] for class_ in classes.tolist()]

    def get_sender_marks(self, address: str) -> list[str]:
        """The labels that the user gave to single messages from this sender, newest first."""
        with self.reading():
            sender = hash_sender(address)
            return self._model.get_marks(sender).get(sender, [])

    @property
    def extractor_key(self) -> str:
        return repr((3, *self._get_tokenizer()[:-1]))

    def extract_features(self, message: Message) -> ExtractedMessage:
        examples = extract_examples(self._get_tokenizer(), [to_bytes(message)], senders=True)
        with self.reading():
            readings = self._get_scorer().resolve_readings(examples.readings)
        return ExtractedMessage(
            int(examples.digests[0]), examples._replace(readings=readings).to_bytes()
        )

    def forget(self, message: Message) -> bool:
        """Remove a message from the model, and return whether it was there."""
        return bool(self.forget_many([message]))

    def forget_many(self, messages: Iterable[Message]) -> int:
        """Remove messages from the model, and return how many were there."""
        self._reject_starter()
        with self._open_spool() as spool:
            spool.add_messages(messages)
            if not any(self._model.class_sizes):
                return 0
            with self._writing(spool.tokenizer):
                return self._make_learner(spool).forget()

    def history(self) -> list[TrainingCall]:
        """The latest training calls, oldest first."""
        with self.reading():
            return self._model.history.find_calls()

    def undo(self, number: int | None = None) -> TrainingCall:
        """Revert the last training call, or the one with this number, and return it."""
        self._reject_starter()
        if self.path and not os.path.exists(self.path):
            raise InputError(f"there is no model at {self.path}")
        with self._open_spool() as spool, self._model.writing():
            return self._make_learner(spool).undo(number)

    def audit(self, examples: Iterable[tuple[Message, Label]]) -> list[Doubt]:
        """The examples whose label the others contradict, worst first. The model is not used."""
        jobs, scheduler = self.workers
        with SpamFilter(jobs=jobs, scheduler=scheduler) as empty, empty._open_spool() as spool:
            spool.add_labelled(examples)
            names, indices = spool.normalize_labels(set(), keep_labels=False), spool.label_indices
            labels = sorted(set(map(str, names)))
            classes = np.array([labels.index(name) for name in names], np.intp)[indices]
            if len(labels) < 2:
                raise InputError("an audit needs messages of two or more labels")
            _, margins, posteriors = empty._make_learner(spool).audit(classes)
        doubts = []
        suspected = np.flatnonzero(posteriors < MAX_AUDITED_POSTERIOR)
        for position in suspected[margins[suspected].argsort()].tolist():
            label, margin = labels[classes[position]], margins[position]
            log_odds = -margin if labels == [HAM, SPAM] and label == HAM else margin
            doubts.append(Doubt(position, label, float(np.exp(-np.logaddexp(0, -log_odds)))))
        return doubts

    # Maintenance

    def prune(self, keep: int) -> int:
        """Keep the `keep` most informative features, and return how many were dropped."""
        if keep < 1:
            raise InputError(f"keep must be at least 1, got {keep}")
        self._reject_starter()
        if self.info().features <= keep:
            return 0
        with self._model.writing():
            dropped = prune_features(self._model, keep)
        self._model.shrink()
        return dropped

    def save(self, path: FilePath) -> None:
        """Write a copy of the model, in memory or in a file. It is safe while others learn."""
        self._model.copy_to(os.fspath(path), self._options)

    def save_as_starter(
        self, path: FilePath, scale: float, relation_weights: dict[str, float] | None = None
    ) -> None:
        """Write only the counts, as a read-only `base` whose scores are multiplied by `scale`."""
        self._model.export_starter(os.fspath(path), scale, relation_weights or {})

    def get_unreadiness(self) -> str | None:
        with self.reading():
            min_size = self._model.hyperparameters.min_class_size
            return get_unreadiness(self._model.get_pooled_sizes(), min_size)

    def info(self, *, verify: bool = False) -> Info:
        """What the model holds. `verify` also reads it all, to detect corruption."""
        model = self._model
        with self.reading():
            if verify:
                model.verify()
            scorer = self._get_scorer()
            base = "starter" if self._get_starter() and not self._is_starter() else None
            return Info(
                self.path,
                model.settings,
                dict(sorted(zip(model.labels, model.class_sizes, strict=True))),
                model.feature_count,
                model.metadata.get("learned_at"),
                (model.base.path or "a model in memory") if model.base else base,
                self.get_unreadiness(),
                scorer.abstains,
                model.metadata.get("is_layer", False),
                self.cutoffs,
                self._get_options().get("starter", True),
            )

    def _classify_batch(self, batch: Sequence[bytes], explain: bool) -> list[Result]:
        documents = read_documents(batch)
        with self.reading():
            cutoffs = Cutoffs.from_options(self._get_options())
            return self._get_scorer().classify(documents, cutoffs, explain=explain)

    def _get_scorer(self) -> Scorer:
        model = self._model
        if not self._is_starter():
            return get_scorer(model, self._get_starter())
        if StoredModel not in model.cache:
            model.cache[StoredModel] = StoredModel(None, {}, None, 0, model.hyperparameters)
        return get_scorer(model.cache[StoredModel], model)

    def _get_starter(self) -> StoredModel | None:
        """The starter model, if it is in use. Call it inside `reading`."""
        model = self._model
        is_compatible = model.tokenizer.rich and not model.settings.stem and is_spam_model(model)
        if not (is_compatible and self._get_options().get("starter", True)):
            return None
        owner = self
        while owner.base and owner._model.base:
            owner = owner.base
        return owner.base._model if owner.base else open_shipped_starter()

    def _get_stored_options(self) -> dict[str, Any]:
        return dict(self._model.metadata.get("options", {}))

    def _get_options(self) -> dict[str, Any]:
        """The constructor's options override the stored ones, which override the base's."""
        base = self._model.base
        inherited = base.metadata.get("options", {}) if base else {}
        if base and self.base:
            inherited = self.base._get_options()
        return merge_options(merge_options(inherited, self._get_stored_options()), self._options)

    def _get_tokenizer(self) -> Tokenizer:
        with self.reading():
            return self._model.tokenizer

    def _open_spool(self) -> closing[ExampleSpool]:
        from spamfilter.examples import ExampleSpool

        return closing(ExampleSpool(self._model, self.workers))

    def _make_learner(self, spool: ExampleSpool, starter: StoredModel | None = None) -> Learner:
        from spamfilter.model.training import Learner  # which classifying need not import

        return Learner(self._model, spool, starter)

    @contextmanager
    def _writing(self, tokenizer: Tokenizer) -> Iterator[None]:
        with self._model.writing():
            if tokenizer != self._model.tokenizer:
                raise ModelError(f"{self.path} was recreated with other settings; try again")
            yield

    def _is_starter(self) -> bool:
        if not self._model.labels:
            with self.reading():
                pass
        return bool(self._model.metadata.get("starter_scale"))

    def _reject_starter(self) -> None:
        if self._is_starter():
            raise ModelError("the starter model is read-only; train a model of your own")


def _classify_loaded(
    scorer: Scorer, cutoffs: Cutoffs, explain: bool, messages: Iterable[Message]
) -> Iterator[Result]:
    for batch in batch_messages(messages):
        yield from scorer.classify(read_documents(batch), cutoffs, explain=explain)


def _pack_results(
    classify: Callable[[list[bytes]], Iterator[Result]], batch: list[bytes]
) -> list[tuple[Any, ...]]:
    """As tuples, which pickle many times faster than dataclasses."""
    return [*map(attrgetter(*Result.__match_args__), classify(batch))]
