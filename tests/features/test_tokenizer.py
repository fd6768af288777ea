import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter import InputError, SpamFilter
from spamfilter.features.matrix import KINDS, Kind
from spamfilter.features.tokenizer import Tokenizer
from spamfilter.mail.document import Document

RICH = Tokenizer()
WORDS = Tokenizer(rich=False, weighted=False)


def get_names(text, tokenizer=RICH):
    names = tokenizer.get_feature_names(text if isinstance(text, Document) else Document(text))
    return {feature: group[0] for feature, group in names.items()}


def count_features(text, tokenizer=WORDS):
    row, names = tokenizer.transform([Document(text)]), get_names(text, tokenizer)
    return {names[feature]: n for feature, n in zip(row.ids.tolist(), row.values, strict=True)}


def get_entries(text, tokenizer=RICH):
    return tokenizer.transform([Document(text)]).entries.tolist()


@given(st.text("abAB19 \n\t.,$é", max_size=40))
def test_words_and_symbols_are_counted(text):
    assert count_features(text) == Counter(re.findall(r"\w+|\S", text.lower()))


@given(
    st.lists(
        st.tuples(*[st.text(max_size=30)] * 6).map(lambda x: Document(*x)), min_size=1, max_size=6
    )
)
def test_a_row_does_not_depend_on_its_batch(documents):
    together = [row.tolist() for row in Tokenizer().transform(documents).split_rows()]
    assert together == [Tokenizer().transform([each]).entries.tolist() for each in documents]


@pytest.mark.parametrize(
    ("disguised", "plain"),
    [
        ("FREE Offer", "free offer"),
        ("ДЕШЕВО ΣΟΦΌΣ Straße", "дешево σοφός strasse"),
        ("fr\u200be\u00ade\u00a0offer", "free offer"),
        ("ｆｒｅｅ 𝐨𝐟𝐟𝐞𝐫", "free offer"),
        ("cafe\u0301", "café"),
        ("İNDİRİM", "indirim"),
    ],
)
@pytest.mark.parametrize("before", ["", "word " * 100, "word " * 500], ids=len)
def test_text_that_reads_the_same_has_the_same_features(disguised, plain, before):
    first, second = (
        Tokenizer().transform([Document(before + text)]) for text in (disguised, plain)
    )
    but_measures = [
        row.entries[KINDS[row.values] != Kind.MEASURE].tolist() for row in (first, second)
    ]
    assert but_measures[0] == but_measures[1]
    if before:  # past the measured characters, case makes no difference at all
        assert first.entries.tolist() == second.entries.tolist()


@pytest.mark.parametrize(
    ("text", "differing"),
    [
        ("  Call me at 10, please.", set()),
        ("CALL ME at 10, please.", {"(capitals)", "(small letters)"}),
        ("Call me at 08001234, please.", {"(digits)"}),
        ("Call me at 10, please!!!!", {"(punctuation)"}),
        ("Call ЗВОНИ me at 10, please.", {"(capitals)"}),
    ],
)
def test_the_measures_tell_how_a_text_is_written(text, differing):
    usual, names = (get_names(each) for each in ("Call me at 10, please.", text))
    measures = {"(small letters)", "(capitals)", "(digits)", "(punctuation)"}
    assert {names[feature] for feature in names.keys() - usual.keys()} & measures == differing


def test_a_pair_counts_apart_at_the_start_and_at_the_end():
    def get_edges(text):
        row, names = RICH.transform([Document(text)]), get_names(text)
        return {id_ for id_ in row.ids[KINDS[row.values] == Kind.AFFIX] if " " in names[id_]}

    middle = "a b c d e f g h i j k l"
    assert get_edges(f"{middle} kind regards {middle}") == get_edges(f"{middle} {middle}")
    assert (
        len(get_edges(f"kind regards {middle}") & get_edges(f"{middle} kind regards")) == 5
    )  # of a to l
    assert get_edges("one") == set()


@pytest.mark.parametrize("text", ["免费发票", "おしらせ", "ฟรมก"])
def test_scripts_without_spaces_give_characters_and_bigrams(text):
    assert {text[0], f"{text[1]} {text[2]}"} <= set(count_features(text, Tokenizer()))


def test_long_words_that_differ_only_in_the_middle_differ():
    assert len(count_features("internationalization internatxonalization")) == 2


def test_fields_have_their_own_namespaces():
    names = get_names(Document("x", "x", "x", "x", "x", "x"), WORDS).values()
    assert set(names) == {"x", "subject:x", "from:x", "link:x", "part:x", "header:x"}


def test_stemming_joins_the_forms_of_a_word():
    stemming = WORDS._replace(stem="english")
    assert get_entries("running runs", stemming) == get_entries("run run", WORDS)
    with pytest.raises(InputError, match="english"):
        SpamFilter(stem="klingon")
