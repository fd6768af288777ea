"""The operations and output formats of bogofilter's command line."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import chain, islice, pairwise, starmap, tee
from select import select
from typing import BinaryIO, NamedTuple, Self

from spamfilter.classifier import SpamFilter
from spamfilter.delivery.pipe import DEFAULT_TIMEOUT, filter_stdin, write_output
from spamfilter.errors import InputError
from spamfilter.features.extract import batch_messages
from spamfilter.labels import HAM, SPAM, UNSURE
from spamfilter.mail.stamp import stamp_message
from spamfilter.policy.decision import Decision, Policy, Reason
from spamfilter.policy.senders import SenderRules
from spamfilter.sources import mbox

VERSION = "1.2.5-spamfilter"
"""The emulated bogofilter version, with a suffix that identifies this program."""
_FIELD = "X-Bogosity"
_CHUNK_BYTES = 1 << 16
_MAX_LIST_BYTES = 16 << 20
_LINES_PER_WRITE = 256
_CONTROL_BYTE = re.compile(rb"[\0-\x1f\x7f]")


class _InputMessage(NamedTuple):
    raw: bytes
    path: bytes = b""


class _Bogosity(NamedTuple):
    status: int = 2
    word: str = "Unsure"
    spamicity: float = 0.5
    reason: Reason | None = None

    @classmethod
    def from_decision(cls, decision: Decision) -> Self:
        status, word = {SPAM: (0, "Spam"), UNSURE: (2, "Unsure")}.get(decision.verdict, (1, "Ham"))
        # A caller of -TT sees only the number, so it must agree with a sender rule's verdict.
        is_overruled = decision.verdict not in (decision.result.verdict, UNSURE)
        spamicity = float(decision.verdict == SPAM) if is_overruled else decision.probability
        return cls(status, word, spamicity, decision.reason)

    def __str__(self) -> str:
        text = f"{self.word}, tests=bogofilter, spamicity={self.spamicity:.6f}, version={VERSION}"
        return f"{text}, reason={self.reason}" if self.reason else text


class BogofilterCall:
    """One run of the command. `on_error` is called for each unreadable path."""

    def __init__(
        self,
        flags: Mapping[str, str],
        paths: Sequence[str],
        open_model: Callable[..., SpamFilter],
        open_rules: Callable[[], SenderRules],
        on_error: Callable[[Exception], None],
    ) -> None:
        self._open_model, self._open_rules = open_model, open_rules
        self.has_failed = False
        self._flags, self._paths, self._on_error = flags, paths, on_error
        self._is_training = not set(flags).isdisjoint("snSN")
        self._status = 0

    def run(self) -> int:
        """The exit status: that of the last verdict, or 0 with -e or after training."""
        if "p" in self._flags:
            filter_stdin(self._add_verdict_fields, DEFAULT_TIMEOUT)
        else:
            with self._open_model(jobs=None) as model:
                if self._is_training:
                    self._train(
                        model, (found.raw for group in self._read_groups() for found in group)
                    )
                else:
                    self._print_verdicts(Policy(model, self._open_rules()))
        return 0 if self._is_training or "e" in self._flags else self._status

    def _train(self, model: SpamFilter, messages: Iterable[bytes]) -> None:
        messages = filter(bytes.strip, messages)
        if "s" in self._flags or "n" in self._flags:
            # A new label replaces the old, which is all that -Sn and -Ns ask for.
            label = SPAM if "s" in self._flags else HAM
            model.train_many(
                ((raw, label) for raw in messages), via="bogofilter", store_options=False
            )
        else:
            model.forget_many(
                raw
                for batch in batch_messages(messages)
                for raw, stored_label in zip(batch, model.learned_labels(batch), strict=True)
                if stored_label == (SPAM if "S" in self._flags else HAM)
            )

    def _print_verdicts(self, policy: Policy) -> None:
        for group in self._read_groups():
            verdicts = self._classify(policy, group)
            while lines := b"".join(starmap(self._format_line, islice(verdicts, _LINES_PER_WRITE))):
                if "T" in self._flags or "v" in self._flags:
                    write_output(lines)

    def _add_verdict_fields(self, raw: bytes) -> bytes:
        is_mbox = "M" in self._flags
        with self._open_model() as model:
            if self._is_training:
                self._train(model, _read_stream(BytesIO(raw), is_mbox))
            messages = map(_InputMessage, _split_mbox(raw) if is_mbox else [raw])
            verdicts = self._classify(Policy(model, self._open_rules()), messages)
            return b"".join(
                [stamp_message(found.raw, {_FIELD: str(verdict)}) for found, verdict in verdicts]
            )

    def _classify(
        self, policy: Policy, messages: Iterable[_InputMessage]
    ) -> Iterator[tuple[_InputMessage, _Bogosity]]:
        inputs, originals = tee(messages)
        decisions = policy.decide_many(found.raw for found in inputs)
        for decision, found in zip(decisions, originals, strict=True):
            verdict = _Bogosity.from_decision(decision) if found.raw else _Bogosity()
            self._status = verdict.status
            yield found, verdict

    def _format_line(self, found: _InputMessage, verdict: _Bogosity) -> bytes:
        if "TT" in self._flags:
            text = f"{verdict.spamicity:.16f}"
        elif "T" in self._flags:
            text = f"{verdict.word[0]} {verdict.spamicity:g}"
        else:
            text = f"{_FIELD}: {verdict}"
        path = _CONTROL_BYTE.sub(lambda byte: b"\\x%02x" % ord(byte[0]), found.path)
        return b"%s%s\n" % (path and path + b" ", text.encode())

    def _read_groups(self) -> Iterator[Iterable[_InputMessage]]:
        """The messages, in groups. The caller may send no more until a group is answered."""
        # As in bogofilter, `-s < spam.mbox` needs no -M.
        split = "M" in self._flags or self._is_training
        if "b" in self._flags:
            yield from (self._read(paths, split) for paths in _read_line_groups(sys.stdin.fileno()))
        elif "B" in self._flags:
            yield self._read(map(os.fsencode, self._paths), split)
        else:
            yield map(_InputMessage, _read_stream(sys.stdin.buffer, split))

    def _read(self, paths: Iterable[bytes], split: bool) -> Iterator[_InputMessage]:
        for path in paths:
            try:
                if os.path.isdir(path):
                    yield from self._read(_list_message_files(path), split=False)
                else:
                    with open(path, "rb") as file:
                        yield from (_InputMessage(raw, path) for raw in _read_stream(file, split))
            except (OSError, InputError) as error:
                self._on_error(error)
                self.has_failed = True
                yield _InputMessage(b"", path)  # Claws Mail blocks until it gets an output line.


def _read_line_groups(descriptor: int) -> Iterator[list[bytes]]:
    """Groups of the lines available without blocking: one from Claws Mail, many from `find`."""
    data = bytearray()
    for chunk in chain(iter(lambda: os.read(descriptor, _CHUNK_BYTES), b""), [b""]):
        data += chunk or b"\n"
        timeout = (
            0.05 if len(data) > _CHUNK_BYTES // 4 else 0
        )  # for the writer to fill the pipe again
        if not chunk or len(data) > _MAX_LIST_BYTES or not _has_input(descriptor, timeout):
            *lines, rest = bytes(data).split(b"\n")
            data[:] = rest
            yield [text for line in lines if (text := line.removesuffix(b"\r"))]


def _has_input(descriptor: int, timeout: float) -> bool:
    with suppress(OSError):  # On Windows, `select` takes only sockets.
        return bool(select([descriptor], [], [], timeout)[0])
    return False


def _read_stream(stream: BinaryIO, split: bool) -> Iterable[bytes]:
    head = stream.read(_CHUNK_BYTES) if split else b""
    if split and mbox.starts_with_separator(head):
        return mbox.split(chain([head], iter(lambda: stream.read(_CHUNK_BYTES), b"")))
    return [head + stream.read()]


def _split_mbox(data: bytes) -> list[bytes]:
    """Slices that concatenate to `data`, with separators and escaped lines unchanged."""
    candidates = re.finditer(rb"\n\r?\n(From .*\n.*)", data)
    starts = [found.start(1) for found in candidates if mbox.starts_with_separator(found[1])]
    return [data[start:end] for start, end in pairwise([0, *starts, len(data)])]


def _list_message_files(directory: bytes) -> list[bytes]:
    """The paths in one Maildir or MH folder. Subfolders, such as Junk, are skipped."""
    maildir = list(
        filter(os.path.isdir, [os.path.join(directory, name) for name in (b"new", b"cur")])
    )
    files = [
        entry
        for subdirectory in maildir or [directory]
        for entry in sorted(
            os.scandir(subdirectory), key=lambda entry: (len(entry.name), entry.name)
        )
        if entry.is_file() and not entry.name.startswith(b".")
    ]
    messages = [entry.path for entry in files if maildir or entry.name.isdigit()]
    if files and not messages:
        raise InputError(f"{os.fsdecode(directory)} is neither a Maildir nor an MH folder")
    return messages
