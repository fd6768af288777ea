import gzip
import os
import random
import tarfile

import pytest
from sources.stores import (
    create_mail,
    create_mails,
    get_contents,
    to_mbox,
    to_tar,
    to_zip,
    write,
    write_store,
)

from spamfilter.sources import compression

NOISY = {
    f"{n:02}": create_mail(body=random.Random(n).randbytes(3000).hex() + "\n") for n in range(20)
}


@pytest.mark.parametrize("kind", ["tar", "tar.gz", "tar.bz2", "tar.xz", "zip"])
def test_members_of_any_size(reader, kind):
    big = create_mail(body="line\n" * 200_000)
    path = write_store(kind, {"./d/b": to_mbox([create_mail(), big]), "../d/a": big})
    expected = [(f"{path}!d/a", big), (f"{path}!d/b#1", create_mail()), (f"{path}!d/b#2", big)]
    assert [item[:2] for item in reader.messages(path)] == expected
    assert (os.listdir(), reader.failures) == ([path], [])


@pytest.mark.parametrize(
    "data",
    [to_tar(NOISY), to_tar(NOISY, "gz"), gzip.compress(to_mbox(NOISY.values()))],
    ids=["tar", "tar.gz", "mbox.gz"],
)
def test_what_precedes_the_corruption_is_read(reader, data):
    write("cut", data[: len(data) // 2])
    assert get_contents(reader.messages("cut"))[:5] == list(NOISY.values())[:5]
    [failure] = reader.failures
    assert failure.startswith("cut: corrupt or truncated")


def test_a_tar_cut_between_members(reader):
    write("cut.tar", to_tar(create_mails("a", "b"))[:1024])
    assert get_contents(reader.messages("cut.tar")) == [create_mail("a")]
    assert "truncated" in reader.failures[0]


def test_a_zip_without_its_end(reader):
    assert list(reader.messages(write("cut.zip", to_zip(NOISY)[:-40]))) == []
    assert "truncated" in reader.failures[0]


def test_a_corrupt_zip_member_does_not_affect_the_others(reader):
    data = bytearray(to_zip(NOISY))
    data[500] ^= 0xFF
    assert get_contents(reader.messages(write("a.zip", data))) == list(NOISY.values())[1:]
    assert reader.failures[0].startswith("a.zip!00: corrupt")


def test_hard_links_are_read_and_symbolic_ones_reported(reader):
    write("c/a", create_mail())
    os.link("c/a", "c/b")
    os.symlink("a", "c/s")
    with tarfile.open("c.tar", "w") as archive:
        archive.add("c")
    assert get_contents(reader.messages("c.tar")) == [create_mail(), create_mail()]
    assert reader.notes()[1] == "c.tar: 1 skipped (not a regular file): c.tar!c/s"


def test_nesting_is_bounded(reader):
    data = create_mail()
    for _ in range(7):
        data = to_zip({"inner": data, "note": create_mail()})
    assert len(list(reader.messages(write("deep.zip", data)))) == 6
    assert "nested more than 6" in reader.failures[0]


def test_a_bomb_is_one_failure_and_does_not_affect_other_files(reader, monkeypatch):
    monkeypatch.setattr(compression, "FREE_BYTES", 1 << 20)
    inner = to_zip({str(n): create_mail(body="x" * (1 << 20)) for n in range(4)})
    write_store("folder", {"a.zip": to_zip({"1.zip": inner, "2.zip": inner}), "b": create_mail()})
    assert get_contents(reader.messages("c"))[-1] == create_mail()
    assert reader.failures == ["c/a.zip: expands to over 200 times its size; unpack it first"]
