import pytest

from spamfilter.sources import Reader


@pytest.fixture
def reader():
    return Reader()


@pytest.fixture(autouse=True)
def _enter_empty_directory(tmp_path, monkeypatch):
    """So that sources are short relative paths."""
    monkeypatch.chdir(tmp_path)
