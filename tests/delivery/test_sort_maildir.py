"""`sort` on Maildirs as mail programs, mbsync and notmuch keep them."""

import gzip
import mailbox
import os
import resource
import subprocess
from datetime import datetime
from types import SimpleNamespace

import pytest
from delivery.dovecot import PASSWORD
from delivery.programs import DOCS, SPAMFILTER, run, wait_until
from samples import make_mail

from spamfilter import SpamFilter
from spamfilter.cli import main

SPAM, OTHER_SPAM, HAM = make_mail("spam", 100), make_mail("spam", 101), make_mail("ham", 100)
_MBSYNC = """
IMAPStore far
Host 127.0.0.1
Port {user.server.port}
User {user.name}
PassCmd "cat {root}.password"
SSLType None
AuthMechs LOGIN

MaildirStore near
Inbox {root}/INBOX
Path {root}/
SubFolders Verbatim
{extra}

Channel all
Far :far:
Near :near:
Patterns *
Create Both
Expunge Both
SyncState *
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / "Mail").mkdir()
    return tmp_path / "Mail"


@pytest.fixture
def sort(root, model, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*args, status=0):
        outcome = main(["sort", str(root), *args])
        log = capsys.readouterr().err
        assert outcome == status, log
        return log

    return run


@pytest.fixture(params=[("", ".Junk"), ("INBOX", "Junk"), ("Inbox", "[Gmail]/Spam")])
def folders(request, root):
    return [create_maildir(root / name) for name in request.param]


@pytest.fixture
def inbox(root, sort):
    """With a Junk folder in it, after a first run."""
    create_maildir(root / ".Junk")
    create_maildir(root)
    sort()
    return root


def create_maildir(folder):
    for name in "cur", "new", "tmp":
        (folder / name).mkdir(parents=True)
    return folder


def list_files(folder):
    return sorted(path for name in ("cur", "new") for path in (folder / name).iterdir())


def test_a_move_keeps_the_file_and_its_flags_but_not_its_uid(folders, sort):
    inbox, junk = folders
    sort()
    source = inbox / "cur" / "1.a.host,S=9,U=7:2,FS"
    source.write_bytes(SPAM)
    (inbox / "new" / os.fsdecode(b"2.\xff.host")).write_bytes(OTHER_SPAM)
    (inbox / "cur" / "3.c.host:2,T").write_bytes(make_mail("spam", 102))
    inode = source.stat().st_ino
    assert "moved 2" in sort()
    read, unread = list_files(junk)
    assert (read.stat().st_ino, read.name[:12], read.name[-5:]) == (inode, "1.a.host,S=9", ":2,FS")
    assert ",U=" not in read.name
    assert (unread.parent.name, unread.read_bytes()) == ("new", OTHER_SPAM)


def test_the_unsure_folder_is_created_in_the_layout_of_the_tree(root, folders, sort):
    sort("--unsure", "Unsure")
    assert list_files(root / (".Unsure" if folders[0] == root else "Unsure")) == []


def test_renaming_does_not_make_old_mail_new(folders, sort):
    inbox, junk = folders
    (inbox / "new" / "1.host").write_bytes(SPAM)
    sort()
    (inbox / "new" / "1.host").rename(inbox / "cur" / "1.host,U=4:2,F")
    sort()
    assert list_files(junk) == []


@pytest.mark.parametrize("keeps_name", [True, False])
def test_a_rescue(inbox, sort, model, keeps_name):
    (inbox / "new" / "1.host").write_bytes(SPAM)
    sort()
    (path,) = list_files(inbox / ".Junk")
    path.rename(inbox / "new" / (path.name if keeps_name else "2.host"))
    assert "1 ham; moved 0" in sort()
    assert "0 ham; moved 0" in sort("--sweep")


def test_files_that_are_compressed_or_unreadable(inbox, sort):
    for number, content in enumerate(
        [b"\0\1\2" * 50, b"", gzip.compress(SPAM), gzip.compress(HAM)]
    ):
        (inbox / "new" / f"{number}.host").write_bytes(content)
    log = sort(status=1)
    assert (log.count("cannot read"), "moved 1" in log) == (2, True)
    (inbox / "new" / "1.host").write_bytes(OTHER_SPAM)
    assert "moved 1" in sort(status=1)


def test_a_move_that_fails_is_tried_again(inbox, sort):
    (inbox / "new" / "1.host").write_bytes(SPAM)
    (inbox / "dovecot-uidlist").touch()
    (inbox / ".Junk" / "dovecot-uidlist.lock").touch()
    assert "cannot move" in sort(status=1)
    (inbox / ".Junk" / "dovecot-uidlist.lock").unlink()
    assert "moved 1" in sort()


def test_a_stale_lock_is_overridden_and_keywords_are_case_insensitive(inbox, sort):
    (inbox / "cur" / "1.host:2,a").write_bytes(SPAM)
    (inbox / "dovecot-keywords").write_text("0 Work\n")
    (keywords := inbox / ".Junk" / "dovecot-keywords").write_text("0 $junk\n1 WORK\n")
    (lock := inbox / ".Junk" / "dovecot-uidlist.lock").touch()
    os.utime(lock, (lock.stat().st_mtime - 121,) * 2)
    sort()
    assert keywords.read_text() == "0 $junk\n1 WORK\n2 $SpamfilterMoved\n"
    assert list_files(inbox / ".Junk")[0].name.endswith(":2,abc")


def test_new_mail_is_seen_where_ctime_is_the_creation_time(inbox, sort, monkeypatch):
    def stat_as_on_windows(path, **options):
        status = stat(path, **options)
        fields = {name: getattr(status, name) for name in dir(status) if name.startswith("st_")}
        is_inside = str(path).startswith(str(inbox))
        return SimpleNamespace(**fields | {"st_ctime_ns": 10**18}) if is_inside else status

    stat = os.stat
    monkeypatch.setattr(os, "stat", stat_as_on_windows)
    sort()
    (inbox / "new" / "1.host").write_bytes(SPAM)
    assert "moved 1" in sort()


def test_folders_that_are_not_one_account(root, sort, model):
    assert "no inbox" in sort(status=1)
    create_maildir(root / "work" / "INBOX")
    assert f"{root}/work/" in sort(status=1)
    create_maildir(root / "INBOX")
    assert "--junk. The account has: INBOX, work/INBOX" in sort(status=1)


def test_watching(inbox, model):
    with subprocess.Popen([*SPAMFILTER, "sort", "--watch", inbox]) as watcher:
        try:
            for count, message in enumerate([SPAM, OTHER_SPAM], 1):
                mailbox.Maildir(inbox).add(message)
                wait_until(lambda count=count: len(list_files(inbox / ".Junk")) == count)
        finally:
            watcher.terminate()
    assert watcher.returncode == 0


def test_a_watcher_survives_a_full_disk_and_a_typo_in_a_list(inbox, model):
    def set_file_size_limit(limit):
        resource.prlimit(watcher.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

    def wait_for_line(text):
        assert any(text in line for line in watcher.stderr)

    command = [*SPAMFILTER, "sort", "--watch", inbox]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as watcher:
        try:
            (model.parent / "allow.txt").write_text("ann\n")
            mailbox.Maildir(inbox).add(SPAM)
            wait_for_line("line 1")
            wait_for_line("moved 1")
            set_file_size_limit(0)
            mailbox.Maildir(inbox).add(OTHER_SPAM)
            wait_for_line("retrying in")
            set_file_size_limit(resource.RLIM_INFINITY)
            wait_for_line("moved 1")
        finally:
            watcher.terminate()
    assert (watcher.returncode, len(list_files(inbox / ".Junk"))) == (0, 2)


@pytest.fixture
def sync_and_sort(user, root, sort):
    def run_two_cycles(setting="", store_setting=""):
        config.write_text(_MBSYNC.format(user=user, root=root, extra=store_setting) + setting)
        for _ in range(2):
            process = run("mbsync", "-c", config, "-a")
            assert process.returncode == 0, process.stderr
            sort()

    config = root.with_suffix(".conf")
    root.with_suffix(".password").write_text(PASSWORD + "\n")
    return run_two_cycles


@pytest.mark.parametrize(
    ("setting", "trace"), [("CopyArrivalDate yes\n", b""), ("", b"Received: by mx; 1 Feb 2020\n")]
)
def test_mbsync_brings_a_second_copy_as_the_first_leaves_junk(
    user, sync_and_sort, model, setting, trace
):
    sync_and_sort(setting)
    user.append_messages("INBOX", SPAM, OTHER_SPAM, arrived=datetime(2020, 1, 1))
    sync_and_sort(setting)
    deleted, rescued = sorted(user.list_messages("Junk"), key=lambda raw: b"<101@" in raw)
    user.delete_message(deleted, "Junk")
    user.append_messages("INBOX", trace + SPAM, arrived=datetime(2020, 2, 1))
    user.move_message(rescued, "Junk", "INBOX")
    sync_and_sort(setting)
    assert SpamFilter(model).learned_labels([trace + SPAM, OTHER_SPAM]) == [None, "ham"]
    assert (len(user.list_messages("INBOX")), len(user.list_messages("Junk"))) == (1, 1)


def test_mbsync(user, root, sync_and_sort, model):
    old = [make_mail("spam", 102), make_mail("spam", 103)]
    user.append_messages("Junk", *old)  # so that the inbox's UIDs are taken in Junk
    sync_and_sort()
    user.append_messages("INBOX", SPAM, OTHER_SPAM, HAM, flags=["\\Flagged"])
    sync_and_sort()
    assert user.list_messages("INBOX") == [HAM]
    assert [flags for _, flags in user.list_flags("Junk")] == [set()] * 2 + [{b"\\Flagged"}] * 2
    assert len(list_files(root / "Junk")) == 4
    user.move_message(
        next(raw for raw in user.list_messages("Junk") if b"<100@" in raw), "Junk", "INBOX"
    )
    sync_and_sort()
    assert (len(user.list_messages("INBOX")), len(user.list_messages("Junk"))) == (2, 3)
    labels = SpamFilter(model).learned_labels([*old, SPAM, OTHER_SPAM])
    assert labels == ["spam", "spam", "ham", None]


def test_mbsync_placeholders_are_neither_moved_nor_learned(user, root, sync_and_sort, model):
    large, large_junk = SPAM * 40, OTHER_SPAM * 40
    sync_and_sort(store_setting="MaxSize 5k")
    (model.parent / "block.txt").write_text("@spam-host.example\n")
    user.append_messages("INBOX", large)
    user.append_messages("Junk", large_junk)
    user.append_messages("Archive", HAM * 40, flags=["\\Seen"])
    sync_and_sort(store_setting="MaxSize 5k")
    (stub,) = list_files(root / "INBOX")
    assert b"[placeholder]" in stub.read_bytes()
    assert (user.list_messages("INBOX"), user.list_messages("Junk")) == ([large], [large_junk])
    assert SpamFilter(model).info().messages == {"ham": 40, "spam": 40}
    user.add_flags(large, "INBOX", "\\Flagged")  # requests the whole message
    for _ in range(2):
        sync_and_sort(store_setting="MaxSize 5k")
    assert user.list_messages("INBOX") == []
    assert user.list_messages("Junk")[1].endswith(large[-5000:])


def test_no_unsure_folder_is_created_that_mbsync_would_not_upload(root, sync_and_sort, sort):
    sync_and_sort()
    assert "on the server" in sort("--unsure", "Unsure", status=1)
    assert not (root / "Unsure").exists()


def test_notmuch(inbox, sort, model, tmp_path):
    def run_notmuch(*args):
        process = run("notmuch", f"--config={config}", *args)
        assert process.returncode == 0, process.stderr
        return process.stdout.decode().strip()

    config = tmp_path / "notmuch"
    config.write_text(f"[database]\npath={inbox}\n")
    mailbox.Maildir(inbox).add(SPAM)
    run_notmuch("new")
    run_notmuch("tag", "+mine", "*")
    sort()
    run_notmuch("new")
    assert run_notmuch("count", "folder:.Junk", "tag:mine", "tag:unread") == "1"
    run_notmuch("tag", "-unread", "*")
    assert list_files(inbox / ".Junk")[0].name.endswith(":2,S")
    assert "learned 0 spam and 0 ham" in sort()


def test_train_takes_no_ham_from_a_trash_with_an_unknown_name(root, cli):
    create_maildir(root)
    for folder, label in (".Sbwriel", "spam"), (".Gwaith", "ham"):
        create_maildir(root / folder)
        for path in (DOCS.parent / "corpora/mail" / label).iterdir():
            (root / folder / "cur" / f"{path.stem}:2,S").write_bytes(path.read_bytes())
    process = cli("train", root)
    assert "the model has 3 ham" in process.stdout
    assert "3 skipped (in a folder that is mostly spam)" in process.stderr
