"""Options that several commands share, and the objects that they describe."""

import os
from argparse import (
    Action,
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    HelpFormatter,
    Namespace,
)
from functools import partial
from typing import TYPE_CHECKING, Any

from spamfilter.cli.output import print_note
from spamfilter.errors import InputError
from spamfilter.labels import HAM, SPAM
from spamfilter.settings import FEATURE_SETS, HAM_CUTOFF, METHODS, SPAM_CUTOFF, default_model_path

if TYPE_CHECKING:
    from spamfilter.classifier import Info, SpamFilter

_VERDICT_OPTIONS = "spam_cutoff", "ham_cutoff", "starter"
_FILTER_OPTIONS = *_VERDICT_OPTIONS, "jobs", "scheduler", "method", "alpha", "features", "stem"


class ExactParser(ArgumentParser):
    """Rejects abbreviated options, as do its subparsers, which have the same class."""

    def __init__(self, **options: Any) -> None:
        # Asking the terminal for its width would import shutil for every command.
        options.setdefault("formatter_class", partial(HelpFormatter, width=78))
        super().__init__(allow_abbrev=False, **options)


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="FILE",
        help="the model (default: $SPAMFILTER_MODEL, config.toml's, or in the data directory)",
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_paths(parser: ArgumentParser) -> None:
    """The arguments that `reading.read_messages` reads."""
    parser.add_argument("paths", nargs="*", metavar="PATH", help="default: standard input")
    _add_paths_from(parser, "")


def add_corpora(parser: ArgumentParser) -> None:
    """The arguments that `reading.read_labelled` reads."""
    parser.add_argument("corpora", nargs="*", metavar="CORPUS", help="mail or text with labels")
    for label in SPAM, HAM:
        parser.add_argument(
            f"--{label}",
            action=_LabelPaths,
            nargs="*",
            metavar="PATH",
            help=f"mail that is all {label}; - for standard input",
        )
    _add_paths_from(parser, "; after --spam or --ham, they have that label")
    parser.add_argument(
        "--keep-labels",
        action="store_true",
        help="keep labels such as 0 and 1, instead of reading them as ham and spam",
    )
    parser.set_defaults(usage_error=parser.error)


def _add_paths_from(parser: ArgumentParser, help_suffix: str) -> None:
    parser.add_argument(
        "--paths-from",
        action=_ListPaths,
        default=[],
        metavar="FILE",
        help=f"a list of paths, on lines or between NULs; - for standard input{help_suffix}",
    )
    parser.set_defaults(latest_label=None)


class _LabelPaths(Action):
    def __call__(self, _: ArgumentParser, args: Namespace, paths: Any, __: Any = None) -> None:
        setattr(args, self.dest, [*(getattr(args, self.dest) or []), *paths])
        args.latest_label = self.dest


class _ListPaths(Action):
    def __call__(self, _: ArgumentParser, args: Namespace, file: Any, __: Any = None) -> None:
        args.paths_from = [*args.paths_from, (file, args.latest_label)]


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", metavar="FILE", help=f"default: {get_default_config_path()}".replace("%", "%%")
    )


def add_cutoffs(parser: ArgumentParser, *, is_stored: bool = False) -> None:
    """The cut-offs and the starter setting. With `is_stored`, config.toml does not supply them."""
    parser.add_argument(
        "--starter",
        action=BooleanOptionalAction,
        help="whether the starter model contributes to the score (default: the model's, else yes)",
    )
    for label, side, default in (SPAM, "from", SPAM_CUTOFF), (HAM, "up to", HAM_CUTOFF):
        parser.add_argument(
            f"--{label}-cutoff",
            type=float,
            metavar="P",
            help=f"say {label} {side} this probability of spam "
            + ("(stored in the model)" if is_stored else f"(default: the model's, else {default})"),
        )
    parser.set_defaults(reads_configured_cutoffs=not is_stored)


def add_settings(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("settings for a new model")
    group.add_argument("--method", type=str.lower, choices=METHODS, help="default: weighted")
    group.add_argument(
        "--alpha", type=float, metavar="A", help="smoothing (default: 0.15 for weighted, else 1)"
    )
    group.add_argument(
        "--features", choices=FEATURE_SETS, help="default: rich for weighted, else words"
    )
    group.add_argument(
        "--stem", type=str.lower, metavar="LANGUAGE", help="reduce words to stems, as in: english"
    )


def add_bulk(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading")
    for column in "text", "label":
        group.add_argument(
            f"--{column}-column", metavar="COLUMN", help=f"a table's {column}, by name or number"
        )
    group.add_argument("--encoding", metavar="NAME", help="of text tables, as in: cp1250")
    group.add_argument(
        "--jobs", type=parse_positive_int, metavar="N", help="worker processes (default: all cores)"
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="use a Dask cluster's workers")


def get_default_config_path() -> str:
    directory = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.join(directory, "spamfilter", "config.toml")


def get_default_arguments() -> Namespace:
    """The result of parsing no `--model` and no cut-offs, for a command without argparse."""
    return Namespace(model=None, reads_configured_cutoffs=True, **dict.fromkeys(_VERDICT_OPTIONS))


def get_filter_options(args: Namespace) -> dict[str, Any]:
    """The keyword arguments for SpamFilter that the command line, or else config.toml, sets."""
    values = {name: getattr(args, name, None) for name in _FILTER_OPTIONS}
    if getattr(args, "reads_configured_cutoffs", False):
        configured = _read_configured_defaults(args)
        values |= {
            name: getattr(configured, name) for name in _VERDICT_OPTIONS if values[name] is None
        }
    # `jobs=None` means all cores, unlike SpamFilter's default.
    return {
        name: value
        for name, value in values.items()
        if value is not None or (name == "jobs" and name in args)
    }


def get_model_path(args: Namespace) -> str:
    path = args.model
    if path is None and (getattr(args, "config", None) or not os.environ.get("SPAMFILTER_MODEL")):
        path = _read_configured_defaults(args).model
    return default_model_path() if path is None else os.path.expanduser(path)


def get_config_path(args: Namespace) -> str | None:
    """The value of `--config`, else the default path if that file exists."""
    if path := getattr(args, "config", None):
        return str(os.path.expanduser(path))
    # Unreadable counts as absent: a delivery agent may run with another user's $HOME.
    return path if os.path.exists(path := get_default_config_path()) else None


def _read_configured_defaults(args: Namespace) -> Namespace:
    if not (path := get_config_path(args)):
        return get_default_arguments()
    from spamfilter.cli.config import read_defaults

    return read_defaults(path)


def open_model(args: Namespace, *, must_exist: bool = False) -> SpamFilter:
    from spamfilter.classifier import SpamFilter

    path = get_model_path(args)
    if must_exist and is_missing(path):
        raise InputError(f"there is no model at {path}; `spamfilter train` makes one")
    return SpamFilter(path, **get_filter_options(args))


def open_model_or_starter(args: Namespace) -> SpamFilter:
    from spamfilter.classifier import SpamFilter

    uses_starter = get_filter_options(args).get("starter", True)
    if args.model is None and uses_starter and is_missing(path := get_model_path(args)):
        print_note(
            f"using the starter model, as there is none at {path}; `spamfilter train` makes one"
        )
        return SpamFilter.starter(**get_filter_options(args))
    return open_model(args, must_exist=True)


def print_unreadiness(info: Info) -> None:
    if info.is_layer and info.base in (None, "starter"):
        print_note(
            "this model adds to a server's shared model, whose path is unknown until the server "
            "next trains it, so its verdicts differ from the server's"
        )
    elif info.abstains:
        print_note(f"{info.unreadiness}, so for now it answers unsure")
    elif info.unreadiness and info.base:
        print_note(
            f"{info.unreadiness}, so for now it leans on the starter model, and diverts no mail"
        )


def is_missing(path: str) -> bool:
    """Unlike `not os.path.exists`, raises PermissionError for an inaccessible path."""
    try:
        os.stat(path)
    except FileNotFoundError:
        return True
    return False
