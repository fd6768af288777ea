"""The activity file, and `status` as text, JSON and a page."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import pytest

from spamfilter.activity.recorder import ActivityRecorder, get_activity_path, read_activity
from spamfilter.activity.status import collect_status


@pytest.fixture
def model(trained_model, model_path):
    model_path.parent.mkdir(parents=True)
    return str(shutil.copy(trained_model, model_path))


def record_run(model, account="home", error=None, **counts):
    recorder = ActivityRecorder(model, "sort", account)
    recorder.add_counts(**counts)
    recorder.flush(error)


def backdate_activity(model, week_count):
    with closing(sqlite3.connect(get_activity_path(model))) as connection, connection:
        connection.execute("UPDATE runs SET time = time - ?", (week_count * 7 * 86_400,))
        connection.execute("UPDATE counts SET week = date(week, ?)", (f"-{7 * week_count} days",))


def test_before_any_run(cli, model_path):
    output = cli("status").stdout
    assert "needs attention" in output
    assert "no model yet" in output
    assert "Start `spamfilter run`" in output
    assert not model_path.parent.exists()


def test_counts_are_summed_by_week(cli, model):
    record_run(model, error="offline", judged=9, moved=4)
    backdate_activity(model, 2)
    record_run(model, judged=2, unsure=1)
    record_run(model, judged=3, rescued=1)
    status = json.loads(cli("status", "--json").stdout)
    (account,) = status["accounts"]
    assert status["working"]
    assert account["error"] is None
    assert [week["judged"] for week in account["weeks"]] == [9, 0, 5]
    monday = date.today() - timedelta(date.today().weekday())
    expected = {"judged": 5, "moved": 0, "unsure": 1, "missed": 0, "rescued": 1}
    assert account["weeks"][-1] == {"week": str(monday), **expected}
    assert f"{monday} 5 0 1 0 1" in " ".join(cli("status").stdout.split())
    assert os.stat(get_activity_path(model)).st_mode & 0o777 == 0o600


def test_an_account_that_stopped_running(model):
    record_run(model)
    backdate_activity(model, 1)
    assert "has not run since" in collect_status({model: []}).next_steps[0]
    backdate_activity(model, 12)
    assert not collect_status({model: []}).accounts
    assert collect_status({model: ["home"]}).accounts[0].is_stale


def test_a_damaged_model_is_reported(cli, model):
    record_run(model)
    os.truncate(model, 5000)
    output = cli("status").stdout
    assert "needs attention" in output
    assert "spamfilter restore" in output


def test_counts_stay_buffered_while_the_file_is_unwritable(model):
    recorder, path = ActivityRecorder(model, "sort", "home"), Path(get_activity_path(model))
    recorder.add_counts(judged=1)
    path.mkdir()
    recorder.flush()
    path.rmdir()
    recorder.add_counts(judged=2)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        recorder.flush()
    assert read_activity(model) == ([], [])
    recorder.flush()
    recorder.flush()
    assert [row[2:] for row in read_activity(model)[1]] == [("judged", 3)]


def test_a_damaged_activity_file_stops_only_status(cli, model):
    Path(get_activity_path(model)).write_text("not a database")
    record_run(model, judged=1)
    assert "deleting it" in cli("status", status=1).stderr


@pytest.mark.parametrize("width", [375, 1280])
def test_the_page_in_chromium(cli, model, tmp_path, open_page, width):
    name, error = "<img src=x>" + "long" * 40, "<b>refused</b> \x1b[2J\udcff"
    record_run(model, name, judged=200_000, moved=100_000)
    backdate_activity(model, 11)
    record_run(model, name, error, judged=100_000, moved=50_000)
    report = tmp_path / "status.html"
    assert "\x1b" not in cli("status", "--report", report).stdout
    assert report.stat().st_mode & 0o777 == 0o600
    page = open_page(report, width)
    assert name in page.inner_text("body")
    assert "<b>refused</b>" in page.inner_text("body")
    assert page.locator("img, b, a, script").count() == 0
    assert page.locator(".scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    heights = [bar.bounding_box()["height"] for bar in page.locator(".chart .moved").all()]
    assert heights == pytest.approx([2 * heights[-1], *[0] * 10, heights[-1]], abs=1)
    assert heights[-1] > 20
