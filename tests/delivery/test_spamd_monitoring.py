"""The server's health check, reports and counts."""

import re
import shutil
import subprocess
import sys
from http.client import HTTPConnection

import pytest
from prometheus_client.parser import text_string_to_metric_families
from samples import make_mail

from spamfilter import SpamFilter
from spamfilter.activity.recorder import read_activity

SPAM, HAM = make_mail("spam", 100), make_mail("ham", 100)
# What `serve` and `-b` lack on Windows.
WINDOWS_SETUP = """
import importlib, select, signal, socket, sys
def reject_pipes(*_): raise OSError(10038, "not a socket")
del signal.SIGHUP, socket.AF_UNIX
sys.modules["resource"], select.select = None, reject_pipes
sys.exit(importlib.import_module(sys.argv.pop(1)).main())
"""


def run_as_on_windows(module, *args, stdin=""):
    command = [sys.executable, "-c", WINDOWS_SETUP, module, *args]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=60)


def stop_server(server):
    server.process.terminate()
    assert server.process.wait(30) == 0


def test_a_vanished_model_is_logged_once_and_mail_still_passes(serve, model, trained_model):
    server = serve()
    model.unlink()
    for _ in range(2):
        assert b"Spam: False" in server.ask("CHECK", SPAM)
    assert server.log.read_text().count(f"{model} is missing") == 1
    assert server.spamc("-K").returncode != 0
    shutil.copy(trained_model, model)
    assert server.spamc("-K").returncode == 0


def test_ping_succeeds_before_the_first_training(serve):
    assert serve().spamc("-K").returncode == 0


@pytest.mark.parametrize("fraction", [0, 0.5])
def test_ping_fails_on_a_corrupt_model(serve, model, fraction):
    server, data = serve(), model.read_bytes()
    assert server.spamc("-K").returncode == 0
    model.write_bytes(data[: int(len(data) * fraction)].ljust(len(data), b"\xff"))
    assert server.spamc("-K").returncode != 0
    stop_server(server)
    ((*_, error),), _ = read_activity(str(model))
    assert str(model) in error


def test_the_reports_subtotals_add_up_to_the_score(spamd, trained_model):
    report = spamd.spamc("-R", stdin=SPAM).stdout.decode()
    subtotals = {part: float(total) for total, part in re.findall(r"([-+][\d.]+)  (\w+)", report)}
    result = SpamFilter(trained_model).classify(SPAM, explain=True)
    assert subtotals == pytest.approx(result.subtotals, abs=0.006)
    assert sum(subtotals.values()) == pytest.approx(result.score, abs=0.05)


def test_counts_reach_prometheus_and_the_activity_file(serve, model):
    server = serve("--metrics-port", 0)
    for raw in SPAM, SPAM, HAM, b"":
        server.ask("CHECK", raw)
    for raw, label in (make_mail("spam", 101), "spam"), (SPAM, "ham"), (SPAM, "ham"), (HAM, "spam"):
        server.ask("TELL", raw, f"Message-class: {label}", "Set: local")
    expected = {"judged": 4, "moved": 2, "unsure": 1, "missed": 1, "rescued": 1}
    port = re.search(r"http://127.0.0.1:(\d+)/metrics", server.log.read_text())[1]
    connection = HTTPConnection("127.0.0.1", int(port), timeout=30)
    connection.request("GET", "/metrics")
    families = text_string_to_metric_families(connection.getresponse().read().decode())
    connection.close()
    samples = {sample.name: sample.value for family in families for sample in family.samples}
    assert samples == {f"spamfilter_{name}_total": count for name, count in expected.items()}
    stop_server(server)
    assert {name: count for *_, name, count in read_activity(str(model))[1]} == expected


def test_a_reported_message_is_learned_whole_whatever_it_attaches(serve, model):
    carrier = b"From: x@spam-host.example\nContent-Type: message/rfc822\n\n" + HAM
    assert serve().spamc("-L", "spam", stdin=carrier).returncode == 0
    assert SpamFilter(model).learned_labels([carrier, HAM]) == ["spam", None]


def test_serve_refuses_windows():
    done = run_as_on_windows("spamfilter.cli", "serve", "--port", "0")
    assert done.returncode == 1
    assert re.fullmatch(r"spamfilter: error: serve does not run on Windows.*\n", done.stderr)


def test_bogofilter_reads_paths_on_windows(model, tmp_path):
    (path := tmp_path / "1.eml").write_bytes(SPAM)
    done = run_as_on_windows("spamfilter.cli.bogofilter", "-T", "-b", stdin=f"{path}\r\n" * 2)
    assert (done.returncode, done.stdout.count(f"{path} S ")) == (0, 2), done.stderr
