"""filter and serve."""

import os
import re
import signal
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from spamfilter.cli import options
from spamfilter.cli.output import print_error, print_note
from spamfilter.delivery.pipe import DEFAULT_TIMEOUT, filter_stdin
from spamfilter.errors import InputError

if TYPE_CHECKING:
    from spamfilter.policy.senders import SenderRules

EX_TEMPFAIL = 75  # EX_TEMPFAIL, on which a mail server keeps the message in its queue
MAX_SECONDS = 86_400


def parse_seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= MAX_SECONDS:
            return float(text)
    raise ArgumentTypeError(f"expected seconds, above 0 and up to {MAX_SECONDS}, not {text!r}")


def parse_port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65_535:
        raise ArgumentTypeError(f"expected a port number up to 65535, not {text!r}")
    return int(text)


def _parse_host_and_port(text: str) -> tuple[str, int]:
    if not (found := re.fullmatch(r"(?:\[(.+)\]|([^:]+)):([^:]+)", text)):
        raise ArgumentTypeError(
            f"expected an address such as 0.0.0.0:783 or [::1]:783, not {text!r}"
        )
    return found[1] or found[2], parse_port(found[3])


def add_seconds_option(parser: ArgumentParser, option: str, default: int, meaning: str) -> None:
    parser.add_argument(
        option,
        type=parse_seconds,
        default=default,
        metavar="SECONDS",
        help=f"{meaning} (default: {default})",
    )


def add_sender_lists(parser: ArgumentParser) -> None:
    for name, verdict in ("allow", "ham"), ("block", "spam"):
        parser.add_argument(
            f"--{name}-list",
            metavar="FILE",
            help=f"senders whose mail is {verdict} (default: {name}.txt beside the model)",
        )


def open_sender_rules(args: Namespace, warn: Callable[[str], None] = print_note) -> SenderRules:
    from spamfilter.policy.senders import SenderRules

    lists = {name: getattr(args, name, None) for name in ("allow_list", "block_list")}
    return SenderRules(options.get_model_path(args), **lists, warn=warn)


def configure_filter(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_cutoffs(parser)
    add_sender_lists(parser)
    add_seconds_option(
        parser, "--timeout", DEFAULT_TIMEOUT, "pass the message on unchanged after this long"
    )
    parser.set_defaults(run=filter_message)
    _pass_mail_through_usage_errors(parser)


def filter_message(args: Namespace) -> int:
    def add_verdict(raw: bytes) -> bytes:
        from spamfilter.mail.stamp import stamp_message
        from spamfilter.policy.decision import Policy

        with options.open_model(args, must_exist=args.model is not None) as model:
            decision = Policy(model, open_sender_rules(args)).decide(raw)
        return stamp_message(raw, decision.get_header_fields())

    return _run_filter(add_verdict, args.timeout)


def _pass_mail_through_usage_errors(parser: ArgumentParser) -> None:
    """argparse would exit with no output, so a typo in a recipe would lose the message."""
    parse_leniently = parser.parse_known_args

    def handle_usage_error(problem: str) -> NoReturn:
        def raise_usage_error(_: bytes) -> bytes:
            raise InputError(f"{problem}; see `spamfilter filter --help`")

        if sys.stdin.isatty():
            ArgumentParser.error(parser, problem)
        raise SystemExit(_run_filter(raise_usage_error, MAX_SECONDS))

    def parse_strictly(*given: Any) -> tuple[Namespace, list[str]]:
        args, unknown = parse_leniently(*given)
        if unknown:
            handle_usage_error(f"unrecognized arguments: {' '.join(unknown)}")
        return args, []

    vars(parser).update(error=handle_usage_error, parse_known_args=parse_strictly)


def _run_filter(rewrite: Callable[[bytes], bytes], timeout: float) -> int:
    try:
        filter_stdin(rewrite, timeout)
    except BaseException as error:
        print_error(error)
        return EX_TEMPFAIL
    return 0


def configure_serve(parser: ArgumentParser) -> None:
    address = parser.add_mutually_exclusive_group()
    address.add_argument(
        "--socket",
        metavar="PATH",
        help="the Unix socket (default: spamfilter.sock in $XDG_RUNTIME_DIR or the data directory)",
    )
    address.add_argument(
        "--port",
        dest="listen",
        type=lambda text: ("127.0.0.1", parse_port(text)),
        metavar="N",
        help="listen on 127.0.0.1 instead",
    )
    address.add_argument(
        "--listen", type=_parse_host_and_port, metavar="ADDRESS:PORT", help="listen there instead"
    )
    parser.add_argument(
        "--users",
        type=os.path.expanduser,
        metavar="DIR",
        help="keep a model for each user, in this directory",
    )
    parser.add_argument(
        "--socket-mode",
        type=_parse_file_mode,
        default=0o600,
        metavar="MODE",
        help="who may use the socket, in octal (default: 600)",
    )
    parser.add_argument("--allow-tell", action="store_true", help="allow learning over TCP")
    parser.add_argument(
        "--max-size",
        type=options.parse_positive_int,
        default=64 << 20,
        metavar="BYTES",
        help="refuse larger messages (default: 64 MiB)",
    )
    parser.add_argument(
        "--metrics-port",
        type=parse_port,
        metavar="N",
        help="expose counts to Prometheus on this port of 127.0.0.1",
    )
    add_seconds_option(parser, "--timeout", 10, "how long a client may take to send its request")
    options.add_model(parser)
    options.add_cutoffs(parser)
    add_sender_lists(parser)
    parser.set_defaults(run=serve)


def serve(args: Namespace) -> int:
    if not hasattr(signal, "SIGHUP"):
        raise InputError("serve does not run on Windows; use `spamfilter imap`, or WSL")
    # There is nothing to reload: every request sees the models as they are.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    import asyncio

    from spamfilter.activity.recorder import ActivityRecorder
    from spamfilter.classifier import SpamFilter
    from spamfilter.delivery.spamd.connection import Limits
    from spamfilter.delivery.spamd.listening import (
        get_default_socket_path,
        listen_on_path,
        listen_on_port,
    )
    from spamfilter.delivery.spamd.log import Log
    from spamfilter.delivery.spamd.models import ServedModels
    from spamfilter.delivery.spamd.monitoring import Monitor, start_metrics_server
    from spamfilter.delivery.spamd.server import Server
    from spamfilter.delivery.spamd.service import Service

    if args.listen:
        listening, address = listen_on_port(*args.listen), "{}:{}".format(*args.listen)
    else:
        address = args.socket or get_default_socket_path()
        listening = listen_on_path(address, args.socket_mode)
    with options.open_model(args) as model:
        info = model.info()
    if args.users is not None and info.settings.method != "weighted":
        raise InputError(f"--users needs the weighted method, which {info.path} does not have")
    if info.unreadiness:
        print_note(f"{info.path}: {info.unreadiness}, so for now it calls nothing spam")
    open_model = partial(SpamFilter, **options.get_filter_options(args))
    log, path = Log(sys.stderr.fileno()), options.get_model_path(args)
    models = ServedModels(open_model, path, args.users, open_sender_rules(args, log.warn))
    monitor = Monitor(path, ActivityRecorder(path, "serve", address), log.warn)
    if args.metrics_port is not None:
        port = start_metrics_server(args.metrics_port, monitor.recorder.totals)
        log.warn(f"metrics are at http://127.0.0.1:{port}/metrics")
    service = Service(models, monitor, args.max_size, may_learn=not args.listen or args.allow_tell)
    server = Server(service, Limits(args.max_size, args.timeout), log, monitor)
    asyncio.run(server.serve(listening))
    return 0


def _parse_file_mode(text: str) -> int:
    with suppress(ValueError):
        if 0 <= int(text, 8) <= 0o777:
            return int(text, 8)
    raise ArgumentTypeError(f"expected an octal mode such as 660, not {text!r}")
