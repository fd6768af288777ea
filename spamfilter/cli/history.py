"""history and undo."""

import json
from argparse import ArgumentParser, Namespace
from datetime import datetime
from typing import TYPE_CHECKING

from spamfilter._support.terminal import escape_unprintable
from spamfilter.cli import options
from spamfilter.cli.output import format_label_counts, print_note

if TYPE_CHECKING:
    from spamfilter.storage.history import TrainingCall


def configure_history(parser: ArgumentParser) -> None:
    options.add_json(parser)
    options.add_model(parser)
    parser.set_defaults(run=show_history)


def show_history(args: Namespace) -> int:
    with options.open_model(args, must_exist=True) as model:
        calls = model.history()
    for call in calls:
        if args.json:
            facts = call._asdict() | {"time": _format_time(call)}
            print(json.dumps(facts))
        else:
            print(f"{call.number:>4}  {_describe_call(call)}{'  (undone)' * call.undone}")
    if not calls:
        print_note("the model has no training calls on record")
    return 0


def configure_undo(parser: ArgumentParser) -> None:
    parser.add_argument(
        "number",
        nargs="?",
        type=options.parse_positive_int,
        metavar="NUMBER",
        help="as `history` lists it (default: the last call)",
    )
    options.add_model(parser)
    parser.set_defaults(run=undo_call)


def undo_call(args: Namespace) -> int:
    with options.open_model(args, must_exist=True) as model:
        call = model.undo(args.number)
    print(f"undid call {call.number}: {_describe_call(call)}")
    if changed := sum(call.messages.values()) - call.held:
        print_note(
            f"{changed:,} of its messages had been forgotten or taught again since, and stay so"
        )
    return 0


def _describe_call(call: TrainingCall) -> str:
    return escape_unprintable(
        f"{_format_time(call)}  {call.via}  {format_label_counts(call.messages)}"
    )


def _format_time(call: TrainingCall) -> str:
    return datetime.fromtimestamp(call.time).astimezone().isoformat(timespec="seconds")
