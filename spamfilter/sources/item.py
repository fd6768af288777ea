"""The parameters of a read, and the items that it yields."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from spamfilter.errors import InputError

if TYPE_CHECKING:
    from spamfilter.sources.partitions import Partitioner

MAX_MESSAGE_BYTES = 32 << 20

type SpamDetector = Callable[[list[bytes]], list[bool]]


class Item(NamedTuple):
    source: str  # `a.eml`, `inbox.mbox#3`, `a.tar.xz!dir/file`, `sms.csv:12` or `-`
    content: bytes  # the raw message, or a row's text as UTF-8
    label: str | None


class Input(NamedTuple):
    """A path, with the `label` of all its messages, or with `needs_labels` if it has its own."""

    path: str
    label: str | None = None
    needs_labels: bool = False


class ReadRequest(NamedTuple):
    text_column: str | None = None
    label_column: str | None = None
    encoding: str | None = None
    keep_labels: bool = False
    keeps_cells: bool = False  # a table's items carry their rows
    unwraps_reports: bool = False
    detect_spam: SpamDetector | None = None
    needs_labels: bool = False  # the path must supply them
    given_label: str | None = None  # the user supplies it
    skips_stubs: bool = False
    working_directory: str = ""  # of the client, when a worker opens a relative path
    partitioner: Partitioner | None = None

    @property
    def ignores_labels(self) -> bool:
        return not self.needs_labels and self.given_label is None


def reject_other_labels(given_label: str | None, source: str, labels: Iterable[str | None]) -> None:
    if given_label and (others := sorted({x for x in labels if x and x != given_label})):
        raise InputError(
            f"{source} has labels of its own ({', '.join(others[:5])}), so not all of it is "
            f"{given_label}: give it as a corpus, without --spam or --ham, "
            f"or name only the part that is {given_label}"
        )
