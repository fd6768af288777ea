import os
import select
import shutil
import sqlite3
import stat
from contextlib import closing
from email.message import EmailMessage
from functools import partial

import psutil
import pytest
from delivery.programs import DOCS, build_request, read_all
from hypothesis import example, given
from hypothesis import strategies as st
from samples import make_examples, make_mail, make_text

from spamfilter import SpamFilter
from spamfilter.delivery.spamd.models import ClassifyRequest, ServedModels, encode_file_name
from spamfilter.policy.decision import Policy
from spamfilter.policy.senders import SenderRules

SPAM, HAM, NEWS = make_mail("spam", 100), make_mail("ham", 100), make_mail("news", 100)


@pytest.fixture
def users(tmp_path):
    return tmp_path / "served" / "users"


@pytest.fixture
def server(serve, model, users):
    return serve("--users", users)


def build_tell_request(user, raw, label):
    return build_request("TELL", raw, f"User: {user}", f"Message-class: {label}", "Set: local")


def train_user(server, user, raw, label):
    assert b"DidSet: local" in server.send(build_tell_request(user, raw, label))


def get_summary(server, user, raw):
    return parse_summary(server.ask("PROCESS", raw, f"User: {user}"))


def parse_summary(reply):
    return reply.split(b"X-Spamfilter: ")[1].decode().partition("\n")[0]


def format_expected(model, raw):
    result = model.classify(raw)
    return f"{result.verdict}; probability={result.probability:.6f}"


def test_training_changes_only_that_users_verdicts(server, model, users):
    stored = model.read_bytes()
    shared = {raw: format_expected(SpamFilter(model), raw) for raw in (SPAM, HAM, NEWS)}
    train_user(server, "alice", NEWS, "spam")
    train_user(server, "bob", NEWS, "ham")
    assert get_summary(server, "alice", NEWS).startswith("spam")
    assert get_summary(server, "bob", NEWS).startswith("ham")
    assert get_summary(server, "alice", SPAM).startswith("spam")
    for user in "carol", "Alice", "":
        assert {raw: get_summary(server, user, raw) for raw in shared} == shared
    assert b"DidRemove" not in server.ask(
        "TELL", make_mail("spam", 0), "User: carol", "Remove: local"
    )
    assert server.send(build_tell_request("", NEWS, "spam")).startswith(b"SPAMD/1.1 77 ")
    assert model.read_bytes() == stored
    assert sorted(os.listdir(users)) == ["alice.db", "bob.db"]
    assert [stat.S_IMODE(p.stat().st_mode) for p in (users, users / "bob.db")] == [0o700, 0o600]


def test_an_administrator_can_inspect_and_undo(server, model, users, cli):
    before = get_summary(server, "alice@example.org", NEWS)
    train_user(server, "alice@example.org", NEWS, "spam")
    assert get_summary(server, "alice@example.org", NEWS) != before
    own = "--model", users / "alice@example.org.db"
    info = cli("info", *own)
    assert ("1 spam" in info.stdout, "diverts no mail" in info.stderr) == (True, False)
    assert "spamd user alice@example.org" in cli("history", *own).stdout
    cli("undo", *own)
    assert get_summary(server, "alice@example.org", NEWS) == before


def test_changes_to_either_layer_apply_at_once(server, model, users):
    train_user(server, "alice", NEWS, "spam")
    alice = SpamFilter(users / "alice.db", base=SpamFilter(model))
    seen = set()
    for change in (
        lambda: None,
        lambda: alice.train(make_mail("news", 1), "ham"),
        lambda: alice.base.train(make_mail("news", 2), "ham"),
        (users / "alice.db").unlink,
    ):
        change()
        seen.add(answer := get_summary(server, "alice", make_mail("news", 3)))
        assert answer == format_expected(alice, make_mail("news", 3))
    assert len(seen) == 4


UNUSUAL_USERS = [
    "..",
    ".",
    "../../x",
    "/",
    "a/b",
    "a%2Fb",
    "-rf",
    "a\0b",
    "a\rb",
    "à",
    "Å",
    "\udcff",
]
UNUSUAL_USERS += ["x" * 5000, "x" * 5001, "a.db-journal", "a", "A", ":memory:", "file:a?mode=ro"]


def test_no_user_name_escapes_the_directory(server, users):
    for user in UNUSUAL_USERS:
        train_user(server, user, NEWS, "spam")
    files = [path for path in users.parent.rglob("*") if path != users]
    assert (len(files), {path.parent for path in files}) == (len(UNUSUAL_USERS), {users})
    assert all(get_summary(server, user, NEWS).startswith("spam") for user in UNUSUAL_USERS)


@given(st.text(min_size=1), st.text(min_size=1))
@example("alice", "Alice")
@example("/", "%2f")
def test_no_two_users_share_a_file(first, second):
    assert (encode_file_name(first).lower() == encode_file_name(second).lower()) == (
        first == second
    )


def test_the_shared_model_cannot_be_a_users(cli, model):
    assert "keep it out of" in cli("serve", "--users", model.parent, status=1).stderr


def test_one_users_corrupt_or_locked_model_affects_no_other(server, users):
    train_user(server, "alice", NEWS, "spam")
    (users / "carol.db").write_bytes(b"damaged" * 1000)
    assert server.ask("CHECK", SPAM, "User: carol").startswith(b"SPAMD/1.1 75 ")
    waiting = [server.connect() for _ in range(2)]
    with closing(sqlite3.connect(users / "alice.db")) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        waiting[0].sendall(build_request("CHECK", SPAM, "User: alice"))
        waiting[1].sendall(build_tell_request("alice", HAM, "ham"))
        train_user(server, "bob", NEWS, "ham")
        assert get_summary(server, "bob", NEWS).startswith("ham")
        assert not select.select(waiting, [], [], 0.2)[0]
    assert all(b"EX_OK" in read_all(client) for client in waiting)


@pytest.mark.parametrize(
    ("shared_messages", "options", "limits"),
    [
        (40, {}, {}),
        (40, {"starter": False}, {}),
        (15, {}, {}),
        (15, {"starter": False}, {}),
        (0, {}, {}),
        (40, {}, {"model.layers.MAX_COPIED_FEATURES": 100}),
        (40, {}, {"delivery.spamd.models.MAX_COPIED_BYTES": 10_000}),
    ],
)
def test_a_batch_of_users_gets_what_each_would_alone(
    users, model_path, monkeypatch, shared_messages, options, limits
):
    for name, limit in limits.items():
        monkeypatch.setattr(f"spamfilter.{name}", limit)
    shared = SpamFilter(model_path, **options)
    shared.train_many(make_examples(range(shared_messages)))
    rules = SenderRules(str(model_path), warn=pytest.fail)
    models = ServedModels(partial(SpamFilter, **options), str(model_path), str(users), rules)
    training_sets = {
        "none": [],
        "one": [(NEWS, "spam")],
        "contrary": [(SPAM, "ham"), (HAM, "spam")],
        "many": [*make_examples(range(200, 225)), (NEWS, "ham")],
    }
    lottery = (DOCS.parent / "corpora/mail/spam/lottery.eml").read_bytes()
    attached = EmailMessage()
    attached.set_content(make_text("ham", 3))
    attached.add_attachment(make_text("spam", 3))
    padded = HAM + b"minutes " * 900 + lottery
    requests, expected = [], []
    for user, training_set in training_sets.items():
        own = SpamFilter(users / encode_file_name(user), base=shared, **options)
        own.train_many(training_set)
        for raw in SPAM, b"", attached.as_bytes(), HAM, NEWS, lottery, padded:
            for explain in False, True:
                requests.append(ClassifyRequest(models.get_user_model(user), raw, explain))
                expected.append(Policy(own, rules).decide(raw))
    results = models.classify(requests)
    assert [result.verdict for result in results] == [result.verdict for result in expected]
    expected_scores = [decision.result.score for decision in expected]
    assert [item.result.score for item in results] == pytest.approx(expected_scores, abs=1e-4)
    assert models._recent_bytes <= limits.get("delivery.spamd.models.MAX_COPIED_BYTES", 1 << 20)


def test_users_need_a_shared_model_that_can_be_built_on(cli, model_path, users):
    SpamFilter(model_path, method="multinomial").train_many(make_examples(range(2)))
    assert "weighted" in cli("serve", "--users", users, status=1).stderr


def test_a_thousand_users_get_their_own_verdicts_from_few_open_files(server, model, users):
    shared = SpamFilter(model)
    expected = []
    for label in "spam", "ham":
        train_user(server, label, NEWS, label)
        expected.append(format_expected(SpamFilter(users / f"{label}.db", base=shared), NEWS))
    for number in range(1000):
        shutil.copy(users / ("ham.db" if number % 2 else "spam.db"), users / f"{number}.db")
    for start in range(0, 1000, 100):
        clients = {number: server.connect() for number in range(start, start + 100)}
        for number, client in clients.items():
            client.sendall(build_request("PROCESS", NEWS, f"User: {number}"))
        for number, client in clients.items():
            assert parse_summary(read_all(client)) == expected[number % 2]
    assert psutil.Process(server.process.pid).num_fds() < 100
