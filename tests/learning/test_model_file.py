import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from samples import make_examples, make_mail, write_tree

from spamfilter import ModelError, SpamFilter

PROBE = make_mail("spam", 999)
ODD = (
    "Content-Type: text/html\n\n"
    '<p>Grüße 免费 internationalization £10</p><a href="http://a.example/b">c</a>'
)
# Dies as a learner might in mid-commit: some changes are in the file, and the journal is beside it.
DYING_WRITER = """
import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1])
connection.execute("PRAGMA cache_size = 1")
connection.execute("UPDATE blobs SET data = zeroblob(50000)")
os.kill(os.getpid(), 9)
"""


@pytest.fixture
def path(trained_model):
    # Not under tmp_path, which other users cannot enter.
    with tempfile.TemporaryDirectory() as folder:
        yield Path(shutil.copy(trained_model, folder))


def get_state(path):
    with SpamFilter(path) as model:
        return model.info(verify=True).messages, model.classify(PROBE).score


def kill_a_writer(path):
    before = path.read_bytes()
    done = subprocess.run([sys.executable, "-c", DYING_WRITER, path], check=False)
    assert done.returncode == -signal.SIGKILL
    assert path.read_bytes() != before


def test_the_file_is_private_and_holds_no_text(trained_model):
    assert trained_model.stat().st_mode & 0o777 == 0o600
    assert not any(word in trained_model.read_bytes() for word in (b"winner", b"example.org"))


def test_a_killed_writer_leaves_the_earlier_state(path):
    before = get_state(path)
    kill_a_writer(path)
    assert get_state(path) == before


@pytest.mark.skipif(os.geteuid() != 0, reason="becoming another user needs root")
@pytest.mark.parametrize("after_a_kill", [False, True])
def test_a_read_only_user_can_classify(path, after_a_kill):
    before = get_state(path)
    path.parent.chmod(0o755)
    path.chmod(0o644)
    if after_a_kill:
        kill_a_writer(path)
    os.seteuid(65534)
    try:
        assert get_state(path) == before
        with pytest.raises(ModelError, match="no permission to write"):
            SpamFilter(path).train(PROBE, "spam")
    finally:
        os.seteuid(0)


def test_a_full_disk_leaves_the_earlier_state(path, cli, tmp_path):
    before, limit = get_state(path), path.stat().st_size + 8192
    corpus = write_tree(tmp_path / "more", range(100, 300))

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = cli("train", corpus, "--model", path, status=1, preexec_fn=limit_files)
    assert "cannot use the model" in done.stderr
    assert get_state(path) == before


def test_racing_learners_all_count(cli, tmp_path):
    path = tmp_path / "new" / "model"

    def learn(example):
        cli("train", f"--{example[1]}", "-", "--model", path, stdin=example[0])

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(learn, make_examples(range(8))))
    assert get_state(path)[0] == {"ham": 8, "spam": 8}


def test_readers_work_while_a_learner_holds_the_file(path):
    before = get_state(path)
    writer = SpamFilter(path)._model
    with writer.writing():
        writer._database.write(-1, bytes(10_000_000))
        assert get_state(path) == before


def test_an_open_model_follows_other_learners_and_replacements(path, trained_model):
    before = get_state(path)[1]
    with SpamFilter(path) as watcher:
        assert watcher.classify(PROBE).score == before
        SpamFilter(path).train(PROBE, "ham")
        assert watcher.classify(PROBE).score < 0
        path.unlink()
        shutil.copy(trained_model, path)
        assert watcher.classify(PROBE).score == before


def run_sql(statement):
    def change(path):
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(statement)

    return change


def flip_bytes(path):
    data = bytearray(path.read_bytes())
    for place in range(4096 + 3000, len(data), 4096):
        data[place] ^= 0x55
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(make_mail("ham", 1)), "not a spamfilter model"),
        (lambda path: path.write_bytes(b"x"), "not a spamfilter model"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9000]), "damaged"),
        (flip_bytes, "damaged"),
        (run_sql("PRAGMA application_id = 0"), "not a spamfilter model"),
        (run_sql("PRAGMA user_version = 99"), "newer"),
    ],
)
def test_a_bad_file_gets_a_clear_error_and_is_left_alone(path, cli, spoil, message):
    spoil(path)
    before = path.read_bytes()
    for command in ["info"], ["classify"], ["train", "--ham", "-"]:
        assert message in cli(*command, "--model", path, stdin=PROBE, status=1).stderr
    assert path.read_bytes() == before


def test_a_model_path_may_be_a_link_but_not_a_folder(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    SpamFilter(tmp_path / "link").train(PROBE, "spam")
    assert SpamFilter(tmp_path / "target").info().messages == {"spam": 1}
    with pytest.raises(ModelError, match="regular file"):
        SpamFilter(tmp_path).train(PROBE, "spam")


def test_a_model_of_the_first_format_opens_whole(tmp_path):
    """Its messages are found only if their digests are what they were then."""
    model = SpamFilter(shutil.copy(Path(__file__).with_name("format-1.db"), tmp_path))
    assert model.info(verify=True).messages == {"ham": 2, "spam": 2}
    assert model.classify(PROBE).score > 0
    messages = [message for message, _ in make_examples(range(1))]
    assert model.forget_many([*messages, "ok", ODD]) == 4
    assert model.info().features == 0
