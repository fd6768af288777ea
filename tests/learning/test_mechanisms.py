"""Each mechanism's check passes with the defaults, and fails with the mechanism turned off."""

import random

import numpy as np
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
from spamfilter.hyperparameters import Hyperparameters

HAM, SPAM = (
    [make_message(label, number) for number in range(1000, 1150)] for label in ("ham", "spam")
)
NOTICE = (
    "Your order has shipped and should arrive on Wednesday. Track your package in the app, or "
    "sign in to your account to see the receipt. Thank you for shopping with us."
)


def train_model(parameters, examples, *, starter=False):
    model = SpamFilter(starter=starter, hyperparameters=parameters)
    model.train_many(examples)
    return model


def get_scores(model, messages):
    return np.array([result.score for result in model.classify_many(messages)])


def make_texts(count, rng):
    return [(make_prose(label, rng), label) for label in ["ham", "spam"] * count]


def check_wrong_labels_are_ignored(parameters):
    model = train_model(parameters, flip_labels(make_labelled_mail(range(300)), 11))
    return (
        get_verdict_share(model, HAM, "ham") >= 0.99
        and get_verdict_share(model, SPAM, "spam") >= 0.9
    )


def check_small_classes_keep_their_labels(parameters):
    rng = random.Random(0)
    examples = make_texts(20, rng) + [(make_prose("spam", rng), "spam") for _ in range(100)]
    examples += [
        (make_prose("spam", rng, 30) + " " + make_prose("ham", rng, 20), "ham") for _ in range(5)
    ]
    return SpamFilter(starter=False, hyperparameters=parameters).train_many(examples).doubted <= 3


def check_similar_messages_are_not_all_doubted(parameters):
    rng = random.Random(0)
    footer = make_prose("common", rng, 1000)
    examples = [(f"{footer} {number}", "ham") for number in range(400)]
    examples += [(make_prose("common", rng, 400), "spam") for _ in range(400)]
    examples += [(" ".join(rng.choices(VOCABULARIES["ham"][:50], k=20)), "ham") for _ in range(200)]
    return SpamFilter(starter=False, hyperparameters=parameters).train_many(examples).doubted < 20


def check_correct_messages_take_no_space(parameters):
    return train_model(parameters, make_labelled_mail(range(600))).info().features < 50_000


def check_a_rare_class_is_found(parameters):
    model = train_model(
        parameters,
        make_labelled_mail(range(600), ["ham"]) + make_labelled_mail(range(20), ["spam"]),
    )
    return get_scores(model, SPAM).mean() > -0.55 * get_scores(model, HAM).mean()


def check_the_order_does_not_matter(parameters):
    model = train_model(parameters, make_labelled_mail(range(60), ["ham"]))
    model.train_many(make_labelled_mail(range(60), ["spam"]))
    mixed = train_model(parameters, make_labelled_mail(range(60)))
    return np.allclose(get_scores(model, SPAM), get_scores(mixed, SPAM), atol=0.01)


def check_wrong_marks_do_not_spread(parameters):
    model = train_model(parameters, make_labelled_mail(range(300)))
    for number in range(600, 610):
        model.train(make_message("ham", number), "spam")
    return get_verdict_share(model, HAM, "ham") >= 0.98


def check_near_copies_follow(parameters):
    model = train_model(parameters, make_labelled_mail(range(300)))
    for label, other in ("ham", "spam"), ("spam", "ham"):
        model.train(make_message(label, 600), other)
    copies = [make_message(label, 600) + b"see you" for label in ("ham", "spam")]
    return [result.verdict for result in model.classify_many(copies)] == ["spam", "ham"]


def check_little_ham_causes_few_false_positives(parameters):
    model = train_model(
        parameters,
        make_labelled_mail(range(20), ["ham"]) + make_labelled_mail(range(600), ["spam"]),
    )
    return (
        get_verdict_share(
            model, [make_prose("common", random.Random(seed)) for seed in range(200)], "spam"
        )
        < 0.1
    )


def check_padding_hides_no_spam(parameters):
    rng = random.Random(0)
    model = train_model(parameters, make_texts(300, rng))
    padded = [f"{make_prose('ham', rng, 500)} {make_prose('spam', rng)}" for _ in range(50)]
    return get_verdict_share(model, padded, "spam") >= 0.6


def check_a_doubtful_window_leaves_ham_alone(parameters):
    rng = random.Random(0)
    model = train_model(parameters, make_texts(300, rng))
    texts = [
        f"{make_prose('ham', rng, 300)} {make_prose('spam', rng, 10)} {make_prose('ham', rng)}"
        for _ in range(100)
    ]
    return get_verdict_share(model, texts, "ham") >= 0.8


def check_no_window_overrules_a_correction(parameters):
    rng = random.Random(0)
    footer = make_prose("spam", rng, 160)
    spam = [(f"{make_prose('spam', rng, 20)} {footer}", "spam") for _ in range(100)]
    model = train_model(parameters, make_texts(300, rng) + spam)
    text = f"{make_prose('common', rng, 200)} {footer}"
    assert model.classify(text).verdict == "spam"
    model.train(text, "ham")
    return model.classify(f"{text} see you").verdict == "ham"


def check_a_correction_changes_no_other_weight(parameters):
    model = train_model(parameters, make_labelled_mail(range(300)))
    before = get_scores(model, HAM)
    for number in range(10):
        model.train(f"unrelated{number}", "spam")
    return np.allclose(get_scores(model, HAM), before, atol=0.2)


def check_the_opening_counts_most(parameters):
    rng = random.Random(0)
    model = train_model(parameters, make_texts(100, rng))
    middle = " ".join(f"x{number}" for number in range(140))
    early, late = (
        dict(model.classify(text, explain=True).evidence)[VOCABULARIES["spam"][5]]
        for text in (
            f"{middle} {VOCABULARIES['spam'][5]} {middle} {middle}",
            f"{middle} {middle} {VOCABULARIES['spam'][5]} {middle}",
        )
    )
    return early > 1.2 * late


def check_length_does_not_inflate_scores(parameters):
    rng = random.Random(0)
    model = train_model(parameters, make_texts(100, rng))
    short, long = (
        get_scores(model, [make_prose("ham", rng, words) for _ in range(50)]).mean()
        for words in (20, 160)
    )
    return long / short < 3.5


def check_capitals_are_evidence(parameters):
    texts = [make_prose("common", random.Random(seed), 10) for seed in range(200)]
    model = train_model(parameters, [x for t in texts for x in ((t, "ham"), (t.upper(), "spam"))])
    return model.classify("AN UNKNOWN TEXT OF THE USUAL LENGTH, IN CAPITALS").score > 2


def check_misspellings_are_evidence(parameters):
    model = train_model(parameters, [("zzviagrazz", "spam"), ("zzagendazz", "ham")])
    return np.diff(get_scores(model, ["xxagendaxx", "xxviagraxx"])).item() > 0.5


def make_notice(number, label):
    """Only the agreement of name and address differs between the classes."""
    names = VOCABULARIES["common"]
    name = names[number + 100] + names[number + 700]
    domain = name if label == "ham" else names[number + 1300] + names[number + 1900]
    return (
        f"From: {name.title()} <info@{domain}.com>\nSubject: notice\n\n{NOTICE}\n".encode(),
        label,
    )


def check_relations_are_evidence(parameters):
    model = train_model(parameters, [make_notice(n, ("ham", "spam")[n % 2]) for n in range(100)])
    ham, spam = (
        get_scores(model, [make_notice(n, label)[0] for n in range(200, 250)])
        for label in ("ham", "spam")
    )
    return np.median(spam) - np.median(ham) > 6


def check_unfamiliar_mail_is_not_spam(parameters):
    rng = random.Random(0)
    lures = "your order|sign in to your account|track your package|thank you for|in the app".split(
        "|"
    )
    spam = [(" ".join(rng.sample(lures, 4)) + f" {rng.random()}", "spam") for _ in range(300)]
    model = train_model(
        parameters, spam + [(make_prose("ham", rng), "ham") for _ in range(300)], starter=True
    )
    evidence = model.classify(NOTICE, explain=True)
    return evidence.score - evidence.subtotals["starter"] < 2


def check_a_new_model_obeys_its_user(parameters):
    model = train_model(parameters, [(NOTICE, "spam")], starter=True)
    return model.classify(f"{NOTICE} Regards").verdict == "spam"


def check_the_starter_adds_to_a_ready_model(parameters):
    texts = [f"{NOTICE} {number}" for number in range(60)]
    model = train_model(parameters, zip(texts, ["ham", "spam"] * 30, strict=True), starter=True)
    return model.classify(texts[0], explain=True).subtotals["starter"] < -0.5


def test_a_class_that_doubt_has_rejected_is_restored():
    rng = random.Random(0)
    footer = make_prose("common", rng, 1000)
    examples = [(f"{footer} {number}", "ham") for number in range(200)]
    examples += [(make_prose("common", rng, 400), "spam") for _ in range(400)]
    # Without the earlier margin, all of this ham is doubted.
    model = train_model(Hyperparameters(earlier_margin_discount=np.inf), examples)
    assert model.classify(f"{footer} 400").verdict == "ham"


@pytest.mark.parametrize(
    ("check", "disabled"),
    [
        (check_wrong_labels_are_ignored, {"noise_sharpness": 0}),
        (check_wrong_labels_are_ignored, {"step_sizes": (1,)}),
        (check_small_classes_keep_their_labels, {"small_class_size": 1e-3}),
        (check_similar_messages_are_not_all_doubted, {"earlier_margin_discount": np.inf}),
        (check_correct_messages_take_no_space, {"min_error": 0}),
        (check_a_rare_class_is_found, {"prior_scale": 0}),
        (check_the_order_does_not_matter, {"replay_factor": 0}),
        (check_wrong_marks_do_not_spread, {"mask_frequency": 1}),
        (check_near_copies_follow, {"target_margin": -99}),
        (check_little_ham_causes_few_false_positives, {"shrinkage": 0}),
        (check_padding_hides_no_spam, {"window_threshold": np.inf}),
        (check_a_doubtful_window_leaves_ham_alone, {"window_threshold": -3}),
        (check_no_window_overrules_a_correction, {"min_unknown_features": 0}),
        (check_a_correction_changes_no_other_weight, {"replay_growth": 0}),
        (check_the_opening_counts_most, {"position_decay": np.inf}),
        (check_length_does_not_inflate_scores, {"length_exponent": 0}),
        (check_capitals_are_evidence, {"measure_weight": 0}),
        (check_misspellings_are_evidence, {"spelling_weight": 0}),
        (check_relations_are_evidence, {"relation_weight": 0, "relation_pair_weight": 0}),
        (check_unfamiliar_mail_is_not_spam, {"known_fraction_exponent": 0}),
        (check_a_new_model_obeys_its_user, {"near_copy_fraction": 2}),
        (check_the_starter_adds_to_a_ready_model, {"starter_text_scale": 0}),
    ],
    ids=lambda value: getattr(value, "__name__", None) or "-".join(value),
)
def test_the_mechanism_is_needed(check, disabled):
    assert check(Hyperparameters())
    assert not check(Hyperparameters(**disabled))
