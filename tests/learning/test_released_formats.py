"""Models written by the released commits 91ec812 (format 1) and c161b65 (format 2)."""

import json
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from realistic import get_verdict_share, make_labelled_mail, make_message
from released_model import CALLS, CORRECTED, PROBES

from spamfilter import ApproximateForgetWarning, SpamFilter
from spamfilter.labels import InferredLabel

LEARNED = [example for call in CALLS for example in call]


def unpack_release(version, directory):
    content = lzma.decompress(Path(__file__).with_name(f"format-{version}-scored.xz").read_bytes())
    scores, _, model = content.partition(b"\n")
    (directory / "model").write_bytes(model)
    return SpamFilter(directory / "model"), np.array(json.loads(scores))


def get_scores(model):
    return np.array([result.score for result in model.classify_many(PROBES)])


@pytest.fixture(params=[1, 2])
def model(request, tmp_path):
    return unpack_release(request.param, tmp_path)[0]


@pytest.mark.parametrize("version", [1, 2])
def test_it_opens_unchanged_and_keeps_its_verdicts_at_even_odds(version, tmp_path):
    model, released_scores = unpack_release(version, tmp_path)
    before = Path(model.path).read_bytes()
    assert model.info(verify=True).messages == {"ham": 33, "spam": 34}
    assert model.learned_labels(raw for raw, _ in LEARNED) == [label for _, label in LEARNED]
    scores = get_scores(SpamFilter(model.path, starter=version > 1))  # 0.1.0 layered on nothing
    assert ((scores > 0) == (released_scores > 0)).mean() >= 0.99
    assert Path(model.path).read_bytes() == before


def test_migration_keeps_the_scores(model):
    before = get_scores(model)
    model.train(make_message("ham", 501), "spam")
    assert model.classify(make_message("ham", 501) + b"see you").verdict == "spam"
    assert (
        get_verdict_share(
            model, [make_message("ham", number) for number in range(600, 800)], "spam"
        )
        == 0
    )
    model.undo()
    assert get_scores(model).tolist() == before.tolist()


def test_the_history_of_format_2_can_be_undone(tmp_path):
    model, _ = unpack_release(2, tmp_path)
    assert [sum(call.messages.values()) for call in model.history()] == [60, 6, 1]
    for _ in CALLS:
        model.undo()
    assert model.info(verify=True).features == 0


def test_a_correction_in_format_2_outranks_an_inferred_label(tmp_path):
    model, _ = unpack_release(2, tmp_path)
    messages = [CORRECTED, make_message("spam", 3)]
    model.train_many((raw, InferredLabel("ham")) for raw in messages)
    assert model.learned_labels(messages) == ["spam", "ham"]


def test_forgetting_everything_leaves_nothing(model):
    assert model.forget_many(raw for raw, _ in LEARNED) == len(LEARNED)
    assert model.info(verify=True).features == 0


def test_without_stored_features_forgetting_is_said_to_be_approximate(model):
    with closing(sqlite3.connect(model.path)) as connection, connection:
        connection.execute("DELETE FROM remembered")  # as if they had been evicted
    with pytest.warns(ApproximateForgetWarning, match="approximate"):
        model.forget_many(raw for raw, _ in LEARNED[:20])
    model.forget_many(raw for raw, _ in LEARNED[20:])
    assert model.info(verify=True).features == 0


def test_relations_are_learned_once_the_ham_has_them_too(model):
    def get_own_relation_weight(raw):
        evidence = SpamFilter(model.path, starter=False).classify(raw, explain=True).evidence
        return sum(abs(weight) for token, weight in evidence if token.startswith("sender: "))

    model.train_many(make_labelled_mail(range(100, 150), ["spam"]))
    assert get_own_relation_weight(make_message("spam", 999)) == 0
    model.train_many(make_labelled_mail(range(200, 250)))
    model.train(make_message("spam", 998), "ham")
    assert get_own_relation_weight(make_message("spam", 999)) > 0
