"""audit."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from spamfilter._support.terminal import escape_unprintable
from spamfilter.cli import options
from spamfilter.cli.output import print_note
from spamfilter.cli.reading import make_reader, read_labelled, report_problems, show_progress


def configure_audit(parser: ArgumentParser) -> None:
    options.add_corpora(parser)
    options.add_json(parser)
    options.add_bulk(parser)
    parser.set_defaults(run=audit_labels)


def audit_labels(args: Namespace) -> int:
    from spamfilter.classifier import SpamFilter

    reader = make_reader(args)
    items = read_labelled(reader, args)
    sources: list[str] = []

    def take_examples() -> Iterator[tuple[bytes, str]]:
        for item in show_progress(items, "reading"):
            sources.append(item.source)
            yield item.content, item.label or ""

    try:
        doubts = SpamFilter(**options.get_filter_options(args)).audit(take_examples())
    finally:
        status = report_problems(reader)
    for position, label, probability in doubts:
        source = sources[position]
        if args.json:
            print(json.dumps({"source": source, "label": label, "probability": probability}))
        else:
            print(escape_unprintable(f"{label:<6} {probability:.4f}  {source}"))
    print_note(f"the other messages contradict {len(doubts):,} of {len(sources):,} labels")
    return status
