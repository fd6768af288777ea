import numpy as np
import pytest
from samples import make_examples, make_mail

from spamfilter import InputError, Learned, ModelError, SpamFilter
from spamfilter.hyperparameters import DEFAULTS, Hyperparameters
from spamfilter.model import counts, spool
from spamfilter.settings import METHODS

PROBES = [message for message, _ in make_examples(range(500, 505))]


def get_scores(model):
    return [result.score for result in model.classify_many(PROBES)]


@pytest.fixture(params=METHODS)
def model(request, tmp_path):
    with SpamFilter(tmp_path / "model", method=request.param, starter=False) as model:
        model.train_many(make_examples(range(30)))
        yield model


def test_it_learns(model):
    assert [model.classify(probe).verdict for probe in PROBES] == ["ham", "spam"] * 5


def test_one_at_a_time_scores_as_a_batch_does(model):
    assert [model.classify(probe).score for probe in PROBES] == pytest.approx(get_scores(model))


def test_learning_twice_counts_once(model):
    before = get_scores(model)
    stamped = b"X-Spamfilter: spam\r\n" + make_mail("spam", 3).replace(b"\n", b"\r\n")
    assert model.train(stamped, "spam") == Learned(added=0, moved=0, known=1)
    assert get_scores(model) == before


def test_another_label_moves_a_message(model):
    assert model.train(make_mail("spam", 3), "Ham") == Learned(added=0, moved=1, known=0)
    assert model.info().messages == {"ham": 31, "spam": 29}


@pytest.mark.filterwarnings("ignore:the model is for spam and ham")
@pytest.mark.parametrize("label", ["ham", "spam", "news"])
@pytest.mark.parametrize("size", [1, 100])
def test_forgetting_restores_the_earlier_scores(model, label, size):
    before, features = get_scores(model), model.info().features
    messages = [make_mail("news", number) for number in range(size)]
    model.train_many((message, label) for message in messages)
    assert get_scores(model) != before
    assert model.forget_many(messages) == size
    assert get_scores(model) == pytest.approx(before, abs=1e-12)
    assert model.info().features == features
    assert not model.forget(messages[0])


def test_forgetting_everything_leaves_nothing(model):
    for message, label in make_examples(range(30, 70)):
        model.train(message, label)
    model.forget_many(message for message, _ in make_examples(range(70)))
    assert model.info().features == 0
    assert model.classify(PROBES[0]).verdict == "unsure"


@pytest.mark.parametrize("first", ["ham", "spam"])
def test_one_class_after_the_other_equals_a_mixed_run(model, first):
    stepwise = SpamFilter(method=model.info().settings.method, starter=False)
    for label in first, {"ham": "spam", "spam": "ham"}[first]:
        stepwise.train_many(make_examples(range(30), [label]))
    assert get_scores(stepwise) == pytest.approx(get_scores(model), abs=0.01)


def test_the_weights_add_up_to_the_score(model):
    result = model.classify(make_mail("spam", 900), explain=True)
    assert sum(weight for _, weight in result.evidence) == pytest.approx(result.score)
    assert dict(result.evidence)["winner"] > 0


@pytest.mark.parametrize(("sent_as", "corrected"), [("ham", "spam"), ("spam", "ham")])
def test_one_correction_changes_the_verdict_on_a_near_copy(sent_as, corrected):
    model = SpamFilter()
    model.train_many(make_examples(range(200)))
    message = make_mail(sent_as, 900)
    assert model.classify(message).verdict == sent_as
    model.train(message, corrected)
    assert model.classify(message.replace(b"<900", b"<901") + b"see you").verdict == corrected


@pytest.mark.parametrize(
    ("hams", "spams", "reason"),
    [
        (0, 0, "nothing"),
        (0, 50, "only spam"),
        (50, 0, "only ham"),
        (DEFAULTS.min_class_size - 1, 99, "needs"),
    ],
)
@pytest.mark.parametrize("method", METHODS)
def test_by_itself_a_model_that_has_seen_little_is_unsure(method, hams, spams, reason):
    model = SpamFilter(method=method, starter=False)
    model.train_many(make_examples(range(hams), ["ham"]) + make_examples(range(spams), ["spam"]))
    assert reason in model.info().unreadiness
    verdicts = {model.classify(probe, explain=True).verdict for probe in PROBES}
    is_textbook_case = method != "weighted" and hams and spams
    assert verdicts == ({"ham", "spam"} if is_textbook_case else {"unsure"})


def test_other_label_sets_get_their_likeliest_label():
    model = SpamFilter()
    names = {"ham": "work", "spam": "ads", "news": "news"}
    model.train_many((message, names[label]) for message, label in make_examples(range(5), names))
    assert [model.classify(make_mail(label, 77)).verdict for label in names] == list(names.values())


@pytest.mark.filterwarnings("ignore:the model is for spam and ham")
def test_a_failed_training_learns_nothing(model):
    before = model.info(), get_scores(model)
    with pytest.raises(InputError, match="labels"):
        model.train_many((f"text {number}", f"label {number}") for number in range(200))
    assert (model.info(), get_scores(model)) == before


def test_a_model_remembers_its_settings(tmp_path):
    SpamFilter(tmp_path / "m", method="bernoulli", stem="english").train("running", "ham")
    assert SpamFilter(tmp_path / "m").info().settings.stem == "english"
    with pytest.raises(ModelError, match="method bernoulli"):
        SpamFilter(tmp_path / "m", method="weighted").train("walking", "ham")


def test_pruning_keeps_what_tells_most(model):
    features = model.info().features
    assert model.prune(features // 3) == features - features // 3
    assert model.info().features == features // 3
    assert list(np.sign(get_scores(model))) == [-1, 1] * 5
    model.forget_many(message for message, _ in make_examples(range(30)))
    assert model.info().features == 0


def test_a_model_stays_under_its_cap(model, monkeypatch):
    monkeypatch.setattr(counts, "MAX_FEATURES", 150)
    monkeypatch.setattr(counts, "PRUNED_FEATURES", 120)
    model.train_many((f"word{number} other{number}", "spam") for number in range(300))
    assert 100 < model.info().features <= 150


def test_the_replay_buffer_stays_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(counts, "MAX_CALLS", 0)
    model = SpamFilter(tmp_path / "m", hyperparameters=Hyperparameters(replay_capacity=5))
    for example in make_examples(range(60)):
        model.train(*example)
    query = "SELECT count(*) FROM remembered"
    assert model._model._database.connection.execute(query).fetchone()[0] <= 12


def test_a_corpus_too_large_for_memory_gives_the_same_model(model, monkeypatch):
    corpus = make_examples(range(100, 1300))
    twin = SpamFilter(method=model.info().settings.method, starter=False)
    twin.train_many(make_examples(range(30)))
    twin.train_many(corpus)
    monkeypatch.setattr(spool, "ENTRIES_IN_MEMORY", 1000)
    model.train_many(corpus)
    assert get_scores(model) == get_scores(twin)


def test_the_starter_cannot_be_changed():
    with pytest.raises(ModelError, match="read-only"):
        SpamFilter.starter().train("text", "spam")
