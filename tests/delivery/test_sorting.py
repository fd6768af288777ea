"""What `imap` and `sort` learn and move, each on the mail of a real Dovecot."""

import re
from datetime import datetime, timedelta

import pytest
from samples import make_mail

from spamfilter import SpamFilter
from spamfilter.activity.recorder import read_activity
from spamfilter.cli import main

SPAM, HAM, OLD_SPAM = make_mail("spam", 100), make_mail("ham", 100), make_mail("spam", 101)
SEEN = [b"\\Seen"]
MARKS = {b"$Junk", b"$SpamfilterMoved"}
EARLIER, LATER = datetime(2020, 1, 1), datetime(2020, 2, 1)
STAMP = b"X-Spamfilter: spam; probability=1.000000\n"
RECEIVED = b"Received: from a.example by mx.example.org with ESMTP\n"
ALL_IS_SPAM = ["--spam-cutoff", 0, "--ham-cutoff", 0]
ALL_IS_UNSURE = ["--spam-cutoff", 1, "--ham-cutoff", 0]
MIXED = [b"Message-ID: <%d@example.com>\nSubject: plan\n\nzebra quilt\n" % n for n in range(3)]


def count_learned(model):
    """How much spam and ham the model has, over the 40 of each that it began with."""
    messages = SpamFilter(model).info().messages
    return messages["spam"] - 40, messages["ham"] - 40


def replace_addresses(sender, message, to="me@example.org"):
    return f"From: {sender}\nTo: {to}\n".encode() + message.split(b"\n", 2)[2]


def delete_state(model):
    (state,) = [*model.parent.glob("*.imap-*"), *model.parent.glob("*.sort-*")]
    state.unlink()


@pytest.fixture(params=["imap", "sort"])
def sort(request, imap, capsys):
    def run_on_maildir(user, *args, status=0):
        with user.connect() as client:  # Dovecot makes its folders when they are first opened.
            client.select_folder("Junk")
        outcome = main(["sort", *map(str, [user.maildir, *args])])
        output = capsys.readouterr()
        assert outcome == status, output.err
        return output

    return imap if request.param == "imap" else run_on_maildir


@pytest.fixture
def filed(user, sort, model):
    """An account in which we have moved SPAM to Junk."""
    sort(user)
    user.append_messages("INBOX", SPAM, arrived=EARLIER)
    sort(user)
    assert user.list_messages("Junk") == [SPAM]
    return user


@pytest.mark.parametrize(("folder", "flags"), [("INBOX", SEEN), ("Work", SEEN), ("Archive", SEEN)])
def test_an_account_alone_trains_a_model(user, sort, model_path, folder, flags):
    user.append_messages("Junk", *[make_mail("spam", number) for number in range(20)])
    user.append_messages(folder, *[make_mail("ham", number) for number in range(20)], flags=flags)
    assert "learned 20 spam and 20 ham" in sort(user).err
    user.append_messages("INBOX", SPAM, HAM)
    assert sort(user).out.count("moved to Junk: ") == 1
    assert (user.list_messages("Junk")[-1], user.list_messages("INBOX")[-1]) == (SPAM, HAM)
    model_path.unlink()
    assert "learned 20 spam" in sort(user).err


def test_nothing_moves_until_the_model_is_ready(user, sort):
    sort(user)
    user.append_messages("INBOX", SPAM)
    assert "nothing is moved" in sort(user, "--sweep", "--spam-cutoff", 0.2).err
    assert user.list_messages("INBOX") == [SPAM]


def test_it_only_moves_new_spam(user, sort, model):
    deleted = make_mail("spam", 102)
    user.append_messages("INBOX", OLD_SPAM)
    sort(user)
    user.append_messages("INBOX", deleted, flags=[b"\\Deleted"])
    user.append_messages("INBOX", SPAM, HAM, SPAM, flags=[b"$Label"])
    for _ in range(3):
        sort(user)
    label = {b"$Label"}
    assert user.list_flags("INBOX") == [(OLD_SPAM, set()), (deleted, {b"\\Deleted"}), (HAM, label)]
    assert user.list_flags("Junk") == [(SPAM, label | MARKS)] * 2
    assert count_learned(model) == (0, 0)


def test_a_sweep_judges_old_mail_unless_it_was_answered(user, sort, model):
    user.append_messages("INBOX", OLD_SPAM, HAM, flags=SEEN)
    user.append_messages("INBOX", SPAM, flags=[b"\\Answered"])
    user.append_messages("INBOX", make_mail("ham", 101), flags=SEEN)
    sort(user, "--sweep", "--history", 1)
    assert (user.list_messages("INBOX"), user.list_messages("Junk")) == (
        [HAM, SPAM, make_mail("ham", 101)],
        [OLD_SPAM],
    )


def test_a_dry_run_changes_nothing(user, sort, model):
    sort(user)
    user.append_messages("Junk", OLD_SPAM)
    user.append_messages("INBOX", SPAM.replace(b"Subject:", b"Subject: =?utf-8?q?=1B[2J?="), HAM)
    files = {path: path.read_bytes() for path in model.parent.iterdir()}
    inbox = user.list_flags("INBOX")
    (line,) = sort(user, "--dry-run").out.splitlines()
    assert re.match(rf"\d+-\d\d-\d\dT\d\d:\d\d:\S+ \S*{user.name}\S+: would move to Junk: ", line)
    assert "spam-host.example  \\x1b[2J" in line
    assert files == {path: path.read_bytes() for path in model.parent.iterdir()}
    assert user.list_flags("INBOX") == inbox
    assert sort(user).out.endswith(line.partition("would move")[2] + "\n")


@pytest.mark.parametrize("folder", ["INBOX", "Archive", "Archive.2025"])
def test_mail_dragged_out_of_junk_stays_ham(filed, sort, model, folder):
    filed.append_messages(folder)
    filed.move_message(SPAM, "Junk", folder)
    sort(filed)
    assert (count_learned(model), filed.list_flags(folder)) == ((0, 1), [(SPAM, set())])
    filed.move_message(SPAM, folder, "INBOX")
    sort(filed, "--sweep", *ALL_IS_SPAM)
    assert (filed.list_messages("INBOX"), filed.list_messages("Junk")) == ([SPAM], [])


def test_a_drag_may_be_a_copy_and_a_later_delete(filed, sort, model):
    with filed.select_message(SPAM, "Junk") as (client, uid):
        client.copy(uid, "INBOX")
    sort(filed)
    assert (filed.list_messages("INBOX"), count_learned(model)) == ([SPAM], (0, 0))
    filed.add_flags(SPAM, "Junk", "\\Deleted")
    sort(filed)
    assert (filed.list_messages("INBOX"), count_learned(model)) == ([SPAM], (0, 1))


@pytest.mark.parametrize("trash", ["Trash", "Éléments supprimés", "Sbwriel"])
def test_deleting_junk_teaches_nothing(filed, sort, model, trash):
    filed.append_messages("Junk", OLD_SPAM, flags=SEEN)
    filed.append_messages(trash, make_mail("spam", 102), flags=SEEN)
    sort(filed)
    for message in SPAM, OLD_SPAM:
        filed.move_message(message, "Junk", trash)
    sort(filed)
    assert count_learned(model) == (1, 0)


@pytest.mark.parametrize("name", ["Old", "Archive.Old"])
def test_renaming_junk_teaches_nothing(filed, sort, model, name):
    filed.append_messages("Junk", OLD_SPAM, flags=SEEN)
    sort(filed)
    with filed.connect() as client:
        client.rename_folder("Junk", name)
    for _ in range(2):
        sort(filed)
    assert count_learned(model) == (1, 0)


def test_a_named_trash_is_not_read(user, sort, model):
    user.append_messages("Büro", HAM, flags=SEEN)
    user.append_messages("Büro.2025", make_mail("ham", 101), flags=SEEN)
    sort(user, "--trash", "Büro")
    assert count_learned(model) == (0, 0)
    assert "cannot also be" in sort(user, "--trash", "junk", status=1).err
    sort(user)
    assert count_learned(model) == (0, 2)


def test_only_read_mail_is_ham_however_little_there_is(user, sort, model_path):
    user.append_messages("INBOX", SPAM, HAM)
    for number, folder in enumerate(["Archive", "Archive.2025", "INBOX.Archive", "Sent", "Drafts"]):
        user.append_messages(folder, make_mail("ham", number), flags=SEEN)
        user.append_messages(folder, make_mail("spam", number))
    assert "learned 0 spam and 3 ham" in sort(user).err


@pytest.mark.parametrize("options", [[], ["--ham", "[Gmail].All Mail"]])
def test_all_mail_is_learned_without_the_inbox_and_the_sent_mail(user, sort, model, options):
    all_mail, sent = "[Gmail].All Mail", replace_addresses("me@example.org", make_mail("ham", 102))
    user.append_messages(all_mail, make_mail("ham", 101), sent, flags=SEEN)
    user.append_messages("[Gmail].Sent Mail", sent, flags=SEEN)
    sort(user, *options)
    for folder in "INBOX", all_mail:
        user.append_messages(folder, SPAM, HAM, flags=SEEN)
    sort(user, *options)
    assert (user.list_messages("Junk"), count_learned(model)) == ([SPAM], (0, 1))
    user.delete_message(HAM, "INBOX")
    sort(user, *options)
    assert count_learned(model) == (0, 2)


@pytest.mark.parametrize("steps", ["delete sort put", "delete put", "put sort delete"])
def test_a_second_copy_is_no_rescue(filed, sort, model, steps):
    actions = {
        "delete": lambda: filed.delete_message(SPAM, "Junk"),
        "put": lambda: filed.append_messages("INBOX", SPAM, arrived=LATER),
        "sort": lambda: sort(filed),
    }
    for step in [*steps.split(), "sort", "sort"]:
        actions[step]()
    assert (filed.list_messages("INBOX"), filed.list_messages("Junk"), count_learned(model)) == (
        [],
        [SPAM],
        (0, 0),
    )


def test_a_second_copy_within_the_same_second_is_no_rescue(filed, sort, model):
    filed.delete_message(SPAM, "Junk")
    filed.append_messages("INBOX", SPAM, arrived=EARLIER)
    sort(filed)
    assert count_learned(model) == (0, 0)


def test_mail_that_returns_repeatedly_is_not_moved(filed, sort, model):
    for days in 1, 2:
        filed.delete_message(SPAM, "Junk")
        filed.append_messages("INBOX", SPAM, arrived=LATER + timedelta(days))
        sort(filed)
    assert (filed.list_messages("INBOX"), count_learned(model)) == ([SPAM], (0, 0))


def test_keywords_are_the_users_verdict(filed, sort, model):
    guessed = make_mail("ham", 101)
    filed.append_messages("INBOX", HAM, guessed)
    sort(filed)
    filed.add_flags(HAM, "INBOX", "$Junk")
    filed.add_flags(guessed, "INBOX", "Junk")
    filed.add_flags(SPAM, "Junk", "$NotJunk")
    filed.append_messages("INBOX", OLD_SPAM)
    sort(filed, "--spam-cutoff", 1, "--ham-cutoff", 1)
    filed.add_flags(OLD_SPAM, "INBOX", "$NotJunk")
    for _ in range(2):
        sort(filed)
    labels = SpamFilter(model).learned_labels([HAM, guessed, SPAM, OLD_SPAM])
    assert labels == ["spam", None, "ham", "ham"]
    assert filed.list_messages("INBOX") == [HAM, guessed, OLD_SPAM]
    filed.add_flags(HAM, "INBOX", "$NotJunk")
    filed.add_flags(OLD_SPAM, "INBOX", "$Junk")
    sort(filed)
    assert SpamFilter(model).learned_labels([HAM, OLD_SPAM]) == ["ham", "spam"]


@pytest.mark.parametrize(
    ("keyword", "source", "target", "counts"),
    [("$NotJunk", "INBOX", "Junk", (1, 0)), ("$Junk", "Junk", "INBOX", (0, 1))],
)
def test_a_drag_overrules_an_earlier_keyword(user, sort, model, keyword, source, target, counts):
    user.append_messages(source, HAM, flags=[keyword])
    sort(user)
    user.move_message(HAM, source, target)
    for _ in range(2):
        sort(user)
    assert count_learned(model) == counts


def test_our_moves_are_known_without_the_state_file(filed, sort, model):
    filed.append_messages("INBOX", OLD_SPAM)
    sort(filed)
    filed.move_message(OLD_SPAM, "Junk", "INBOX")
    delete_state(model)
    sort(filed)
    assert SpamFilter(model).learned_labels([SPAM, OLD_SPAM]) == [None, "ham"]


def test_later_options_reach_older_mail(user, sort, model):
    for number in range(3):
        user.append_messages(
            "Junk", make_mail("spam", 100 + number), arrived=LATER + timedelta(number)
        )
    user.append_messages("Work", HAM)
    for options, counts in (["--history", 1], (1, 0)), (["--ham", "Work"], (3, 1)):
        sort(user, *options)
        assert count_learned(model) == counts


def test_a_round_is_one_training_call_which_can_be_undone(user, sort, model_path, request):
    user.append_messages("Junk", SPAM, OLD_SPAM)
    user.append_messages("Archive", HAM, flags=SEEN)
    sort(user)
    with SpamFilter(model_path) as model:
        assert [call.via for call in model.history()] == [request.node.callspec.params["sort"]]
        model.undo()
    user.move_message(HAM, "Archive", "INBOX")
    assert "learned 0 spam and 0 ham" in sort(user).err


def test_the_users_own_training_outranks_being_kept(user, sort, model):
    SpamFilter(model).train(SPAM, "spam")
    user.append_messages("INBOX", SPAM, flags=SEEN)
    sort(user)
    assert count_learned(model) == (1, 0)


def test_known_senders_are_never_moved(user, sort, model):
    (model.parent / "allow.txt").write_text("Shop@Example.com  # orders\n@example.org\n")
    user.append_messages(
        "Sent", replace_addresses("me@example.net", HAM, to="Ann <ann@example.net>, me@example.net")
    )
    sort(user)
    trusted = ["Ann <ANN@example.net>", "shop@example.com", "boss@example.org"]
    forged = ["me@example.net", "me@example.org", '"ann@example.net" <x@example.com>']
    user.append_messages("INBOX", *[replace_addresses(sender, SPAM) for sender in trusted + forged])
    sort(user, *ALL_IS_SPAM)
    assert user.list_messages("INBOX") == [replace_addresses(sender, SPAM) for sender in trusted]


def test_mail_dragged_into_junk_is_spam_until_dragged_back(user, sort, model):
    user.append_messages("INBOX", HAM, flags=SEEN)
    sort(user)
    for source, target, counts in ("INBOX", "Junk", (1, 0)), ("Junk", "INBOX", (0, 1)):
        user.move_message(HAM, source, target)
        sort(user)
        assert count_learned(model) == counts


@pytest.mark.parametrize(
    ("message", "spam_count"),
    [
        (STAMP + RECEIVED + SPAM, 0),
        (STAMP + RECEIVED + HAM, 0),
        (RECEIVED + STAMP + SPAM, 0),
        (RECEIVED + STAMP + HAM, 1),
        (b"X-Spam-Flag: YES\n" + SPAM, 1),
    ],
    ids=["ours", "ours, now scored as ham", "milter", "forged", "bare flag"],
)
def test_only_our_own_stamp_keeps_junk_from_being_learned(user, sort, model, message, spam_count):
    user.append_messages("Junk", message)
    sort(user)
    assert count_learned(model) == (spam_count, 0)


def test_new_mail_is_ham_once_read_and_kept(user, sort, model, monkeypatch):
    sort(user)
    user.append_messages("INBOX", HAM, make_mail("ham", 101))
    user.add_flags(HAM, "INBOX", "\\Seen")
    sort(user)
    assert count_learned(model) == (0, 0)
    monkeypatch.setattr("spamfilter.mailbox.resolver.MIN_KEPT_SECONDS", 0)
    sort(user)
    assert count_learned(model) == (0, 1)


def test_named_folders(user, sort, model):
    junk = 'Müll "alt"'
    assert "no folder" in sort(user, "--junk", junk, status=1).err
    assert "cannot hold both" in sort(user, "--junk", "inbox", status=1).err
    user.append_messages(junk, OLD_SPAM)
    user.append_messages("Work", HAM)
    sort(user, "--junk", junk, "--ham", "Work")
    user.append_messages("INBOX", SPAM)
    sort(user, "--junk", junk)
    assert (user.list_messages(junk), count_learned(model)) == ([OLD_SPAM, SPAM], (1, 1))
    sort(user)
    assert count_learned(model) == (1, 1)


@pytest.mark.parametrize("sort", ["imap"], indirect=True)
def test_renumbered_folders(filed, sort, model):
    rescued, new = make_mail("spam", 102), make_mail("spam", 103)
    filed.append_messages("INBOX", rescued)
    sort(filed)
    filed.move_message(rescued, "Junk", "INBOX")
    filed.append_messages("INBOX", OLD_SPAM)
    sort(filed, "--spam-cutoff", 1, "--ham-cutoff", 0)
    filed.append_messages("INBOX", new)
    for folder in "INBOX", "Junk":
        filed.reset_uids(folder)
    sort(filed, *ALL_IS_SPAM)
    assert (filed.list_messages("INBOX"), filed.list_messages("Junk")) == (
        [OLD_SPAM, rescued],
        [SPAM, new],
    )
    assert count_learned(model) == (0, 1)


def test_notjunk_on_arrival_is_not_the_users_verdict(user, sort, model):
    sort(user)
    user.append_messages("INBOX", SPAM, flags=["$NotJunk"])
    user.append_messages("Work", make_mail("spam", 102), flags=["$NotJunk"])
    sort(user)
    user.append_messages("Junk", OLD_SPAM, flags=["$NotJunk"])
    for _ in range(2):
        sort(user)
    assert ({*user.list_messages("Junk")}, count_learned(model)) == ({SPAM, OLD_SPAM}, (1, 0))


def test_mail_marked_notjunk_between_rounds_is_not_moved_back(user, sort, model):
    sort(user)
    user.append_messages("Junk", SPAM, flags=["$NotJunk"])
    user.move_message(SPAM, "Junk", "INBOX")
    assert "possibly rescued" in sort(user).err
    assert (user.list_messages("INBOX"), count_learned(model)) == ([SPAM], (0, 0))


def test_stamped_mail_dragged_out_of_junk_between_rounds_is_rescued(user, sort, model, cli):
    sort(user)
    stamped = cli("filter", stdin=RECEIVED + SPAM, text=False).stdout
    forged = RECEIVED + STAMP + OLD_SPAM
    user.append_messages("Junk", stamped)
    user.move_message(stamped, "Junk", "INBOX")
    user.append_messages("INBOX", forged)
    sort(user, *ALL_IS_SPAM)
    assert (user.list_messages("INBOX"), user.list_messages("Junk")) == ([stamped], [forged])
    assert SpamFilter(model).learned_labels([stamped, forged]) == ["ham", None]


def test_stamped_mail_that_was_never_in_junk_is_no_rescue(filed, sort, model):
    first, second = (STAMP + RECEIVED + make_mail("spam", number) for number in (102, 103))
    filed.append_messages("INBOX", first)
    sort(filed)
    assert filed.list_messages("Junk") == [SPAM, first]
    filed.append_messages("INBOX", second)
    filed.append_messages("Junk", OLD_SPAM)
    filed.delete_message(OLD_SPAM, "Junk")
    sort(filed)
    assert count_learned(model) == (0, 0)


@pytest.mark.parametrize("has_round_before_restore", [False, True])
def test_a_restored_model_relearns_all_but_retracted_labels(
    user, sort, model, tmp_path, has_round_before_restore
):
    forgotten, undone, lost = (make_mail("spam", number) for number in (102, 103, 104))
    user.append_messages("Junk", SPAM, forgotten)
    sort(user)
    SpamFilter(model).forget(forgotten)
    assert main(["backup", backup := str(tmp_path / "backup.db")]) == 0
    user.move_message(SPAM, "Junk", "INBOX")
    for message in lost, undone:
        user.append_messages("Junk", message)
        sort(user)
    SpamFilter(model).undo()
    if has_round_before_restore:
        sort(user)
        model.write_bytes(b"")
    assert main(["restore", backup]) == 0
    assert "learned 1 spam and 1 ham" in sort(user).err
    labels = SpamFilter(model).learned_labels([SPAM, lost, forgotten, undone])
    assert labels == ["ham", "spam", None, None]


def test_sender_rules(user, sort, model, monkeypatch):
    monkeypatch.setattr("spamfilter.mailbox.resolver.MIN_KEPT_SECONDS", 0)
    (model.parent / "block.txt").write_text("@blocked.example\n")
    user.append_messages(
        "Sent", replace_addresses("me@example.org", HAM, to="Ann [Sales] <ann@example.net>,")
    )
    sort(user)
    failure = b"Authentication-Results: mx.example.org; dmarc=fail header.from=example.net\n"
    reply = b"In-Reply-To: <100@ham-host.example>\n" + OLD_SPAM
    known = replace_addresses("Ann Lee [Sales] <ann@example.net>", SPAM)
    forged, blocked = (
        failure + RECEIVED + known,
        replace_addresses("a@blocked.example", make_mail("ham", 101)),
    )
    user.append_messages("INBOX", known, reply, forged, blocked)
    output = sort(user)
    assert user.list_messages("INBOX") == [known, reply]
    assert sorted(re.findall(r"moved to Junk: .*\((.+)\)\n", output.out)) == [
        "spam: block-list",
        "spam: forged",
    ]
    reasons = re.findall(r"left in INBOX: .*\((.+)\)\n", output.err)
    assert sorted(reasons) == ["ham: correspondent", "ham: reply"]
    for message in known, reply:
        user.add_flags(message, "INBOX", "\\Seen")
    user.append_messages("Archive")
    user.move_message(reply, "INBOX", "Archive")
    sort(user)
    assert count_learned(model) == (0, 0)


def test_filter_knows_the_correspondents_in_sent(user, sort, model, cli):
    user.append_messages("Sent", replace_addresses("me@example.org", HAM, to="ann@example.net"))
    sort(user)
    assert (
        "reason=correspondent"
        in cli("filter", stdin=replace_addresses("ann@example.net", SPAM)).stdout
    )


def test_the_unsure_folder(user, sort, model, monkeypatch):
    monkeypatch.setattr("spamfilter.mailbox.resolver.MIN_KEPT_SECONDS", 0)
    options = ["--unsure", "Review", *ALL_IS_UNSURE]
    assert "no other role" in sort(user, "--unsure", "Junk", status=1).err
    sort(user, *options, "--dry-run")
    assert not (user.maildir / ".Review").exists()
    sort(user, *options)
    user.append_messages("INBOX", *MIXED)
    output = sort(user, *options)
    assert (output.out.count("moved to Review: "), "moved 0; 3 unsure" in output.err) == (3, True)
    user.add_flags(MIXED[2], "Review", "\\Seen")
    sort(user, *options)
    assert count_learned(model) == (0, 0)
    user.move_message(MIXED[0], "Review", "Junk")
    user.move_message(MIXED[1], "Review", "INBOX")
    for later_options in options, []:
        sort(user, *later_options)
        assert SpamFilter(model).learned_labels(MIXED) == ["spam", "ham", None]
    assert user.list_flags("INBOX") == [(MIXED[1], set())]


def test_the_unsure_folder_may_have_a_non_ascii_name(user, sort, model):
    user.append_messages("INBOX", MIXED[0])
    sort(user, "--sweep", "--unsure", "Prüfen/Neu", *ALL_IS_UNSURE)
    assert user.list_messages("Prüfen.Neu") == [MIXED[0]]


def test_two_drags_to_junk_block_a_sender_until_a_rescue(user, sort, model):
    messages = [replace_addresses("news@example.com", make_mail("ham", 100 + n)) for n in range(4)]
    options = ["--spam-cutoff", 1, "--ham-cutoff", 1]
    user.append_messages("INBOX", *messages[:2])
    sort(user)
    for message in messages[:2]:
        user.move_message(message, "INBOX", "Junk")
    user.append_messages("INBOX", messages[2])
    assert "(spam: sender-marks)" in sort(user, *options).out
    user.move_message(messages[2], "Junk", "INBOX")
    user.append_messages("INBOX", messages[3])
    assert "1 ham; moved 0" in sort(user, *options).err


def test_being_in_junk_does_not_overrule_the_users_training(user, sort, model):
    SpamFilter(model).train(HAM, "ham")
    user.append_messages("Junk", HAM)
    assert "learned 0 spam" in sort(user).err
    assert count_learned(model) == (0, 1)


def test_unsure_mail_that_stays_gets_a_keyword(user, sort, model):
    sort(user)
    user.append_messages("INBOX", MIXED[0])
    assert "moved 0; 1 unsure" in sort(user, *ALL_IS_UNSURE).err
    assert user.list_flags("INBOX") == [(MIXED[0], {b"$SpamfilterUnsure"})]
    assert "unsure" not in sort(user, *ALL_IS_UNSURE).err


def test_nothing_is_unsure_until_the_model_is_ready(user, sort):
    user.append_messages("Unsure")
    user.append_messages("INBOX", SPAM, HAM)
    sort(user, "--sweep", "--unsure", "Unsure")
    assert user.list_flags("INBOX") == [(SPAM, set()), (HAM, set())]


def test_a_quiet_run_records_its_counts_and_errors(filed, sort, model):
    filed.append_messages("INBOX", HAM, OLD_SPAM)
    assert sort(filed, "--quiet") == ("", "")
    filed.move_message(HAM, "INBOX", "Junk")
    filed.move_message(SPAM, "Junk", "INBOX")
    sort(filed)
    assert "no folder" in sort(filed, "--quiet", "--junk", "Typo", status=1).err
    (run,), counts = read_activity(model)
    assert "no folder 'Typo'" in run[-1]
    assert dict(row[-2:] for row in counts) == {"judged": 3, "moved": 2, "missed": 1, "rescued": 1}
