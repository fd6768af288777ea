"""The verdict that a live command acts on, its reason, and the header fields that state them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import chain, islice, tee
from typing import NamedTuple

from spamfilter.classifier import SpamFilter
from spamfilter.features.extract import batch_messages
from spamfilter.labels import HAM, SPAM, UNSURE
from spamfilter.mail.addresses import Address, find_addresses
from spamfilter.mail.authentication import get_markable_sender, is_forged
from spamfilter.mail.fields import get_header_block
from spamfilter.mail.stamp import FLAG_FIELD, VERDICT_FIELD
from spamfilter.model.results import Result
from spamfilter.policy.senders import Contacts, SenderRules, find_message_ids

type GetMarks = Callable[[str], Sequence[str]]

MAX_GTUBE_OFFSET = 1 << 18
# Reversed, so that mail which quotes this file is not spam.
GTUBE = b"X43.C*LIAME-TSET-EBU-ITNA-DRADNATS-EBUTG*NENDI2*3NBSN.1NDAQBDJ4C*SJX"[::-1]
_SPAM_MARKS = [SPAM, SPAM]


class Reason(StrEnum):
    GTUBE = "gtube"
    BLOCK_LIST = "block-list"
    SENDER_MARKS = "sender-marks"
    ALLOW_LIST = "allow-list"
    CORRESPONDENT = "correspondent"
    REPLY = "reply"
    FORGED = "forged"
    NOT_READY = "not-ready"

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


_DESCRIPTIONS = {
    Reason.GTUBE: "the message has the GTUBE test string",
    Reason.BLOCK_LIST: "the sender is on the block list",
    Reason.SENDER_MARKS: "the last two marks on this sender's mail were spam",
    Reason.ALLOW_LIST: "the sender is on the allow list",
    Reason.CORRESPONDENT: "you have written to the sender",
    Reason.REPLY: "the message replies to one in Sent",
    Reason.FORGED: "the sender would be trusted, but the message failed authentication",
    Reason.NOT_READY: "the model has learned too little to call mail spam",
}


class Decision(NamedTuple):
    verdict: str
    result: Result
    """The model's own verdict and score."""
    reason: Reason | None = None
    """None if the score decided."""
    is_spared: bool = False
    """Whether only an exemption kept the message from being spam."""

    @property
    def probability(self) -> float:
        return self.result.probability

    def format_summary(self) -> str:
        """It has no text from the message."""
        reason = f"; reason={self.reason}" if self.reason else ""
        return f"{self.verdict}; probability={self.probability:.6f}{reason}"

    def get_header_fields(self) -> dict[str, str | None]:
        # Some clients treat any X-Spam-Flag as spam, even one that says NO.
        flag = "YES" if self.verdict == SPAM else None
        return {VERDICT_FIELD: self.format_summary(), FLAG_FIELD: flag}


class Policy:
    """Without `contacts`, those that `save_contacts` has stored beside the model apply."""

    def __init__(
        self, model: SpamFilter, rules: SenderRules, contacts: Contacts | None = None
    ) -> None:
        self.model, self._rules, self._contacts = model, rules, contacts

    def decide(self, raw: bytes, *, explain: bool = False) -> Decision:
        with self.model.reading():
            return self.apply_rules(raw, self.model.classify(raw, explain=explain))

    def decide_all(self, messages: Sequence[bytes]) -> list[Decision]:
        # Given more than one batch, `classify_many` would load the whole model.
        decisions: list[Decision] = []
        for batch in batch_messages(messages):
            with self.model.reading():
                results = self.model.classify_many(batch)
                decisions += map(self.apply_rules, batch, results, strict=True)
        return decisions

    def decide_many(self, messages: Iterable[bytes]) -> Iterator[Decision]:
        """Stream any number of messages, with no transaction open between two decisions."""
        remaining = iter(messages)
        if len(first := list(islice(remaining, 2))) < 2:
            yield from map(self.decide, first)
            return
        inputs, originals = tee(chain(first, remaining))
        get_marks = lru_cache(4096)(self.get_sender_marks)
        for result, raw in zip(self.model.classify_many(inputs), originals, strict=True):
            yield self.apply_rules(raw, result, get_marks)

    def get_sender_marks(self, address: str) -> list[str]:
        """The model's marks on `address`; if it has none, those of its base model."""
        marks, base = self.model.get_sender_marks(address), self.model.base
        return base.get_sender_marks(address) if base and not marks else marks

    def apply_rules(
        self, raw: bytes, result: Result, get_marks: GetMarks | None = None
    ) -> Decision:
        """The decision on a message that is already classified."""
        if _has_gtube(raw):
            return Decision(SPAM, result, Reason.GTUBE)
        block = get_header_block(raw)
        senders = find_addresses(block, "from")
        if self._is_blocked(block, senders):
            return Decision(SPAM, result, Reason.BLOCK_LIST)
        marks = (get_marks or self.get_sender_marks)(senders[0].address) if senders else []
        is_marked, is_suspect = marks[:2] == _SPAM_MARKS, result.verdict in (SPAM, UNSURE)
        if not is_marked and not is_suspect:
            return Decision(result.verdict, result)
        verdict, reason = result.verdict, None
        if verdict == SPAM and self.model.get_unreadiness():
            verdict, reason = UNSURE, Reason.NOT_READY
        contacts = self._rules.contacts.load() if self._contacts is None else self._contacts
        if exemption := self._find_exemption(block, senders, contacts):
            if is_suspect and is_forged(block):
                reason = Reason.FORGED
            elif is_suspect:
                return Decision(HAM, result, exemption, is_spared=verdict == SPAM)
        elif is_marked and get_markable_sender(block) and not contacts.is_own_sender(block):
            verdict, reason = SPAM, Reason.SENDER_MARKS
        return Decision(verdict, result, reason)

    def _is_blocked(self, block: bytes, senders: Sequence[Address]) -> bool:
        """Only an allow-list entry for the whole address overrules the block list."""
        if not (blocked := self._rules.block_list.load()):
            return False
        matches = {item.address for item in senders if {item.address, f"@{item.domain}"} & blocked}
        return bool(matches) and (not matches <= self._rules.allow_list.load() or is_forged(block))

    def _find_exemption(
        self, block: bytes, senders: Sequence[Address], contacts: Contacts
    ) -> Reason | None:
        allowed = self._rules.allow_list.load()
        recipients = {item.address for item in find_addresses(block, "to")} if allowed else set()

        def find_reason(sender: Address) -> Reason | None:
            # The user's own domain may be allowed, and not all their addresses in it are known.
            is_domain_allowed = f"@{sender.domain}" in allowed and sender.address not in recipients
            if is_domain_allowed or sender.address in allowed:
                return Reason.ALLOW_LIST
            return Reason.CORRESPONDENT if sender.address in contacts.correspondents else None

        reason = find_reason(senders[0]) if senders and all(map(find_reason, senders)) else None
        if not reason and contacts.sent_ids:
            references = find_message_ids(block, "in-reply-to|references")
            reason = Reason.REPLY if any(item in contacts.sent_ids for item in references) else None
        return reason if reason and not contacts.is_own_sender(block) else None


def _has_gtube(raw: bytes) -> bool:
    start = raw[:MAX_GTUBE_OFFSET]
    if GTUBE in start:
        return True
    # A test message is small, and its mailer may encode the body.
    if len(start) > 1 << 14 or b"base64" not in start:
        return False
    from binascii import b2a_base64

    joined = start.translate(None, b"\r\n")
    return any(b2a_base64(GTUBE[shift : shift + 66], newline=False) in joined for shift in range(3))
