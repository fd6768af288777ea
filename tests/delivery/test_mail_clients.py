"""The neomutt and notmuch recipes in docs/mail-clients.md, each from an empty home."""

import mailbox
import os
import pty
import shutil
import subprocess
from contextlib import suppress

import pytest
from delivery.programs import BIN, DOCS, find_program, load_recipe, run
from samples import make_mail

from spamfilter import SpamFilter

SPAM, HAM = make_mail("spam", 100), make_mail("ham", 100)
INSTALLED = {"/usr/local/bin": BIN}


@pytest.fixture
def inbox(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in "XDG_CONFIG_HOME", "NOTMUCH_CONFIG", "NOTMUCH_DATABASE", "MAILDIR", "MAIL":
        monkeypatch.delenv(name, raising=False)
    return mailbox.Maildir(tmp_path / "Maildir")


def run_neomutt(keys, *args):
    """Press keys in the real program, on a terminal of its own."""
    screen, terminal = pty.openpty()
    command = [find_program("neomutt"), "-n", *args, "-e", f"set delete=yes; push '{keys}<quit>'"]
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(["timeout", "60", *command], env=environment, **streams) as process:
        os.close(terminal)
        with open(screen, "rb") as output, suppress(OSError):
            output.read()
    assert process.returncode == 0


def test_neomutt_keys(inbox, tmp_path, model_path):
    (tmp_path / ".neomuttrc").write_text(load_recipe("~/.neomuttrc", INSTALLED))
    inbox.add(SPAM)
    model = SpamFilter(model_path)
    run_neomutt("S")
    junk = inbox.get_folder("Junk")
    assert (len(inbox), len(junk), model.learned_labels([SPAM])) == (0, 1, ["spam"])
    run_neomutt("H", "-f", "=.Junk")
    assert (len(inbox), len(junk), model.learned_labels([SPAM])) == (1, 0, ["ham"])
    assert model.info().messages.get("spam", 0) == 0


def run_shell(script):
    done = run("sh", "-ec", script)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def test_notmuch_hook(inbox, tmp_path, model_path, trained_model):
    def find_tagged(tag):
        return set(run_shell(f"notmuch search --exclude=false --output=messages tag:{tag}").split())

    find_program("notmuch")
    (tmp_path / ".notmuch-config").write_text(
        f"[database]\npath={tmp_path}/Maildir\n[search]\nexclude_tags=spam\n"
    )
    run_shell("notmuch new\n" + load_recipe("Set up notmuch"))
    hook = tmp_path / run_shell("notmuch config get database.hook_dir").strip() / "post-new"
    hook.write_text(load_recipe("post-new", INSTALLED))
    hook.chmod(0o700)

    inbox.add((DOCS.parent / "corpora/mail/spam/lottery.eml").read_bytes())
    run_shell("notmuch new")
    assert (len(find_tagged("inbox")), find_tagged("spam"), find_tagged("unjudged")) == (
        1,
        set(),
        set(),
    )
    run_shell("notmuch tag -inbox '*'")

    model_path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(trained_model, model_path)
    # An id that would match all mail, were it not quoted.
    odd = make_mail("spam", 101).replace(b"<101@", b'<")or(*)or(id:"')
    for raw in SPAM, HAM, HAM, odd:
        inbox.add(raw)
    run_shell("notmuch new")
    spam, ham = "id:100@spam-host.example", "id:100@ham-host.example"
    assert (find_tagged("inbox"), len(find_tagged("spam")), find_tagged("unjudged")) == (
        {ham},
        2,
        set(),
    )
    assert run_shell(load_recipe("Classify a notmuch search", INSTALLED)).split()[::3] == [
        "ham",
        "ham",
    ]
    model = SpamFilter(model_path)
    assert model.learned_labels([SPAM, HAM]) == [None, None]

    run_shell(f"notmuch tag +learn-ham {spam}; notmuch tag +learn-spam {ham}; notmuch new")
    assert model.learned_labels([SPAM, HAM]) == ["ham", "spam"]
    assert (find_tagged("inbox"), find_tagged("learn-ham"), find_tagged("learn-spam")) == (
        {spam},
        set(),
        set(),
    )
