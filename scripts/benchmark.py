"""Time spamfilter beside bogofilter and scikit-learn, and print the tables of docs/speed.md.

Needs Debian's bogofilter-bdb, the `test` extra, about 4 GB of disk and a quiet machine.
"""

import argparse
import compileall
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import workloads
from markdown_table import print_heading, print_row
from shared_corpora import ROOT
from spamd_benchmark import BIN, run_interleaved, time_single_paths
from timing import PYTHON, SPAMFILTER, Command, compare, measure_run, run

from spamfilter import SpamFilter
from spamfilter.sources import Reader

SKLEARN = f"{PYTHON} {shlex.quote(str(Path(__file__).resolve().with_name('sklearn_peer.py')))}"
NUMPY = Command(f"{PYTHON} -c 'import numpy'")
MESSAGE = "spamassassin/data/03000.eml"
TRAINING_ARGUMENTS = {
    "mail": "spamassassin enron --spam modern-spam",
    "spamassassin": "spamassassin",
}
UNSEEN_CORPORA = {"Enron": "enron", "modern mail": "modern"}


class Job(NamedTuple):
    own: Command
    peer_name: str
    peer: Command
    run_factor: float = 1
    """Multiplies the number of runs: short jobs are noisy, and long ones are not."""


def make_train_command(name: str) -> Command:
    line = f"{SPAMFILTER} train {TRAINING_ARGUMENTS[name]} --model {name}.db"
    return Command(line, f"rm -f {name}.db")


def make_bogofilter_train_command(name: str) -> Command:
    lines = (
        f"bogofilter -d {name}.words -{flag}b <{name}-{label}.list"
        for flag, label in (("s", "spam"), ("n", "ham"))
    )
    return Command(" && ".join(lines), f"rm -rf {name}.words")


def make_classify_command(arguments: str, model: str = "spamassassin.db") -> Command:
    return Command(f"{SPAMFILTER} classify {arguments} --model {model}")


def make_correction_command(model: str, label: str) -> Command:
    """Learns a ham that the model has not seen. As spam, the model contradicts it."""
    undo = f"test ! -f new.eml || {SPAMFILTER} forget new.eml --model {model}"
    message = f"sed 's/^Message-I[dD]: </&new/' {MESSAGE} >new.eml"
    return Command(f"{SPAMFILTER} train --{label} new.eml --model {model}", f"{undo}; {message}")


def make_bulk_job(corpus: str, options: str = "", run_factor: float = 1) -> Job:
    # bogofilter's exit status is its last verdict; only 3 is an error.
    peer = Command(f"bogofilter -d spamassassin.words -Tb <{corpus}.list; test $? -lt 3")
    return Job(make_classify_command(f"{corpus} {options}"), "bogofilter", peer, run_factor)


def make_startup_job(command: Command) -> Job:
    return Job(command, "`import numpy`", NUMPY, run_factor=7)


JOBS = {
    "classify Enron": make_bulk_job("enron"),
    "classify Enron, `--jobs 1`": make_bulk_job("enron", "--jobs 1"),
    "classify SpamAssassin": make_bulk_job("spamassassin"),
    "classify SpamAssassin, `--jobs 1`": make_bulk_job("spamassassin", "--jobs 1"),
    "classify modern mail": make_bulk_job("modern"),
    "classify modern spam, 13 copies": make_bulk_job("modern-copies", run_factor=1 / 3),
    "train on all the mail": Job(
        make_train_command("mail"), "bogofilter", make_bogofilter_train_command("mail")
    ),
    "train and classify 500,000 short texts": Job(
        Command(
            f"{SPAMFILTER} train short.csv --model short.db && "
            + make_classify_command("short.csv", "short.db").line,
            "rm -f short.db",
        ),
        "scikit-learn",
        Command(f"{SKLEARN} short.csv"),
        run_factor=1 / 3,
    ),
    "evaluate Enron in 10 folds": Job(
        Command(f"{SPAMFILTER} evaluate enron --folds 10"),
        "scikit-learn",
        Command(f"{SKLEARN} enron"),
        run_factor=1 / 3,
    ),
    "classify one message": make_startup_job(make_classify_command(MESSAGE)),
    "learn one message": make_startup_job(make_correction_command("corrected.db", "ham")),
    "learn one contradicted message": make_startup_job(
        make_correction_command("corrected.db", "spam")
    ),
}


def time_processes(directory: Path, run_count: int) -> None:
    workloads.write_short_texts(directory)
    shutil.copy(directory / "spamassassin.db", directory / "corrected.db")
    print_heading("Job", "Seconds", "MB", "Peer", "Seconds", "MB", "Times as fast")
    for name, job in JOBS.items():
        timings = compare([job.own, job.peer], directory, max(round(run_count * job.run_factor), 1))
        own, peer = ((f"{each.seconds:.3f}", f"{each.megabytes:.0f}") for each in timings)
        print_row(
            name, *own, job.peer_name, *peer, f"{timings[1].seconds / timings[0].seconds:.2f}"
        )


def time_live_mail(directory: Path, run_count: int) -> None:
    """Through `-T -b`, each path only after the verdict on the last."""
    words = directory / "spamassassin.words"
    shutil.copy(directory / "spamassassin.db", words / "model.db")
    print_heading("Mail", "Messages", "µs a message", "bogofilter's", "Times as fast")
    for name, corpus in UNSEEN_CORPORA.items():
        paths = list(map(Path, (directory / f"{corpus}.list").read_text().splitlines()))
        paths = paths[:: 1 + len(paths) // 5000]
        jobs = {
            str(program): partial(time_single_paths, [program, "-d", words], paths)
            for program in (BIN / "spamfilter-bogofilter", "bogofilter")
        }
        own, peer = (1e6 / each.rate for each in run_interleaved(run_count, jobs).values())
        print_row(name, f"{len(paths):,}", f"{own:,.0f}", f"{peer:,.0f}", f"{peer / own:.2f}")


def time_api(directory: Path, run_count: int) -> None:
    items = list(Reader().labelled(directory / "spamassassin"))[::4]
    examples, messages = [(x.content, x.label) for x in items], [x.content for x in items]
    trained, empty = SpamFilter(directory / "spamassassin.db"), SpamFilter(directory / "api.db")
    calls = {
        "`classify`": lambda: list(map(trained.classify, messages)),
        "`classify_many`": lambda: list(trained.classify_many(messages)),
        "`train`": lambda: [empty.train(*example) for example in examples],
        "`train_many`": lambda: SpamFilter(directory / "api-many.db").train_many(examples),
    }
    print_heading("Call", "µs a message")
    for name, call in calls.items():
        start = time.perf_counter()
        call()
        print_row(name, f"{(time.perf_counter() - start) / len(messages) * 1e6:,.0f}")


def time_at_two_sizes(
    jobs: Mapping[str, Command],
    prepare: Callable[[int], None],
    unit: str,
    usual_size: int,
    directory: Path,
    run_count: int,
) -> None:
    sizes, timings = (usual_size, 10 * usual_size), []
    for size in sizes:
        prepare(size)
        timings.append(compare(list(jobs.values()), directory, run_count))
    print_heading("Job", *(f"{size:,} {unit}: seconds / MB" for size in sizes))
    for name, *row in zip(jobs, *timings, strict=True):
        print_row(name, *(f"{each.seconds:.2f} / {each.megabytes:.0f}" for each in row))


def time_tables(directory: Path, run_count: int) -> None:
    def prepare(row_count: int) -> None:
        workloads.write_tables(directory, row_count)
        run(f"rm -f rows.db; {SPAMFILTER} train rows.csv --model rows.db", directory)

    jobs = {
        "`audit`": Command(f"{SPAMFILTER} audit rows.csv"),
        "`classify --csv`": make_classify_command("rows.csv --csv", "rows.db"),
        "`classify` on Excel": make_classify_command("rows.xlsx", "rows.db"),
        "`classify` on Parquet": make_classify_command("rows.parquet", "rows.db"),
        "`backup`": Command(f"{SPAMFILTER} backup copy.db --model rows.db"),
        "`undo` of 1,000 rows": Command(
            f"{SPAMFILTER} undo --model rows.db", f"{SPAMFILTER} train more.csv --model rows.db"
        ),
    }
    time_at_two_sizes(jobs, prepare, "rows", 20_000, directory, run_count)


def time_attachments(directory: Path, run_count: int) -> None:
    jobs = {
        f"`classify`, each with a {name}": make_classify_command(f"{extension}-mail")
        for name, extension in (("PDF", "pdf"), ("Word file", "docx"))
    }
    prepare = partial(workloads.write_attachment_mail, directory)
    time_at_two_sizes(jobs, prepare, "messages", 100, directory, run_count)


def time_status(directory: Path, run_count: int) -> None:
    def prepare(message_count: int) -> None:
        workloads.write_wide_vocabulary(directory / "status.csv", message_count)
        run(f"rm -f status.db*; {SPAMFILTER} train status.csv --model status.db", directory)
        workloads.write_activity(directory / "status.db", account_count=message_count // 1000)

    jobs = {
        f"`{command}`": Command(f"{SPAMFILTER} {command} --model status.db")
        for command in ("status", "status --report status.html")
    }
    time_at_two_sizes(jobs, prepare, "messages", 10_000, directory, run_count)


def time_scale(directory: Path, run_count: int) -> None:
    print_heading("Messages", "Features", "Seconds", "MB", "Classify one, ms", "Learn one, ms")
    for size in 100_000, 1_000_000:
        workloads.write_wide_vocabulary(directory / "wide.csv", size)
        line = f"{SPAMFILTER} train wide.csv --model wide.db"
        training = measure_run(Command(line, "rm -f wide.db new.eml"), directory)
        feature_count = SpamFilter(directory / "wide.db").info().features
        commands = (
            make_classify_command(MESSAGE, "wide.db"),
            make_correction_command("wide.db", "spam"),
        )
        print_row(
            f"{size:,}",
            f"{feature_count:,}",
            f"{training.seconds:.1f}",
            f"{training.megabytes:,.0f}",
            *(f"{each.seconds * 1000:.0f}" for each in compare(commands, directory, run_count)),
        )


TABLES = {
    "live": time_live_mail,
    "processes": time_processes,
    "api": time_api,
    "attachments": time_attachments,
    "status": time_status,
    "scale": time_scale,
    "tables": time_tables,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="how many to take the median of")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES, help="these tables")
    args = parser.parse_args()
    if not shutil.which("bogofilter"):
        sys.exit("bogofilter is not installed")
    # As an installation would; a checkout may have no bytecode.
    compileall.compile_dir(ROOT / "spamfilter", quiet=1)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        workloads.write_mail(directory)
        for make_command in make_train_command, make_bogofilter_train_command:
            run(make_command("spamassassin").line, directory)
        for table in args.only:
            TABLES[table](directory, args.runs)


if __name__ == "__main__":
    main()
