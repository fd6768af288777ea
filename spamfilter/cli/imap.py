"""The imap command."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING, NoReturn

from spamfilter.cli import options
from spamfilter.cli.delivery import add_seconds_option, parse_port
from spamfilter.cli.sort import add_sort_options, run_sorter
from spamfilter.errors import InputError

if TYPE_CHECKING:
    from spamfilter.mailbox.imap.account import Account

TLS_PORT, PLAIN_PORT = 993, 143


def configure_imap(parser: ArgumentParser) -> None:
    _add_account(parser)
    add_sort_options(parser)
    parser.add_argument(
        "--daily-limit",
        type=options.parse_positive_int,
        default=500,
        metavar="MB",
        help="leave old mail for the next day after downloading this much (default: 500)",
    )
    parser.set_defaults(run=run_imap)


def _add_account(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "account",
        "The password comes from --password-command, $SPAMFILTER_IMAP_PASSWORD or a prompt; "
        "an XOAUTH2 token may come from $SPAMFILTER_IMAP_TOKEN.",
    )
    add = group.add_argument
    add("--host", required=True, help="the IMAP server")
    add("--port", type=parse_port, metavar="N", help="default: 993, or 143 without implicit TLS")
    add("--user", required=True, help="the name to log in with")
    add("--password-command", metavar="COMMAND", help="a shell command that prints the secret")
    # Declared so that the error message does not quote the secret.
    add("--password", "--pass", "--token", type=_refuse_secret, help=SUPPRESS)
    add("--oauth2", action="store_true", help="the secret is an XOAUTH2 token")
    add("--ca-file", metavar="FILE", help="trust these certificates instead of the system's")
    security = group.add_mutually_exclusive_group()
    security.add_argument("--starttls", action="store_true", help="the default on port 143")
    security.add_argument("--no-tls", action="store_true", help="plain text, to localhost only")
    add_seconds_option(parser, "--timeout", 60, "how long the server may stay silent")


def _refuse_secret(_: str) -> NoReturn:
    raise ArgumentTypeError("other users can read arguments; set $SPAMFILTER_IMAP_PASSWORD instead")


def run_imap(args: Namespace) -> int:
    from spamfilter.mailbox.imap.mailbox import ImapMailbox

    limit = args.daily_limit * 10**6
    return run_sorter(
        args, "imap", lambda store, warn: ImapMailbox(_build_account(args), store, limit, warn)
    )


def _build_account(args: Namespace) -> Account:
    from spamfilter.mailbox.imap.account import Account, Security
    from spamfilter.mailbox.imap.credentials import Credentials

    if not args.host.strip():
        raise InputError("the host is empty")
    uses_starttls = args.starttls or args.port == PLAIN_PORT
    security: Security = "none" if args.no_tls else "starttls" if uses_starttls else "tls"
    default_port = TLS_PORT if security == "tls" else PLAIN_PORT
    port = default_port if args.port is None else args.port
    credentials = Credentials(args.user, args.password_command, oauth2=args.oauth2)
    return Account(args.host, port, security, args.ca_file, args.timeout, credentials)
