import json

import numpy as np
import pytest
from samples import make_examples, make_text

from spamfilter import SpamFilter, TextClassifier


@pytest.mark.parametrize(
    "labels",
    [["spam", "ham"], ["Yes", "yes"], ["unsure", ""], [1, 0], [0.5, 1.5], [(1, 2), 3], [7, 8, 9]],
)
def test_one_text_of_each_class_is_enough(labels):
    texts = ["win cash now", "lunch at noon", "the build failed"][: len(labels)]
    model = TextClassifier().fit(texts, labels)
    assert model.predict(texts).tolist() == labels
    assert model.predict(["cash to win"]).tolist() == labels[:1]
    np.testing.assert_allclose(model.predict_proba(["", "never seen"]).sum(axis=1), 1)
    assert model.predict_proba([]).shape == (0, len(labels))


@pytest.mark.parametrize("order", [1, -1])
def test_a_text_under_two_labels_gets_the_majority_label(order):
    rows = [("ok then", "a")] * 30 + [("ok then", "b")] * 3 + [("lunch", "a"), ("cash", "b")] * 10
    model = TextClassifier().fit(*zip(*rows[::order], strict=True))
    assert model.predict(["ok then"]) == ["a"]


def test_it_is_the_filters_own_method():
    texts, labels = zip(*make_examples(range(30)), strict=True)
    unseen = [text for text, _ in make_examples(range(30, 35))]
    stored = SpamFilter(starter=False)
    stored.train_many(zip(texts, labels, strict=True))
    expected = [result.probability for result in stored.classify_many(unseen)]
    actual = TextClassifier().fit(texts, labels).predict_proba(unseen)[:, 1]
    np.testing.assert_allclose(actual, expected)


def test_a_text_that_looks_like_a_header_is_still_text():
    model = TextClassifier().fit(["win cash", "some lunch"], ["spam", "ham"])
    looks_like_mail = model.predict_proba(["From: cash\nSubject: win\n\nx"])
    np.testing.assert_allclose(looks_like_mail, model.predict_proba(["From: cash Subject: win x"]))


def test_mail_is_decoded():
    mail = "Subject: x\nContent-Transfer-Encoding: base64\n\nd2luIGNhc2g=\n"
    training = ["win cash", "x base64 encoding"], ["spam", "ham"]
    model = TextClassifier().fit(*training)
    assert model.predict([mail, mail.encode()]).tolist() == ["ham", "spam"]
    assert TextClassifier(mail=True).fit(*training).predict([mail]) == ["spam"]


def test_fitting_again_discards_the_old_model():
    model = TextClassifier().fit(["cash", "lunch"], [1, 0]).fit(["cash", "lunch"], ["a", "b"])
    assert model.predict(["cash", "lunch"]).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("labels", "message"), [([1], "2 documents but 1 labels"), ([1, 1], "at least 2 classes")]
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier().fit(["a", "b"], labels)


def make_dataset(labels, numbers):
    """`labels` stand for the topics ham, spam and news, in that order."""
    topics = dict(zip(["ham", "spam", "news"], labels, strict=False))
    rows = [(make_text(topic, n, 6), label) for n in numbers for topic, label in topics.items()]
    return tuple(map(list, zip(*rows, strict=True)))


@pytest.mark.parametrize("labels", [("ham", "spam"), ("valid", "spam"), ("b", "a"), (0, 1)])
def test_evidence_adds_up_to_the_decision_function(labels):
    model = TextClassifier().fit(*make_dataset(labels, range(25)))
    texts, expected = make_dataset(labels, range(25, 28))
    scores = model.decision_function(texts)
    assert model.classes_[(scores > 0).astype(int)].tolist() == expected
    np.testing.assert_allclose(model.predict_proba(texts)[:, 1], 1 / (1 + np.exp(-scores)))
    for document, score in zip(texts, scores, strict=True):
        weights = [weight for _, weight in model.explain(document)]
        assert weights == sorted(weights, reverse=True)
        assert sum(weights) == pytest.approx(score)


@pytest.mark.parametrize(
    ("labels", "keep_labels", "verdicts"),
    [
        (("Ham", "Spam"), False, ["ham", "spam"]),
        ((0, 1), False, ["ham", "spam"]),
        ((0, 1), True, ["0", "1"]),
        (("Work", "Offers"), False, ["work", "offers"]),
        ((3, 2, 1), False, ["3", "2", "1"]),
    ],
)
def test_a_saved_model_gives_the_commands_its_labels_and_scores(
    cli, tmp_path, labels, keep_labels, verdicts
):
    model = TextClassifier(keep_labels=keep_labels).fit(*make_dataset(labels, range(25)))
    model.save(tmp_path / "model", spam_cutoff=0.5)
    texts, _ = make_dataset(labels, [99])
    options = [word for each in texts for word in ("--text", each)]
    output = cli("classify", "--json", "--model", tmp_path / "model", *options).stdout
    results = list(map(json.loads, output.splitlines()))
    assert [result["verdict"] for result in results] == verdicts
    probabilities = model.predict_proba(texts)
    expected = probabilities[:, 1] if "spam" in verdicts else probabilities.max(axis=1)
    np.testing.assert_allclose([result["probability"] for result in results], expected)


def test_save_stores_the_cutoffs(tmp_path):
    model = TextClassifier().fit(*make_dataset((0, 1), range(25)))
    model.save(tmp_path / "model", spam_cutoff=0.6, ham_cutoff=0.4)
    with SpamFilter(tmp_path / "model") as saved:
        assert (saved.info().cutoffs, saved.info().starter) == ((0.6, 0.4), False)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_save_refuses_labels_that_a_model_file_would_merge(tmp_path):
    with pytest.raises(ValueError, match="cannot save the labels"):
        TextClassifier().fit(["a", "b"], ["Yes", "yes"]).save(tmp_path / "model")


@pytest.mark.parametrize("labels", [("ham", "spam"), ("a", "b"), ("ham", "spam", "news")])
def test_partial_fit_learns_one_class_at_a_time(labels):
    texts, y = map(np.array, make_dataset(labels, range(25)))
    unseen, expected = make_dataset(labels, [99])
    model = TextClassifier()
    for count, label in enumerate(labels, 1):
        model.partial_fit(texts[y == label], y[y == label], classes=labels)
        assert model.predict(unseen[:count]).tolist() == expected[:count]
        np.testing.assert_allclose(model.predict_proba(unseen).sum(axis=1), 1)
    with pytest.raises(ValueError, match="not among the classes"):
        model.partial_fit(["x"], ["other"])
    with pytest.raises(ValueError, match="differs from the first call"):
        model.partial_fit(["x"], labels[:1], classes=[labels[0], "other"])


def test_sample_weight_decides_between_contradicting_labels():
    texts, labels = ["cash now", "cash today", "lunch", "prize"], ["a", "b", "a", "b"]
    for weights, expected in ([5, 1, 1, 1], "a"), ([1, 5, 1, 1], "b"), ([1, 0, 1, 1], "a"):
        model = TextClassifier().fit(texts, labels, sample_weight=weights)
        assert model.predict(["cash"]) == [expected]
    for weights in [1, 1], [1, 1, 1, -1], [0] * 4:
        with pytest.raises(ValueError, match=r"sample.weight"):
            TextClassifier().fit(texts, labels, sample_weight=weights)
