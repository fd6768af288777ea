"""The sort command, and all that imap shares with it."""

import hashlib
import os
import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import datetime
from typing import TYPE_CHECKING, TextIO

from spamfilter._support.terminal import escape_unprintable
from spamfilter.activity.recorder import COUNT_NAMES, ActivityRecorder
from spamfilter.cli import options
from spamfilter.cli.delivery import add_seconds_option, add_sender_lists, open_sender_rules
from spamfilter.errors import SpamFilterError
from spamfilter.labels import HAM, SPAM

if TYPE_CHECKING:
    from spamfilter.mailbox.backend import Mailbox, Warn
    from spamfilter.mailbox.state import StateStore

MAX_WARNINGS = 20


def configure_sort(parser: ArgumentParser) -> None:
    parser.add_argument("maildir", metavar="MAILDIR", help="the directory of one account's mail")
    add_sort_options(parser)
    parser.set_defaults(run=run_sort)


def add_sort_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--junk", metavar="FOLDER", help="where spam goes (default: the Junk folder)")
    add("--unsure", metavar="FOLDER", help="where unsure mail goes (default: it stays)")
    for option, meaning in ("--ham", "whose mail is all ham"), ("--trash", "to learn nothing from"):
        help_text = f"a folder {meaning}; may be repeated"
        add(option, action="append", default=[], metavar="FOLDER", help=help_text)
    add_sender_lists(parser)
    add(
        "--history",
        type=options.parse_positive_int,
        default=2000,
        metavar="N",
        help="how many of each folder's latest messages to learn from (default: 2000)",
    )
    add("--sweep", action="store_true", help="also judge the mail that is already in the inbox")
    add("--dry-run", action="store_true", help="show what would move, and change nothing")
    add("--quiet", action="store_true", help="print only errors and warnings")
    add("--watch", "--idle", action="store_true", help="keep running, and sort mail as it arrives")
    add_seconds_option(parser, "--interval", 300, "with --watch, the longest wait between rounds")
    add("--state", metavar="FILE", help="what is remembered between runs (default: by the model)")
    options.add_model(parser)
    options.add_cutoffs(parser)


def run_sort(args: Namespace) -> int:
    from spamfilter.mailbox.maildir import MaildirMailbox

    root = get_account_name(args)
    return run_sorter(args, "sort", lambda _, warn: MaildirMailbox(root, warn))


def get_account_name(args: Namespace) -> str:
    """The name in the log and in `status`."""
    if "maildir" in args:
        return str(os.path.realpath(os.path.expanduser(args.maildir)))
    return f"{args.user}@{args.host}"


def run_sorter(
    args: Namespace, command: str, open_mailbox: Callable[[StateStore, Warn], Mailbox]
) -> int:
    """Sorts one account, and logs any failure. Each account may run in a thread of its own."""
    from spamfilter.classifier import SpamFilter
    from spamfilter.mailbox.roles import FolderOptions
    from spamfilter.mailbox.session import Session
    from spamfilter.mailbox.sorter import Sorter, SortOptions
    from spamfilter.mailbox.state import StateLockedError, copy_database, open_state

    account, model_path = get_account_name(args), options.get_model_path(args)
    identity = account if command == "sort" else account.lower()
    # The state file is beside the model, since it records what that model has learned.
    suffix = f"{command}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:12]}"
    paths = [model_path, os.path.expanduser(args.state or f"{model_path}.{suffix}")]
    recorder = ActivityRecorder(None if args.dry_run else model_path, command, account)
    log, login = _ConsoleLog(args, account, recorder), getattr(args, "user", "")
    folders = FolderOptions(args.junk, args.unsure, args.ham, args.trash)
    settings = SortOptions(folders, args.history, model_path, account, login, command, args.dry_run)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ExitStack() as stack:
            if command == "sort":
                os.scandir(account).close()  # fails before a state file is created for a typo
            rules = open_sender_rules(args, log.write)
            if args.dry_run:
                paths = [stack.enter_context(copy_database(path)) for path in paths]
            model = stack.enter_context(SpamFilter(paths[0], **options.get_filter_options(args)))
            store = stack.enter_context(open_state(paths[1]))
            sorter = Sorter(model, open_mailbox(store, log.warn), store, rules, settings, log)
            Session(sorter, args.sweep, args.interval if args.watch else None).run()
    except (SpamFilterError, OSError) as error:
        log.write(f"error: {error}")
        if not isinstance(error, StateLockedError):  # The other process records its own runs.
            recorder.flush(str(error))
        return 1
    except KeyboardInterrupt:
        if not args.watch:
            raise
    return int(log.has_failed and not args.watch)


class _ConsoleLog:
    """Moves go to standard output and the rest to standard error, with the time and account."""

    def __init__(self, args: Namespace, account: str, recorder: ActivityRecorder) -> None:
        self._args, self._account, self._recorder = args, account, recorder
        self._is_quiet = args.quiet and not args.dry_run
        self._counts: Counter[str] = Counter()
        self._warnings: set[str] = set()
        self._previous_warnings: set[str] = set()
        self._round_failure: str | None = None
        self.has_failed = False

    def write(self, text: str, stream: TextIO | None = None) -> None:
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        stream = stream or sys.stderr
        with suppress(OSError):  # A log on a full disk must not stop the sorting.
            stream.write(escape_unprintable(f"{now} {self._account}: {text}") + "\n")
            stream.flush()

    def warn(self, text: str, *, is_failure: bool = True) -> None:
        """A warning of the previous round is not repeated."""
        if is_failure:
            self.has_failed, self._round_failure = True, text
        is_new = text not in self._warnings and text not in self._previous_warnings
        if is_new and (is_failure or not self._is_quiet):
            if len(self._warnings) < MAX_WARNINGS:
                self.write(f"{text}; will try again later")
            elif len(self._warnings) == MAX_WARNINGS:
                self.write("further failures in this round are not shown")
        self._warnings.add(text)

    def add_counts(self, **counts: int) -> None:
        self._counts.update(counts)
        self._recorder.add_counts(**{name: counts[name] for name in counts.keys() & COUNT_NAMES})

    def report_move(self, target: str, description: str) -> None:
        if not self._is_quiet:
            verb = "would move" if self._args.dry_run else "moved"
            self.write(f"{verb} to {target}: {description}", sys.stdout)

    def report_status(self, text: str) -> None:
        if not self._is_quiet:
            self.write(text)

    def report_retry(self, error: Exception, delay: float) -> None:
        self._recorder.flush(str(error))
        if self._args.watch or not self._is_quiet:
            action = "reconnecting" if "host" in self._args else "retrying"
            self.write(f"{error}; {action} in {delay} s")

    def report_round(self, unreadiness: str | None, is_first: bool) -> None:
        self._recorder.flush(self._round_failure)
        args, counts, self._counts = self._args, self._counts, Counter()
        self._previous_warnings, self._warnings, self._round_failure = self._warnings, set(), None
        if args.watch and not (counts.total() > counts["judged"] or is_first):
            return
        learn, move = ("would learn", "would move") if args.dry_run else ("learned", "moved")
        text = f"{learn} {counts[SPAM]:,} spam and {counts[HAM]:,} ham; {move} {counts['moved']:,}"
        self.report_status(text + f"; {counts['unsure']:,} unsure" * bool(counts["unsure"]))
        if unreadiness:
            self.report_status(f"{unreadiness}, so for now nothing is moved by its score")
        elif is_first and not args.sweep:
            text = "a first run leaves the mail that is already in the inbox; --sweep judges it"
            self.report_status(text)
