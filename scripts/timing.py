"""Timing whole processes, with the peak memory of all their workers."""

import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

PYTHON = shlex.quote(sys.executable)
SPAMFILTER = shlex.quote(str(Path(sys.executable).with_name("spamfilter")))


class Command(NamedTuple):
    line: str
    prepare: str = "true"
    """Runs, untimed, before each run."""


class Timing(NamedTuple):
    seconds: float
    megabytes: float


def run(line: str, directory: Path) -> None:
    _wait_for_success(_start_process(line, directory))


def compare(commands: Sequence[Command], directory: Path, run_count: int) -> list[Timing]:
    """Medians, of interleaved runs. Memory comes from a first run, which is untimed."""
    peaks = [measure_run(command, directory).megabytes for command in commands]
    rounds = [[_time_run(command, directory) for command in commands] for _ in range(run_count)]
    return list(map(Timing, map(statistics.median, zip(*rounds, strict=True)), peaks, strict=False))


def measure_run(command: Command, directory: Path) -> Timing:
    """One run, sampling the proportional set size, which counts shared pages once."""
    run(command.prepare, directory)
    start, process, peak = time.perf_counter(), _start_process(command.line, directory), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            shell = psutil.Process(process.pid)
            processes = [shell, *shell.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in processes))
        time.sleep(min(0.1, (time.perf_counter() - start) / 30))
    _wait_for_success(process)
    return Timing(time.perf_counter() - start, peak / 1e6)


def _time_run(command: Command, directory: Path) -> float:
    run(command.prepare, directory)
    start = time.perf_counter()
    run(command.line, directory)
    return time.perf_counter() - start


def _start_process(line: str, directory: Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen(f"({line}) >/dev/null 2>errors.log", shell=True, cwd=directory)


def _wait_for_success(process: subprocess.Popen[bytes]) -> None:
    if process.wait():
        sys.exit(f"failed with status {process.returncode}: {process.args}")
