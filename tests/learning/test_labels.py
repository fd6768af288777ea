"""What labels and repeats mean, and each class's probability."""

import pytest
from samples import make_examples, make_mail, write_tree

from spamfilter import SpamFilter
from spamfilter.labels import InferredLabel

ROWS = [("good fun", "pos"), ("good fun", "pos"), ("fine", "pos"), ("dull", "neg"), ("fine", "neg")]


@pytest.mark.parametrize("labels", [("0", "1"), (0, 1), (False, True), (0.0, 1.0)])
def test_0_and_1_are_ham_and_spam(labels):
    model = SpamFilter()
    for label, name in zip(labels, ("ham", "spam"), strict=True):
        model.train_many((raw, label) for raw, _ in make_examples(range(30), [name]))
    result = model.classify(make_mail("ham", 99))
    assert (result.verdict, model.info().messages) == ("ham", {"ham": 30, "spam": 30})
    assert result.probabilities == {"spam": result.probability, "ham": 1 - result.probability}


def test_beside_other_numbers_they_are_classes_with_a_probability_each():
    model = SpamFilter()
    model.train_many([("goal", 0), ("vote", 1), ("rain", 2)])
    model.train("match", 0)
    result = model.classify("vote", explain=True)
    assert (result.verdict, set(result.probabilities)) == ("1", {"0", "1", "2"})
    assert result.probabilities["1"] == pytest.approx(result.probability)
    assert sum(result.probabilities.values()) == pytest.approx(1)


def test_the_textbook_counts_each_row_and_each_file_once(cli, tmp_path, model_path):
    table = tmp_path / "rows.csv"
    table.write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in ROWS))
    cli("train", table, table, "--method", "multinomial")
    cli("train", table)
    model = SpamFilter(model_path)
    assert model.info().messages == {"pos": 3, "neg": 2}
    # 3/5 × (2 + 1)/(5 + 4) against 2/5 × (0 + 1)/(2 + 4)
    assert model.classify("good").probabilities["pos"] == pytest.approx(3 / 4)
    assert model.forget_many(["good fun"]) == 2


def test_other_labels_join_a_spam_model_only_on_request(cli, tmp_path, model_path):
    cli("train", write_tree(tmp_path / "mail", range(3)))
    (table := tmp_path / "rows.csv").write_text("text,label\ngood fun,pos\ndull plot,neg\n")
    assert "--add-labels" in cli("train", table, status=1).stderr
    assert set(SpamFilter(model_path).info().messages) == {"ham", "spam"}
    cli("train", table, "--add-labels")
    assert len(SpamFilter(model_path).info().messages) == 4


def test_vectorize_gives_counts():
    assert SpamFilter(features="words").vectorize(["a b a", "b"]).toarray().tolist() == [
        [2, 1],
        [0, 1],
    ]
    assert SpamFilter().vectorize([]).shape == (0, 0)


def test_an_inferred_label_never_overrules_an_explicit_one():
    model, marked, unmarked = SpamFilter(), make_mail("ham", 1), make_mail("ham", 2)
    model.train_many([(marked, "spam"), (marked, InferredLabel("ham"))])
    model.train(unmarked, InferredLabel("spam"))
    model.train_many((raw, InferredLabel("ham")) for raw in (marked, unmarked))
    assert model.learned_labels([marked, unmarked]) == ["spam", "ham"]
    model.train(unmarked, "ham")  # known already, but now explicit
    model.train(unmarked, InferredLabel("spam"))
    assert model.learned_labels([unmarked]) == ["ham"]


def test_marks_on_a_sender_follow_moves_undo_and_forget():
    model, sender = SpamFilter(), "sender0@ham-host.example"
    model.train_many(make_examples(range(30)))
    assert model.get_sender_marks(sender) == []
    for number in 70, 77:
        model.train(make_mail("ham", number), "spam")
    model.train(make_mail("ham", 70), "ham")
    assert model.get_sender_marks(sender) == ["ham", "spam"]
    model.undo()
    assert model.get_sender_marks(sender) == ["spam", "spam"]
    model.forget(make_mail("ham", 77))
    assert model.get_sender_marks(sender) == ["spam"]


def test_train_and_save_store_the_cutoffs_and_the_starter_setting(tmp_path):
    model = SpamFilter(tmp_path / "trained", spam_cutoff=0.5, starter=False)
    model.train_many(make_examples(range(3)))
    SpamFilter(model.path, ham_cutoff=0.1).save(tmp_path / "saved")
    trained, saved = (SpamFilter(tmp_path / name).info() for name in ("trained", "saved"))
    assert (trained.cutoffs, saved.cutoffs, saved.starter) == ((0.5, 0.2), (0.5, 0.1), False)
    overruled = SpamFilter(tmp_path / "saved", spam_cutoff=0.9, starter=True).info()
    assert (overruled.cutoffs, overruled.base) == ((0.9, 0.1), "starter")
