import numpy as np
import pytest
from samples import make_text
from sklearn.feature_extraction import DictVectorizer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.pipeline import make_pipeline

from spamfilter import SpamFilter
from spamfilter.features.tokenizer import Tokenizer
from spamfilter.mail.document import Document

PEERS = {"multinomial": MultinomialNB, "bernoulli": BernoulliNB}


def count_features(texts, features):
    tokenizer = Tokenizer(rich=features == "rich", weighted=False)
    rows = (tokenizer.transform([Document(text)]) for text in texts)
    return [dict(zip(row.ids.tolist(), row.values.tolist(), strict=True)) for row in rows]


@pytest.mark.parametrize("method", PEERS)
@pytest.mark.parametrize("labels", [("ham", "spam"), ("ham", "news", "spam")])
@pytest.mark.parametrize(("alpha", "features", "tested"), [(1, "words", 10), (0.3, "rich", 400)])
def test_log_odds_match_scikit_learn(method, labels, alpha, features, tested, tmp_path):
    examples = [
        (f"{make_text(label, n, 9)} {label}{n}", label)
        for size, label in enumerate(labels)
        for n in range(20 + 9 * size)
    ]
    unseen = [f"{make_text(label, 99 + n, 12)} new{n}" for label in labels for n in range(tested)]
    model = SpamFilter(tmp_path / "m", method=method, alpha=alpha, features=features)
    # By way of single calls, a wrong label and a forgotten message, to test the bookkeeping.
    model.train_many([*examples[5:], (examples[0][0], "spam"), ("stray words", "ham")])
    for example in examples[:5]:
        model.train(*example)
    model.forget("stray words")

    texts, truth = zip(*examples, strict=True)
    peer = make_pipeline(DictVectorizer(), PEERS[method](alpha=alpha))
    peer.fit(count_features(texts, features), truth)
    logs = peer.predict_log_proba(count_features(unseen, features))
    expected = logs[:, -1] - np.logaddexp.reduce(logs[:, :-1], axis=1)
    scores = [result.score for result in SpamFilter(tmp_path / "m").classify_many(unseen)]
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-9)
    assert model.info().features == peer[-1].n_features_in_


@pytest.mark.parametrize(
    ("method", "verdict", "joints"),
    [
        ("multinomial", "c", (3 / 4 * (3 / 7) ** 3 / 14**2, 1 / 4 * (2 / 9) ** 5)),
        ("bernoulli", "j", (1 / 4 * (2 / 3) ** 6, 3 / 4 * 4 / 5 / 5**2 * (3 / 5) ** 3)),
    ],
)
def test_a_small_case_by_hand(method, verdict, joints):
    model = SpamFilter(method=method)
    model.train_many([("a b a", "c"), ("a a s", "c"), ("a m", "c"), ("t n a", "j")])
    result = model.classify("a a a t n")
    assert result.verdict == verdict
    assert result.probability == pytest.approx(joints[0] / sum(joints))
