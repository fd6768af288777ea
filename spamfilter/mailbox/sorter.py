"""One round over a mailbox: learn from it, classify its new mail, and move the spam."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from spamfilter.classifier import SpamFilter
from spamfilter.labels import HAM, SPAM, UNSURE
from spamfilter.mail.document import normalize_message
from spamfilter.mail.folders import INBOX, MOVED_KEYWORD, Flag, is_partial_download
from spamfilter.mail.headers import decode_field
from spamfilter.mailbox.backend import JUNK_KEYWORDS, UNSURE_KEYWORD, FolderError, Key, Mailbox
from spamfilter.mailbox.resolver import HAM_DISPOSITIONS, JUNKED, LabelResolver
from spamfilter.mailbox.roles import (
    FolderOptions,
    Folders,
    assign_roles,
    match_folders,
    split_levels,
)
from spamfilter.mailbox.scanner import LAST_MOVE_TIME, FolderScanner
from spamfilter.mailbox.state import Disposition, MessageCopy, PendingMove, StateStore
from spamfilter.mailbox.training import Trainer, reconcile_labels
from spamfilter.policy.decision import Decision, Policy, Reason
from spamfilter.policy.senders import Contacts, SenderRules, save_contacts


class SortOptions(NamedTuple):
    folders: FolderOptions
    history: int
    """The number of each folder's latest messages to learn from."""
    model_path: str
    """Of the user's model, also in a dry run."""
    account: str
    login: str
    via: str
    dry_run: bool


class SortLog(Protocol):
    def warn(self, text: str, *, is_failure: bool = True) -> None: ...

    def add_counts(self, **counts: int) -> None: ...

    def report_move(self, target: str, description: str) -> None: ...

    def report_status(self, text: str) -> None: ...

    def report_retry(self, error: Exception, delay: float) -> None: ...

    def report_round(self, unreadiness: str | None, is_first: bool) -> None: ...


@dataclass
class Sorter:
    model: SpamFilter
    mailbox: Mailbox
    store: StateStore
    rules: SenderRules
    options: SortOptions
    log: SortLog

    def find_folders(self) -> Folders:
        """Creates the unsure folder if it is missing."""
        found, options = self.mailbox.list_folders(), self.options.folders
        former_junk, unsure = self.store.get_former_junk(), options.unsure or ""
        if split_levels(unsure) and not match_folders(unsure, found):
            folders = assign_roles(found, options._replace(unsure=None), former_junk)
            if self.options.dry_run:
                return folders._replace(unsure=unsure)
            self.mailbox.create_folder(split_levels(unsure))
            found = self.mailbox.list_folders()
        return assign_roles(found, options, former_junk)

    def run_round(self, folders: Folders, *, sweep: bool) -> None:
        _Round(self, folders).run(sweep)


class _Round:
    def __init__(self, sorter: Sorter, folders: Folders) -> None:
        self._model, self._mailbox, self._store = sorter.model, sorter.mailbox, sorter.store
        self._rules, self._options, self._log = sorter.rules, sorter.options, sorter.log
        self._folders, history = folders, sorter.options.history
        self._scanner = FolderScanner(self._mailbox, self._store, folders, history, self._log.warn)
        self._attempted: set[Key] = set()
        self._moved_copies: Counter[tuple[int, str]] = Counter()

    def run(self, sweep: bool) -> None:
        model, store, options = self._model, self._store, self._options
        is_first, is_ready = INBOX not in store.get_folders(), not model.get_unreadiness()
        reconcile_labels(model, store, options.model_path)
        self._scanner.scan_folders(sweep=sweep)
        self._scanner.read_sent()
        self._scanner.identify_copies(lambda raw: is_ready and model.classify(raw).verdict == SPAM)
        self._resume_moves()
        resolver = LabelResolver(
            store, self._folders, self._mailbox.has_move_flag_support, is_ready
        )
        marked = resolver.resolve_labels()
        self._log.add_counts(**resolver.counts)
        for copy in marked:
            self._set_keywords(copy, *JUNK_KEYWORDS, value=False)
        contacts = self._publish_contacts()
        trainer = Trainer(model, store, self._scanner, contacts, options.via)
        for corrections in False, True:
            self._log.add_counts(**trainer.learn_labels(corrections=corrections))
        reconcile_labels(model, store, options.model_path)
        unreadiness = model.get_unreadiness()
        self._sort_inbox(Policy(model, self._rules, contacts), not unreadiness)
        trainer.store_features()
        self._mailbox.end_round()
        self._log.report_round(unreadiness, is_first)

    def _publish_contacts(self) -> Contacts:
        """Saves them beside the model, for the other live commands."""
        store, options = self._store, self._options
        own_addresses = store.get_addresses(is_own=True) | {options.login.lower()} - {""}
        contacts = Contacts(store.get_addresses(is_own=False), own_addresses, store.get_sent_ids())
        try:
            if not options.dry_run:
                save_contacts(options.model_path, options.account, contacts)
        except OSError as error:
            self._log.warn(f"cannot save the contacts: {error}")
        return contacts

    def _sort_inbox(self, policy: Policy, is_ready: bool) -> None:
        pending_keys = {move.key for move in self._store.get_moves()}
        copies = [copy for copy in self._store.get_unjudged() if copy.key not in self._attempted]
        for batch in self._scanner.fetch_copies(copies, is_deferrable=False):
            decisions = policy.decide_all([fetched.raw for _, fetched in batch])
            for (copy, fetched), decision in zip(batch, decisions, strict=True):
                if copy.key not in pending_keys:
                    self._log.add_counts(judged=1)
                if not self._apply_decision(copy, fetched.raw, decision, is_ready):
                    if copy.key in pending_keys:
                        self._abandon_move(copy.key, copy.digest)
                        self._set_keywords(copy, *JUNK_KEYWORDS, value=False)
                    self._store.set_judged(copy.key)
            self._store.commit()

    def _apply_decision(
        self, copy: MessageCopy, raw: bytes, decision: Decision, is_ready: bool
    ) -> bool:
        """Returns whether a move was attempted."""
        is_unsure = decision.verdict == UNSURE and is_ready
        is_diverted = decision.verdict == SPAM or (is_unsure and bool(self._folders.unsure))
        is_spared = decision.is_spared or bool(
            self._folders.unsure and decision.verdict == HAM and decision.result.verdict == UNSURE
        )
        is_suspect = is_spared or decision.reason is Reason.FORGED
        if not (is_diverted or is_unsure or is_suspect) or self._is_known_ham(copy):
            return False
        message = self._store.get_message(copy.digest)
        reason: str | None = decision.reason
        if is_partial_download(raw):
            reason, is_suspect = "partial download", True
        elif message.disposition == Disposition.AMBIGUOUS:
            reason, is_suspect = "possibly rescued", True
        elif is_diverted:
            self._begin_move(copy, _describe_message(raw, decision, reason), is_unsure)
            return True
        elif is_unsure:
            self._log.add_counts(unsure=1)
            self._set_keywords(copy, UNSURE_KEYWORD, value=True)
        if is_suspect:
            self._log.report_status(f"left in {INBOX}: {_describe_message(raw, decision, reason)}")
            if message.disposition in (Disposition.UNKNOWN, Disposition.UNLABELLED):
                message.disposition = Disposition.SUSPECT
                self._store.save_message(message)
        return False

    def _is_known_ham(self, copy: MessageCopy) -> bool:
        return (
            self._store.get_message(copy.digest).disposition in HAM_DISPOSITIONS
            or Flag.ANSWERED in copy.flags
            or self._model.get_labels([copy.digest]) == [HAM]
        )

    def _begin_move(self, copy: MessageCopy, description: str, is_unsure: bool) -> None:
        """The state is committed first, so that our own move is never taken for the user's."""
        message = self._store.get_message(copy.digest)
        if message.disposition not in JUNKED:
            message.disposition = Disposition.UNSURE if is_unsure else Disposition.FILED
        message.arrival_time = copy.arrival_time
        unsure = self._folders.unsure if is_unsure else None
        location = copy.digest, unsure or self._folders.junk
        count = self._store.count_copies(*location) + self._moved_copies[location]
        self._moved_copies[location] += 1
        move = PendingMove(copy.key, self._get_validity(), copy.digest, description, count, unsure)
        self._store.save_message(message)
        self._store.age_copies(copy.digest)
        self._store.save_row("moves", move)
        self._store.commit()
        self._attempt_move(move, is_copied=False)

    def _resume_moves(self) -> None:
        """The copies in the target folder show how far a refused or interrupted move got."""
        moves = self._store.get_moves()
        inbox_keys = self._store.get_keys(INBOX) if moves else set()
        for move in moves:
            is_renumbered = move.validity != self._get_validity()
            has_left = is_renumbered or move.key not in inbox_keys
            target = move.unsure_folder or self._folders.junk
            if self._store.count_copies(move.digest, target) > move.initial_copy_count:
                if has_left:
                    self._record_move(move)
                else:
                    self._attempt_move(move, is_copied=True)
            elif is_renumbered:
                # It was either never moved or dragged back, so it stays, unlabelled.
                self._abandon_move(move.key, move.digest)
            elif has_left:
                self._store.end_move(move.key)
        self._store.commit()

    def _attempt_move(self, move: PendingMove, *, is_copied: bool) -> None:
        """After a refusal, the copy stays unjudged for the next round."""
        self._attempted.add(move.key)
        if self._options.dry_run:
            self._store.set_judged(move.key)
            return self._record_move(move)
        action = self._mailbox.finish_move if is_copied else self._mailbox.move_message
        keywords = [MOVED_KEYWORD] if move.unsure_folder else JUNK_KEYWORDS
        try:
            has_moved = action(move.key, move.unsure_folder or self._folders.junk, keywords)
        except FolderError as error:
            return self._log.warn(str(error))
        self._store.drop_copies(INBOX, [move.key])
        if not move.unsure_folder:
            self._store.set_value(LAST_MOVE_TIME, time.time())
        return self._record_move(move) if has_moved else self._abandon_move(move.key, move.digest)

    def _record_move(self, move: PendingMove) -> None:
        message = self._store.get_message(move.digest)
        message.was_in_junk |= not move.unsure_folder
        message.move_count += 1
        self._store.save_message(message)
        self._store.end_move(move.key)
        self._store.commit()
        self._log.add_counts(**{"unsure" if move.unsure_folder else "moved": 1})
        self._log.report_move(move.unsure_folder or self._folders.junk, move.description)

    def _abandon_move(self, key: Key, digest: int) -> None:
        message = self._store.get_message(digest)
        if (
            message.disposition in (Disposition.FILED, Disposition.UNSURE)
            and not message.move_count
        ):
            message.disposition = Disposition.UNLABELLED
            self._store.save_message(message)
        self._store.end_move(key)

    def _set_keywords(self, copy: MessageCopy, *keywords: str, value: bool) -> None:
        try:
            if not self._options.dry_run:
                self._mailbox.set_keywords(copy.folder, copy.key, keywords, value=value)
        except FolderError as error:
            self._log.warn(str(error))

    def _get_validity(self) -> int:
        return self._store.get_folders()[INBOX].validity


def _describe_message(raw: bytes, decision: Decision, reason: str | None) -> str:
    fields = normalize_message(raw)[0].fields
    sender, subject = (
        " ".join(decode_field(fields.get(name, b"")).split()) for name in (b"from", b"subject")
    )
    verdict = f"{decision.verdict}: {reason or 'score'}"
    text = f"{decision.probability:.4f}  {sender[:80]}  {subject[:120]}  ({verdict})"
    return text.encode(errors="replace").decode()
