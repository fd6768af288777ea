"""backup and restore: damaged files, killed processes, and a server's directory of users."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from samples import make_examples, make_mail

from spamfilter import SpamFilter

PROBE = make_mail("spam", 900)


def compute_score(path):
    with SpamFilter(path) as model:
        model.info(verify=True)
        return model.classify(PROBE).score


def train_more(path, start=100, **options):
    with SpamFilter(path, **options) as model:
        model.train_many(make_examples(range(start, start + 30)))


def flip_blob_byte(path):
    """Damage that only the model's checksums detect."""
    with closing(sqlite3.connect(path)) as connection, connection:
        query = "SELECT id, data FROM blobs ORDER BY length(data) DESC"
        blob_id, data = connection.execute(query).fetchone()
        damaged = bytes([data[0] ^ 1]) + data[1:]
        connection.execute("UPDATE blobs SET data = ? WHERE id = ?", (damaged, blob_id))


DAMAGES = {
    "missing": Path.unlink,
    "empty": lambda path: os.truncate(path, 0),
    "one byte": lambda path: os.truncate(path, 1),
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "zeroed header": lambda path: path.write_bytes(bytes(100) + path.read_bytes()[100:]),
    "flipped byte": flip_blob_byte,
}


@pytest.fixture
def backup_path(tmp_path, trained_model, model_path):
    """A backup of the default model, which has since learned more."""
    model_path.parent.mkdir(parents=True)
    shutil.copy(trained_model, model_path)
    train_more(model_path)
    (tmp_path / "backups").mkdir()
    return Path(shutil.copy(trained_model, tmp_path / "backups" / "model.db"))


def leave_hot_journal(path):
    script = """import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1])
connection.execute("PRAGMA cache_size = 1")
connection.execute("UPDATE blobs SET data = zeroblob(100000)")
os._exit(0)"""
    subprocess.run([sys.executable, "-c", script, path], check=True)
    assert os.path.getsize(f"{path}-journal")


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_model_is_not_backed_up_but_can_be_restored(cli, model_path, backup_path, damage):
    content = backup_path.read_bytes()
    DAMAGES[damage](model_path)
    cli("backup", backup_path, status=1)
    assert backup_path.read_bytes() == content
    assert os.listdir(backup_path.parent) == ["model.db"]
    cli("restore", backup_path)
    assert compute_score(model_path) == compute_score(backup_path)
    assert model_path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_backup_is_not_restored(cli, model_path, backup_path, damage):
    content = model_path.read_bytes()
    DAMAGES[damage](backup_path)
    assert str(backup_path) in cli("restore", backup_path, status=1).stderr
    assert model_path.read_bytes() == content


def test_a_killed_backup_leaves_no_partial_file(model_path, backup_path):
    """With its default action, SIGXFSZ kills the process in the middle of the write."""
    content = backup_path.read_bytes()
    script = """import resource, signal, sys
from spamfilter.cli import main
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (10000, 10000))
main(sys.argv[1:])"""
    command = [sys.executable, "-B", "-c", script, "backup", backup_path]
    assert subprocess.run(command, check=False).returncode == -signal.SIGXFSZ
    assert os.listdir(backup_path.parent) == ["model.db"]
    assert backup_path.read_bytes() == content


@pytest.mark.parametrize("damage", [None, "missing", "empty", "zeroed header"])
def test_a_hot_journal_is_not_replayed_into_the_restored_model(
    cli, model_path, backup_path, damage
):
    leave_hot_journal(model_path)
    if damage:
        DAMAGES[damage](model_path)
    cli("restore", backup_path)
    assert compute_score(model_path) == compute_score(backup_path)


def test_an_orphaned_journal_is_not_replayed_into_a_new_backup(cli, model_path, backup_path):
    leave_hot_journal(backup_path)
    backup_path.unlink()
    cli("backup", backup_path)
    assert compute_score(backup_path) == compute_score(model_path)


def test_restore_waits_for_a_reader_which_then_sees_the_backup(model_path, backup_path):
    command = [sys.executable, "-m", "spamfilter", "restore", backup_path]
    replaced_path = Path(f"{model_path}.replaced")
    with SpamFilter(model_path) as model:
        with model.reading():
            earlier_score = model.classify(PROBE).score
            process = subprocess.Popen(command)
            while not replaced_path.exists():
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.1)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.3)
            assert model.classify(PROBE).score == earlier_score
        assert process.wait(60) == 0
        assert model.classify(PROBE).score == compute_score(backup_path) != earlier_score
    assert compute_score(replaced_path) == earlier_score


def test_restoring_the_replaced_file_reverts_a_restore(cli, model_path, backup_path):
    earlier_score = compute_score(model_path)
    cli("restore", backup_path)
    cli("restore", f"{model_path}.replaced")
    assert compute_score(model_path) == earlier_score


def test_restore_rejects_other_databases_and_the_model_itself(
    cli, tmp_path, model_path, backup_path
):
    with closing(sqlite3.connect(other_path := tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE notes (text)")
    content = other_path.read_bytes()
    cli("restore", backup_path, "--model", other_path, status=1)
    assert other_path.read_bytes() == content
    assert "the model itself" in cli("restore", model_path, status=1).stderr


def test_a_directory_of_users(cli, tmp_path, model_path, backup_path):
    users, copy = tmp_path / "users", tmp_path / "copy"
    with SpamFilter(model_path) as base:
        for start, name in enumerate(["alice", "bob"], 5):
            train_more(users / f"{name}.db", start * 100, base=base)
        with SpamFilter(users / "alice.db", base=base) as model:
            expected_score = model.classify(PROBE).score
    assert "--users" in cli("backup", "--model", users, copy, status=1).stderr
    cli("backup", "--users", users, copy)
    shutil.rmtree(users)
    model_path.unlink()
    cli("restore", "--users", users, copy)
    assert sorted(os.listdir(users)) == ["alice.db", "bob.db"]
    output = cli("classify", "--json", "--model", users / "alice.db", stdin=PROBE).stdout
    assert json.loads(output)["score"] == pytest.approx(expected_score)

    os.truncate(users / "alice.db", 0)
    done = cli("backup", "--users", users, copy, status=1)
    assert "alice.db" in done.stderr
    assert "bob.db" in done.stdout
    flip_blob_byte(copy / "users" / "bob.db")
    cli("restore", "--users", users, copy, status=1)
    assert (users / "alice.db").stat().st_size == 0


def test_a_user_model_without_the_path_of_its_base_gets_a_note(cli, model_path):
    base = SpamFilter()
    base.train_many(make_examples(range(30)))
    train_more(model_path, base=base)
    assert "path is unknown" in cli("classify", stdin=PROBE).stderr
    assert "path is unknown" in cli("info").stderr
