"""Good mail stays safe when labels are wrong or few, and spam cannot hide in padding."""

import json
import random
import re
import shutil
from email.message import EmailMessage

import pytest
from realistic import (
    VOCABULARIES,
    flip_labels,
    get_verdict_share,
    make_labelled_mail,
    make_message,
    make_prose,
)

from spamfilter import SpamFilter

OTHER = {"ham": "spam", "spam": "ham"}
UNSEEN = {label: [make_message(label, number) for number in range(1000, 1200)] for label in OTHER}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("list") / "model"
    SpamFilter(path).train_many(make_labelled_mail(range(500)))
    return path


@pytest.fixture(params=["own model", "layer"])
def model(request, trained, tmp_path):
    if request.param == "layer":
        return SpamFilter(tmp_path / "layer", base=SpamFilter(trained))
    return SpamFilter(shutil.copy(trained, tmp_path))


@pytest.mark.parametrize("label", OTHER)
def test_wrong_labels_in_a_row_flip_only_near_copies(model, label):
    for number in range(600, 610):
        marked = make_message(label, number)
        assert model.classify(marked).verdict != OTHER[label]
        model.train(marked, OTHER[label])
        near_copy = marked.replace(b"Message-ID: <", b"Message-ID: <7") + b"see you"
        assert model.classify(near_copy).verdict == OTHER[label]
        assert (
            get_verdict_share(model, UNSEEN[label], OTHER[label])
            <= {"ham": 0, "spam": 0.005}[label]
        )


def test_a_reply_that_quotes_a_marked_stays_ham(model):
    marked = make_message("ham", 600)
    model.train(marked, "spam")
    reply = make_message("ham", 601) + make_prose("ham", random.Random(0), 200).encode()
    assert model.classify(reply + b"\n" + marked.partition(b"\n\n")[2]).verdict != "spam"


def test_wrong_labels_in_a_larger_call_do_not_spread(model):
    wrong_marks = [(make_message("ham", number), "spam") for number in range(600, 610)]
    model.train_many(wrong_marks + make_labelled_mail(range(600, 640), ["spam"]))
    assert get_verdict_share(model, UNSEEN["ham"], "spam") <= 0.02


def test_wrong_marks_do_not_spread_where_a_list_rewrites_from():
    def make_post(number):
        return re.sub(
            rb"(?m)^From: .*", b"From: Talk <talk@lists.example>", make_message("ham", number)
        )

    model = SpamFilter()
    model.train_many(
        [(make_post(n), "ham") for n in range(300)] + make_labelled_mail(range(300), ["spam"])
    )
    for number in range(600, 610):
        model.train(make_post(number), "spam")
    assert get_verdict_share(model, list(map(make_post, range(700, 900))), "spam") == 0


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("first_spam_count", [0, 30])
def test_replay_keeps_the_few_messages_that_carry_a_class(first_spam_count, seed):
    rng = random.Random(seed)
    footer = make_prose("common", rng, 300)
    ham = [f"{footer} {make_prose('common', rng, 20)}" for _ in range(120)]
    model = SpamFilter(starter=False)
    model.train_many(
        [(text, "ham") for text in ham[:100]]
        + [(make_prose("common", rng, 300), "spam") for _ in range(first_spam_count)]
    )
    for _ in range(40):
        model.train(make_prose("common", rng, 300), "spam")
        assert model.get_unreadiness() or get_verdict_share(model, ham[100:], "ham") == 1


def test_an_attachment_that_the_body_outscores_is_corrected_too():
    model = SpamFilter(starter=False)
    model.train_many(make_labelled_mail(range(300)))
    message = EmailMessage()
    message.set_content(" ".join(VOCABULARIES["spam"][:120]))
    message.add_attachment(" ".join(VOCABULARIES["spam"][120:400]), filename="a.txt")
    model.train(message.as_bytes(), "ham")
    assert model.classify(message.as_bytes()).verdict == "ham"


def test_a_message_that_its_attachment_made_spam_can_be_corrected():
    model = SpamFilter(starter=False)
    model.train_many(make_labelled_mail(range(300)))

    def attach_spam(body):
        message = EmailMessage()
        message.set_content(make_prose("ham", random.Random(0), 20) + body)
        message.add_attachment(make_prose("spam", random.Random(1), 150), filename="a.txt")
        return message.as_bytes()

    assert model.classify(attach_spam("")).verdict == "spam"
    model.train(attach_spam(""), "ham")
    assert model.classify(attach_spam(" see you")).verdict == "ham"


def test_a_message_that_a_window_made_spam_can_be_corrected(model):
    rng = random.Random(0)
    text = f"{make_prose('ham', rng, 400)} {make_prose('spam', rng, 120)}"
    assert model.classify(text).verdict == "spam"
    model.train_many([(model.extract_features(text), "ham")])
    assert model.classify(f"{text} see you").verdict == "ham"


@pytest.mark.parametrize("every", [11, 33, 101])
def test_a_corpus_with_wrong_labels_teaches_as_a_clean_one(every):
    model, given = SpamFilter(starter=False), flip_labels(make_labelled_mail(range(500)), every)
    assert model.train_many(given).doubted == pytest.approx(len(given[::every]), rel=0.15)
    assert get_verdict_share(model, UNSEEN["ham"], "ham") >= 0.99
    assert get_verdict_share(model, UNSEEN["spam"], "spam") >= 0.95


@pytest.mark.parametrize("every", [11, 4001])
def test_wrong_labels_in_a_large_corpus_are_doubted(every):
    rng = random.Random(0)
    examples = [(make_prose(label, rng, 60), label) for label in list(OTHER) * 5200]
    model, given = SpamFilter(starter=False), flip_labels(examples, every)
    wrong = len(given[::every])
    assert 0.9 * wrong <= model.train_many(given).doubted <= 1.1 * wrong + 10
    assert get_verdict_share(model, [make_prose("ham", rng) for _ in range(500)], "spam") == 0
    assert get_verdict_share(model, [make_prose("spam", rng) for _ in range(500)], "spam") >= 0.9


def test_labels_are_doubted_in_whatever_order_the_classes_come():
    model, given = SpamFilter(starter=False), flip_labels(make_labelled_mail(range(500)), 33)
    for label in OTHER:
        learned = model.train_many(example for example in given if example[1] == label)
    assert learned.doubted == pytest.approx(len(given[::33]), rel=0.15)


def test_a_few_similar_ham_are_learned_though_they_read_like_spam():
    model = SpamFilter(starter=False)
    notices = [f"{make_prose('spam', random.Random(0))} parcel {number}" for number in range(6)]
    model.train_many(make_labelled_mail(range(500)) + [(notice, "ham") for notice in notices[1:]])
    assert model.classify(notices[0]).verdict == "ham"


def test_a_doubted_label_holds_once_it_is_taught_by_itself():
    model, disputed = SpamFilter(starter=False), make_message("ham", 600)
    assert model.train_many([*make_labelled_mail(range(500)), (disputed, "spam")]).doubted == 1
    assert model.classify(disputed).verdict == "ham"
    model.train(disputed, "spam")
    assert model.classify(disputed).verdict == "spam"
    assert model.train(disputed, "spam").known == 1


def test_audit_names_the_wrong_labels_and_train_points_to_it(cli, tmp_path, model_path):
    wrong = set()
    for number, (raw, label) in enumerate(flip_labels(make_labelled_mail(range(300)), 33)):
        (path := tmp_path / "mail" / label / f"{number}.eml").parent.mkdir(
            exist_ok=True, parents=True
        )
        path.write_bytes(raw)
        wrong |= set() if number % 33 else {str(path)}
    named = list(map(json.loads, cli("audit", tmp_path / "mail", "--json").stdout.splitlines()))
    assert {line["source"] for line in named} <= wrong
    assert len(named) >= 0.85 * len(wrong)
    agreement = [abs((line["label"] == "ham") - line["probability"]) for line in named]
    assert agreement == pytest.approx(sorted(agreement))
    assert not model_path.exists()
    assert "`spamfilter audit`" in cli("train", tmp_path / "mail").stdout


def test_with_little_ham_spam_is_still_caught_and_no_ham_is():
    model = SpamFilter(starter=False)
    model.train_many(
        make_labelled_mail(range(20), ["ham"]) + make_labelled_mail(range(600), ["spam"])
    )
    assert get_verdict_share(model, UNSEEN["ham"], "spam") == 0
    assert get_verdict_share(model, UNSEEN["spam"], "spam") > 0.8


@pytest.mark.parametrize("layout", ["{padding} {text}", "{text} {padding}"])
def test_padding_hides_no_spam_and_long_ham_stays_ham(layout):
    model, rng = SpamFilter(starter=False), random.Random(0)
    model.train_many((make_prose(label, rng), label) for label in list(OTHER) * 500)
    words = VOCABULARIES["ham"][:300]
    padded = [
        layout.format(text=make_prose("spam", rng), padding=" ".join(rng.choices(words, k=500)))
        for _ in range(100)
    ]
    assert get_verdict_share(model, padded, "spam") >= 0.6
    assert get_verdict_share(model, [make_prose("ham", rng, 600) for _ in range(100)], "ham") == 1


def test_hard_cases_are_not_taken_for_wrong_labels():
    rng, words = random.Random(0), VOCABULARIES["common"]

    def make_review(label):
        start = 0 if label == "ham" else 60
        return " ".join(rng.choices(words[start : start + 300], k=8)), label

    assert SpamFilter().train_many(map(make_review, list(OTHER) * 400)).doubted <= 4


@pytest.mark.parametrize("spam_share", [0.5, 0.25])
def test_no_class_is_rejected_whole_where_classes_overlap(spam_share):
    rng, words = random.Random(0), VOCABULARIES["common"]

    def make_text(label):
        start = 0 if label == "ham" else 50
        return " ".join(rng.choices(words[start : start + 2000], k=20))

    labels = ["spam" if rng.random() < spam_share else "ham" for _ in range(2000)]
    model = SpamFilter(starter=False)
    assert model.train_many((make_text(label), label) for label in labels).doubted < 200
    for label, other in OTHER.items():
        assert get_verdict_share(model, [make_text(label) for _ in range(200)], other) < 0.5
