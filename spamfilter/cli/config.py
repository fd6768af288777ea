"""config.toml. Its keys are option names, so the commands' own parsers validate its values."""

import os
import tomllib
from argparse import SUPPRESS, Action, ArgumentError, ArgumentParser, Namespace
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any

from spamfilter.cli import options
from spamfilter.errors import InputError

type _Table = dict[str, Any]

_PATH_METAVARS = "FILE", "MAILDIR"


@cache
def read_defaults(path: str) -> Namespace:
    """The top-level model, cut-offs and starter setting, which every command uses."""
    defaults, _ = _load_tables(path)
    parser = _build_parser(options.add_model, options.add_cutoffs)
    if not defaults.keys() <= _get_actions(parser).keys():
        from spamfilter.cli.sort import add_sort_options

        parser = _build_parser(add_sort_options)
        if keys := sorted(defaults.keys() & {"maildir", "host", "user", "state"}):
            raise InputError(f"{path}: {keys[0]} belongs to one account; put it below [[account]]")
    return _parse_table(parser, defaults, path, path, ["account"])


def read_accounts(path: str) -> list[Namespace]:
    """The arguments of `sort` or `imap` for each [[account]], with top-level keys as defaults."""
    from spamfilter.cli.imap import configure_imap
    from spamfilter.cli.sort import configure_sort

    read_defaults(path)  # reports an invalid top-level key as such
    defaults, tables = _load_tables(path)
    defaults.pop("model", None)  # get_model_path ranks it against $SPAMFILTER_MODEL
    sort_parser, imap_parser = _build_parser(configure_sort), _build_parser(configure_imap)
    imap_count = sum("maildir" not in table for table in tables)
    accounts = []
    for number, table in enumerate(tables, 1):
        location = f"{path}: account {number}"
        _check_keys(table, _get_actions(sort_parser) | _get_actions(imap_parser), location)
        if ("maildir" in table) == ("host" in table):
            raise InputError(f"{location}: set either maildir, or host and user")
        # With several servers, one password from the environment would be sent to all of them.
        if "host" in table and imap_count > 1 and not table.get("password-command"):
            raise InputError(f"{location}: with several IMAP accounts, each needs password-command")
        parser = sort_parser if "maildir" in table else imap_parser
        if imap_keys := sorted(table.keys() - _get_actions(parser).keys()):
            raise InputError(f"{location}: {imap_keys[0]} applies only to an IMAP account")
        accounts.append(_parse_table(parser, defaults | table, path, location))
    return accounts


def _load_tables(path: str) -> tuple[_Table, list[_Table]]:
    """The top-level keys, and the keys of each account."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            document = tomllib.loads(file.read())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    tables = document.pop("account", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{path}: each account must begin with [[account]], in double brackets")
    defaults, *accounts = (
        {key.replace("_", "-"): value for key, value in table.items()}
        for table in (document, *tables)
    )
    return defaults, accounts


def _build_parser(*configurers: Callable[[ArgumentParser], None]) -> ArgumentParser:
    parser = options.ExactParser(exit_on_error=False)
    for configure in configurers:
        configure(parser)
    return parser


def _get_actions(parser: ArgumentParser) -> dict[str, Action]:
    return {
        name.removeprefix("--"): action
        for action in parser._actions
        for name in action.option_strings or [action.dest]
        if action.help != SUPPRESS and action.dest != "help"
    }


def _check_keys(table: _Table, valid_keys: Collection[str], location: str) -> None:
    for key in table:
        if key not in valid_keys:
            from difflib import get_close_matches

            (nearest,) = get_close_matches(key.lower(), valid_keys, n=1, cutoff=0)
            raise InputError(
                f"{location}: unknown key {key!r}; the nearest valid key is {nearest!r}"
            )


def _parse_table(
    parser: ArgumentParser,
    table: _Table,
    path: str,
    location: str,
    other_keys: Collection[str] = (),
) -> Namespace:
    actions = _get_actions(parser)
    _check_keys(table, [*actions, *other_keys], location)
    directory = os.path.dirname(os.path.abspath(path))
    try:
        return parser.parse_args(
            [
                word
                for key in table
                for word in _format_arguments(key, table[key], actions, directory)
            ]
        )
    except ValueError as error:
        raise InputError(f"{location}: {error}") from None
    except ArgumentError as error:
        reason = str(error).removeprefix("argument ").replace(" --", " ").removeprefix("--")
        raise InputError(f"{location}: {reason}") from None


def _format_arguments(
    key: str, value: Any, actions: Mapping[str, Action], directory: str
) -> list[str]:
    """The command-line arguments that are equivalent to `key = value`."""
    action = actions[key]
    if action.nargs == 0:
        if not isinstance(value, bool):
            raise ValueError(f"{key} must be true or false, got {value!r}")
        if action.dest == "watch" and not value:
            raise ValueError(f"{key} cannot be false; use `spamfilter run --once`")
        opposite = key.removeprefix("no-") if key.startswith("no-") else f"no-{key}"
        return [f"--{key}"] if value else [f"--{opposite}"] if opposite in actions else []
    is_repeatable = isinstance(action.default, list)
    is_number = action.type is not None and action.metavar not in _PATH_METAVARS
    arguments = []
    for item in value if is_repeatable and isinstance(value, list) else [value]:
        if type(item) not in ((str, int, float) if is_number else (str,)):
            raise ValueError(f"{key} must be a {'number' if is_number else 'string'}, got {item!r}")
        if item == "" or "\0" in str(item):
            raise ValueError(f"{key} must not be empty or contain NUL, got {item!r}")
        if action.metavar in _PATH_METAVARS:
            item = os.path.join(directory, os.path.expanduser(item))
        arguments.append(f"--{key}={item}" if action.option_strings else item)
    return arguments
