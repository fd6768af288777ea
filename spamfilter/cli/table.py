"""`spamfilter table predict|evaluate|show`."""

import argparse
import json
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from spamfilter._support.terminal import escape_unprintable
from spamfilter.cli.output import print_columns, print_confusion, print_note
from spamfilter.errors import InputError

if TYPE_CHECKING:
    from spamfilter.tabular import AttributeTable, TableClassifier
    from spamfilter.tabular.report import TextBlock

# method: (its class in spamfilter.tabular, the options that it takes besides --alpha)
METHODS = {
    "naive": ("NaiveBayes", ("m", "priors", "density")),
    "network": ("GivenNetwork", ("structure",)),
    "k2": ("K2", ("max_parents", "score", "orders")),
    "tan": ("TAN", ("score",)),
    "multinet": ("Multinet", ("score",)),
}
DECIMAL_MARKS = {"point": ".", "comma": ","}


def configure_table(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def add_action(name: str, summary: str, run: Callable[..., int]) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary)
        command.add_argument("file", metavar="FILE", help="labelled rows: CSV, ARFF, Excel, ...")
        command.add_argument("--json", action="store_true", help="print JSON")
        _add_reading_options(command)
        _add_model_options(command)
        command.set_defaults(run=run)
        return command

    predict = add_action("predict", "learn from FILE and classify new rows", _predict_rows)
    rows = predict.add_mutually_exclusive_group(required=True)
    rows.add_argument("--row", action="append", help="such as 'outlook=sunny,windy=true'")
    rows.add_argument("--rows", metavar="FILE", help="a file of rows, or - for standard input")
    predict.add_argument("--explain", action="store_true", help="print every factor")
    evaluate = add_action(
        "evaluate", "measure accuracy by cross-validation, or on a test file", _evaluate_model
    )
    protocol = evaluate.add_mutually_exclusive_group().add_argument
    protocol("--folds", type=int, metavar="K", help="default: 10")
    protocol("--test", metavar="FILE", help="learn from all the rows, and classify these")
    show = add_action("show", "print the structure, tables and scores", _show_model)
    show.add_argument("--dot", action="store_true", help="print the structure as Graphviz DOT")


def _add_reading_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading", "Columns go by name or number.").add_argument
    add("--class", dest="target", metavar="COLUMN", help="default: the last column")
    add("--header", action=argparse.BooleanOptionalAction, help="default: detected")
    columns: dict[str, Any] = {
        "action": "extend",
        "type": _split_names,
        "default": [],
        "metavar": "A,B",
    }
    add("--nominal", **columns, help="read these columns, or 'all', as categories")
    add("--numeric", **columns, help="read these columns, or 'all', as numbers")
    add("--ignore", **columns, help="leave these columns out")
    add("--decimal", choices=DECIMAL_MARKS, help="the decimal mark; default: detected")
    add("--encoding", metavar="NAME", help="of text files, as in: cp1250; default: detected")


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the model")
    add, amount, count = (
        group.add_argument,
        _create_bounded_parser(float, 0, 10**9),
        _create_bounded_parser(int, 1, 1000),
    )
    add("--method", type=str.lower, choices=METHODS, help="default: naive")
    smoothing = group.add_mutually_exclusive_group().add_argument
    smoothing("--alpha", type=amount, metavar="A", help="added to counts; default: 1, networks 0.5")
    smoothing("--m", type=amount, help="naive: smooth by the m-estimate")
    add("--priors", action="append", metavar="'A: V=P,...'", help="for --m; default: uniform")
    densities = ("gaussian", "kernel", "discretize", "discretise")
    add("--density", choices=densities, help="naive: how to model numbers; default: gaussian")
    add("--select", action="store_true", help="drop redundant and irrelevant attributes")
    add("--structure", metavar="'A->B,...'", help="network: the edges, besides the class's")
    add("--max-parents", type=count, metavar="N", help="k2: the class included; default: 3")
    add("--orders", type=count, metavar="N", help="k2: attribute orders to try; default: 5")
    scores = ("mdl", "aic", "ll")
    add("--score", type=str.lower, choices=scores, help="default: mdl for k2, aic for trees")
    add(
        "--seed",
        type=_create_bounded_parser(int, 0, 2**32),
        default=0,
        help="for random orders and folds",
    )


def _split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _create_bounded_parser(kind: type[float], minimum: int, maximum: int) -> Callable[[str], float]:
    def parse_number(text: str) -> float:
        if not minimum <= (value := kind(text)) <= maximum:
            raise argparse.ArgumentTypeError(f"must be from {minimum} to {maximum:,}, got {text}")
        return value

    return parse_number


def _predict_rows(args: argparse.Namespace) -> int:
    import numpy as np

    from spamfilter.tabular import parse_row, predictions, read_rows
    from spamfilter.tabular.report import format_prediction, format_predictions

    learn, table, mark = _create_learner(args), _read_table(args), DECIMAL_MARKS.get(args.decimal)
    if args.row:
        cells = np.hstack([parse_row(table, row, mark) for row in args.row])
    else:
        cells, notes = read_rows(table, args.rows, mark, args.encoding)
        _print_notes(notes)
    results = list(predictions(_train_model(learn, table), cells, args.explain))
    if args.json:
        print(*map(json.dumps, results), sep="\n")
    elif len(results) == 1:
        _print_blocks([format_prediction(results[0])])
    elif args.explain:
        _print_blocks(
            format_prediction(result, f"row {n}: ") for n, result in enumerate(results, 1)
        )
    else:
        _print_blocks([format_predictions(results)])
    if unanswered := [n for n, result in enumerate(results, 1) if result["label"] is None]:
        raise InputError(
            f"every class has probability zero in {len(unanswered)} row(s), from row "
            f"{unanswered[0]}; smooth the counts with an --alpha above 0"
        )
    return 0


def _evaluate_model(args: argparse.Namespace) -> int:
    from spamfilter.tabular import cross_validate, evaluate, read_test_table

    learn, table = _create_learner(args), _read_table(args)
    if args.test is None:
        folds = min(10, len(table)) if args.folds is None else args.folds
        confusion = cross_validate(table, learn, folds, args.seed)
    else:
        folds, test = (
            None,
            read_test_table(table, args.test, DECIMAL_MARKS.get(args.decimal), args.encoding),
        )
        _print_notes(test.notes)
        confusion = evaluate(_train_model(learn, table), test)
    if unanswered := confusion.documents - int(confusion.table.sum()):
        print_note(
            f"every class has probability zero in {unanswered} row(s), which count as errors"
        )
    if args.json:
        print(json.dumps(confusion.summary() | {"folds": folds, "unanswered": unanswered}))
    else:
        print_confusion(confusion.summary())
    return 0


def _show_model(args: argparse.Namespace) -> int:
    from spamfilter.tabular import describe, to_dot
    from spamfilter.tabular.report import format_model

    model = _train_model(_create_learner(args), _read_table(args))
    if args.json:
        print(json.dumps(describe(model) | ({"dot": to_dot(model)} if args.dot else {})))
    elif args.dot:
        print(to_dot(model))
    else:
        _print_blocks(format_model(describe(model)))
    return 0


def _read_table(args: argparse.Namespace) -> AttributeTable:
    from spamfilter.tabular import read_table

    options = {
        name: getattr(args, name) for name in ("header", "nominal", "numeric", "ignore", "encoding")
    }
    table = read_table(args.file, args.target, decimal=DECIMAL_MARKS.get(args.decimal), **options)
    _print_notes(table.notes)
    return table


def _create_learner(args: argparse.Namespace) -> Callable[[AttributeTable], TableClassifier]:
    from spamfilter import tabular
    from spamfilter.tabular.queries import parse_priors

    method = args.method or ("naive" if args.structure is None else "network")
    class_name, accepted = METHODS[method]
    every_option = ["alpha", *(name for _, names in METHODS.values() for name in names)]
    options = {name: value for name in every_option if (value := getattr(args, name)) is not None}
    if misplaced := options.keys() - {"alpha", *accepted}:
        flag = min(misplaced).replace("_", "-")
        raise InputError(f"--{flag} does not apply to --method {method}")
    if args.priors:
        options["priors"] = parse_priors(args.priors)
    if method == "k2":
        options["seed"] = args.seed
    build: Callable[..., TableClassifier] = getattr(tabular, class_name)
    return lambda rows: build(tabular.select_attributes(rows) if args.select else rows, **options)


def _train_model(
    learn: Callable[[AttributeTable], TableClassifier], table: AttributeTable
) -> TableClassifier:
    model = learn(table)
    if dropped := sorted({*table.predictors} - {*model.table.predictors}):
        print_note(f"selection dropped {', '.join(table.names[column] for column in dropped)}")
    return model


def _print_notes(notes: Iterable[str]) -> None:
    for text in notes:
        print_note(text)


def _print_blocks(blocks: Iterable[TextBlock]) -> None:
    for number, (title, rows) in enumerate(blocks):
        if title:
            print(("\n" if number else "") + escape_unprintable(title))
        print_columns(rows)
