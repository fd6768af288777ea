"""run: sort every account in config.toml, with one thread for each."""

import signal
import threading
import time
from argparse import ArgumentParser, Namespace

from spamfilter.cli import options
from spamfilter.cli.config import read_accounts
from spamfilter.cli.output import print_note
from spamfilter.cli.sort import get_account_name
from spamfilter.errors import InputError

MIN_RESTART_DELAY, MAX_RESTART_DELAY = 30, 3600


def configure_run(parser: ArgumentParser) -> None:
    options.add_config(parser)
    add = parser.add_argument
    add("--once", action="store_true", help="sort each account once and exit, as for cron")
    add("--dry-run", action="store_true", help="show what would move, change nothing, and exit")
    add("--quiet", action="store_true", help="print only errors and warnings")
    parser.set_defaults(run=run_accounts)


def run_accounts(args: Namespace) -> int:
    path = options.get_config_path(args)
    if not path or not (accounts := read_accounts(path)):
        raise InputError(
            f"there are no accounts in {path or options.get_default_config_path()}; "
            'write the line [[account]], and below it maildir = "~/Mail" or host and user'
        )
    is_watching = not (args.once or args.dry_run)
    successes: list[Namespace] = []
    threads = []
    for account in accounts:
        account.config = args.config
        account.dry_run |= args.dry_run
        account.watch = is_watching and not account.dry_run
        account.quiet |= args.quiet
        # Resolved once, so that editing the file affects a running process only after a restart.
        account.model = options.get_model_path(account)
        # Daemon threads: the state file and the model are consistent wherever the process exits.
        threads.append(
            threading.Thread(target=_run_account, args=(account, successes), daemon=True)
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    except KeyboardInterrupt:
        if not is_watching:
            raise
        return 0
    return int(len(successes) < len(accounts))


def _run_account(account: Namespace, successes: list[Namespace]) -> None:
    """With `account.watch`, restart after each failure, with exponential backoff."""
    name, delay = get_account_name(account), MIN_RESTART_DELAY
    while True:
        try:
            if account.run(account) == 0:
                successes.append(account)
                return
        except Exception as error:  # a defect that one account triggers must not end its thread
            print_note(f"{name}: error: {error!r}")
        if not account.watch:
            return
        print_note(f"{name}: restarting in {delay} s")
        time.sleep(delay)
        delay = min(2 * delay, MAX_RESTART_DELAY)
