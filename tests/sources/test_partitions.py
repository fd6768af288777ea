"""Partitions, read elsewhere and in any order, give what a local read gives."""

import gzip
import io
import os
import pickle
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sources.stores import SEPARATOR, create_mail, create_mails, to_mbox, to_tar, write, write_store

from spamfilter.errors import InputError
from spamfilter.sources import Input, Reader

MESSAGES = [create_mail(f"number {n}", "From here\n" + "words " * n + "\n") for n in range(60)]


def read_partitioned(reader, inputs, partition_bytes):
    """Also returns how many items the client read itself."""
    partitions = list(reader.split(inputs, partition_bytes=partition_bytes))
    tasks = [task for partition in partitions for _, task in partition.steps]
    copies = [pickle.loads(pickle.dumps(partition)) for partition in partitions]
    directory = os.getcwd()
    os.chdir("/")
    try:
        results = [pickle.loads(pickle.dumps(copy.read())) for copy in reversed(copies)][::-1]
        assert [copy.read()[0] for copy in copies] == [items for items, _ in results]
    finally:
        os.chdir(directory)
    for _, reports in results:
        reader.merge_reports(reports)
    client_count = sum(len(task) for task in tasks if isinstance(task, list))
    return [item for items, _ in results for item in items], client_count, len(partitions)


def assert_equals_local_read(inputs, partition_bytes=1000, **options):
    local, split = Reader(**options), Reader(**options)
    expected = list(local.read(inputs))
    items, client_count, partition_count = read_partitioned(split, inputs, partition_bytes)
    assert items == expected
    assert [[*map(type, item)] for item in items] == [[*map(type, item)] for item in expected]
    assert [getattr(item, "cells", None) for item in items] == [
        getattr(item, "cells", None) for item in expected
    ]
    assert (split.notes(), split.failures) == (local.notes(), local.failures)
    assert split.has_own_order == local.has_own_order
    return len(items), client_count, partition_count


@pytest.mark.parametrize("label", [None, "ham"])
def test_an_mbox_is_read_in_byte_ranges(label):
    deleted = b"X-Status: D\n" + create_mail()
    write(
        "box",
        to_mbox([*MESSAGES, deleted, *MESSAGES, *[deleted] * 4, create_mail(body="x" * 5000)]),
    )
    count, client_count, partition_count = assert_equals_local_read([Input("box", label)])
    assert (count, client_count) == (121 if label else 126, 0)
    assert partition_count > 20


LINES = st.sampled_from(["", "From x", ">From x", SEPARATOR.decode(), "a: b", "y" * 300])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(LINES, max_size=6), min_size=1, max_size=6), st.integers(20, 400))
def test_any_byte_ranges_find_the_same_separators(bodies, partition_bytes):
    write(
        "box", b"".join(SEPARATOR + create_mail(body="\n".join([*lines, ""])) for lines in bodies)
    )
    assert_equals_local_read([Input("box")], partition_bytes)


@pytest.mark.parametrize("needs_labels", [False, True])
def test_a_directory_is_read_in_groups_of_files(needs_labels):
    files = {f"{'ham' if n % 3 else 'spam'}/{n}": raw for n, raw in enumerate(MESSAGES)}
    files |= {"ham/7.mbox": to_mbox(MESSAGES * 2), "ham/8.gz": gzip.compress(create_mail())[:-9]}
    files |= {f"ham/{n}0.png": b"\0\0\0" for n in range(5)} | {"README": b"x", "ham/empty": b""}
    path = write_store("folder", files)
    os.symlink("absent", "c/ham/30.broken")
    inputs = [Input(path, needs_labels=needs_labels)]
    count, client_count, partition_count = assert_equals_local_read(inputs, 10_000)
    assert count >= 180
    assert client_count == 0
    assert partition_count > 10


def test_named_files_share_partitions():
    inputs = [Input(write(f"{n}.eml", raw), "spam") for n, raw in enumerate(MESSAGES)]
    assert assert_equals_local_read([Input("absent"), *inputs], 1 << 20) == (60, 0, 1)


@pytest.mark.parametrize("keeps_cells", [False, True])
def test_parquet_is_read_in_row_ranges(keeps_cells):
    pandas = pytest.importorskip("pandas")
    labels = [None if n % 97 == 0 else n % 2 for n in range(900)]
    frame = pandas.DataFrame({"text": [f"note: row {n}" for n in range(900)], "label": labels})
    frame.to_parquet("t.parquet", row_group_size=400)
    inputs = [Input("t.parquet", needs_labels=True)]
    count, client_count, partition_count = assert_equals_local_read(
        inputs, 5000, keeps_cells=keeps_cells
    )
    assert (count, client_count) == (890, 0)
    assert partition_count > 3


def test_the_client_reads_archives_accounts_and_text_tables():
    write("a.tar", to_tar(create_mails("ham/1", "spam/2", "README")))
    write_store("folder", create_mails("cur/1:2,S", "cur/2:2,", ".Junk/cur/3:2,"))
    write("t.csv", "label,text\n" + "1,buy it now\n0,see you\n,no label\n" * 50)
    inputs = [Input(path, needs_labels=True) for path in ("a.tar", "c", "t.csv")]
    assert assert_equals_local_read(inputs)[:2] == (104, 104)
    assert assert_equals_local_read(inputs[2:], keeps_cells=True)[:2] == (100, 100)


def test_the_client_reads_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(to_mbox(MESSAGES))))
    items, client_count, _ = read_partitioned(Reader(), [Input("-")], 1000)
    assert (items[-1].source, client_count) == ("-#60", 60)


def test_a_corpus_without_labels_is_rejected():
    with pytest.raises(InputError, match="no labelled messages"):
        read_partitioned(
            Reader(), [Input(write_store("folder", create_mails("1", "2")), None, True)], 1000
        )
