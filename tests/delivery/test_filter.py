import mailbox
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest
from delivery.programs import BIN, SPAMFILTER, load_recipe, run
from samples import make_examples, make_mail

from spamfilter import SpamFilter
from spamfilter.policy.decision import Policy
from spamfilter.policy.senders import SenderRules

MALFORMED = b"From a@example.org Mon Jan  1 00:00:00 2024\nTo: x\r\n\r\n\0\xff\r no line end"


def test_spam_gets_both_fields(cli, model):
    raw = make_mail("spam", 100)
    done = cli("filter", stdin=b"X-Spamfilter: ham\n" + raw, text=False)
    probability = SpamFilter(model).classify(raw).probability
    fields = f"X-Spamfilter: spam; probability={probability:.6f}\nX-Spam-Flag: YES\n"
    assert (done.stdout, done.stderr) == (fields.encode() + raw, "")


def test_ham_loses_a_forged_flag(cli, model):
    raw = make_mail("ham", 100) + b"padding\n" * 500_000
    first, rest = cli("filter", stdin=b"x-spam-flag: YES\n" + raw, text=False).stdout.split(
        b"\n", 1
    )
    assert first.startswith(b"X-Spamfilter: ham; probability=0.")
    assert rest == raw


def test_with_no_model_nothing_is_spam_and_nothing_is_made(cli, model_path):
    done = cli("filter", "--spam-cutoff", 0, "--ham-cutoff", 0, stdin=make_mail("spam", 0))
    assert done.stdout.startswith("X-Spamfilter: unsure;")
    assert "X-Spam-Flag" not in done.stdout
    assert not model_path.parent.exists()


def test_the_starter_scores_but_never_diverts(model_path, trained_model, monkeypatch):
    monkeypatch.setattr("spamfilter.classifier.STARTER_PATH", str(trained_model))
    policy = Policy(SpamFilter(model_path), SenderRules(str(model_path), warn=pytest.fail))
    result = policy.decide(make_mail("spam", 100))
    assert (result.verdict, result.probability > 0.95) == ("unsure", True)
    policy.model.train_many(make_examples(range(3)))
    assert policy.decide(make_mail("spam", 100)).verdict == "unsure"
    policy.model.train_many(make_examples(range(40)))
    assert policy.decide(make_mail("spam", 100)).verdict == "spam"


@pytest.mark.parametrize(
    "args",
    [
        ["--modle", "x"],
        ["stray"],
        ["--model"],
        ["--spam-cutoff", "high"],
        ["--spam-cutoff", "7"],
        ["--model", "/nonexistent/model.db"],
        ["--model", __file__],
    ],
)
def test_any_failure_passes_the_message_on(cli, args):
    done = cli("filter", *args, stdin=MALFORMED, text=False, status=75)
    assert done.stdout == MALFORMED
    assert done.stderr.startswith("spamfilter: error: ")


def test_a_failed_import_passes_the_message_on(cli, model, tmp_path):
    (tmp_path / "numpy.py").write_text("raise ImportError('broken')")
    broken = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert cli("filter", stdin=MALFORMED, text=False, status=75, env=broken).stdout == MALFORMED


def test_a_locked_model_times_out(cli, model):
    with closing(sqlite3.connect(model)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        done = cli("filter", "--timeout", 1, stdin=MALFORMED, text=False, status=75)
    assert done.stdout == MALFORMED
    assert "within 1 seconds" in done.stderr


def test_an_error_stays_out_of_the_message_when_stderr_is_closed():
    done = run("sh", "-c", f"{BIN}/spamfilter filter --model /nonexistent 2>&-", stdin=MALFORMED)
    assert (done.returncode, done.stdout) == (75, MALFORMED)


def test_output_that_cannot_be_written_is_a_failure(model):
    read_end, write_end = os.pipe()
    os.close(read_end)
    done = subprocess.run([*SPAMFILTER, "filter"], input=MALFORMED, stdout=write_end, check=False)
    os.close(write_end)
    assert done.returncode == 75


@pytest.mark.parametrize(
    ("agent", "options", "title"),
    [("procmail", ["-m"], "~/.procmailrc"), ("maildrop", [], "~/.mailfilter")],
)
def test_delivery_agents_from_an_empty_home(agent, options, title, trained_model, tmp_path):
    home, rules = tmp_path / "home", tmp_path / "rules"
    home.mkdir()

    def deliver(message, model):
        command = f"{BIN}/spamfilter filter --model {model}"
        rules.write_text(
            load_recipe(title, {"/usr/local/bin/spamfilter filter": command, "$HOME": home})
        )
        rules.chmod(0o600)
        done = run(agent, *options, rules, stdin=message)
        assert done.returncode == 0, done.stderr

    def read_bodies(folder):
        messages = mailbox.Maildir(home / "Maildir" / folder, create=False)
        return sorted(message.get_payload().strip().encode() for message in messages)

    spam, ham, unjudged = make_mail("spam", 100), make_mail("ham", 100), make_mail("spam", 101)
    deliver(spam, trained_model)
    deliver(b"X-Spamfilter: spam\n" + ham, trained_model)
    assert (read_bodies(".Junk"), read_bodies("")) == (
        [spam.splitlines()[-1]],
        [ham.splitlines()[-1]],
    )
    deliver(unjudged, "/nonexistent")
    assert read_bodies("") == sorted(raw.splitlines()[-1] for raw in (ham, unjudged))
