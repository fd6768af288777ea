"""Stores as Dovecot writes them when told to compress or encrypt, or to use its own format."""

import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from sources.stores import create_mail, get_contents, write

MESSAGES = [
    create_mail("short"),
    create_mail("several blocks", "".join(f"line {n}\n" for n in range(30_000))),
]
NOBODY = 65534


@pytest.fixture
def save():
    """Have `doveadm` save the messages with some settings, and return the store's folder."""
    if not shutil.which("doveadm"):
        pytest.skip("needs Dovecot")
    with tempfile.TemporaryDirectory() as home:
        as_user = {}
        if Path(home).stat().st_uid == 0:  # Dovecot keeps no mail for root
            shutil.chown(home, NOBODY, NOBODY)
            as_user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}

        def save_store(kind, settings=""):
            config = f"base_dir = {home}/run\nstats_writer_socket_path =\nssl = no\n"
            write(f"{home}/conf", f"{config}mail_location = {kind}:{home}/mail\n{settings}\n")
            command = [shutil.which("doveadm"), "-c", f"{home}/conf", "save"]
            for message in MESSAGES:
                user = {"USER": "nobody", "HOME": home}
                subprocess.run(command, input=message, env=user, cwd=home, check=True, **as_user)
            return Path(home, "mail")

        yield save_store


@pytest.mark.parametrize("method", ["gz", "bz2", "zstd", "lz4"])
def test_compressed_maildirs(reader, save, method):
    folder = save("maildir", f"mail_plugins = zlib\nplugin {{\nzlib_save = {method}\n}}")
    largest = max((folder / "new").iterdir(), key=lambda path: path.stat().st_size)
    assert largest.stat().st_size < len(MESSAGES[1])
    assert sorted(get_contents(reader.as_label(folder, "ham"))) == sorted(MESSAGES)
    assert not reader.failures

    largest.write_bytes(largest.read_bytes()[:-20])
    list(reader.messages(folder))
    [failure] = reader.failures
    assert "truncated" in failure


@pytest.mark.parametrize("kind", ["sdbox", "mdbox"])
def test_dbox_is_rejected_by_name(reader, save, kind):
    folder = save(kind)
    assert [*reader.as_label(folder, "ham"), *reader.labelled(folder)] == []
    assert reader.failures
    assert all("dbox store" in failure and "doveadm" in failure for failure in reader.failures)


def test_encrypted_mail_is_rejected_by_name(reader, save):
    make_key = "openssl ecparam -name prime256v1 -genkey | openssl pkey -pubout | base64 -w0"
    key = subprocess.check_output(make_key, shell=True, text=True)
    plugin = f"mail_crypt_save_version = 2\nmail_crypt_global_public_key = {key}"
    folder = save("maildir", f"mail_plugins = mail_crypt\nplugin {{\n{plugin}\n}}")
    assert list(reader.as_label(folder, "ham")) == []
    assert ["mail_crypt" in failure for failure in reader.failures] == [True, True]


@pytest.mark.parametrize("path", ["box", "box/cur", "box/cur/1:2,S"])
def test_noise_in_a_maildir_is_not_learned(reader, path):
    write("box/cur/1:2,S", random.Random(0).randbytes(200))
    assert list(reader.as_label(path, "ham")) == []
    assert "not mail" in reader.failures[0]
