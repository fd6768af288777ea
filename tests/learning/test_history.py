"""history, undo and backup."""

import json
import pickle
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from realistic import flip_labels, make_labelled_mail, make_message

from spamfilter import InputError, ModelError, SpamFilter
from spamfilter.hyperparameters import Hyperparameters
from spamfilter.settings import METHODS

PROBES = [raw for raw, _ in make_labelled_mail(range(0, 1000, 97))]


def get_state(model):
    info = model.info(verify=True)
    held = {label: count for label, count in info.messages.items() if count}
    return held, info.features, [result.score for result in model.classify_many(PROBES)]


@pytest.fixture
def model(tmp_path):
    model = SpamFilter(tmp_path / "model")
    model.train_many(make_labelled_mail(range(60)))
    return model


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_undoing_call_after_call_restores_each_earlier_state(tmp_path, method, seed):
    """The calls mix corpora, corrections and moves, of the same messages too."""
    model, rng = SpamFilter(tmp_path / "model", method=method), random.Random(seed)
    pool, states = make_labelled_mail(range(150)), []
    for size in 5, 1, 70, 1, 3, 150, 1, 1, 40, 2, 30, 30, 1:
        before = get_state(model)
        if any(model.train_many(flip_labels(rng.sample(pool, size), every=9))[:2]):
            states.append(before)
    while states:
        model.undo()
        assert get_state(model) == states.pop()
    with pytest.raises(InputError, match="no training call"):
        model.undo()


def test_undo_is_exact_when_the_replay_buffer_is_full(model):
    model = SpamFilter(model.path, hyperparameters=Hyperparameters(replay_capacity=25))
    before = get_state(model)
    for example in make_labelled_mail(range(100, 140)):
        model.train(*example)
    for _ in range(80):
        model.undo()
    assert get_state(model) == before


def test_undoing_an_earlier_call_keeps_the_later_ones(model):
    marked, later = make_message("ham", 500), make_message("spam", 501)
    model.train(marked, "spam")
    model.train(later, "ham")
    assert model.undo(2).messages == {"spam": 1}
    assert [model.classify(raw).verdict for raw in (marked, later)] == ["ham", "ham"]
    assert model.learned_labels([marked, later]) == [None, "ham"]
    with pytest.raises(InputError, match="undone already"):
        model.undo(2)


def test_a_call_that_is_not_all_remembered_points_to_forget(model):
    model = SpamFilter(model.path, hyperparameters=Hyperparameters(replay_capacity=30))
    model.train_many(make_labelled_mail(range(100, 150)))
    before = get_state(model)
    with pytest.raises(InputError, match="`forget`"):
        model.undo()
    assert get_state(model) == before


def test_a_correction_is_forgotten_exactly_long_after_it_left_the_replay_buffer(model, monkeypatch):
    monkeypatch.setattr("spamfilter.model.counts.MAX_CALLS", 0)
    model = SpamFilter(model.path, hyperparameters=Hyperparameters(replay_capacity=5))
    model.train(make_message("ham", 500), "spam")
    for example in make_labelled_mail(range(60, 90)):
        model.train(*example)
    model.forget_many(
        [make_message("ham", 500), *(raw for raw, _ in make_labelled_mail(range(90)))]
    )
    assert model.info().features == 0


def test_the_commands(cli, model):
    cli("train", "--spam", "-", "--model", model.path, stdin=make_message("ham", 3))
    listed = cli("history", "--json", "--model", model.path).stdout
    calls = [
        (call["number"], call["via"], call["messages"])
        for call in map(json.loads, listed.splitlines())
    ]
    assert calls == [(1, "Python", {"ham": 60, "spam": 60}), (2, "command", {"spam": 1})]
    assert "1 spam" in cli("undo", "--model", model.path).stdout
    assert model.learned_labels([make_message("ham", 3)]) == ["ham"]
    assert cli("history", "--model", model.path).stdout.endswith("(undone)\n")
    assert "`forget`" in cli("undo", 77, "--model", model.path, status=1).stderr


def test_backups_made_while_another_learns_are_whole(cli, model, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(
            lambda: [model.train_many(make_labelled_mail([n])) for n in range(60, 120)]
        )
        for number in range(4):
            cli("backup", tmp_path / f"{number}.db", "--model", model.path)
        learning.result()
    for number in range(4):
        held, _, _ = get_state(SpamFilter(tmp_path / f"{number}.db"))
        assert held["ham"] == held["spam"] >= 60
        assert (tmp_path / f"{number}.db").stat().st_mode & 0o777 == 0o600


def test_a_backup_replaces_nothing_but_a_model(model, tmp_path):
    (tmp_path / "notes").write_text("keep me")
    for target, cause in (
        ("notes", "not a spamfilter model"),
        ("model", "itself"),
        ("a/b", "directory"),
    ):
        with pytest.raises(ModelError, match=cause):
            model.save(tmp_path / target)
    assert (tmp_path / "notes").read_text() == "keep me"


def test_a_copy_written_over_a_live_model_is_noticed(model, tmp_path):
    """The two files have had as many commits, which is all that SQLite would compare."""
    marked, other = make_message("ham", 500), make_message("ham", 501)
    twin = SpamFilter(shutil.copy(model.path, tmp_path / "twin"))
    twin.train(marked, "spam")
    model.train(other, "spam")
    get_state(model)
    shutil.copyfile(twin.path, model.path)
    assert get_state(model) == get_state(twin)
    model.train(make_message("spam", 502), "spam")
    assert SpamFilter(model.path).learned_labels([marked, other]) == ["spam", None]


def test_a_model_in_memory_can_be_saved_and_pickled_and_goes_on(tmp_path):
    model = SpamFilter()
    for numbers in range(40), range(40, 45):
        model.train_many(make_labelled_mail(numbers))
        model.save(tmp_path / "saved")
        copies = SpamFilter(tmp_path / "saved"), pickle.loads(pickle.dumps(model))
        assert [get_state(copy) for copy in copies] == [get_state(model)] * 2
    for copy in *copies, model:
        copy.undo()
    assert [get_state(copy) for copy in copies] == [get_state(model)] * 2
