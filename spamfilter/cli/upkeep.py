"""info, backup, restore and prune."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from datetime import UTC, datetime

from spamfilter._support.terminal import escape_unprintable
from spamfilter.cli import options
from spamfilter.cli.output import format_label_counts, print_error, print_note
from spamfilter.errors import InputError, SpamFilterError


def configure_info(parser: ArgumentParser) -> None:
    options.add_json(parser)
    options.add_model(parser)
    options.add_cutoffs(parser)
    parser.set_defaults(run=show_info)


def show_info(args: Namespace) -> int:
    with options.open_model(args, must_exist=args.model is not None) as model:
        info = model.info(verify=True)
    learned_at = info.learned_at and datetime.fromtimestamp(info.learned_at, UTC)
    fields = {
        "path": info.path,
        "method": info.settings.method,
        "alpha": info.settings.alpha,
        "feature_set": info.settings.features,
        "stem": info.settings.stem,
        "messages": info.messages,
        "features": info.features,
        "starter": info.base == "starter",
        "starter_enabled": info.starter,
        "spam_cutoff": info.cutoffs.spam,
        "ham_cutoff": info.cutoffs.ham,
        "last_learned": learned_at.isoformat(timespec="seconds") if learned_at else None,
    }
    if args.json:
        print(json.dumps(fields))
    else:
        fields["messages"] = format_label_counts(info.messages)
        usage = "in use" if fields["starter"] else "not in use"
        fields["starter"] = usage if fields.pop("starter_enabled") else "not in use (turned off)"
        fields["features"] = f"{info.features:,}"
        for name, value in fields.items():
            text = "none" if value in (None, "") else value
            print(escape_unprintable(f"{name.replace('_', ' ') + ':':<14}{text}"))
    if options.is_missing(options.get_model_path(args)):
        print_note("there is no model yet, so `classify` uses the starter model")
    elif info.is_layer and info.base not in (None, "starter"):
        print_note(f"this model adds to a shared one, {info.base}, whose messages count too")
    else:
        options.print_unreadiness(info)
    return 0


def configure_backup(parser: ArgumentParser) -> None:
    _add_backup_arguments(parser, "the copy; an earlier one is replaced")
    parser.set_defaults(run=back_up_models)


def configure_restore(parser: ArgumentParser) -> None:
    _add_backup_arguments(parser, "a copy that `backup` wrote")
    parser.set_defaults(run=restore_models)


def _add_backup_arguments(parser: ArgumentParser, file_help: str) -> None:
    add = parser.add_argument
    add(
        "file",
        type=os.path.expanduser,
        metavar="FILE",
        help=f"{file_help}; with --users, a directory",
    )
    add(
        "--users",
        type=os.path.expanduser,
        metavar="DIR",
        help="also the models of `serve --users DIR`",
    )
    options.add_model(parser)


def back_up_models(args: Namespace) -> int:
    from spamfilter.storage.backup import back_up_model

    pairs = _pair_paths(args, is_restore=False)
    if args.users:
        for directory in args.file, os.path.join(args.file, "users"):
            os.makedirs(directory, 0o700, exist_ok=True)
    return _copy_models(back_up_model, pairs, "copied")


def restore_models(args: Namespace) -> int:
    from spamfilter.storage.backup import restore_model, verify_model

    pairs = _pair_paths(args, is_restore=True)
    if len(pairs) > 1:  # an invalid backup must not leave the users half restored
        for source, _ in pairs:
            verify_model(source)
    return _copy_models(restore_model, pairs, "restored")


def _pair_paths(args: Namespace, *, is_restore: bool) -> list[tuple[str, str]]:
    """The (source, target) of each model. A server's backup holds model.db and users/*.db."""
    model_path, step = options.get_model_path(args), -1 if is_restore else 1
    if not args.users:
        if directory := next(filter(os.path.isdir, (model_path, args.file)), None):
            raise InputError(f"{directory} is a directory; for a server's models, add --users DIR")
        if not is_restore and options.is_missing(model_path):
            raise InputError(f"there is no model at {model_path}; `spamfilter train` makes one")
        source, target = (model_path, args.file)[::step]
        return [(source, target)]
    source, target = (model_path, os.path.join(args.file, "model.db"))[::step]
    pairs = [(source, target)]
    if options.is_missing(source):
        print_note(f"there is no shared model at {source}")
        pairs.clear()
    source, target = (args.users, os.path.join(args.file, "users"))[::step]
    names = sorted(name for name in os.listdir(source) if name.endswith(".db"))
    pairs += [(os.path.join(source, name), os.path.join(target, name)) for name in names]
    if not pairs:
        raise InputError(f"there are no models in {source}")
    return pairs


def _copy_models(copy: Callable[[str, str], None], pairs: list[tuple[str, str]], verb: str) -> int:
    """A model that fails does not stop the others, but makes the exit status 1."""
    status = 0
    for source, target in pairs:
        try:
            copy(source, target)
        except (SpamFilterError, OSError) as error:
            print_error(error)
            status = 1
        else:
            print(escape_unprintable(f"{verb} {source} to {target}"))
    return status


def configure_prune(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--keep",
        type=options.parse_positive_int,
        metavar="N",
        help="how many features to keep (default: half)",
    )
    options.add_model(parser)
    parser.set_defaults(run=prune_model)


def prune_model(args: Namespace) -> int:
    with options.open_model(args, must_exist=True) as model:
        dropped = model.prune(args.keep or model.info().features // 2 + 1)
        print(f"dropped {dropped:,} features; {model.info().features:,} remain")
    return 0
