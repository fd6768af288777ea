"""The state files that versions 0.1.0 and 0.2.0 wrote during `run_scenario`."""

import shutil
from datetime import datetime
from pathlib import Path

import pytest
from samples import make_mail

from spamfilter import SpamFilter

OLD_SPAM, DRAGGED, MOVED, NEW_SPAM = (make_mail("spam", number) for number in range(100, 104))
KEPT, WAITING = make_mail("ham", 100), make_mail("ham", 101)
SENT = b"From: me@example.org\nTo: ann@example.net\nMessage-ID: <sent@example.org>\n\nHello\n"
REPLY = b"In-Reply-To: <sent@example.org>\n" + make_mail("spam", 105)
LARGE = (
    b"Content-Type: multipart/mixed; boundary=b\n"
    + make_mail("spam", 104).replace(b"\n\n", b"\n\n--b\n\n")
    + b"--b\nContent-Type: image/png\n\n"
    + (b"A" * 75 + b"\n") * 4000
    + b"--b\nContent-Type: application/pdf\n\n%PDF\n"
    + b"--b--\n"
)


def run_scenario(user, sort):
    for validity, folder in enumerate(["INBOX", "Junk", "Sent"], 1):
        user.append_messages(folder)
        user.list_messages(folder)
        user.server.run_doveadm(
            "mailbox", "update", "-u", user.name, "--uid-validity", validity, folder
        )
    user.append_messages("INBOX", OLD_SPAM, arrived=datetime(2020, 1, 1))
    user.append_messages("INBOX", KEPT, flags=["\\Seen"], arrived=datetime(2020, 1, 1))
    user.append_messages("Junk", DRAGGED, arrived=datetime(2020, 1, 1))
    user.append_messages("Sent", SENT)
    sort([])
    user.append_messages("INBOX", MOVED, LARGE, WAITING, arrived=datetime(2020, 1, 2))
    sort([MOVED, LARGE])


@pytest.mark.parametrize("name", ["format-1.state", "format-2.state"])
def test_an_old_state_file_is_upgraded(user, imap, model, tmp_path, monkeypatch, name):
    def replay_moves(spam):
        for message in spam:
            if name == "format-2.state":
                user.add_flags(message, "INBOX", ["$Junk", "$SpamfilterMoved"])
            user.move_message(message, "INBOX", "Junk")

    run_scenario(user, replay_moves)
    state = shutil.copy(Path(__file__).with_name(name), tmp_path)
    user.move_message(LARGE, "Junk", "INBOX")
    user.append_messages("INBOX", NEW_SPAM, REPLY)
    user.add_flags(WAITING, "INBOX", "\\Seen")
    all_is_spam = ["--state", state, "--spam-cutoff", 0, "--ham-cutoff", 0]
    for options, summary in (["--dry-run"], "would learn"), ([], "learned"):
        assert f"{summary} 0 spam and 1 ham" in imap(user, *all_is_spam, *options).err
    assert user.list_messages("INBOX") == [OLD_SPAM, KEPT, WAITING, LARGE, REPLY]
    assert user.list_messages("Junk") == [DRAGGED, MOVED, NEW_SPAM]
    monkeypatch.setattr("spamfilter.mailbox.resolver.MIN_KEPT_SECONDS", 0)
    user.move_message(DRAGGED, "Junk", "INBOX")
    imap(user, "--state", state)
    labels = SpamFilter(model).learned_labels([WAITING, DRAGGED, MOVED, OLD_SPAM])
    assert labels == ["ham", "ham", None, None]
    assert SpamFilter(model).info().messages == {"ham": 43, "spam": 40}
    user.move_message(LARGE, "INBOX", "Junk")
    assert "learned 1 spam" in imap(user, "--state", state).err
    assert SpamFilter(model).info().messages == {"ham": 42, "spam": 41}
