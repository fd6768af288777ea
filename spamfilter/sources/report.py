"""The report on one path: its layout, its counts, and what was skipped and why."""

from collections import Counter
from collections.abc import Iterable, Iterator

from spamfilter.errors import InputError
from spamfilter.sources.item import Item

_MAX_EXAMPLES, _MAX_LISTED = 3, 8
_ROLE_NAMES = {
    "inbox": "the inbox",
    "kept": "kept mail",
    "archive": "archives",
    "personal": "your own folders",
    "all": "Gmail's archive",
    "sent": "sent mail",
    "ignored": "drafts and other folders",
}


class Report:
    def __init__(self, path: str) -> None:
        self.path = "standard input" if path == "-" else path
        self.counts: dict[str | None, int] = {}
        self.failures: list[str] = []
        self.error_count = 0  # includes the errors that `failures` leaves out as repeats
        self.has_own_order = self.is_finished = self.needs_labels = False
        self._last_failed_source: str | None = None
        self._layouts: dict[str, None] = {}
        self._notes: dict[str, None] = {}
        self._remarks: dict[str, tuple[int, list[str]]] = {}  # a count, and example sources
        self._roles: dict[str, tuple[dict[str, None], Counter[str | None]]] = {}

    def count_items(self, items: Iterable[Item]) -> Iterator[Item]:
        counts = self.counts
        for item in items:
            label = item[2]
            counts[label] = counts.get(label, 0) + 1
            yield item

    def add_role(self, mailbox: str, role: str, label: str | None) -> None:
        """Record that a mailbox has a role, and that one of its messages has a label."""
        mailboxes, labels = self._roles.get(role) or self._roles.setdefault(role, ({}, Counter()))
        mailboxes[mailbox] = None
        labels[label] += 1

    def add_layout(self, layout: str) -> None:
        self._layouts[layout] = None

    def add_note(self, note: str | None) -> None:
        if note:
            self._notes[note] = None

    def add_file_notes(self, source: str, notes: Iterable[str]) -> None:
        for note in notes:
            if source == self.path:
                self.add_note(note)
            else:
                self.add_remark(source, note)

    def add_remark(self, source: str, remark: str) -> None:
        self._add_remarks(remark, 1, [source])

    def skip(self, source: str, reason: str) -> None:
        self._add_remarks(f"skipped ({reason})", 1, [source])

    def fail(self, source: str, error: Exception | str) -> None:
        self.error_count += 1
        # Corrupt compression fails again in the archive inside it.
        if source != self._last_failed_source:
            self._last_failed_source = source
            self.failures.append(f"{source}: {getattr(error, 'strerror', None) or error}")

    def finish(self, needs_labels: bool) -> None:
        self.is_finished = True
        if needs_labels and not self.counts and not self.failures:
            raise InputError(
                f"{self.path}: found no labelled messages. Give it with --spam or --ham, or use "
                "ham/ and spam/ folders, a TREC index, a table with a label column, "
                "or mail folders with junk or read mail"
            )

    def detach(self) -> Report:
        """Move everything recorded so far into a new report."""
        detached = Report(self.path)
        detached.__dict__, self.__dict__ = self.__dict__, detached.__dict__
        self.error_count, self._last_failed_source = (
            detached.error_count,
            detached._last_failed_source,
        )
        return detached

    def merge(self, later: Report) -> None:
        for label, count in later.counts.items():
            self.counts[label] = self.counts.get(label, 0) + count
        self.failures += later.failures
        self.has_own_order |= later.has_own_order
        self._layouts |= later._layouts
        self._notes |= later._notes
        for remark, (count, sources) in later._remarks.items():
            self._add_remarks(remark, count, sources)
        for role, (mailboxes, labels) in later._roles.items():
            own_mailboxes, own_labels = self._roles.get(role, ({}, Counter()))
            self._roles[role] = own_mailboxes | mailboxes, own_labels + labels

    @property
    def is_single_message(self) -> bool:
        return sum(self.counts.values()) == 1 and not (
            self._layouts or self._remarks or self._notes
        )

    def format_lines(self) -> list[str]:
        lines = []
        if self.counts or (self._layouts and not self.failures):
            total = sum(self.counts.values())
            amount = _format_counts(self.counts) or f"{total:,} message{'' if total == 1 else 's'}"
            lines.append(f"{_format_list([*self._layouts]) or 'single message'}: {amount}")
        for role, (mailboxes, labels) in self._roles.items():
            names = "" if [*mailboxes] == [self.path] else f" ({_format_list([*mailboxes])})"
            amount = _format_counts(labels) or "none used"
            lines.append(f"{_ROLE_NAMES.get(role, role)}{names}: {amount}")
        for remark, (count, sources) in self._remarks.items():
            lines.append(
                f"{count:,} {remark}: {', '.join(sources)}{', ...' * (count > len(sources))}"
            )
        return [f"{self.path}: {line}" for line in [*lines, *self._notes]]

    def _add_remarks(self, remark: str, count: int, sources: list[str]) -> None:
        own_count, own_sources = self._remarks.get(remark, (0, []))
        self._remarks[remark] = own_count + count, (own_sources + sources)[:_MAX_EXAMPLES]


def _format_counts(counts: dict[str | None, int]) -> str:
    return _format_list([f"{counts[label]:,} {label}" for label in sorted(filter(None, counts))])


def _format_list(parts: list[str]) -> str:
    more = len(parts) - _MAX_LISTED
    return ", ".join(parts[:_MAX_LISTED]) + (f" and {more:,} more" if more > 0 else "")
