"""Text that is not shown can raise a message's score but never lower it, with any method."""

from email.message import EmailMessage

import numpy as np
import pytest
from samples import make_examples, make_text

from spamfilter import SpamFilter
from spamfilter._support.workers import Workers
from spamfilter.evaluation.corpus import Corpus
from spamfilter.evaluation.protocols import evaluate_holdout
from spamfilter.settings import Cutoffs, Settings
from spamfilter.sources import Item


def make_message_with_attachment(body, attached):
    message = EmailMessage()
    message["Subject"] = "today"
    message.set_content(body)
    message.add_attachment(attached, filename="a.txt")
    message.set_boundary("b")
    return message.as_bytes()


SPAM_ATTACHED = make_message_with_attachment(make_text("ham", 99, words=12), make_text("spam", 99))
PADDED = make_message_with_attachment("cheap pills", make_text("ham", 99, words=500))
HAM_ONLY = make_message_with_attachment(make_text("ham", 98), make_text("ham", 97))
MESSAGES = [HAM_ONLY, SPAM_ATTACHED, b"lunch agenda", PADDED]


@pytest.fixture(scope="module", params=["weighted", "multinomial"])
def model(request):
    model = SpamFilter(method=request.param, starter=False)
    model.train_many(make_examples(range(200)))
    return model


def test_an_attachment_raises_the_score_but_never_lowers_it(model):
    assert model.classify(SPAM_ATTACHED).verdict == "spam"
    assert model.classify(HAM_ONLY).verdict == "ham"
    assert (
        model.classify(PADDED).score
        >= model.classify(make_message_with_attachment("cheap pills", "")).score
    )


def test_an_attachment_below_the_threshold_leaves_the_body_s_score(model):
    scores = {
        model.classify(make_message_with_attachment(make_text("ham", 98), each)).score
        for each in ("", "the")
    }
    assert len(scores) == 1


@pytest.mark.parametrize("copies", [1, 600])
def test_batch_scores_equal_single_scores(model, copies):
    alone = [model.classify(raw).score for raw in MESSAGES]
    together = [result.score for result in model.classify_many(MESSAGES * copies)]
    assert together == pytest.approx(alone * copies, rel=1e-4)


@pytest.mark.parametrize("raw", [SPAM_ATTACHED, PADDED])
def test_the_evidence_is_of_the_reading_that_counted(model, raw):
    result = model.classify(raw, explain=True)
    weights = dict(result.evidence)
    assert sum(weights.values()) == pytest.approx(result.score)
    assert "cheap" in weights
    assert "agenda" not in weights


def test_evaluation_scores_as_classify_does(model):
    corpus = Corpus(
        Settings.from_options(method=model.info().settings.method), Workers(), keep_items=True
    )
    training = corpus.extend(
        Item(source="", content=raw, label=label) for raw, label in make_examples(range(200))
    )
    test = corpus.extend(Item(source="", content=raw, label="ham") for raw in MESSAGES)
    scores = [
        each.result.score for each in evaluate_holdout(corpus, Cutoffs(), (training, np.flip(test)))
    ]
    assert scores[::-1] == pytest.approx([model.classify(raw).score for raw in MESSAGES], rel=1e-4)
