"""`classify --explain`, `classify --report`, and `classify` on a terminal."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from samples import make_mail, write_tree

from spamfilter import Evidence, Result
from spamfilter.evaluation import message_report
from spamfilter.sources import Item

MARKUP = '</details><script>alert(1)</script><img src="/x.png"><a href="/y">z</a>'


@pytest.fixture
def blocking_model(trained_model, tmp_path):
    """A model beside a block list that has the sender of `mail("ham", 99)`."""
    (tmp_path / "block.txt").write_text("sender1@ham-host.example\n")
    return shutil.copy(trained_model, tmp_path / "model.db")


def test_explain_has_subtotals_and_then_words_that_add_up(cli, trained_model):
    arguments, message = ("classify", "--explain", "--model", trained_model), make_mail("spam", 99)
    result = json.loads(cli(*arguments, "--json", stdin=message).stdout)
    assert result["rule"] is None
    assert result["subtotals"].keys() >= {"sender", "subject", "text"}
    assert sum(result["subtotals"].values()) == pytest.approx(result["score"])
    for part, subtotal in result["subtotals"].items():
        weights = [each["weight"] for each in result["evidence"] if each["part"] == part]
        assert sum(weights) == pytest.approx(subtotal)
    _, parts, words = re.split(r"  by \w+:\n", cli(*arguments, stdin=message).stdout)
    assert [line.split()[1] for line in parts.splitlines()] == [*result["subtotals"], "="]
    for section in parts, words:
        *terms, total = (float(line.split()[0]) for line in section.splitlines())
        assert total == pytest.approx(result["score"], abs=0.001)
        assert sum(terms) == pytest.approx(total, abs=0.02)


def test_explain_leads_with_the_sender_rule(cli, blocking_model):
    arguments, message = ("classify", "--explain", "--model", blocking_model), make_mail("ham", 99)
    result = json.loads(cli(*arguments, "--json", stdin=message).stdout)
    assert result["verdict"] == "ham"
    assert result["rule"] == {"reason": "block-list", "verdict": "spam"}
    assert "block list" in cli(*arguments, stdin=message).stdout.splitlines()[1]
    assert "block list" not in cli(*arguments, "--text", message.decode()).stdout


def test_only_a_terminal_gets_sender_and_subject(cli, trained_model, tmp_path):
    pty = pytest.importorskip("pty")
    path = tmp_path / "a.eml"
    path.write_bytes(b"From: Ann <a@b.example>\nSubject: =?utf-8?q?caf=C3=A9=1B[2J?=\n\nlunch\n")
    arguments = "classify", path, "--model", trained_model
    piped = cli(*arguments).stdout
    assert re.fullmatch(rf"\w+ +[\d.]+  {re.escape(str(path))}\n", piped)
    controller, terminal = pty.openpty()
    subprocess.run([sys.executable, "-m", "spamfilter", *arguments], stdout=terminal, check=True)
    first, second = os.read(controller, 4096).decode().splitlines()
    os.close(controller), os.close(terminal)
    assert first + "\n" == piped
    assert second.strip() == "Ann <a@b.example>  |  café\\x1b[2J"


@pytest.mark.parametrize("width", [375, 1280])
def test_the_report_sorts_highlights_and_keeps_mail_as_text(
    cli, blocking_model, open_page, tmp_path, width
):
    directory, path = write_tree(tmp_path / "mail", range(98, 101)), tmp_path / "report.html"
    body = f"{MARKUP} WINNER agenda http://host.example/{'x' * 300}"
    (directory / "<b>.eml").write_text(f"From: {MARKUP}\nSubject: {MARKUP}\n\nsee {body}\n")
    arguments = "classify", directory, "--model", blocking_model, "--json"
    output = cli(*arguments, "--report", path).stdout
    results = [json.loads(line) for line in output.splitlines()]
    assert results[0].keys() == {"source", "verdict", "probability", "score"}
    assert path.stat().st_mode & 0o777 == 0o600
    page = open_page(path, width)
    assert page.locator("a, img, [href], [src]").count() == 0
    assert "block list" in page.inner_text("#messages")

    def get_column(number):
        return page.locator(f"#messages > tbody > tr > td:nth-child({number})").all_inner_texts()

    assert get_column(1) == [result["verdict"] for result in results]
    expected = [f"{score:+.1f}" for score in sorted(result["score"] for result in results)]
    for step in 1, -1:
        page.get_by_role("button", name="score").click()
        assert get_column(2) == expected[::step]
    for number, name in (1, "verdict"), (3, "sender"), (4, "subject"):
        page.get_by_role("button", name=name).click()
        assert get_column(number) == sorted(get_column(number))
    details = page.locator("details", has_text="alert")
    assert not details.locator("blockquote").is_visible()
    details.locator("summary").click()
    assert body in details.locator("blockquote").inner_text()
    assert "WINNER" in details.locator("mark.s, mark.S").all_inner_texts()
    assert "agenda" in details.locator("mark.h, mark.H").all_inner_texts()


def test_highlighting_matches_words_as_the_tokenizer_reads_them():
    evidence = [Evidence(token, 2) for token in ("free", "strasse", "免 费", "<")]
    evidence += [Evidence("link:today", 2, "links"), Evidence("text: today", 2)]
    markup = message_report.highlight_evidence(
        "ＦＲ\u200bＥＥ freedom Straße 免费 today<", evidence
    )
    assert re.findall(">([^<>]+)</mark>", markup) == ["ＦＲＥＥ", "Straße", "免", "费", "&lt;"]


def test_deferred_details_are_parsed_when_opened(monkeypatch, open_page, tmp_path):
    monkeypatch.setattr(message_report, "EAGER_MESSAGES", 0)
    report, text = message_report.MessageReport(), f"cash </noscript>{MARKUP} &amp;"
    result = Result("spam", 1, 9, (Evidence("cash", 9),))
    report.add_message(Item("-", text.encode(), None), result, None)
    (path := tmp_path / "report.html").write_text(report.render_html(), "utf-8")
    page = open_page(path)
    assert page.locator("blockquote").count() == 0
    page.locator("summary").click()
    assert page.inner_text("blockquote") == text
    assert page.inner_text("blockquote mark") == "cash"
    assert page.locator("a, img").count() == 0


def test_messages_past_the_limit_are_listed_without_text(monkeypatch):
    monkeypatch.setattr(message_report, "MAX_DETAILED_MESSAGES", 2)
    report = message_report.MessageReport()
    for number in range(3):
        report.add_message(Item("-", make_mail("ham", number), None), Result("ham", 0, -9), None)
    page = report.render_html()
    assert (page.count("data-score="), page.count("<blockquote>")) == (3, 2)
    assert "Only the first 2 messages" in page


def test_the_report_overwrites_no_input(cli, blocking_model, tmp_path):
    (path := tmp_path / "a.eml").write_bytes(make_mail("ham", 1))
    for output in path, blocking_model:
        process = cli("classify", path, "--model", blocking_model, "--report", output, status=1)
        assert "would destroy" in process.stderr
