import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from delivery.dovecot import PASSWORD, Dovecot
from delivery.programs import Spamd

from spamfilter.cli import main


@contextmanager
def _open_folder():
    """Unlike pytest's, short enough for a socket's path and open to the servers' own users."""
    with tempfile.TemporaryDirectory(prefix="sf", dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def public_directory():
    with _open_folder() as folder:
        yield folder


@pytest.fixture
def model(trained_model, model_path):
    """A ready model of the test's own, at the default path."""
    model_path.parent.mkdir(parents=True)
    shutil.copy(trained_model, model_path)
    return model_path


@pytest.fixture
def serve(public_directory, monkeypatch):
    """Start servers, by default on a socket in `public_directory`."""
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(public_directory))
    servers = []

    def start(*args):
        servers.append(Spamd(public_directory / f"serve{len(servers)}.log", *args))
        servers[-1].wait_until_listening()
        return servers[-1]

    yield start
    for server in servers:
        server.process.kill()
        server.process.wait()
        assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="session")
def spamd(trained_model):
    """One server for the tests that change nothing."""
    with _open_folder() as folder:
        args = ["--socket", folder / "s", "--socket-mode", "666", "--model", trained_model]
        server = Spamd(folder / "log", *args)
        with server.process:
            try:
                server.wait_until_listening()
                yield server
            finally:
                server.process.kill()


@pytest.fixture(scope="session")
def dovecot():
    with _open_folder() as folder, Dovecot(folder) as server:
        yield server


@pytest.fixture(scope="session")
def legacy_dovecot():
    """With neither MOVE nor IDLE."""
    extra = "imap_capability = IMAP4rev1 UIDPLUS"
    with _open_folder() as folder, Dovecot(folder, extra) as server:
        yield server


@pytest.fixture
def user(dovecot):
    return dovecot.create_user()


@pytest.fixture
def imap(monkeypatch, capsys):
    """Run `spamfilter imap` as a user, in this process for speed; return what it printed."""
    monkeypatch.setenv("SPAMFILTER_IMAP_PASSWORD", PASSWORD)
    monkeypatch.delenv("SPAMFILTER_IMAP_TOKEN", raising=False)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(user, *args, status=0, plain=True):
        account = ["--host", "localhost", "--user", user.name]
        route = ["--no-tls", "--port", user.server.port] if plain else []
        outcome = main(["imap", *map(str, [*account, *route, *args])])
        output = capsys.readouterr()
        assert outcome == status, output.err
        assert "horse" not in output.out + output.err
        return output

    return run
