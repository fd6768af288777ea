"""Words too common to say anything about a text."""

from collections.abc import Iterable

from spamfilter.features.words import WordReader

# Articles, pronouns, prepositions, conjunctions, auxiliaries, and what contractions split into.
_ENGLISH = """
a an the this that these those each every either neither some any all both such other another no
i me my mine myself you your yours yourself yourselves he him his himself she her hers herself
it its itself we us our ours ourselves they them their theirs themselves
who whom whose which what when where why how there here then not also too very
about above across after against along among around at before behind below between by down during
for from in into of off on onto out over through to toward towards under until up upon with within
without and but or nor so yet if because although though while whether unless since as than
am is are was were be been being have has had having do does did doing
can could may might must shall should will would
' ’ d ll m re s t ve aren couldn didn doesn don hadn hasn haven isn shouldn wasn weren wouldn
"""


def parse_stop_words(stop_words: str | Iterable[str] | None) -> frozenset[str]:
    """The words as the tokenizer would read them: "Don't" stands for "don", "'" and "t"."""
    if stop_words is None:
        return frozenset()
    if isinstance(stop_words, str) and stop_words != "english":
        raise ValueError(f'stop_words must be "english" or a list of words, got {stop_words!r}')
    text = _ENGLISH if isinstance(stop_words, str) else " ".join(stop_words)
    return frozenset(WordReader().read([text]).words.tolist())
