"""evaluate."""

import json
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from spamfilter._support.temporary_files import write_private_file
from spamfilter._support.terminal import escape_unprintable
from spamfilter.cli import options
from spamfilter.cli.output import print_columns, print_confusion
from spamfilter.cli.reading import (
    get_corpus_paths,
    make_reader,
    read_labelled,
    report_problems,
    show_progress,
)
from spamfilter.errors import InputError
from spamfilter.settings import METHODS, Settings
from spamfilter.sources import Item, Reader

if TYPE_CHECKING:
    from spamfilter._support.arrays import Ints
    from spamfilter.evaluation.corpus import Corpus
    from spamfilter.evaluation.summary import Evaluation

DEFAULT_FOLDS = 10
_ORDER_DESCRIPTIONS = {
    "as read": "the messages came in the corpus's own order",
    "by date": "the messages came in order of date",
    "mixed": "the classes were mixed evenly, as one of them would have come first",
}


class _EvaluationRun(NamedTuple):
    metadata: dict[str, Any]
    """The protocol and its parameters, under the keys that `--json` prints."""
    evaluations: dict[str, Evaluation]
    """By method. The output has details of the first."""
    report_sections: list[str]


def configure_evaluate(parser: ArgumentParser) -> None:
    options.add_corpora(parser)
    protocol = parser.add_mutually_exclusive_group()
    protocol.add_argument("--online", action="store_true", help="score each message, then learn it")
    protocol.add_argument(
        "--folds",
        type=options.parse_positive_int,
        metavar="K",
        help=f"stratified cross-validation (the default, with {DEFAULT_FOLDS} folds)",
    )
    protocol.add_argument("--test", metavar="CORPUS", help="train on the rest, test on this one")
    protocol.add_argument("--model", metavar="FILE", help="judge this model as it is")
    parser.add_argument(
        "--compare", action="store_true", help="run all three methods on the same folds"
    )
    parser.add_argument(
        "--group-duplicates", action="store_true", help="keep duplicates in the same fold"
    )
    parser.add_argument(
        "--seed", type=_parse_seed, default=0, metavar="N", help="of folds and resamples"
    )
    options.add_json(parser)
    parser.add_argument(
        "--scores", metavar="FILE", help="write `label score source` for each message"
    )
    parser.add_argument("--report", metavar="FILE", help="write an HTML page with charts")
    options.add_cutoffs(parser)
    options.add_settings(parser)
    options.add_bulk(parser)
    parser.set_defaults(run=evaluate)


def _parse_seed(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"expected a non-negative integer, got {text!r}")
    return int(text)


def evaluate(args: Namespace) -> int:
    from spamfilter.evaluation.summary import format_tables, summarize_methods

    _validate_arguments(args)
    reader = make_reader(args)
    sources: list[str] = []
    run = _evaluate_learners if args.model is None else _evaluate_stored_model
    try:
        metadata, evaluations, report_sections = run(args, reader, sources)
    finally:
        status = report_problems(reader)
    summary = metadata | {"seed": args.seed} | summarize_methods(evaluations)
    description = list(_describe_protocol(summary))
    if args.json:
        print(json.dumps(summary))
    else:
        print(*description, sep="\n")
        if not args.compare:
            print_confusion(summary)
        for title, rows in format_tables(summary):
            print(f"\n{title}")
            print_columns(rows)
    if args.scores:
        with open(args.scores, "w", encoding="utf-8") as file:
            file.writelines(_format_scores(evaluations[summary["method"]], sources))
    if args.report:
        from spamfilter.evaluation.report import render_report

        introduction = f"{', '.join(get_corpus_paths(args)) or 'Listed paths'}: "
        introduction += f"{'; '.join(description)}."
        write_private_file(args.report, render_report(introduction, summary, report_sections))
    return status


def _validate_arguments(args: Namespace) -> None:
    if args.compare and args.model is not None:
        args.usage_error("--compare trains new models, so it is not allowed with --model")
    if args.group_duplicates and (args.online or args.test or args.model is not None):
        args.usage_error("--group-duplicates is not allowed with --online, --test or --model")
    if args.report and not find_spec("matplotlib"):
        raise InputError("--report needs Matplotlib: install spamfilter's `plot` extra")
    for path in filter(None, (args.scores, args.report)):
        validate_output_path(path, [*get_corpus_paths(args), args.test], args)


def _evaluate_stored_model(args: Namespace, reader: Reader, sources: list[str]) -> _EvaluationRun:
    from spamfilter.evaluation.stored import evaluate_stored_model

    items = _record_sources(read_labelled(reader, args), sources)
    kept_items = list(items) if args.report else []
    with options.open_model(args, must_exist=True) as model:
        evaluation, learned_count = evaluate_stored_model(model, kept_items or items, args.seed)
        info = model.info()
        metadata = {
            "protocol": "stored-model",
            "method": info.settings.method,
            "starter": info.base == "starter",
            "already_learned": learned_count,
        }
        run = _EvaluationRun(metadata, {info.settings.method: evaluation}, [])
        if args.report:
            from spamfilter.evaluation.report import render_stored_model_sections

            run.report_sections.extend(
                render_stored_model_sections(run.evaluations, kept_items, model)
            )
        return run


def _evaluate_learners(args: Namespace, reader: Reader, sources: list[str]) -> _EvaluationRun:
    import numpy as np

    from spamfilter.classifier import SpamFilter
    from spamfilter.evaluation.duplicates import count_duplicates
    from spamfilter.evaluation.folds import make_stratified_folds
    from spamfilter.evaluation.order import choose_learning_order
    from spamfilter.evaluation.protocols import evaluate_online, evaluate_splits
    from spamfilter.evaluation.summary import Evaluation

    with SpamFilter(**options.get_filter_options(args)) as empty_model:
        cutoffs = empty_model.cutoffs
    times: list[float] = []
    corpora, training_count = _read_corpora(args, reader, sources, times)
    method, corpus = next(iter(corpora.items()))
    rows: Ints = np.arange(len(corpus.classes))
    keys = corpus.content_keys
    metadata: dict[str, Any] = {"protocol": "online", "method": method, "starter": False}
    if args.online:
        splits, metadata["order"] = [], "as read"
        if not reader.has_own_order:
            rows, metadata["order"] = choose_learning_order(corpus.classes, times)
    elif args.test:
        metadata["protocol"] = "train/test"
        splits = [(rows[:training_count], rows[training_count:])]
    else:
        groups = keys if args.group_duplicates else None
        fold_count = args.folds or min(DEFAULT_FOLDS, len(rows if groups is None else set(groups)))
        metadata["protocol"] = f"{fold_count}-fold"
        splits = list(make_stratified_folds(corpus.classes, fold_count, args.seed, groups))
    metadata["group_duplicates"] = args.group_duplicates
    metadata["duplicates"] = count_duplicates(keys, splits) if splits else len(keys) - len({*keys})
    run = _EvaluationRun(metadata, {}, [])
    for name, each in corpora.items():
        explain = bool(args.report) and name == method
        if splits:
            predictions = evaluate_splits(each, cutoffs, splits, args.jobs, explain=explain)
        else:
            steps = evaluate_online(each, cutoffs, rows, explain=explain)
            predictions = list(show_progress(steps, "learning", len(rows)))
        run.evaluations[name] = Evaluation(corpus.labels, corpus.classes, predictions, args.seed)
    if args.report:
        from spamfilter.evaluation.report import render_learner_sections

        run.report_sections.extend(
            render_learner_sections(run.evaluations, corpora, cutoffs, next(iter(splits), None))
        )
    return run


def _read_corpora(
    args: Namespace, reader: Reader, sources: list[str], times: list[float]
) -> tuple[dict[str, Corpus], int]:
    """The corpus of each method, and the number of rows before those of --test."""
    from spamfilter._support.workers import Workers
    from spamfilter.evaluation.corpus import Corpus
    from spamfilter.evaluation.order import parse_arrival_time

    def record_time(item: Item) -> Item:
        times.append(parse_arrival_time(item.content))
        return item

    methods = dict.fromkeys([args.method or METHODS[0], *METHODS * args.compare])
    first, *others = (
        Settings.from_options(each, args.alpha, args.features, args.stem) for each in methods
    )
    workers = Workers(args.jobs, args.scheduler)
    corpus = Corpus(first, workers, keep_items=bool(args.report or others))
    items = _record_sources(read_labelled(reader, args), sources)
    training_count = len(corpus.extend(map(record_time, items) if args.online else items))
    if len(corpus.labels) < 2:
        found = f"only {corpus.labels[0]}" if corpus.labels else "no messages"
        if reader.failures:
            raise InputError(f"nothing was evaluated: what could be read has {found}")
        raise InputError(f"evaluation needs two or more labels, and the corpus has {found}")
    if args.test and not len(corpus.extend(_record_sources(reader.labelled(args.test), sources))):
        raise InputError(f"{args.test} has no messages to test on")
    corpora = {first.method: corpus}
    for settings in others:
        other = Corpus(settings, workers)
        if same := [each for each in corpora.values() if each.tokenizer == other.tokenizer]:
            other = same[0].with_settings(settings)
        else:
            other.extend(corpus.items or [])
        corpora[settings.method] = other
    return corpora, training_count


def _record_sources(items: Iterable[Item], sources: list[str]) -> Iterator[Item]:
    for item in show_progress(items, "reading"):
        sources.append(item.source)
        yield item


def validate_output_path(path: str, input_paths: list[str], args: Namespace) -> None:
    """Fail before the long computation, and never overwrite an input."""
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise InputError(f"cannot write {path}: its directory does not exist")
    if os.path.isdir(path):
        raise InputError(f"cannot write {path}: it is a directory")
    inputs = [*input_paths, *(file for file, _ in args.paths_from), options.get_model_path(args)]
    if os.path.realpath(path) in map(os.path.realpath, filter(None, inputs)):
        raise InputError(f"writing {path} would destroy an input or the model")


def _format_scores(evaluation: Evaluation, sources: list[str]) -> Iterator[str]:
    for class_, each in zip(evaluation.true_classes, evaluation.predictions, strict=True):
        line = f"{evaluation.labels[class_]} {each.result.score!r} {sources[each.row]}"
        yield escape_unprintable(line) + "\n"


def _describe_protocol(summary: dict[str, Any]) -> Iterator[str]:
    methods = "all three methods" if "methods" in summary else f"the {summary['method']} method"
    yield f"{summary['protocol']} evaluation of {methods}"
    if "order" in summary:
        yield _ORDER_DESCRIPTIONS[summary["order"]]
    if (count := summary.get("already_learned")) is not None:
        caveat = ", so the figures do not show how it does on new mail" if count else ""
        yield f"the model had already learned {count:,} of these messages{caveat}"
        if summary["starter"]:
            yield "the starter model, which has seen the public corpora, is part of the scores"
        return
    yield "the starter model is not used, since it has seen the public corpora"
    count, total = summary["duplicates"], summary["documents"]
    hint = "; --group-duplicates prevents that" if count and "fold" in summary["protocol"] else ""
    yield f"{count:,} of {total:,} test messages have a duplicate in their training set{hint}"
