"""The sender rules, and their effect in filter, serve and spamfilter-bogofilter."""

import base64
import re

import pytest
from delivery.programs import BIN, load_recipe, run
from samples import make_mail, make_text

from spamfilter import SpamFilter
from spamfilter.errors import InputError
from spamfilter.policy.decision import GTUBE, Policy
from spamfilter.policy.lists import parse_sender_list
from spamfilter.policy.senders import Contacts, SenderRules, save_contacts

DMARC_FAILURE = "Authentication-Results: mx.home.test; dmarc=fail\n"
REPLY = "References: <0@other.test>\n <7@home.test>\n"
LIST_POST = "List-Post: <mailto:talk@lists.test>\n"
CONTACTS = Contacts({"bo@friends.test", "me@home.test"}, {"me@home.test"}, {"<7@home.test>"})


def build_message(label, sender, fields="", number=500):
    return f"{fields}From: {sender}\nSubject: note\n\n{make_text(label, number)}\n".encode()


@pytest.fixture
def sender_files(model):
    model.with_name("allow.txt").write_text("ann@shop.test\n@büro.test\nok@ads.test\n", "utf-8")
    model.with_name("block.txt").write_text("@ads.test\npest@xn--bro-hoa.test\n")
    save_contacts(str(model), "home", CONTACTS)


@pytest.fixture
def logged():
    return []


@pytest.fixture
def policy(model, sender_files, logged):
    with SpamFilter(model) as spam_filter:
        yield Policy(spam_filter, SenderRules(str(model), warn=logged.append))


def get_outcome(policy, raw):
    decision = policy.decide(raw)
    return decision.verdict, decision.reason


@pytest.mark.parametrize(
    ("label", "sender", "fields", "expected"),
    [
        ("spam", "Ann [Sales] <Ann@shop.test>", "", ("ham", "allow-list")),
        ("spam", "x@xn--bro-hoa.test", "", ("ham", "allow-list")),
        ("spam", "ok@ads.test", "", ("ham", "allow-list")),
        ("spam", "bo@friends.test <bo@friends.test>", "", ("ham", "correspondent")),
        ("spam", "new@other.test", REPLY, ("ham", "reply")),
        ("ham", "ann@shop.test", "", ("ham", None)),
        ("ham", "x@ads.test", REPLY, ("spam", "block-list")),
        ("ham", "pest@büro.test", "", ("spam", "block-list")),
        ("ham", "ok@ads.test", DMARC_FAILURE, ("spam", "block-list")),
        ("ham", "x@ads.test <y@other.test>", "", ("ham", None)),
        ("spam", "ann@shop.test", DMARC_FAILURE, ("spam", "forged")),
        ("spam", "bo@friends.test", DMARC_FAILURE + REPLY, ("spam", "forged")),
        ("spam", "new@other.test", DMARC_FAILURE + REPLY, ("spam", "forged")),
        ("spam", "bo@friends.test <x@other.test>", "", ("spam", None)),
        ("spam", "bo@friends.test, x@other.test", "", ("spam", None)),
        ("spam", "me+tag@home.test", REPLY, ("spam", None)),
        ("spam", "ann@shop.test", "Delivered-To: ann@shop.test\n", ("spam", None)),
        ("spam", "x@büro.test", "To: x@büro.test\n", ("spam", None)),
        ("spam", "", "", ("spam", None)),
    ],
)
def test_applies_sender_rules(policy, label, sender, fields, expected):
    raw = build_message(label, sender, fields)
    assert get_outcome(policy, raw) == expected
    assert policy.decide(raw).is_spared == (label == "spam" and expected[0] == "ham")


def test_batches_and_streams_decide_as_single_calls_do(policy):
    senders = ["ann@shop.test", "x@ads.test", "x@other.test"]
    messages = [build_message(label, sender) for label in ("spam", "ham") for sender in senders]
    expected = [get_outcome(policy, raw) for raw in messages]
    for decisions in policy.decide_all(messages), policy.decide_many(iter(messages)):
        assert [(decision.verdict, decision.reason) for decision in decisions] == expected


@pytest.mark.parametrize(
    ("sender", "fields", "is_marked"),
    [
        ("news@other.test", "", True),
        ("news@other.test", LIST_POST, False),
        ("news@other.test", DMARC_FAILURE, False),
        ("bo@friends.test", "", False),
        ("me@home.test", "", False),
    ],
)
def test_two_spam_marks_junk_a_sender_until_one_rescue(policy, sender, fields, is_marked):
    later = build_message("ham", sender)
    reasons = []
    for number, label in enumerate(["spam", "spam", "ham"]):
        policy.model.train(build_message("news", sender, fields, number), label)
        reasons.append(policy.decide(later).reason)
    assert reasons == [None, "sender-marks" if is_marked else None, None]


@pytest.mark.parametrize("prefix", [None, b"", b"a", b"ab"])
def test_gtube_is_spam_without_a_model(tmp_path, prefix):
    encoded = prefix is not None and base64.encodebytes(prefix + GTUBE + b"\n")
    raw = b"Content-Transfer-Encoding: base64\n\n" + encoded if encoded else b"To: a\n\n" + GTUBE
    rules = SenderRules(str(tmp_path / "model.db"), warn=pytest.fail)
    assert get_outcome(Policy(SpamFilter(), rules), raw) == ("spam", "gtube")


@pytest.mark.parametrize(
    ("content", "expected", "warning"),
    [
        ("# friends\r\nA@b.org; Lee, Bo <c@d.org>\r\n", "a@b.org c@d.org", None),
        ("*@e.org, f.org  # work\n @g.org\nh.test", "@e.org @f.org @g.org @h.test", None),
        ("friend@a.org <pest@b.org>\nmailto:c@d.org", "c@d.org pest@b.org", None),
        ("a@b.org\nann\nc@d.org", "a@b.org c@d.org", "line 2: 'ann'"),
        ("ann @mail.org, a@b.org", "a@b.org", "line 1: 'ann'"),
        ("ann.lee @mail.org", "", "line 1: 'ann.lee'"),
        ("ann@ mail.org\n@com\n*", "", "line 1: 'ann@'"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_parses_lists(content, expected, warning, encoding, logged):
    assert sorted(parse_sender_list(content.encode(encoding), logged.append)) == expected.split()
    assert [line.partition(" is ")[0] for line in logged] == ([warning] if warning else [])


def test_a_named_list_must_exist_at_the_start_and_survives_its_deletion(tmp_path, logged):
    path = tmp_path / "friends"
    with pytest.raises(InputError, match="friends"):
        SenderRules("model.db", allow_list=str(path), warn=logged.append)
    path.write_text("a@b.org")
    rules = SenderRules("model.db", allow_list=str(path), warn=logged.append)
    path.unlink()
    assert rules.allow_list.load() == rules.allow_list.load() == {"a@b.org"}
    assert len(logged) == 1


def test_contacts_of_all_accounts_apply_and_a_corrupt_file_is_rewritten(policy, model, logged):
    messages = [build_message("spam", f"{name}@friends.test") for name in ("bo", "cy")]
    save_contacts(str(model), "work", Contacts({"cy@friends.test"}))
    assert [decision.verdict for decision in policy.decide_all(messages)] == ["ham", "ham"]
    model.with_name("model.db.contacts").write_text("{")
    assert [decision.verdict for decision in policy.decide_all(messages)] == ["spam", "spam"]
    assert len(logged) == 1
    save_contacts(str(model), "home", CONTACTS)
    assert [decision.verdict for decision in policy.decide_all(messages)] == ["ham", "spam"]


@pytest.mark.parametrize(
    ("raw", "verdict", "reason"),
    [
        (build_message("spam", "bo@friends.test"), "ham", "correspondent"),
        (build_message("ham", "x@ads.test"), "spam", "block-list"),
    ],
    ids=["exempt", "blocked"],
)
def test_every_delivery_command_gives_the_verdict_and_reason(
    sender_files, cli, serve, raw, verdict, reason
):
    is_spam = verdict == "spam"
    field = rf"X-Spamfilter: {verdict}; probability=[\d.]+; reason={reason}\n"
    output = cli("filter", stdin=raw).stdout
    assert re.match(field, output)
    assert ("X-Spam-Flag: YES" in output) == is_spam

    server = serve()
    assert re.match(field, server.spamc(stdin=raw).stdout.decode())
    checked = server.spamc("-c", stdin=raw)
    assert checked.returncode == is_spam == (float(checked.stdout.split(b"/")[0]) >= 5)
    assert b"\nrule: " in server.spamc("-R", stdin=raw).stdout
    assert re.search(rf"CHECK .* verdict={verdict} .* reason={reason}\n", server.log.read_text())

    done = run(BIN / "spamfilter-bogofilter", "-v", stdin=raw)
    assert done.returncode == (0 if is_spam else 1)
    assert re.search(rf"spamicity={is_spam:.6f}, .*, reason={reason}\n", done.stdout.decode())


def test_list_options_name_other_files(model, cli, tmp_path):
    (path := tmp_path / "senders").write_text("typo\n@ham-host.example\n")
    done = cli("filter", "--block-list", path, stdin=make_mail("ham", 100))
    assert done.stdout.startswith("X-Spamfilter: spam;")
    assert "line 1: 'typo'" in done.stderr
    command = BIN / "spamfilter-bogofilter"
    assert run(command, "--block-list", path, stdin=make_mail("ham", 100)).returncode == 0
    done = run(command, "-p", "--allow-list", tmp_path / "absent", stdin=make_mail("ham", 100))
    assert (done.returncode, done.stdout) == (3, make_mail("ham", 100))


def test_the_server_reloads_a_list_and_logs_a_typo_once(model, serve):
    server, raw = serve(), build_message("spam", "ann@shop.test")
    assert b"Spam: True" in server.ask("CHECK", raw)
    model.with_name("allow.txt").write_text("oops\nann@shop.test\n")
    for _ in range(2):
        assert b"Spam: False" in server.ask("CHECK", raw)
    assert server.log.read_text().count("'oops'") == 1
    model.with_name("allow.txt").unlink()
    assert b"Spam: True" in server.ask("CHECK", raw)


def test_one_users_marks_apply_to_that_user_only(model, serve, tmp_path):
    server = serve("--users", tmp_path / "users")
    for number in range(2):
        raw = build_message("news", "news@other.test", number=number)
        assert server.spamc("-u", "ann", "-L", "spam", stdin=raw).returncode == 0
    later = build_message("ham", "news@other.test")
    assert b"reason=sender-marks" in server.ask("PROCESS", later, "User: ann")
    assert b"Spam: False" in server.ask("CHECK", later, "User: bo")


def test_the_documented_installation_test():
    script = load_recipe("Test with GTUBE", {"| spamfilter": f"| {BIN}/spamfilter"})
    assert re.match(rb"X-Spamfilter: spam; .*reason=gtube\n", run("sh", "-c", script).stdout)


def test_the_shared_models_marks_apply_until_a_user_rescues_the_sender(model, serve, tmp_path):
    server, later = serve("--users", tmp_path / "users"), build_message("ham", "news@other.test")
    for number in range(2):
        SpamFilter(model).train(build_message("news", "news@other.test", number=number), "spam")
    for raw, expected in (make_mail("ham", 100), b"Spam: True"), (later, b"Spam: False"):
        assert server.spamc("-u", "ann", "-L", "ham", stdin=raw).returncode == 0
        for command in "CHECK", "REPORT":
            assert expected in server.ask(command, later, "User: ann")
    assert b"Spam: True" in server.ask("CHECK", later, "User: bo")
