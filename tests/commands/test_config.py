"""config.toml: its keys, its errors, and its precedence in other commands."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from samples import make_mail

from spamfilter.cli.config import read_accounts
from spamfilter.errors import InputError

MAILDIR = '[[account]]\nmaildir = "Mail"\n'
IMAP = '[[account]]\nhost = "localhost"\nuser = "me"\n'


@pytest.fixture
def write_config():
    def write(text):
        path = Path(os.environ["XDG_CONFIG_HOME"], "spamfilter", "config.toml")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return str(path)

    return write


def test_the_documented_example(write_config):
    manual = (Path(__file__).parents[2] / "docs" / "running.md").read_text()
    maildir, imap = read_accounts(write_config(re.search(r"(?s)```toml\n(.*?)```", manual)[1]))
    assert maildir.maildir == os.path.expanduser("~/Mail")
    assert (maildir.unsure, maildir.ham) == ("Unsure", ["Receipts", "Family"])
    assert (imap.password_command, imap.spam_cutoff) == ("pass show mail", 0.995)


def test_an_account_overrides_the_top_level(write_config):
    top_level = 'no_starter = true\nsweep = true\nham = "A"\n'
    overrides = 'starter = true\nsweep = false\nham = ["-B"]\n'
    path = write_config(f"\ufeff{top_level}{MAILDIR}{MAILDIR}{overrides}")
    first, second = read_accounts(path)
    assert (first.starter, first.sweep, first.ham) == (False, True, ["A"])
    assert (second.starter, second.sweep, second.ham) == (True, False, ["-B"])
    assert first.maildir == str(Path(path).with_name("Mail"))


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ('modle = "a"', "'modle'; the nearest valid key is 'model'"),
        ('[[accounts]]\nmaildir = "a"', "nearest valid key is 'account'"),
        ('maildir = "a"', "maildir belongs to one account"),
        ('[account]\nmaildir = "a"', "double brackets"),
        (MAILDIR + '[[account]]\nmaildr = "a"', "account 2: unknown key 'maildr'.* 'maildir'"),
        (IMAP + 'password = "hunter2"', "nearest valid key is 'password-command'"),
        (IMAP + IMAP, "account 1: with several IMAP accounts, each needs password-command"),
        (IMAP + 'maildir = "a"', "either maildir, or host"),
        ('[[account]]\nhost = "localhost"', "required: user"),
        (IMAP + "port = 70000", "port: expected a port number"),
        (IMAP + "starttls = true\nno-tls = true", "not allowed with"),
        (MAILDIR + "port = 993", "port applies only to an IMAP account"),
        (MAILDIR + 'sweep = "no"', "sweep must be true or false"),
        (MAILDIR + "watch = false", "--once"),
        (MAILDIR + "unsure = true", "unsure must be a string"),
        (MAILDIR + 'junk = ["a", "b"]', "junk must be a string"),
        (MAILDIR + "history = 1.5", "history: expected"),
        ('[[account]]\nmaildir = ""', "must not be empty"),
        ("spam-cutoff = true", "spam-cutoff must be a number"),
        ("model = ~/mail.db", "not valid TOML.*line 1"),
    ],
)
def test_errors_name_the_file_and_key(write_config, text, expected_error):
    with pytest.raises(InputError, match=f"config.toml.*{expected_error}") as caught:
        read_accounts(write_config(text))
    assert "hunter2" not in str(caught.value)


def test_precedence_of_the_model(cli, write_config, monkeypatch):
    def get_model_path(*args):
        return json.loads(cli("status", "--json", *args).stdout)["models"][0]["path"]

    path = write_config('model = "configured.db"\n' + MAILDIR)
    configured_path = str(Path(path).with_name("configured.db"))
    assert get_model_path() == configured_path
    monkeypatch.setenv("SPAMFILTER_MODEL", "/absent/variable.db")
    assert get_model_path() == "/absent/variable.db"
    assert get_model_path("--config", path) == configured_path
    assert get_model_path("--config", path, "--model", "/absent/option.db") == "/absent/option.db"


def test_precedence_of_the_cutoffs_and_starter(cli, write_config):
    def get_settings(*args):
        info = json.loads(cli("info", "--json", *args).stdout)
        return info["spam_cutoff"], info["ham_cutoff"], info["starter_enabled"]

    assert get_settings() == (0.99, 0.2, True)
    write_config("spam-cutoff = 0.8\nham-cutoff = 0.1\nstarter = true")
    cli("train", "--spam-cutoff", 0.7, "--no-starter", "--spam", "-", stdin=make_mail("spam", 1))
    assert get_settings() == (0.8, 0.1, True)
    assert get_settings("--spam-cutoff", 0.9, "--no-starter") == (0.9, 0.1, False)
    write_config("")
    assert get_settings() == (0.7, 0.2, False)
    cli("train", "--starter", "--spam", "-", stdin=make_mail("spam", 1))
    assert get_settings() == (0.7, 0.2, True)


def test_classify_uses_the_configured_model_and_cutoffs(cli, write_config, trained_model):
    write_config(f'model = "{trained_model}"\nham-cutoff = 0\n')
    done = cli("classify", stdin=make_mail("ham", 99))
    assert (done.stdout.split()[0], done.stderr) == ("unsure", "")


def test_an_invalid_file_loses_no_mail(cli, write_config):
    write_config("spam-cutof = 0.9")
    done = cli("filter", stdin=make_mail("ham", 1), status=75, text=False)
    assert done.stdout == make_mail("ham", 1)
    assert "'spam-cutoff'" in done.stderr


def test_without_a_file_its_reader_is_not_imported(trained_model):
    arguments = ["classify", "--model", trained_model, "--text", "hello"]
    command = [sys.executable, "-X", "importtime", "-m", "spamfilter", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "spamfilter.cli.options" in imports
    assert not re.search(r"tomllib|spamfilter\.(cli\.config|activity|storage\.backup)", imports)
