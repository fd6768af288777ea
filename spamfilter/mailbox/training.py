"""Passing labels to the model, with each message or with its stored features."""

import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from spamfilter.classifier import ExtractedMessage, SpamFilter
from spamfilter.errors import SpamFilterError
from spamfilter.labels import HAM, SPAM, InferredLabel
from spamfilter.mail.document import compute_digest, normalize_message
from spamfilter.mail.fields import get_header_block
from spamfilter.mail.folders import is_mostly_spam, is_partial_download
from spamfilter.mailbox.scanner import WATCHED_MESSAGES, FolderScanner
from spamfilter.mailbox.state import Disposition, MessageRecord, StateStore, StoredFeatures
from spamfilter.policy.senders import Contacts

_CALL_NUMBER, _CALL_TIME, _CHECKSUM = "last call number", "last call time", "model checksum"


class _Example(NamedTuple):
    message: MessageRecord
    content: bytes | ExtractedMessage
    looks_like_spam: bool
    is_from_user: bool


def reconcile_labels(model: SpamFilter, store: StateStore, model_path: str) -> None:
    """Mark the labels that the model lacks: as retracted, or after a rollback as unlearned.

    `undo` and `forget` leave every call in the model's history. A restored, emptied or replaced
    model lacks the call that was the latest when this function last ran.
    """
    with model.reading():
        calls, counts = model.history(), model.info().messages
        checksum = zlib.crc32(repr((calls, counts)).encode())
        if checksum == store.get_value(_CHECKSUM):
            return
        messages = store.get_learned_messages()
        if _has_last_call(model, store):
            _mark_retractions(model, store, messages)
        else:
            # `restore` keeps the replaced model, which shows retractions since the last round.
            with suppress(SpamFilterError), SpamFilter(f"{model_path}.replaced") as replaced:
                if store.get_value(_CALL_TIME) and _has_last_call(replaced, store):
                    _mark_retractions(replaced, store, messages)
            was_deleted = not os.path.exists(model_path)
            for message, is_missing in zip(messages, _find_missing(model, messages), strict=True):
                if is_missing and (was_deleted or not message.is_retracted):
                    message.is_unlearned = True
                    store.save_message(message)
    store.set_value(_CALL_NUMBER, calls[-1].number if calls else 0)
    store.set_value(_CALL_TIME, calls[-1].time if calls else 0)
    store.set_value(_CHECKSUM, checksum)
    store.commit()


def _has_last_call(model: SpamFilter, store: StateStore) -> bool:
    calls, call_time = model.history(), store.get_value(_CALL_TIME)
    if not call_time:
        return bool(calls or any(model.info().messages.values()))
    has_expired = bool(calls) and calls[0].number > store.get_value(_CALL_NUMBER)
    return has_expired or any(call.time == call_time for call in calls)


def _find_missing(model: SpamFilter, messages: Sequence[MessageRecord]) -> list[bool]:
    labels = model.get_labels([message.digest for message in messages])
    return [label != _get_label(message) for message, label in zip(messages, labels, strict=True)]


def _mark_retractions(model: SpamFilter, store: StateStore, messages: list[MessageRecord]) -> None:
    for message, is_missing in zip(messages, _find_missing(model, messages), strict=True):
        if message.is_retracted != is_missing:
            message.is_retracted = is_missing
            store.save_message(message)


def _get_label(message: MessageRecord) -> str:
    """Mail that is first seen in Junk may have been filed by another filter, so it is inferred."""
    label = SPAM if message.disposition == Disposition.SPAM else HAM
    is_explicit = message.is_correction or message.disposition == Disposition.HAM
    return label if is_explicit else InferredLabel(label)


@dataclass
class Trainer:
    model: SpamFilter
    store: StateStore
    scanner: FolderScanner
    contacts: Contacts
    via: str

    def learn_labels(self, *, corrections: bool) -> Counter[str]:
        """One training call, so that its labels are checked against each other and undone together.

        The model is written first: after a crash, learning a message again changes nothing.
        """
        processed: list[MessageRecord] = []
        changed: dict[int, str] = {}

        def generate_pairs() -> Iterator[tuple[bytes | ExtractedMessage, str]]:
            for batch in self._load_unlearned(corrections):
                _drop_unreliable(batch)
                held_labels = self.model.get_labels([example.message.digest for example in batch])
                for (message, content, *_), held in zip(batch, held_labels, strict=True):
                    if held == SPAM and message.disposition >= Disposition.INFERRED_HAM:
                        message.disposition = Disposition.UNLABELLED
                    processed.append(message)
                    if message.disposition >= Disposition.SPAM:
                        if held != (label := _get_label(message)):
                            changed[message.digest] = label
                        # A correction also replaces an equal label that was only inferred.
                        if held != label or corrections:
                            yield content, label

        pairs: Iterator[tuple[bytes | ExtractedMessage, str]] = generate_pairs()
        if first := next(pairs, None):
            pairs = chain([first], pairs)
            self.model.train_many(pairs, via=self.via, corrections=corrections, store_options=False)
        for message in processed:
            message.is_unlearned = False
            self.store.save_message(message)
        self.store.commit()
        held_labels = self.model.get_labels(list(changed))
        return Counter(
            label
            for label, held in zip(changed.values(), held_labels, strict=True)
            if label == held
        )

    def store_features(self) -> None:
        """Of this round's downloads that have no label yet, to avoid a second download."""
        copies = [
            copy
            for copy in self.scanner.downloaded
            if copy.is_tracked
            and self.store.get_message(copy.digest).disposition < Disposition.FILED
        ]
        for batch in self.scanner.fetch_copies(copies, is_deferrable=True):
            raws = [fetched.raw for _, fetched in batch]
            for (copy, _), raw, checks in zip(batch, raws, self._check_messages(raws), strict=True):
                if not is_partial_download(raw):
                    key, data = self.model.extractor_key, self.model.extract_features(raw).data
                    self.store.save_row("features", StoredFeatures(copy.digest, key, data, *checks))
        self.store.trim_features(max(self.scanner.history, WATCHED_MESSAGES))
        self.store.commit()

    def _load_unlearned(self, corrections: bool) -> Iterator[list[_Example]]:
        """In batches, each from one folder. A message with stale features is fetched again."""
        extractor_key, by_folder, to_fetch = self.model.extractor_key, defaultdict(list), []
        for copy in self.store.get_unlearned(corrections=corrections):
            if stored := self.store.get_features(copy.digest, extractor_key):
                message = self.store.get_message(copy.digest)
                content = ExtractedMessage(copy.digest, stored.data)
                by_folder[copy.folder].append(_Example(message, content, *stored[-2:]))
            else:
                to_fetch.append(copy)
        yield from by_folder.values()
        for batch in self.scanner.fetch_copies(to_fetch, is_deferrable=not corrections):
            messages = [self.store.get_message(copy.digest) for copy, _ in batch]
            raws = [fetched.raw for _, fetched in batch]
            is_tentative = any(each.disposition == Disposition.TENTATIVE_HAM for each in messages)
            checks = self._check_messages(raws) if is_tentative else [(False, False)] * len(raws)
            yield [
                _Example(message, self._prepare_content(message, raw), *flags)
                for message, raw, flags in zip(messages, raws, checks, strict=True)
            ]

    def _prepare_content(self, message: MessageRecord, raw: bytes) -> bytes | ExtractedMessage:
        if is_partial_download(raw):
            message.disposition = Disposition.SUSPECT
        elif compute_digest(*normalize_message(raw)) != message.digest:
            # An earlier version fetched other parts of it, and the model may hold that digest.
            return ExtractedMessage(message.digest, self.model.extract_features(raw).data)
        return raw

    def _check_messages(self, raws: Sequence[bytes]) -> list[tuple[bool, bool]]:
        """Whether each message scores as spam, and whether it is from the user."""
        return [
            (
                self._judge.classify(raw).probability >= self._judge.cutoffs.spam,
                self.contacts.is_own_sender(get_header_block(raw)),
            )
            for raw in raws
        ]

    @cached_property
    def _judge(self) -> SpamFilter:
        return SpamFilter.starter() if self.model.get_unreadiness() else self.model


def _drop_unreliable(batch: Sequence[_Example]) -> None:
    """A folder of unknown role may be a trash, an old Junk or a Sent folder."""
    tentative = [each for each in batch if each.message.disposition == Disposition.TENTATIVE_HAM]
    is_spam_folder = is_mostly_spam([example.looks_like_spam for example in tentative])
    for example in tentative:
        if is_spam_folder or example.looks_like_spam or example.is_from_user:
            example.message.disposition = Disposition.UNLABELLED
