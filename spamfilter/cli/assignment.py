"""assignment."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from spamfilter.cli.output import print_note


def configure_assignment(parser: ArgumentParser) -> None:
    parser.add_argument("training", type=Path, help="lines of a sentence, a tab and 0 or 1")
    parser.add_argument("test", type=Path, help="the same, to test on")
    parser.add_argument(
        "--out", type=Path, default=Path(), metavar="DIR", help="where to write (default: here)"
    )
    parser.add_argument("--encoding", metavar="NAME", help="of both files (default: detected)")
    parser.set_defaults(run=run_assignment)


def run_assignment(args: Namespace) -> int:
    from spamfilter.assignment import Assignment

    task = Assignment(args.training, args.test, args.encoding)
    for sentences in task.sets:
        for note in sentences.notes:
            print_note(note)
    print(task.write(args.out), end="")
    return 0
