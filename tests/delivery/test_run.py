"""`spamfilter run` on real Maildirs and Dovecot, and the service definitions that start it."""

import json
import os
import plistlib
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from delivery.dovecot import PASSWORD
from samples import make_mail

CONTRIB = Path(__file__).parents[2] / "contrib"
EXECUTABLE = Path(sys.executable).with_name("spamfilter")


def create_maildir(path):
    for name in "cur", "new", "tmp":
        (path / ".Junk" / name).mkdir(parents=True)
        (path / name).mkdir()
    return path


def deliver_message(maildir, label, number):
    draft = maildir / "tmp" / f"{int(time.time())}.{label}{number}.host"
    draft.write_bytes(make_mail(label, number))
    draft.move_into(maildir / "new")


def count_junk(maildir):
    return len([*maildir.glob(".Junk/new/*"), *maildir.glob(".Junk/cur/*")])


def write_config(*accounts):
    path = Path(os.environ["XDG_CONFIG_HOME"], "spamfilter", "config.toml")
    path.parent.mkdir(parents=True)
    with path.open("w") as file:
        for account in accounts:
            lines = [f"{key} = {json.dumps(value, default=str)}" for key, value in account.items()]
            print("[[account]]", *lines, sep="\n", file=file)


def wait_until(predicate):
    deadline = time.monotonic() + 120
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_without_accounts(cli):
    assert "[[account]]" in cli("run", status=1).stderr


def test_a_failing_account_does_not_stop_the_others(cli, model, user, tmp_path):
    maildir = create_maildir(tmp_path / "Mail")
    write_config(
        {"maildir": tmp_path / "absent"},
        {"maildir": maildir, "sweep": True},
        {"host": "localhost", "port": user.server.port, "no-tls": True, "user": user.name}
        | {"password-command": f"printf %s {shlex.quote(PASSWORD)}", "sweep": True},
    )
    deliver_message(maildir, "spam", 100)
    deliver_message(maildir, "ham", 100)
    user.append_messages("INBOX", make_mail("spam", 101))
    assert cli("run", "--dry-run", status=1).stdout.count("would move") == 2
    assert os.listdir(model.parent) == ["model.db"]
    assert count_junk(maildir) == 0

    done = cli("run", "--once", "--quiet", status=1)
    assert "absent" in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert count_junk(maildir) == 1
    status = json.loads(cli("status", "--json").stdout)
    accounts = {os.path.basename(account["name"]): account for account in status["accounts"]}
    assert not status["working"]
    assert accounts.pop("absent")["error"]
    assert {
        name: (account["error"], account["weeks"][0]["judged"], account["weeks"][0]["moved"])
        for name, account in accounts.items()
    } == {"Mail": (None, 2, 1), f"{user.name}@localhost": (None, 1, 1)}
    assert b"spam-host" not in Path(f"{model}.activity").read_bytes()


def test_a_failed_account_is_restarted_while_the_others_keep_sorting(model, tmp_path):
    first, second = create_maildir(tmp_path / "first"), tmp_path / "second"
    write_config({"maildir": first, "sweep": True}, {"maildir": second, "sweep": True})
    script = "from spamfilter.cli import main, run; run.MIN_RESTART_DELAY = 1; exit(main(['run']))"
    log_path = tmp_path / "log"
    with (
        log_path.open("w") as log,
        subprocess.Popen([sys.executable, "-c", script], stderr=log) as process,
    ):
        try:
            wait_until(lambda: "restarting" in log_path.read_text())
            deliver_message(first, "spam", 100)
            wait_until(lambda: count_junk(first) == 1)
            create_maildir(tmp_path / "draft").rename(second)
            deliver_message(second, "spam", 101)
            wait_until(lambda: count_junk(second) == 1)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert "Traceback" not in log_path.read_text()


def test_an_unwritable_activity_file_does_not_stop_sorting(cli, model, tmp_path):
    write_config({"maildir": (maildir := create_maildir(tmp_path / "Mail")), "sweep": True})
    deliver_message(maildir, "spam", 100)
    os.mkdir(f"{model}.activity")
    cli("run", "--once")
    assert count_junk(maildir) == 1


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home directory with the command where the service definitions expect it."""
    (tmp_path / ".local/bin").mkdir(parents=True)
    (tmp_path / ".local/bin/spamfilter").symlink_to(EXECUTABLE)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    return tmp_path


def test_the_systemd_unit(home):
    if not shutil.which("systemd-analyze") and not os.environ.get("SPAMFILTER_REQUIRE_PROGRAMS"):
        pytest.skip("systemd-analyze is not installed")
    command = ["systemd-analyze", "--user", "verify", CONTRIB / "spamfilter.service"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    # An unknown directive is only a warning, which names the unit.
    assert (done.returncode, "spamfilter" in done.stderr) == (0, False), done.stderr
    (home / ".local/bin/spamfilter").unlink()
    assert subprocess.run(command, capture_output=True, check=False).returncode


def test_the_launchd_agent_starts_run(home):
    (home / "Library/Logs").mkdir(parents=True)
    agent = plistlib.loads((CONTRIB / "spamfilter.plist").read_bytes())
    subprocess.run(agent["ProgramArguments"], check=False)
    assert "no accounts" in (home / "Library/Logs/spamfilter.log").read_text()
