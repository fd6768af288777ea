"""spamfilter-bogofilter: bogofilter's command line.

Python's own statuses for a failure, 1 and 2, would read as verdicts here. So whatever might fail,
heavy imports included, happens inside `main`.
"""

import getopt
import os
import re
import signal
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from spamfilter.cli import tune_process
from spamfilter.cli.output import discard_unflushed_output, prepare_streams, print_error
from spamfilter.delivery.pipe import write_output
from spamfilter.errors import InputError

ERROR = 3
# letter: (long name, meaning), in getopt's notation for the flags that take a value
_FLAGS = {
    "s": ("register-spam", "learn as spam"),
    "n": ("register-ham", "learn as ham"),
    "S": ("unregister-spam", "forget, if learned as spam"),
    "N": ("unregister-nonspam", "forget, if learned as ham"),
    "p": ("passthrough", "copy the message, with an X-Bogosity field"),
    "e": ("ham-true", "exit 0 on any verdict"),
    "T": ("fixed-terse-format", "print S, H or U and the probability; twice, only the latter"),
    "v": ("verbosity", "print the X-Bogosity field"),
    "I:": ("input-file=", "read this file instead of standard input"),
    "M": ("classify-mbox", "the input is an mbox"),
    "b": ("classify-stdin", "read paths from standard input, one on each line"),
    "B": ("classify-files", "read the paths that follow"),
    "d:": ("bogofilter-dir=", "use model.db in this directory"),
    "u": ("update-as-scored", "accepted, but verdicts are never learned"),
    "V": ("version", "print the version"),
    "h": ("help", "print this list"),
}
_LIST_OPTIONS = {"--allow-list": "allow_list", "--block-list": "block_list"}
_LETTERS = {f"--{name.rstrip('=')}": letter[0] for letter, (name, _) in _FLAGS.items()}
_CONFLICTS = "sn sS nN SN us un uS uN bB pb pB IB".split()


def main(argv: Sequence[str] | None = None) -> int:
    try:
        prepare_streams()
        tune_process()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return _run(sys.argv[1:] if argv is None else list(argv))
    except BaseException as error:
        print_error(error)
        return ERROR
    finally:
        discard_unflushed_output()


def _run(arguments: list[str]) -> int:
    try:
        flags, paths = _parse(arguments)
        from spamfilter.classifier import SpamFilter
        from spamfilter.cli import delivery, options
        from spamfilter.delivery.bogofilter import VERSION, BogofilterCall

        args = options.get_default_arguments()
        vars(args).update({name: flags.get(name) for name in _LIST_OPTIONS.values()})
    except BaseException:
        # A typo in a recipe must not lose the message.
        if (
            any(re.match(r"-\w*p|--pa", argument) for argument in arguments)
            and not sys.stdin.isatty()
        ):
            write_output(sys.stdin.buffer.read())
        raise
    if "h" in flags or "V" in flags:
        write_output(
            (_format_help() if "h" in flags else f"bogofilter version {VERSION}\n").encode()
        )
        return 0
    if "I" in flags:
        sys.stdin = open(flags["I"])  # noqa: SIM115

    def open_model(**overrides: Any) -> SpamFilter:
        args.model = _find_model_path(flags)
        return SpamFilter(
            options.get_model_path(args), **options.get_filter_options(args) | overrides
        )

    open_rules = partial(delivery.open_sender_rules, args)
    call = BogofilterCall(flags, paths, open_model, open_rules, print_error)
    status = call.run()
    return ERROR if call.has_failed else status


def _find_model_path(flags: dict[str, str]) -> str | None:
    """None unless -d or $BOGOFILTER_DIR overrules the default."""
    inherited = None if os.environ.get("SPAMFILTER_MODEL") else os.environ.get("BOGOFILTER_DIR")
    if not (directory := os.path.expanduser(flags.get("d") or inherited or "")):
        return None
    if flags.keys().isdisjoint("snSN") and not os.path.isdir(directory):
        raise InputError(f"there is no directory {directory}")
    return os.path.join(directory, "model.db")


def _parse(arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    """The value of each flag by its letter, with `TT` for a second -T; and the paths."""
    # Evolution passes --unicode, and we always decode.
    names = [*(name for name, _ in _FLAGS.values()), "unicode=", "allow-list=", "block-list="]
    try:
        given, paths = getopt.gnu_getopt(arguments, "".join(_FLAGS), names)
    except getopt.GetoptError as error:
        raise InputError(f"{error}; see `spamfilter-bogofilter -h`") from None
    flags: dict[str, str] = {}
    for name, value in given:
        letter = _LIST_OPTIONS.get(name) or _LETTERS.get(name, name[1:])
        flags["TT" if letter == "T" and "T" in flags else letter] = value
    for first, second in map(tuple, _CONFLICTS):
        if first in flags and second in flags:
            raise InputError(f"-{first} and -{second} cannot be used together")
    if paths and "B" not in flags:
        raise InputError(f"{paths[0]} needs -I or -B before it")
    return flags, paths


def _format_help() -> str:
    flags = [f"  -{letter[0]}, --{name:20}{text}\n" for letter, (name, text) in _FLAGS.items()]
    return (
        f"usage: spamfilter-bogofilter [FLAG]... < MESSAGE\n\n{''.join(flags)}"
        "      --allow-list FILE, --block-list FILE  read these lists of senders\n\n"
        "The exit status is 0 for spam, 1 for ham, 2 for unsure and 3 for an error.\n"
    )
