"""The serial share of each command: the client's CPU time over the CPU time of a one-process run.

    python scripts/cluster_benchmark.py [--messages 200000] [--only classify]

It starts a Dask cluster on loopback. The inputs are copies of the SpamAssassin corpus's messages,
each with its own Subject line, and a Parquet file of the first 160 bytes of their bodies.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from distributed import LocalCluster
from shared_corpora import unpack

from spamfilter.sources import Reader

# Runs a command, and prints the CPU time of its own threads, without that of any worker.
CLIENT = """import sys, time; from spamfilter.cli import main
status = main(sys.argv[1:]); print(time.process_time(), file=sys.stderr); sys.exit(status)"""
# Copied now, since starting a cluster puts its allocator settings into `os.environ`.
CLIENT_ENVIRONMENT = dict(os.environ)
WORKER_ENVIRONMENT = {"MALLOC_TRIM_THRESHOLD_": "268435456", "MALLOC_MMAP_THRESHOLD_": "33554432"}
MBOXES = "--spam spam.mbox --ham ham.mbox"
COMMANDS = {
    "classify, mbox": "classify spam.mbox ham.mbox --model trained.db",
    "classify, files": "classify files --model trained.db",
    "classify, short texts in Parquet": "classify texts.parquet --model trained.db",
    "classify --csv, the same": "classify texts.parquet --csv --model trained.db",
    "train, multinomial": f"train {MBOXES} --method multinomial --model new.db",
    "train, weighted": f"train {MBOXES} --model new.db",
    "forget": "forget spam.mbox ham.mbox --model copy.db",
    "audit": f"audit {MBOXES}",
    "evaluate": f"evaluate {MBOXES} --folds 2",
}


def write_inputs(directory: Path, corpus: Path, message_count: int) -> None:
    texts = []
    with open(directory / "spam.mbox", "wb") as spam, open(directory / "ham.mbox", "wb") as ham:
        (directory / "files").mkdir()
        for index, item in enumerate(islice(cycle(Reader().labelled(corpus)), message_count)):
            message = b"Subject: %d\n%b" % (index, item.content)
            (directory / "files" / f"{index}.eml").write_bytes(message)
            (spam if item.label == "spam" else ham).write(
                b"From a@example.org Mon Jan  4 10:00:00 2027\n%b\n\n"
                % message.replace(b"\nFrom ", b"\n>From ")
            )
            texts.append(f"{index} {message.partition(b'\n\n')[2][:160].decode('latin-1')}")
    pq.write_table(pa.table({"text": texts}), directory / "texts.parquet", row_group_size=20_000)


def measure_cpu_seconds(directory: Path, *arguments: str) -> float:
    if arguments[0] == "train":
        (directory / "new.db").unlink(missing_ok=True)
    elif arguments[0] == "forget":  # takes out what the last `train` job learned
        shutil.copy(directory / "new.db", directory / "copy.db")
    command = [sys.executable, "-c", CLIENT, *arguments]
    process = subprocess.run(
        command,
        cwd=directory,
        env=CLIENT_ENVIRONMENT,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=False,
    )
    if process.returncode:
        sys.exit(process.stderr.decode())
    return float(process.stderr.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=200_000)
    parser.add_argument("--only", nargs="+", default=[""], help="prefixes of the jobs' names")
    args = parser.parse_args()
    os.environ.update(WORKER_ENVIRONMENT)
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with tempfile.TemporaryDirectory() as name, LocalCluster(n_workers=2, **settings) as cluster:
        corpus = unpack("spamassassin", directory := Path(name))
        write_inputs(directory, corpus, args.messages)
        measure_cpu_seconds(directory, "train", str(corpus), "--model", "trained.db")
        print("| Job | One process (s) | Dask client (s) | Serial share | Speed-up limit |")
        print("|---|---|---|---|---|")
        for job, command in COMMANDS.items():
            if job.startswith(tuple(args.only)):
                local, client = (
                    measure_cpu_seconds(directory, *command.split(), "--jobs", "1", *options)
                    for options in ([], ["--scheduler", cluster.scheduler_address])
                )
                figures = (
                    f"{local:.1f} | {client:.1f} | {client / local:.0%} | {local / client:.1f}x"
                )
                print(f"| {job} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
