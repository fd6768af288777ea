"""A model layered on the starter, or on another model."""

import json
import random

import pytest
from realistic import get_verdict_share, make_labelled_mail, make_message, make_prose
from samples import make_examples, make_mail

from spamfilter import ModelError, SpamFilter

NOTICE = (
    "Your order has shipped and should arrive on Wednesday. Track your package in the app, or "
    "sign in to your account to see the receipt. Thank you for shopping with us."
)
SCAM = (
    "Dear user, your mailbox will be suspended within 24 hours. Click here to verify your "
    "password immediately, or all your messages will be permanently deleted."
)
LURES = (
    "your account will be suspended|verify your password immediately|click here to claim your prize"
    "|sign in to your account or lose it|your package is held until you pay|you have won an order"
    "|thank you for your urgent reply|confirm your bank details|track your reward in the app"
).split("|")


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    """Its only English is spam."""
    rng = random.Random(0)
    spam = [(". ".join(rng.sample(LURES, 5)), "spam") for _ in range(600)]
    model = SpamFilter(tmp_path_factory.mktemp("narrow") / "model")
    model.train_many(spam + [(make_prose("ham", rng), "ham") for _ in range(600)])
    return model


@pytest.mark.parametrize(("hams", "spams"), [(0, 0), (1, 0), (0, 1), (3, 3), (0, 60), (10, 10)])
def test_the_first_messages_do_not_throw_the_starter_away(hams, spams):
    model = SpamFilter()
    model.train_many(
        make_labelled_mail(range(hams), ["ham"]) + make_labelled_mail(range(spams), ["spam"])
    )
    assert [model.classify(text).verdict for text in (NOTICE, SCAM)] == ["ham", "spam"]


@pytest.mark.parametrize(("text", "label"), [(NOTICE, "spam"), (SCAM, "ham")])
@pytest.mark.parametrize("earlier", [0, 5, 40, 400])
def test_what_the_user_teaches_overrules_the_starter(text, label, earlier):
    model = SpamFilter()
    model.train_many(make_labelled_mail(range(earlier)))
    model.train(text, label)
    assert model.classify(f"{text} Regards").verdict == label


def test_the_starter_prevents_a_spam_verdict_on_a_new_kind_of_mail(narrow):
    assert SpamFilter(narrow.path, starter=False).classify(NOTICE).verdict == "spam"
    result = narrow.classify(NOTICE, explain=True)
    assert result.verdict != "spam"
    assert dict(result.evidence)["(starter model)"] < -1
    assert sum(weight for _, weight in result.evidence) == pytest.approx(result.score)
    assert narrow.classify(". ".join(LURES[2:7])).verdict == "spam"
    assert [r.score for r in narrow.classify_many([NOTICE] * 1500)][-1] == pytest.approx(
        result.score
    )


def test_in_a_language_of_their_own_the_user_decides(tmp_path):
    SpamFilter(tmp_path / "model").train_many(make_labelled_mail(range(100)))
    spam = [make_message("spam", number) for number in range(500, 600)]
    caught = [
        get_verdict_share(SpamFilter(tmp_path / "model", starter=on), spam, "spam")
        for on in (True, False)
    ]
    assert caught[0] > 0.65  # spam with fewer known features than usual becomes unsure
    assert caught[1] > 0.9
    assert get_verdict_share(SpamFilter(tmp_path / "model"), spam, "ham") == 0


def test_info_says_whether_the_starter_is_in_use(cli, narrow):
    for option, used in ([], True), (["--no-starter"], False):
        assert (
            json.loads(cli("info", "--json", "--model", narrow.path, *option).stdout)["starter"]
            is used
        )
    textbook, topics = SpamFilter(method="multinomial"), SpamFilter()
    topics.train_many([("goal", "sport"), ("vote", "politics")])
    assert textbook.info().base is topics.info().base is None


def test_a_layer_changes_nothing_beneath_it_and_follows_its_base(tmp_path):
    base = SpamFilter(tmp_path / "base")
    base.train_many(make_examples(range(40)))
    layer, news = SpamFilter(tmp_path / "layer", base=base), make_mail("news", 1)
    before = base.classify(news)
    assert layer.classify(news) == before
    layer.train(news, "spam")
    assert (layer.classify(news).verdict, base.classify(news)) == ("spam", before)
    assert layer.info().unreadiness is None
    base.train(make_mail("ham", 70), "spam")
    assert layer.classify(make_mail("ham", 70)).verdict == "spam"


def test_a_layer_finds_its_base_and_says_if_it_is_gone(tmp_path):
    (tmp_path / "a" / "users").mkdir(parents=True)
    base = SpamFilter(tmp_path / "a" / "base")
    base.train_many(make_examples(range(40)))
    layer = SpamFilter(tmp_path / "a" / "users" / "alice.db", base=base)
    layer.train(make_mail("news", 1), "spam")
    expected = layer.classify(make_mail("ham", 99))
    (tmp_path / "a").rename(tmp_path / "b")
    assert (
        SpamFilter(tmp_path / "b" / "users" / "alice.db").classify(make_mail("ham", 99)) == expected
    )
    (tmp_path / "b" / "base").unlink()
    with pytest.raises(ModelError, match="missing"):
        SpamFilter(tmp_path / "b" / "users" / "alice.db").classify("text")


def test_a_textbook_model_is_no_base():
    base = SpamFilter(method="bernoulli")
    base.train_many(make_examples(range(2)))
    with pytest.raises(ModelError, match="weighted"):
        SpamFilter(base=base).classify("text")
