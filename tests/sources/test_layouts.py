"""Every layout reads the same from a folder as from an archive."""

import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sources.stores import (
    create_mail,
    create_mails,
    get_contents,
    get_paths_and_labels,
    to_mbox,
    to_tar,
    write,
    write_store,
)

from spamfilter.errors import InputError
from spamfilter.sources import Reader


@pytest.fixture(params=["folder", "tar.gz", "zip"])
def corpus(request):
    return lambda files: write_store(request.param, files)


@pytest.mark.parametrize(
    "expected",
    [
        {"x/easy_ham/1": "ham", "x/spam_2/2": "spam", "x/Hard_Ham/3": "ham"},
        {"enron-spam/SPAM/a/1": "spam", "enron-spam/not spam/2": "ham"},
        {"nonspam-train/1": "ham", "spam-train/2": "spam"},
        {"my_ham/1": "ham", "my_spam/2": "spam"},
        {"Junk/cur/1": "spam", "Inbox/cur/2": "ham"},
        {"0/1": "ham", "1/2": "spam"},
        {"news/test/Sports/1": "sports", "news/train/politics/2020/2": "politics"},
        {"ham_1.eml": "ham", "spam_1.eml": "spam"},
        {"e1/ham/1.a": "ham", "e1/spam/2.a": "spam", "e1/ham/10.a": "ham", "e2/spam/1.a": "spam"},
        {"part2/3-1msg1.txt": "ham", "part2/spmsga1.txt": "spam", "part10/5-1msg1.txt": "ham"},
    ],
    ids=lambda expected: next(iter(expected)),
)
def test_labels_and_order(reader, corpus, expected):
    path = corpus(create_mails(*reversed(expected)))
    assert get_paths_and_labels(reader.labelled(path)) == list(expected.items())
    assert sorted(get_contents(reader.messages(path))) == sorted(create_mails(*expected).values())


def test_ling_spam_is_read_in_one_version(reader, corpus):
    paths = [f"ling/{version}/part1/spmsga1.txt" for version in ("bare", "lemm", "stop")]
    assert get_paths_and_labels(reader.labelled(corpus(create_mails(*paths)))) == [
        (paths[0], "spam")
    ]


TREC = create_mails("t/data/inmail.1", "t/data/inmail.2", "t/data/unlisted") | {
    "t/delay/index": b"Ham ../data/inmail.1\n",
    "t/full/index": b"SPAM ../data/inmail.2\r\n\r\nham\t..\\data\\inmail.1\r\n",
}


def test_trec(reader, corpus):
    path = corpus(TREC)
    expected = [("t/data/inmail.2", "spam"), ("t/data/inmail.1", "ham")]
    assert get_paths_and_labels(reader.labelled(path)) == expected
    assert "1 skipped (no label)" in reader.notes()[-1]
    assert len(list(reader.messages(path))) == 3


@pytest.mark.parametrize("path", ["c/t/full/index", "c/t/full"])
def test_an_index_may_point_outside_the_named_path(reader, path):
    write_store("folder", TREC)
    assert [item.label for item in reader.labelled(path)] == ["spam", "ham"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_index_as_editors_save_it(reader, corpus, encoding):
    path = corpus(
        create_mails("é", "b") | {"index": "# label path\nspam é\nham b".encode(encoding)}
    )
    assert get_paths_and_labels(reader.labelled(path)) == [("é", "spam"), ("b", "ham")]


def test_missing_indexed_files_are_one_failure(reader, corpus):
    path = corpus({"index": b"spam a\nham b\nham c\n", "b": b""})
    assert get_paths_and_labels(reader.labelled(path)) == [("b", "ham")]
    [failure] = reader.failures
    assert "2 of the files" in failure


def test_maildir(reader, corpus):
    kept = ["cur/1.host.sh:2,S", "new/2", ".Sent/cur/3"]
    left = ["tmp/4", ".Sent/tmp/5", "dovecot.index", "dovecot-uidlist", ".git/HEAD"]
    items = reader.messages(corpus(create_mails(*kept, *left)))
    assert sorted(get_contents(items)) == sorted(create_mails(*kept).values())


def test_mh(reader, corpus):
    path = corpus(create_mails("10", "9", ",3", ".mh_sequences"))
    assert get_paths_and_labels(reader.messages(path)) == [("9", None), ("10", None)]


def test_mailboxes_are_labelled_by_name(reader, corpus):
    two = to_mbox([create_mail(), create_mail()])
    path = corpus({"Junk": two, "Junk.msf": b"// mork", "ham.mbox": to_mbox([create_mail()])})
    expected = [("Junk#1", "spam"), ("Junk#2", "spam"), ("ham.mbox#1", "ham")]
    assert get_paths_and_labels(reader.labelled(path)) == expected


def test_non_mail_is_skipped_and_reported(reader, corpus):
    kept = create_mails("ham/README first.eml", "ham/readme.eml") | {
        "ham/a.txt": b"hi",
        "ham/b.eml": b"",
    }
    non_mail = create_mails("ham/README", "ham/.DS_Store", "ham/cmds", "__MACOSX/ham/._a.txt")
    non_mail |= {"ham/empty": b"", "ham/photo": b"\0" * 9, "ham/notes.md": b"# Notes"}
    assert sorted(get_contents(reader.labelled(corpus(kept | non_mail)))) == sorted(kept.values())
    summary, *skips = reader.notes()
    assert summary.endswith("class folders: 4 ham")
    assert sum(int(line.split()[1]) for line in skips) == len(non_mail)


def test_many_skips_make_one_line(reader, corpus):
    list(reader.labelled(corpus(create_mails("ham/1", "spam/1", *map(str, range(40))))))
    assert len(reader.notes()) == 2
    assert "40 skipped (no label)" in reader.notes()[1]


def test_downloads_side_by_side(reader, corpus):
    files = {
        "a.tar.bz2": to_tar(create_mails("easy_ham/1"), "bz2"),
        "b.csv": b"CONTENT,CLASS\nbuy it,1",
    }
    expected = [("a.tar.bz2!easy_ham/1", "ham"), ("b.csv:2", "spam")]
    assert get_paths_and_labels(reader.labelled(corpus(files))) == expected


def test_no_labels(reader, corpus):
    with pytest.raises(InputError, match="--spam or --ham"):
        list(reader.labelled(corpus(create_mails("new/1", ".Sent/cur/2", ".Drafts/cur/3"))))


@pytest.mark.parametrize(
    "files",
    [
        create_mails("ham/1", "spam/2"),
        create_mails("cur/1", ".Junk/cur/2"),
        create_mails("Inbox", "Junk"),
        TREC,
    ],
)
def test_a_given_label_does_not_override_the_layout(reader, corpus, files):
    with pytest.raises(InputError, match="labels of its own"):
        next(reader.as_label(corpus(files), "ham"))


def test_a_given_label_overrides_only_the_name_of_the_path(reader):
    write_store("folder", create_mails("2020/1", "work/2"), "spam")
    assert [item.label for item in reader.labelled("spam")] == ["spam", "spam"]
    assert [item.label for item in reader.as_label("spam", "ham")] == ["ham", "ham"]


def test_links_and_pipes_in_a_folder(reader):
    write("c/a", create_mail())
    os.symlink(".", "c/loop")
    os.symlink("absent", "c/broken")
    os.symlink("a", "c/link")
    os.mkfifo("c/pipe")
    assert [item.source for item in reader.messages("c")] == ["c/a", "c/link"]
    assert reader.failures == ["c/broken: No such file or directory"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(st.from_regex(r"(ham|spam)(/x)?/[0-9a]{1,3}", fullmatch=True), min_size=1))
def test_the_order_of_members_does_not_matter(tmp_path_factory, paths):
    os.chdir(tmp_path_factory.mktemp("order"))
    folder = get_paths_and_labels(Reader().labelled(write_store("folder", create_mails(*paths))))
    assert sorted(folder) == sorted((path, path.split("/")[0]) for path in set(paths))
    assert (
        get_paths_and_labels(Reader().labelled(write_store("tar", create_mails(*paths[::-1]))))
        == folder
    )


@pytest.mark.parametrize(
    ("name", "ham", "spam"),
    [
        ("spamassassin.tar.xz", 4150, 1896),
        ("enron.tar.xz", 12045, 4496),
        ("sms/SMSSpamCollection", 4827, 747),
        ("sms/spam.csv", 4825, 747),
        ("assignment/trainingSet.txt", 245, 254),
    ],
)
def test_public_corpora(reader, corpora, name, ham, spam):
    labels = Counter(item.label for item in reader.labelled(corpora / name))
    assert (labels, reader.failures) == ({"ham": ham, "spam": spam}, [])


@pytest.mark.parametrize(("name", "count"), [("mime.tar.xz", 78), ("modern-spam.tar.xz", 1179)])
def test_public_messages(reader, corpora, name, count):
    assert len(list(reader.messages(corpora / name))) == count
