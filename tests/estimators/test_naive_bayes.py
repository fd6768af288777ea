import enum
import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import naive_bayes as sklearn_naive_bayes
from sklearn.utils.estimator_checks import check_estimator

from spamfilter import BernoulliNB, MultinomialNB

RNG = np.random.default_rng(0)
X, Y = RNG.poisson(0.4, (60, 25)), RNG.integers(0, 3, 60)
Colour = enum.Enum("Colour", "RED BLUE")


@pytest.fixture(params=[MultinomialNB, BernoulliNB])
def model_class(request):
    return request.param


@pytest.mark.filterwarnings("ignore:.*does not inherit from", "ignore:Skipping check")
def test_scikit_learns_checks_pass(model_class):
    results = check_estimator(model_class())
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0.1}, {"fit_prior": False}, {"class_prior": [0.7, 0.2, 0.1]}]
)
@pytest.mark.parametrize("weights", [None, RNG.random(60)])
def test_estimates_match_scikit_learn(model_class, options, weights):
    model = model_class(**options).fit(X, Y, weights)
    reference = getattr(sklearn_naive_bayes, model_class.__name__)(**options).fit(X, Y, weights)
    for name in "classes_", "class_count_", "feature_count_", "feature_log_prob_":
        np.testing.assert_allclose(getattr(model, name), getattr(reference, name))
    for name in "predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba":
        np.testing.assert_allclose(getattr(model, name)(X), getattr(reference, name)(X))


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csc_matrix,
        sparse.coo_array,
        sparse.lil_matrix,
        sparse.dok_array,
        lambda counts: sparse.csr_array(counts, dtype=np.uint8),
        np.ndarray.tolist,
        pd.DataFrame,
        lambda counts: pd.DataFrame(counts).astype("Int64"),
        lambda counts: pd.DataFrame(counts).astype(pd.SparseDtype(int, 0)),
        lambda counts: pd.DataFrame.sparse.from_spmatrix(sparse.csr_array(counts * 1.0)),
    ],
)
def test_every_kind_of_matrix_gives_the_same_model(model_class, convert):
    expected = model_class().fit(X, Y).predict_proba(X)
    np.testing.assert_allclose(model_class().fit(convert(X), Y).predict_proba(convert(X)), expected)


def test_a_cell_stored_twice_is_present_once_and_stays_as_stored():
    twice = sparse.csr_array(([1, 1, 0, 1], [1, 1, 0, 0], [0, 3, 4]))
    assert BernoulliNB().fit(twice, [0, 1]).feature_count_.tolist() == [[0, 1], [1, 0]]
    assert twice.indices.tolist() == [1, 1, 0, 0]


def test_learning_in_parts_equals_learning_at_once(model_class):
    model = model_class()
    for label in 2, 0, 1:
        model.partial_fit(X[label == Y], Y[label == Y], classes=[0, 1, 2])
    np.testing.assert_allclose(model.predict_proba(X), model_class().fit(X, Y).predict_proba(X))
    with pytest.raises(ValueError, match="label 7 is not among"):
        model.partial_fit(X[:1], [7])
    assert model.class_count_.sum() == len(X)


@pytest.mark.parametrize(
    "labels", [["b", "A"], [True, False], [(1, 2), (0, 1)], [1, "1"], list(Colour), [b"y", b"n"]]
)
def test_labels_come_back_as_they_were_given(model_class, labels):
    counts = [[3, 0], [0, 3]]
    model = model_class().fit(counts, labels)
    assert list(map(repr, model.predict(counts).tolist())) == list(map(repr, labels))
    assert model.score(counts, labels) == 1


@pytest.mark.parametrize("labels", [["a", None], ["a", np.nan], pd.array([1, pd.NA], object)])
def test_a_missing_label_is_refused(labels):
    with pytest.raises(ValueError, match="missing label"):
        MultinomialNB().fit(np.eye(2), labels)


def test_texts_are_pointed_to_the_vectorizer(model_class):
    for texts in ["a b", "c"], pd.Series(["a b", "c"]):
        with pytest.raises(ValueError, match="Vectorizer"):
            model_class().fit(texts, [0, 1])


def test_a_data_frame_names_the_words_and_must_keep_their_order():
    frame = pd.DataFrame({"cash": [3, 0], "sparse": [1, 1], "lunch": [0, 3]})
    model = MultinomialNB().fit(frame, ["spam", "ham"])
    assert model.most_telling(n=1) == {
        "ham": [("lunch", pytest.approx(math.log(4)))],
        "spam": [("cash", pytest.approx(math.log(4)))],
    }
    with pytest.raises(ValueError, match="order"):
        model.predict(frame[["lunch", "sparse", "cash"]])


def test_a_word_shared_with_another_class_is_not_telling():
    model = MultinomialNB().fit([[9, 1, 0], [9, 0, 1], [0, 0, 10]], ["a", "b", "c"])
    assert model.most_telling(["shared", "own", "other"], n=1)["a"][0][0] == "own"


@pytest.mark.parametrize(("counts", "likelihood"), [((3, 0), 0.422), ((3, 2), 0.264)])
def test_the_lectures_document_likelihoods(counts, likelihood):
    joint = MultinomialNB(alpha=0).fit([[3, 1]], ["c"]).predict_joint_log_proba([counts]).item()
    assert math.comb(sum(counts), counts[0]) * math.exp(joint) == pytest.approx(
        likelihood, abs=5e-4
    )


def test_long_and_impossible_documents_still_get_probabilities(model_class):
    model = model_class(alpha=0).fit(np.eye(2), [0, 1])
    np.testing.assert_allclose(
        model.predict_proba([[1e9, 1e9], [1e9, 0]]), [[0.5, 0.5], [1, 0]], atol=1e-9
    )
