"""Workers that read their own partitions: forked, and on a Dask cluster on loopback."""

import os
import re
import shutil
import signal
from contextlib import closing
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster
from samples import make_examples, make_mail, make_text, write_tree

from spamfilter import SpamFilter
from spamfilter import cluster as partitioning
from spamfilter._support import cluster as cluster_support
from spamfilter._support.workers import Workers
from spamfilter.cli import main
from spamfilter.errors import SpamFilterError
from spamfilter.model.counts import CountUpdater
from spamfilter.sources import Input, Reader
from spamfilter.sources.partitions import Partition
from spamfilter.storage.model import StoredModel

LABELS = "ham", "spam"


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def address(client):
    client.wait_for_workers(2)
    return client.scheduler.address


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    monkeypatch.setattr(partitioning, "CLUSTER_PARTITION_BYTES", 30_000)
    monkeypatch.setattr(partitioning, "LOCAL_PARTITION_BYTES", 30_000)


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    """Relative paths of a directory, a Parquet file, a CSV file and, last, an mbox of spam."""
    monkeypatch.chdir(tmp_path)
    write_tree(tmp_path / "tree", range(20))
    rows = [(make_text(label, n), label) for n in range(150) for label in LABELS]
    table = pa.table(dict(zip(("text", "label"), zip(*rows, strict=True), strict=True)))
    pq.write_table(table, "texts.parquet", row_group_size=100)
    Path("texts.csv").write_text("text,label\n" + "".join(f"{a},{b}\n" for a, b in rows))
    separator = b"From a@example.org Mon Jan  4 10:00:00 2027\n"
    messages = (separator + make_mail("spam", n % 150) + b"\n" for n in range(200))
    Path("spam.mbox").write_bytes(b"".join(messages))
    return ["tree", "texts.parquet", "texts.csv", "spam.mbox"]


@pytest.fixture
def run_command(capsys):
    def run(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run


@pytest.fixture
def client_reads(monkeypatch):
    """The partitions that this process reads."""
    partitions, read = [], Partition.read
    monkeypatch.setattr(Partition, "read", lambda self: partitions.append(self) or read(self))
    return partitions


def read_state(path):
    with closing(StoredModel(str(path), {})) as model, model.reading():
        model.verify()
        table = model.read_pooled_table()
        calls = [call._replace(time=0) for call in model.history.find_calls()]
        counts = table.keys.tolist(), table.values.tolist()
        return model.get_pooled_sizes(), model.feature_count, counts, calls, model.get_marks()


@pytest.mark.parametrize("form", [[], ["--json"], ["--json", "--explain"]])
def test_classify_equals_a_local_run(run_command, address, corpus, trained_model, form):
    Path("tree/ham/broken.gz").write_bytes(b"\x1f\x8b\x08 not gzip")
    paths = corpus[:1] if "--explain" in form else corpus
    command = "classify", *paths, "missing", "--model", trained_model, *form
    status, output, errors = expected = run_command(*command, "--jobs", 1)
    assert (status, output.count("\n") >= 40, errors.count("error")) == (1, True, 2)
    assert run_command(*command, "--scheduler", address) == expected


def test_csv_equals_a_local_run(run_command, address, corpus, client_reads):
    command = "classify", "--csv", corpus[1], corpus[2], corpus[0]
    status, output, errors = expected = run_command(*command, "--jobs", 1)
    assert (status, output.count("\n"), "other columns" in errors) == (1, 601, True)
    assert (run_command(*command, "--scheduler", address), client_reads) == (expected, [])


def test_the_client_reads_nothing_that_workers_see(run_command, address, corpus, client_reads):
    status, output, errors = run_command("classify", *corpus, "--scheduler", address)
    assert (status, output.count("\n"), client_reads) == (0, 840, [])
    assert "starter model" in errors


@pytest.mark.parametrize("is_probed", [True, False])
def test_workers_with_other_files_get_the_clients(
    run_command, address, corpus, monkeypatch, client_reads, is_probed
):
    """The path in /proc differs between processes. A worker that joins late is not probed."""
    Path("README.md").write_bytes(Path("spam.mbox").read_bytes())  # the workers have one too
    monkeypatch.setattr(partitioning, "_MAX_PROBED_INPUTS", 100 * is_probed)
    command = "classify", *(f"/proc/thread-self/cwd/{x}" for x in ("README.md", *corpus[:2]))
    expected = run_command(*command, "--jobs", 1)
    assert expected[1].count("\n") == 540
    assert run_command(*command, "--scheduler", address) == expected
    assert client_reads


def test_a_copy_is_not_taken_for_the_file(tmp_path):
    (path := tmp_path / "a").write_text("one")
    identities = partitioning._identify_files([str(path)])
    assert partitioning._has_same_files(identities)
    Path(shutil.copy2(path, tmp_path / "b")).replace(path)
    assert not partitioning._has_same_files(identities)


@pytest.mark.parametrize("method", ["weighted", "multinomial", "bernoulli"])
def test_training_equals_a_local_run(run_command, address, corpus, monkeypatch, method):
    summed, add_sums = [], CountUpdater._add_partial_sums
    monkeypatch.setattr(
        CountUpdater, "_add_partial_sums", lambda *x: summed.append(add_sums(*x)) or summed[-1]
    )
    Path("one.eml").write_bytes(make_mail("ham", 900))
    steps = [
        ["train", "--method", method, *corpus[:2], corpus[0]],
        ["train", *corpus[1:3], "--spam", corpus[3], corpus[3]],  # some known, and repeats
        ["train", "--ham", corpus[3]],  # moves
        ["undo"],
        ["train", "--spam", "one.eml"],
        ["forget", "tree"],
    ]
    for step in steps:
        outcomes = []
        for name, options in ("a.db", ["--jobs", 1]), ("b.db", ["--scheduler", address]):
            status, *streams = run_command(*step, "--model", name, *options * (step != ["undo"]))
            assert status == 0, streams
            outcomes.append((streams if step != ["undo"] else None, read_state(name)))
        assert outcomes[0] == outcomes[1], step
    assert (method == "weighted") != bool(summed and summed[0].sum() >= 300)


def test_local_workers_equal_one_process(cli, tmp_path, corpus):
    write_tree(tmp_path / "large", range(300))
    outcomes = []
    for jobs in 1, 2:
        options = "--model", f"{jobs}.db", "--jobs", jobs, *corpus[:3], "large"
        processes = [cli(command, *options) for command in ("train", "classify")]
        outcomes.append([(x.stdout, x.stderr) for x in processes] + [read_state(options[1])])
    assert outcomes[0] == outcomes[1]


def test_the_api_scores_one_snapshot_of_a_model_in_memory(address, trained_model):
    messages = [message for message, _ in make_examples(range(100, 150))] * 30
    base = SpamFilter(trained_model)
    model = SpamFilter(base=base, scheduler=address, spam_cutoff=0.9999)
    model.train(messages[0], "spam")
    expected = [model.classify(message) for message in messages[:100]] * 30
    results = model.classify_many(messages)
    first = next(results)
    model.train(messages[2], "spam")
    assert [first, *results] == expected
    assert model.classify(messages[2]) != expected[2]


def test_the_api_sums_counts_on_workers(address, tmp_path):
    pairs = [(message, int(label == "spam")) for message, label in make_examples(range(30))] * 20
    for name, scheduler in ("a.db", None), ("b.db", address):
        with SpamFilter(tmp_path / name, method="multinomial", scheduler=scheduler) as model:
            assert model.train_many(pairs).added == 1200
    assert read_state(tmp_path / "a.db") == read_state(tmp_path / "b.db")


def test_killed_workers_change_no_result(client, address, corpus):
    inputs, reader, local_reader = list(map(Input, corpus * 3)), Reader(), Reader()
    with partitioning.PartitionedInput(reader, inputs, Workers(1, address)) as partitions:
        outputs = partitions.map(list)
        items = next(outputs)
        for pid in client.run(os.getpid).values():  # all copies of the function are lost
            os.kill(pid, signal.SIGKILL)
        items += [item for output in outputs for item in output]
    assert items == list(local_reader.read(inputs))
    assert reader.notes() == local_reader.notes()


def test_workers_of_another_version_are_refused(address, monkeypatch):
    monkeypatch.setattr(cluster_support, "_get_version", lambda: "0.0.1")
    with pytest.raises(SpamFilterError, match=r"has spamfilter .*, not 0\.0\.1"):
        list(Workers(1, address).map(len, [[]]))


def test_a_lost_scheduler_is_a_clear_error():
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        outputs = Workers(1, cluster.scheduler_address).map(abs, count())
        assert next(outputs) == 0
    with pytest.raises(SpamFilterError, match="lost the connection"):
        list(outputs)


def test_one_message_imports_no_partitioning(cli, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imports = cli("classify", stdin=make_mail("ham", 1)).stderr
    assert "spamfilter.classifier" in imports
    assert not re.search(r"spamfilter\S*\.(cluster|examples|forking|partitions)", imports)
