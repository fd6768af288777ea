"""Unicode folding, so that text which reads the same has the same bytes."""

import re
import unicodedata
from functools import cache, lru_cache

from spamfilter.mail.document import COMBINING_MARKS, INVISIBLE

# Normalisation takes time quadratic in a run of combining marks, so it is done in chunks.
_CHUNK_LENGTH = 2048
_SHORT_TEXT_LENGTH = 200
_ASCII = bytes(range(128))

# Greek, Cyrillic, Armenian, Cherokee, Canadian syllabics, Coptic and Lisu have Latin look-alikes.
_FOREIGN = "\u0370-\u0482\u048a-\u058f\u13a0-\u167f\u2c80-\u2cff\ua4d0-\ua4ff\uab70-\uabbf"
# Small capitals and similar phonetic letters, which no orthography uses.
_PHONETIC = (
    "\u0251\u0261\u0262\u026a\u0274\u0280\u028f\u0299\u029c\u029f\u1d00-\u1d22\ua730\ua731\ua7af"
)
_MAYBE_DISGUISED = f"[{_FOREIGN}{_PHONETIC}{COMBINING_MARKS}\u202e\u2028\u2029]"
_MIXED_SCRIPTS = f"[A-Za-z](?:[{_FOREIGN}]|(?<=[{_FOREIGN}].))"
_WORD = f"[A-Za-z\xc0-\u024f\u1e00-\u1eff{_FOREIGN}{COMBINING_MARKS}]++"
_THAI_LAO_BURMESE_KHMER = "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff])"
_OVERRIDDEN = "\u202e([^\u202c\n\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]*+)"


@cache
def _compile_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(f"[{INVISIBLE}]"), re.compile(_MAYBE_DISGUISED)


def fold_text(text: str) -> bytes:
    """UTF-8 without case, invisible characters, variants or disguises. ASCII may keep its case."""
    invisible, maybe_disguised = _compile_patterns()
    text = text.replace("\xa0", " ")
    # A long text is mostly ASCII but for a few characters, and those show which passes it needs.
    # Stored ids also depend on whether a combining dot took the last pass.
    rare = remove_ascii(text) if len(text) > _SHORT_TEXT_LENGTH or "\u0307" in text else text
    is_suspect = maybe_disguised.search(rare)
    if is_suspect and "\u202e" in rare:  # a right-to-left override shows Latin text reversed
        text = re.sub(_OVERRIDDEN, lambda match: match[1][::-1], text)
    if invisible.search(rare):
        for character in set(invisible.findall(rare)):
            text = text.replace(character, "")
    if is_suspect and (plain := _remove_disguises(text, rare)) != text:
        text = rare = plain
    normal = _normalize_nfkc(text)
    if rare is not text and normal == text and rare.casefold() == rare:
        folded = text.encode()
    else:  # capital dotted I folds to an "i" with a second dot
        folded = normal.casefold().replace("i\u0307", "i").encode()
    # The scanner splits Chinese and Japanese by first byte, which cannot tell these scripts apart.
    if 0xE0 in folded or 0xE1 in folded:
        return " ".join(re.split(_THAI_LAO_BURMESE_KHMER, folded.decode())).encode()
    return folded


def _remove_disguises(text: str, rare: str) -> str:
    """`rare` has at least the non-ASCII characters of `text`."""
    text = text.replace("\u2028", " ").replace("\u2029", " ")
    if re.search(f"[{COMBINING_MARKS}]", rare):
        text = re.sub(_WORD, lambda word: _remove_stray_marks(word[0]), text)
    if re.search(f"[{_PHONETIC}]", rare):
        # Few fonts have a small capital F or Q, so text generators use these letters.
        for letter, latin_letter in ("ғ", "f"), ("ǫ", "q"):
            text = re.sub(f"{letter}(?:(?=[{_PHONETIC}])|(?<=[{_PHONETIC}].))", latin_letter, text)
        text = re.sub(f"[{_PHONETIC}]", lambda letter: _map_letter(letter[0], "latin"), text)
    if re.search(_MIXED_SCRIPTS, text):
        foreign = re.findall(f"[{_FOREIGN}]", text)
        latin = {ord(letter): _map_letter(letter, "latin") for letter in set(foreign)}
        if "".join(latin.values()).isascii() and len(re.findall("[A-Za-z]", text)) >= len(foreign):
            return text.translate(latin)  # no real foreign word, so whole words are disguises too
        return re.sub(_WORD, lambda word: _unify_script(word[0]), text)
    return text


def _remove_stray_marks(word: str) -> str:
    """Real accents compose with their letters, and are not on every letter of a word."""
    if word.isascii():
        return word
    word = word[:_CHUNK_LENGTH]
    composed = unicodedata.normalize("NFC", word)
    # Yoruba puts tone marks on dotted vowels, and a dot above remains of a lower-cased "İ".
    has_stray_mark = re.search(f"(?<![ẹọẸỌi])[{COMBINING_MARKS}]|i[^\\w\u0307]", composed)
    if has_stray_mark or re.fullmatch(f"(?:[A-Za-z][{COMBINING_MARKS}]++){{4,}}", word):
        return re.sub(f"[{COMBINING_MARKS}]", "", _decompose_latin(word))
    return word


def _decompose_latin(word: str) -> str:
    """Cyrillic "й" and "ё" are letters of their own, and stay composed."""
    composed = unicodedata.normalize("NFC", word)
    return composed if re.search("[а-я]", composed) else unicodedata.normalize("NFD", word)


def _unify_script(word: str) -> str:
    """A word of mixed scripts in the one script that has look-alikes for all of its letters."""
    if word.isascii() or not re.search(_MIXED_SCRIPTS, word):
        return word
    cyrillic = "".join([_map_letter(letter, "cyrillic") for letter in word])
    if re.search("[а-яА-Я]", word) and re.fullmatch("(?i)[а-яёіїєґ]++", cyrillic):
        return cyrillic
    latin = re.sub(f"[{_FOREIGN}]", lambda letter: _map_letter(letter[0], "latin"), word)
    is_mostly_foreign = len(re.findall(f"[{_FOREIGN}]", word)) * 2 >= len(word)
    return word if is_mostly_foreign or re.search(f"[{_FOREIGN}]", latin) else latin


@lru_cache(maxsize=4096)
def _map_letter(letter: str, script: str) -> str:
    """The letter of `script` that Unicode's confusables data (UTS #39) gives for `letter`."""
    from disarm import normalize_confusables

    return normalize_confusables(letter, target_script=script)


def remove_ascii(text: str) -> str:
    data = text.encode(errors="surrogatepass")
    return data.translate(None, _ASCII).decode(errors="surrogatepass")


def _normalize_nfkc(text: str) -> str:
    if len(text) <= _CHUNK_LENGTH:
        return unicodedata.normalize("NFKC", text)
    starts = range(0, len(text), _CHUNK_LENGTH)
    return "".join([_normalize_nfkc(text[start : start + _CHUNK_LENGTH]) for start in starts])
