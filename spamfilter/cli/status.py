"""status: whether the filter is working."""

import json
import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from spamfilter._support.terminal import escape_unprintable
from spamfilter.cli import options
from spamfilter.cli.config import read_accounts
from spamfilter.cli.output import print_columns
from spamfilter.cli.sort import get_account_name

if TYPE_CHECKING:
    from spamfilter.activity.status import FilterStatus


def configure_status(parser: ArgumentParser) -> None:
    options.add_config(parser)
    options.add_json(parser)
    parser.add_argument("--report", metavar="FILE", help="also write an HTML page")
    options.add_model(parser)
    parser.set_defaults(run=show_status)


def show_status(args: Namespace) -> int:
    from spamfilter._support.temporary_files import write_private_file
    from spamfilter.activity.page import render_status_page
    from spamfilter.activity.status import collect_status

    status = collect_status(_group_accounts_by_model(args))
    if args.report:
        write_private_file(os.path.expanduser(args.report), render_status_page(status))
    if args.json:
        models = [model._asdict() for model in status.models]
        accounts = [account._asdict() for account in status.accounts]
        print(json.dumps(status._asdict() | {"models": models, "accounts": accounts}))
    else:
        _print_status(status)
    return 0


def _group_accounts_by_model(args: Namespace) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    config_path = options.get_config_path(args)
    for account in read_accounts(config_path) if config_path else []:
        account.config = args.config
        model_path = os.path.abspath(options.get_model_path(account))
        names.setdefault(model_path, []).append(get_account_name(account))
    model_path = os.path.abspath(options.get_model_path(args))
    if args.model or not names:
        return {model_path: names.get(model_path, [])}
    return names


def _print_status(status: FilterStatus) -> None:
    print(status.format_summary(), end="\n\n")
    for model in status.models:
        print(escape_unprintable(f"model {model.path}: {model.format_state()}"))
    for account in status.accounts:
        print("\n" + escape_unprintable(f"{account.name}: {account.format_state()}"))
        if account.weeks:
            print_columns(account.format_rows())
    if status.next_steps:
        print("\nWhat to do next:")
    for step in status.next_steps:
        print(escape_unprintable(f"- {step}"))
