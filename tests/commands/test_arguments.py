"""Lists of paths, exact options, and streams and directories that cannot be used."""

import gzip
import json
import os
import resource
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from samples import make_mail, make_text, write_tree
from sources.stores import to_tar

from spamfilter import SpamFilter


@pytest.fixture
def paths(tmp_path):
    directory = write_tree(tmp_path / "my mail", range(3))
    return {label: sorted(map(str, (directory / label).iterdir())) for label in ("ham", "spam")}


def parse_sources(done):
    return [json.loads(line)["source"] for line in done.stdout.splitlines()]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\n\n", "\0"])
def test_lists_of_paths(cli, tmp_path, model_path, paths, ending):
    spam, ham = ("".join(path + ending for path in paths[label]) for label in ("spam", "ham"))
    (tmp_path / "list").write_text(ham)
    cli(
        "train",
        "--spam",
        "--paths-from",
        "-",
        "--ham",
        "--paths-from",
        tmp_path / "list",
        stdin=spam,
    )
    labels = SpamFilter(model_path).learned_labels([make_mail("spam", 0), make_mail("ham", 2)])
    assert labels == ["spam", "ham"]
    assert (
        parse_sources(cli("classify", "--json", "--paths-from", "-", stdin=spam)) == paths["spam"]
    )
    assert "forgot 3" in cli("forget", "--paths-from", "-", stdin=ham).stdout


def test_an_empty_list_is_nothing_to_do(cli, trained_model):
    assert "learned 0" in cli("train", "--ham", "--paths-from", "-").stdout
    assert cli("classify", "--model", trained_model, "--paths-from", "-").stdout == ""


def test_lists_that_cannot_be_used(cli, paths):
    assert "--spam needs" in cli("train", "--paths-from", "-", "--spam", status=2).stderr
    assert "only once" in cli("classify", "-", "--paths-from", "-", status=1).stderr
    listed = "".join(f"absent{n}\n" for n in range(50)) + paths["ham"][0]
    done = cli("classify", "--json", "--paths-from", "-", stdin=listed, status=1)
    assert parse_sources(done) == paths["ham"][:1]
    assert done.stderr.count("No such file") == 11
    assert "40 more files" in done.stderr


def test_texts_on_the_command_line(cli, trained_model):
    spam, ham = f"From: {make_text('spam', 1)}", make_text("ham", 1)
    done = cli("classify", "--model", trained_model, "--json", "--text", spam, "--text", ham)
    assert parse_sources(done) == [spam, ham]
    assert [json.loads(line)["score"] > 0 for line in done.stdout.splitlines()] == [True, False]
    assert "--text-column" in cli("classify", "a.csv", "--text", "body", status=1).stderr


@pytest.mark.parametrize("arguments", ["classify --js", "--vers", "table evaluate a.csv --fold 2"])
def test_options_cannot_be_abbreviated(cli, arguments):
    assert "usage:" in cli(*arguments.split(), status=2).stderr


def test_version(cli):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert cli("--version").stdout == f"spamfilter {project['version']}\n"


def test_without_the_starter_a_model_is_needed(cli):
    assert "no model" in cli("classify", "--no-starter", "--text", "hello", status=1).stderr


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    ("arguments", "status", "error"),
    [
        ("classify <&-", 1, "standard input is closed"),
        ("classify --paths-from - <&-", 1, "standard input is closed"),
        ("classify --text hi >&-", 1, "standard output is closed"),
        ("classify --text hi --csv >&-", 1, "standard output is closed"),
        ("info >&-", 1, "standard output is closed"),
        ("classify --text hi >/dev/full", 1, "No space left on device"),
        ("classify --text hi <&- 2>&-", 0, None),
        ("classify absent 2>/dev/full", 1, None),
    ],
)
def test_streams_that_cannot_be_used(trained_model, unbuffered, arguments, status, error):
    environment = os.environ | {"SPAMFILTER_MODEL": trained_model, "PYTHONUNBUFFERED": unbuffered}
    command = ["sh", "-c", f'exec "$0" -m spamfilter {arguments}', sys.executable]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == status
    assert [error in line for line in done.stderr.splitlines()] == ([True] if error else [])


def test_a_full_temporary_directory_is_named(cli, tmp_path, model_path):
    archive = tmp_path / "big.tar.gz"
    archive.write_bytes(gzip.compress(to_tar({"ham/1": bytes(65 << 20)}), compresslevel=1))

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = cli("train", archive, status=1, env=environment, preexec_fn=limit_files)
    assert f"no room for a temporary file in {tmp_path}" in done.stderr
    assert not model_path.exists()
