"""The copy of a model in memory gives what its file gives; results and their evidence."""

import pickle

import numpy as np
import pytest
from realistic import make_labelled_mail, make_message

from spamfilter import Learned, SpamFilter
from spamfilter.model.weight_table import WeightTable, find_known
from spamfilter.storage.model import StoredModel


def test_a_feature_with_equal_counts_is_known_but_has_no_weight():
    model = StoredModel(None, {})
    model.labels = ["ham", "spam"]
    weights = WeightTable(model, model.labels).compute_weights(np.array([[0, 0], [5, 5], [0, 5]]))
    assert np.sign(weights[:, 0]).tolist() == [0, 0, 1]
    assert find_known(weights[:, 0]).tolist() == [False, True, True]


@pytest.mark.parametrize("is_layer", [False, True])
def test_a_process_with_a_copy_of_the_weights_still_sees_what_others_learn(tmp_path, is_layer):
    writer = SpamFilter(tmp_path / "model")
    writer.train_many(make_labelled_mail(range(100)))
    reader = SpamFilter(tmp_path / "model")
    if is_layer:
        reader = SpamFilter(tmp_path / "layer", base=reader)
    probe = make_message("ham", 900)
    before = reader.classify(probe).score
    *_, in_bulk = reader.classify_many([b"hello"] * 2000 + [probe])
    assert [in_bulk.score, reader.classify(probe).score] == pytest.approx([before] * 2, abs=1e-5)
    writer.train(probe, "spam")
    assert before < 0 < reader.classify(probe).score


def test_the_score_does_not_depend_on_the_cutoffs(trained_model):
    text = "Your order has shipped. Sign in to your account to claim your prize."
    scores = {
        SpamFilter(trained_model, spam_cutoff=p).classify(text).score for p in (0.5, 0.95, 0.999)
    }
    assert len(scores) == 1


def test_evidence_names_words_and_its_subtotals_add_up(trained_model):
    raw = make_message("spam", 900) + b"winner lottery casino"
    result = SpamFilter(trained_model).classify(raw, explain=True)
    assert sum(result.subtotals.values()) == pytest.approx(result.score)
    assert {"sender", "text", "starter"} <= set(result.subtotals)
    groups = {token for token, _ in result.evidence if token.startswith("(")}
    measures = {"(small letters)", "(capitals)", "(digits)", "(punctuation)"}
    assert groups <= measures | {"(starter model)", "(prior and other terms)"}


def test_results_keep_every_field_when_copied():
    model = SpamFilter()
    model.train_many([("goal", "sport"), ("vote", "politics"), ("rain", "weather")])
    result = model.classify("vote")
    verdict, probability, _, evidence = result
    assert (verdict, probability, evidence) == (result[0], result.probabilities["politics"], ())
    for copy in result._replace(verdict="other"), pickle.loads(pickle.dumps(result)):
        assert copy.probabilities == result.probabilities
    assert Learned(1, 2, 3, doubted=4)._replace(added=0).doubted == 4
    assert Learned(1, 2, 3, doubted=4) == (1, 2, 3)
