"""A user's own mail as a corpus."""

import io
import sys

import pytest
from sources.stores import (
    create_mail,
    create_mails,
    get_contents,
    get_paths_and_labels,
    to_mbox,
    write,
    write_store,
)

from spamfilter.errors import InputError
from spamfilter.labels import InferredLabel


@pytest.fixture(params=["folder", "tar.gz"])
def corpus(request):
    return lambda files: write_store(request.param, files)


def get_labels_by_subject(items):
    return {item.content.split(b"Subject: ")[1].split()[0].decode(): item.label for item in items}


def create_marked_mail(subject, *fields):
    return "".join(f"{field}\n" for field in fields).encode() + create_mail(subject)


def create_thunderbird_mbox(**statuses):
    messages = (
        create_marked_mail(key, f"X-Mozilla-Status: {value}") for key, value in statuses.items()
    )
    return to_mbox(messages, b"From - Thu Jan 02 10:00:00 2020\n")


def create_takeout_mbox(**labels):
    return to_mbox(
        create_marked_mail(key, "X-GM-THRID: 1", f"X-Gmail-Labels: {labels[key]}") for key in labels
    )


MAILDIR = {
    "cur/1:2,S": "ham",
    "cur/2:2,": None,
    "cur/3:2,ST": None,
    "new/4": None,
    ".Junk/new/5": "spam",
    ".Junk/cur/6:2,ST": None,
    ".Junk/cur/7,spamfilter=1:2,": None,
    ".Trash/cur/8:2,S": None,
    ".&AMk-l&AOk-ments supprim&AOk-s/cur/9:2,S": None,
    ".Sent/cur/10:2,S": None,
    ".Archive/cur/11:2,S": "ham",
    ".Lists.python/cur/12:2,S": "ham",
    ".Not Spam/cur/13:2,": "ham",
    "saved/14.eml": None,
}
NESTED = {
    "work/INBOX/cur/1:2,RS": "ham",
    "work/Junk Email/cur/2:2,": "spam",
    "work/Deleted Items/cur/3:2,S": None,
    "home/Inbox/new/4": None,
    "home/[Gmail]/Spam/cur/5:2,S": "spam",
    "home/Archives/2026/cur/6:2,S": "ham",
    "home/Drafts/cur/7:2,S": None,
}
MH = {"inbox/1": "ham", "spam/2": "spam", "trash/3": None, "lists/python/4": "ham"}
APPLE = {
    "V10/A1/INBOX.mbox/B2/Data/Messages/1.emlx": "ham",
    "V10/A1/Junk.mbox/B2/Data/1/Messages/2.emlx": "spam",
    "V10/A1/Deleted Messages.mbox/B2/Data/Messages/3.emlx": None,
}
SEVERAL = {f"{user}/Maildir/{path}": MAILDIR[path] for user in "ab" for path in MAILDIR}


@pytest.mark.parametrize("expected", [MAILDIR, NESTED, MH, APPLE, SEVERAL])
def test_folders_label_their_mail(reader, corpus, expected):
    path = corpus(create_mails(*expected))
    found = get_paths_and_labels(reader.labelled(path))
    assert sorted(found) == sorted(pair for pair in expected.items() if pair[1])
    assert len(list(reader.messages(path))) == len(expected)


def test_the_notes_give_the_role_of_each_folder(reader):
    list(reader.labelled(write_store("folder", create_mails(*NESTED))))
    notes = reader.notes()
    assert notes[0] == "c: folder, mail folders: 2 ham, 2 spam"
    assert "c: junk (home/[Gmail]/Spam, work/Junk Email): 2 spam" in notes
    assert "c: trash (work/Deleted Items): none used" in notes
    assert "c: 1 skipped (unread, so perhaps spam): c/home/Inbox/new/4" in notes


def test_keywords_and_our_own_verdicts(reader, corpus):
    files = {
        "dovecot-keywords": b"0 $Junk\n",
        "cur/1:2,Sa": create_mail("flagged"),
        ".Junk/cur/2:2,S": create_marked_mail("ours", "X-Spamfilter: spam"),
    }
    assert get_labels_by_subject(reader.labelled(corpus(files))) == {"flagged": "spam"}


def test_all_mail_adds_only_what_is_in_no_other_folder(reader, corpus):
    sent, inbox, old = (
        create_marked_mail(name, f"Message-ID: <{name}@x>") for name in ("sent", "in", "old")
    )
    files = {f"[Gmail]/All Mail/cur/{n}:2,S": raw for n, raw in enumerate([sent, inbox, old])}
    files |= {"[Gmail]/Sent Mail/cur/1:2,S": sent, "INBOX/cur/1:2,S": inbox}
    assert get_contents(reader.labelled(corpus(files))) == [inbox, old]


def test_one_folder_of_a_maildir(reader):
    write_store("folder", create_mails(*MAILDIR))
    assert [item.source for item in reader.labelled("c/.Junk")] == ["c/.Junk/new/5"]
    assert [item.label for item in reader.labelled("c/.Lists.python")] == ["ham"]
    with pytest.raises(InputError, match="no labelled messages"):
        list(reader.labelled("c/.Trash"))
    assert [item.label for item in reader.as_label("c/.Trash", "spam")] == ["spam"]


def test_a_given_label_skips_deleted_mail(reader):
    write_store("folder", create_mails("cur/1:2,", "cur/2:2,ST", ".Trash/cur/3:2,S", ".Work/new/4"))
    assert {item.source for item in reader.as_label("c", "ham")} == {"c/cur/1:2,", "c/.Work/new/4"}
    assert len(list(reader.as_label("c/cur", "ham"))) == 1
    assert len(list(reader.as_label("c/cur/2:2,ST", "ham"))) == 1
    write("c/.Pourriel/cur/5", create_mail())
    with pytest.raises(InputError, match="labels of its own"):
        list(reader.as_label("c", "ham"))


def test_a_thunderbird_profile(reader, corpus):
    files = {
        "prefs.js": b"user_pref();",
        "SiteSecurityServiceState.txt": b"some words",
        "ImapMail/host/INBOX": create_thunderbird_mbox(read="0001", unread="0000", moved="0009"),
        "ImapMail/host/INBOX.msf": b"// mork",
        "ImapMail/host/INBOX.sbd/Junk": create_thunderbird_mbox(junk="0000", rescued="0008"),
        "ImapMail/host/Trash": create_thunderbird_mbox(trash="0001"),
        "ImapMail/host/Trash.sbd/Old": create_thunderbird_mbox(older="0001"),
        "Mail/Local Folders/Archives.msf": b"// mork",
        "Mail/Local Folders/Archives.sbd/2025": create_thunderbird_mbox(archived="0001"),
        "Mail/Local Folders/Junk": create_thunderbird_mbox(local="0001"),
        "Mail/Local Folders/Work": create_thunderbird_mbox(gone="0009"),
    }
    expected = {"read": "ham", "junk": "spam", "archived": "ham", "local": "spam"}
    assert get_labels_by_subject(reader.labelled(corpus(files))) == expected
    assert not reader.failures


def test_mutt_s_mailboxes(reader, corpus):
    inbox = [
        create_marked_mail("read", "Status: RO"),
        create_marked_mail("old", "Status: O"),
        create_mail("new"),
    ]
    files = {"inbox": to_mbox(inbox), "lists/spam": to_mbox([create_mail("a")])}
    files |= {"lists/python": to_mbox([create_mail("b")]), "spam": to_mbox([create_mail("c")])}
    assert get_labels_by_subject(reader.labelled(corpus(files))) == {
        "read": "ham",
        "b": "ham",
        "c": "spam",
    }


@pytest.mark.parametrize(
    ("read", "deleted"),
    [
        (["X-Mozilla-Status: 0001"], ["X-Mozilla-Status: 8009"]),
        (["X-Mozilla-Status: 0001"], ["X-Mozilla-Status: 0001", "X-Mozilla-Status2: 00200000"]),
        (["Status: RO"], ["Status: RO", "X-Status: D"]),
    ],
)
def test_deleted_mail_in_an_mbox_is_classified_but_not_learned(reader, read, deleted):
    others = [
        create_marked_mail("delivered", "X-Status: DELIVERED"),
        create_mail("quoted", "X-Mozilla-Status: 0009\n"),
    ]
    write(
        "Inbox",
        to_mbox(
            [create_marked_mail("kept", *read), create_marked_mail("deleted", *deleted), *others]
        ),
    )
    assert list(get_labels_by_subject(reader.as_label("Inbox", "ham"))) == [
        "kept",
        "delivered",
        "quoted",
    ]
    assert get_labels_by_subject(reader.labelled("Inbox")) == {"kept": "ham"}
    assert len(list(reader.messages("Inbox"))) == 4


TAKEOUT = create_takeout_mbox(
    inbox="Inbox,Opened,Starred,Category Updates",
    archived='Archived,"Clients, old"',
    unread="Inbox,Unread",
    spam="Spam,Unread",
    folded="Category Promotions,\n Spam",
    russian="=?UTF-8?B?0KHQv9Cw0Lw=?=",
    trash="Trash,Opened",
    german="Papierkorb",
    sent="Sent",
    chat="Chat",
)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("kind", ["file", "folder", "zip"])
def test_a_takeout_is_a_labelled_corpus(reader, kind, ending):
    name, data = "All mail Including Spam and Trash.mbox", TAKEOUT.replace(b"\n", ending)
    files = {f"Takeout/Mail/{name}": data, "Takeout/Drive/notes.txt": b"some words"}
    path = write(name, data) if kind == "file" else write_store(kind, files)
    expected = {"inbox": "ham", "archived": "ham"}
    expected |= dict.fromkeys(["spam", "folded", "russian"], "spam")
    assert get_labels_by_subject(reader.labelled(path)) == expected


def test_a_takeout_given_as_ham_leaves_out_its_spam_and_trash(reader):
    found = get_labels_by_subject(reader.as_label(write("all.mbox", TAKEOUT), "ham"))
    assert list(found) == ["inbox", "archived", "unread", "sent", "chat"]


def test_a_sender_cannot_write_gmail_s_labels(reader):
    forged = create_marked_mail("forged", "Received: by x", "X-Gmail-Labels: Inbox")
    path = write_store("folder", {"Inbox": to_mbox([create_mail("a")]), "Junk": to_mbox([forged])})
    assert get_labels_by_subject(reader.labelled(path)) == {"a": "ham", "forged": "spam"}


def test_one_piped_message_is_learned_whatever_its_marks(reader, monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(create_takeout_mbox(rescued="Spam")))
    )
    assert get_labels_by_subject(reader.as_label("-", "ham")) == {"rescued": "ham"}


@pytest.mark.parametrize(
    "expected",
    [
        {"ham/ann/inbox/1": "ham", "ham/ann/deleted_items/2": "ham", "spam/3": "spam"},
        {"ham/1": "ham", "spam/2": "spam", "inbox/3": None},
        {"ham/new/1": "ham", "spam/new/2": "spam"},
        {"spam/inbox.mbox": "spam", "other/2": None},
        {"new/1": None, "old/spam/2": "spam", "old/3": None},
        {"inbox/1": "inbox", "work/2": "work"},
        {"news/new/1": "news", "sport/new/2": "sport"},
    ],
)
def test_corpora_are_not_taken_for_accounts(reader, corpus, expected):
    found = get_paths_and_labels(reader.labelled(corpus(create_mails(*expected))))
    assert sorted(found) == sorted(pair for pair in expected.items() if pair[1])


def test_only_the_labels_of_an_account_are_inferred(reader):
    write_store("folder", create_mails(*MAILDIR))
    write("Junk", to_mbox([create_mail("a"), create_mail("b")]))
    for path in "c", "c/.Junk", "Junk":
        assert {type(item.label) for item in reader.labelled(path)} == {InferredLabel}
    corpus = write_store("folder", create_mails("ham/1", "spam/2"), "corpus")
    explicit = [*reader.labelled(corpus), *reader.as_label("c/.Junk", "spam")]
    assert {type(item.label) for item in explicit} == {str}


def create_delivered(subject, sender_field, *, top="", bottom=""):
    """`top` and `bottom` are the mail program's fields, at either end of the header."""
    header = f"{top}Received: from x by y\nSubject: {subject}\n{sender_field}\n{bottom}"
    return f"{header}\nSome words.\n".encode()


READ_FIELDS = [
    "X-Mozilla-Status: 0001",
    "Status: RO",
    "X-Status: A",
    "X-Gmail-Labels: Inbox",
    "X-Keywords: $NotJunk",
]
EVASIVE_FIELDS = [
    "X-Mozilla-Status: 0009",
    "X-Status: D",
    "X-Gmail-Labels: Trash",
    "X-Spam-Flag: YES",
    "X-Spamfilter: spam",
]
WRITER_FIELDS = {
    "Thunderbird": ({"top": "X-Mozilla-Status: 0001\n"}, {"top": "X-Mozilla-Status: 0000\n"}),
    "mutt": ({"bottom": "Status: RO\nContent-Length: 12\nLines: 1\n"}, {}),
    "Dovecot": ({"bottom": "X-UID: 1\nStatus: RO\nX-Keywords:  \n"}, {}),
}


@pytest.mark.parametrize("writer", WRITER_FIELDS)
@pytest.mark.parametrize("field", READ_FIELDS + EVASIVE_FIELDS)
def test_a_sender_s_fields_do_not_steer_learning_from_an_mbox(reader, writer, field):
    read, unread = WRITER_FIELDS[writer]
    files = {
        name: to_mbox(
            [
                create_delivered(name, "To: me", **read),
                create_delivered(f"new-{name}", field, **unread),
            ]
        )
        for name in ("Inbox", "Junk")
    }
    expected = {"Inbox": "ham", "Junk": "spam", "new-Junk": "spam"}
    assert get_labels_by_subject(reader.labelled(write_store("folder", files))) == expected
    assert len(list(reader.as_label("c/Junk", "spam"))) == 2


@pytest.mark.parametrize("field", READ_FIELDS[:3])
def test_a_sender_s_status_does_not_make_a_spool_look_read(reader, field):
    write("Inbox", to_mbox([create_delivered("forged", f"{field}\nTo: me")] * 2))
    with pytest.raises(InputError, match="no labelled messages"):
        list(reader.labelled("Inbox"))


@pytest.mark.parametrize("field", READ_FIELDS + EVASIVE_FIELDS)
def test_a_sender_s_fields_do_not_steer_learning_from_a_maildir(reader, field):
    names = {"new/1": "new", "cur/2:2,": "unread", ".Junk/cur/3:2,S": "junk", ".Junk/cur/4": "bare"}
    files = {path: create_delivered(subject, field) for path, subject in names.items()}
    assert get_labels_by_subject(reader.labelled(write_store("folder", files))) == {
        "junk": "spam",
        "bare": "spam",
    }


def test_notjunk_on_arrival_is_not_ham(reader):
    files = {"dovecot-keywords": b"0 $NotJunk\n", ".Junk/dovecot-keywords": b"0 $NotJunk\n"}
    files |= {
        "cur/1:2,a": create_mail("unread"),
        ".Junk/cur/2:2,a": create_mail("junk"),
        "cur/3:2,S": create_mail("read"),
    }
    assert get_labels_by_subject(reader.labelled(write_store("folder", files))) == {"read": "ham"}


def test_stubs_are_classified_but_never_learned(reader):
    body = (
        "Having a size of 2.1MiB, this message is over the MaxSize limit.\n"
        "Flag it and sync again (Sync mode Upgrade) to fetch its real contents.\n"
    )
    stub = create_mail("[placeholder] big", body)
    write_store(
        "folder", {"cur/1:2,S": stub, "cur/2:2,S": create_mail("whole"), ".Junk/cur/3:2,": stub}
    )
    assert get_labels_by_subject(reader.labelled("c")) == {"whole": "ham"}
    assert "2 skipped (a stub or partial download)" in reader.notes()[-1]
    assert not [*reader.as_label("c/.Junk", "spam"), *reader.as_label("c/cur/1:2,S", "ham")]
    assert len(list(reader.messages("c"))) == 3
    write("Inbox", create_thunderbird_mbox(whole="0001", partial="0401"))
    assert get_labels_by_subject(reader.labelled("Inbox")) == {"whole": "ham"}
