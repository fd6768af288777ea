"""Reading a command's paths, with progress and a report of what was read."""

import codecs
import os
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext

from spamfilter.cli.output import print_note
from spamfilter.errors import InputError
from spamfilter.labels import HAM, SPAM
from spamfilter.sources import Input, Item, Reader

_MAX_SIMILAR_ERRORS = 10


def make_reader(args: Namespace, *, unwraps_reports: bool = False) -> Reader:
    return Reader(
        args.text_column,
        args.label_column,
        encoding=args.encoding,
        keep_labels=getattr(args, "keep_labels", False),
        keeps_cells=getattr(args, "csv", False),
        unwraps_reports=unwraps_reports,
        detect_spam=_detect_spam,
    )


def _detect_spam(messages: list[bytes]) -> list[bool]:
    from spamfilter.classifier import SpamFilter

    with SpamFilter.starter() as starter:
        return [result.verdict == SPAM for result in starter.classify_many(messages)]


def read_messages(reader: Reader, args: Namespace) -> Iterator[Item]:
    return reader.read(list_message_inputs(args))


def read_labelled(reader: Reader, args: Namespace) -> Iterator[Item]:
    return reader.read(list_labelled_inputs(args))


def list_message_inputs(args: Namespace) -> list[Input]:
    """The paths that `options.add_paths` names; with none, standard input."""
    if args.paths_from:
        _check_standard_input(args.paths, args)
    elif not args.paths:
        if sys.stdin and sys.stdin.isatty():
            raise InputError("name a file or folder, or send a message on standard input")
        return [Input("-")]
    return [Input(path) for path in _list_paths(args.paths, args, None)]


def list_labelled_inputs(args: Namespace) -> list[Input]:
    """The paths that `options.add_corpora` names. Ham is last, so it wins over spam."""
    if not (args.corpora or args.paths_from or args.latest_label):
        raise InputError("name a labelled corpus, or mail with --spam or --ham")
    for label in SPAM, HAM:
        if getattr(args, label) == [] and label not in (own for _, own in args.paths_from):
            args.usage_error(f"--{label} needs a path, or --paths-from, after it")
    _check_standard_input(get_corpus_paths(args), args)
    return [
        Input(path, label, needs_labels=label is None)
        for label, paths in ((None, args.corpora), (SPAM, args.spam), (HAM, args.ham))
        for path in _list_paths(paths or [], args, label)
    ]


def get_corpus_paths(args: Namespace) -> list[str]:
    return [*args.corpora, *(args.spam or []), *(args.ham or [])]


def expand_wildcards(path: str) -> list[str]:
    """Windows shells pass `*` and `?` on unexpanded. Brackets are literal, as in `[Gmail]`."""
    if ("*" not in path and "?" not in path) or os.path.lexists(path):
        return [path]
    from glob import glob

    return sorted(glob(path.replace("[", "[[]"))) or [path]


def _check_standard_input(paths: list[str], args: Namespace) -> None:
    if [*paths, *(file for file, _ in args.paths_from)].count("-") > 1:
        raise InputError("standard input (-) can be read only once")


def _list_paths(paths: list[str], args: Namespace, label: str | None) -> list[str]:
    listed = [path for file, own in args.paths_from if own == label for path in _read_list(file)]
    return [match for path in paths for match in expand_wildcards(path)] + listed


def _read_list(file: str) -> list[str]:
    with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as stream:
        data = stream.read().removeprefix(codecs.BOM_UTF8)
    names = data.split(b"\0") if b"\0" in data else data.splitlines()
    return ["./-" if name == b"-" else os.fsdecode(name) for name in names if name.strip()]


def show_progress[T](items: Iterable[T], action: str, total: int | None = None) -> Iterable[T]:
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would rule out forking the workers
    return tqdm(items, action, total, leave=False, unit=" messages")


def report_problems(reader: Reader) -> int:
    """Print what was read, and return the exit status."""
    for line in reader.notes():
        print_note(line)
    # An encrypted Maildir fails once for each message.
    reasons: Counter[str] = Counter()
    for failure in reader.failures:
        reasons[reason := failure.rpartition(": ")[2]] += 1
        if reasons[reason] <= _MAX_SIMILAR_ERRORS:
            print_note(f"error: {failure}")
    for reason, count in reasons.items():
        if count > _MAX_SIMILAR_ERRORS:
            print_note(f"error: {count - _MAX_SIMILAR_ERRORS:,} more files: {reason}")
    return 1 if reader.failures else 0
