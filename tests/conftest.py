import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings
from samples import make_examples

from spamfilter import SpamFilter

ROOT = Path(__file__).resolve().parent.parent

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def model_path(tmp_path, monkeypatch):
    """Where the default model lives, so that no test touches the user's own."""
    data = tmp_path / "user-data"
    monkeypatch.setenv("XDG_DATA_HOME", str(data))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user-config"))
    monkeypatch.delenv("SPAMFILTER_MODEL", raising=False)
    return data / "spamfilter" / "model.db"


@pytest.fixture(scope="session")
def cli():
    """Run the real command in a new process; check its exit status and that it did not crash."""

    def run(*args, stdin=None, status=0, text=True, **options):
        command = [sys.executable, "-m", "spamfilter", *map(str, args)]
        data = stdin.encode() if isinstance(stdin, str) else stdin or b""
        done = subprocess.run(command, input=data, capture_output=True, check=False, **options)
        done.stderr = done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        if text:
            done.stdout = done.stdout.decode()
        return done

    return run


@pytest.fixture(scope="session")
def trained_model(tmp_path_factory):
    """The path of a model that is ready to give verdicts. Copy it before changing it."""
    path = tmp_path_factory.mktemp("trained") / "model.db"
    with SpamFilter(path) as model:
        model.train_many(make_examples(range(40)))
    return path


@pytest.fixture(scope="session")
def corpora():
    """The folder of public corpora, which are not part of the project."""
    folder = Path(os.environ.get("SPAMFILTER_CORPORA", ROOT.parent / "shared" / "corpora"))
    if not folder.is_dir():
        pytest.skip("the public corpora are absent; set SPAMFILTER_CORPORA")
    return folder


@pytest.fixture(scope="session")
def unpacked(corpora, tmp_path_factory):
    """Unpack a public corpus by name, once."""
    folder = tmp_path_factory.mktemp("corpora")

    def unpack(name):
        if not (folder / name).exists():
            with tarfile.open(corpora / f"{name}.tar.xz") as archive:
                archive.extractall(folder, filter="data")
        return folder / name

    return unpack
