"""What providers are reported to do, simulated by a proxy in front of Dovecot."""

import base64
import random
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from email.message import EmailMessage

import pytest
from delivery.dovecot import DISCONNECT, Dovecot, Proxy, intercept_command
from delivery.programs import SPAMFILTER, wait_until
from samples import make_mail, make_text

from spamfilter import SpamFilter
from spamfilter.mail.document import normalize_message, read_document
from spamfilter.policy.decision import Policy

SPAM = [make_mail("spam", number) for number in (100, 101, 102)]
HAM = make_mail("ham", 100)
ALWAYS = range(1, 1000)
TOO_MANY = b"NO [ALERT] Too many simultaneous connections. (Failure)"


@pytest.fixture
def run_with_proxy(user, imap, model, monkeypatch):
    """After a first run, run through a proxy with a rule; return the proxy and the log."""
    monkeypatch.setattr("spamfilter.mailbox.session.time.sleep", lambda _: None)
    imap(user)

    def run(rule=lambda _: None, *args, status=0, **extra):
        with Proxy(user.server.port, rule, **extra) as proxy:
            return proxy, imap(user, "--port", proxy.port, *args, status=status).err

    return run


def build_large_message(label):
    message = EmailMessage()
    message["From"], message["Subject"] = f"a@{label}-host.example", make_text(label, 0, 4)
    message["Message-ID"] = f"<large@{label}-host.example>"
    content = random.Random(0).randbytes(1 << 20)
    message.set_content(make_text(label, 2))
    message.add_attachment(content, "application", "pdf", filename="große.pdf")
    message.add_attachment(make_text(label, 1))
    message.add_attachment("1,2,3\n" * 100_000, "csv", filename="a.csv")
    return message


@pytest.mark.parametrize("item", [b"BODY.PEEK", b"ENVELOPE", b""])
@pytest.mark.parametrize(
    "outcome", [b"NO Some messages could not be FETCHed (Failure)", b"OK Success", DISCONNECT]
)
def test_one_message_that_cannot_be_fetched(user, run_with_proxy, item, outcome):
    def apply_rule(command):
        if item in command.text and (outcome is not DISCONNECT or b"(FLAGS)" not in command.text):
            command.omit_uid(b"2", outcome)

    user.append_messages("INBOX", *SPAM)
    fails = item != b"ENVELOPE" or outcome is DISCONNECT
    proxy, log = run_with_proxy(apply_rule, status=int(fails))
    if fails:
        assert "cannot fetch UID 2 in INBOX" in log
        assert user.list_messages("INBOX") == [SPAM[1]]
    assert proxy.replies.count(b"Message-ID: <100@") == 1
    run_with_proxy()
    assert sorted(user.list_messages("Junk")) == sorted(SPAM)


def test_a_message_that_dovecot_itself_cannot_read(user, run_with_proxy):
    user.append_messages("INBOX", *SPAM)
    (path,) = [path for path in user.maildir.glob("[cn]??/*") if b"<101@" in path.read_bytes()]
    path.chmod(0)
    assert "cannot fetch UID 2" in run_with_proxy(status=1)[1]
    assert user.list_messages("Junk") == [SPAM[0], SPAM[2]]


def test_a_malformed_date_hides_no_message(user, run_with_proxy):
    user.append_messages(
        "INBOX", b"Date: 1 Jan 99999999999999999999 00:00:00 +0000\n" + SPAM[0], SPAM[1]
    )
    run_with_proxy()
    assert user.list_messages("INBOX") == []


def test_one_refused_move(user, run_with_proxy, model):
    user.append_messages("INBOX", *SPAM)
    assert (
        "OVERQUOTA"
        in run_with_proxy(intercept_command(b"UID MOVE", b"NO [OVERQUOTA] Full"), status=1)[1]
    )
    assert (user.list_flags("INBOX"), user.list_messages("Junk")) == ([(SPAM[0], set())], SPAM[1:])
    for _ in range(2):
        run_with_proxy()
    assert (user.list_messages("INBOX"), len(user.list_messages("Junk"))) == ([], 3)
    assert SpamFilter(model).learned_labels(SPAM) == [None] * 3


def test_a_refused_move_does_not_start_another_round(user, run_with_proxy, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("imaplib.IMAP4.idle", stop)
    user.append_messages("INBOX", SPAM[0])
    run_with_proxy(intercept_command(b"UID MOVE", b"NO Not now"), "--watch")
    assert user.list_messages("Junk") == []


def test_a_refused_move_is_dropped_once_the_message_is_answered(user, run_with_proxy):
    user.append_messages("INBOX", SPAM[0])
    run_with_proxy(intercept_command(b"UID MOVE", b"NO Not now"), status=1)
    user.add_flags(SPAM[0], "INBOX", "\\Answered")
    run_with_proxy()
    assert user.list_messages("Junk") == []


def test_a_copy_whose_original_cannot_be_deleted_is_made_once(legacy_dovecot, imap, model):
    def apply_rule(command):
        if b"\\Deleted" in command.text:
            command.refuse_with(b"NO Not now")

    user = legacy_dovecot.create_user()
    user.append_messages("INBOX", SPAM[0])
    with Proxy(user.server.port, apply_rule) as proxy:
        for _ in range(2):
            assert "cannot delete" in imap(user, "--port", proxy.port, "--sweep", status=1).err
    imap(user)
    assert (user.list_messages("INBOX"), user.list_messages("Junk")) == ([], [SPAM[0]])


def test_a_folder_that_cannot_be_opened(user, run_with_proxy):
    user.append_messages("Work", HAM)
    user.append_messages("INBOX", SPAM[0])
    apply_rule = intercept_command(b'EXAMINE "Work"', b"NO Denied", times=ALWAYS)
    assert "cannot open Work" in run_with_proxy(apply_rule, status=1)[1]
    assert user.list_messages("Junk") == [SPAM[0]]


@pytest.mark.parametrize("name", ["R&D", "Büro"])
def test_a_folder_name_that_is_not_in_modified_utf7(user, run_with_proxy, model, name):
    def apply_rule(command):
        command.text = command.text.replace(name.encode(), b"Work")

    user.append_messages("Work", HAM)
    run_with_proxy(
        apply_rule,
        "--ham",
        name,
        rewrite=lambda line: line.replace(b" Work", b' "%s"' % name.encode()),
    )
    assert SpamFilter(model).learned_labels([HAM]) == ["ham"]


@pytest.mark.parametrize("reply", [b"* 0 EXISTS\r\n", b"* OK Still here\r\n"])
def test_an_untagged_reply_before_the_idle_continuation(user, model, imap, tmp_path, reply):
    def rewrite_reply(line):
        return reply + line if line.startswith(b"+ idling") else line

    with Proxy(user.server.port, rewrite=rewrite_reply) as proxy:
        account = f"--host localhost --user {user.name} --no-tls --port {proxy.port}".split()
        with subprocess.Popen([*SPAMFILTER, "imap", "--watch", *account]) as watcher:
            try:
                wait_until(lambda: b"+ idling" in proxy.replies)
                user.append_messages("INBOX", SPAM[0])
                wait_until(lambda: user.list_messages("Junk"))
            finally:
                watcher.terminate()
    assert sum(command.startswith(b"AUTHENTICATE") for command in proxy.commands) == 1
    assert proxy.commands.count(b"IDLE") <= 2


def test_a_server_that_refuses_idle_is_polled(run_with_proxy, monkeypatch):
    def stop(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("time.sleep", stop)
    proxy, log = run_with_proxy(intercept_command(b"IDLE", b"NO Not now"), "--watch")
    assert b"IDLE" in proxy.commands
    assert "reconnecting" not in log


def test_an_empty_folder_that_cannot_be_searched(user, run_with_proxy):
    user.append_messages("Archive")
    _, log = run_with_proxy(
        intercept_command(b"UID SEARCH", b"NO no such message", times=ALWAYS), "--sweep"
    )
    assert "cannot" not in log


def test_a_server_that_offers_plain_but_requires_login(run_with_proxy):
    proxy, _ = run_with_proxy(
        intercept_command(b"AUTHENTICATE", b"NO [AUTHENTICATIONFAILED] No", times=ALWAYS)
    )
    assert any(command.startswith(b"LOGIN") for command in proxy.commands)


def test_a_server_that_requires_id_first(user, run_with_proxy):
    id_commands = []

    def apply_rule(command):
        if command.text.startswith(b"ID ("):
            id_commands.append(True)
        elif command.text.startswith((b"SELECT", b"EXAMINE")) and not id_commands:
            command.refuse_with(b"NO SELECT Unsafe Login")

    user.append_messages("INBOX", SPAM[0])
    run_with_proxy(apply_rule)
    assert user.list_messages("Junk") == [SPAM[0]]


def test_too_many_connections_is_transient(run_with_proxy):
    assert (
        "reconnecting"
        in run_with_proxy(intercept_command(b"AUTHENTICATE", TOO_MANY, times=(1, 2)))[1]
    )


def test_a_watcher_survives_any_refusal_after_its_first_login(user, run_with_proxy, tmp_path):
    refusal = b"NO [AUTHENTICATIONFAILED] No"
    rules = [
        intercept_command(b"IDLE", DISCONNECT),
        intercept_command(b"AUTHENTICATE", refusal, times=[2]),
        intercept_command(b"LOGIN", refusal),
    ]

    def apply_rule(command):
        for each in rules:
            if command.text:
                each(command)

    log = tmp_path / "log"
    with Proxy(user.server.port, apply_rule) as proxy, log.open("w") as file:
        account = f"--host localhost --user {user.name} --no-tls --port {proxy.port}".split()
        with subprocess.Popen([*SPAMFILTER, "imap", "--watch", *account], stderr=file) as watcher:
            try:
                wait_until(lambda: "refused the login" in log.read_text())
                user.append_messages("INBOX", SPAM[0])
                wait_until(lambda: "moved 1" in log.read_text())
            finally:
                watcher.terminate()


def test_no_message_is_fetched_twice(user, run_with_proxy, model, monkeypatch):
    monkeypatch.setattr("spamfilter.mailbox.resolver.MIN_KEPT_SECONDS", 0)
    archived, filed, junked = (make_mail("ham", number) for number in (101, 102, 103))
    user.append_messages("INBOX", SPAM[0], HAM, archived, filed, junked)
    assert run_with_proxy()[0].replies.count(b"Message-ID: ") == 5
    for message in HAM, archived, filed:
        user.add_flags(message, "INBOX", "\\Seen")
    for message, folder in (archived, "Archive"), (filed, "Work"), (junked, "Junk"):
        user.append_messages(folder)
        user.move_message(message, "INBOX", folder)
    assert b"Message-ID: " not in run_with_proxy()[0].replies + run_with_proxy()[0].replies
    labels = SpamFilter(model).learned_labels([HAM, archived, filed, junked, SPAM[0]])
    assert labels == ["ham", "ham", "ham", "spam", None]


def test_stored_features_teach_what_the_message_would(user, run_with_proxy, model, tmp_path):
    direct = SpamFilter(shutil.copy(model, tmp_path))
    direct.train(HAM, "spam")
    user.append_messages("INBOX", HAM)
    run_with_proxy()
    user.move_message(HAM, "INBOX", "Junk")
    run_with_proxy()
    assert SpamFilter(model).classify(HAM) == direct.classify(HAM)


def test_features_are_not_given_to_a_model_with_another_extractor(user, run_with_proxy, model):
    user.append_messages("INBOX", HAM)
    run_with_proxy()
    model.unlink()
    SpamFilter(model, features="words").train(make_mail("ham", 1), "ham")
    user.move_message(HAM, "INBOX", "Junk")
    assert b"Message-ID: " in run_with_proxy()[0].replies
    assert SpamFilter(model).learned_labels([HAM]) == ["spam"]


def test_the_state_file_has_no_mail_text_and_nothing_of_deleted_mail(user, run_with_proxy, model):
    user.append_messages("INBOX", HAM, SPAM[0])
    run_with_proxy()
    (state,) = model.parent.glob("*.imap-*")
    with closing(sqlite3.connect(state)) as database:
        ((entries,),) = database.execute("SELECT entries FROM features")
    for message in HAM, SPAM[0]:
        assert not any(line[:20] in state.read_bytes() for line in message.splitlines() if line)
    user.delete_message(HAM, "INBOX")
    run_with_proxy()
    assert entries[:16] not in state.read_bytes()


@pytest.mark.parametrize("is_forwarded", [False, True])
def test_attachments_are_not_fetched_or_missed(
    user, run_with_proxy, model, monkeypatch, is_forwarded
):
    message, judged = build_large_message("spam"), []
    if is_forwarded:
        inner, message = message, build_large_message("spam")
        message.add_attachment(inner)
    raw, decide_all = message.as_bytes(), Policy.decide_all
    monkeypatch.setattr(
        Policy, "decide_all", lambda self, raws: judged.extend(raws) or decide_all(self, raws)
    )
    user.append_messages("INBOX", raw)
    assert len(run_with_proxy()[0].replies) < 80_000
    assert read_document(*normalize_message(judged[0])) == read_document(*normalize_message(raw))
    assert user.list_messages("Junk") == [raw]
    user.move_message(raw, "Junk", "INBOX")
    assert "1 ham; moved 0" in run_with_proxy()[1]


def test_a_small_document_in_a_large_message_is_fetched(user, run_with_proxy):
    message = build_large_message("ham")
    message.add_attachment(b"<p>document text</p>", "application", "octet-stream", filename="a.htm")
    user.append_messages("INBOX", message.as_bytes())
    replies = run_with_proxy()[0].replies
    assert len(replies) < 80_000
    assert base64.b64encode(b"<p>document text</p>") in replies


def test_a_huge_text_is_judged_by_its_start_and_moved_whole(user, run_with_proxy):
    body = SPAM[0].partition(b"\n\n")[2]
    huge = SPAM[0] + body * (2_500_000 // len(body))
    user.append_messages("INBOX", huge)
    assert len(run_with_proxy(lambda _: None)[0].replies) < 1_400_000
    assert user.list_messages("Junk") == [huge]


def test_old_mail_waits_at_the_daily_limit_but_new_mail_does_not(user, run_with_proxy, monkeypatch):
    user.append_messages(
        "Archive", *[make_mail("ham", 100 + number) * 2000 for number in range(3)], flags=["\\Seen"]
    )
    assert "2 ham" in run_with_proxy(lambda _: None, "--daily-limit", 1)[1]
    user.append_messages("INBOX", SPAM[0])
    assert re.search(
        "(?s)must wait.*0 ham; moved 1", run_with_proxy(lambda _: None, "--daily-limit", 1)[1]
    )
    monkeypatch.setattr("spamfilter.mailbox.imap.downloads._get_day_number", lambda: 0)
    assert "1 ham" in run_with_proxy(lambda _: None, "--daily-limit", 1)[1]


def test_special_use_flags_need_no_known_names(public_directory, imap, model):
    boxes = {"Popeth": "All", "Sbwriel": "Trash", "Archif": "Archive"}
    extra = "".join(
        f"namespace inbox {{\nmailbox {name} {{\nauto = create\nspecial_use = \\{use}\n}}\n}}\n"
        for name, use in boxes.items()
    )
    with Dovecot(public_directory, extra) as server:
        user, read_ham = server.create_user(), [make_mail("ham", 101), make_mail("ham", 102)]
        user.append_messages("Popeth", read_ham[0], flags=["\\Seen"])
        user.append_messages("Popeth", SPAM[0])
        user.append_messages("Sbwriel", read_ham[1], flags=["\\Seen"])
        user.append_messages("Archif", HAM, flags=["\\Seen"])
        imap(user, "--ham", "Popeth")
    assert SpamFilter(model).learned_labels([*read_ham, SPAM[0], HAM]) == ["ham", None, None, "ham"]


@pytest.mark.parametrize("keywords", [[], [b"$Junk"]])
def test_a_server_with_no_keywords_of_ours(user, run_with_proxy, model, keywords):
    def sort():
        run_with_proxy(rewrite=lambda line: line.replace(b"\\*)]", b" ".join(keywords) + b")]"))

    user.append_messages("INBOX", *SPAM[:2])
    sort()
    assert user.list_flags("Junk") == [(message, set(keywords)) for message in SPAM[:2]]
    sort()
    next(model.parent.glob("*.imap-*")).unlink()
    user.append_messages("Junk", HAM)
    sort()
    user.move_message(SPAM[0], "Junk", "INBOX")
    sort()
    assert SpamFilter(model).learned_labels([*SPAM[:2], HAM]) == ["ham", None, "spam"]
