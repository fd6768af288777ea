"""Measure `spamfilter serve` and `spamfilter-bogofilter` against bogofilter.

    python scripts/spamd_benchmark.py CORPUS [--requests N] [--clients N] [--users N]

Both filters learn every other message of a labelled corpus, and are timed on the rest. The exit
status is 1 if any request fails.
"""

import argparse
import random
import selectors
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import psutil

from spamfilter import SpamFilter
from spamfilter.cli.options import parse_positive_int
from spamfilter.cli.output import print_columns
from spamfilter.labels import HAM, SPAM
from spamfilter.policy.decision import Policy
from spamfilter.policy.senders import SenderRules
from spamfilter.sources import Reader

ROUNDS = 3
EXAMPLES_PER_USER = 10
TIMEOUT = 30
BIN = Path(sys.executable).parent
MODEL = "model.db"

Examples = Sequence[tuple[bytes, str]]
Command = Sequence[str | Path]


class Case(NamedTuple):
    message: bytes
    is_spam: bool
    """The expected verdict."""
    user: str = "nobody"


def is_spam(model: SpamFilter, raw: bytes) -> bool:
    return Policy(model, SenderRules(str(model.path), warn=print)).decide(raw).verdict == SPAM


class Run(NamedTuple):
    seconds: float
    latencies: list[float]
    failures: int

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    def format_row(self, name: str) -> list[object]:
        cuts = statistics.quantiles(self.latencies, n=100, method="inclusive")
        p50, p99 = (f"{cuts[percent - 1] * 1000:.2f}" for percent in (50, 99))
        return [name, f"{len(self.latencies):,}", f"{self.rate:,.0f}", p50, p99, self.failures]


def time_sequentially[Task](succeeds: Callable[[Task], bool], cases: Iterable[Task]) -> Run:
    latencies, failures, start = [], 0, time.perf_counter()
    for case in cases:
        start_time = time.perf_counter()
        failures += not succeeds(case)
        latencies.append(time.perf_counter() - start_time)
    return Run(time.perf_counter() - start, latencies, failures)


class Client:
    def __init__(self, address: Path) -> None:
        self._address = str(address)

    def check(self, case: Case) -> bool:
        return self._is_expected(self._send(case), case)

    def time_concurrently(self, cases: Iterator[Case], clients: int) -> Run:
        """Keep `clients` requests open at once."""
        latencies, failures, start = [], 0, time.perf_counter()
        with selectors.DefaultSelector() as waiting:
            while True:
                for case in islice(cases, clients - len(waiting.get_map())):
                    sent = case, time.perf_counter()
                    waiting.register(self._send(case), selectors.EVENT_READ, sent)
                if not waiting.get_map():
                    return Run(time.perf_counter() - start, latencies, failures)
                if not (answered := waiting.select(TIMEOUT)):
                    raise TimeoutError("the server has stopped answering")
                for key, _ in answered:
                    case, start_time = key.data
                    failures += not self._is_expected(waiting.unregister(key.fileobj).fileobj, case)
                    latencies.append(time.perf_counter() - start_time)

    def _send(self, case: Case) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(self._address)
        head = (
            f"CHECK SPAMC/1.5\r\nUser: {case.user}\r\nContent-length: {len(case.message)}\r\n\r\n"
        )
        connection.sendall(head.encode() + case.message)
        return connection

    def _is_expected(self, connection: socket.socket, case: Case) -> bool:
        with connection:
            reply = b"".join(iter(lambda: connection.recv(4096), b""))
        return f"\r\nSpam: {case.is_spam} ;".encode() in reply


@contextmanager
def run_server(directory: Path, *options: str | Path) -> Iterator[tuple[Client, psutil.Process]]:
    """A server that is listening, and logging to a file."""
    with tempfile.TemporaryDirectory() as scratch:
        address, log = Path(scratch, "socket"), Path(scratch, "log")
        command = [BIN / "spamfilter", "serve", "--model", directory / MODEL, "--socket", address]
        with log.open("w") as file, subprocess.Popen([*command, *options], stderr=file) as server:
            try:
                while "listening" not in log.read_text():
                    if server.poll() is not None:
                        sys.exit(log.read_text())
                    time.sleep(0.05)
                yield Client(address), psutil.Process(server.pid)
            finally:
                server.terminate()


def write_files(directory: Path, messages: Iterable[bytes]) -> list[Path]:
    directory.mkdir()
    paths = []
    for number, message in enumerate(messages):
        paths.append(directory / str(number))
        paths[-1].write_bytes(message)
    return paths


def train_bogofilter(directory: Path, examples: Examples) -> Command:
    command = [shutil.which("bogofilter") or sys.exit("install bogofilter"), "-C", "-d", directory]
    for label, option in (SPAM, "-s"), (HAM, "-n"):
        write_files(directory / label, (message for message, given in examples if given == label))
        subprocess.run([*command, option, "-B", directory / label], check=True)
    return command


def train_users(directory: Path, shared: SpamFilter, unseen: Examples, users: int) -> list[Case]:
    """Train each user on a few messages. The cases cycle through the users."""
    rng = random.Random(0)
    cases = {}
    for user in range(users):
        with SpamFilter(directory / f"user{user}.db", base=shared) as model:
            model.train_many(rng.sample(unseen, min(EXAMPLES_PER_USER, len(unseen))))
            for number in range(user, max(len(unseen), users), users):
                raw, _ = unseen[number % len(unseen)]
                cases[number] = Case(raw, is_spam(model, raw), f"user{user}")
    return [cases[number] for number in sorted(cases)]


def run_interleaved(rounds: int, jobs: dict[str, Callable[[], Run]]) -> dict[str, Run]:
    """Alternate the jobs, so that background load affects them equally."""
    turns = [[job() for job in jobs.values()] for _ in range(rounds)]
    return dict(zip(jobs, map(merge_runs, zip(*turns, strict=True)), strict=True))


def merge_runs(runs: Sequence[Run]) -> Run:
    seconds, latencies, failures = zip(*runs, strict=True)
    return Run(
        sum(seconds), [each for run_latencies in latencies for each in run_latencies], sum(failures)
    )


def time_path_list(command: Command, paths: Sequence[Path]) -> Run:
    """Every message waits for the whole run."""
    listing, start = b"\n".join(map(bytes, paths)), time.perf_counter()
    output = subprocess.run([*command, "-T", "-b"], input=listing, stdout=subprocess.PIPE).stdout
    seconds = time.perf_counter() - start
    return Run(seconds, [seconds] * len(paths), abs(len(paths) - output.count(b"\n")))


def time_single_paths(command: Command, paths: Sequence[Path]) -> Run:
    """As Claws Mail does: one path, then one read."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, "-T", "-b"], bufsize=0, **pipes) as process:

        def is_answered(path: Path) -> bool:
            process.stdin.write(bytes(path) + b"\n")
            return process.stdout.read(8192).startswith(bytes(path) + b" ")

        return time_sequentially(is_answered, paths)


def measure_servers(
    directory: Path,
    bogofilter: Command,
    cases: list[Case],
    own_cases: list[Case],
    args: argparse.Namespace,
) -> dict[str, Run]:
    def run_bogofilter(case: Case) -> bool:
        return subprocess.run(bogofilter, input=case.message).returncode in range(3)

    def time_concurrently(
        client: Client, server: psutil.Process, cases: list[Case], name: str
    ) -> Run:
        run = client.time_concurrently(
            islice(cycle(cases), -(-args.requests // ROUNDS)), args.clients
        )
        print(f"{name}: {server.memory_info().rss / 2**20:.0f} MiB, {server.num_fds()} open files")
        return run

    users = f"{args.users:,} users"
    with (
        run_server(directory) as single,
        run_server(directory, "--users", directory / "users") as layered,
    ):
        jobs = {"bogofilter, a process each": partial(time_sequentially, run_bogofilter, cases)}
        loads = ("one model", *single, cases), (users, *layered, own_cases)
        for name, client, server, asked in loads:
            jobs[f"serve, {name}, 1 client"] = partial(time_sequentially, client.check, asked)
            jobs[f"serve, {name}, {args.clients} clients"] = partial(
                time_concurrently, client, server, asked, name
            )
        runs = run_interleaved(ROUNDS, jobs)
    theirs, alone, together, own_alone, own_together = (run.rate for run in runs.values())
    print(f"one client gets {alone / theirs:.1f} times bogofilter's rate")
    print(
        f"{users} get {own_alone / alone:.0%} of one model's rate with 1 client, "
        f"and {own_together / together:.0%} with {args.clients}\n"
    )
    return runs


def measure_bulk(directory: Path, bogofilter: Command, cases: list[Case]) -> dict[str, Run]:
    paths = write_files(directory / "unseen", (case.message for case in cases))
    ours = [BIN / "spamfilter-bogofilter", "-d", directory]
    jobs = {
        f"{name} -b, {manner}": partial(job, command, paths)
        for manner, job in (("all at once", time_path_list), ("one by one", time_single_paths))
        for name, command in (("bogofilter", bogofilter), ("spamfilter-bogofilter", ours))
    }
    return run_interleaved(ROUNDS, jobs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus")
    parser.add_argument("--requests", type=parse_positive_int, default=100_000)
    parser.add_argument("--clients", type=parse_positive_int, default=200)
    parser.add_argument("--users", type=parse_positive_int, default=1000)
    args = parser.parse_args()
    corpus = [(item.content, item.label) for item in Reader().labelled(args.corpus)]
    examples, unseen = corpus[::2], corpus[1::2]
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        with SpamFilter(directory / MODEL) as model:
            model.train_many(examples)
            cases = [Case(raw, is_spam(model, raw)) for raw, _ in unseen]
            own_cases = train_users(directory / "users", model, unseen, args.users)
        bogofilter = train_bogofilter(directory, examples)
        runs = measure_servers(directory, bogofilter, cases, own_cases, args)
        runs |= measure_bulk(directory, bogofilter, cases)
    titles = ["", "messages", "a second", "p50 ms", "p99 ms", "failures"]
    print_columns([titles, *(run.format_row(name) for name, run in runs.items())])
    return int(any(run.failures for run in runs.values()))


if __name__ == "__main__":
    sys.exit(main())
