import unicodedata

import pytest

from spamfilter.features.folding import fold_text


@pytest.mark.parametrize("suffix", ["", " and more" * 40, " привет, друзья"])
@pytest.mark.parametrize(
    "text",
    [
        "fr\u0435e w\u0430tches",
        "FR\u0395E WAT\u0421\u041dES",
        "ꜰʀᴇᴇ ᴡᴀᴛᴄʜᴇꜱ",
        "ғʀᴇᴇ ᴡᴀᴛᴄʜᴇs",
        "free w\u0336a\u0336t\u0336c\u0336h\u0336e\u0336s\u0336",
        "free " + "".join(letter + "\u0301" for letter in "watches"),
        "free wa\u0301t\u0316ches",
        "free \u202esehctaw\u202c",
        "\u202esehctaw eerf\u202c",
        "free w\u200b\u0430\u200btches",
        "free\u2028wat\ufff9ches",
    ],
    ids=ascii,
)
def test_disguises_are_removed(text, suffix):
    assert fold_text(text + suffix).lower() == f"free watches{suffix}".encode()


def test_a_whole_word_of_look_alikes_is_folded_in_disguised_latin_text():
    assert fold_text("g\u0435t \u0430 \u0441\u043e\u0440\u0443 today") == b"get a copy today"


def test_latin_letters_in_a_russian_word_are_folded_to_cyrillic():
    assert fold_text("Xopoший зapaбoтoк").decode() == "хороший заработок"


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    "text",
    [
        "сор и роса у моего дома, купи iPhone и пришли SMSки",
        "Το ωραίο καλοκαίρι και ο ήλιος, email",
        "Tiếng Việt được nhiều người sử dụng",
        "مَرْحَبًا بِكُمْ في Google",
        "Ẹ káàárọ̀, ọ̀rẹ́ mi",
        "příští küçüğü yıl ə ɛ",
        "हिन्दी में संदेश",
    ],
)
def test_real_languages_are_kept(text, form):
    expected = unicodedata.normalize("NFC", text).casefold()
    assert fold_text(unicodedata.normalize(form, text)).decode().replace(
        " ", ""
    ) == expected.replace(" ", "")


def test_an_override_does_not_reverse_arabic():
    assert fold_text("\u202eمرحبا\u202c").decode() == "مرحبا"
