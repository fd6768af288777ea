"""The command line: argument parsing and printing only.

Each command lives in a module that is imported only when it runs, since start-up time is most of
the cost of handling one message.
"""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from spamfilter.cli.options import ExactParser
from spamfilter.cli.output import discard_unflushed_output, prepare_streams, print_error
from spamfilter.errors import SpamFilterError

# command: (module, summary). The module's `configure_<command>(parser)` adds the arguments and
# sets `run`, which takes the parsed arguments and returns the exit status.
COMMANDS = {
    "train": ("learning", "learn from labelled mail"),
    "classify": ("classify", "say whether messages are spam"),
    "forget": ("learning", "take messages out of the model"),
    "audit": ("audit", "list the messages whose label the rest contradict"),
    "history": ("history", "list recent training calls"),
    "undo": ("history", "take back a training call"),
    "backup": ("upkeep", "copy the model, safely while others learn"),
    "restore": ("upkeep", "replace the model with a backup, safely while filters run"),
    "info": ("upkeep", "show what the model holds"),
    "prune": ("upkeep", "drop the least informative features"),
    "evaluate": ("evaluate", "measure accuracy on a labelled corpus"),
    "assignment": ("assignment", "run the trainingSet/testSet text assignment"),
    "filter": ("delivery", "add a verdict header to a message in a delivery pipe"),
    "serve": ("delivery", "answer spamc, Exim and other spamd clients"),
    "imap": ("imap", "learn from an IMAP account and move its new spam to Junk"),
    "sort": ("sort", "learn from a Maildir and move its new spam to Junk"),
    "run": ("run", "sort every account in the configuration file"),
    "status": ("status", "show each account's last run and weekly counts"),
    "table": ("table", "naive Bayes and Bayesian networks over attribute tables"),
}
INTERRUPTED, BROKEN_PIPE = 130, 141  # what a shell reports for SIGINT and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    prepare_streams()
    tune_process()
    arguments = sys.argv[1:] if argv is None else list(argv)
    try:
        args = _build_parser(arguments[0] if arguments else "").parse_args(arguments)
        status: int = args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return BROKEN_PIPE
    except (SpamFilterError, OSError) as error:
        print_error(error)
        return 1
    finally:
        discard_unflushed_output()
    return status


def tune_process() -> None:
    # Nothing here needs BLAS at scale, and idle BLAS threads spin on the workers' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and batches make many objects but few cycles, and at exit none needs collecting.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Freeing a large block raises glibc's mmap threshold, which avoids page faults later.
    bytes(30 << 20)


class _PrintVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:
        from importlib.metadata import version  # too slow to import for every command

        print(parser.prog, version("spamfilter"))
        parser.exit()


def _build_parser(command_name: str) -> argparse.ArgumentParser:
    parser = ExactParser(prog="spamfilter", description="A naive Bayes spam filter.")
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="show the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in [command_name] if command_name in COMMANDS else COMMANDS:
        module, summary = COMMANDS[name]
        command = commands.add_parser(name, help=summary, description=summary)
        if name == command_name:
            getattr(import_module(f"spamfilter.cli.{module}"), f"configure_{name}")(command)
    return parser
