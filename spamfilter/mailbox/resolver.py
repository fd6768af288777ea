"""Deriving labels from each message's folder and flags. Our own verdicts are never labels."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

from spamfilter.labels import HAM, SPAM
from spamfilter.mail.folders import INBOX, Flag, Role, get_stated_label, infer_label
from spamfilter.mailbox.roles import Folders
from spamfilter.mailbox.scanner import TRANSIT_TIME
from spamfilter.mailbox.state import Age, Disposition, MessageCopy, MessageRecord, Stamp, StateStore

MIN_KEPT_SECONDS = 86_400
"""People open spam too, so read mail is ham only once it has stayed in the inbox this long."""
MAX_MOVES = 2
"""A message that has returned this often is assumed to have been dragged."""

JUNKED = (Disposition.FILED, Disposition.SPAM)
DIVERTED = (*JUNKED, Disposition.UNSURE)
HAM_DISPOSITIONS = (Disposition.HAM, Disposition.INFERRED_HAM, Disposition.TENTATIVE_HAM)
# A saturating counter: stamped spam delivered to the inbox, less that delivered to Junk. Above 0,
# the delivery agent may not file by the stamp, so a stamp in the inbox proves no rescue.
_UNFILED_STAMPS, _MAX_UNFILED_STAMPS = "unfiled stamps", 10


class LabelResolver:
    """Sets each message's disposition, and leaves `is_unjudged` only on mail that may be moved."""

    def __init__(
        self,
        store: StateStore,
        folders: Folders,
        has_move_flag_support: Callable[[], bool],
        is_model_ready: bool,
    ) -> None:
        self._store, self._roles = store, folders.roles
        self._has_move_flag_support, self._is_model_ready = has_move_flag_support, is_model_ready
        self._in_junk = store.get_digests(folders.get_names(Role.JUNK))
        self._diverted = self._in_junk | store.get_digests(folders.get_names(Role.UNSURE))
        self._pending_keys = {move.key for move in store.get_moves()}
        self._newly_diverted: set[int] = set()
        self.counts: Counter[str] = Counter()
        """The corrections: "missed" and "rescued"."""

    def resolve_labels(self) -> list[MessageCopy]:
        """Returns the copies that are ham, but still have our keywords."""
        copies = self._store.get_undecided(has_digest=True)
        renamed = self._detect_renamed_junk(copies)
        marked = []
        order = {Role.JUNK: 0, Role.UNSURE: 1}
        for copy in sorted(copies, key=lambda copy: order.get(self._roles[copy.folder], 2)):
            message = self._store.get_message(copy.digest)
            before = vars(copy).copy(), vars(message).copy()
            copy.is_undecided = False
            if copy.folder not in renamed:
                self._resolve_copy(copy, message)
            if message.disposition in HAM_DISPOSITIONS:
                copy.is_unjudged = copy.is_unjudged and self._is_being_moved(copy)
            if message.disposition == Disposition.HAM and copy.flags & (Flag.MOVED | Flag.JUNK):
                marked.append(copy)
            if before != (vars(copy), vars(message)):
                self._store.save_copy(copy)
                self._store.save_message(message)
        self._store.set_previous_junk(self._in_junk)
        self._store.set_value(TRANSIT_TIME, 0)
        self._store.commit()
        return marked

    def _detect_renamed_junk(self, copies: Sequence[MessageCopy]) -> set[str]:
        """A new folder that holds most of what Junk held is Junk under another name."""
        previous_junk = self._store.get_previous_junk()
        counts = Counter(
            copy.folder
            for copy in copies
            if copy.age == Age.UNCERTAIN
            and copy.digest in previous_junk
            and self._roles[copy.folder] in (Role.ARCHIVE, Role.PERSONAL)
        )
        renamed = {name for name, count in counts.items() if count > max(len(previous_junk) / 2, 1)}
        for name in renamed:
            self._store.add_former_junk(name)
        return renamed

    def _resolve_copy(self, copy: MessageCopy, message: MessageRecord) -> None:
        role, new_label = self._roles[copy.folder], self._update_keyword(copy, message)
        is_suspect = message.disposition <= Disposition.SUSPECT and Flag.ANSWERED not in copy.flags
        if role in (Role.JUNK, Role.UNSURE):
            if role is Role.JUNK:
                self._resolve_in_junk(copy, message, new_label)
            elif message.disposition <= Disposition.UNLABELLED:
                self._set_disposition(message, Disposition.UNSURE)
            previous_time = 0 if copy.age == Age.OLD else message.arrival_time
            message.arrival_time = max(copy.arrival_time, previous_time)
        elif new_label:
            self._set_disposition(message, Disposition[new_label.upper()])
        elif message.disposition in DIVERTED:
            self._resolve_returned(copy, message)
        elif message.disposition in HAM_DISPOSITIONS or (is_suspect and role is not Role.KEPT):
            return
        elif role is Role.INBOX:
            self._resolve_in_inbox(copy, message)
        elif infer_label(role, copy.flags) == HAM:
            if self._store.count_copies(copy.digest, INBOX):
                copy.is_undecided = True  # On Gmail, a folder is only a label on the inbox's mail.
            elif role in (Role.KEPT, Role.ARCHIVE):
                self._set_disposition(message, Disposition.INFERRED_HAM)
            elif copy.stamp != Stamp.TRUSTED:
                self._set_disposition(message, Disposition.TENTATIVE_HAM)

    def _update_keyword(self, copy: MessageCopy, message: MessageRecord) -> str | None:
        """Returns the label of a newly added keyword. An old one moves with its message."""
        label, previous = get_stated_label(copy.flags), message.keyword
        message.keyword = label
        if Flag.JUNK | Flag.NOT_JUNK in copy.flags and not label:
            return {SPAM: HAM, HAM: SPAM, None: None}[previous]
        if label == SPAM and message.disposition in JUNKED:
            return None
        if label == HAM and message.disposition == Disposition.UNKNOWN:
            return None  # A delivery agent may have set it.
        return None if label == previous else label

    def _resolve_in_junk(
        self, copy: MessageCopy, message: MessageRecord, label: str | None
    ) -> None:
        is_own = copy.stamp == Stamp.TRUSTED or Flag.MOVED in copy.flags
        has_entered = not message.was_in_junk and (copy.age == Age.NEW or message.keyword != HAM)
        if label == HAM:
            self._set_disposition(message, Disposition.HAM)
        elif message.disposition == Disposition.UNKNOWN and is_own:
            self._set_disposition(message, Disposition.FILED)
            if copy.age == Age.NEW and not copy.flags:
                self._add_unfiled_stamps(-1)
        elif label == SPAM or (has_entered and message.disposition != Disposition.FILED):
            self._set_disposition(message, Disposition.SPAM)
        elif message.disposition == Disposition.UNKNOWN:
            self._set_disposition(message, Disposition.UNLABELLED)

    def _resolve_returned(self, copy: MessageCopy, message: MessageRecord) -> None:
        """A diverted message is elsewhere. It is ham only if dragged to a folder for kept mail."""
        if self._is_being_moved(copy):
            return
        is_old = copy.age == Age.OLD or copy.digest in self._newly_diverted
        if is_old or self._roles[copy.folder] not in (Role.INBOX, Role.KEPT, Role.ARCHIVE):
            copy.is_unjudged = copy.is_unjudged and message.keyword == SPAM
            return
        was_dragged = self._was_dragged(copy, message)
        if was_dragged is False:
            return  # a second delivery, to be judged like any new mail
        copy.is_unjudged = False
        if copy.digest in self._diverted:
            copy.is_undecided = True  # Some mail clients copy first, and delete later.
        elif was_dragged:
            self._set_disposition(message, Disposition.HAM)
        elif message.keyword != SPAM:
            self._set_disposition(message, Disposition.UNLABELLED)
            copy.is_undecided = True

    def _was_dragged(self, copy: MessageCopy, message: MessageRecord) -> bool | None:
        """Whether this is the diverted copy, and not another delivery; None if undecidable."""
        if Flag.MOVED in copy.flags:
            return True
        is_still_diverted = copy.digest in self._diverted
        if copy.arrival_time <= message.arrival_time:
            # Two deliveries may share a second, and then only Flag.MOVED distinguishes them.
            is_tie = copy.arrival_time == message.arrival_time and copy.arrival_time.is_integer()
            is_untouched = not (copy.flags or copy.is_synced)
            if is_tie and is_untouched and message.move_count and self._has_move_flag_support():
                return False if is_still_diverted else None
            return True
        if copy.is_synced:
            return message.was_in_junk or message.disposition == Disposition.UNSURE or None
        if copy.flags or (message.move_count >= MAX_MOVES and not is_still_diverted):
            return None
        return False

    def _resolve_in_inbox(self, copy: MessageCopy, message: MessageRecord) -> None:
        read_since = copy.read_since if copy.is_tracked else None
        # A sweep judges old mail, so that is learned first only if the model is not ready.
        awaits_verdict = copy.is_unjudged and self._is_model_ready
        is_kept = read_since is not None and time.time() - read_since >= MIN_KEPT_SECONDS
        is_unknown = message.disposition == Disposition.UNKNOWN
        if is_unknown and Flag.MOVED in copy.flags:
            self._set_disposition(message, Disposition.HAM)  # rescued, and the state file was lost
        elif is_unknown and copy.is_unjudged and self._detect_early_rescue(copy, message):
            return
        elif (copy.is_tracked and Flag.ANSWERED in copy.flags) or (is_kept and not awaits_verdict):
            self._set_disposition(message, Disposition.INFERRED_HAM)
        else:
            self._set_disposition(message, Disposition.UNLABELLED)
            copy.is_undecided = read_since is not None

    def _detect_early_rescue(self, copy: MessageCopy, message: MessageRecord) -> bool:
        """Handles mail that may have been delivered to Junk and dragged out between two rounds."""
        transit_time = self._store.get_value(TRANSIT_TIME)
        is_in_transit = copy.age == Age.NEW and 0 < transit_time >= copy.arrival_time
        stamps_reach_inbox = self._store.get_value(_UNFILED_STAMPS) > 0
        if copy.stamp != Stamp.TRUSTED:
            is_ambiguous = is_in_transit and (message.keyword == HAM or (copy.stamp and copy.flags))
        elif is_in_transit and not stamps_reach_inbox:
            message.disposition = Disposition.FILED
            self._set_disposition(message, Disposition.HAM)
            return True
        else:
            is_touched = copy.flags or copy.is_synced
            is_ambiguous = is_in_transit or (is_touched and not stamps_reach_inbox)
            if copy.age == Age.NEW and not is_ambiguous:
                self._add_unfiled_stamps(1)
        if is_ambiguous and Flag.ANSWERED not in copy.flags:
            self._set_disposition(message, Disposition.AMBIGUOUS)
        return message.disposition == Disposition.AMBIGUOUS

    def _add_unfiled_stamps(self, change: int) -> None:
        count = self._store.get_value(_UNFILED_STAMPS) + change
        self._store.set_value(_UNFILED_STAMPS, min(max(count, 0), _MAX_UNFILED_STAMPS))

    def _is_being_moved(self, copy: MessageCopy) -> bool:
        return copy.folder == INBOX and copy.key in self._pending_keys

    def _set_disposition(self, message: MessageRecord, disposition: Disposition) -> None:
        if (previous := message.disposition) == disposition:
            return
        if disposition in DIVERTED and previous not in DIVERTED:
            # Its present copies cannot have been dragged out of the folder that it has entered.
            self._store.age_copies(message.digest)
            self._newly_diverted.add(message.digest)
        is_explicit = disposition in (Disposition.SPAM, Disposition.HAM)
        message.is_correction = is_explicit and previous != Disposition.UNKNOWN
        message.disposition, message.is_retracted = disposition, False
        message.is_unlearned = disposition >= Disposition.SPAM
        if disposition is Disposition.HAM and previous in JUNKED:
            self.counts["rescued"] += 1
        elif disposition is Disposition.SPAM and previous not in (*DIVERTED, Disposition.UNKNOWN):
            self.counts["missed"] += 1
