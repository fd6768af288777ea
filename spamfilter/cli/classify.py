"""The `classify` command."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, count, islice, repeat
from json.encoder import encode_basestring_ascii
from typing import TYPE_CHECKING, Any

from spamfilter._support.terminal import escape_unprintable
from spamfilter.cli import options
from spamfilter.cli.reading import list_message_inputs, make_reader, report_problems, show_progress
from spamfilter.errors import InputError
from spamfilter.mail.plaintext import PlainText
from spamfilter.sources import Input, Item, Reader

if TYPE_CHECKING:
    from spamfilter.classifier import SpamFilter
    from spamfilter.model.results import Result
    from spamfilter.policy.decision import Decision

TOKENS_PER_SIGN = 10
_MAX_FIELD_LENGTH = 100

type Classified = tuple[Result, Item, Decision | None]
"""The decision is that of the live commands, if evidence is requested and a rule applies."""


def configure_classify(parser: ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument(
        "--text", action="append", help="classify this text instead; may be given several times"
    )
    parser.add_argument("--explain", action="store_true", help="list the evidence for each score")
    options.add_json(parser)
    parser.add_argument(
        "--csv", action="store_true", help="write a table's rows back, with verdict and probability"
    )
    parser.add_argument(
        "--report", metavar="FILE", help="write an HTML page with each message's evidence"
    )
    options.add_model(parser)
    options.add_cutoffs(parser)
    options.add_bulk(parser)
    parser.set_defaults(run=classify)


def classify(args: Namespace) -> int:
    if args.csv and (args.json or args.explain):
        raise InputError("--csv cannot be combined with --json or --explain")
    if args.report:
        from spamfilter.cli.evaluate import validate_output_path

        validate_output_path(args.report, args.paths, args)
    reader = make_reader(args)
    inputs = [] if args.text else list_message_inputs(args)
    items = _read_text_options(args) if args.text else reader.read(inputs)
    with options.open_model_or_starter(args) as model:
        options.print_unreadiness(model.info())
        needs_items = args.text or args.explain or args.report
        if not needs_items and model.workers.should_partition([each.path for each in inputs]):
            _classify_partitions(model, reader, inputs, args)
            return report_problems(reader)
        classified = _classify_items(model, items, args)
        if args.report:
            classified = _write_report(classified, args.report)
        if args.csv:
            from spamfilter.cli.annotate import format_csv, write_csv

            write_csv(format_csv((each[:2] for each in classified), sys.stdout.isatty()))
        else:
            _write_lines(classified, args)
    return report_problems(reader)


def _read_text_options(args: Namespace) -> Iterator[Item]:
    if args.paths or args.paths_from:
        raise InputError("give --text or paths, not both; --text-column names a table's column")
    return (Item(text, PlainText(os.fsencode(text)), None) for text in args.text)


def _classify_partitions(
    model: SpamFilter, reader: Reader, inputs: list[Input], args: Namespace
) -> None:
    """Workers read, score and format, and this process only writes."""
    from spamfilter.cli.annotate import write_csv
    from spamfilter.cluster import PartitionedInput

    with PartitionedInput(reader, inputs, model.workers, _track_progress(count())) as partitions:
        classify_many = model.classify_many if partitions.is_small else model.create_snapshot()
        form = "csv" if args.csv else "json" if args.json else "text"
        outputs = partitions.map(partial(_format_items, classify_many, form, sys.stdout.isatty()))
        write = write_csv if args.csv else sys.stdout.writelines
        write(chain.from_iterable(outputs))


def _format_items(
    classify_many: Callable[[list[bytes]], Iterator[Result]],
    form: str,
    is_terminal: bool,
    items: list[Item],
) -> list[Any]:
    """CSV blocks, or one string of lines."""
    from spamfilter.cli.annotate import format_csv

    results = classify_many([item.content for item in items])
    if form == "csv":
        return [*format_csv(zip(results, items, strict=True), is_terminal)]
    classified = zip(results, items, repeat(None))
    return ["".join(_format_lines(classified, form == "json", False, is_terminal))]


def _track_progress[T](items: Iterable[T]) -> Iterable[T]:
    # On a terminal, the results themselves show the progress.
    return items if sys.stdout.isatty() else show_progress(items, "classifying")


def _classify_items(
    model: SpamFilter, items: Iterator[Item], args: Namespace
) -> Iterator[Classified]:
    pending: deque[Item] = deque()

    def iterate_messages() -> Iterator[bytes]:
        for item in _track_progress(items):
            pending.append(item)
            yield item.content

    if not (args.explain or args.report):
        for result in model.classify_many(iterate_messages()):
            yield result, pending.popleft(), None
        return
    from spamfilter.cli.delivery import open_sender_rules
    from spamfilter.policy.decision import Policy, Reason

    policy = Policy(model, open_sender_rules(args))
    for result in model.classify_many(iterate_messages(), explain=True):
        item = pending.popleft()
        decision = policy.apply_rules(item.content, result)
        is_mail = not isinstance(item.content, PlainText)
        has_rule = is_mail and decision.reason not in (None, Reason.NOT_READY)
        yield result, item, decision if has_rule else None


def _write_report(classified: Iterator[Classified], path: str) -> Iterator[Classified]:
    """Yield the messages unchanged, and write the report after the last one."""
    from spamfilter._support.temporary_files import write_private_file
    from spamfilter.evaluation.message_report import MessageReport

    report = MessageReport()
    for result, item, decision in classified:
        report.add_message(item, result, decision and _describe_rule(decision))
        yield result, item, decision
    write_private_file(path, report.render_html())


def _write_lines(classified: Iterator[Classified], args: Namespace) -> None:
    lines = _format_lines(classified, args.json, args.explain, sys.stdout.isatty())
    # Joined, so that unbuffered output does not cost a system call for each message.
    while block := "".join(islice(lines, 1 if args.explain else 256)):
        sys.stdout.write(block)


def _format_lines(
    classified: Iterable[Classified], is_json: bool, explain: bool, is_terminal: bool
) -> Iterator[str]:
    if is_json:
        return (_format_json(*each, explain) for each in classified)
    return (_format_text(*each, explain, is_terminal) for each in classified)


def _format_json(result: Result, item: Item, decision: Decision | None, explain: bool) -> str:
    explanation = ""
    if explain:
        fields = {
            "subtotals": result.subtotals,
            "rule": decision and {"reason": decision.reason, "verdict": decision.verdict},
            "evidence": [
                {"token": each.token, "weight": each.weight, "part": each.part}
                for each in result.evidence
            ],
        }
        explanation = f", {json.dumps(fields)[1:-1]}"
    # An f-string, because `json.dumps` would take longer than classifying a short text.
    return (
        f'{{"source": {encode_basestring_ascii(item.source)}, '
        f'"verdict": {encode_basestring_ascii(result.verdict)}, '
        f'"probability": {result.probability!r}, "score": {result.score!r}{explanation}}}\n'
    )


def _format_text(
    result: Result, item: Item, decision: Decision | None, explain: bool, is_terminal: bool
) -> str:
    text = escape_unprintable(f"{result.verdict:<6} {result.probability:.4f}  {item.source}") + "\n"
    if is_terminal:
        text += _format_sender_and_subject(item.content)
    if not explain:
        return text
    from spamfilter.model.results import select_strongest

    tokens = [
        (each.token, each.weight) for each in select_strongest(result.evidence, TOKENS_PER_SIGN)
    ]
    text += f"  {_describe_rule(decision)}\n" if decision else ""
    for title, terms in ("by part", list(result.subtotals.items())), ("by word", tokens):
        text += f"  {title}:\n"
        for name, weight in [*terms, ("= score", result.score)]:
            text += f"  {weight:+8.3f}  {escape_unprintable(name)}\n"
    return text


def _format_sender_and_subject(raw: bytes) -> str:
    from spamfilter.mail.document import normalize_message, read_document

    document = read_document(normalize_message(raw)[0], b"")
    fields = (" ".join(f.split())[:_MAX_FIELD_LENGTH] for f in (document.sender, document.subject))
    line = escape_unprintable("  |  ".join(filter(None, fields)))
    return line and f"{'':15}{line}\n"


def _describe_rule(decision: Decision) -> str:
    assert decision.reason
    return f"rule: {decision.verdict} in the live commands, as {decision.reason.description}"
