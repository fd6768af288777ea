import email
import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from spamfilter import MultinomialNB, SpamFilter, Vectorizer
from spamfilter._support.arrays import factorize

SAME_WORDS = r"[^\W_]+|\S"
MAIL = b"""From: Ann <ann@example.org>
Subject: Cash
Content-Type: text/html
Content-Transfer-Encoding: quoted-printable

<p>Caf=C3=A9 <a href=3D"http://shop.example/">cash</a></p>
"""


def count_words(document, **options):
    vectorizer = Vectorizer(**options)
    (row,) = vectorizer.fit_transform([document]).toarray()
    return dict(zip(vectorizer.get_feature_names_out(), row, strict=True))


def assert_like_scikit_learn(training, unseen, pairs=False, jobs=1, **options):
    vectorizer = Vectorizer(pairs=pairs, jobs=jobs, **options)
    reference = CountVectorizer(token_pattern=SAME_WORDS, ngram_range=(1, 1 + pairs), **options)
    for method, texts in ("fit_transform", training), ("transform", unseen):
        matrix, expected = getattr(vectorizer, method)(texts), getattr(reference, method)(texts)
        assert (matrix.format, matrix.shape) == ("csr", expected.shape)
        assert matrix.has_canonical_format
        assert (matrix != expected).nnz == 0
    assert vectorizer.get_feature_names_out().tolist() == reference.get_feature_names_out().tolist()
    assert vectorizer.vocabulary_ == reference.vocabulary_


PIECES = st.sampled_from(["a", "B", "é", "7", "abcdefg", " ", " ", "\n", "$", "_", " the "])
TEXTS = st.lists(st.lists(PIECES, max_size=6).map("".join), min_size=1, max_size=6)


@given(TEXTS, TEXTS, st.booleans(), st.booleans(), st.sampled_from([None, ["the", "$"]]))
def test_counts_match_scikit_learn(training, unseen, pairs, binary, stop_words):
    assert_like_scikit_learn([*training, "x"], unseen, pairs, binary=binary, stop_words=stop_words)


@pytest.mark.parametrize(
    ("pairs", "min_df", "jobs"), [(False, 1, 2), (True, 3, 1), (True, 0.001, 1)]
)
def test_counts_match_scikit_learn_over_many_batches(pairs, min_df, jobs, monkeypatch):
    monkeypatch.setattr("spamfilter.features.vectorizer._BATCH_DOCUMENTS", 200)
    rng = random.Random(0)
    words = [f"{'long' * (n % 5)}{n}" for n in range(5000)]
    weights = np.cumsum(1 / np.arange(1, 5001)).tolist()
    texts = [" ".join(rng.choices(words, cum_weights=weights, k=n % 13)) for n in range(4000)]
    assert_like_scikit_learn(texts[:2000], texts[2000:], pairs, jobs, min_df=min_df)


def test_a_wide_vocabulary_keeps_rows_and_columns_apart():
    texts = [" ".join(f"w{row}x{n}" for n in range(600)) for row in range(2000)]
    matrix = Vectorizer().fit(texts).transform([""] * 3999 + ["w9x99 w9x99"])
    assert matrix.shape == (4000, 1_200_000)
    assert matrix[3999, 1_199_999] == matrix.sum() == 2


def test_hashes_that_share_their_top_bits_are_distinguished():
    hashes = np.random.default_rng(0).integers(0, 300, 2000).astype(np.uint64)
    examples, numbers = factorize(hashes)
    assert len(examples) == len(set(hashes))
    assert (hashes[examples][numbers] == hashes).all()


def test_a_long_text_is_counted_whole():
    assert count_words("a " * 70_000 + "end") == {"a": 70_000, "end": 1}


@pytest.mark.parametrize("text", ["Subject: cash\n\nnow", "From: Ann\nTo: Bob", "<p>a</p>"])
def test_a_text_is_never_taken_for_mail(text):
    assert count_words(text) == Counter(
        CountVectorizer(token_pattern=SAME_WORDS).build_analyzer()(text)
    )


def test_raw_mail_is_decoded_and_its_fields_are_named():
    counts = count_words(MAIL)
    assert {"café": 1, "cash": 2, "subject:cash": 1, "from:ann": 2}.items() <= counts.items()
    assert {"link:shop", "part:html"} <= counts.keys()
    assert (
        count_words(MAIL.decode(), mail=True)
        == count_words(email.message_from_bytes(MAIL))
        == counts
    )
    assert "from:ann" not in count_words(MAIL, headers=False)


def test_texts_and_mail_share_their_columns():
    vectorizer = Vectorizer().fit([MAIL, "lunch"])
    matrix = vectorizer.transform(["café lunch"])
    assert vectorizer.get_feature_names_out()[matrix.indices].tolist() == ["café", "lunch"]


def test_stop_words_go_before_stemming_and_pairing():
    counts = count_words(
        "Don't run; she was running", stop_words="english", stem="english", pairs=True
    )
    assert counts == {"run": 2, ";": 1, "run ;": 1, "; run": 1}
    assert count_words("Don't GO there", stop_words={"DON'T", "there"}) == {"go": 1}


def test_other_scripts_have_readable_names():
    assert count_words("ДЕШЕВО дешево 免费 \ud800") == {"дешево": 2, "免": 1, "费": 1}


@pytest.mark.parametrize(
    "convert", [iter, np.array, pd.Series, lambda texts: pd.DataFrame({"text": texts})]
)
def test_any_column_of_texts_is_accepted(convert):
    assert Vectorizer().fit_transform(convert(["a b a", "b"])).toarray().tolist() == [
        [2, 1],
        [0, 1],
    ]


def test_no_documents_and_no_known_words_give_empty_matrices():
    vectorizer = Vectorizer(pairs=True, stop_words=["c"]).fit(["a b"])
    for texts in [], [""], ["c"], ["d e"]:
        matrix = vectorizer.transform(texts)
        assert (matrix.shape, matrix.nnz) == ((len(texts), 3), 0)


def test_fitting_again_discards_the_old_vocabulary():
    vectorizer = Vectorizer()
    assert vectorizer.fit(["a"]).vocabulary_ == {"a": 0}
    assert vectorizer.fit(["b"]).vocabulary_ == {"b": 0}


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ("one text", {}, "several documents"),
        (pd.Series(["a", None]), {}, "document 1 is"),
        (pd.DataFrame({"text": ["a"], "label": ["b"]}), {}, "one column"),
        ([], {}, "empty vocabulary"),
        (["the"], {"stop_words": "english"}, "empty vocabulary"),
        (["a", "b"], {"min_df": 2}, "no word is in 2 documents"),
        (["a"], {"min_df": 1.5}, "min_df"),
        (["a"], {"stop_words": "french"}, "list of words"),
        (["a"], {"jobs": 0}, "jobs"),
    ],
)
def test_bad_input_is_named(texts, options, message):
    with pytest.raises(ValueError, match=message):
        Vectorizer(**options).fit(texts)


def test_the_pipeline_scores_mail_as_the_stored_model_does():
    messages, labels = [MAIL, b"Subject: lunch\n\ncash for lunch?"], ["spam", "ham"]
    unseen = MAIL.replace(b"Cash", b"lunch today")
    vectorizer, stored = Vectorizer(), SpamFilter(method="multinomial")
    model = MultinomialNB().fit(vectorizer.fit_transform(messages), labels)
    stored.train_many(zip(messages, labels, strict=True))
    ((ham, spam),) = model.predict_log_proba(vectorizer.transform([unseen]))
    assert stored.classify(unseen).score == pytest.approx(spam - ham)
