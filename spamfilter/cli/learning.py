"""The `train` and `forget` commands."""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING

from spamfilter.cli import options
from spamfilter.cli.output import format_label_counts, print_note
from spamfilter.cli.reading import (
    list_labelled_inputs,
    make_reader,
    read_messages,
    report_problems,
    show_progress,
)
from spamfilter.errors import ApproximateForgetWarning, InputError, OtherLabelsWarning
from spamfilter.labels import SPAM
from spamfilter.sources import Input, Item, Reader

if TYPE_CHECKING:
    from spamfilter._support.workers import Workers
    from spamfilter.classifier import SpamFilter
    from spamfilter.examples import PartitionedExamples


def configure_train(parser: ArgumentParser) -> None:
    options.add_corpora(parser)
    parser.add_argument(
        "--add-labels", action="store_true", help="let a spam/ham model learn other labels too"
    )
    options.add_model(parser)
    options.add_cutoffs(parser, is_stored=True)
    options.add_settings(parser)
    options.add_bulk(parser)
    parser.set_defaults(run=train)


def train(args: Namespace) -> int:
    inputs = list_labelled_inputs(args)
    warnings.simplefilter("ignore" if args.add_labels else "error", OtherLabelsWarning)
    with options.open_model(args) as model:
        info = model.info()
        # A model that already has the classes 0 and 1 must not get ham and spam beside them.
        args.keep_labels = args.keep_labels or {"0", "1"} <= info.messages.keys()
        reader = make_reader(args, unwraps_reports=True)
        try:
            with _open_examples(reader, inputs, model.workers, info.settings.method) as examples:
                learned = model.train_many(examples, via="command", keep_labels=args.keep_labels)
        except OtherLabelsWarning as warning:
            raise InputError(f"{warning}; name another --model, or give --add-labels") from None
        info = model.info()
    status = report_problems(reader)
    if not (any(learned) or args.paths_from):  # a hook's list is often empty
        raise InputError("found no messages to learn")
    print(
        f"learned {learned.added:,} new, moved {learned.moved:,}, "
        f"already knew {learned.known:,}; the model has {format_label_counts(info.messages)}"
    )
    if learned.doubted:
        print(
            f"doubted {learned.doubted:,} of the labels, as the other messages contradict them; "
            "`spamfilter audit` on the same mail lists the worst"
        )
    options.print_unreadiness(info)
    return status


@contextmanager
def _open_examples(
    reader: Reader, inputs: list[Input], workers: Workers, method: str
) -> Iterator[Iterable[tuple[bytes, str]] | PartitionedExamples]:
    # The textbook methods count repeats, so they need the sources that partitions keep.
    if method == "weighted" and not workers.should_partition([each.path for each in inputs]):
        items = show_progress(reader.read(inputs), "reading")
        yield ((item.content, item.label or "") for item in items)
        return
    from spamfilter.cluster import PartitionedInput
    from spamfilter.examples import PartitionedExamples

    with PartitionedInput(reader, inputs, workers, show_progress(count(), "reading")) as partitions:
        yield PartitionedExamples(partitions.map)


def configure_forget(parser: ArgumentParser) -> None:
    options.add_paths(parser)
    options.add_model(parser)
    options.add_bulk(parser)
    parser.set_defaults(run=forget)


def forget(args: Namespace) -> int:
    reader = make_reader(args)
    with (
        options.open_model(args, must_exist=True) as model,
        warnings.catch_warnings(
            record=True, action="always", category=ApproximateForgetWarning
        ) as caught,
    ):
        items = show_progress(read_messages(reader, args), "reading")
        forgotten = model.forget_many(_resolve_reports(items, model))
    status = report_problems(reader)
    for warning in caught:
        print_note(str(warning.message))
    print(f"forgot {forgotten:,} of the model's messages")
    return status


def _resolve_reports(items: Iterable[Item], model: SpamFilter) -> Iterator[bytes]:
    """Each message, and those that `train --spam` learned instead of it."""
    from spamfilter.mail.forwarded import extract_reported_messages

    for item in items:
        yield item.content
        if attached := extract_reported_messages(item.content):
            note_label, *labels = model.learned_labels([item.content, *attached])
            if note_label is None:
                yield from (
                    raw for raw, label in zip(attached, labels, strict=True) if label == SPAM
                )
