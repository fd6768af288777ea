from pathlib import Path

import pytest

from spamfilter.tabular import read_table


@pytest.fixture(scope="session")
def tables():
    return Path(__file__).resolve().parents[2] / "corpora" / "tables"


@pytest.fixture(scope="session")
def weather(tables):
    return read_table(tables / "weather.nominal.arff")


@pytest.fixture(scope="session")
def numeric_weather(tables):
    return read_table(tables / "weather.numeric.arff")


@pytest.fixture
def save_text(tmp_path):
    """Save text as a file, and give its path."""

    def save(text, encoding="utf-8", name="table.txt"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.fixture
def parse_table(save_text):
    return lambda text, **options: read_table(save_text(text), **options)
