"""Accuracy and whole-process speed of `spamfilter table`, beside Weka. Prints Markdown tables."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from markdown_table import print_heading, print_row

from spamfilter.tabular import K2, TAN, AttributeTable, NaiveBayes, cross_validate, read_table

SEARCH = ["BayesNet", "-D", "-Q"]
LOCAL = "weka.classifiers.bayes.net.search.local"
# title: (our learner, Weka's classifier and its options)
METHODS = {
    "Naive Bayes": (NaiveBayes, ["NaiveBayes"]),
    "Kernel density": (partial(NaiveBayes, density="kernel"), ["NaiveBayes", "-K"]),
    "K2": (K2, [*SEARCH, f"{LOCAL}.K2", "--", "-P", "3", "-S", "MDL"]),
    "TAN": (TAN, [*SEARCH, f"{LOCAL}.TAN"]),
}
ROWS, ATTRIBUTES = 100_000, 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="tables to cross-validate")
    parser.add_argument("--seeds", type=int, default=1, help="shuffles to average over")
    parser.add_argument("--speed", action="store_true", help="time TAN and K2")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take the median of")
    parser.add_argument("--weka", type=Path, default=Path("/usr/share/java/weka.jar"))
    args = parser.parse_args()
    if not (args.files or args.speed):
        parser.error("give some tables, or --speed")
    if not args.weka.exists():
        parser.error(f"{args.weka} is missing; install Debian's weka or pass --weka")
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory) / "table.arff"
        if args.files:
            compare_accuracy(args.files, args.seeds, args.weka, scratch)
        if args.speed:
            compare_speed(args.repeats, args.weka, scratch)


def compare_accuracy(files: Sequence[Path], seeds: int, jar: Path, scratch: Path) -> None:
    """Each side shuffles in its own way, starting from its own default seed."""
    print_heading("10-fold accuracy in %, ours / Weka's", *METHODS, "Mean")
    all_values = []
    for path in files:
        table = read_table(path)
        arff = path if path.suffix == ".arff" else write_numeric_arff(table, scratch)
        pairs = []
        for learn, classifier in METHODS.values():
            ours = [100 * cross_validate(table, learn, 10, seed).accuracy for seed in range(seeds)]
            theirs = [evaluate_weka(jar, classifier, arff, seed + 1) for seed in range(seeds)]
            pairs.append([np.mean(ours), np.mean(theirs)])
        all_values.append(pairs)
        print_accuracies(path.stem, np.array(pairs))
    print_accuracies("Mean", np.mean(all_values, axis=0))


def compare_speed(repeats: int, jar: Path, scratch: Path) -> None:
    """Both sides start, read the file, learn, score the network and print it."""
    print_heading(f"{ROWS:,} rows by {ATTRIBUTES}", "Method", "Ours, s", "Weka, s", "Ratio")
    for kind in ("nominal", "nominal, 5% missing", "numeric"):
        write_synthetic(kind, scratch)
        for method in ("TAN", "K2"):
            commands = (
                [sys.executable, "-m", "spamfilter", "table", "show", scratch, "--method", method],
                build_weka_command(jar, METHODS[method][1], scratch, "-no-cv"),
            )
            runs = [[time_command(command) for command in commands] for _ in range(repeats)]
            ours, theirs = np.median(runs, axis=0)
            print_row(kind, method, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}")


def build_weka_command(
    jar: Path, classifier: Sequence[str], arff: Path, *options: str
) -> list[str | Path]:
    name, *own = classifier
    java = ["java", "-Xmx2g", "-cp", jar, f"weka.classifiers.bayes.{name}"]
    # -v spares Weka a pass over the training rows.
    return [*java, "-t", arff, "-v", *options, *own]


def evaluate_weka(jar: Path, classifier: Sequence[str], arff: Path, seed: int) -> float:
    printed = run_command(build_weka_command(jar, classifier, arff, "-o", "-s", str(seed)))
    return float(re.findall(r"Correctly Classified Instances\s+\S+\s+(\S+)", printed)[-1])


def run_command(command: Sequence[str | Path]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode or not done.stdout.strip():  # Weka exits with 0 when it fails
        sys.exit(done.stderr)
    return done.stdout


def time_command(command: Sequence[str | Path]) -> float:
    start = time.perf_counter()
    run_command(command)
    return time.perf_counter() - start


def write_synthetic(kind: str, path: Path) -> None:
    """Two classes, and attributes that each depend on the class and on an earlier attribute."""
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=ROWS)
    numbers = rng.normal(size=(ATTRIBUTES, ROWS)) + 0.3 * classes
    for column in range(1, ATTRIBUTES):
        numbers[column] += 0.6 * numbers[rng.integers(column)]
    if kind == "numeric":
        cells, column_type = numbers.round(4).astype(str), "numeric"
    else:
        cells = np.array(["low", "fair", "high", "top"])[np.digitize(numbers, [-0.5, 0.3, 1.1])]
        column_type = "{low,fair,high,top}"
    if "missing" in kind:
        cells[rng.random(cells.shape) < 0.05] = "?"
    write_arff(path, cells, column_type, classes)


def write_numeric_arff(table: AttributeTable, path: Path) -> Path:
    if not all(table.attributes[column].is_numeric for column in table.predictors):
        sys.exit("a table with nominal attributes must be an .arff file")
    cells = table.cells[list(table.predictors)]
    write_arff(path, np.where(np.isnan(cells), "?", cells.astype(str)), "numeric", table.classes)
    return path


def write_arff(path: Path, cells: np.ndarray, column_type: str, classes: np.ndarray) -> None:
    lines = ["@relation benchmark", *(f"@attribute a{n} {column_type}" for n in range(len(cells)))]
    lines += [f"@attribute class {{{','.join(np.unique(classes).astype(str))}}}", "@data"]
    lines += map(",".join, np.vstack([cells, classes.astype(str)]).T.tolist())
    path.write_text("\n".join(lines) + "\n")


def print_accuracies(title: str, pairs: np.ndarray) -> None:
    cells = [f"{ours:.1f} / {theirs:.1f}" for ours, theirs in pairs]
    print_row(title, *cells, "{:.2f} / {:.2f}".format(*pairs.mean(axis=0)))


if __name__ == "__main__":
    main()
