import json
import os
import pty
import re
import subprocess
import sys
import termios
import threading
from pathlib import Path

import pytest
from samples import make_examples, make_mail, make_text, write_tree

from spamfilter import SpamFilter
from spamfilter.cli import COMMANDS

ROOT = Path(__file__).resolve().parents[2]


def parse_json_lines(process):
    return [json.loads(line) for line in process.stdout.splitlines()]


@pytest.fixture(scope="module")
def big_table(tmp_path_factory):
    """Enough rows for workers to start."""
    path = tmp_path_factory.mktemp("big") / "texts.tsv"
    rows = (
        f"{label}\t{make_text(label, n, 8)} {n}\n" for n in range(7000) for label in ("ham", "spam")
    )
    path.write_text("".join(rows))
    return path


def test_train_classify_forget_and_info(cli, tmp_path, model_path):
    corpus = write_tree(tmp_path / "corpus", range(25))
    assert "learned 50 new" in cli("train", corpus).stdout
    (result,) = parse_json_lines(cli("classify", "--json", stdin=make_mail("spam", 99)))
    assert list(result) == ["source", "verdict", "probability", "score"]
    assert (result["source"], result["verdict"]) == ("-", "spam")
    assert "forgot 25 " in cli("forget", corpus / "ham").stdout
    (info,) = parse_json_lines(cli("info", "--json"))
    assert (info["path"], info["messages"]) == (str(model_path), {"ham": 0, "spam": 25})
    assert "knows only spam" in cli("classify", stdin=b"hello").stderr
    assert "10 remain" in cli("prune", "--keep", 10).stdout


def test_the_option_overrides_the_environment(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_MODEL", str(tmp_path / "a"))
    cli("train", "--ham", "-", stdin=b"one")
    cli("train", "--spam", "-", "--model", tmp_path / "b", stdin=b"two")
    assert [SpamFilter(tmp_path / name).info().messages for name in "ab"] == [
        {"ham": 1},
        {"spam": 1},
    ]


def test_the_starter_serves_until_there_is_a_model(cli, model_path):
    process = cli("classify", "--json", ROOT / "corpora" / "mail")
    assert "starter model" in process.stderr
    results = parse_json_lines(process)
    assert [r["verdict"] for r in results] == [Path(r["source"]).parent.name for r in results]
    assert len(results) == 6
    assert not model_path.parent.exists()
    assert (ROOT / "spamfilter" / "starter.db").stat().st_size <= 5_000_000


@pytest.mark.parametrize(
    "message", ["", "ok", "Subject: Re: hi\n\nsee https://example.org in 2026"]
)
def test_the_starter_does_not_take_brevity_or_modernity_for_spam(message):
    assert SpamFilter.starter().classify(message).verdict != "spam"


@pytest.mark.parametrize("command", ["classify", "forget", "info", "prune"])
def test_a_missing_model_is_an_error(cli, tmp_path, command):
    assert "no model at" in cli(command, "--model", tmp_path / "none", status=1).stderr
    assert not (tmp_path / "none").exists()


def test_an_unreadable_file_does_not_stop_the_rest(cli, tmp_path, trained_model):
    (tmp_path / "a.eml").write_bytes(make_mail("ham", 99))
    process = cli(
        "classify", tmp_path / "gone", tmp_path / "a.eml", "--model", trained_model, status=1
    )
    assert process.stdout.startswith("ham ")
    assert "gone" in process.stderr


def test_control_characters_never_reach_the_terminal(cli, tmp_path):
    raw = "Subject: \x1b[2J \x9b31m \u202e\n\n\x07 \x1b]0;x cash".encode()
    path = tmp_path / os.fsdecode(b"a\x1b[31m\xff.eml")
    path.write_bytes(raw)
    cli("train", write_tree(tmp_path / "corpus", range(3)), "--spam", path)
    for form in [], ["--json"]:
        process = cli("classify", path, "--explain", *form)
        assert "31m" in process.stdout
        assert "subject:" in process.stdout
        assert (process.stdout + process.stderr).replace("\n", "").isprintable()


def test_the_cutoffs_are_options(cli, trained_model):
    arguments = "classify", "--model", trained_model
    assert cli(*arguments, "--spam-cutoff", 1, stdin=make_mail("spam", 99)).stdout.startswith(
        "unsure"
    )
    assert cli(*arguments, "--spam-cutoff", 1e-30, stdin=make_mail("ham", 99)).stdout.startswith(
        "spam"
    )
    assert "cut-off" in cli(*arguments, "--spam-cutoff", 0.1, "--ham-cutoff", 0.2, status=1).stderr


def run_bulk_commands(cli, table, model, *options):
    cli("train", table, "--model", model, *options)
    classified = cli("classify", table, "--json", "--model", model, *options).stdout
    assert classified.count("\n") == 14_000
    return classified, cli("evaluate", table, "--folds", 2, "--json", *options).stdout


def test_jobs_and_clusters_change_no_result(cli, big_table, tmp_path):
    from distributed import LocalCluster

    expected = run_bulk_commands(cli, big_table, tmp_path / "1", "--jobs", 1)
    assert run_bulk_commands(cli, big_table, tmp_path / "3", "--jobs", 3) == expected
    with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        assert run_bulk_commands(cli, big_table, tmp_path / "c", "--scheduler", address) == expected
        assert cluster.scheduler.n_tasks >= 3 * 4  # several partitions for each command


def test_a_program_with_threads_gets_workers_too(trained_model):
    messages = [message for message, _ in make_examples(range(50))] * 130
    results = []
    parallel = SpamFilter(trained_model, jobs=2)
    thread = threading.Thread(target=lambda: results.extend(parallel.classify_many(messages)))
    thread.start()
    thread.join()
    assert results == list(SpamFilter(trained_model).classify_many(messages))


def test_bad_input_late_in_a_parallel_run_learns_nothing(cli, big_table, tmp_path, model_path):
    (tmp_path / "plain").mkdir()
    (tmp_path / "plain" / "a.eml").write_bytes(make_mail("ham", 1))
    process = cli("train", big_table, big_table, tmp_path / "plain", "--jobs", 2, status=1)
    assert "--spam or --ham" in process.stderr
    assert not model_path.exists()


def test_a_closed_pipe_ends_the_run_quietly(big_table, trained_model):
    line = f"{sys.executable} -m spamfilter classify {big_table} --model {trained_model} | head -1"
    process = subprocess.run(line, shell=True, capture_output=True, text=True, check=True)
    assert (process.stdout.count("\n"), process.stderr) == (1, "")


def test_progress_shows_on_a_terminal(tmp_path):
    corpus = write_tree(tmp_path / "corpus", range(3))
    controller, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [sys.executable, "-m", "spamfilter", "train", corpus]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert b"reading" in os.read(controller, 10_000)


@pytest.mark.parametrize(
    ("arguments", "slow_modules"),
    [
        (["--help"], "numpy"),
        (["train", "--help"], "numpy"),
        (["classify"], "scipy|joblib|nltk|tabular|tqdm"),
        (["train", "--ham", "-"], "scipy|joblib|nltk|tabular|tqdm"),
    ],
)
def test_small_jobs_skip_the_slow_imports(cli, monkeypatch, arguments, slow_modules):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imports = cli(*arguments, stdin=make_mail("ham", 1)).stderr
    assert "argparse" in imports
    assert not re.search(slow_modules, imports)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_and_option_is_documented(cli, command):
    docs = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert f"spamfilter {command}" in docs
    options = set(re.findall(r"(?m)^  (--[a-z-]+)", cli(command, "--help").stdout))
    assert not {option for option in options if option not in docs}
